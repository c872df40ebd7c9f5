//! Blockers that are named in text, and those that cannot be read.

use std::fmt::Display;

use shiftwork_core::item::Relative;
use shiftwork_core::role::Role;
use shiftwork_core::text::one_line;
use shiftwork_core::written_blockers::Mention;
use shiftwork_core::{Error, Result};
use shiftwork_lease::ItemId;

use super::names::{Address, Repo};

const MAX_BLOCKERS: usize = 200;

/// An issue on this server, or else how the blocker was written.
pub type Target = Result<Address, String>;

pub fn target(mention: &Mention, home: &Repo, host: &str) -> Target {
    Address::from_mention(mention, home, host).ok_or_else(|| mention.to_string())
}

/// Saying that a blocker is `resolved` clears only one that cannot be read.
pub fn cleared_if(resolved: bool, blocker: Relative) -> Relative {
    if resolved && blocker.role.is_err() { Relative { role: Ok(Role::Closed), ..blocker } } else { blocker }
}

pub fn check_count(of: &impl Display, count: usize) -> Result<()> {
    if count > MAX_BLOCKERS {
        return Err(Error::failed(format!("{of} names more than {MAX_BLOCKERS} blockers"))
            .hint("Gather them under one issue, and name that."));
    }
    Ok(())
}

/// Stands for the links to issues that the token may not see, which are counted and not named.
pub fn hidden(from: &Address) -> Relative {
    unreadable(&format!("hidden-from-{}", from.number), "it is in a repository that the token may not see")
}

pub fn unreadable(name: &str, why: &str) -> Relative {
    let name = one_line(&name.replace(|c: char| !c.is_ascii_graphic(), "?"), 60);
    Relative { id: ItemId::new(&name).expect("a short and plain name"), role: Err(why.into()), closed_at: None }
}
