//! Jobs that only read run in a throwaway worktree, beside the running product if the project says how to start it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use shiftwork_core::job::Job;
use shiftwork_core::ports::Watch;
use shiftwork_core::prompt::Context;
use shiftwork_lease::Oid;

use super::{Claim, Flow, Report, Setback};

/// Long enough for a start command that is simply wrong to fail.
const STARTING: Duration = Duration::from_secs(1);

/// Lets the product run until the agent is done.
struct Beside<'a> {
    claim: &'a Claim<'a>,
    done: AtomicBool,
}

impl Watch for Beside<'_> {
    fn deadline(&self) -> Duration {
        self.claim.deadline()
    }

    fn should_stop(&self) -> bool {
        self.done.load(Ordering::Relaxed) || self.claim.should_stop()
    }
}

impl Claim<'_> {
    /// One run of `job` at `at`, or else at the newest state of the work on the remote.
    pub fn ask_in_scratch<T: Report>(
        &self,
        job: Job,
        at: Option<Oid>,
        brief: impl FnOnce(&mut Context),
    ) -> Flow<Result<T, Setback>> {
        let at = at.or_else(|| self.remote_checkpoint()).or_else(|| self.branch_tip());
        let scratch = self.tree.scratch(&at.map_or_else(|| self.base_tip(), Ok)?)?;
        let qa = &self.engine.config().qa;
        let Some(start) = qa.start.as_ref().filter(|_| job.uses_product()) else {
            return self.ask(job, scratch.place(), brief);
        };
        let beside = Beside { claim: self, done: AtomicBool::new(false) };
        let set_up = self.judge_run("the setup hook", scratch.set_up(self)?)?;
        let ended = Mutex::new(None);
        self.engine.scope(|spawn| {
            if set_up.is_ok() {
                spawn(Box::new(|| {
                    let ran = scratch.serve(start, &beside);
                    *ended.lock() = Some(ran);
                }));
            }
            self.engine.ports.clock.sleep(STARTING);
            let ran = ended.lock().take();
            let running = match ran {
                Some(ran) => self.judge_run("qa.start", ran?)?,
                None => set_up,
            };
            let answer = match running {
                Err(setback) if job == Job::Explore => Ok(Err(setback)),
                Err(setback) => {
                    self.engine.warn(
                        Some(self.id()),
                        &format!("going on without the running product: {}", self.tidy(&setback.text())),
                    );
                    self.ask(job, scratch.place(), brief)
                }
                Ok(()) => self.ask(job, scratch.place(), |context| {
                    (context.qa_start, context.qa_instructions) = (qa.start.clone(), qa.instructions.clone());
                    brief(context);
                }),
            };
            beside.done.store(true, Ordering::Relaxed);
            answer
        })
    }
}
