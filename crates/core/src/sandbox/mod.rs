//! What a confined process may reach. These are the rules; `shiftwork-exec` enforces them.

pub mod hosts;
mod policy;
pub mod programs;
pub mod refusals;
pub mod seatbelt;
pub mod toolchains;
pub mod variables;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::secrets::Secrets;

pub use hosts::Reach;
pub use policy::{Access, Policy};

/// Each pattern that a launch needs is otherwise compiled at its first use.
pub fn compile_patterns() {
    let anchors = programs::Anchors { home: None, checkout: Path::new("/") };
    programs::named_in("sh", anchors);
    variables::treatment("NAME");
    toolchains::is_credential_file("");
    toolchains::confined_settings("url = https://example.com", &Secrets::default());
    hosts::Host::parse("");
}

/// What one launch needs beyond the system, the toolchains and what `sandbox.*` grants to all.
#[derive(Debug, Clone, Default)]
pub struct Confinement {
    /// The user's checkout, from which relative paths in the config start.
    pub checkout: PathBuf,
    /// Its private home folder, which lasts from one launch to the next.
    pub home: PathBuf,
    /// The home folder of runs on the base, of which its own may be a copy.
    pub cache: Option<PathBuf>,
    pub write: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    /// Hidden even if they lie in a folder of the system's.
    pub hidden: Vec<PathBuf>,
    /// Shell commands of the user's that it may run. The programs that they name can be read.
    pub commands: Vec<String>,
    /// Written before it starts. A relative path is in its home folder.
    pub files: Vec<(PathBuf, String)>,
    /// Made before it starts, each with its target. A relative path is in its home folder.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// As in `sandbox.hosts`.
    pub hosts: Vec<String>,
    /// Variables that name the user's proxy for this launch, in the place of those in Shiftwork's environment.
    pub proxy_variables: Vec<(String, String)>,
    pub reach: Reach,
    /// Requests to loopback go to the proxy too, and so to the machine's. That shows a registry there.
    pub proxies_loopback: bool,
    /// Launches with this and the same home folder have one loopback.
    pub shares_network: bool,
    pub logins: Vec<SharedLogin>,
    /// On macOS, its login is in the keychain.
    pub uses_keychain: bool,
}

/// A JSON file with a login, and the stand-in that a confined agent gets. The two are kept in step, because the agents
/// replace the file when they refresh it, and a refresh token works only once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SharedLogin {
    pub real: PathBuf,
    /// In a folder that the agent can write, and cannot replace.
    pub stand_in: PathBuf,
    /// A folder that the agent cannot reach, for locks and for what the two files last agreed on.
    pub state: PathBuf,
    /// The top-level fields that the agent sees. `None` is all of them.
    pub shown: Option<Vec<String>>,
    /// The top-level fields that go back to the real file.
    pub renewed: Vec<String>,
    /// A JSON pointer to the refresh token. A change that loses it is a logout, which does not go back.
    pub token: String,
}
