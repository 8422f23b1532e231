//! The hooks of the CUDA driver, one table row for each function.

mod callbacks;
mod contexts;
mod copies;
mod events;
mod graphs;
mod launches;
mod markers;
mod memory;
mod modules;
mod proc_address;
mod provoke;
mod quarantine;
mod streams;
mod unmodelled;

use std::{
    cell::Cell,
    ffi::{CStr, c_char},
    time::Instant,
};

use inflight_order::Context;

pub use self::{
    callbacks::Callback,
    markers::{Due, Marker, is_running, place as place_marker},
    streams::queue,
};
use crate::{
    call::{Call, Inside},
    fault::{self, contain},
    state::{self, Action, Origin, Queue, Snapshot, State},
    table::{Symbol, Word, symbol},
};

const SUCCESS: i32 = 0;

/// Exports a hook for each row. A suffix after the name adds the variant in which null is the per-thread stream.
macro_rules! hooks {
    (|$entry:ident| $($name:literal $(+ $suffix:literal)? ($($argument:ident),*) => $body:expr;)*) => {$(
        $crate::driver::hooks!(@variants $entry [$name] [$($suffix)?] ($($argument),*) $body);
    )*};
    (@variants $entry:ident [$name:literal] [$($suffix:literal)?] $arguments:tt $body:expr) => {
        const _: () = {
            $crate::driver::hooks!(@row $entry $arguments $body);
            const RUN: unsafe fn(&'static $crate::table::Symbol, &[$crate::table::Word]) -> i32 =
                // SAFETY: the hook passes the program's arguments.
                |function, arguments| unsafe { $crate::driver::run(function, arguments, row) };
            $crate::table::export!([$name] $arguments => RUN);
            $($crate::table::export!([$name, $suffix] $arguments => RUN);)?
        };
    };
    (@row $entry:ident ($($argument:ident),*) $body:expr) => {
        fn row($entry: &$crate::driver::Entry) {
            let [$($argument),*] = *$entry.arguments else { unreachable!("a hook passes all its arguments") };
            let _ = $body;
        }
    };
}
pub(crate) use hooks;

/// One call of a hooked function. Whatever its row does or fails to do, the call is forwarded once.
///
/// Its arguments are valid for the function, and its methods are given only the arguments that their names say.
pub struct Entry<'a> {
    function: &'static Symbol,
    pub arguments: &'a [Word],
    /// `None` inside another hooked call.
    outermost: Option<Call>,
    status: Cell<Option<i32>>,
}

/// # Safety
/// `arguments` are the program's for `function`, and `row` is its row.
pub unsafe fn run(function: &'static Symbol, arguments: &[Word], row: fn(&Entry)) -> i32 {
    let entry = Entry { function, arguments, outermost: Call::enter(function.name()), status: Cell::new(None) };
    let _inside = entry.outermost.is_none().then(Inside::new);
    if entry.outermost.is_some() || fault::is_checking() {
        contain(|| row(&entry));
    }
    entry.forward()
}

impl Entry<'_> {
    pub fn name(&self) -> &'static str {
        self.function.name()
    }

    /// `None` if a library makes the call for itself. This walks the stack, so it is not for use under a lock.
    pub fn call(&self) -> Option<&Call> {
        self.outermost.as_ref().filter(|call| !call.caller().is_foreign)
    }

    /// Makes the real call, unless that has been done.
    pub fn forward(&self) -> i32 {
        self.status.get().unwrap_or_else(|| self.forward_with(self.arguments))
    }

    /// Makes the real call, perhaps again, with other arguments that are valid too.
    pub fn forward_with(&self, arguments: &[Word]) -> i32 {
        // SAFETY: see the type.
        self.answer(unsafe { self.function.call(arguments) })
    }

    /// Sets what the program gets, without a real call.
    pub fn answer(&self, status: i32) -> i32 {
        self.status.set(Some(status));
        status
    }

    pub fn succeeds(&self) -> bool {
        self.forward() == SUCCESS
    }

    /// The user's call, once it has succeeded.
    pub fn done(&self) -> Option<&Call> {
        self.call().filter(|_| self.succeeds())
    }

    /// Changes the model once the user's call has succeeded.
    pub fn then(&self, change: impl FnOnce(&mut State)) {
        self.done().and_then(|_| state::with(change));
    }

    /// What an argument points to; `None` for null.
    pub fn read<T: Copy>(&self, pointer: Word) -> Option<T> {
        self.read_at(pointer, 0)
    }

    pub fn read_at<T: Copy>(&self, array: Word, index: usize) -> Option<T> {
        // SAFETY: see the type.
        (array != Word::NULL).then(|| unsafe { array.element(index) })
    }

    pub fn write<T>(&self, pointer: Word, value: T) {
        if pointer != Word::NULL {
            // SAFETY: see the type.
            unsafe { (pointer.0 as *mut T).write_unaligned(value) };
        }
    }

    pub fn text(&self, pointer: Word) -> Option<&CStr> {
        // SAFETY: see the type.
        (pointer != Word::NULL).then(|| unsafe { CStr::from_ptr(pointer.0 as *const c_char) })
    }

    /// The user's call, and the stream that it names.
    pub fn on(&self, stream: Word) -> Option<(Origin, Queue)> {
        let is_per_thread = self.name().ends_with("_ptsz") || self.name().ends_with("_ptds");
        Some((self.call()?.origin(), queue(stream, is_per_thread)?))
    }

    /// The call queues work.
    pub fn submit(&self, stream: Word, action: Action) -> Option<i32> {
        let (origin, queue) = self.on(stream)?;
        Some(submit(origin, queue, action, || self.forward()))
    }

    /// If the call succeeds, the host has waited. Work that other threads queue meanwhile is not covered.
    ///
    /// A wait `is_optional` if waiting is all that the call is for.
    pub fn wait(&self, is_optional: bool, covered: impl FnOnce(&mut State) -> Option<Snapshot>) -> Option<()> {
        let origin = self.call()?.origin();
        let snapshot = state::with(covered)??;
        provoke::release(&snapshot.point);
        let start = (is_optional && crate::options()?.waits).then(Instant::now);
        self.done()?;
        state::with(|state| state.host_wait(origin, &snapshot, start.map(|start| start.elapsed())))
    }
}

/// Adds work to the model and then runs `real`, which queues it. So a race is on record even if the driver crashes on it.
pub fn submit(origin: Origin, queue: Queue, action: Action, real: impl FnOnce() -> i32) -> i32 {
    let op = state::with(|state| {
        let op = state.submit(origin, queue, action)?;
        let is_due = state.due.take(op.site);
        Some((op, is_due))
    });
    let op = op.flatten();
    let status = match &op {
        Some((op, _)) if provoke::is_on() => provoke::held(op, queue, real),
        _ => real(),
    };
    match op {
        Some((op, _)) if status != SUCCESS => drop(state::with(|state| state.cancel(&op))),
        Some((op, true)) => drop(contain(|| markers::place(&op, queue))),
        _ => {}
    }
    status
}

fn current_context() -> Option<Context> {
    let mut context = Word::NULL;
    // SAFETY: the function stores a handle.
    unsafe { symbol!("cuCtxGetCurrent").call(&[Word::out(&mut context)]) };
    (context != Word::NULL).then_some(Context(context.0))
}

fn is_strict() -> bool {
    crate::options().is_some_and(|options| options.strict)
}
