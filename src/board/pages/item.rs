//! One item: where it stands, its text, its relatives, its log and every life that it has had.

use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde_json::{Value, json};
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Step, Verdict, Wait};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::fingerprint;
use shiftwork_core::wording;
use shiftwork_engine::Case;
use shiftwork_exec::logs::newest_logs;
use shiftwork_lease::{Event, ItemId, Record};

use super::cards::{self, Column, link, web};
use super::{Content, Drawing};
use crate::board::reading::{Answer, Fleet, ItemDetail, Query};
use crate::board::state::View;
use crate::inbox;
use crate::ui::{explain, view};

/// A long log starts at a multiple of this, so that its first line stays the same for a while.
const LOG_STEP: u64 = 64 << 10;

pub fn draw(drawing: &Drawing<'_>, key: &str) -> (View, Content) {
    let query = Query::Item(key.into());
    let view = drawing.board.look(std::slice::from_ref(&query));
    let fleet = view.fleet.value.as_deref();
    let content = match (view.answer(&query), fleet.and_then(|fleet| fleet.named(key))) {
        (Some(Answer::Item(detail)), _) => content(drawing, fleet, detail),
        // What the fleet's own read knows of it will do until the rest is read.
        (_, Some(case)) => {
            let text = case.judged.facts.item.as_ref().map(|item| item.body.clone());
            let lives = Vec::from_iter(case.judged.record.clone());
            content(
                drawing,
                fleet,
                &ItemDetail { case: case.clone(), lives, titles: Default::default(), file: None, text },
            )
        }
        _ => Content::missing(&view, &query),
    };
    (view, content)
}

fn content(drawing: &Drawing<'_>, fleet: Option<&Fleet>, detail: &ItemDetail) -> Content {
    let ItemDetail { case, lives, file, .. } = detail;
    let facts = &case.judged.facts;
    let engine = drawing.board.engine();
    let summaries: Vec<_> = lives.iter().map(|life| LedgerSummary::of(&life.ledger)).collect();
    let blank = LedgerSummary::default();
    let summary = summaries.first().unwrap_or(&blank);
    let mut spend = explain::spend(summary, &engine.config().limits);
    if summaries.len() > 1 {
        spend += &format!("\nin all its lives: {}", wording::usage(summaries.iter().map(LedgerSummary::spent).sum()));
    }
    // Saving a text that was cleaned would change it.
    let file = file.as_ref().filter(|text| drawing.board.clean(text) == text.replace('\r', ""));
    let mut known = explain::known_facts(facts, summary, engine.config());
    known.retain(|fact| {
        !["blocker:", "child:", "evidence:"].iter().any(|shown_elsewhere| fact.starts_with(shown_elsewhere))
    });
    let values = json!({
        "title": format!("{} {}", facts.id, view::title(case)),
        "item": drawing.card(case),
        "text": detail.text,
        "tracker_link": web(facts.item.as_ref().map(|item| &item.location)),
        "file": file.map(|text| json!({"text": text, "version": fingerprint([text])})),
        "actions": actions(case),
        "evidence": summary.evidence.as_ref().map(|it| cards::evidence(it, case.unproven_head().is_some())),
        "facts": known,
        "spend": spend,
        "lives": Vec::from_iter(lives.iter().zip(&summaries).map(|(life, summary)| self::life(drawing, life, summary))),
        "graph": graph(fleet, detail),
        "logs": Vec::from_iter(newest_logs(&drawing.board.repo, &facts.id).iter().filter_map(|path| log(drawing, path))),
    });
    Content::new("item.html", values)
}

