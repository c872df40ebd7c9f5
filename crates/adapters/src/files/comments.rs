//! The `## Comments` section that ends a PRD file.
//!
//! A note of ours is a quotation under a hidden line that holds its number and a checksum of its text. The checksum
//! says where the note ends, so whatever else stands in the section is a person's, even if typed as a quotation.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};
use sha2::{Digest, Sha256};
use shiftwork_core::item::{Change, Comment, Person};
use shiftwork_core::pattern::Regex;
use shiftwork_core::text::{fingerprint, printable, shorten_middle};

use super::layout::{Line, lines};

pub const HEADING: &str = "## Comments";
const OPENING: &str = "<!-- shiftwork note ";
const MAX_NOTE_BYTES: usize = 32 * 1024;

static OPENER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"^{OPENING}([0-9]{{1,9}}) ([0-9a-f]{{8}})\b.*-->\s*$")).unwrap());

/// A note, and what people typed in and under it. The text above the first note is one with no note.
#[derive(Default)]
struct Thread<'a> {
    number: Option<u32>,
    /// From its hidden line to its last. `None` once a person has changed its text.
    intact: Option<Range<usize>>,
    ours: Vec<&'a str>,
    theirs: Vec<Line<'a>>,
}

/// Where the section starts in a PRD's body, which is at its end if there is none. A `## Comments` that other sections
/// follow is the author's own.
pub fn start(body: &str) -> usize {
    let end = lines(body).find(|line| OPENER.is_match(line.text)).map_or(body.len(), |line| line.start);
    let above = &body[..end];
    let headings = Parser::new(above).into_offset_iter().filter_map(|(event, span)| {
        matches!(event, Event::Start(Tag::Heading { level, .. }) if level <= HeadingLevel::H2).then_some(span)
    });
    // A code block that was never closed hides the heading from the parser.
    let last_line = lines(above).filter(|line| !line.text.trim().is_empty()).last().map(|line| line.start..line.end());
    last_line.into_iter().chain(headings.last()).find(|at| is_heading(&above[at.clone()])).map_or(end, |at| at.start)
}

fn is_heading(line: &str) -> bool {
    line.trim().eq_ignore_ascii_case(HEADING)
}

/// Text for the rest of the file, with nothing in it that could pass for a note.
pub fn inert(markdown: &str) -> String {
    markdown.replace(OPENING, &format!("\\{OPENING}"))
}

/// Over all but white space, which editors and formatters change.
#[derive(Default)]
struct Checksum(Sha256);

impl Checksum {
    fn add(&mut self, text: &str) -> String {
        text.split_whitespace().for_each(|word| self.0.update(word));
        self.0.clone().finalize()[..4].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

fn unquoted(line: &str) -> Option<&str> {
    line.strip_prefix('>').map(|rest| rest.strip_prefix(' ').unwrap_or(rest))
}

fn threads(section: &str) -> Vec<Thread<'_>> {
    let all: Vec<_> = lines(section).filter(|line| line.start > 0 || !is_heading(line.text)).collect();
    all.chunk_by(|_, next| !OPENER.is_match(next.text)).map(thread).collect()
}

fn thread<'a>(lines: &[Line<'a>]) -> Thread<'a> {
    let Some(opener) = OPENER.captures(lines[0].text) else {
        return Thread { theirs: lines.into(), ..Thread::default() };
    };
    let number = opener[1].parse().ok();
    let below = &lines[1..];
    let mut sum = Checksum::default();
    let quoted = |lines: &[Line<'a>]| lines.iter().filter_map(|line| unquoted(line.text)).collect();
    match below.iter().position(|line| unquoted(line.text).is_some_and(|text| sum.add(text) == opener[2])) {
        Some(last) => {
            let is_theirs = |line: &&Line<'_>| line.start > below[last].start || unquoted(line.text).is_none();
            let theirs = below.iter().filter(is_theirs).copied().collect();
            Thread { number, intact: Some(lines[0].start..below[last].end()), ours: quoted(&below[..=last]), theirs }
        }
        // There is no telling their words from ours, so all of it is an answer too.
        None => Thread { number, intact: None, ours: quoted(below), theirs: below.into() },
    }
}

