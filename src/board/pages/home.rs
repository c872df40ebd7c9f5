//! The inbox, what has happened since the last look, and the fleet in columns.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use shiftwork_core::report::{Change, Outcome, Report};
use shiftwork_core::wording;

use super::cards::Column;
use super::{Content, Drawing};
use crate::board::actions::{approved, approved_version, merge_version};
use crate::board::reading::{Answer, Fleet, History, Query};
use crate::board::state::View;
use crate::inbox::{self, Waiting};
use crate::ui::report;

const CARDS_SHOWN: usize = 8;

/// What needs a person.
pub fn count(fleet: &Fleet) -> usize {
    let overview = &fleet.overview;
    fleet.inbox.len() + overview.problems.len() + overview.fleet.pauses.len() + overview.fleet.red_bases.len()
}

/// The last change of each item that is no longer open.
pub fn finished<'h>(history: &'h History, fleet: &Fleet) -> Vec<&'h Change> {
    let mut seen = HashSet::new();
    let is_over = |change: &&Change| change.outcome != Outcome::Waiting && fleet.case(&change.id).is_none();
    history.changes.iter().filter(is_over).filter(|change| seen.insert(&change.id)).collect()
}

enum Entry<'f> {
    Notice(Value),
    Item(&'f Waiting),
}

pub fn draw(drawing: &Drawing<'_>) -> (View, Content) {
    let since = drawing.viewer.since;
    let query = Query::history(since);
    let view = drawing.board.look(std::slice::from_ref(&query));
    let Some(fleet) = view.fleet.value.clone() else { return (view, Content::missing_fleet()) };
    let overview = &fleet.overview;
    let history = match view.answer(&query) {
        Some(Answer::History(history)) => Some(history),
        _ => None,
    };

    let notice = |word, text: String, resumes| Entry::Notice(json!({"word": word, "text": text, "resumes": resumes}));
    let pauses = overview.fleet.pauses.iter().map(|pause| notice("paused", wording::pause_reason(pause), true));
    let red = overview.fleet.red_bases.iter().map(|red| notice("red base", wording::base_is_red(red), true));
    let problems =
        overview.problems.iter().map(|it| notice("problem", wording::about(&it.name, &it.error.to_string()), false));
    let entries: Vec<_> = pauses.chain(red).chain(fleet.inbox.iter().map(Entry::Item)).chain(problems).collect();
    let (entries, pager) = drawing.page_of(&entries);
    let entry = |entry: &Entry<'_>| match entry {
        Entry::Notice(notice) => notice.clone(),
        Entry::Item(Waiting { at, frees }) => {
            let case = &overview.cases[*at];
            let last =
                case.judged.facts.summary().and_then(|it| it.block.as_ref().map(|(at, _)| *at).or(it.delivered_at));
            let mut card = drawing.card(case);
            card["frees"] = json!(frees);
            card["is_new"] = json!(last.is_some_and(|at| at > since));
            let is_on_base = case.judged.facts.summary().is_some_and(|summary| summary.stack.parent.is_none());
            let pull = inbox::open_pull(case).filter(|_| card["review"] == "ready-to-merge" && is_on_base);
            card["merge"] = json!(pull.map(|pull| json!({"head": pull.head, "version": merge_version(pull)})));
            card
        }
    };

    let mut done = history.map(|history| finished(history, &fleet)).unwrap_or_default();
    done.retain(|change| change.at >= since);
    let column = |column: Column| {
        let cases = Vec::from_iter(overview.cases.iter().filter(|case| Column::of(case) == column));
        let done = if column == Column::Done { &done[..] } else { &[] };
        let cards = cases.iter().map(|case| drawing.card(case)).chain(done.iter().map(|it| drawing.change_card(it)));
        let count = cases.len() + done.len();
        json!({"key": column.key(), "name": column.name(), "count": count, "cards": Vec::from_iter(cards.take(CARDS_SHOWN))})
    };
    let news = history.map(|history| {
        let lives = history.lives.iter().map(|life| &**life);
        report::headline(&Report::of(lives, (since, Timestamp::now()), &drawing.viewer.zone).totals)
    });
    let values = json!({
        "title": "Inbox",
        "entries": Vec::from_iter(entries.iter().map(entry)),
        "approved": Vec::from_iter(approved(&fleet).iter().map(|pull| format!("#{}", pull.number))),
        "approved_version": approved_version(&fleet),
        "pager": pager,
        "since": drawing.time(since),
        "report_link": format!("/report?since={}", Timestamp::from_second(since.as_second()).unwrap_or(since)),
        "news": news,
        "today": wording::usage(overview.fleet.today.usage),
        "limit": format!("${:.2}", drawing.board.engine().config().limits.usd_per_day),
        "columns": Column::ALL.map(column),
    });
    (view, Content::new("home.html", values))
}
