//! Facts about one item on a hosted tracker, built a line at a time.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use shiftwork_core::item::{Change, Comment, History, Item, Person, Relative};
use shiftwork_core::job::Job;
use shiftwork_core::ports::Capabilities;
use shiftwork_core::pull::{Check, CheckState, Feedback, FeedbackKind, PullRequest, PullState};
use shiftwork_core::role::{Role, RoleNames};
use shiftwork_core::rules::scope::Repos;
use shiftwork_core::rules::{Blockers, Child, Facts, LeaseFacts, Past, Policy, Step, Verdict, decide};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Config, wording};
use shiftwork_lease::ledger::{Block, Cause, Entry, Finished, Round};
use shiftwork_lease::{CloneId, Event, Expiry, Liveness, Oid, Phase, PrNumber, Tip};

pub const EXPIRED: Liveness = Liveness::Expired(Expiry::TimedOut);

pub fn hours_ago(hours: u64) -> Timestamp {
    "2026-06-01T12:00:00Z".parse::<Timestamp>().unwrap() - Duration::from_secs(hours * 3600)
}

/// A whole note, as any machine writes it.
pub const NOTE: &str = "[Shiftwork] Why?\n\n`2026-06-01T00:00:00Z fingerprint=0123456789abcdef`";

pub fn member() -> Person {
    Person::member("colleague")
}

pub fn stranger() -> Person {
    Person { name: "stranger".into(), ..Person::default() }
}

pub fn us() -> Person {
    Person { is_us: true, ..Person::member("worker") }
}

#[derive(Debug, Clone)]
pub struct Case {
    pub facts: Facts,
    pub config: Config,
    pub capabilities: Capabilities,
    pub force: bool,
    pub can_rerun: bool,
}

/// It got `role` 100 hours ago, and nothing has happened since. Shiftwork claims items, and a colleague does the rest.
pub fn item(role: Role) -> Case {
    let by = if role.is_claimed() { us() } else { member() };
    let item = Item {
        updated: Some(hours_ago(100)),
        revision: "first".into(),
        ..Item::new("T-1".parse().unwrap(), "A task", role)
    };
    let history = History { role_change: Some(Change { at: hours_ago(100), by }), ..History::default() };
    let facts = Facts {
        pull: Some(None),
        children: Some(vec![]),
        blockers: Some(Blockers::default()),
        history: Some(history.into()),
        past: Some(Past::None),
        told: Some(vec![]),
        open_pulls: Some(vec![]),
        landing: Some(None),
        parent: Some(None),
        possible_parents: Some(vec![]),
        above: Some(vec![]),
        next_to_land: Some(None),
        ..Facts::new(item.id.clone(), hours_ago(0), Some(item), None)
    };
    let capabilities = Capabilities::hosted(RoleNames::default(), true);
    Case { facts, config: Config::default(), capabilities, force: false, can_rerun: false }
}

impl Case {
    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn item(&mut self) -> &mut Item {
        self.facts.item.as_mut().unwrap()
    }

    pub fn history(&mut self) -> &mut History {
        self.facts.history.as_mut().unwrap()
    }

    pub fn in_files(self) -> Self {
        self.with(|case| {
            case.capabilities =
                Capabilities { roles_are_labels: true, ..Capabilities::files(case.capabilities.names.clone()) }
        })
    }

    pub fn after(self, past: Past) -> Self {
        self.with(|case| case.facts.past = Some(past))
    }

    pub fn lease(mut self, phase: Phase, liveness: Liveness) -> Self {
        let lease = json!({
            "sdlc_version": 1, "lease_kind": "task", "lease_id": "life", "lease_token": "token", "task_id": "T-1",
            "owner": "a", "phase": phase, "claimed_at": hours_ago(50), "expires_at": phase.is_held().then(|| hours_ago(49)),
            "pr_number": matches!(phase, Phase::AwaitingReview | Phase::Responding).then_some(7),
        });
        self.facts.lease = Some(Box::new(LeaseFacts {
            lease: serde_json::from_value(lease).unwrap(),
            liveness,
            summary: LedgerSummary::of(&Default::default()),
        }));
        self.facts.branch = Some(Tip { name: "task/T-1".into(), oid: Oid::new("head"), at: hours_ago(100) });
        self.event(Event::Resumed {
            why: String::new(),
            allowance: false,
            revision: Some("first".into()),
            text: None,
            assignees: vec![],
        })
        .ran("implement")
    }

