//! Jobs that only read run in a throwaway worktree, beside the running product if the project says how to start it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use shiftwork_core::change::Setback;
use shiftwork_core::job::Job;
use shiftwork_core::ports::{Launch, Watch};
use shiftwork_core::prompt::Context;
use shiftwork_lease::Oid;

use super::{Report, ask};
use crate::change::{base, commands};
use crate::claim::{Claim, Flow};

/// Long enough for a start command that is simply wrong to fail.
const STARTING: Duration = Duration::from_secs(1);

/// Lets the product run until the agent is done.
struct UntilDone<'a> {
    claim: &'a Claim<'a>,
    done: AtomicBool,
}

impl Watch for UntilDone<'_> {
    fn deadline(&self) -> Duration {
        self.claim.deadline()
    }

    fn should_stop(&self) -> bool {
        self.done.load(Ordering::Relaxed) || self.claim.should_stop()
    }
}

fn server(command: &str, place: Launch) -> Launch {
    // The agent beside it holds the item's lock, and sets how long both may take.
    let place = Launch { lock: None, timeout: Duration::ZERO, stall: Duration::ZERO, ..place };
    // A command that puts its server in the background and exits would take the server with it.
    place.shell(&format!("({command}\n) && while sleep 3600; do :; done"))
}

/// One run of `job` at `at`, or else at the newest state of the work on the remote.
pub(crate) fn ask_in_scratch<T: Report>(
    claim: &Claim<'_>,
    job: Job,
    at: Option<Oid>,
    brief: impl FnOnce(&mut Context),
) -> Flow<Result<T, Setback>> {
    let at = at.or_else(|| claim.remote_checkpoint()).or_else(|| claim.branch_tip());
    let scratch = claim.tree.scratch(&at.map_or_else(|| claim.base_tip(), Ok)?, &claim.real_base())?;
    let qa = &claim.engine.config().qa;
    let start = match &qa.start {
        Some(start) if job.uses_product() => start,
        _ => return ask(claim, job, scratch.place(), brief),
    };
    let until_done = UntilDone { claim, done: AtomicBool::new(false) };
    base::copy_cache(claim, &scratch.place())?;
    scratch.copy_private_files()?;
    let beside_product = || {
        let mut place = scratch.place();
        place.confinement.iter_mut().for_each(|confinement| confinement.shares_network = true);
        place
    };
    let set_up = match &claim.engine.config().hooks.setup {
        Some(hook) => commands::run(claim, commands::SETUP, &scratch.place().shell(hook))?,
        None => Ok(()),
    };
    let ended = Mutex::new(None);
    claim.engine.scope(|spawn| {
        if set_up.is_ok() {
            spawn(Box::new(|| {
                let ran = claim.engine.ports.shell.run(&server(start, beside_product()), &until_done);
                *ended.lock() = Some(ran);
            }));
        }
        claim.engine.ports.clock.sleep(STARTING);
        let ran = ended.lock().take();
        let running = match ran {
            Some(ran) => commands::judge(claim, "qa.start", ran?)?,
            None => set_up,
        };
        let answer = match running {
            Err(setback) if job == Job::Explore => Ok(Err(setback)),
            Err(setback) => {
                claim.engine.warn(
                    Some(claim.id()),
                    &format!("going on without the running product: {}", claim.sanitize(&setback.text())),
                );
                ask(claim, job, scratch.place(), brief)
            }
            Ok(()) => ask(claim, job, beside_product(), |context| {
                context.qa_start = qa.start.clone();
                context.qa_instructions = qa.instructions.clone();
                brief(context);
            }),
        };
        until_done.done.store(true, Ordering::Relaxed);
        answer
    })
}
