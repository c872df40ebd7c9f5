//! The answers of `research`, `ideate` and `explore`, their checks, and the markers that keep each from being filed twice.

use serde::{Deserialize, Serialize};

use super::Kind;
use super::gates::{criteria_fault, is_blank, key_fault, summary_fault};
use crate::text::one_line;

pub const IDEA_MARKER: &str = "[lisa-project-ideation] idea=";
pub const FINDING_MARKER: &str = "[lisa-exploratory-qa] ";
pub const RESEARCH_MARKER: &str = "[lisa-research] key=";
pub const MAX_LISTED: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Research {
    pub title: String,
    pub context: String,
    pub problem: String,
    pub user_flows: Vec<String>,
    pub acceptance_criteria: Vec<String>,
    pub feasibility: String,
    pub open_questions: Vec<String>,
    pub tooling: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ideas {
    /// Best first.
    pub ideas: Option<Vec<Idea>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Idea {
    pub key: String,
    pub title: String,
    pub benefit: String,
    pub evidence: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct QaFindings {
    pub findings: Option<Vec<QaFinding>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QaFinding {
    pub key: String,
    pub title: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub priority: String,
    pub steps: Vec<String>,
    pub expected: String,
    pub actual: String,
}

impl Research {
    pub fn faults(&self) -> Vec<String> {
        let whole = ![&self.context, &self.problem, &self.feasibility, &self.tooling].iter().any(|text| is_blank(text))
            && !self.user_flows.is_empty();
        let missing = (!whole).then_some("needs a context, a problem, user flows, feasibility and tooling");
        [summary_fault(&self.title), criteria_fault(&self.acceptance_criteria), missing]
            .into_iter()
            .flatten()
            .map(|fault| format!("the PRD {fault}"))
            .collect()
    }
}

impl Ideas {
    pub fn faults(&self) -> Vec<String> {
        list_faults("idea", self.ideas.as_deref(), |idea| {
            (
                &idea.key,
                &idea.title,
                (is_blank(&idea.benefit) || is_blank(&idea.evidence)).then_some("needs its benefit and its evidence"),
            )
        })
    }
}

impl QaFindings {
    pub fn faults(&self) -> Vec<String> {
        list_faults("finding", self.findings.as_deref(), |finding| {
            let whole = !finding.steps.is_empty() && !is_blank(&finding.expected) && !is_blank(&finding.actual);
            let fault = (!whole || !matches!(finding.kind, Kind::Bug | Kind::Task))
                .then_some("must be a Bug or a Task, with steps, what was expected and what happened");
            (&finding.key, &finding.title, fault)
        })
    }
}

/// `parts` gives an entry's key, its title, and any fault of its own.
fn list_faults<T>(
    noun: &str,
    list: Option<&[T]>,
    parts: impl Fn(&T) -> (&String, &String, Option<&'static str>),
) -> Vec<String> {
    let Some(list) = list.filter(|list| list.len() <= MAX_LISTED) else {
        return vec![format!("the answer needs a list of at most {MAX_LISTED} {noun}s, which may be empty")];
    };
    let faults = list.iter().map(parts).flat_map(|(key, title, own)| {
        [key_fault(key), summary_fault(title), own]
            .into_iter()
            .flatten()
            .map(move |fault| format!("the {noun} `{}` {fault}", one_line(key, 80)))
    });
    faults.collect()
}

fn is_key_char(c: char) -> bool {
    c.is_alphanumeric() || "-_".contains(c)
}

/// Whether `text` holds `marker` as a whole, so that the key `login` is not found in `login-page`.
pub fn is_marked(text: &str, marker: &str) -> bool {
    let text = text.replace('\\', "").to_lowercase();
    let marker = marker.to_lowercase();
    let goes_on = |rest: &str| rest.strip_prefix('.').unwrap_or(rest).starts_with(is_key_char);
    text.match_indices(&marker).any(|(at, _)| !(marker.ends_with(is_key_char) && goes_on(&text[at + marker.len()..])))
}

/// The key that follows `marker` in `text`.
pub fn key_after(text: &str, marker: &str) -> Option<String> {
    let text = text.replace('\\', "");
    let key = text.rsplit_once(marker)?.1.split(|c: char| !is_key_char(c) && c != '.').next()?.trim_end_matches('.');
    (!key.is_empty()).then(|| key.to_lowercase())
}