    pub fn parked(self, phase: Phase) -> Self {
        self.lease(phase, Liveness::Parked)
    }

    pub fn event(mut self, event: Event) -> Self {
        self.facts.lease.as_mut().unwrap().summary.apply(Entry { at: hours_ago(5), event });
        self
    }

    pub fn ran(self, job: &str) -> Self {
        let run = self.facts.summary().unwrap().next_run;
        self.event(Event::RunStarted {
            model: None,
            run,
            job: job.into(),
            agent: "command".into(),
            owner: "a".into(),
            clone: CloneId::new("a"),
        })
    }

    /// Shiftwork blocked it, and has yet to write its note.
    pub fn stopped(self, cause: Cause) -> Self {
        self.parked(Phase::Blocked).event(Event::Blocked(Block::new(cause, "Why?")))
    }

    pub fn pull(mut self, state: PullState, change: impl FnOnce(&mut PullRequest)) -> Self {
        let mut pull = PullRequest {
            number: PrNumber(7),
            url: None,
            title: "A change".into(),
            body: "<!-- sdlc-lease: task=T-1 lease=life -->".into(),
            state,
            author: us(),
            branch: "task/T-1".into(),
            base: "main".into(),
            head: Oid::new("head"),
            conflicts: false,
            behind: false,
            queued: false,
            draft: false,
            needs_approval: false,
            merge_commit: None,
            checks: vec![],
            feedback: vec![],
            created: hours_ago(100),
            updated: hours_ago(100),
        };
        change(&mut pull);
        self.facts.pull = Some(Some(pull.into()));
        self
    }

    pub fn blocker(mut self, role: Result<Role, &str>) -> Self {
        let all = &mut self.facts.blockers.as_mut().unwrap().all;
        all.push(Relative {
            id: format!("B-{}", all.len()).parse().unwrap(),
            role: role.map_err(String::from),
            closed_at: None,
        });
        self
    }

    pub fn child(mut self, role: Role) -> Self {
        let children = self.facts.children.as_mut().unwrap();
        children.push(Child { id: format!("C-{}", children.len()).parse().unwrap(), role: Some(role), ours: true });
        self
    }

    pub fn comment(mut self, author: Person, body: &str, hours: u64) -> Self {
        let comments = &mut self.history().comments;
        comments.push(Comment {
            id: comments.len().to_string(),
            author,
            body: body.into(),
            created: hours_ago(hours),
            edited: None,
        });
        self
    }

    /// Writes the note that is due, as the engine would have `hours` ago.
    pub fn noted(mut self, hours: u64) -> Self {
        let Verdict::Do(Step::Note(draft)) = self.verdict() else { return self };
        let at = hours_ago(hours);
        let text = draft.text(self.config.signature, hours_ago(hours));
        match (self.capabilities.derives_role, &draft.replace) {
            (true, _) => {
                if self.facts.lease.is_none() {
                    self.facts.pull = Some(None);
                    self = self
                        .parked(Phase::Blocked)
                        .with(|case| case.facts.lease.as_mut().unwrap().summary = LedgerSummary::default());
                }
                let event = Event::Noted { fingerprint: draft.fingerprint, text };
                self.with(|case| case.facts.lease.as_mut().unwrap().summary.apply(Entry { at, event }))
            }
            (false, Some(id)) => {
                self.with(|case| case.history().comments[id.parse::<usize>().unwrap()].edited = Some(at))
            }
            (false, None) => self.comment(us(), &text, hours),
        }
    }

    /// Someone gave it its present role `hours` ago.
    pub fn moved(self, by: Person, hours: u64) -> Self {
        self.with(|case| case.history().role_change = Some(Change { at: hours_ago(hours), by }))
    }

