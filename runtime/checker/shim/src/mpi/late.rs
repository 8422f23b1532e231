//! The hooks of functions that not every MPI has, which take their place only where they exist.
//!
//! They go into the MPI library's own symbol table, so that objects which are opened later get them too.

use std::{
    ffi::{CStr, c_void},
    ptr::NonNull,
    sync::atomic::{AtomicU64, Ordering},
};

use super::{LATE, lifecycle, window};
use crate::{
    fault, log,
    table::{Object, for_each_object, rebind_imports, remember},
};

pub struct Late {
    pub name: &'static str,
    pub hook: *const c_void,
}

/// The hook for `name`, if it is one that the shim does not export.
pub fn late_hook(name: &CStr) -> Option<*const c_void> {
    let name = name.to_str().ok().filter(|name| name.starts_with("MPI"))?;
    let generated = LATE.binary_search_by_key(&name, |late| late.name).ok().map(|index| &LATE[index]);
    generated
        .or_else(|| window::LATE.iter().chain(lifecycle::LATE).find(|late| late.name == name))
        .map(|late| late.hook)
}

/// A program with sessions may make no call that the shim exports before one that it does not.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn install() {
        install_late_hooks();
    }
    install
};

/// Does nothing, and allocates nothing, unless the set of MPI libraries has changed.
pub fn install_late_hooks() {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let mut loaded = 0u64;
    for_each_object(|object| loaded = loaded.wrapping_add(if is_mpi(&object) { object.base() } else { 0 }));
    if SEEN.swap(loaded, Ordering::Relaxed) == loaded {
        return;
    }
    let (mut present, mut is_complete) = (Vec::new(), true);
    for_each_object(|object| {
        is_complete &= !is_mpi(&object)
            || object.redefine(|name, address| {
                let hook =
                    late_hook(name).filter(|_| NonNull::new(address).is_some_and(|real| remember(name, real)))?;
                present.push(hook);
                Some(hook)
            });
    });
    if !present.is_empty() {
        rebind_imports(|name| late_hook(name).filter(|hook| present.contains(hook)));
    }
    if !is_complete && fault::is_checking() {
        log::unmodelled(
            "MPI",
            "its symbols cannot be changed, so MPI 4 calls of libraries opened later are not checked",
        );
    }
}

/// Every MPI has `mpi` in its library's name, as in `libmpi`, `libmpich` and `libmpi_abi`.
fn is_mpi(object: &Object) -> bool {
    let name = object.path().to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    name.windows(3).any(|letters| letters == b"mpi")
}
