//! cuBLASLt, whose descriptors say what a call touches.

use inflight_effects::ElementSize;
use inflight_order::Mode::{self, Read, Write};

use super::operation::Operation;
use crate::{
    call::Call,
    table::{Shape, Symbol, Word, symbol},
};

/// `cublasLtMatrixLayoutAttribute_t`
mod layout {
    pub const TYPE: i32 = 0;
    pub const ORDER: i32 = 1;
    pub const ROWS: i32 = 2;
    pub const COLUMNS: i32 = 3;
    pub const LEADING_DIMENSION: i32 = 4;
    pub const BATCH_COUNT: i32 = 5;
    pub const BATCH_STRIDE: i32 = 6;
    pub const PLANE_OFFSET: i32 = 7;
    pub const BATCH_MODE: i32 = 8;
}

/// `cublasLtMatmulDescAttributes_t`
mod matmul {
    pub const SCALE_TYPE: i32 = 1;
    pub const POINTER_MODE: i32 = 2;
    pub const EPILOGUE: i32 = 7;
    pub const BIAS: i32 = 8;
    pub const INPUT_SCALES: [i32; 4] = [17, 18, 19, 20];
    pub const MAXIMUM: i32 = 21;
    pub const BIAS_TYPE: i32 = 26;
}

/// `cublasLtMatrixTransformDescAttributes_t`
mod transform {
    pub const SCALE_TYPE: i32 = 0;
    pub const POINTER_MODE: i32 = 1;
}

/// The bits of a `cublasLtEpilogue_t`.
const EPILOGUE_BIAS: i32 = 4;
const EPILOGUE_ACTIVATIONS: i32 = 1 | 2 | 32;

/// # Safety
/// These are valid arguments of a product or of a transform, which differ in their number.
#[inline(never)]
pub unsafe fn describe(call: &Call, arguments: &[Word]) -> Option<Operation> {
    // SAFETY: the caller's promise.
    unsafe { sum(call, arguments).or_else(|| product(call, arguments)) }
}

/// # Safety
/// As for [`describe`].
unsafe fn product(call: &Call, arguments: &[Word]) -> Option<Operation> {
    let [_, descriptor, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout, .., stream] = *arguments
    else {
        return None;
    };
    let descriptor = Descriptor(symbol!("cublasLtMatmulDescGetAttribute"), descriptor);
    let mut operation = Operation::on(stream);
    let output = Matrix::described_by(d_layout)?;
    let scales = Scales::new(&descriptor, matmul::SCALE_TYPE, matmul::POINTER_MODE, output.rows)?;
    // SAFETY: the caller's promise.
    let adds_c = unsafe { scales.touch(&mut operation, alpha, beta) }[1];
    Matrix::described_by(a_layout)?.touch(call, &mut operation, Read, a);
    Matrix::described_by(b_layout)?.touch(call, &mut operation, Read, b);
    if adds_c {
        Matrix::described_by(c_layout)?.touch(call, &mut operation, Read, c);
    }
    output.touch(call, &mut operation, Write, d);
    epilogue(&mut operation, &descriptor, &output);
    Some(operation)
}

fn epilogue(operation: &mut Operation, descriptor: &Descriptor, output: &Matrix) {
    let pointer = |attribute| descriptor.get::<Word>(attribute).unwrap_or_default();
    // A block-scaled input has more scales than this first byte.
    for attribute in matmul::INPUT_SCALES {
        operation.touch(Read, pointer(attribute), Shape::block(1));
    }
    operation.touch(Write, pointer(matmul::MAXIMUM), Shape::block(4));
    let epilogue = descriptor.get::<i32>(matmul::EPILOGUE).unwrap_or(0);
    if epilogue & EPILOGUE_BIAS != 0 {
        let element = descriptor.get(matmul::BIAS_TYPE).and_then(ElementSize::of_cuda_type).unwrap_or(output.element);
        operation.touch(Read, pointer(matmul::BIAS), Shape::block(element.bytes(output.rows)));
    }
    if epilogue & !(EPILOGUE_BIAS | EPILOGUE_ACTIVATIONS) != 0 {
        operation.incomplete("the auxiliary and gradient buffers of its epilogue are not modelled");
    }
}

