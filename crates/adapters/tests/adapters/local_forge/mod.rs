mod by_hand;
mod commands;
mod contract;
mod many;
mod records;
mod stacks;

use shiftwork_adapters::local_forge::LocalForge;
use shiftwork_core::Result;
use shiftwork_core::config::MergeMethod;
use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{MergeOutcome, NewMerge, NewPull, PullRequest, PullState};
use shiftwork_lease::{Held, Oid, PrNumber};

use crate::files::project::Project;

const BRANCH: &str = "task/T-1";
const FIRST: PrNumber = PrNumber(1);

struct Site {
    project: Project,
    forge: LocalForge,
}

fn held() -> Held {
    shiftwork_testkit::memory::held(&"T-1".parse().unwrap())
}

fn open(forge: &LocalForge, branch: &str) -> Result<PullRequest> {
    let body = "What changed.\n\n<!-- sdlc-lease: task=T-1 lease=a1 -->".into();
    forge.open(
        &held(),
        &NewPull { title: "Add notes".into(), body, branch: branch.into(), base: "main".into(), draft: false },
    )
}

impl Site {
    fn new() -> Self {
        let project = Project::new();
        Self { forge: LocalForge::new(project.repo.clone(), project.store.clone()), project }
    }

    /// Review 1 has two commits, and the base has moved on since.
    fn with_review() -> (Self, Oid) {
        let site = Self::new();
        site.project.push_unseen(BRANCH, &[("notes.txt", "one\n")]);
        let head = site.project.push(BRANCH, &[("notes.txt", "one\ntwo\n"), ("second.txt", "second\n")]);
        open(&site.forge, BRANCH).unwrap();
        site.project.push("main", &[("other.txt", "other\n")]);
        (site, head)
    }

    /// A forge that has only what the remote holds now.
    fn elsewhere(&self, name: &str) -> LocalForge {
        self.project.remote(&["gc", "-q", "--prune=now"]);
        let (repo, store) = self.project.another_clone(name);
        LocalForge::new(repo, store)
    }

    /// The review and its base, as they were last fetched.
    fn plan(&self, number: PrNumber, method: MergeMethod) -> (PullRequest, NewMerge) {
        let pull = self.forge.snapshot(number).unwrap().unwrap();
        let onto = self.project.store.branch(&pull.base).unwrap();
        (pull, NewMerge { method, onto, message: String::new() })
    }

    fn try_merge(&self, number: PrNumber, method: MergeMethod) -> Result<MergeOutcome> {
        let (pull, merge) = self.plan(number, method);
        self.forge.merge(&held(), &pull, &merge)
    }

    fn standing(&self) -> (PullState, Oid) {
        self.project.sync();
        let pull = self.forge.snapshot(FIRST).unwrap().unwrap();
        let listed = LocalForge::new(self.project.repo.clone(), self.project.store.clone()).list().unwrap();
        assert_eq!(listed[0].as_ref(), Ok(&pull), "a listing agrees with a look at one review");
        (pull.state, pull.head)
    }

    fn changed_files(forge: &LocalForge) -> Vec<String> {
        forge.diff(FIRST).unwrap().lines().filter_map(|line| line.strip_prefix("+++ b/")).map(String::from).collect()
    }
}
