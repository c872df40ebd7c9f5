//! What the engine tells whoever is watching.

use std::time::Duration;

use shiftwork_core::{Marker, Result};
use shiftwork_lease::ItemId;
use shiftwork_lease::ledger::Usage;

use crate::Outcome;

pub trait Observer: Send + Sync {
    fn report(&self, progress: Progress<'_>);
}

#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// A step, or a part of one, has begun.
    Stage {
        id: &'a ItemId,
        text: &'a str,
    },
    /// What the agent is doing.
    Activity {
        id: &'a ItemId,
        text: &'a str,
    },
    /// The usage of the present run so far.
    Spent {
        id: &'a ItemId,
        usage: Usage,
    },
    Marker(&'a Marker),
    Warning {
        id: Option<&'a ItemId>,
        text: &'a str,
    },
    /// A tick of `run` is over.
    Ticked {
        failed: bool,
        next_in: Duration,
    },
    /// Nothing is running, for this reason.
    Idle(&'a str),
    Ended {
        id: &'a ItemId,
        result: &'a Result<Outcome>,
    },
}
