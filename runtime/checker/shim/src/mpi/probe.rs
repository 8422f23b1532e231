//! Probes and barriers, which touch no buffer but may tell one rank how far another has come.

use std::sync::{LazyLock, Mutex};

use inflight_protocol::log::Link;
use rustc_hash::FxHashMap;

use super::{
    abi::{Abi, Handle},
    after,
    comm::Comm,
    effect::link,
    enter, lock, matching, window,
};
use crate::{
    fault::contain,
    table::{Symbol, Word, export},
};

/// The messages that a probe has matched and no receive has taken yet.
static MATCHED: LazyLock<Mutex<FxHashMap<Handle, Link>>> = LazyLock::new(Mutex::default);

export!(["MPI_Probe"] (source, tag, comm, status) => probe);
export!(["MPI_Iprobe"] (source, tag, comm, flag, status) => probe);
export!(["MPI_Mprobe"] (source, tag, comm, message, status) => matching_probe);
export!(["MPI_Improbe"] (source, tag, comm, flag, message, status) => matching_probe);

/// Where a matched message comes from; `None` for `MPI_MESSAGE_NO_PROC`.
pub fn take_match(message: Handle) -> Option<Link> {
    lock(&MATCHED).remove(&message)
}

unsafe fn probe(function: &'static Symbol, arguments: &[Word]) -> i32 {
    // SAFETY: the hook passes the program's arguments.
    unsafe { after(function, arguments, |call, _| window::signal(call)) }
}

unsafe fn matching_probe(function: &'static Symbol, arguments: &[Word]) -> i32 {
    let matched = |call: &_, abi: &'static Abi| {
        window::signal(call);
        let [source, tag, comm, ref flag @ .., message, _] = *arguments else { return };
        // SAFETY: the call has succeeded with these arguments, so it has set the flag, and with that the message.
        unsafe {
            if flag.iter().all(|flag| flag.element::<i32>(0) != 0)
                && let Some(link) = link(abi, false, [source, tag, comm])
            {
                lock(&MATCHED).insert(abi.handle_at(message, 0), link);
            }
        }
    };
    // SAFETY: the hook passes the program's arguments.
    unsafe { after(function, arguments, matched) }
}

/// # Safety
/// `arguments` are the program's for `function`, and `comm` is among them.
pub unsafe fn barrier(function: &Symbol, arguments: &[Word], comm: Word) -> i32 {
    let entered = enter(function);
    if let Some((call, abi)) = &entered {
        // SAFETY: the argument is a communicator.
        contain(|| unsafe { Comm::new(abi, comm) }.map(|comm| window::barrier(call, comm)));
    }
    // SAFETY: the hook passes the program's arguments.
    unsafe { matching::forward(entered.as_ref(), function, arguments) }
}
