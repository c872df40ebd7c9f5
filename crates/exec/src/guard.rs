//! The guard process: it starts one program, and does not leave before the program's tree is dead.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, WaitOptions, setsid, wait};
use shiftwork_lease::Clock;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::protocol::{self, GuardCommand, GuardReport, GuardRequest};
use super::tree::{ProcessTree, REFRESH_EVERY};
use crate::sandbox::inside::CANNOT_START;
use crate::sandbox::services::{Running, Services, Start};
use crate::{SystemClock, input};

/// A wait does not count the time that the machine sleeps, so the deadline is read this often.
const TICK: Duration = Duration::from_millis(50);
const LOCK_TICK: Duration = Duration::from_millis(5);

enum Event {
    Command(GuardCommand),
    Signal(i32),
}

/// Runs as the binary's `main` when its first argument is [`GUARD_ARG`](super::GUARD_ARG).
pub fn guard_main() -> ExitCode {
    serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn serve() -> io::Result<()> {
    // Out of reach of Ctrl-C, and with no terminal on which the program could ask for a password.
    setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut commands = BufReader::new(socket.try_clone()?);
    let request: GuardRequest = protocol::receive(&mut commands).ok_or(io::ErrorKind::InvalidInput)?;
    if request.services.is_none() {
        crate::allow_huge_pages();
    }
    let (sender, events) = mpsc::channel();
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let signalled = sender.clone();
    thread::spawn(move || signals.forever().try_for_each(|signal| signalled.send(Event::Signal(signal))));
    thread::spawn(move || {
        // The socket closes however the parent dies.
        let commands = std::iter::from_fn(|| protocol::receive(&mut commands)).chain([GuardCommand::Stop]);
        commands.map(Event::Command).try_for_each(|command| sender.send(command))
    });

    let mut guard = Guard { request, events, tree: ProcessTree::below(std::process::id()), lock: None, services: None };
    let mut report = guard.start().map_or_else(|report| report, |program| guard.supervise(program));
    let cut_short = matches!(report, GuardReport::Stopped | GuardReport::Obeyed);
    while let Err(cause) = guard.tree.end(cut_short && guard.request.interrupt_first, is_childless) {
        // The parent may go on, but the lock stays taken.
        let _ = protocol::send(&socket, &(GuardReport::Failed(cause), [(); 0]));
    }
    let (start, refusals) = guard.services.take().map_or((Start::Started, BTreeSet::new()), Running::finish);
    match (start, &report) {
        (Start::NotReached, GuardReport::Code(_) | GuardReport::Signal(_)) => report = GuardReport::NoSandbox,
        (Start::Failed(cause), GuardReport::Code(code)) if *code == i32::from(CANNOT_START) => {
            report = GuardReport::CannotStart(cause);
        }
        _ => {}
    }
    guard.request.services.iter().for_each(Services::tidy_up);
    guard.lock.as_ref().map_or(Ok(()), File::unlock)?;
    protocol::send(&socket, &(report, refusals))
}

struct Guard {
    request: GuardRequest,
    events: Receiver<Event>,
    tree: ProcessTree,
    lock: Option<File>,
    services: Option<Running>,
}

impl Guard {
    fn start(&mut self) -> Result<Pid, GuardReport> {
        if let Some(path) = self.request.lock.clone() {
            self.take_lock(&path)?;
        }
        // Had the parent died before the lock was ours, another worker could be in the worktree by now.
        if parent_id() != self.request.parent {
            return Err(GuardReport::Stopped);
        }
        self.listen(Duration::ZERO)?;
        let GuardRequest { program, args, variables, dir, stdin, services, .. } = &self.request;
        let open = |path: &Path| input::open(path).map(Stdio::from).map_err(failed_at(path));
        let failed = |error| GuardReport::Failed(format!("cannot serve its sandbox: {error}"));
        self.services = services.as_ref().map(Services::start).transpose().map_err(failed)?;
        let stdin = match &self.services {
            Some(services) => services.socket().map_err(failed)?.into(),
            None => stdin.as_deref().map_or(Ok(Stdio::null()), open)?,
        };
        std::env::set_current_dir(dir).map_err(failed_at(dir))?;
        // In a group of its own, so that a script's `kill 0` misses the guard.
        let child =
            Command::new(program).args(args).envs(variables).env("PWD", dir).stdin(stdin).process_group(0).spawn();
        child.map(|child| Pid::from_child(&child)).map_err(|error| GuardReport::CannotStart(error.to_string()))
    }

    fn take_lock(&mut self, path: &Path) -> Result<(), GuardReport> {
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed_at(path))?;
        let file = File::options().create(true).append(true).open(path).map_err(failed_at(path))?;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) => self.listen(LOCK_TICK)?,
                Err(TryLockError::Error(error)) => return Err(failed_at(path)(error)),
            }
        }
        // The tree inherits the lock, and so keeps it taken if the guard is killed.
        fcntl_setfd(&file, FdFlags::empty()).map_err(|error| failed_at(path)(error.into()))?;
        self.lock = Some(file);
        Ok(())
    }

    fn supervise(&mut self, program: Pid) -> GuardReport {
        let mut counted = Instant::now();
        loop {
            let heard = self.listen(TICK);
            while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
                if pid == program {
                    let killed = || GuardReport::Signal(status.terminating_signal().unwrap_or_default());
                    return status.exit_status().map_or_else(killed, GuardReport::Code);
                }
            }
            if let Err(report) = heard {
                return report;
            }
            // Only Linux hands orphans to the guard. Elsewhere they must be known before they lose their parent.
            if cfg!(not(target_os = "linux")) && counted.elapsed() >= REFRESH_EVERY {
                self.tree.refresh_members();
                counted = Instant::now();
            }
        }
    }

    /// Waits for news. An error is the reason to go no further.
    fn listen(&mut self, patience: Duration) -> Result<(), GuardReport> {
        for event in self.events.recv_timeout(patience).into_iter().chain(self.events.try_iter()) {
            match event {
                Event::Command(GuardCommand::Deadline(deadline)) => self.request.deadline = deadline,
                Event::Command(GuardCommand::Stop) => return Err(GuardReport::Obeyed),
                Event::Signal(SIGCHLD) => {}
                Event::Signal(_) => return Err(GuardReport::Stopped),
            }
        }
        if SystemClock.uptime() >= self.request.deadline { Err(GuardReport::Stopped) } else { Ok(()) }
    }
}

/// Reaps what has ended. A subreaper with no children has no descendants.
fn is_childless() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return false,
            Err(_) => return true,
        }
    }
}

fn failed_at(path: &Path) -> impl Fn(io::Error) -> GuardReport {
    move |error| GuardReport::Failed(format!("{}: {error}", path.display()))
}
