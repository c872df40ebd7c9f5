//! Asking an agent's CLI about itself, with no call to a model.

use std::time::Duration;

use shiftwork_core::config::{AgentChoice, AgentKind};
use shiftwork_core::job::Job;
use shiftwork_core::ports::{AgentEnd, Ended, Exit, Launch, LineKind, Unwatched};
use shiftwork_core::sandbox::Confinement;
use shiftwork_core::text::{one_line, roughly, tail};
use shiftwork_core::{Error, Result, wording};
use shiftwork_exec::InputPipe;
use tempfile::TempDir;

use super::acp::Acp;
use super::acp::profile::Profile;
use super::dialect::{Dialect, ParsedLine};
use super::registry::{Protocol, protocol};
use super::{Account, Agents, setup};

const PATIENCE: Duration = Duration::from_secs(30);
const ANY_LOGIN_ADVICE: &str = "Log in to it. Then name its key in agent.pass_env or its login file in sandbox.read, \
    and its vendor in sandbox.hosts.";

impl Agents {
    /// `None` for an agent of kind `command` or `acp`.
    pub fn account(&self, choice: &AgentChoice) -> Option<Account> {
        Some(setup::of(&self.cx, choice)?.account())
    }

    /// Checks that the CLI starts where it will work, and finds its login there. Returns who pays.
    pub fn check_login(&self, name: Option<&str>, job: Job) -> Result<Option<String>> {
        let choice = self.choose(name, job)?;
        if let Protocol::Acp(profile) = protocol(choice.kind) {
            return self.check_session(&choice, profile).map(Some);
        }
        let Some(setup) = setup::of(&self.cx, &choice) else { return Ok(None) };
        let account = setup.account();
        let question = if account.is_stored { setup.login_status() } else { &["--version"] };
        let (passed, said) = self.ask(&choice, question)?;
        let program = &choice.command[0];
        if passed && (account.is_stored || account.payer.is_some()) {
            return Ok(Some(account.payer.unwrap_or_else(|| format!("the account that `{program}` is logged in to"))));
        }
        Err(match account.payer {
            None => Error::misconfigured(format!("`{program}` has no login"))
                .hint(account.choice.map_or(setup.login_advice().into(), |choice| choice + ".")),
            Some(_) => Error::misconfigured(format!("`{program} {}` fails: {said}", question.join(" ")))
                .hint(setup.login_advice()),
        })
    }

    /// An agent that speaks ACP checks its login and the model when it opens a session. Returns who pays.
    fn check_session(&self, choice: &AgentChoice, profile: &'static Profile) -> Result<String> {
        let program = &choice.command[0];
        let setup = setup::of(&self.cx, choice);
        let advice = setup.as_ref().map_or(ANY_LOGIN_ADVICE, |setup| setup.login_advice());
        let (_folder, mut launch) = self.scratch_launch(choice)?;
        let is_confined = launch.confinement(&self.cx.config).is_some();
        let payer = match setup.as_ref().map(|setup| setup.account().payer) {
            Some(Some(payer)) => payer,
            // Outside the sandbox it may find a login that Shiftwork cannot see, such as in a keyring.
            Some(None) if is_confined => {
                return Err(Error::misconfigured(format!("`{program}` has no login")).hint(advice));
            }
            _ => format!("the account that `{program}` uses"),
        };
        let mut acp = Acp::without_turn(choice, profile, &launch.dir);
        launch.argv.extend(acp.command_line(choice, &setup.map_or(vec![], |setup| setup.arguments(is_confined))));
        let mut input = InputPipe::new()?;
        launch.stdin = Some(input.path());
        acp.outgoing().into_iter().for_each(|line| input.send(line));
        let mut said = String::new();
        let ended = self.runner.run(&launch, &Unwatched, &mut |stream, line| {
            let parsed = acp.read(stream, line);
            acp.outgoing().into_iter().for_each(|line| input.send(line));
            match parsed {
                ParsedLine::Event(LineKind::Finished, _) => {
                    input.close();
                    return LineKind::Finished;
                }
                ParsedLine::Output(_) => said = tail(&format!("{said} {}", self.cx.secrets.redact(line)), 400),
                _ => {}
            }
            LineKind::Progress
        })?;
        if let Some(error) = acp.misconfiguration() {
            return Err(error);
        }
        let (cause, hint) = match acp.end(ended.exit, said.trim()) {
            AgentEnd::Finished { .. } => return Ok(payer),
            AgentEnd::LoginFailed(cause) => (cause, advice),
            _ if matches!(ended.exit, Exit::TimedOut(_)) => {
                (format!("it gave no answer in {}.{said}", roughly(PATIENCE)), "Check that its command speaks ACP.")
            }
            AgentEnd::Failed(cause) | AgentEnd::Unavailable(cause) | AgentEnd::UsageLimit { detail: cause, .. } => {
                (cause, "Start that command yourself, to see what it lacks.")
            }
            AgentEnd::OverBudget | AgentEnd::Stopped => ("it was stopped".into(), "Run this again."),
        };
        let cause = one_line(&self.cx.secrets.redact(&cause), 600) + &self.remedy(&ended);
        Err(Error::misconfigured(format!("`{program}` opens no session: {cause}")).hint(hint))
    }

