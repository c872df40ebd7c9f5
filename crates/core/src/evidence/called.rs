//! Following the check commands into the scripts, Makefiles and package scripts that they call on the base.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::LazyLock;

use serde_json::Value;

use super::FileChange;
use super::manifests;
use super::paths::{file_name, folder};
use super::source::Language;
use crate::pattern::{Captures, Regex};
use crate::text::is_in;

/// How many commands and how many files are followed. Real checks reach a few of each.
const MAX_COMMANDS: usize = 2000;
const MAX_FILES: usize = 100;

const INTERPRETERS: &str = "sh bash dash zsh . source python python3 node ruby perl php tsx ts-node deno bun pwsh";
/// They start the command that follows their own options.
const PREFIXES: &str = "env exec time nice timeout xvfb-run npx bunx uv uvx poetry pipenv hatch pdm corepack run cross-env \
    c8 nyc if then else elif do while ! command";
const CONFIG_OPTIONS: &str =
    "-c --config --config-file --rcfile -r --require --import --loader --setup --file -p --project";
/// npm runs them by itself when it installs.
const INSTALL_SCRIPTS: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];

static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"&&|\|\|?|[;\n(){}`]|\$\(").unwrap());
static OWN_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\$\(dirname "?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)|\$\{0%/\*\}"#).unwrap());
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$[({](\w+)[)}]").unwrap());
static SCRIPT_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"["'](\.{0,2}/?[\w./-]+\.(?:sh|py|[cm]?[jt]s|rb|pl))["']"#).unwrap());

/// How much of a file the checks depend on.
#[derive(Debug, Clone, PartialEq)]
enum Part {
    Whole,
    /// These scripts of a `package.json`.
    Scripts(BTreeSet<String>),
    /// These targets of a Makefile, and all that is in no rule.
    Targets(BTreeSet<String>),
}

#[derive(Default)]
pub(super) struct Called {
    /// A file need not exist on the base. If it did, it would be called.
    files: BTreeMap<String, Part>,
    /// Every command that was met, a line each.
    pub commands: String,
}

struct Walk<'a> {
    called: Called,
    read: &'a dyn Fn(&str) -> Option<String>,
    texts: BTreeMap<String, Option<String>>,
    /// Each with the folder that it runs in.
    pending: VecDeque<(String, String)>,
}

/// From the top of the repository. `None` for a path that leads out of it.
fn join(dir: &str, path: &str) -> Option<String> {
    let (dir, path) = match path.split_once('/') {
        Some((start, rest)) if start.starts_with('$') => ("", rest),
        Some(("" | "~", _)) => return None,
        _ => (dir, path),
    };
    let mut parts = vec![];
    for part in dir.split('/').chain(path.split('/')).filter(|part| !["", "."].contains(part)) {
        if part == ".." {
            parts.pop()?;
        } else {
            parts.push(part);
        }
    }
    Some(parts.join("/"))
}

impl Called {
    /// `read` gives a file of the base.
    pub fn by(commands: &[String], read: &dyn Fn(&str) -> Option<String>) -> Self {
        let pending = commands.iter().map(|command| (String::new(), command.clone())).collect();
        let mut walk = Walk { called: Self::default(), read, texts: BTreeMap::new(), pending };
        let mut left = MAX_COMMANDS;
        while let Some((mut dir, script)) = walk.pending.pop_front() {
            let script = script.replace("\\\n", " ");
            let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
            for command in lines.flat_map(|line| SEPARATOR.split(line)).take(left) {
                left -= 1;
                let words =
                    shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(String::from).collect());
                walk.follow(&mut dir, &words);
            }
        }
        walk.called
    }

    /// Whether the change alters what the checks run.
    pub fn is_altered_by(&self, FileChange { path, before, after }: &FileChange) -> bool {
        match self.files.get(path) {
            None => false,
            Some(Part::Whole) => true,
            Some(Part::Scripts(names)) => {
                let [old, new] = [before, after].map(|content| manifests::parse(path, content.text()));
                names.iter().any(|name| old["scripts"][name] != new["scripts"][name])
            }
            Some(Part::Targets(targets)) => {
                let [old, new] = [before, after].map(|content| Makefile::of(content.text()));
                before.exists() != after.exists() || old.needed_for(targets) != new.needed_for(targets)
            }
        }
    }
}

