//! Telling from a program's output what the sandbox may have kept from it. Only the proxy knows for certain.

use std::sync::LazyLock;

use shiftwork_lease::ledger::{Refusal, Resource};

use super::hosts::{Host, HostRules, Reach};
use crate::Config;
use crate::config::Network;
use crate::pattern::Regex;

/// For one launch, and for one item.
pub const MAX_REFUSALS: usize = 20;
/// A longer line is searched only this far.
const MAX_LINE_BYTES: usize = 16 << 10;

static FILE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"permission denied|not permitted|read-only file|no such file|not found|nonexistent|does not exist";
    Regex::new(&format!(r"(?i-u){words}|can(no|')t (open|find|read|create|access)|EACCES|EROFS|ENOENT")).unwrap()
});
static WRITE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i-u)read-only file|EROFS|mkdir|for writing|(not|n't|failed to|unable to) (create|write|touch|remove)",
    )
    .unwrap()
});
static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?:^|[\s'"`‘“(\[=])(/[^\s'"`’”:;,()\[\]\\]+)"#).unwrap());
static NO_CONNECTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)connection refused|ECONNREFUSED|(failed|unable) to connect|could(n't| not) connect|EACCES|connect: permission denied")
        .unwrap()
});
static LOCAL_PORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:localhost|127\.0\.0\.1|::1)[^0-9]{0,12}?(?:[:/]|port[ =]|, )([0-9]{2,5})(?-u:\b)").unwrap()
});
static NO_NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)network is unreachable|ENETUNREACH|temporary failure in name resolution|EAI_AGAIN").unwrap()
});
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\b[A-Z][A-Z0-9_]{3,}\b").unwrap());

/// What a line complains of. Whether the sandbox is the cause depends on what this machine has.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Complaint {
    File { path: String, writing: bool },
    Port(u16),
    NoNetwork,
}

pub fn complaints(line: &str) -> Vec<Complaint> {
    let line = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
    let mut found = vec![];
    // An agent's event holds the lines of a command's output in one of its JSON strings.
    for line in line.split("\\n").flat_map(|line| line.split("\",\"")) {
        if FILE_ERROR.is_match(line) {
            let writing = WRITE_ERROR.is_match(line);
            let paths: Vec<_> =
                PATH.captures_iter(line).map(|found| found[1].trim_end_matches('.').to_owned()).collect();
            // A program begins its complaint with its own name.
            let is_own_name = line.starts_with('/') && (writing || paths.len() > 1);
            found
                .extend(paths.into_iter().skip(usize::from(is_own_name)).map(|path| Complaint::File { path, writing }));
        }
        if line.contains("out of pty devices") {
            found.extend(["/dev/ptmx", "/dev/pts"].map(|path| Complaint::File { path: path.into(), writing: true }));
        }
        if NO_CONNECTION.is_match(line) {
            found.extend(LOCAL_PORT.captures_iter(line).filter_map(|found| found[1].parse().ok()).map(Complaint::Port));
        }
        if NO_NETWORK.is_match(line) {
            found.push(Complaint::NoNetwork);
        }
    }
    found
}

/// The words of a line that could be names of variables.
pub fn variable_names(line: &str) -> impl Iterator<Item = &str> {
    VARIABLE.find_iter(&line[..line.floor_char_boundary(MAX_LINE_BYTES)]).map(|found| found.as_str())
}

/// Whether the config has since gained what would have allowed it.
pub fn is_allowed_now(refusal: &Refusal, config: &Config) -> bool {
    let sandbox = &config.sandbox;
    let rules = HostRules::new(&sandbox.hosts, &sandbox.ports, Reach::Listed);
    let is_open = sandbox.network == Network::Open;
    let has = |entries: &[String]| entries.iter().any(|entry| std::path::Path::new(&refusal.name).starts_with(entry));
    match refusal.resource {
        Resource::Host => is_open || Host::parse(&refusal.name).is_some_and(|host| rules.hosts.contains(&host)),
        Resource::Port => is_open || refusal.name.parse().is_ok_and(|port| rules.ports.contains(&port)),
        Resource::Network => is_open,
        Resource::Read => has(&sandbox.read) || has(&sandbox.write),
        Resource::Write => has(&sandbox.write),
        Resource::Variable => config.agent.pass_env.contains(&refusal.name),
        Resource::Unknown => true,
    }
}
