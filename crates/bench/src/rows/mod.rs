//! One file to a row. A row measures its work and any baseline in the same run, and checks that the work was done.

mod cache;
mod finished;
mod heartbeats;
mod idle;
mod listing;
mod screen;
mod start;
mod transition;

use crate::Result;
use crate::figure::Figure;

type Row = fn() -> Result<Vec<Figure>>;

pub const ROWS: &[(&str, Row)] = &[
    ("list", listing::beside_backlog), // `list --ready` beside Backlog.md's
    ("list-growth", listing::growth),  // and over ten times the tasks
    ("transition", transition::run),   // a holder's write beside a bare push
    ("finished", finished::run),       // the same after many items
    ("start", start::run),             // from ready to a running agent
    ("cache", cache::run),             // a second item beside the first
    ("screen", screen::run),           // the screen, as the repository and the change grow
    ("heartbeats", heartbeats::run),   // pushes of many jobs
    ("idle", idle::run),               // the memory of `run`
];
