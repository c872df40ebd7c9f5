//! The board's pages. Their templates escape everything, and get only text that is printable and redacted.

mod address;
mod cards;
mod changes;
mod home;
mod item;
mod items;
mod report;
mod review;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use minijinja::Environment;
use serde_json::{Value, json};
use shiftwork_core::text::roughly;
use shiftwork_core::{Error, ErrorKind, Result};

pub use address::Address;

use super::markdown;
use super::reading::Query;
use super::state::{Board, View};

const TEMPLATES: [(&str, &str); 8] = [
    ("frame.html", include_str!("../templates/frame.html")),
    ("parts.html", include_str!("../templates/parts.html")),
    ("home.html", include_str!("../templates/home.html")),
    ("items.html", include_str!("../templates/items.html")),
    ("item.html", include_str!("../templates/item.html")),
    ("review.html", include_str!("../templates/review.html")),
    ("report.html", include_str!("../templates/report.html")),
    ("message.html", include_str!("../templates/message.html")),
];
/// The rows on one page of a list.
const PAGE_SIZE: usize = 50;

#[derive(Clone)]
pub struct Viewer {
    pub is_signed_in: bool,
    pub zone: TimeZone,
    /// When they last looked, before this sitting.
    pub since: Timestamp,
}

pub struct Page {
    pub status: u16,
    pub html: String,
}

pub struct Pages {
    templates: Environment<'static>,
    diffs: changes::Cache,
}

/// What one page is being drawn for.
struct Drawing<'a> {
    board: &'a Board,
    viewer: &'a Viewer,
    address: &'a Address,
}

struct Content {
    template: &'static str,
    status: u16,
    values: Value,
    /// Values that are clean already, and may hold HTML.
    diff: Value,
    /// What the page follows, if that is not its own address.
    live: Option<Address>,
}

impl Content {
    fn new(template: &'static str, values: Value) -> Self {
        Self { template, status: 200, values, diff: Value::Null, live: None }
    }

    fn message(status: u16, title: &str, text: &str) -> Self {
        Self { status, ..Self::new("message.html", json!({"title": title, "text": text})) }
    }

    /// For a page whose answer is not there. It goes on asking, so it recovers by itself.
    fn missing(view: &View, query: &Query) -> Self {
        match view.error(query).filter(|_| view.fleet.error.is_none()) {
            Some(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Misconfigured) => {
                Self::message(404, "Not found", &error.to_string())
            }
            Some(error) => Self::message(503, "This cannot be read", &error.to_string()),
            None => Self::missing_fleet(),
        }
    }

    fn missing_fleet() -> Self {
        Self::message(200, "Reading…", "This page fills in as soon as there is something to show.")
    }
}

impl Drawing<'_> {
    fn time(&self, at: Timestamp) -> String {
        self.viewer.zone.to_datetime(at).strftime("%a %-d %b %H:%M").to_string()
    }

    /// The part of `rows` that the address asks for, and the links to the rest.
    fn page_of<'r, T>(&self, rows: &'r [T]) -> (&'r [T], Value) {
        let last = rows.len().div_ceil(PAGE_SIZE).max(1);
        let page = self.address.get("page").and_then(|page| page.parse().ok()).unwrap_or(1).clamp(1, last);
        let link = |to: usize| (1..=last).contains(&to).then(|| self.address.with("page", to).link());
        let pager = json!({"page": page, "last": last, "previous": link(page - 1), "next": link(page + 1)});
        (rows.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default(), pager)
    }

    fn banner(&self, view: &View) -> Option<String> {
        let problem = match (view.slow, &view.fleet.error) {
            (Some(taken), _) => format!("The remote has not answered for {}.", roughly(taken)),
            (_, Some(error)) => format!("The fleet cannot be read just now: {error}"),
            _ => return None,
        };
        let shown =
            view.fleet.value.as_ref().map(|fleet| format!(" This is how it stood at {}.", self.time(fleet.read_at)));
        Some(problem + &shown.unwrap_or_default())
    }
}

impl Pages {
    pub fn new() -> Result<Self> {
        let mut templates = Environment::new();
        templates.add_filter("markdown", |text: &str| minijinja::Value::from_safe_string(markdown::render(text)));
        for (name, text) in TEMPLATES {
            templates.add_template(name, text).map_err(|error| Error::failed(format!("{name} is broken: {error}")))?;
        }
        Ok(Self { templates, diffs: changes::Cache::default() })
    }

    pub fn draw(&self, board: &Board, viewer: &Viewer, address: &Address) -> Page {
        let drawing = Drawing { board, viewer, address };
        let path = address.path();
        let (section, rest) = path[1..].split_once('/').unwrap_or((&path[1..], ""));
        let (view, content) = match (section, rest) {
            ("", "") => home::draw(&drawing),
            ("items", "") => items::draw(&drawing),
            ("item", key) => item::draw(&drawing, key),
            ("review", number) if let Ok(number) = number.parse() => review::draw(&drawing, &self.diffs, number),
            ("report", "") => report::draw(&drawing),
            _ => (board.look(&[]), Content::message(404, "Not found", "There is no such page.")),
        };
        let site = json!({
            "name": board.name,
            "section": section,
            "may_act": viewer.is_signed_in,
            "live": address.get("still").is_none().then(|| content.live.as_ref().unwrap_or(address).link()),
            "still": address.with("still", "").link(),
            "moving": address.without(&["still"]).link(),
            "search": address.get("q").unwrap_or_default(),
            "waiting": view.fleet.value.as_deref().map_or(0, home::count),
            "banner": drawing.banner(&view),
        });
        self.render(board, site, content)
    }

    /// It tells nothing of the project, and has no script.
    pub fn refusal(&self, board: &Board, title: &str, text: &str) -> Page {
        self.render(board, json!({"is_locked": true}), Content::message(403, title, text))
    }

    fn render(&self, board: &Board, site: Value, Content { template, status, mut values, diff, .. }: Content) -> Page {
        fn clean(board: &Board, value: &mut Value) {
            match value {
                Value::String(text) => *text = board.clean(text),
                Value::Array(values) => values.iter_mut().for_each(|value| clean(board, value)),
                Value::Object(values) => values.values_mut().for_each(|value| clean(board, value)),
                _ => {}
            }
        }
        values["site"] = site;
        clean(board, &mut values);
        values["diff"] = diff;
        match self.templates.get_template(template).and_then(|it| it.render(minijinja::value::Serde(&values))) {
            Ok(html) => Page { status, html },
            Err(error) => Page { status: 500, html: minijinja::HtmlEscape(&format!("{error:#}")).to_string() },
        }
    }
}
