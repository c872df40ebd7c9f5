//! What the config knows of each vendor: its name, where its token comes from, and its table of settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Config;
use crate::prd::PrdNames;
use crate::remote::is_github_cloud;
use crate::role::{Done, RoleNames};
use crate::sandbox::hosts::Host;

/// An enum whose variants have these names in the config.
macro_rules! choices {
    ($kind:ident { $($variant:ident = $name:literal),* $(,)? }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub enum $kind {
            $(#[serde(rename = $name)] $variant),*
        }

        impl $kind {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }
        }
    };
}

choices!(TrackerKind { Files = "files", GitHub = "github", GitLab = "gitlab", Gitea = "gitea", Jira = "jira", Linear = "linear" });
choices!(SourceKind {
    Files = "files", GitHub = "github", GitLab = "gitlab", Gitea = "gitea", Linear = "linear", Notion = "notion",
    Confluence = "confluence"
});
choices!(ForgeKind { Local = "local", GitHub = "github", GitLab = "gitlab", Gitea = "gitea" });

/// Where a vendor's token comes from. Adapters read it, scheduled jobs are given it, and agents never see it.
pub struct Token {
    /// The table of the config that has its `token_command`.
    pub table: &'static str,
    /// The trackers, sources and forges that it signs in to.
    pub opens: &'static [&'static str],
    /// Any one will do. The first is the usual one.
    pub variables: fn(&Config) -> &'static [&'static str],
    pub command: fn(&Config) -> &Option<String>,
}

pub const TOKENS: &[Token] = &[
    Token {
        table: "github",
        opens: &["github"],
        variables: |config| github_variables(config, None),
        command: |config| &config.github.token_command,
    },
    Token {
        table: "gitlab",
        opens: &["gitlab"],
        variables: |_| &["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"],
        command: |config| &config.gitlab.token_command,
    },
    Token {
        table: "gitea",
        opens: &["gitea"],
        variables: |_| &["GITEA_TOKEN"],
        command: |config| &config.gitea.token_command,
    },
    Token {
        table: "atlassian",
        opens: &["jira", "confluence"],
        variables: |_| &["ATLASSIAN_API_TOKEN", "JIRA_API_TOKEN"],
        command: |config| &config.atlassian.token_command,
    },
    Token {
        table: "linear",
        opens: &["linear"],
        variables: |_| &["LINEAR_API_KEY"],
        command: |config| &config.linear.token_command,
    },
    Token {
        table: "notion",
        opens: &["notion"],
        variables: |_| &["NOTION_API_TOKEN"],
        command: |config| &config.notion.token_command,
    },
];

/// As in `gh`, github.com and ghe.com have one pair of variables, and an Enterprise Server has another. `actions_server`
/// is where the Actions job that this runs in belongs, whose own token is in the first pair.
pub fn github_variables(config: &Config, actions_server: Option<&str>) -> &'static [&'static str] {
    const ALL: [&str; 4] = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
    let url = config.github.api_url.as_deref().filter(|url| !url.trim().is_empty());
    match Host::parse(url.unwrap_or("api.github.com")) {
        Some(host) if is_github_cloud(&host.name) => &ALL[..2],
        // A server on this machine may stand for either.
        Some(host) if host.is_loopback() => &ALL,
        Some(host) if actions_server.and_then(Host::parse).is_some_and(|server| server == host) => &ALL,
        _ => &ALL[2..],
    }
}

impl Token {
    /// `None` for a tracker, source or forge that needs none.
    pub fn that_opens(name: &str) -> Option<&'static Self> {
        TOKENS.iter().find(|token| token.opens.contains(&name))
    }
}

impl Config {
    /// Whether `name` is the tracker, the source or the forge.
    pub fn uses(&self, name: &str) -> bool {
        self.tracker.as_str() == name
            || self.forge.as_str() == name
            || self.source.is_some_and(|kind| kind.as_str() == name)
    }

