//! Coding agents: Claude Code, Codex, those that speak ACP, and any program that follows the `command` contract.

mod acp;
mod claude;
mod codex;
mod command;
mod conversation;
mod dialect;
mod price;
mod probe;
mod record;
mod registry;
mod result_file;
mod rollout;
mod session;
mod setup;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use shiftwork_core::config::{AgentChoice, AgentKind};
use shiftwork_core::job::Job;
use shiftwork_core::ports::{Agent, AgentEnd, AgentEvent, AgentOutcome, AgentRequest, Launch, Runner, Watch};
use shiftwork_core::{Error, Result};
use shiftwork_git::Repo;

use conversation::Conversation;
use dialect::{Call, Dialect};
use record::Record;
use registry::Protocol;
pub use registry::{speaks_acp, usage_reports};
use session::SessionFile;
pub use setup::Account;
use shiftwork_core::ports::AdapterContext;

const NOT_RESUMED: &str = "The earlier conversation cannot be resumed. Starting a new one.";

pub struct Agents {
    cx: AdapterContext,
    repo: Repo,
    runner: Arc<dyn Runner>,
    /// Codex's own sandbox has been seen to start.
    codex_works: OnceLock<()>,
}

impl Agents {
    pub fn new(cx: &AdapterContext, repo: Repo, runner: Arc<dyn Runner>) -> Self {
        Self { cx: cx.clone(), repo, runner, codex_works: OnceLock::new() }
    }

    fn choose(&self, name: Option<&str>, job: Job) -> Result<AgentChoice> {
        let mut choice = self.cx.config.agent_for(name, job);
        let table = table(&choice);
        let kind = choice.kind.as_str();
        let program = choice.command.first_mut().ok_or_else(|| {
            Error::misconfigured(format!("the agent for `{job}` is of kind `{kind}`, and has no command"))
                .hint(format!("Set `{table}.command` in shiftwork.toml, such as [\"my-agent\"]."))
        })?;
        // A task branch must not choose the program that works on it.
        if is_relative_path(program) {
            *program = self.repo.root().join(&program).to_string_lossy().into();
        }
        Ok(choice)
    }

    fn find(&self, program: &str, setting: &str) -> Result<()> {
        which::which_in(program, self.cx.variables.get("PATH"), self.repo.root()).map(drop).map_err(|_| {
            Error::misconfigured(format!("cannot find the program `{program}`, or it is not executable"))
                .hint(format!("Install it and put it on PATH, or change `{setting}` in shiftwork.toml."))
        })
    }

    fn give_login(&self, choice: &AgentChoice, launch: &mut Launch) -> Result<()> {
        // The runner knows only the lists of `[agent]`.
        if let Some(own) = choice.name.as_ref().and_then(|name| self.cx.config.agents.get(name)) {
            launch.keep_env.extend(own.pass_env.iter().cloned());
            launch.drop_env.extend(own.withhold_env.iter().filter(|name| !own.pass_env.contains(name)).cloned());
        }
        setup::of(&self.cx, choice).map_or(Ok(()), |setup| setup::apply(&*setup, &self.cx, choice.kind, launch))
    }

    /// All of a launch but the arguments of its job.
    fn launch(&self, call: &Call, record: &Record) -> Result<Launch> {
        let Call { choice, request, .. } = call;
        let mut launch = Launch {
            argv: choice.command.clone(),
            wrapper: choice.wrapper.clone(),
            stdin: Some(record.prompt_file()),
            timeout: choice.timeout,
            stall: choice.stall,
            interrupt_first: choice.kind == AgentKind::Claude,
            ..request.place.clone()
        };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        launch.env.extend([
            ("SHIFTWORK_JOB".into(), request.job.to_string()),
            ("SHIFTWORK_ITEM".into(), request.item.to_string()),
            ("SHIFTWORK_RUN_DIR".into(), text(call.run_dir)),
            ("SHIFTWORK_SCHEMA".into(), text(&call.schema_file())),
            ("SHIFTWORK_RESULT".into(), text(&call.result_file())),
        ]);
        launch.env.extend(choice.model.clone().map(|model| ("SHIFTWORK_MODEL".into(), model)));
        launch.confinement.iter_mut().for_each(|confinement| confinement.write.push(call.run_dir.into()));
        self.give_login(choice, &mut launch)?;
        Ok(launch)
    }
}

