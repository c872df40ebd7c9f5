//! Markdown to ADF and back.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use shiftwork_adapters::adf::{fitted, from_markdown, to_markdown};
use shiftwork_core::rules::notes::{NoteDraft, Signature};
use shiftwork_testkit::spec::JsonSchema;

#[track_caller]
fn valid(document: Value) -> Value {
    let violations = JsonSchema::load("adf-full.schema.json").map(|schema| schema.violations(&document));
    assert_eq!(violations.unwrap_or_default(), [""; 0], "in {document}");
    document
}

fn round_trip(markdown: &str) -> String {
    to_markdown(&valid(from_markdown(markdown)))
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn paragraph(content: Vec<Value>) -> Value {
    json!({"type": "doc", "version": 1, "content": [{"type": "paragraph", "content": content}]})
}

#[test]
fn code_lists_links_and_tables_come_back_as_they_were() {
    for markdown in [
        "## Plan\n\nSome **bold *and nested* text**, ~~gone~~, `a < b` and ``a ` b``.\nA second line.",
        "````rust\nlet a = \"```\";\n\n  indented\n````",
        "- one\n- two\n\n  3. three\n  4. four\n\n     ```\n     code\n     ```\n- [x] ticked",
        "See [the `docs`](https://example.com/a_\\(b\\)?c=d) or https://example.com/snake_case/pull/1.",
        "| a | b |\n| --- | --- |\n| `x \\| y` | [z](https://example.com) |",
        "> quoted\n>\n> - listed\n\n---\n\nsnake_case, 2 * 3 and C:\\new",
    ] {
        assert_eq!(round_trip(markdown), markdown);
    }
}

#[test]
fn what_adf_cannot_nest_keeps_its_text() {
    let markdown =
        "> # Title\n>\n> > inner\n>\n> | a |\n> | - |\n> | b |\n\n**`code`** ![alt](https://example.com/i.png)";
    let expected = "> **Title**\n>\n> inner\n>\n> ```\n> | a |\n> | --- |\n> | b |\n> ```\n\n`code` [alt](https://example.com/i.png)";
    assert_eq!(round_trip(markdown), expected);
}

#[test]
fn jiras_own_nodes_and_unknown_ones_keep_their_text() {
    let task = |state, words| json!({"type": "taskItem", "attrs": {"state": state}, "content": [text(words)]});
    let document = json!({"type": "doc", "content": [
        {"type": "paragraph", "content": [
            {"type": "mention", "attrs": {"id": "1", "text": "@reviewer"}}, text(" by "),
            {"type": "date", "attrs": {"timestamp": "1767225600000"}}, text(" "),
            {"type": "inlineCard", "attrs": {"url": "https://example.com/a"}}, text(" "),
            {"type": "novelty", "content": [text("inline")], "marks": [{"type": "sparkle"}]},
        ]},
        {"type": "taskList", "content": [task("DONE", "first"), {"type": "taskList", "content": [task("TODO", "second")]}]},
        {"type": "expand", "attrs": {"title": "More"}, "content": [{"type": "novelty", "content": [text("block")]}]},
        {"type": "mediaSingle", "content": [{"type": "media", "attrs": {"alt": "trace.png"}}]},
    ]});
    let expected = "@reviewer by 2026-01-01 https://example.com/a inline\n\n- [x] first\n  - [ ] second\n\n\
                    **More**\n\nblock\n\n[attachment: trace.png]";
    assert_eq!(to_markdown(&document), expected);
}

#[test]
fn deep_nesting_is_flattened_to_what_a_parser_can_read() {
    for opener in ["> ", "- ", "> 1. "] {
        let document = from_markdown(&format!("{}core", opener.repeat(5000)));
        let parsed: Value = serde_json::from_str(&document.to_string()).unwrap();
        assert!(to_markdown(&parsed).ends_with("core"), "{opener}");
    }
    assert!(round_trip(&format!("{0}core{0}", "*".repeat(5000))).contains("core"));
}

fn words(node: &Value) -> usize {
    let inner: usize = node["content"].as_array().into_iter().flatten().map(words).sum();
    inner + node["text"].as_str().unwrap_or_default().matches("word").count()
}

fn markdown() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "word",
        "é日",
        " ",
        " ",
        "\n",
        "\n\n",
        "*",
        "**",
        "_",
        "~~",
        "`",
        "\n```\n",
        "\n- ",
        "\n  - ",
        "\n1. ",
        "\n> ",
        "\n# ",
        "\n---\n",
        "\n===\n",
        "\n| a | b |\n|-|-|\n",
        "|",
        "[",
        "]",
        "](https://example.com)",
        "![",
        "<b>",
        "<!--",
        "&amp;",
        "\\",
        "    ",
        "https://example.com/a",
        ":",
        "(",
        "\n[lisa-repair-intake]: x\n",
    ];
    prop::collection::vec(prop::sample::select(PIECES), 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 500, ..Default::default() })]

    #[test]
    fn any_markdown_gives_valid_adf_whose_words_come_back(markdown in markdown()) {
        let document = valid(from_markdown(&markdown));
        let back = to_markdown(&document);
        prop_assert!(back.matches("word").count() >= words(&document), "{}", back);
        // A fence's further words, a link's definition and a table's surplus cells are not text.
        if !["```", "~~~", "]:", "|"].iter().any(|syntax| markdown.contains(syntax)) {
            prop_assert!(back.matches("word").count() >= markdown.matches("word").count(), "{}", back);
        }
    }

    #[test]
    fn plain_text_is_never_taken_for_markup(inside in r"[a-c *_~`\[\]()<>&;#\\!:|]{0,16}") {
        let document = paragraph(vec![text(&format!("a{inside}a"))]);
        prop_assert_eq!(from_markdown(&to_markdown(&document)), document);
    }

    #[test]
    fn a_note_starts_with_its_signature_and_ends_with_its_fingerprint(body in markdown()) {
        for signature in Signature::ALL {
            let text = NoteDraft::new(body.clone(), "00ff".into()).text(signature, Default::default());
            let note = to_markdown(&valid(fitted(&text)));
            prop_assert!(note.starts_with(signature.as_str()), "{}", note);
            prop_assert!(note.ends_with(" fingerprint=00ff`"), "{}", note);
        }
    }
}

#[test]
fn a_note_of_dense_markup_is_cut_to_jiras_limit_and_keeps_its_ends() {
    let document = fitted(
        &NoteDraft::new("- *a* `b`\n".repeat(9000), "00ff".into()).text(Signature::Shiftwork, Default::default()),
    );
    assert!((16_000..32_767).contains(&document.to_string().len()));
    let note = to_markdown(&document);
    assert!(note.starts_with("[Shiftwork]"));
    assert!(note.contains("[shortened]"));
    assert!(note.ends_with("fingerprint=00ff`"));
}
