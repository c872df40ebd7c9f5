//! Leases in git refs: who holds an item, what happened to it, and the fence around every write.
//!
//! The crate does no I/O. It reaches the authority through [`RefStore`] and time through [`Clock`].

pub mod beat;
mod cache;
mod error;
pub mod evidence;
mod expiry;
mod failure;
pub mod fold;
pub mod footer;
mod held;
mod ids;
mod leases;
pub mod ledger;
mod merge;
mod phase;
mod record;
pub mod refs;
mod store;

pub use error::LeaseError;
pub use expiry::{Expiry, Liveness, Observation};
pub use held::Held;
pub use ids::{CloneId, InvalidId, ItemId, LeaseId, LeaseToken, Oid, PrNumber};
pub use leases::{ClaimRequest, Identity, Leases, Reading, Revision};
pub use ledger::{Event, Ledger};
pub use phase::Phase;
pub use record::{Holder, Lease, Record};
pub use refs::Subject;
pub use store::{Clock, CommitInfo, Expect, Pushed, RefStore, StoreError, Tip, Update};
