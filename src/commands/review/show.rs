//! Pull requests as text and as JSON.

use std::collections::HashMap;

use serde_json::{Value, json};
use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::rules::review::without_reply_tag;
use shiftwork_core::wording;
use shiftwork_lease::evidence::Evidence;
use shiftwork_lease::footer::Footer;

use crate::ui::{Output, explain, view};

pub fn summary(pull: &PullRequest) -> Value {
    json!({
        "number": pull.number,
        "item": Footer::find(&pull.body).map(|footer| footer.task),
        "state": pull.state,
        "title": pull.title,
        "body": pull.body,
        "branch": pull.branch,
        "base": pull.base,
        "head": pull.head,
        "conflicts": pull.conflicts,
    })
}

fn with_evidence(pull: &PullRequest, evidence: Option<&Evidence>) -> Value {
    let mut json = summary(pull);
    json["evidence"] = json!(evidence.map(|evidence| view::evidence(evidence, evidence.commit != pull.head)));
    json
}

fn state(pull: &PullRequest) -> String {
    let remarks = [(pull.conflicts, ", conflicts"), (pull.failed_checks().next().is_some(), ", checks fail")];
    let remarks = remarks.into_iter().filter(|(holds, _)| *holds && pull.state == PullState::Open);
    remarks.fold(pull.state.as_str().to_owned(), |state, (_, remark)| state + remark)
}

pub fn list(pulls: Vec<PullRequest>, all: bool, evidence_of: &dyn Fn(&PullRequest) -> Option<Box<Evidence>>) -> Output {
    let mut shown: Vec<_> = pulls.iter().filter(|pull| all || pull.state == PullState::Open).collect();
    shown.sort_by_key(|pull| pull.state != PullState::Open);
    let open = Vec::from_iter(pulls.iter().filter(|pull| pull.state == PullState::Open));
    let by_branch = HashMap::<_, _>::from_iter(open.iter().map(|pull| (&pull.branch, pull)));
    let parent = |pull: &PullRequest| by_branch.get(&pull.base).filter(|_| pull.state == PullState::Open);
    let row = |pull: &&PullRequest| {
        [
            pull.number.to_string(),
            Footer::find(&pull.body).map(|footer| footer.task.to_string()).unwrap_or_default(),
            state(pull) + &parent(pull).map(|parent| format!(", on #{}", parent.number)).unwrap_or_default(),
            pull.title.clone(),
            evidence_of(pull).map(|it| view::evidence_line(&it, it.commit != pull.head)).unwrap_or_default(),
        ]
    };
    let table = if shown.is_empty() {
        "No pull request is open.".into()
    } else {
        view::table(["#", "ITEM", "STATE", "TITLE", "EVIDENCE"], shown.iter().map(row))
    };
    let rest = (shown.len() < pulls.len())
        .then(|| format!("--all also shows {} merged or closed.", pulls.len() - shown.len()));
    let entries = pulls.iter().map(|pull| with_evidence(pull, evidence_of(pull).as_deref()));
    Output::lines([table].into_iter().chain(rest), json!({"reviews": entries.collect::<Vec<_>>()}))
}

pub fn show(pull: &PullRequest, evidence: Option<&Evidence>, diff: String) -> Output {
    // The ledger's copy is the one that nobody can have edited.
    let footer = Footer::find(&pull.body).map(|footer| footer.to_string()).unwrap_or_default();
    let description =
        wording::without_stack(pull.body.trim_end().strip_suffix(&footer).unwrap_or(&pull.body).trim_end());
    let body = evidence.map_or_else(
        || description.clone(),
        |evidence| {
            format!(
                "{}\n\nIts description, which Shiftwork has not checked:\n\n{}",
                explain::whole_evidence(evidence, &pull.head),
                wording::without_evidence(&description)
            )
        },
    );
    let mut lines = vec![format!(
        "#{} {}\n{}: {} into {}\n{}\n{}\n",
        pull.number,
        pull.title,
        state(pull),
        pull.branch,
        pull.base,
        wording::stack_of(&pull.body).map(|place| format!("stack: {place}\n")).unwrap_or_default(),
        body
    )];
    lines.extend(
        pull.checks
            .iter()
            .map(|check| format!("check {}: {}\n", check.name, format!("{:?}", check.state).to_lowercase())),
    );
    let mut comments = vec![];
    for said in &pull.feedback {
        let verb = view::feedback_verb(said.kind);
        let place = said
            .path
            .as_ref()
            .map(|path| format!(" on {path}{}", said.line.map(|line| format!(":{line}")).unwrap_or_default()));
        let body = without_reply_tag(&said.body);
        lines.push(format!(
            "{} {verb}{} at {}:\n  {}\n",
            said.author.name,
            place.unwrap_or_default(),
            view::local_time(said.at),
            view::indented(body, 2)
        ));
        comments.push(json!({"id": said.id, "author": said.author.name, "kind": said.kind, "body": body, "file": said.path, "line": said.line, "at": said.at}));
    }
    let mut json = with_evidence(pull, evidence);
    json["checks"] = pull.checks.iter().map(|check| json!({"name": check.name, "state": check.state})).collect();
    json["comments"] = json!(comments);
    json["diff"] = json!(diff);
    Output::lines(lines.into_iter().chain([diff]), json)
}