/// The comments in `section`, as the commit `change` left it. Those that were there `before` keep their time.
pub fn read(section: &str, before: Vec<Comment>, change: &Change) -> Vec<Comment> {
    let before: HashMap<_, _> = before.into_iter().map(|comment| (comment.id.clone(), comment)).collect();
    let comment = |id: String, author: Person, body: String| match before.get(&id).cloned() {
        Some(known) if known.body == body => known,
        Some(known) => Comment { body, edited: Some(change.at), ..known },
        None => Comment { id, author, body, created: change.at, edited: None },
    };
    let mut comments = vec![];
    for Thread { number, ours, theirs, .. } in threads(section) {
        if let Some(number) = number
            && !ours.is_empty()
        {
            let us = Person { is_us: true, ..Person::member("Shiftwork") };
            comments.push(comment(number.to_string(), us, ours.join("\n")));
        }
        let typed = theirs.iter().map(|line| line.text).collect::<Vec<_>>().join("\n").trim().to_owned();
        if typed.contains(|c: char| c != '>' && !c.is_whitespace()) {
            let id = format!("{}-{}", number.unwrap_or(0), fingerprint([&typed]));
            comments.push(comment(id, Person::member(&change.by.name), typed));
        }
    }
    comments
}

/// `file` with `text` as a new note, or in place of the note `replace`. Its section starts at `start`. A note that a
/// person has typed into is left as it is.
pub fn with_note(file: &str, start: usize, text: &str, replace: Option<&str>) -> String {
    let newline = lines(file).next().map_or("\n", |line| line.ending);
    let text = shorten_middle(printable(text).trim(), MAX_NOTE_BYTES);
    let note = |number: u32| {
        let sum = Checksum::default().add(&text);
        let quoted = text.lines().map(|line| format!("{newline}{}", format!("> {line}").trim_end()));
        format!("{OPENING}{number} {sum}: answer under the quotation -->{}", quoted.collect::<String>())
    };
    let all = threads(&file[start..]);
    let mut file = file.to_owned();
    let asked_for = |old: &&Thread<'_>| old.number.is_some_and(|number| replace == Some(&number.to_string()));
    match all.iter().rfind(asked_for) {
        Some(Thread { number: Some(number), intact: Some(span), theirs, .. })
            if theirs.iter().all(|line| line.start > span.end || line.text.trim().is_empty()) =>
        {
            file.replace_range(start + span.start..start + span.end, &note(*number));
        }
        Some(_) => {}
        None => {
            let heading = (start == file.len()).then(|| HEADING.to_owned());
            let number = all.iter().filter_map(|old| old.number).max().unwrap_or(0) + 1;
            for block in heading.into_iter().chain([note(number)]) {
                while !file.ends_with(&newline.repeat(2)) {
                    file += newline;
                }
                file = file + &block + newline;
            }
        }
    }
    file
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use shiftwork_testkit::fuzz::{config, damaged, text};

    use super::*;

    const BODY: &str =
        "# Export\n\n## Comments\n\n<!-- shiftwork note 1 00000000: answer -->\n> Which month?\n\nMay.\n";
    const PIECES: &[&str] =
        &["\n", "\r\n", "> ", "```", "## Comments\n", "<!-- shiftwork note ", "999999999", "-->", " "];

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn a_new_note_reads_back_as_ours_and_leaves_the_file_as_it_was(body in damaged(&[BODY], PIECES), rest in text(PIECES)) {
            let file = format!("Title\n\n{body}");
            let noted = with_note(&file, start(&file), &format!("Why?\n{rest}"), None);
            prop_assert!(noted.starts_with(&file));
            let last = threads(&noted[start(&noted)..]).pop().unwrap();
            prop_assert_eq!(last.ours.first(), Some(&"Why?"));
            prop_assert!(last.intact.is_some());
        }
    }
}
