//! Keeping a program on loopback where there is no network namespace, since Landlock knows ports and not hosts.
//!
//! The kernel hands each of the program's `socket` calls to the guard, which answers with a socket that is bound to the
//! loopback device. Undoing that takes a capability, and the program has none. The guard reads only the three numbers of
//! the call, so there is no memory that the program could change under it.

#![expect(unsafe_code, reason = "seccomp's notifications have no safe interface in the crates that we use")]

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use libc::c_int;
use rustix::event::{PollFd, PollFlags, poll};
use seccompiler::BpfProgram;
use socket2::{Domain, Socket, Type};

/// A connection to another host gets no answer. With this many tries it fails in seconds, and not in minutes.
const CONNECTION_RETRIES: c_int = 2;

/// Puts the filter in force. Each call that it reports waits for an answer on the descriptor that is returned.
pub fn divert(filter: &BpfProgram) -> io::Result<OwnedFd> {
    let program =
        libc::sock_fprog { len: filter.len().try_into().map_err(io::Error::other)?, filter: filter.as_ptr() as _ };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the kernel only copies `program`, whose instructions have the layout of `sock_filter`.
    let listener =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
    let listener = checked(listener as c_int)?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener) })
}

/// Answers until the last process under the filter has ended. With nobody to answer, each call fails.
pub fn serve(listener: &OwnedFd) {
    while has_call(listener) {
        // This fails if the caller has been killed or interrupted.
        let Ok(call) = receive(listener) else { continue };
        let [family, kind, protocol, ..] = call.data.args.map(|argument| argument as c_int);
        let given = open(family, kind, protocol).and_then(|socket| give(listener, call.id, &socket, kind));
        answer(listener, call.id, &given);
    }
}

fn has_call(listener: &OwnedFd) -> bool {
    let mut watched = [PollFd::new(listener, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut watched, None)).is_ok() && watched[0].revents().contains(PollFlags::IN)
}

fn open(family: c_int, kind: c_int, protocol: c_int) -> io::Result<Socket> {
    // An IPv6 socket leaves its device when it is bound to a link-local address. Programs take this answer to mean
    // that the machine has only IPv4.
    if family != libc::AF_INET {
        return Err(io::Error::from_raw_os_error(libc::EAFNOSUPPORT));
    }
    let socket = match (kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK), protocol) {
        (libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => {
            let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
            limit_retries(&socket)?;
            socket
        }
        // Each datagram can name a device of its own, so none may be sent. Gradle needs the socket all the same.
        (libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => {
            let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
            // Linux shuts it, and then reports that it has no peer.
            socket.shutdown(Shutdown::Write).or_else(|error| match error.kind() {
                io::ErrorKind::NotConnected => Ok(()),
                _ => Err(error),
            })?;
            socket
        }
        _ => return Err(io::Error::from_raw_os_error(libc::EPROTONOSUPPORT)),
    };
    socket.bind_device(Some(b"lo"))?;
    socket.set_nonblocking(kind & libc::SOCK_NONBLOCK != 0)?;
    Ok(socket)
}

fn limit_retries(socket: &Socket) -> io::Result<()> {
    let value = std::ptr::from_ref(&CONNECTION_RETRIES).cast();
    let size = size_of::<c_int>() as libc::socklen_t;
    // SAFETY: `value` points to `size` bytes, which the kernel only reads.
    checked(unsafe { libc::setsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_SYNCNT, value, size) }).map(drop)
}

fn receive(listener: &OwnedFd) -> io::Result<libc::seccomp_notif> {
    let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
    let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
    // SAFETY: this request writes one `seccomp_notif`.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) })?;
    Ok(call)
}

/// Returns the socket's number in the caller. The kernel could answer the call in the same step, but a signal to the
/// guard would then leave the caller with descriptor 0.
fn give(listener: &OwnedFd, id: u64, socket: &Socket, kind: c_int) -> io::Result<c_int> {
    let newfd_flags = if kind & libc::SOCK_CLOEXEC == 0 { 0 } else { libc::O_CLOEXEC.cast_unsigned() };
    let gift =
        libc::seccomp_notif_addfd { id, flags: 0, srcfd: socket.as_raw_fd().cast_unsigned(), newfd: 0, newfd_flags };
    // SAFETY: this request reads one `seccomp_notif_addfd`.
    retried(|| unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const gift) })
}

/// It fails only if the caller has gone.
fn answer(listener: &OwnedFd, id: u64, result: &io::Result<c_int>) {
    let (val, error) = match result {
        Ok(number) => (i64::from(*number), 0),
        Err(error) => (0, -error.raw_os_error().unwrap_or(libc::EPERM)),
    };
    let answer = libc::seccomp_notif_resp { id, val, error, flags: 0 };
    // SAFETY: this request reads one `seccomp_notif_resp`.
    let _ = retried(|| unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) });
}

fn retried(call: impl Fn() -> c_int) -> io::Result<c_int> {
    loop {
        match checked(call()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
