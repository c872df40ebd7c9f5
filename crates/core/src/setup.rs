//! What a tracker needs before Shiftwork can use it: labels to create, or states to map to roles.

use crate::item::{Label, Stage, State};
use crate::prd::PrdNames;
use crate::role::{Done, PRODUCTION, RoleNames, same_name};

/// The label that opts an item in, where people work in the same states.
pub const OPT_IN_LABEL: &str = "shiftwork";

fn label(name: &str, colour: &str, description: &str) -> Label {
    Label { name: name.into(), colour: colour.into(), description: description.into() }
}

pub fn opt_in_label(name: &str) -> Label {
    label(name, "5319E7", "Shiftwork may work on this")
}

pub fn build_labels(names: &RoleNames) -> Vec<Label> {
    let mut labels = vec![
        label(&names.ready, "FBCA04", "Ready for an agent to build"),
        label(&names.claimed, "0E8A16", "Being built, or in review"),
        label(&names.blocked, "D93F0B", "Waits for a blocker or an answer"),
    ];
    labels.extend(names.review.iter().map(|name| label(name, "5319E7", "Its pull request awaits review")));
    labels.extend(names.done.names().into_iter().map(|name| match names.done.is_terminal(name) {
        true => label(name, "0E8A16", "Merged to production"),
        false => label(name, "1D76DB", "Merged, and not yet in production"),
    }));
    labels
}

pub fn prd_labels(names: &PrdNames) -> Vec<Label> {
    vec![
        label(&names.draft, "C5DEF5", "A PRD that is being written"),
        label(&names.ready, "FBCA04", "A PRD that is ready to become tickets"),
        label(&names.in_review, "5319E7", "A PRD that is being checked"),
        label(&names.blocked, "D93F0B", "A PRD with open questions"),
        label(&names.ticketed, "0E8A16", "A PRD whose tickets are written"),
        label(&names.shipped, "1D76DB", "A PRD whose tickets are all done"),
        label(&names.verified, "0E8A16", "A PRD that a person has checked in production"),
    ]
}

/// A workflow's own states for the roles.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct WorkflowProposal {
    /// Keys under `workflow`, each with a state.
    pub found: Vec<(String, String)>,
    /// Required roles that no state fits.
    pub missing: Vec<&'static str>,
}

/// A name in `current` that the workflow has is kept. The others are guessed from names and stages.
pub fn propose(states: &[State], current: &RoleNames) -> WorkflowProposal {
    let named = |name: &str| states.iter().find(|state| same_name(&state.name, name));
    let with_word = |words: &[&str], stages: &[Stage]| {
        let fitting = || states.iter().filter(|state| stages.contains(&state.stage));
        words.iter().find_map(|word| fitting().find(|state| state.name.to_lowercase().contains(word)))
    };
    let open = [Stage::Backlog, Stage::ToDo, Stage::Started];
    let blocked = named(&current.blocked).or_else(|| with_word(&["block", "hold", "waiting", "imped"], &open));
    let review = current.review.as_deref().and_then(named).or_else(|| with_word(&["review"], &[Stage::Started]));
    let first = |stage| states.iter().find(|state| state.stage == stage && ![blocked, review].contains(&Some(*state)));
    let ready = named(&current.ready)
        .or_else(|| with_word(&["ready", "selected", "to do", "todo"], &open[..2]))
        .or_else(|| first(Stage::ToDo));
    let claimed = named(&current.claimed)
        .or_else(|| with_word(&["progress", "doing"], &[Stage::Started]))
        .or_else(|| first(Stage::Started));
    let done = current
        .done
        .of(PRODUCTION)
        .and_then(named)
        .or_else(|| with_word(&["done"], &[Stage::Completed]))
        .or_else(|| first(Stage::Completed));
    let staged = matches!(current.done, Done::ByEnvironment(_));
    let mut proposal = WorkflowProposal::default();
    for (role, state) in
        [("ready", ready), ("claimed", claimed), ("review", review), ("blocked", blocked), ("done", done)]
    {
        let key = if role == "done" && staged { format!("done.{PRODUCTION}") } else { role.into() };
        match state {
            Some(state) => proposal.found.push((key, state.name.clone())),
            None if role == "review" => {}
            None => proposal.missing.push(role),
        }
    }
    proposal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stock_workflow_is_mapped_and_its_gap_is_named() {
        let states = [
            ("Backlog", Stage::ToDo),
            ("Selected for Development", Stage::ToDo),
            ("In Review", Stage::Started),
            ("Building", Stage::Started),
            ("Shipped", Stage::Completed),
        ];
        let states = states.map(|(name, stage)| State { name: name.into(), stage });
        let proposal = propose(&states, &crate::config::JiraConfig::default().workflow);
        let found: Vec<_> = proposal.found.iter().map(|(role, state)| format!("{role}={state}")).collect();
        assert_eq!(
            found,
            ["ready=Selected for Development", "claimed=Building", "review=In Review", "done.production=Shipped"]
        );
        assert_eq!(proposal.missing, ["blocked"]);
    }
}
