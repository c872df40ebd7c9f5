//! What is particular to GitHub's pull requests.

use shiftwork_core::pull::{CheckState, FeedbackKind, NewPull, PullRequest};
use shiftwork_lease::PrNumber;
use shiftwork_testkit::github::{ACCOUNT, MEMBER};
use shiftwork_testkit::memory::{held, lost};
use shiftwork_testkit::server::Fault;

use super::{Site, id};

pub const PULL: u64 = 1;

pub fn site() -> Site {
    let site = Site::with_code();
    site.push("task/gh-9", "a.txt", "a\n");
    site.member().open_pull("Change", "", "task/gh-9", "main");
    site
}

pub fn read(site: &Site) -> PullRequest {
    site.forge.refresh(&[PrNumber(PULL)]).unwrap();
    site.forge.snapshot(PrNumber(PULL)).unwrap().unwrap()
}

#[test]
fn a_branch_is_behind_only_where_the_base_demands_it() {
    let site = site();
    site.push("main", "b.txt", "b\n");
    assert!(!read(&site).behind);
    site.set(|it| it.strict_base = true);
    assert!(read(&site).behind);
    site.set(|it| it.merge_unknown = true);
    assert!(!read(&site).behind);
    assert!(!read(&site).conflicts);
}

#[test]
fn a_request_for_changes_stands_until_it_is_approved_or_dismissed() {
    let site = site();
    let standing = || read(&site).feedback.into_iter().filter(|it| !it.resolved).map(|it| it.body).collect::<Vec<_>>();
    site.member().review(PULL, FeedbackKind::ChangesRequested, "Not yet");
    site.member().review(PULL, FeedbackKind::Comment, "Remark");
    site.stranger().review(PULL, FeedbackKind::Approval, "Fine by me");
    site.member().draft_review(PULL, "Unsent");
    assert_eq!(standing(), ["Not yet", "Remark", "Fine by me"]);
    site.member().review(PULL, FeedbackKind::Approval, "Good");
    site.member().review(PULL, FeedbackKind::ChangesRequested, "One more");
    assert_eq!(standing(), ["Remark", "Fine by me", "Good", "One more"]);
    site.member().dismiss_reviews(PULL);
    assert_eq!(standing(), ["Remark", "Fine by me", "Good"]);
}

#[test]
fn every_nested_list_is_read_past_its_first_page() {
    let site = site();
    for n in 0..102 {
        site.member().comment(PULL, "Comment");
        site.member().comment_on_line(PULL, "a.txt", 1, "Thread");
        site.bot().report_check(PULL, &format!("job {n}"), CheckState::Passed, "");
    }
    (0..102).for_each(|_| _ = site.member().reply_in_last_thread(PULL, "Reply"));
    let pull = read(&site);
    let count = |text: &str| pull.feedback.iter().filter(|piece| piece.body == text).count();
    assert_eq!((["Comment", "Thread", "Reply"].map(count), pull.checks.len()), ([102; 3], 102));
}

#[test]
fn an_edit_of_an_inline_comment_shows_in_the_next_tick_with_its_editor() {
    let site = site();
    let comment = site.member().comment_on_line(PULL, "a.txt", 1, "First");
    assert!(read(&site).feedback[0].author.member);
    site.bot().edit_comment(comment, "Second");
    let piece = read(&site).feedback.remove(0);
    assert_eq!(piece.body, "Second", "{piece:?}");
    assert!(piece.author.bot, "{piece:?}");
    assert!(!piece.author.member, "{piece:?}");
}

#[test]
fn a_pass_in_one_workflow_does_not_hide_a_failure_in_another() {
    let site = site();
    site.bot().report_check(PULL, "Linux / build", CheckState::Failed, "");
    site.bot().report_check(PULL, "macOS / build", CheckState::Passed, "");
    site.bot().report_status(PULL, "deploy", CheckState::Pending, "Started");
    site.bot().report_status(PULL, "deploy", CheckState::Failed, "No room on the disk");
    let pull = read(&site);
    assert_eq!(pull.failed_checks().map(|check| &check.name).collect::<Vec<_>>(), ["build", "deploy"]);
    assert_eq!(site.forge.check_log(&pull, &pull.checks[2]).unwrap(), "No room on the disk");
}

#[test]
fn a_log_is_cut_to_its_end_and_one_that_has_expired_gives_the_summary() {
    let site = site();
    let log = format!("{}\x1b[31massertion failed", "compiling\n".repeat(50_000));
    site.bot().report_check(PULL, "test", CheckState::Failed, &log);
    let pull = read(&site);
    let log = site.forge.check_log(&pull, &pull.checks[0]).unwrap();
    assert!(log.len() < 17_000);
    assert!(log.starts_with("[earlier output left out]"));
    assert!(log.ends_with("compiling\nassertion failed\n##[error]Process completed with exit code 1."));
    site.server().inject("GET /api/v3/repos/*/*/actions/**", 1, Fault::status(410));
    assert_eq!(site.forge.check_log(&pull, &pull.checks[0]).unwrap(), "test\nassertion failed");
}

#[test]
fn a_check_that_the_token_cannot_read_is_not_green() {
    let site = site();
    site.bot().report_check(PULL, "test", CheckState::Passed, "");
    site.set(|it| it.hide_check_runs = true);
    assert_eq!(read(&site).checks.into_iter().map(|check| check.state).collect::<Vec<_>>(), [CheckState::Pending]);
}

