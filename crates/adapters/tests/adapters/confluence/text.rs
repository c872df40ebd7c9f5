//! Reading a page's text, and writing without losing anyone's.

use shiftwork_core::prd::NewPrd;

use super::*;

const LIST: &str = "<h2>Tickets</h2><ul><li><p>New</p></li></ul>";
const TOC: &str = r#"<ac:structured-macro ac:name="toc" />"#;

#[test]
fn a_move_leaves_the_text_the_version_and_a_draft_alone() {
    let fixture = Fixture::new();
    let id = fixture.ready("Old.");
    fixture.site.keep_draft(id.as_str(), "Old", "Unfinished");
    fixture.source.set_role(&held(&id), &id, PrdRole::InReview).unwrap();
    let page = fixture.site.page(id.as_str());
    assert_eq!((fixture.site.role(id.as_str()), page.version), (PrdRole::InReview, 1));
    assert_eq!((&*page.storage, page.draft.as_deref()), ("<p>Old.</p>", Some("<p>Unfinished.</p>")));
}

#[test]
fn the_section_waits_for_unpublished_changes() {
    let fixture = Fixture::new();
    let id = fixture.ready("Old.");
    fixture.site.keep_draft(id.as_str(), "Old", "Unfinished");
    let error = fixture.write_tickets(&id, "- New").unwrap_err();
    assert!(error.is_transient(), "{error}");
    assert!(error.message.contains("unpublished"), "{error}");
    fixture.site.publish_draft(id.as_str(), Actor::Colleague);
    // Opening the editor leaves a draft with nothing new in it.
    fixture.site.keep_draft(id.as_str(), "<p>", r#"<p local-id="1">"#);
    fixture.write_tickets(&id, "- New").unwrap();
    assert_eq!(fixture.site.text(id.as_str()), format!("<p>Unfinished.</p>{LIST}"));
}

#[test]
fn a_draft_that_only_adds_at_the_end_holds_the_section_back_too() {
    let fixture = Fixture::new();
    let id = fixture.ready("Text.\n## Tickets\nOld.");
    fixture.site.keep_draft(id.as_str(), "Old.</p>", "Old.</p><p>Unfinished.</p>");
    assert!(fixture.write_tickets(&id, "- New").is_err());
}

#[test]
fn an_edit_that_wins_the_race_is_kept() {
    let fixture = Fixture::new();
    let id = fixture.ready("Old.");
    fixture.site.site().racing_edit = Some(("Old", "Edited"));
    fixture.write_tickets(&id, "- New").unwrap();
    assert_eq!(fixture.site.text(id.as_str()), format!("<p>Edited.</p>{LIST}"));
}

#[test]
fn a_nested_list_reads_back_and_makes_one_version_even_if_the_reply_is_lost() {
    let fixture = Fixture::new();
    let id = fixture.ready("Text.");
    let tree = "- [A & \\<b>](https://t.example/?a=1&b=2)\n\n  - [Leaf](https://t.example/2)";
    fixture.site.server.inject("PUT /wiki/api/v2/pages/*", 1, Fault::LoseReply);
    for _ in 0..2 {
        fixture.write_tickets(&id, tree).unwrap();
    }
    assert_eq!(fixture.document(&id).markdown, format!("Text.\n\n## Tickets\n\n{tree}"));
    assert_eq!(fixture.site.page(id.as_str()).version, 2);
}

#[test]
fn every_byte_outside_the_section_stays_and_so_does_a_macro_inside_it() {
    let code = r#"<ac:structured-macro ac:name="code"><![CDATA[<h2>Tickets</h2>]]></ac:structured-macro>"#;
    let before = format!(r#"{TOC}{code}<table><tr><td><h2>Tickets</h2></td></tr></table><p>A &amp; b</p>"#);
    let cell = |inner: &str| format!("<ac:layout-cell>{inner}</ac:layout-cell>");
    let row = |cells: &str| format!(r#"<ac:layout-section ac:type="fixed-width">{cells}</ac:layout-section>"#);
    let old = "<h2><strong>tickets</strong></h2><p>Old</p><h3>Sub</h3>";
    let beside = cell("<p>Beside</p>");
    let layout = |rows: &str| format!("<ac:layout>{rows}</ac:layout>");
    for (page, expected) in [
        (before.clone(), format!("{before}{LIST}")),
        (format!("{before}{old}{TOC}<h1>End</h1><p>After</p>"), format!("{before}{LIST}{TOC}<h1>End</h1><p>After</p>")),
        (layout(&row(&(cell(old) + &beside))), layout(&row(&(cell(LIST) + &beside)))),
        (layout(&row(&beside)), layout(&(row(&beside) + &row(&cell(LIST))))),
    ] {
        let fixture = Fixture::new();
        let id = fixture.ready(&page);
        fixture.write_tickets(&id, "- New").unwrap();
        assert_eq!(fixture.site.text(id.as_str()), expected);
    }
}

#[test]
fn the_anchor_of_an_inline_comment_survives_the_section() {
    let fixture = Fixture::new();
    let id = fixture.ready("An export is quick.");
    fixture.comment_inline(&id, "export", "Of what?");
    let marked = fixture.site.text(id.as_str());
    fixture.write_tickets(&id, "- New").unwrap();
    assert!(marked.contains("inline-comment-marker"));
    assert_eq!(fixture.site.text(id.as_str()), marked + LIST);
}

#[test]
fn an_archived_page_is_not_brought_back() {
    let fixture = Fixture::new();
    let id = fixture.ready("Text.");
    fixture.close(&id);
    assert!(fixture.write_tickets(&id, "- New").is_err());
    assert!(fixture.source.set_role(&held(&id), &id, PrdRole::Shipped).is_err());
    assert_eq!(fixture.site.writes(), 0);
}

#[test]
fn an_attachment_is_a_link_and_a_macro_is_named() {
    let fixture = Fixture::new();
    let id = fixture.ready(&format!(r#"{TOC}<ac:image><ri:attachment ri:filename="a b.png" /></ac:image>"#));
    fixture.site.site().expect(id.as_str()).attachments = vec!["a b.png".into()];
    let link =
        format!("{}/wiki/download/attachments/{}/a%20b.png", fixture.site.url(), fixture.site.page(id.as_str()).id);
    assert_eq!(
        fixture.document(&id),
        Document { markdown: format!("[macro: toc]\n\n[a b.png]({link})"), cut_short: None }
    );
}

#[test]
fn text_from_another_page_and_text_nested_too_deeply_count_as_cut_short() {
    let deep = format!("{}<p>Deep</p>{}", "<blockquote>".repeat(70), "</blockquote>".repeat(70));
    for text in [TOC.replace("toc", "include"), deep] {
        let fixture = Fixture::new();
        assert!(fixture.document(&fixture.ready(&text)).cut_short.is_some());
    }
}

#[test]
fn a_title_that_is_taken_gets_a_number_and_a_create_with_no_answer_is_not_repeated() {
    let fixture = Fixture::new();
    let lease = held(&fixture.ready("Text."));
    let new = NewPrd { title: "Exports".into(), markdown: "Idea.".into(), ready: false };
    assert_eq!(fixture.source.create(&lease, &new).unwrap().title, "Exports (2)");
    fixture.site.server.inject("POST /wiki/api/v2/pages", 1, Fault::LoseReply);
    let unanswered = fixture.source.create(&lease, &NewPrd { title: "Imports".into(), ..new });
    assert_eq!((unanswered.unwrap_err().kind, fixture.site.pages().len()), (ErrorKind::OutcomeUnknown, 3));
}
