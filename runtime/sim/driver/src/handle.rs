//! Opaque handles and the tables behind them.
//!
//! A handle is a number that is never used twice, so a stale or mistyped one is an error and not a crash.

use std::{
    hash::{Hash, Hasher},
    marker::PhantomData,
    sync::atomic::{AtomicUsize, Ordering},
};

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};

#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub const NULL: Self = Self::from_raw(0);

    pub const fn from_raw(raw: usize) -> Self {
        Self(raw, PhantomData)
    }

    /// A new handle. It looks like an aligned pointer, far from the small values that name default streams.
    pub fn fresh() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0x1_0000);
        Self::from_raw(NEXT.fetch_add(16, Ordering::Relaxed))
    }

    pub fn raw(self) -> usize {
        self.0
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Handle<T> {}

impl<T> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

pub struct Table<T>(FxHashMap<Handle<T>, T>);

impl<T> Table<T> {
    pub const fn new() -> Self {
        Self(FxHashMap::with_hasher(rustc_hash::FxBuildHasher))
    }

    pub fn add(&mut self, item: T) -> Handle<T> {
        let handle = Handle::fresh();
        self.insert(handle, item);
        handle
    }

    pub fn insert(&mut self, handle: Handle<T>, item: T) {
        self.0.insert(handle, item);
    }

    pub fn get(&self, handle: Handle<T>) -> Result<&T> {
        self.0.get(&handle).ok_or(Error::InvalidHandle)
    }

    pub fn get_mut(&mut self, handle: Handle<T>) -> Result<&mut T> {
        self.0.get_mut(&handle).ok_or(Error::InvalidHandle)
    }

    pub fn remove(&mut self, handle: Handle<T>) -> Result<T> {
        self.0.remove(&handle).ok_or(Error::InvalidHandle)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.0.retain(|_, item| keep(item));
    }

    pub fn handles_where(&self, test: impl Fn(&T) -> bool) -> Vec<Handle<T>> {
        self.0.iter().filter(|(_, item)| test(item)).map(|(&handle, _)| handle).collect()
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.values()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.values_mut()
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}
