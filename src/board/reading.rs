//! The reads behind the board's pages. They are those of `status`, `why` and `report`.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::item::Item;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::report::{self, Change};
use shiftwork_core::role::Role;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_engine::{Case, Engine, Overview, PullDetail};
use shiftwork_lease::{ItemId, PrNumber, Record, Subject};

use crate::inbox::{self, Waiting};

/// How many titles of finished relatives are read for one item. Each may be a request.
const MAX_TITLES: usize = 30;

pub struct Fleet {
    pub read_at: Timestamp,
    pub overview: Overview,
    pub inbox: Vec<Waiting>,
    places: HashMap<ItemId, usize>,
}

impl Fleet {
    pub fn case(&self, id: &ItemId) -> Option<&Case> {
        self.places.get(id).map(|at| &self.overview.cases[*at])
    }

    /// The open item that `key` names in an address.
    pub fn named(&self, key: &str) -> Option<&Case> {
        self.case(&ItemId::new(key).ok()?)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Query {
    Item(String),
    Review(PrNumber),
    /// Since this time.
    History(Timestamp),
    Drafts,
}

impl Query {
    /// Rounded down, so that many pages share one answer.
    pub fn history(since: Timestamp) -> Self {
        let day = since.as_second().div_euclid(86_400) * 86_400;
        Self::History(Timestamp::from_second(day).unwrap_or(Timestamp::MIN))
    }
}

pub struct ItemDetail {
    pub case: Case,
    /// Newest first.
    pub lives: Vec<Arc<Record>>,
    /// Of those of its relatives that are not open.
    pub titles: HashMap<ItemId, String>,
    pub file: Option<String>,
    pub text: Option<String>,
}

pub struct History {
    pub lives: Vec<Arc<Record>>,
    /// Newest first.
    pub changes: Vec<Change>,
}

pub enum Answer {
    Item(Box<ItemDetail>),
    Review(Box<PullDetail>),
    History(History),
    Drafts(Vec<Item>),
}

pub fn fleet(engine: &Engine) -> Result<Fleet> {
    let mut overview = engine.overview(&Role::WORKING, &PrdRole::WORKING)?;
    overview.problems.extend(engine.unpushed());
    let ids = overview.cases.iter().map(|case| case.judged.facts.id.clone());
    // A build item comes before a PRD of the same name.
    let places = ids.enumerate().rev().map(|(at, id)| (id, at)).collect();
    Ok(Fleet { read_at: Timestamp::now(), inbox: inbox::of(&overview.cases), places, overview })
}

pub fn subject(engine: &Engine, fleet: Option<&Fleet>, key: &str) -> Result<Subject> {
    if let Some(case) = fleet.and_then(|fleet| fleet.named(key)) {
        return Ok(case.judged.facts.subject.clone());
    }
    let tracker = &engine.ports().tracker;
    // Telling an item from a PRD takes a fetch of its own.
    let item = tracker.identify(key).and_then(|id| tracker.get(&id)).ok().flatten();
    item.filter(|item| item.role != Role::Other).map_or_else(|| engine.identify(key), |item| Ok(Subject::Item(item.id)))
}

pub fn answer(engine: &Engine, fleet: Option<&Fleet>, query: &Query) -> Result<Answer> {
    Ok(match query {
        Query::Item(key) => Answer::Item(item(engine, fleet, key)?.into()),
        Query::Review(number) => Answer::Review(engine.pull_detail(*number)?.into()),
        Query::History(since) => {
            let (lives, now) = (engine.lives(*since)?, Timestamp::now());
            let change = |life: &Arc<Record>| report::change(life, &LedgerSummary::of(&life.ledger), now);
            let mut changes: Vec<_> = lives.iter().filter_map(change).collect();
            changes.sort_by_key(|change| std::cmp::Reverse(change.at));
            Answer::History(History { lives, changes })
        }
        Query::Drafts => Answer::Drafts(engine.ports().tracker.list(&[Role::Other])?.items),
    })
}

fn item(engine: &Engine, fleet: Option<&Fleet>, key: &str) -> Result<ItemDetail> {
    let (case, _) = engine.why_as_seen(&subject(engine, fleet, key)?)?;
    let facts = &case.judged.facts;
    let tracker = &engine.ports().tracker;
    let blockers = facts.blockers.iter().flat_map(|blockers| &blockers.all).map(|blocker| &blocker.id);
    let children = facts.children.iter().flatten().map(|child| &child.id);
    let relatives = blockers.chain(facts.item.iter().flat_map(|item| &item.parent)).chain(children);
    let unknown = relatives.filter(|id| fleet.is_none_or(|fleet| fleet.case(id).is_none())).take(MAX_TITLES);
    Ok(ItemDetail {
        lives: engine.lives_of(&facts.subject)?,
        titles: unknown.filter_map(|id| Some((id.clone(), tracker.get(id).ok()??.title))).collect(),
        file: if facts.prd.is_some() { None } else { tracker.file_text(&facts.id)? },
        text: engine.text_of(&case)?,
        case,
    })
}