/// Those that can have an effect now.
fn actions(case: &Case) -> Vec<&'static str> {
    let verdict = &case.judged.verdict;
    let is_item = case.judged.facts.prd.is_none();
    let is_working = case.role.is_working();
    let is_merged = matches!(verdict, Verdict::Do(Step::CloseOut(_)));
    let is_idle = is_working && !is_merged && !matches!(verdict, Verdict::Wait(Wait::Running { .. }));
    let has_lease = case.judged.facts.lease.is_some();
    let actions = [
        ("answer", inbox::takes_answer(case)),
        ("tell", is_item && is_working),
        ("ready", is_item && matches!(case.role, Role::Other | Role::Done(_))),
        ("work", is_item && case.hold.is_none() && matches!(verdict, Verdict::Do(Step::Work { .. }))),
        ("close-out", is_merged),
        ("retry", is_idle && (has_lease || case.needs_person())),
        ("retry-fresh", is_item && is_idle && has_lease),
        ("take", is_item && is_working),
        ("drop", is_item && !is_merged && (is_working || case.role == Role::Other)),
    ];
    actions.into_iter().filter_map(|(action, applies)| applies.then_some(action)).collect()
}

fn life(drawing: &Drawing<'_>, life: &Record, summary: &LedgerSummary) -> Value {
    let standing = summary.block.as_ref().map(|(at, _)| *at).filter(|_| !summary.retried && summary.answered.is_none());
    let events = life.ledger.entries().iter().enumerate().rev().filter_map(|(at, entry)| {
        let text = match entry.event {
            // A note repeats its block, and the reason for the present one heads the page.
            Event::Noted { .. } => return None,
            Event::Blocked(_) if standing == Some(entry.at) && life.lease.archived_at.is_none() => "blocked".into(),
            _ => wording::event(&entry.event)?,
        };
        Some(json!({"id": format!("{}-{at}", life.lease.lease_id), "text": text, "at": drawing.time(entry.at)}))
    });
    json!({
        "began": life.ledger.entries().first().map(|entry| drawing.time(entry.at)),
        "pr": life.lease.pr_number,
        "spend": wording::usage(summary.spent()),
        "events": Vec::from_iter(events),
    })
}

/// What the item waits for, and what waits for it. A parent waits for its children.
fn graph(fleet: Option<&Fleet>, ItemDetail { case, titles, .. }: &ItemDetail) -> Value {
    let facts = &case.judged.facts;
    let node = |id: &ItemId, state: String| {
        let open = fleet.and_then(|fleet| fleet.case(id));
        let is_over = ["closed", "dropped"].contains(&&*state);
        let tone = open.map_or(if is_over { Column::Done } else { Column::Queued }, Column::of).key();
        let title = open.map(view::title).or(titles.get(id).map(String::as_str)).unwrap_or_default();
        json!({"id": id, "link": link(id), "title": title, "verdict": state, "tone": tone})
    };
    let word = |role: Option<&Role>| role.map_or("unreadable".into(), Role::to_string);
    let blockers = facts.blockers.iter().flat_map(|it| &it.all).map(|it| node(&it.id, word(it.role.as_ref().ok())));
    let children = facts.children.iter().flatten().map(|child| node(&child.id, word(child.role.as_ref())));
    let cases = fleet.map_or(&[][..], |fleet| &fleet.overview.cases);
    let dependants = inbox::dependants(cases).remove(&facts.id).unwrap_or_default().into_iter().map(|at| &cases[at]);
    let dependants = dependants.map(|other| node(&other.judged.facts.id, other.role.to_string()));
    let parent = facts.item.iter().flat_map(|item| &item.parent).map(|parent| node(parent, "parent".into()));
    json!({"before": Vec::from_iter(blockers.chain(children)), "after": Vec::from_iter(parent.chain(dependants))})
}

/// Its end, in whole lines.
fn log(drawing: &Drawing<'_>, path: &PathBuf) -> Option<Value> {
    let mut file = std::fs::File::open(path).ok()?;
    let start = (file.metadata().ok()?.len() / LOG_STEP).saturating_sub(1) * LOG_STEP;
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut bytes = vec![];
    file.take(LOG_STEP * 3).read_to_end(&mut bytes).ok()?;
    let mut offset = start;
    let mut lines = vec![];
    // A secret may span lines.
    for line in drawing.board.clean(&String::from_utf8_lossy(&bytes)).split_inclusive('\n') {
        lines.push(json!([offset, line]));
        offset += line.len() as u64;
    }
    let name = path.file_name()?.to_string_lossy();
    Some(json!({"name": name, "left_out": start / 1000, "lines": lines.get(usize::from(start > 0)..)}))
}