impl Walk<'_> {
    fn text(&mut self, path: &str) -> Option<String> {
        if !self.texts.contains_key(path) && self.texts.len() < MAX_FILES {
            self.texts.insert(path.into(), (self.read)(path));
        }
        self.texts.get(path).cloned().flatten()
    }

    fn follow(&mut self, dir: &mut String, words: &[String]) {
        self.called.commands += &(words.join(" ") + "\n");
        let is_prefix = |word: &&String| {
            is_in(PREFIXES, word) || word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let words: Vec<_> = words.iter().skip_while(is_prefix).map(String::as_str).collect();
        let Some((program, arguments)) = words.split_first() else { return };
        let mut operands = arguments.iter().copied().filter(|word| !word.starts_with('-'));
        let value_of = |options: &'static str| {
            let spaced = arguments.windows(2).filter(move |pair| is_in(options, pair[0])).map(|pair| pair[1]);
            let joined = arguments.iter().filter_map(|word| word.split_once('='));
            spaced.chain(joined.filter(move |(option, _)| is_in(options, option)).map(|(_, value)| value))
        };
        let place = |options| value_of(options).next().and_then(|inner| join(dir, inner)).unwrap_or(dir.clone());
        let name = file_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        match name {
            "cd" => *dir = operands.next().and_then(|inner| join(dir, inner)).unwrap_or_default(),
            "make" | "gmake" => {
                let inner = place("-C --directory");
                let named: Vec<_> = value_of("-f --file").collect();
                let values: Vec<_> = value_of("-C -f -j").collect();
                let targets: Vec<_> = operands.filter(|word| !word.contains('=') && !values.contains(word)).collect();
                for file in if named.is_empty() { vec!["GNUmakefile", "makefile", "Makefile"] } else { named } {
                    self.make(&inner, file, &targets);
                }
            }
            "npm" | "yarn" | "pnpm" | "npm-run-all" | "run-s" | "run-p" => {
                let inner = place("--prefix --cwd --dir -C");
                let mut scripts: Vec<_> = operands.map(|word| if word == "t" { "test" } else { word }).collect();
                if scripts.first().is_none_or(|first| is_in("ci i install", first)) {
                    scripts.extend(INSTALL_SCRIPTS);
                }
                scripts.into_iter().for_each(|script| self.package_script(&inner, script));
            }
            "just" => ["justfile", "Justfile", ".justfile"].iter().for_each(|file| self.script(dir, file)),
            "task" => ["Taskfile.yml", "Taskfile.yaml"].iter().for_each(|file| self.script(dir, file)),
            "rake" => self.script(dir, "Rakefile"),
            "mvn" | "mvnw" => self.script(dir, "pom.xml"),
            "gradle" | "gradlew" => ["build.gradle", "build.gradle.kts"].iter().for_each(|file| self.script(dir, file)),
            "sh" | "bash"
                if arguments.first().is_some_and(|option| option.starts_with('-') && option.ends_with('c')) =>
            {
                self.pending.extend(operands.next().map(|script| (dir.clone(), script.into())));
            }
            // A module in the folder is found before the installed one.
            "python" if value_of("-m").next().is_some() => {
                for module in value_of("-m").take(1).map(|module| module.replace('.', "/")) {
                    for ending in [".py", "/__init__.py", "/__main__.py"] {
                        self.note(dir, &format!("{module}{ending}"));
                    }
                }
            }
            _ if is_in(INTERPRETERS, name) || *program == "." => {
                let loaded: Vec<_> = value_of(CONFIG_OPTIONS).collect();
                let script = operands.find(|word| *word != "run" && !loaded.contains(word));
                if !arguments.iter().any(|option| is_in("--check -e -n --test", option)) {
                    script.into_iter().for_each(|script| self.script(dir, script));
                }
            }
            _ => {}
        }
        if program.contains('/') {
            self.script(dir, program);
        }
        if !is_in("grep test [ cp rm cmp diff wc sort cut mkdir", name) {
            value_of(CONFIG_OPTIONS).filter(|value| value.contains('.')).for_each(|file| drop(self.note(dir, file)));
        }
    }

    /// Gives the path, if this is the first that the walk has heard of it.
    fn note(&mut self, dir: &str, path: &str) -> Option<String> {
        let path = join(dir, path)?;
        (self.called.files.insert(path.clone(), Part::Whole) != Some(Part::Whole)).then_some(path)
    }

    fn script(&mut self, dir: &str, path: &str) {
        let Some(path) = self.note(dir, path) else { return };
        let Some(text) = self.text(&path) else { return };
        if Language::of(&path).is_none() {
            let own_folder = format!("$$ROOT/{}.", folder(&path));
            self.pending.push_back((dir.into(), OWN_FOLDER.replace_all(&text, own_folder).into_owned()));
            return;
        }
        // What it imports is the code under test, and what it starts is a part of the check.
        self.called.commands += &text;
        for line in text.lines().filter(|line| !line.contains("require(") && !line.contains("import")) {
            SCRIPT_NAME.captures_iter(line).for_each(|found| self.script(dir, &found[1]));
        }
    }

    fn package_script(&mut self, dir: &str, name: &str) {
        let Some(path) = join(dir, "package.json") else { return };
        let manifest = self.text(&path).map_or(Value::Null, |text| manifests::parse(&path, &text));
        let scripts = &manifest["scripts"];
        let matching = scripts.as_object().into_iter().flat_map(|scripts| scripts.keys());
        let matching = matching.filter(|known| name.split_once('*').is_some_and(|(start, _)| known.starts_with(start)));
        for name in ["pre", "", "post"].map(|stage| format!("{stage}{name}")).into_iter().chain(matching.cloned()) {
            let part = self.called.files.entry(path.clone()).or_insert(Part::Scripts(BTreeSet::new()));
            if let Part::Scripts(names) = part
                && names.insert(name.clone())
            {
                self.pending.extend(scripts[&name].as_str().map(|script| (dir.into(), script.into())));
            }
        }
    }

    fn make(&mut self, dir: &str, file: &str, targets: &[&str]) {
        let Some(path) = join(dir, file) else { return };
        let text = self.text(&path).unwrap_or_default();
        let makefile = Makefile::of(&text);
        let part = self.called.files.entry(path).or_insert(Part::Targets(BTreeSet::new()));
        let Part::Targets(known) = part else { return };
        let named = targets.iter().map(|target| (*target).to_owned());
        let wanted: BTreeSet<_> = named.chain(targets.is_empty().then(String::new)).collect();
        if wanted.is_subset(known) {
            return;
        }
        known.extend(wanted.iter().cloned());
        for line in makefile.needed_for(&wanted) {
            let expanded = VARIABLE.replace_all(line, |found: &Captures<'_>| makefile.value(&found[1]));
            if let Some(command) = expanded.strip_prefix('\t') {
                self.pending.push_back((dir.into(), command.trim_start_matches(['@', '-', '+']).into()));
            } else if let Some(files) = expanded.trim_start_matches('-').strip_prefix("include ") {
                files.split_whitespace().for_each(|file| self.script(dir, file));
            }
        }
    }
}

