//! The MPI hooks: one set for Open MPI, MPICH and the standard ABI.
//!
//! [`effect`] works out the bytes of a call from its row. A blocking call is checked as it
//! starts; the others hold their buffers until [`requests`] or [`window`] sees them complete. The hooks ask MPI
//! questions through `PMPI_`, but send no message.

mod abi;
mod comm;
mod datatype;
mod effect;
mod late;
mod lifecycle;
mod matching;
mod probe;
mod requests;
mod transfer;
mod window;

pub use self::{comm::own_rank, matching::device as nccl_waits};
use inflight_effects::{Action, Arg};

pub use self::late::{install_late_hooks, late_hook};
use self::{abi::Abi, late::Late};
use crate::{
    call::Call,
    lock, log,
    table::{Symbol, Word, export, hook},
};

// The hooks that are made from rows, and `LATE`, which lists those that are not exported.
include!(concat!(env!("OUT_DIR"), "/mpi.rs"));

/// # Safety
/// `arguments` are the program's for `function`.
unsafe fn run(function: &'static Symbol, arguments: &[Word]) -> i32 {
    let row = function.row();
    let count = |count: Option<Arg>| count.map_or(Word(1), |count| arguments[count.0]);
    // SAFETY: the caller's promise, and the row says what each argument is.
    unsafe {
        match row.action {
            Action::Transfer(ref transfer) => transfer::run(function, arguments, transfer),
            Action::Complete { count: len, requests, is_by_value, reported } => {
                // A word holds a handle at its start.
                let mut given = arguments[requests.0];
                let array = if is_by_value { Word::out(&mut given) } else { given };
                requests::complete(function, arguments, count(len), array, reported)
            }
            Action::Start { count: len, requests } => {
                requests::start(function, arguments, count(len), arguments[requests.0])
            }
            Action::FreeRequest { request } => requests::free(function, arguments, arguments[request.0]),
            Action::Barrier { comm } => probe::barrier(function, arguments, arguments[comm.0]),
            _ => after(function, arguments, |_, _| row.gap.into_iter().for_each(|gap| log::unmodelled(&row.name, gap))),
        }
    }
}

/// Starts a call that the program made itself, to an MPI whose interface is known.
fn enter(function: &Symbol) -> Option<(Call, &'static Abi)> {
    let Some(call) = Call::enter(function.name()) else {
        matching::note_nested_call(function);
        return None;
    };
    let abi = Abi::get();
    if abi.is_none() {
        log::unchecked(
            "MPI",
            "this MPI has neither Open MPI's binary interface, nor MPICH's, nor version 1 of the standard ABI, so no call of it is checked",
        );
    }
    let abi = abi?;
    crate::fault::contain(|| matching::check_call(&call, function));
    Some((call, abi))
}

/// Forwards a call, and lets `then` see its arguments if it succeeded.
///
/// # Safety
/// `arguments` are the program's for `function`.
unsafe fn after(function: &Symbol, arguments: &[Word], then: impl FnOnce(&Call, &'static Abi)) -> i32 {
    let entered = enter(function);
    // SAFETY: the caller's promise.
    let status = unsafe { matching::forward(entered.as_ref(), function, arguments) };
    if let (Some((call, abi)), 0) = (&entered, status) {
        crate::fault::contain(|| then(call, abi));
    }
    status
}
