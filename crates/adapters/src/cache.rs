//! A tracker's local copy of its queue: the lock, the file, and whether this tick has brought it up to date.
//!
//! What a copy holds and how it catches up are the vendor's, since each reports changes in its own way. A copy is saved
//! whole, so any process may pick up another's, and one that cannot be read only costs requests.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde::Serialize;
use serde::de::DeserializeOwned;
use shiftwork_core::Result;
use shiftwork_core::role::Role;

use crate::http::Client;

/// Part of each file's name. Raise it when a copy's meaning changes, so that an older file is never read.
const FORMAT: u32 = 3;

/// Whether a tick may list the role, so that a copy must hold all of its items. None of them is closed.
pub fn is_cached_role(role: &Role) -> bool {
    role.is_working() || matches!(role, Role::Done(_))
}

/// Held for a whole operation, so that an older answer never lands after a newer one.
pub type Guard<'a, T> = MappedMutexGuard<'a, Cached<T>>;

trait Storage<T>: Send + Sync {
    fn read(&self) -> Option<T>;
    fn write(&self, contents: &T);
}

struct File {
    client: Arc<Client>,
    name: String,
}

impl<T: Serialize + DeserializeOwned> Storage<T> for File {
    fn read(&self) -> Option<T> {
        self.client.recall(&self.name)
    }

    fn write(&self, contents: &T) {
        self.client.remember(&self.name, contents);
    }
}

pub struct Cache<T> {
    storage: Arc<dyn Storage<T>>,
    /// Empty until the first use, because finding the file takes the token.
    slot: Mutex<Option<Cached<T>>>,
}

pub struct Cached<T> {
    contents: T,
    storage: Arc<dyn Storage<T>>,
    unsaved_changes: usize,
    is_current: bool,
}

impl<T> Cache<T> {
    /// `name` must hold every setting that the contents depend on.
    pub fn on_disk(client: &Arc<Client>, name: &str) -> Self
    where
        T: Serialize + DeserializeOwned,
    {
        let file = File { client: client.clone(), name: format!("queue {FORMAT} {name}") };
        Self { storage: Arc::new(file), slot: Mutex::default() }
    }

    /// The copy as it is, however old.
    pub fn lock(&self) -> Guard<'_, T>
    where
        T: Default,
    {
        MutexGuard::map(self.slot.lock(), |slot| {
            slot.get_or_insert_with(|| self.load().unwrap_or_else(|| self.wrap(T::default())))
        })
    }

    pub fn if_loaded(&self) -> Option<Guard<'_, T>> {
        MutexGuard::try_map(self.slot.lock(), Option::as_mut).ok()
    }

    /// The copy, after `catch_up` has succeeded once since it expired.
    pub fn current(&self, catch_up: impl FnOnce(&mut Cached<T>) -> Result<()>) -> Result<Guard<'_, T>>
    where
        T: Default,
    {
        let mut cached = self.lock();
        if !cached.is_current {
            catch_up(&mut cached)?;
            cached.is_current = true;
        }
        Ok(cached)
    }

    /// The same, for a copy that cannot start empty. `build` makes one if there is none, or if `catch_up` says that it
    /// is of no more use.
    pub fn current_or_built(
        &self,
        catch_up: impl FnOnce(&mut Cached<T>) -> Result<bool>,
        build: impl FnOnce() -> Result<T>,
    ) -> Result<Guard<'_, T>> {
        let mut slot = self.slot.lock();
        if slot.is_none() {
            *slot = self.load();
        }
        let is_usable = match &mut *slot {
            Some(cached) => cached.is_current || catch_up(cached)?,
            None => false,
        };
        let mut cached = match slot.take() {
            Some(cached) if is_usable => cached,
            _ => Cached { unsaved_changes: 1, ..self.wrap(build()?) },
        };
        cached.is_current = true;
        Ok(MutexGuard::map(slot, |slot| slot.insert(cached)))
    }

    /// Saves the copy, and has the next read catch up.
    pub fn start_tick(&self) {
        if let Some(mut cached) = self.if_loaded() {
            cached.start_tick();
        }
    }

    fn load(&self) -> Option<Cached<T>> {
        self.storage.read().map(|contents| self.wrap(contents))
    }

    fn wrap(&self, contents: T) -> Cached<T> {
        Cached { contents, storage: self.storage.clone(), unsaved_changes: 0, is_current: false }
    }
}

