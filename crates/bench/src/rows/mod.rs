//! One file to a row. A row measures its work and its baseline in the same run, and checks that the work was done.

mod idle;
mod transition;

use crate::Result;
use crate::figure::Figure;

type Row = fn() -> Result<Vec<Figure>>;

pub const ROWS: &[(&str, Row)] = &[
    ("transition", transition::run), // a holder's write beside a bare push
    ("idle", idle::run),             // the memory of `run`
];
