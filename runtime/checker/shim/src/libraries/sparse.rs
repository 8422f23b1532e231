//! cuSPARSE: the arrays behind a descriptor of the generic API.

use inflight_effects::{Descriptor, ElementSize};
use inflight_order::Mode;

use super::operation::Operation;
use crate::table::{Shape, Symbol, Word, symbol};

/// `cusparseFormat_t`
const CSR: i32 = 1;
const CSC: i32 = 2;
const COO: i32 = 3;

const ORDER_ROW: i32 = 2;

/// The answers of the first of these functions that the library has. Those for constant descriptors came with CUDA 12.
fn ask<const N: usize>(functions: &[&Symbol], descriptor: Word) -> Option<[Word; N]> {
    let mut answers = [Word::NULL; N];
    let arguments: Vec<_> = [descriptor].into_iter().chain(answers.iter_mut().map(Word::out)).collect();
    // SAFETY: the program is passing the library the same descriptor, and a word holds any answer at its start.
    (unsafe { functions.iter().find(|function| function.address().is_some())?.call(&arguments) } == 0)
        .then_some(answers)
}

macro_rules! getters {
    ($kind:literal) => {
        [symbol!("cusparseConst", $kind, "Get"), symbol!("cusparse", $kind, "Get")]
    };
}

fn values(datatype: Word, count: i64) -> Option<Shape> {
    Some(Shape::block(ElementSize::of_cuda_type(datatype.int())?.bytes(count)))
}

/// An array of a `cusparseIndexType_t`, whose codes are 1 to 3 for 2, 4 and 8 bytes.
fn indices(kind: Word, count: i64) -> Option<Shape> {
    (1..=3).contains(&kind.int()).then(|| Shape::block(count.saturating_mul(1 << kind.int())))
}

/// `None` for a format or a batch that is not modelled.
pub fn touch(operation: &mut Operation, mode: Mode, kind: Descriptor, descriptor: Word) -> Option<()> {
    match kind {
        Descriptor::DenseVector => {
            let [len, address, datatype] = ask(&getters!("DnVec"), descriptor)?;
            operation.touch(mode, address, values(datatype, len.long())?);
        }
        Descriptor::DenseMatrix => {
            let [rows, columns, step, address, datatype, order] = ask(&getters!("DnMat"), descriptor)?;
            let [batch, stride] = ask(&[symbol!("cusparseDnMatGetStridedBatch")], descriptor)?;
            let (len, count) = if order.int() == ORDER_ROW { (columns, rows) } else { (rows, columns) };
            let element = ElementSize::of_cuda_type(datatype.int())?;
            let one = values(datatype, len.long())?.repeat(count.long(), element.bytes(step.long()));
            operation.touch(mode, address, one.repeat(batch.int().max(1).into(), element.bytes(stride.long())));
        }
        Descriptor::SparseVector => {
            let [_, count, places, address, index, _, datatype] = ask(&getters!("SpVec"), descriptor)?;
            operation.touch(Mode::Read, places, indices(index, count.long())?);
            operation.touch(mode, address, values(datatype, count.long())?);
        }
        _ => matrix(operation, mode, descriptor)?,
    }
    Some(())
}

fn matrix(operation: &mut Operation, mode: Mode, descriptor: Word) -> Option<()> {
    let [format] = ask(&[symbol!("cusparseSpMatGetFormat")], descriptor)?;
    let (count, [first, second, address], [first_kind, second_kind, datatype], first_len) = match format.int() {
        COO => {
            let [_, _, count, rows, columns, address, index, _, datatype] = ask(&getters!("Coo"), descriptor)?;
            (count, [rows, columns, address], [index, index, datatype], count.long())
        }
        CSR | CSC => {
            let getters = if format.int() == CSR { getters!("Csr") } else { getters!("Csc") };
            let [rows, columns, count, offsets, places, address, offset, index, _, datatype] =
                ask(&getters, descriptor)?;
            let lines = if format.int() == CSR { rows } else { columns };
            (count, [offsets, places, address], [offset, index, datatype], lines.long().saturating_add(1))
        }
        _ => return None,
    };
    operation.touch(Mode::Read, first, indices(first_kind, first_len)?);
    operation.touch(Mode::Read, second, indices(second_kind, count.long())?);
    operation.touch(mode, address, values(datatype, count.long())?);
    // The strides of a batch cannot be asked for, so only its first matrix has been added.
    let [batch] = ask(&[symbol!("cusparseSpMatGetStridedBatch")], descriptor)?;
    (batch.int() <= 1).then_some(())
}
