//! The argument that names a queue.

use std::str::FromStr;
use std::sync::LazyLock;

use crate::config::{HubConfig, Layer, SourceKind, TrackerKind};
use crate::pattern::Regex;
use crate::remote::Hosted;
use crate::role::same_name;
use crate::text::{one_line, shell_word};
use crate::{Config, Error, Result};

pub const FORMS: &str = "Name a queue: files, github, gitlab, gitea, linear, jira, org/repo or its address, a Jira project \
                         key or JQL, a Linear team or its address, a Notion database, or a Confluence space or page.";
const MAX_BYTES: usize = 8 << 10;

macro_rules! pattern {
    ($name:ident, $text:literal) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).unwrap());
    };
}

pattern!(JQL, r"(?i)[=~<>]|\s(?:in|is|was|changed)\b|\border\s+by\s");
pattern!(NOTION_ID, r"(?i)(?:^|[-/])([0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12})/?$");
pattern!(CONFLUENCE, r"/wiki/spaces/([^/]+)(?:/pages/(?:edit[^/]*/)?(\d+))?");
pattern!(LINEAR, r"(?i)^https?://linear\.app/([^/]+)(?:/(team|issue|project)/([^/]+))?");
pattern!(JIRA_PROJECT, r"/(?:browse|projects)/([A-Z][A-Z0-9_]+)(?:/|$)");
pattern!(
    ONE_ITEM,
    r"(?:^|/browse/)([A-Za-z][A-Za-z0-9_]*-\d+)/?$|/(?:issues|pulls?|work_items)/(\d+)(?:/.*)?$|^[\w./-]*#(\d+)$"
);
pattern!(JIRA_KEY, r"^[A-Z][A-Z0-9_]{1,9}$");
pattern!(REPOSITORY, r"^[\w.-]+/[\w.-]+$");
pattern!(NESTED, r"^[\w.-]+(?:/[\w.-]+)+$");
pattern!(SEGMENT, r"^[^/?#\s\p{Cc}]+$");
pattern!(WORD, r"^~?[\w-]+$");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IntakeMode {
    Prd,
    Build,
    Both,
}

impl FromStr for IntakeMode {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "prd" => Ok(Self::Prd),
            "build" => Ok(Self::Build),
            "both" => Ok(Self::Both),
            _ => Err("expected prd, build or both".into()),
        }
    }
}

/// What is left out comes from the config.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Queue {
    Files,
    /// GitHub or Gitea, and `owner/repo`.
    Hub(TrackerKind, Option<String>),
    /// With the project's path.
    GitLab(Option<String>),
    Jira {
        project: Option<String>,
        jql: Option<String>,
    },
    Linear {
        workspace: Option<String>,
        team: Option<String>,
    },
    Notion {
        database: Option<String>,
    },
    Confluence {
        space: Option<String>,
        page: Option<String>,
    },
}

impl Queue {
    pub fn parse(text: &str, config: &Config) -> Result<Self> {
        let text = text.trim();
        Some(Self::read(text, config)?).filter(Self::has_sound_names).ok_or_else(|| unknown(text))
    }

    /// Its names go into the addresses of requests, where each must stay one segment.
    fn has_sound_names(&self) -> bool {
        let names = match self {
            Self::Files => vec![],
            Self::Hub(_, repository) => repository.iter().flat_map(|name| name.splitn(2, '/')).collect(),
            Self::GitLab(project) => project.iter().flat_map(|path| path.split('/')).collect(),
            Self::Jira { project: name, .. } | Self::Notion { database: name } => Vec::from_iter(name.as_deref()),
            Self::Linear { workspace: a, team: b } | Self::Confluence { space: a, page: b } => {
                a.iter().chain(b).map(String::as_str).collect()
            }
        };
        names.iter().all(|name| SEGMENT.is_match(name) && !matches!(*name, "." | ".."))
    }

    fn read(text: &str, config: &Config) -> Result<Self> {
        let is_url = text.starts_with("http://") || text.starts_with("https://");
        if text.len() > MAX_BYTES {
            return Err(unknown(text));
        } else if !is_url && JQL.is_match(text.trim_start_matches('~')) {
            return Ok(Self::Jira { project: None, jql: Some(text.into()) });
        }
        let path = if is_url { text.split(['?', '#']).next().unwrap_or(text) } else { text };
        if (!is_url || path.contains("notion."))
            && let Some(found) = NOTION_ID.captures(path)
        {
            return Ok(Self::Notion { database: Some(found[1].replace('-', "")) });
        } else if let Some(found) = CONFLUENCE.captures(path) {
            return Ok(Self::Confluence {
                space: Some(found[1].into()),
                page: found.get(2).map(|id| id.as_str().into()),
            });
        } else if let Some(found) = LINEAR.captures(path) {
            let name = found.get(3).map(|name| name.as_str().to_owned());
            return match found.get(2).map(|kind| kind.as_str()) {
                Some("issue" | "project") => Err(one_item(&name.unwrap_or_default())),
                _ => Ok(Self::Linear { workspace: Some(found[1].into()), team: name }),
            };
        } else if let Some(found) = ONE_ITEM.captures(path) {
            return Err(one_item(found.iter().skip(1).flatten().next().map_or(path, |id| id.as_str())));
        }
        if is_url { Self::from_address(path, config) } else { Self::from_word(text, config) }
            .ok_or_else(|| unknown(text))
    }

