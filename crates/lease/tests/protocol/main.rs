//! The lease protocol over a remote in memory.

mod beats;
mod folds;
mod holder;
mod link;
mod model;
mod records;
