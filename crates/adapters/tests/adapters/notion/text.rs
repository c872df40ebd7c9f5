//! Reading a page's text, and writing the section.

use shiftwork_core::prd::{NewPrd, TICKETS, section};
use shiftwork_testkit::server::Fault;

use super::*;

const TREE: &str = "- [Epic \\[a\\]](https://t.example/1)\n  - [Story](https://t.example/2)\n    - [Leaf](https://t.example/3)\n      - [Deep](https://t.example/4)\n- [Other](https://t.example/5) costs $5";

#[test]
fn the_dialect_reads_as_common_markdown() {
    let fixture = Fixture::new();
    let id = fixture.ready(concat!(
        "## Goals {color=\"blue\"}\nCosts \\$5 \\[net\\], `<span>` and <span color=\"red\">red</span>\n---\n<empty-block/>\n",
        "1. Step\n\t- Detail\n\t```sh\n\t## not a heading \\$x\n\t```\n<callout icon=\"x\">\n\tMind this\n</callout>\n",
        "See <mention-page url=\"https://www.notion.so/b\">Billing</mention-page>\n<bookmark>https://design.example/a\n",
        "<table header-row=\"true\">\n<tr><td>A</td></tr>\n</table>\n## Tickets",
    ));
    let expected = concat!(
        "## Goals\n\nCosts $5 [net], `<span>` and red\n\n---\n\n1. Step\n   - Detail\n\n   ```sh\n   ## not a heading \\$x\n   ```\n\n",
        "Mind this\n\nSee [Billing](https://www.notion.so/b)\n\n[bookmark](https://design.example/a)\n\n",
        "<table header-row=\"true\">\n<tr><td>A</td></tr>\n</table>\n\n## Tickets",
    );
    assert_eq!(fixture.document(&id), Document { markdown: expected.into(), cut_short: None });
    assert!(section(expected, TICKETS).is_some());
}

#[test]
fn neither_a_signed_address_nor_a_comment_changes_the_document() {
    let fixture = Fixture::new();
    let id = fixture.ready("An export is quick.\n<upload>flow.png");
    let before = fixture.document(&id);
    assert!(before.markdown.ends_with("/flow.png)"), "{before:?}");
    assert!(!before.markdown.contains("Amz"), "{before:?}");
    fixture.comment_inline(&id, "export", "Of what?");
    assert_eq!(fixture.document(&id), before);
}

#[test]
fn a_page_that_was_cut_short_says_so() {
    let fixture = Fixture::new();
    let id = fixture.ready("One.\nTwo.\nThree.");
    fixture.notion.update(id.as_str(), Actor::Colleague, |page| page.cut_after = Some(1));
    assert!(fixture.document(&id).cut_short.unwrap().contains("2 blocks"));
}

#[test]
fn a_nested_list_reads_back_and_is_not_written_twice() {
    let fixture = Fixture::new();
    let id = fixture.ready("- A last point");
    fixture.write_tickets(&id, TREE).unwrap();
    let expected = format!("- A last point\n\n## Tickets\n\n{}", TREE.replace('\\', ""));
    assert_eq!(fixture.document(&id).markdown, expected);
    let writes = fixture.notion.writes();
    fixture.write_tickets(&id, TREE).unwrap();
    assert_eq!(fixture.notion.writes(), writes);
}

#[test]
fn a_long_list_keeps_its_order_and_a_path_stays_as_text() {
    let fixture = Fixture::new();
    let id = fixture.ready("## Tickets\nOld.\n## Risks");
    let list = |line: fn(usize) -> String| (0..120).map(line).collect::<Vec<_>>().join("\n");
    fixture.write_tickets(&id, &list(|n| format!("- [T-{n}](tasks/{n}.md)"))).unwrap();
    let expected = list(|n| format!("- T-{n} (tasks/{n}.md)"));
    assert_eq!(fixture.document(&id).markdown, format!("## Tickets\n\n{expected}\n\n## Risks"));
}

#[test]
fn other_blocks_keep_their_ids_and_what_people_put_in_the_section_stays() {
    let fixture = Fixture::new();
    let id = fixture.ready("Before.\n## Tickets\n- Old\n<page>Notes\n- Holder\n\t<upload>a.png\n# End\nAfter.");
    let mut kept = fixture.notion.page(id.as_str()).blocks;
    kept.remove(2);
    fixture.write_tickets(&id, "- New").unwrap();
    let mut blocks = fixture.notion.page(id.as_str()).blocks;
    assert_eq!((blocks.remove(2).line, blocks), ("- New".into(), kept));
}

#[test]
fn a_section_that_was_made_a_toggle_is_replaced_inside_it() {
    let fixture = Fixture::new();
    let id = fixture.ready("## Tickets {toggle=\"true\"}\n\t- Old\nAfter.");
    fixture.write_tickets(&id, "- New").unwrap();
    assert_eq!(fixture.notion.text(id.as_str()), "## Tickets {toggle=\"true\"}\n\t- New\nAfter.");
}

#[test]
fn whichever_write_fails_a_rerun_leaves_one_section() {
    for (before, writes) in [("Text.", 4), ("Text.\n## Tickets\n- Old\n- Older", 6)] {
        for (nth, fault) in (0..writes).flat_map(|nth| [(nth, Fault::LoseReply), (nth, Fault::Drop)]) {
            let fixture = Fixture::new();
            let seen = std::cell::Cell::new(0);
            let id = fixture.ready(before);
            fixture.notion.server.inject_when(
                move |it| it.method != "GET" && seen.replace(seen.get() + 1) == nth,
                1,
                fault,
            );
            fixture.write_tickets(&id, TREE).or_else(|_| fixture.write_tickets(&id, TREE)).unwrap();
            assert!(fixture.notion.server.log().iter().any(|exchange| exchange.status.is_none()), "write {nth}");
            assert_eq!(fixture.document(&id).markdown, format!("Text.\n\n## Tickets\n\n{}", TREE.replace('\\', "")));
        }
    }
}

#[test]
fn a_new_prd_is_written_in_the_dialect_so_that_its_text_stays_text() {
    let fixture = Fixture::new();
    let markdown = "One\nline <page>x</page> $5\n\n1. **Step** `a<b`\n   - Detail\n\n| A |\n|---|\n| b |";
    let new = NewPrd { title: "Idea".into(), markdown: markdown.into(), ready: false };
    let id = fixture.source.create(&held(&fixture.missing_id()), &new).unwrap().id;
    let table = "<table header-row=\"true\">\n<tr>\n<td>A</td>\n</tr>\n<tr>\n<td>b</td>\n</tr>\n</table>";
    let expected = format!("One<br>line \\<page\\>x\\</page\\> \\$5\n1. **Step** `a<b`\n\t- Detail\n{table}");
    assert_eq!(fixture.notion.text(id.as_str()), expected);
}