/// # Safety
/// As for [`describe`].
unsafe fn sum(call: &Call, arguments: &[Word]) -> Option<Operation> {
    let [_, descriptor, alpha, a, a_layout, beta, b, b_layout, c, c_layout, stream] = *arguments else { return None };
    let descriptor = Descriptor(symbol!("cublasLtMatrixTransformDescGetAttribute"), descriptor);
    let mut operation = Operation::on(stream);
    let output = Matrix::described_by(c_layout)?;
    let scales = Scales::new(&descriptor, transform::SCALE_TYPE, transform::POINTER_MODE, output.rows)?;
    // SAFETY: the caller's promise.
    let used = unsafe { scales.touch(&mut operation, alpha, beta) };
    for ((address, layout), used) in [(a, a_layout), (b, b_layout)].into_iter().zip(used) {
        if used && address != Word::NULL {
            Matrix::described_by(layout)?.touch(call, &mut operation, Read, address);
        }
    }
    output.touch(call, &mut operation, Write, c);
    Some(operation)
}

/// One of the program's descriptors, with the function that reads its attributes.
struct Descriptor(&'static Symbol, Word);

impl Descriptor {
    fn get<T: Default>(&self, attribute: i32) -> Option<T> {
        let (mut value, mut written) = (T::default(), 0usize);
        let arguments =
            [self.1, attribute.into(), Word::out(&mut value), Word(size_of::<T>() as u64), Word::out(&mut written)];
        // SAFETY: the library is told the size of the place, and the program is passing it the same descriptor.
        (self.1 != Word::NULL && unsafe { self.0.call(&arguments) } == 0).then_some(value)
    }
}

/// Where `alpha` and `beta` are.
struct Scales {
    element: ElementSize,
    places: [Place; 2],
}

#[derive(Clone, Copy)]
enum Place {
    Host,
    /// This many values.
    Device(i64),
    Zero,
}

impl Scales {
    fn new(descriptor: &Descriptor, type_attribute: i32, mode_attribute: i32, rows: i64) -> Option<Self> {
        let places = match descriptor.get::<i32>(mode_attribute).unwrap_or(0) {
            0 => [Place::Host; 2],
            1 => [Place::Device(1); 2],
            2 => [Place::Device(rows); 2],
            3 => [Place::Device(rows), Place::Zero],
            4 => [Place::Device(rows), Place::Host],
            _ => return None,
        };
        Some(Self { element: ElementSize::of_cuda_type(descriptor.get(type_attribute)?)?, places })
    }

    /// Adds the reads of the two scales, and says of each whether it may differ from zero.
    ///
    /// # Safety
    /// A scale on the host can be read.
    unsafe fn touch(&self, operation: &mut Operation, alpha: Word, beta: Word) -> [bool; 2] {
        [(alpha, self.places[0]), (beta, self.places[1])].map(|(address, place)| match place {
            // SAFETY: the caller's promise.
            Place::Host => !unsafe { address.points_to_zero(self.element.bytes(1)) },
            Place::Device(count) => {
                operation.touch(Read, address, Shape::block(self.element.bytes(count)));
                true
            }
            Place::Zero => false,
        })
    }
}

struct Matrix {
    layout: Descriptor,
    element: ElementSize,
    rows: i64,
}

impl Matrix {
    fn described_by(layout: Word) -> Option<Self> {
        let layout = Descriptor(symbol!("cublasLtMatrixLayoutGetAttribute"), layout);
        Some(Self {
            element: ElementSize::of_cuda_type(layout.get(layout::TYPE)?)?,
            rows: layout.get(layout::ROWS)?,
            layout,
        })
    }

    fn touch(&self, call: &Call, operation: &mut Operation, mode: Mode, address: Word) {
        let long = |attribute| self.layout.get::<i64>(attribute).unwrap_or(0);
        let int = |attribute| self.layout.get::<i32>(attribute);
        let (len, count) = match int(layout::ORDER).unwrap_or(0) {
            _ if long(layout::PLANE_OFFSET) != 0 => return operation.incomplete("planar matrices are not modelled"),
            0 => (self.rows, long(layout::COLUMNS)),
            1 => (long(layout::COLUMNS), self.rows),
            _ => return operation.incomplete("tiled matrices are not modelled"),
        };
        let bytes = |count| self.element.bytes(count);
        let one = Shape::block(bytes(len)).repeat(count, bytes(long(layout::LEADING_DIMENSION)));
        let batch: i64 = int(layout::BATCH_COUNT).unwrap_or(1).into();
        match int(layout::BATCH_MODE).unwrap_or(0) {
            0 => operation.touch(mode, address, one.repeat(batch, bytes(long(layout::BATCH_STRIDE)))),
            1 => operation.touch_listed(call, mode, address, 0..batch, &one),
            _ => operation.incomplete("grouped matrices are not modelled"),
        }
    }
}
