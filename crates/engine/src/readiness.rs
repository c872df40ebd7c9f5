//! What must hold before an agent is paid: it can start here, and what it makes can be delivered.

use shiftwork_core::job::Job;
use shiftwork_core::ports::TrialPush;
use shiftwork_core::rules::{Facts, Step, failure};
use shiftwork_core::{Result, wording};
use shiftwork_lease::ledger::Topic;
use shiftwork_lease::refs;

use crate::survey::Survey;

impl Survey<'_> {
    /// What fails here would fail for any item.
    pub fn check_machine(&self, facts: &Facts, step: &Step) -> Result<()> {
        let engine = self.engine;
        let Some(job) = step.job().filter(|_| !engine.settings.dry_run) else { return Ok(()) };
        // A job with an agent of its own holds back only the items that need that job.
        let config = engine.config();
        let is_usual =
            config.agent_for(engine.agent_for(facts, job).as_deref(), job) == config.agent.for_job(Job::Implement);
        let ready = if is_usual { engine.ports.agent.preflight(None, job) } else { Ok(()) };
        let ready = ready.and_then(|()| self.prove(facts, false));
        engine.track(Topic::Setup, ready.map_err(failure::of_machine))
    }

    /// With `again`, an earlier proof does not count.
    pub fn prove(&self, facts: &Facts, again: bool) -> Result<()> {
        let engine = self.engine;
        let base = engine.base_tip(self.policy().targets().usual_base())?;
        let branch = engine.config().branch_of(&facts.id);
        let message = wording::trial_message(facts.item.as_ref());
        engine.ports.workspace.prove(&TrialPush { base, branch, message, again }).map_err(failure::of_machine)
    }

    pub fn check_branch(&self, facts: &Facts) -> Result<()> {
        let branch = self.branch_for(facts);
        if self.engine.config().upstream.is_some() && self.policy().targets().is_shared(&branch) {
            return Err(wording::outside_fork(&facts.id, &branch));
        }
        // Git cannot have a branch and a folder of branches under one name.
        match self.engine.ports.store.list(&format!("{}/", refs::head(&branch))).first() {
            Some(taken) => Err(wording::name_is_taken(&taken.name[refs::HEADS.len()..], &branch)),
            None => Ok(()),
        }
    }
}
