//! The settings, with their defaults.

mod agent;
mod layers;
pub mod lisa;
mod merge;
mod notify;
mod review;
mod sandbox;
mod schema;
mod size;
mod span;
mod vendors;

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftwork_lease::{ItemId, refs};

pub use agent::{AgentChoice, AgentConfig, AgentKind, AgentOverride};
pub use layers::{Layer, Loaded, Setting};
pub use merge::{MergeConfig, MergeMethod, MergeWhen, StackConfig};
pub use notify::{NotifyConfig, WebhookFormat};
pub use review::{PrConfig, RespondTo, ReviewConfig};
pub use sandbox::{Network, SandboxConfig, SandboxMode};
pub use size::Size;
pub use span::Span;
pub use vendors::*;

use crate::rules::notes::Signature;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    pub tracker: TrackerKind,
    pub forge: ForgeKind,
    pub source: Option<SourceKind>,
    pub remote: Option<String>,
    /// The remote that pull requests go to, when `remote` is a fork of it.
    pub upstream: Option<String>,
    pub base: Option<String>,
    /// What the name of each new item's branch starts with.
    pub branch_prefix: String,
    pub repo: Option<String>,
    pub repos: Vec<String>,
    pub target_env: Option<String>,
    pub done_when: DoneWhen,
    /// The names that some source gave to the tracker's `done` role, as opposed to its defaults.
    #[serde(skip)]
    pub configured_done: Vec<String>,
    /// Lisa's if the project has a Lisa config. No key sets it.
    #[serde(skip)]
    pub signature: Signature,
    pub checks: Vec<String>,
    /// Globs of the files and folders that are flagged when a change touches them.
    pub protect: Vec<String>,
    pub tests: TestsConfig,
    pub poll: Span,
    pub agent: AgentConfig,
    /// More agents, by name. The label `agent:<name>` picks one for an item.
    pub agents: BTreeMap<String, AgentConfig>,
    pub sandbox: SandboxConfig,
    pub worktree: WorktreeConfig,
    pub screen: ScreenConfig,
    pub hooks: Hooks,
    pub notify: NotifyConfig,
    pub lease: LeaseConfig,
    pub limits: Limits,
    pub daemon: DaemonConfig,
    pub pr: PrConfig,
    pub review: ReviewConfig,
    pub stack: StackConfig,
    pub merge: MergeConfig,
    pub intake: IntakeConfig,
    pub deploy: DeployConfig,
    pub blockers: BlockersConfig,
    pub trust: TrustConfig,
    pub fleet: FleetConfig,
    pub qa: QaConfig,
    pub files: FilesConfig,
    pub github: HubConfig,
    pub gitlab: GitLabConfig,
    pub gitea: HubConfig,
    pub atlassian: AtlassianConfig,
    pub jira: JiraConfig,
    pub linear: LinearConfig,
    pub notion: NotionConfig,
    pub confluence: ConfluenceConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            tracker: TrackerKind::Files,
            forge: ForgeKind::Local,
            source: None,
            remote: None,
            upstream: None,
            base: None,
            branch_prefix: refs::TASK_BRANCHES.into(),
            repo: None,
            repos: vec![],
            target_env: None,
            done_when: DoneWhen::Merge,
            configured_done: vec![],
            signature: Signature::default(),
            checks: vec![],
            protect: vec![],
            tests: TestsConfig::default(),
            poll: Span::seconds(15),
            agent: AgentConfig::default(),
            agents: BTreeMap::new(),
            sandbox: SandboxConfig::default(),
            worktree: WorktreeConfig::default(),
            screen: ScreenConfig::default(),
            hooks: Hooks::default(),
            notify: NotifyConfig::default(),
            lease: LeaseConfig::default(),
            limits: Limits::default(),
            daemon: DaemonConfig::default(),
            pr: PrConfig::default(),
            review: ReviewConfig::default(),
            stack: StackConfig::default(),
            merge: MergeConfig::default(),
            intake: IntakeConfig::default(),
            deploy: DeployConfig::default(),
            blockers: BlockersConfig::default(),
            trust: TrustConfig::default(),
            fleet: FleetConfig::default(),
            qa: QaConfig::default(),
            files: FilesConfig::default(),
            github: HubConfig::default(),
            gitlab: GitLabConfig::default(),
            gitea: HubConfig::default(),
            atlassian: AtlassianConfig::default(),
            jira: JiraConfig::default(),
            linear: LinearConfig::default(),
            notion: NotionConfig::default(),
            confluence: ConfluenceConfig::default(),
        }
    }
}

impl Config {
    /// The branch that a new item gets.
    pub fn branch_of(&self, id: &ItemId) -> String {
        format!("{}{}", self.branch_prefix, id.key())
    }

    /// Items that were begun before `branch_prefix` was set keep their branches.
    pub fn branch_prefixes(&self) -> Vec<String> {
        let mut prefixes = vec![self.branch_prefix.clone(), refs::TASK_BRANCHES.into()];
        prefixes.dedup();
        prefixes
    }

    /// Whether Shiftwork gave the branch its name. Any other was adopted from a person.
    pub fn is_own_branch(&self, id: &ItemId, branch: &str) -> bool {
        self.branch_prefixes().iter().any(|prefix| branch.strip_prefix(prefix) == Some(&id.key()))
    }

    /// The item that Shiftwork would give a branch of this name.
    pub fn item_of_branch(&self, branch: &str) -> Option<ItemId> {
        self.branch_prefixes().iter().find_map(|prefix| ItemId::from_key(branch.strip_prefix(prefix)?).ok())
    }

