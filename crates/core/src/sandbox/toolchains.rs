//! Where toolchains keep their programs, their settings and their credentials.

use std::sync::LazyLock;

use super::variables::{holds_login, sets_login};
use crate::pattern::Regex;
use crate::secrets::Secrets;

/// Can be read by all.
pub const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /snap /nix/store /gnu/store \
    /var/lib/ca-certificates /etc/resolv.conf /etc/localtime \
    /System/Library /System/Cryptexes /System/Volumes/Preboot /Library /Applications /private/var/select \
    /private/var/db/dyld /private/var/db/timezone";

/// What only root can read in the system's folders, and must not when it is confined.
pub const SYSTEM_SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private \
    /etc/pki/tls/private /etc/letsencrypt /etc/wireguard /etc/NetworkManager/system-connections /etc/kubernetes \
    /etc/rancher /etc/apt/auth.conf /etc/apt/auth.conf.d /etc/krb5.keytab /etc/credstore /Library/Keychains/System.keychain";

/// A folder of programs with one of these names has the rest of its toolchain beside it.
pub const PROGRAM_FOLDERS: &[&str] = &["bin", "sbin", "shims", "libexec", "condabin"];

/// What a toolchain has beside its programs. The folder above them is not opened whole, since tools keep their logins
/// there, and it may be a project.
pub const PARTS: &str = "bin sbin shims condabin lib lib32 lib64 libexec include share pyvenv.cfg";

/// More of the same, each for the toolchain that has the first path.
pub const OWN_PARTS: &[(&str, &str)] = &[
    ("conda-meta", "conda-meta ssl x86_64-conda-linux-gnu aarch64-conda-linux-gnu go"),
    ("lib/modules", "conf jmods release"),
    ("bin/m2.conf", "conf boot"),
    ("pkg/tool", "pkg/tool pkg/include src go.env VERSION"),
    ("Cellar", "Cellar opt"),
    ("installs", "installs plugins"),
    ("tools/image", "tools"),
    ("bin/bun", "install/global"),
];

/// A folder with all of these is pyenv's, rbenv's or one of their kind, and holds nothing else.
pub const VERSION_MANAGER: [&str; 2] = ["shims", "versions"];

/// A program on `PATH`, and the paths in the home folder where it keeps what it has installed.
pub const MANAGERS: &[(&str, &[&str])] = &[
    ("rustup", &[".rustup"]),
    ("uv", &[".local/share/uv/python"]),
    ("pyenv", &[".python-version"]),
    ("asdf", &[".tool-versions", ".asdf/installs", ".asdf/plugins"]),
    ("mise", &[".tool-versions", ".local/share/mise/installs"]),
];

/// The settings that say which mirror a toolchain uses: the variable that moves the file, what follows that variable's
/// value, and the file's usual place in the home folder.
pub const SETTINGS: &[(&str, &str, &str)] = &[
    ("CARGO_HOME", "config.toml", ".cargo/config.toml"),
    ("CARGO_HOME", "config", ".cargo/config"),
    ("NPM_CONFIG_USERCONFIG", "", ".npmrc"),
    ("XDG_CONFIG_HOME", "pnpm/rc", ".config/pnpm/rc"),
    ("", "", ".yarnrc"),
    ("", "", ".yarnrc.yml"),
    ("", "", ".pip/pip.conf"),
    ("XDG_CONFIG_HOME", "pip/pip.conf", ".config/pip/pip.conf"),
    ("PIP_CONFIG_FILE", "", ".config/pip/pip.conf"),
    ("XDG_CONFIG_HOME", "uv/uv.toml", ".config/uv/uv.toml"),
    ("UV_CONFIG_FILE", "", ".config/uv/uv.toml"),
    ("XDG_CONFIG_HOME", "pypoetry/config.toml", ".config/pypoetry/config.toml"),
    ("XDG_CONFIG_HOME", "go/env", ".config/go/env"),
    ("GOENV", "", ".config/go/env"),
    ("", "", "Library/Application Support/go/env"),
];

