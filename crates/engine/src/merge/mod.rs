//! Merging: one pull request at a time for each base, each verified against that base as it then is.

mod by_hand;
mod turn;
mod watch;

use std::time::Duration;

use shiftwork_core::config::MergeMethod;
use shiftwork_core::ports::TestMerge;
use shiftwork_core::pull::{MergeOutcome, NewMerge, PullRequest};
use shiftwork_core::rules::merge::{self, Ground, History};
use shiftwork_core::rules::red_base::FIX_BASE;
use shiftwork_core::rules::{Facts, Hold, Step, Verdict, decide};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, ErrorKind, Result, wording};
use shiftwork_lease::evidence::{CheckRun, Evidence};
use shiftwork_lease::ledger::{Merge, NotMerged};
use shiftwork_lease::{ClaimRequest, Event, Held, Oid, Phase};

pub use by_hand::{MergeRequest, MergeResult, Merged};

use crate::change::{Together, base, verify_together};
use crate::claim::{Claim, ClaimOptions, Flow, Halt, LockedItem, Provisional, Stop};
use crate::steps::record_landing;
use crate::{Engine, Outcome};

/// How often the base or the pull request may change under a merge before it is left for later.
const TRIES: u32 = 5;
const PAUSE: Duration = Duration::from_secs(1);

/// What allows a merge.
#[derive(Clone, Copy)]
enum Warrant<'a> {
    Rule(Ground),
    Person(&'a MergeRequest),
}

/// A merge commit that has passed, with how.
struct Proof {
    merged: Oid,
    checks: Vec<CheckRun>,
    evidence: Option<Box<Evidence>>,
}

impl LockedItem<'_> {
    pub(crate) fn land_by_rule(&self, on_turn: impl FnOnce()) -> Result<Outcome> {
        let pull = self.pull()?;
        let Ok(ground) = merge::ground(&self.judged.facts, &self.survey.policy(), &pull) else {
            return Ok(Outcome::Changed);
        };
        let Some(turn) = self.engine().take_turn(&pull.base)? else { return Ok(Outcome::NotItsTurn) };
        on_turn();
        self.land(&turn.held, Warrant::Rule(ground))
    }

    /// The lease is parked as it was, whatever comes of it. A takeover would pass for a success of the failing step.
    fn land(&self, turn: &Held, warrant: Warrant<'_>) -> Result<Outcome> {
        let pull = self.pull()?;
        let parked = self.judged.facts.phase().unwrap_or(Phase::AwaitingReview);
        let request = ClaimRequest { base: Some(pull.base.clone()), ..ClaimRequest::new(Phase::Responding) };
        let without_agent = matches!(warrant, Warrant::Person(_));
        let options = ClaimOptions { companion: Some(turn), without_agent, ..ClaimOptions::new(request) };
        let mut failure = None;
        let outcome = LockedItem { ..*self }.hold(options, |claim| {
            let outcome = match (Landing { claim, turn, warrant, pull: &pull }).run() {
                Ok(outcome) => outcome,
                Err(Stop::Hold(hold)) => Outcome::Held(hold),
                Err(Stop::Halt(Halt::Shutdown)) => Outcome::Interrupted,
                Err(Stop::Error(error)) => {
                    failure = Some(error);
                    Outcome::Changed
                }
                Err(stop) => return Err(stop),
            };
            claim.park_in(parked, None, None)?;
            Ok(outcome)
        });
        failure.map_or(outcome, Err)
    }
}

struct Landing<'a> {
    claim: &'a Claim<'a>,
    turn: &'a Held,
    warrant: Warrant<'a>,
    /// As it was judged.
    pull: &'a PullRequest,
}

