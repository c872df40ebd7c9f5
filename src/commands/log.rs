use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;
use shiftwork_core::{Result, wording};
use shiftwork_engine::Engine;
use shiftwork_exec::logs::run_logs;
use shiftwork_lease::{ItemId, Liveness, Record, Subject};

use super::no_such_item;
use crate::context::Context;
use crate::project::Project;
use crate::ui::{Output, view};

const FOLLOW_POLL: Duration = Duration::from_millis(200);
const LEDGER_POLL: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Log {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
    /// Go on printing until nobody holds the item
    #[arg(long, short)]
    follow: bool,
}

/// Remembers how much has been shown.
#[derive(Default)]
struct Reader {
    entries: usize,
    bytes: HashMap<PathBuf, usize>,
}

impl Log {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine_with_prds()?;
        let subject = project.subject(&engine, self.item.as_deref())?;
        let source = if let Subject::Item(_) = subject { None } else { engine.ports().source.as_ref() };
        let id =
            source.and_then(|source| source.identify(subject.id().as_str())).unwrap_or_else(|| subject.id().clone());
        let mut record = latest(&engine, &subject)?;
        let mut reader = Reader::default();
        if record.is_none() && source.is_none() && engine.ports().tracker.get(&id)?.is_none() {
            return Err(no_such_item(&id));
        }
        let mut synced = Instant::now();
        loop {
            let news = [reader.history(record.as_deref()), reader.transcripts(&project, &id)].concat();
            if !context.ui.json {
                news.iter().for_each(|text| context.ui.say(text));
            }
            let held = |record: &Arc<Record>| {
                record.lease.archived_at.is_none()
                    && record.lease.liveness(&engine.observe(record, false)) == Liveness::Live
            };
            if !(self.follow && record.as_ref().is_some_and(held)) {
                break;
            }
            std::thread::sleep(FOLLOW_POLL);
            if synced.elapsed() > LEDGER_POLL || !record.as_ref().is_some_and(held) {
                record = latest(&engine, &subject)?;
                synced = Instant::now();
            }
        }
        let read = |path: PathBuf| json!({"text": fs::read_to_string(&path).unwrap_or_default(), "path": path.to_string_lossy()});
        let json = json!({
            "id": id,
            "entries": record.as_ref().map(|record| record.ledger.entries()).unwrap_or_default(),
            "logs": run_logs(&project.repo, &id).into_iter().map(read).collect::<Vec<_>>(),
        });
        Ok(Output::new(
            if record.is_none() { format!("Nothing has happened to {id} yet.") } else { String::new() },
            json,
        ))
    }
}

fn latest(engine: &Engine, subject: &Subject) -> Result<Option<Arc<Record>>> {
    let ports = engine.ports();
    ports.store.sync()?;
    Ok(ports.leases.get(subject)?.or(ports.leases.archived(subject)?))
}

impl Reader {
    fn history(&mut self, record: Option<&Record>) -> Vec<String> {
        let entries = record.map(|record| record.ledger.entries()).unwrap_or_default();
        let new = entries.iter().skip(std::mem::replace(&mut self.entries, entries.len()));
        new.filter_map(|entry| {
            Some(format!("{}  {}", view::local_time(entry.at), view::indented(&wording::event(&entry.event)?, 21)))
        })
        .collect()
    }

    /// Whole lines only.
    fn transcripts(&mut self, project: &Project<'_>, id: &ItemId) -> Vec<String> {
        let mut news = vec![];
        for path in run_logs(&project.repo, id) {
            if !self.bytes.contains_key(&path) {
                news.push(format!("\n--- {}", path.display()));
            }
            let size = fs::metadata(&path).map_or(0, |meta| meta.len());
            let shown = self.bytes.entry(path.clone()).or_default();
            let bytes = if size > *shown as u64 { fs::read(&path).unwrap_or_default() } else { vec![] };
            let new = bytes.get(*shown..).unwrap_or_default();
            if let Some(end) = new.iter().rposition(|byte| *byte == b'\n') {
                news.push(String::from_utf8_lossy(&new[..end]).into_owned());
                *shown += end + 1;
            }
        }
        news
    }
}