/// Left alone, pnpm puts its store in the worktree, since it cannot link from the home folder to there.
pub const PNPM_SETTINGS: &str = ".config/pnpm/rc";
pub const PNPM_STORE: &str = ".local/share/pnpm/store";

/// Tools look for these in each folder above their own, and fail on one that is there and cannot be read.
pub const SOUGHT_ABOVE: &str = "Cargo.toml .cargo/config.toml .cargo/config rust-toolchain rust-toolchain.toml \
    rustfmt.toml .rustfmt.toml clippy.toml .clippy.toml package.json pnpm-workspace.yaml .npmrc .yarnrc .yarnrc.yml yarn.lock \
    tsconfig.json pyproject.toml uv.toml setup.cfg tox.ini pytest.ini .python-version .tool-versions go.work \
    .editorconfig .gitignore";

/// Whether one of [`SOUGHT_ABOVE`] is a kind of file that may hold a login.
pub fn may_hold_login(name: &str) -> bool {
    [".cargo/", ".npmrc", ".yarnrc", "uv.toml"].iter().any(|start| name.starts_with(start))
}

pub fn is_credential_file(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\.?(credentials|secrets?|tokens?|auth)(\.(toml|json|ya?ml|txt))?$|^\.(env(\..*)?|netrc|npmrc|pypirc|git)$|\.key$|^id_(rsa|ecdsa|ed25519)$")
            .unwrap()
    });
    NAME.is_match(name)
}

/// The key and the value of a line of TOML, INI or YAML, or of `.yarnrc`.
fn setting(line: &str) -> (&str, &str) {
    let line = line.trim();
    let (key, value) = line.split_once('=').or_else(|| line.split_once(' ')).unwrap_or((line, ""));
    (key.trim().trim_matches(['"', '\'', ':']), value.trim().trim_matches(['"', '\'']))
}

/// Whether a toolchain's settings can be shown as they are.
pub fn has_no_login(text: &str, secrets: &Secrets) -> bool {
    text.lines().all(|line| !is_login(line, secrets)) && secrets.without_logins(text).is_some_and(|same| same == text)
}

fn is_login(line: &str, secrets: &Secrets) -> bool {
    let is_heading = line.trim_start().starts_with('[');
    !is_heading && (holds_login(setting(line).0) || sets_login(line) || secrets.without_logins(line).is_none())
}

/// A toolchain's settings without its logins, and without the places and proxies that a confined process cannot reach.
pub fn confined_settings(text: &str, secrets: &Secrets) -> String {
    static UNREACHABLE: LazyLock<Regex> = LazyLock::new(|| {
        let place =
            r"prefix|cache|(cache|store|target|build|global|global-bin)[-_]?(dir|folder)|go(path|bin|(mod)?cache)";
        Regex::new(&format!(r"(?i)(^|\.)({place}|(https?-?)?proxy)$")).unwrap()
    });
    let mut kept = String::new();
    let mut in_dropped_list = false;
    let mut dropped_at = None;
    for line in text.lines() {
        let (key, value) = setting(line);
        let indent = line.len() - line.trim_start().len();
        if dropped_at.is_some_and(|of_key| indent > of_key) {
            // The value goes on in this line.
            continue;
        }
        dropped_at = None;
        if in_dropped_list {
            in_dropped_list = !line.contains(']');
        } else if is_login(line, secrets) || UNREACHABLE.is_match(key) {
            dropped_at = Some(indent);
            in_dropped_list = value.starts_with('[') && !value.contains(']');
        } else if let Some(line) = secrets.without_logins(line) {
            kept += &line;
            kept.push('\n');
        }
    }
    kept
}

/// The certificates and the local mirrors that a toolchain's settings name.
pub fn paths_in_settings(text: &str) -> impl Iterator<Item = &str> {
    const KEYS: &[&str] =
        &["cafile", "cert", "cainfo", "http.cainfo", "httpsCaFilePath", "find-links", "directory", "local-registry"];
    text.lines().map(setting).filter(|(key, _)| KEYS.contains(key)).map(|(_, value)| value)
}
