//! The terminal. What a command prints passes through here, so none of it holds a secret or an escape.

mod events;
pub mod explain;
mod pager;
mod progress_bars;
pub mod report;
pub mod view;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde_json::{Value, json};
use shiftwork_core::item::Problem;
use shiftwork_core::secrets::Secrets;
use shiftwork_core::text::printable;
use shiftwork_core::{Error, Marker, Result, wording};

pub use self::events::DaemonReporting;
use self::progress_bars::ProgressBars;

/// What a command has to say, in both forms.
pub struct Output {
    pub text: String,
    pub json: Value,
    pub exit: u8,
    /// It is long, and may end in a diff.
    pub is_paged: bool,
}

impl Output {
    pub fn new(text: impl Into<String>, json: Value) -> Self {
        Self { text: text.into(), json, exit: 0, is_paged: false }
    }

    pub fn lines(lines: impl IntoIterator<Item = String>, json: Value) -> Self {
        Self::new(lines.into_iter().collect::<Vec<_>>().join("\n"), json)
    }

    /// For `--json` alone, and a document so long that building it as a [`Value`] would take most of the time.
    pub fn document(json: String) -> Self {
        Self::new(json, Value::Null)
    }

    pub fn paged(self) -> Self {
        Self { is_paged: true, ..self }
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
    progress_bars: Option<ProgressBars>,
    daemon: OnceLock<DaemonReporting>,
    last_idle: Mutex<String>,
}

impl Ui {
    pub fn new(json: bool) -> Self {
        let progress_bars = std::io::stderr().is_terminal().then(ProgressBars::default);
        Self {
            secrets: Secrets::default(),
            json,
            verbose: false,
            progress_bars,
            daemon: OnceLock::new(),
            last_idle: Mutex::default(),
        }
    }

    pub fn verbose(self, verbose: bool) -> Self {
        Self { verbose, ..self }
    }

    pub fn report_as_daemon(&self, daemon: DaemonReporting) {
        self.daemon.get_or_init(|| daemon);
    }

    fn write(&self, mut to: impl Write, text: &str) {
        let text = self.secrets.redact(&printable(text));
        // A reader that has gone away, such as `head`, is no reason to stop work.
        let mut write = || drop(to.write_all(format!("{}\n", text.trim_end_matches('\n')).as_bytes()));
        match &self.progress_bars {
            Some(progress_bars) => progress_bars.suspend(write),
            None => write(),
        }
    }

    /// A part of the result, ahead of the rest. With `--json` it goes to stderr.
    pub fn say(&self, text: &str) {
        if self.json { self.remark(text) } else { self.write(std::io::stdout(), text) }
    }

    /// On a terminal, a diff in it gets colour, and it goes through the pager.
    pub fn page(&self, text: &str) {
        if self.json || !std::io::stdout().is_terminal() {
            return self.say(text);
        }
        let mut text = self.secrets.redact(&printable(text));
        if std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) {
            text = pager::coloured(&text);
        }
        if !pager::show(&text) {
            let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
        }
    }

    pub fn remark(&self, text: &str) {
        self.write(std::io::stderr(), text);
    }

    pub fn warn(&self, text: &str) {
        self.event("warning", None, text, || self.remark(&format!("warning: {text}")));
    }

    pub fn problem(&self, problem: &Problem) {
        self.warn(&wording::about(&problem.name, &problem.error.to_string()));
    }

    pub fn trace(&self, text: &str) {
        if self.verbose {
            self.event("trace", None, text, || self.log(text));
        }
    }

    fn log(&self, text: &str) {
        self.remark(&format!("{} {text}", jiff::ZonedDateTime::now().strftime("%T")));
    }

    /// Tells of the error, and gives what a command that ends with it prints.
    pub fn failure(&self, error: &Error) -> Output {
        self.remark(&format!("error: {}", error.message));
        if let Some(hint) = &error.hint {
            self.remark(&format!("hint: {hint}"));
        }
        let output = Output::new("", json!({"error": view::error(error)})).with_marker(error.marker());
        Output { exit: error.exit_code(), ..output }
    }

    pub fn finish(&self, result: Result<Output>) -> ExitCode {
        if let Some(bars) = &self.progress_bars {
            bars.clear();
        }
        let output = result.unwrap_or_else(|error| self.failure(&error));
        if self.json {
            // Escaped, a control character is harmless, and the text stays whole.
            let document = if output.json.is_null() { output.text } else { format!("{:#}", output.json) };
            let _ = writeln!(std::io::stdout(), "{}", self.secrets.redacted(document));
        } else if output.is_paged {
            self.page(&output.text);
        } else if !output.text.is_empty() {
            self.say(&output.text);
        }
        output.exit.into()
    }
}