    /// Without our sandbox Codex uses its own. Where that cannot start, each command fails and the run is still paid for.
    pub(crate) fn check_own_sandbox(&self, choice: &AgentChoice) -> Result<()> {
        let is_off =
            choice.args.iter().any(|arg| arg.contains("danger-full-access") || arg.contains("dangerously-bypass"));
        if choice.kind != AgentKind::Codex
            || is_off
            || self.cx.config.sandbox.confines(&choice.wrapper)
            || self.codex_works.get().is_some()
        {
            return Ok(());
        }
        let (passed, said) = self.ask(choice, &["sandbox", "--", "true"])?;
        // Any other failure may be that of a version without this command.
        if !passed
            && ["bwrap", "bubblewrap", "namespace", "landlock", "seccomp"]
                .iter()
                .any(|word| said.to_lowercase().contains(word))
        {
            return Err(Error::misconfigured(format!("Codex's own sandbox cannot start here: {said}")).hint(
                "Use Shiftwork's, with sandbox.mode = \"auto\" and no agent.wrapper. Or, inside a wrapper of your own, set \
                 agent.args = [\"-s\", \"danger-full-access\"].",
            ));
        }
        let _ = self.codex_works.set(());
        Ok(())
    }

    /// Whether it passed, and the end of what it said.
    fn ask(&self, choice: &AgentChoice, arguments: &[&str]) -> Result<(bool, String)> {
        let (_folder, mut launch) = self.scratch_launch(choice)?;
        launch.argv.extend(arguments.iter().map(|word| (*word).to_owned()));
        let mut said = String::new();
        let ended = self.runner.run(&launch, &Unwatched, &mut |_, line| {
            said = tail(&format!("{said} {}", self.cx.secrets.redact(line)), 400);
            LineKind::Progress
        })?;
        Ok((ended.exit == Exit::Code(0), one_line(&said, 400) + &self.remedy(&ended)))
    }

    /// On a line of its own, if the sandbox refused something.
    fn remedy(&self, ended: &Ended) -> String {
        wording::refused_with_remedy(&ended.refusals, &self.cx.config)
            .map_or(String::new(), |remedy| format!("\n{remedy}"))
    }

    /// The CLI with its login and no arguments, in a folder that must be kept until it has ended.
    fn scratch_launch(&self, choice: &AgentChoice) -> Result<(TempDir, Launch)> {
        let state_dir = self.repo.state_dir();
        std::fs::create_dir_all(&state_dir).map_err(Error::io(&state_dir))?;
        let folder = tempfile::tempdir_in(&state_dir).map_err(Error::io(&state_dir))?;
        let confinement = Confinement {
            checkout: self.repo.root().into(),
            home: folder.path().join("home"),
            write: vec![folder.path().into()],
            ..Confinement::default()
        };
        let mut launch = Launch {
            argv: choice.command.clone(),
            wrapper: choice.wrapper.clone(),
            dir: if choice.wrapper.is_empty() { folder.path() } else { self.repo.root() }.into(),
            env: vec![("SHIFTWORK_ROOT".into(), self.repo.root().to_string_lossy().into())],
            confinement: Some(confinement),
            timeout: PATIENCE,
            ..Launch::default()
        };
        self.give_login(choice, &mut launch)?;
        Ok((folder, launch))
    }
}
