//! A CronJob for each job, or one Deployment, under a kustomization. The user applies them.

use std::path::PathBuf;

use shiftwork_core::automation::{Automation, Names, Plan};
use shiftwork_core::ports::{Entry, Installed, Scheduler};
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Config, Result};
use shiftwork_git::Repo;

use super::runner::{JOB_MINUTES, Runner, copies, indented};
use super::{NOTICE, STOP_SECONDS, entries, read_entry, remove_file, write_file};

const FOLDER: &str = ".sdlc/kubernetes";
/// A pod's host name has 63 at most, and is its CronJob's name, a time and an index.
const MAX_NAME_CHARS: usize = 48;
const YOURS: &str = "# Setup and tear-down keep what is below this line.\n";
const IMAGE: &str = "images:
  - name: shiftwork
    # Build Shiftwork's Dockerfile, push the image, and name it here.
    newName: name-your-image.invalid/shiftwork
    newTag: latest
";

pub struct Kubernetes {
    repo: Repo,
    config: Config,
}

impl Kubernetes {
    pub fn new(repo: &Repo, config: &Config) -> Self {
        Self { repo: repo.clone(), config: config.clone() }
    }

    fn path(&self, name: &str) -> PathBuf {
        let stem = if name.ends_with("-shared") { "kustomization" } else { name };
        self.repo.root().join(FOLDER).join(format!("{stem}.yaml"))
    }

    fn kustomization(&self, plan: &Plan) -> Result<Entry> {
        let name = plan.site.names.shared();
        let before = read_entry(&self.path(&name))?.map(|found| found.text).unwrap_or_default();
        let theirs = before.split_once(YOURS).map_or(IMAGE, |(_, theirs)| theirs);
        let resources: String = plan.automations.iter().map(|job| format!("  - {}.yaml\n", job.name)).collect();
        let kind = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization";
        Ok(Entry { name, text: format!("# {}\n{kind}\nresources:\n{resources}{YOURS}{theirs}", plan.stamp()) })
    }
}

impl Scheduler for Kubernetes {
    fn render(&self, plan: &Plan) -> Result<Vec<Entry>> {
        let runner = Runner::new(&self.repo, &self.config, plan)?;
        Ok([entries(plan, |job| manifest(plan, job, &runner))?, vec![self.kustomization(plan)?]].concat())
    }

    fn find(&self, name: &str) -> Result<Option<Installed>> {
        Ok(read_entry(&self.path(name))?.filter(|found| !found.text.starts_with(YOURS)))
    }

    fn put(&self, entry: &Entry) -> Result<()> {
        write_file(&self.path(&entry.name), &entry.text)
    }

    fn remove(&self, name: &str) -> Result<()> {
        let text = self.find(name)?.map(|found| found.text).unwrap_or_default();
        match text.split_once(YOURS).filter(|(_, theirs)| *theirs != IMAGE) {
            Some((_, theirs)) => write_file(&self.path(name), &format!("{YOURS}{theirs}")),
            None => remove_file(&self.path(name)),
        }
    }

    fn advice(&self, plan: &Plan) -> Vec<String> {
        let Ok(runner) = Runner::new(&self.repo, &self.config, plan) else { return vec![] };
        let project = project(&plan.site.names);
        vec![
            format!("Build Shiftwork's Dockerfile, and name the image in {FOLDER}/kustomization.yaml."),
            format!("Create the Secret {project} with these keys: {}.", runner.secrets_in_words(plan)),
            super::webhook_advice(),
            format!(
                "Nothing changes until you push shiftwork.toml and run \
                 `kubectl apply -k {FOLDER} --prune -l app.kubernetes.io/instance={project} \
                 --prune-allowlist batch/v1/CronJob --prune-allowlist apps/v1/Deployment`."
            ),
        ]
    }

    fn tear_down_advice(&self, names: &Names) -> Option<String> {
        let label = format!("app.kubernetes.io/instance={}", project(names));
        Some(format!("The jobs go on until you run `kubectl delete cronjobs,deployments -l {label}`."))
    }
}

/// Names the Secret, and labels everything of this project's.
fn project(names: &Names) -> String {
    shortened(&format!("lisa-auto-{}", names.project))
}

fn shortened(name: &str) -> String {
    match name.len() > MAX_NAME_CHARS {
        true => format!("{}-{}", name[..MAX_NAME_CHARS - 9].trim_end_matches('-'), &fingerprint([name])[..8]),
        false => name.into(),
    }
}

fn manifest(plan: &Plan, job: &Automation, runner: &Runner) -> Result<String> {
    let stamp = plan.stamp();
    let name = shortened(&job.name);
    let project = project(&plan.site.names);
    let copies = copies(plan, job);
    let labels =
        format!("{{app.kubernetes.io/instance: {project}, app.kubernetes.io/component: {}}}", job.routine.as_str());
    let pod = |command: &str, more: &str, depth| -> Result<String> {
        let text = pod(&labels, &project, &runner.script(command)?) + more;
        Ok(indented(&text.lines().map(String::from).collect::<Vec<_>>(), depth))
    };
    let (kind, spec) = match job.cadence.cron() {
        Some(cron) => {
            let pod = pod(&plan.shell_line(job), "  restartPolicy: Never", 8)?;
            let seconds = JOB_MINUTES * 60;
            let spec = format!(
                r#"  schedule: "{cron}"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      activeDeadlineSeconds: {seconds}
      # A pod that fails stops no other, and the next turn is its retry.
      completionMode: Indexed
      backoffLimitPerIndex: 0
      completions: {copies}
      parallelism: {copies}
      template:
{pod}"#
            );
            ("apiVersion: batch/v1\nkind: CronJob", spec)
        }
        None => {
            let pod = pod(&format!("{} --listen 0.0.0.0:8080", plan.shell_line(job)), PROBES, 4)?;
            let spec = format!("  replicas: {copies}\n  selector:\n    matchLabels: {labels}\n  template:\n{pod}");
            ("apiVersion: apps/v1\nkind: Deployment", spec)
        }
    };
    Ok(format!(
        "# {stamp}
# {NOTICE} Put patches in kustomization.yaml.
{kind}
metadata:
  name: {name}
  labels: {labels}
spec:
{spec}
"
    ))
}

/// Ends inside its one container. There is no volume: whatever matters is on the remote.
fn pod(labels: &str, secret: &str, script: &[String]) -> String {
    let script = indented(script, 10);
    format!(
        "metadata:
  labels: {labels}
spec:
  # Time to stop the agents, push their work and hand the leases back.
  terminationGracePeriodSeconds: {STOP_SECONDS}
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {{type: RuntimeDefault}}
  containers:
    - name: shiftwork
      image: shiftwork
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {{drop: [ALL]}}
      resources:
        requests: {{cpu: 500m, memory: 1Gi}}
      envFrom:
        - secretRef: {{name: {secret}}}
      env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {{fieldPath: metadata.name}}
        - name: SHIFTWORK__LEASE__OWNER
          value: kubernetes/$(POD_NAME)
      args:
        - sh
        - -c
        - |
{script}
"
    )
}

const PROBES: &str = "      ports:
        - {name: http, containerPort: 8080}
      # Up to 15 minutes for the clone.
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 90
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 60
        timeoutSeconds: 10
        failureThreshold: 5";
