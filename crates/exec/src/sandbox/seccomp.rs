//! Refusing the system calls that lead out of a sandbox, and that neither namespaces nor Landlock cover.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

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

fn compile(landlock: Option<u8>) -> Result<BpfProgram, BackendError> {
    let rule = |tests: &[(u8, SeccompCmpOp, i32)]| {
        let condition = |(argument, test, value): &(u8, SeccompCmpOp, i32)| {
            SeccompCondition::new(*argument, SeccompCmpArgLen::Dword, test.clone(), u64::from(value.cast_unsigned()))
        };
        SeccompRule::new(tests.iter().map(condition).collect::<Result<_, _>>()?)
    };
    // The kernel's keyrings hold logins, and io_uring makes calls that this filter does not see.
    let always = [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_io_uring_setup];
    let mut refused = BTreeMap::from([(libc::SYS_socket, vec![rule(&[(0, Eq, libc::AF_VSOCK)])?])]);
    if let Some(abi) = landlock {
        // These open a connection without the check of its port.
        let fast_open = |flags| rule(&[(flags, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)]);
        for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
            refused.insert(call, vec![fast_open(flags)?]);
        }
        let sockets = refused.entry(libc::SYS_socket).or_default();
        for protocol in [libc::IPPROTO_MPTCP, libc::IPPROTO_SCTP] {
            sockets.push(rule(&[(2, Eq, protocol)])?);
        }
        if abi < UNIX_SOCKETS_ABI {
            sockets.push(rule(&[(0, Eq, libc::AF_UNIX)])?);
            // One of a pair of this type can still send to any path.
            refused.insert(libc::SYS_socketpair, vec![rule(&[(1, MaskedEq(SOCKET_TYPE_BITS), libc::SOCK_DGRAM)])?]);
        }
    }
    refused.extend(always.into_iter().map(|call| (call, vec![])));
    if cfg!(target_arch = "x86_64") {
        let again: Vec<_> = refused.keys().chain(&X32_SENDS).map(|call| (call | X32, vec![])).collect();
        refused.extend(again);
    }
    let refusal = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}
