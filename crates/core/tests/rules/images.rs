//! Which images reach the agent.

use std::time::Duration;

use shiftwork_core::item::{Attachment, Comment, Download, Person};
use shiftwork_core::role::Role;
use shiftwork_core::rules::images::{self, LeftOut, MAX_BYTES, MAX_DOWNLOADS, MAX_IMAGES, MAX_TIME, Selection};

use crate::case::{Case, hours_ago, item, member, stranger};

fn showing(text: &str, comments: &[(Person, &str)]) -> Case {
    item(Role::Ready).with(|case| {
        case.item().body = text.into();
        for (id, (author, body)) in comments.iter().cloned().enumerate() {
            let comment =
                Comment { id: id.to_string(), author, body: body.into(), created: hours_ago(1), edited: None };
            case.history().comments.push(comment);
        }
    })
}

fn select(case: &Case, attached: &[(&str, Option<Person>)]) -> Selection {
    let attachment = |(name, uploader): (&str, _)| Attachment { address: name.into(), name: name.into(), uploader };
    let attached: Vec<_> = attached.iter().cloned().map(attachment).collect();
    case.apply(|facts, policy| images::select(facts.item.as_ref().unwrap(), &attached, facts, policy)).unwrap()
}

fn names(selection: &Selection) -> Vec<&str> {
    selection.wanted.iter().map(|wanted| wanted.name.as_str()).collect()
}

#[test]
fn an_image_counts_only_if_a_reader_sees_it() {
    for (text, shown) in [
        ("![a](one) and ![b][two]\n\n[two]: two", &["one", "two"][..]),
        ("See <IMG width=3 SRC='one?a&amp;b'> and <img src=two>", &["one?a&b", "two"]),
        ("<p>\n<img alt=\"a > b\"\n  data-src=\"no\" src=\"one\" />\n</p>", &["one"]),
        ("<!-- <img src=no> -->\n\n![a](one) <!-- ![b](no) -->", &["one"]),
        ("<div>\n<!--\n\n![a](no)\n\n<p>--></p>\n\n![a](one)", &["one"]),
        ("`![a](no)` `<img src=no>`\n\n```\n![a](no)\n```\n\n    <img src=no>", &[]),
        ("[a link](no) !<!-- -->[a](no) !\u{200b}[a](no) ![empty]()", &[]),
        ("<a title=\"<img src=no>\">a</a> ![![inner](no)](one)", &["one"]),
    ] {
        assert_eq!(images::shown_in(text), shown, "{text}");
    }
}

#[test]
fn the_text_comes_first_then_trusted_comments_from_the_newest_and_each_image_once() {
    let comments = [(member(), "![](old) ![](text)"), (stranger(), "![](theirs)"), (member(), "![](new)")];
    assert_eq!(names(&select(&showing("![](text)", &comments), &[])), ["text", "new", "old"]);
}

#[test]
fn an_attachment_counts_only_if_its_uploader_is_known_to_be_trusted() {
    let attached =
        [("ours", Some(member())), ("theirs", Some(stranger())), ("unknown", None), ("shown", Some(member()))];
    let selection = select(&showing("![](/files/shown)", &[]), &attached);
    assert_eq!(names(&selection), ["/files/shown", "ours"]);
    assert_eq!(selection.untrusted, 2);
}

#[test]
fn nothing_is_fetched_for_a_task_file() {
    assert_eq!(select(&showing("![](docs/a.png)", &[]).in_files(), &[]), Selection::default());
}

#[test]
fn a_file_is_named_by_its_number_and_its_first_bytes() {
    let name = |bytes: &[u8]| images::admit(Download::Bytes(bytes.into()), 3).map(|file| file.name);
    assert_eq!(name(b"\x89PNG\r\n\x1a\n").unwrap(), "3.png");
    assert_eq!(name(b"\xff\xd8\xff\xe0").unwrap(), "3.jpg");
    assert_eq!(name(b"GIF89a").unwrap(), "3.gif");
    assert_eq!(name(b"RIFF0000WEBP").unwrap(), "3.webp");
    for other in ["", "<svg/>", "RIFF0000WAVE"] {
        assert_eq!(name(other.as_bytes()), Err(LeftOut::NotAnImage), "{other}");
    }
}

#[test]
fn each_limit_is_exact() {
    let of_size = |size| {
        let mut bytes = b"GIF89a".to_vec();
        bytes.resize(size, 0);
        images::admit(Download::Bytes(bytes), 1).err()
    };
    assert_eq!(of_size(MAX_BYTES), None);
    assert_eq!(of_size(MAX_BYTES + 1), Some(LeftOut::TooLarge));
    assert_eq!(images::exhausted(MAX_IMAGES - 1, MAX_DOWNLOADS - 1, Duration::ZERO), None);
    assert_eq!(images::exhausted(MAX_IMAGES, MAX_IMAGES, Duration::ZERO), Some(LeftOut::TooMany));
    assert_eq!(images::exhausted(0, MAX_DOWNLOADS, Duration::ZERO), Some(LeftOut::TooMany));
    assert_eq!(images::exhausted(0, 1, MAX_TIME), Some(LeftOut::TooSlow));
}
