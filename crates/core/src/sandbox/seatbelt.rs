//! A policy as a profile for macOS's `sandbox-exec`. A later rule overrides an earlier one.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Access, Policy};

const START: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.FSEvents")
  (global-name "com.apple.trustd")
  (global-name "com.apple.trustd.agent"))
"#;
const LIMITED_NETWORK: &str = r#"(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;
const OPEN_NETWORK: &str = r#"(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.dnssd.service"))
"#;
const KEYCHAIN: &str = r#"(allow mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))
"#;

pub fn profile(policy: &Policy, network_is_open: bool, uses_keychain: bool) -> String {
    let mut profile = [START, if network_is_open { OPEN_NETWORK } else { LIMITED_NETWORK }].concat();
    if uses_keychain {
        profile += KEYCHAIN;
    }
    let mut on_the_way = BTreeSet::new();
    for (path, access) in policy.rules() {
        let verbs = match access {
            Access::Hidden => "deny file-read* file-write*",
            Access::Read => "allow file-read*",
            Access::Write => "allow file-read* file-write* network-bind network-outbound",
        };
        profile += &format!("({verbs} (subpath {}))\n", quoted(path));
        if access != Access::Hidden {
            on_the_way.extend(path.ancestors().skip(1).filter(|folder| policy.access(folder) == Access::Hidden));
        }
    }
    // A path is looked up through each folder above it, also through a hidden one.
    for folder in on_the_way {
        profile += &format!("(allow file-read-metadata (literal {}))\n", quoted(folder));
    }
    profile
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
}
