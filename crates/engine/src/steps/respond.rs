//! One round of review: feedback, failed checks and conflicts.

use shiftwork_core::job::{Job, WorkAnswer};
use shiftwork_core::prompt::{self, Context, Data};
use shiftwork_core::pull::{Feedback, FeedbackKind, PullRequest};
use shiftwork_core::rules::review::{self, Assessment, PrVerdict};
use shiftwork_core::rules::{Policy, Respond, Start};
use shiftwork_core::text::{fingerprint, tail, without_closing_keywords};
use shiftwork_core::{Error, Marker, Result, wording};
use shiftwork_lease::ledger::{Finished, Round};
use shiftwork_lease::{ClaimRequest, Phase, PrNumber};

use super::Outcome;
use super::attempts::Task;
use crate::claim::{Claim, ClaimOptions, Flow, LockedItem, Setback};

const LOG_BYTES: usize = 8 << 10;
/// Past this many failed checks, the rest are named without their logs.
const LOGS: usize = 10;

impl LockedItem<'_> {
    pub(crate) fn worktree_missing(&self) -> Error {
        let task = &self.judged.facts.id;
        Error::not_mine(
            Marker::WorktreeMissing { task: task.clone() },
            format!("the branch of {task} is gone, and this clone has no worktree of it"),
        )
        .hint(format!("Restore the branch, or start again with `{} --fresh`.", wording::command("retry", task)))
    }

    pub(super) fn respond(&self, respond: &Respond, job: Option<Job>) -> Result<Outcome> {
        let facts = &self.judged.facts;
        let pull = facts.pull.clone().flatten().ok_or_else(|| Error::not_found(wording::PULL_GONE))?;
        if facts.branch.is_none() && !self.tree.exists() {
            return Err(self.worktree_missing());
        }
        let start = respond.start.or_else(|| facts.summary()?.retried.then_some(Start::Freed));
        // A round in which the agent sees the item's text has passed the trust gate with it.
        let start = start.or(job.map(|_| Start::Feedback));
        let request = ClaimRequest { base: Some(pull.base.clone()), ..ClaimRequest::new(Phase::Responding) };
        self.hold(ClaimOptions { start, job, ..ClaimOptions::new(request) }, |claim| {
            claim.announce()?;
            if claim.summary().finished.is_none() {
                claim.answer(&pull)?;
            }
            claim.reply(pull.number)
        })
    }
}

struct Answer<'a> {
    state: &'a Assessment,
    feedback: Vec<Data>,
    failures: Vec<Data>,
}

impl Task for Answer<'_> {
    const JOB: Job = Job::Respond;

    fn brief(&self, context: &mut Context) {
        (context.feedback, context.failures) = (self.feedback.clone(), self.failures.clone());
    }

    fn key(&self) -> String {
        self.state.key.clone()
    }

    fn accept(&self, claim: &Claim<'_>, answer: &WorkAnswer) -> Flow<Result<Finished, Setback>> {
        let head = claim.tree.head()?;
        let changed = !claim.tree.is_clean()? || claim.branch_tip().as_ref() != Some(&head);
        let said = answer.summary.as_deref().filter(|summary| !summary.trim().is_empty());
        let summary = claim.tidy(said.unwrap_or(wording::round_summary(changed)));
        let mut round = self.state.round(answer, &summary);
        round.replies.iter_mut().for_each(|reply| reply.text = without_closing_keywords(&claim.tidy(&reply.text)));
        Ok(Ok(Finished { head, title: wording::round_title(self.state.verdict).into(), summary, round: Some(round) }))
    }
}

