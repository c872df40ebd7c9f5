//! Writes that are cut short, repeated or raced.

use shiftwork_core::ErrorKind;
use shiftwork_core::item::NewItem;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_testkit::memory::{creating, held};
use shiftwork_testkit::server::Fault;

use super::{Fixture, id};

fn planned() -> NewItem {
    NewItem { key: Some("a1b2c3d4".into()), title: "Planned".into(), ready: true, ..NewItem::default() }
}

#[test]
fn a_create_whose_reply_is_lost_files_one_issue() {
    for key in [None, planned().key] {
        let fixture = Fixture::labels();
        fixture.fake.inject("issueCreate", 1, Fault::LoseReply);
        let item = fixture.tracker.create(&creating(), &NewItem { key, ..planned() }).unwrap();
        assert_eq!((fixture.fake.issues(), item.role), (vec![item.id.to_string()], Role::Ready));
    }
}

#[test]
fn a_create_that_is_never_answered_is_finished_by_the_next_although_lists_lag() {
    let mut fixture = Fixture::states();
    fixture.fake.lag_lists(true);
    fixture.fake.inject("issueCreate", 3, Fault::LoseReply);
    assert_eq!(fixture.tracker.create(&creating(), &planned()).unwrap_err().kind, ErrorKind::OutcomeUnknown);
    fixture.restart();
    assert_eq!(fixture.tracker.create(&creating(), &planned()).unwrap().role, Role::Ready);
    assert_eq!(fixture.fake.issues().len(), 1);
}

#[test]
fn a_new_issue_is_not_ready_until_it_has_its_blockers() {
    for fixture in [Fixture::labels(), Fixture::states()] {
        let blocker = fixture.ready("Goes first");
        let new = NewItem { blockers: vec![id(&blocker)], assignees: vec!["colleague".into()], ..planned() };
        fixture.fake.inject("issueRelationCreate", 3, Fault::Drop);
        assert!(fixture.tracker.create(&creating(), &new).is_err());
        assert_eq!(fixture.queue(), [blocker.as_str()]);
        let item = fixture.tracker.create(&creating(), &new).unwrap();
        assert_eq!((&item.role, &item.assignees), (&Role::Ready, &new.assignees));
        assert_eq!(fixture.fake.blockers(item.id.as_str()), [blocker]);
    }
}

#[test]
fn a_create_that_names_a_missing_issue_files_nothing() {
    let fixture = Fixture::labels();
    for new in
        [NewItem { blockers: vec![id("ENG-9")], ..planned() }, NewItem { parent: Some(id("ENG-9")), ..planned() }]
    {
        assert_eq!(fixture.tracker.create(&creating(), &new).unwrap_err().kind, ErrorKind::NotFound);
    }
    assert_eq!(fixture.fake.issues().len(), 0);
}

#[test]
fn creating_again_neither_requeues_started_work_nor_revives_what_was_deleted() {
    let fixture = Fixture::labels();
    let key = fixture.tracker.create(&creating(), &planned()).unwrap().id.to_string();
    fixture.set_role(&key, &Role::Claimed);
    assert_eq!(fixture.tracker.create(&creating(), &planned()).unwrap().role, Role::Claimed);
    fixture.fake.colleague().trash(&key);
    assert_eq!(fixture.tracker.create(&creating(), &planned()).unwrap().role, Role::Dropped);
    assert_eq!(fixture.fake.issues(), [key]);
}

#[test]
fn a_lost_reply_doubles_no_note_relation_or_label() {
    let fixture = Fixture::labels();
    let [key, blocker] = ["Waits", "Goes first"].map(|title| fixture.ready(title));
    for word in ["commentCreate", "issueRelationCreate", "issueLabelCreate", "issueUpdate"] {
        fixture.fake.inject(word, 1, Fault::LoseReply);
    }
    let held = held(&id(&key));
    fixture.tracker.put_note(&held, &id(&key), "Once.", None).unwrap();
    fixture.tracker.link(&held, &id(&key), &id(&blocker)).unwrap();
    fixture.tracker.relabel(&held, &id(&key), &["repo:web".into()], &["status:ready".into()]).unwrap();
    let fake = &fixture.fake;
    assert_eq!([fake.comments(&key), fake.blockers(&key), fake.labels(&key)], [["Once."], [&blocker], ["repo:web"]]);
    assert_eq!(fake.label_owner("repo:web"), None);
}

#[test]
fn a_note_that_someone_deleted_is_posted_again() {
    let fixture = Fixture::labels();
    let key = fixture.ready("Noted");
    fixture.tracker.put_note(&held(&id(&key)), &id(&key), "First.", None).unwrap();
    let note = fixture.history(&key).comments.remove(0);
    fixture.fake.delete_comments(&key);
    fixture.tracker.put_note(&held(&id(&key)), &id(&key), "Second.", Some(&note.id)).unwrap();
    assert_eq!(fixture.fake.comments(&key), ["Second."]);
}
