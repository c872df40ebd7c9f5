//! What a source knows about a product requirements document.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftwork_lease::ItemId;

use crate::role::same_name;

/// The heading of the one section that Shiftwork writes.
pub const TICKETS: &str = "Tickets";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PrdRole {
    Draft,
    Ready,
    InReview,
    Blocked,
    Ticketed,
    Shipped,
    Verified,
    /// Closed, archived, or in a state that has no role.
    Other,
}

impl PrdRole {
    pub const NAMED: [Self; 7] =
        [Self::Draft, Self::Ready, Self::InReview, Self::Blocked, Self::Ticketed, Self::Shipped, Self::Verified];
    /// The roles in which Shiftwork has something to do.
    pub const WORKING: [Self; 4] = [Self::Ready, Self::InReview, Self::Blocked, Self::Ticketed];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Draft => "draft",
            Self::Ready => "ready",
            Self::InReview => "in_review",
            Self::Blocked => "blocked",
            Self::Ticketed => "ticketed",
            Self::Shipped => "shipped",
            Self::Verified => "verified",
            Self::Other => "other",
        }
    }
}

impl fmt::Display for PrdRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// What a source calls each role: a label, a status, or the id of a parent page. An empty name is unset.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PrdNames {
    /// For a PRD that is still being written.
    pub draft: String,
    /// For a PRD that may be turned into tickets.
    pub ready: String,
    /// For a PRD that Shiftwork is reading.
    pub in_review: String,
    /// For a PRD with open questions.
    pub blocked: String,
    /// For a PRD whose tickets are written.
    pub ticketed: String,
    /// For a PRD whose tickets are all closed.
    pub shipped: String,
    /// For a PRD whose result a person has accepted.
    pub verified: String,
}

impl Default for PrdNames {
    fn default() -> Self {
        Self::from([
            "prd-draft",
            "prd-ready",
            "prd-in-review",
            "prd-blocked",
            "prd-ticketed",
            "prd-shipped",
            "prd-verified",
        ])
    }
}

/// In the order of [`PrdRole::NAMED`].
impl From<[&str; 7]> for PrdNames {
    fn from(names: [&str; 7]) -> Self {
        let [draft, ready, in_review, blocked, ticketed, shipped, verified] = names.map(String::from);
        Self { draft, ready, in_review, blocked, ticketed, shipped, verified }
    }
}

impl PrdNames {
    pub fn name(&self, role: PrdRole) -> Option<&str> {
        let name = match role {
            PrdRole::Draft => &self.draft,
            PrdRole::Ready => &self.ready,
            PrdRole::InReview => &self.in_review,
            PrdRole::Blocked => &self.blocked,
            PrdRole::Ticketed => &self.ticketed,
            PrdRole::Shipped => &self.shipped,
            PrdRole::Verified => &self.verified,
            PrdRole::Other => return None,
        };
        if name.is_empty() { None } else { Some(name) }
    }

    /// The role of an open PRD with these labels, or with this one status. Shiftwork takes the old label off when it
    /// adds one, so of two the one that people own is the newer.
    pub fn role_of<S: AsRef<str>>(&self, names: &[S]) -> PrdRole {
        use PrdRole::{Blocked, Draft, InReview, Other, Ready, Shipped, Ticketed, Verified};
        let has = |role: &PrdRole| {
            self.name(*role).is_some_and(|name| names.iter().any(|present| same_name(present.as_ref(), name)))
        };
        [Verified, Ready, Draft, Shipped, Ticketed, Blocked, InReview].into_iter().find(has).unwrap_or(Other)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Prd {
    /// It never changes, also when the PRD is renamed or moved.
    pub id: ItemId,
    pub title: String,
    /// A URL or a path that a person can open.
    pub location: String,
    pub role: PrdRole,
    pub created: Option<Timestamp>,
    pub updated: Option<Timestamp>,
    pub labels: Vec<String>,
    /// In the same terms as [`PrdSource::account`](crate::ports::PrdSource::account).
    pub assignees: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Document {
    /// The whole text, its `Tickets` section included, without comments. Attachments and images are links in it.
    pub markdown: String,
    /// Why the text is not whole, if the vendor cut it short or could not render a part.
    pub cut_short: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NewPrd {
    pub title: String,
    pub markdown: String,
    pub ready: bool,
}

/// The byte range of the section under the level-2 heading `heading`, from that heading to the next of its level or above.
pub fn section(markdown: &str, heading: &str) -> Option<std::ops::Range<usize>> {
    use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};
    let mut headings = Parser::new(markdown).into_offset_iter().filter_map(|(event, span)| match event {
        Event::Start(Tag::Heading { level, .. }) if level <= HeadingLevel::H2 => Some((level, span)),
        _ => None,
    });
    let is_named = |text: &str| same_name(text.trim_matches(|c: char| "#-".contains(c) || c.is_whitespace()), heading);
    let (_, start) = headings.find(|(level, span)| *level == HeadingLevel::H2 && is_named(&markdown[span.clone()]))?;
    Some(start.start..headings.next().map_or(markdown.len(), |(_, span)| span.start))
}

/// `markdown` with `body` as that section, which is added at the end if it is new. No other byte changes.
pub fn with_section(markdown: &str, heading: &str, body: &str) -> String {
    let newline = if markdown.contains("\r\n") { "\r\n" } else { "\n" };
    let new = format!("## {heading}\n\n{}\n", body.trim()).replace('\n', newline);
    match section(markdown, heading) {
        Some(old) if old.end == markdown.len() => format!("{}{new}", &markdown[..old.start]),
        Some(old) => format!("{}{new}{newline}{}", &markdown[..old.start], &markdown[old.end..]),
        None if markdown.ends_with('\n') || markdown.is_empty() => format!("{markdown}{newline}{new}"),
        None => format!("{markdown}{newline}{newline}{new}"),
    }
}
