//! What the engine needs from the world. Adapters translate, and hold no policy.

mod agent;
mod context;
mod forge;
mod notifier;
mod process;
mod scheduler;
mod source;
mod threads;
mod tracker;
mod workspace;
mod worktree;

pub use agent::{Agent, AgentEnd, AgentEvent, AgentOutcome, AgentRequest};
pub use context::AdapterContext;
pub use forge::Forge;
pub use notifier::{Notice, Notifier};
pub use process::{Ended, Exit, Launch, LineKind, Ran, Runner, Shell, Stream, Unwatched, Watch};
pub use scheduler::{Entry, Installed, Scheduler};
pub use source::PrdSource;
pub use threads::{Latch, Spawn, Threads, Work};
pub use tracker::{Capabilities, Tracker};
pub use workspace::{BaseLock, Replayed, TestMerge, TrialPush, Workspace};
pub use worktree::{Moved, RemoteWork, Scratch, Sealing, Share, Tool, WorkStatus, Worktree};
