use shiftwork_core::item::Person;
use shiftwork_core::pull::OpenPull;
use shiftwork_core::pull::PullState::Open;
use shiftwork_core::role::Role::{self, Blocked, Claimed, Ready};
use shiftwork_core::rules::landing::Landing;
use shiftwork_core::rules::{Environment, ownership};
use shiftwork_lease::ledger::Revert;
use shiftwork_lease::{Event, Oid, Phase, PrNumber};

use crate::case::*;

fn open_pull(author: Person, title: &str, body: &str, branch: &str) -> OpenPull {
    OpenPull { number: PrNumber(9), url: None, title: title.into(), body: body.into(), author, branch: branch.into() }
}

impl Case {
    fn beside(self, pull: OpenPull) -> Self {
        self.with(|case| {
            let names_it = case.apply(|facts, policy| {
                let keys = ownership::keys_of_item(facts, policy).unwrap();
                ownership::keys_of_pull(&pull, policy).iter().any(|key| keys.contains(key))
            });
            case.facts.open_pulls = Some(Vec::from_iter(names_it.then_some(pull)));
        })
    }

    fn adopting(self) -> Self {
        self.with(|case| case.config.intake.repair.adopt_assigned = true)
    }

    fn assigned(self, name: &str) -> Self {
        self.with(|case| case.item().assignees = vec![name.into()])
    }

    fn landed(self, role: &str, reached: Option<&str>, revert: Option<Revert>) -> Self {
        let reached = reached.map(|role| Environment { branch: "main".into(), role: role.into() });
        let landing = Landing { pr: PrNumber(7), role: Some(role.into()), reached, revert, reopened_file: true };
        self.with(|case| case.facts.landing = Some(Some(landing.into())))
    }
}

fn revert() -> Revert {
    Revert { item: "B-0".parse().unwrap(), branch: "main".into(), commit: Oid::new("0123456789") }
}

#[test]
fn what_another_account_put_in_progress_or_opened_is_theirs() {
    let theirs = || item(Claimed).moved(member(), 100);
    let with_their_pull = || item(Claimed).pull(Open, |pull| (pull.author, pull.branch) = (member(), "fix".into()));
    let listed = |case: Case| case.with(|case| case.config.fleet.accounts = vec!["Colleague".into()]);
    let at_once = theirs().with(|case| case.config.intake.repair.stale_after.0 = std::time::Duration::ZERO);
    check([
        ("put in progress", theirs(), "not-ours"),
        ("with stale_after=0", at_once, "not-ours"),
        ("and assigned to us", theirs().assigned("worker"), "work Stalled"),
        ("with adopt_assigned", theirs().adopting(), "work Stalled"),
        ("by an account of the fleet", listed(theirs()), "work Stalled"),
        ("our label, and their pull request", with_their_pull(), "not-ours"),
        ("that, with adopt_assigned", with_their_pull().adopting(), "work Stalled"),
        ("that, by an account of the fleet", listed(with_their_pull()), "work Stalled"),
        ("a task file has no accounts", theirs().in_files(), "work Stalled"),
    ]);
}

#[test]
fn an_item_gets_no_pull_request_beside_a_colleagues() {
    let fixes = || open_pull(member(), "Retry", "Fixes T-1.", "retry");
    let ready = |pull| item(Ready).beside(pull);
    let overruled = Event::Overruled { pulls: vec![PrNumber(9)], reverts: vec![] };
    let footer = "<!-- sdlc-lease: task=T-1 lease=old -->";
    check([
        ("a closing keyword", ready(fixes()), "not-ours"),
        ("with adopt_assigned", ready(fixes()).adopting(), "not-ours"),
        ("the id in its title", ready(open_pull(member(), "[t-1] Retry", "", "retry")), "not-ours"),
        ("the id in its branch", ready(open_pull(member(), "Retry", "", "ann/T-1-retry")), "not-ours"),
        ("on the item's own branch", ready(open_pull(member(), "Retry", "", "task/T-1")), "not-ours"),
        ("from a member's fork", ready(open_pull(member(), "Retry", "Closes T-1", "ann:main")), "not-ours"),
        ("a person on our account", ready(open_pull(us(), "Retry", "Closes T-1", "retry")), "not-ours"),
        ("a stranger's", ready(open_pull(stranger(), "T-1", "Fixes T-1", "stranger:main")), "work Ready"),
        ("a longer id", ready(open_pull(member(), "T-12", "Fixes T-10", "T-1.1")), "work Ready"),
        ("a mere mention", ready(open_pull(member(), "Retry", "T-1 comes later.", "retry")), "work Ready"),
        ("another machine's", ready(open_pull(member(), "Retry", footer, "task/T-1")), "work Ready"),
        ("its blockers are cleared", item(Blocked).blocker(Ok(Role::Closed)).beside(fixes()), "not-ours"),
        ("a takeover", item(Claimed).lease(Phase::Working, EXPIRED).beside(fixes()), "not-ours"),
        ("overruled", item(Claimed).lease(Phase::Working, EXPIRED).beside(fixes()).event(overruled), "work TakeOver"),
    ]);
}

