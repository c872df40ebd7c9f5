//! Holds fakes and clients to the vendors' published specs.
//!
//! The specs are in the folder that `SHIFTWORK_SPECS` names. Without it every `load` gives `None`, and nothing is
//! validated. A file is read once in a process, and `name` finds `name.gz` too.

mod document;
mod execute;
mod fill;
mod graphql;
mod openapi;
mod query;
mod schema;

use std::any::Any;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use flate2::read::GzDecoder;
use parking_lot::Mutex;

pub use execute::{Field, Resolved, connection, execute};
pub use graphql::GraphQl;
pub use openapi::OpenApi;
pub use schema::JsonSchema;

/// The file `name` as `parse` understands it, if the specs are there.
fn load<T: Any + Send + Sync>(name: &str, parse: impl FnOnce(String) -> T) -> Option<Arc<T>> {
    type Slot = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;
    static LOADED: Mutex<BTreeMap<String, Slot>> = Mutex::new(BTreeMap::new());

    let folder = std::env::var_os("SHIFTWORK_SPECS").filter(|folder| !folder.is_empty())?;
    let slot = Arc::clone(LOADED.lock().entry(name.to_owned()).or_default());
    let spec = slot.get_or_init(|| Arc::new(parse(read(Path::new(&folder), name))));
    Some(Arc::clone(spec).downcast().expect("a file is one kind of spec"))
}

fn read(folder: &Path, name: &str) -> String {
    let name = name.trim_end_matches(".gz");
    let text = match File::open(folder.join(format!("{name}.gz"))) {
        Ok(file) => std::io::read_to_string(GzDecoder::new(file)),
        Err(_) => fs::read_to_string(folder.join(name)),
    };
    text.unwrap_or_else(|error| panic!("cannot read {name} in SHIFTWORK_SPECS ({}): {error}", folder.display()))
}

#[cfg(test)]
mod tests;
