//! cuBLAS: the bytes that a routine's operands cover, on the stream of its handle.

mod copies;
mod rows;

use inflight_order::Mode::{self, Read, Write};

use super::{element::Element, operation::Operation};
use crate::{
    call::Call,
    table::{Shape, Symbol, Word, symbol},
};

const POINTER_MODE_DEVICE: i32 = 1;
const FILL_MODE_LOWER: i32 = 0;
const FILL_MODE_UPPER: i32 = 1;
const DIAG_UNIT: i32 = 1;
const OP_N: i32 = 0;

/// A vector or a column-major matrix.
#[derive(Clone, Copy)]
struct Operand {
    address: Word,
    /// The increment or the leading dimension.
    step: Word,
    /// A `cudaDataType`, where the routine's name does not give the type.
    datatype: Option<Word>,
    /// The distance in elements to the next one of a strided batch.
    stride: i64,
}

fn at(address: Word, step: Word) -> Operand {
    Operand { address, step, datatype: None, stride: 0 }
}

impl Operand {
    fn of(self, datatype: Word) -> Self {
        Self { datatype: Some(datatype), ..self }
    }

    fn every(self, stride: Word) -> Self {
        Self { stride: stride.long(), ..self }
    }
}

#[derive(Clone, Copy)]
enum Batch {
    /// This many operands, a stride apart.
    Strided(i64),
    /// An operand's address is that of an array of addresses, of which these count.
    Listed { first: i64, count: i64 },
}

/// A routine's effect, as its row builds it up.
struct Routine<'a> {
    call: &'a Call,
    operation: Operation,
    /// Whether sizes are 64-bit.
    wide: bool,
    scalars_on_device: bool,
    input: Element,
    output: Element,
    scalar: Element,
    batch: Batch,
}

/// The types of inputs, scalars and outputs for the letters that start a routine's name.
fn types(letters: &str) -> [Element; 3] {
    let of = |letter: u8| match letter.to_ascii_uppercase() {
        b'H' | b'T' => Element::real(16),
        b'D' => Element::real(64),
        b'C' => Element::complex(64),
        b'Z' => Element::complex(128),
        _ => Element::real(32),
    };
    match *letters.as_bytes() {
        [input, b'S', output] => [input, b'S', output],
        [scalar @ (b'S' | b'D' | b'I'), data] => [data, scalar, data],
        [data, scalar] => [data, scalar, data],
        [all, ..] => [all; 3],
        [] => [b'S'; 3],
    }
    .map(of)
}

/// # Safety
/// `arguments` are the program's for `function`, and `effect` is that function's row.
unsafe fn run(function: &'static Symbol, arguments: &[Word], letters: &str, effect: fn(&mut Routine, &[Word])) -> i32 {
    let describe = |call: &Call| {
        let (&handle, arguments) = arguments.split_first()?;
        // SAFETY: the program's handle, which cuBLAS refuses if it is null.
        let (stream, pointer_mode): (Word, i32) =
            unsafe { (symbol!("cublasGetStream_v2").ask(handle)?, symbol!("cublasGetPointerMode_v2").ask(handle)?) };
        let [input, scalar, output] = types(letters);
        let mut routine = Routine {
            call,
            operation: Operation::on(stream),
            wide: function.name().ends_with("_64"),
            scalars_on_device: pointer_mode == POINTER_MODE_DEVICE,
            input,
            output,
            scalar,
            batch: Batch::Strided(1),
        };
        effect(&mut routine, arguments);
        Some(routine.operation)
    };
    // SAFETY: the caller's promise.
    Operation::perform(function, || unsafe { function.call(arguments) }, describe)
}

