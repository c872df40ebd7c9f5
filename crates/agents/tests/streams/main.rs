//! The agents against replayed output. `tests/cli` runs them as real processes.

mod acp;
mod claude;
mod codex;
mod command;
mod fuzz;
mod interop;
mod record;

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use shiftwork_agents::Agents;
use shiftwork_core::config::AgentKind;
use shiftwork_core::job::Job;
use shiftwork_core::ports::AdapterContext;
use shiftwork_core::ports::{
    Agent, AgentEnd, AgentEvent, AgentOutcome, AgentRequest, Ended, Exit, Launch, LineKind, Runner, Stream, Unwatched,
    Watch,
};
use shiftwork_core::{Config, Result};
use shiftwork_git::{Git, Repo};
use shiftwork_lease::{ItemId, LeaseId};
use tempfile::TempDir;

const SESSION: &str = "0b9f3c1e-5d47-4a8e-9c21-7e6f0a4d2b53";
/// A take that stalls for this long really waits.
const SILENCE: Duration = Duration::from_secs(60);

/// What one launch does.
#[derive(Clone)]
struct Take {
    lines: Vec<String>,
    result: Option<String>,
    exit: Exit,
}

fn take<T: ToString>(lines: impl IntoIterator<Item = T>, exit: Exit) -> Take {
    Take { lines: lines.into_iter().map(|line| line.to_string()).collect(), result: None, exit }
}

#[derive(Default)]
struct Replay {
    takes: Mutex<VecDeque<Take>>,
    launches: Mutex<Vec<Launch>>,
    flows: Mutex<Vec<LineKind>>,
}

impl Runner for Replay {
    fn run(
        &self,
        launch: &Launch,
        watch: &dyn Watch,
        on_line: &mut dyn FnMut(Stream, &str) -> LineKind,
    ) -> Result<Ended> {
        self.launches.lock().push(launch.clone());
        let take = self.takes.lock().pop_front().expect("one launch too many");
        if let Some(result) = take.result {
            fs::write(variable(launch, "SHIFTWORK_RESULT"), result).unwrap();
        }
        let flows: Vec<_> = take.lines.iter().map(|line| on_line(Stream::Out, line)).collect();
        let began = Instant::now();
        while matches!(take.exit, Exit::Stalled(limit) if limit == SILENCE && began.elapsed() < limit) {
            if watch.should_stop() {
                return Ok(Exit::Stopped.into());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        let exit = if flows.contains(&LineKind::Stop) { Exit::Stopped } else { take.exit };
        *self.flows.lock() = flows;
        Ok(exit.into())
    }

    fn preflight(&self, _: &[String]) -> Result<()> {
        Ok(())
    }

    fn confining_script(&self, _: &Launch) -> Result<Option<String>> {
        Ok(None)
    }
}

fn variable(launch: &Launch, name: &str) -> PathBuf {
    launch.env.iter().find(|(key, _)| key == name).expect(name).1.clone().into()
}

struct Bench {
    dir: TempDir,
    repo: Repo,
    cx: AdapterContext,
    request: AgentRequest,
    replay: Arc<Replay>,
    token_ceiling: u64,
    events: Vec<AgentEvent>,
}

impl Bench {
    fn new(kind: AgentKind) -> Self {
        let dir = tempfile::tempdir().unwrap();
        Git::new(dir.path(), ["init", "-q"]).run().unwrap();
        let repo = Repo::discover(dir.path()).unwrap();
        let mut config = Config::default();
        (config.agent.kind, config.agent.command) = (Some(kind), vec!["my-agent".into()]);
        let request = AgentRequest {
            agent: None,
            job: Job::Implement,
            item: ItemId::new("T-1").unwrap(),
            life: LeaseId::new("first-life"),
            run: 1,
            prompt: "Say hello.".into(),
            images: vec![],
            place: Launch { dir: dir.path().join("worktree"), ..Launch::default() },
            resume: true,
            max_usd: 2.5,
        };
        let cx = AdapterContext::new(config, repo.state_dir(), std::sync::Arc::new(shiftwork_exec::SystemClock));
        Self { dir, repo, cx, request, replay: Arc::default(), token_ceiling: u64::MAX, events: vec![] }
    }

    fn agents(&self) -> Agents {
        Agents::new(&self.cx, self.repo.clone(), self.replay.clone())
    }

    fn run(&mut self, take: Take) -> AgentOutcome {
        self.try_run(take).unwrap()
    }

    fn try_run(&mut self, take: Take) -> Result<AgentOutcome> {
        self.replay.takes.lock().push_back(take);
        self.events.clear();
        let agents = self.agents();
        let mut on_event = |event: AgentEvent| {
            self.events.push(event.clone());
            !matches!(event, AgentEvent::Spent(usage) if usage.tokens > self.token_ceiling)
        };
        agents.run(&self.request, &Unwatched, &mut on_event)
    }

    fn launch(&self) -> Launch {
        self.replay.launches.lock().last().unwrap().clone()
    }

    fn resumed(&self) -> bool {
        self.launch().argv.iter().any(|word| word.contains(SESSION))
    }

    fn spent(&self) -> Vec<u64> {
        let tokens = |event: &AgentEvent| if let AgentEvent::Spent(usage) = event { Some(usage.tokens) } else { None };
        self.events.iter().filter_map(tokens).collect()
    }
}

fn kind_of(end: &AgentEnd) -> &'static str {
    match end {
        AgentEnd::Finished { answer: Some(_), .. } => "answered",
        AgentEnd::Finished { answer: None, .. } => "finished",
        AgentEnd::Failed(_) => "failed",
        AgentEnd::OverBudget => "over-budget",
        AgentEnd::UsageLimit { until: Some(_), .. } => "limit-until",
        AgentEnd::UsageLimit { until: None, .. } => "limit",
        AgentEnd::Unavailable(_) => "unavailable",
        AgentEnd::LoginFailed(_) => "login",
        AgentEnd::Stopped => "stopped",
    }
}

#[track_caller]
fn assert_fails_with(outcome: AgentOutcome, words: &str) {
    assert!(matches!(&outcome.end, AgentEnd::Failed(cause) if cause.contains(words)), "{outcome:?}");
}
