//! The spellings of tokens, stored once for the whole process so that they compare by address.

use std::cell::RefCell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

/// A name's hash differs between runs: nothing may depend on the order of a map that has names for keys.
#[derive(Clone, Copy)]
pub(crate) struct Name(&'static &'static str);

type Table = FxHashMap<&'static str, Name>;

static ALL: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
thread_local!(static SEEN: RefCell<Table> = RefCell::default());

impl Name {
    pub fn new(text: &str) -> Self {
        SEEN.with_borrow_mut(|seen| {
            seen.get(text).copied().unwrap_or_else(|| {
                let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
                let name = all.get(text).copied().unwrap_or_else(|| {
                    let name = Self(Box::leak(Box::new(&*String::from(text).leak())));
                    all.insert(name.as_str(), name);
                    name
                });
                seen.insert(name.as_str(), name);
                name
            })
        })
    }

    #[inline]
    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl Default for Name {
    fn default() -> Self {
        Self::new("")
    }
}

impl Deref for Name {
    type Target = str;
    #[inline]
    fn deref(&self) -> &str {
        self.0
    }
}

impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Name {}

impl PartialEq<&str> for Name {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        self.0 == other
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}
