//! Merging, where Gitea has ways of its own.

use serde_json::json;
use shiftwork_core::config::MergeMethod;
use shiftwork_core::pull::MergeOutcome::{Merged, Refused};
use shiftwork_core::pull::{MergeOutcome, NewMerge, PullRequest};
use shiftwork_core::role::Role;
use shiftwork_lease::{Oid, PrNumber};
use shiftwork_testkit::gitea::{Who, eventually};
use shiftwork_testkit::memory::held;

use super::Setting;
use crate::gitea::id;

fn read(setting: &Setting, number: u64) -> PullRequest {
    setting.forge.snapshot(PrNumber(number)).unwrap().unwrap()
}

fn opened() -> (Setting, PullRequest) {
    let setting = Setting::bare();
    setting.project.commit("task/a", "notes.txt", "one\n");
    let pull = read(&setting, setting.project.open_pull(Who::Bot, "Add notes", "", "task/a"));
    (setting, pull)
}

fn squash(setting: &Setting, pull: &PullRequest) -> MergeOutcome {
    let onto = Oid::new(setting.project.tip("main").unwrap());
    let merge = NewMerge { method: MergeMethod::Squash, onto, message: String::new() };
    setting.forge.merge(&held(&id(1)), pull, &merge).unwrap()
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_merge_right_after_a_push_records_that_head_and_keeps_the_branch_whatever_the_default() {
    let (setting, pull) = opened();
    setting.project.configure(json!({"has_pull_requests": true, "default_delete_branch_after_merge": true}));
    let head = Oid::new(setting.project.commit("task/a", "second.txt", "second\n"));
    assert_eq!(squash(&setting, &PullRequest { head: head.clone(), ..pull }), Merged);
    assert_eq!(read(&setting, 1).head, head);
    assert!(setting.project.has_branch("task/a"));
}

#[test]
#[ignore = "interop: needs Gitea"]
fn each_lasting_obstacle_is_a_refusal_that_names_it() {
    let (setting, pull) = opened();
    let project = &setting.project;
    let assert_refused = |pull: &PullRequest, words: &str| {
        let outcome = squash(&setting, pull);
        assert!(matches!(&outcome, Refused(reason) if reason.contains(words)), "{outcome:?}");
    };
    let blocker = project.file(Who::Colleague, "Goes first", "", &[]);
    project.depend(1, project, blocker);
    assert_refused(&pull, "depends on");
    project.close(blocker);
    project.configure(json!({"has_pull_requests": true, "allow_squash_merge": false}));
    assert_refused(&pull, "merge style");
    project.commit("main", "notes.txt", "theirs\n");
    let conflicting = eventually("it conflicts", || Some(read(&setting, 1)).filter(|pull| pull.conflicts));
    assert_refused(&conflicting, "conflicts with `main`");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn dropping_takes_the_projects_own_label_and_leaves_none_on_an_issue_that_stays_open() {
    let setting = Setting::new();
    let project = &setting.project;
    ["Reviewed/Duplicate", "Reviewed/Won't Fix"].into_iter().for_each(|name| project.define_label(name));
    let [waiting, blocker] = ["Waits", "Goes first"].map(|title| project.file(Who::Colleague, title, "", &[]));
    project.depend(waiting, project, blocker);
    let close = |number| setting.tracker.close_as_dropped(&held(&id(number)), &id(number), "");
    assert!(close(waiting).unwrap_err().message.contains("open dependencies"));
    assert!(project.labels_of(waiting).is_empty());
    close(blocker).unwrap();
    assert_eq!(project.labels_of(blocker), ["Reviewed/Won't Fix"]);
    assert_eq!(setting.tracker.get(&id(blocker)).unwrap().unwrap().role, Role::Dropped);
}
