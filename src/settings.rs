//! Finding the sources of config, in their order.

use std::fs;
use std::io::Write;

use shiftwork_core::config::lisa::{self, Ignored};
use shiftwork_core::config::{Layer, Loaded};
use shiftwork_core::remote::Hosted;
use shiftwork_core::rules::notes::Signature;
use shiftwork_core::{Config, Error, Result};
use shiftwork_git::Repo;

use crate::context::Context;

pub const FILE: &str = "shiftwork.toml";
pub const LOCAL_FILE: &str = "shiftwork.local.toml";

pub struct Settings {
    pub loaded: Loaded,
    /// Keys of Lisa's files that mean nothing here.
    pub ignored: Vec<Ignored>,
    /// The remote that branches are pushed to.
    pub code_remote: String,
    pub code_url: Option<String>,
}

/// `arguments` are the command's own.
pub fn load(context: &Context, repo: &Repo, arguments: Vec<Layer>) -> Result<Settings> {
    if !context.dry_run {
        // In every clone, and before the file is there. A clone that cannot be written can still be read.
        let _ = exclude_local_file(repo);
    }
    let mut lisa_files = vec![];
    for name in lisa::FILES {
        lisa_files.extend(repo.own_file(name)?.map(|text| (name, text)));
    }
    let lisa::Translation { mut layers, ignored } = lisa::translate(&lisa_files)?;
    for name in [FILE, LOCAL_FILE] {
        layers.extend(repo.own_file(name)?.map(|text| Layer::from_toml(name, &text)).transpose()?);
    }
    layers.extend(context.variables.iter().filter_map(|(name, value)| Layer::from_variable(name, value)));
    layers.extend(context.assignments()?.into_iter().chain(arguments));
    let stated = Loaded::from_layers(&layers)?;

    let config = &stated.config;
    let origin = || repo.remote_url("origin").map(|_| "origin".to_owned());
    let code_remote = match &config.remote {
        Some(remote) => remote.clone(),
        None if config.lease.authority == "origin" => "origin".into(),
        None => origin().unwrap_or_else(|| config.lease.authority.clone()),
    };
    let code_url = repo.remote_url(&code_remote).or_else(|| is_address(&code_remote).then(|| code_remote.clone()));
    let implied =
        code_url.as_deref().and_then(Hosted::parse).map(|hosted| implied_by(&hosted, config)).unwrap_or_default();
    let mut loaded = if implied.is_empty() { stated } else { Loaded::from_layers(&[implied, layers].concat())? };
    if !lisa_files.is_empty() {
        loaded.config.signature = Signature::Lisa;
    }
    Ok(Settings { loaded, ignored, code_remote, code_url })
}

/// Has git ignore the local config file in this clone, without touching the user's own ignore file.
fn exclude_local_file(repo: &Repo) -> Result<()> {
    let path = repo.state_dir().with_file_name("info").join("exclude");
    let append = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        writeln!(fs::File::options().create(true).append(true).open(&path)?, "\n/{LOCAL_FILE}")
    };
    let listed = fs::read_to_string(&path).is_ok_and(|text| text.contains(LOCAL_FILE));
    if listed { Ok(()) } else { append().map_err(Error::io(&path)) }
}

/// The bytes of each config file.
pub fn config_files(repo: &Repo) -> Vec<Option<Vec<u8>>> {
    lisa::FILES.iter().chain(&[FILE, LOCAL_FILE]).map(|name| fs::read(repo.root().join(name)).ok()).collect()
}

pub fn is_address(remote: &str) -> bool {
    remote.contains(['/', ':'])
}

/// The repository's name on its forge. Never the forge's address: a token goes only where the config says.
fn implied_by(hosted: &Hosted, config: &Config) -> Vec<Layer> {
    let in_use = config.hubs().filter(|(hub, _)| [config.tracker.as_str(), config.forge.as_str()].contains(hub));
    let keys = |(hub, _)| {
        [("org", &hosted.owner), ("repo", &hosted.name)]
            .map(|(key, value)| Layer::of("the remote's address", &format!("{hub}.{key}"), &**value))
    };
    in_use.flat_map(keys).collect()
}
