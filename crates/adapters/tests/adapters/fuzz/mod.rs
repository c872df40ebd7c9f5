//! Damaged and arbitrary input for the parsers of footers, written blockers, queue names and ADF.

mod stored;
mod texts;

use proptest::prelude::*;
use serde_json::{Value, json};
use shiftwork_adapters::adf;
use shiftwork_core::Config;
use shiftwork_core::queue::Queue;
use shiftwork_core::written_blockers::{Mention, Statements};
use shiftwork_lease::footer::Footer;
use shiftwork_lease::{ItemId, LeaseId};
use shiftwork_testkit::fuzz::{config, damaged, damaged_json, text};

fn body() -> impl Strategy<Value = String> {
    const PIECES: &[&str] =
        &["<!--", "-->", "--", ">", " ", "\r\n", "sdlc-lease:", "task=", "lease=", "T-1", "%", "%2", "%20", "%FF", "."];
    prop_oneof![text(PIECES), damaged(&["Done.\n\n<!-- sdlc-lease: task=T-1 lease=0b9f -->"], PIECES)]
}

fn prose() -> impl Strategy<Value = String> {
    const SAMPLES: &[&str] = &[
        "Blocked by: #1, acme/web#2 and https://code.example/acme/web/issues/3. It blocks GH-4.",
        "Blocked by !5, acme/tools/web#6 and https://code.example/lab/acme/web/-/merge_requests/7. It blocks GL-8.",
        "## Blocked by\n\n- [ ] #1 (resolved)\n- [the API](https://code.example/a/b/pull/2)\n\n#1 is resolved.",
    ];
    const PIECES: &[&str] = &[
        "Blocked by",
        "blocks ",
        "not ",
        "#1",
        "#99999999999",
        "a/b",
        " is resolved",
        " ",
        ". ",
        ", ",
        ":",
        "\n",
        "\n\n",
        "\n- ",
        "\n> ",
        "`",
        "\n```\n",
        "~~",
        "*",
        "[",
        "](",
        ")",
        "<",
        "<!--",
        "-->",
        "https://",
        "/issues/",
        "/-/work_items/",
        "!",
        "    ",
    ];
    prop_oneof![text(PIECES), damaged(SAMPLES, PIECES)]
}

fn queue_name() -> impl Strategy<Value = String> {
    const SAMPLES: &[&str] = &[
        "acme/web",
        "ENG",
        "labels in (a, b)",
        "https://code.example/acme/web.git",
        "https://code.example/acme/web/issues/12",
        "https://linear.app/acme/team/OPS/active",
        "https://linear.app/acme/issue/OPS-1",
        "https://www.notion.so/acme/PRDs-0123456789abcdef0123456789abcdef?v=1",
        "https://acme.example/wiki/spaces/PM/pages/42/Plans",
    ];
    const PIECES: &[&str] =
        &["/", "..", ".", "#", "?", "@", ":", "-", "1", "A", " ", "~", "%2F", "\n", "https://", "'"];
    prop_oneof![text(PIECES), damaged(SAMPLES, PIECES)]
}

fn document() -> impl Strategy<Value = Value> {
    let written = adf::from_markdown(
        "# word\n\n**word *word*** ~~word~~ `word` [word](https://example.com)\n\n3. word\n   - word\n\n> word\n\n\
         ```rust\nword\n```\n\n| word | word |\n|-|-|\n| word | word |\n\n---",
    );
    let word = json!({"type": "text", "text": "word"});
    let jiras_own = json!({"type": "doc", "content": [
        {"type": "paragraph", "content": [
            {"type": "mention", "attrs": {"id": "1", "text": "@a"}}, {"type": "hardBreak"},
            {"type": "date", "attrs": {"timestamp": "1767225600000"}},
            {"type": "inlineCard", "attrs": {"url": "https://example.com/a"}},
        ]},
        {"type": "taskList", "content": [{"type": "taskItem", "attrs": {"state": "DONE"}, "content": [word]}]},
        {"type": "expand", "attrs": {"title": "More"}, "content": [{"type": "panel", "content": [word]}]},
        {"type": "mediaSingle", "content": [{"type": "media", "attrs": {"alt": "trace.png"}}]},
    ]});
    damaged_json(vec![written, jiras_own])
}

