//! The checks that a model's plan must pass before any of it is written. Each fault is a sentence for the model.

use std::collections::HashSet;
use std::sync::LazyLock;

use shiftwork_lease::ledger::Ticket;

use super::{Draft, Kind, Plan, Question};
use crate::item::NewItem;
use crate::pattern::Regex;
use crate::role::{RoleNames, same_name};
use crate::rules::scope::{self, Repos};
use crate::text::one_line;
use crate::wording;

pub const MAX_TICKETS: usize = 60;
const MAX_REQUIREMENTS: usize = 200;
const MAX_QUESTIONS: usize = 20;
const MAX_SUMMARY_CHARS: usize = 100;
const MAX_BODY_BYTES: usize = 20_000;

static CRITERION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?is)\bgiven\b.*\w.*\bwhen\b.*\w.*\bthen\b.*\w").unwrap());
static KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[A-Za-z0-9][A-Za-z0-9._-]{0,79}$").unwrap());

/// What a plan is checked against.
#[derive(Debug, Clone, Copy)]
pub struct PlanContext<'a> {
    /// The same on every machine, and for no other PRD.
    pub identity: &'a str,
    pub location: &'a str,
    /// The PRD's title and text.
    pub text: &'a str,
    /// The trusted comments and answers, which may add links.
    pub discussion: &'a str,
    /// Tickets from earlier plans, which stay as they are.
    pub existing: &'a [Ticket],
    pub repos: &'a Repos,
    pub names: &'a RoleNames,
    /// Only a person may put one of these on a ticket.
    pub hold_labels: &'a [String],
    /// What every ticket gets, so that intake takes it.
    pub opt_in: &'a NewItem,
}

/// Letters and digits only, so that a quotation may differ in markup, case and line breaks.
fn bare(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

pub(super) fn summary_fault(summary: &str) -> Option<&'static str> {
    let fits =
        !is_blank(summary) && !summary.trim().contains('\n') && summary.trim().chars().count() <= MAX_SUMMARY_CHARS;
    (!fits).then_some("needs a summary or title of one line and at most 100 characters")
}

pub(super) fn criteria_fault(criteria: &[String]) -> Option<&'static str> {
    (criteria.is_empty() || !criteria.iter().all(|criterion| CRITERION.is_match(criterion)))
        .then_some("needs acceptance criteria, each in the form Given …, when …, then …")
}

pub(super) fn key_fault(key: &str) -> Option<&'static str> {
    (!KEY.is_match(key)).then_some("needs a key of at most 80 letters, digits and hyphens")
}

