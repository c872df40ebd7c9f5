//! Changing an issue. Each write starts from a direct read, and sends only what differs.

use serde_json::{Value, json};
use shiftwork_core::pull::PullRequest;
use shiftwork_core::role::{PRODUCTION, Role, same_name};
use shiftwork_core::text::shorten_middle;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::{Held, ItemId};
use uuid::Uuid;

use super::Session;
use super::api::{Api, parse};
use super::model::{Issue, State};
use super::queries;
use super::site::Team;
use super::view::item_id;

/// Linear publishes no limit. This is far more than anyone reads.
const MAX_NOTE_BYTES: usize = 60_000;

impl Session<'_> {
    /// States and labels belong to a team, and the issue may have moved to another.
    pub fn team_of(&self, issue: &Issue) -> Result<Team> {
        let ours = &self.mirror.site.team;
        if issue.team.id == ours.id { Ok(ours.clone()) } else { Team::read(self.api, &issue.team.id) }
    }

    pub fn update(&mut self, held: &Held, issue: &Issue, input: Value) -> Result<()> {
        if input.as_object().is_some_and(|fields| fields.is_empty()) {
            return Ok(());
        }
        let mut payload =
            self.api.mutate(Some(held), &queries::update_issue(), json!({"id": issue.id(), "input": input}))?;
        self.store_issues(vec![parse(payload["issue"].take())?], true)
    }

    pub fn set_role(&mut self, held: &Held, issue: &Issue, role: &Role) -> Result<()> {
        let team = self.team_of(issue)?;
        let names = &self.capabilities.names;
        let by_label = self.capabilities.roles_are_labels;
        let exists =
            |name: &str| if by_label { self.view().label(&team, name).is_some() } else { team.state(name).is_some() };
        let role = names.with_fallback(role, |review| Ok(exists(review)))?;
        let name = names.name(role).ok_or_else(|| Error::failed(format!("{role} is not a role that can be given")))?;
        let present = self.view().role(&issue.status);
        let closed = present.is_over();
        let short_of_done = matches!(role, Role::Done(name) if !names.done.is_terminal(name));
        let reopen_to = if present == Role::Closed && short_of_done { self.state_before_merge(issue)? } else { None };
        let mut input = json!({});
        let mut state = reopen_to.as_ref();
        if issue.status.archived_at.is_some() {
            return Ok(());
        } else if by_label {
            let add = self.labels_named(held, &team, &[name.into()])?;
            let view = self.view();
            let is_role = |label: &str| names.all().iter().any(|role| same_name(role, label));
            let roles = view.labels_on(&issue.status).filter(|label| is_role(&view.label_name(label)));
            input = self.label_change(&issue.status, &add, &roles.map(|label| label.id.clone()).collect::<Vec<_>>());
        } else if !closed || reopen_to.is_some() {
            let named = team.state(name).ok_or_else(|| team.lacks_states(&[name]))?;
            // Only `close` completes an issue: the terminal role may be given before there is a merge.
            state = Some(named).filter(|state| self.view().state_role(state) != Role::Closed);
        }
        if let Some(state) = state.filter(|state| state.id != issue.status.state.id) {
            input["stateId"] = json!(state.id);
        }
        self.update(held, issue, input)
    }

    /// Linear's GitHub integration completes an issue at any merge. This is where it stood before, if that is who
    /// closed it: what a person closed stays closed.
    fn state_before_merge(&mut self, issue: &Issue) -> Result<Option<State>> {
        let (issue, detail) = self.detailed(&item_id(&issue.status.identifier)?)?;
        let closing = self.view().role_entry(&issue, &detail);
        let by_github = closing.filter(|entry| entry.by.bot_actor.as_ref().is_some_and(|bot| bot.r#type == "github"));
        Ok(by_github.and_then(|entry| entry.from_state.clone()))
    }

    pub fn relabel(&mut self, held: &Held, issue: &Issue, add: &[String], remove: &[String]) -> Result<()> {
        let add = self.labels_named(held, &self.team_of(issue)?, add)?;
        let view = self.view();
        let named = view.labels_on(&issue.status).filter(|it| remove.iter().any(|name| view.is_named(it, name)));
        let input = self.label_change(&issue.status, &add, &named.map(|it| it.id.clone()).collect::<Vec<_>>());
        self.update(held, issue, input)
    }

    pub fn link(&mut self, held: &Held, id: &ItemId, blocker: &ItemId) -> Result<()> {
        let issue = self.existing(id)?;
        let blocker = self.existing(blocker)?;
        if self.detailed(id)?.1.blockers.iter().any(|known| known.id == blocker.id()) {
            return Ok(());
        }
        self.mirror.drop_details(issue.id());
        let input = json!({"id": new_id(), "type": "blocks", "issueId": blocker.id(), "relatedIssueId": issue.id()});
        self.api.insert(Some(held), &queries::create("IssueRelation"), input)
    }

    pub fn put_note(&mut self, held: &Held, issue: &Issue, text: &str, replace: Option<&str>) -> Result<()> {
        put_note(self.api, held, ("issueId", issue.id()), text, replace)
    }

    pub fn close(&mut self, held: &Held, issue: &Issue) -> Result<()> {
        if self.view().role(&issue.status).is_over() {
            return Ok(());
        }
        let state = self.completed_state(&self.team_of(issue)?)?;
        self.update(held, issue, json!({"stateId": state.id}))
    }

    /// Older teams have `Duplicate` as a second state of this type.
    pub fn cancel(&mut self, held: &Held, issue: &Issue) -> Result<()> {
        if self.view().role(&issue.status).is_over() {
            return Ok(());
        }
        let team = self.team_of(issue)?;
        let cancels = |state: &&State| state.r#type == "canceled" && self.view().state_role(state) == Role::Dropped;
        let best = team.states.iter().filter(cancels).min_by_key(|state| same_name(&state.name, "Duplicate"));
        let state = best.ok_or_else(|| {
            Error::misconfigured(format!("the Linear team {} has no canceled state to drop an issue with", team.key))
                .hint("Add one in the team's settings.")
        })?;
        self.update(held, issue, json!({"stateId": state.id}))
    }

    /// Of the states that read as closed: the one with the terminal name, or else Linear's own `Done`, or the first.
    pub fn completed_state(&self, team: &Team) -> Result<State> {
        let terminal = self.capabilities.names.done.of(PRODUCTION).unwrap_or_default();
        let closed = team.states.iter().filter(|state| self.view().state_role(state) == Role::Closed);
        let best = closed.min_by_key(|state| [terminal, "Done"].map(|name| !same_name(&state.name, name)));
        best.cloned().ok_or_else(|| {
            Error::misconfigured(format!("the Linear team {} has no completed state to close an issue with", team.key))
                .hint("Add one in the team's settings, and name it as `linear.workflow.done.production`.")
        })
    }

    /// Linear keeps one attachment for each address, so this is safe to repeat.
    pub fn link_pull(&mut self, held: &Held, issue: &Issue, pull: &PullRequest) -> Result<()> {
        let Some(url) = &pull.url else { return Ok(()) };
        let subtitle = format!("Pull request #{}", pull.number);
        let input = json!({"issueId": issue.id(), "url": url, "title": pull.title, "subtitle": subtitle});
        // One that the GitHub integration made carries the pull request's live status, and is left as it is.
        if self.detailed(&item_id(&issue.status.identifier)?)?.1.attachments.iter().any(|it| it.url == *url) {
            return Ok(());
        }
        self.mirror.drop_details(issue.id());
        self.api.insert(Some(held), &queries::create("Attachment"), input)
    }
}

/// `on` is the field that names what the comment is on, and its id.
pub(super) fn put_note(api: &Api, held: &Held, on: (&str, &str), text: &str, replace: Option<&str>) -> Result<()> {
    let body = shorten_middle(text, MAX_NOTE_BYTES);
    if let Some(id) = replace {
        match api.mutate(Some(held), queries::UPDATE_COMMENT, json!({"id": id, "body": body})) {
            // Someone deleted it.
            Err(error) if error.kind == ErrorKind::NotFound => {}
            outcome => return outcome.map(drop),
        }
    }
    let input = json!({"id": new_id(), on.0: on.1, "body": body});
    api.insert(Some(held), &queries::create("Comment"), input)
}

pub(super) fn new_id() -> String {
    Uuid::new_v4().to_string()
}
