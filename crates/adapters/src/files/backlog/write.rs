//! New and changed task files, in the form that Backlog.md writes them.

use jiff::Timestamp;
use shiftwork_core::item::NewItem;
use shiftwork_core::role::same_name;
use shiftwork_lease::ItemId;

use super::{Backlog, body};
use crate::files::edit;
use crate::files::layout::{Field, ParseError};
use crate::files::write::{Links, distinct};
use crate::files::yaml::scalar;

/// Well inside the 255 bytes that a file's name may have.
const MAX_SLUG_BYTES: usize = 100;

fn now() -> String {
    Timestamp::now().strftime("%Y-%m-%d %H:%M").to_string()
}

/// `backlog cleanup` goes by this date.
pub fn touched(text: &str) -> Result<String, ParseError> {
    edit::set(text, Field::Updated, "updated_date", &now())
}

/// Without its extension.
pub fn file_name(id: &ItemId, title: &str) -> String {
    let words: Vec<_> = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = if words.is_empty() { "untitled".into() } else { words.join("-") };
    let slug = slug[..slug.floor_char_boundary(MAX_SLUG_BYTES)].trim_end_matches('-');
    format!("{} - {slug}", id.as_str().to_lowercase())
}

impl Backlog {
    pub fn new_file(&self, id: &ItemId, title: &str, status: &str, links: &Links, new: &NewItem) -> String {
        let text = |text: &str| format!(" {}", scalar(text));
        let list = |items: &[String]| match items {
            [] => " []".to_owned(),
            items => items.iter().map(|item| format!("\n  - {}", scalar(item))).collect(),
        };
        let handles: Vec<_> = new.assignees.iter().map(|name| format!("@{}", name.trim_start_matches('@'))).collect();
        let kind = new.kind.as_ref().map(|kind| self.types.iter().find(|known| same_name(known, kind)).unwrap_or(kind));
        let fields = [
            ("id", Some(text(id.as_str()))),
            ("title", Some(text(title))),
            ("status", Some(text(status))),
            ("assignee", Some(list(&distinct(&handles)))),
            ("created_date", Some(text(&now()))),
            ("labels", Some(list(&distinct(&new.labels)))),
            ("dependencies", Some(list(&links.blockers))),
            ("parent_task_id", links.parent.as_deref().map(text)),
            ("priority", new.priority.and_then(|priority| self.priority_word(priority)).as_deref().map(text)),
            ("type", kind.map(|kind| text(kind))),
        ];
        let lines: String = fields.into_iter().filter_map(|(key, value)| Some(format!("{key}:{}\n", value?))).collect();
        format!("---\n{lines}---\n{}", body::new(&new.body, new.key.as_deref()))
    }
}
