//! What the pipeline tells agents, reviewers and the user about a change.

use shiftwork_lease::Oid;

use super::list;
use crate::change::{Finding, Obstacle, Remark, Rule, Setback};
use crate::item::Item;
use crate::pull::PullRequest;
use crate::secrets::SecretKind;
use crate::text::{one_line, shell_word};

/// Past this many, an agent is told only how many more paths there are.
const MAX_PATHS: usize = 50;
const MAX_PATH_CHARS: usize = 300;

pub const MERGE_UNDONE: &str =
    "a merge that had conflicts was undone, and has been begun again; settle its conflicts and do not abort it";
pub const PUSH_REFUSED: &str = "the remote refused what is in the work";
pub const WORKTREE_DELETED: &str = "the worktree was deleted, and has been rebuilt from what was saved";

pub fn finding(finding: &Finding) -> String {
    let rule = match finding.rule {
        Rule::Secret(SecretKind::Known) => "holds a known secret".into(),
        Rule::Secret(SecretKind::Token(vendor)) => format!("holds a secret token of {vendor}"),
        Rule::Secret(SecretKind::PrivateKey) => "holds a private key".into(),
        Rule::SecretInName => "has a secret token in its name".into(),
        Rule::EnvFile => "is a new .env file, which may hold secrets".into(),
        Rule::PrivateCopy => "is a copy of a private file".into(),
        Rule::Unencrypted => "is plain text, and the base has git-crypt encrypt it".into(),
        Rule::NoContent => "is a pointer of Git LFS whose content is not here".into(),
        Rule::TooLarge(limit) => format!("is larger than {limit} (limits.file_size)"),
        Rule::BuildOutput => "is a new folder of build output".into(),
        Rule::Dependencies => "is a new folder of dependencies".into(),
        Rule::Cache => "is a cache".into(),
        Rule::Private => "was copied in or made by the setup hook".into(),
    };
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{}{line} {rule}", one_line(&finding.path, MAX_PATH_CHARS))
}

pub fn left_out(findings: &[Finding]) -> String {
    format!("left out of the commit: {}", list(&findings.iter().map(finding).collect::<Vec<_>>(), "; "))
}

/// One message for everything that keeps the work from being sealed.
pub fn obstacles(obstacles: &[Obstacle]) -> Setback {
    let mut each: Vec<_> = obstacles.iter().map(obstacle).collect();
    if each.len() == 1 {
        return each.remove(0);
    }
    let output = each.iter().map(Setback::text).collect::<Vec<_>>().join("\n\n");
    Setback { what: "the work cannot be committed as it is".into(), output }
}

fn obstacle(obstacle: &Obstacle) -> Setback {
    let (what, paths): (String, &[String]) = match obstacle {
        Obstacle::Unfinished(operation) => (format!("a `git {operation}` is unfinished; finish it or abort it"), &[]),
        Obstacle::Conflicts(paths) => (
            "conflicts are not settled, and any markers are left in place; edit or delete each file, or `git add` it to \
             keep it as it is"
                .into(),
            paths,
        ),
        Obstacle::Markers(paths) => ("conflict markers are left".into(), paths),
        Obstacle::NestedRepositories(paths) => (
            "these folders are git repositories of their own, so their files cannot be committed; remove the .git of \
             each (and `git rm --cached` it), or delete it. Only a person can add or rename a submodule"
                .into(),
            paths,
        ),
        Obstacle::Submodules { paths, .. } => (
            "these submodules hold files, commits, branches or stashes that their own remotes lack, and nothing is ever \
             pushed to those. If the task can be done outside of them, do that, and leave each clean at a commit that \
             its remote has (`git reset --hard <commit>` and `git clean -fd` there, then `git add` it). If it cannot, \
             leave your edits as they are and finish, and a person is asked"
                .into(),
            paths,
        ),
        Obstacle::MissingSubmodules(causes) => ("these submodules are not checked out".into(), causes),
        Obstacle::Strays(names) => (
            "these hold work that is not in your files, and only your files are delivered; merge or apply each, or \
             delete it if it is not wanted (`git reflog expire --expire=now --all` gives up a detached commit)"
                .into(),
            names,
        ),
        Obstacle::LostBase(commit) => (
            format!("HEAD lacks changes of the base that the branch has; run `git merge {commit}` and settle it"),
            &[],
        ),
        Obstacle::LostCommit(commit) => (
            format!(
                "HEAD lacks a commit that somebody else pushed to the branch; run `git merge {commit}`, and then undo \
                 only what you were asked to"
            ),
            &[],
        ),
        Obstacle::Screened(findings) => {
            let has_secret = findings.iter().any(|finding| matches!(finding.rule, Rule::Secret(_)));
            let first = if has_secret { "take the secret out, or " } else { "" };
            let what = format!("these may not be pushed; {first}delete each or have git ignore it, and leave the rest of the work as it is");
            return Setback { what, output: lines(findings.iter().map(|found| format!("- {}", finding(found)))) };
        }
    };
    Setback { what, output: lines(paths.iter().map(|path| one_line(path, MAX_PATH_CHARS))) }
}

