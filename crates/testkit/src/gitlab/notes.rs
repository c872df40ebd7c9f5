//! Comments, threads, GitLab's own notes, and the quick actions in a text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::model::{Lab, Note};
use super::routes::{Call, forbidden, not_found};
use crate::server::Reply;

static QUICK_ACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?im)^/(close|merge|approve|label|request_review)(?: (.*))?$\n?").unwrap());
static MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\B#(\d+)\b").unwrap());

impl Lab {
    pub fn route_notes(&mut self, call: &Call<'_>, at: usize, route: &[&str]) -> Reply {
        let is_member = self.level(self.items[at].project, call.by) >= 15;
        let notes = &self.items[at].notes;
        let thread =
            |id: &str| u64::from_str_radix(id, 16).ok().filter(|id| notes.iter().any(|it| it.discussion == *id));
        match (call.request.method.as_str(), route) {
            ("GET", ["notes"]) => {
                let mut shown: Vec<_> = notes.iter().filter(|note| is_member || !note.internal).collect();
                if call.text("sort") != Some("asc") {
                    shown.reverse();
                }
                self.page_of(call, &shown, |note| self.note(at, note))
            }
            ("GET", ["discussions"]) => {
                let firsts = notes.iter().filter(|note| note.id == note.discussion && (is_member || !note.internal));
                self.page_of(call, &Vec::from_iter(firsts), |first| self.discussion(at, first.id))
            }
            ("GET", ["discussions", id]) => {
                thread(id).map_or_else(|| not_found("Discussion "), |id| Reply::json(200, self.discussion(at, id)))
            }
            ("POST", ["notes"]) => self.comment(call, at, None, false),
            ("POST", ["discussions"]) => {
                let made = self.comment(call, at, None, true);
                let id = made.parsed().and_then(|note| note["id"].as_u64());
                id.map_or(made, |id| Reply::json(201, self.discussion(at, id)))
            }
            ("POST", ["discussions", id, "notes"]) => match thread(id) {
                Some(id) => self.comment(call, at, Some(id), true),
                None => not_found("Discussion "),
            },
            ("PUT", ["discussions", id]) => {
                let Some(id) = thread(id) else { return not_found("Discussion ") };
                let notes = self.items[at].notes.iter_mut().filter(|note| note.discussion == id);
                notes.for_each(|note| note.resolved = call.is("resolved") == Some(true));
                Reply::json(200, self.discussion(at, id))
            }
            (method @ ("PUT" | "DELETE"), ["notes", id]) => {
                let Some(place) = notes.iter().position(|note| note.id.to_string() == *id) else {
                    return not_found("");
                };
                if notes[place].author != call.by && self.level(self.items[at].project, call.by) < 40 {
                    return forbidden();
                }
                self.touch(at);
                if method == "DELETE" {
                    self.items[at].notes.remove(place);
                    return Reply::empty(204);
                }
                self.items[at].notes[place].body =
                    self.run_quick_actions(at, call.by, call.text("body").unwrap_or_default());
                self.items[at].notes[place].updated = self.stamp();
                Reply::json(200, self.note(at, &self.items[at].notes[place]))
            }
            _ => Reply::json(404, json!({"error": "404 Not Found"})),
        }
    }

    fn comment(&mut self, call: &Call<'_>, at: usize, discussion: Option<u64>, is_thread: bool) -> Reply {
        let Some(body) = call.text("body").filter(|body| !body.trim().is_empty()) else {
            return Reply::json(400, json!({"error": "body is missing"}));
        };
        let body = self.run_quick_actions(at, call.by, body);
        if body.is_empty() {
            return Reply::json(202, json!({"commands_changes": {}, "summary": ["Done."]}));
        }
        let mut note = Note {
            author: call.by.into(),
            body: body.clone(),
            is_thread,
            internal: call.is("internal") == Some(true),
            position: call.params["position"].clone(),
            ..Note::default()
        };
        for earlier in self.items[at].notes.iter_mut().filter(|earlier| Some(earlier.discussion) == discussion) {
            earlier.is_thread = true;
            note = Note {
                discussion: earlier.discussion,
                position: earlier.position.clone(),
                resolved: earlier.resolved,
                ..note
            };
        }
        let shown = self.add_note(at, note);
        self.note_mentions(at, call.by, &body);
        Reply::json(201, shown)
    }

    fn add_note(&mut self, at: usize, note: Note) -> Value {
        let id = self.new_id();
        let created = self.stamp();
        let discussion = if note.discussion == 0 { id } else { note.discussion };
        let note = Note { id, discussion, created, updated: created, ..note };
        let shown = self.note(at, &note);
        self.items[at].notes.push(note);
        self.touch(at);
        shown
    }

    pub fn system_note(&mut self, at: usize, by: &str, body: &str) {
        self.add_note(at, Note { author: by.into(), body: body.into(), system: true, ..Note::default() });
    }

    pub fn note_mentions(&mut self, at: usize, by: &str, text: &str) {
        let item = &self.items[at];
        let kind = if item.merge_request.is_some() { "merge request" } else { &item.issue_type };
        let body = format!("mentioned in {kind} {}", self.reference(at));
        let project = item.project;
        for iid in MENTION.captures_iter(text).filter_map(|found| found[1].parse().ok()) {
            if let Some(other) = self.item_at(project, false, iid).filter(|other| *other != at)
                && self.items[other].notes.iter().all(|note| note.body != body)
            {
                self.system_note(other, by, &body);
            }
        }
    }

    /// Returns what is left of the text. The actions are recorded, and only `/close` has an effect.
    pub fn run_quick_actions(&mut self, at: usize, by: &str, text: &str) -> String {
        let text = text.replace('\r', "");
        for action in QUICK_ACTION.captures_iter(&text) {
            self.quick_actions.push(format!("{by}: {}", action[0].trim()));
            if action[1].eq_ignore_ascii_case("close") {
                self.set_state(at, "closed");
            }
        }
        QUICK_ACTION.replace_all(&text, "").trim_end().into()
    }
}
