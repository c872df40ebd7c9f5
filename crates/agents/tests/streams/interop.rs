//! Streams captured from the real Claude Code and Codex.

use super::*;

/// How the process ended, how that must be read, and the captures with their tokens.
const EXPECTED: &[(Exit, &str, &str)] = &[
    (Exit::Code(0), "answered", "claude-schema=2500 codex-schema=2100"),
    (Exit::Code(0), "finished", "claude-success=2500 claude-ask=2500 claude-commit=2500 claude-schema-ignored=2500"),
    (Exit::Code(0), "finished", "claude-resume-first=2500 claude-resume=1250 claude-resume-other-cwd=1250"),
    (Exit::Code(0), "finished", "claude-resume-after-sigterm=1250 codex-resume-after-sigterm=2100"),
    (Exit::Code(0), "finished", "codex-success=2100 codex-ask=2100 codex-cmd-fails=2100 codex-commit=2100"),
    (Exit::Code(0), "finished", "codex-read-only=2100 codex-schema-invalid=2100 codex-resume-unknown-name=1050"),
    // Each is replayed as a new thread, so it is charged for the runs before it too.
    (Exit::Code(0), "finished", "codex-resume-first=2100 codex-resume=4200 codex-resume-no-flags=6300"),
    (Exit::Code(0), "failed", "claude-denied=2500 claude-default-mode=2500"),
    (Exit::Code(1), "failed", "claude-max-turns=2500 claude-schema-invalid=6250 claude-resume-unknown=0"),
    (Exit::Code(1), "over-budget", "claude-max-budget=2500"),
    (Exit::Code(1), "login", "claude-401=0 claude-401-default-retries=0 claude-credit=0 claude-no-auth=0"),
    (Exit::Code(1), "login", "codex-401=0 codex-quota=0"),
    (Exit::Code(1), "unavailable", "claude-429=0 claude-500=0 claude-500-default-retries=0 codex-429=0 codex-500=0"),
    (Exit::Code(1), "limit-until", "claude-usage-limit=0 codex-usage-limit=0"),
    (Exit::Stalled(Duration::MAX), "unavailable", "codex-unreachable=0"),
    (Exit::Signal(9), "failed", "claude-sigkill=1201 codex-sigkill-wrapper=0"),
    (Exit::Stopped, "stopped", "claude-sigint=1250 claude-sigterm=1201 claude-sigterm-waiting=0"),
    (Exit::Stopped, "stopped", "claude-resume-after-sigterm-first=1201 codex-resume-after-sigterm-first=0"),
    (Exit::Stopped, "stopped", "codex-sigint=0 codex-sigterm=0 codex-sigterm-waiting=0 codex-sigterm-full-access=0"),
];

#[test]
#[ignore = "interop: needs SHIFTWORK_AGENT_STREAMS, a folder of captured streams"]
fn every_captured_stream_is_read_rightly() {
    let dir = PathBuf::from(std::env::var_os("SHIFTWORK_AGENT_STREAMS").expect("SHIFTWORK_AGENT_STREAMS is not set"));
    let mut unread: Vec<_> = fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    for (exit, expected, captures) in EXPECTED {
        for (name, tokens) in captures.split(' ').map(|capture| capture.split_once('=').unwrap()) {
            let path = dir.join(format!("{name}.jsonl"));
            let kind = if name.starts_with("claude") { AgentKind::Claude } else { AgentKind::Codex };
            let outcome = Bench::new(kind).run(take(fs::read_to_string(&path).expect(name).lines(), *exit));
            assert_eq!((kind_of(&outcome.end), &*outcome.usage.tokens.to_string()), (*expected, tokens), "{name}");
            unread.retain(|other| *other != path);
        }
    }
    assert!(unread.is_empty(), "nothing is expected of {unread:?}");
}