#[test]
fn whoever_is_assigned_after_work_began_has_the_item() {
    let stopped = || item(Claimed).lease(Phase::Working, EXPIRED).assigned("ann");
    let parked = || item(Claimed).parked(Phase::Blocked).assigned("ann");
    let in_review = |feedback| item(Claimed).parked(Phase::AwaitingReview).pull(Open, |pull| pull.feedback = feedback);
    let asked = || in_review(vec![feedback(member(), 1)]);
    check([
        ("its holder has stopped", stopped(), "park"),
        ("parked", parked(), "taken"),
        ("a task file", parked().in_files(), "taken"),
        ("handed back", parked().retried(false), "work Freed"),
        ("assigned to us", item(Claimed).lease(Phase::Working, EXPIRED).assigned("worker"), "work TakeOver"),
        ("stalled, with adopt_assigned", parked().adopting(), "work Stalled"),
        ("in review", asked().assigned("ann"), "taken"),
        ("in review, with adopt_assigned", asked().assigned("ann").adopting(), "respond NEEDS-RESPONSE"),
        ("with nothing to answer", in_review(vec![]).assigned("ann"), "in-review"),
    ]);
}

#[test]
fn a_pull_request_whose_footer_was_changed_is_not_answered() {
    let with_body = |body: &str| {
        let case = item(Claimed).parked(Phase::AwaitingReview);
        case.pull(Open, |pull| (pull.body, pull.feedback) = (body.into(), vec![feedback(member(), 1)]))
    };
    check([
        ("deleted", with_body("Text."), "unbound"),
        ("another lease", with_body("<!-- sdlc-lease: task=T-1 lease=other -->"), "unbound"),
        ("another task", with_body("<!-- sdlc-lease: task=T-2 lease=life -->"), "unbound"),
        (
            "with text after it",
            with_body("<!-- sdlc-lease: task=T-1 lease=life -->\r\nMore."),
            "respond NEEDS-RESPONSE",
        ),
    ]);
}

#[test]
fn a_merged_item_follows_its_change() {
    let [dev, staging, done] = ["status:on-dev", "status:on-stg", "status:done"];
    let on = |role: &str| item(Role::Done(role.into()));
    let opted_out = on(dev).landed(dev, Some(done), None).with(|case| case.item().labels = vec!["human-needed".into()]);
    check([
        ("not yet further", on(dev).landed(dev, None, None), "done"),
        ("on staging", on(dev).landed(dev, Some(staging), None), "promote"),
        ("a person moved it back", on(dev).landed(staging, Some(staging), None), "done"),
        ("a person moved it on", on(staging).landed(dev, Some(dev), None), "done"),
        ("cut short before the close", on(done).landed(dev, Some(done), None), "promote"),
        ("reopened", on(done).landed(done, Some(done), None), "reopened"),
        ("reverted on the way", on(dev).landed(dev, Some(done), Some(revert())), "reverted"),
        ("opted out", opted_out, "done"),
        ("never ours", on(done), "done"),
        ("a revert made its task file ready", item(Ready).in_files().landed(done, None, Some(revert())), "reverted"),
        ("a person made it ready", item(Ready).landed(done, None, Some(revert())), "work Ready"),
    ]);
}

#[test]
fn nothing_is_built_on_a_reverted_blocker_until_a_person_says_so() {
    let reverted = |case: Case| {
        case.blocker(Ok(Role::Closed)).with(|case| case.facts.blockers.as_mut().unwrap().reverts = vec![revert()])
    };
    let freed = || reverted(item(Ready).parked(Phase::Blocked).retried(false));
    check([
        ("ready", reverted(item(Ready)), "waiting"),
        ("freed for another reason", freed(), "waiting"),
        ("overruled", freed().event(Event::Overruled { pulls: vec![], reverts: vec![revert().commit] }), "work Freed"),
    ]);
}
