//! Bringing a scheduler's entries in line with a plan, and what scheduled jobs keep on the remote.

use shiftwork_core::automation::{Change, LastRun, Names, Routine};
use shiftwork_core::ports::{Entry, Scheduler};
use shiftwork_core::role::same_name;
use shiftwork_core::rules::limits::PauseScope;
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::{Event, Subject};

use crate::Engine;
use crate::operation::subject;

const DAILY: &str = "daily";
const OUTCOME: &str = "scheduled";
/// Only a mark's last entry counts, so one with more than these is started afresh.
const MAX_ENTRIES: usize = 100;

/// Makes this project's entries exactly `wanted`, and says what became of each of its names. One that fails stops no other.
pub fn reconcile(
    scheduler: &dyn Scheduler,
    names: &Names,
    wanted: &[Entry],
    dry_run: bool,
) -> Vec<(String, Result<Change>)> {
    let settle = |name: &str| {
        let entry = wanted.iter().find(|entry| entry.name == name);
        let change = Change::of(names, entry.map(|entry| &*entry.text), scheduler.find(name)?.as_ref());
        match (change, entry) {
            _ if dry_run => {}
            (Change::Created | Change::Updated, Some(entry)) => scheduler.put(entry)?,
            (Change::Removed, _) => scheduler.remove(name)?,
            _ => {}
        }
        Ok(change)
    };
    names.all().into_iter().map(|name| (name.clone(), settle(&name))).collect()
}

impl Engine {
    /// Of all the machines that ask on one UTC day, one is told yes.
    pub fn claim_today(&self, routine: Routine) -> Result<bool> {
        let today = self.ports.clock.now().strftime("%F").to_string();
        let event = Event::Noted { fingerprint: today.clone(), text: self.ports.leases.identity().owner.clone() };
        self.note_if(&self.job_subject(DAILY, routine)?, event, |day, _| day != today)
    }

    /// Fails while a failed login keeps an agent from starting here. A cycle would only report that it started nothing.
    pub fn check_logins(&self) -> Result<()> {
        self.ports.store.sync()?;
        let owner = &self.ports.leases.identity().owner;
        let here: Vec<_> = self
            .config()
            .all_agents()
            .map(|(_, agent)| PauseScope::AgentOn(agent.pause_key(), owner.clone()).key())
            .collect();
        match self.pauses()?.iter().find(|pause| here.iter().any(|scope| same_name(scope, &pause.scope))) {
            Some(pause) => {
                Err(Error::failed(wording::pause_reason(pause))
                    .hint("Give the jobs a login, and run `shiftwork resume`."))
            }
            None => Ok(()),
        }
    }

    /// Tells every clone how a job that runs elsewhere went, if that is news.
    pub fn publish(&self, routine: Routine, run: &LastRun) -> Result<()> {
        let text = serde_json::json!(run).to_string();
        let is_news = |_: &str, told: &str| serde_json::from_str(told).ok().is_none_or(|told| run.is_news_after(&told));
        let event = Event::Noted { fingerprint: routine.as_str().into(), text };
        self.note_if(&self.job_subject(OUTCOME, routine)?, event, is_news).map(drop)
    }

    /// The store must be synced.
    pub fn published(&self, routine: Routine) -> Result<Option<LastRun>> {
        let note = self.last_note(&self.job_subject(OUTCOME, routine)?)?;
        Ok(note.and_then(|(_, text)| serde_json::from_str(&text).ok()))
    }

    fn job_subject(&self, operation: &str, routine: Routine) -> Result<Subject> {
        subject(operation, &format!("{}-{}", routine.as_str(), self.settings.repo))
    }

    /// Its fingerprint and its text.
    fn last_note(&self, subject: &Subject) -> Result<Option<(String, String)>> {
        Ok(self.ports.leases.get(subject)?.and_then(|record| match &record.ledger.entries().last()?.event {
            Event::Noted { fingerprint, text } => Some((fingerprint.clone(), text.clone())),
            _ => None,
        }))
    }

    /// Says whether it wrote. `outdated` judges the last note.
    fn note_if(&self, subject: &Subject, event: Event, outdated: impl Fn(&str, &str) -> bool) -> Result<bool> {
        self.ports.store.sync()?;
        let is_due = || self.last_note(subject).ok().flatten().is_none_or(|(print, text)| outdated(&print, &text));
        let is_long = self.ports.leases.get(subject)?.is_some_and(|record| record.ledger.entries().len() > MAX_ENTRIES);
        if is_long && is_due() {
            // If another machine got there first, the mark below sees its note.
            let _ = self.ports.leases.unmark(subject);
        }
        self.mark(subject, || is_due().then(|| event.clone()))
    }
}
