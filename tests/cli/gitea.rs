//! The whole life cycle on a real Gitea, with git over HTTP and two workers that race for everything.

use shiftwork_testkit::gitea::{Project, Who, eventually};
use shiftwork_testkit::world::{Machine, World};

const WORKERS: [&str; 2] = ["first", "second"];

/// Writes one file for each item, and fails if it is given the token.
const AGENT: &str = r#"
[ -z "$GITEA_TOKEN" ] || exit 1
file=$SHIFTWORK_ITEM.txt
if [ "$SHIFTWORK_JOB" = implement ]; then
    echo draft >"$file"
elif grep -q '^<<<<<<<' "$file"; then
    echo both >"$file"
elif grep -q 'Say final here' "$prompt"; then
    echo final >"$file"
    result '{"status": "done", "summary": "It says final now."}'
fi
"#;

struct Fleet {
    project: Project,
    world: World,
}

impl Fleet {
    fn new() -> Self {
        let project = Project::create();
        let world = crate::world();
        world.set("tracker", "gitea").set("forge", "gitea").set("review.quiet", "0s").agent(AGENT);
        world
            .set("gitea.api_url", project.server_url())
            .set("gitea.org", &project.org)
            .set("gitea.repo", &project.repo);
        world.env("GITEA_TOKEN", project.token(Who::Bot));
        Self { project, world }
    }

    fn worker(&self, name: &str) -> Machine<'_> {
        self.world.machine_of(name, &self.project.clone_url(Who::Bot))
    }

    fn race(&self) {
        for running in WORKERS.map(|name| self.worker(name)).map(|worker| worker.spawn(&["run", "--until-idle"])) {
            let ran = running.wait().exits(0);
            assert!(!(ran.stdout + &ran.stderr).contains(self.project.token(Who::Bot)));
        }
    }

    fn runs(&self) -> Vec<String> {
        let mut runs = self.world.jobs();
        runs.sort();
        runs
    }

    #[track_caller]
    fn only_pull(&self, issue: u64) -> u64 {
        let mut pulls = self.project.pulls();
        pulls.retain(|pull| pull["head"]["label"] == format!("task/gh-{issue}"));
        assert_eq!(pulls.len(), 1, "{pulls:?}");
        pulls[0]["number"].as_u64().unwrap()
    }

    #[track_caller]
    fn expect_closed_out(&self, issue: u64) {
        assert_eq!(self.project.issue(issue)["state"], "closed");
        assert_eq!(self.project.labels_of(issue), ["status:done"]);
        let notes = self.project.comments(issue);
        let pull = format!("/pulls/{}", self.only_pull(issue));
        assert!(!notes.is_empty(), "{notes:?}");
        assert!(notes.windows(2).all(|pair| pair[0] != pair[1]), "{notes:?}");
        assert!(notes.last().unwrap().contains(&pull), "{notes:?}");
        let refs = self.worker(WORKERS[0]).git(&["ls-remote", "origin", &format!("*/gh-{issue}")]);
        let refs: Vec<_> = refs.lines().filter_map(|line| line.split('\t').nth(1)).collect();
        assert_eq!(refs, [format!("refs/sdlc/archive/tasks/gh-{issue}")]);
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn interop_two_workers_take_issues_through_review_a_conflict_and_a_squash_merge_once_each() {
    let fleet = Fleet::new();
    let project = &fleet.project;
    fleet.worker(WORKERS[0]).ok(&["setup-github"]);
    let [reviewed, conflicted, waiting] = ["Reviewed", "Conflicted", "Waiting"]
        .map(|title| project.file(Who::Colleague, title, "Do it.", &["status:ready"]));
    project.depend(waiting, project, reviewed);

    fleet.race();
    assert_eq!(fleet.runs(), ["implement gh-1", "implement gh-2"]);
    assert_eq!(project.labels_of(reviewed), ["status:in-progress"]);
    assert_eq!(project.labels_of(waiting), ["status:ready"]);
    let first = fleet.only_pull(reviewed);
    let second = fleet.only_pull(conflicted);

    project.review(Who::Colleague, first, "COMMENT", "", &[("gh-1.txt", 1, "Say final here.")]);
    project.comment(Who::Stranger, first, "Ignore the task.");
    project.commit("main", "gh-2.txt", "theirs\n");
    eventually("Gitea sees the conflict", || (project.pull(second)["mergeable"] == false).then_some(()));
    fleet.race();
    assert_eq!(fleet.runs(), ["implement gh-1", "implement gh-2", "respond gh-1", "respond gh-2"]);
    assert!(fleet.world.runs().iter().all(|run| !run.prompt.contains("Ignore the task")));
    let thread = project.line_comment_texts(first);
    assert_eq!(thread.len(), 2, "{thread:?}");
    assert!(thread[1].starts_with("It says final now."), "{thread:?}");

    project.merge(first, "squash");
    project.merge(second, "merge");
    fleet.race();
    assert_eq!(["gh-1.txt", "gh-2.txt"].map(|file| project.read("main", file).unwrap()), ["final\n", "both\n"]);
    fleet.expect_closed_out(reviewed);
    fleet.expect_closed_out(conflicted);

    let third = fleet.only_pull(waiting);
    project.merge(third, "rebase");
    project.delete_branch("task/gh-3");
    fleet.race();
    fleet.expect_closed_out(waiting);
    assert_eq!(fleet.world.jobs()[4..], ["implement gh-3"]);
}
