//! Who did what to an issue.

use std::sync::LazyLock;
use std::time::Duration;

use shiftwork_core::Result;
use shiftwork_core::item::{Change, Comment, History};
use shiftwork_core::pattern::Regex;
use shiftwork_core::role::same_name;

use super::wire::{Issue, LabelEvent};
use super::writes::LINK_MARKER;
use super::{Issues, present};
use crate::gitlab::api::earlier;
use crate::gitlab::names::Address;
use crate::gitlab::text::incoming;
use crate::gitlab::wire::Note;

/// One request stamps an issue first, and its label events a moment later.
const SAME_REQUEST: Duration = Duration::from_secs(5);

/// An edit that ticks a box is recorded as only that, whatever else it changes.
static EDIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:<\w+[^>]*>\s*)*(?:changed (?:the description|title)|marked the (?:checklist item|task) )").unwrap()
});

impl Issues {
    /// `roles` are the labels of all roles, and `giving` names those that give this issue its own.
    pub(super) fn history_of(
        &self,
        name: &Address,
        roles: &[&str],
        giving: impl FnOnce(&Issue) -> Vec<String>,
    ) -> Result<History> {
        let issue = present(name, self.summary(name)?)?;
        let home = self.home(name);
        let mut events = self.detail(name, "/resource_label_events", |details| &mut details.label_events)?;
        events.sort_by_key(|event| event.id);
        let mut giving = giving(&issue);
        giving.retain(|role| issue.labels.iter().any(|label| same_name(label, role)));
        let gives_it =
            |event: &&LabelEvent| event.added().is_some_and(|it| giving.iter().any(|role| same_name(role, it)));
        let gives_any =
            |event: &&LabelEvent| event.added().is_some_and(|it| roles.iter().any(|role| same_name(role, it)));
        let moved = events.iter().rfind(gives_it);
        let first = events.iter().find(gives_any);

        let mut history = History {
            filed_in_role: moved.zip(first).is_some_and(|(moved, first)| {
                moved.id == first.id
                    && moved.user.id == issue.author.id
                    && earlier(moved.created_at, SAME_REQUEST) <= issue.created_at
            }),
            had_role: first.is_some(),
            comments: self.comments(name, |note| !note.internal)?,
            ..History::default()
        };
        history.comments.retain(|comment| comment.author.is_us || !issue.confidential);
        history.comments.retain(|comment| !(comment.author.is_us && comment.body.ends_with(LINK_MARKER)));
        if let Some(event) = moved {
            history.role_change = Some(Change { at: event.created_at, by: home.person(&event.user)? });
        }
        for note in self.notes(name)?.iter().filter(|note| note.system && EDIT.is_match(&note.body)) {
            history.edits.push(Change { at: note.created_at, by: home.person(&note.author)? });
        }
        if issue.merge_requests_count > 0 {
            for closing in self.detail(name, "/closed_by", |details| &mut details.closing)? {
                if self.trust.trusts(&home.person(&closing.author)?) {
                    history.pull_urls.push(closing.web_url);
                }
            }
        }
        Ok(history)
    }

    /// Only a maintainer can edit someone else's comment, so its author answers for its text.
    pub(super) fn comments(&self, name: &Address, wanted: impl Fn(&Note) -> bool) -> Result<Vec<Comment>> {
        let home = self.home(name);
        let mut comments = vec![];
        for note in self.notes(name)?.into_iter().filter(|note| !note.system && wanted(note)) {
            comments.push(Comment {
                id: note.id.to_string(),
                author: home.person(&note.author)?,
                body: incoming(&note.body),
                created: note.created_at,
                edited: Some(note.updated_at).filter(|updated| *updated > note.created_at),
            });
        }
        Ok(comments)
    }
}