    /// Whose issues are meant where a command does not say: the tracker's, or else the source's, or else GitHub's.
    pub fn usual_hub(&self) -> TrackerKind {
        match (self.tracker, self.source) {
            (kind @ (TrackerKind::GitHub | TrackerKind::GitLab | TrackerKind::Gitea), _) => kind,
            (_, Some(SourceKind::GitLab)) => TrackerKind::GitLab,
            (_, Some(SourceKind::Gitea)) => TrackerKind::Gitea,
            _ => TrackerKind::GitHub,
        }
    }

    /// The labels that PRDs have among the issues of [`Config::usual_hub`].
    pub fn hub_prd_labels(&self) -> &PrdNames {
        match self.usual_hub() {
            TrackerKind::GitLab => &self.gitlab.labels.prd,
            TrackerKind::Gitea => &self.gitea.labels.prd,
            _ => &self.github.labels.prd,
        }
    }

    /// The vendors that name a repository by its owner, each with its table.
    pub fn hubs(&self) -> impl Iterator<Item = (&'static str, &HubConfig)> {
        [("github", &self.github), ("gitea", &self.gitea)].into_iter()
    }
}

/// GitHub or Gitea.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HubConfig {
    /// The address of the server's API. GitHub's is that of github.com by default.
    pub api_url: Option<String>,
    /// The repository's owner. By default that of the remote.
    pub org: Option<String>,
    /// The repository's name. By default that of the remote.
    pub repo: Option<String>,
    /// `repo` or `owner/repo`, when the issues are not in the code's repository.
    pub queue_repo: Option<String>,
    /// `owner/repo` of the fork that has the branches. By default that of `remote`, if `upstream` is set.
    pub fork: Option<String>,
    /// A shell command that prints the token. It runs if no variable holds one.
    pub token_command: Option<String>,
    /// The labels that stand for roles.
    pub labels: Labels,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GitLabConfig {
    /// Where GitLab's web pages start, such as `https://gitlab.com`. The token goes only there.
    pub url: Option<String>,
    /// The path of the project that gets the merge requests, such as `acme/tools/web`. By default that of the remote.
    pub project: Option<String>,
    /// The path of the project that holds the issues, if it is another.
    pub queue_project: Option<String>,
    /// The path of the fork that has the branches. By default that of `remote`, if `upstream` is set.
    pub fork: Option<String>,
    /// A shell command that prints the token. It runs if `GITLAB_TOKEN` is not set.
    pub token_command: Option<String>,
    /// The labels that stand for roles. They may be scoped, as `status::ready` is.
    pub labels: Labels,
}

