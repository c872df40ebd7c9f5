use std::mem::{self, ManuallyDrop};
use std::{panic, thread};

use clap::Args;
use serde::{Serialize, Serializer};
use serde_json::Value;
use shiftwork_core::Result;
use shiftwork_core::item::Problem;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::text::{one_line, plural};
use shiftwork_engine::{Case, Overview};

use crate::context::Context;
use crate::ui::{Output, view};

/// More than most take.
const JSON_BYTES_PER_ITEM: usize = 1024;
const WORTH_A_THREAD: usize = 2000;

#[derive(Args)]
pub struct List {
    /// Only what intake would take, in its order, limits aside
    #[arg(long)]
    ready: bool,
    /// Show closed task files in the table too
    #[arg(long, conflicts_with = "ready")]
    all: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(serialize_with = "as_entries")]
    items: &'a [&'a Case],
    errors: Vec<Value>,
}

fn as_entries<S: Serializer>(cases: &&[&Case], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(cases.iter().copied().map(view::entry))
}

/// A long queue is written in two halves at once, which are then joined where the first one's list ends.
fn in_json(cases: &[&Case], errors: Vec<Value>) -> String {
    let write = |items, errors| {
        let mut bytes = Vec::with_capacity(cases.len() * JSON_BYTES_PER_ITEM);
        serde_json::to_writer_pretty(&mut bytes, &Listed { items, errors }).expect("all of its keys are strings");
        String::from_utf8(bytes).expect("JSON is UTF-8")
    };
    if cases.len() < WORTH_A_THREAD {
        return write(cases, errors);
    }
    let (first, second) = cases.split_at(cases.len() / 2);
    let (mut head, tail) = thread::scope(|scope| {
        let tail = scope.spawn(|| write(second, errors));
        (write(first, vec![]), tail.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    });
    head.truncate(head.rfind("\n  ]").expect("the end of the items"));
    head + "," + tail.split_once('[').expect("the start of the items").1
}

impl List {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine_with_prds()?;
        let tracker = &engine.ports().tracker;
        // Where the whole queue is files in this repository, its drafts and its past are cheap to show.
        let roles = match (tracker.capabilities().in_repository, self.ready) {
            (true, true) => vec![Role::Ready],
            (true, false) => [&Role::WORKING[..], &[Role::Other, Role::Closed, Role::Dropped]].concat(),
            (false, _) => Role::WORKING.into(),
        };
        // Freeing a long queue piece by piece would only delay the exit. A hosted tracker saves its cache when dropped.
        mem::forget(tracker.capabilities().in_repository.then(|| tracker.clone()));
        thread::scope(|scope| {
            scope.spawn(|| tracker.read_ahead());
            engine.catch_up()?;
            let unpushed = scope.spawn(|| {
                let unpushed = engine.unpushed();
                scope.spawn(|| tracker.flush());
                unpushed
            });
            let overview = ManuallyDrop::new(engine.overview_as_seen(&roles, &PrdRole::WORKING)?);
            let unpushed = unpushed.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
            Ok(self.show(context, &overview, &unpushed))
        })
    }

    fn show(&self, context: &Context, overview: &Overview, unpushed: &[Problem]) -> Output {
        let problems: Vec<_> = overview.problems.iter().chain(unpushed).collect();
        problems.iter().for_each(|problem| context.ui.problem(problem));
        let (mut cases, stuck): (Vec<_>, Vec<_>) =
            overview.cases.iter().partition(|case| !self.ready || case.is_ready());
        for case in stuck.iter().filter(|case| case.role == Role::Ready && case.explain().needs_person) {
            context.ui.warn(&format!("{}: {}", case.judged.facts.id, case.explain().reason));
        }
        let is_over = |case: &Case| case.role.is_over() && case.judged.facts.lease.is_none();
        cases.sort_by_key(|case| (is_over(case), case.role == Role::Other));
        if context.ui.json {
            let errors = problems.into_iter().map(view::problem).collect();
            return Output::document(in_json(&cases, errors));
        }
        let (shown, folded): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| self.all || !is_over(case));
        let row = |case: &&Case| {
            let why = case.explain();
            [
                case.judged.facts.id.to_string(),
                view::role(case),
                one_line(view::title(case), 50),
                format!("{}: {}", why.verdict, why.reason),
            ]
        };
        let table = match shown.is_empty() {
            true if self.ready => "Nothing is ready to start.".into(),
            true if !problems.is_empty() => "Nothing can be worked on. The warnings above say why.".into(),
            true => "Nothing is queued. `shiftwork add \"<title>\"` files an item.".into(),
            false => view::table(["ID", "ROLE", "TITLE", "VERDICT"], shown.iter().map(row)),
        };
        let rest = (!folded.is_empty()).then(|| format!("--all also shows {}.", plural(folded.len(), "closed item")));
        Output::lines([table].into_iter().chain(rest), Value::Null)
    }
}
