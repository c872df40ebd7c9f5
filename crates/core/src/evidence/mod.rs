//! What a change does to the project's tests and checks, worked out from its files and from what the checks print.

mod called;
mod cases;
mod flags;
mod junit;
mod manifests;
pub mod new_tests;
mod output;
mod paths;
pub mod review;
mod rust;
mod source;
mod weakening;

pub use flags::{Analysis, Sign, analyse, compare_runs, to_flags};
pub use junit::{MAX_REPORT_BYTES, read_report};
pub use output::{OutputReader, TestResults};
pub use paths::{Conventions, is_agent_instructions};

/// A change with more files than this is judged by the paths of the rest.
pub const MAX_FILES_READ: usize = 2000;
/// A larger file is judged by its path.
pub const MAX_FILE_BYTES: u64 = 2 << 20;

/// One path that differs between the base and the change.
#[derive(Debug, Clone, PartialEq)]
pub struct FileChange {
    pub path: String,
    pub before: Content,
    pub after: Content,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    Absent,
    Text(String),
    /// It is binary, too large, a link or a submodule.
    Opaque,
}

impl Content {
    pub fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    pub fn exists(&self) -> bool {
        *self != Self::Absent
    }
}

/// What one path holds in a commit that is put together from the base and the change.
#[derive(Debug, Clone, PartialEq)]
pub enum Overlay {
    /// Whatever the other of the two has there, which may be nothing.
    Other,
    Text(String),
}
