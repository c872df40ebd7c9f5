//! Shiftwork's side of a launch: it reads the output, keeps the time limits and tells the guard when to stop.

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use shiftwork_core::ports::{AdapterContext, Ended, Exit, Launch, LineKind, Runner, Stream, Watch};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};

use super::limits::Limits;
use super::protocol::{self, GuardCommand, GuardReport, GuardRequest, LastWord};
use super::tree::{ProcessTree, REFRESH_EVERY};
use super::{GUARD_ARG, environment, lines};
use crate::sandbox::{Backend, Diagnosis, Sandbox};

const TICK: Duration = Duration::from_millis(20);
/// Longer than a guard takes to end a tree or to give up on it.
const GUARD_PATIENCE: Duration = Duration::from_secs(60);
/// Output can outlive the tree only if a pipe was handed to a process outside it.
const DRAIN_PATIENCE: Duration = Duration::from_secs(3);
/// More reads than the queue and two full pipes hold.
const DRAIN_READS: usize = 256;
const QUEUED_READS: usize = 16;

enum Event {
    Output(Stream, Vec<String>),
    /// With no report, the guard was killed.
    Over(Option<LastWord>),
}

pub struct GuardedRunner {
    guard_program: PathBuf,
    executable: PathBuf,
    cx: AdapterContext,
    sandbox: Sandbox,
}

impl GuardedRunner {
    pub fn new(guard_program: PathBuf, cx: &AdapterContext) -> Self {
        // On Linux this name keeps meaning the running version after an upgrade has replaced the file.
        let is_self = cfg!(target_os = "linux") && std::env::current_exe().is_ok_and(|own| own == guard_program);
        let executable = if is_self { "/proc/self/exe".into() } else { guard_program.clone() };
        Self { sandbox: Sandbox::new(cx, guard_program.clone()), guard_program, executable, cx: cx.clone() }
    }

    /// The way of confining that works on this machine.
    pub fn backend(&self) -> Result<&Backend> {
        self.sandbox.backend()
    }

    /// It then waits for its request.
    fn start(&self) -> io::Result<Guard> {
        let (socket, theirs) = UnixStream::pair()?;
        let reports = socket.try_clone()?;
        let mut child = Command::new(&self.executable)
            .arg0(&self.guard_program)
            .arg(GUARD_ARG)
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (sender, events) = mpsc::sync_channel(QUEUED_READS);
        forward(Stream::Out, child.stdout.take(), sender.clone());
        forward(Stream::Err, child.stderr.take(), sender.clone());
        thread::spawn(move || sender.send(Event::Over(protocol::receive(&mut BufReader::new(reports)))).is_ok());
        Ok(Guard { tree: ProcessTree::below(child.id()), child: Some(child), socket, events })
    }
}

impl Runner for GuardedRunner {
    fn run(
        &self,
        launch: &Launch,
        watch: &dyn Watch,
        on_line: &mut dyn FnMut(Stream, &str) -> LineKind,
    ) -> Result<Ended> {
        let program = launch.wrapper.iter().chain(&launch.argv).next();
        let program = program.ok_or_else(|| Error::misconfigured("the command to run is empty"))?;
        if watch.should_stop() {
            return Ok(Exit::Stopped.into());
        }
        let no_guard = |error| {
            Error::failed(format!("cannot start {} to guard `{program}`: {error}", self.guard_program.display()))
                .hint("If Shiftwork was moved or upgraded, start it again.")
        };
        // First, so that it loads while the sandbox is planned.
        let mut guard = self.start().map_err(no_guard)?;
        let confinement = launch.confinement(&self.cx.config);
        let confined = confinement.map(|confinement| self.sandbox.confine(launch, confinement)).transpose()?;
        let (prefix, variables) = match &confined {
            Some(confined) => (&confined.prefix, confined.variables.clone()),
            None => (&launch.wrapper, environment::for_launch(&self.cx, launch)),
        };
        let mut words = prefix.iter().chain(&launch.argv).cloned();
        let request = GuardRequest {
            parent: std::process::id(),
            program: words.next().unwrap_or_default(),
            args: words.collect(),
            variables,
            dir: launch.dir.clone(),
            stdin: launch.stdin.clone(),
            lock: launch.lock.clone(),
            interrupt_first: launch.interrupt_first,
            deadline: watch.deadline(),
            services: confined.as_ref().map(|confined| confined.services.clone()),
        };
        (self.cx.trace)(&format!("running {program} in {}", launch.dir.display()));
        protocol::send(&guard.socket, &request).map_err(no_guard)?;

        let mut diagnosis = confined.as_ref().map(|confined| Diagnosis::new(&self.cx, &confined.plan));
        let mut first_line = None;
        let mut hear = |stream, line: &str| {
            first_line.get_or_insert_with(|| one_line(line, 300));
            diagnosis.iter_mut().for_each(|diagnosis| diagnosis.read(line));
            on_line(stream, line)
        };
        let mut limits = Limits::new(launch, &mut hear);
        let (last_word, verdict) = guard.follow(&mut limits, watch, request.deadline);
        let (report, refused) = last_word.unwrap_or_else(|| (guard.replace(launch.interrupt_first), BTreeSet::new()));
        guard.drain(&mut limits);
        let exit = match report {
            GuardReport::CannotStart(cause) => {
                let hint = "Check that it is installed, executable and on PATH";
                let more = confinement.map_or("", |_| ", and add the folder of its interpreter to sandbox.read");
                return Err(
                    Error::misconfigured(format!("cannot start `{program}`: {cause}")).hint(format!("{hint}{more}."))
                );
            }
            GuardReport::NoSandbox => {
                let cause = first_line.unwrap_or_default();
                return Err(Error::misconfigured(format!("cannot make the sandbox for `{program}`: {cause}"))
                    .hint("Check sandbox.read and sandbox.write, and run `shiftwork doctor`. If Shiftwork was upgraded, start it again."));
            }
            GuardReport::Failed(cause) => return Err(Error::failed(format!("cannot run `{program}`: {cause}"))),
            _ if limits.told_to_stop => Exit::Stopped,
            GuardReport::Code(code) => Exit::Code(code),
            GuardReport::Signal(signal) => Exit::Signal(signal),
            GuardReport::Stopped => Exit::Stopped,
            GuardReport::Obeyed => verdict.unwrap_or(Exit::Stopped),
        };
        let refusals = diagnosis.map(|diagnosis| diagnosis.conclude(refused, exit != Exit::Code(0)));
        Ok(Ended { exit, refusals: refusals.unwrap_or_default() })
    }

