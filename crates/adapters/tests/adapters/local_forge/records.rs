//! The refs: races, damage, and other versions of Shiftwork.

use std::time::Duration;

use shiftwork_core::ports::Forge;
use shiftwork_core::pull::FeedbackKind;
use shiftwork_lease::{PrNumber, Pushed, RefStore, Update};

use super::{BRANCH, FIRST, Site, held, open};

const REF: &str = "refs/sdlc/reviews/1";

fn json(site: &Site) -> String {
    site.project.remote(&["show", &format!("{REF}:review.json")])
}

fn rewrite(site: &Site, text: &str) {
    let store = &site.project.store;
    let commit = store.commit(&[("review.json", text.as_bytes())], &[store.tip(REF).unwrap().oid], "by hand").unwrap();
    assert_eq!(store.push_atomic(&[Update::advance(REF, commit)], Duration::from_secs(600)), Pushed::Applied);
}

#[test]
fn clones_with_a_stale_view_lose_nothing_and_open_nothing_twice() {
    let site = Site::new();
    site.project.push_unseen("task/T-2", &[("b.txt", "b")]);
    site.project.push(BRANCH, &[("a.txt", "a")]);
    let second = site.elsewhere("second");
    let third = site.elsewhere("third");
    assert_eq!(open(&site.forge, BRANCH).unwrap().number, FIRST);
    assert_eq!(open(&second, "task/T-2").unwrap().number, PrNumber(2));
    assert_eq!(open(&third, BRANCH).unwrap().number, FIRST);
    second.comment(FIRST, "reviewer", FeedbackKind::Comment, "One.", None).unwrap();
    third.comment(FIRST, "colleague", FeedbackKind::Comment, "Two.", None).unwrap();
    let feedback = third.snapshot(FIRST).unwrap().unwrap().feedback;
    assert_eq!(
        feedback.iter().map(|piece| (&*piece.id, &*piece.body)).collect::<Vec<_>>(),
        [("c1", "One."), ("c2", "Two.")]
    );
    let log = site.project.remote(&["log", "--first-parent", "--format=%s", REF]);
    assert_eq!(log, "review 1: comment\nreview 1: comment\nreview 1: keep the head\nreview 1: open");
}

#[test]
fn unknown_fields_survive_a_write() {
    let (site, _) = Site::with_review();
    site.forge.reply(&held(), FIRST, None, "First.").unwrap();
    let newer = json(&site).replace("\"sdlc_version\": 1", "\"sdlc_version\": \"1.4\", \"milestone\": [7]");
    rewrite(&site, &newer.replace("\"id\"", "\"mood\": \"calm\", \"id\""));
    site.forge.reply(&held(), FIRST, None, "Second.").unwrap();
    for kept in ["\"1.4\"", "\"milestone\"", "\"calm\"", "Second."] {
        assert!(json(&site).contains(kept), "{kept}");
    }
}

#[test]
fn a_damaged_or_newer_review_stops_only_itself() {
    let (site, head) = Site::with_review();
    site.project.push("task/T-2", &[("b.txt", "b")]);
    let good = json(&site);
    let other = open(&site.forge, "task/T-2").unwrap();
    for (text, cause) in [
        ("{ not json".to_owned(), "review 1 is damaged"),
        (good.replace(head.as_str(), "not a commit"), "review 1 is damaged"),
        (good.replace("\"sdlc_version\": 1", "\"sdlc_version\": 2"), "Upgrade Shiftwork"),
    ] {
        rewrite(&site, &text);
        let listed = site.forge.list().unwrap();
        assert!(listed[0].as_ref().is_err_and(|error| error.to_string().contains(cause)), "{listed:?}");
        assert_eq!(listed[1].as_ref().map(|pull| pull.number), Ok(other.number));
        assert!(site.forge.close(FIRST, "reviewer", "").is_err());
        assert!(site.forge.find("task/T-2").is_ok());
    }
    assert!(open(&site.forge, BRANCH).is_err(), "the branch has a review, though it cannot be read");
}

#[test]
fn reads_write_nothing_and_unchanged_reviews_are_read_without_git() {
    let (site, _) = Site::with_review();
    let before = site.project.remote(&["for-each-ref"]);
    let tick = || (site.forge.snapshot(FIRST).unwrap(), site.forge.find(BRANCH).unwrap(), site.forge.list().unwrap());
    let first = tick();
    site.project.sync();
    assert_eq!(site.project.without_git(tick), first);
    assert_eq!(site.project.remote(&["for-each-ref"]), before);
}
