//! What the guard does for a confined program: it runs the proxy, keeps the logins in step, and tidies up.

use std::collections::BTreeSet;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use serde::{Deserialize, Serialize};
use shiftwork_core::ports::AdapterContext;
use shiftwork_core::sandbox::SharedLogin;
use shiftwork_core::sandbox::hosts::HostRules;
use shiftwork_core::{Error, Result};
use shiftwork_git::remove_path;
use shiftwork_lease::ledger::Refusal;

use super::inside::{self, Message};
use super::login::LoginKeeper;
use super::proxy::{Proxy, Upstream};

#[derive(Clone, Serialize, Deserialize)]
pub struct Services {
    pub hosts: HostRules,
    pub upstream: Upstream,
    pub logins: Vec<SharedLogin>,
    /// Removed at the end.
    pub temp: Option<PathBuf>,
}

pub(super) fn temp_folder(cx: &AdapterContext) -> PathBuf {
    cx.variables.get("TMPDIR").map(PathBuf::from).filter(|path| path.is_absolute()).unwrap_or_else(|| "/tmp".into())
}

/// Its path is short, since that of a socket in it must be.
pub(super) fn make_temp(cx: &AdapterContext) -> Result<PathBuf> {
    let folder = temp_folder(cx);
    let mut builder = tempfile::Builder::new();
    builder.prefix("sw-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    Ok(builder.tempdir_in(&folder).map_err(Error::io(&folder))?.keep())
}

/// How far the start got.
pub enum Start {
    /// The sandbox itself failed, and has said why on stderr.
    NotReached,
    Started,
    Failed(String),
}

pub struct Running {
    proxy: Arc<Proxy>,
    inside: UnixDatagram,
    listening: JoinHandle<Start>,
    logins: Vec<LoginKeeper>,
}

impl Services {
    pub fn start(&self) -> io::Result<Running> {
        let logins = self.logins.iter().map(LoginKeeper::start).collect::<io::Result<_>>()?;
        let (ours, inside) = UnixDatagram::pair()?;
        let proxy = Arc::new(Proxy::new(self.hosts.clone(), self.upstream.clone()));
        let serving = proxy.clone();
        Ok(Running { proxy, inside, listening: thread::spawn(move || listen(&ours, &serving)), logins })
    }

    pub fn tidy_up(&self) {
        let _ = self.temp.as_deref().map(remove_path);
    }
}

impl Running {
    /// The stdin of the process that makes the sandbox.
    pub fn socket(&self) -> io::Result<OwnedFd> {
        self.inside.try_clone().map(OwnedFd::from)
    }

    /// Call it once the tree is dead.
    pub fn finish(self) -> (Start, BTreeSet<Refusal>) {
        self.logins.into_iter().for_each(LoginKeeper::finish);
        // This fails if the thread has ended already.
        let _ = inside::send(&self.inside, &Message::End, None);
        (self.listening.join().unwrap_or(Start::NotReached), self.proxy.refusals())
    }
}

fn listen(socket: &UnixDatagram, proxy: &Arc<Proxy>) -> Start {
    let mut start = Start::NotReached;
    loop {
        match (receive(socket), &start) {
            (Some((Message::Listener(port), Some(listener))), Start::NotReached) => proxy.serve(listener.into(), port),
            #[cfg(target_os = "linux")]
            (Some((Message::SocketCalls, Some(calls))), Start::NotReached) => {
                thread::spawn(move || super::loopback_sockets::serve(&calls));
            }
            (Some((Message::Ready, _)), Start::NotReached) => start = Start::Started,
            (Some((Message::CannotStart(cause), _)), _) => return Start::Failed(cause),
            _ => return start,
        }
    }
}

fn receive(socket: &UnixDatagram) -> Option<(Message, Option<OwnedFd>)> {
    let mut bytes = [0; 1024];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let read = || recvmsg(socket, &mut [IoSliceMut::new(&mut bytes)], &mut control, RecvFlags::empty());
    let length = rustix::io::retry_on_intr(read).ok()?.bytes;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    Some((serde_json::from_slice(&bytes[..length]).ok()?, descriptor))
}
