//! `shiftwork review …`

use shiftwork_core::config::MergeMethod::{Merge, Rebase, Squash};
use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{CheckState, FeedbackKind, MergeOutcome, NewMerge, PullState};

use super::{BRANCH, FIRST, Site, held, open};

#[test]
fn a_merge_is_one_commit_by_the_user_however_often_it_is_asked_for() {
    let (site, head) = Site::with_review();
    let base = site.project.remote(&["rev-parse", "main"]);
    let checkout = site.project.user(&["rev-parse", "HEAD"]);
    for method in [Merge, Squash] {
        assert_eq!(site.try_merge(FIRST, method), Ok(MergeOutcome::Merged));
    }
    let log = site.project.remote(&["log", "-1", "--format=%P %an %B", "main"]);
    assert_eq!(log, format!("{base} {head} user Merge review 1: Add notes"));
    assert_eq!(site.project.user(&["rev-parse", "HEAD"]), checkout);
}

#[test]
fn a_squash_has_the_given_message_and_its_diff_outlasts_the_branch() {
    let (site, _) = Site::with_review();
    let base = site.project.remote(&["rev-parse", "main"]);
    let (pull, merge) = site.plan(FIRST, Squash);
    site.forge.merge(&held(), &pull, &NewMerge { message: "What changed.".into(), ..merge }).unwrap();
    assert_eq!(
        site.project.remote(&["log", "-1", "--format=%P %B", "main"]),
        format!("{base} Add notes\n\nWhat changed.")
    );
    assert_eq!([site.project.on_base("notes.txt"), site.project.on_base("other.txt")], ["one\ntwo\n", "other\n"]);
    site.project.delete_branch(BRANCH);
    assert_eq!(Site::changed_files(&site.elsewhere("late")), ["notes.txt", "second.txt"]);
}

#[test]
fn a_conflict_and_a_closed_review_are_refused_with_a_way_forward() {
    let (site, _) = Site::with_review();
    let base = site.project.push("main", &[("notes.txt", "theirs\n")]);
    let said = site.try_merge(FIRST, Merge).unwrap_err().to_string();
    assert!(said.starts_with("review 1 conflicts with `main` in notes.txt. `shiftwork pr-respond 1`"), "{said}");
    for _ in 0..2 {
        site.forge.close(FIRST, "reviewer", "").unwrap();
    }
    let said = site.try_merge(FIRST, Merge).unwrap_err().to_string();
    assert!(said.starts_with("review 1 is closed. `shiftwork retry`"), "{said}");
    assert_eq!(site.project.remote(&["rev-parse", "main"]), base.as_str());
}

#[test]
fn a_refused_merge_leaves_the_review_open() {
    let (site, head) = Site::with_review();
    site.project.protect_base();
    assert!(site.try_merge(FIRST, Merge).unwrap_err().to_string().contains("protected"));
    assert_eq!(site.standing(), (PullState::Open, head));
}

#[test]
fn a_merge_that_loses_a_race_does_not_take_commits_that_nobody_saw() {
    let (site, _) = Site::with_review();
    let unseen = site.project.push_unseen(BRANCH, &[("unseen.txt", "x")]);
    site.project.push_unseen("main", &[("raced.txt", "x")]);
    assert_eq!(site.try_merge(FIRST, Merge), Ok(MergeOutcome::Changed));
    assert_eq!(site.standing(), (PullState::Open, unseen));
}

#[test]
fn a_comment_or_a_check_from_another_clone_stops_a_merge_that_has_not_seen_it() {
    let (site, _) = Site::with_review();
    let base = site.project.remote(&["rev-parse", "main"]);
    let other = site.elsewhere("other");
    other.comment(FIRST, "reviewer", FeedbackKind::ChangesRequested, "Wait.", None).unwrap();
    assert_eq!(site.try_merge(FIRST, Merge), Ok(MergeOutcome::Changed));
    other.report_check(FIRST, "test", CheckState::Failed, "").unwrap();
    assert_eq!(site.try_merge(FIRST, Merge), Ok(MergeOutcome::Changed));
    assert_eq!(site.project.remote(&["rev-parse", "main"]), base);
}

#[test]
fn a_rebase_keeps_each_commit_and_its_author() {
    let (site, head) = Site::with_review();
    let base = site.project.remote(&["rev-parse", "main"]);
    site.try_merge(FIRST, Rebase).unwrap();
    let log = |tip: &str| site.project.remote(&["log", "--format=%an %at %s", &format!("{base}..{tip}")]);
    assert_eq!(log("main"), log(head.as_str()));
}

#[test]
fn a_rebase_that_conflicts_on_the_way_is_refused_though_the_result_would_merge() {
    let (site, _) = Site::with_review();
    let base = site.project.push("main", &[("notes.txt", "one\ntwo\n")]);
    let said = site.try_merge(FIRST, Rebase).unwrap_err().to_string();
    assert!(said.contains("cannot be rebased onto `main`"), "{said}");
    assert_eq!(site.project.remote(&["rev-parse", "main"]), base.as_str());
}

#[test]
fn the_reason_for_closing_is_one_comment_however_often_it_is_given() {
    let (site, _) = Site::with_review();
    for _ in 0..2 {
        site.forge.close(FIRST, "reviewer", "Not needed.").unwrap();
    }
    let pull = site.forge.snapshot(FIRST).unwrap().unwrap();
    let said: Vec<_> = pull.feedback.iter().map(|piece| (piece.author.name.as_str(), piece.body.as_str())).collect();
    assert_eq!((pull.state, said), (PullState::Closed, vec![("reviewer", "Not needed.")]));
}

#[test]
fn bad_input_is_refused_and_writes_nothing() {
    let (site, _) = Site::with_review();
    site.project.finish("task/empty");
    site.project.sync();
    let before = site.project.remote(&["for-each-ref"]);
    let comment =
        |text: &str, line| site.forge.comment(FIRST, "reviewer", FeedbackKind::Comment, text, Some(("a".into(), line)));
    for outcome in [
        comment(" ", None),
        comment(&"x".repeat(300_000), None),
        comment("Here.", Some(0)),
        site.forge.report_check(FIRST, "", CheckState::Passed, ""),
        site.forge.close("7".parse().unwrap(), "reviewer", ""),
        site.forge.close(FIRST, "reviewer", &"x".repeat(300_000)),
        open(&site.forge, "task/absent").map(drop),
        open(&site.forge, "task/empty").map(drop),
    ] {
        assert!(outcome.unwrap_err().hint.is_some());
    }
    assert_eq!(site.project.remote(&["for-each-ref"]), before);
    assert_eq!(site.forge.find("task/empty"), Ok(None));
}
