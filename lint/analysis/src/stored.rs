//! Names and types, each stored once for the whole process.
//!
//! The analysis copies them all the time and on all threads, where counts of references would make those contend.

use std::{
    borrow::Borrow,
    cell::RefCell,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
    sync::{Mutex, PoisonError},
    thread::LocalKey,
};

use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

/// It compares and hashes as its value does.
pub struct Stored<T: ?Sized + 'static>(pub &'static T);

pub type Name = Stored<str>;
pub type Names = Stored<[Name]>;

pub trait Storable: 'static {
    fn store(&self) -> &'static Self;
}

/// Gives a string or a slice its tables: one of all values, and one for each thread, which takes no lock.
macro_rules! storable {
    ($ty:ty) => {
        impl $crate::stored::Storable for $ty {
            fn store(&self) -> &'static Self {
                use std::{cell::RefCell, sync::Mutex};
                static ALL: Mutex<$crate::stored::Table<$ty>> = Mutex::new($crate::stored::table());
                thread_local!(static SEEN: RefCell<$crate::stored::Table<$ty>> = RefCell::default());
                $crate::stored::find(self, &SEEN, &ALL)
            }
        }
    };
}
pub(crate) use storable;

storable!(str);
storable!([Name]);

pub type Table<T> = FxHashSet<&'static T>;

pub const fn table<T: ?Sized>() -> Table<T> {
    Table::with_hasher(FxBuildHasher)
}

pub fn find<T>(value: &T, seen: &'static LocalKey<RefCell<Table<T>>>, all: &Mutex<Table<T>>) -> &'static T
where
    T: ?Sized + Hash + Eq,
    Box<T>: for<'v> From<&'v T>,
{
    seen.with_borrow_mut(|seen| {
        seen.get(value).copied().unwrap_or_else(|| {
            let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
            let stored = all.get(value).copied().unwrap_or_else(|| Box::leak(value.into()));
            all.insert(stored);
            seen.insert(stored);
            stored
        })
    })
}

impl Name {
    pub const fn new_static(text: &'static str) -> Self {
        Self(text)
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl<T: ?Sized> Clone for Stored<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Stored<T> {}

impl<T: ?Sized> Deref for Stored<T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0
    }
}

impl<T: ?Sized + PartialEq> PartialEq for Stored<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) || self.0 == other.0
    }
}

impl<T: ?Sized + Eq> Eq for Stored<T> {}

impl<T: ?Sized + Hash> Hash for Stored<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Stored<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: ?Sized> Default for Stored<T>
where
    &'static T: Default,
{
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<T> From<T> for Stored<T>
where
    [T]: Storable,
{
    fn from(value: T) -> Self {
        Self(&[value].store()[0])
    }
}

impl<T> FromIterator<T> for Stored<[T]>
where
    [T]: Storable,
{
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let values = SmallVec::<[T; 4]>::from_iter(values);
        Self(if values.is_empty() { &[] } else { values.store() })
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(text.store())
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self(text.store())
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self.0
    }
}

impl PartialEq<str> for Name {
    fn eq(&self, other: &str) -> bool {
        self.0 == other
    }
}

impl PartialEq<&str> for Name {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
