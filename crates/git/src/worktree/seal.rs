//! From whatever is in a worktree to one commit that may be pushed.

use std::collections::BTreeSet;

use shiftwork_core::Result;
use shiftwork_core::change::{Candidate, Finding, MASK, Obstacle, Remark, Rule, markers};
use shiftwork_core::ports::{Launch, Sealing};
use shiftwork_lease::Oid;

use super::capture::Capture;
use super::checkout::{Files, checkout};
use super::notes::Notes;
use super::state::State;
use super::{ItemContext, ignored, lifetime, merge, submodules};
use crate::Repo;
use crate::lfs::LfsStore;
use crate::screen::Change;
use crate::tree::{GITLINK, text};

const MAX_IGNORED_NAMED: usize = 5;

/// Also returns how the worktree is afterwards.
pub(super) fn seal(cx: &ItemContext, notes: &mut Notes, capture: Capture, message: &str) -> Result<(Sealing, Capture)> {
    let repo = cx.repo();
    let state = &capture.state;
    let mut is_committed = state.is_committed(repo)?;
    let work = if is_committed { state.head.clone() } else { repo.temporary_commit(&state.tree, &state.parents())? };
    let report = cx.screen(notes, vec![work.clone()])?;
    let texts = read_texts(cx, notes, &capture, report.changes(&work))?;

    let held_back = capture.held_back.iter().map(|(finding, _)| finding);
    let (left_out, refused): (Vec<Finding>, _) =
        held_back.chain(report.findings(&work)).cloned().partition(|finding| finding.rule.is_left_out());
    let mut obstacles = capture.obstacles.clone();
    let is_named = |path: &String| {
        obstacles.iter().any(|known| matches!(known, Obstacle::Conflicts(paths) if paths.contains(path)))
    };
    let marked: Vec<_> = texts.marked.into_iter().filter(|path| !is_named(path)).collect();
    if !marked.is_empty() {
        obstacles.push(Obstacle::Markers(marked));
    }
    if !refused.is_empty() {
        obstacles.push(Obstacle::Screened(refused));
    }
    let missing = submodules::missing(&notes.submodules);
    if !missing.is_empty() {
        obstacles.push(Obstacle::MissingSubmodules(missing));
    }
    if !obstacles.is_empty() {
        save_submodule_edits(cx, notes, state, &mut obstacles)?;
        return Ok((Sealing::Refused(obstacles), capture));
    }

    remember_for_reviewers(cx, notes, &capture)?;
    let rebuilt = report.rebuild(is_committed && cx.user()?.signs())?;
    let new = |commit: &Oid| rebuilt.get(commit).map_or(commit, |(new, _)| new).clone();
    let mut clean = State {
        head: new(&state.head),
        merging: state.merging.as_ref().map(new),
        tree: rebuilt.get(&work).map_or(&state.tree, |(_, tree)| tree).clone(),
        strays: vec![],
        left_out: vec![],
    };
    let before_interim = report.before(&merge::interim_message(cx)).map(new);
    // An earlier commit may have a submodule at a commit that its remote lacks.
    let was_refused = std::mem::take(&mut notes.was_refused) || report.has_passing_gitlinks(&work);
    if was_refused || before_interim.is_some() {
        uncommit(cx, notes, &mut clean, &report.upstream, before_interim.filter(|_| !was_refused))?;
        is_committed = false;
    }
    merge::commit_clean_merge(cx, notes, &mut clean)?;
    notes.left_out.clear();
    let is_shown = capture.git.head.as_ref() == Some(&clean.head)
        && capture.git.on_branch.as_deref() == Some(notes.branch())
        && capture.files == clean.tree
        && capture.hidden.is_empty();
    if is_committed && is_shown {
        notes.conflicts.clear();
        notes.position.iter_mut().for_each(|position| position.head = clean.head.clone());
        notes.save(&cx.item_dir)?;
        let sealed = Sealing::Sealed(candidate(cx, notes, &clean, texts.masked, left_out)?);
        return Ok((sealed, Capture { state: clean, ..capture }));
    }
    let files = if capture.files == state.tree { Files::Kept(&capture) } else { Files::From(&capture) };
    let shown = checkout(cx, notes, &clean, files, &[])?;
    if is_committed {
        notes.conflicts.clear();
        notes.save(&cx.item_dir)?;
        return Ok((Sealing::Sealed(candidate(cx, notes, &clean, texts.masked, left_out)?), shown));
    }
    if clean.is_committed(repo)? {
        // All that was uncommitted has been left out.
        return seal(cx, notes, shown, message);
    }
    let file = cx.item_dir.join("commit-message");
    Repo::write_file(&file, message.as_bytes())?;
    let for_hooks = cx.item_dir.join("hooks.config");
    Repo::write_file(&for_hooks, cx.user()?.for_hooks(&cx.shared.screen.secrets).as_bytes())?;
    let include = format!("include.path={}", for_hooks.display());
    let argv =
        ["git", "-c", &include, "-c", "commit.gpgSign=false", "commit", "--quiet", "--cleanup=whitespace", "--file=-"];
    let mut commit = Launch { argv: argv.map(String::from).into(), stdin: Some(file), ..cx.place() };
    commit.confinement.iter_mut().for_each(|confinement| confinement.read.push(for_hooks.clone()));
    Ok((Sealing::Staged(Box::new(commit)), shown))
}

