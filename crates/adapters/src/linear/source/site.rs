//! Who we are, whose projects are the queue, and which project labels there are.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use shiftwork_core::config::LinearConfig;
use shiftwork_core::prd::{PrdNames, PrdRole};
use shiftwork_core::role::same_name;
use shiftwork_core::{Error, Result};

use super::queries::{self, Project, Teams};
use crate::linear::api::Api;
use crate::linear::history::People;
use crate::linear::model::{Label, Member, Ref, Viewer, Workspace};
use crate::linear::queries::members;
use crate::linear::site::{no_such_team, quoted};
use crate::setting::given;

/// The types of status that close a project.
pub(super) const CLOSED: [&str; 2] = ["completed", "canceled"];

pub(super) struct Site {
    pub read_at: Timestamp,
    pub viewer: Viewer,
    /// The team that `linear.team_key` names.
    pub team: Option<Ref>,
    /// Where a new project goes: that team, or else the only one.
    pub home: Option<Ref>,
    pub labels: Vec<Label>,
    /// Of the team, or else of the workspace.
    pub members: BTreeMap<String, Member>,
    names: PrdNames,
}

impl Site {
    pub fn read(api: &Api, config: &LinearConfig, now: Timestamp) -> Result<Self> {
        #[derive(Deserialize)]
        struct Reply {
            viewer: Viewer,
            organization: Workspace,
            teams: Teams,
        }
        let key = given(&config.team_key);
        let filter = key.map(|key| json!({"key": {"eqIgnoreCase": key}}));
        let Reply { viewer, organization, mut teams } = api.query(queries::SITE, json!({"teams": filter}))?;
        organization.check(config.workspace.as_deref())?;
        let home = if teams.nodes.len() == 1 { teams.nodes.pop() } else { None };
        let team = key.map(|key| home.clone().ok_or_else(|| no_such_team(api, key))).transpose()?;
        let members: Vec<Member> = match &team {
            Some(team) => api.all(&members().of("team"), json!({"id": team.id}))?,
            None => api.all(&queries::users(), json!({}))?,
        };
        Ok(Self {
            read_at: now,
            viewer,
            team,
            home,
            labels: api.all(&queries::labels(), json!({}))?,
            members: members.into_iter().map(|member| (member.id.clone(), member)).collect(),
            names: config.labels.prd.clone(),
        })
    }

    pub fn people(&self) -> People<'_> {
        People { viewer: &self.viewer, members: &self.members }
    }

    pub fn labels_on<'a>(&'a self, project: &'a Project) -> impl Iterator<Item = &'a Label> {
        self.labels.iter().filter(|label| project.label_ids.contains(&label.id))
    }

    pub fn role(&self, project: &Project) -> PrdRole {
        if project.archived_at.is_some() || project.trashed == Some(true) || CLOSED.contains(&&*project.status.r#type) {
            return PrdRole::Other;
        }
        self.names.role_of(&self.labels_on(project).map(|label| &label.name).collect::<Vec<_>>())
    }

    pub fn role_of(&self, label: &Label) -> PrdRole {
        self.names.role_of(&[&label.name])
    }

    /// The one that can be put on a project: the team's own before the workspace's.
    pub fn label(&self, name: &str) -> Option<&Label> {
        let usable = |label: &&Label| same_name(&label.name, name) && !label.is_group && label.archived_at.is_none();
        let in_reach = |label: &&Label| label.team.is_none() || label.team == self.home;
        self.labels.iter().filter(usable).filter(in_reach).min_by_key(|label| label.team.is_none())
    }

    pub fn require(&self, roles: &[PrdRole]) -> Result<Vec<&Label>> {
        let name = |role: &PrdRole| self.names.name(*role).unwrap_or(role.as_str());
        let missing: Vec<_> = roles.iter().map(name).filter(|name| self.label(name).is_none()).collect();
        if missing.is_empty() {
            return Ok(roles.iter().filter_map(|role| self.label(name(role))).collect());
        }
        Err(Error::misconfigured(format!("Linear has no project label {}", quoted(&missing)))
            .hint("Run `shiftwork init`, which creates it, or name your own labels under `linear.labels.prd`."))
    }

    /// A filter for every project of the queue.
    pub fn scope(&self) -> Value {
        self.team.as_ref().map_or(json!({}), |team| json!({"accessibleTeams": {"some": {"id": {"eq": team.id}}}}))
    }

    /// A filter for the open ones that have a label of any of `roles`.
    pub fn in_roles(&self, roles: &[PrdRole]) -> Value {
        let labels = self.labels.iter().filter(|label| roles.contains(&self.role_of(label)));
        let labels = labels.filter(|label| self.role_of(label) != PrdRole::Other);
        let mut filter = self.scope();
        filter["labels"] = json!({"some": {"id": {"in": labels.map(|label| &label.id).collect::<Vec<_>>()}}});
        filter["status"] = json!({"type": {"nin": CLOSED}});
        filter
    }
}