impl<T> Drop for Cache<T> {
    fn drop(&mut self) {
        if let Some(cached) = self.slot.get_mut() {
            cached.save();
        }
    }
}

impl<T> Cached<T> {
    pub fn start_tick(&mut self) {
        self.save();
        self.expire();
    }

    /// Has the next read catch up.
    pub fn expire(&mut self) {
        self.is_current = false;
    }

    pub fn mark_changed(&mut self) {
        self.unsaved_changes += 1;
    }

    pub fn save(&mut self) {
        if std::mem::take(&mut self.unsaved_changes) > 0 {
            self.storage.write(&self.contents);
        }
    }

    /// Saves once a quarter of `entries` have changed: often enough that a killed process loses little, and seldom
    /// enough that reading a whole queue takes linear time.
    pub fn save_if_due(&mut self, entries: usize) {
        if self.unsaved_changes * 4 >= entries {
            self.save();
        }
    }
}

impl<T> Deref for Cached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.contents
    }
}

impl<T> DerefMut for Cached<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.contents
    }
}

#[cfg(test)]
mod tests {
    use shiftwork_core::Error;

    use super::*;

    /// Holds every version that was written.
    type Disk = Mutex<Vec<u32>>;

    impl Storage<u32> for Disk {
        fn read(&self) -> Option<u32> {
            self.lock().last().copied()
        }

        fn write(&self, contents: &u32) {
            self.lock().push(*contents);
        }
    }

    fn cache_on(disk: &Arc<Disk>) -> Cache<u32> {
        Cache { storage: disk.clone(), slot: Mutex::default() }
    }

    fn add_one(cached: &mut Cached<u32>) -> Result<()> {
        **cached += 1;
        cached.mark_changed();
        Ok(())
    }

    #[test]
    fn a_copy_catches_up_once_a_tick_and_again_after_a_failure() {
        let cache = cache_on(&Arc::default());
        assert!(cache.current(|_| Err(Error::failed("no answer"))).is_err());
        assert_eq!(**cache.current(add_one).unwrap(), 1);
        assert_eq!(**cache.current(add_one).unwrap(), 1);
        cache.start_tick();
        assert_eq!(**cache.current(add_one).unwrap(), 2);
    }

    #[test]
    fn the_next_process_catches_up_from_what_the_last_one_left() {
        let disk = Arc::default();
        for expected in [1, 2] {
            assert_eq!(**cache_on(&disk).current(add_one).unwrap(), expected);
        }
        drop(cache_on(&disk).lock());
        assert_eq!(*disk.lock(), [1, 2]);
    }

    #[test]
    fn a_large_copy_is_saved_once_for_each_quarter_that_changes() {
        let disk = Arc::default();
        let cache = cache_on(&disk);
        let mut cached = cache.lock();
        for _ in 0..100 {
            add_one(&mut cached).unwrap();
            cached.save_if_due(100);
        }
        assert_eq!(*disk.lock(), [25, 50, 75, 100]);
    }

    #[test]
    fn a_copy_that_is_of_no_more_use_is_never_saved_even_if_no_new_one_can_be_built() {
        let disk = Arc::new(Disk::new(vec![7]));
        let give_up = |cached: &mut Cached<u32>| add_one(cached).map(|()| false);
        assert!(cache_on(&disk).current_or_built(give_up, || Err(Error::failed("no answer"))).is_err());
        assert_eq!(**cache_on(&disk).current_or_built(give_up, || Ok(1)).unwrap(), 1);
        assert_eq!(*disk.lock(), [7, 1]);
    }
}
