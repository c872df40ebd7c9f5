//! Following one launch of an agent: its lines go to the log, and its activity and spend to the engine.

use shiftwork_core::ports::{AgentEnd, AgentEvent, AgentOutcome, Exit, Flow, Stream};
use shiftwork_core::text::{one_line, tail};
use shiftwork_lease::ledger::Usage;

use super::dialect::{Dialect, Heard};
use super::record::Record;
use super::session::{Session, SessionFile};

const OUTPUT_KEPT: usize = 2 << 10;
const ACTIVITY_CHARS: usize = 160;

pub struct Conversation<'a> {
    dialect: &'a mut dyn Dialect,
    record: &'a mut Record,
    sessions: &'a SessionFile,
    on_event: &'a mut dyn FnMut(AgentEvent) -> bool,
    output: String,
    reported: Usage,
    saved: Option<Session>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        dialect: &'a mut dyn Dialect,
        record: &'a mut Record,
        sessions: &'a SessionFile,
        on_event: &'a mut dyn FnMut(AgentEvent) -> bool,
    ) -> Self {
        Self { dialect, record, sessions, on_event, output: String::new(), reported: Usage::default(), saved: None }
    }

    pub fn hear(&mut self, stream: Stream, line: &str) -> Flow {
        self.record.keep_raw(line);
        let (flow, shown) = match self.dialect.read(stream, line) {
            Heard::Event(flow, shown) => (flow, shown),
            Heard::Output(flow) => {
                // Cleaned before it is cut, since half a secret is not recognised.
                self.output += &self.record.clean(line);
                self.output.push('\n');
                if self.output.len() > 4 * OUTPUT_KEPT {
                    self.output = tail(&self.output, 2 * OUTPUT_KEPT);
                }
                (flow, vec![line.into()])
            }
        };
        let mut go_on = self.account();
        for activity in shown.iter().filter(|activity| !activity.trim().is_empty()) {
            let activity = self.record.say(activity);
            go_on &= (self.on_event)(AgentEvent::Activity(one_line(&activity, ACTIVITY_CHARS)));
        }
        if go_on { flow } else { Flow::Stop }
    }

    pub fn end(mut self, exit: Exit) -> AgentOutcome {
        let mut end = self.dialect.end(exit, &tail(self.output.trim(), OUTPUT_KEPT));
        self.account();
        match &mut end {
            AgentEnd::Finished { text, .. }
            | AgentEnd::Failed(text)
            | AgentEnd::UsageLimit { detail: text, .. }
            | AgentEnd::Unavailable(text)
            | AgentEnd::LoginFailed(text) => *text = self.record.clean(text),
            AgentEnd::OverBudget | AgentEnd::Stopped => {}
        }
        AgentOutcome { end, usage: self.reported }
    }

    /// The session is saved as it goes, so that a run that Shiftwork does not survive can be resumed too.
    fn account(&mut self) -> bool {
        if let Some(session) = self.dialect.session().filter(|session| Some(session) != self.saved.as_ref()) {
            self.sessions.save(self.saved.insert(session));
        }
        let usage = self.dialect.usage();
        std::mem::replace(&mut self.reported, usage) == usage || (self.on_event)(AgentEvent::Spent(usage))
    }
}
