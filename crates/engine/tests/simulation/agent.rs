//! An agent under its guard: it edits and spends step by step, and never acts past its deadline.

use std::time::Duration;

use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::job::Job;
use shiftwork_core::ports::{Agent, AgentEnd, AgentEvent, AgentOutcome, AgentRequest, Watch};
use shiftwork_lease::ledger::Usage;

use crate::aimed::AimedFault;
use crate::obstacles::{Obstacle, POLICY};
use crate::world::{Process, World};

const STEP: Duration = Duration::from_secs(4);
pub const USD_PER_STEP: f64 = 0.25;

/// How agents fare with an item.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Difficulty {
    Easy,
    /// Some runs fail, and some ask.
    Awkward,
    Hopeless,
    /// The agent never stops by itself.
    Endless,
    /// Its pull request never turns green.
    Red,
}

impl Difficulty {
    pub fn pick(world: &mut World) -> Self {
        if world.aimed_fault.is_some_and(AimedFault::needs_questions) {
            return Self::Awkward;
        }
        match world.rng.u8(..20) {
            0 => Self::Hopeless,
            1 => Self::Endless,
            2 => Self::Red,
            3..9 => Self::Awkward,
            _ => Self::Easy,
        }
    }
}

/// Like a model, it invents new keys unless it is shown the tickets that exist.
fn plan(request: &AgentRequest) -> Value {
    let key = |name: &str| {
        let shown =
            request.prompt.split("key ").find_map(|rest| rest.split_once(',').filter(|(key, _)| key.starts_with(name)));
        shown.map_or_else(|| format!("{name}{}-{}", request.life, request.run), |(key, _)| key.into())
    };
    let ticket = |name, kind, parent: Option<String>, blocked_by: &[String]| {
        json!({
            "key": key(name), "type": kind, "parent": parent, "summary": name, "blocked_by": blocked_by,
            "context": "Why.", "approach": "How.", "out_of_scope": "The rest.", "requirements": ["R1"],
            "acceptance_criteria": ["Given invoices, when they are exported, then there is a file"],
        })
    };
    json!({
        "requirements": [{"id": "R1", "text": "Export invoices", "prd_anchor": null}],
        "tickets": [
            ticket("whole-", "Epic", None, &[]),
            ticket("first-", "Task", Some(key("whole-")), &[]),
            ticket("second-", "Task", Some(key("whole-")), &[key("first-")]),
        ],
    })
}

fn ending(world: &mut World, request: &AgentRequest, difficulty: Difficulty) -> AgentEnd {
    let awkward = difficulty == Difficulty::Awkward && world.rng.bool();
    let questions = json!([{"unclear": "Which format?", "options": ["CSV"]}]);
    if difficulty == Difficulty::Hopeless || (awkward && world.rng.bool()) {
        return AgentEnd::Failed(format!("it gave up on {}", request.item));
    }
    let answer = match request.job {
        Job::Plan if awkward => json!({"questions": questions}),
        Job::Plan => plan(request),
        Job::Audit => json!({"gaps": if awkward { questions } else { json!([]) }}),
        Job::Clarify => json!({"settled": world.rng.bool(), "answer": "CSV"}),
        Job::SelfReview => json!({"findings": Vec::from_iter(awkward.then_some("A test is missing."))}),
        _ if awkward => json!({"status": "blocked", "question": "Which format?", "needs_person": world.rng.bool()}),
        _ => json!({"status": "done", "summary": "Done."}),
    };
    AgentEnd::Finished { answer: Some(answer), text: String::new() }
}

impl Agent for Process {
    fn preflight(&self, _: Option<&str>, _: Job) -> Result<()> {
        Ok(())
    }

    fn run(
        &self,
        request: &AgentRequest,
        watch: &dyn Watch,
        on_event: &mut dyn FnMut(AgentEvent) -> bool,
    ) -> Result<AgentOutcome> {
        let mut world = self.world();
        let run = world.check_start(self, request);
        let difficulty = world.items[&request.item].difficulty;
        // An agent that ends by itself would not show whether the stop works.
        let is_endless = world.aim_at_run(request) || difficulty == Difficulty::Endless;
        let mut steps = if is_endless { u32::MAX } else { world.rng.choice([1, 1, 2, 2, 3, 4, 6]).unwrap() };
        let mut end = None;
        if world.strikes(self.machine, "model outages") {
            end = Some(AgentEnd::Unavailable("overloaded".into()));
        }
        drop(world);

        let mut usage = Usage::default();
        while end.is_none() && steps > 0 {
            steps -= 1;
            let step = self.world().up_to(STEP);
            self.simulation.turns.pause(step);
            if watch.should_stop() || self.simulation.turns.now() >= watch.deadline() {
                end = Some(AgentEnd::Stopped);
                break;
            }
            usage = usage + Usage { tokens: 1000, usd: USD_PER_STEP };
            self.world().check_step(self, run, usage.usd);
            if request.job.writes() {
                self.edit_worktree(request);
            }
            if !on_event(AgentEvent::Spent(usage)) {
                end = Some(AgentEnd::Stopped);
            }
        }
        let mut world = self.world();
        world.record.runs[run].ended = Some(world.now);
        Ok(AgentOutcome { end: end.unwrap_or_else(|| ending(&mut world, request, difficulty)), usage })
    }
}

impl Process {
    fn edit_worktree(&self, request: &AgentRequest) {
        let mut world = self.world();
        let edit = world.next();
        let is_told = request.prompt.contains(POLICY);
        if !is_told && world.obstacles.standing == Some(Obstacle::RefusedContent) && world.chance(0.3) {
            world.obstacles.refused_edits.insert(edit);
        }
        let refused = world.obstacles.refused_edits.clone();
        if let Some(tree) = world.machines[self.machine].disk.trees.get_mut(&request.item) {
            tree.files.retain(|edit| !(is_told && refused.contains(edit)));
            tree.files.insert(edit);
            tree.conflicted = false;
            let files = tree.files.clone();
            world.record_agent_edit(&request.item, &files, edit);
        }
    }
}
