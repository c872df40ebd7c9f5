//! Issues as PRDs.

use std::time::Duration;

use shiftwork_core::ErrorKind;
use shiftwork_core::item::NewItem;
use shiftwork_core::ports::PrdSource;
use shiftwork_core::prd::{NewPrd, PrdRole, TICKETS};
use shiftwork_lease::ItemId;
use shiftwork_testkit::contract::SourceFixture;
use shiftwork_testkit::memory::{creating, held};
use shiftwork_testkit::server::Fault;

use super::contract::number;
use super::{OTHER, Site, id};

const MARKER: &str = "[lisa-project-ideation] idea=export";

fn site() -> Site {
    let site = Site::new();
    site.define_prd_labels();
    site
}

mod contract {
    shiftwork_testkit::source_contract! {
        fixture: super::site(),
        without: { an_inline_comment_quotes_its_passage: "an issue takes no inline comments" }
    }
}

impl SourceFixture for Site {
    fn source(&self) -> &dyn PrdSource {
        &*self.source
    }

    fn file(&self, title: &str, markdown: &str, role: PrdRole) -> ItemId {
        id(self.member().file_prd(title, markdown, role))
    }

    fn give_role(&self, id: &ItemId, role: PrdRole) {
        self.member().give_prd_role(number(id), role);
    }

    fn edit(&self, id: &ItemId, old: &str, new: &str) {
        self.member().edit(number(id), &self.issue(number(id)).body.replacen(old, new, 1));
    }

    fn comment(&self, id: &ItemId, text: &str) {
        self.member().comment(number(id), text);
    }

    fn missing_id(&self) -> ItemId {
        id(9999)
    }

    fn close(&self, id: &ItemId) {
        self.member().close(number(id));
    }

    fn comment_as_stranger(&self, id: &ItemId, text: &str) {
        self.stranger().comment(number(id), text);
    }
}

#[test]
fn prds_add_no_counted_request_to_an_unchanged_tick() {
    let idle_ticks = |prds: usize| {
        let mut site = site();
        (0..60).for_each(|_| _ = site.ready(""));
        for role in PrdRole::WORKING.into_iter().cycle().take(prds) {
            site.comment(&site.file("A PRD", "Text.", role), "A remark.");
        }
        site.age(Duration::from_secs(3600));
        let tick = |site: &Site| {
            let before = site.counted();
            site.listed().iter().for_each(|item| drop(site.tracker.history(item).unwrap()));
            if prds > 0 {
                site.source.refresh().unwrap();
                let listed = site.source.list(&PrdRole::WORKING).unwrap().0;
                assert_eq!(listed.len(), prds);
                for prd in listed {
                    assert_eq!(site.source.document(&prd).unwrap().markdown, "Text.");
                    assert_eq!(site.source.history(&prd).unwrap().comments.len(), 1);
                }
            }
            site.counted() - before
        };
        tick(&site);
        let second = tick(&site);
        site.restart(|_| {});
        let restarted = tick(&site);
        site.clock.advance(Duration::from_secs(900));
        [second, restarted, tick(&site), tick(&site), tick(&site)]
    };
    let without = idle_ticks(0);
    let with = idle_ticks(12);
    println!("{without:?} {with:?}");
    assert_eq!(with, without);
}

#[test]
fn a_missing_label_is_an_error_and_not_an_empty_queue() {
    let site = Site::new();
    for error in
        [site.source.preflight(&PrdRole::WORKING).unwrap_err(), site.source.list(&PrdRole::WORKING).unwrap_err()]
    {
        assert!(error.to_string().contains("`prd-ready`"), "{error}");
        assert!(error.to_string().contains("github.labels.prd"), "{error}");
    }
}

#[test]
fn a_section_that_does_not_fit_cuts_nothing_from_the_prd() {
    let site = site();
    let text = "x".repeat(65_530);
    let id = site.file("Full", &text, PrdRole::Ready);
    let error = site.source.replace_section(&held(&id), &id, TICKETS, "- #2").unwrap_err();
    assert!(error.message.contains("no room"), "{error}");
    assert_eq!(site.issue(1).body, text, "{error}");
}

#[test]
fn a_body_whose_write_got_no_answer_is_not_sent_again() {
    let site = site();
    let id = site.file("Exports", "Text.", PrdRole::Ready);
    site.server().inject("PATCH /**", 1, Fault::status(502));
    let error = site.source.replace_section(&held(&id), &id, TICKETS, "- #2").unwrap_err();
    assert_eq!((error.kind, site.server().count("PATCH /**")), (ErrorKind::OutcomeUnknown, 1));
}

#[test]
fn a_marker_counts_in_our_prds_however_lists_lag_and_not_in_a_copy() {
    let site = site();
    site.lag_lists(true);
    site.stranger().file_prd("Copied", MARKER, PrdRole::Draft);
    site.member().file("Talks about it", MARKER, &[]);
    site.tracker
        .create(
            &creating(),
            &NewItem { key: Some("k".into()), title: "Ticket".into(), body: MARKER.into(), ..NewItem::default() },
        )
        .unwrap();
    let theirs = site.file("By another machine's account", MARKER, PrdRole::Draft);
    let new = NewPrd { title: "Declined".into(), markdown: MARKER.into(), ready: false };
    let ours = site.source.create(&held(&theirs), &new).unwrap().id;
    site.give_role(&ours, PrdRole::Other);
    assert_eq!(site.source.find(MARKER).unwrap().into_iter().map(|prd| prd.id).collect::<Vec<_>>(), [theirs, ours]);
}

#[test]
fn an_issue_of_another_repository_is_no_prd_of_this_queue() {
    let site = site();
    site.member().at(OTHER).file_prd("Abroad", "Text.", PrdRole::Ready);
    let abroad = site.tracker.identify(&format!("{OTHER}#1")).unwrap();
    assert_eq!((site.source.identify(abroad.as_str()), site.source.get(&abroad).unwrap()), (None, None));
}

#[test]
fn a_label_that_github_would_refuse_is_objected_to() {
    let new = NewItem { title: "Fine".into(), labels: vec!["l".repeat(50), "l".repeat(51)], ..NewItem::default() };
    let objections = site().tracker.objections(&new, None).unwrap();
    assert!(matches!(&objections[..], [only] if only.contains("51 characters")), "{objections:?}");
}
