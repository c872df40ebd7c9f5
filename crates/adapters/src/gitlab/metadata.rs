//! What seldom changes and cannot be watched: the account, a project's settings and labels, and who is a member.
//!
//! An idle tick renews only the oldest entry, so its cost does not grow with the number of people. Before Shiftwork acts
//! on anything, every entry older than [`MAX_AGE`] is dropped.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_lease::Clock;

use super::names::ProjectPath;
use crate::cache::Cache;
use crate::clock::is_older;
use crate::http::Client;

const MAX_AGE: Duration = Duration::from_secs(300);
/// The tracker, the source and the forge each start the same tick.
const SAME_TICK: Duration = Duration::from_secs(20);

#[derive(Default, Serialize, Deserialize)]
struct Entries {
    by_name: BTreeMap<String, (Timestamp, Value)>,
    /// By the id of the account, which never changes its kind.
    bots: BTreeMap<u64, bool>,
    renewed_at: Option<Timestamp>,
}

pub struct Metadata {
    cache: Cache<Entries>,
    clock: Arc<dyn Clock>,
}

impl Metadata {
    pub fn new(client: &Arc<Client>, clock: Arc<dyn Clock>, projects: &[ProjectPath]) -> Self {
        Self { cache: Cache::on_disk(client, &format!("gitlab metadata of {projects:?}")), clock }
    }

    /// `read` may ask for other entries.
    pub fn get<T: Serialize + DeserializeOwned>(&self, name: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let kept = self.cache.lock().by_name.get(name).and_then(|(_, value)| T::deserialize(value).ok());
        if let Some(value) = kept {
            return Ok(value);
        }
        let value = read()?;
        let mut entries = self.cache.lock();
        entries.by_name.insert(name.into(), (self.clock.now(), json!(value)));
        entries.mark_changed();
        Ok(value)
    }

    pub fn is_bot(&self, account: u64, read: impl FnOnce() -> Result<bool>) -> Result<bool> {
        if let Some(known) = self.cache.lock().bots.get(&account) {
            return Ok(*known);
        }
        let is_bot = read()?;
        let mut entries = self.cache.lock();
        entries.bots.insert(account, is_bot);
        entries.mark_changed();
        Ok(is_bot)
    }

    pub fn start_tick(&self) {
        let now = self.clock.now();
        let mut entries = self.cache.lock();
        let old = entries.by_name.iter().filter(|(_, (at, _))| is_older(now, *at, MAX_AGE));
        if let Some(oldest) = old.min_by_key(|(_, (at, _))| *at).map(|(name, _)| name.clone())
            && entries.renewed_at.is_none_or(|at| is_older(now, at, SAME_TICK))
        {
            entries.by_name.remove(&oldest);
            entries.renewed_at = Some(now);
            entries.mark_changed();
        }
        entries.save();
    }

    pub fn forget(&self, name: &str) {
        self.retain(|known, _| known != name);
    }

    pub fn forget_old(&self) {
        let now = self.clock.now();
        self.retain(|_, read_at| !is_older(now, read_at, MAX_AGE));
    }

    pub fn forget_all(&self) {
        self.retain(|_, _| false);
    }

    fn retain(&self, keeps: impl Fn(&str, Timestamp) -> bool) {
        let mut entries = self.cache.lock();
        let before = entries.by_name.len();
        entries.by_name.retain(|name, (read_at, _)| keeps(name, *read_at));
        if entries.by_name.len() < before {
            entries.mark_changed();
        }
    }
}