fn markdown() -> impl Strategy<Value = String> {
    text(&[
        "word",
        " ",
        "\n",
        "\r",
        "\n\n",
        "*",
        "_",
        "~~",
        "`",
        "\n```",
        "\n- ",
        "\n999999999. ",
        "\n> ",
        "\n# ",
        "\n---\n",
        "\n| a |\n|-|\n",
        "|",
        "[",
        "](",
        ")",
        "![",
        "<a>",
        "<",
        "&#0;",
        "&#10;",
        "\\",
        "    ",
        "https://example.com/",
        "]: ",
    ])
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_footer_reads_back_whatever_its_id_and_the_body_above_it(above in body(), id in body()) {
        if let Ok(task) = ItemId::new(&id) {
            let footer = Footer { task, lease: LeaseId::new("0b9f") };
            prop_assert_eq!(Footer::find(&footer.append_to(&above)), Some(footer));
        }
    }

    #[test]
    fn a_footer_that_is_found_means_the_same_when_written_again(body in body()) {
        if let Some(footer) = Footer::find(&body) {
            prop_assert_eq!(Footer::find(&footer.to_string()), Some(footer));
        }
    }

    #[test]
    fn blockers_are_read_alike_with_any_line_ends(text in prose()) {
        let text = text.replace('\r', "");
        prop_assert_eq!(Statements::read(&text), Statements::read(&text.replace('\n', "\r\n")));
    }

    #[test]
    fn a_blocker_is_read_whatever_follows_its_paragraph(text in prose()) {
        let read = Statements::read(&format!("Blocked by #777\n\n{text}"));
        prop_assert_eq!(read.blocked_by.first().cloned(), Mention::parse("#777"));
    }

    #[test]
    fn no_blocker_is_read_in_a_quotation_or_in_code(text in prose()) {
        let text = text.replace('\r', "");
        prop_assert_eq!(Statements::read(&format!("> {}", text.replace('\n', "\n> "))), Statements::default());
        let fence = "`".repeat(100);
        prop_assert_eq!(Statements::read(&format!("{fence}\n{text}\n{fence}")), Statements::default());
    }

    #[test]
    fn a_queue_name_is_refused_with_a_hint_or_gives_names_that_stay_inside_an_address(name in queue_name()) {
        let mut config = Config::default();
config.atlassian.site = Some("acme.example".into());
config.gitea.api_url = Some("https://code.example".into());
        let parsed = Queue::parse(&name, &config);
        prop_assert_eq!(&parsed, &Queue::parse(&format!(" {name}\r\n"), &config));
        let names = match parsed {
            Err(error) => {
                prop_assert!(error.hint.is_some(), "{:?}", error);
                prop_assert!(!error.to_string().contains(['\u{1b}', '\0']), "{:?}", error);
                vec![]
            }
            Ok(Queue::Hub(_, Some(repository))) => repository.splitn(2, '/').map(|name| Some(name.into())).collect(),
            Ok(Queue::Jira { project, .. }) => vec![project],
            Ok(Queue::Linear { workspace, team }) => vec![workspace, team],
            Ok(Queue::Notion { database }) => vec![database],
            Ok(Queue::Confluence { space, page }) => vec![space, page],
            Ok(_) => vec![],
        };
        for name in names.into_iter().flatten() {
            let breaks_out = |c: char| c.is_control() || c.is_whitespace() || "/?#".contains(c);
            prop_assert!(!matches!(&*name, "" | "." | ".."), "{:?}", name);
            prop_assert!(!name.contains(breaks_out), "{:?}", name);
        }
    }

    #[test]
    fn damaged_adf_is_read_and_gives_no_word_twice(document in document()) {
        let markdown = adf::to_markdown(&document);
        prop_assert!(markdown.matches("word").count() <= document.to_string().matches("word").count(), "{}", markdown);
        prop_assert!(adf::from_markdown(&markdown)["content"].is_array());
    }

    #[test]
    fn the_adf_of_any_markdown_has_no_empty_text_and_loses_no_word_when_read(markdown in markdown()) {
        let document = adf::from_markdown(&markdown);
let json = document.to_string();
let back = adf::to_markdown(&document);
        prop_assert!(!json.contains(r#""text":"""#), "{}", json);
        prop_assert!(back.matches("word").count() >= json.matches(r#""text":"word"#).count(), "{}", back);
    }
}