struct Rule<'t> {
    targets: Vec<&'t str>,
    prerequisites: &'t str,
    lines: Vec<&'t str>,
}

struct Makefile<'t> {
    /// Variables, includes and conditions.
    settings: Vec<&'t str>,
    rules: Vec<Rule<'t>>,
}

impl<'t> Makefile<'t> {
    fn of(text: &'t str) -> Self {
        let mut makefile = Self { settings: vec![], rules: vec![] };
        for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
            let rule = line
                .split_once(':')
                .filter(|(targets, rest)| !targets.contains('=') && !rest.trim_start_matches(':').starts_with('='));
            match (makefile.rules.last_mut(), rule) {
                (Some(last), _) if line.starts_with('\t') => last.lines.push(line),
                (_, Some((".PHONY", _))) => {}
                (_, Some((targets, prerequisites))) => makefile.rules.push(Rule {
                    targets: targets.split_whitespace().collect(),
                    prerequisites,
                    lines: vec![line],
                }),
                _ => makefile.settings.push(line),
            }
        }
        makefile
    }

    fn value(&self, name: &str) -> String {
        let assignments = self.settings.iter().filter_map(|line| line.split_once('='));
        let mut own = assignments.filter(|(known, _)| known.trim_end_matches([' ', '\t', ':', '?', '+']) == name);
        own.next_back().map_or(if name == "MAKE" { "make" } else { "" }, |(_, value)| value.trim()).into()
    }

    /// The lines that decide what `targets` do. The empty name stands for the first target.
    fn needed_for(&self, targets: &BTreeSet<String>) -> Vec<&'t str> {
        let all = || self.rules.iter().flat_map(|rule| &rule.targets).copied();
        let first = all().find(|target| !target.starts_with('.')).unwrap_or_default();
        let mut pending: Vec<_> = targets.iter().map(|name| if name.is_empty() { first } else { name }).collect();
        // Special targets and patterns bear on any other.
        pending.extend(all().filter(|target| target.starts_with('.') || target.contains(['%', '$'])));
        let mut by_target: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (at, rule) in self.rules.iter().enumerate() {
            rule.targets.iter().for_each(|target| by_target.entry(*target).or_default().push(at));
        }
        let mut needed = BTreeSet::new();
        while let Some(target) = pending.pop() {
            for at in by_target.remove(target).unwrap_or_default() {
                needed.insert(at);
                pending.extend(self.rules[at].prerequisites.split_whitespace());
            }
        }
        self.settings.iter().chain(needed.iter().flat_map(|at| &self.rules[*at].lines)).copied().collect()
    }
}
