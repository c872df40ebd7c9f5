//! What a runner with an empty disk does to start a job, on GitHub Actions, GitLab CI and Kubernetes alike.

use std::collections::BTreeMap;

use shiftwork_core::automation::{Automation, Plan, Routine};
use shiftwork_core::config::{ForgeKind, Token};
use shiftwork_core::remote::Hosted;
use shiftwork_core::text::one_line;
use shiftwork_core::{Config, Error, Result};
use shiftwork_git::{Author, Repo};

use crate::gitea::web_root;
use crate::setting::given;

/// For a git host that is no forge of ours.
const OTHER_TOKEN: &str = "GIT_TOKEN";
/// A job is asked to stop after this long, which is within GitHub's limit of 360.
pub(super) const JOB_MINUTES: u32 = 330;

pub(super) const RUST: &str = env!("CARGO_PKG_RUST_VERSION");
const AGENTS: [(&str, &str); 5] = [
    ("claude", "@anthropic-ai/claude-code"),
    ("codex", "@openai/codex"),
    ("opencode", "opencode-ai"),
    ("gemini", "@google/gemini-cli"),
    ("copilot", "@github/copilot"),
];

pub(super) struct Runner {
    /// The forge that holds the code.
    pub forge: Option<ForgeKind>,
    /// The variable that git logs in with.
    pub token: &'static str,
    code: Hosted,
    code_remote: String,
    /// The addresses of the leases' remotes, by name, where they are not the code's.
    others: BTreeMap<String, String>,
}

impl Runner {
    /// Refuses remotes that a runner could not reach, or could log in to only with a token that agents see.
    pub fn new(repo: &Repo, config: &Config, plan: &Plan) -> Result<Self> {
        let host = hosted(&plan.site.remote)?.host;
        // An address for SSH says nothing of the scheme, port and path of a server's pages.
        let gitea = if config.forge == ForgeKind::Gitea { given(&config.gitea.api_url).map(web_root) } else { None };
        let gitlab = config.gitlab.web_root().filter(|_| config.forge == ForgeKind::GitLab);
        let locate = |url: &str| {
            let is_web = url.starts_with("http://") || url.starts_with("https://");
            hosted(url).map(|found| match (gitea, gitlab) {
                _ if is_web || found.host != host => found,
                (Some(web), _) => Hosted { web: web.into(), ..found },
                (_, Some(web)) => Hosted { web: found.web.replacen(found.origin(), web, 1), ..found },
                _ => found,
            })
        };
        let code = locate(&plan.site.remote)?;
        let origin = repo.remote_url("origin").map(|_| "origin");
        let code_remote = config.remote.as_deref().or(origin).unwrap_or(&config.lease.authority);
        let mut others = BTreeMap::new();
        for remote in [code_remote, &config.lease.authority]
            .into_iter()
            .chain(config.lease.home.as_deref())
            .chain(config.upstream.as_deref())
        {
            let Some(url) = repo.remote_url(remote) else {
                hosted(remote)?;
                return Err(Error::misconfigured(
                    "the config gives a remote by address, which a runner cannot log in to",
                )
                .hint("Add it with `git remote add`, and put its name in the config."));
            };
            let found = locate(&url)?;
            if found.host != host {
                let [remote, host] = [remote, &host].map(|text| one_line(text, 100));
                return Err(Error::misconfigured(format!(
                    "a runner logs in to {host} only, and `{remote}` is elsewhere"
                ))
                .hint("Keep the leases on the code's host, or schedule the jobs on a machine that reaches both."));
            }
            others.insert(remote.to_owned(), address(&found));
        }
        others.remove(code_remote);
        let forge = Some(config.forge).filter(|forge| *forge != ForgeKind::Local).or(code.forge());
        let token = forge.and_then(|forge| Token::that_opens(forge.as_str()));
        let token = token.map_or(OTHER_TOKEN, |token| (token.variables)(config)[0]);
        Ok(Self { forge, token, code, code_remote: code_remote.into(), others })
    }