impl PlanContext<'_> {
    fn lost_anchors<'q>(&self, anchors: impl Iterator<Item = &'q Option<String>>) -> Vec<String> {
        let text = bare(self.text);
        let lost = anchors.flatten().filter(|anchor| !text.contains(&bare(anchor)));
        lost.map(|anchor| {
            format!("the anchor `{}` is not in the PRD: copy a passage exactly, or give null", one_line(anchor, 120))
        })
        .collect()
    }

    pub fn question_faults(&self, questions: &[Question]) -> Vec<String> {
        if questions.len() > MAX_QUESTIONS {
            return vec![format!("there are {} questions: ask the {MAX_QUESTIONS} that matter most", questions.len())];
        }
        let malformed = questions.iter().filter(|question| {
            is_blank(&question.unclear)
                || !(1..=3).contains(&question.options.len())
                || question.options.iter().any(|option| is_blank(option))
        });
        let faults = malformed.map(|question| {
            format!(
                "the question `{}` needs what is unclear, and one to three options",
                one_line(&question.unclear, 80)
            )
        });
        faults.chain(self.lost_anchors(questions.iter().map(|question| &question.prd_anchor))).collect()
    }

    /// A plan with questions is not written, so only they are checked.
    pub fn faults(&self, plan: &Plan) -> Vec<String> {
        if !plan.questions.is_empty() {
            return self.question_faults(&plan.questions);
        } else if plan.tickets.len() > MAX_TICKETS || plan.requirements.len() > MAX_REQUIREMENTS {
            return vec![format!(
                "a plan has at most {MAX_TICKETS} tickets and {MAX_REQUIREMENTS} requirements: make larger tickets, or ask the author to split the PRD"
            )];
        } else if plan.requirements.is_empty() || !plan.tickets.iter().any(|draft| draft.kind.is_leaf()) {
            return vec!["a plan needs requirements and at least one Task, Bug or Spike, or else questions".into()];
        }
        let mut faults = self.lost_anchors(plan.requirements.iter().map(|requirement| &requirement.prd_anchor));
        let mut keys = HashSet::new();
        let ordered = plan.in_writing_order();
        for draft in &plan.tickets {
            let mut own = if self.is_written(&draft.key) { vec![] } else { self.draft_faults(draft, plan) };
            if !keys.insert(&draft.key) {
                own.push("shares its key with another".into());
            }
            own.extend(
                (!ordered.iter().any(|placed| placed.key == draft.key))
                    .then(|| "is on, or waits for, a cycle of parents or blockers".into()),
            );
            faults.extend(own.into_iter().map(|fault| format!("the ticket `{}` {fault}", one_line(&draft.key, 80))));
        }
        let is_met =
            |id: &String| plan.tickets.iter().any(|draft| draft.kind.is_leaf() && draft.requirements.contains(id));
        let unmet = plan.requirements.iter().filter(|requirement| !is_met(&requirement.id));
        faults.extend(
            unmet.map(|requirement| format!("no leaf meets the requirement `{}`", one_line(&requirement.id, 80))),
        );
        faults
    }

    pub fn is_written(&self, key: &str) -> bool {
        self.existing.iter().any(|ticket| ticket.key == key)
    }

    /// The type of the ticket with this key, written or planned.
    pub fn kind_of<'k>(&'k self, key: &str, plan: &Plan) -> Option<&'k str> {
        let written = self.existing.iter().find(|ticket| ticket.key == key).map(|ticket| ticket.kind.as_str());
        written.or_else(|| Some(plan.tickets.iter().find(|draft| draft.key == key)?.kind.as_str()))
    }

    fn draft_faults(&self, draft: &Draft, plan: &Plan) -> Vec<String> {
        let is_container = |kind: &str| matches!(kind, "Epic" | "Story");
        let fitting_parent = match (draft.kind, draft.parent.as_ref().map(|key| self.kind_of(key, plan))) {
            (_, None) => true,
            (Kind::Epic, _) | (_, Some(None)) => false,
            (Kind::Story, Some(Some(kind))) => kind == "Epic",
            (_, Some(Some(kind))) => is_container(kind),
        };
        let leaf = draft.kind.is_leaf();
        let is_leaf_key = |key: &String| self.kind_of(key, plan).is_some_and(|kind| !is_container(kind));
        let is_ours = |label: &String| {
            self.names.all().iter().any(|role| same_name(role, label))
                || self.hold_labels.iter().any(|hold| same_name(hold, label))
                || ["repo:", "prd-"].iter().any(|prefix| label.to_lowercase().starts_with(prefix))
        };
        let rules = [
            (
                ![&draft.context, &draft.approach, &draft.out_of_scope].iter().any(|text| is_blank(text)),
                "needs a context, an approach and what is out of scope",
            ),
            (
                draft.kind != Kind::Bug || draft.steps.iter().any(|step| !is_blank(step)),
                "is a Bug, and needs the steps that reproduce it",
            ),
            (
                draft.kind != Kind::Spike || !is_blank(draft.question.as_deref().unwrap_or_default()),
                "is a Spike, and needs its question",
            ),
            (
                fitting_parent,
                "needs a fitting parent: none for an Epic, an Epic for a Story, and either of those for a leaf",
            ),
            (
                leaf || plan.tickets.iter().any(|child| child.parent.as_ref() == Some(&draft.key)),
                "is a container with no children",
            ),
            (leaf || draft.blocked_by.is_empty(), "is a container, and only leaves have blockers"),
            (draft.blocked_by.iter().all(is_leaf_key), "is blocked by a key that is not that of a leaf"),
            (
                draft.requirements.iter().all(|id| plan.requirements.iter().any(|known| known.id == *id)),
                "names a requirement that is not listed",
            ),
            (
                !draft.labels.iter().any(|label| is_blank(label) || is_ours(label)),
                "has a label that is empty, or that stands for a role or a repository",
            ),
            (
                draft.links.iter().all(|link| self.text.contains(link.trim()) || self.discussion.contains(link.trim())),
                "has a link that is not in the PRD",
            ),
            (wording::ticket_body(draft, self.location).len() <= MAX_BODY_BYTES, "is longer than 20,000 bytes"),
        ];
        let broken = rules.into_iter().filter(|(holds, _)| !holds).map(|(_, fault)| fault);
        let shapes = [key_fault(&draft.key), summary_fault(&draft.summary), criteria_fault(&draft.acceptance_criteria)];
        let mut faults: Vec<String> = shapes.into_iter().flatten().chain(broken).map(String::from).collect();
        if leaf && self.repo_of(draft).is_none() {
            faults.push(format!("needs one repository, out of: {}", self.repos.known.join(", ")));
        }
        let twin = self
            .existing
            .iter()
            .find(|ticket| same_name(&ticket.title, &draft.summary) && ticket.kind == draft.kind.as_str());
        faults.extend(twin.map(|twin| {
            format!("has the summary of the existing ticket `{}`: use that key, or say how it differs", twin.key)
        }));
        faults
    }

    fn repo_of(&self, draft: &Draft) -> Option<&str> {
        match draft.repo.as_deref().filter(|repo| !is_blank(repo)) {
            Some(repo) => self.repos.find(repo),
            None => (self.repos.known.len() == 1).then_some(&self.repos.ours),
        }
    }

    /// The ticket as a draft, without its parent and blockers.
    pub fn new_item(&self, draft: &Draft) -> NewItem {
        let needs_repo = draft.kind.is_leaf() && self.repos.known.len() > 1;
        let repo = if needs_repo { self.repo_of(draft) } else { None };
        NewItem {
            key: Some(draft.tracker_key(self.identity)),
            title: draft.summary.trim().into(),
            body: wording::ticket_body(draft, self.location),
            kind: Some(draft.kind.as_str().into()),
            labels: draft.labels.iter().chain(&self.opt_in.labels).cloned().chain(repo.map(scope::label)).collect(),
            ..self.opt_in.clone()
        }
    }
}
