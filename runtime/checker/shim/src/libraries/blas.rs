//! cuBLAS: a routine is work on the stream of its handle.

use inflight_effects::{Arg, Blocking, On, Role};

use super::operation::Operation;
use crate::{
    call::Call,
    table::{Arguments, Library, Word, symbol},
};

const POINTER_MODE_DEVICE: i32 = 1;

struct Handle {
    pointer_mode: i32,
}

impl Library for Handle {
    fn has_scalars_on_device(&self) -> bool {
        self.pointer_mode == POINTER_MODE_DEVICE
    }
}

pub fn routine(call: &Call, arguments: &Arguments, handle: Arg) -> Option<Operation> {
    let handle = arguments[handle];
    // SAFETY: the program's handle, which cuBLAS refuses if it is null.
    let (stream, pointer_mode) =
        unsafe { (symbol!("cublasGetStream_v2").ask(handle)?, symbol!("cublasGetPointerMode_v2").ask(handle)?) };
    let handle = Handle { pointer_mode };
    let mut operation = Operation::on(stream).with_row(call, &arguments.asking(&handle));
    operation.blocks = arguments.row.blocking == Blocking::UnlessScalarsOnDevice && !handle.has_scalars_on_device();
    Some(operation)
}

/// A copy of a vector or a matrix between host and device.
pub fn copy(call: &Call, arguments: &Arguments) -> Operation {
    let row = arguments.row;
    let mut operation = Operation::on(if let On::Stream(stream) = row.on { arguments[stream] } else { Word::NULL });
    operation.blocks = row.blocking == Blocking::Stream;
    for operand in &row.operands {
        if call.buffer(arguments[operand.address].0).is_some() {
            operation.touch_operand(call, arguments, operand);
        } else {
            // Pageable memory is done with on return, which for a download takes a wait.
            operation.blocks |= operand.role == Role::Write;
        }
    }
    operation
}
