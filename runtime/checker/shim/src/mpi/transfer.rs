//! Runs a call of [`super::rows`]: works out its effect, checks it, forwards it and keeps what stays in flight.

use super::{
    abi::Abi,
    effect::{Effect, Remote, Transfer},
    enter, requests, window,
};
use crate::{
    call::{Call, Request},
    fault::contain,
    log,
    table::{Symbol, Word},
};

/// When a call gives its buffers back.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// On return.
    Blocking,
    /// When the request in its last argument completes.
    Immediate,
    /// It takes them anew at each `MPI_Start` of the request in its last argument.
    Persistent,
    /// At the next flush or the end of its window's epoch.
    InEpoch,
}

/// A call that has been checked and is about to be forwarded.
struct Started {
    transfer: Transfer,
    remote: Option<Remote>,
    request: Option<Request>,
}

/// # Safety
/// `arguments` are the program's for `function`, which has this form, and `row` is its row.
pub unsafe fn run(function: &'static Symbol, arguments: &[Word], form: Form, row: fn(&mut Effect, &[Word])) -> i32 {
    let entered = enter(function);
    let started = entered.as_ref().and_then(|(call, abi)| {
        // SAFETY: the caller's promise.
        let mut effect = unsafe { Effect::new(abi, function.name().ends_with("_c")) };
        contain(|| {
            row(&mut effect, arguments);
            start(call, function, form, effect)
        })
    });
    // SAFETY: the caller's promise.
    let status = unsafe { function.call(arguments) };
    match (&entered, started) {
        (Some((call, abi)), Some(started)) if status == 0 => {
            // SAFETY: the call has succeeded, so it has stored a request if its form has one.
            _ = contain(|| unsafe { keep(call, abi, form, started, arguments) })
        }
        (Some((call, _)), Some(Started { request: Some(request), .. })) => call.complete(request),
        _ => {}
    }
    status
}

/// Checks before the real call runs, so that a race is on record even if MPI crashes on it.
fn start(call: &Call, function: &Symbol, form: Form, effect: Effect) -> Started {
    let Effect { transfer, remote, incomplete, .. } = effect;
    if incomplete {
        log::unmodelled(
            function.name(),
            "the bytes of a datatype could not be worked out, so its buffer is not checked",
        );
    }
    match &remote {
        Some(remote) => window::remote_access(call, function.name(), remote),
        None => window::signal(call),
    }
    let request = match form {
        Form::Blocking => {
            call.mpi(&transfer.accesses, &transfer.links);
            None
        }
        Form::Immediate | Form::InEpoch => Some(call.post(&transfer.accesses, &transfer.links)),
        Form::Persistent => None,
    };
    Started { transfer, remote, request }
}

/// # Safety
/// If the form has a request, the last argument points to it.
unsafe fn keep(call: &Call, abi: &'static Abi, form: Form, started: Started, arguments: &[Word]) {
    let place = arguments[arguments.len() - 1];
    match (form, started.request) {
        // SAFETY: the caller's promise.
        (Form::Persistent, _) => requests::add_persistent(call, unsafe { abi.handle_at(place, 0) }, started.transfer),
        // SAFETY: the caller's promise.
        (Form::Immediate, Some(request)) => unsafe { requests::add(call, abi, place, request) },
        _ => {}
    }
    match (started.request, started.remote) {
        (Some(request), Some(remote)) => window::hold(call, &remote, request),
        (Some(request), None) if form == Form::InEpoch => call.complete(request),
        _ => {}
    }
}
