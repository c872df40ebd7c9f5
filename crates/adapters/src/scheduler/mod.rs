//! Schedulers behind the `Scheduler` port.

use std::path::Path;

use shiftwork_core::ports::Installed;
use shiftwork_core::{Error, Result};

/// An entry that is kept in a file.
pub fn read_entry(path: &Path) -> Result<Option<Installed>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(Error::io(path))?,
    };
    let since = path.metadata().and_then(|meta| meta.modified()).ok().and_then(|at| at.try_into().ok());
    let (text, place) = (String::from_utf8_lossy(&bytes).into(), path.display().to_string());
    Ok(Some(Installed { text, place, enabled: true, since }))
}
