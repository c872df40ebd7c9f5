//! One file of CI jobs for each job. The user commits them, and makes a pipeline schedule for each.
//!
//! Shiftwork makes no schedule itself. A schedule also starts every job of the project that has no rule against it, and
//! one of those may deploy.

use std::fs;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;
use shiftwork_core::automation::{Automation, Names, Plan};
use shiftwork_core::config::ForgeKind;
use shiftwork_core::ports::{Entry, Installed, Scheduler};
use shiftwork_core::{Config, Error, Result};
use shiftwork_git::Repo;

use super::runner::{RUST, Runner, agent_packages, copies, indented};
use super::{NOTICE, entries, read_entry, remove_file, write_file};

const FOLDER: &str = ".gitlab/shiftwork";
/// A job is asked to stop after this long, which is within the three hours that gitlab.com's runners allow.
const JOB_MINUTES: u32 = 160;

pub struct GitlabCi {
    repo: Repo,
    config: Config,
}

impl GitlabCi {
    pub fn new(repo: &Repo, config: &Config) -> Self {
        Self { repo: repo.clone(), config: config.clone() }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.repo.root().join(format!("{FOLDER}/{name}.yml"))
    }

    /// A job in a stage that the project does not list would break all of its pipelines.
    fn stage(&self) -> String {
        #[derive(Deserialize)]
        struct Pipeline {
            stages: Vec<String>,
        }
        let text = fs::read_to_string(self.repo.root().join(".gitlab-ci.yml")).unwrap_or_default();
        let stages = serde_saphyr::from_str::<Pipeline>(&text).map(|pipeline| pipeline.stages).unwrap_or_default();
        stages.into_iter().find(|stage| !stage.starts_with('.')).unwrap_or_else(|| "test".into())
    }
}

impl Scheduler for GitlabCi {
    fn render(&self, plan: &Plan) -> Result<Vec<Entry>> {
        match Runner::new(&self.repo, &self.config, plan)? {
            runner if runner.forge == Some(ForgeKind::GitLab) => {
                entries(plan, |job| jobs(plan, job, &runner, &self.stage()))
            }
            _ => Err(Error::misconfigured("the code's remote is not on GitLab, so no pipeline would run")
                .hint("Set forge = \"gitlab\", or use --scheduler kubernetes or a scheduler on this machine.")),
        }
    }

    fn find(&self, name: &str) -> Result<Option<Installed>> {
        read_entry(&self.file(name))
    }

    fn put(&self, entry: &Entry) -> Result<()> {
        write_file(&self.file(&entry.name), &entry.text)
    }

    fn remove(&self, name: &str) -> Result<()> {
        remove_file(&self.file(name))
    }

    fn advice(&self, plan: &Plan) -> Vec<String> {
        let Ok(runner) = Runner::new(&self.repo, &self.config, plan) else { return vec![] };
        let schedule = |job: &Automation| {
            let cron = job.cadence.cron().unwrap_or_default();
            format!("  glab schedule create --description {} --cron '{cron}' --ref <default branch>", job.name)
        };
        let steps = [
            format!(
                "Nothing changes until you add `include: {FOLDER}/*.yml` to .gitlab-ci.yml, commit both with \
                 shiftwork.toml, and push to the default branch."
            ),
            "A schedule starts the project's other jobs too. Give each a first rule with \
             `if: $CI_PIPELINE_SCHEDULE_DESCRIPTION =~ /^lisa-auto-/` and `when: never`."
                .into(),
            format!(
                "Add these CI/CD variables, masked, protected and for the environment `shiftwork` only, so that no \
                 other job gets them: {}.",
                runner.secrets_in_words(plan)
            ),
            super::webhook_advice(),
            "Add the variables SHIFTWORK_SOURCE and SHIFTWORK_REV: a git address of Shiftwork's source, and the commit \
             to build."
                .into(),
            "Then make the schedules. On the free tier of gitlab.com, each runs at most once an hour:".into(),
        ];
        steps.into_iter().chain(plan.automations.iter().map(schedule)).collect()
    }

    fn tear_down_advice(&self, _: &Names) -> Option<String> {
        Some(format!("Delete the pipeline schedules, take the include out of .gitlab-ci.yml, and commit {FOLDER}."))
    }
}

fn jobs(plan: &Plan, job: &Automation, runner: &Runner, stage: &str) -> Result<String> {
    let stage = json!(stage);
    let stamp = plan.stamp();
    let name = &job.name;
    let workers = (1..=copies(plan, job)).map(|worker| format!("\"{worker}\"")).collect::<Vec<_>>().join(", ");
    let agents: String =
        agent_packages(plan).map(|(_, package)| format!("    - npm install --global {package}\n")).collect();
    let setting = [
        "export SHIFTWORK__LEASE__OWNER=\"gitlab-ci/$CI_JOB_ID\"".to_owned(),
        "# It holds the job's own token.".into(),
        "unset CI_REPOSITORY_URL".into(),
    ];
    let script = runner.script(&format!("timeout --foreground {JOB_MINUTES}m {}", plan.shell_line(job)))?;
    let script = indented(&[&setting[..], &script].concat(), 6);
    Ok(format!(
        r#"# {stamp}
# {NOTICE}
.{name}:
  stage: {stage}
  inherit:
    default: [tags]
    variables: false
  interruptible: false
  # A folder that another job left could hold a binary of its own.
  variables:
    GIT_STRATEGY: empty
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_PIPELINE_SCHEDULE_DESCRIPTION == "{name}"

# The cache is saved before an agent has had the chance to change the binary.
{name}-build:
  extends: .{name}
  image: rust:{RUST}-bookworm
  needs: []
  cache:
    key: shiftwork-$SHIFTWORK_REV
    paths: [.shiftwork]
  artifacts:
    paths: [.shiftwork/bin/shiftwork]
    expire_in: 1 day
  script:
    - |
      : "${{SHIFTWORK_SOURCE:?is not set. Add it to the variables.}}"
      : "${{SHIFTWORK_REV:?is not set. Add it to the variables.}}"
      [ -x .shiftwork/bin/shiftwork ] ||
        cargo install --locked --root .shiftwork --git "$SHIFTWORK_SOURCE" --rev "$SHIFTWORK_REV" shiftwork

{name}:
  extends: .{name}
  image: node:24-bookworm
  needs: [{name}-build]
  timeout: 3h
  environment:
    name: shiftwork
    action: prepare
  parallel:
    matrix:
      - WORKER: [{workers}]
  resource_group: {name}-$WORKER
  before_script:
    - install .shiftwork/bin/shiftwork /usr/local/bin/
    - apt-get update -qq && apt-get install -y -qq bubblewrap
{agents}  script:
    - |
{script}
"#
    ))
}
