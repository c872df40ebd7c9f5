//! From idea to tickets: PRDs, and the jobs that only read.

mod discovery;
mod facts;
mod questions;
mod routing;
mod tickets;

use std::sync::Arc;

use serde::Serialize;
use shiftwork_core::item::NewItem;
use shiftwork_core::job::Job;
use shiftwork_core::ports::PrdSource;
use shiftwork_core::prompt::{self, Context};
use shiftwork_core::{Error, Result};
use shiftwork_lease::ledger::RunOutcome;

pub use discovery::{Discovery, Filed, Request};
pub(crate) use facts::{PRD, SOURCE};

use crate::Engine;
use crate::claim::{Claim, Flow};
use crate::runs::{Report, ask_in_scratch};
pub(crate) use questions::block_prd;
pub(crate) use routing::set_prd_role;
use shiftwork_core::change::Setback;
pub(crate) use tickets::recover_tickets;

impl Engine {
    pub(crate) fn source(&self) -> Result<&Arc<dyn PrdSource>> {
        self.ports.source.as_ref().ok_or_else(|| {
            Error::misconfigured("no `source` of PRDs is set")
                .hint("Set `source` in shiftwork.toml: files, github, gitea, linear, notion or confluence.")
        })
    }

    /// An item with the label and the assignee without which intake would pass over it.
    pub fn opted_in(&self) -> Result<NewItem> {
        let intake = &self.config().intake;
        let assignee = match intake.assignee.as_deref() {
            Some("@me") => self.ports.tracker.account()?,
            other => other.map(String::from),
        };
        Ok(NewItem {
            labels: Vec::from_iter(intake.label.clone()),
            assignees: Vec::from_iter(assignee),
            ..NewItem::default()
        })
    }
}

/// An answer that is judged as a whole, and kept in the ledger by its own entry if at all.
#[derive(Default, serde::Deserialize)]
#[serde(transparent)]
struct PlainAnswer<T>(T);

impl<T: serde::de::DeserializeOwned + Default> Report for PlainAnswer<T> {
    fn report(&mut self, _: &str) -> (RunOutcome, String) {
        (RunOutcome::Done, String::new())
    }
}

/// Runs a reading job on the base until `faults` finds none in its answer. Each answer that has some counts as a failed
/// attempt, and goes back to the model with them.
pub(crate) fn ask_until_valid<T: serde::de::DeserializeOwned + Default + Serialize>(
    claim: &Claim<'_>,
    job: Job,
    brief: impl Fn(&mut Context),
    faults: impl Fn(&T) -> Result<Vec<String>>,
) -> Flow<T> {
    let mut rejected: Option<String> = None;
    loop {
        let brief = |context: &mut Context| {
            brief(context);
            context.setback =
                rejected.as_deref().map(|text| prompt::verbatim("Shiftwork", text)).or(context.setback.take());
        };
        let setback = match ask_in_scratch::<PlainAnswer<T>>(claim, job, Some(claim.base_tip()?), brief)? {
            Ok(PlainAnswer(answer)) => {
                let faults = faults(&answer)?;
                if faults.is_empty() {
                    return Ok(answer);
                }
                let setback = Setback {
                    what: format!("the answer to {job} has faults"),
                    output: format!("- {}", faults.join("\n- ")),
                };
                rejected = Some(format!("{}\n\nThe answer was:\n{}", setback.text(), serde_json::json!(answer)));
                setback
            }
            Err(setback) => setback,
        };
        claim.fail(&setback)?;
        if claim.facts.prd.is_some() {
            // A person may have withdrawn it during that run.
            routing::present_prd(claim)?;
        }
    }
}
