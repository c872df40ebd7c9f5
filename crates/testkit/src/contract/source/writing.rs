//! Roles, the section and new PRDs. Each write is read back with no refresh.

use shiftwork_core::prd::{NewPrd, PrdRole, TICKETS};
use shiftwork_lease::ItemId;

use super::{Fixture, PASSAGES, comments, found, fresh, get, listed, note, parts, ready, text};
use crate::contract::{AWKWARD_TITLE, assert_awkward, awkward_body};
use crate::memory::{held, lost};

fn tickets(names: &[&str]) -> String {
    names.iter().map(|name| format!("- [{name}](https://tracker.example/{name}) is planned\n")).collect()
}

fn create(fixture: Fixture<'_>, title: &str, markdown: &str, ready: bool) -> ItemId {
    let new = NewPrd { title: title.into(), markdown: markdown.into(), ready };
    let created = fixture.source().create(&held(&fixture.missing_id()), &new).unwrap();
    for prd in [&created, &get(fixture.source(), &created.id)] {
        assert_eq!((prd.title.as_str(), prd.role), (title, if ready { PrdRole::Ready } else { PrdRole::Draft }));
    }
    created.id
}

pub fn a_role_replaces_the_last(fixture: Fixture<'_>) {
    use PrdRole::{Blocked, InReview, Shipped, Ticketed};
    let id = ready(fixture);
    let source = fixture.source();
    for role in [InReview, Blocked, InReview, Ticketed, Shipped] {
        for _ in 0..2 {
            source.set_role(&held(&id), &id, role).unwrap();
        }
        assert_eq!(get(source, &id).role, role);
        assert_eq!(listed(source, &[role]), std::slice::from_ref(&id));
        let others: Vec<_> = PrdRole::NAMED.into_iter().filter(|other| *other != role).collect();
        assert_eq!(listed(source, &others), []);
    }
}

/// The engine would take any such change for an answer.
pub fn our_own_writes_leave_the_document_alone(fixture: Fixture<'_>) {
    let id = ready(fixture);
    let source = fixture.source();
    let before = text(source, &id);
    source.set_role(&held(&id), &id, PrdRole::InReview).unwrap();
    source.ask(&held(&id), &id, Some("export is quick"), &note("How quick?")).unwrap();
    source.put_note(&held(&id), &id, &note("Waiting."), None).unwrap();
    fixture.comment(&id, "Under a minute.");
    assert_eq!(text(fresh(fixture), &id), before);
    source.replace_section(&held(&id), &id, TICKETS, &tickets(&["T-1"])).unwrap();
    assert_eq!(parts(fresh(fixture), &id).0, before.trim_end());
}

pub fn the_section_is_added_once_and_then_replaced(fixture: Fixture<'_>) {
    let id = ready(fixture);
    let source = fixture.source();
    let before = parts(source, &id).0;
    for names in [["T-1", "T-2"], ["T-1", "T-2"], ["T-2", "T-3"]] {
        source.replace_section(&held(&id), &id, TICKETS, &tickets(&names)).unwrap();
        let (rest, section) = parts(source, &id);
        assert_eq!(rest, before);
        for name in ["T-1", "T-2", "T-3"] {
            let links = section.matches(&format!("https://tracker.example/{name}")).count();
            assert_eq!(links, usize::from(names.contains(&name)), "{section}");
        }
    }
}

pub fn a_section_in_the_middle_is_replaced_where_it_is(fixture: Fixture<'_>) {
    let id = fixture.file("Sandwich", "Before.\n\n## Tickets\n\nNone yet.\n\n## Risks\n\nAfter.", PrdRole::Ready);
    let source = fresh(fixture);
    let before = parts(source, &id).0;
    source.replace_section(&held(&id), &id, TICKETS, &tickets(&["T-1"])).unwrap();
    let text = text(source, &id);
    assert!(text.contains("T-1"), "{text}");
    assert!(text.find("T-1") < text.find("Risks"), "{text}");
    assert!(!text.contains("None yet"), "{text}");
    assert_eq!(parts(source, &id).0, before);
}

pub fn the_section_spares_comments_and_an_edit_not_yet_seen(fixture: Fixture<'_>) {
    let id = ready(fixture);
    let source = fixture.source();
    source.ask(&held(&id), &id, Some(PASSAGES[0]), &note("Which people?")).unwrap();
    fixture.reply(&id, &comments(source, &id)[0], "Accountants.");
    let before = comments(fresh(fixture), &id);
    text(source, &id);
    fixture.edit(&id, "quick", "done in a minute");
    source.replace_section(&held(&id), &id, TICKETS, &tickets(&["T-1"])).unwrap();
    let (rest, section) = parts(fresh(fixture), &id);
    assert!(rest.contains("An export is done in a minute."), "{rest}\n{section}");
    assert!(section.contains("T-1"), "{rest}\n{section}");
    let said =
        |comments: Vec<shiftwork_core::item::Comment>| comments.into_iter().map(|c| (c.id, c.body)).collect::<Vec<_>>();
    assert_eq!(said(comments(source, &id)), said(before));
}

pub fn a_lost_lease_writes_nothing(fixture: Fixture<'_>) {
    let id = ready(fixture);
    let source = fixture.source();
    let lost = lost(&id);
    let before = text(source, &id);
    assert!(source.set_role(&lost, &id, PrdRole::InReview).is_err());
    assert!(source.ask(&lost, &id, Some(PASSAGES[0]), &note("Late?")).is_err());
    assert!(source.put_note(&lost, &id, &note("Late."), None).is_err());
    assert!(source.replace_section(&lost, &id, TICKETS, &tickets(&["T-1"])).is_err());
    assert!(source.create(&lost, &NewPrd { title: "Late".into(), markdown: "Late.".into(), ready: true }).is_err());
    assert_eq!((text(fresh(fixture), &id), comments(source, &id)), (before, vec![]));
    assert_eq!((get(source, &id).role, found(source, "Late.")), (PrdRole::Ready, vec![]));
}

pub fn a_created_prd_reads_back_in_its_role(fixture: Fixture<'_>) {
    let source = fresh(fixture);
    assert_eq!(listed(source, &PrdRole::NAMED), []);
    for (title, role) in [("An idea", PrdRole::Draft), ("A plan", PrdRole::Ready)] {
        let id = create(fixture, title, "## Problem\n\nExports are slow.\n\n- One\n- Two", role == PrdRole::Ready);
        let text = text(source, &id);
        assert!(text.contains("## Problem"), "{text}");
        assert!(text.contains("Exports are slow."), "{text}");
        assert!(text.contains("Two"), "{text}");
        let by = source.history(&get(source, &id)).unwrap().role_change.expect("a role change").by;
        assert!(by.is_us, "{by:?}");
        assert_eq!(listed(source, &[role]), [id]);
    }
}

pub fn creating_keeps_awkward_text(fixture: Fixture<'_>) {
    let id = create(fixture, AWKWARD_TITLE, &awkward_body(), false);
    assert_awkward(&text(fresh(fixture), &id));
}

pub fn a_created_prd_is_found_at_once_by_its_marker(fixture: Fixture<'_>) {
    let source = fresh(fixture);
    let marker = "[lisa-project-ideation] idea=bulk_export";
    assert_eq!(found(source, marker), []);
    let id = create(fixture, "Bulk export", &format!("Some text.\n\n{marker}"), false);
    assert_eq!(found(source, marker), [id]);
}
