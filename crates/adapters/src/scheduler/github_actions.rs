//! One scheduled workflow for each job. The user commits them.

use std::path::PathBuf;

use shiftwork_core::automation::{Automation, Names, Plan};
use shiftwork_core::config::ForgeKind;
use shiftwork_core::config::NotifyConfig;
use shiftwork_core::ports::{Entry, Installed, Scheduler};
use shiftwork_core::{Config, Error, Result};
use shiftwork_git::Repo;

use super::runner::{JOB_MINUTES, RUST, Runner, agent_packages, copies, indented};
use super::{NOTICE, entries, read_entry, remove_file, write_file};

const FOLDER: &str = ".github/workflows";

pub struct GithubActions {
    repo: Repo,
    config: Config,
}

impl GithubActions {
    pub fn new(repo: &Repo, config: &Config) -> Self {
        Self { repo: repo.clone(), config: config.clone() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.repo.root().join(FOLDER).join(format!("{name}.yml"))
    }
}

impl Scheduler for GithubActions {
    fn render(&self, plan: &Plan) -> Result<Vec<Entry>> {
        let runner = Runner::new(&self.repo, &self.config, plan)?;
        if runner.forge != Some(ForgeKind::GitHub) {
            return Err(Error::misconfigured("the code's remote is not on GitHub, so no workflow would run")
                .hint("Use --scheduler kubernetes, or a scheduler on this machine."));
        }
        entries(plan, |job| workflow(plan, job, &runner))
    }

    fn find(&self, name: &str) -> Result<Option<Installed>> {
        read_entry(&self.path(name))
    }

    fn put(&self, entry: &Entry) -> Result<()> {
        write_file(&self.path(&entry.name), &entry.text)
    }

    fn remove(&self, name: &str) -> Result<()> {
        remove_file(&self.path(name))
    }

    fn advice(&self, plan: &Plan) -> Vec<String> {
        let Ok(runner) = Runner::new(&self.repo, &self.config, plan) else { return vec![] };
        vec![
            format!("Nothing changes until you commit {FOLDER} and shiftwork.toml, and push to the default branch."),
            format!("Add these repository secrets: {}.", runner.secrets_in_words(plan)),
            super::webhook_advice(),
            "GH_TOKEN must be an account's own token: pull requests opened with the Actions token get no CI.".into(),
            "Add the repository variables SHIFTWORK_SOURCE and SHIFTWORK_REV: a git address of Shiftwork's source, \
             and the commit to build."
                .into(),
        ]
    }

    fn tear_down_advice(&self, _: &Names) -> Option<String> {
        Some(format!("The jobs go on until you commit {FOLDER}, and push to the default branch."))
    }
}

fn workflow(plan: &Plan, job: &Automation, runner: &Runner) -> Result<String> {
    let stamp = plan.stamp();
    let name = &job.name;
    let cron = job.cadence.cron().unwrap_or_default();
    let workers = (1..=copies(plan, job)).map(|worker| worker.to_string()).collect::<Vec<_>>().join(", ");
    let install =
        |(agent, package)| format!("      - name: Install {agent}\n        run: npm install --global {package}\n");
    let agents: String = agent_packages(plan).map(install).collect();
    let secret = |name| format!("{name}: ${{{{ secrets.{name} }}}}");
    // A secret that the repository lacks is empty, which for the webhook means that there is none.
    let names = runner.secrets(plan).concat().into_iter().chain([NotifyConfig::VARIABLE]);
    let secrets = indented(&names.map(secret).collect::<Vec<_>>(), 10);
    // Without --foreground a cancellation's SIGINT would arrive twice, and a second one stops without saving.
    let script = runner.script(&format!("timeout --foreground {JOB_MINUTES}m {}", plan.shell_line(job)))?;
    let script = indented(&script, 10);
    Ok(format!(
        r#"# {stamp}
# {NOTICE}
name: {name}
on:
  schedule:
    - cron: "{cron}"
  workflow_dispatch:
permissions: {{}}
jobs:
  work:
    runs-on: ${{{{ vars.SHIFTWORK_RUNNER || 'ubuntu-latest' }}}}
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        worker: [{workers}]
    concurrency: {name}-${{{{ matrix.worker }}}}
    steps:
      - id: built
        uses: actions/cache/restore@v4
        with:
          path: ~/.cargo/bin/shiftwork
          key: shiftwork-${{{{ runner.os }}}}-${{{{ runner.arch }}}}-${{{{ vars.SHIFTWORK_REV }}}}
      - name: Build Shiftwork
        if: steps.built.outputs.cache-hit != 'true'
        env:
          SHIFTWORK_SOURCE: ${{{{ vars.SHIFTWORK_SOURCE }}}}
          SHIFTWORK_REV: ${{{{ vars.SHIFTWORK_REV }}}}
        run: |
          : "${{SHIFTWORK_SOURCE:?is not set. Add it to the variables.}}"
          : "${{SHIFTWORK_REV:?is not set. Add it to the variables.}}"
          rustup toolchain install {RUST} --profile minimal
          cargo +{RUST} install --locked --git "$SHIFTWORK_SOURCE" --rev "$SHIFTWORK_REV" shiftwork
      # Saved before an agent has had the chance to change it.
      - if: steps.built.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ~/.cargo/bin/shiftwork
          key: ${{{{ steps.built.outputs.cache-primary-key }}}}
{agents}      - name: Work
        env:
          SHIFTWORK__LEASE__OWNER: actions/${{{{ github.run_id }}}}-${{{{ github.run_attempt }}}}-${{{{ matrix.worker }}}}
{secrets}
        run: |
{script}
"#
    ))
}
