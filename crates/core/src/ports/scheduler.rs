use jiff::Timestamp;

use crate::Result;
use crate::automation::{Names, Plan};

/// Keeps named entries that start jobs. Which of them are ours, and what is to change, is decided in
/// [`crate::automation`].
pub trait Scheduler {
    /// Fails if this machine does not have it.
    fn preflight(&self) -> Result<()> {
        Ok(())
    }

    /// One entry for each automation of the plan, under its name, and perhaps one under
    /// [`Names::shared`] for what they have in common. Each holds
    /// [`Plan::stamp`] at the end of a line. The same plan gives the same text.
    fn render(&self, plan: &Plan) -> Result<Vec<Entry>>;

    /// What is there under exactly this name, whoever wrote it.
    fn find(&self, name: &str) -> Result<Option<Installed>>;

    /// Creates the entry or replaces it, and switches it on.
    fn put(&self, entry: &Entry) -> Result<()>;

    /// Switches off and removes an entry that [`Scheduler::find`] has found.
    fn remove(&self, name: &str) -> Result<()>;

    /// What the user must still do or know, a sentence each.
    fn advice(&self, _plan: &Plan) -> Vec<String> {
        vec![]
    }

    /// The same, after a tear-down that removed something.
    fn tear_down_advice(&self, _names: &Names) -> Option<String> {
        None
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Installed {
    /// As [`Scheduler::render`] gave it, unless it has been edited.
    pub text: String,
    /// Where a person finds it, such as a file's path.
    pub place: String,
    /// False if the scheduler is known to have it switched off.
    pub enabled: bool,
    /// When it was written, where that is known.
    pub since: Option<Timestamp>,
}
