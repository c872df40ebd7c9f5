//! `shiftwork report`, with plots.

use jiff::Timestamp;
use jiff::civil::Date;
use serde_json::{Value, json};
use shiftwork_core::report::{Report, Totals};

use super::cards::link;
use super::{Content, Drawing};
use crate::board::reading::{Answer, Query};
use crate::board::state::View;
use crate::ui::report;

const PERIODS: [(&str, &str); 4] = [("24h", "24 hours"), ("7d", "7 days"), ("30d", "30 days"), ("365d", "A year")];
/// A longer period has several days to a bar.
const MAX_BARS: usize = 31;

pub fn draw(drawing: &Drawing<'_>) -> (View, Content) {
    let (now, zone) = (Timestamp::now(), &drawing.viewer.zone);
    let period = drawing.address.get("since").unwrap_or("7d");
    let since = match report::since(period, now, zone) {
        Ok(since) => since,
        Err(error) => return (drawing.board.look(&[]), Content::message(400, "Report", &error.to_string())),
    };
    let query = Query::history(since);
    let view = drawing.board.look(std::slice::from_ref(&query));
    let Some(Answer::History(history)) = view.answer(&query) else {
        let content = Content::missing(&view, &query);
        return (view, content);
    };
    let found = Report::of(history.lives.iter().map(|life| &**life), (since, now), zone);
    let days = (zone.to_datetime(since).date(), zone.to_datetime(now).date());
    let spend = match found.totals.spent.usd > 0.0 {
        true => plot("Dollars spent", &found, days, |totals| totals.spent.usd, |usd| format!("${usd:.2}")),
        false => plot("Tokens used", &found, days, |totals| totals.spent.tokens as f64, |tokens| tokens.to_string()),
    };
    let merges = plot("Changes merged", &found, days, |totals| totals.merged.into(), |count| count.to_string());
    let (changes, pager) = drawing.page_of(&found.changes);
    let values = json!({
        "title": "Report",
        "since": drawing.time(since),
        "periods": PERIODS.map(|(key, name)| json!({"name": name, "is_on": key == period, "link": format!("/report?since={key}")})),
        "headline": report::headline(&found.totals),
        "plots": [merges, spend],
        "agent_header": report::AGENT_HEADER,
        "agents": Vec::from_iter(report::agent_rows(&found)),
        "change_header": report::CHANGE_HEADER,
        "changes": Vec::from_iter(changes.iter().map(|it| json!({"link": link(&it.id), "pr": it.pr, "cells": report::change_row(it)}))),
        "pager": pager,
    });
    (view, Content::new("report.html", values))
}

fn plot(
    title: &str,
    report: &Report,
    (first, last): (Date, Date),
    size: impl Fn(&Totals) -> f64,
    label: impl Fn(f64) -> String,
) -> Value {
    let place = |date: Date| usize::try_from(date.duration_since(first).as_hours() / 24).unwrap_or(0);
    let width = (place(last) + 1).div_ceil(MAX_BARS);
    let mut sizes = vec![0.0; place(last) / width + 1];
    for day in &report.days {
        sizes[place(day.date.min(last)) / width] += size(&day.totals);
    }
    let tallest = sizes.iter().copied().fold(0.0, f64::max);
    let bar = |(at, size): (usize, &f64)| {
        let date = first.saturating_add(std::time::Duration::from_hours((at * width * 24) as u64));
        let height = if tallest > 0.0 { (size / tallest * 100.0).round() } else { 0.0 };
        json!({"date": date.strftime("%-d %b").to_string(), "label": label(*size), "height": height})
    };
    let each = if width == 1 { "each day".into() } else { format!("each {width} days") };
    json!({"title": format!("{title}, {each}"), "most": label(tallest), "bars": Vec::from_iter(sizes.iter().enumerate().map(bar))})
}
