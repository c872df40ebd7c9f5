//! The loop that `implement` and `respond` share: agent, checks, commit, push, and back to the agent on a setback.

use shiftwork_core::job::{Job, ReviewAnswer, Status, WorkAnswer};
use shiftwork_core::prompt::{self, Context};
use shiftwork_core::rules::limits;
use shiftwork_core::text::{fingerprint, one_line};
use shiftwork_core::{Result, wording};
use shiftwork_lease::Event;
use shiftwork_lease::ledger::{Block, Cause, Finished, RunOutcome};

use crate::claim::{Claim, Flow, Report, Setback, Stop};

/// What is particular to a job that changes the code.
pub(super) trait Task {
    const JOB: Job;

    fn brief(&self, context: &mut Context);

    /// Differs for tasks that ask for different things of one item.
    fn key(&self) -> String {
        String::new()
    }

    /// Looks at the agent's work before the checks do, and says what would be recorded of it.
    fn accept(&self, claim: &Claim<'_>, answer: &WorkAnswer) -> Flow<Result<Finished, Setback>>;

    /// Called once the work is committed. Findings send it back to the agent, without counting as a failure.
    fn polish(&self, _tenure: &Claim<'_>, _finished: &Finished) -> Flow<Vec<String>> {
        Ok(vec![])
    }
}

/// Why there is another attempt.
enum Again {
    Failed(Setback),
    Findings(Vec<String>),
    Conflicts(Vec<String>),
}

/// Leaves the attempt with a setback, as `?` would with an error.
macro_rules! or_again {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(setback) => return Ok(Some(Again::Failed(setback))),
        }
    };
}

