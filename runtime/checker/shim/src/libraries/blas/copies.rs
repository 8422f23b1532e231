//! cuBLAS's copies of vectors and matrices between host and device.

use inflight_order::Mode::{Read, Write};

use crate::{
    call::Call,
    libraries::operation::Operation,
    table::{Shape, Symbol, Word, export},
};

/// Each name also has an `Async` form, which takes a stream, and both have a `_64` variant.
macro_rules! copies {
    ($($name:literal $arguments:tt;)*) => {$(
        copies!(@width $name "" $arguments);
        copies!(@width $name "_64" $arguments);
    )*};
    (@width $name:literal $width:literal ($($argument:ident),*)) => {
        export!([$name, $width] ($($argument),*) => copy);
        export!([$name, "Async", $width] ($($argument,)* stream) => copy);
    };
}

copies! {
    "cublasSetVector" (n, size, from, from_step, to, to_step);
    "cublasGetVector" (n, size, from, from_step, to, to_step);
    "cublasSetMatrix" (rows, columns, size, from, from_step, to, to_step);
    "cublasGetMatrix" (rows, columns, size, from, from_step, to, to_step);
}

unsafe fn copy(function: &'static Symbol, arguments: &[Word]) -> i32 {
    // SAFETY: the hook passes the program's arguments.
    Operation::perform(
        function,
        || unsafe { function.call(arguments) },
        |call| describe(call, function.name(), arguments),
    )
}

fn describe(call: &Call, name: &str, arguments: &[Word]) -> Option<Operation> {
    let is_async = name.contains("Async");
    let (&stream, arguments) = if is_async { arguments.split_last()? } else { (&Word::NULL, arguments) };
    let [ref rows @ .., columns, size, from, from_step, to, to_step] = *arguments else { return None };
    let number = |word: Word| word.integer(name.ends_with("_64"));
    let bytes = |count: i64| count.saturating_mul(number(size));
    let column = Shape::block(bytes(rows.first().map_or(1, |&rows| number(rows))));
    let mut operation = Operation::on(stream);
    operation.blocks = !is_async;
    for (mode, address, step) in [(Read, from, from_step), (Write, to, to_step)] {
        if call.buffer(address.0).is_some() {
            operation.touch(mode, address, column.repeat(number(columns), bytes(number(step))));
        } else {
            // Pageable memory is done with on return, which for a download takes a wait.
            operation.blocks |= mode == Write;
        }
    }
    Some(operation)
}
