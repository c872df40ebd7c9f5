use clap::Args;
use serde_json::json;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Error, Result, wording};

use crate::context::Context;
use crate::ui::{Output, explain};

#[derive(Args)]
pub struct Evidence {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
}

impl Evidence {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine()?;
        let (case, archive) = project.why(&engine, self.item.as_deref())?;
        let facts = &case.judged.facts;
        let last_life = archive.map(|record| LedgerSummary::of(&record.ledger));
        let evidence = facts.summary().or(last_life.as_ref()).and_then(|summary| summary.evidence.as_ref());
        let evidence = evidence.ok_or_else(|| {
            Error::not_found(format!("{} has no evidence, which is gathered when its work is pushed", facts.id))
                .hint(format!("`{}` says where it stands.", wording::command("why", &facts.id)))
        })?;
        let newer = case.unproven_head();
        let mut json = json!(evidence);
        json["outdated"] = json!(newer.is_some());
        Ok(Output::new(explain::whole_evidence(evidence, newer.unwrap_or(&evidence.commit)), json))
    }
}
