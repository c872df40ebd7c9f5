//! The `Agent` port on the real CLIs, under the real guard.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shiftwork_adapters::Surroundings;
use shiftwork_adapters::agent::{Agents, run_logs};
use shiftwork_adapters::process::GuardedRunner;
use shiftwork_core::Config;
use shiftwork_core::config::{AgentKind, Span};
use shiftwork_core::job::Job;
use shiftwork_core::ports::{Agent, AgentEnd, AgentEvent, AgentOutcome, AgentRequest, Launch, Unwatched};
use shiftwork_git::{Git, Repo};
use shiftwork_lease::{ItemId, LeaseId};
use shiftwork_testkit::model::{Model, Step, TOKENS_PER_REPLY};
use shiftwork_testkit::server::{Fault, Reply};
use tempfile::TempDir;

use super::{for_both, offline};

for_both!(
    a_ceiling_stops_the_run_and_the_next_pays_only_for_itself,
    a_lost_conversation_is_replaced_in_the_same_run,
    a_reading_job_has_its_own_model_and_stays_out_of_the_conversation,
    refusals_are_told_apart_and_what_was_spent_before_counts,
);

struct Bench {
    dir: TempDir,
    model: Model,
    repo: Repo,
    around: Surroundings,
    request: AgentRequest,
    token_ceiling: u64,
}

impl Bench {
    fn new(kind: AgentKind) -> Self {
        let (dir, model) = (tempfile::tempdir().unwrap(), Model::start());
        let [home, tmp, project] = ["home", "tmp", "project"].map(|name| dir.path().join(name));
        fs::create_dir(&tmp).unwrap();
        Git::new(dir.path(), ["init", "-q", "project"]).run().unwrap();
        let repo = Repo::discover(&project).unwrap();
        let mut around = Surroundings::new(Config::default(), repo.state_dir());
        (around.config.agent.kind, around.config.agent.timeout) = (Some(kind), Span(Duration::from_secs(120)));
        around.variables = model.connect(&home);
        around.variables.insert("PATH".into(), std::env::var("PATH").unwrap());
        around
            .variables
            .extend([("HOME", home), ("TMPDIR", tmp)].map(|(name, path)| (name.into(), path.display().to_string())));
        let request = AgentRequest {
            job: Job::Implement,
            item: ItemId::new("T-1").unwrap(),
            life: LeaseId::new("life"),
            run: 1,
            prompt: "The first prompt.".into(),
            place: Launch { dir: project, ..Launch::default() },
            resume: true,
            max_usd: 5.0,
        };
        Self { dir, model, repo, around, request, token_ceiling: u64::MAX }
    }

    fn run(&mut self, steps: impl IntoIterator<Item = Step>) -> AgentOutcome {
        self.model.will(steps);
        let runner = GuardedRunner::new(env!("CARGO_BIN_EXE_shiftwork").into(), &self.around);
        let mut on_event = |event| !matches!(event, AgentEvent::Spent(usage) if usage.tokens > self.token_ceiling);
        let outcome = Agents::new(&self.around, self.repo.clone(), Arc::new(runner)).run(
            &self.request,
            &Unwatched,
            &mut on_event,
        );
        println!("{}", fs::read_to_string(run_logs(&self.repo, &self.request.item).pop().unwrap()).unwrap());
        self.request.prompt = "A later prompt.".into();
        outcome.unwrap()
    }

    fn remembers(&self) -> bool {
        self.model.last_request().contains("The first prompt.")
    }
}

fn answer() -> Value {
    json!({"status": "done", "summary": "Done.", "question": null, "needs_person": false, "commit_message": null, "title": null})
}

#[track_caller]
fn assert_answered(outcome: &AgentOutcome, replies: u64) {
    assert!(
        matches!(&outcome.end, AgentEnd::Finished { answer: Some(given), .. } if *given == answer()),
        "{outcome:?}"
    );
    assert_eq!(outcome.usage.tokens, replies * TOKENS_PER_REPLY);
}

