//! One line for each job in the user's crontab, named in a comment at its end. Other lines are only ever bytes.

use shiftwork_core::automation::Plan;
use shiftwork_core::ports::{Entry, Installed, Scheduler};
use shiftwork_core::{Error, Result};

use super::entries;
use super::tool::Tool;

const CRONTAB: Tool = Tool { program: "crontab", lead: &[] };
/// Vixie cron and its heirs cut or refuse a longer command.
const MAX_COMMAND_BYTES: usize = 998;

pub struct Cron;

impl Scheduler for Cron {
    fn preflight(&self) -> Result<()> {
        table().map(drop)
    }

    fn render(&self, plan: &Plan) -> Result<Vec<Entry>> {
        entries(plan, |job| {
            // The job keeps its own log, and cron would mail each turn's output.
            let command = format!("{} >/dev/null # {} {}", plan.line(job, quote), job.name, plan.stamp());
            if command.len() > MAX_COMMAND_BYTES {
                return Err(Error::misconfigured(format!(
                    "the paths make a command longer than cron's {MAX_COMMAND_BYTES} bytes"
                ))
                .hint("Move the project to a shorter path, or name another with --scheduler."));
            }
            Ok(format!("{} {command}\n", job.cadence.cron().unwrap_or_default()))
        })
    }

    fn find(&self, name: &str) -> Result<Option<Installed>> {
        let lines = if CRONTAB.is_installed() { table()? } else { vec![] };
        let own: Vec<_> = lines_of(name, &lines).into_iter().map(|at| String::from_utf8_lossy(&lines[at])).collect();
        Ok((!own.is_empty()).then(|| Installed {
            text: own.iter().map(|line| format!("{}\n", line.trim_start_matches(['#', ' ']).trim_end())).collect(),
            place: "your crontab".into(),
            enabled: !own.iter().all(|line| is_comment(line)),
            since: None,
        }))
    }

    fn put(&self, entry: &Entry) -> Result<()> {
        replace(&entry.name, &entry.text)
    }

    fn remove(&self, name: &str) -> Result<()> {
        replace(name, "")
    }

    fn advice(&self, _: &Plan) -> Vec<String> {
        vec!["cron does not make up for a turn that falls while this machine is off or asleep.".into()]
    }
}

/// Its lines, each with its line end.
fn table() -> Result<Vec<Vec<u8>>> {
    let output = CRONTAB.output(&["-l"], &[])?;
    let said = String::from_utf8_lossy(&output.stderr);
    // To take any other failure for an empty table would erase the user's.
    if !(output.status.success() || said.contains("no crontab") || said.contains("No such file")) {
        return Err(CRONTAB.failure(&["-l"], &output));
    }
    Ok(output.stdout.split_inclusive(|byte| *byte == b'\n').map(Vec::from).collect())
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

/// The line that ends in a comment with this name, and any copies of it. One with a stamp goes before one without.
fn lines_of(name: &str, lines: &[Vec<u8>]) -> Vec<usize> {
    let label = |line: &Vec<u8>| {
        let line = String::from_utf8_lossy(line);
        let rest = line.rsplit_once(&format!(" # {name}"))?.1.trim_end();
        (rest.is_empty() || rest.starts_with(' ')).then(|| rest.to_owned())
    };
    let chosen = lines.iter().filter_map(label).min_by_key(|rest| !rest.starts_with(" shiftwork "));
    (0..lines.len()).filter(|at| chosen.is_some() && label(&lines[*at]) == chosen).collect()
}

fn replace(name: &str, text: &str) -> Result<()> {
    let mut lines = table()?;
    let own = lines_of(name, &lines);
    let end = lines.iter().take_while(|line| line.ends_with(b"\n")).count();
    own.iter().for_each(|at| lines[*at].clear());
    lines.insert(own.first().copied().unwrap_or(end), text.into());
    CRONTAB.feed(&["-"], &lines.concat())
}

/// Crons differ on `\%` inside quotes and on `\\`, so neither is ever written.
fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r#"'"'"'"#).replace('\\', r"\''").replace('%', r"'\%'"))
}
