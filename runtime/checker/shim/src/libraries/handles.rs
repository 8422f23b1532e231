//! The calls that set a library up or down. The waits and allocations that they make are not the program's.

use crate::{
    call::{self, Call},
    table::{Symbol, Word, export},
};

macro_rules! internal {
    ($([$($name:literal)+] $arguments:tt;)*) => {$($(export!([$name] $arguments => forward);)+)*};
}

internal! {
    ["cublasCreate_v2" "cublasLtCreate"] (handle);
    ["cublasSetStream_v2"] (handle, stream);
    ["cublasSetWorkspace_v2"] (handle, workspace, size);
    ["curandGenerateSeeds"] (generator);
    ["ncclCommDestroy" "ncclCommAbort" "ncclCommFinalize"] (comm);
    ["ncclCommInitAll"] (comms, count, devices);
    ["ncclCommSplit"] (comm, color, key, new, config);
}

export!(["cublasDestroy_v2"] (handle) => destroy);
export!(["cublasLtDestroy"] (handle) => destroy);

unsafe fn forward(function: &'static Symbol, arguments: &[Word]) -> i32 {
    // SAFETY: the hook passes the program's arguments.
    call::library(|| unsafe { function.call(arguments) })
}

/// cuBLAS documents that destroying a handle waits for the device.
unsafe fn destroy(function: &'static Symbol, arguments: &[Word]) -> i32 {
    let call = Call::enter(function.name());
    // SAFETY: the hook passes the program's arguments.
    let status = unsafe { function.call(arguments) };
    if let (Some(call), 0) = (call, status) {
        call.wait_context();
    }
    status
}

/// An `ncclUniqueId`, which is passed by value.
#[repr(C)]
struct UniqueId([u8; 128]);

macro_rules! with_unique_id {
    ($($name:ident ($($argument:ident),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(comm: Word, ranks: Word, id: UniqueId, $($argument: Word),*) -> i32 {
            type Function = unsafe extern "C" fn(Word, Word, UniqueId, $($argument: Word),*) -> i32;
            // SAFETY: the real function has the hook's signature.
            let real = unsafe { crate::table::symbol!(stringify!($name)).typed::<Function>() };
            // SAFETY: these are the program's arguments.
            call::library(|| real.map_or(Symbol::MISSING, |real| unsafe { real(comm, ranks, id, $($argument),*) }))
        }
    )*};
}

with_unique_id! {
    ncclCommInitRank (rank);
    ncclCommInitRankConfig (rank, config);
}