    fn from_address(url: &str, config: &Config) -> Option<Self> {
        if let Some(root) = config.gitlab.web_root()
            && let Some(page) = url.strip_prefix(&format!("{root}/"))
        {
            let path = page.split("/-/").next()?.trim_end_matches('/').trim_end_matches(".git");
            return NESTED.is_match(path).then(|| Self::GitLab(Some(path.into())));
        } else if let Some(found) = JIRA_PROJECT.captures(url) {
            return Some(Self::Jira { project: Some(found[1].into()), jql: None });
        }
        let hosted = Hosted::parse(url.trim_end_matches('/').trim_end_matches("/issues"))?;
        // An address only picks among the configured hosts. It never says where a token goes.
        let serves = |api: &Option<String>| {
            api.as_ref().is_some_and(|api| format!("{api}/").starts_with(&format!("{}/", hosted.web)))
        };
        let kind = if serves(&config.gitea.api_url) {
            TrackerKind::Gitea
        } else if serves(&config.github.api_url) || hosted.is_github_com() {
            TrackerKind::GitHub
        } else {
            return None;
        };
        Some(Self::Hub(kind, Some(format!("{}/{}", hosted.owner, hosted.name))))
    }

    fn from_word(word: &str, config: &Config) -> Option<Self> {
        let is = |known: &Option<String>| known.as_deref().is_some_and(|known| same_name(known, word));
        let name = Some(word.to_owned());
        Some(match word.to_lowercase().as_str() {
            "files" => Self::Files,
            "github" => Self::Hub(TrackerKind::GitHub, None),
            "gitlab" => Self::GitLab(None),
            "gitea" => Self::Hub(TrackerKind::Gitea, None),
            "jira" => Self::Jira { project: None, jql: None },
            "linear" => Self::Linear { workspace: None, team: None },
            "notion" => Self::Notion { database: None },
            "confluence" => Self::Confluence { space: None, page: None },
            _ if NESTED.is_match(word) && config.usual_hub() == TrackerKind::GitLab => Self::GitLab(name),
            _ if REPOSITORY.is_match(word) => Self::Hub(config.usual_hub(), name),
            _ if !WORD.is_match(word) => return None,
            _ if word.bytes().all(|byte| byte.is_ascii_digit()) => Self::Confluence { space: None, page: name },
            // Keys of all three vendors look alike, so one that the config names needs no guess.
            _ if is(&config.jira.project) => Self::Jira { project: config.jira.project.clone(), jql: None },
            _ if is(&config.linear.team_key) => Self::Linear { workspace: None, team: config.linear.team_key.clone() },
            _ if JIRA_KEY.is_match(word) => Self::Jira { project: name, jql: None },
            _ if config.atlassian.site.is_some() => Self::Confluence { space: name, page: None },
            _ if config.linear.workspace.is_some() || config.linear.team_key.is_some() => {
                Self::Linear { workspace: None, team: name }
            }
            _ => return None,
        })
    }

    /// Which of its items are meant. `None` where it depends on whether the repository has PRD labels.
    pub fn mode(&self, asked: Option<IntakeMode>, config: &Config) -> Option<IntakeMode> {
        match (self, asked) {
            // Commands that were written when Gitea held only build items keep their meaning.
            (Self::Hub(TrackerKind::Gitea, _), None | Some(IntakeMode::Both))
                if config.source != Some(SourceKind::Gitea) =>
            {
                Some(IntakeMode::Build)
            }
            (_, Some(mode)) => Some(mode),
            (Self::Files | Self::Jira { .. }, None) => Some(IntakeMode::Build),
            (Self::Hub(..) | Self::GitLab(_), None) => None,
            (Self::Linear { .. } | Self::Notion { .. } | Self::Confluence { .. }, None) => Some(IntakeMode::Prd),
        }
    }

