//! Where things live on the authority.

use std::fmt;

use crate::ids::{ItemId, encode};

pub const TASKS: &str = "refs/sdlc/tasks/";
pub const OPS: &str = "refs/sdlc/ops/";
pub const ARCHIVE: &str = "refs/sdlc/archive/";
pub const ARCHIVED_TASKS: &str = "refs/sdlc/archive/tasks/";
pub const ARCHIVED_OPS: &str = "refs/sdlc/archive/ops/";
pub const REVIEWS: &str = "refs/sdlc/reviews/";
pub const FOLDED_TASKS: &str = "refs/sdlc/folded/tasks";
pub const FOLDED_OPS: &str = "refs/sdlc/folded/ops";
pub const FOLDED_REVIEWS: &str = "refs/sdlc/folded/reviews";
pub const HEADS: &str = "refs/heads/";
pub const TASK_BRANCHES: &str = "task/";

/// The checkpoints of an item's worktree.
pub fn work(id: &ItemId) -> String {
    id.key_after("refs/sdlc/work/")
}

/// Work that was set aside, under a name that no later write reuses.
pub fn saved(id: &ItemId, name: &str) -> String {
    format!("refs/sdlc/saved/{}/{name}", id.key())
}

pub fn task_branch(id: &ItemId) -> String {
    id.key_after(TASK_BRANCHES)
}

pub fn head(branch: &str) -> String {
    [HEADS, branch].concat()
}

/// What a lease is on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Item(ItemId),
    Operation { name: String, key: ItemId },
}

impl Subject {
    pub fn operation(name: &str, key: &ItemId) -> Self {
        Self::Operation { name: encode(name), key: key.clone() }
    }

    /// Reads the name of a live or an archived lease.
    pub fn from_ref(name: &str) -> Option<Self> {
        let path = name.strip_prefix(ARCHIVE).or_else(|| name.strip_prefix("refs/sdlc/"))?;
        match path.split('/').collect::<Vec<_>>()[..] {
            ["tasks", key] => Some(Self::Item(ItemId::from_key(key).ok()?)),
            ["ops", name, key] => Some(Self::Operation { name: name.to_owned(), key: ItemId::from_key(key).ok()? }),
            _ => None,
        }
    }

    pub fn id(&self) -> &ItemId {
        match self {
            Self::Item(id) | Self::Operation { key: id, .. } => id,
        }
    }

    pub fn live_ref(&self) -> String {
        self.ref_under(TASKS, OPS)
    }

    pub fn archive_ref(&self) -> String {
        self.ref_under(ARCHIVED_TASKS, ARCHIVED_OPS)
    }

    fn ref_under(&self, tasks: &str, ops: &str) -> String {
        match self {
            Self::Item(id) => id.key_after(tasks),
            Self::Operation { name, key } => format!("{ops}{name}/{}", key.key()),
        }
    }
}

impl From<&ItemId> for Subject {
    fn from(id: &ItemId) -> Self {
        Self::Item(id.clone())
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.live_ref())
    }
}
