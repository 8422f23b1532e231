//! The handles of the libraries. The waits and allocations inside the calls that make and end them are not the program's.

use std::{collections::BTreeMap, sync::Mutex};

use inflight_effects::{Action, Api, Arg, Blocking};

use super::fft;
use crate::{
    call::{self, Call},
    fault::contain,
    lock,
    table::{Arguments, Symbol, Word, symbol},
};

/// The same in cuBLAS and cuSPARSE.
const POINTER_MODE_DEVICE: i32 = 1;

/// The stream of each handle of cuRAND and cuFFT, which have no call to tell it. A generator on the host has none.
static STREAMS: Mutex<BTreeMap<(u8, u64), Word>> = Mutex::new(BTreeMap::new());

/// A plan of cuFFT is an `int`.
fn key(api: Api, handle: Word) -> (u8, u64) {
    (api as u8, if api == Api::Fft { handle.int() as u64 } else { handle.0 })
}

/// What a handle is set to.
pub struct Handle {
    pub stream: Word,
    pointer_mode: i32,
}

impl Handle {
    /// `handle` is one that the program is passing to the library.
    pub fn of(api: Api, handle: Word) -> Option<Self> {
        let (stream, pointer_mode) = match api {
            Api::Blas => (symbol!("cublasGetStream_v2"), Some(symbol!("cublasGetPointerMode_v2"))),
            Api::Sparse => (symbol!("cusparseGetStream"), Some(symbol!("cusparseGetPointerMode"))),
            Api::Solver => (symbol!("cusolverDnGetStream"), None),
            Api::Dnn => (symbol!("cudnnGetStream"), None),
            _ => return lock(&STREAMS).get(&key(api, handle)).map(|&stream| Self { stream, pointer_mode: 0 }),
        };
        // SAFETY: the library refuses a null handle, and each function stores a value of this type.
        unsafe {
            Some(Self { stream: stream.ask(handle)?, pointer_mode: pointer_mode.map_or(Some(0), |it| it.ask(handle))? })
        }
    }

    pub fn has_scalars_on_device(&self) -> bool {
        self.pointer_mode == POINTER_MODE_DEVICE
    }
}

/// Runs a call that sets a library up or down.
///
/// # Safety
/// `words` are the program's for `function`, and `forward` passes them on.
#[inline(never)]
pub unsafe fn manage(function: &Symbol, words: &[Word], forward: &dyn Fn() -> i32) -> i32 {
    let (row, call) = (function.row(), Call::enter(function.name()));
    // The handle may come back on another thread as soon as it is gone.
    if let Action::DestroyHandle { handle } = row.action {
        lock(&STREAMS).remove(&key(row.api, words[handle.0]));
        if row.api == Api::Fft {
            fft::forget(words[handle.0].int());
        }
    }
    let status = call::library(forward);
    let created = |out: Arg| {
        // SAFETY: the call has succeeded, so it has stored its handle.
        let handle = unsafe {
            if row.api == Api::Fft { words[out.0].element::<i32>(0).into() } else { words[out.0].element(0) }
        };
        lock(&STREAMS).insert(key(row.api, handle), Word::NULL);
        handle
    };
    match row.action {
        _ if status != 0 => {}
        _ if row.blocking == Blocking::Device => call.iter().for_each(Call::wait_context),
        Action::CreateHandle { out } if row.api != Api::Blas => _ = created(out),
        Action::MakePlan(ref plan) => {
            let handle = if plan.is_new { created(plan.handle) } else { words[plan.handle.0] };
            // SAFETY: the caller's promise.
            contain(|| fft::remember(handle.int(), plan, &unsafe { Arguments::new(row, words) }));
        }
        Action::SetStream { handle, stream } => {
            lock(&STREAMS).entry(key(row.api, words[handle.0])).and_modify(|set| *set = words[stream.0]);
        }
        _ => {}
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