impl Landing<'_> {
    fn run(&self) -> Flow<Outcome> {
        let claim = self.claim;
        let engine = claim.engine;
        let mut proof: Option<Proof> = None;
        engine.ports.store.sync()?;
        for _ in 0..TRIES {
            let onto = claim.real_base_tip()?;
            let merged = match engine.ports.workspace.test_merge(&onto, &self.pull.head)? {
                TestMerge::Clean(merged) => merged,
                TestMerge::Conflicts(paths) => {
                    return Ok(self.refuse(wording::conflicts_with(&claim.real_base(), &paths), Some(onto)));
                }
            };
            let verified = match proof.take().filter(|proof| engine.is_same_code(&proof.merged, &merged)) {
                Some(known) => Proof { merged, ..known },
                None => match self.verify(&onto, merged)? {
                    Ok(proof) => proof,
                    Err(outcome) => return Ok(outcome),
                },
            };
            let pull = match self.look_again()? {
                Ok(pull) => pull,
                Err(outcome) => return Ok(outcome),
            };
            if claim.real_base_tip()? == onto
                && let Some(outcome) = self.merge(&pull, onto, &verified)?
            {
                return Ok(outcome);
            }
            proof = Some(verified);
            engine.ports.clock.sleep(PAUSE);
            engine.ports.store.sync()?;
        }
        Err(keeps_changing(self.pull).into())
    }

    /// `fails_with` is the commit of the base that the branch must take in, for an agent to mend what then fails.
    fn refuse(&self, reason: String, fails_with: Option<Oid>) -> Outcome {
        let reason = self.claim.sanitize(&reason);
        let key = merge::attempt_key(self.pull, &self.claim.survey.policy());
        let refusal = NotMerged { key, head: self.pull.head.clone(), reason: reason.clone(), fails_with };
        self.claim.held.record(Event::NotMerged(refusal));
        Outcome::NotMerged(self.pull.number, reason)
    }

    fn verify(&self, onto: &Oid, merged: Oid) -> Flow<Result<Proof, Outcome>> {
        let claim = self.claim;
        let config = claim.engine.config();
        let prove = matches!(self.warrant, Warrant::Rule(Ground::Proven));
        if prove {
            let changed = claim.engine.ports.workspace.changed_paths(onto, &merged)?;
            if let Some(gap) = merge::outside_paths(&changed, &*claim.item()?, config) {
                return Ok(Err(self.refuse(gap.to_string(), None)));
            }
        }
        if matches!(self.warrant, Warrant::Rule(_))
            && !config.checks.is_empty()
            && !claim.item()?.has_label(FIX_BASE)
            && let Some(red) = base::confirm_red(claim, onto, None)?
        {
            return Err(Stop::Hold(Hold::BaseRed(red.into())));
        }
        Ok(match verify_together(claim, onto, &merged, prove)? {
            Together::Passed { checks, evidence } => Ok(Proof { merged, checks, evidence }),
            Together::Failed { reason, is_about_code } => Err(self.refuse(reason, is_about_code.then(|| onto.clone()))),
            Together::BaseIsRed(red)
                if matches!(self.warrant, Warrant::Rule(_)) && !claim.item()?.has_label(FIX_BASE) =>
            {
                return Err(Stop::Hold(Hold::BaseRed(red)));
            }
            Together::BaseIsRed(red) => Err(self.refuse(wording::base_is_red(&red), None)),
            Together::Unproven(gap) => Err(self.refuse(gap.to_string(), None)),
        })
    }

    /// The checks took a while, in which a person may have said no. Gives the pull request as it is now.
    fn look_again(&self) -> Flow<Result<PullRequest, Outcome>> {
        let claim = self.claim;
        let engine = claim.engine;
        claim.check_for_people();
        claim.check_not_halted()?;
        let survey = engine.look()?;
        let mut facts = Facts { lease: claim.facts.lease.clone(), ..survey.read(claim.id(), true)?.facts };
        let pull = survey.apply(&mut facts, |facts, _| Ok(facts.pull()?.cloned()))?;
        let is_same = |now: &PullRequest| {
            (now.state, &now.head, &now.base) == (self.pull.state, &self.pull.head, &self.pull.base)
        };
        let Some(pull) = pull.filter(is_same) else { return Ok(Err(Outcome::Changed)) };
        match self.warrant {
            Warrant::Rule(ground) => {
                let step = Step::Land(pull.number);
                let verdict = survey.apply(&mut facts, |facts, policy| match decide(facts, policy) {
                    Verdict::Need(fact) => Err(fact),
                    verdict => Ok(verdict),
                })?;
                let is_warranted =
                    ground == Ground::Proven || merge::ground(&facts, &survey.policy(), &pull) == Ok(ground);
                if verdict != Verdict::Do(step.clone()) || !is_warranted {
                    return Ok(Err(Outcome::Changed));
                } else if let Some(hold) = engine.hold_on(&survey, &facts, &step)? {
                    return Err(Stop::Hold(hold));
                }
            }
            Warrant::Person(request) => {
                let obstacle = survey.obstacle_by_hand(&mut facts, &pull, request)?;
                if obstacle.is_some()
                    || (request.numbers.is_empty() && merge::approvals(&pull, &survey.policy()).is_empty())
                {
                    return Ok(Err(Outcome::Changed));
                }
            }
        }
        Ok(Ok(pull))
    }

    /// `None` if something has changed, so that nothing was merged.
    fn merge(&self, pull: &PullRequest, onto: Oid, proof: &Proof) -> Flow<Option<Outcome>> {
        let claim = self.claim;
        let engine = claim.engine;
        let policy = claim.survey.policy();
        let (wanted, rule, by) = match self.warrant {
            Warrant::Rule(_) => {
                (policy.config.merge.method, Some(policy.config.merge.when.as_str().into()), engine.machine())
            }
            Warrant::Person(request) => (request.method, None, request.by.clone()),
        };
        let new = engine.new_merge(pull, &claim.summary(), wanted, (&onto, &proof.merged))?;
        let record = Merge {
            pr: pull.number,
            head: pull.head.clone(),
            base: pull.base.clone(),
            onto,
            method: new.method.as_str().into(),
            rule,
            by,
            approvers: merge::approvals(pull, &policy).iter().map(|approval| approval.author.name.clone()).collect(),
            checks: Some(proof.checks.clone()),
            evidence: proof.evidence.clone(),
        };
        claim.record_provisional(Provisional { entry: Event::Merging(record.into()), undo: Event::MergeAbandoned });
        claim.heartbeat(&[])?;
        // Each is a write, which shows that the lease is still ours.
        self.turn.heartbeat(&[])?;
        let outcome = engine.ports.forge.merge(claim.held.confirm()?, pull, &new);
        match &outcome {
            Ok(MergeOutcome::Changed | MergeOutcome::Refused(_)) => claim.undo_provisional(),
            Err(error) if !error.is_transient() => claim.undo_provisional(),
            _ => claim.keep_provisional(),
        }
        Ok(match outcome? {
            MergeOutcome::Changed => None,
            MergeOutcome::Refused(cause) => {
                Some(self.refuse(format!("{}{}", wording::FORGE_REFUSED, one_line(&cause, 400)), None))
            }
            MergeOutcome::Queued => {
                claim.held.record(Event::Enqueued { key: merge::attempt_key(pull, &policy) });
                Some(Outcome::Enqueued(pull.number))
            }
            MergeOutcome::Merged => {
                if let Err(Stop::Error(error)) = self.check_base() {
                    engine.warn(Some(claim.id()), &format!("its base was not checked after the merge: {error}"));
                }
                Some(Outcome::Merged(pull.number))
            }
        })
    }

    /// Nobody watches a merge by rule, so the base is checked at once. The next merge would ask for that result anyway.
    fn check_base(&self) -> Flow<()> {
        let claim = self.claim;
        let ports = &claim.engine.ports;
        if !matches!(self.warrant, Warrant::Rule(_)) || claim.engine.config().checks.is_empty() {
            return Ok(());
        }
        ports.store.sync()?;
        ports.forge.refresh(&[self.pull.number])?;
        if let Some(merged) = ports.forge.snapshot(self.pull.number)? {
            record_landing(claim, &merged)?;
            claim.heartbeat(&[])?;
        }
        base::confirm_red(claim, &claim.real_base_tip()?, None).map(drop)
    }
}

