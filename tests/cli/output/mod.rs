//! Snapshots of what people and scripts read. `INSTA_UPDATE=always cargo test --test cli output::` rewrites them.

mod errors;
mod reading;
mod working;

use std::fmt::Write;

use shiftwork_testkit::world::{Machine, World};

/// What differs between two runs of a scenario.
const VARYING: [(&str, &str); 6] = [
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?Z?", "[time]"),
    (r"\b\d\d:\d\d:\d\d\b", "[clock]"),
    (r"\b\d+[smhd] ago\b", "[some time] ago"),
    (r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "[uuid]"),
    (r"\b([0-9a-f]{40}|[0-9a-f]{8})\b", "[hash]"),
    (r#""clone": "[0-9a-f]{16}""#, r#""clone": "[clone]""#),
];

/// A scenario as a terminal would show it.
struct Transcript<'w> {
    world: &'w World,
    text: String,
}

impl<'w> Transcript<'w> {
    fn new(world: &'w World) -> Self {
        Self { world, text: String::new() }
    }

    /// Runs a command line. A line of stderr is shown after `!`.
    fn run(&mut self, machine: &Machine<'_>, line: &str) {
        let words = shlex::split(line).unwrap();
        let ran = machine.sw(&words.iter().map(String::as_str).collect::<Vec<_>>());
        writeln!(self.text, "$ shiftwork {line}").unwrap();
        for line in ran.stderr.lines() {
            writeln!(self.text, "{}", format!("! {line}").trim_end()).unwrap();
        }
        writeln!(self.text, "{}[exit {}]\n", ran.stdout, ran.code.unwrap()).unwrap();
    }

    /// Adds something that Shiftwork wrote elsewhere than to the terminal.
    fn show(&mut self, title: &str, text: &str) {
        writeln!(self.text, "# {title}\n{}\n", text.trim_end()).unwrap();
    }

    #[track_caller]
    fn assert_snapshot(self, name: &str) {
        let root = self.world.path("");
        let text = self.text.replace(root.to_str().unwrap().trim_end_matches('/'), "[world]");
        let mut settings = insta::Settings::clone_current();
        settings.set_filters(VARYING);
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.bind(|| insta::assert_snapshot!(name, text));
    }
}
