//! The MPI hooks: one set for Open MPI and for MPICH.
//!
//! [`rows`] lists the calls that move data, and [`effect`] works out their bytes. A blocking call is checked as it
//! starts; the others hold their buffers until [`requests`] or [`window`] sees them complete. The hooks ask MPI
//! questions through `PMPI_`, but send no message.

mod abi;
mod comm;
mod datatype;
mod effect;
mod lifecycle;
mod probe;
mod requests;
mod rows;
mod transfer;
mod unmodelled;
mod window;

use std::{
    cell::RefCell,
    ffi::{CStr, c_void},
};

use self::abi::Abi;
use crate::{
    call::Call,
    lock, log,
    table::{Symbol, Word, find, rebind_imports},
};

/// A hook for a function that not every MPI has, which is installed only where the function exists.
struct Late {
    name: &'static str,
    hook: *const c_void,
}

/// The hook for `name`, if it is one that the shim does not export.
pub fn late_hook(name: &CStr) -> Option<*const c_void> {
    let name = name.to_str().ok().filter(|name| name.starts_with("MPI"))?;
    let mut hooks = rows::LATE.iter().copied().chain([window::LATE, unmodelled::LATE]).flatten().copied().flatten();
    hooks.find(|late| late.name == name).map(|late| late.hook)
}

fn install_late_hooks() {
    let imported = RefCell::new(Vec::new());
    rebind_imports(|name| {
        imported.borrow_mut().extend(late_hook(name).map(|_| name.to_owned()));
        None
    });
    let mut present = imported.into_inner();
    present.retain(|name| find(name).is_some());
    if !present.is_empty() {
        rebind_imports(|name| late_hook(name).filter(|_| present.iter().any(|other| **other == *name)));
    }
}

/// Starts a call that the program made itself, to an MPI whose interface is known.
fn enter(function: &Symbol) -> Option<(Call, &'static Abi)> {
    let call = Call::enter(function.name())?;
    let abi = Abi::get();
    if abi.is_none() {
        log::unchecked(
            "MPI",
            "this MPI has neither Open MPI's nor MPICH's binary interface, so no call of it is checked",
        );
    }
    Some((call, abi?))
}

/// Forwards a call, and lets `then` see its arguments if it succeeded.
///
/// # Safety
/// `arguments` are the program's for `function`.
unsafe fn after(function: &Symbol, arguments: &[Word], then: impl FnOnce(&Call, &'static Abi)) -> i32 {
    let entered = enter(function);
    // SAFETY: the caller's promise.
    let status = unsafe { function.call(arguments) };
    if let (Some((call, abi)), 0) = (&entered, status) {
        crate::fault::contain(|| then(call, abi));
    }
    status
}
