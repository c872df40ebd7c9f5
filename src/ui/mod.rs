//! The terminal. Everything that is printed passes through here, so none of it holds a secret or an escape.

mod live;
pub mod view;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use parking_lot::Mutex;
use serde_json::{Value, json};
use shiftwork_core::item::Problem;
use shiftwork_core::secrets::Secrets;
use shiftwork_core::text::{one_line, printable};
use shiftwork_core::{Marker, Result, wording};
use shiftwork_engine::{Observer, Outcome, Progress};

use self::live::Live;

/// What a command has to say, in both forms.
pub struct Output {
    pub text: String,
    pub json: Value,
    pub exit: u8,
}

impl Output {
    pub fn new(text: impl Into<String>, json: Value) -> Self {
        Self { text: text.into(), json, exit: 0 }
    }

    pub fn lines(lines: impl IntoIterator<Item = String>, json: Value) -> Self {
        Self::new(lines.into_iter().collect::<Vec<_>>().join("\n"), json)
    }

    pub fn failing_if(self, failed: bool) -> Self {
        Self { exit: u8::from(failed), ..self }
    }

    /// A marker is the last line.
    pub fn with_marker(mut self, marker: Option<&Marker>) -> Self {
        self.json["marker"] = json!(marker.map(Marker::to_string));
        self.text =
            format!("{}\n{}", self.text, marker.map(Marker::to_string).unwrap_or_default()).trim_matches('\n').into();
        self
    }
}

pub struct Ui {
    pub secrets: Secrets,
    pub json: bool,
    verbose: bool,
    /// Present on a terminal.
    live: Option<Live>,
    /// `run` reports each job as it ends. Other commands have one result, and report it themselves.
    streams_endings: Mutex<bool>,
    last_idle: Mutex<String>,
}

impl Ui {
    pub fn new(json: bool) -> Self {
        let live = std::io::stderr().is_terminal().then(Live::default);
        Self {
            secrets: Secrets::default(),
            json,
            verbose: false,
            live,
            streams_endings: Mutex::default(),
            last_idle: Mutex::default(),
        }
    }

    pub fn verbose(self, verbose: bool) -> Self {
        Self { verbose, ..self }
    }

    pub fn stream_endings(&self) {
        *self.streams_endings.lock() = true;
    }

    fn write(&self, mut to: impl Write, text: &str) {
        let text = self.secrets.redact(&printable(text));
        // A reader that has gone away, such as `head`, is no reason to stop work.
        let mut write = || drop(to.write_all(format!("{}\n", text.trim_end_matches('\n')).as_bytes()));
        match &self.live {
            Some(live) => live.suspend(write),
            None => write(),
        }
    }

    /// A part of the result, ahead of the rest. With `--json` it goes to stderr.
    pub fn say(&self, text: &str) {
        if self.json { self.remark(text) } else { self.write(std::io::stdout(), text) }
    }

    pub fn remark(&self, text: &str) {
        self.write(std::io::stderr(), text);
    }

    pub fn warn(&self, text: &str) {
        self.remark(&format!("warning: {text}"));
    }

    pub fn problem(&self, problem: &Problem) {
        self.warn(&wording::about(&problem.name, &problem.error.to_string()));
    }

    pub fn trace(&self, text: &str) {
        if self.verbose {
            self.log(text);
        }
    }

    fn log(&self, text: &str) {
        self.remark(&format!("{} {text}", jiff::ZonedDateTime::now().strftime("%T")));
    }

    pub fn finish(&self, result: Result<Output>) -> ExitCode {
        self.live.iter().for_each(Live::clear);
        let output = result.unwrap_or_else(|error| {
            self.remark(&format!("error: {}", error.message));
            error.hint.iter().for_each(|hint| self.remark(&format!("hint: {hint}")));
            let output = Output::new("", json!({"error": view::error(&error)})).with_marker(error.marker());
            Output { exit: error.exit_code(), ..output }
        });
        if self.json {
            // Escaped, a control character is harmless, and the text stays whole.
            let _ = writeln!(std::io::stdout(), "{}", self.secrets.redact(&format!("{:#}", output.json)));
        } else if !output.text.is_empty() {
            self.say(&output.text);
        }
        output.exit.into()
    }
}

impl Observer for Ui {
    fn report(&self, progress: Progress<'_>) {
        if let Some(live) = &self.live {
            live.show(&progress, &self.secrets);
        }
        match progress {
            Progress::Stage { id, text } => {
                self.last_idle.lock().clear();
                self.log(&format!("{id}: {text}"));
            }
            Progress::Activity { id, text } => self.trace(&format!("{id}:   {}", one_line(text, 200))),
            Progress::Spent { .. } => {}
            Progress::Marker(marker) => self.say(&marker.to_string()),
            Progress::Warning { id, text } => self.warn(&wording::notification(id, text)),
            Progress::Idle(text) => {
                if std::mem::replace(&mut *self.last_idle.lock(), text.into()) != text {
                    self.log(text);
                }
            }
            Progress::Ended { .. } if !*self.streams_endings.lock() => {}
            Progress::Ended { id, result } => match result {
                Ok(Outcome::Changed) => self.trace(&format!("{id}: {}", Outcome::Changed)),
                Ok(outcome @ Outcome::Foreseen(_)) => self.say(&format!("{id}: {outcome}")),
                Ok(outcome) => {
                    self.log(&format!("{id}: {outcome}"));
                    outcome.marker(id).iter().for_each(|marker| self.say(&marker.to_string()));
                }
                Err(error) if error.marker().is_some() => {
                    self.log(&format!("{id}: left to another worker: {}", error.message))
                }
                Err(error) => self.log(&format!("{id}: error: {error}")),
            },
        }
    }
}
