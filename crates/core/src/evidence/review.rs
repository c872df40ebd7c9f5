//! What the reviewer is asked about, and what its answer amounts to.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use shiftwork_lease::evidence::{Criterion, Review, ReviewStatus};

use crate::job::ReviewAnswer;
use crate::text::{fingerprint, one_line};

const MAX_LISTED: usize = 100;
const MAX_CHARS: usize = 1000;
/// How alike a criterion and the reviewer's copy of it must be.
const ALIKE: f64 = 0.8;

/// The entries of the lists under a heading that speaks of acceptance criteria. Without one, every box.
pub fn criteria_of(body: &str) -> Vec<String> {
    let mut under_heading = vec![];
    let mut boxes = vec![];
    let mut is_in_section = false;
    let mut depth = 0;
    let mut is_box = false;
    let mut text = String::new();
    for event in Parser::new_ext(body, Options::ENABLE_TASKLISTS) {
        match event {
            Event::Start(Tag::Item) => depth += 1,
            Event::TaskListMarker(_) if depth == 1 => is_box = true,
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::End(TagEnd::Item) if depth == 1 => {
                depth = 0;
                let entry = one_line(&std::mem::take(&mut text), MAX_CHARS);
                boxes.extend(std::mem::take(&mut is_box).then(|| entry.clone()));
                under_heading.extend(is_in_section.then_some(entry));
            }
            Event::End(TagEnd::Item) => depth -= 1,
            // People often write the heading as a short line of plain or bold text.
            Event::End(end @ (TagEnd::Heading(_) | TagEnd::Paragraph | TagEnd::CodeBlock)) if depth == 0 => {
                let line = std::mem::take(&mut text).to_lowercase();
                let names_them = ["acceptance", "definition of done", "done when"].iter().any(|it| line.contains(it));
                if matches!(end, TagEnd::Heading(_)) || (line.len() < 40 && (names_them || line.ends_with(':'))) {
                    is_in_section = names_them;
                }
            }
            Event::SoftBreak | Event::HardBreak | Event::Start(Tag::List(_) | Tag::Paragraph) => text.push(' '),
            _ => {}
        }
    }
    let found = if under_heading.is_empty() { boxes } else { under_heading };
    found.into_iter().filter(|entry| !entry.is_empty()).take(MAX_LISTED).collect()
}

/// Each of the item's `criteria` is listed in its own words, also if the reviewer has passed over it. `None` for an
/// answer that says nothing at all.
pub fn of_answer(answer: ReviewAnswer, criteria: &[String]) -> Option<Review> {
    if answer == ReviewAnswer::default() {
        return None;
    }
    let plain = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let mut given: Vec<_> = answer.criteria.into_iter().flatten().take(MAX_LISTED).collect();
    for verdict in &mut given {
        verdict.text = one_line(&verdict.text, MAX_CHARS);
        verdict.place = verdict.place.as_deref().map(|place| one_line(place, 200)).filter(|place| !place.is_empty());
    }
    let mut listed: Vec<_> =
        criteria.iter().map(|text| Criterion { text: text.clone(), met: None, place: None }).collect();
    // Exact copies go first, since two criteria may differ in one word.
    for needed in [1.0, ALIKE] {
        for own in listed.iter_mut().filter(|own| own.met.is_none()) {
            let is_copy = |it: &Criterion| strsim::sorensen_dice(&plain(&it.text), &plain(&own.text)) >= needed;
            if let Some(verdict) = given.iter().position(is_copy).map(|at| given.remove(at)) {
                (own.met, own.place) = (verdict.met, verdict.place);
            }
        }
    }
    listed.extend(given);
    let lines = |texts: Option<Vec<String>>| {
        let texts = texts.into_iter().flatten().map(|text| one_line(&text, MAX_CHARS));
        texts.filter(|text| !text.is_empty()).take(MAX_LISTED).collect()
    };
    Some(Review {
        status: ReviewStatus::Answered,
        reviewer: None,
        criteria: listed,
        findings: lines(answer.findings),
        mismatches: lines(answer.mismatches),
    })
}

/// All that the reviewer objects to.
pub fn objections(review: &Review) -> Vec<String> {
    let unmet = review.criteria.iter().filter(|criterion| criterion.met == Some(false));
    let unmet = unmet.map(|criterion| format!("This criterion is not met: {}", criterion.text));
    let mismatches = review.mismatches.iter().map(|text| format!("The description and the diff disagree: {text}"));
    review.findings.iter().cloned().chain(unmet).chain(mismatches).collect()
}

/// Names what a diff does, wherever in the files that is. So a merge of the base leaves it as it is.
pub fn change_id(diff: &str, is_left_out: impl Fn(&str) -> bool) -> String {
    let mut lines = vec![];
    for file in format!("\n{diff}").split("\ndiff --git ").skip(1) {
        let header = file.lines().next().unwrap_or_default();
        if !header.rsplit_once(" b/").is_some_and(|(_, path)| is_left_out(path)) {
            let is_binary = file.contains("\nBinary files ");
            let says_what = |line: &&str| !line.starts_with([' ', '@']) && (is_binary || !line.starts_with("index "));
            lines.push(fingerprint(file.lines().filter(says_what)));
        }
    }
    fingerprint(lines)
}
