//! A pull request: the task beside the change, its threads, and its stack.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use shiftwork_core::config::ForgeKind;
use shiftwork_core::pull::{Feedback, PullRequest, PullState};
use shiftwork_core::rules::review::without_reply_tag;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::wording;
use shiftwork_engine::{Case, PullDetail};
use shiftwork_lease::{Event, Oid, PrNumber};

use super::cards::{self, link, web};
use super::changes::Cache;
use super::{Content, Drawing};
use crate::board::actions::{merge_version, review_version};
use crate::board::reading::{Answer, Fleet, Query};
use crate::board::state::View;
use crate::diff::commit_id;
use crate::ui::view;

pub fn draw(drawing: &Drawing<'_>, diffs: &Cache, number: PrNumber) -> (View, Content) {
    let query = Query::Review(number);
    let view = drawing.board.look(std::slice::from_ref(&query));
    let content = match view.answer(&query) {
        Some(Answer::Review(detail)) => content(drawing, diffs, view.fleet.value.as_deref(), detail),
        _ => Content::missing(&view, &query),
    };
    (view, content)
}

fn content(drawing: &Drawing<'_>, diffs: &Cache, fleet: Option<&Fleet>, detail: &PullDetail) -> Content {
    let PullDetail { pull, range, record, item } = detail;
    let address = drawing.address;
    let commit = |name| address.get(name).and_then(commit_id);
    // A live page keeps the commit that it was opened with, so that nothing is merged unseen.
    let pinned = commit("base").zip(commit("head")).filter(|(_, head)| *head != pull.head);
    let shown = PullRequest { head: pinned.as_ref().map_or(&pull.head, |(_, head)| head).clone(), ..pull.clone() };
    let range = pinned.clone().or(range.clone());
    let plain = address.without(&["base", "head", "last"]);
    let whole = plain.without(&["since", "file", "line", "first"]);
    let since = commit("since").filter(|since| *since != shown.head);
    let diff = range.as_ref().map(|(fork, head)| {
        let from = since.as_ref().map_or_else(|| fork.clone(), |since| without_base_changes(drawing, fork, since));
        diffs.get(drawing, &plain, (&from, head))
    });

    let summary = record.as_ref().map(|record| LedgerSummary::of(&record.ledger)).unwrap_or_default();
    let case = record.as_ref().and_then(|record| fleet?.case(record.subject.id()));
    let case =
        case.filter(|case| case.judged.facts.lease.as_ref().and_then(|it| it.lease.pr_number) == Some(pull.number));
    let pushes =
        record.iter().flat_map(|record| record.ledger.entries()).rev().filter_map(|entry| match &entry.event {
            Event::Finished(finished) if finished.head != shown.head => {
                Some(json!({"at": drawing.time(entry.at), "link": whole.with("since", &finished.head).link()}))
            }
            _ => None,
        });
    let seen = pinned.as_ref().map(|(_, head)| head.clone()).or(commit("last").filter(|last| *last != pull.head));
    let (diff, diff_error) = match diff {
        Some(Ok(diff)) => (diff, None),
        Some(Err(error)) => (Value::Null, Some(error.to_string())),
        None => (Value::Null, Some("This clone does not have its commits.".into())),
    };
    let (threads, conversation) = threads(drawing, pull, &summary, &diff);
    let values = json!({
        "title": format!("#{} {}", pull.number, pull.title),
        "pull": {
            "number": pull.number,
            "title": pull.title,
            "state": pull.state,
            "branch": pull.branch,
            "base": pull.base,
            "head": shown.head,
            "conflicts": pull.conflicts,
            "link": web(pull.url.as_ref()),
            "description": wording::squash_message(&pull.body),
            "checks": Vec::from_iter(pull.checks.iter().map(|check| json!({"name": check.name, "state": check.state}))),
            "version": review_version(&shown),
            "merge_version": merge_version(&shown),
        },
        "is_open": pull.state == PullState::Open,
        "is_built_in": drawing.board.engine().config().forge == ForgeKind::Local,
        "task": item.as_ref().map(|item| json!({"id": item.id, "link": link(&item.id), "title": item.title, "text": item.body})),
        "item": case.map(|case| drawing.card(case)),
        "evidence": summary.evidence.as_ref().map(|it| cards::evidence(it, it.commit != shown.head)),
        "stack": fleet.zip(case).map(|(fleet, case)| stack(fleet, case)),
        "is_outdated": pinned.is_some(),
        "news_link": seen.filter(|seen| since.as_ref() != Some(seen)).map(|seen| whole.with("since", seen).link()),
        "whole_link": since.map(|_| whole.link()),
        "versions": Vec::from_iter(pushes),
        "diff_error": diff_error,
        "threads": threads,
        "conversation": conversation,
    });
    let live = range.map(|(fork, _)| address.with("base", fork).with("head", &shown.head));
    Content { diff, live, ..Content::new("review.html", values) }
}

