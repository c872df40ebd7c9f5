//! A user service for each job, with a timer that starts it. An entry's text is the two files, one after the other.

use std::path::{Path, PathBuf};

use shiftwork_core::Result;
use shiftwork_core::automation::{Automation, Cadence, Plan};
use shiftwork_core::ports::{Entry, Installed, Scheduler};

use super::tool::Tool;
use super::{NOTICE, RESTART_SECONDS, STOP_SECONDS, entries, read_entry, remove_file, write_file};

const SYSTEMCTL: Tool = Tool { program: "systemctl", lead: &["--user"] };
const TIMER_START: &str = "# Starts the service of the same name.\n";

pub struct Systemd {
    folder: PathBuf,
}

impl Systemd {
    pub fn new(config_home: &Path) -> Self {
        Self { folder: config_home.join("systemd/user") }
    }
}

/// The timer comes first, so that once it is stopped nothing starts the service again.
fn units(name: &str) -> [String; 2] {
    ["timer", "service"].map(|kind| format!("{name}.{kind}"))
}

fn is_on(unit: &str) -> bool {
    // A service that waits to be restarted is `activating`, which the exit code does not tell from stopped.
    let is_stopped = |state: &[u8]| matches!(state.trim_ascii(), b"inactive" | b"failed");
    SYSTEMCTL.run(&["is-enabled", unit]).is_ok()
        && SYSTEMCTL.output(&["is-active", unit], &[]).is_ok_and(|output| !is_stopped(&output.stdout))
}

impl Scheduler for Systemd {
    fn preflight(&self) -> Result<()> {
        SYSTEMCTL.run(&["show-environment"])
    }

    fn render(&self, plan: &Plan) -> Result<Vec<Entry>> {
        entries(plan, |job| Ok(unit_files(plan, job)))
    }

    fn find(&self, name: &str) -> Result<Option<Installed>> {
        let [timer, service] = units(name);
        Ok(match (read_entry(&self.folder.join(&service))?, read_entry(&self.folder.join(&timer))?) {
            (Some(found), Some(second)) => {
                Some(Installed { text: found.text + &second.text, enabled: is_on(&timer), ..found })
            }
            (Some(found), None) => Some(Installed { enabled: is_on(&service), ..found }),
            (None, timer) => timer,
        })
    }

    fn put(&self, entry: &Entry) -> Result<()> {
        let [timer, service] = units(&entry.name);
        let (service_text, timer_text) = entry.text.split_at(entry.text.rfind(TIMER_START).unwrap_or(entry.text.len()));
        write_file(&self.folder.join(&service), service_text)?;
        if !timer_text.is_empty() {
            write_file(&self.folder.join(&timer), timer_text)?;
        }
        let unit = if timer_text.is_empty() { service } else { timer };
        SYSTEMCTL.run(&["daemon-reload"])?;
        SYSTEMCTL.run(&["enable", &unit])?;
        SYSTEMCTL.run(&["restart", &unit])
    }

    fn remove(&self, name: &str) -> Result<()> {
        for unit in units(name).iter().filter(|unit| self.folder.join(unit).exists()) {
            SYSTEMCTL.run(&["disable", "--now", unit])?;
            // Otherwise one whose last run failed stays in the list of units. It is an error for any other.
            let _ = SYSTEMCTL.run(&["reset-failed", unit]);
            remove_file(&self.folder.join(unit))?;
        }
        SYSTEMCTL.run(&["daemon-reload"])
    }

    fn advice(&self, _: &Plan) -> Vec<String> {
        vec!["systemd stops your jobs when you log out, unless you run `loginctl enable-linger`.".into()]
    }
}

fn unit_files(plan: &Plan, job: &Automation) -> String {
    let routine = job.routine.as_str();
    let project = &plan.site.names.project;
    let head = format!("# {}\n# {NOTICE}\n[Unit]\nDescription=Shiftwork {routine} for {project}\n", plan.stamp());
    // systemd refuses a program with these in its path, however they are quoted.
    let shell = if plan.site.program.contains(['"', '\'', '\\', '$']) { r#"/bin/sh -c 'exec "$$@"' sh "# } else { "" };
    // With `mixed` only Shiftwork gets the SIGTERM, so its last push is not cut short.
    let service = format!(
        "{head}\n[Service]\nExecStart={shell}{}\nKillMode=mixed\nTimeoutStopSec={STOP_SECONDS}\n",
        plan.line(job, quote)
    );
    let calendar = match job.cadence {
        Cadence::TenMinutes => "*:00/10".into(),
        Cadence::Hourly { minute } => format!("*:{minute:02}"),
        Cadence::Daily { hour, minute } => format!("{hour:02}:{minute:02}"),
        Cadence::Always => {
            return format!(
                "{service}Restart=always\nRestartSec={RESTART_SECONDS}\n\n[Install]\nWantedBy=default.target\n"
            );
        }
    };
    format!(
        "{service}Type=oneshot\n{TIMER_START}{head}\n\
         [Timer]\nOnCalendar=*-*-* {calendar}:00\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
    )
}

fn quote(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%").replace('$', "$$"))
}
