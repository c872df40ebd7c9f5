use shiftwork_lease::{Held, ItemId};

use crate::item::{Attachment, Download, History, ImageLink, Item, Label, Listing, NewItem, Problem, Relative, State};
use crate::pull::PullRequest;
use crate::role::{Role, RoleNames};
use crate::{Error, Result};

/// What a tracker can do. The rules read this, and never ask which vendor it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Capabilities {
    pub names: RoleNames,
    /// The tracker is not told that an item is claimed, in review or blocked. That is worked out from its lease.
    pub derives_role: bool,
    /// Notes and answers are comments on the item. Otherwise they are entries in its ledger.
    pub takes_comments: bool,
    /// People and Shiftwork have accounts on it, to which items are assigned.
    pub has_accounts: bool,
    /// Items are files in the repository. They are cheap to read, their ids never change, and whoever can change one
    /// can push code too.
    pub in_repository: bool,
    /// Roles are labels, and not workflow states.
    pub roles_are_labels: bool,
}

impl Capabilities {
    /// Those of a vendor's service.
    pub fn hosted(names: RoleNames, roles_are_labels: bool) -> Self {
        Self {
            names,
            derives_role: false,
            takes_comments: true,
            has_accounts: true,
            in_repository: false,
            roles_are_labels,
        }
    }

    /// Those of task files.
    pub fn files(names: RoleNames) -> Self {
        Self {
            names,
            derives_role: true,
            takes_comments: false,
            has_accounts: false,
            in_repository: true,
            roles_are_labels: false,
        }
    }
}

/// A queue of build items. Trackers have no compare-and-swap, so each write takes a lease and is safe to repeat.
///
/// A tick calls [`Tracker::refresh`], then [`Tracker::list`], then whichever of `labels`, `blockers`, `children` and
/// `history` the rules ask for. When nothing has changed since the last tick, all of that together costs at most three
/// requests. Every read shows this tracker's own earlier writes.
pub trait Tracker: Send + Sync {
    fn capabilities(&self) -> &Capabilities;

    /// Checks the credentials, and that each of `needed` exists and can be reached.
    fn preflight(&self, needed: &[Role]) -> Result<()>;

    /// Later reads must show everything that happened before this call.
    fn refresh(&self) -> Result<()> {
        Ok(())
    }

    /// The account that Shiftwork writes with, if there is such a thing.
    fn account(&self) -> Result<Option<String>>;

    /// The id of the item that a person means by `text`, such as `12`, `#12`, `eng-4` or its address.
    fn identify(&self, text: &str) -> Result<ItemId> {
        // Markers and branches spell an id as its key.
        let from_key = ItemId::from_key(text).ok().filter(|id| id.key() == text);
        from_key.map_or_else(|| ItemId::new(text), Ok).map_err(|error| Error::misconfigured(error.to_string()))
    }

    /// The items in any of `roles`. [`Role::Mixed`] items are listed with either of their roles.
    fn list(&self, roles: &[Role]) -> Result<Listing>;

    /// Reads what the queue will most likely hold, so that this work can overlap a fetch.
    fn read_ahead(&self) {}

    /// Finishes writing any cache, for a caller that exits without dropping the tracker.
    fn flush(&self) {}

    /// Files in the user's checkout that are new or changed, and that the queue does not have yet. Each is named by its
    /// path. The store must be synced.
    fn unpushed(&self) -> Result<Vec<Problem>> {
        Ok(vec![])
    }

    /// A direct read, never from a search index. `None` only if the item surely does not exist. An item whose id
    /// has changed comes back under its present one, and every other method takes either.
    fn get(&self, id: &ItemId) -> Result<Option<Item>>;

    /// Closed ones too. One that cannot be read is still listed.
    fn blockers(&self, item: &Item) -> Result<Vec<Relative>>;

    fn children(&self, item: &Item) -> Result<Vec<Relative>>;

    fn history(&self, item: &Item) -> Result<History>;

    /// The images in the item's list of attachments, whoever put them there. After `history`, it costs no request
    /// unless there is one.
    fn attached_images(&self, _item: &Item) -> Result<Vec<Attachment>> {
        Ok(vec![])
    }

