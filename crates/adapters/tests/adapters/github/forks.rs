//! Branches in a fork, and pull requests in a repository that the account may only read.

use std::process::Command;

use shiftwork_core::ErrorKind::{Auth, Misconfigured};
use shiftwork_core::pull::{CheckState, FeedbackKind, PullRequest};
use shiftwork_core::role::Role;
use shiftwork_lease::PrNumber;
use shiftwork_testkit::github::{ACCOUNT, MEMBER, Merge};
use shiftwork_testkit::memory::held;

use super::{OTHER, Site, id};
use crate::{assert_refused, new_pull};

const FORK: &str = "worker/my-web";
const BRANCH: &str = "task/gh-9";

/// With a commit on [`BRANCH`].
fn add_fork(site: &Site, name: &str) {
    let bare = site._dir.path().join(name.replace('/', "-"));
    let mut clone = Command::new("git");
    clone.args(["clone", "-q", "--bare"]).arg(site._dir.path().join("web.git")).arg(&bare).env_remove("GIT_DIR");
    assert!(clone.status().unwrap().success());
    site.add_fork(name, &bare);
    site.push_to_fork(name, BRANCH, "a.txt", name);
}

fn use_fork(site: &mut Site, name: &str) {
    site.restart(|cx| cx.config.github.fork = Some(name.into()));
}

fn contributor() -> Site {
    let mut site = Site::with_code();
    add_fork(&site, FORK);
    site.set(|it| _ = it.writers.remove(ACCOUNT));
    use_fork(&mut site, FORK);
    site
}

fn open(site: &Site) -> PullRequest {
    site.forge.open(&held(&id(9)), &new_pull()).unwrap()
}

fn read(site: &Site, number: u64) -> PullRequest {
    site.forge.refresh(&[PrNumber(number)]).unwrap();
    site.forge.snapshot(PrNumber(number)).unwrap().unwrap()
}

#[test]
fn a_branch_of_the_same_name_anywhere_else_is_never_ours() {
    let site = contributor();
    site.forge.preflight().unwrap();
    site.push(BRANCH, "theirs.txt", "x");
    let mut theirs = vec![(site.member().open_pull("Upstream", "", BRANCH, "main"), "acme")];
    for (fork, owner) in [("stranger/web", "stranger"), ("worker/another", "worker")] {
        add_fork(&site, fork);
        theirs.push((site.person(owner).open_from(fork, BRANCH, "main"), owner));
    }
    for (number, owner) in theirs {
        assert_eq!(read(&site, number).branch, format!("{owner}:{BRANCH}"));
        assert_eq!(site.forge.find(BRANCH).unwrap(), None);
    }
    let ours = open(&site);
    assert_eq!(site.pull(ours.number.0).fork.as_deref(), Some(FORK));
    assert_eq!((ours.branch.as_str(), ours.author.is_us), (BRANCH, true));
    assert_eq!(open(&site).number, ours.number);
    site.forge.refresh(&[]).unwrap();
    assert_eq!(site.forge.find(BRANCH).unwrap().unwrap().number, ours.number);
}

#[test]
fn a_fork_with_the_same_owner_is_told_from_its_upstream() {
    let mut site = Site::with_code();
    add_fork(&site, "acme/web-work");
    site.push(BRANCH, "theirs.txt", "x");
    use_fork(&mut site, "acme/web-work");
    site.set(|it| it.fork_writers = [ACCOUNT.into()].into());
    assert_eq!(site.pull(open(&site).number.0).fork.as_deref(), Some("acme/web-work"));
}

#[test]
fn checks_are_read_upstream_and_what_a_contributor_may_not_do_is_passed_over() {
    let site = contributor();
    let number = open(&site).number;
    site.require_checks(&["test"]);
    site.bot().report_check(number.0, "test", CheckState::Failed, "3 tests failed");
    let pull = read(&site, number.0);
    assert!(pull.checks[0].required);
    assert!(site.forge.check_log(&pull, &pull.checks[0]).unwrap().contains("3 tests failed"));
    assert!(!site.forge.rerun(&held(&id(9)), &pull, &pull.checks).unwrap());
    site.forge.request_review(&held(&id(9)), number, &[MEMBER.into()]).unwrap();
    assert_eq!(site.pull(number.0).review_requests, [""; 0]);
}

#[test]
fn a_maintainer_is_known_by_a_review_or_a_merge_and_nobody_else_is() {
    let site = contributor();
    site.set(|it| {
        it.writers.extend(["merger", "former"].map(String::from));
        it.triagers.insert("triager".into());
        it.fork_writers.insert("partner".into());
    });
    for login in ["merger", "former"] {
        site.push(login, login, "x");
        site.person(login).merge(site.member().open_pull("Earlier", "", login, "main"), Merge::Squash);
    }
    site.set(|it| _ = it.writers.remove("former"));
    let number = open(&site).number.0;
    [MEMBER, "triager", "stranger"].iter().for_each(|it| site.person(it).review(number, FeedbackKind::Comment, "Hm."));
    ["merger", "former", "acme", "partner"].iter().for_each(|login| _ = site.person(login).comment(number, "Hm."));
    let members = read(&site, number).feedback.into_iter().filter(|piece| piece.author.member);
    assert_eq!(members.map(|piece| piece.author.name).collect::<Vec<_>>(), [MEMBER, "merger", "acme", "partner"]);
}

#[test]
fn a_set_up_that_cannot_send_pull_requests_is_refused() {
    let mut site = contributor();
    site.set(|it| it.collaborators_only = true);
    assert_refused(site.forge.preflight(), Auth, "only collaborators");
    site.set(|it| it.collaborators_only = false);
    site.deny("pull_requests");
    assert_refused(site.forge.preflight(), Auth, "use a classic token");
    add_fork(&site, "stranger/web");
    site.member().at(OTHER).file("Elsewhere", "", &[]);
    for (fork, kind, words) in [
        ("stranger/web", Auth, "may not write to stranger/web"),
        (OTHER, Misconfigured, "is not a fork of acme/web"),
        ("worker/none", Misconfigured, "Check `github.fork`"),
    ] {
        use_fork(&mut site, fork);
        assert_refused(site.forge.preflight(), kind, words);
    }
}

#[test]
fn the_upstreams_issues_take_the_triage_role_and_the_forks_own_do_not() {
    let mut site = contributor();
    assert_refused(site.tracker.preflight(&[]), Auth, "Ask for the Triage role");
    site.set(|it| _ = it.triagers.insert(ACCOUNT.into()));
    site.tracker.preflight(&Role::WORKING).unwrap();
    site.set(|it| it.triagers.clear());
    site.restart(|cx| cx.config.github.queue_repo = Some(FORK.into()));
    site.tracker.preflight(&[]).unwrap();
}
