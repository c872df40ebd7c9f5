//! The guard process: it starts one program, and does not leave before the program's tree is dead.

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

use super::tree::{CENSUS_EVERY, Tree};
use super::wire::{self, GuardRequest, Order, Report};
use crate::SystemClock;

/// A wait does not count the time that the machine sleeps, so the deadline is read this often.
const TICK: Duration = Duration::from_millis(50);
const LOCK_TICK: Duration = Duration::from_millis(5);

enum Event {
    Order(Order),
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
    // `run` does without huge pages. The user's builds must not inherit that.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(false);

    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut orders = BufReader::new(socket.try_clone()?);
    let request: GuardRequest = wire::receive(&mut orders).ok_or(io::ErrorKind::InvalidInput)?;
    let (sender, events) = mpsc::channel();
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let signalled = sender.clone();
    thread::spawn(move || signals.forever().try_for_each(|signal| signalled.send(Event::Signal(signal))));
    thread::spawn(move || {
        // The socket closes however the parent dies.
        let orders = std::iter::from_fn(|| wire::receive(&mut orders)).chain([Order::Stop]);
        orders.map(Event::Order).try_for_each(|order| sender.send(order))
    });

    let mut guard = Guard { request, events, tree: Tree::below(std::process::id()), lock: None };
    let report = guard.start().map_or_else(|report| report, |program| guard.attend(program));
    let cut_short = matches!(report, Report::Stopped | Report::Obeyed);
    while let Err(cause) = guard.tree.end(cut_short && guard.request.interrupt_first, is_childless) {
        // The parent may go on, but the lock stays taken.
        let _ = wire::send(&socket, &Report::Failed(cause));
    }
    guard.lock.as_ref().map_or(Ok(()), File::unlock)?;
    wire::send(&socket, &report)
}

struct Guard {
    request: GuardRequest,
    events: Receiver<Event>,
    tree: Tree,
    lock: Option<File>,
}

impl Guard {
    fn start(&mut self) -> Result<Pid, Report> {
        if let Some(path) = self.request.lock.clone() {
            self.take_lock(&path)?;
        }
        // Had the parent died before the lock was ours, another worker could be in the worktree by now.
        if parent_id() != self.request.parent {
            return Err(Report::Stopped);
        }
        self.listen(Duration::ZERO)?;
        let GuardRequest { program, args, dir, stdin, .. } = &self.request;
        let open = |path: &Path| File::open(path).map(Stdio::from).map_err(failed_at(path));
        let stdin = stdin.as_deref().map_or(Ok(Stdio::null()), open)?;
        std::env::set_current_dir(dir).map_err(failed_at(dir))?;
        // In a group of its own, so that a script's `kill 0` misses the guard.
        let child = Command::new(program).args(args).env("PWD", dir).stdin(stdin).process_group(0).spawn();
        child.map(|child| Pid::from_child(&child)).map_err(|error| Report::CannotStart(error.to_string()))
    }

    fn take_lock(&mut self, path: &Path) -> Result<(), Report> {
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

    fn attend(&mut self, program: Pid) -> Report {
        let mut counted = Instant::now();
        loop {
            let heard = self.listen(TICK);
            while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
                if pid == program {
                    let killed = || Report::Signal(status.terminating_signal().unwrap_or_default());
                    return status.exit_status().map_or_else(killed, Report::Code);
                }
            }
            if let Err(report) = heard {
                return report;
            }
            // Only Linux hands orphans to the guard. Elsewhere they must be known before they lose their parent.
            if cfg!(not(target_os = "linux")) && counted.elapsed() >= CENSUS_EVERY {
                self.tree.census();
                counted = Instant::now();
            }
        }
    }

    /// Waits for news. An error is the reason to go no further.
    fn listen(&mut self, patience: Duration) -> Result<(), Report> {
        for event in self.events.recv_timeout(patience).into_iter().chain(self.events.try_iter()) {
            match event {
                Event::Order(Order::Deadline(deadline)) => self.request.deadline = deadline,
                Event::Order(Order::Stop) => return Err(Report::Obeyed),
                Event::Signal(SIGCHLD) => {}
                Event::Signal(_) => return Err(Report::Stopped),
            }
        }
        if SystemClock.uptime() >= self.request.deadline { Err(Report::Stopped) } else { Ok(()) }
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

fn failed_at(path: &Path) -> impl Fn(io::Error) -> Report {
    move |error| Report::Failed(format!("{}: {error}", path.display()))
}
