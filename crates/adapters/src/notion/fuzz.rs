//! Damaged and arbitrary input for Notion's dialect of Markdown, and for its rich text.

use std::collections::HashMap;

use proptest::prelude::*;
use serde_json::json;
use shiftwork_testkit::fuzz::{config, damaged, damaged_json, text};

use super::{compose, dialect, rich};
use crate::adf;

const PAGE: &str = "# Export {color=\"red\"}\n- one\n\t1. two <span discussion-urls=\"discussion://a/b\">three</span>\n\
    \t\t```sh\n\t\tls\n\t\t```\n<callout>\n\t<mention-page url=\"https://notion.example/a\">four</mention-page>\n</callout>\n\
    <table>\n<tr><td>\\$5</td></tr>\n</table>\n<unknown url=\"a#b\" alt=\"bookmark\"/>\n![](https://notion.example/a/b?sig=1)";
const PIECES: &[&str] = &[
    "\n",
    "\n\n",
    "\t",
    "- ",
    "1. ",
    "999999999. ",
    "> ",
    "# ",
    "`",
    "```",
    "\\",
    "<",
    ">",
    "/>",
    "\"",
    "](",
    "[",
    "|",
    "\n|-|\n",
    "**",
    "word",
    " ",
];

fn page() -> impl Strategy<Value = String> {
    prop_oneof![text(PIECES), damaged(&[PAGE], PIECES)]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn nothing_on_a_page_hides_its_last_paragraph(page in page()) {
        let raw = format!("{page}\nThe end.");
        prop_assert!(dialect::read(&raw, "home", &HashMap::new()).contains("The end."));
        prop_assert!(dialect::anchors(&raw).len() + dialect::bookmarks(&raw).len() <= raw.matches(['<', ',']).count());
    }

    #[test]
    fn any_markdown_keeps_its_first_paragraph_as_a_page_and_as_a_comment(rest in page()) {
        let markdown = format!("First\n\n{rest}");
        let written = dialect::write(&compose::blocks(&adf::from_markdown(&markdown)));
        prop_assert!(dialect::read(&written, "home", &HashMap::new()).starts_with("First"));
        let comment = rich::comment(&markdown);
        prop_assert!(comment[0]["text"]["content"].as_str().unwrap().starts_with("First"));
    }

    #[test]
    fn damaged_rich_text_loses_no_word(rich in damaged_json(vec![json!([
        {"plain_text": "word\nmore", "annotations": {"bold": true, "code": true}, "href": "https://a.example"},
        {"plain_text": "*", "annotations": {}, "href": null},
    ])])) {
        prop_assert!(rich::to_markdown(&rich).matches("word").count() >= rich::plain(&rich).matches("word").count());
    }
}
