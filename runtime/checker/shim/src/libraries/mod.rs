//! The CUDA libraries that queue work on a stream: cuBLAS, cuBLASLt, cuRAND, cuFFT, cuSOLVER, cuSPARSE, cuDNN and
//! NCCL.
//!
//! Their kernels come without PTX, so what a call touches is taken from its row, and the driver calls that it makes are
//! not looked at.

mod blas_lt;
mod copies;
mod dnn;
mod fft;
mod handles;
mod nccl;
mod operation;
mod sparse;

use inflight_effects::{Action, Api, Blocking, On, Row};

use self::{handles::Handle, operation::Operation};
use crate::{
    call::Call,
    log,
    table::{Arguments, Repeatable, Symbol, Word, export, symbol},
};

/// Exports the hook of a function that takes floating-point numbers, or gives more than an `int`.
macro_rules! export_typed {
    ($name:literal ($($argument:ident: $type:ident),*)) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn hook($($argument: $type),*) -> Word {
                let (function, result) = (symbol!($name), std::cell::Cell::new(Symbol::MISSING.into()));
                // SAFETY: the real function has the hook's signature, and these are the program's arguments for it.
                unsafe {
                    let real = function.typed::<unsafe extern "C" fn($($type),*) -> Word>();
                    perform(function, &[$(export_typed!(@word $argument $type)),*], &|| {
                        real.into_iter().for_each(|real| result.set(real($($argument),*)));
                        result.get().int()
                    });
                }
                result.get()
            }
        };
    };
    (@word $argument:ident Word) => { $argument };
    (@word $argument:ident $float:ident) => { Word::NULL };
}

// The hooks that are made from rows.
include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

/// # Safety
/// `words` are the program's for `function`.
unsafe fn run(function: &'static Symbol, words: &[Word]) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { perform(function, words, &|| function.call(words)) }
}

/// For a call that changes nothing which the shim keeps. Frameworks make some before each product.
///
/// # Safety
/// `words` are the program's for `function`.
#[inline(never)]
#[unsafe(link_section = ".text.often")]
unsafe fn pass(function: &'static Symbol, words: &[Word]) -> i32 {
    let _call = Call::enter(function.name());
    // SAFETY: the caller's promise.
    crate::call::library(|| unsafe { function.call(words) })
}

/// # Safety
/// `words` are the program's for `function`, and `forward` passes them on.
#[unsafe(link_section = ".text.often")]
unsafe fn perform(function: &'static Symbol, words: &[Word], forward: &dyn Fn() -> i32) -> i32 {
    let row = function.row();
    // SAFETY: the caller's promise.
    unsafe {
        match (&row.action, row.on) {
            (Action::Compute, On::Stream(stream)) if row.api == Api::Nccl => {
                nccl::submit(function, words, words[stream.0])
            }
            (Action::Compute | Action::Copy { .. }, _) => {
                Operation::perform(function, forward, |call| describe(call, row, words))
            }
            (Action::GroupStart, _) => {
                nccl::start_group();
                forward()
            }
            (Action::GroupEnd, _) => nccl::end_group(function),
            (Action::GroupDiscard, _) => {
                nccl::leave_group();
                crate::call::library(forward)
            }
            (Action::Unmodelled, _) => {
                if let Some((_call, gap)) = Call::enter(function.name()).zip(row.gap) {
                    log::unmodelled(function.name(), gap);
                }
                forward()
            }
            _ => handles::manage(function, words, forward),
        }
    }
}

/// # Safety
/// `words` are the program's arguments for the function of `row`.
unsafe fn describe(call: &Call, row: &'static Row, words: &[Word]) -> Option<Operation> {
    // SAFETY: the caller's promise.
    unsafe {
        let arguments = Arguments::new(row, words);
        match row.on {
            _ if row.action != Action::Compute => Some(copies::copy(call, &arguments)),
            On::Handle(handle) => {
                let handle = Handle::of(row.api, arguments[handle])?;
                let repeatable = Repeatable::new(row, words, handle.has_scalars_on_device());
                let evaluate = |it: &Arguments| Operation::on(handle.stream).with_row(call, it).with_scratch(it);
                let mut operation = match repeatable.recall() {
                    Some(accesses) => Operation::with(handle.stream, accesses),
                    None => repeatable.evaluate(evaluate, Operation::all_accesses),
                };
                operation.blocks = row.blocking == Blocking::UnlessScalarsOnDevice && !handle.has_scalars_on_device();
                Some(operation)
            }
            _ => Some(blas_lt::describe(call, words)?.with_scratch(&arguments)),
        }
    }
}
