//! One repository with its config: what nearly every command opens first.

mod accounts;
mod trial;
mod unpushed;
mod wiring;

use std::path::Path;
use std::sync::Arc;

use shiftwork_adapters::registry::{Adapters, BaseBranch};
use shiftwork_core::config::Layer;
use shiftwork_core::ports::{AdapterContext, Workspace};
use shiftwork_core::text::shell_word;
use shiftwork_core::{Config, Error, Result, remote};
use shiftwork_engine::{Case, Engine};
use shiftwork_exec::GuardedRunner;
use shiftwork_git::{GitStore, GitWorkspace, Remotes, Repo};
use shiftwork_lease::{ItemId, Record, Subject};

use crate::context::{Context, own_binary};
use crate::settings::{self, Settings};

pub use trial::{LEARNING_TIME, Purpose, guess_commands};

/// The bare remote that `init` makes in Shiftwork's own folder, for a repository that has none.
pub const OWN_REMOTE: &str = "remote.git";

fn is_own_remote(url: &str) -> bool {
    Path::new(url).ends_with(Path::new("shiftwork").join(OWN_REMOTE))
}

fn base_branch(config: &Config, workspace: &Arc<GitWorkspace>) -> BaseBranch {
    let configured = config.base.clone();
    let workspace = workspace.clone();
    Arc::new(move || configured.clone().map_or_else(|| workspace.default_branch(), Ok))
}

pub struct Project<'c> {
    context: &'c Context,
    pub repo: Repo,
    pub settings: Settings,
    pub store: Arc<GitStore>,
    pub workspace: Arc<GitWorkspace>,
    cx: AdapterContext,
    pub runner: Arc<GuardedRunner>,
    adapters: Adapters,
    base: BaseBranch,
}

impl<'c> Project<'c> {
    pub fn open(context: &'c Context, arguments: Vec<Layer>) -> Result<Self> {
        let repo = context.repo()?;
        let settings = settings::load(context, &repo, arguments)?;
        let config = settings.loaded.config.clone();
        let authority = config.lease.authority.clone();
        let home = config.lease.home.clone().unwrap_or_else(|| authority.clone());
        let code = settings.code_remote.clone();
        let base = config.upstream.clone().unwrap_or_else(|| code.clone());
        if settings.base_url.is_none() && base != code {
            return Err(Error::misconfigured(format!("this repository has no remote `{base}`"))
                .hint(format!("Run `git remote add {} <address>`, or correct `upstream`.", shell_word(&base))));
        }
        let exists = |remote: &&String| {
            settings::is_address(remote)
                || (**remote == code && settings.code_url.is_some())
                || repo.remote_url(remote).is_some()
        };
        if let Some(missing) = [&code, &authority, &home].into_iter().find(|remote| !exists(remote)) {
            return Err(Error::misconfigured(format!("this repository has no remote `{missing}`"))
                .hint("Run `shiftwork init`, or name one that it has in lease.authority."));
        }
        let own = repo.state_dir().join(OWN_REMOTE);
        if settings.code_url.as_deref().is_some_and(|url| is_own_remote(url) && !Path::new(url).exists())
            && own.exists()
        {
            return Err(Error::misconfigured(format!("the project has moved, and its remote `{code}` with it"))
                .hint(format!("Run `git remote set-url {code} {}`.", shell_word(&own.to_string_lossy()))));
        }
        let ui = context.ui.clone();
        // The evidence shows each check's command, and a failure shows a hook's.
        let commands = config.checks.iter().chain(&config.hooks.setup).chain(&config.hooks.teardown);
        commands.for_each(|command| ui.secrets.learn_from_command(command));
        let cx = AdapterContext {
            variables: context.variables.clone(),
            secrets: ui.secrets.clone(),
            dry_run: context.dry_run,
            trace: Arc::new(move |line| ui.trace(line)),
            ..AdapterContext::new(config.clone(), repo.state_dir(), std::sync::Arc::new(shiftwork_exec::SystemClock))
        };
        let runner = Arc::new(GuardedRunner::new(own_binary()?, &cx));
        let store = Arc::new(GitStore::new(
            repo.clone(),
            Remotes { code, base, authority, home, prefixes: config.branch_prefixes() },
        ));
        let workspace =
            Arc::new(GitWorkspace::new(repo.clone(), store.clone(), config, cx.secrets.clone(), runner.clone())?);
        let base = base_branch(&cx.config, &workspace);
        let adapters = Adapters::new(cx.clone(), repo.clone(), store.clone(), base.clone());
        Ok(Self { context, repo, settings, store, workspace, cx, runner, adapters, base })
    }

    pub fn config(&self) -> &Config {
        &self.settings.loaded.config
    }

    /// The repository's name, as in a `repo:` label.
    pub fn name(&self) -> String {
        let config = self.config();
        let folder = || self.repo.root().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let from_remote = self
            .settings
            .base_url
            .as_deref()
            .filter(|url| !is_own_remote(url))
            .map(|url| remote::base_name(url).to_owned());
        config
            .repo
            .clone()
            .or_else(|| config.hubs().find_map(|(_, hub)| hub.repo.clone()))
            .or(from_remote)
            .unwrap_or_else(folder)
    }

    /// Who is giving the command.
    pub fn person(&self) -> String {
        self.repo
            .user()
            .map(|user| user.name)
            .or_else(|| self.context.variables.get("USER").cloned())
            .unwrap_or_else(|| "someone".into())
    }

    /// The item that `text` names, or else the one whose worktree the command was started in.
    pub fn item(&self, text: Option<&str>) -> Result<ItemId> {
        let unnamed = || Error::misconfigured("no item is named").hint("Name one, or run this inside its worktree.");
        text.map_or_else(|| self.repo.current_item().ok_or_else(unnamed), |text| self.tracker()?.identify(text))
    }

    /// The same, where it may be a PRD.
    pub fn subject(&self, engine: &Engine, text: Option<&str>) -> Result<Subject> {
        text.map_or_else(|| self.item(None).map(Subject::Item), |text| engine.identify(text))
    }

    /// The case of that item or PRD, and the archive of its last life.
    pub fn why(&self, engine: &Engine, text: Option<&str>) -> Result<(Case, Option<Arc<Record>>)> {
        engine.why(&self.subject(engine, text)?).inspect_err(|error| self.warn_if_not_found(error))
    }
}
