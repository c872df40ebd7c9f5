//! What may leave the machine.

use std::collections::BTreeSet;

use globset::GlobSet;

use super::junk;
use crate::config::Size;
use crate::secrets::{SecretKind, Secrets};
use crate::text::glob_set;
use crate::{Config, Result};

/// Stands where a secret was, in a checkpoint or a rebuilt commit.
pub const MASK: &str = "[secret removed by Shiftwork]";

const EXAMPLE_WORDS: &[&str] =
    &["example", "examples", "sample", "template", "tmpl", "tpl", "dist", "default", "defaults", "schema"];
/// A file such as `.env.ts` reads the environment, and does not hold it.
const SOURCE_EXTENSIONS: &[&str] = &["js", "mjs", "cjs", "ts", "py", "rb", "go", "rs", "md", "j2"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Secret(SecretKind),
    SecretInName,
    EnvFile,
    /// It has the content of a private file.
    PrivateCopy,
    /// The base has git-crypt encrypt its path, and it is plain text.
    Unencrypted,
    /// It is a pointer of Git LFS, and nothing here has its content.
    NoContent,
    TooLarge(Size),
    BuildOutput,
    Dependencies,
    Cache,
    /// It was copied in, or the `setup` hook made it.
    Private,
}

impl Rule {
    /// Nobody writes these by hand, so they are left out and the rest goes on. The others go back to the agent.
    pub fn is_left_out(self) -> bool {
        matches!(self, Self::Dependencies | Self::Cache | Self::Private)
    }
}

/// It never holds a secret's value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// A folder's ends with a slash.
    pub path: String,
    pub rule: Rule,
    pub line: Option<usize>,
}

#[derive(Clone)]
pub struct Screen {
    pub secrets: Secrets,
    allow: GlobSet,
    file_size: Size,
}

impl Screen {
    pub fn new(config: &Config, secrets: Secrets) -> Result<Self> {
        Ok(Self { secrets, allow: glob_set("screen.allow", &config.screen.allow)?, file_size: config.limits.file_size })
    }

    pub fn allows(&self, path: &str) -> bool {
        self.allow.is_match(path)
    }

    pub fn finding(&self, path: &str, rule: Rule) -> Finding {
        Finding { path: self.secrets.redact(path), rule, line: None }
    }

    pub fn is_large(&self, size: u64) -> bool {
        size > self.file_size.0
    }

    /// The rule that a file breaks whatever it holds. `known_size` is that of the file at its path on the remote.
    pub fn judge_file(&self, path: &str, size: u64, known_size: Option<u64>) -> Option<Rule> {
        let is_new = known_size.is_none();
        if self.allows(path) {
            None
        } else if is_new && is_env_file(path) {
            Some(Rule::EnvFile)
        } else if self.is_large(size) && !known_size.is_some_and(|known| self.is_large(known)) {
            Some(Rule::TooLarge(self.file_size))
        } else {
            None
        }
    }

    /// The files and folders among `paths` that look like junk, a folder with its final slash. They are junk unless the remote
    /// has them already.
    pub fn suspect_folders<'p>(&self, paths: impl IntoIterator<Item = &'p str>) -> Vec<(String, Rule)> {
        let paths: BTreeSet<_> = paths.into_iter().filter(|path| !self.allows(path)).collect();
        junk::folders(&paths)
    }
}

fn is_env_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let in_family = name.ends_with(".env") || [".env.", ".env-", ".env_"].iter().any(|start| name.starts_with(start));
    let is_example = name.split(['.', '-', '_']).any(|word| EXAMPLE_WORDS.contains(&word));
    let is_source = name.rsplit('.').next().is_some_and(|extension| SOURCE_EXTENSIONS.contains(&extension));
    in_family && !is_example && !is_source
}
