//! One loopback for two sandboxes, so that an agent can reach the product that `qa.start` runs.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use shiftwork_core::{Error, Result};

use super::{Backend, Kind};

#[derive(Default)]
pub struct SharedNetworks(Mutex<HashMap<PathBuf, Weak<SharedNetwork>>>);

pub struct SharedNetwork {
    /// A process that only keeps the namespace alive, until its stdin closes, and its id.
    holder: Option<(Child, u32)>,
    /// Where there are no namespaces, a port that is opened later may be the product's.
    pub ports_before: BTreeSet<u16>,
}

impl SharedNetworks {
    pub fn join(&self, key: &Path, backend: &Backend) -> Result<Arc<SharedNetwork>> {
        let mut networks = self.0.lock();
        networks.retain(|_, network| network.strong_count() > 0);
        if let Some(network) = networks.get(key).and_then(Weak::upgrade) {
            return Ok(network);
        }
        let holder = (backend.kind == Kind::Bubblewrap).then(|| hold(&backend.program)).transpose();
        let holder = holder.map_err(|error| Error::failed(format!("cannot make a network for `qa.start`: {error}")))?;
        let network = Arc::new(SharedNetwork { holder, ports_before: listening_ports() });
        networks.insert(key.into(), Arc::downgrade(&network));
        Ok(network)
    }
}

fn hold(bwrap: &Path) -> io::Result<(Child, u32)> {
    let mut child = Command::new(bwrap)
        .args(["--unshare-user-try", "--unshare-net", "--dev-bind", "/", "/", "/bin/sh", "-c", "echo $$; read -r _"])
        .env_clear()
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut line = String::new();
    child.stdout.take().map(|stdout| BufReader::new(stdout).read_line(&mut line)).transpose()?;
    let pid = line.trim().parse().map_err(io::Error::other)?;
    Ok((child, pid))
}

impl SharedNetwork {
    pub fn holder(&self) -> Option<u32> {
        self.holder.as_ref().map(|(_, pid)| *pid)
    }
}

impl Drop for SharedNetwork {
    fn drop(&mut self) {
        if let Some((child, _)) = &mut self.holder {
            // This closes its stdin first.
            let _ = child.wait();
        }
    }
}

/// Runs as the binary's `main` when its first argument is [`JOIN_ARG`](crate::JOIN_ARG): a holder's id and a command follow.
pub fn join_main(args: &[OsString]) -> ExitCode {
    let error = match args {
        [holder, program, args @ ..] => {
            enter(holder.as_ref()).map_or_else(|error| error, |()| Command::new(program).args(args).exec())
        }
        _ => io::ErrorKind::InvalidInput.into(),
    };
    eprintln!("shiftwork: cannot join the network of `qa.start`: {error}");
    ExitCode::FAILURE
}

#[cfg(target_os = "linux")]
fn enter(holder: &Path) -> io::Result<()> {
    use std::fs;
    use std::os::fd::AsFd;

    let theirs = Path::new("/proc").join(holder).join("ns");
    let network = fs::File::open(theirs.join("net"))?;
    if fs::read_link(theirs.join("user"))? != fs::read_link("/proc/self/ns/user")? {
        rustix::thread::move_into_link_name_space(fs::File::open(theirs.join("user"))?.as_fd(), None)?;
    }
    Ok(rustix::thread::move_into_link_name_space(network.as_fd(), None)?)
}

#[cfg(not(target_os = "linux"))]
fn enter(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The TCP ports that anything on this machine listens on. Only Linux tells.
pub fn listening_ports() -> BTreeSet<u16> {
    const LISTEN: &str = "0A";
    let port = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().take(4).collect();
        let [_, local, _, LISTEN] = fields[..] else { return None };
        u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok()
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines()).filter_map(port).collect()
}