impl Claim<'_> {
    /// Ends with the work on the remote's branch and [`Finished`] in the ledger.
    pub(super) fn produce(&self, task: &impl Task, mut conflicts: Vec<String>) -> Flow<()> {
        let mut setback = None;
        loop {
            let again = self.attempt(task, std::mem::take(&mut conflicts), setback.take());
            if !matches!(again, Err(Stop::Halt(_) | Stop::Error(_))) {
                self.engine.ports.workspace.cache(&self.memo_key(), "");
            }
            match again? {
                None => return Ok(()),
                Some(Again::Failed(failure)) => {
                    self.fail(&failure)?;
                    setback = Some(failure.text());
                }
                Some(Again::Findings(findings)) => setback = Some(wording::findings(&findings)),
                Some(Again::Conflicts(files)) => conflicts = files,
            }
        }
    }

    fn memo_key(&self) -> String {
        format!("answer {}", self.held.subject())
    }

    /// Names the work in the worktree together with all that it was asked to do.
    fn state_of_work(&self, task: &impl Task) -> Result<String> {
        let (life, answers) = (self.held.lease().lease_id.to_string(), self.summary().answers.len().to_string());
        Ok(fingerprint([life, answers, self.item()?.revision.clone(), task.key(), self.tree.diff(&self.base_tip()?)?]))
    }

    /// Runs the agent, unless this clone's last run finished this very work and only what follows it was cut short.
    fn work_on<T: Task>(&self, task: &T, brief: impl FnOnce(&mut Context)) -> Flow<Result<WorkAnswer, Setback>> {
        let workspace = &self.engine.ports.workspace;
        let memo = workspace
            .cached(&self.memo_key())
            .and_then(|memo| serde_json::from_str::<(String, WorkAnswer)>(&memo).ok());
        if let Some((state, answer)) = memo
            && state == self.state_of_work(task)?
        {
            return Ok(Ok(answer));
        }
        let answer = self.ask::<WorkAnswer>(T::JOB, self.tree.place(), brief)?;
        if !self.tree.exists() {
            self.enter()?;
            self.set_up()?;
            return Ok(Err(Setback::new("the worktree was deleted, and has been rebuilt from what was saved")));
        }
        if let Ok(answer) = &answer {
            workspace.cache(&self.memo_key(), &serde_json::json!([self.state_of_work(task)?, answer]).to_string());
        }
        Ok(answer)
    }

    pub(super) fn set_up(&self) -> Flow<()> {
        while let Err(failure) = self.judge_run("the setup hook", self.tree.set_up(self)?)? {
            self.fail(&failure)?;
        }
        Ok(())
    }

    fn attempt<T: Task>(&self, task: &T, mut conflicts: Vec<String>, setback: Option<String>) -> Flow<Option<Again>> {
        if conflicts.is_empty() {
            conflicts = self.tree.conflicts()?;
        }
        let answer = or_again!(self.work_on(task, |context| {
            task.brief(context);
            context.conflicts = (!conflicts.is_empty()).then(|| prompt::verbatim("git", &conflicts.join("\n")));
            context.setback = setback.map(|setback| prompt::verbatim("Shiftwork", &setback)).or(context.setback.take());
        })?);
        if answer.status == Status::Blocked {
            let cause = if answer.needs_person == Some(true) { Cause::Question } else { Cause::Ambiguity };
            let said = [&answer.question, &answer.summary].into_iter().flatten().find(|text| !text.trim().is_empty());
            return Err(Stop::Block(Block::new(cause, said.map_or(wording::NO_QUESTION, String::as_str))));
        }
        let strays = [
            ("conflict markers are left", self.tree.conflicts()?),
            (wording::NESTED_REPOSITORIES, self.tree.nested_repositories()?),
        ];
        if let Some((what, paths)) = strays.into_iter().find(|(_, paths)| !paths.is_empty()) {
            return Ok(Some(Again::Failed(Setback { what: what.into(), output: paths.join("\n") })));
        }
        let finished = or_again!(task.accept(self, &answer)?);
        // An answer in words alone changes nothing that a check could judge.
        let unchanged = self.tree.is_clean()? && self.branch_tip() == Some(self.tree.head()?) && T::JOB == Job::Respond;
        for check in self.engine.config().checks.iter().filter(|_| !unchanged) {
            self.stage(&format!("check: {}", one_line(check, 100)));
            or_again!(self.judge_run(&format!("the check `{check}`"), self.tree.check(check, self)?)?);
        }
        let message = answer.commit_message.as_deref().filter(|message| !message.trim().is_empty());
        or_again!(self.commit(&wording::commit_message(self.item()?, &self.tidy(message.unwrap_or(&finished.title))))?);
        let findings = task.polish(self, &finished)?;
        if !findings.is_empty() {
            return Ok(Some(Again::Findings(findings)));
        }
        let conflicts = self.publish(finished)?;
        Ok((!conflicts.is_empty()).then_some(Again::Conflicts(conflicts)))
    }

    /// A fresh run compares the change with the task, once. It never costs the item its pull request.
    pub(super) fn self_review(&self) -> Flow<Vec<String>> {
        let (config, summary) = (self.engine.config(), self.summary());
        let affordable = summary.counted_runs().count() + 2 <= config.limits.runs_per_item as usize
            && limits::exhausted(&summary, &config.limits, true).is_none();
        if !config.review.self_review || summary.findings.is_some() || !affordable {
            return Ok(vec![]);
        }
        let diff = self.tree.diff(&self.base_tip()?)?;
        let brief = |context: &mut Context| context.diff = Some(prompt::verbatim("git diff", &diff));
        let findings = match self.ask_in_scratch::<ReviewAnswer>(Job::SelfReview, Some(self.tree.head()?), brief) {
            Ok(Ok(answer)) => {
                answer.findings.iter().map(|finding| self.tidy(finding)).filter(|text| !text.is_empty()).collect()
            }
            Ok(Err(_)) | Err(Stop::Block(_) | Stop::Hold(_)) => {
                self.engine.warn(Some(self.id()), "the self-review gave no answer, so the work goes on without it");
                vec![]
            }
            Err(stop) => return Err(stop),
        };
        self.held.record(Event::SelfReviewed { findings: findings.clone() });
        Ok(findings)
    }
}

impl Report for WorkAnswer {
    fn report(&mut self, said: &str) -> (RunOutcome, String) {
        let summary = self.summary.get_or_insert_with(|| said.into()).clone();
        (if self.status == Status::Blocked { RunOutcome::Asked } else { RunOutcome::Done }, summary)
    }
}

impl Report for ReviewAnswer {
    fn report(&mut self, _: &str) -> (RunOutcome, String) {
        (RunOutcome::Done, self.findings.join("\n"))
    }
}
