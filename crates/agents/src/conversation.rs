//! Following one launch of an agent: its lines go to the log, and its activity and spend to the engine.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use shiftwork_core::ports::{AgentEnd, AgentEvent, AgentOutcome, Ended, Exit, Launch, LineKind, Runner, Stream, Watch};
use shiftwork_core::text::{one_line, tail};
use shiftwork_core::{Config, Error, Result, wording};
use shiftwork_exec::InputPipe;
use shiftwork_lease::ledger::Usage;

use super::dialect::{Dialect, ParsedLine};
use super::record::Record;
use super::session::{Session, SessionFile};

const OUTPUT_KEPT: usize = 2 << 10;
const ACTIVITY_CHARS: usize = 160;
/// Past any limit, and yet no sum of runs is infinite, which a ledger could not store.
const MAX_USD: f64 = 1e12;
const POLL_EVERY: Duration = Duration::from_millis(500);
/// How often to look for a reason to cancel.
const TICK: Duration = Duration::from_millis(50);
/// For an agent that has been asked to stop. Then it gets the signals.
const TIME_TO_CANCEL: Duration = Duration::from_secs(3);

/// The caller's watch, which can also be tripped between lines.
struct StoppableWatch<'a> {
    watch: &'a dyn Watch,
    stopped: AtomicBool,
    /// The conversation looks at the caller's watch, and asks the agent before it trips this one.
    asks_first: bool,
}

impl Watch for StoppableWatch<'_> {
    fn deadline(&self) -> Duration {
        self.watch.deadline()
    }

    fn should_stop(&self) -> bool {
        self.stopped.load(Ordering::Relaxed) || (!self.asks_first && self.watch.should_stop())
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
    input: Option<InputPipe>,
    /// Why an agent with an `input` is being ended, and when it will no longer be waited for.
    ending: Option<(Exit, Instant)>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        dialect: &'a mut dyn Dialect,
        record: &'a mut Record,
        sessions: &'a SessionFile,
        on_event: &'a mut dyn FnMut(AgentEvent) -> bool,
    ) -> Self {
        Self {
            dialect,
            record,
            sessions,
            on_event,
            output: String::new(),
            reported: Usage::default(),
            saved: None,
            input: None,
            ending: None,
        }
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
        let timeout = launch.timeout;
        let launch = &self.connect(launch)?;
        let asks_first = self.input.is_some();
        let watch = &StoppableWatch { watch, stopped: AtomicBool::new(watch.should_stop()), asks_first };
        let began = Instant::now();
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
                match lines.recv_timeout(TICK) {
                    Ok((stream, line)) => _ = answer.send(self.hear(stream, &line)),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                if polled.elapsed() >= POLL_EVERY {
                    self.dialect.poll();
                    watch.stopped.fetch_or(!self.account() && self.stop(Exit::Stopped), Ordering::Relaxed);
                    polled = Instant::now();
                }
                if asks_first {
                    let is_late = !timeout.is_zero() && began.elapsed() >= timeout;
                    let is_over = is_late || self.ending.is_some() || watch.watch.should_stop();
                    let cause = if is_late { Exit::TimedOut(timeout) } else { Exit::Stopped };
                    watch.stopped.fetch_or(is_over && self.stop(cause), Ordering::Relaxed);
                }
            }
            running.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        })?;
        let unshown = self.dialect.unshown();
        self.show(&[unshown]);
        if let Some(error) = self.dialect.misconfiguration() {
            return Err(Error { message: self.record.clean(&error.message), ..error });
        }
        let exit = self.ending.map_or(exit, |(cause, _)| cause);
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

    /// Gives a two-way agent a pipe. The runner's own time limit then leaves it the time to cancel.
    fn connect(&mut self, launch: &Launch) -> Result<Launch> {
        let mut launch = launch.clone();
        if self.dialect.is_two_way() {
            launch.stdin = Some(self.input.insert(InputPipe::new()?).path());
            if !launch.timeout.is_zero() {
                launch.timeout = launch.timeout.saturating_add(TIME_TO_CANCEL);
            }
            self.write();
        }
        Ok(launch)
    }

    fn write(&mut self) {
        if let Some(input) = &self.input {
            self.dialect.outgoing().into_iter().for_each(|line| input.send(line));
        }
    }

    /// Begins to end the run, and says whether it is time for the signals.
    fn stop(&mut self, cause: Exit) -> bool {
        if self.input.is_some() && self.ending.is_none() {
            let patience = if self.dialect.cancel() { TIME_TO_CANCEL } else { Duration::ZERO };
            self.ending = Some((cause, Instant::now() + patience));
            self.write();
        }
        self.ending.is_none_or(|(_, until)| Instant::now() >= until)
    }

    fn hear(&mut self, stream: Stream, line: &str) -> LineKind {
        let awaited = self.dialect.awaits_command();
        let parsed = self.dialect.read(stream, line);
        if !matches!(parsed, ParsedLine::Fragment(..)) {
            self.record.keep_raw(line);
        }
        let (flow, shown) = match parsed {
            ParsedLine::Event(flow, shown) | ParsedLine::Fragment(flow, shown) => (flow, shown),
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
        let go_on = self.account() & self.show(&shown);
        let must_stop = !go_on && self.stop(Exit::Stopped);
        self.write();
        if let (LineKind::Finished, Some(input)) = (flow, &mut self.input) {
            input.close();
        }
        if must_stop { LineKind::Stop } else { flow }
    }

    /// Says whether the run may go on.
    fn show(&mut self, shown: &[String]) -> bool {
        let mut go_on = true;
        for activity in shown.iter().filter(|activity| !activity.trim().is_empty()) {
            let activity = self.record.say(activity);
            go_on &= (self.on_event)(AgentEvent::Activity(one_line(&activity, ACTIVITY_CHARS)));
        }
        go_on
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
