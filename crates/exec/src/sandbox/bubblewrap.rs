//! A plan as the arguments of `bwrap`.

use std::path::Path;

use shiftwork_core::sandbox::Access;

use super::Plan;

/// There is no `--die-with-parent`, which would kill an agent before it could report its cost. The guard ends the tree.
const ISOLATION: &str =
    "--unshare-user-try --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup-try --cap-drop ALL";
const OWN_FOLDERS: &str = "--proc /proc --dev /dev --tmpfs /tmp --tmpfs /var/tmp";
/// Root can write these without any capability, and so have the kernel run a program outside.
const KERNEL_SETTINGS: [&str; 2] = ["/proc/sys", "/proc/sysrq-trigger"];

fn is_own_temp(path: &Path) -> bool {
    path.starts_with("/tmp") || path.starts_with("/var/tmp")
}

pub fn probe_arguments() -> Vec<String> {
    let words = format!("{ISOLATION} --unshare-net --ro-bind / / --proc /proc --dev /dev /bin/sh -c :");
    words.split(' ').map(String::from).collect()
}

pub fn arguments(plan: &Plan, own_network: bool) -> Vec<String> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut words: Vec<_> = ISOLATION.split(' ').map(String::from).collect();
    let mut add = |more: &[&str]| words.extend(more.iter().map(|word| (*word).to_owned()));
    if own_network {
        add(&["--unshare-net"]);
    }
    let root = Path::new("/");
    let mut emptied = vec![];
    match plan.policy.access(root) {
        Access::Hidden => emptied.push(text(root)),
        Access::Read => add(&["--ro-bind", "/", "/"]),
        Access::Write => add(&["--bind", "/", "/"]),
    }
    add(&Vec::from_iter(OWN_FOLDERS.split(' ')));
    for path in KERNEL_SETTINGS {
        add(&["--ro-bind-try", path, path]);
    }
    let is_empty = |path: &Path, emptied: &[String]| {
        let is_in_emptied =
            emptied.iter().any(|folder| path.starts_with(folder) && (folder != "/" || !is_own_temp(path)));
        is_in_emptied && path.parent().is_some_and(|above| plan.policy.access(above) == Access::Hidden)
    };
    for (path, access) in plan.policy.rules().filter(|(path, _)| *path != root) {
        let name = text(path);
        match access {
            Access::Write if path == plan.home => {}
            Access::Write if path.starts_with("/dev") => add(&["--dev-bind-try", &name, &name]),
            Access::Write => add(&["--bind-try", &name, &name]),
            Access::Read => add(&["--ro-bind-try", &name, &name]),
            // Each mount takes time, and there is nothing to hide in a folder that has been emptied.
            Access::Hidden if is_empty(path, &emptied) => {}
            Access::Hidden if path.is_dir() => {
                add(&["--tmpfs", &name]);
                emptied.push(name);
            }
            Access::Hidden if path.exists() => add(&["--ro-bind", "/dev/null", &name]),
            Access::Hidden => {}
        }
    }
    let is_own = |link: &Path| link.starts_with("/proc") || link.starts_with("/dev");
    for (link, target) in &plan.links {
        if plan.policy.access(link) == Access::Hidden && !is_own(link) {
            add(&["--symlink", &text(target), &text(link)]);
        }
    }
    add(&["--bind", &text(&plan.home), &text(&plan.request.home)]);
    for folder in &emptied {
        add(&["--remount-ro", folder]);
    }
    add(&["--chdir", &text(&plan.dir), "--"]);
    words
}