    /// Someone changed its text `hours` ago.
    pub fn edited(self, by: Person, hours: u64) -> Self {
        self.with(|case| {
            case.history().edits.push(Change { at: hours_ago(hours), by });
            case.item().revision = "second".into();
        })
    }

    pub fn retried(self, fresh: bool) -> Self {
        self.event(Event::Retried { by: "colleague".into(), fresh, revision: Some("first".into()) })
    }

    pub fn answered(self, researched: bool) -> Self {
        self.event(Event::Answered { by: "colleague".into(), text: "Blue.".into(), researched })
    }

    /// Its work is pushed, in answer to `round` if there is one.
    pub fn finished(self, round: Option<Round>) -> Self {
        self.event(Event::Finished(Finished {
            evidence: None,
            item_title: None,
            head: Oid::new("head"),
            title: "A".into(),
            summary: "B".into(),
            round,
            description: None,
            remarks: vec![],
            heard: vec![],
        }))
    }

    pub fn ledger_summary(&self) -> &LedgerSummary {
        self.facts.summary().unwrap()
    }

    pub fn verdict(&self) -> Verdict {
        self.apply(decide)
    }

    pub fn apply<T>(&self, rule: impl FnOnce(&Facts, &Policy<'_>) -> T) -> T {
        let repos = Repos::new("web", &self.config.repos, &[]);
        let config = &self.config;
        let capabilities = &self.capabilities;
        let force = self.force;
        let quiet = config.review.quiet.0;
        rule(
            &self.facts,
            &Policy {
                config,
                capabilities,
                account: Some("worker"),
                repos: &repos,
                default_branch: "main",
                quiet,
                force,
                can_rerun: self.can_rerun,
                is_forge_hosted: true,
                answers_requests: false,
                by_hand: false,
            },
        )
    }

    /// The step, or else the wait, in a few words.
    pub fn summary(&self) -> String {
        match self.verdict() {
            Verdict::Do(Step::Work { start, .. }) => {
                format!("work {}", format!("{start:?}").split(' ').next().unwrap())
            }
            Verdict::Do(Step::Plan { start, job }) => {
                format!("{} {}", job.map_or("route", Job::as_str), format!("{start:?}").split(' ').next().unwrap())
            }
            Verdict::Do(Step::Respond(respond)) => format!("respond {}", respond.verdict),
            Verdict::Do(Step::Block(block)) => format!("block {:?}", block.cause),
            Verdict::Do(Step::Note(draft)) => if draft.replace.is_some() { "edit note" } else { "note" }.into(),
            Verdict::Do(Step::RollUp { role: Role::Claimed, .. }) => "roll up claimed".into(),
            Verdict::Do(Step::RollUp { role, .. }) => format!("roll up {role}"),
            verdict => wording::explain(&self.facts.id, &verdict, None, self.facts.now).verdict.into(),
        }
    }
}

pub fn feedback(author: Person, hours: u64) -> Feedback {
    let id = "1".into();
    let body = "Please change it.".into();
    Feedback {
        id,
        kind: FeedbackKind::Comment,
        author,
        body,
        path: None,
        line: None,
        thread: None,
        resolved: false,
        commit: None,
        at: hours_ago(hours),
    }
}

/// Of the present commit.
pub fn approval(author: Person) -> Feedback {
    let commit = Some(Oid::new("head"));
    Feedback { id: "approval".into(), kind: FeedbackKind::Approval, body: String::new(), commit, ..feedback(author, 2) }
}

pub fn is_due_an_update(pull: &mut PullRequest) {
    pull.behind = true;
    pull.feedback.push(approval(member()));
}

pub fn red() -> Check {
    Check { id: "1".into(), name: "test".into(), state: CheckState::Failed, required: false, url: None }
}

#[track_caller]
pub fn check<const N: usize>(table: [(&str, Case, &str); N]) {
    let wrong = table.iter().filter(|(_, case, expected)| case.summary() != *expected);
    let wrong: Vec<_> =
        wrong.map(|(name, case, expected)| format!("{name}: `{}`, not `{expected}`", case.summary())).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
