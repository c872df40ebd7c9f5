//! What the hosts of code and issues have in common: how repositories and issues are named, and what is written in their text.

pub mod account;
pub mod authors;
pub mod blockers;
pub mod checks;
pub mod forms;
pub mod key;
pub mod names;
pub mod prds;
pub mod pulls;
pub mod repos;