impl Agent for Agents {
    fn preflight(&self, name: Option<&str>, job: Job) -> Result<()> {
        let choice = self.choose(name, job)?;
        match choice.wrapper.first() {
            Some(wrapper) if is_relative_path(wrapper) => {
                Err(Error::misconfigured(format!("the wrapper `{wrapper}` is a path that the agent could rewrite"))
                    .hint("Give `agent.wrapper` an absolute path, or the name of a program on PATH."))
            }
            // The agent's program may exist only inside the wrapper's container.
            Some(wrapper) => self.find(wrapper, &format!("{}.wrapper", table(&choice))),
            None => self.find(&choice.command[0], &format!("{}.command", table(&choice))),
        }?;
        self.runner.preflight(&choice.wrapper)?;
        if self.cx.config.sandbox.confines(&choice.wrapper) {
            setup::of(&self.cx, &choice).map_or(Ok(()), |setup| setup.preflight())?;
        }
        self.check_own_sandbox(&choice)
    }

    fn run(
        &self,
        request: &AgentRequest,
        watch: &dyn Watch,
        on_event: &mut dyn FnMut(AgentEvent) -> bool,
    ) -> Result<AgentOutcome> {
        let choice = self.choose(request.agent.as_deref(), request.job)?;
        let mut record = Record::begin(&self.repo, request, choice.label(), &self.cx)?;
        let sessions = SessionFile::new(&self.repo, request, choice.kind);
        let run_dir = record.run_dir().to_owned();
        let mut call =
            Call { cx: &self.cx, choice: &choice, request, run_dir: &run_dir, resumed: None, settings: vec![] };
        if request.resume {
            call.resumed = sessions.load();
        }
        Repo::write_file(&call.schema_file(), request.job.schema().to_string().as_bytes())?;
        let common = self.launch(&call, &record)?;
        let is_confined = common.confinement(&self.cx.config).is_some();
        let setup = setup::of(&self.cx, &choice);
        call.settings = setup.as_ref().map_or(vec![], |setup| setup.arguments(is_confined));
        let protocol = registry::protocol(choice.kind);
        let prompt = match protocol {
            Protocol::Acp(profile) => record.extend_prompt(&acp::instructions(&call, profile))?,
            _ => String::new(),
        };
        loop {
            let mut dialect: Box<dyn Dialect> = match protocol {
                Protocol::Claude => Box::new(claude::Claude::default()),
                Protocol::Codex => Box::new(codex::Codex::new(&call, &common)),
                Protocol::Command => Box::new(command::Command::new(&call)),
                Protocol::Acp(profile) => Box::new(acp::Acp::new(&call, profile, prompt.clone())),
            };
            let launch = Launch { argv: [common.argv.clone(), dialect.arguments(&call)].concat(), ..common.clone() };
            let conversation = Conversation::new(&mut *dialect, &mut record, &sessions, on_event);
            let outcome = conversation.hold(&*self.runner, &launch, watch, &self.cx.config);
            setup.iter().for_each(|setup| setup::learn_login(&**setup, &self.cx.secrets));
            let outcome = outcome.inspect_err(|error| record.conclude(&error.to_string()))?;

            let failed_at_once = matches!(outcome.end, AgentEnd::Failed(_)) && outcome.usage.tokens == 0;
            if call.resumed.take().is_some() && failed_at_once {
                // The conversation may be what is wrong, so it is not tried again.
                sessions.forget();
                if dialect.session().is_none() {
                    record.say(NOT_RESUMED);
                    continue;
                }
            }
            record.conclude(&record::describe(&outcome));
            return Ok(outcome);
        }
    }
}

/// Where the config has the agent's settings.
fn table(choice: &AgentChoice) -> String {
    choice.name.as_ref().map_or("agent".into(), |name| format!("agents.{name}"))
}

fn is_relative_path(program: &str) -> bool {
    program.contains('/') && Path::new(program).is_relative()
}