fn lines(all: impl ExactSizeIterator<Item = String>) -> String {
    let more = all.len().saturating_sub(MAX_PATHS);
    all.take(MAX_PATHS).chain((more > 0).then(|| format!("and {more} more"))).collect::<Vec<_>>().join("\n")
}

pub fn still_refused(setback: &Setback) -> String {
    format!(
        "the agent kept files that may not be pushed:\n{}\nIf one is harmless, add its path to `screen.allow` in your \
         shiftwork.toml. The rest of the work is saved.",
        setback.output
    )
}

pub fn submodules_edited(paths: &[String], saved: Option<&str>) -> String {
    let saved = saved.map(|name| format!(" in {name} of the clone that did the work, and")).unwrap_or_default();
    format!(
        "the agent changed the submodule {} in a way that its remote lacks, and Shiftwork never pushes there. The edit \
         is saved{saved} in the item's checkpoint. `shiftwork take` gives you a worktree that has it: commit and push it \
         inside the submodule, or undo it, and then retry.",
        list(paths, ", ")
    )
}

pub fn submodules_missing(causes: &[String]) -> String {
    format!("the work cannot be checked without its submodules:\n{}", lines(causes.iter().cloned()))
}

pub fn submodule_not_on_base(path: &str, key: &str) -> String {
    format!(
        "{} is not a submodule of the base, and no address is taken from a task's branch. If you trust it, run \
         `git config {} <address>` in the clone that does the work, and retry.",
        one_line(path, MAX_PATH_CHARS),
        shell_word(key)
    )
}

pub fn keeps_changing(tool: &str, paths: &[String]) -> String {
    format!(
        "{tool} changes {} each time that it runs, so no commit can be verified. Make it leave tracked files alone, \
         or stop tracking them.",
        list(paths, ", ")
    )
}

pub const HOOK_CANNOT_RUN: &str = "a commit hook needs a program that this machine lacks, which no agent can mend";

pub fn hook_cannot_run(setback: &Setback) -> String {
    format!("{HOOK_CANNOT_RUN}: {}", setback.brief(1000))
}

pub fn base_rewritten(base: &str, dropped: &Oid, branch: &str) -> String {
    format!(
        "`{base}` was rewritten without the commit {}, which `{branch}` still has. Merging would bring it back, and \
         the branch is not Shiftwork's to rewrite. Rebase it onto `{base}`.",
        dropped.short()
    )
}

pub fn rebuild_conflicts(base: &str, dropped: &Oid, paths: &[String]) -> String {
    format!(
        "`{base}` was rewritten without the commit {}, and the work conflicts with that in {}. Settling it could bring \
         back what was removed. Retry to let the agent settle it, and read the result; or retry with --fresh.",
        dropped.short(),
        list(paths, ", ")
    )
}

pub fn rebuilt(base: &str, dropped: &Oid) -> String {
    format!(
        "`{base}` was rewritten without the commit {}. So that a merge does not bring it back, this branch's commits \
         were squashed onto the new base and force-pushed.",
        dropped.short()
    )
}

pub fn remark(remark: &Remark) -> String {
    let code = |path: &str| format!("`{}`", one_line(path, MAX_PATH_CHARS).replace('`', "'"));
    match remark {
        Remark::Private(path) => {
            format!("{} is private, so what the agent did to it is not in this change.", code(path))
        }
        Remark::Dependencies(path) => format!("{} is left out as a folder of dependencies.", code(path)),
        Remark::Ignored(path) => {
            format!("Git ignores {}, so the checks could read it and this change lacks it.", code(path))
        }
        Remark::Masked(path) => format!("A secret was taken out of {}, and a placeholder is still there.", code(path)),
        Remark::SubmoduleEdit { path, saved } => format!(
            "The agent edited the submodule {}, and that edit is not in this change. It is in `{saved}` of the clone \
             that did the work.",
            code(path)
        ),
        Remark::OneSideKept(path) => {
            format!("A conflict in {} was settled by keeping this branch's side and dropping the other.", code(path))
        }
    }
}

/// Set apart from the agent's own words.
pub fn with_remarks(text: &str, remarks: &[String]) -> String {
    if remarks.is_empty() {
        return text.into();
    }
    format!("{text}\n\nShiftwork notes:\n- {}", list(remarks, "\n- "))
}

/// For a description that was put together from several runs, or that a person's edits have overtaken.
pub fn with_changed_files(text: &str, paths: &[String]) -> String {
    let paths: Vec<_> = paths.iter().map(|path| format!("`{}`", one_line(path, MAX_PATH_CHARS))).collect();
    format!("{text}\n\nFiles changed: {}", list(&paths, ", ")).trim_start().into()
}

/// The part of a pull request's body that describes the change.
pub fn description(item: &Item, text: &str) -> String {
    super::agent_text(if text.trim().is_empty() { &item.title } else { text.trim() })
}

pub fn pull_body(item: &Item, text: &str, remarks: &[String], replaced: Option<&PullRequest>) -> String {
    let replaces = replaced.map(|old| format!("Replaces {}, which was closed without a merge.\n\n", old.name()));
    format!(
        "{}\n\n{}Refs {}",
        with_remarks(&description(item, text), remarks),
        replaces.unwrap_or_default(),
        item.reference
    )
}
