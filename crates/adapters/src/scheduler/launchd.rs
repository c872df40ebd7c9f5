//! A launch agent for each job, in the user's login session.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use shiftwork_core::Result;
use shiftwork_core::automation::{Automation, Cadence, Plan};
use shiftwork_core::ports::{Entry, Installed, Scheduler};

use super::tool::Tool;
use super::{NOTICE, RESTART_SECONDS, STOP_SECONDS, entries, read_entry, remove_file, write_file};

const LAUNCHCTL: Tool = Tool { program: "launchctl", lead: &[] };

pub struct Launchd {
    folder: PathBuf,
    domain: String,
}

impl Launchd {
    pub fn new(home: &Path) -> Self {
        Self {
            folder: home.join("Library/LaunchAgents"),
            domain: format!("gui/{}", rustix::process::getuid().as_raw()),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.plist"))
    }

    fn ask(&self, verb: &str, name: &str) -> Result<()> {
        LAUNCHCTL.run(&[verb, &format!("{}/{name}", self.domain)])
    }

    fn is_loaded(&self, name: &str) -> bool {
        self.ask("print", name).is_ok()
    }

    /// While a job saves its work it stays loaded, and launchd refuses to unload or load it.
    fn once_stopped(&self, name: &str, action: impl Fn() -> Result<()>) -> Result<()> {
        for _ in 0..STOP_SECONDS {
            let was_loaded = self.is_loaded(name);
            match action() {
                Err(_) if was_loaded => thread::sleep(Duration::from_secs(1)),
                result => return result,
            }
        }
        action()
    }

    fn unload(&self, name: &str) -> Result<()> {
        self.once_stopped(name, || if self.is_loaded(name) { self.ask("bootout", name) } else { Ok(()) })
    }
}

impl Scheduler for Launchd {
    fn preflight(&self) -> Result<()> {
        LAUNCHCTL.run(&["print", &self.domain])
    }

    fn render(&self, plan: &Plan) -> Result<Vec<Entry>> {
        entries(plan, |job| Ok(property_list(plan, job)))
    }

    fn find(&self, name: &str) -> Result<Option<Installed>> {
        Ok(read_entry(&self.path(name))?.map(|found| Installed { enabled: self.is_loaded(name), ..found }))
    }

    fn put(&self, entry: &Entry) -> Result<()> {
        let name = &entry.name;
        let path = self.path(&entry.name);
        self.unload(name)?;
        write_file(&path, &entry.text)?;
        self.ask("enable", name)?;
        self.once_stopped(name, || LAUNCHCTL.run(&["bootstrap", &self.domain, &path.to_string_lossy()]))
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.unload(name)?;
        remove_file(&self.path(name))
    }

    fn advice(&self, _: &Plan) -> Vec<String> {
        vec!["launchd runs your jobs while you are logged in. macOS may keep them out of Documents and Desktop.".into()]
    }
}

fn property_list(plan: &Plan, job: &Automation) -> String {
    let number = |key: &str, value: u32| format!("<key>{key}</key><integer>{value}</integer>");
    let calendar = |fields: String| format!("<key>StartCalendarInterval</key><dict>{fields}</dict>");
    let when = match job.cadence {
        Cadence::TenMinutes => number("StartInterval", 600),
        Cadence::Hourly { minute } => calendar(number("Minute", minute.into())),
        Cadence::Daily { hour, minute } => calendar(number("Hour", hour.into()) + &number("Minute", minute.into())),
        Cadence::Always => format!("<key>KeepAlive</key><true/>\n  {}", number("ThrottleInterval", RESTART_SECONDS)),
    };
    let escape = |word: &str| word.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let words: String = plan.argv(job).iter().map(|word| format!("    <string>{}</string>\n", escape(word))).collect();
    let stamp = plan.stamp();
    let name = &job.name;
    let stop = number("ExitTimeOut", STOP_SECONDS);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {stamp}
     {NOTICE} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{name}</string>
  <key>ProgramArguments</key>
  <array>
{words}  </array>
  {when}
  {stop}
</dict>
</plist>
"#
    )
}