#[test]
fn a_pull_request_whose_answer_was_lost_is_adopted_and_keeps_its_footer() {
    let site = Site::with_code();
    site.push("task/gh-9", "a.txt", "a\n");
    let body = format!("{}\n\n<!-- sdlc-lease: task=gh-9 lease=a1 -->", "Long. ".repeat(20_000));
    let new = NewPull { title: "Change".into(), body, branch: "task/gh-9".into(), base: "main".into(), draft: false };
    site.server().inject("POST /api/v3/repos/*/*/pulls", 1, Fault::LoseReply);
    let pull = site.forge.open(&held(&id(9)), &new).unwrap();
    assert!(pull.body.ends_with("[shortened]\n\n<!-- sdlc-lease: task=gh-9 lease=a1 -->"));
    assert_eq!(site.server().count("POST /api/v3/repos/*/*/pulls"), 1);
}

#[test]
fn a_pull_request_is_queued_until_it_is_pushed_to() {
    let site = site();
    assert!(!read(&site).queued);
    site.member().enqueue(PULL);
    assert!(read(&site).queued);
    site.push("task/gh-9", "a.txt", "more\n");
    assert!(!read(&site).queued);
}

#[test]
fn only_the_thread_of_the_given_comment_is_resolved_also_past_the_first_page() {
    let site = site();
    (0..101).for_each(|_| _ = site.member().comment_on_line(PULL, "a.txt", 1, "Thread"));
    site.member().reply_in_last_thread(PULL, "Reply");
    let reply = read(&site).feedback.pop().unwrap();
    assert!(site.forge.resolve(&lost(&id(9)), PrNumber(PULL), &reply).is_err());
    site.deny("pull_requests");
    site.forge.resolve(&held(&id(9)), PrNumber(PULL), &reply).unwrap();
    assert_eq!(site.pull(PULL).resolved, [false; 101]);
    site.allow("pull_requests");
    site.forge.resolve(&held(&id(9)), PrNumber(PULL), &reply).unwrap();
    assert_eq!(site.pull(PULL).resolved.iter().position(|resolved| *resolved), Some(100));
    assert!(site.forge.snapshot(PrNumber(PULL)).unwrap().unwrap().feedback.pop().unwrap().resolved);
}

#[test]
fn a_reviewer_who_cannot_be_asked_does_not_keep_the_others_from_being_asked() {
    let site = site();
    site.set(|it| _ = it.writers.insert("ann".into()));
    let people = ["stranger", MEMBER, "ann"].map(String::from);
    assert!(site.forge.request_review(&lost(&id(9)), PrNumber(PULL), &people).is_err());
    assert_eq!(site.forge.request_review(&held(&id(9)), PrNumber(PULL), &people).unwrap(), ["stranger"]);
    assert_eq!(site.pull(PULL).review_requests, ["ann"]);
}

#[test]
fn a_batch_that_times_out_shrinks_and_grows_again_later() {
    let mut site = Site::with_code();
    let open = |n| {
        site.push(&format!("task/{n}"), "a.txt", "a\n");
        PrNumber(site.member().open_pull("Change", "", &format!("task/{n}"), "main"))
    };
    let numbers: Vec<_> = (0..12).map(open).collect();
    site.server().inject_when(|request| request.body.matches("...Pull").count() > 3, usize::MAX, Fault::status(502));
    let timeouts_of_a_tick = |site: &Site| {
        site.forge.refresh(&numbers).unwrap();
        numbers.iter().for_each(|number| assert!(site.forge.snapshot(*number).unwrap().is_some()));
        site.server().take_log().iter().filter(|it| it.status == Some(502)).count()
    };
    assert_eq!(timeouts_of_a_tick(&site), 3);
    site.restart(|_| {});
    assert_eq!(timeouts_of_a_tick(&site), 0);
    site.clock.advance(std::time::Duration::from_secs(900));
    assert_eq!(timeouts_of_a_tick(&site), 3);
}

#[test]
fn a_repository_without_drafts_gets_a_ready_pull_request() {
    let site = Site::with_code();
    site.set(|it| it.has_drafts = false);
    site.push("task/gh-9", "a.txt", "a\n");
    let new = NewPull {
        title: "Change".into(),
        body: "Text".into(),
        branch: "task/gh-9".into(),
        base: "main".into(),
        draft: true,
    };
    assert!(!site.forge.open(&held(&id(9)), &new).unwrap().draft);
    assert_eq!(site.pulls().len(), 1);
}

#[test]
fn a_request_for_changes_needs_no_approval_where_the_base_demands_none() {
    let site = site();
    site.member().review(PULL, FeedbackKind::ChangesRequested, "Not yet");
    assert!(!read(&site).needs_approval);
}

#[test]
fn dismissing_an_approval_does_not_bring_back_the_request_for_changes_before_it() {
    let site = site();
    site.member().review(PULL, FeedbackKind::ChangesRequested, "Not yet");
    site.member().review(PULL, FeedbackKind::Approval, "Good");
    site.member().dismiss_approvals(PULL);
    assert_eq!(read(&site).feedback.iter().map(|piece| piece.resolved).collect::<Vec<_>>(), [true, true]);
}

#[test]
fn labels_that_the_account_may_not_add_are_returned() {
    let site = site();
    site.member().define_labels(&["automated"]);
    site.set(|it| _ = it.writers.remove(ACCOUNT));
    assert_eq!(site.forge.add_labels(&held(&id(9)), PrNumber(PULL), &["automated".into()]).unwrap(), ["automated"]);
}
