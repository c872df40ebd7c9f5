//! One file to a row. A row measures its work and any baseline in the same run, and checks that the work was done.

mod board;
mod cache;
mod finished;
mod growth;
mod heartbeats;
mod idle;
mod listing;
mod races;
mod screen;
mod start;
mod transition;

use crate::Result;
use crate::figure::Figure;

type Row = fn() -> Result<Vec<Figure>>;

pub const ROWS: &[(&str, Row)] = &[
    ("list", listing::beside_backlog),   // `list --ready` beside Backlog.md's
    ("list-growth", listing::growth),    // and over ten times the tasks
    ("transition", transition::run),     // a holder's write beside a bare push
    ("finished", finished::run),         // the same after many items
    ("start", start::run),               // from ready to a running agent
    ("cache", cache::run),               // a second item beside the first
    ("screen", screen::run),             // the screen, as the repository and the change grow
    ("heartbeats", heartbeats::run),     // pushes of many jobs
    ("idle", idle::run),                 // the memory of `run`
    ("board", board::run),               // its first page beside `status`
    ("history", growth::history::run),   // tasks that were added one for each commit
    ("cycle", growth::links::cycle),     // tasks that wait in a ring
    ("links", growth::links::shapes),    // a chain, a wide parent and many leases
    ("thread", growth::reviews::thread), // the prompt for many comments
    ("gc", growth::folding::run),        // folding many archives
    ("partial", growth::partial::run),   // the fetches of a partial clone
    ("reviews", growth::reviews::open),  // many open reviews
    ("races", races::run),               // workers that claim the same task
];