    /// Shell lines that clone afresh and then become `command`, so that signals reach it.
    pub fn script(&self, command: &str) -> Result<Vec<String>> {
        let Self { token, code, .. } = self;
        let Author { name, email } = Author::shiftwork();
        let helper = quote(&format!("credential.{}.helper", code.web))?;
        let mut lines = vec![
            "set -eu".into(),
            format!(": \"${{{token}:?is not set. Add it to the secrets.}}\""),
            "cd \"$(mktemp -d)\"".into(),
            "git init --quiet".into(),
            "# The helper reads a variable that agents do not get, so no token is on the disk.".into(),
            format!(
                r#"git config {helper} "!f() {{ echo username=x-access-token; echo \"password=\${token}\"; }}; f""#
            ),
            format!("git config user.name \"${{GIT_AUTHOR_NAME:-{name}}}\""),
            format!("git config user.email \"${{GIT_AUTHOR_EMAIL:-{email}}}\""),
        ];
        for (remote, url) in [(&self.code_remote, &address(code))].into_iter().chain(&self.others) {
            lines.push(format!("git remote add -- {} {}", quote(remote)?, quote(url)?));
        }
        let remote = quote(&self.code_remote)?;
        lines.extend([
            format!("git fetch --quiet -- {remote}"),
            format!("git remote set-head --auto -- {remote}"),
            format!("git checkout --quiet --detach refs/remotes/{remote}/HEAD"),
            format!("exec {command}"),
        ]);
        Ok(lines)
    }

    /// Each secret that a job needs, as the variables of which any one will do.
    pub fn secrets(&self, plan: &Plan) -> Vec<Vec<&'static str>> {
        let others = plan.credentials.iter().filter(|credential| !credential.variables.contains(&self.token));
        let others = others.map(|credential| match credential.for_agent {
            true => credential.variables.to_vec(),
            false => credential.variables[..1].to_vec(),
        });
        [vec![self.token]].into_iter().chain(others).collect()
    }

    pub fn secrets_in_words(&self, plan: &Plan) -> String {
        self.secrets(plan).iter().map(|names| names.join(" or ")).collect::<Vec<_>>().join(", ")
    }
}

/// The agents that the jobs use, each with its package on npm.
pub(super) fn agent_packages(plan: &Plan) -> impl Iterator<Item = (&'static str, &'static str)> {
    AGENTS.into_iter().filter(|(agent, _)| plan.credentials.iter().any(|credential| credential.vendor == *agent))
}

/// How many runners start at each turn. Only tickets come in numbers.
pub(super) fn copies(plan: &Plan, automation: &Automation) -> u32 {
    if matches!(automation.routine, Routine::IntakeTickets | Routine::Service) { plan.options.workers } else { 1 }
}

pub(super) fn indented(lines: &[String], depth: usize) -> String {
    lines.iter().map(|line| format!("{:depth$}{line}", "")).collect::<Vec<_>>().join("\n")
}

fn hosted(url: &str) -> Result<Hosted> {
    let hosted = Hosted::parse(url).ok_or_else(|| {
        Error::misconfigured(format!("a runner cannot reach the remote {}", one_line(url, 200)))
            .hint("Push the repository to a git host, or use a scheduler on this machine.")
    })?;
    // An SSH alias such as `github.com-work` means nothing on a runner.
    Ok(if hosted.is_github_com() { Hosted { web: "https://github.com".into(), ..hosted } } else { hosted })
}

/// Over HTTP and without a login, however the user's own clone gets there.
fn address(hosted: &Hosted) -> String {
    format!("{}/{}/{}.git", hosted.web, hosted.owner, hosted.name)
}

/// One word for the shell. Each `$` stands outside the quotes, because Actions expands `${{ }}`, and Kubernetes `$( )`
/// and `$$`, before any shell sees them.
fn quote(text: &str) -> Result<String> {
    if text.contains(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')) {
        return Err(Error::misconfigured(format!("no schedule can hold the control character in {text:?}"))
            .hint("Correct the remote with `git remote set-url`."));
    }
    Ok(format!("'{}'", text.replace('\'', r"'\''").replace('$', r"'\$'").replace('`', r"'\`'")))
}
