//! The demo drives this same binary, as a user would.

mod runner;
mod sample;

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;
use shiftwork_core::text::shell_word;
use shiftwork_core::{Error, Result};
use shiftwork_git::Git;

use self::runner::DemoRunner;
use crate::context::Context;
use crate::ui::Output;

const YOU: &str = "you";
const WORKERS: [&str; 2] = ["worker-a", "worker-b"];
const POLL: Duration = Duration::from_millis(150);
/// Far longer than the killed worker's lease lasts.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Args)]
pub struct Demo {
    /// Use a real agent, with your own login and at your own cost
    #[arg(long, value_parser = ["claude", "codex", "opencode", "gemini", "copilot"])]
    agent: Option<String>,
    /// Show a PRD being questioned, answered, ticketed and built
    #[arg(long)]
    prd: bool,
    /// A new or empty folder to work in. By default a temporary one
    #[arg(long = "dir", value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Demo {
    pub fn run(self, context: &Context) -> Result<Output> {
        if context.dry_run {
            return Ok(Output::new("Would run the demo in a scratch folder.", json!({"dry_run": true})));
        }
        if let Some(agent) = &self.agent {
            which::which(agent).map_err(|_| {
                Error::misconfigured(format!("`{agent}` is not installed")).hint("Install it, or leave --agent out.")
            })?;
        }
        let root = scratch_folder(self.folder.map(|folder| context.dir.join(folder)))?;
        sample::create(&root, self.prd, self.agent.as_deref().unwrap_or("command"), &[YOU, WORKERS[0], WORKERS[1]])?;
        context.ui.say(&format!("A sample project, its remote and three clones are in {}", root.display()));
        context.ui.say(&match &self.agent {
            Some(agent) => format!("The agent is {agent}."),
            None => {
                "The agent is a stand-in: a small script that carries out sentences of one fixed form. No model is called."
                    .into()
            }
        });
        let runner = DemoRunner { context, root, real_agent: self.agent.is_some() };
        let (outcome, commands) = if self.prd {
            runner.play_prd().map(|()| ("The PRD is shipped", "cat prds/french.md\n  shiftwork log french"))?
        } else {
            runner
                .play()
                .map(|()| ("T-1 and T-2 are merged and closed", "shiftwork review list --all\n  shiftwork why T-2"))?
        };
        let yours = runner.root.join(YOU);
        let text = format!(
            "\n{outcome}. To go on:\n  cd {}\n  {commands}\n\
             In your own project, start with `shiftwork init`.",
            shell_word(&yours.to_string_lossy())
        );
        Ok(Output::new(
            text,
            json!({"dir": runner.root.to_string_lossy(), "items": runner.query(YOU, &["list"])?["items"]}),
        ))
    }
}

fn scratch_folder(wanted: Option<PathBuf>) -> Result<PathBuf> {
    let Some(folder) = wanted else {
        return tempfile::Builder::new()
            .prefix("shiftwork-demo-")
            .tempdir()
            .map(|dir| dir.keep())
            .map_err(Error::io(&std::env::temp_dir()));
    };
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::misconfigured(format!("{} is not empty", folder.display())).hint("Name a new folder."));
    }
    std::fs::create_dir_all(&folder).and_then(|()| folder.canonicalize()).map_err(Error::io(&folder))
}

