//! Which of an item's images reach the agent, and under which names.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::Duration;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::{Fact, Facts, Policy, notes};
use crate::item::{Attachment, Download, ImageLink, ImagePlace, Item};
use crate::job::Job;
use crate::pattern::Regex;

pub const MAX_IMAGES: usize = 10;
pub const MAX_BYTES: usize = 5_000_000;
/// No download starts after this, so that a host that does not answer cannot hold a run up for long.
pub const MAX_TIME: Duration = Duration::from_secs(120);
/// Those that fail count too.
pub const MAX_DOWNLOADS: usize = 2 * MAX_IMAGES;

/// A whole tag is one match, so that nothing in its attributes passes for markup.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"<!--|<(?<name>[A-Za-z][\w-]*)(?<attributes>(?:"[^"]*"|'[^']*'|[^'">])*)>"#).unwrap()
});
static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([^\s=/]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))"#).unwrap());

/// An image that someone trusted has shown or attached.
#[derive(Debug, Clone, PartialEq)]
pub struct Wanted {
    pub link: ImageLink,
    /// Such as `comment by ana`.
    pub from: String,
    /// What the text calls it: its address, or an attachment's name.
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Selection {
    pub wanted: Vec<Wanted>,
    /// Attachments of other people. They are only counted, since a file's name is its uploader's words.
    pub untrusted: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageFile {
    /// Shiftwork's own, such as `1.png`.
    pub name: String,
    pub bytes: Vec<u8>,
}

impl ImageFile {
    /// Below the run's folder.
    pub const FOLDER: &str = "images";

    /// As a prompt spells it until the run has a folder.
    pub fn placeholder(&self) -> String {
        format!("$SHIFTWORK_RUN_DIR/{}/{}", Self::FOLDER, self.name)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeftOut {
    Elsewhere,
    TooLarge,
    NotAnImage,
    TooMany,
    TooSlow,
    Unavailable,
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Elsewhere => write!(f, "it is not an attachment on the tracker"),
            Self::TooLarge => write!(f, "it is over {} MB", MAX_BYTES / 1_000_000),
            Self::NotAnImage => write!(f, "it is not a PNG, JPEG, GIF or WebP image"),
            Self::TooMany => write!(f, "a run gets at most {MAX_IMAGES} images, from {MAX_DOWNLOADS} downloads"),
            Self::TooSlow => write!(f, "the images before it took too long to fetch"),
            Self::Unavailable => write!(f, "it could not be fetched"),
        }
    }
}

pub fn are_given_to(job: Job) -> bool {
    matches!(job, Job::Implement | Job::Respond | Job::SelfReview | Job::Propose)
}

/// The images of `item`, whose text has passed the trust gate. Comments come newest first, so that the limit does not
/// cut off what a run was started for.
pub fn select(item: &Item, attached: &[Attachment], facts: &Facts, policy: &Policy<'_>) -> Result<Selection, Fact> {
    // A task file's images are in the worktree.
    if policy.capabilities.in_repository {
        return Ok(Selection::default());
    }
    let mut texts = vec![(ImagePlace::Text, "the task's text".to_owned(), &item.body)];
    if policy.capabilities.takes_comments {
        for comment in notes::trusted_comments(facts.history()?, policy).rev() {
            let from = format!("comment by {}", comment.author.name);
            texts.push((ImagePlace::Comment(comment.id.clone()), from, &comment.body));
        }
    }
    let mut selection = Selection::default();
    let mut seen = HashSet::new();
    for (place, from, text) in texts {
        for address in shown_in(text) {
            if seen.insert(address.clone()) {
                let link = ImageLink { address: address.clone(), place: place.clone() };
                selection.wanted.push(Wanted { link, from: from.clone(), name: address });
            }
        }
    }
    for Attachment { address, name, uploader } in attached {
        if seen.iter().any(|shown| shown.ends_with(address)) {
            continue;
        }
        match uploader {
            Some(uploader) if policy.trusts(uploader) => selection.wanted.push(Wanted {
                link: ImageLink { address: address.clone(), place: ImagePlace::Attached },
                from: format!("attachment by {}", uploader.name),
                name: name.clone(),
            }),
            _ => selection.untrusted += 1,
        }
    }
    Ok(selection)
}

/// The addresses of the images that a reader of the rendered Markdown sees, in order.
pub fn shown_in(markdown: &str) -> Vec<String> {
    let mut addresses = vec![];
    let mut block = String::new();
    // A comment that one block of HTML leaves open hides the Markdown after it too.
    let mut in_comment = false;
    // An image in another's description is shown as text.
    let mut depth = 0_usize;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::Image { dest_url, .. }) => {
                if depth == 0 && !in_comment {
                    addresses.push(dest_url.into_string());
                }
                depth += 1;
            }
            Event::End(TagEnd::Image) => depth -= 1,
            Event::Html(line) => block.push_str(&line),
            Event::End(TagEnd::HtmlBlock) => addresses.extend(scan(&std::mem::take(&mut block), &mut in_comment)),
            Event::InlineHtml(html) if depth == 0 => addresses.extend(scan(&html, &mut in_comment)),
            _ => {}
        }
    }
    addresses.retain(|address| !address.is_empty());
    addresses
}

/// The same for HTML.
pub fn shown_in_html(html: &str) -> Vec<String> {
    scan(html, &mut false)
}

fn scan(mut html: &str, in_comment: &mut bool) -> Vec<String> {
    let mut addresses = vec![];
    loop {
        if *in_comment {
            let Some((_, rest)) = html.split_once("-->") else { return addresses };
            html = rest;
            *in_comment = false;
        }
        let Some(found) = MARKUP.captures(html) else { return addresses };
        match found.name("name") {
            Some(name) if name.as_str().eq_ignore_ascii_case("img") => addresses.extend(source(&found["attributes"])),
            Some(_) => {}
            None => *in_comment = true,
        }
        html = &html[found.get_match().end()..];
    }
}

fn source(attributes: &str) -> Option<String> {
    let found = ATTRIBUTE.captures_iter(attributes).find(|found| found[1].eq_ignore_ascii_case("src"))?;
    let value = found.iter().skip(2).flatten().next()?;
    Some(value.as_str().trim().replace("&amp;", "&"))
}

/// Why no more is fetched, once a run has `files` from `downloads` that took `time`.
pub fn exhausted(files: usize, downloads: usize, time: Duration) -> Option<LeftOut> {
    if files >= MAX_IMAGES || downloads >= MAX_DOWNLOADS {
        Some(LeftOut::TooMany)
    } else {
        (time >= MAX_TIME).then_some(LeftOut::TooSlow)
    }
}

/// The file that a download makes, as the run's image with this number.
pub fn admit(download: Download, number: usize) -> Result<ImageFile, LeftOut> {
    let bytes = match download {
        Download::Elsewhere => return Err(LeftOut::Elsewhere),
        Download::Bytes(bytes) if bytes.len() <= MAX_BYTES => bytes,
        Download::Bytes(_) | Download::TooLarge => return Err(LeftOut::TooLarge),
    };
    let extension = match bytes.as_slice() {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => "png",
        [0xff, 0xd8, 0xff, ..] => "jpg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
        _ => return Err(LeftOut::NotAnImage),
    };
    Ok(ImageFile { name: format!("{number}.{extension}"), bytes })
}
