//! The programs that a command of the user's names by their paths.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::pattern::Regex;

const MAX_NESTING: u8 = 3;

static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(\.|source|(ba|da|z|k)?sh|python[0-9.]*|node|deno|bun|tsx|ruby|perl|php|java|make|awk)$").unwrap()
});

/// The folders that a path in the config may start from.
#[derive(Debug, Clone, Copy)]
pub struct Anchors<'a> {
    pub home: Option<&'a Path>,
    pub checkout: &'a Path,
}

impl Anchors<'_> {
    /// `None` for a relative path.
    pub fn expand(&self, word: &str) -> Option<PathBuf> {
        let (start, rest) = word.split_once('/').unwrap_or((word, ""));
        let folder = match start {
            "" if !word.is_empty() => Path::new("/"),
            "~" | "$HOME" | "${HOME}" => self.home?,
            "$SHIFTWORK_ROOT" | "${SHIFTWORK_ROOT}" => self.checkout,
            _ => return None,
        };
        Some(folder.join(rest.trim_start_matches('/')).components().collect())
    }

    /// For `sandbox.read` and `sandbox.write`, where a relative path starts from the checkout.
    pub fn resolve(&self, entry: &str) -> PathBuf {
        self.expand(entry).unwrap_or_else(|| self.checkout.join(entry).components().collect())
    }

    /// As a person would write it in the config, and with no user name in it.
    pub fn abbreviate(&self, path: &Path) -> String {
        let below = |name: &str, folder: &Path| Some(Path::new(name).join(path.strip_prefix(folder).ok()?));
        let short = below("$SHIFTWORK_ROOT", self.checkout).or_else(|| below("~", self.home?));
        short.as_deref().unwrap_or(path).to_string_lossy().trim_end_matches('/').into()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Named {
    pub path: PathBuf,
    /// It is handed to an interpreter, and so is a program even if it is not executable.
    pub is_script: bool,
}

/// The absolute paths in a shell command. Those that are neither scripts nor executable are data, and stay hidden.
pub fn named_in(command: &str, anchors: Anchors<'_>) -> Vec<Named> {
    let mut named = vec![];
    collect(command, anchors, MAX_NESTING, &mut named);
    named
}

fn collect(command: &str, anchors: Anchors<'_>, depth: u8, named: &mut Vec<Named>) {
    let mut after_interpreter = false;
    let words = shlex::split(&command.replace('\n', "\n; ")).unwrap_or_default();
    for (at, word) in words.iter().enumerate() {
        if after_interpreter && words[at - 1].starts_with('-') && words[at - 1].ends_with('c') && depth > 0 {
            collect(word, anchors, depth - 1, named);
            after_interpreter = false;
            continue;
        }
        for (index, part) in word.split([';', '&', '|', '(', ')', '`']).enumerate() {
            after_interpreter &= index == 0;
            let value = part.split_once('=').map_or(part, |(_, value)| value);
            if let Some(path) = anchors.expand(value) {
                named.push(Named { path, is_script: after_interpreter && value == part });
            }
            let is_flag = part.starts_with('-');
            let name = part.rsplit('/').next().unwrap_or(part);
            let begins_command = at == 0 || index > 0 || words[at - 1].ends_with([';', '&', '|', '(']);
            let is_interpreter = INTERPRETER.is_match(name) && (name != "." || begins_command);
            after_interpreter = is_interpreter || (after_interpreter && is_flag);
        }
    }
}