    /// The settings that make it the tracker. `None` if it holds no build items.
    pub fn as_tracker(&self, config: &Config) -> Option<Vec<Layer>> {
        let (kind, keys) = match self {
            Self::Files => (TrackerKind::Files, vec![]),
            Self::Hub(kind, repository) => {
                let hub = if *kind == TrackerKind::Gitea { &config.gitea } else { &config.github };
                (*kind, hub_keys(hub, repository.clone()))
            }
            Self::GitLab(project) => (TrackerKind::GitLab, gitlab_keys(config, project.clone())),
            Self::Jira { project, jql } => {
                (TrackerKind::Jira, vec![("project", project.clone()), ("jql", jql.clone())])
            }
            Self::Linear { workspace, team } => {
                (TrackerKind::Linear, vec![("workspace", workspace.clone()), ("team_key", team.clone())])
            }
            Self::Notion { .. } | Self::Confluence { .. } => return None,
        };
        Some(layers("tracker", kind.as_str(), keys))
    }

    /// The settings that make it the source. `None` if it holds no PRDs.
    pub fn as_source(&self, config: &Config) -> Option<Vec<Layer>> {
        let (kind, keys) = match self.clone() {
            Self::Files => (SourceKind::Files, vec![]),
            Self::Hub(TrackerKind::GitHub, repository) => (SourceKind::GitHub, hub_keys(&config.github, repository)),
            Self::Hub(TrackerKind::Gitea, repository) => (SourceKind::Gitea, hub_keys(&config.gitea, repository)),
            Self::GitLab(project) => (SourceKind::GitLab, gitlab_keys(config, project)),
            Self::Linear { workspace, team } => {
                (SourceKind::Linear, vec![("workspace", workspace), ("team_key", team)])
            }
            Self::Notion { database } => (SourceKind::Notion, vec![("prd_database_id", database)]),
            Self::Confluence { space, page } => {
                (SourceKind::Confluence, vec![("space_key", space), ("parent_page_id", page)])
            }
            Self::Hub(..) | Self::Jira { .. } => return None,
        };
        Some(layers("source", kind.as_str(), keys))
    }
}