impl Routine<'_> {
    fn size(&self, size: Word) -> i64 {
        size.integer(self.wide)
    }

    fn unknown(&mut self) {
        self.operation.incomplete("its operands are not modelled");
    }

    /// The scalars that follow are real.
    fn real(&mut self) -> &mut Self {
        self.scalar = self.scalar.real_part();
        self
    }

    fn scalar_type(&mut self, datatype: Word) -> &mut Self {
        self.scalar = Element::of_cuda_type(datatype.int()).unwrap_or(self.scalar);
        self
    }

    fn compute_type(&mut self, compute: Word) -> &mut Self {
        self.scalar = Element::of_compute_type(compute.int());
        self
    }

    /// In host pointer mode, scalars are done with when the call returns.
    fn touch_scalars(&mut self, mode: Mode, addresses: &[Word], count: i64) -> &mut Self {
        if self.scalars_on_device {
            for &address in addresses {
                self.operation.touch(mode, address, Shape::block(self.scalar.bytes(count)));
            }
        }
        self
    }

    fn scalars<const N: usize>(&mut self, addresses: [Word; N]) -> &mut Self {
        self.touch_scalars(Read, &addresses, 1)
    }

    /// Results that the host computes by itself in host pointer mode.
    fn on_device_only<const N: usize>(&mut self, addresses: [Word; N]) -> &mut Self {
        self.touch_scalars(Write, &addresses, 1)
    }

    /// The five parameters of a modified Givens rotation.
    fn rotation(&mut self, mode: Mode, parameters: Word) -> &mut Self {
        self.touch_scalars(mode, &[parameters], 5)
    }

    /// Results of device work, for which the call waits in host pointer mode.
    fn results<const N: usize>(&mut self, addresses: [Word; N]) -> &mut Self {
        self.operation.blocks = !self.scalars_on_device;
        self.touch_scalars(Write, &addresses, 1)
    }

    fn index(&mut self, result: Word) -> &mut Self {
        self.scalar = Element::real(if self.wide { 64 } else { 32 });
        self.results([result])
    }

    /// An optional device array of `int`, whose length is the product of `lengths`.
    fn integers<const N: usize>(&mut self, mode: Mode, address: Word, lengths: [Word; N]) -> &mut Self {
        let bytes = lengths.iter().fold(4i64, |bytes, length| bytes.saturating_mul(length.int().into()));
        self.operation.touch(mode, address, Shape::block(bytes));
        self
    }

    fn strided(&mut self, count: Word) -> &mut Self {
        self.batch = Batch::Strided(self.size(count));
        self
    }

    fn listed(&mut self, count: Word) -> &mut Self {
        self.batch = Batch::Listed { first: 0, count: self.size(count) };
        self
    }

    /// Adds an operand. `shape` gets its element type and its step in bytes.
    fn operand(&mut self, mode: Mode, operand: Operand, shape: impl Fn(Element, i64) -> Shape) -> &mut Self {
        let named = Some(if mode == Read { self.input } else { self.output });
        let Some(element) = operand.datatype.map_or(named, |datatype| Element::of_cuda_type(datatype.int())) else {
            self.operation.incomplete("an operand has an unknown type");
            return self;
        };
        // A negative increment walks the same elements backwards.
        let shape = shape(element, element.bytes(self.size(operand.step).saturating_abs()));
        match self.batch {
            Batch::Strided(count) => {
                self.operation.touch(mode, operand.address, shape.repeat(count, element.bytes(operand.stride)));
            }
            Batch::Listed { first, count } => {
                self.operation.touch_listed(
                    self.call,
                    mode,
                    operand.address,
                    first..first.saturating_add(count),
                    &shape,
                );
            }
        }
        self
    }

    fn rectangle(&mut self, mode: Mode, operand: Operand, rows: i64, columns: i64) -> &mut Self {
        self.operand(mode, operand, |element, step| Shape::block(element.bytes(rows)).repeat(columns, step))
    }

    fn vector(&mut self, mode: Mode, vector: Operand, len: Word) -> &mut Self {
        self.rectangle(mode, vector, 1, self.size(len))
    }

    /// The only vector of a routine that does nothing unless the increment is positive.
    fn forward_vector(&mut self, mode: Mode, vector: Operand, len: Word) -> &mut Self {
        if self.size(vector.step) > 0 { self.vector(mode, vector, len) } else { self }
    }

    fn matrix(&mut self, mode: Mode, matrix: Operand, [rows, columns]: [Word; 2]) -> &mut Self {
        self.rectangle(mode, matrix, self.size(rows), self.size(columns))
    }

    /// An input that has this size once `operation` has been applied to it.
    fn factor(&mut self, matrix: Operand, operation: Word, [rows, columns]: [Word; 2]) -> &mut Self {
        self.matrix(Read, matrix, if operation.int() == OP_N { [rows, columns] } else { [columns, rows] })
    }

    /// A scaled input, which need not exist if its scale is zero.
    fn term(&mut self, scale: Word, matrix: Operand, operation: Word, size: [Word; 2]) -> &mut Self {
        // SAFETY: in host pointer mode, cuBLAS is about to read this scalar too.
        if !self.scalars_on_device && unsafe { super::is_zero(scale, self.scalar) } {
            return self;
        }
        self.scalars([scale]).factor(matrix, operation, size)
    }

    fn product(&mut self, [of_a, of_b]: [Word; 2], [m, n, k]: [Word; 3], [a, b, c]: [Operand; 3]) -> &mut Self {
        self.factor(a, of_a, [m, k]).factor(b, of_b, [k, n]).matrix(Write, c, [m, n])
    }

    /// Groups of products. Operations, dimensions, steps and `sizes` are host arrays with an element for each group.
    fn grouped(
        &mut self,
        operations: [Word; 2],
        dimensions: [Word; 3],
        operands: [Operand; 3],
        groups: Word,
        sizes: Word,
    ) {
        let steps = operands.map(|operand| operand.step);
        if operations.iter().chain(&dimensions).chain(&steps).chain([&sizes]).any(|&array| array == Word::NULL) {
            return;
        }
        let (wide, mut first) = (self.wide, 0i64);
        for group in 0..self.size(groups).max(0) as usize {
            // SAFETY: cuBLAS is about to read this element too.
            let int = |array: Word| Word::from(unsafe { array.element::<i32>(group) });
            // SAFETY: likewise.
            let size = |array: Word| if wide { unsafe { array.element(group) } } else { int(array) };
            let count = self.size(size(sizes));
            self.batch = Batch::Listed { first, count };
            let operands = operands.map(|operand| Operand { step: size(operand.step), ..operand });
            self.product(operations.map(int), dimensions.map(size), operands);
            first = first.saturating_add(count);
        }
    }

    /// The vectors of `y = op(A) x`, where A is `m` by `n`.
    fn maps(&mut self, x: Operand, y: Operand, operation: Word, [m, n]: [Word; 2]) -> &mut Self {
        let (from, to) = if operation.int() == OP_N { (n, m) } else { (m, n) };
        self.vector(Read, x, from).vector(Write, y, to)
    }

    /// A banded input with these numbers of diagonals beside the main one.
    fn band<const N: usize>(&mut self, matrix: Operand, diagonals: [Word; N], columns: Word) -> &mut Self {
        let rows = diagonals.iter().fold(1i64, |rows, &more| rows.saturating_add(self.size(more)));
        self.rectangle(Read, matrix, rows, self.size(columns))
    }

    fn packed(&mut self, mode: Mode, address: Word, order: Word) -> &mut Self {
        let order = self.size(order).max(0);
        self.rectangle(mode, at(address, Word(1)), order.saturating_mul(order.saturating_add(1)) / 2, 1)
    }

    fn triangle(&mut self, mode: Mode, matrix: Operand, fill: Word, order: Word) -> &mut Self {
        self.half(mode, matrix, fill, 0, order)
    }

    /// A triangular input, whose diagonal may be implied.
    fn triangular(&mut self, matrix: Operand, fill: Word, diagonal: Word, order: Word) -> &mut Self {
        self.half(Read, matrix, fill, (diagonal.int() == DIAG_UNIT).into(), order)
    }

    /// One side of a square matrix, from the diagonal that is `offset` away from the main one.
    fn half(&mut self, mode: Mode, matrix: Operand, fill: Word, offset: i64, order: Word) -> &mut Self {
        let order = self.size(order);
        self.operand(mode, matrix, |element, step| {
            let column = |index: i64| {
                let rows = match fill.int() {
                    FILL_MODE_LOWER => index + offset..order,
                    FILL_MODE_UPPER => 0..index + 1 - offset,
                    _ => 0..order,
                };
                let start = index.wrapping_mul(step).wrapping_add(element.bytes(rows.start));
                Shape::block(element.bytes(rows.end - rows.start)).at(start)
            };
            (0..order).map(column).collect()
        })
    }
}
