//! Confining a process. A [`Plan`] says what one launch may reach, and a back end enforces it.
//!
//! ```text
//! runner → guard (proxy, logins) → bwrap or sandbox-exec → this binary (`inside`) → the program
//! ```

mod backend;
mod bubblewrap;
mod diagnosis;
mod grants;
mod home;
pub(crate) mod inside;
#[cfg(target_os = "linux")]
mod landlock;
mod login;
#[cfg(target_os = "linux")]
mod loopback_sockets;
mod network;
mod plan;
mod proxy;
mod proxy_request;
#[cfg(target_os = "linux")]
mod seccomp;
pub(crate) mod services;
mod toolchains;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Once, OnceLock};
use std::thread;

use parking_lot::Mutex;
use shiftwork_core::Result;
use shiftwork_core::config::Network;
use shiftwork_core::ports::{AdapterContext, Launch};
use shiftwork_core::sandbox::Confinement;
use shiftwork_core::text::shell_word;

pub use backend::{Backend, Kind};
pub(crate) use diagnosis::Diagnosis;
pub use network::join_main;
use network::{SharedNetwork, SharedNetworks};
pub(crate) use plan::Plan;
use proxy::Upstream;
use services::Services;

pub(crate) struct Sandbox {
    cx: AdapterContext,
    binary: PathBuf,
    backend: OnceLock<Backend>,
    probing: Mutex<()>,
    rules_compiled: Once,
    networks: SharedNetworks,
}

/// How to start one confined program. It must be kept until that has ended.
pub(crate) struct Confined {
    /// Goes in front of the program.
    pub prefix: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub services: Services,
    pub plan: Plan,
    _network: Option<Arc<SharedNetwork>>,
}

impl Sandbox {
    pub fn new(cx: &AdapterContext, binary: PathBuf) -> Self {
        Self {
            cx: cx.clone(),
            binary,
            backend: OnceLock::new(),
            probing: Mutex::default(),
            rules_compiled: Once::new(),
            networks: SharedNetworks::default(),
        }
    }

    /// A failure is not remembered, so that installing bubblewrap needs no restart.
    pub fn backend(&self) -> Result<&Backend> {
        let _one_at_a_time = self.probing.lock();
        match self.backend.get() {
            Some(backend) => Ok(backend),
            None => Backend::probe(&self.cx, &self.binary).map(|backend| self.backend.get_or_init(|| backend)),
        }
    }

    /// Compiling the patterns of the rules takes longer than starting a sandbox, so it is done while the lease is taken.
    pub fn expect_launch(&self) {
        self.rules_compiled.call_once(|| drop(thread::spawn(shiftwork_core::sandbox::compile_patterns)));
    }

    pub fn confine(&self, launch: &Launch, confinement: &Confinement) -> Result<Confined> {
        let backend = self.backend()?;
        let is_open = self.cx.config.sandbox.network == Network::Open;
        let temp = backend.needs_temp().then(|| services::make_temp(&self.cx)).transpose()?;
        let mut plan = Plan::new(&self.cx, launch, confinement, backend, &self.binary, temp.as_deref())?;
        let shared = confinement.shares_network && !is_open;
        let network = shared.then(|| self.networks.join(&confinement.home, backend)).transpose()?;
        plan.connect(is_open, network.as_deref(), backend);
        let services = Services {
            hosts: plan.hosts.clone(),
            upstream: Upstream::from_variables(
                &self.cx.variables.clone().into_iter().chain(confinement.proxy_variables.clone()).collect(),
            ),
            logins: confinement.logins.clone(),
            temp,
        };
        let prefix = backend.command(&plan, &self.binary, network.as_deref());
        Ok(Confined { prefix, variables: plan.variables_with_request(), services, plan, _network: network })
    }

    /// See [`Runner::confining_script`](shiftwork_core::ports::Runner::confining_script).
    pub fn script(&self, launch: &Launch, confinement: &Confinement) -> Result<String> {
        let backend = self.backend()?;
        let temp = backend.needs_temp().then(|| confinement.home.with_file_name("tmp"));
        let mut plan = Plan::new(&self.cx, launch, confinement, backend, &self.binary, temp.as_deref())?;
        plan.request.has_guard = false;
        // The script is a file, so it names the user's variables and does not hold their values.
        let assignment = |(name, value): (String, String)| {
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if is_plain && self.cx.variables.get(&name) == Some(&value) {
                format!("{name}=\"${name}\"")
            } else {
                shell_word(&format!("{name}={value}"))
            }
        };
        let variables = Vec::from_iter(plan.variables_with_request().into_iter().map(assignment)).join(" ");
        let command = Vec::from_iter(backend.command(&plan, &self.binary, None).iter().map(|word| shell_word(word)));
        Ok(format!("exec env -i {variables} GIT_DIR=\"$GIT_DIR\" {} \"$@\"\n", command.join(" ")))
    }
}
