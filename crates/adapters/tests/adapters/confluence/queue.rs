//! Settings, what belongs to the queue, and what a tick costs.

use shiftwork_core::config::ConfluenceConfig;

use super::*;

/// With words that its error must hold.
type Mistake<T> = (fn(&mut T), &'static str);

#[test]
fn the_constructor_refuses_settings_that_cannot_work_and_sends_nothing() {
    let fixture = Fixture::new();
    let faults: [Mistake<Config>; 4] = [
        (|config| config.atlassian.email = None, "the Confluence source needs `atlassian.email`"),
        (|config| config.confluence.space_key = None, "`confluence.space_key`"),
        (|config| config.confluence.parents.ready = "Ready".into(), "`confluence.parents.ready` is `Ready`"),
        (|config| config.confluence.parents.draft = config.confluence.parents.ready.clone(), "the same page"),
    ];
    for (fault, words) in faults {
        let mut cx = fixture.cx.clone();
        fault(&mut cx.config);
        let error = ConfluenceSource::new(&cx).err().unwrap();
        assert_eq!(error.kind, ErrorKind::Misconfigured, "{error}");
        assert!(error.message.contains(words), "{error}");
    }
    assert_eq!(fixture.site.requests(), 0);
}

#[test]
fn preflight_names_each_setting_that_is_missing_or_wrong() {
    let faults: [Mistake<ConfluenceConfig>; 4] = [
        (
            |config| config.parents = ["", "102", "", "", "105", "", ""].into(),
            "parents.in_review`, `confluence.parents.blocked",
        ),
        (|config| config.parents.blocked = "99".into(), "confluence.parents.blocked"),
        (|config| config.space_key = Some("NONE".into()), "confluence.space_key"),
        (|config| config.parent_page_id = Some(parent(PrdRole::Other).to_string()), "is not under page"),
    ];
    for (fault, words) in faults {
        let error =
            Fixture::with(|config| fault(&mut config.confluence)).source.preflight(&PrdRole::WORKING).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Misconfigured, "{error}");
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_token_that_is_taken_for_nobody_is_an_error() {
    let mut fixture = Fixture::new();
    let id = fixture.ready("Text.");
    fixture.cx.variables.insert("ATLASSIAN_API_TOKEN".into(), "a-wrong-token".into());
    fixture.restart();
    assert_eq!(fixture.source.list(&PrdRole::WORKING).unwrap_err().kind, ErrorKind::Auth);
    assert_eq!(fixture.source.get(&id).unwrap_err().kind, ErrorKind::Auth);
}

#[test]
fn a_parent_that_was_deleted_is_never_an_empty_queue() {
    for fixture in [Fixture::new(), Fixture::under_a_page()] {
        fixture.tick(0);
        fixture.site.site().pages.remove(&parent(PrdRole::Blocked));
        let error = fixture.source.list(&PrdRole::WORKING).unwrap_err();
        assert!(error.to_string().contains("confluence.parents.blocked"), "{error}");
    }
}

#[test]
fn only_pages_directly_under_a_parent_have_its_role_and_all_inside_the_queue_are_found() {
    let fixture = Fixture::under_a_page();
    let add = |title, kind, parent| {
        let mut site = fixture.site.site();
        let page = site.create(Actor::Colleague, title, "<p>[mark]</p>".into(), parent);
        page.kind = kind;
        (page.id, page.name().parse::<ItemId>().unwrap())
    };
    let (folder, _) = add("Folder", "folder", Some(parent(PrdRole::Ready)));
    let (_, inside) = add("Inside", "page", Some(folder));
    let (_, outside) = add("Outside", "page", None);
    assert_eq!(fixture.source.list(&PrdRole::NAMED).unwrap(), (vec![], vec![]));
    assert_eq!(fixture.source.find("[mark]").unwrap(), [fixture.get(&inside)]);
    for id in [outside, format!("confluence-{}", parent(PrdRole::Ready)).parse().unwrap()] {
        assert_eq!(fixture.source.get(&id).unwrap(), None);
        assert!(fixture.source.set_role(&held(&id), &id, PrdRole::InReview).is_err());
    }
    assert_eq!(fixture.site.writes(), 0);
}

#[test]
fn a_page_in_the_trash_or_in_another_space_is_none() {
    let fixture = Fixture::new();
    let ids = fixture.file_many(2);
    fixture.site.site().expect(ids[0].as_str()).status = "trashed";
    fixture.site.site().expect(ids[1].as_str()).space = "8";
    assert!(ids.iter().all(|id| fixture.source.get(id).unwrap().is_none()));
}

#[test]
fn labels_show_in_a_listing_and_a_direct_read() {
    let fixture = Fixture::new();
    let id = fixture.ready("Text.");
    fixture.site.site().expect(id.as_str()).labels = vec!["human-needed".into()];
    assert_eq!(fixture.get(&id).labels, ["human-needed"]);
    assert_eq!(fixture.source.list(&PrdRole::WORKING).unwrap().0, [fixture.get(&id)]);
}

#[test]
fn an_unchanged_tick_is_one_request_or_five_in_a_large_space_and_a_comment_shows_within_five_minutes() {
    for (fixture, requests) in [(Fixture::new(), 1), (Fixture::under_a_page(), 5)] {
        let id = fixture.file("Exports", "Text.", PrdRole::Blocked);
        fixture.tick(0);
        fixture.tick(60);
        assert_eq!(fixture.tick(30), (0, requests));
        fixture.comment(&id, "An answer.");
        // The labels, the text, the page, both kinds of comments, and the replies to one.
        assert_eq!(fixture.tick(270), (1, requests + 6));
    }
}

#[test]
fn a_search_reads_each_version_once_across_processes() {
    let mut fixture = Fixture::new();
    let ids = fixture.file_many(3);
    assert_eq!(fixture.source.find("many").unwrap().len(), 3);
    fixture.edit(&ids[0], "many", "few");
    fixture.restart();
    fixture.site.server.take_log();
    assert_eq!(fixture.source.find("many").unwrap().len(), 2);
    let log = fixture.site.server.log();
    let read: Vec<_> =
        log.iter().filter_map(|it| it.request.param("body-format").and(it.request.param("id"))).collect();
    assert_eq!(read, [fixture.site.page(ids[0].as_str()).id.to_string()]);
}
