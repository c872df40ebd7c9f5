use clap::{Args, ValueEnum};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::text::one_line;

use crate::context::Context;
use crate::ui::{Output, report, view};

#[derive(Args)]
pub struct Report {
    /// Where the period begins: a duration such as 12h or 7d, or a date or time such as 2026-01-31T18:00
    #[arg(long, value_name = "WHEN", default_value = report::DEFAULT_PERIOD)]
    since: String,
    /// text, or markdown to paste into a chat or an issue
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
}

impl Report {
    pub fn run(self, context: &Context) -> Result<Output> {
        let (now, zone) = (Timestamp::now(), TimeZone::system());
        let since = report::since(&self.since, now, &zone)?;
        let project = context.project()?;
        let engine = project.engine()?;
        engine.ports().store.sync()?;
        let lives = engine.lives(since)?;
        let found = shiftwork_core::report::Report::of(lives.iter().map(|life| &**life), (since, now), &zone);
        let heading = format!("What happened in {} since {}", project.name(), view::local_time(since));
        let mut parts = match self.format {
            Format::Text => vec![heading, report::headline(&found.totals).join("\n")],
            Format::Markdown => {
                vec![format!("## {}", escaped(&heading)), format!("- {}", report::headline(&found.totals).join("\n- "))]
            }
        };
        parts.extend(self.format.table(report::AGENT_HEADER, report::agent_rows(&found).collect()));
        parts.extend(self.format.table(report::CHANGE_HEADER, found.changes.iter().map(report::change_row).collect()));
        let mut json = json!(found);
        json["totals"]["usd_per_merged"] = json!(found.totals.usd_per_merged());
        Ok(Output::new(parts.join("\n\n"), json))
    }
}

impl Format {
    fn table<const N: usize>(self, header: [&str; N], rows: Vec<[String; N]>) -> Option<String> {
        if rows.is_empty() {
            return None;
        } else if self == Self::Text {
            return Some(view::table(header.map(str::to_uppercase).each_ref().map(String::as_str), rows));
        }
        let line = |cells: &[String]| format!("| {} |", cells.join(" | "));
        let head = [line(&header.map(String::from)), format!("|{}", "---|".repeat(N))];
        let rows = rows.iter().map(|row| line(&row.each_ref().map(|cell| escaped(cell))));
        Some(Vec::from_iter(head.into_iter().chain(rows)).join("\n"))
    }
}

/// So that a title makes no link, markup or new cell.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in one_line(text, 200).chars() {
        escaped.extend(r"\`*_[]<>|~&@!".contains(character).then_some('\\'));
        escaped.push(character);
    }
    escaped
}
