//! The pure rules. Every command and every explanation goes through [`decide`] and [`select`].

pub mod address;
pub mod agents;
pub mod approval;
pub mod blocking;
pub mod criteria;
mod decide;
mod facts;
pub mod failure;
mod gates;
mod graph;
pub mod images;
pub mod instructions;
pub mod landing;
pub mod limits;
pub mod notes;
pub mod ownership;
pub mod prd;
pub mod proposal;
pub mod red_base;
pub mod repair;
pub mod review;
pub mod scope;
mod select;
pub mod spread;
pub mod status_comment;
mod target;
pub mod title;
mod verdict;

pub use decide::decide;
pub use facts::{Blockers, Child, Fact, Facts, LeaseFacts, Past, Policy};
pub use gates::{HUMAN_NEEDED, after_child, opted_out, roll_up};
pub use graph::{Cycle, Cycles};
pub use select::{Fleet, Hold, select};
pub use target::{Environment, Targets};
pub use verdict::{Respond, Start, Step, Verdict, Wait};
