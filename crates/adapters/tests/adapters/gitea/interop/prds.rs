//! Issues as PRDs.

use std::sync::Arc;

use serde_json::json;
use shiftwork_adapters::gitea::Gitea;
use shiftwork_core::ErrorKind;
use shiftwork_core::item::NewItem;
use shiftwork_core::ports::PrdSource;
use shiftwork_core::prd::{NewPrd, PrdNames, PrdRole, TICKETS};
use shiftwork_core::role::Role;
use shiftwork_lease::ItemId;
use shiftwork_testkit::contract::SourceFixture;
use shiftwork_testkit::gitea::{PAGE_SIZE, Who};
use shiftwork_testkit::memory::{creating, held};

use super::Setting;
use super::contract::number;
use crate::gitea::id;

const MARKER: &str = "[lisa-project-ideation] idea=export";

struct Prds {
    setting: Setting,
    source: Arc<dyn PrdSource>,
}

fn label(role: PrdRole) -> String {
    PrdNames::default().name(role).unwrap().into()
}

impl Prds {
    fn new() -> Self {
        let mut setting = Setting::new();
        PrdRole::NAMED.into_iter().for_each(|role| setting.project.define_label(&label(role)));
        let gitea = Gitea::new(&setting.cx).unwrap();
        setting.tracker = gitea.tracker();
        Self { setting, source: gitea.source() }
    }

    fn body(&self, id: &ItemId) -> String {
        self.setting.project.issue(number(id))["body"].as_str().unwrap().into()
    }
}

mod contract {
    shiftwork_testkit::source_contract! {
        #[ignore = "interop: needs Gitea"]
        fixture: super::Prds::new(),
        without: { an_inline_comment_quotes_its_passage: "an issue takes no inline comments" }
    }
}

impl SourceFixture for Prds {
    fn source(&self) -> &dyn PrdSource {
        &*self.source
    }

    fn file(&self, title: &str, markdown: &str, role: PrdRole) -> ItemId {
        id(self.setting.project.file(Who::Colleague, title, markdown, &[&label(role)]))
    }

    fn give_role(&self, id: &ItemId, role: PrdRole) {
        let project = &self.setting.project;
        project.labels_of(number(id)).iter().for_each(|old| project.remove_label(number(id), old));
        project.add_label(number(id), &label(role));
    }

    fn edit(&self, id: &ItemId, old: &str, new: &str) {
        self.setting.project.edit(Who::Colleague, number(id), json!({"body": self.body(id).replacen(old, new, 1)}));
    }

    fn comment(&self, id: &ItemId, text: &str) {
        self.setting.project.comment(Who::Colleague, number(id), text);
    }

    fn missing_id(&self) -> ItemId {
        id(9999)
    }

    fn page_size(&self) -> usize {
        PAGE_SIZE
    }

    fn close(&self, id: &ItemId) {
        self.setting.project.close(number(id));
    }

    fn comment_as_stranger(&self, id: &ItemId, text: &str) {
        self.setting.project.comment(Who::Stranger, number(id), text);
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn prds_add_no_request_to_an_idle_tick() {
    let prds = Prds::new();
    let Prds { setting, source } = &prds;
    (0..3).for_each(|n| _ = prds.file(&format!("PRD {n}"), "Some text.", PrdRole::Blocked));
    let tick = || {
        setting.tracker.refresh().unwrap();
        source.refresh().unwrap();
        setting.tracker.list(&Role::WORKING).unwrap();
        for prd in source.list(&PrdRole::WORKING).unwrap().0 {
            source.document(&prd).unwrap();
            source.history(&prd).unwrap();
        }
    };
    setting.requests_when_calm();
    tick();
    let before = setting.requests_when_calm();
    tick();
    assert_eq!(setting.requests_when_calm() - before, 3);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_marker_counts_in_a_declined_prd_and_not_in_a_ticket_or_a_strangers_issue() {
    let Prds { setting, source } = &Prds::new();
    let copied = setting.project.file(Who::Stranger, "Copied", MARKER, &[]);
    setting.project.add_label(copied, &label(PrdRole::Draft));
    let ticket =
        NewItem { title: "Quotes it".into(), body: MARKER.into(), key: Some("a1".into()), ..NewItem::default() };
    setting.tracker.create(&creating(), &ticket).unwrap();
    let declined = source
        .create(&creating(), &NewPrd { title: "Declined".into(), markdown: MARKER.into(), ready: false })
        .unwrap()
        .id;
    setting.project.remove_label(number(&declined), &label(PrdRole::Draft));
    setting.project.close(number(&declined));
    assert_eq!(source.find(MARKER).unwrap().into_iter().map(|prd| prd.id).collect::<Vec<_>>(), [declined]);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_missing_ready_label_is_not_an_empty_queue() {
    let Prds { setting, source } = &Prds::new();
    setting.project.delete_label(&label(PrdRole::Ready));
    for error in [source.list(&PrdRole::WORKING).unwrap_err(), source.preflight(&PrdRole::WORKING).unwrap_err()] {
        assert_eq!(error.kind, ErrorKind::Misconfigured, "{error}");
        assert!(error.message.contains("prd-ready"), "{error}");
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_section_that_does_not_fit_is_refused_and_nothing_is_cut() {
    let prds = Prds::new();
    let text = "x".repeat(64_990);
    let id = prds.file("Long", &text, PrdRole::Ready);
    let error = prds.source.replace_section(&held(&id), &id, TICKETS, "- One ticket").unwrap_err();
    assert!(error.message.contains("has no room"), "{error}");
    assert_eq!(prds.body(&id), text);
}
