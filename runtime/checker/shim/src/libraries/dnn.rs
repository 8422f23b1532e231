//! cuDNN: the layout of a tensor or a filter, as its descriptor tells it.

use inflight_effects::Descriptor;

use crate::table::{Shape, Symbol, Word, symbol};

/// `CUDNN_DIM_MAX`.
const MAX_AXES: usize = 8;

/// The size of a `cudnnDataType_t` that is one whole number of bytes.
fn element_bytes(datatype: i32) -> Option<i64> {
    Some(match datatype {
        3 | 6 | 11..=13 => 1,
        2 | 9 => 2,
        0 | 4 => 4,
        1 | 10 => 8,
        _ => return None,
    })
}

/// `descriptor` is one that the program is passing to cuDNN, or null for an operand that it leaves out.
pub fn shape(kind: Descriptor, descriptor: Word) -> Option<Shape> {
    // SAFETY: each function stores a `size_t`.
    let packed = |size: &Symbol| unsafe { size.ask(descriptor) }.map(Shape::block);
    if descriptor == Word::NULL {
        return Some(Shape::default());
    }
    if kind == Descriptor::Filter {
        return packed(symbol!("cudnnGetFilterSizeInBytes"));
    }
    let ([mut datatype, mut axes], [mut lengths, mut strides]) = ([0i32; 2], [[0i32; MAX_AXES]; 2]);
    let answers = [Word::out(&mut datatype), Word::out(&mut axes), Word::out(&mut lengths), Word::out(&mut strides)];
    // SAFETY: cuDNN is told how long the arrays are.
    let status = unsafe {
        symbol!("cudnnGetTensorNdDescriptor").call(&[&[descriptor, Word(MAX_AXES as u64)], &answers[..]].concat())
    };
    let Some(bytes) = element_bytes(datatype).filter(|_| status == 0) else {
        return packed(symbol!("cudnnGetTensorSizeInBytes"));
    };
    let mut axes: Vec<_> = strides.into_iter().zip(lengths).take(axes as usize).collect();
    axes.sort_unstable();
    Some(
        axes.into_iter().fold(Shape::block(bytes), |shape, (stride, length)| {
            shape.repeat(length.into(), bytes * i64::from(stride))
        }),
    )
}
