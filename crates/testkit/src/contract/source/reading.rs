//! Listing, reading and finding PRDs.

use shiftwork_core::prd::{PrdRole, section};

use super::{Fixture, PASSAGES, found, fresh, get, listed, ready, sorted, text};

pub fn preflight_passes_on_a_sound_queue(fixture: Fixture<'_>) {
    fixture.source().preflight(&PrdRole::NAMED).unwrap();
    assert_eq!(listed(fresh(fixture), &PrdRole::NAMED), []);
}

pub fn a_filed_prd_reads_back(fixture: Fixture<'_>) {
    let id = ready(fixture);
    let source = fixture.source();
    for prd in [get(source, &id), source.list(&PrdRole::WORKING).unwrap().0.remove(0)] {
        assert_eq!((&prd.id, prd.title.as_str(), prd.role), (&id, "Exports", PrdRole::Ready));
        assert!(prd.created.is_some(), "{prd:?}");
        assert!(prd.created <= prd.updated, "{prd:?}");
        let text = source.document(&prd).unwrap().markdown;
        let goals = section(&text, "Goals").expect("a level-2 heading");
        assert!(text[..goals.start].contains(PASSAGES[0]), "{text}");
        assert!(text[goals].contains(PASSAGES[1]), "{text}");
    }
}

pub fn a_missing_prd_is_none(fixture: Fixture<'_>) {
    ready(fixture);
    assert_eq!(fixture.source().get(&fixture.missing_id()).unwrap(), None);
}

pub fn a_prd_is_identified_by_its_id_and_its_location(fixture: Fixture<'_>) {
    let id = ready(fixture);
    let source = fixture.source();
    for text in [id.as_str(), &get(source, &id).location] {
        assert_eq!(source.identify(text).as_ref(), Some(&id), "{text}");
    }
    assert_eq!(source.identify("https://elsewhere.example/some/page"), None);
}

pub fn a_listing_holds_only_the_roles_asked_for(fixture: Fixture<'_>) {
    let ids = PrdRole::NAMED.map(|role| fixture.file(&format!("Is {}", role as usize), "Some text.", role));
    let source = fresh(fixture);
    for (role, id) in PrdRole::NAMED.into_iter().zip(&ids) {
        assert_eq!(listed(source, &[role]), std::slice::from_ref(id), "{role}");
        assert_eq!(get(source, id).role, role);
    }
    assert_eq!(listed(source, &PrdRole::WORKING), sorted(ids[1..5].to_vec()));
    assert_eq!(listed(source, &[]), []);
}

pub fn a_listing_goes_past_one_page(fixture: Fixture<'_>) {
    let ids = fixture.file_many(fixture.page_size() + 1);
    assert_eq!(listed(fresh(fixture), &PrdRole::WORKING), sorted(ids));
}

pub fn a_refresh_shows_what_people_did(fixture: Fixture<'_>) {
    let id = ready(fixture);
    // As a tick reads it: from the listing.
    let tick = || {
        let source = fresh(fixture);
        let prd = source.list(&PrdRole::WORKING).unwrap().0.remove(0);
        (prd.role, source.document(&prd).unwrap().markdown, source.history(&prd).unwrap().comments.len())
    };
    tick();
    fixture.edit(&id, "quick", "done in a minute");
    assert!(tick().1.contains("An export is done in a minute."));
    fixture.comment(&id, "One more thing.");
    assert_eq!(tick().2, 1);
    fixture.give_role(&id, PrdRole::Blocked);
    assert_eq!(tick().0, PrdRole::Blocked);
    fixture.give_role(&id, PrdRole::Draft);
    assert_eq!(listed(fresh(fixture), &PrdRole::WORKING), []);
}

pub fn a_closed_prd_has_no_role_and_is_still_found(fixture: Fixture<'_>) {
    let id = ready(fixture);
    fixture.close(&id);
    let source = fresh(fixture);
    assert_eq!(listed(source, &PrdRole::NAMED), []);
    assert_eq!(get(source, &id).role, PrdRole::Other);
    assert_eq!(found(source, PASSAGES[0]), [id]);
}

pub fn history_names_who_gave_the_role(fixture: Fixture<'_>) {
    let id = fixture.file("Promoted", "Some text.", PrdRole::Draft);
    fixture.give_role(&id, PrdRole::Ready);
    let source = fresh(fixture);
    let by = source.history(&get(source, &id)).unwrap().role_change.expect("a role change").by;
    assert!(by.member, "{by:?}");
    assert!(!by.is_us, "{by:?}");
    assert!(!by.bot, "{by:?}");
    assert!(!by.name.is_empty(), "{by:?}");
}

pub fn a_marker_finds_every_prd_that_holds_it(fixture: Fixture<'_>) {
    let marked = |title, key, role| fixture.file(title, &format!("Text.\n\n[lisa-project-ideation] idea={key}"), role);
    let draft = marked("First", "bulk_export", PrdRole::Draft);
    let shipped = marked("Second", "dark-mode", PrdRole::Shipped);
    let unmarked = fixture.file("Third", "Text.", PrdRole::Ready);
    fixture.comment(&unmarked, "[lisa-project-ideation] idea=dark-mode");
    let source = fresh(fixture);
    assert_eq!(found(source, "[lisa-project-ideation] idea=bulk_export"), std::slice::from_ref(&draft));
    assert_eq!(found(source, "[lisa-project-ideation] idea=dark-mode"), std::slice::from_ref(&shipped));
    assert_eq!(found(source, "[lisa-project-ideation] idea=other"), []);
    assert!(text(source, &shipped).contains("idea=dark-mode"));
    assert_eq!(found(source, "[lisa-project-ideation]"), sorted([draft, shipped]));
}
