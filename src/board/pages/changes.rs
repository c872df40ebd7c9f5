//! A diff by file, a screenful of lines at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::text::{fingerprint, printable};
use shiftwork_lease::Oid;

use super::{Address, Drawing};
use crate::board::highlight;
use crate::diff::{self, File, Kind};

const LINES_SHOWN: usize = 2000;
const FILES_SHOWN: usize = 300;
const HIGHLIGHTING_TIME: Duration = Duration::from_secs(2);
const PAGES_KEPT: usize = 8;

/// A live page is drawn again every few seconds, and its diff stays the same.
#[derive(Default)]
pub struct Cache(Mutex<VecDeque<(String, Arc<Value>)>>);

impl Cache {
    /// `address` is that of the page, which may name a file and the place to start from.
    pub(super) fn get(&self, drawing: &Drawing<'_>, address: &Address, (from, to): (&Oid, &Oid)) -> Result<Value> {
        let key = format!("{from} {to} {}", address.link());
        let known = self.0.lock().iter().find(|(known, _)| *known == key).map(|(_, shown)| shown.clone());
        if let Some(shown) = known {
            return Ok(Value::clone(&shown));
        }
        let patch = drawing.board.clean(&with_controls_shown(&drawing.board.repo.patch(from, to)?));
        let mut files = diff::parse(&patch);
        files.iter_mut().for_each(|file| file.path = drawing.board.clean(&file.path));
        let shown = shown(&files, address);
        let mut kept = self.0.lock();
        kept.truncate(PAGES_KEPT - 1);
        kept.push_front((key, Arc::new(shown.clone())));
        Ok(shown)
    }
}

/// A reviewer must see a character that changes how code reads.
fn with_controls_shown(patch: &str) -> String {
    let mut shown = String::with_capacity(patch.len());
    for character in patch.chars() {
        if character == '\r' {
            shown.push('␍');
        } else if !matches!(character, ' '..='~' | '\n') && printable(character.encode_utf8(&mut [0; 4])).is_empty() {
            shown += &format!("⟨U+{:04X}⟩", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}

fn shown(files: &[File], address: &Address) -> Value {
    let number = |name| address.get(name).and_then(|text| text.parse::<usize>().ok()).unwrap_or(0);
    let only = address.get("file");
    let whole = address.without(&["file", "line", "first"]);
    let deadline = Instant::now() + HIGHLIGHTING_TIME;
    let mut left = LINES_SHOWN;
    let first = if only.is_some() { 0 } else { number("first") };
    let chosen = files.iter().filter(|file| only.is_none_or(|only| only == file.path)).skip(first).take(FILES_SHOWN);
    let file = |file: &File| {
        let start = if only.is_some() { number("line").min(file.lines.len()) } else { 0 };
        let fits = only.is_some() || file.lines.len() <= left;
        let end = if fits { file.lines.len().min(start + left) } else { 0 };
        let lines = &file.lines[start..end];
        left -= lines.len();
        let html = highlight::lines(&file.path, lines, deadline);
        let line =
            |(line, html): (&diff::Line, _)| json!({"kind": line.kind, "old": line.old, "new": line.new, "html": html});
        json!({
            "id": format!("file-{}", fingerprint([&file.path].into_iter().chain(&file.notes))),
            "path": file.path,
            "notes": file.notes.iter().map(|note| printable(note)).collect::<Vec<_>>(),
            "added": file.count(Kind::Added),
            "removed": file.count(Kind::Removed),
            "lines": Vec::from_iter(lines.iter().zip(html).map(line)),
            "rest": file.lines.len() - end,
            "rest_link": whole.with("file", &file.path).with("line", end).link(),
        })
    };
    let has_more = only.is_none() && files.len() > first.saturating_add(FILES_SHOWN);
    json!({
        "count": files.len(),
        "added": files.iter().map(|file| file.count(Kind::Added)).sum::<usize>(),
        "removed": files.iter().map(|file| file.count(Kind::Removed)).sum::<usize>(),
        "files": Vec::from_iter(chosen.map(file)),
        "whole_link": (only.is_some() || first > 0).then(|| whole.link()),
        "more_link": has_more.then(|| whole.with("first", first + FILES_SHOWN).link()),
    })
}
