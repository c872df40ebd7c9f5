//! A home folder with a repository in it, and an agent that talks to a scripted model.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shiftwork_agents::Agents;
use shiftwork_core::Config;
use shiftwork_core::config::{AgentKind, Span};
use shiftwork_core::job::Job;
use shiftwork_core::ports::AdapterContext;
use shiftwork_core::ports::{Agent, AgentEnd, AgentEvent, AgentOutcome, AgentRequest, Launch, Unwatched};
use shiftwork_exec::GuardedRunner;
use shiftwork_exec::logs::run_logs;
use shiftwork_git::{Git, Repo};
use shiftwork_lease::{ItemId, LeaseId};
use shiftwork_testkit::model::{Model, Step, TOKENS_PER_REPLY};
use tempfile::TempDir;

pub struct Fixture {
    _dir: TempDir,
    pub home: PathBuf,
    pub model: Model,
    pub repo: Repo,
    pub cx: AdapterContext,
    pub request: AgentRequest,
    pub token_ceiling: u64,
}

impl Fixture {
    pub fn new(kind: AgentKind) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let model = Model::start();
        let [home, tmp, project] = ["home", "tmp", "home/project"].map(|name| dir.path().join(name));
        fs::create_dir(&tmp).unwrap();
        Git::new(dir.path(), ["init", "-q", "-b", "main", "home/project"]).run().unwrap();
        let repo = Repo::discover(&project).unwrap();
        let mut cx =
            AdapterContext::new(Config::default(), repo.state_dir(), std::sync::Arc::new(shiftwork_exec::SystemClock));
        cx.config.agent.kind = Some(kind);
        cx.config.agent.timeout = Span(Duration::from_secs(120));
        cx.variables = model.connect(&home);
        cx.variables.insert("PATH".into(), std::env::var("PATH").unwrap());
        cx.variables
            .extend([("HOME", &home), ("TMPDIR", &tmp)].map(|(name, path)| (name.into(), path.display().to_string())));
        let request = AgentRequest {
            agent: None,
            job: Job::Implement,
            item: ItemId::new("T-1").unwrap(),
            life: LeaseId::new("life"),
            run: 1,
            prompt: "The first prompt.".into(),
            images: vec![],
            place: Launch { dir: project, ..Launch::default() },
            resume: true,
            max_usd: 5.0,
        };
        Self { _dir: dir, home, model, repo, cx, request, token_ceiling: u64::MAX }
    }

    pub fn runner(&self) -> Arc<GuardedRunner> {
        Arc::new(GuardedRunner::new(env!("CARGO_BIN_EXE_shiftwork").into(), &self.cx))
    }

    pub fn run(&mut self, steps: impl IntoIterator<Item = Step>) -> AgentOutcome {
        self.model.will(steps);
        let mut on_event = |event| !matches!(event, AgentEvent::Spent(usage) if usage.tokens > self.token_ceiling);
        let outcome =
            Agents::new(&self.cx, self.repo.clone(), self.runner()).run(&self.request, &Unwatched, &mut on_event);
        println!("{}", fs::read_to_string(run_logs(&self.repo, &self.request.item).pop().unwrap()).unwrap());
        self.request.prompt = "A later prompt.".into();
        outcome.unwrap()
    }

    pub fn remembers(&self) -> bool {
        self.model.last_request().contains("The first prompt.")
    }
}

pub fn answer() -> Value {
    json!({"status": "done", "summary": "Done.", "question": null, "needs_person": false, "commit_message": null, "title": null, "description": null, "flag_reason": null})
}

#[track_caller]
pub fn assert_answered(outcome: &AgentOutcome, replies: u64) {
    assert!(
        matches!(&outcome.end, AgentEnd::Finished { answer: Some(given), .. } if *given == answer()),
        "{outcome:?}"
    );
    assert_eq!(outcome.usage.tokens, replies * TOKENS_PER_REPLY);
}