impl GitLabConfig {
    /// `url`, also if it was given as the API's address.
    pub fn web_root(&self) -> Option<&str> {
        let url = self.url.as_deref()?.trim().trim_end_matches('/').trim_end_matches("/api/v4");
        (!url.is_empty()).then_some(url)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Labels {
    /// Those of items that an agent builds.
    pub build: RoleNames,
    /// Those of PRDs.
    pub prd: PrdNames,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AtlassianConfig {
    /// Your site, such as `acme.atlassian.net`.
    pub site: Option<String>,
    /// Set for a scoped token, which works only through Atlassian's gateway.
    pub cloud_id: Option<String>,
    /// The address of the token's account.
    pub email: Option<String>,
    /// A shell command that prints the token. It runs if `ATLASSIAN_API_TOKEN` is not set.
    pub token_command: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct JiraConfig {
    /// The address of the API, if it does not follow from `atlassian.site`.
    pub api_url: Option<String>,
    /// The project's key, such as `ENG`.
    pub project: Option<String>,
    /// A JQL condition that narrows the queue.
    pub jql: Option<String>,
    /// The type of the issues that Shiftwork creates.
    pub issue_type: String,
    /// Values for the fields that a create or a transition requires, by id or name.
    pub fields: BTreeMap<String, Value>,
    /// The security levels whose issues may be worked on. An issue with any other level is left alone.
    pub security_levels: Vec<String>,
    /// The statuses that stand for roles.
    pub workflow: RoleNames,
}

impl Default for JiraConfig {
    fn default() -> Self {
        let workflow = RoleNames {
            ready: "Ready".into(),
            claimed: "In Progress".into(),
            review: Some("Code Review".into()),
            blocked: "Blocked".into(),
            done: Done::stages("On Dev", "On Stg", "Done"),
        };
        Self {
            api_url: None,
            project: None,
            jql: None,
            issue_type: "Task".into(),
            fields: BTreeMap::new(),
            security_levels: vec![],
            workflow,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LinearConfig {
    /// The address of the API, if it is not Linear's own.
    pub api_url: Option<String>,
    /// The workspace's name in its address.
    pub workspace: Option<String>,
    /// The team's key, such as `ENG`.
    pub team_key: Option<String>,
    /// A shell command that prints the token. It runs if `LINEAR_API_KEY` is not set.
    pub token_command: Option<String>,
    /// The labels that stand for roles.
    pub labels: Labels,
    /// Setting any of these makes Linear's own states the roles, in place of labels.
    pub workflow: LinearWorkflow,
}

impl Default for LinearConfig {
    fn default() -> Self {
        Self {
            api_url: None,
            workspace: None,
            team_key: None,
            token_command: None,
            labels: Labels {
                build: RoleNames { review: Some("status:code-review".into()), ..RoleNames::default() },
                prd: PrdNames::default(),
            },
            workflow: LinearWorkflow::default(),
        }
    }
}

/// Setting any of these makes Linear's own states the roles.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LinearWorkflow {
    /// The state of an issue that may be started. By default `Todo`.
    pub ready: Option<String>,
    /// The state of an issue in progress. By default `In Progress`.
    pub claimed: Option<String>,
    /// The state of an issue in review. By default `In Review`.
    pub review: Option<String>,
    /// The state of an issue that waits for a person. By default `Blocked`.
    pub blocked: Option<String>,
    /// The state after the merge: one name, or a table of names by environment. By default `Done`.
    pub done: Option<Done>,
}

impl LinearConfig {
    pub fn uses_states(&self) -> bool {
        self.workflow != LinearWorkflow::default()
    }

    pub fn names(&self) -> RoleNames {
        if !self.uses_states() {
            return self.labels.build.clone();
        }
        let LinearWorkflow { ready, claimed, review, blocked, done } = self.workflow.clone();
        RoleNames {
            ready: ready.unwrap_or_else(|| "Todo".into()),
            claimed: claimed.unwrap_or_else(|| "In Progress".into()),
            review: review.or_else(|| Some("In Review".into())),
            blocked: blocked.unwrap_or_else(|| "Blocked".into()),
            done: done.unwrap_or_else(|| Done::One("Done".into())),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NotionConfig {
    /// The address of the API, if it is not Notion's own.
    pub api_url: Option<String>,
    /// The id of the database that holds the PRDs.
    pub prd_database_id: Option<String>,
    /// The property that holds a PRD's role.
    pub status_property: String,
    /// A shell command that prints the token. It runs if `NOTION_API_TOKEN` is not set.
    pub token_command: Option<String>,
    /// The values of that property that stand for roles.
    pub values: PrdNames,
}

impl Default for NotionConfig {
    fn default() -> Self {
        let values = ["Draft", "Ready", "In Review", "Blocked", "Ticketed", "Shipped", "Verified"].into();
        Self { api_url: None, prd_database_id: None, status_property: "Status".into(), token_command: None, values }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConfluenceConfig {
    /// The address of the API, if it does not follow from `atlassian.site`.
    pub api_url: Option<String>,
    /// The key of the space that holds the PRDs.
    pub space_key: Option<String>,
    /// Narrows the queue to the pages under this one.
    pub parent_page_id: Option<String>,
    /// For each role, the id of the page that its PRDs lie under.
    pub parents: PrdNames,
}

impl Default for ConfluenceConfig {
    fn default() -> Self {
        Self { api_url: None, space_key: None, parent_page_id: None, parents: [""; 7].into() }
    }
}
