//! The examples of the README and the guide. The guide is one story, so its pages run in order in one project.
//!
//! | Block | Is |
//! |---|---|
//! | `console` | run. Each line after a `$ command` must be a line that it prints, in that order, where `…` is any text |
//! | `sh` | for what needs an account or never ends. Its `shiftwork` commands must be well formed |
//! | `toml` | a valid config |

use std::fs;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;
use shiftwork_core::config::{Layer, Loaded};
use shiftwork_testkit::world::{Machine, World};

use crate::support::{binary_folder, files_in, source};
use crate::world;

/// The language and the text of each fenced block.
fn blocks(markdown: &str) -> Vec<(String, String)> {
    let mut events = Parser::new(markdown);
    let mut blocks = vec![];
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event {
            let text = events.by_ref().map_while(|event| if let Event::Text(text) = event { Some(text) } else { None });
            blocks.push((language.into_string(), text.map(|text| text.into_string()).collect()));
        }
    }
    blocks
}

/// The first of the `shown` lines that `printed` lacks.
fn first_missing<'a>(shown: &[&'a str], printed: &str) -> Option<&'a str> {
    let mut printed = printed.lines();
    shown.iter().copied().find(|line| {
        let pattern = Regex::new(&format!("^{}$", regex::escape(line).replace('…', ".*"))).unwrap();
        !printed.any(|candidate| pattern.is_match(candidate))
    })
}

/// Someone at a shell, in a project whose check is `make test`.
struct Reader<'w> {
    machine: Machine<'w>,
    commands_run: usize,
}

impl<'w> Reader<'w> {
    fn new(world: &'w World) -> Self {
        let makefile = "test:\n\tfor t in tests/*.sh; do sh $$t || exit 1; done\n";
        world.push_files([("Makefile", makefile), ("tests/start.sh", "true\n")]);
        fs::write(world.path("agent.sh"), include_str!("agent.sh")).unwrap();
        let machine = world.machine("shop");
        machine.git(&["config", "--global", "user.name", "reader"]);
        machine.git(&["config", "--global", "user.email", "reader@example.invalid"]);
        let path = format!("{}:{}", binary_folder(), std::env::var("PATH").unwrap());
        Self { machine: machine.env("PATH", &path), commands_run: 0 }
    }

    fn run(&mut self, command: &str) -> String {
        let folder = self.machine.dir.join("../folder");
        let script = format!("{{ {command}\n}} 2>&1 && pwd >'{}'", folder.display());
        let output = self.machine.program("sh").args(["-c", &script]).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.success(), "`{command}` failed:\n{printed}");
        self.machine.dir = fs::read_to_string(folder).unwrap().trim_end().into();
        self.commands_run += 1;
        printed
    }

    fn follow(&mut self, name: &str, page: &str) {
        for (language, text) in blocks(page) {
            match language.as_str() {
                "console" => {
                    for example in format!("\n{text}").split("\n$ ").skip(1) {
                        let lines: Vec<_> = example.lines().collect();
                        let printed = self.run(lines[0]);
                        assert_eq!(first_missing(&lines[1..], &printed), None, "{name}: `{}`:\n{printed}", lines[0]);
                    }
                }
                "sh" => {
                    for line in text.lines().filter(|line| line.starts_with("shiftwork ")) {
                        self.run(&format!("{} --help", line.split(" #").next().unwrap()));
                    }
                }
                "toml" => drop(Loaded::from_layers(&[Layer::from_toml(name, &text).unwrap()]).unwrap()),
                other => panic!("{name} has a block of `{other}`, which nothing checks"),
            }
        }
    }
}

#[test]
fn a_reader_who_follows_the_guide_sees_what_it_shows() {
    let world = world();
    let mut reader = Reader::new(&world);
    let pages = files_in(&source("docs/guide"));
    for (name, page) in &pages {
        assert_eq!(blocks(page)[0].0, "console", "{name} does not open with an example");
        reader.follow(name, page);
    }
    assert!(reader.commands_run > 50, "only {} commands were found", reader.commands_run);
    assert!(world.file("main", "src/button.sh").is_some(), "the stack is not merged");
}

#[test]
fn the_readmes_first_screen_takes_a_task_to_its_merge() {
    let world = world();
    Reader::new(&world).follow("README.md", include_str!("../../../README.md"));
    assert!(world.file("main", "src/upload.sh").is_some());
}

#[test]
fn a_line_that_is_not_printed_or_is_out_of_order_is_missing() {
    assert_eq!(first_missing(&["… one", "two"], "9:00 one\nother\ntwo"), None);
    assert_eq!(first_missing(&["two", "… one"], "9:00 one\ntwo"), Some("… one"));
    assert_eq!(first_missing(&["one"], "one more"), Some("one"));
}
