//! Projects as PRDs.

use shiftwork_adapters::linear::LinearSource;
use shiftwork_core::item::Label;
use shiftwork_core::ports::PrdSource;
use shiftwork_core::prd::{NewPrd, PrdRole, TICKETS};
use shiftwork_core::{Config, ErrorKind};
use shiftwork_lease::ItemId;
use shiftwork_testkit::contract::SourceFixture;
use shiftwork_testkit::linear::{ACCOUNT, Actor, FakeLinear, OTHER_TEAM};
use shiftwork_testkit::memory::held;
use shiftwork_testkit::server::Fault;

use super::{Fixture, PAGE_SIZE, id};

struct Projects {
    source: LinearSource,
    site: Fixture,
}

impl Projects {
    /// No role has its label yet.
    fn bare(configure: impl FnOnce(&mut Config)) -> Self {
        let mut site = Fixture::bare(|_| {}).short_pages();
        configure(&mut site.cx.config);
        Self { source: LinearSource::new(&site.cx).unwrap(), site }
    }

    fn labelled(self, group: Option<&str>) -> Self {
        self.fake().colleague().define_prd_labels(group);
        self
    }

    fn new() -> Self {
        Self::bare(|_| {}).labelled(None)
    }

    fn fake(&self) -> &FakeLinear {
        &self.site.fake
    }

    /// Reads all that a tick may read, and gives the comments of each PRD.
    fn tick(&self) -> Vec<Vec<String>> {
        self.source.preflight(&PrdRole::WORKING).and_then(|()| self.source.refresh()).unwrap();
        let said = |prd| {
            self.source.document(&prd).unwrap();
            self.source.history(&prd).unwrap().comments.into_iter().map(|comment| comment.body).collect()
        };
        self.source.list(&PrdRole::WORKING).unwrap().0.into_iter().map(said).collect()
    }
}

impl SourceFixture for Projects {
    fn source(&self) -> &dyn PrdSource {
        &self.source
    }

    fn file(&self, title: &str, markdown: &str, role: PrdRole) -> ItemId {
        id(&self.fake().colleague().file_prd(title, markdown, role))
    }

    fn give_role(&self, id: &ItemId, role: PrdRole) {
        self.fake().colleague().give_prd_role(id.as_str(), role);
    }

    fn edit(&self, id: &ItemId, old: &str, new: &str) {
        self.fake().colleague().edit_prd(id.as_str(), &self.fake().prd_text(id.as_str()).replacen(old, new, 1));
    }

    fn comment(&self, id: &ItemId, text: &str) {
        self.fake().colleague().comment_on_prd(id.as_str(), text);
    }

    fn missing_id(&self) -> ItemId {
        id("project-0123456789ab")
    }

    fn page_size(&self) -> usize {
        PAGE_SIZE
    }

    fn close(&self, id: &ItemId) {
        self.fake().colleague().cancel_prd(id.as_str());
    }

    fn comment_inline(&self, id: &ItemId, passage: &str, text: &str) {
        self.fake().colleague().comment_on_passage(id.as_str(), passage, text);
    }

    fn comment_as_stranger(&self, id: &ItemId, text: &str) {
        self.fake().by(Actor::User("stranger")).comment_on_prd(id.as_str(), text);
    }
}

mod contract {
    shiftwork_testkit::source_contract! { fixture: super::Projects::new() }
}

fn new_prd() -> NewPrd {
    NewPrd { title: "A long name. ".repeat(10), markdown: "idea=x".into(), ready: true }
}

#[test]
fn answers_are_read_from_the_projects_issues_and_its_feedback_issue() {
    let projects = Projects::new();
    let prd = projects.file("Exports", "Text.", PrdRole::Blocked);
    let colleague = projects.fake().colleague();
    let location = projects.source.get(&prd).unwrap().unwrap().location;
    let [ticket, inside, outside, unrelated] = [("", None), ("", Some(())), (&*location, Some(())), ("", Some(()))]
        .map(|(body, feedback)| {
            colleague.file("An issue", body, "Todo", feedback.map(|()| "prd-intake-feedback").as_slice())
        });
    [&ticket, &inside].into_iter().for_each(|key| colleague.add_to_prd(prd.as_str(), key));
    assert_eq!(projects.tick(), [[""; 0]]);
    projects.fake().by(Actor::User(ACCOUNT)).comment(&ticket, "[lisa-repair-intake] About the ticket.");
    for (count, key) in [(1, &ticket), (2, &inside), (3, &outside), (3, &unrelated)] {
        colleague.comment(key, &format!("Answer {count}"));
        assert_eq!(projects.tick()[0].len(), count);
    }
    assert_eq!(projects.tick(), [["On ENG-1: Answer 1", "Answer 2", "Answer 3"]]);
}

#[test]
fn an_unchanged_tick_costs_two_requests() {
    let projects = Projects::new();
    projects.fake().shorten_pages(250);
    projects.file_many(20).iter().for_each(|id| projects.comment(id, "A remark."));
    projects.tick();
    let colleague = projects.fake().colleague();
    colleague.comment(&colleague.file("Elsewhere", "", "Todo", &[]), "Not about a PRD.");
    let requests = projects.fake().requests();
    let points = projects.fake().points();
    assert_eq!(projects.tick(), vec![["A remark."]; 20]);
    let cost = (projects.fake().requests() - requests, projects.fake().points() - points);
    println!("{cost:?}");
    assert_eq!(cost.0, 2, "{cost:?}");
    assert!(cost.1 < 250, "{cost:?}");
}

