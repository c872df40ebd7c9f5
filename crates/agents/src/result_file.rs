//! The file in which an agent with no structured output leaves its answer.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde_json::Value;

const MAX_BYTES: u64 = 1 << 20;

/// `None` if there is no such file. The error ends a sentence about the file.
pub fn read(path: &Path) -> Result<Option<Value>, String> {
    let unreadable = |error| format!("cannot be read: {error}");
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(unreadable(error)),
        // A link could point out of a sandbox, and a pipe would never end.
        Ok(file) if !file.is_file() => return Err("is not a plain file".into()),
        Ok(file) if file.len() > MAX_BYTES => return Err("is larger than 1 MiB".into()),
        Ok(_) => {}
    }
    let bytes = fs::read(path).map_err(unreadable)?;
    serde_json::from_slice(&bytes).map(Some).map_err(|error| format!("is not JSON: {error}"))
}
