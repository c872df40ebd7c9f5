//! Who did what to an issue.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::item::{Change, Comment, History};
use shiftwork_core::role::{Role, same_name};

use super::Issues;
use super::detail::{Action, Detail};
use super::issue::Issue;
use super::snapshot::Mirror;
use crate::github::people::{Actor, Post};

/// The labels that an issue is filed with get their events a moment later.
const FILING: Duration = Duration::from_secs(2);

impl Issues {
    pub(super) fn history_of(&self, issue: &Arc<Issue>) -> Result<History> {
        // Every tick asks about the issues in review, and their links matter only to a caller that is about to act.
        let is_watched = self.role(issue).is_claimed() && !self.tick.lock().direct.contains(issue.address());
        let mirror = if is_watched { self.mirror_with_watched(issue) } else { self.mirror_with(issue) }?;
        self.history_in(&mirror, issue, |detail| self.role_change(issue, detail))
    }

    pub(super) fn history_in(
        &self,
        mirror: &Mirror,
        issue: &Issue,
        role_change: impl Fn(&Detail) -> Option<(Action, bool)>,
    ) -> Result<History> {
        let Some(detail) = mirror.detail(issue.address()) else { return Ok(History::default()) };
        let change = |act: &Action| Ok(Change { at: act.at, by: self.api.person(act.by.as_ref())? });
        let role_change = role_change(detail);
        let labels: Vec<_> = detail.labellings.iter().map(|(name, ..)| name).collect();
        Ok(History {
            comments: detail.comments.iter().map(|post| self.comment(post)).collect::<Result<_>>()?,
            filed_in_role: role_change.as_ref().is_some_and(|(_, filed)| *filed),
            role_change: role_change.map(|(act, _)| change(&act)).transpose()?,
            had_role: self.capabilities.names.role_of(&labels) != Role::Other,
            edits: detail.edits.iter().map(change).collect::<Result<_>>()?,
            branches: detail.branches.clone(),
            pull_urls: detail.pull_urls.clone(),
        })
    }

    pub(super) fn comment(&self, Post { id, text }: &Post) -> Result<Comment> {
        let author = self.api.writer(text)?;
        let body = text.body.clone();
        Ok(Comment { id: id.clone(), author, body, created: text.created_at, edited: text.last_edited_at })
    }

    pub(super) fn role_change(&self, issue: &Issue, detail: &Detail) -> Option<(Action, bool)> {
        let names = &self.capabilities.names;
        let role = self.role(issue);
        let label = names.name(if role == Role::Mixed { &Role::Claimed } else { &role })?;
        labelling(issue, detail, label, &names.all())
    }
}

/// Who applied `label`, which is one of `roles`, and whether that was part of filing. A template's labels are applied
/// in the author's name, so a stranger gains nothing by them.
pub(super) fn labelling(issue: &Issue, detail: &Detail, label: &str, roles: &[&str]) -> Option<(Action, bool)> {
    let at_filing = |at: Timestamp| at.duration_since(issue.created_at).unsigned_abs() <= FILING;
    let moves: Vec<_> =
        detail.labellings.iter().filter(|(name, ..)| roles.iter().any(|it| same_name(it, name))).collect();
    let Some(last) = moves.iter().rposition(|(name, ..)| same_name(name, label)) else {
        // With no event, only an issue that is as it was filed shows who labelled it.
        return at_filing(issue.updated_at).then(|| (Action { at: issue.created_at, by: issue.user.clone() }, true));
    };
    let (_, added, act) = moves[last];
    let by_author = act.by.as_ref().map(Actor::name) == issue.user.as_ref().map(Actor::name);
    added.then(|| (act.clone(), last == 0 && by_author && at_filing(act.at)))
}