fn a_ceiling_stops_the_run_and_the_next_pays_only_for_itself(kind: AgentKind) {
    let mut bench = Bench::new(kind);
    bench.token_ceiling = TOKENS_PER_REPLY;
    let stopped = bench.run(vec![Step::run("sleep 0.5"); 200]);
    let replies = bench.model.server.count("POST /v1/*") as u64;
    assert_eq!(stopped.end, AgentEnd::Stopped);
    assert!(replies < 200 && (2..=replies).contains(&(stopped.usage.tokens / TOKENS_PER_REPLY)), "{stopped:?}");
    assert_eq!(stopped.usage.usd > 0.0, kind == AgentKind::Claude);

    bench.token_ceiling = u64::MAX;
    assert_answered(&bench.run([Step::run("git status && touch written"), Step::Answer(answer())]), 2);
    assert!(bench.remembers() && bench.request.place.dir.join("written").exists());
}

fn a_lost_conversation_is_replaced_in_the_same_run(kind: AgentKind) {
    let mut bench = Bench::new(kind);
    assert_answered(&bench.run([Step::Answer(answer())]), 1);
    let home = bench.dir.path().join("home");
    fs::remove_dir_all(&home).unwrap();
    bench.model.connect(&home);
    assert_answered(&bench.run([Step::Answer(answer())]), 1);
    assert!(!bench.remembers());
}

fn a_reading_job_has_its_own_model_and_stays_out_of_the_conversation(kind: AgentKind) {
    let mut bench = Bench::new(kind);
    let args = if kind == AgentKind::Claude { ["--allowedTools", "WebFetch"] } else { ["-s", "read-only"] };
    let own = bench.around.config.agent.jobs.entry(Job::SelfReview).or_default();
    (own.model, own.args) = (Some("careful-model".into()), Some(args.map(String::from).into()));
    bench.run([Step::Answer(answer())]);

    bench.request.job = Job::SelfReview;
    let findings = json!({"findings": ["A finding."]});
    let end = bench.run([Step::run("touch written"), Step::Answer(findings.clone())]).end;
    assert!(matches!(&end, AgentEnd::Finished { answer: Some(given), .. } if *given == findings), "{end:?}");
    assert!(bench.model.last_request().contains("careful-model") && !bench.remembers());
    assert_eq!(bench.request.place.dir.join("written").exists(), kind == AgentKind::Claude);

    bench.request.job = Job::Implement;
    assert_answered(&bench.run([Step::Answer(answer())]), 1);
    assert!(bench.remembers() && !bench.model.last_request().contains("A finding."));
}

fn refusals_are_told_apart_and_what_was_spent_before_counts(kind: AgentKind) {
    let refused = |fault: Fault| {
        let mut bench = Bench::new(kind);
        bench.model.server.inject_when(|request| request.body.contains("first-step"), usize::MAX, fault);
        let outcome = bench.run([Step::run("echo first-step")]);
        assert_eq!(outcome.usage.tokens, TOKENS_PER_REPLY, "{outcome:?}");
        outcome.end
    };
    let status = |status| Fault::Reply(Reply::json(status, json!({"error": {"type": "error", "message": "No."}})));
    assert!(matches!(refused(status(401)), AgentEnd::LoginFailed(_)));
    assert!(matches!(refused(status(503)), AgentEnd::Unavailable(_)));
    assert!(matches!(refused(status(400)), AgentEnd::Failed(_)));
}

#[test]
#[ignore = "interop: needs SHIFTWORK_AGENT_BIN, a folder with the pinned CLIs"]
fn claudes_dollar_cap_holds_for_each_run_of_a_conversation() {
    offline(|| {
        let mut bench = Bench::new(AgentKind::Claude);
        let price = bench.run([vec![Step::run("true"); 4], vec![Step::Answer(answer())]].concat()).usage.usd / 5.0;
        bench.request.max_usd = 2.5 * price;
        let capped = bench.run(vec![Step::run("true"); 20]);
        assert_eq!((capped.end, capped.usage.tokens), (AgentEnd::OverBudget, 3 * TOKENS_PER_REPLY));
        assert!(bench.remembers() && (capped.usage.usd - 3.0 * price).abs() < 1e-9);
    });
}

#[test]
#[ignore = "interop: needs SHIFTWORK_AGENT_BIN, a folder with the pinned CLIs"]
fn a_connection_that_claude_loses_is_no_failed_attempt() {
    offline(|| {
        let mut bench = Bench::new(AgentKind::Claude);
        bench.model.server.inject("POST /v1/messages", usize::MAX, Fault::Drop);
        assert!(matches!(bench.run([]).end, AgentEnd::Unavailable(_)));
    });
}
