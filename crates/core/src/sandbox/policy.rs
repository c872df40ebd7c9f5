//! Which files a confined process can read and write.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

/// Rules on real paths, free of links. The deepest rule above a path decides, and with none the path is hidden.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy(BTreeMap<PathBuf, Access>);

impl Policy {
    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|folder| self.0.get(folder).copied()).unwrap_or(Access::Hidden)
    }

    pub fn hide(&mut self, path: PathBuf) {
        self.0.insert(path, Access::Hidden);
    }

    /// What has been hidden below `path` stays hidden.
    pub fn allow(&mut self, path: PathBuf, access: Access) {
        if self.access(&path) < access {
            self.0.retain(|known, had| !(known.starts_with(&path) && *had != Access::Hidden && *had <= access));
            self.0.insert(path, access);
        }
    }

    /// For a path that the user names: all that is below it is opened too.
    pub fn allow_whole(&mut self, path: PathBuf, access: Access) {
        self.0.retain(|known, had| !(known.starts_with(&path) && *had <= access));
        self.allow(path, access);
    }

    /// Each rule comes after those above it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.0.iter().map(|(path, access)| (path.as_path(), *access))
    }

    pub fn hides_something_in(&self, folder: &Path) -> bool {
        let mut below = self.0.range(folder.to_owned()..).take_while(|(path, _)| path.starts_with(folder));
        below.any(|(_, access)| *access == Access::Hidden)
    }
}