impl Claim<'_> {
    fn answer(&self, pull: &PullRequest) -> Flow<()> {
        let (forge, policy) = (&self.engine.ports.forge, self.survey.policy());
        let state = review::assess(pull, &self.summary(), &policy);
        if state.verdict == PrVerdict::Clean && self.remote_checkpoint().is_none() {
            return Ok(());
        }
        self.enter()?;
        self.set_up()?;
        let mut conflicts = self.branch_tip().map_or(Ok(vec![]), |tip| self.catch_up(&tip, "the remote's branch"))?;
        if conflicts.is_empty() && (pull.conflicts || pull.behind) {
            conflicts = self.catch_up(&self.base_tip()?, &pull.base)?;
        }
        if conflicts.is_empty() && state.feedback.is_empty() && state.failures.is_empty() && self.tree.is_clean()? {
            let head = self.tree.head()?;
            // If there was nothing to merge, that is the one attempt which this conflict gets.
            let stuck = pull.conflicts && head == pull.head;
            let round = stuck.then(|| Round { key: state.key.clone(), bots_only: false, replies: vec![] });
            conflicts = self.publish(Finished { head, title: String::new(), summary: String::new(), round })?;
            if conflicts.is_empty() {
                return Ok(());
            }
        }
        let failures = state.failures.iter().enumerate().map(|(at, check)| {
            let log = if at < LOGS { forge.check_log(pull, check) } else { Ok(String::new()) };
            let log = log.unwrap_or_else(|error| format!("Its log cannot be read: {}", error.message));
            prompt::verbatim(
                &format!("check {} {}", check.name, check.url.as_deref().unwrap_or_default()),
                &tail(&log, LOG_BYTES),
            )
        });
        let feedback = state.feedback.iter().map(|piece| quote(piece, pull, &policy)).collect();
        self.produce(&Answer { state: &state, feedback, failures: failures.collect() }, conflicts)
    }

    /// Feedback is handled only once its answer is out.
    fn reply(&self, number: PrNumber) -> Flow<Outcome> {
        let forge = &self.engine.ports.forge;
        forge.refresh(&[number])?;
        let pull = forge.snapshot(number)?.ok_or_else(|| Error::not_found(wording::PULL_GONE))?;
        let round = self.summary().finished.and_then(|finished| Some((finished.round?, finished.head)));
        let mut handled = vec![];
        if let Some((round, head)) = &round {
            for reply in &round.replies {
                let tag = fingerprint([&round.key, head.as_str(), &reply.to.join(" ")]);
                if !pull.feedback.iter().any(|said| review::reply_tag(&said.body) == Some(&tag)) {
                    let to = pull.feedback.iter().find(|piece| reply.to.last() == Some(&piece.id));
                    forge.reply(self.held.confirm()?, number, to, &review::tagged_reply(&reply.text, &tag))?;
                }
                handled.extend(reply.to.iter().cloned());
            }
        }
        let asked_by_person = !handled.is_empty() && round.is_some_and(|(round, _)| !round.bots_only);
        self.hand_to_reviewers(&pull, handled)?;
        if asked_by_person {
            self.engine.notify("review", Some(self.id()), &wording::awaits_review(&pull), None);
        }
        Ok(Outcome::Responded(number))
    }
}

/// One piece of feedback, after whatever trusted people and Shiftwork said earlier in its thread.
fn quote(piece: &Feedback, pull: &PullRequest, policy: &Policy<'_>) -> Data {
    let earlier = pull.feedback.iter().take_while(|other| other.id != piece.id);
    let heard = |other: &&Feedback| other.author.is_us || review::counts(other, policy);
    let thread = earlier.filter(|other| other.thread.is_some() && other.thread == piece.thread).filter(heard);
    let mut text: String =
        thread.map(|other| format!("Earlier, from {}: {}\n\n", other.author.name, other.body)).collect();
    text.push_str(if piece.body.trim().is_empty() { wording::BARE_REQUEST } else { &piece.body });
    let place = match (&piece.path, piece.line) {
        (Some(path), Some(line)) => format!(" on {path}:{line}"),
        (Some(path), None) => format!(" on {path}"),
        (None, _) => String::new(),
    };
    let kind = if piece.kind == FeedbackKind::ChangesRequested { "request for changes" } else { "comment" };
    prompt::data(&format!("id {}: {kind} by {}{place}", piece.id, piece.author.name), &text)
}
