//! Everything that Shiftwork says to people about an item.

mod change;
mod colleagues;
mod events;
mod evidence;
mod failures;
mod merging;
mod notes;
mod product;
mod sandbox;
mod usage_reports;
mod verdicts;

use jiff::Timestamp;
use shiftwork_lease::ItemId;

pub use change::*;
pub use colleagues::*;
pub use events::*;
pub use evidence::*;
pub use failures::*;
pub use merging::*;
pub use notes::*;
pub use product::*;
pub use sandbox::*;
pub use usage_reports::*;
pub use verdicts::*;

use crate::text::{roughly, shell_word};

const MAX_LISTED: usize = 10;

/// Names the subject of `text`, unless that starts with it.
pub fn about(name: &str, text: &str) -> String {
    if text.starts_with(name) { text.to_owned() } else { format!("{name}: {text}") }
}

pub fn command(verb: &str, id: &ItemId) -> String {
    ["shiftwork", verb, &shell_word(id.as_str())].join(" ")
}

pub fn ago(then: Timestamp, now: Timestamp) -> String {
    roughly(now.duration_since(then).try_into().unwrap_or_default())
}

fn list(items: &[impl ToString], separator: &str) -> String {
    let shown: Vec<_> = items.iter().take(MAX_LISTED).map(ToString::to_string).collect();
    match items.len() - shown.len() {
        0 => shown.join(separator),
        more => format!("{} and {more} more", shown.join(separator)),
    }
}
