mod backlog;
mod contract;
mod history;
mod prds;
pub mod project;
mod reading;
mod relations;
mod unpushed;
mod writing;

use std::sync::Arc;

use shiftwork_adapters::files::FilesTracker;
use shiftwork_core::Config;
use shiftwork_core::item::Item;
use shiftwork_core::ports::Tracker;
use shiftwork_git::{GitStore, Repo};
use shiftwork_lease::ItemId;

use project::Project;

const READY: &str = "---\nstatus: ready\n---\n";

fn tracker_in((repo, store): (Repo, Arc<GitStore>), config: &Config) -> FilesTracker {
    FilesTracker::new(repo, store, config, Arc::new(|| Ok("main".into())))
}

fn tracker(project: &Project) -> FilesTracker {
    tracker_in((project.repo.clone(), project.store.clone()), &Config::default())
}

fn with_files<T: AsRef<[u8]>>(files: &[(&str, T)]) -> (Project, FilesTracker) {
    let project = Project::new();
    project.push("main", files);
    let tracker = tracker(&project);
    (project, tracker)
}

/// Each text as `tasks/N-<its index>.md`.
fn with_numbered<T: AsRef<[u8]>>(texts: impl IntoIterator<Item = T>) -> (Project, FilesTracker) {
    let files: Vec<_> = texts.into_iter().enumerate().map(|(at, text)| (format!("tasks/N-{at}.md"), text)).collect();
    with_files(&files.iter().map(|(path, text)| (path.as_str(), text)).collect::<Vec<_>>())
}

fn front(lines: &str) -> String {
    format!("---\n{lines}\n---\n")
}

fn id(text: &str) -> ItemId {
    ItemId::new(text).unwrap()
}

#[track_caller]
fn get(tracker: &FilesTracker, name: &str) -> Item {
    tracker.get(&id(name)).unwrap().unwrap()
}
