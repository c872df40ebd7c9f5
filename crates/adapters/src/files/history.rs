//! What the base branch's history says of each file.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::item::{Change, History, Person};
use shiftwork_core::role::Role;
use shiftwork_git::Repo;
use shiftwork_lease::Oid;

use super::comments;
use super::task::ParsedFile;

/// How many of a file's newest versions are read for its history.
pub const MAX_VERSIONS: usize = 100;

/// Marks the commits in which Shiftwork changed a PRD, since they are made in the user's name.
pub const OUR_TRAILER: &str = "Written-by";

pub struct Version {
    pub blob: Oid,
    /// Survives a rebase, unlike `committed`.
    pub authored: Timestamp,
    pub committed: Timestamp,
    pub by: Person,
}

/// For each path, its versions since it was last added, newest first.
pub type Versions = HashMap<String, Vec<Version>>;

/// One `git log` for all files. A file that was moved unchanged keeps its past.
pub fn versions(repo: &Repo, range: &str, dirs: &[&str]) -> Result<Versions> {
    let log = repo.git(["log", "--first-parent", "--diff-merges=first-parent", "--root", "--no-follow", "-z"]);
    let format = format!("--format=%at %ct %an%n%(trailers:key={OUR_TRAILER},valueonly,separator=%x2C)");
    let log = log.args(["--raw", "--no-abbrev", "-M100%", &format, range, "--"]).args(dirs).fields()?;
    let mut fields = log.iter().map(|field| String::from_utf8_lossy(field).trim_start_matches('\n').to_owned());
    let mut versions = Versions::new();
    // What an older path has become: another path, or nothing that still exists.
    let mut became = HashMap::<String, Option<String>>::new();
    let mut commit = (Timestamp::default(), Timestamp::default(), Person::default());
    while let Some(field) = fields.next() {
        let Some(change) = field.strip_prefix(':') else {
            let mut parts = field.splitn(3, ' ');
            let mut time = || Timestamp::from_second(parts.next()?.parse().ok()?).ok();
            let authored = time().unwrap_or_default();
            let committed = time().unwrap_or_default();
            let (name, writer) = parts.next().and_then(|rest| rest.split_once('\n')).unwrap_or_default();
            commit = (authored, committed, Person { is_us: writer == "Shiftwork", ..Person::member(name) });
            continue;
        };
        let ([_, _, _, blob, how], Some(path)) = (&change.split(' ').collect::<Vec<_>>()[..], fields.next()) else {
            break;
        };
        let today = |path: &String| became.get(path).cloned().unwrap_or_else(|| Some(path.clone()));
        if how.starts_with('R') {
            let Some(new) = fields.next() else { break };
            became.insert(path, today(&new));
            became.insert(new, None);
            continue;
        }
        if *how != "D"
            && let Some(today) = today(&path)
        {
            let (authored, committed, by) = commit.clone();
            versions.entry(today).or_default().push(Version { blob: Oid::new(*blob), authored, committed, by });
        }
        if matches!(*how, "A" | "D") {
            became.insert(path, None);
        }
    }
    Ok(versions)
}

/// `versions` are newest first. Those that cannot be read are passed over.
pub fn history(versions: &[Version], readings: &HashMap<Oid, Arc<ParsedFile>>) -> History {
    let tasks = versions.iter().rev().filter_map(|version| Some((version, readings.get(&version.blob)?.task()?)));
    let mut history = History::default();
    let mut last = None;
    for (version, task) in tasks {
        let change = || Change { at: version.committed, by: version.by.clone() };
        let before = last.replace(task);
        if before.is_none_or(|before| before.role != task.role) {
            history.role_change = Some(change());
            history.filed_in_role = before.is_none();
        }
        history.had_role |= task.role != Role::Other;
        if before.is_some_and(|before| (&before.title, &before.body) != (&task.title, &task.body)) {
            history.edits.push(change());
        }
        if before.map_or("", |before| &before.comments) != task.comments {
            history.comments = comments::read(&task.comments, history.comments, &change());
        }
    }
    history
}
