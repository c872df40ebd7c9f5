use jiff::Timestamp;
use serde_json::Value;
use shiftwork_lease::ledger::{Refusal, Usage};
use shiftwork_lease::{ItemId, LeaseId};

use super::{Launch, Watch};
use crate::Result;
use crate::job::Job;
use crate::rules::images::ImageFile;

pub trait Agent: Send + Sync {
    /// Checks that the program for `job` can be started at all. `name` is that of a named agent.
    fn preflight(&self, name: Option<&str>, job: Job) -> Result<()>;

    /// `on_event` returns whether the run may go on.
    fn run(
        &self,
        request: &AgentRequest,
        watch: &dyn Watch,
        on_event: &mut dyn FnMut(AgentEvent) -> bool,
    ) -> Result<AgentOutcome>;
}

#[derive(Debug, Clone)]
pub struct AgentRequest {
    pub job: Job,
    /// The name of a named agent.
    pub agent: Option<String>,
    pub item: ItemId,
    pub life: LeaseId,
    pub run: u32,
    pub prompt: String,
    /// The adapter writes them below the run's folder, and puts each one's path for its placeholder in the prompt.
    pub images: Vec<ImageFile>,
    /// Where it runs, and under which lock. The adapter fills in the rest.
    pub place: Launch,
    /// Continue this machine's last conversation about the item, if it still has it.
    pub resume: bool,
    pub max_usd: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum AgentEvent {
    /// Something that a person watching would like to see.
    Activity(String),
    /// The run's usage so far.
    Spent(Usage),
    /// The model that it says it uses.
    Model(String),
    Refused(Vec<Refusal>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct AgentOutcome {
    pub end: AgentEnd,
    /// This run's alone, also when it resumed a conversation.
    pub usage: Usage,
}

#[derive(Debug, Clone, PartialEq)]
pub enum AgentEnd {
    /// `answer` is what it returned for the schema, unchecked. `text` is what it said last.
    Finished {
        answer: Option<Value>,
        text: String,
    },
    Failed(String),
    OverBudget,
    UsageLimit {
        until: Option<Timestamp>,
        detail: String,
    },
    /// The vendor is overloaded or down.
    Unavailable(String),
    /// A bad key, no key or no credit. Only a person can mend it.
    LoginFailed(String),
    Stopped,
}