#[test]
fn a_role_spares_other_labels_also_in_a_group() {
    for group in [None, Some("PRD")] {
        let projects = Projects::bare(|_| {}).labelled(group);
        let id = projects.file("Exports", "Text.", PrdRole::Ready);
        projects.tick();
        projects.fake().colleague().label_prd(id.as_str(), "growth");
        projects.source.set_role(&held(&id), &id, PrdRole::InReview).unwrap();
        assert_eq!(projects.fake().prd_labels(id.as_str()), ["growth", "prd-in-review"]);
    }
}

#[test]
fn a_swap_cut_short_leaves_a_role_and_is_finished_by_a_repeat() {
    let projects = Projects::new();
    let id = projects.file("Exports", "Text.", PrdRole::InReview);
    projects.fake().inject("projectRemoveLabel", 1, Fault::status(403));
    assert!(projects.source.set_role(&held(&id), &id, PrdRole::Ticketed).is_err());
    assert_eq!(projects.fake().prd_role(id.as_str()), PrdRole::Ticketed);
    projects.source.set_role(&held(&id), &id, PrdRole::Ticketed).unwrap();
    assert_eq!(projects.fake().prd_labels(id.as_str()), ["prd-ticketed"]);
}

#[test]
fn a_text_whose_write_got_no_answer_is_not_sent_again() {
    let projects = Projects::new();
    let id = projects.file("Exports", "Text.", PrdRole::Ready);
    projects.fake().inject("projectUpdate", 1, Fault::status(502));
    let error = projects.source.replace_section(&held(&id), &id, TICKETS, "- ENG-1").unwrap_err();
    assert_eq!((error.kind, projects.fake().count("projectUpdate")), (ErrorKind::OutcomeUnknown, 1));
}

#[test]
fn a_new_prd_is_found_while_lists_lag_and_once_it_is_archived() {
    let projects = Projects::new();
    projects.fake().lag_lists(true);
    let made = projects.source.create(&held(&id("new")), &new_prd()).unwrap();
    assert_eq!(projects.source.find("idea=x").unwrap(), std::slice::from_ref(&made));
    projects.fake().lag_lists(false);
    projects.fake().colleague().archive_prd(made.id.as_str());
    let [found] = LinearSource::new(&projects.site.cx).unwrap().find("idea=x").unwrap().try_into().unwrap();
    assert_eq!((found.id, found.role), (made.id, PrdRole::Other));
}

#[test]
fn the_queue_is_the_teams_projects_or_else_the_workspaces() {
    for team_key in [Some("eng".into()), None] {
        let whole = team_key.is_none();
        let projects = Projects::bare(|config| config.linear.team_key = team_key).labelled(None);
        let theirs = id(&projects.fake().colleague().file_prd_in(OTHER_TEAM, "Theirs", "Text.", PrdRole::Ready));
        assert_eq!((projects.tick().len() == 1, projects.source.get(&theirs).unwrap().is_some()), (whole, whole));
        assert_eq!(projects.source.set_role(&held(&theirs), &theirs, PrdRole::InReview).is_ok(), whole);
        let made = projects.source.create(&held(&theirs), &new_prd());
        assert_eq!(made.is_err_and(|error| error.to_string().contains("linear.team_key")), whole);
    }
}

#[test]
fn the_last_editor_stands_for_whoever_gave_the_role() {
    let projects = Projects::new();
    let id = projects.file("Exports", "Text.", PrdRole::Ready);
    for name in ["guest", "stranger"] {
        projects.fake().by(Actor::User(name)).edit_prd(id.as_str(), name);
        projects.source.refresh().unwrap();
        let by = projects.source.history(&projects.source.get(&id).unwrap().unwrap()).unwrap().role_change.unwrap().by;
        assert_eq!((by.name.as_str(), by.member), (name, false));
    }
}

#[test]
fn missing_labels_are_an_error_until_they_are_defined() {
    let projects = Projects::bare(|_| {});
    // An issue label of that name is no project label.
    projects.fake().colleague().define_label("prd-ready", None, None);
    let error = projects.source.list(&PrdRole::WORKING).unwrap_err();
    assert_eq!(
        (error.kind, error.message.as_str()),
        (ErrorKind::Misconfigured, "Linear has no project label `prd-ready`")
    );
    let label = |name: &str| Label { name: name.into(), colour: "fbca04".into(), description: "A role".into() };
    for name in ["PRD-Ready", "prd-ready", "prd-draft"] {
        projects.source.define_label(&label(name)).unwrap();
    }
    let mut defined = projects.source.labels().unwrap();
    defined.sort();
    assert_eq!(defined, ["PRD-Ready", "prd-draft"]);
    projects.source.preflight(&[PrdRole::Ready, PrdRole::Draft]).unwrap();
    assert!(projects.source.preflight(&PrdRole::WORKING).unwrap_err().message.contains("`prd-blocked`"));
}
