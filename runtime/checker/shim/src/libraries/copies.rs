//! cuBLAS's copies of vectors and matrices between host and device.

use inflight_effects::{Blocking, On, Role};

use super::operation::Operation;
use crate::{
    call::Call,
    table::{Arguments, Word},
};

#[inline(never)]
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
