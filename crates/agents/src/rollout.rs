//! Codex's own record of a thread. It gets the token count after each request, while the stream has it only at the
//! end of a turn that succeeds.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::dialect::tokens;

/// Cached and reasoning tokens are parts of these two.
pub const TOKENS: &[&str] = &["input_tokens", "output_tokens"];
/// `sessions/<year>/<month>/<day>/`
const DEPTH: u8 = 3;
/// A longer line is no token count, and is skipped in pieces.
const MAX_LINE_BYTES: usize = 64 << 10;

pub struct Rollout {
    sessions: Option<PathBuf>,
    file: Option<BufReader<File>>,
    line: Vec<u8>,
    total: u64,
    /// That of the last turn that has been read.
    pub model: Option<String>,
}

impl Rollout {
    pub fn new(variables: &BTreeMap<String, String>) -> Self {
        let named = |name: &str| variables.get(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let home = named("CODEX_HOME").or_else(|| Some(named("HOME")?.join(".codex")));
        Self { sessions: home.map(|home| home.join("sessions")), file: None, line: vec![], total: 0, model: None }
    }

    /// The thread's tokens so far. Reads only what was added since the last call.
    pub fn total(&mut self, thread: &str) -> u64 {
        if self.file.is_none() {
            let path = self.sessions.as_ref().and_then(|dir| find(dir, DEPTH, &format!("-{thread}.jsonl")));
            self.file = path.and_then(|path| File::open(path).ok()).map(BufReader::new);
        }
        let Some(file) = &mut self.file else { return 0 };
        while file.take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut self.line).is_ok_and(|length| length > 0) {
            if self.line.ends_with(b"\n") || self.line.len() >= MAX_LINE_BYTES {
                let entry: Value = serde_json::from_slice(&self.line).unwrap_or_default();
                self.total = self.total.max(tokens(&entry["payload"]["info"]["total_token_usage"], TOKENS));
                if entry["type"] == "turn_context" {
                    self.model = entry["payload"]["model"].as_str().map(String::from);
                }
                self.line.clear();
            }
        }
        self.total
    }
}

/// Newest first.
fn find(dir: &Path, depth: u8, ending: &str) -> Option<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).ok()?.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter().rev().find_map(|path| match depth {
        0 => (path.to_string_lossy().ends_with(ending) && path.is_file()).then_some(path),
        _ => find(&path, depth - 1, ending),
    })
}
