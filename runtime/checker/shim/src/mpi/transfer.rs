//! Runs a call that moves data: works out its effect, checks it, forwards it and keeps what stays in flight.

use inflight_effects::Ending;
use inflight_order::Mode;

use super::{
    abi::Abi,
    effect::{Effect, Remote, Transfer},
    enter, matching, requests, window,
};
use crate::{
    call::{Call, Request},
    fault::contain,
    log,
    table::{Symbol, Word},
};

/// A call that has been checked and is about to be forwarded.
struct Started {
    transfer: Transfer,
    remote: Option<Remote>,
    request: Option<Request>,
}

/// # Safety
/// `arguments` are the program's for `function`, and `described` is its row's action.
pub unsafe fn run(function: &'static Symbol, arguments: &[Word], described: &inflight_effects::Transfer) -> i32 {
    let entered = enter(function);
    let started = entered.as_ref().and_then(|(call, abi)| {
        // SAFETY: the caller's promise.
        let effect = || unsafe { Effect::of(abi, function.row(), described, arguments) };
        contain(|| start(call, function, described.ending, effect()))
    });
    // SAFETY: the caller's promise.
    let status = unsafe { matching::forward(entered.as_ref(), function, arguments) };
    match (&entered, started) {
        (Some((call, abi)), Some(started)) if status == 0 => {
            // SAFETY: the call has succeeded, so it has stored a request if its form has one.
            _ = contain(|| unsafe { keep(call, abi, described.ending, started, arguments) })
        }
        (Some((call, _)), Some(Started { request: Some(request), .. })) => call.complete(request),
        _ => {}
    }
    status
}

/// Checks before the real call runs, so that a race is on record even if MPI crashes on it.
fn start(call: &Call, function: &Symbol, ending: Ending, effect: Effect) -> Started {
    let Effect { transfer, remote, incomplete, .. } = effect;
    if incomplete {
        log::unmodelled(
            function.name(),
            "the bytes of a datatype could not be worked out, so its buffer is not checked",
        );
    }
    match &remote {
        Some(remote) => {
            let fetches = transfer.accesses.iter().any(|access| access.mode != Mode::Read);
            window::remote_access(call, function.name(), remote, fetches);
        }
        None => window::signal(call),
    }
    let request = match ending {
        Ending::Return => {
            call.mpi(&transfer.accesses, &transfer.links);
            None
        }
        Ending::Request(_) | Ending::Epoch => Some(call.post(&transfer.accesses, &transfer.links)),
        Ending::Persistent(_) => None,
    };
    Started { transfer, remote, request }
}

/// # Safety
/// The call has stored the request that `ending` names.
unsafe fn keep(call: &Call, abi: &'static Abi, ending: Ending, started: Started, arguments: &[Word]) {
    match (ending, started.request) {
        (Ending::Persistent(place), _) => {
            // SAFETY: the caller's promise.
            requests::add_persistent(call, unsafe { abi.handle_at(arguments[place.0], 0) }, started.transfer)
        }
        // SAFETY: the caller's promise.
        (Ending::Request(place), Some(request)) => unsafe { requests::add(call, abi, arguments[place.0], request) },
        _ => {}
    }
    match (started.request, started.remote) {
        (Some(request), Some(remote)) => window::hold(call, &remote, request),
        (Some(request), None) if ending == Ending::Epoch => call.complete(request),
        _ => {}
    }
}
