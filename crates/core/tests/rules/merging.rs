use shiftwork_core::config::{MergeMethod, MergeWhen};
use shiftwork_core::item::Person;
use shiftwork_core::pull::PullState::{Merged, Open};
use shiftwork_core::pull::{Check, CheckState, Feedback, FeedbackKind, PullRequest};
use shiftwork_core::role::Role::{self, Claimed, Ready};
use shiftwork_core::rules::merge::{self, History};
use shiftwork_core::rules::stack::{OpenParent, ParentState, PossibleParent};
use shiftwork_core::wording;
use shiftwork_lease::ledger::Parent;
use shiftwork_lease::{Event, Oid, Phase, PrNumber};

use crate::case::*;

fn under_rule(change: impl FnOnce(&mut PullRequest)) -> Case {
    let case = item(Claimed).parked(Phase::AwaitingReview).with(|case| case.config.merge.when = MergeWhen::Approved);
    case.pull(Open, change)
}

fn approved_by(review: Feedback) -> Case {
    under_rule(|pull| pull.feedback = vec![review])
}

fn approved(change: impl FnOnce(&mut PullRequest)) -> Case {
    under_rule(|pull| {
        pull.feedback = vec![approval(member())];
        change(pull);
    })
}

fn parent(item: &str) -> Parent {
    Parent { item: item.parse().unwrap(), branch: format!("task/{item}"), pr: PrNumber(3) }
}

fn open(item: &str, below: &[&str]) -> OpenParent {
    OpenParent { parent: parent(item), tip: Oid::new("tip"), below: below.iter().map(|item| parent(item)).collect() }
}

#[test]
fn the_rule_merges_only_what_a_trusted_person_approved_as_it_is() {
    let older = Feedback { commit: Some(Oid::new("older")), ..approval(member()) };
    let objection = Feedback { kind: FeedbackKind::ChangesRequested, ..feedback(Person::member("other"), 1) };
    let adopted = Event::Adopted { from: member().name };
    let pending = Check { state: CheckState::Pending, ..red() };
    check([
        ("approved", approved(|_| ()), "merge"),
        ("with no rule", approved(|_| ()).with(|case| case.config.merge.when = MergeWhen::Never), "in-review"),
        ("not approved", under_rule(|_| ()), "in-review"),
        ("by a stranger", approved_by(approval(stranger())), "in-review"),
        ("by a bot", approved_by(approval(Person { bot: true, ..member() })), "in-review"),
        ("by Shiftwork's account", approved_by(approval(us())), "in-review"),
        ("of an older diff", approved_by(older), "in-review"),
        ("dismissed", approved_by(Feedback { resolved: true, ..approval(member()) }), "in-review"),
        ("another objects", approved(|pull| pull.feedback.push(objection)), "respond NEEDS-RESPONSE"),
        ("a check fails", approved(|pull| pull.checks = vec![red()]), "respond CI-FAILED"),
        ("a check never ends", approved(|pull| pull.checks = vec![pending]), "in-review"),
        ("a draft", approved(|pull| pull.draft = true), "in-review"),
        ("the base wants another approval", approved(|pull| pull.needs_approval = true), "in-review"),
        ("a colleague opened it", approved(|pull| pull.author = member()).event(adopted), "in-review"),
        ("its blocker was reopened", approved(|_| ()).blocker(Ok(Ready)), "waiting"),
        ("behind", approved(|pull| pull.behind = true), "respond BEHIND"),
        ("another is next", approved(|_| ()).with(|case| case.facts.next_to_land = Some(Some(PrNumber(3)))), "merging"),
        ("behind, and not approved", under_rule(|pull| pull.behind = true), "in-review"),
    ]);
}

#[test]
fn an_item_stacks_on_one_open_pull_request_that_has_all_that_it_waits_for() {
    let offered = |open: OpenParent, base: &str, has: &[&str]| {
        let has = has.iter().map(|id| id.parse().unwrap()).collect();
        let possible = PossibleParent { open, base: base.into(), has };
        item(Ready).blocker(Ok(Claimed)).with(|case| {
            case.config.stack.depth = 2;
            case.facts.possible_parents = Some(vec![possible]);
        })
    };
    let plain = || offered(open("B-0", &[]), "main", &[]);
    check([
        ("one blocker", plain(), "work Ready"),
        ("stacks are off", plain().with(|case| case.config.stack.depth = 0), "waiting"),
        ("from a fork", plain().with(|case| case.config.upstream = Some("upstream".into())), "waiting"),
        ("another base", offered(open("B-0", &[]), "dev", &[]), "waiting"),
        ("at the depth", offered(open("B-0", &["X-1"]), "main", &[]), "work Ready"),
        ("past it", offered(open("B-0", &["X-1", "X-2"]), "main", &[]), "waiting"),
        ("an unrelated blocker", plain().blocker(Ok(Claimed)), "waiting"),
        ("one further down", offered(open("B-0", &["B-1"]), "main", &[]).blocker(Ok(Claimed)), "work Ready"),
        ("a finished one that it lacks", plain().blocker(Ok(Role::Closed)), "waiting"),
        ("one that it has", offered(open("B-0", &[]), "main", &["B-1"]).blocker(Ok(Role::Closed)), "work Ready"),
        ("an unreadable one", plain().blocker(Err("it is private")), "waiting"),
    ]);
}

#[test]
fn a_stacked_pull_request_is_neither_merged_nor_done_before_its_parent() {
    let on = |case: Case, parent: ParentState| case.with(|case| case.facts.parent = Some(Some(parent.into())));
    let in_parent = || item(Claimed).parked(Phase::AwaitingReview).pull(Merged, |pull| pull.base = "task/B-0".into());
    check([
        ("its parent was closed", on(approved(|_| ()), ParentState::Closed(parent("B-0"))), "waiting"),
        ("merged into an open parent", on(in_parent(), ParentState::Open(open("B-0", &[]))), "waiting"),
    ]);
}

#[test]
fn a_method_that_would_bring_foreign_commits_or_another_tree_gives_way_to_a_squash() {
    use MergeMethod::{Merge, Rebase, Squash};
    let used = |wanted, has_foreign_commits, rebases_faithfully| {
        merge::method(wanted, History { has_foreign_commits, rebases_faithfully }).0
    };
    assert_eq!([used(Merge, false, false), used(Merge, true, true)], [Merge, Squash]);
    assert_eq!([used(Rebase, true, true), used(Rebase, false, false)], [Rebase, Squash]);
}

#[test]
fn the_line_on_the_stack_is_replaced_and_leaves_no_trace() {
    let body = "What it does.\n\n<!-- sdlc-lease: task=T-1 lease=life -->";
    let first = wording::with_stack(body, &wording::place_in_stack(&[PrNumber(1)], &[]));
    let second = wording::with_stack(&first, &wording::place_in_stack(&[], &[PrNumber(3)]));
    assert_eq!(wording::stack_of(&second), Some("1 of 2. Built on it: pull request #3."));
    assert_eq!(wording::with_stack(&second, ""), body);
    assert_eq!(wording::squash_message(&second), "What it does.");
}
