//! Finding the sources of config, in their order.

use std::fs;
use std::io::Write;

use shiftwork_core::config::lisa::{self, Ignored, Warning};
use shiftwork_core::config::{Layer, Loaded};
use shiftwork_core::input::Limit;
use shiftwork_core::remote::{GITLAB_COM, Hosted};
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
    /// What Lisa's files ask for that matters, and is not honoured.
    pub lisa_warnings: Vec<Warning>,
    /// The remote that branches are pushed to.
    pub code_remote: String,
    pub code_url: Option<String>,
    /// That of the repository which gets the pull requests.
    pub base_url: Option<String>,
}

/// `arguments` are the command's own.
pub fn load(context: &Context, repo: &Repo, arguments: Vec<Layer>) -> Result<Settings> {
    if !context.dry_run {
        // In every clone, and before the file is there. A clone that cannot be written can still be read.
        let _ = exclude_local_file(repo);
    }
    repo.refuse_config_below_top(&context.dir)?;
    // The files of a task branch must not be the ones to say that it is none.
    if let Some(Ok(of_base)) = repo.assuming_task_branch().map(|repo| read(context, &repo, arguments.clone())) {
        repo.set_branch_prefix(&of_base.loaded.config.branch_prefix);
    }
    let settings = read(context, repo, arguments)?;
    repo.set_branch_prefix(&settings.loaded.config.branch_prefix);
    Ok(settings)
}

fn read(context: &Context, repo: &Repo, arguments: Vec<Layer>) -> Result<Settings> {
    let mut lisa_files = vec![];
    for name in lisa::FILES {
        lisa_files.extend(repo.own_file(name)?.map(|text| (name, text)));
    }
    let mut own = vec![];
    for name in [FILE, LOCAL_FILE] {
        own.extend(repo.own_file(name)?.map(|text| Layer::from_toml(name, &text)).transpose()?);
    }
    own.extend(context.variables.iter().filter_map(|(name, value)| Layer::from_variable(name, value)));
    own.extend(context.assignments()?.into_iter().chain(arguments));
    let lisa::Translation { mut layers, ignored, warnings: lisa_warnings } = lisa::translate(&lisa_files, &own)?;
    layers.extend(own);
    let stated = Loaded::from_layers(&layers)?;

    let config = &stated.config;
    let origin = || repo.remote_url("origin").map(|_| "origin".to_owned());
    let code_remote = match &config.remote {
        Some(remote) => remote.clone(),
        None if config.lease.authority == "origin" => "origin".into(),
        None => origin().unwrap_or_else(|| config.lease.authority.clone()),
    };
    let url = |remote: &String| repo.remote_url(remote).or_else(|| is_address(remote).then(|| remote.clone()));
    let code_url = url(&code_remote);
    let base_url = config.upstream.as_ref().map_or_else(|| code_url.clone(), url);
    let hosted = |url: &Option<String>| url.as_deref().and_then(Hosted::parse);
    let implied = implied_by(hosted(&base_url), hosted(&code_url).filter(|_| base_url != code_url), config);
    let mut loaded = if implied.is_empty() { stated } else { Loaded::from_layers(&[implied, layers].concat())? };
    if !lisa_files.is_empty() {
        loaded.config.signature = Signature::Lisa;
    }
    Ok(Settings { loaded, ignored, lisa_warnings, code_remote, code_url, base_url })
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
    let read = |name: &&str| {
        let text = Limit::File.read(name, fs::File::open(repo.root().join(name)).ok()?);
        // One that cannot be used still differs from one that is missing.
        Some(text.unwrap_or_else(|error| error.message).into_bytes())
    };
    lisa::FILES.iter().chain(&[FILE, LOCAL_FILE]).map(read).collect()
}

pub fn is_address(remote: &str) -> bool {
    remote.contains(['/', ':'])
}

/// The repository's name on its forge. Never the address of a server of one's own: a token goes only where the config
/// says, or to the vendor itself.
fn implied_by(base: Option<Hosted>, fork: Option<Hosted>, config: &Config) -> Vec<Layer> {
    let mut values = vec![];
    for (hub, _) in config.hubs().filter(|(hub, _)| config.uses(hub)) {
        values
            .extend(base.iter().flat_map(|base| [(hub, "org", base.owner.clone()), (hub, "repo", base.name.clone())]));
        values.extend(fork.iter().map(|fork| (hub, "fork", format!("{}/{}", fork.owner, fork.name))));
    }
    if config.uses("gitlab") {
        let root = config.gitlab.web_root().unwrap_or_default();
        values.extend(base.iter().filter(|base| base.is_gitlab_com()).map(|_| ("gitlab", "url", GITLAB_COM.into())));
        values.extend(base.iter().map(|base| ("gitlab", "project", base.path_under(root))));
        values.extend(fork.iter().map(|fork| ("gitlab", "fork", fork.path_under(root))));
    }
    let layer = |(table, key, value)| Layer::of("the remote's address", &format!("{table}.{key}"), value);
    values.into_iter().map(layer).collect()
}
