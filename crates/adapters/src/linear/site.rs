//! The workspace and the team: who we are, and which states, labels and members there are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shiftwork_core::role::same_name;
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};

use super::api::Api;
use super::model::{Automation, Label, Member, Page, Ref, State, Viewer, Workspace};
use super::queries;

const STATE_TYPES: [&str; 7] = ["triage", "backlog", "unstarted", "started", "completed", "canceled", "duplicate"];

#[derive(Serialize, Deserialize)]
pub(super) struct Site {
    pub viewer: Viewer,
    pub workspace: Workspace,
    pub team: Team,
    /// Those of every team, by id: a blocker may be anywhere.
    pub labels: BTreeMap<String, Label>,
    pub members: BTreeMap<String, Member>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Team {
    pub id: String,
    pub key: String,
    pub parent: Option<Ref>,
    /// In the order of the board.
    pub states: Vec<State>,
    pub automations: Vec<Automation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TeamReply {
    id: String,
    key: String,
    parent: Option<Ref>,
    states: Page<State>,
    git_automation_states: Page<Automation>,
}

#[derive(Deserialize)]
pub(super) struct Nodes<T> {
    pub nodes: Vec<T>,
}

impl Site {
    pub fn read(api: &Api, key: &str, workspace: Option<&str>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Reply {
            viewer: Viewer,
            organization: Workspace,
            teams: Nodes<TeamReply>,
        }
        let Reply { viewer, organization, mut teams } = api.query(&queries::site(), json!({"key": key}))?;
        organization.check(workspace)?;
        let team = teams.nodes.pop().ok_or_else(|| no_such_team(api, key))?.complete(api)?;
        let labels: Vec<Label> = api.all(&queries::labels(), json!({}))?;
        let members: Vec<Member> = api.all(&queries::members().of("team"), json!({"id": team.id}))?;
        Ok(Self {
            viewer,
            workspace: organization,
            team,
            labels: labels.into_iter().map(|label| (label.id.clone(), label)).collect(),
            members: members.into_iter().map(|member| (member.id.clone(), member)).collect(),
        })
    }

    /// Reads the labels that `filter` matches.
    pub fn learn_labels(&mut self, api: &Api, filter: Value) -> Result<()> {
        let labels: Vec<Label> = api.all(&queries::labels(), json!({"filter": filter}))?;
        self.labels.extend(labels.into_iter().map(|label| (label.id.clone(), label)));
        Ok(())
    }
}

impl Workspace {
    pub fn check(&self, workspace: Option<&str>) -> Result<()> {
        if let Some(wanted) = workspace.filter(|wanted| !same_name(wanted, &self.url_key)) {
            let actual = one_line(&self.url_key, 80);
            return Err(Error::misconfigured(format!("the Linear key is for the workspace {actual}, not {wanted}"))
                .hint(format!("Use a key from {wanted}, or change `linear.workspace`.")));
        }
        Ok(())
    }
}

pub(super) fn team_keys(api: &Api) -> Result<Vec<String>> {
    let teams: Vec<Value> = api.all(&queries::team_keys(), json!({}))?;
    Ok(teams.iter().filter_map(|team| team["key"].as_str().map(String::from)).collect())
}

pub(super) fn no_such_team(api: &Api, key: &str) -> Error {
    team_keys(api).map_or_else(
        |error| error,
        |keys| {
            Error::misconfigured(format!("Linear has no team {key} that this key can see"))
                .hint(format!("Set `linear.team_key` to one of: {}.", listed(keys.iter().map(String::as_str))))
        },
    )
}

impl TeamReply {
    pub fn complete(self, api: &Api) -> Result<Team> {
        let Self { id, key, parent, states, git_automation_states } = self;
        let mut states = api.rest(states, &queries::states().of("team"), json!({"id": id}))?;
        let stage = |state: &State| STATE_TYPES.iter().position(|known| *known == state.r#type);
        states.sort_by(|a, b| stage(a).cmp(&stage(b)).then(a.position.total_cmp(&b.position)));
        let automations = api.rest(git_automation_states, &queries::automations().of("team"), json!({"id": id}))?;
        Ok(Team { id, key, parent, states, automations })
    }
}

impl Team {
    pub fn read(api: &Api, id: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Reply {
            team: TeamReply,
        }
        api.query::<Reply>(&queries::team(), json!({"id": id}))?.team.complete(api)
    }

    pub fn state(&self, name: &str) -> Option<&State> {
        self.states.iter().find(|state| same_name(&state.name, name))
    }

    /// Whether an issue of this team can be given the label.
    pub fn can_use(&self, label: &Label) -> bool {
        let in_reach = label.team.as_ref().is_none_or(|team| team.id == self.id || Some(team) == self.parent.as_ref());
        in_reach && !label.is_group && label.archived_at.is_none()
    }

    /// Whether the team's GitHub integration moves an issue to this state while its pull request is open.
    pub fn marks_open_pulls_with(&self, state: &State) -> bool {
        let leads_there = |rule: &Automation| rule.state.as_ref().is_some_and(|target| target.id == state.id);
        self.automations.iter().any(|rule| rule.event != "merge" && leads_there(rule))
    }

    pub fn lacks_states(&self, names: &[&str]) -> Error {
        let present = listed(self.states.iter().map(|state| state.name.as_str()));
        Error::misconfigured(format!("the Linear team {} has no state {}", self.key, quoted(names)))
            .hint(format!("Add it in the team's settings, or set `linear.workflow` from its states: {present}."))
    }
}

pub(super) fn quoted(names: &[&str]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

pub(super) fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let line = one_line(&names.collect::<Vec<_>>().join(", "), 1000);
    if line.is_empty() { "none".into() } else { line }
}
