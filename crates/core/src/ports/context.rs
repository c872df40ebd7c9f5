//! What the binary hands to an adapter, so that none reads the environment or writes to the terminal itself.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::Config;
use crate::secrets::Secrets;
use shiftwork_lease::Clock;

#[derive(Clone)]
pub struct AdapterContext {
    pub config: Config,
    pub variables: BTreeMap<String, String>,
    /// For caches that outlive the process. Several processes share it.
    pub state_dir: PathBuf,
    pub clock: Arc<dyn Clock>,
    pub secrets: Secrets,
    /// No request may have any effect, also one that is sent only to learn something.
    pub dry_run: bool,
    /// Takes the lines that `--verbose` shows.
    pub trace: Arc<dyn Fn(&str) + Send + Sync>,
}

impl AdapterContext {
    /// With no variables and no known secrets.
    pub fn new(config: Config, state_dir: PathBuf, clock: Arc<dyn Clock>) -> Self {
        Self {
            config,
            variables: BTreeMap::new(),
            state_dir,
            clock,
            secrets: Secrets::default(),
            dry_run: false,
            trace: Arc::new(|_| {}),
        }
    }
}
