//! The rules of the pipeline that takes an agent's edit to the remote's branch.

mod base;
mod copy;
mod description;
mod junk;
pub mod lfs;
pub mod markers;
mod screen;
mod stage;
pub mod submodule;
mod transfer;

use shiftwork_lease::Oid;

pub use base::{BaseResult, CommandResult};
pub use copy::{CopyStep, copy_steps};
pub use description::{describe, replace_description};
pub(crate) use junk::{is_fixture, is_source};
pub use junk::{is_lock_file, is_tool_output, is_written_source};
pub use screen::{Finding, MASK, Rule, Screen};
pub use stage::{Next, PipelineState, Stage, StageResult, next_stage};
pub use transfer::transfer_fault;

use crate::text::tail;

/// One commit that holds all of the work. It and every unpushed commit before it have passed the screen.
#[derive(Debug, Clone, PartialEq)]
pub struct Candidate {
    pub commit: Oid,
    pub tree: Oid,
    pub remarks: Vec<Remark>,
    /// What was in the worktree and is rightly not in the commit, such as a cache.
    pub left_out: Vec<Finding>,
}

/// What a reviewer cannot see in the diff. Each names a path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    /// The agent changed or added it, and it is private.
    Private(String),
    /// It is a folder of dependencies that git does not ignore.
    Dependencies(String),
    /// It looks like source, and git ignores it.
    Ignored(String),
    /// A checkpoint masked a secret in it, and the mask is still there.
    Masked(String),
    /// It conflicted, and is now just as it was on the work's side.
    OneSideKept(String),
    /// The agent edited this submodule and undid that. The edit is in the ref `saved`.
    SubmoduleEdit { path: String, saved: String },
}

/// Why the worktree cannot be sealed as it is.
#[derive(Debug, Clone, PartialEq)]
pub enum Obstacle {
    /// This git operation is under way.
    Unfinished(&'static str),
    Conflicts(Vec<String>),
    Markers(Vec<String>),
    NestedRepositories(Vec<String>),
    /// Branches, stashes and commits that hold work which the files lack.
    Strays(Vec<String>),
    /// The branch had this commit of the base, and `HEAD` does not.
    LostBase(Oid),
    /// Somebody else pushed this commit to the branch, and the work lacks its changes.
    LostCommit(Oid),
    Screened(Vec<Finding>),
    /// These submodules hold edits or commits that their remotes lack. `saved` is a ref that has them.
    Submodules {
        paths: Vec<String>,
        saved: Option<String>,
    },
    /// A line for each submodule that is not checked out, with the cause.
    MissingSubmodules(Vec<String>),
}

/// Why an attempt was not accepted. It goes back to the agent.
#[derive(Debug, Clone, PartialEq)]
pub struct Setback {
    pub what: String,
    pub output: String,
}

impl Setback {
    pub fn new(what: impl Into<String>) -> Self {
        Self { what: what.into(), output: String::new() }
    }

    pub fn text(&self) -> String {
        if self.output.trim().is_empty() { self.what.clone() } else { format!("{}:\n{}", self.what, self.output) }
    }

    /// With about `max_bytes` from the end of its output.
    pub fn brief(&self, max_bytes: usize) -> String {
        Self { what: self.what.clone(), output: tail(&self.output, max_bytes) }.text()
    }
}
