//! Following one launch of an agent: its lines go to the log, and its activity and spend to the engine.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use shiftwork_core::ports::{AgentEnd, AgentEvent, AgentOutcome, Ended, Exit, Launch, LineKind, Runner, Stream, Watch};
use shiftwork_core::text::{one_line, tail};
use shiftwork_core::{Config, Result, wording};
use shiftwork_lease::ledger::Usage;

use super::dialect::{Dialect, ParsedLine};
use super::record::Record;
use super::session::{Session, SessionFile};

const OUTPUT_KEPT: usize = 2 << 10;
const ACTIVITY_CHARS: usize = 160;
/// Past any limit, and yet no sum of runs is infinite, which a ledger could not store.
const MAX_USD: f64 = 1e12;
const POLL_EVERY: Duration = Duration::from_millis(500);

/// The caller's watch, which can also be tripped between lines.
struct StoppableWatch<'a> {
    watch: &'a dyn Watch,
    stopped: AtomicBool,
}

impl Watch for StoppableWatch<'_> {
    fn deadline(&self) -> Duration {
        self.watch.deadline()
    }

    fn should_stop(&self) -> bool {
        self.stopped.load(Ordering::Relaxed) || self.watch.should_stop()
    }
}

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

    /// The runner gets a thread of its own, since an agent can spend without printing a line: Codex does when its
    /// sandbox blocks one command after another.
    pub fn hold(
        mut self,
        runner: &dyn Runner,
        launch: &Launch,
        watch: &dyn Watch,
        config: &Config,
    ) -> Result<AgentOutcome> {
        let watch = &StoppableWatch { watch, stopped: AtomicBool::new(false) };
        let Ended { exit, refusals } = thread::scope(|scope| {
            let (say, lines) = mpsc::channel();
            let (answer, flows) = mpsc::channel();
            let running = scope.spawn(move || {
                runner.run(launch, watch, &mut |stream, line| {
                    say.send((stream, line.to_owned())).ok().and_then(|()| flows.recv().ok()).unwrap_or(LineKind::Stop)
                })
            });
            let mut polled = Instant::now();
            loop {
                match lines.recv_timeout(POLL_EVERY.saturating_sub(polled.elapsed())) {
                    Ok((stream, line)) => _ = answer.send(self.hear(stream, &line)),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                if polled.elapsed() >= POLL_EVERY {
                    self.dialect.poll();
                    watch.stopped.fetch_or(!self.account(), Ordering::Relaxed);
                    polled = Instant::now();
                }
            }
            running.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        })?;
        let remedy = wording::refused_with_remedy(&refusals, config)
            .map(|remedy| self.record.say(&format!("shiftwork: {remedy}")));
        if !refusals.is_empty() {
            (self.on_event)(AgentEvent::Refused(refusals));
        }
        let mut outcome = self.end(exit);
        if let (AgentEnd::Failed(text) | AgentEnd::Unavailable(text) | AgentEnd::LoginFailed(text), Some(remedy)) =
            (&mut outcome.end, remedy)
        {
            *text += &format!("\n{remedy}");
        }
        Ok(outcome)
    }

    fn hear(&mut self, stream: Stream, line: &str) -> LineKind {
        self.record.keep_raw(line);
        let awaited = self.dialect.awaits_command();
        let (flow, shown) = match self.dialect.read(stream, line) {
            ParsedLine::Event(flow, shown) => (flow, shown),
            ParsedLine::Output(flow) => {
                // Cleaned before it is cut, since half a secret is not recognised.
                self.output += &self.record.clean(line);
                self.output.push('\n');
                if self.output.len() > 4 * OUTPUT_KEPT {
                    self.output = tail(&self.output, 2 * OUTPUT_KEPT);
                }
                (flow, vec![line.into()])
            }
        };
        let flow = match (flow, self.dialect.awaits_command()) {
            (LineKind::Progress, true) => LineKind::Waiting,
            // A retry notice ends the wait, so that an outage is still cut short.
            (LineKind::Noise, false) if awaited => LineKind::Progress,
            _ => flow,
        };
        let mut go_on = self.account();
        for activity in shown.iter().filter(|activity| !activity.trim().is_empty()) {
            let activity = self.record.say(activity);
            go_on &= (self.on_event)(AgentEvent::Activity(one_line(&activity, ACTIVITY_CHARS)));
        }
        if go_on { flow } else { LineKind::Stop }
    }

    fn end(mut self, exit: Exit) -> AgentOutcome {
        let mut end = self.dialect.end(exit, &tail(self.output.trim(), OUTPUT_KEPT));
        self.account();
        if let Some(model) = self.dialect.model() {
            (self.on_event)(AgentEvent::Model(one_line(&self.record.clean(model), 100)));
        }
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
        let said = self.dialect.usage();
        let usage = Usage { usd: said.usd.min(MAX_USD), ..said };
        std::mem::replace(&mut self.reported, usage) == usage || (self.on_event)(AgentEvent::Spent(usage))
    }
}
