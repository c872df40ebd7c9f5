//! Approvals, reviewers, threads and forks.

use serde_json::json;
use shiftwork_core::pull::{FeedbackKind, NewPull};
use shiftwork_lease::PrNumber;
use shiftwork_testkit::gitlab::{ACCOUNT, DEVELOPER, MEMBER, PROJECT, Tier};

use super::{BRANCH, MINUTE, Site, held};

#[test]
fn an_approval_that_outlasts_a_push_stays_one_of_the_old_commit() {
    for dates_approvals in [true, false] {
        let site = Site::with_code();
        site.set(|settings| settings.dates_approvals = dates_approvals);
        site.open_from(BRANCH);
        let approved = site.push(BRANCH, "a.txt", "seen");
        site.clock.advance(MINUTE);
        site.member().approve(1);
        let later = site.push(BRANCH, "a.txt", "unseen");
        let approval = site.pull(1).feedback.remove(0);
        assert_eq!(
            (approval.kind, approval.resolved, approval.commit),
            (FeedbackKind::Approval, false, Some(approved))
        );
        site.clock.advance(MINUTE);
        site.member().approve(1);
        assert_eq!(site.pull(1).feedback.pop().unwrap().commit, Some(later));
    }
}

#[test]
fn an_approval_with_no_exact_time_is_not_taken_for_one_of_a_push_just_before_its_note() {
    let site = Site::with_code();
    site.set(|settings| settings.dates_approvals = false);
    let first = site.open_from(BRANCH).head;
    site.clock.advance(MINUTE);
    site.push(BRANCH, "a.txt", "perhaps unseen");
    site.member().approve(1);
    assert_eq!(site.pull(1).feedback[0].commit, Some(first));
}

#[test]
fn a_comment_cannot_pass_for_an_approval() {
    let site = Site::with_code();
    site.open_from(BRANCH);
    site.member().remark(1, "approved this merge request");
    assert_eq!(site.pull(1).feedback[0].kind, FeedbackKind::Comment);
}

#[test]
fn a_reviews_summary_keeps_its_id_and_takes_nobody_elses_words() {
    let site = Site::with_code();
    site.open_from(BRANCH);
    site.member().remark(1, "Rename it.");
    site.person(DEVELOPER).remark(1, "Unrelated.");
    let before = site.pull(1).feedback.remove(0).id;
    site.member().request_changes(1);
    let feedback = site.pull(1).feedback;
    let read = Vec::from_iter(feedback.iter().map(|piece| (piece.kind, piece.body.as_str())));
    assert_eq!(read, [(FeedbackKind::ChangesRequested, "Rename it."), (FeedbackKind::Comment, "Unrelated.")]);
    assert_eq!(feedback[0].id, before);
}

#[test]
fn an_internal_note_is_feedback_only_in_a_private_project() {
    for (visibility, count) in [("private", 1), ("public", 0)] {
        let site = Site::with_code();
        site.configure(json!({"visibility": visibility}));
        site.open_from(BRANCH);
        site.member().on_merge_request("POST", 1, "notes", json!({"body": "Between us.", "internal": true}));
        assert_eq!(site.pull(1).feedback.len(), count);
    }
}

#[test]
fn a_thread_is_resolved_and_a_deleted_one_is_answered_on_the_merge_request() {
    let site = Site::with_code();
    site.open_from(BRANCH);
    site.member().comment_on_line(1, "a.txt", 1, "Stays.");
    site.member().comment_on_line(1, "a.txt", 2, "Goes.");
    let feedback = site.pull(1).feedback;
    site.member().on_merge_request("DELETE", 1, &format!("notes/{}", feedback[1].id), json!({}));
    for piece in &feedback {
        site.forge.reply(&held(), PrNumber(1), Some(piece), "Mended.").unwrap();
        site.forge.resolve(&held(), PrNumber(1), piece).unwrap();
    }
    let read = Vec::from_iter(site.pull(1).feedback.into_iter().map(|piece| (piece.thread.is_some(), piece.resolved)));
    assert_eq!(read, [(true, true), (true, true), (false, false)]);
}

#[test]
fn the_free_tier_takes_one_reviewer_and_whoever_is_one_is_asked_again_with_no_comment() {
    for (tier, refused) in
        [(Tier::Free, &["nobody", "acme/team", DEVELOPER][..]), (Tier::Premium, &["nobody", "acme/team"])]
    {
        let site = Site::with_code().on(tier);
        site.open_from(BRANCH);
        let ask = |names: &[&str]| {
            site.forge
                .request_review(&held(), PrNumber(1), &Vec::from_iter(names.iter().map(|it| it.to_string())))
                .unwrap()
        };
        assert_eq!(ask(&["nobody", "acme/team", ACCOUNT, "@Colleague", DEVELOPER]), refused);
        assert_eq!(site.quick_actions(), [""; 0]);
        assert_eq!(ask(&[MEMBER]), [""; 0]);
        assert_eq!(site.quick_actions(), ["worker: /request_review @colleague"]);
        assert_eq!(site.pull(1).feedback, []);
    }
}

#[test]
fn a_contributor_sends_merge_requests_from_a_fork() {
    let mut site = Site::with_code();
    site.configure(json!({"visibility": "public"}));
    site.set_role(PROJECT, ACCOUNT, 0);
    site.fork("worker/web");
    site.push(BRANCH, "theirs.txt", "theirs");
    site.member().open(BRANCH, "");
    site.restart(|cx| cx.config.gitlab.fork = Some("worker/web".into()));
    site.forge.preflight().unwrap();
    let head = site.push_to("worker/web", BRANCH, "ours.txt", "ours");
    let pull = site.forge.open(&held(), &NewPull { branch: BRANCH.into(), ..crate::new_pull() }).unwrap();
    assert_eq!((pull.number.0, pull.branch.as_str(), pull.head), (2, BRANCH, head));
    assert_eq!(site.pull(1).branch, format!("{MEMBER}:{BRANCH}"));
    site.push("main", "ours.txt", "another");
    site.forge.open_pulls().unwrap();
    assert!(site.pull(2).conflicts);
}
