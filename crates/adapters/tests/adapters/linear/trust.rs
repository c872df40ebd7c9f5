//! Who is recorded as having done what.

use std::time::Duration;

use shiftwork_core::Config;
use shiftwork_core::item::Person;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_core::rules::notes::{self, NoteDraft, Signature};
use shiftwork_lease::Clock;
use shiftwork_testkit::linear::{ACCOUNT, Actor, OTHER_TEAM, TEAM};
use shiftwork_testkit::memory::held;

use super::{Fixture, READY, id};

const OUTSIDERS: [Actor; 5] =
    [Actor::User("guest"), Actor::User("stranger"), Actor::GitHub, Actor::External("colleague"), Actor::Unknown];

/// Also when `trust.users` holds the name that an outsider gave themselves.
fn is_trusted(person: &Person) -> bool {
    let mut config = Config::default();
    config.trust.users.push("colleague".into());
    config.trust.trusts(person)
}

#[test]
fn only_a_member_of_the_team_is_trusted() {
    let fixture = Fixture::labels();
    for actor in OUTSIDERS {
        let them = fixture.fake.by(actor);
        let colleague = fixture.fake.colleague();
        let filed = them.file("Filed", "", "Todo", &[READY]);
        let queued = colleague.file("Queued", "", "Todo", &[]);
        them.relabel(&queued, &[READY], &[]);
        them.comment(&queued, "Do something else.");
        them.edit(&queued, "Something else.");
        colleague.relabel(&queued, &["Bug"], &[]);
        let filed = fixture.history(&filed);
        let history = fixture.history(&queued);
        let people = [&filed.role_change.unwrap().by, &history.role_change.unwrap().by, &history.comments[0].author];
        for person in people.into_iter().chain([&history.edits[0].by]) {
            assert!(!is_trusted(person), "{actor:?} passed as {person:?}");
        }
    }
}

#[test]
fn reopening_an_issue_or_bringing_it_into_the_team_gives_it_its_role() {
    let fixture = Fixture::labels();
    let colleague = fixture.fake.colleague();
    let stranger = fixture.fake.by(Actor::User("stranger"));
    let reopened = fixture.ready("Reopened");
    colleague.set_state(&reopened, "Canceled");
    stranger.set_state(&reopened, "Todo");
    let moved = stranger.move_to(&colleague.file_in(OTHER_TEAM, "Moved", "", "Todo", &[READY]), TEAM);
    for key in [reopened, moved] {
        assert_eq!(fixture.history(&key).role_change.unwrap().by.name, "stranger");
    }
}

#[test]
fn a_strangers_edit_stays_newer_than_the_approval_that_it_followed() {
    let fixture = Fixture::states();
    fixture.fake.group_history();
    let colleague = fixture.fake.colleague();
    let stranger = fixture.fake.by(Actor::User("stranger"));
    let key = colleague.file("Approved", "", "Backlog", &[]);
    colleague.set_state(&key, "Todo");
    let before = fixture.listed(&key);
    fixture.clock.advance(Duration::from_secs(5));
    stranger.retitle(&key, "Changed");
    colleague.relabel(&key, &["Bug"], &[]);
    let history = fixture.history(&key);
    let after = fixture.listed(&key);
    assert_eq!(history.edits[0].by.name, "stranger");
    assert!(history.edits[0].at > history.role_change.unwrap().at);
    assert_ne!(after.revision, before.revision, "{after:?}");
    assert_eq!(after.location, before.location, "{after:?}");
}

#[test]
fn changes_that_share_a_history_entry_count_by_their_sum() {
    let fixture = Fixture::labels();
    fixture.fake.group_history();
    let key = fixture.ready("Busy");
    fixture.set_role(&key, &Role::Claimed);
    fixture.clock.advance(Duration::from_secs(120));
    fixture.set_role(&key, &Role::Blocked);
    let change = fixture.history(&key).role_change.unwrap();
    assert!(change.by.is_us, "{change:?}");
    assert!(change.at >= fixture.clock.now(), "{change:?}");
    fixture.set_role(&key, &Role::Ready);
    assert_eq!(fixture.history(&key).role_change.unwrap().by.name, "colleague");
}

#[test]
fn a_note_is_recognised_although_linear_escapes_it() {
    let fixture = Fixture::labels();
    let key = fixture.ready("Noted");
    let draft = NoteDraft::new("Waits for [ENG-2].".into(), "00ff00ff".into());
    let text = draft.text(Signature::Shiftwork, fixture.clock.now());
    fixture.tracker.put_note(&held(&id(&key)), &id(&key), &text, None).unwrap();
    fixture.fake.by(Actor::External("shiftwork")).comment(&key, &text);
    let history = fixture.history(&key);
    assert!(history.comments[0].body.starts_with("\\["), "{history:?}");
    assert!(draft.is_posted(&history), "{history:?}");
    assert_eq!(history.comments.iter().map(notes::is_ours).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_mention_is_one_word_and_ours_is_shiftwork() {
    let fixture = Fixture::labels();
    fixture.fake.rename_user(ACCOUNT, "Build Robot");
    fixture.fake.rename_user("colleague", "Ana María Ruiz");
    let cases = [
        ("@Build Robot and @Ana María Ruiz.", "@shiftwork and @Ana-María-Ruiz."),
        ("https://linear.app/acme/profiles/colleague, look.", "@colleague, look."),
    ];
    let key = fixture.ready("Discussed");
    cases.iter().for_each(|(written, _)| fixture.fake.colleague().comment(&key, written));
    let read: Vec<_> = fixture.history(&key).comments.into_iter().map(|comment| comment.body).collect();
    assert_eq!(read, cases.map(|(_, expected)| expected));
}
