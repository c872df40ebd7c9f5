//! Refusing the system calls that lead out of a sandbox, and that neither namespaces nor Landlock cover.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::inside::Sockets;
use super::loopback_sockets;

/// On x86-64, each call has a second number with this bit set.
const X32: i64 = 0x4000_0000;
/// The numbers of `sendmsg` and `sendmmsg` there, which are not the usual ones.
const X32_SENDS: [i64; 2] = [518, 538];
const SOCKET_TYPE_BITS: u64 = 0xf;
/// From this version on, Landlock limits Unix sockets by their paths.
const UNIX_SOCKETS_ABI: u8 = 9;

/// `landlock` is the version in force, if that is the back end.
pub fn restrict(landlock: Option<u8>) -> Result<(), String> {
    let program = compile(landlock).map_err(|error| error.to_string())?;
    seccompiler::apply_filter(&program).map_err(|error| format!("seccomp: {error}"))
}

/// Refuses each socket that could lead to another machine, or has the guard make it. In that case it returns the
/// descriptor on which the calls arrive.
pub fn restrict_sockets(sockets: &Sockets) -> Result<Option<OwnedFd>, String> {
    let filter = |action| network_sockets(action).map_err(|error| error.to_string());
    match sockets {
        Sockets::Anywhere => Ok(None),
        Sockets::Nowhere => {
            let refusing = filter(SeccompAction::Errno(libc::EAFNOSUPPORT.cast_unsigned()))?;
            seccompiler::apply_filter(&refusing).map(|()| None).map_err(|error| format!("seccomp: {error}"))
        }
        Sockets::Loopback { .. } => {
            // The compiler has no action that notifies, so another one holds its place.
            let mut notifying = filter(SeccompAction::Trace(0))?;
            for instruction in notifying.iter_mut().filter(|it| it.k == libc::SECCOMP_RET_TRACE) {
                instruction.k = libc::SECCOMP_RET_USER_NOTIF;
            }
            loopback_sockets::divert(&notifying).map(Some).map_err(|error| match error.kind() {
                ErrorKind::ResourceBusy => {
                    "another program supervises the system calls here, so the network cannot be limited".into()
                }
                _ => format!("seccomp: {error}"),
            })
        }
    }
}

fn network_sockets(action: SeccompAction) -> Result<BpfProgram, BackendError> {
    let calls = [(libc::SYS_socket, vec![rule(&[(0, Ne, libc::AF_UNIX), (0, Ne, libc::AF_NETLINK)])?])];
    filter(calls.into(), action)
}

fn filter(calls: BTreeMap<i64, Vec<SeccompRule>>, action: SeccompAction) -> Result<BpfProgram, BackendError> {
    SeccompFilter::new(calls, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()
}

/// Each test is of one argument, by its place.
fn rule(tests: &[(u8, SeccompCmpOp, i32)]) -> Result<SeccompRule, BackendError> {
    let condition = |(argument, test, value): &(u8, SeccompCmpOp, i32)| {
        SeccompCondition::new(*argument, SeccompCmpArgLen::Dword, test.clone(), u64::from(value.cast_unsigned()))
    };
    SeccompRule::new(tests.iter().map(condition).collect::<Result<_, _>>()?)
}

fn compile(landlock: Option<u8>) -> Result<BpfProgram, BackendError> {
    // The kernel's keyrings hold logins, and io_uring makes calls that this filter does not see.
    let always = [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_io_uring_setup];
    let mut refused = BTreeMap::from([(libc::SYS_socket, vec![rule(&[(0, Eq, libc::AF_VSOCK)])?])]);
    if let Some(abi) = landlock {
        // These open a connection without the check of its port.
        let fast_open = |flags| rule(&[(flags, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)]);
        for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
            refused.insert(call, vec![fast_open(flags)?]);
        }
        // If the guard were killed, a program could otherwise answer its own calls.
        let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as i32;
        refused.insert(libc::SYS_seccomp, vec![rule(&[(1, MaskedEq(listener as u64), listener)])?]);
        if abi < UNIX_SOCKETS_ABI {
            refused.entry(libc::SYS_socket).or_default().push(rule(&[(0, Eq, libc::AF_UNIX)])?);
            // One of a pair of this type can still send to any path.
            refused.insert(libc::SYS_socketpair, vec![rule(&[(1, MaskedEq(SOCKET_TYPE_BITS), libc::SOCK_DGRAM)])?]);
        }
    }
    refused.extend(always.into_iter().map(|call| (call, vec![])));
    if cfg!(target_arch = "x86_64") {
        let again: Vec<_> = refused.keys().chain(&X32_SENDS).map(|call| (call | X32, vec![])).collect();
        refused.extend(again);
    }
    filter(refused, SeccompAction::Errno(libc::EPERM.cast_unsigned()))
}
