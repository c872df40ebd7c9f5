//! The pure rules, row by row and by property.

mod case;
mod decide;
mod plans;
mod properties;
mod repair;
mod targets;