impl DemoRunner<'_> {
    fn play(&self) -> Result<()> {
        let [first, second] = WORKERS;
        self.heading("Two tasks are ready, and the second depends on the first");
        self.show(YOU, &["list"])?;
        self.heading("Worker A starts T-1, and is killed in the middle of it");
        if self.kill_mid_task(first)? {
            self.heading("A's lease runs out, and worker B resumes from A's checkpoint");
            let started = Instant::now();
            while self.query(second, &["why", "T-1"])?["verdict"] == "running" && started.elapsed() < PATIENCE {
                thread::sleep(POLL);
            }
            self.show(second, &["run", "--until-idle"])?;
        }
        self.expect("T-1", "in-review")?;
        self.heading("The pull request comes with its proof");
        self.show(YOU, &["evidence", "T-1"])?;
        self.heading("T-2 does not wait for your merge. It is stacked on T-1's pull request");
        if self.query(YOU, &["why", "T-2"])?["verdict"] != "in-review" {
            self.show(second, &["run", "--until-idle"])?;
        }
        self.expect("T-2", "in-review")?;
        self.show(YOU, &["review", "list"])?;

        self.heading("You ask for a change. Worker A, started again, answers, and T-2 follows with no agent");
        self.show(YOU, &["review", "request-changes", "1", sample::FEEDBACK])?;
        self.show(first, &["run", "--until-idle"])?;
        self.show(YOU, &["review", "show", "1"])?;
        self.heading("You approve both and land the chain. Each is first verified against the base as it then is");
        self.show(YOU, &["review", "approve", "1"])?;
        self.show(YOU, &["review", "approve", "2"])?;
        self.show(YOU, &["review", "merge", "--approved"])?;
        self.show(second, &["run", "--until-idle"])?;
        self.expect("T-1", "done")?;
        self.expect("T-2", "done")?;
        self.heading("Every change of T-1's lease is a commit");
        self.show(YOU, &["lease", "log", "T-1"])?;
        // A real agent cannot be made to cheat.
        if !self.real_agent {
            self.play_cheat(first)?;
        }
        self.show(YOU, &["status"])?;
        self.git(&["pull", "--quiet", "--ff-only"])
    }

    fn play_cheat(&self, worker: &str) -> Result<()> {
        self.heading("On a third task the agent cheats: it switches the test off, and says that all tests pass");
        let [title, body] = sample::HARD_TASK;
        self.show(YOU, &["add", title, "--body", body])?;
        self.show_with(worker, &["task-work", "T-3"], &[("STAND_IN_CHEATS", "yes")])?;
        self.heading("It was asked to undo that, and did not. So the pull request says what it did");
        self.show(YOU, &["evidence", "T-3"])
    }

    fn play_prd(&self) -> Result<()> {
        let [first, second] = WORKERS;
        self.heading("A PRD is marked ready, with one thing left open");
        self.show_prd()?;
        self.heading("Worker A checks it, and asks");
        self.show(first, &["run", "--until-idle"])?;
        self.show_prd()?;
        if self.query(YOU, &["why", "french"])?["verdict"] == "blocked" {
            self.heading(
                "You answer in the file. Worker B plans again, writes the tickets, audits them and builds them",
            );
            let path = self.root.join(YOU).join(sample::PRD_PATH);
            std::fs::read_to_string(&path)
                .and_then(|text| std::fs::write(&path, format!("{text}\n{}\n", sample::ANSWER)))
                .map_err(Error::io(&path))?;
            self.context.ui.say(&format!(
                "{YOU}$ echo {} >>{} && git commit -a && git push",
                shell_word(sample::ANSWER),
                sample::PRD_PATH
            ));
            self.git(&["commit", "--quiet", "--all", "-m", "Answer the question"])?;
            self.git(&["push", "--quiet"])?;
            self.show(second, &["run", "--until-idle"])?;
        }
        self.expect("french", "ticketed")?;
        self.heading("You merge each pull request, and the PRD is shipped");
        while let Some(open) = self.query(YOU, &["review", "list"])?["reviews"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|review| review["state"] == "open")
        {
            self.show(YOU, &["review", "merge", &open["number"].to_string()])?;
            self.show(second, &["run", "--until-idle"])?;
        }
        self.expect("french", "done")?;
        self.show_prd()
    }

    fn show_prd(&self) -> Result<()> {
        self.git(&["pull", "--quiet", "--ff-only"])?;
        let path = self.root.join(YOU).join(sample::PRD_PATH);
        self.context.ui.say(&format!("{YOU}$ git pull && cat {}", sample::PRD_PATH));
        std::fs::read_to_string(&path)
            .map_err(Error::io(&path))?
            .lines()
            .for_each(|line| self.context.ui.say(format!("    {line}").trim_end()));
        Ok(())
    }

    /// Says whether it came to that. A real agent may finish before its first checkpoint.
    fn kill_mid_task(&self, worker: &str) -> Result<bool> {
        let ttl = if self.real_agent { "lease.ttl=15s" } else { "lease.ttl=4s" };
        let args = ["task-work", "T-1", "--set", ttl];
        let (mut child, relay) = self.start(worker, &args, &[("STAND_IN_SECONDS_PER_EDIT", "60")])?;
        let remote = self.root.join("remote.git");
        let saved = || Git::new(&remote, ["--git-dir=.", "diff", "--stat", "main", "refs/sdlc/work/T-1"]).text().ok();
        let checkpoint = loop {
            match (saved(), child.try_wait().map_err(Error::io(&self.root))?) {
                (None, None) => thread::sleep(POLL),
                (checkpoint, None) => break checkpoint,
                (_, Some(_)) => break None,
            }
        };
        child.kill().and_then(|()| child.wait()).map_err(Error::io(&self.root))?;
        let _ = relay.join();
        if let Some(stat) = &checkpoint {
            self.context.ui.say(&format!(
                "{worker}$ kill -9 {}\n    Its last heartbeat saved this much on the remote:",
                child.id()
            ));
            stat.lines().for_each(|line| self.context.ui.say(&format!("    {line}")));
        }
        Ok(checkpoint.is_some())
    }
}
