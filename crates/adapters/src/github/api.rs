//! What the tracker and the forge share: the client, the repositories and the limits on text.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use shiftwork_core::config::TrustConfig;
use shiftwork_core::config::github_variables;
use shiftwork_core::text::{one_line, shorten_middle};
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Clock;

use super::dialect::{self, Dialect};
use super::people::People;
use crate::clock::is_older;
use crate::http::{self, Client, Request, TokenSource};
use crate::hub::names::Repo;
use shiftwork_core::ports::AdapterContext;

/// GitHub counts characters, so this many bytes always fit.
pub(super) const MAX_TEXT_BYTES: usize = 65_536;
pub(super) const MAX_TITLE_CHARS: usize = 256;

pub(super) struct Api {
    pub client: Arc<Client>,
    pub code: Repo,
    pub queue: Repo,
    pub trust: TrustConfig,
    pub clock: Arc<dyn Clock>,
    pub people: People,
}

#[derive(Deserialize)]
pub(super) struct Repository {
    full_name: String,
    has_issues: Option<bool>,
    archived: Option<bool>,
    permissions: Option<Permissions>,
}

#[derive(Deserialize)]
struct Permissions {
    push: bool,
}

impl Api {
    pub fn new(cx: &AdapterContext) -> Result<Self> {
        let config = &cx.config.github;
        let hint = "Set `github.org` and `github.repo` in shiftwork.toml, or run `shiftwork init` in a clone.";
        let (Some(org), Some(name)) = (&config.org, &config.repo) else {
            let key = if config.org.is_none() { "github.org" } else { "github.repo" };
            return Err(Error::misconfigured(format!("`{key}` is not set")).hint(hint));
        };
        let repo = |text: String| {
            let message = format!("`{}` is not the name of a GitHub repository", one_line(&text, 200));
            Repo::parse(&text).ok_or_else(|| Error::misconfigured(message).hint(hint))
        };
        let queue = match config.queue_repo.as_ref().unwrap_or(name) {
            whole if whole.contains('/') => whole.clone(),
            name => format!("{org}/{name}"),
        };
        let base = http::api_url("github.api_url", config.api_url.as_deref(), "https://api.github.com")?;
        let mut token = TokenSource::of(super::VENDOR.name, &cx.config);
        token.variables =
            github_variables(&cx.config, cx.variables.get("GITHUB_SERVER_URL").map(String::as_str)).into();
        // Where both kinds may go, the user who has the Enterprise one means that.
        token.variables.sort_by_key(|name| !(name.contains("ENTERPRISE") && cx.variables.contains_key(*name)));
        token.command = token.command.or_else(|| dialect::usual_token_command(&base));
        Ok(Self {
            code: repo(format!("{org}/{name}"))?,
            queue: repo(queue)?,
            client: Arc::new(Client::new(cx, Dialect::new(&base), base, token)),
            trust: cx.config.trust.clone(),
            clock: cx.clock.clone(),
            people: People::default(),
        })
    }

    /// Fails unless the token can read it, and one that the config names is still there under that name.
    pub fn repository(&self, repo: &Repo) -> Result<Repository> {
        let reply = self.client.send(&Request::get(repo.path("")).cached())?;
        if reply.status == 404 {
            return Err(self.unreadable(repo));
        }
        let found: Repository = self.client.success(reply)?.json()?;
        if self.is_configured(repo) && Repo::parse(&found.full_name).as_ref() != Some(repo) {
            return Err(Error::misconfigured(format!("{repo} is now {}", self.client.clean(&found.full_name)))
                .hint("Put the new name in `github.org`, `github.repo` or `github.queue_repo`."));
        }
        Ok(found)
    }

    pub fn unreadable(&self, repo: &Repo) -> Error {
        let kind = if self.is_configured(repo) { ErrorKind::Misconfigured } else { ErrorKind::NotFound };
        Error::new(kind, format!("GitHub has no repository {repo} that the token may see"))
            .hint("Check `github.org`, `github.repo` and `github.queue_repo`, and give the token access to it.")
    }

    fn is_configured(&self, repo: &Repo) -> bool {
        [&self.code, &self.queue].contains(&repo)
    }

    pub fn writable(&self, repo: &Repo) -> Result<Repository> {
        let account = self.account()?;
        let found = self.repository(repo)?;
        if found.archived == Some(true) {
            return Err(Error::misconfigured(format!("{repo} is archived")).hint("Unarchive it in its settings."));
        }
        // An app's token has permissions of its own, which this reply does not show.
        if !account.is_bot() && found.permissions.as_ref().is_some_and(|may| !may.push) {
            return Err(Error::new(ErrorKind::Auth, format!("{} may not write to {repo}", account.name()))
                .hint("Give that account the Write role, or use another token."));
        }
        Ok(found)
    }

    pub fn is_older(&self, since: Timestamp, limit: Duration) -> bool {
        is_older(self.clock.now(), since, limit)
    }
}

impl Repository {
    pub fn with_issues(&self) -> Result<()> {
        match self.has_issues {
            Some(false) => Err(Error::misconfigured(format!("issues are turned off in {}", self.full_name))
                .hint("Turn them on in its settings, or name another repository in `github.queue_repo`.")),
            _ => Ok(()),
        }
    }
}

/// A request for a whole list, which is free while the list stays as it is.
pub(super) fn listing(path: String) -> Request<'static> {
    Request::get(path).query("per_page", 100).cached()
}

pub(super) fn fit_title(text: &str) -> String {
    one_line(text, MAX_TITLE_CHARS)
}

pub(super) fn fit_body(text: &str) -> String {
    shorten_middle(text, MAX_TEXT_BYTES)
}

pub(super) fn with_body(text: &str) -> Value {
    json!({"body": fit_body(text)})
}
