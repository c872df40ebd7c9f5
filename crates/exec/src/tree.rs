//! The processes that descend from one guard.

use std::collections::{HashMap, HashSet};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// How often to look for processes that may lose their link to the guard later.
pub const REFRESH_EVERY: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_secs(3);
const KILL_PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

struct Process {
    pid: i32,
    parent: i32,
    session: i32,
    /// Tells it from a later process with the same id.
    started: String,
}

pub struct ProcessTree {
    /// Leads a session. It must not be reaped while this lives, so that its id stays its own.
    guard: i32,
    members: HashSet<(i32, String)>,
}

impl ProcessTree {
    pub fn below(guard: u32) -> Self {
        Self { guard: guard.cast_signed(), members: HashSet::new() }
    }

    /// A member is in the guard's session, was a member before, or descends from the guard or a member.
    pub fn refresh_members(&mut self) {
        let mut found = vec![];
        let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
        for process in live_processes().into_iter().filter(|process| process.pid != self.guard) {
            let known = self.members.contains(&(process.pid, process.started.clone()));
            if known || process.session == self.guard || process.parent == self.guard {
                found.push(process);
            } else {
                children.entry(process.parent).or_default().push(process);
            }
        }
        self.members.clear();
        while let Some(process) = found.pop() {
            found.extend(children.remove(&process.pid).into_iter().flatten());
            self.members.insert((process.pid, process.started));
        }
    }

    /// Asks, then insists. `settled` is the caller's own proof that none is left, since a refresh can miss a process
    /// that forks while it is taken. The error names those that cannot be killed.
    pub fn end(&mut self, interrupt_first: bool, mut settled: impl FnMut() -> bool) -> Result<(), String> {
        let steps = [(Signal::INT, GRACE), (Signal::TERM, GRACE), (Signal::KILL, KILL_PATIENCE)];
        for (signal, patience) in steps.into_iter().skip(usize::from(!interrupt_first)) {
            let began = Instant::now();
            let mut first = true;
            while first || began.elapsed() < patience {
                self.refresh_members();
                if settled() && self.members.is_empty() {
                    return Ok(());
                }
                // What a program starts in order to clean up is left alone until the grace is over.
                if first || signal == Signal::KILL {
                    for pid in self.members.iter().filter_map(|(pid, _)| Pid::from_raw(*pid)) {
                        let _ = kill_process(pid, signal);
                    }
                }
                first = false;
                thread::sleep((began.elapsed() / 2).clamp(Duration::from_millis(2), LONGEST_PAUSE));
            }
        }
        let pids: Vec<_> = self.members.iter().map(|(pid, _)| pid.to_string()).collect();
        Err(format!("it left processes that Shiftwork cannot end ({})", pids.join(", ")))
    }
}

#[cfg(target_os = "linux")]
fn live_processes() -> Vec<Process> {
    let read = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name before these fields may hold anything. See proc_pid_stat(5), from field 3 on.
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let state = *fields.first()?;
        let threads = *fields.get(17)?;
        let started = *fields.get(19)?;
        let process =
            Process { pid, parent: fields[1].parse().ok()?, session: fields[3].parse().ok()?, started: started.into() };
        // A process whose first thread has ended looks like a zombie while the others run on.
        (state != "Z" || threads != "1").then_some(process)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

#[cfg(not(target_os = "linux"))]
fn live_processes() -> Vec<Process> {
    let read = |line: &str| {
        let mut fields = line.split_whitespace();
        let pid = fields.next()?.parse().ok()?;
        let parent = fields.next()?.parse().ok()?;
        let state = fields.next()?;
        // This fails for `ps` itself, which has ended by now.
        let session = rustix::process::getsid(Some(Pid::from_raw(pid)?)).ok()?.as_raw_nonzero().get();
        (!state.starts_with('Z')).then(|| Process { pid, parent, session, started: fields.collect() })
    };
    let columns = ["pid=", "ppid=", "state=", "lstart="].into_iter().flat_map(|column| ["-o", column]);
    let listing = std::process::Command::new("/bin/ps").arg("-ax").args(columns).output();
    String::from_utf8_lossy(&listing.map(|output| output.stdout).unwrap_or_default()).lines().filter_map(read).collect()
}
