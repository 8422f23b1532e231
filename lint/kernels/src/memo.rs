//! Values that are each worked out once, by whichever thread asks first.

use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

/// No lock is held while a value is made, so making one may ask for others. Two threads may both make it.
pub struct Memo<K, V>(Mutex<FxHashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        self.known(&key).unwrap_or_else(|| {
            let value = make();
            lock(&self.0).entry(key).or_insert(value).clone()
        })
    }

    pub fn known(&self, key: &K) -> Option<V> {
        lock(&self.0).get(key).cloned()
    }

    /// All that has been asked for so far, in no order.
    pub fn entries(&self) -> Vec<(K, V)>
    where
        K: Clone,
    {
        lock(&self.0).iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
