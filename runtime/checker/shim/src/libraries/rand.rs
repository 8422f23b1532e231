//! cuRAND's host interface: a generator fills an array on its stream.

use std::{
    collections::BTreeMap,
    ffi::c_void,
    ptr::NonNull,
    sync::{Mutex, MutexGuard, PoisonError},
};

use inflight_order::Mode::Write;

use super::operation::Operation;
use crate::table::{Shape, Symbol, Word, export, symbol};

/// The stream of each generator that runs on the device, which cuRAND has no call to tell.
static STREAMS: Mutex<BTreeMap<u64, Word>> = Mutex::new(BTreeMap::new());

fn streams() -> MutexGuard<'static, BTreeMap<u64, Word>> {
    STREAMS.lock().unwrap_or_else(PoisonError::into_inner)
}

export!(["curandCreateGenerator"] (generator, kind) => |function, arguments| {
    // SAFETY: the hook passes the program's arguments, and on success the first points to the new generator.
    unsafe { manage(function, arguments, || _ = streams().insert(arguments[0].element(0), Word::NULL)) }
});
export!(["curandSetStream"] (generator, stream) => |function, arguments| {
    let set = || _ = streams().entry(arguments[0].0).and_modify(|stream| *stream = arguments[1]);
    // SAFETY: the hook passes the program's arguments.
    unsafe { manage(function, arguments, set) }
});
export!(["curandDestroyGenerator"] (generator) => |function, arguments| {
    streams().remove(&arguments[0].0);
    // SAFETY: the hook passes the program's arguments.
    unsafe { manage(function, arguments, || {}) }
});

/// # Safety
/// `arguments` are the program's for `function`.
unsafe fn manage(function: &Symbol, arguments: &[Word], on_success: impl FnOnce()) -> i32 {
    // SAFETY: the caller's promise.
    let status = crate::call::library(|| unsafe { function.call(arguments) });
    if status == 0 {
        on_success();
    }
    status
}

/// Each row gives the size of a value, and the arguments that follow the generator, the array and its length.
macro_rules! generators {
    ($($name:ident: $bytes:literal ($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(generator: Word, output: Word, len: Word, $($argument: $type),*) -> i32 {
            type Function = unsafe extern "C" fn(Word, Word, Word, $($type),*) -> i32;
            let function = symbol!(stringify!($name));
            let forward = || match function.address() {
                // SAFETY: the real function has the hook's signature.
                Some(real) => unsafe {
                    std::mem::transmute::<NonNull<c_void>, Function>(real)(generator, output, len, $($argument),*)
                },
                None => Symbol::MISSING,
            };
            Operation::perform(function, forward, |_| fill(generator, output, len.long().saturating_mul($bytes)))
        }
    )*};
}

generators! {
    curandGenerate: 4 ();
    curandGenerateLongLong: 8 ();
    curandGenerateUniform: 4 ();
    curandGenerateUniformDouble: 8 ();
    curandGenerateNormal: 4 (mean: f32, deviation: f32);
    curandGenerateNormalDouble: 8 (mean: f64, deviation: f64);
    curandGenerateLogNormal: 4 (mean: f32, deviation: f32);
    curandGenerateLogNormalDouble: 8 (mean: f64, deviation: f64);
    curandGeneratePoisson: 4 (lambda: f64);
    curandGeneratePoissonMethod: 4 (lambda: f64, method: i32);
    curandGenerateBinomial: 4 (trials: u32, probability: f64);
    curandGenerateBinomialMethod: 4 (trials: u32, probability: f64, method: i32);
}

fn fill(generator: Word, output: Word, bytes: i64) -> Option<Operation> {
    let mut operation = Operation::on(*streams().get(&generator.0)?);
    operation.touch(Write, output, Shape::block(bytes));
    Some(operation)
}
