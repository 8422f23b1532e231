//! The start and end of MPI, and the end of the objects whose layout the shim remembers.

use inflight_protocol::log::Record;

use super::{
    abi::{Abi, Handle},
    after,
    comm::{Comm, own_rank},
    datatype::Datatype,
    enter, install_late_hooks, window,
};
use crate::{
    log,
    table::{Symbol, Word, export},
};

export!(["MPI_Init"] (argc, argv) => start);
export!(["MPI_Init_thread"] (argc, argv, required, provided) => start);
export!(["mpi_init_"] (error) => start_fortran);
export!(["mpi_init_f08_"] (error) => start_fortran);
export!(["mpi_init_thread_"] (required, provided, error) => start_fortran);
export!(["mpi_init_thread_f08_"] (required, provided, error) => start_fortran);
export!(["MPI_Finalize"] () => leave);
export!(["MPI_Abort"] (comm, code) => leave);
export!(["MPI_Type_free"] (datatype) => free_datatype);
export!(["MPI_Comm_free"] (comm) => free_comm);
export!(["MPI_Comm_disconnect"] (comm) => free_comm);

unsafe fn start(function: &'static Symbol, arguments: &[Word]) -> i32 {
    let started = |_: &_, abi| {
        if let Some(world) = Comm::start_world(abi) {
            log::write(&Record::Rank { rank: world.rank() as u32, size: world.size() as u32 });
        }
        install_late_hooks();
    };
    // SAFETY: the hook passes the program's arguments.
    unsafe { after(function, arguments, started) }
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

/// Neither call need return, and an abort runs no exit handler.
unsafe fn leave(function: &'static Symbol, arguments: &[Word]) -> i32 {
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
    unsafe { free(function, arguments, Comm::forget) }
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
