use shiftwork_core::item::Person;
use shiftwork_core::job::{FeedbackReply, WorkAnswer};
use shiftwork_core::pull::PullState::{self, Closed, Merged, Open};
use shiftwork_core::pull::{Feedback, PullRequest};
use shiftwork_core::role::Role::Claimed;
use shiftwork_core::rules::review::{self, Assessment};
use shiftwork_core::rules::{Step, Verdict};
use shiftwork_lease::footer::Footer;
use shiftwork_lease::ledger::Round;
use shiftwork_lease::{Event, Phase, PrNumber};

use crate::case::*;

fn in_review(change: impl FnOnce(&mut PullRequest)) -> Case {
    let case = item(Claimed).parked(Phase::AwaitingReview).pull(Open, change);
    case.with(|case| case.config.review.bots = vec!["linter".into()])
}

fn bot() -> Person {
    Person { name: "linter[bot]".into(), bot: true, ..Person::default() }
}

impl Case {
    fn assessed(&self) -> Assessment {
        self.apply(|facts, policy| review::assess(facts.pull().unwrap().unwrap(), self.ledger_summary(), policy))
    }

    fn after_round(self, key: &str, bots_only: bool) -> Self {
        let round = Round { key: key.into(), bots_only, replies: vec![], resolves: false };
        self.finished(Some(round)).event(Event::Delivered { pr: PrNumber(7), handled: vec![] })
    }

    fn after_rounds(self, count: u32, bots_only: bool) -> Self {
        (0..count).fold(self, |case, key| case.after_round(&key.to_string(), bots_only))
    }
}

#[test]
fn rounds_are_limited_and_those_with_bots_alone_more_so() {
    let from = |author| in_review(|pull| pull.feedback = vec![feedback(author, 1)]);
    let red_too = in_review(|pull| (pull.feedback, pull.checks) = (vec![feedback(bot(), 1)], vec![red()]));
    check([
        ("the fifth", from(member()).after_rounds(4, true), "respond NEEDS-RESPONSE"),
        ("the sixth", from(member()).after_rounds(5, false), "block Limit"),
        ("a bot's second", from(bot()).after_rounds(1, true), "respond NEEDS-RESPONSE"),
        ("its third", from(bot()).after_rounds(2, true), "in-review"),
        ("a person, after a bot's last", from(member()).after_rounds(2, true), "respond NEEDS-RESPONSE"),
        ("after rounds with people", from(bot()).after_rounds(2, false), "respond NEEDS-RESPONSE"),
        ("with a failed check", red_too.after_rounds(2, true), "respond CI-FAILED"),
        ("a clean merge is no round", in_review(is_due_an_update).after_rounds(5, false), "respond BEHIND"),
    ]);
}

#[test]
fn the_same_trouble_gets_one_attempt() {
    for (case, said) in [
        (in_review(|pull| pull.checks = vec![red()]), "fails test"),
        (in_review(|pull| pull.conflicts = true), "conflicts"),
    ] {
        let key = case.assessed().key;
        let verdict = case.after_round(&key, false).verdict();
        assert!(matches!(&verdict, Verdict::Do(Step::Block(block)) if block.reason.contains(said)), "{verdict:?}");
    }
}

#[test]
fn comments_are_answered_as_soon_as_they_have_been_quiet_for_long_enough() {
    let case = in_review(|pull| pull.feedback = vec![feedback(member(), 1)]);
    assert_eq!(
        case.with(|case| case.facts.now = hours_ago(1) + case.config.review.quiet.0).summary(),
        "respond NEEDS-RESPONSE"
    );
}

#[test]
fn each_thread_gets_one_reply_which_is_never_taken_for_feedback() {
    let piece = |id: &str, thread: Option<&str>| Feedback {
        id: id.into(),
        thread: thread.map(String::from),
        ..feedback(member(), 1)
    };
    let case = in_review(|pull| pull.feedback = vec![piece("1", Some("a")), piece("2", None), piece("3", Some("a"))]);
    let answer = WorkAnswer {
        replies: Some(vec![FeedbackReply { id: "3".into(), text: "Yes.".into() }]),
        ..WorkAnswer::default()
    };
    let replies = case.assessed().round(&answer, "Done.").replies;
    let replies: Vec<_> = replies.iter().map(|reply| (reply.to.join(" "), &*reply.text)).collect();
    assert_eq!(replies, [("1 3".into(), "Done.\n\nYes."), ("2".into(), "Done.")]);
    let reply = Feedback { body: review::tagged_reply("Done.", "tag"), ..feedback(us(), 1) };
    assert_eq!(in_review(|pull| pull.feedback = vec![reply]).summary(), "in-review");
}

#[test]
fn a_pull_request_is_adopted_only_if_it_is_current_trusted_and_on_a_branch_of_its_own() {
    let adopted = |state: PullState, change: fn(&mut PullRequest)| {
        let case = item(Claimed).pull(state, change);
        case.apply(|facts, policy| review::is_adoptable(facts.pull().unwrap().unwrap(), Some(hours_ago(100)), policy))
    };
    assert!(adopted(Open, |_| ()));
    assert!(adopted(Merged, |_| ()));
    assert!(!adopted(Closed, |_| ()));
    assert!(!adopted(Merged, |pull| pull.updated = hours_ago(101)));
    assert!(!adopted(Open, |pull| pull.author = stranger()));
    assert!(!adopted(Open, |pull| pull.branch = "fork:task/T-1".into()));
    assert!(!adopted(Open, |pull| pull.branch = "main".into()));
}

#[test]
fn a_copied_footer_binds_no_other_pull_request() {
    let is_bound = |change: fn(&mut PullRequest)| {
        let facts = in_review(change).facts;
        let lease = &facts.lease.as_ref().unwrap().lease;
        review::check_binding(facts.pull().unwrap().unwrap(), &Footer::of(lease), lease).is_ok()
    };
    assert!(is_bound(|_| ()));
    assert!(!is_bound(|pull| pull.number = PrNumber(8)));
    assert!(!is_bound(|pull| pull.branch = "other".into()));
}

#[test]
fn a_reply_carries_its_tag_and_a_quotation_of_it_does_not() {
    let reply = review::tagged_reply("Renamed.\n", "abc");
    assert!(reply.starts_with("Renamed.\n\n<!--"));
    assert_eq!(review::reply_tag(&reply), Some("abc"));
    assert_eq!(review::reply_tag(&reply.replace('\n', "\n> ")), None);
}

#[test]
fn a_forge_that_does_not_show_a_push_is_waited_for_only_so_long() {
    let lagging = |hours| {
        in_review(|pull| pull.checks = vec![red()]).with(|case| {
            let oid = shiftwork_lease::Oid::new("newer");
            case.facts.branch = Some(shiftwork_lease::Tip { name: "task/T-1".into(), oid, at: hours_ago(hours) });
        })
    };
    check([("just pushed", lagging(0), "settling"), ("an hour ago", lagging(1), "respond CI-FAILED")]);
}
