//! The real agent CLIs against a scripted model.

mod fixture;
mod interop_acp;
mod interop_binary;
mod interop_plugin;
mod interop_port;
mod interop_sandbox;
mod interop_wrapper;

use std::path::PathBuf;
use std::process::Command;

use crate::support::succeeds;

const OFFLINE: &str = "SHIFTWORK_TEST_OFFLINE";
const AGENT_BIN: &str = "SHIFTWORK_AGENT_BIN";
const ACP_PATH: &str = "SHIFTWORK_ACP_PATH";

fn agent_bin() -> PathBuf {
    std::env::var_os(AGENT_BIN).expect("SHIFTWORK_AGENT_BIN is not set").into()
}

/// Runs the calling test again with no variables of the user's, in a network namespace that has only loopback.
fn offline(test: impl FnOnce()) {
    if std::env::var_os(OFFLINE).is_some() {
        assert!(std::fs::read_to_string("/proc/net/route").unwrap().lines().count() <= 1, "there is a way out");
        return test();
    }
    let folders = [Ok(agent_bin().display().to_string()), std::env::var(ACP_PATH), std::env::var("PATH")];
    let said = succeeds(
        Command::new("unshare")
            .arg(if rustix::process::geteuid().is_root() { "-n" } else { "-rn" })
            .args(["sh", "-c", r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@""#, "sh"])
            .arg(std::env::current_exe().unwrap())
            .args(["--ignored", "--exact", std::thread::current().name().unwrap()])
            .env_clear()
            .env("PATH", Vec::from_iter(folders.into_iter().flatten()).join(":"))
            .env(AGENT_BIN, agent_bin())
            .env(OFFLINE, "1"),
    );
    assert!(said.contains(" 1 passed"), "{said}");
}

/// Declares a test for each CLI from a function of its kind.
macro_rules! for_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use shiftwork_core::config::AgentKind;

            #[test]
            #[ignore = "interop: needs SHIFTWORK_AGENT_BIN, a folder with the pinned CLIs"]
            fn claude() {
                crate::real_agents::offline(|| super::$test(AgentKind::Claude));
            }

            #[test]
            #[ignore = "interop: needs SHIFTWORK_AGENT_BIN, a folder with the pinned CLIs"]
            fn codex() {
                crate::real_agents::offline(|| super::$test(AgentKind::Codex));
            }
        }
    )*};
}
use for_both;