/// The files of the commit `older`, had it been built on `fork`. Else the base's own changes would show as news.
fn without_base_changes(drawing: &Drawing<'_>, fork: &Oid, older: &Oid) -> Oid {
    match drawing.board.repo.merge_trees(fork, older) {
        Ok((tree, conflicts)) if conflicts.is_empty() => tree,
        _ => older.clone(),
    }
}

/// What is said of each line that `diff` shows, by file and line, and all the rest.
fn threads(
    drawing: &Drawing<'_>,
    pull: &PullRequest,
    summary: &LedgerSummary,
    diff: &Value,
) -> (BTreeMap<String, Vec<Value>>, Vec<Value>) {
    let mut threads = BTreeMap::new();
    for file in diff["files"].as_array().into_iter().flatten() {
        let numbers = file["lines"].as_array().into_iter().flatten().filter_map(|line| line["new"].as_u64());
        threads.extend(numbers.map(|line| (format!("{}:{line}", file["path"].as_str().unwrap_or_default()), vec![])));
    }
    let mut places = BTreeMap::new();
    let mut conversation = vec![];
    for said in &pull.feedback {
        let own = said.path.as_ref().map(|path| said.line.map_or(path.clone(), |line| format!("{path}:{line}")));
        // A reply stands where its thread began.
        let place = match &said.thread {
            Some(thread) => places.entry(thread).or_insert(own).clone(),
            None => own,
        };
        let is_old = place.is_some() && !said.author.is_us && Some(said.at) < summary.pushed_at;
        let comment = comment(drawing, said, is_old);
        match place.as_ref().and_then(|place| threads.get_mut(place)) {
            Some(thread) => thread.push(comment),
            None => conversation.push(json!({"place": place, "comment": comment})),
        }
    }
    threads.retain(|_, thread| !thread.is_empty());
    (threads, conversation)
}

fn comment(drawing: &Drawing<'_>, said: &Feedback, is_old: bool) -> Value {
    let verb = view::feedback_verb(said.kind);
    let text = without_reply_tag(&said.body);
    json!({"id": said.id, "by": said.author.name, "verb": verb, "at": drawing.time(said.at), "text": text, "is_old": is_old})
}

/// From the bottom up. Empty if it stands alone.
fn stack<'f>(fleet: &'f Fleet, own: &'f Case) -> Vec<Value> {
    let parent = |case: &Case| fleet.case(&case.judged.facts.summary()?.stack.parent.as_ref()?.item);
    let chain = |case: &'f Case| {
        Vec::from_iter(
            std::iter::successors(Some(case), |case: &&Case| parent(case)).take(32).map(|it| &it.judged.facts.id),
        )
    };
    let id = &own.judged.facts.id;
    let below = chain(own);
    let stacked =
        fleet.overview.cases.iter().filter(|case| parent(case).is_some() || below.contains(&&case.judged.facts.id));
    let mut members: Vec<_> = stacked.map(|case| (chain(case), case)).collect();
    members.retain(|(chain, _)| below.contains(&chain[0]) || chain.contains(&id));
    members.sort_by_key(|(chain, _)| chain.len());
    let member = |(chain, case): &(Vec<_>, &Case)| {
        let entry = view::case(case);
        json!({"pr": entry["pr"], "title": entry["title"], "review": entry["review"], "is_own": chain[0] == id})
    };
    members.iter().filter(|_| members.len() > 1).map(member).filter(|it| !it["pr"].is_null()).collect()
}
