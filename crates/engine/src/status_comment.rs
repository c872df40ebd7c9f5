//! Keeping people up to date: the status comment on an item, and the reminder on its pull request.
//!
//! Both are courtesies. A write that fails is a warning, and never holds the work.

use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::item::Item;
use shiftwork_core::rules::{Facts, opted_out, review, status_comment};
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Result, wording};
use shiftwork_lease::{Held, ItemId};

use crate::claim::Claim;
use crate::operation::Operation;
use crate::survey::Survey;
use crate::{Engine, Judged};

/// How long a tick leaves alone a write that has failed. Each try costs two pushes.
const PAUSE: Duration = Duration::from_hours(1);
const OUT_OF_DATE: &str = "its status comment is out of date";

impl Engine {
    pub(crate) fn put_status(&self, held: &Held, item: &Item, text: &str) -> Result<()> {
        if !self.capabilities().takes_comments {
            return Ok(());
        }
        let tracker = &self.ports.tracker;
        let history = tracker.history(item)?;
        let Some(draft) = status_comment::draft(&history, &self.settings.secrets.redact(text)) else { return Ok(()) };
        let text = draft.text(self.config().signature, self.ports.clock.now());
        let is_anothers = history.comments.iter().any(|it| Some(&it.id) == draft.replace.as_ref() && !it.author.is_us);
        match tracker.put_note(held.confirm()?, &item.id, &text, draft.replace.as_deref()) {
            // Not every tracker lets one account of the fleet edit another's comment.
            Err(error) if is_anothers && !error.is_transient() => {
                tracker.put_note(held.confirm()?, &item.id, &text, None)
            }
            written => written,
        }
    }

    /// Tries `write`, unless it has failed here lately. `what` says what is amiss if it fails.
    fn try_now_and_then(&self, id: &ItemId, what: &str, write: impl FnOnce() -> Result<()>) {
        let key = format!("{id}: {what}");
        let now = self.ports.clock.now();
        let failed_at = self.ports.workspace.cached(&key).and_then(|at| at.parse::<Timestamp>().ok());
        if failed_at.is_some_and(|at| now.duration_since(at).unsigned_abs() < PAUSE) {
            return;
        }
        // Whoever has won the race for the lease writes the same.
        if let Some(error) = write().err().filter(|error| error.marker().is_none()) {
            self.ports.workspace.cache(&key, &now.to_string());
            self.warn(Some(id), &format!("{what}: {error}"));
        }
    }
}

impl Claim<'_> {
    pub fn show_status(&self, text: &str) {
        if let Some(item) = self.facts.item.as_ref().filter(|item| opted_out(item, &self.survey.policy()).is_none()) {
            // If the lease is lost, the comment is its new holder's to write.
            if let Some(error) = self.engine.put_status(&self.held, item, text).err().filter(|it| it.marker().is_none())
            {
                self.engine.warn(Some(self.id()), &format!("{OUT_OF_DATE}: {error}"));
            }
        }
    }
}

impl Survey<'_> {
    /// For an item whose lease nobody holds.
    pub fn show_status_unheld(&self, id: &ItemId, text: &str) {
        let engine = self.engine;
        let write = || {
            let item = engine.ports.tracker.get(id)?.filter(|item| opted_out(item, &self.policy()).is_none());
            let Some(item) = item else { return Ok(()) };
            engine.under_operation(Operation::Note, &item.location, |held| {
                engine.ports.tracker.refresh()?;
                engine.put_status(held, &item, text)
            })
        };
        if engine.capabilities().takes_comments {
            engine.try_now_and_then(id, OUT_OF_DATE, write);
        }
    }

    /// For an item that waits.
    pub fn keep_people_informed(&self, judged: &mut Judged) {
        let engine = self.engine;
        let Judged { facts, verdict, .. } = judged;
        if engine.settings.dry_run || facts.lease.is_none() {
            return;
        }
        // What cannot be read now is read at the next tick.
        if let Ok(Some(text)) = self.apply(facts, |facts, policy| status_comment::outdated(facts, policy, verdict)) {
            self.show_status_unheld(&facts.id, &text);
        }
        if let Some(since) = status_comment::overdue_since(facts, &self.policy(), verdict) {
            engine.try_now_and_then(&facts.id, "its reviewers were not reminded", || self.remind(facts, since));
        }
    }

    fn remind(&self, facts: &Facts, since: Timestamp) -> Result<()> {
        let engine = self.engine;
        let forge = &engine.ports.forge;
        let (Ok(Some(pull)), Some(summary)) = (facts.pull(), facts.summary()) else {
            return Ok(());
        };
        let notice = wording::overdue(&pull.name(), since);
        if !forge.is_hosted() {
            let next = format!("shiftwork review show {}", pull.number);
            return engine.notify_once("reminder", facts.id.as_str(), &notice, Some(&next));
        }
        let tag = fingerprint(["reminder", &since.to_string()]);
        if review::has_reply(pull, &tag) {
            return Ok(());
        }
        engine.under_operation(Operation::Note, facts.location(), |held| {
            // Another machine may have posted it since the verdict.
            forge.refresh(&[pull.number])?;
            if forge.snapshot(pull.number)?.is_none_or(|now| now.feedback != pull.feedback) {
                return Ok(());
            }
            let reviewers = review::reviewers(summary, engine.config());
            let text = review::tagged_reply(&wording::reminder(&reviewers, since, facts.now), &tag);
            forge.reply(held.confirm()?, pull.number, None, &text)?;
            engine.notify("reminder", Some(&facts.id), &notice, None);
            Ok(())
        })
    }
}
