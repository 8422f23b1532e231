//! The hooks of the CUDA driver.
//!
//! What a call touches, waits for and orders comes from its [row](rows). The calls that only set things up, and those
//! that change a graph, are listed with [`hooks`] where they are handled.

mod callbacks;
mod contexts;
mod copies;
mod dependent;
mod events;
mod graphs;
mod ipc;
mod launches;
mod markers;
mod memory;
mod modules;
mod proc_address;
mod provoke;
mod rows;
mod signals;
mod streams;

use std::{
    cell::Cell,
    ffi::{CStr, c_char},
    ops::Index,
    sync::Arc,
    time::Instant,
};

use inflight_effects::{Arg, On, Row, is_per_thread};
use inflight_order::{Access, Context, Point};

pub use self::{
    callbacks::Callback,
    markers::{Due, Marker, is_running, place as place_marker},
    streams::queue,
};
use crate::{
    call::{Call, Inside},
    fault::{self, contain},
    mpi::nccl_waits,
    state::{self, Action, Op, Origin, Queue, Snapshot, State, batch},
    table::{Arguments, Repeatable, Symbol, Word, symbol},
};

const SUCCESS: i32 = 0;
const INVALID_VALUE: i32 = 1;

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
#[unsafe(link_section = ".text.often")]
pub unsafe fn run(function: &'static Symbol, arguments: &[Word], row: fn(&Entry)) -> i32 {
    let entry = Entry { function, arguments, outermost: Call::enter(function.name()), status: Cell::new(None) };
    let _inside = entry.outermost.is_none().then(Inside::new);
    if entry.outermost.is_some() || fault::is_checking() {
        contain(|| row(&entry));
    }
    entry.forward()
}

impl Index<Arg> for Entry<'_> {
    type Output = Word;

    fn index(&self, argument: Arg) -> &Word {
        &self.arguments[argument.0]
    }
}

impl Entry<'_> {
    pub fn row(&self) -> &'static Row {
        self.function.row()
    }

    /// The argument of this name, in the variants of a call that have one.
    pub fn named(&self, name: &str) -> Option<Word> {
        self.row().parameter(name).map(|argument| self[argument])
    }

    /// Evaluates the sizes and operands of the row.
    pub fn evaluate(&self) -> Arguments<'_> {
        // SAFETY: see the type.
        unsafe { Arguments::new(self.row(), self.arguments) }
    }

    pub fn repeatable(&self) -> Repeatable<'_> {
        // SAFETY: see the type.
        unsafe { Repeatable::new(self.row(), self.arguments, false) }
    }

    /// The stream argument; null for a call without one.
    pub fn stream(&self) -> Word {
        if let On::Stream(stream) = self.row().on { self[stream] } else { Word::NULL }
    }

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

    /// An array of handles, once the driver has accepted it.
    pub fn list(&self, array: Word, count: Word) -> Vec<Word> {
        (0..count.0 as usize).map_while(|index| self.read_at(array, index)).collect()
    }

    /// The handle that the user's call has stored at `place`.
    pub fn made(&self, place: Word) -> Option<Word> {
        self.done().and_then(|_| self.read(place))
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
    #[inline(always)]
    pub fn on(&self, stream: Word) -> Option<(Origin, Queue)> {
        Some((self.call()?.origin(), queue(stream, stream == Word::NULL && is_per_thread(self.name()))?))
    }

    /// The user's call, and the stream that its row names.
    pub fn queue(&self) -> Option<(Origin, Queue)> {
        self.on(self.stream())
    }

    /// The call queues work.
    pub fn submit(&self, action: Action) -> Option<i32> {
        let (origin, queue) = self.queue()?;
        Some(submit(origin, queue, action, || self.forward()))
    }

    /// Runs `real`, which does not return before the work that `covered` gives has finished.
    pub fn blocking(&self, covered: impl FnOnce() -> Option<Point>, real: impl FnOnce() -> i32) -> i32 {
        match self.call() {
            Some(call) => nccl_waits::blocking(call, self.function, covered, real),
            None => real(),
        }
    }

    /// If the call succeeds, the host has waited. Work that other threads queue meanwhile is not covered.
    ///
    /// A wait `is_optional` if waiting is all that the call is for.
    pub fn wait(&self, is_optional: bool, covered: impl FnOnce(&mut State) -> Option<Snapshot>) -> Option<()> {
        let origin = self.call()?.origin();
        let snapshot = state::with(covered)??;
        provoke::release(&snapshot.point);
        let start = (is_optional && crate::options()?.waits).then(Instant::now);
        if is_optional {
            self.blocking(|| Some(snapshot.point.clone()), || self.forward());
        }
        self.done()?;
        state::with(|state| state.host_wait(origin, &snapshot, start.map(|start| start.elapsed())))
    }
}

/// Adds work to the model and then runs `real`, which queues it. So a race is on record even if the driver crashes on it.
pub fn submit(origin: Origin, queue: Queue, action: Action, real: impl FnOnce() -> i32) -> i32 {
    submit_with(queue, |state| state.submit(origin, queue, action), real)
}

/// The same for work that may go into a [`batch`], so `real` must not count on finding it in the model.
#[unsafe(link_section = ".text.often")]
pub fn submit_or_batch(origin: Origin, queue: Queue, accesses: &[Access], real: impl FnOnce() -> i32) -> i32 {
    let add = |state: &mut State| {
        state.submit(origin, queue, Action::Touch(accesses.into())).inspect(|op| state.open_batch(op, queue))
    };
    if !batch::admits(origin.chain, queue) {
        return submit_with(queue, add, real);
    }
    let status = real();
    let is_batched = status == SUCCESS && contain(|| batch::add(origin, queue, accesses)).flatten().is_some();
    if is_batched { status } else { submit_with(queue, add, || status) }
}

/// `add` gives the operation, or `None` if it was captured.
#[inline(never)]
fn submit_with(queue: Queue, add: impl FnOnce(&mut State) -> Option<Arc<Op>>, real: impl FnOnce() -> i32) -> i32 {
    let op = state::with(|state| {
        let op = add(state)?;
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
        None if status == SUCCESS => drop(contain(|| graphs::name_captured(queue))),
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
