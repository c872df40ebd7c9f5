//! Confining this process with Landlock, which needs no privilege and no namespace.

use std::fs;
use std::path::Path;

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, LandlockStatus, NetPort, PathBeneath,
    PathFd, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use shiftwork_core::sandbox::{Access, Policy};

use super::inside::{Restriction, Sockets};

/// Before this one, any file could be truncated.
const OLDEST: ABI = ABI::V3;
const NEWEST: ABI = ABI::V10;
/// `/dev/pts` is not here, since it has the user's terminals.
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/shm"];

/// Returns the version of Landlock that is in force.
pub fn restrict(restriction: &Restriction) -> Result<u8, String> {
    let status = rules(restriction).and_then(RulesetCreated::restrict_self).map_err(|error| match error {
        RulesetError::HandleAccesses(_) => "this kernel has it off, or is older than Linux 6.2".into(),
        error => error.to_string(),
    })?;
    let LandlockStatus::Available { effective_abi, .. } = status.landlock else { return Err("it is off".into()) };
    // Root could otherwise go round it. With `no_new_privs`, which is now set, no program gets them back.
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
        .map_err(|error| format!("cannot drop capabilities: {error}"))?;
    Ok(effective_abi as u8)
}

fn rules(Restriction { policy, listed, sockets }: &Restriction) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?;
    if *sockets != Sockets::Anywhere {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    let mut rules = ruleset.create()?;
    let read = AccessFs::from_read(NEWEST);
    let write = AccessFs::from_all(NEWEST) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    add(&mut rules, Path::new("/proc"), read)?;
    listed.iter().try_for_each(|folder| add(&mut rules, folder, AccessFs::ReadDir.into()))?;
    for device in DEVICES {
        add(&mut rules, Path::new(device), write & !AccessFs::ResolveUnix)?;
    }
    for (path, access) in policy.rules() {
        match access {
            Access::Hidden => {}
            Access::Read => add_around_hidden(&mut rules, policy, path, read)?,
            Access::Write => add_around_hidden(&mut rules, policy, path, write)?,
        }
    }
    // A test must be able to reach a server that it starts.
    if let Sockets::Loopback { closed_ports } = sockets {
        for port in (1..=u16::MAX).filter(|port| !closed_ports.contains(port)) {
            (&mut rules).add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
        }
    }
    Ok(rules)
}

/// Landlock has no rule that takes access away, so a folder with something hidden in it is opened entry by entry.
fn add_around_hidden(
    rules: &mut RulesetCreated,
    policy: &Policy,
    path: &Path,
    rights: BitFlags<AccessFs>,
) -> Result<(), RulesetError> {
    if !policy.hides_something_in(path) {
        return add(rules, path, rights);
    }
    add(rules, path, AccessFs::ReadDir.into())?;
    let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut open = entries.filter(|entry| policy.access(entry) != Access::Hidden && !entry.is_symlink());
    open.try_for_each(|entry| add_around_hidden(rules, policy, &entry, rights))
}

fn add(rules: &mut RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> Result<(), RulesetError> {
    let Ok(opened) = PathFd::new(path) else { return Ok(()) };
    let rights = if path.is_dir() { rights } else { rights & AccessFs::from_file(NEWEST) };
    rules.add_rule(PathBeneath::new(opened, rights)).map(drop)
}
