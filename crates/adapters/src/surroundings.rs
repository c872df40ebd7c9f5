//! What the binary hands to an adapter, so that none reads the environment or writes to the terminal itself.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use shiftwork_core::Config;
use shiftwork_core::secrets::Secrets;
use shiftwork_lease::Clock;

#[derive(Clone)]
pub struct Surroundings {
    pub config: Config,
    pub variables: BTreeMap<String, String>,
    /// For caches that outlive the process. Several processes share it.
    pub state_dir: PathBuf,
    pub clock: Arc<dyn Clock>,
    pub secrets: Secrets,
    /// Takes the lines that `--verbose` shows.
    pub trace: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Surroundings {
    /// With no variables, on the machine's clock.
    pub fn new(config: Config, state_dir: PathBuf) -> Self {
        Self {
            config,
            variables: BTreeMap::new(),
            state_dir,
            clock: Arc::new(crate::SystemClock),
            secrets: Secrets::default(),
            trace: Arc::new(|_| {}),
        }
    }
}

/// A setting without the space around it, unless it is blank.
pub(crate) fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|text| !text.is_empty())
}
