//! Running other people's programs, each under a guard: a second process that owns the program's whole tree and
//! ends it even if Shiftwork is killed or frozen.

mod clock;
mod environment;
mod guard;
mod limits;
mod lines;
pub mod logs;
mod protocol;
mod runner;
mod shell;
mod threads;
mod tree;

pub use clock::SystemClock;
pub use guard::guard_main;
pub use runner::GuardedRunner;
pub use shell::LoggedShell;
pub use threads::SystemThreads;

/// The first argument that makes the binary a guard.
pub const GUARD_ARG: &str = "__guard";
