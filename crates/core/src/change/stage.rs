//! What comes after each stage.

use shiftwork_lease::Oid;
use shiftwork_lease::ledger::{Block, Cause};

use super::{Candidate, Obstacle, Setback};
use crate::wording;

/// How often the branch may move under finished work before the item goes back to the queue.
const RACES: u32 = 5;
/// Several hooks may each need a turn before none has anything left to change.
const HOOK_EDITS: u32 = 3;

/// `V` is the proof that a candidate was verified.
#[derive(Debug, Clone, PartialEq)]
pub enum Stage<V> {
    Prepare,
    Author,
    Seal,
    Verify(Candidate),
    Publish(V),
    Present,
}

#[derive(Debug, Clone, PartialEq)]
pub enum StageResult<V> {
    Prepared {
        needs_author: bool,
    },
    /// The merge of this commit was begun, and conflicts.
    Conflicted(Oid),
    Authored,
    /// Someone has said more through the item since the agent was briefed.
    Instructed,
    /// A run, a hook or a check did not pass.
    Failed(Setback),
    Refused(Vec<Obstacle>),
    CommitFailed(Setback),
    HookChanged(Vec<String>),
    /// The work lacks a commit that it must have.
    MergeDue,
    Sealed(Candidate),
    CheckChanged {
        check: String,
        paths: Vec<String>,
    },
    /// The flags or the reviewer object to something. That costs the agent one message, and is no failed attempt.
    Objected(Setback),
    Verified(V),
    Published,
    /// Only a person can take it further.
    Stopped(Block),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Next<V> {
    Go(Stage<V>),
    /// Back to the agent, through `prepare`. With `failed` it counts as a failed attempt.
    Retry {
        setback: Setback,
        failed: bool,
    },
    Block(Block),
    /// Hand the lease back, and try again at a later tick.
    GiveWay,
}

/// What has happened so far under one claim.
#[derive(Debug, Clone, Default)]
pub struct PipelineState {
    conflicted: Vec<Oid>,
    /// The paths that the screen has refused.
    refused: Vec<String>,
    /// The agent has been told that nothing inside a submodule is delivered.
    knows_of_submodules: bool,
    races: u32,
    hook_edits: u32,
    /// The checks that have changed the work since it was last prepared.
    editing_checks: Vec<String>,
}

pub fn next_stage<V>(state: &mut PipelineState, result: StageResult<V>) -> Next<V> {
    let block = |reason| Next::Block(Block::new(Cause::Failures, reason));
    match result {
        StageResult::Prepared { needs_author } => {
            state.editing_checks.clear();
            state.hook_edits = 0;
            Next::Go(if needs_author { Stage::Author } else { Stage::Seal })
        }
        StageResult::Conflicted(commit) if state.conflicted.contains(&commit) => {
            Next::Retry { setback: Setback::new(wording::MERGE_UNDONE), failed: true }
        }
        StageResult::Conflicted(commit) => {
            state.conflicted.push(commit);
            next_stage(state, StageResult::Prepared { needs_author: true })
        }
        StageResult::Instructed => next_stage(state, StageResult::Prepared { needs_author: true }),
        StageResult::Authored => {
            state.races = 0;
            Next::Go(Stage::Seal)
        }
        StageResult::CommitFailed(setback) if lacks_a_program(&setback.output) => {
            block(wording::hook_cannot_run(&setback))
        }
        StageResult::Failed(setback) | StageResult::CommitFailed(setback) => Next::Retry { setback, failed: true },
        StageResult::Refused(obstacles) => after_refusal(state, &obstacles),
        StageResult::HookChanged(paths) => {
            state.hook_edits += 1;
            if state.hook_edits < HOOK_EDITS {
                Next::Go(Stage::Seal)
            } else {
                block(wording::keeps_changing("a commit hook", &paths))
            }
        }
        StageResult::MergeDue => {
            state.races += 1;
            if state.races <= RACES { Next::Go(Stage::Prepare) } else { Next::GiveWay }
        }
        StageResult::Sealed(candidate) => {
            state.hook_edits = 0;
            Next::Go(Stage::Verify(candidate))
        }
        StageResult::CheckChanged { check, paths } if state.editing_checks.contains(&check) => {
            block(wording::keeps_changing(&format!("the check `{check}`"), &paths))
        }
        StageResult::CheckChanged { check, .. } => {
            state.editing_checks.push(check);
            Next::Go(Stage::Seal)
        }
        StageResult::Objected(setback) => Next::Retry { setback, failed: false },
        StageResult::Verified(verified) => Next::Go(Stage::Publish(verified)),
        StageResult::Published => Next::Go(Stage::Present),
        StageResult::Stopped(block) => Next::Block(block),
    }
}

/// A refused file costs the agent one message. If it keeps the file all the same, only a person can say who is right.
fn after_refusal<V>(state: &mut PipelineState, obstacles: &[Obstacle]) -> Next<V> {
    let setback = wording::obstacles(obstacles);
    for obstacle in obstacles {
        return Next::Block(match obstacle {
            Obstacle::Submodules { paths, saved } if state.knows_of_submodules => {
                Block::new(Cause::ByHand, wording::submodules_edited(paths, saved.as_deref()))
            }
            Obstacle::MissingSubmodules(causes) => Block::new(Cause::Failures, wording::submodules_missing(causes)),
            _ => continue,
        });
    }
    state.knows_of_submodules |= obstacles.iter().any(|obstacle| matches!(obstacle, Obstacle::Submodules { .. }));
    let findings = obstacles.iter().flat_map(|obstacle| match obstacle {
        Obstacle::Screened(findings) => &findings[..],
        _ => &[],
    });
    let paths: Vec<_> = findings.map(|finding| finding.path.clone()).collect();
    let only_screened = matches!(obstacles, [Obstacle::Screened(_)]);
    if only_screened && paths.iter().all(|path| state.refused.contains(path)) {
        return Next::Block(Block::new(Cause::Failures, wording::still_refused(&setback)));
    }
    let is_free = (only_screened && state.refused.is_empty()) || matches!(obstacles, [Obstacle::Submodules { .. }]);
    state.refused.extend(paths);
    Next::Retry { setback, failed: !is_free }
}

/// Whether a shell, `env` or git says that a program is not installed. One named by its path may be the agent's doing.
fn lacks_a_program(output: &str) -> bool {
    output.lines().any(|line| {
        let of_shell = line.strip_suffix(": not found").or_else(|| line.strip_suffix(": command not found"));
        let of_env = line.strip_suffix(": No such file or directory").filter(|line| line.contains("env: "));
        let program = of_shell.or(of_env).and_then(|line| Some(line.rsplit_once(": ")?.1));
        program.is_some_and(|program| !program.contains(['/', ' ']))
            || (["cannot run ", "cannot exec "].iter().any(|words| line.contains(words)) && line.contains("hooks/"))
    })
}
