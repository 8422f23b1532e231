//! The handles of the libraries. The waits and allocations inside the calls that make and end them are not the program's.

use std::{collections::BTreeMap, sync::Mutex};

use inflight_effects::{Action, Api, Blocking};

use crate::{
    call::{self, Call},
    lock,
    table::{Symbol, Word},
};

/// The stream of each handle of cuRAND and cuFFT, which have no call to tell it. A generator on the host has none.
static STREAMS: Mutex<BTreeMap<Key, Word>> = Mutex::new(BTreeMap::new());

type Key = (u8, u64);

/// A plan of cuFFT is an `int`.
fn key(api: Api, handle: Word) -> Key {
    (api as u8, if api == Api::Fft { handle.int() as u64 } else { handle.0 })
}

pub fn stream_of(api: Api, handle: Word) -> Option<Word> {
    lock(&STREAMS).get(&key(api, handle)).copied()
}

/// Runs a call that sets a library up or down.
///
/// # Safety
/// `words` are the program's for `function`, and `forward` passes them on.
pub unsafe fn manage(function: &Symbol, words: &[Word], forward: &dyn Fn() -> i32) -> i32 {
    let (row, call) = (function.row(), Call::enter(function.name()));
    // The handle may come back on another thread as soon as it is gone.
    if let Action::DestroyHandle { handle } = row.action {
        lock(&STREAMS).remove(&key(row.api, words[handle.0]));
    }
    let status = call::library(forward);
    match row.action {
        _ if status != 0 => {}
        _ if row.blocking == Blocking::Device => call.iter().for_each(Call::wait_context),
        Action::CreateHandle { out } if row.api == Api::Rand => {
            // SAFETY: the call has stored its handle.
            lock(&STREAMS).insert(key(row.api, unsafe { words[out.0].element(0) }), Word::NULL);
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