type Keys = Vec<(&'static str, Option<String>)>;

fn hub_keys(hub: &HubConfig, repository: Option<String>) -> Keys {
    let mut keys = vec![];
    if hub.repo.is_none()
        && let Some((org, repo)) = repository.as_deref().and_then(|name| name.split_once('/'))
    {
        keys.extend([("org", Some(org.into())), ("repo", Some(repo.into()))]);
    }
    keys.push(("queue_repo", repository));
    keys
}

fn gitlab_keys(config: &Config, project: Option<String>) -> Keys {
    let code = if config.gitlab.project.is_none() { project.clone() } else { None };
    vec![("project", code), ("queue_project", project)]
}

/// Makes `vendor` the `port`, with those of its `keys` that have a value.
fn layers(port: &str, vendor: &str, keys: Keys) -> Vec<Layer> {
    let set = |key: &str, value: String| Layer::of("the queue argument", key, value);
    let own = keys.into_iter().filter_map(|(key, value)| Some(set(&format!("{vendor}.{key}"), value?)));
    own.chain([set(port, vendor.into())]).collect()
}

fn unknown(text: &str) -> Error {
    Error::misconfigured(format!("`{}` is not a queue", one_line(text, 100))).hint(FORMS)
}

fn one_item(id: &str) -> Error {
    let id = &one_line(id, 100);
    Error::misconfigured(format!("{id} is one item, and not a queue"))
        .hint(format!("Run `shiftwork task-work {}`.", shell_word(id)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config() -> Config {
        let mut config = Config::default();
        config.atlassian.site = Some("acme.atlassian.net".into());
        config.linear.team_key = Some("APP".into());
        config.gitea.api_url = Some("https://code.example/api/v1".into());
        config.gitlab.url = Some("https://lab.example/git/".into());
        config
    }

    #[test]
    fn each_form_names_its_queue() {
        let some = |text: &str| Some(text.to_owned());
        let id = "0123456789abcdef0123456789abcdef";
        let table = [
            ("Files", Queue::Files),
            ("github", Queue::Hub(TrackerKind::GitHub, None)),
            ("gitea", Queue::Hub(TrackerKind::Gitea, None)),
            ("jira", Queue::Jira { project: None, jql: None }),
            ("linear", Queue::Linear { workspace: None, team: None }),
            ("notion", Queue::Notion { database: None }),
            ("confluence", Queue::Confluence { space: None, page: None }),
            ("acme/web", Queue::Hub(TrackerKind::GitHub, some("acme/web"))),
            ("https://github.com/acme/web/issues?q=is", Queue::Hub(TrackerKind::GitHub, some("acme/web"))),
            ("https://code.example/acme/web.git", Queue::Hub(TrackerKind::Gitea, some("acme/web"))),
            ("gitlab", Queue::GitLab(None)),
            ("https://lab.example/git/acme/tools/web/-/issues?state=all", Queue::GitLab(some("acme/tools/web"))),
            ("ENG", Queue::Jira { project: some("ENG"), jql: None }),
            ("https://acme.atlassian.net/browse/ENG", Queue::Jira { project: some("ENG"), jql: None }),
            ("labels in (a, b)", Queue::Jira { project: None, jql: some("labels in (a, b)") }),
            ("project=ENG", Queue::Jira { project: None, jql: some("project=ENG") }),
            ("APP", Queue::Linear { workspace: None, team: some("APP") }),
            ("https://linear.app/acme/team/OPS/active", Queue::Linear { workspace: some("acme"), team: some("OPS") }),
            ("https://linear.app/acme", Queue::Linear { workspace: some("acme"), team: None }),
            ("01234567-89ab-cdef-0123-456789abcdef", Queue::Notion { database: some(id) }),
            (&format!("https://www.notion.so/acme/PRDs-{id}?v=1"), Queue::Notion { database: some(id) }),
            (
                "https://acme.atlassian.net/wiki/spaces/PM/pages/42/Plans",
                Queue::Confluence { space: some("PM"), page: some("42") },
            ),
            ("product", Queue::Confluence { space: some("product"), page: None }),
            ("98765", Queue::Confluence { space: None, page: some("98765") }),
        ];
        for (text, queue) in table {
            assert_eq!(Queue::parse(text, &config()), Ok(queue), "{text}");
        }
    }

    #[test]
    fn a_bare_word_goes_to_the_vendor_that_is_configured() {
        let mut config = Config::default();
        assert!(Queue::parse("eng", &config).is_err());
        config.linear.workspace = Some("acme".into());
        assert_eq!(Queue::parse("eng", &config), Ok(Queue::Linear { workspace: None, team: Some("eng".into()) }));
        assert!(Queue::parse("e+g", &config).is_err());
        config.jira.project = Some("ENG".into());
        assert_eq!(Queue::parse("eng", &config), Ok(Queue::Jira { project: Some("ENG".into()), jql: None }));
        let jql = |bytes: usize| Queue::parse(&"=".repeat(bytes), &config).is_ok();
        assert_eq!([MAX_BYTES, MAX_BYTES + 1].map(jql), [true, false]);
    }

    #[test]
    fn gitea_means_build_items_unless_prds_are_asked_for_or_configured() {
        use IntakeMode::{Both, Build, Prd};
        let mut config = config();
        let queue = Queue::Hub(TrackerKind::Gitea, None);
        let modes = |config: &Config| [None, Some(Prd), Some(Both)].map(|asked| queue.mode(asked, config));
        assert_eq!(modes(&config), [Some(Build), Some(Prd), Some(Build)]);
        config.source = Some(SourceKind::Gitea);
        assert_eq!(modes(&config), [None, Some(Prd), Some(Both)]);
        assert_eq!(Queue::parse("acme/web", &config), Ok(Queue::Hub(TrackerKind::Gitea, Some("acme/web".into()))));
    }

    #[test]
    fn one_item_is_refused_with_its_command() {
        for text in [
            "https://github.com/acme/web/issues/12#issuecomment-1",
            "https://acme.atlassian.net/browse/ENG-12",
            "https://linear.app/acme/issue/APP-12/title",
            "ENG-12",
            "acme/web#12",
            "acme/tools/web#12",
            "https://lab.example/git/acme/web/-/work_items/12",
        ] {
            let hint = Queue::parse(text, &config()).unwrap_err().hint.unwrap();
            assert!(hint.contains("task-work"), "{text}: {hint}");
            assert!(hint.contains("12"), "{text}: {hint}");
        }
    }

    #[test]
    fn a_name_that_would_change_the_address_of_a_request_is_refused() {
        for text in ["acme/..", "https://acme.atlassian.net/wiki/spaces/../pages/1", "x/wiki/spaces/PM?a"] {
            assert_eq!(Queue::parse(text, &config()).unwrap_err().hint.as_deref(), Some(FORMS), "{text}");
        }
    }

    #[test]
    fn an_address_on_a_host_that_is_not_configured_is_refused() {
        for text in ["https://elsewhere.example/acme/web", "https://code.example.org/acme/web", "", "two words"] {
            assert_eq!(Queue::parse(text, &config()).unwrap_err().hint.as_deref(), Some(FORMS), "{text}");
        }
    }
}
