//! Roles, priorities and queues, as trackers and people spell them.

use serde_json::json;
use shiftwork_core::Config;
use shiftwork_core::config::{ForgeKind, Layer, Loaded, SourceKind, TrackerKind};
use shiftwork_core::item::Priority;
use shiftwork_core::queue::{IntakeMode, Queue};
use shiftwork_core::remote::Hosted;
use shiftwork_core::role::Role::{self, Blocked, Claimed, Mixed, Ready, Review};
use shiftwork_core::role::{Done, RoleNames, same_name};

#[test]
fn review_counts_as_claimed_and_need_not_exist() {
    let names = RoleNames { review: Some("Review".into()), ..RoleNames::default() };
    assert_eq!((names.role_of(&["status:in-progress", "review"]), names.name(&Review)), (Review, Some("Review")));
    assert_eq!([Review, Ready].map(|role| role.is_claimed()), [true, false]);
    assert_eq!(Vec::from_iter(names.required(&[Ready, Review])), ["status:ready"]);
}

#[test]
fn an_item_is_listed_under_its_role_and_a_mixed_one_under_either() {
    let done = |name: &str| Role::Done(name.into());
    let asked = [Ready, Claimed, Blocked, done("on dev")];
    let listed = |role: Role| asked.clone().map(|asked| u8::from(role.is_among(&[asked])));
    assert_eq!([Ready, Mixed, done("On Dev")].map(listed), [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 1]]);
}

#[test]
fn stages_run_from_dev_to_production_whatever_lies_between() {
    let stages = [("acceptance", "b"), ("dev", "a"), ("production", "d"), ("uat", "c")];
    let done = Done::ByEnvironment(stages.map(|(env, name)| (env.into(), name.into())).into());
    assert_eq!(done.names(), ["a", "b", "c", "d"]);
}

#[test]
fn linears_own_states_are_the_roles_once_one_is_named() {
    let mut linear = Config::default().linear;
    assert_eq!(linear.names().review.as_deref(), Some("status:code-review"));
    linear.workflow.ready = Some("Next".into());
    assert_eq!((linear.names().ready, linear.names().claimed), ("Next".into(), "In Progress".into()));
}

#[test]
fn the_most_urgent_label_gives_the_priority() {
    let of = |labels: [&str; 2]| Priority::from_labels(&labels.map(String::from));
    assert_eq!([of(["P1", "priority: low"]), of(["p4", "phigh"])], [Priority::High, Priority::Lowest]);
}

#[test]
fn a_priority_is_read_in_each_trackers_words() {
    let read = ["Critical", "P1", " normal ", "3", "trivial"].map(|word| word.parse().map(Priority::as_str).unwrap());
    assert_eq!(read, ["urgent", "high", "medium", "low", "lowest"]);
}

#[test]
fn names_compare_without_case_in_any_script() {
    let pairs = [("PRÊT", "prêt"), ("Prêt", "prét"), ("\u{212a}", "k")];
    assert_eq!(pairs.map(|(a, b)| same_name(a, b)), [true, false, true]);
}

#[test]
fn ready_beside_claimed_is_neither_and_a_stage_goes_by_its_own_name() {
    let names = RoleNames::default();
    assert_eq!(names.role_of(&["status:ready", "status:in-progress"]), Mixed);
    assert_eq!(names.name(&Role::Done("On Dev".into())), Some("On Dev"));
}

#[test]
fn a_named_queue_becomes_the_tracker_or_the_source() {
    let mut config = Config::default();
    config.github.repo = Some("code".into());
    let applied = |layers: Option<Vec<Layer>>| Loaded::from_layers(&layers.unwrap()).unwrap().config;
    let queue = |kind| Queue::Hub(kind, Some("acme/plans".into()));
    let gitea = applied(queue(TrackerKind::Gitea).as_tracker(&config));
    assert_eq!(
        json!([gitea.tracker, gitea.gitea.repo, gitea.gitea.queue_repo]),
        json!(["gitea", "plans", "acme/plans"])
    );
    let github = applied(queue(TrackerKind::GitHub).as_source(&config));
    assert_eq!((github.source, github.github.repo), (Some(SourceKind::GitHub), None));
    assert_eq!(["PRD", "build"].map(str::parse), [Ok(IntakeMode::Prd), Ok(IntakeMode::Build)]);
}

#[test]
fn a_hosts_name_suggests_its_forge() {
    let forge = |host| Hosted::parse(&format!("git@{host}:acme/web")).unwrap().forge();
    assert_eq!(
        ["github.example", "codeberg.org", "git.example"].map(forge),
        [Some(ForgeKind::GitHub), Some(ForgeKind::Gitea), None]
    );
}
