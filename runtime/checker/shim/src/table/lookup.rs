//! Finds and calls the functions that the hooks stand in front of.

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString, c_int, c_void},
    ptr::{self, NonNull},
    sync::{
        Mutex, OnceLock, PoisonError,
        atomic::{AtomicPtr, Ordering},
    },
};

use inflight_effects::Row;

use super::Word;
use crate::loader::real_dlsym;

/// The functions that the program itself looked up with `dlsym`, which says for certain which library it means.
static LOOKED_UP: Mutex<BTreeMap<CString, usize>> = Mutex::new(BTreeMap::new());

/// A function of the program's libraries, found at its first use.
pub struct Symbol {
    name: &'static str,
    /// The same with a NUL.
    c_name: &'static str,
    address: AtomicPtr<c_void>,
    row: OnceLock<&'static Row>,
}

impl Symbol {
    /// What a call returns if its library lacks the function. It is an error code in every hooked library.
    pub const MISSING: c_int = 13;

    pub const fn new(c_name: &'static str) -> Self {
        Self {
            name: c_name.split_at(c_name.len() - 1).0,
            c_name,
            address: AtomicPtr::new(ptr::null_mut()),
            row: OnceLock::new(),
        }
    }

    pub const fn named(name: &'static CStr) -> Self {
        match str::from_utf8(name.to_bytes_with_nul()) {
            Ok(name) => Self::new(name),
            Err(_) => panic!("a function's name is ASCII"),
        }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The row of a hooked function.
    pub fn row(&self) -> &'static Row {
        self.row.get_or_init(|| inflight_effects::find(self.name()).expect("a hooked function has a row"))
    }

    pub fn address(&self) -> Option<NonNull<c_void>> {
        NonNull::new(self.address.load(Ordering::Relaxed)).or_else(|| self.search())
    }

    #[cold]
    #[inline(never)]
    fn search(&self) -> Option<NonNull<c_void>> {
        let name = CStr::from_bytes_with_nul(self.c_name.as_bytes()).ok()?;
        let found = find(name)?;
        // A second copy of the library must not get the hook that leads to the first.
        remember(name, found);
        self.address.store(found.as_ptr(), Ordering::Relaxed);
        Some(found)
    }

    /// The function, for arguments that are not words.
    ///
    /// # Safety
    /// `F` is the function's pointer type.
    pub unsafe fn typed<F: Copy>(&self) -> Option<F> {
        // SAFETY: the caller's promise.
        self.address().map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// Calls the function.
    ///
    /// # Safety
    /// The function returns an `int`, and these are valid arguments for it.
    #[unsafe(link_section = ".text.often")]
    pub unsafe fn call(&self, arguments: &[Word]) -> c_int {
        let Some(function) = self.address() else { return Self::MISSING };
        macro_rules! by_length {
            ($($taken:ident)* ; $($next:ident $($rest:ident)*)?) => {
                if let [$($taken),*] = *arguments {
                    type Function = unsafe extern "C" fn($($taken: Word),*) -> c_int;
                    // SAFETY: the caller's promise.
                    return unsafe { std::mem::transmute::<NonNull<c_void>, Function>(function)($($taken),*) };
                }
                by_length!(@next [$($taken)*] $($next $($rest)*)?);
            };
            (@next [$($taken:ident)*] $next:ident $($rest:ident)*) => { by_length!($($taken)* $next ; $($rest)*) };
            (@next [$($taken:ident)*]) => {};
        }
        by_length!(; a b c d e f g h i j k l m n o p q r s t u v w);
        Self::MISSING
    }

    /// Calls a function whose last argument receives its answer, and that returns 0 on success.
    ///
    /// # Safety
    /// As for [`Self::call`], and the answer fits a `T`.
    pub unsafe fn ask<T: Default>(&self, subject: Word) -> Option<T> {
        let mut answer = T::default();
        // SAFETY: the caller's promise.
        (unsafe { self.call(&[subject, Word::out(&mut answer)]) } == 0).then_some(answer)
    }
}

/// Notes where the program's `dlsym` found a function. Returns false if another library has already supplied it.
pub fn remember(name: &CStr, address: NonNull<c_void>) -> bool {
    let mut known = LOOKED_UP.lock().unwrap_or_else(PoisonError::into_inner);
    *known.entry(name.to_owned()).or_insert(address.as_ptr() as usize) == address.as_ptr() as usize
}

/// The definition of `name` that the shim hides, even in a library that was opened with `RTLD_LOCAL`.
pub fn find(name: &CStr) -> Option<NonNull<c_void>> {
    let looked_up = LOOKED_UP.lock().unwrap_or_else(PoisonError::into_inner).get(name).copied();
    looked_up
        .and_then(|address| NonNull::new(address as *mut c_void))
        .or_else(|| lookup(libc::RTLD_NEXT, name))
        .or_else(|| loaded_libraries().iter().find_map(|library| find_in(library, name)))
}

fn lookup(handle: *mut c_void, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the handle is open or a pseudo-handle.
    NonNull::new(unsafe { real_dlsym(handle, name.as_ptr()) })
}

fn find_in(library: &CStr, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: `RTLD_NOLOAD` runs no code.
    let handle = NonNull::new(unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })?;
    let found = lookup(handle.as_ptr(), name);
    // A library whose function we keep stays open.
    if found.is_none() {
        // SAFETY: this undoes the `dlopen` above.
        unsafe { libc::dlclose(handle.as_ptr()) };
    }
    found
}

/// The paths of the loaded libraries, without the executable and the shim.
fn loaded_libraries() -> Vec<CString> {
    let mut paths = Vec::new();
    super::rebind::for_each_object(|object| {
        if !object.path().is_empty() && !object.holds(find as *const c_void) {
            paths.push(object.path().to_owned());
        }
    });
    paths
}
