//! Who did what to an issue. Where Linear leaves doubt, the answer is the one that grants less trust.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::Timestamp;
use shiftwork_core::item::{Change, Comment, History, Person};
use shiftwork_core::pattern::Regex;
use shiftwork_core::role::Role;
use shiftwork_core::rules::notes::Signature;

use super::model::{self, Actor, Detail, Entry, Issue, IssueStatus, Member, User, Viewer};
use super::view::View;

static PULL_URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^https?://[^?#]+/pulls?/\d+/?$").unwrap());

impl View<'_> {
    pub fn history(self, issue: &Issue, detail: &Detail) -> History {
        let given = self.role_entry(issue, detail);
        let role_change = match given {
            Some(entry) => Change { at: role_time(entry, &detail.history), by: self.people().person(&entry.by) },
            None => Change { at: issue.created_at, by: self.people().person(&detail.creator) },
        };
        let mut edits: Vec<_> = detail.history.iter().flat_map(|entry| self.edits(entry)).collect();
        edits.sort_by_key(|edit| edit.at);
        History {
            comments: detail.comments.iter().map(|comment| self.people().comment(comment)).collect(),
            role_change: Some(role_change),
            filed_in_role: given.is_none(),
            had_role: self.undone(issue, detail).any(|(_, before)| before != Role::Other),
            edits,
            // Linear's `branchName` is a suggestion, and says nothing of any branch that exists.
            branches: vec![],
            pull_urls: detail
                .attachments
                .iter()
                .map(|it| it.url.clone())
                .filter(|url| PULL_URL.is_match(url))
                .collect(),
        }
    }

    /// The last entry that changed the role. Bringing an issue into the team, or back from the archive, gives it its
    /// role too.
    pub fn role_entry<'d>(self, issue: &Issue, detail: &'d Detail) -> Option<&'d Entry> {
        let role = self.role(&unarchived(issue));
        let gave_role = |(entry, before): &(&Entry, Role)| {
            *before != role || entry.from_team_id.is_some() || entry.archived.is_some()
        };
        self.undone(issue, detail).find(gave_role).map(|(entry, _)| entry)
    }

    /// Each entry, newest first, with the role from before it.
    fn undone<'d>(self, issue: &Issue, detail: &'d Detail) -> impl Iterator<Item = (&'d Entry, Role)> {
        let mut past = unarchived(issue);
        detail.history.iter().rev().map(move |entry| {
            past.label_ids.retain(|id| !entry.added_label_ids.iter().flatten().any(|added| added == id));
            past.label_ids.extend(entry.removed_label_ids.iter().flatten().cloned());
            if let Some(state) = &entry.from_state {
                past.state = state.clone();
            }
            (entry, self.role(&past))
        })
    }

    /// Everyone whom the entry names is taken to have edited, and at its last moment.
    fn edits(self, entry: &Entry) -> Vec<Change> {
        let mut editors: Vec<_> =
            entry.description_updated_by.iter().flatten().map(|user| self.people().user(user)).collect();
        let edited = entry.to_title.is_some() || entry.updated_description == Some(true) || !editors.is_empty();
        let has_actor = entry.by.user.is_some() || entry.by.bot_actor.is_some();
        if edited && (has_actor || editors.is_empty() || entry.to_title.is_some()) {
            let actor = self.people().person(&entry.by);
            editors.retain(|editor| *editor != actor);
            editors.push(actor);
        }
        editors.into_iter().map(|by| Change { at: entry.updated_at, by }).collect()
    }

    fn people(&self) -> People<'_> {
        People { viewer: &self.site.viewer, members: &self.site.members }
    }
}

#[derive(Clone, Copy)]
pub(super) struct People<'a> {
    pub viewer: &'a Viewer,
    pub members: &'a BTreeMap<String, Member>,
}

impl People<'_> {
    pub fn comment(self, comment: &model::Comment) -> Comment {
        let author = self.person(&comment.by);
        // Our notes read back as they were posted.
        let is_note =
            author.is_us && Signature::ALL.iter().any(|it| comment.body.replace('\\', "").starts_with(it.as_str()));
        Comment {
            id: comment.id.clone(),
            author,
            body: if is_note { comment.body.clone() } else { self.spell_mentions(&comment.body) },
            created: comment.created_at,
            edited: comment.edited_at,
        }
    }

    /// Outsiders and integrations choose their own names, so a suffix keeps them from passing for a user.
    pub fn person(self, actor: &Actor) -> Person {
        let viewer = self.viewer;
        let is_ours = actor.user.as_ref().is_some_and(|user| user.id == viewer.id);
        match (&actor.external_user, &actor.bot_actor, &actor.user) {
            (Some(outsider), ..) => Person { name: format!("{} (external)", outsider.name), ..Person::default() },
            // What is written with an OAuth token names the application as well.
            (_, Some(bot), Some(user))
                if is_ours && bot.user_display_name.is_none() && (viewer.app || bot.r#type == "oauthClient") =>
            {
                self.user(user)
            }
            (_, Some(bot), _) => {
                let name = format!("{} (integration)", bot.name.as_ref().unwrap_or(&bot.r#type));
                Person { name, bot: true, ..Person::default() }
            }
            (.., Some(user)) => self.user(user),
            _ => Person { name: "someone whom Linear does not name".into(), ..Person::default() },
        }
    }

    pub fn user(self, user: &User) -> Person {
        let member = self.members.get(&user.id);
        Person {
            name: user.display_name.clone(),
            member: member.is_some_and(|member| !member.guest && !member.app),
            bot: member.is_some_and(|member| member.app),
            is_us: user.id == self.viewer.id,
        }
    }
}

fn unarchived(issue: &Issue) -> IssueStatus {
    IssueStatus { archived_at: None, trashed: None, ..issue.status.clone() }
}

/// An entry spans a stretch of time. Its end must not make another's change look older than the role.
fn role_time(entry: &Entry, history: &[Entry]) -> Timestamp {
    let overlaps = |other: &Entry| other.updated_at >= entry.created_at && other.created_at <= entry.updated_at;
    let shared = history.iter().any(|other| other.by != entry.by && overlaps(other));
    if shared { entry.created_at } else { entry.updated_at }
}
