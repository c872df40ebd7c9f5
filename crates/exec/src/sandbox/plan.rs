//! All that one launch may reach: the one value that every back end enforces.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use shiftwork_core::ports::{AdapterContext, Launch};
use shiftwork_core::sandbox::hosts::HostRules;
use shiftwork_core::sandbox::programs::Anchors;
use shiftwork_core::sandbox::toolchains::{PNPM_STORE, SYSTEM, SYSTEM_SECRETS};
use shiftwork_core::sandbox::{Access, Confinement, Policy};
use shiftwork_core::text::shell_word;
use shiftwork_core::{Error, Result};

use super::grants::{Grants, real};
use super::home::Furnishing;
use super::inside::{Proxied, REQUEST_VARIABLE, Request, Restriction, Sockets};
use super::network::{SharedNetwork, listening_ports};
use super::toolchains::{Toolchains, path_folders};
use super::{Backend, Kind};
use crate::environment;

/// Where bubblewrap shows each private home folder. Cargo rebuilds a dependency whose path has changed.
const HOME_INSIDE: &str = "/run/shiftwork/home";

pub struct Plan {
    pub policy: Policy,
    /// The links on the way to what is granted, each with its target.
    pub links: BTreeMap<PathBuf, PathBuf>,
    pub hosts: HostRules,
    pub network_is_open: bool,
    pub uses_keychain: bool,
    pub has_own_tmp: bool,
    proxies_loopback: bool,
    pub dir: PathBuf,
    pub checkout: PathBuf,
    /// The private home folder, as this machine sees it.
    pub home: PathBuf,
    pub users_home: Option<PathBuf>,
    pub variables: BTreeMap<String, String>,
    /// What is left to do inside.
    pub request: Request,
}

