//! Creating an item once, however often it is tried. Every tracker's `create` is [`create`].

use shiftwork_lease::{Held, ItemId};

use crate::item::{Item, NewItem};
use crate::ports::Tracker;
use crate::role::Role;
use crate::{Error, ErrorKind, Result};

/// The steps of a create that differ between vendors.
pub trait Filing: Tracker {
    /// [`Tracker::find`], for a vendor on which the parent decides where an item is filed.
    fn find_under(&self, key: &str, _parent: Option<&ItemId>) -> Result<Option<Item>> {
        self.find(key)
    }

    /// Files a new item with its key, after checking all that the vendor could refuse. The item is a draft, unless
    /// this one write gives it everything that `new` asks for.
    fn file(&self, held: &Held, new: &NewItem) -> Result<Item>;

    /// Writes whatever `file` cannot, other than blockers and the role. It must be safe to repeat.
    fn finish_draft(&self, _held: &Held, _draft: &Item, _new: &NewItem) -> Result<()> {
        Ok(())
    }
}

/// The ready role is the last write. So an item that has, or ever had, a role was either finished or taken over by a
/// person, and a repeat leaves it exactly as it is.
pub fn create(tracker: &impl Filing, held: &Held, new: &NewItem) -> Result<Item> {
    let earlier = match &new.key {
        Some(key) => tracker.find_under(key, new.parent.as_ref())?,
        None => None,
    };
    let is_repeat = earlier.is_some();
    let item = match earlier {
        Some(item) => item,
        None => tracker.file(held, new)?,
    };
    if item.role != Role::Other || (is_repeat && tracker.history(&item)?.had_role) {
        return Ok(item);
    }
    complete(tracker, held, &item, new).map_err(|error| Error {
        message: format!("{} is filed, but not complete: {}", item.location, error.message),
        ..error
    })
}

fn complete(tracker: &impl Filing, held: &Held, draft: &Item, new: &NewItem) -> Result<Item> {
    let id = &draft.id;
    if !new.labels.iter().all(|label| draft.has_label(label)) {
        tracker.relabel(held, id, &new.labels, &[])?;
    }
    for blocker in &new.blockers {
        tracker.link(held, id, blocker)?;
    }
    tracker.finish_draft(held, draft, new)?;
    if new.ready {
        tracker.release(held, id)?;
    }
    tracker.get(id)?.ok_or_else(|| {
        Error::new(ErrorKind::OutcomeUnknown, "the tracker no longer shows it").hint("Check that it was not deleted.")
    })
}
