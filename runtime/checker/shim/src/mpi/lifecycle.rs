//! The start and end of MPI, and the end of the objects whose layout the shim remembers.

use inflight_protocol::log::Record;

use super::{
    abi::{Abi, Handle},
    after,
    comm::{self, Comm, own_rank},
    datatype::Datatype,
    enter, install_late_hooks,
    late::Late,
    matching, window,
};
use crate::{
    log,
    table::{Symbol, Word, export, hook},
};

export!(["MPI_Init"] (argc, argv) => start);
export!(["MPI_Init_thread"] (argc, argv, required, provided) => start);
export!(["mpi_init_"] (error) => start_fortran);
export!(["mpi_init_f08_"] (error) => start_fortran);
export!(["mpi_init_thread_"] (required, provided, error) => start_fortran);
export!(["mpi_init_thread_f08_"] (required, provided, error) => start_fortran);
export!(["MPI_Finalize"] () => finalize);
export!(["MPI_Abort"] (comm, code) => abort);
export!(["MPI_Type_free"] (datatype) => free_datatype);
export!(["MPI_Comm_free"] (comm) => free_comm);
export!(["MPI_Comm_disconnect"] (comm) => free_comm);

pub const LATE: &[Late] = &[
    Late { name: "MPI_Session_init", hook: hook!(["MPI_Session_init"] (info, handler, session) => start) },
    Late { name: "MPI_Session_finalize", hook: hook!(["MPI_Session_finalize"] (session) => finalize) },
];

/// The session that the last argument points to, for the two functions that take one.
///
/// # Safety
/// `arguments` are the program's for `function`.
unsafe fn session(abi: &Abi, function: &Symbol, arguments: &[Word]) -> Option<Handle> {
    let place = arguments.last().filter(|&&place| function.name().starts_with("MPI_Session") && place != Word::NULL)?;
    // SAFETY: the caller's promise.
    Some(unsafe { abi.handle_at(*place, 0) })
}

unsafe fn start(function: &'static Symbol, arguments: &[Word]) -> i32 {
    let started = |call: &_, abi| {
        // SAFETY: the call has succeeded, so it has stored its session.
        if let Some((rank, size)) = unsafe { comm::start_world(abi, session(abi, function, arguments)) } {
            log::write(&Record::Rank { rank, size });
        }
        install_late_hooks();
        matching::start(call, abi, function.name().starts_with("MPI_Session"));
    };
    // SAFETY: the hook passes the program's arguments.
    unsafe { after(function, arguments, started) }
}

/// The group that the shim holds must not keep a session, or MPI, from ending.
unsafe fn finalize(function: &'static Symbol, arguments: &[Word]) -> i32 {
    let entered = enter(function);
    if let Some((call, abi)) = &entered {
        // SAFETY: the hook passes the program's arguments.
        let session = unsafe { session(abi, function, arguments) };
        crate::fault::contain(|| {
            if session.is_none() {
                window::finish(call);
                crate::guard::forget_requests();
            }
            comm::end_world(session);
        });
        log::flush();
    }
    // SAFETY: the hook passes the program's arguments.
    let real = || unsafe { function.call(arguments) };
    match entered.filter(|_| arguments.is_empty()) {
        Some((call, abi)) => matching::finalize(&call, abi, function, real),
        None => real(),
    }
}

/// Some Fortran bindings go through the C functions, and so through the hooks. A run with the others says so.
unsafe fn start_fortran(function: &'static Symbol, arguments: &[Word]) -> i32 {
    // SAFETY: the hook passes the program's arguments. A subroutine's caller ignores the result.
    let result = unsafe { function.call(arguments) };
    if own_rank().is_none() && crate::fault::is_checking() {
        log::unmodelled("MPI in Fortran", "these bindings bypass the C functions, so their calls are not checked");
    }
    result
}

/// An abort runs no exit handler.
unsafe fn abort(function: &'static Symbol, arguments: &[Word]) -> i32 {
    let entered = enter(function);
    if let Some((call, _)) = &entered {
        crate::fault::contain(|| window::finish(call));
        log::flush();
    }
    // SAFETY: the hook passes the program's arguments.
    unsafe { function.call(arguments) }
}

unsafe fn free_datatype(function: &'static Symbol, arguments: &[Word]) -> i32 {
    // SAFETY: the hook passes the program's arguments.
    unsafe { free(function, arguments, Datatype::forget) }
}

unsafe fn free_comm(function: &'static Symbol, arguments: &[Word]) -> i32 {
    // SAFETY: the hook passes the program's arguments.
    unsafe {
        free(function, arguments, |handle| {
            [Comm::forget, matching::forget_comm].iter().for_each(|forget| forget(handle))
        })
    }
}

/// A handle is forgotten whoever frees it, as a callback inside MPI may.
unsafe fn free(function: &'static Symbol, arguments: &[Word], forget: fn(Handle)) -> i32 {
    if let Some(abi) = Abi::get().filter(|_| arguments[0] != Word::NULL) {
        // SAFETY: the argument points to a handle.
        forget(unsafe { abi.handle_at(arguments[0], 0) });
    }
    // SAFETY: the hook passes the program's arguments.
    unsafe { function.call(arguments) }
}