/// The agent is about to be asked to undo them.
fn save_submodule_edits(cx: &ItemContext, notes: &mut Notes, state: &State, obstacles: &mut [Obstacle]) -> Result<()> {
    for obstacle in obstacles {
        if let Obstacle::Submodules { paths, saved } = obstacle {
            let name = lifetime::save_locally(cx, state)?;
            notes.submodule_edits.extend(paths.iter().map(|path| (path.clone(), name.clone())));
            notes.save(&cx.item_dir)?;
            *saved = Some(name);
        }
    }
    Ok(())
}

/// Makes the work uncommitted again, on the remote's commits and on `kept` if two parents can reach them all.
fn uncommit(cx: &ItemContext, notes: &Notes, state: &mut State, upstream: &[Oid], kept: Option<Oid>) -> Result<()> {
    let repo = cx.repo();
    let base = &notes.position()?.base;
    for kept in [kept, None] {
        let newest = repo.git(["merge-base", "--independent"]).args(upstream.iter().chain(&kept).map(Oid::as_str));
        let mut parents: Vec<_> = newest.text()?.lines().map(Oid::new).collect();
        parents.sort_by_cached_key(|parent| repo.is_ancestor(parent, base));
        if let [head, merging @ ..] = &parents[..]
            && (merging.len() <= 1 || kept.is_none())
        {
            // A third is still due, and is merged in again.
            state.head = head.clone();
            state.merging = merging.first().cloned();
            break;
        }
    }
    Ok(())
}

#[derive(Default)]
struct Texts {
    /// The files with conflict markers that the remote's versions of them do not have.
    marked: Vec<String>,
    masked: Vec<String>,
}

fn read_texts(cx: &ItemContext, notes: &Notes, capture: &Capture, changes: &[Change]) -> Result<Texts> {
    let repo = cx.repo();
    let limit = cx.shared.config.limits.file_size.0;
    let moved: BTreeSet<_> = changes.iter().flat_map(|change| &change.known).map(|file| &file.blob).collect();
    let is_new_text =
        |change: &&Change| change.new.as_ref().is_some_and(|new| new.mode != GITLINK && !moved.contains(&new.blob));
    let changes: Vec<_> = changes.iter().filter(is_new_text).collect();
    let telling_lines = |path: &str, bytes: &[u8]| -> Vec<String> {
        let text = String::from_utf8_lossy(bytes);
        let mut lines =
            markers::lines(path, &text, notes.conflicts.contains_key(path), |name| capture.git.has_had_ref(name));
        lines.extend(text.contains(MASK).then_some(MASK));
        lines.into_iter().map(String::from).collect()
    };
    let mut paths = changes.iter().map(|change| text(&change.path));
    let blobs = changes.iter().flat_map(|change| &change.new).map(|new| new.blob.to_string());
    let limit = limit.max(64 << 20);
    let store = LfsStore::of(repo);
    let found = repo.map_blobs(blobs, limit, |blob| {
        telling_lines(&paths.next().unwrap_or_default(), &store.content(blob.bytes().unwrap_or_default(), limit))
    })?;
    let mut texts = Texts::default();
    for (change, mut lines) in changes.into_iter().zip(found).filter(|(_, lines)| !lines.is_empty()) {
        let path = text(&change.path);
        for earlier in repo.read_blobs(change.known.iter().map(|file| file.blob.to_string()))?.into_iter().flatten() {
            for line in telling_lines(&path, &store.content(&earlier, limit)) {
                if let Some(at) = lines.iter().position(|found| *found == line) {
                    lines.remove(at);
                }
            }
        }
        if lines.iter().any(|line| line == MASK) {
            texts.masked.push(path.clone());
        }
        if lines.iter().any(|line| line != MASK) && !cx.shared.screen.allows(&path) {
            texts.marked.push(path);
        }
    }
    Ok(texts)
}

/// Staging is about to wipe out the traces of these.
fn remember_for_reviewers(cx: &ItemContext, notes: &mut Notes, capture: &Capture) -> Result<()> {
    for (path, ours) in std::mem::take(&mut notes.our_sides) {
        let settled = cx.repo().list_files(&capture.state.tree, &[&path])?.pop().map(|entry| entry.oid);
        if settled == ours {
            notes.one_side_kept.insert(path);
        }
    }
    for (finding, by_agent) in &capture.held_back {
        if finding.rule == Rule::Dependencies || (*by_agent && finding.rule != Rule::Cache) {
            notes.unstaged.insert(finding.path.clone(), finding.rule == Rule::Private);
        }
    }
    Ok(())
}

fn candidate(
    cx: &ItemContext,
    notes: &Notes,
    state: &State,
    masked: Vec<String>,
    left_out: Vec<Finding>,
) -> Result<Candidate> {
    let unstaged = notes.unstaged.iter().map(|(path, is_private)| match is_private {
        true => Remark::Private(path.clone()),
        false => Remark::Dependencies(path.clone()),
    });
    let one_sided = notes.one_side_kept.iter().cloned().map(Remark::OneSideKept);
    let one_of_each = ignored::source_files(cx, notes)?.into_iter().filter_map(|files| files.into_iter().min());
    let ignored = one_of_each.take(MAX_IGNORED_NAMED).map(Remark::Ignored);
    let undone = notes
        .submodule_edits
        .iter()
        .map(|(path, saved)| Remark::SubmoduleEdit { path: path.clone(), saved: saved.clone() });
    let remarks =
        unstaged.chain(one_sided).chain(masked.into_iter().map(Remark::Masked)).chain(ignored).chain(undone).collect();
    Ok(Candidate { commit: state.head.clone(), tree: state.tree.clone(), remarks, left_out })
}
