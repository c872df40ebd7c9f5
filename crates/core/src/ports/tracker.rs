use shiftwork_lease::{Held, ItemId};

use crate::Result;
use crate::item::{History, Item, Listing, NewItem, Relative};
use crate::pull::PullRequest;
use crate::role::{Role, RoleNames};

/// What a tracker can do. The rules read this, and never ask which vendor it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Traits {
    pub names: RoleNames,
    /// An item keeps its role while in flight and takes no comments: both live in its lease.
    pub role_in_lease: bool,
}

/// A queue of build items. Trackers have no compare-and-swap, so each write takes a lease and is safe to repeat.
pub trait Tracker: Send + Sync {
    fn traits(&self) -> &Traits;

    /// Checks the credentials, and that every role exists and can be reached.
    fn preflight(&self) -> Result<()>;

    /// Starts a tick: later reads must show everything that happened before this call.
    fn refresh(&self) -> Result<()> {
        Ok(())
    }

    /// The account that Shiftwork writes with, if there is such a thing.
    fn account(&self) -> Result<Option<String>>;

    /// The items in any of `roles`. [`Role::Mixed`] items are listed with either of their roles.
    fn list(&self, roles: &[Role]) -> Result<Listing>;

    /// A direct read, never from a search index. `None` only if the item surely does not exist.
    fn get(&self, id: &ItemId) -> Result<Option<Item>>;

    /// Closed ones too. One that cannot be read is still listed.
    fn blockers(&self, item: &Item) -> Result<Vec<Relative>>;

    fn children(&self, item: &Item) -> Result<Vec<Relative>>;

    fn history(&self, item: &Item) -> Result<History>;

    /// Replaces the item's role and leaves its other labels alone.
    fn set_role(&self, held: &Held, id: &ItemId, role: &Role) -> Result<()>;

    /// Posts a comment, or rewrites the one with the id `replace`.
    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()>;

    /// Closes the item natively, as finished. `note` is for a tracker that takes no comments.
    fn close(&self, held: &Held, id: &ItemId, note: &str) -> Result<()>;

    /// Shows the pull request on the item, where the tracker has a place for that.
    fn link_pull(&self, _held: &Held, _id: &ItemId, _pull: &PullRequest) -> Result<()> {
        Ok(())
    }

    /// Never retried blindly: a create with no answer is an [outcome unknown](crate::ErrorKind::OutcomeUnknown).
    fn create(&self, item: &NewItem) -> Result<Item>;
}
