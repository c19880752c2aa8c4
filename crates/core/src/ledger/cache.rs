//! The part of the state that is in memory. An entry that the archive lacks is never dropped.

use std::{
    collections::hash_map::Entry::{Occupied, Vacant},
    hash::Hash,
};

use foldhash::HashMap;

/// A cache this small is not worth sweeping.
const ALWAYS_KEPT: usize = 4096;

struct Entry<V> {
    value: V,
    /// The batch that last changed it, or 0 if it was only loaded.
    changed_in: u64,
    used: bool,
}

pub(super) struct Cache<K, V>(HashMap<K, Entry<V>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.0.get(key).map(|entry| &entry.value)
    }

    /// Marks the entry as used. An edit through this is not stored, so it must be one that could be derived again.
    pub fn touch(&mut self, key: &K) -> Option<&mut V> {
        let entry = self.0.get_mut(key)?;
        entry.used = true;
        Some(&mut entry.value)
    }

    /// The same, for an entry that may have to be fetched first.
    pub fn touch_or_load<E>(&mut self, key: K, fetch: impl FnOnce() -> Result<V, E>) -> Result<&mut V, E> {
        let entry = match self.0.entry(key) {
            Occupied(place) => place.into_mut(),
            Vacant(place) => place.insert(Entry { value: fetch()?, changed_in: 0, used: true }),
        };
        entry.used = true;
        Ok(&mut entry.value)
    }

    pub fn load(&mut self, key: K, value: V) {
        self.change(key, value, 0);
    }

    pub fn change(&mut self, key: K, value: V, sequence: u64) {
        self.0.insert(key, Entry { value, changed_in: sequence, used: true });
    }

    /// The entry, and whether this is its first edit in batch `sequence`.
    pub fn edit(&mut self, key: &K, sequence: u64) -> Option<(&mut V, bool)> {
        let entry = self.0.get_mut(key)?;
        let is_first = std::mem::replace(&mut entry.changed_in, sequence) != sequence;
        Some((&mut entry.value, is_first))
    }

    pub fn sweep(&mut self, archived: u64) {
        if self.0.len() > ALWAYS_KEPT {
            self.0.retain(|_, entry| std::mem::take(&mut entry.used) || entry.changed_in > archived);
            self.0.shrink_to(self.0.len() * 4);
        }
    }
}
