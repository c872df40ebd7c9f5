//! The last step before a confined program: this binary again, which finishes the sandbox and then becomes the program.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::{Deserialize, Serialize};
use shiftwork_core::sandbox::Policy;

use super::home::Furnishing;

pub const REQUEST_VARIABLE: &str = "SHIFTWORK_SANDBOX_REQUEST";
/// Tells the probe that the network need not be limited.
pub const OPEN_NETWORK: &str = "open";
pub const CANNOT_START: u8 = 127;
const LOOPBACK: &str = "localhost,127.0.0.1,::1";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub home: PathBuf,
    pub furnishing: Furnishing,
    pub stdin: Option<PathBuf>,
    /// The program's `PATH`. The program itself is looked up on the user's, which no branch can add to.
    pub path: Option<String>,
    /// Its own stdin is a socket to the guard. Otherwise the program gets that stdin.
    pub has_guard: bool,
    pub proxied: Option<Proxied>,
    pub landlock: Option<Restriction>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Proxied {
    /// Each is opened on the sandbox's loopback, and leads to the same port of the machine's.
    pub ports: Vec<u16>,
    pub loopback_too: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Restriction {
    pub policy: Policy,
    /// The names in it can be listed. Yarn does that for a folder above its own with a `package.json`.
    pub listed: Option<PathBuf>,
    pub sockets: Sockets,
}

/// Where a program under Landlock can connect to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sockets {
    Nowhere,
    Loopback { closed_ports: BTreeSet<u16> },
    Anywhere,
}

/// What the guard is told, one to a datagram.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// It comes with a listening socket: the proxy's, or that of this port.
    Listener(Option<u16>),
    /// It comes with the descriptor on which the program's `socket` calls arrive.
    SocketCalls,
    Ready,
    CannotStart(String),
    /// The guard sends this to itself.
    End,
}

/// Runs as the binary's `main` when its first argument is [`CONFINE_ARG`](crate::CONFINE_ARG).
pub fn confine_main(argv: &[OsString]) -> ExitCode {
    let Err(cause) = become_program(argv);
    eprintln!("shiftwork: {cause}");
    ExitCode::from(CANNOT_START)
}

/// The same for [`PROBE_ARG`](crate::PROBE_ARG). It prints Landlock's version.
pub fn probe_main(args: &[OsString]) -> ExitCode {
    let sockets = if args == [OPEN_NETWORK] {
        Sockets::Anywhere
    } else {
        Sockets::Loopback { closed_ports: (0..=u16::MAX).collect() }
    };
    match restrict(Some(&Restriction { policy: Policy::default(), listed: None, sockets })) {
        Ok((abi, _)) => {
            println!("{abi}");
            ExitCode::SUCCESS
        }
        Err(cause) => {
            eprintln!("{cause}");
            ExitCode::FAILURE
        }
    }
}

fn become_program(argv: &[OsString]) -> Result<std::convert::Infallible, String> {
    let failed = |error: io::Error| error.to_string();
    let request = std::env::var(REQUEST_VARIABLE).unwrap_or_default();
    let request: Request = serde_json::from_str(&request).map_err(|error| error.to_string())?;
    let (program, args) = argv.split_first().ok_or("there is no program to run")?;
    let mut command = Command::new(which::which(program).unwrap_or_else(|_| program.into()));
    command.arg0(program).args(args).env_remove(REQUEST_VARIABLE).envs(request.path.iter().map(|path| ("PATH", path)));
    let guard = request.has_guard.then(|| io::stdin().as_fd().try_clone_to_owned().map(UnixDatagram::from));
    let guard = guard.transpose().map_err(failed)?;
    let mut java = format!("-Duser.home={}", request.home.display());
    if let (Some(guard), Some(proxied)) = (&guard, &request.proxied) {
        let port = listen(guard, proxied).map_err(|error| format!("cannot open the proxy's port: {error}"))?;
        use_proxy(&mut command, port, if proxied.loopback_too { "" } else { LOOPBACK });
        for scheme in ["http", "https"] {
            java += &format!(" -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}");
        }
    }
    // Java reads neither HOME nor the proxy from its environment.
    for name in ["MAVEN_OPTS", "GRADLE_OPTS"] {
        command.env(name, format!("{} {java}", std::env::var(name).unwrap_or_default()).trim_start());
    }
    crate::allow_huge_pages();
    let (_, socket_calls) = restrict(request.landlock.as_ref())?;
    request.furnishing.apply(&request.home)?;
    let Some(guard) = guard else { return Err(failed(command.exec())) };
    command.stdin(request.stdin.map_or(Ok(Stdio::null()), |path| File::open(path).map(Stdio::from)).map_err(failed)?);
    if let Some(calls) = socket_calls {
        send(&guard, &Message::SocketCalls, Some(calls.as_fd())).map_err(failed)?;
    }
    send(&guard, &Message::Ready, None).map_err(failed)?;
    let cause = failed(command.exec());
    send(&guard, &Message::CannotStart(cause.clone()), None).map_err(failed)?;
    Err(cause)
}

/// Returns the version of Landlock, and the descriptor for [`Message::SocketCalls`].
#[cfg(target_os = "linux")]
fn restrict(landlock: Option<&Restriction>) -> Result<(u8, Option<OwnedFd>), String> {
    let abi = landlock.map(super::landlock::restrict).transpose()?;
    let socket_calls = landlock.map_or(Ok(None), |it| super::seccomp::restrict_sockets(&it.sockets))?;
    super::seccomp::restrict(abi)?;
    Ok((abi.unwrap_or_default(), socket_calls))
}

#[cfg(not(target_os = "linux"))]
fn restrict(landlock: Option<&Restriction>) -> Result<(u8, Option<OwnedFd>), String> {
    landlock.map_or(Ok((0, None)), |_| Err("Landlock is only on Linux".into()))
}

/// The sockets belong to this network, and the guard serves them from the machine's. Returns the proxy's port.
fn listen(guard: &UnixDatagram, proxied: &Proxied) -> io::Result<u16> {
    for port in &proxied.ports {
        let listeners =
            [TcpListener::bind((Ipv4Addr::LOCALHOST, *port)), TcpListener::bind((Ipv6Addr::LOCALHOST, *port))];
        // A process that shares this network may have opened it, and one below 1024 is reached only through the proxy.
        for listener in listeners.iter().flatten() {
            send(guard, &Message::Listener(Some(*port)), Some(listener.as_fd()))?;
        }
    }
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    send(guard, &Message::Listener(None), Some(proxy.as_fd()))?;
    Ok(proxy.local_addr()?.port())
}

fn use_proxy(command: &mut Command, port: u16, exempt: &str) {
    let url = format!("http://127.0.0.1:{port}");
    let names = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"];
    command.envs(names.map(|name| (name, &url)));
    command.envs([("NO_PROXY", exempt), ("no_proxy", exempt)]);
}

pub fn send(socket: &UnixDatagram, message: &Message, descriptor: Option<BorrowedFd<'_>>) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if descriptor.is_some() {
        control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    }
    sendmsg(socket, &[IoSlice::new(&serde_json::to_vec(message)?)], &mut control, SendFlags::empty())?;
    Ok(())
}