    /// Whether Shiftwork's own sandbox holds every agent that it may start.
    pub fn confines_every_agent(&self) -> bool {
        let is_confined = |agent: &AgentConfig| {
            let wrappers = agent.jobs.values().filter_map(|job| job.wrapper.as_ref());
            wrappers.chain([&agent.wrapper]).all(|wrapper| self.sandbox.confines(wrapper))
        };
        self.agents.values().chain([&self.agent]).all(is_confined)
    }

    /// Whether `path` is a task or a PRD that is kept in the repository.
    pub fn is_task_file(&self, path: &str) -> bool {
        let is_in =
            |folder: &str| Path::new(path).starts_with(folder.trim_start_matches("./")) && path.ends_with(".md");
        let tasks = if self.files.format == FilesFormat::Backlog { "backlog" } else { &self.files.dir };
        (self.tracker == TrackerKind::Files && is_in(tasks))
            || (self.source == Some(SourceKind::Files) && is_in(&self.files.prd_dir))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TestsConfig {
    /// Globs of the files and folders that hold tests, beside those that are known by convention.
    pub paths: Vec<String>,
    /// The file, or the folder of files, in which a check reports its tests as JUnit XML.
    pub report: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorktreeConfig {
    pub dir: String,
    pub copy: Vec<String>,
}

impl Default for WorktreeConfig {
    fn default() -> Self {
        Self { dir: ".sdlc/worktrees".into(), copy: vec![] }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScreenConfig {
    /// Globs of the files and folders that may be pushed although they look like a secret or junk.
    pub allow: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hooks {
    pub setup: Option<String>,
    pub teardown: Option<String>,
    pub notify: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Checkpoints {
    Remote,
    Local,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LeaseConfig {
    pub authority: String,
    pub home: Option<String>,
    pub ttl: Span,
    pub checkpoints: Checkpoints,
    pub owner: Option<String>,
}

impl Default for LeaseConfig {
    fn default() -> Self {
        Self {
            authority: "origin".into(),
            home: None,
            ttl: Span::seconds(600),
            checkpoints: Checkpoints::Remote,
            owner: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    pub jobs: u32,
    pub open_prs: u32,
    pub failed_attempts: u32,
    pub review_rounds: u32,
    pub bot_rounds: u32,
    pub runs_per_item: u32,
    pub tokens_per_run: u64,
    pub tokens_per_item: u64,
    pub usd_per_run: f64,
    pub usd_per_item: f64,
    pub usd_per_day: f64,
    /// The tokens that all machines together may use in a day, by UTC.
    pub tokens_per_day: u64,
    /// How many agents all machines together may start in a day, by UTC.
    pub runs_per_day: u32,
    /// The largest new file that is pushed.
    pub file_size: Size,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            jobs: 2,
            open_prs: 20,
            failed_attempts: 2,
            review_rounds: 5,
            bot_rounds: 2,
            runs_per_item: 12,
            tokens_per_run: 20_000_000,
            tokens_per_item: 40_000_000,
            usd_per_run: 10.0,
            usd_per_item: 25.0,
            usd_per_day: 100.0,
            tokens_per_day: 200_000_000,
            runs_per_day: 200,
            file_size: Size(5_000_000),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DaemonConfig {
    pub keep_awake: bool,
    /// Zero keeps them for ever.
    pub keep_logs: Span,
}

impl Default for DaemonConfig {
    fn default() -> Self {
        Self { keep_awake: true, keep_logs: Span::seconds(30 * 86_400) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IntakeConfig {
    pub label: Option<String>,
    pub assignee: Option<String>,
    /// Shiftwork leaves alone an item or a PRD that has one of these labels.
    pub hold_labels: Vec<String>,
    pub container_types: Vec<String>,
    pub repair: RepairConfig,
}

impl Default for IntakeConfig {
    fn default() -> Self {
        let container_types = ["Epic", "Story", "Spike"].map(String::from).into();
        let hold_labels = vec![crate::rules::HUMAN_NEEDED.into()];
        Self { label: None, assignee: None, hold_labels, container_types, repair: RepairConfig::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RepairConfig {
    pub stale_after: Span,
    pub max_candidates: u32,
    pub adopt_assigned: bool,
}

impl Default for RepairConfig {
    fn default() -> Self {
        Self { stale_after: Span::seconds(86_400), max_candidates: 100, adopt_assigned: false }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DoneWhen {
    Merge,
    PrOpen,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeployConfig {
    /// By environment.
    pub branches: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BlockersConfig {
    pub clear_at_target_env: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrustConfig {
    pub users: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FleetConfig {
    /// The other accounts that Shiftwork, or a tool that it replaces, works under. What they began is not a colleague's.
    pub accounts: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QaConfig {
    pub start: Option<String>,
    pub instructions: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FilesConfig {
    pub format: FilesFormat,
    pub dir: String,
    pub prd_dir: String,
    pub roles: FileRoles,
}

impl Default for FilesConfig {
    fn default() -> Self {
        Self {
            format: FilesFormat::Shiftwork,
            dir: "tasks".into(),
            prd_dir: "prds".into(),
            roles: FileRoles::default(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FilesFormat {
    #[serde(rename = "shiftwork")]
    Shiftwork,
    #[serde(rename = "backlog.md")]
    Backlog,
}

/// Each replaces the built-in spellings of its role.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileRoles {
    pub draft: Option<String>,
    pub ready: Option<String>,
    pub claimed: Option<String>,
    pub blocked: Option<String>,
    pub done: Option<String>,
}
