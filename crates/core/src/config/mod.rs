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
    /// Where the items are.
    pub tracker: TrackerKind,
    /// Where the pull requests are. `local` keeps them in the git remote.
    pub forge: ForgeKind,
    /// Where the PRDs are, if there are any.
    pub source: Option<SourceKind>,
    /// The git remote that branches are pushed to. By default `origin`, or with no such remote, `lease.authority`.
    pub remote: Option<String>,
    /// The git remote that pull requests go to, when `remote` is a fork of it.
    pub upstream: Option<String>,
    /// The branch that pull requests target, and that holds task files. By default the remote's default branch.
    pub base: Option<String>,
    /// What the name of each new item's branch starts with.
    pub branch_prefix: String,
    /// This repository's name in `repo:` labels. By default the last part of the remote's address.
    pub repo: Option<String>,
    /// The names of the other repositories that share this queue.
    pub repos: Vec<String>,
    /// The environment to build every item for. By default each item or its branch decides.
    pub target_env: Option<String>,
    /// Whether an item gets its `done` role at the merge, or as soon as its pull request is open.
    pub done_when: DoneWhen,
    /// The names that some source gave to the tracker's `done` role, as opposed to its defaults.
    #[serde(skip)]
    pub configured_done: Vec<String>,
    /// Lisa's if the project has a Lisa config. No key sets it.
    #[serde(skip)]
    pub signature: Signature,
    /// Shell commands that must pass before a commit is pushed.
    pub checks: Vec<String>,
    /// Globs of the files and folders that are flagged when a change touches them.
    pub protect: Vec<String>,
    /// How tests are recognised and counted, for the evidence.
    pub tests: TestsConfig,
    /// The time between ticks of `run`, and between looks at an item while an agent works on it.
    pub poll: Span,
    /// The coding agent.
    pub agent: AgentConfig,
    /// More agents, by name. The label `agent:<name>` picks one for an item.
    pub agents: BTreeMap<String, AgentConfig>,
    /// What agents, hooks and checks can reach.
    pub sandbox: SandboxConfig,
    /// The folders in which the agents work.
    pub worktree: WorktreeConfig,
    /// The search for secrets and junk before each push.
    pub screen: ScreenConfig,
    /// Shell commands that run at certain moments.
    pub hooks: Hooks,
    /// Notices to a chat. The address of its webhook is in `SHIFTWORK_WEBHOOK_URL`.
    pub notify: NotifyConfig,
    /// The locks that keep machines apart.
    pub lease: LeaseConfig,
    /// Bounds on work and spending. A limit of 0 allows nothing.
    pub limits: Limits,
    /// How `run` treats this machine.
    pub daemon: DaemonConfig,
    /// How pull requests are opened.
    pub pr: PrConfig,
    /// Who reviews a pull request, and which comments are answered.
    pub review: ReviewConfig,
    /// Building an item on the open pull request of its blocker.
    pub stack: StackConfig,
    /// Merging by Shiftwork.
    pub merge: MergeConfig,
    /// Which items Shiftwork takes.
    pub intake: IntakeConfig,
    /// The environments that changes go through.
    pub deploy: DeployConfig,
    /// When an item stops waiting for another.
    pub blockers: BlockersConfig,
    /// Whose words reach an agent.
    pub trust: TrustConfig,
    /// The other machines that work on this repository.
    pub fleet: FleetConfig,
    /// How an agent starts and uses your product, to look for faults in it.
    pub qa: QaConfig,
    /// Tasks and PRDs as Markdown files.
    pub files: FilesConfig,
    /// GitHub or GitHub Enterprise.
    pub github: HubConfig,
    /// GitLab.
    pub gitlab: GitLabConfig,
    /// Gitea.
    pub gitea: HubConfig,
    /// The account for Jira and Confluence.
    pub atlassian: AtlassianConfig,
    /// Jira as the tracker.
    pub jira: JiraConfig,
    /// Linear as the tracker or the source.
    pub linear: LinearConfig,
    /// Notion as the source.
    pub notion: NotionConfig,
    /// Confluence as the source.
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
        id.key_after(&self.branch_prefix)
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
    /// The folder that holds the items' worktrees.
    pub dir: String,
    /// Untracked files, folders and patterns to copy from your checkout into each worktree. They are never committed,
    /// and a missing one is skipped.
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
    /// Runs in each new worktree, also that of the base, until it succeeds. It runs again after `take`.
    pub setup: Option<String>,
    /// Runs before a worktree is removed. If it fails, you get a warning and the item is still closed.
    pub teardown: Option<String>,
    /// Runs when something needs a person, outside of the sandbox.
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
    /// The git remote that stores the leases. All machines must name the same one.
    pub authority: String,
    /// The git remote that stores operation leases and pauses. By default the authority.
    pub home: Option<String>,
    /// How long a lease lasts without a heartbeat. A checkpoint is taken every 0.4 of it.
    pub ttl: Span,
    /// Where unfinished work is saved. With `local`, only the same clone can go on with it.
    pub checkpoints: Checkpoints,
    /// This machine's name in leases. By default its host name.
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
    /// How many agents may run at once in this clone.
    pub jobs: u32,
    /// With this many pull requests open or on their way, no new item starts.
    pub open_prs: u32,
    /// How many failed attempts in a row block an item.
    pub failed_attempts: u32,
    /// How many rounds of review an item gets before it waits for a person.
    pub review_rounds: u32,
    /// How many rounds an item gets in which only bots ask for something.
    pub bot_rounds: u32,
    /// How many runs an item gets before it waits for a person.
    pub runs_per_item: u32,
    /// The tokens after which a run is stopped.
    pub tokens_per_run: u64,
    /// The tokens that all runs of an item may use.
    pub tokens_per_item: u64,
    /// The dollars after which a run is stopped.
    pub usd_per_run: f64,
    /// The dollars that all runs of an item may cost.
    pub usd_per_item: f64,
    /// The dollars that all machines together may spend in a day, by UTC.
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
    /// Keeps the machine from sleeping while `run` has work under way.
    pub keep_awake: bool,
    /// How long logs are kept. 0 keeps them for ever.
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
    /// If set, Shiftwork touches only items that have this label.
    pub label: Option<String>,
    /// If set, Shiftwork touches only items with this assignee. `@me` is its own account.
    pub assignee: Option<String>,
    /// Shiftwork leaves alone an item or a PRD that has one of these labels.
    pub hold_labels: Vec<String>,
    /// The types of item that only group others, and that no agent gets.
    pub container_types: Vec<String>,
    /// Resuming items that have stalled.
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
    /// How long an item that is in progress with no lease may be quiet before it counts as stalled.
    pub stale_after: Span,
    /// How many items one `repair-intake` reads in depth.
    pub max_candidates: u32,
    /// Also resumes stalled items that are a colleague's.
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
    /// The branch of each environment, such as `staging = "stage"`.
    pub branches: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BlockersConfig {
    /// A blocker is cleared once it reaches the waiting item's own environment.
    pub clear_at_target_env: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrustConfig {
    /// Accounts that are trusted besides the members.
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
    /// A shell command that starts your product.
    pub start: Option<String>,
    /// What the agent must know to use it, such as its address.
    pub instructions: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FilesConfig {
    /// Whether the task files are Shiftwork's own or those of Backlog.md.
    pub format: FilesFormat,
    /// The folder of the task files.
    pub dir: String,
    /// The folder of the PRD files.
    pub prd_dir: String,
    /// Your own words for `status`. Each replaces the built-in spellings of its role.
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
    /// The status of a task that is not in the queue.
    pub draft: Option<String>,
    /// The status of a task that may be started.
    pub ready: Option<String>,
    /// The status of a task that is in progress.
    pub claimed: Option<String>,
    /// The status of a task that waits for a person.
    pub blocked: Option<String>,
    /// The status of a finished task.
    pub done: Option<String>,
}