impl Plan {
    /// It has no network until [`Plan::connect`].
    pub fn new(
        cx: &AdapterContext,
        launch: &Launch,
        confinement: &Confinement,
        backend: &Backend,
        binary: &Path,
        temp: Option<&Path>,
    ) -> Result<Self> {
        let sandbox = &cx.config.sandbox;
        let users_home = cx.variables.get("HOME").map(PathBuf::from).filter(|home| home.is_absolute());
        let anchors = Anchors { home: users_home.as_deref(), checkout: &confinement.checkout };
        let mut own: Vec<&Path> = confinement.write.iter().map(PathBuf::as_path).chain(temp).collect();
        own.push(&confinement.home);
        for folder in temp.into_iter().chain([confinement.home.as_path()]) {
            DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(Error::io(folder))?;
        }

        let mut grants = Grants::default();
        SYSTEM.split(' ').map(Path::new).filter(|path| path.exists()).for_each(|path| grants.allow(path, Access::Read));
        grants.keep_private(Path::new("/tmp"));
        grants.keep_private(&super::services::temp_folder(cx));
        let hidden = confinement.hidden.iter().chain(&users_home).chain([&confinement.checkout]);
        let is_empty = |path: &&str| Path::new(path).read_dir().is_ok_and(|mut entries| entries.next().is_none());
        let of_root = SYSTEM_SECRETS.split(' ').filter(|path| rustix::process::geteuid().is_root() && !is_empty(path));
        hidden.map(PathBuf::as_path).chain(of_root.map(Path::new)).for_each(|path| grants.hide(path));
        own.iter().for_each(|folder| grants.distrust(folder));

        let mut toolchains = Toolchains { cx, anchors, grants: &mut grants, seen: BTreeSet::new() };
        toolchains.grant_all();
        let command = Vec::from_iter(launch.argv.iter().map(|word| shell_word(word))).join(" ");
        confinement.commands.iter().chain([&command]).for_each(|command| toolchains.command(command));
        let mut files = toolchains.settings();
        if backend.kind == Kind::Landlock {
            toolchains.sought_above(&launch.dir);
        }
        for path in &confinement.read {
            grants.guess(path);
        }
        for path in launch.stdin.iter().map(PathBuf::as_path).chain([binary]) {
            grants.allow(path, Access::Read);
        }
        if backend.kind != Kind::Bubblewrap {
            // Here each home folder has a path of its own, and links and scripts in a copy still name the original.
            confinement.cache.iter().for_each(|cache| grants.allow(cache, Access::Read));
        }
        own.iter().for_each(|folder| grants.allow(folder, Access::Write));
        for (entries, access) in [(&sandbox.read, Access::Read), (&sandbox.write, Access::Write)] {
            entries.iter().for_each(|entry| grants.allow_whole(&anchors.resolve(entry), access));
        }

        let home = real(&confinement.home);
        let home_inside = if backend.kind == Kind::Bubblewrap { HOME_INSIDE.into() } else { home.clone() };
        files.extend(confinement.files.iter().cloned());
        let on_path = path_folders(cx);
        let mut furnishing = Furnishing::new(&grants, anchors, &on_path, files);
        furnishing.add_links(&confinement.links);
        let mut variables = environment::for_confined(cx, launch);
        // What `cargo install` or `pip install --user` adds can be found, and cannot stand in for a real program.
        let twins = on_path.iter().filter_map(|folder| folder.strip_prefix(users_home.as_ref()?).ok());
        let twins = twins.filter(|inside| furnishing.open_folders.iter().any(|open| open == inside));
        let twins: BTreeSet<_> = twins.map(|twin| format!(":{}", home_inside.join(twin).display())).collect();
        // The user's own virtual environment is read-only, and the worktree's is the one that is checked.
        let own_venv = cx.variables.contains_key("VIRTUAL_ENV").then(|| format!("{}/.venv/bin:", launch.dir.display()));
        let path = variables
            .get("PATH")
            .map(|path| own_venv.into_iter().chain([path.clone()]).chain(twins).collect::<String>());
        if let Some(path) = &path {
            // Codex runs each command in a login shell, and the system's profile may set PATH anew.
            let profile = format!("export PATH={}\n", shell_word(path));
            furnishing.files.extend([".profile", ".zprofile"].map(|name| (name.into(), profile.clone())));
        }
        let text = |path: &Path| path.to_string_lossy().into_owned();
        variables.insert("HOME".into(), text(&home_inside));
        variables.insert("pnpm_config_store_dir".into(), text(&home_inside.join(PNPM_STORE)));
        // Claude Code would use `/tmp` whatever the first says.
        variables.extend(
            ["TMPDIR", "CLAUDE_CODE_TMPDIR"].map(|name| (name.into(), text(temp.unwrap_or(Path::new("/tmp"))))),
        );

        // Only with this does Node's `fetch` use a proxy. Node 22 then warns on stderr, which a test may compare.
        if !launch.argv.last().is_some_and(|command| cx.config.checks.contains(command)) {
            variables.extend(["NODE_USE_ENV_PROXY", "NODE_NO_WARNINGS"].map(|name| (name.into(), "1".into())));
        }

        let listed = Some(confinement.checkout.clone()).filter(|checkout| checkout.join("yarn.lock").exists());
        let restriction = Restriction { policy: grants.policy.clone(), listed, sockets: Sockets::Nowhere };
        let request = Request {
            home: home_inside,
            furnishing,
            stdin: launch.stdin.clone(),
            path,
            has_guard: true,
            proxied: None,
            landlock: (backend.kind == Kind::Landlock).then_some(restriction),
        };
        Ok(Self {
            policy: grants.policy,
            links: grants.links,
            hosts: HostRules::new(sandbox.hosts.iter().chain(&confinement.hosts), &sandbox.ports, confinement.reach),
            network_is_open: false,
            uses_keychain: confinement.uses_keychain,
            has_own_tmp: temp.is_none(),
            proxies_loopback: confinement.proxies_loopback,
            dir: launch.dir.clone(),
            checkout: confinement.checkout.clone(),
            home,
            users_home,
            variables,
            request,
        })
    }

    pub fn connect(&mut self, is_open: bool, shared: Option<&SharedNetwork>, backend: &Backend) {
        self.network_is_open = is_open;
        if !is_open {
            let ports = if backend.kind == Kind::Bubblewrap { self.hosts.ports.clone() } else { vec![] };
            self.request.proxied = Some(Proxied { ports, loopback_too: self.proxies_loopback });
        }
        if let Some(restriction) = &mut self.request.landlock {
            restriction.sockets = if is_open {
                Sockets::Anywhere
            } else {
                let mut closed_ports = shared.map_or_else(listening_ports, |shared| shared.ports_before.clone());
                closed_ports.extend(0..1024);
                closed_ports.retain(|port| !self.hosts.ports.contains(port));
                Sockets::Loopback { closed_ports }
            };
        }
    }

    pub fn anchors(&self) -> Anchors<'_> {
        Anchors { home: self.users_home.as_deref(), checkout: &self.checkout }
    }

    pub fn variables_with_request(&self) -> BTreeMap<String, String> {
        let mut variables = self.variables.clone();
        variables.insert(REQUEST_VARIABLE.into(), serde_json::to_string(&self.request).unwrap_or_default());
        variables
    }
}