impl Engine {
    /// `merged` is the merge of `pull` onto `onto`, whose tree the base must get.
    fn new_merge(
        &self,
        pull: &PullRequest,
        summary: &LedgerSummary,
        wanted: MergeMethod,
        (onto, merged): (&Oid, &Oid),
    ) -> Result<NewMerge> {
        let workspace = &self.ports.workspace;
        let mut foreign: Vec<_> = summary.stack.forks.iter().map(|(_, fork)| fork).collect();
        foreign.retain(|fork| workspace.is_ancestor(fork, &pull.head) && !workspace.is_ancestor(fork, onto));
        let replayed = if wanted == MergeMethod::Rebase { workspace.replay(onto, &pull.head)? } else { None };
        let rebases_faithfully = replayed.is_some_and(|commits| {
            let is_own = |commit: &Oid| !foreign.iter().any(|fork| workspace.is_ancestor(commit, fork));
            let ends_as_verified = |tree| workspace.changed_paths(tree, merged).is_ok_and(|paths| paths.is_empty());
            commits.iter().all(|commit| is_own(&commit.original))
                && commits.last().is_some_and(|last| ends_as_verified(&last.tree))
        });
        let (method, why) =
            merge::method(wanted, History { has_foreign_commits: !foreign.is_empty(), rebases_faithfully });
        if let Some(why) = why {
            self.warn(None, &format!("pull request #{} is squashed, because {why}", pull.number));
        }
        let message = if method == MergeMethod::Squash { wording::squash_message(&pull.body) } else { String::new() };
        Ok(NewMerge { method, onto: onto.clone(), message })
    }
}

fn keeps_changing(pull: &PullRequest) -> Error {
    let message = format!(
        "pull request {} was not merged, because it or its base keeps changing, or the forge is still checking it",
        pull.name()
    );
    Error::new(ErrorKind::Transient, message).hint("Nothing is lost. Try again.")
}
