//! Running other people's programs, each under a guard: a second process that owns the program's whole tree and
//! ends it even if Shiftwork is killed or frozen. Unless the user says otherwise, the program is also in a sandbox.

mod clock;
mod environment;
mod guard;
mod input;
mod limits;
mod lines;
pub mod logs;
mod protocol;
mod report;
mod runner;
mod sandbox;
mod shell;
mod threads;
mod tree;

use std::ffi::OsString;
use std::process::ExitCode;

pub use clock::SystemClock;
pub use input::InputPipe;
pub use runner::GuardedRunner;
pub use sandbox::{Backend, Kind as BackendKind};
pub use shell::LoggedShell;
pub use threads::SystemThreads;

// Each of these, as its first argument, makes the binary one step of starting a program.
pub const GUARD_ARG: &str = "__guard";
const JOIN_ARG: &str = "__join";
const CONFINE_ARG: &str = "__confine";
const PROBE_ARG: &str = "__probe";

/// Call it first in `main`. `None` unless the arguments, the binary's name included, ask for one of those steps.
pub fn step_main(args: &[OsString]) -> Option<ExitCode> {
    let [_, step, rest @ ..] = args else { return None };
    Some(match step.to_str()? {
        GUARD_ARG => guard::guard_main(),
        JOIN_ARG => sandbox::join_main(rest),
        CONFINE_ARG => sandbox::inside::confine_main(rest),
        PROBE_ARG => sandbox::inside::probe_main(rest),
        _ => return None,
    })
}

/// Shiftwork does without them, and so starts faster. The user's builds must not inherit that.
fn allow_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(false);
}
