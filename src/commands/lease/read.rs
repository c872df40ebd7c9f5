//! `lease list`, `show` and `log`.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Record, Subject, refs};

use super::LeaseCommands;
use crate::ui::{Output, view};

impl LeaseCommands<'_> {
    pub(super) fn latest(&self, subject: &Subject) -> Result<(Arc<Record>, String)> {
        let archive = if self.leases.get(subject)?.is_none() { self.leases.archived(subject)? } else { None };
        match archive {
            Some(record) => Ok((record, format!("archived in {}", self.archive_place(subject)))),
            None => self.live(subject).map(|record| (record.clone(), self.liveness(&record))),
        }
    }

    fn archive_place(&self, subject: &Subject) -> String {
        let name = subject.archive_ref();
        self.project.store.folds().fold_of(&name).map_or(name, String::from)
    }

    fn liveness(&self, record: &Record) -> String {
        view::liveness(&record.lease, record.lease.liveness(&self.observe(record)), Timestamp::now())
    }

    pub(super) fn describe(&self, record: &Record) -> Value {
        let archived = record.lease.archived_at.is_some();
        let mut json = json!(record.lease);
        json["ref"] = json!(if archived { self.archive_place(&record.subject) } else { record.subject.live_ref() });
        json["commit"] = json!(record.tip);
        json["standing"] =
            if archived { json!("archived") } else { json!(record.lease.liveness(&self.observe(record)).word()) };
        json
    }

    pub(super) fn list(&self) -> Result<Output> {
        let mut rows = vec![];
        let mut leases = vec![];
        let mut errors = vec![];
        for (subject, reading) in
            [self.leases.list(refs::TASKS, Timestamp::MIN)?, self.leases.list(refs::OPS, Timestamp::MIN)?].concat()
        {
            match reading.map_err(Error::from) {
                Ok(record) => {
                    let pr = record.lease.pr_number.map(|pr| format!("#{pr}")).unwrap_or_default();
                    rows.push([subject.live_ref(), record.lease.phase.to_string(), pr, self.liveness(&record)]);
                    leases.push(self.describe(&record));
                }
                Err(error) => {
                    self.context.ui.warn(&error.to_string());
                    errors.push(json!({"id": subject.id(), "reason": error.to_string()}));
                }
            }
        }
        let text = if rows.is_empty() {
            "There is no lease.".into()
        } else {
            view::table(["REF", "PHASE", "PR", "STANDING"], rows)
        };
        Ok(Output::new(text, json!({"leases": leases, "errors": errors})))
    }

    pub(super) fn show(&self, subject: &Subject) -> Result<Output> {
        let (record, state) = self.latest(subject)?;
        let mut json = self.describe(&record);
        json["ledger"] = json!(record.ledger);
        Ok(Output::new(format!("{subject}: {state}\n{:#}\n{:#}", json!(record.lease), json["ledger"]), json))
    }

    pub(super) fn log(&self, subject: &Subject) -> Result<Output> {
        let mut rows = vec![];
        let mut changes = vec![];
        for revision in self.leases.history(subject)? {
            let commit = revision.commit;
            let lease = revision.record.ok().map(|record| record.lease.clone());
            let action = commit.subject.split(':').next().unwrap_or_default();
            let (phase, owner) =
                lease.map_or(("unreadable".into(), String::new()), |lease| (lease.phase.to_string(), lease.owner));
            changes
                .push(json!({"commit": commit.oid, "at": commit.at, "action": action, "phase": phase, "owner": owner}));
            rows.push([view::local_time(commit.at), commit.oid.short().into(), action.into(), phase, owner]);
        }
        Ok(Output::new(view::table(["WHEN", "COMMIT", "ACTION", "PHASE", "OWNER"], rows), json!({"history": changes})))
    }
}
