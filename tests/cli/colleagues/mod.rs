//! Working among people: following what they say, keeping off their work, and following a change after its merge.

mod following;
mod interop_ownership;
mod interop_promotion;
mod interop_review;
mod reverts;
mod reviews;
pub mod team;
