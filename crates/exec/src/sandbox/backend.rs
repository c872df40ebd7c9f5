//! Which way of confining works on this machine. Each is tried by really starting a process.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;
use shiftwork_core::config::Network;
use shiftwork_core::ports::AdapterContext;
use shiftwork_core::sandbox::seatbelt;
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result, wording};

use super::inside::OPEN_NETWORK;
use super::network::SharedNetwork;
use super::{Plan, bubblewrap};
use crate::{CONFINE_ARG, JOIN_ARG, PROBE_ARG};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Bubblewrap,
    Landlock,
    Seatbelt,
}

#[derive(Debug, Clone)]
pub struct Backend {
    pub kind: Kind,
    /// Why bubblewrap is not in use, on Linux.
    pub fallback_reason: Option<String>,
    pub(super) program: PathBuf,
    /// Landlock's, and otherwise 0.
    pub(super) abi: u8,
}

impl Backend {
    pub(super) fn probe(cx: &AdapterContext, binary: &Path) -> Result<Self> {
        let cannot = |why: String| {
            Error::misconfigured(format!("no agent can start, since this machine has no way to confine it: {why}"))
                .hint(wording::NO_SANDBOX_FIX)
        };
        let found = |kind, program: &Path| Self { kind, fallback_reason: None, program: program.into(), abi: 0 };
        if cfg!(target_os = "macos") {
            let mut policy = shiftwork_core::sandbox::Policy::default();
            policy.allow("/".into(), shiftwork_core::sandbox::Access::Read);
            let profile = seatbelt::profile(&policy, false, false);
            succeed(Command::new(SANDBOX_EXEC).args(["-p", &profile, "/usr/bin/true"]))
                .map_err(|why| cannot(format!("sandbox-exec failed ({why})")))?;
            return Ok(found(Kind::Seatbelt, SANDBOX_EXEC.as_ref()));
        }
        // A relative entry of PATH would be looked up in a folder that an agent may have written.
        let path = cx.variables.get("PATH").map(String::as_str).unwrap_or_default();
        let bwrap = which::which_in_global("bwrap", Some(path)).into_iter().flatten().find(|path| path.is_absolute());
        let reason = match bwrap {
            None => "bubblewrap is not installed".to_owned(),
            Some(bwrap) => match succeed(Command::new(&bwrap).args(bubblewrap::probe_arguments())) {
                Ok(_) => return Ok(found(Kind::Bubblewrap, &bwrap)),
                Err(why) => format!("bubblewrap cannot start ({why})"),
            },
        };
        let network = (cx.config.sandbox.network == Network::Open).then_some(OPEN_NETWORK);
        let abi = succeed(Command::new(binary).arg(PROBE_ARG).args(network))
            .and_then(|abi| abi.trim().parse().map_err(|_| format!("the probe said `{abi}`")))
            .map_err(|why| cannot(format!("{reason}, and Landlock cannot be used ({why})")))?;
        Ok(Self { abi, fallback_reason: Some(reason), ..found(Kind::Landlock, binary) })
    }

    /// Whether a process has no `/tmp` of its own, and so needs a folder in the machine's.
    pub(super) fn needs_temp(&self) -> bool {
        self.kind != Kind::Bubblewrap
    }

    /// The command that confines the program which follows it.
    pub(super) fn command(&self, plan: &Plan, binary: &Path, network: Option<&SharedNetwork>) -> Vec<String> {
        let program = self.program.to_string_lossy().into_owned();
        let binary = binary.to_string_lossy().into_owned();
        let holder = network.and_then(SharedNetwork::holder);
        let mut words = holder.map_or(vec![], |pid| vec![binary.clone(), JOIN_ARG.into(), pid.to_string()]);
        match self.kind {
            Kind::Bubblewrap => {
                words.push(program);
                words.extend(bubblewrap::arguments(plan, !plan.network_is_open && holder.is_none()));
            }
            Kind::Seatbelt => {
                let profile = seatbelt::profile(&plan.policy, plan.network_is_open, plan.uses_keychain);
                words.extend([program, "-p".into(), profile]);
            }
            Kind::Landlock => {}
        }
        words.extend([binary, CONFINE_ARG.into()]);
        words
    }

    pub fn name(&self) -> String {
        match self.kind {
            Kind::Bubblewrap => "bubblewrap".into(),
            Kind::Landlock => format!("Landlock (ABI {}) with seccomp", self.abi),
            Kind::Seatbelt => "Seatbelt".into(),
        }
    }

    /// What it leaves open that bubblewrap does not.
    pub fn gaps(&self) -> Vec<&'static str> {
        const SHARED_LOOPBACK: &str = "runs share this machine's loopback, so two can clash on a port";
        let landlock = [
            (true, SHARED_LOOPBACK),
            (self.abi < 4, "this machine's services can be reached"),
            (
                self.abi >= 4,
                "a service that this machine starts during a run can be reached, if its port is above 1023",
            ),
            (true, "IPv6 cannot be used and UDP cannot be sent, not even on loopback"),
            (self.abi < 6, "your other processes can be sent signals"),
            (self.abi < 9, "Unix sockets cannot be used at all, not even a test's own"),
            (true, "the command lines of other processes can be read, and /dev/shm is shared"),
            (true, "a hidden file shows that it exists, and its mode and times can be changed"),
            (
                true,
                "manifests above the worktree, such as your checkout's Cargo.toml, can be read, as can the names of a Yarn project's files",
            ),
            (true, "/tmp and pseudo-terminals cannot be used, so programs must use $TMPDIR"),
        ];
        match self.kind {
            Kind::Bubblewrap => vec![],
            Kind::Landlock => landlock.into_iter().filter_map(|(applies, gap)| applies.then_some(gap)).collect(),
            Kind::Seatbelt => vec![
                SHARED_LOOPBACK,
                "this machine's services on loopback can be reached",
                "an agent whose login is in the keychain can ask the keychain for other items",
                "the profile has never been tried on a real Mac",
            ],
        }
    }
}

/// What it printed, or why it failed.
fn succeed(command: &mut Command) -> Result<String, String> {
    let output = command.env_clear().stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = one_line(&String::from_utf8_lossy(&output.stderr), 200);
    Err(if said.is_empty() { output.status.to_string() } else { said })
}
