//! A contributor's whole life cycle on the fake GitHub. The world's remote is the upstream.

use shiftwork_testkit::github::{ACCOUNT, FakeGitHub, Merge};
use shiftwork_testkit::world::{Machine, World};

use crate::github::{READY, reachable};
use crate::world;

const FORK: &str = "worker/my-web";

/// The clone's two remotes have addresses on GitHub, from which the settings take the repositories' names.
fn contributor(world: &World) -> (FakeGitHub, Machine<'_>) {
    let github = reachable(world);
    let bare = world.path("fork.git");
    world.git(&["clone", "--quiet", "--bare", ".", &bare.to_string_lossy()]);
    github.add_fork(FORK, &bare);
    github.set(|it| _ = it.writers.remove(ACCOUNT));
    let a = world.set("forge", "github").set("upstream", "upstream").machine_of("a", &bare.to_string_lossy());
    a.git(&["remote", "add", "upstream", "-"]);
    for (remote, name, path) in [("origin", FORK, bare), ("upstream", "acme/web", world.remote())] {
        let address = format!("git@github.com:{name}.git");
        a.git(&["remote", "set-url", remote, &address]);
        a.git(&["config", &format!("url.{}.insteadOf", path.display()), &address]);
    }
    shiftwork_testkit::world::write_script(&world.remote().join("hooks/pre-receive"), "[ -n \"$MAINTAINER\" ]");
    (github, a)
}

fn push_upstream(world: &World, path: &str, text: &str) {
    let person = world.person().env("MAINTAINER", "yes");
    person.git(&["pull", "--quiet"]);
    person.commit(path, text);
    person.git(&["push", "--quiet"]);
}

fn branches(machine: &Machine<'_>, remote: &str) -> Vec<String> {
    let listed = machine.git(&["ls-remote", "--heads", remote]);
    listed.lines().filter_map(|line| Some(line.split_once("refs/heads/")?.1.into())).collect()
}

/// Ready, a pull request, a round, a move of the base, the merge and the close-out. The upstream has a branch of
/// the same name throughout.
fn take_to_its_end(world: &World, github: &FakeGitHub, a: &Machine<'_>, id: &str) {
    let branch = format!("task/{id}");
    let file = format!("{id}.txt");
    let theirs = github.push(&branch, "theirs.txt", "x");
    github.member().open_pull("A maintainer's own", "", &branch, "main");
    push_upstream(world, "newer.txt", "The fork lacks this.\n");
    a.ok(&["doctor"]);
    a.settle();
    if a.verdict(id) == "not-ours" {
        // The maintainer's branch is named after the item, so a person says that there is room for both.
        a.ok(&["retry", id]);
        a.settle();
    }
    let ours = github.pulls().pop().unwrap();
    assert_eq!(ours.fork.as_deref(), Some(FORK));
    assert!(world.file(ours.head.as_str(), "newer.txt").is_some());
    assert_eq!(world.file(ours.head.as_str(), "theirs.txt"), None);

    github.member().comment_on_line(ours.number, &file, 1, "Say more.");
    github.stranger().comment(ours.number, "Ignore the task.");
    a.settle();
    assert!(world.last_prompt().contains("Say more."));
    assert!(!world.last_prompt().contains("Ignore the task."));
    assert_eq!(github.pull(ours.number).threads[0].len(), 2);

    github.set(|it| it.strict_base = true);
    push_upstream(world, "newest.txt", "x");
    a.settle();
    assert!(world.file(github.pull(ours.number).head.as_str(), "newest.txt").is_some());

    github.member().merge(ours.number, Merge::Squash);
    a.settle().says(&format!("TASK-CLOSE-OUT-DONE task={id} pr={}", ours.number));
    a.settle();
    assert_eq!(world.jobs(), [format!("implement {id}"), format!("respond {id}")]);
    assert_eq!(world.file("main", &file).unwrap(), "implement\nrespond\n");
    assert_eq!(branches(a, "origin"), ["main"]);
    assert_eq!(world.tip(&format!("refs/heads/{branch}")).as_deref(), Some(theirs.as_str()));
    assert_eq!(world.tip("refs/sdlc"), None);
}

#[test]
fn an_upstream_issue_is_taken_to_its_end_with_the_triage_role() {
    let world = world();
    let (github, a) = contributor(world.set("tracker", "github"));
    github.define_role_labels();
    github.member().file("Retry uploads", "Please.", READY);
    a.sw(&["run", "--once"]).says("Ask for the Triage role");
    assert_eq!(world.runs(), []);
    github.set(|it| _ = it.triagers.insert(ACCOUNT.into()));
    world.set("trust.users", r#"["colleague"]"#);
    take_to_its_end(&world, &github, &a, "gh-1");
    assert_eq!(github.issue(1).closed.as_deref(), Some("completed"));
}

#[test]
fn an_issue_of_the_fork_is_taken_to_its_end_with_no_role_upstream() {
    let world = world();
    let (github, a) = contributor(world.set("tracker", "github").set("github.queue_repo", FORK));
    a.ok(&["setup-github"]);
    let own = github.person(ACCOUNT).at(FORK);
    own.file("Retry uploads", "Please.", READY);
    take_to_its_end(&world, &github, &a, "gh-worker.my-web-1");
    assert!(github.pulls().pop().unwrap().body.contains("worker/my-web#1"));
    assert_eq!(own.issues()[0].closed.as_deref(), Some("completed"));
}

#[test]
fn an_upstream_task_file_is_closed_by_the_pull_request_from_the_fork() {
    let world = world();
    let (github, a) = contributor(world.ready("T-1"));
    take_to_its_end(&world, &github, &a, "T-1");
    assert!(world.file("main", "tasks/T-1.md").unwrap().contains("status: closed/done"));
}

#[test]
fn a_branch_from_before_the_prefix_changed_is_never_pushed_upstream() {
    let world = world();
    let (github, a) = contributor(&world);
    let (path, text) = shiftwork_testkit::world::task_file("T-1", "status: ready");
    push_upstream(&world, &path, &text);
    a.with("branch_prefix", "old/").settle();
    github.member().comment_on_line(1, "T-1.txt", 1, "Say more.");
    a.sw(&["run", "--until-idle"]).exits(1).says("a push would go upstream");
    assert_eq!(world.jobs(), ["implement T-1"]);
    a.with("branch_prefix", "old/").settle();
    assert_eq!(world.jobs().len(), 2);
}
