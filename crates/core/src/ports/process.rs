use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use shiftwork_lease::ItemId;
use shiftwork_lease::ledger::{Activity, Refusal};

use crate::evidence::TestResults;
use crate::sandbox::Confinement;
use crate::text::roughly;
use crate::{Config, Result};

/// Runs agents, hooks and checks, without credentials. When `run` returns, the whole process tree is dead.
pub trait Runner: Send + Sync {
    fn run(
        &self,
        launch: &Launch,
        watch: &dyn Watch,
        on_line: &mut dyn FnMut(Stream, &str) -> LineKind,
    ) -> Result<Ended>;

    /// Checks that a process with this wrapper can be confined, if it is to be.
    fn preflight(&self, wrapper: &[String]) -> Result<()>;

    /// A shell script that runs its arguments in the sandbox of `launch`, with no network and no guard. `None` if
    /// it is not to be confined.
    fn confining_script(&self, launch: &Launch) -> Result<Option<String>>;
}

/// Runs the project's own commands: hooks, checks, and `git commit` with its hooks.
pub trait Shell: Send + Sync {
    fn run(&self, launch: &Launch, watch: &dyn Watch) -> Result<Ran>;

    /// The same as a stage of the work on `id`: its output goes to the item's log, and it shows as the item's activity.
    fn run_stage(&self, id: &ItemId, stage: &str, launch: &Launch, watch: &dyn Watch) -> Result<Ran>;

    /// The stage that was begun for `id` on this machine and has not ended, unless its worker died.
    fn activity(&self, id: &ItemId) -> Option<Activity>;
}

#[derive(Debug, Clone, Default)]
pub struct Launch {
    pub argv: Vec<String>,
    /// Goes in front of `argv`.
    pub wrapper: Vec<String>,
    /// `None` for the user's own hook, which runs no code of a branch.
    pub confinement: Option<Confinement>,
    pub dir: PathBuf,
    pub env: Vec<(String, String)>,
    /// Withheld variables that this one process needs.
    pub keep_env: Vec<String>,
    /// Variables that this one process must not see.
    pub drop_env: Vec<String>,
    pub stdin: Option<PathBuf>,
    pub timeout: Duration,
    pub stall: Duration,
    /// A file that stays locked until the tree is dead.
    pub lock: Option<PathBuf>,
    /// The program reports its cost when it gets SIGINT, so send that first.
    pub interrupt_first: bool,
    /// Where in `dir` a check may write its test report.
    pub report: Option<String>,
}

impl Launch {
    /// What it is confined to, unless the sandbox is off or a wrapper takes its place.
    pub fn confinement(&self, config: &Config) -> Option<&Confinement> {
        self.confinement.as_ref().filter(|_| config.sandbox.confines(&self.wrapper))
    }

    /// Runs `command` with `sh`, in this place.
    #[must_use]
    pub fn shell(self, command: &str) -> Self {
        Self { argv: vec!["sh".into(), "-c".into(), command.into()], ..self }
    }
}

/// Tells a running process how long it may go on.
pub trait Watch: Sync {
    /// The [uptime](shiftwork_lease::Clock::uptime) at which it is ended, even if Shiftwork itself is frozen.
    fn deadline(&self) -> Duration;
    fn should_stop(&self) -> bool;
}

/// For a process that runs under no lease.
pub struct Unwatched;

impl Watch for Unwatched {
    fn deadline(&self) -> Duration {
        Duration::MAX
    }

    fn should_stop(&self) -> bool {
        false
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// What a line of output means for the time limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Progress,
    /// Progress, and it now waits for a command that may print nothing. Silence counts again after the next `Progress`.
    Waiting,
    /// Such as a retry notice. It does not break the silence.
    Noise,
    /// The result is in, and the process has a moment left to exit.
    Finished,
    Stop,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
    Stalled(Duration),
    /// Shiftwork ended it.
    Stopped,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "timed out after {} (agent.timeout)", roughly(*limit)),
            Self::Stalled(limit) => write!(f, "stalled, with no output for {} (agent.stall)", roughly(*limit)),
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ended {
    pub exit: Exit,
    pub refusals: Vec<Refusal>,
}

impl From<Exit> for Ended {
    fn from(exit: Exit) -> Self {
        Self { exit, refusals: vec![] }
    }
}

/// How a hook, a check or a commit went.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ran {
    pub exit: Exit,
    /// The end of its output.
    pub output: String,
    pub refusals: Vec<Refusal>,
    pub tests: TestResults,
}

impl Ran {
    pub const FINE: Self =
        Self { exit: Exit::Code(0), output: String::new(), refusals: vec![], tests: TestResults::NONE };

    pub fn passed(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}
