mod contract;
pub mod project;

use std::sync::Arc;

use shiftwork_adapters::files::FilesTracker;
use shiftwork_core::Config;
use shiftwork_git::{GitStore, Repo};
use shiftwork_lease::ItemId;

use project::Project;

fn tracker_in((repo, store): (Repo, Arc<GitStore>), config: &Config) -> FilesTracker {
    FilesTracker::new(repo, store, config, Arc::new(|| Ok("main".into())))
}

fn tracker(project: &Project) -> FilesTracker {
    tracker_in((project.repo.clone(), project.store.clone()), &Config::default())
}

fn id(text: &str) -> ItemId {
    ItemId::new(text).unwrap()
}