    /// Fetches an image of `item`, if `link` is an attachment address of this tracker's own server. It stops reading
    /// once the file is over `max_bytes`.
    fn download(&self, _item: &Item, _link: &ImageLink, _max_bytes: usize) -> Result<Download> {
        Ok(Download::Elsewhere)
    }

    /// Every label that is defined or in use.
    fn labels(&self) -> Result<Vec<String>>;

    /// The states of the queue's workflow, in their order. Empty if it has none.
    fn states(&self) -> Result<Vec<State>> {
        Ok(vec![])
    }

    /// Leaves a label that exists as it is. Does nothing where labels need no defining.
    fn define_label(&self, _label: &Label) -> Result<()> {
        Ok(())
    }

    /// Replaces the item's role and leaves its other labels alone. [`Role::Review`] is optional: see
    /// [`RoleNames::with_fallback`].
    fn set_role(&self, held: &Held, id: &ItemId, role: &Role) -> Result<()>;

    /// Defines any of `add` that is new.
    fn relabel(&self, held: &Held, id: &ItemId, add: &[String], remove: &[String]) -> Result<()>;

    /// Records that `id` waits for `blocker`.
    fn link(&self, held: &Held, id: &ItemId, blocker: &ItemId) -> Result<()>;

    /// Posts a comment, or rewrites the one with the id `replace`. Text past the vendor's limit is shortened in the
    /// middle: a note's first and last lines carry its marker and fingerprint.
    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()>;

    /// Closes the item natively, as finished, unless it is closed. `note` is for a tracker that takes no comments.
    fn close(&self, held: &Held, id: &ItemId, note: &str) -> Result<()>;

    /// Closes the item as not to be done, so that it reads as [`Role::Dropped`], unless it is closed. `note` is for a
    /// tracker that takes no comments.
    fn close_as_dropped(&self, held: &Held, id: &ItemId, note: &str) -> Result<()>;

    /// For an item that is a file in the repository: its path, and its bytes once closed.
    fn closed_file(&self, _id: &ItemId, _note: &str) -> Result<Option<(String, Vec<u8>)>> {
        Ok(None)
    }

    /// The whole text of an item that is a file in the repository.
    fn file_text(&self, _id: &ItemId) -> Result<Option<String>> {
        Ok(None)
    }

    /// Gives such a file the text `new`, if it still has `old`.
    fn rewrite_file(&self, _held: &Held, id: &ItemId, _old: &str, _new: &str) -> Result<()> {
        Err(Error::failed(format!("{id} is not a file")).hint("Edit it in its tracker."))
    }

    /// Shows the pull request on the item, where the tracker has a place for that.
    fn link_pull(&self, _held: &Held, _id: &ItemId, _pull: &PullRequest) -> Result<()> {
        Ok(())
    }

    /// The item that was created with this [key](NewItem::key), also if it is closed.
    fn find(&self, key: &str) -> Result<Option<Item>>;

    /// Why `item` could not be created under a parent of the type `parent_kind`: a type, a label or a required field
    /// that the tracker would not take. It writes nothing. The types `Epic`, `Story`, `Task`, `Bug` and `Spike` are
    /// translated where the tracker has other names or levels for them.
    fn objections(&self, _item: &NewItem, _parent_kind: Option<&str>) -> Result<Vec<String>> {
        Ok(vec![])
    }

    /// Makes ready an item that was created as a draft, and leaves one that has a role as it is. Where roles live in
    /// leases, this alone writes one.
    fn release(&self, held: &Held, id: &ItemId) -> Result<()> {
        let item = self.get(id)?.ok_or_else(|| Error::not_found(format!("there is no item {id}")))?;
        if item.role == Role::Other { self.set_role(held, id, &Role::Ready) } else { Ok(()) }
    }

    /// Sets the parent, labels and blockers before it makes the item ready. With a key it is safe to repeat: it
    /// completes a draft that never had a role, and leaves any other item with the key as it is. It is never retried
    /// blindly: a create with no answer is an [outcome unknown](crate::ErrorKind::OutcomeUnknown).
    ///
    /// An adapter implements this by calling [`filing::create`](crate::filing::create).
    fn create(&self, held: &Held, item: &NewItem) -> Result<Item>;
}
