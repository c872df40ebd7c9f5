//! The engine's progress, as lines for people and as entries of the journal.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use shiftwork_core::text::one_line;
use shiftwork_core::wording;
use shiftwork_engine::{Observer, Outcome, Progress};
use shiftwork_lease::ItemId;

use super::Ui;
use crate::daemon::{DaemonStats, Journal};

/// What `run` adds. It also reports each job as it ends, where other commands have one result and report it themselves.
pub struct DaemonReporting {
    pub stats: Arc<DaemonStats>,
    pub journal: Option<Journal>,
    /// Stderr gets the journal's entries in place of lines for people.
    pub json_lines: bool,
}

impl Ui {
    /// `show` says it to a person.
    pub(super) fn event(&self, kind: &str, id: Option<&ItemId>, message: &str, show: impl FnOnce()) {
        let Some(daemon) = self.daemon.get() else { return show() };
        let entry = json!({"at": Timestamp::now(), "event": kind, "item": id, "message": self.secrets.redact(message)});
        if let Some(journal) = &daemon.journal {
            journal.append(&entry);
        }
        if daemon.json_lines { self.remark(&entry.to_string()) } else { show() }
    }

    pub fn note(&self, kind: &str, message: &str) {
        self.event(kind, None, message, || self.log(message));
    }

    fn about(&self, kind: &str, id: &ItemId, message: &str) {
        self.event(kind, Some(id), message, || self.log(&format!("{id}: {message}")));
    }
}

impl Observer for Ui {
    fn report(&self, progress: Progress<'_>) {
        if let Some(bars) = &self.progress_bars {
            bars.show(&progress, &self.secrets);
        }
        if let Some(daemon) = self.daemon.get() {
            daemon.stats.report(progress);
        }
        match progress {
            Progress::Stage { id, text } => {
                self.last_idle.lock().clear();
                self.about("stage", id, text);
            }
            Progress::Activity { id, text } => self.trace(&format!("{id}:   {}", one_line(text, 200))),
            Progress::Spent { .. } | Progress::Ticked { .. } => {}
            Progress::Marker(marker) => self.say(&marker.to_string()),
            Progress::Warning { id, text } => {
                self.event("warning", id, text, || {
                    self.remark(&format!("warning: {}", wording::notification(id, text)))
                });
            }
            Progress::Idle(text) => {
                if std::mem::replace(&mut *self.last_idle.lock(), text.into()) != text {
                    self.note("idle", text);
                }
            }
            Progress::Ended { .. } if self.daemon.get().is_none() => {}
            Progress::Ended { id, result } => match result {
                Ok(outcome) if outcome.is_skipped() => self.trace(&format!("{id}: {outcome}")),
                Ok(outcome @ Outcome::Foreseen(_)) => self.say(&format!("{id}: {outcome}")),
                Ok(outcome) => {
                    self.about(outcome.word(), id, &outcome.to_string());
                    if let Some(marker) = outcome.marker(id) {
                        self.say(&marker.to_string());
                    }
                }
                Err(error) if error.marker().is_some() => {
                    self.about("not-mine", id, &format!("left to another worker: {}", error.message))
                }
                Err(error) => self.about("error", id, &format!("error: {error}")),
            },
        }
    }
}