    fn preflight(&self, wrapper: &[String]) -> Result<()> {
        if self.cx.config.sandbox.confines(wrapper) {
            self.sandbox.expect_launch();
            self.backend()?;
        }
        Ok(())
    }

    fn confining_script(&self, launch: &Launch) -> Result<Option<String>> {
        launch.confinement(&self.cx.config).map(|confinement| self.sandbox.script(launch, confinement)).transpose()
    }
}

fn forward(stream: Stream, pipe: Option<impl Read + Send + 'static>, sender: SyncSender<Event>) {
    if let Some(pipe) = pipe {
        thread::spawn(move || lines::read(pipe, |lines| sender.send(Event::Output(stream, lines)).is_ok()));
    }
}

struct Guard {
    child: Option<Child>,
    socket: UnixStream,
    events: Receiver<Event>,
    /// Our own record, for the case that the guard is killed and its orphans go to someone else.
    tree: ProcessTree,
}

impl Guard {
    /// Returns the guard's report, and why it was told to stop.
    fn follow(
        &mut self,
        limits: &mut Limits,
        watch: &dyn Watch,
        mut sent: Duration,
    ) -> (Option<LastWord>, Option<Exit>) {
        let mut stopping: Option<(Exit, Instant)> = None;
        let mut counted = Instant::now();
        let report = loop {
            match self.events.recv_timeout(TICK) {
                Ok(Event::Over(report)) => break report,
                Ok(Event::Output(stream, lines)) => limits.note_output(stream, &lines),
                Err(_) => {}
            }
            if let Some((_, since)) = stopping {
                if since.elapsed() >= GUARD_PATIENCE {
                    break None;
                }
            } else if let Some(exit) = limits.exceeded().or_else(|| watch.should_stop().then_some(Exit::Stopped)) {
                self.command(&GuardCommand::Stop);
                stopping = Some((exit, Instant::now()));
            } else if watch.deadline() != sent {
                sent = watch.deadline();
                self.command(&GuardCommand::Deadline(sent));
            }
            if counted.elapsed() >= REFRESH_EVERY {
                self.tree.refresh_members();
                counted = Instant::now();
            }
        };
        (report, stopping.map(|(exit, _)| exit))
    }

    /// If the guard is gone, `Event::Over` says so.
    fn command(&self, command: &GuardCommand) {
        let _ = protocol::send(&self.socket, command);
    }

    /// Does the work of a guard that was killed or frozen.
    fn replace(&mut self, interrupt_first: bool) -> GuardReport {
        let ended = self.tree.end(interrupt_first, || true);
        let status = self.child.as_mut().and_then(|child| child.kill().and_then(|()| child.wait()).ok());
        match (ended, status.and_then(|status| status.code())) {
            (Err(cause), _) => GuardReport::Failed(cause),
            (Ok(()), Some(code)) => GuardReport::Failed(format!("its guard exited with status {code} and no report")),
            (Ok(()), None) => GuardReport::Obeyed,
        }
    }

    fn drain(&self, limits: &mut Limits) {
        let began = Instant::now();
        let next = || self.events.recv_timeout(DRAIN_PATIENCE.saturating_sub(began.elapsed())).ok();
        for event in std::iter::from_fn(next).take(DRAIN_READS) {
            if let Event::Output(stream, lines) = event {
                limits.note_output(stream, &lines);
            }
        }
    }
}

impl Drop for Guard {
    /// The order matters after a panic. The wait is long only if the guard has a process that it cannot kill.
    fn drop(&mut self) {
        self.command(&GuardCommand::Stop);
        if let Some(mut child) = self.child.take() {
            thread::spawn(move || child.wait());
        }
    }
}
