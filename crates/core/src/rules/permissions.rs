//! What an agent is told when it asks for permission. Nobody is there to ask, so the job decides.

use std::path::{Component, Path, PathBuf};

use crate::job::Job;

/// What an agent wants to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// To edit, move or delete these files. The list is empty if the agent does not say which.
    Change(Vec<PathBuf>),
    /// To go on in another mode, in which it may ask no more.
    SwitchMode,
    /// Such as reading, or running a command. The sandbox bounds these, and a reviewer must be able to run the tests.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    AllowOnce,
    AllowAlways,
    RefuseOnce,
}

/// The answer to give out of those `offered`, or `None` if none will do. A job that only reads may still write in
/// `run_dir`, where its result goes. An answer for once is preferred, since an agent may save the other in its settings.
pub fn answer(job: Job, action: &Action, run_dir: &Path, offered: &[Answer]) -> Option<Answer> {
    let is_in_run_dir =
        |path: &PathBuf| path.starts_with(run_dir) && path.components().all(|part| part != Component::ParentDir);
    let acceptable: &[Answer] = match action {
        _ if job.writes() => &[Answer::AllowOnce, Answer::AllowAlways, Answer::RefuseOnce],
        Action::Change(paths) if paths.is_empty() || !paths.iter().all(is_in_run_dir) => &[Answer::RefuseOnce],
        Action::SwitchMode => &[Answer::RefuseOnce],
        Action::Change(_) | Action::Other => &[Answer::AllowOnce, Answer::RefuseOnce],
    };
    acceptable.iter().copied().find(|answer| offered.contains(answer))
}
