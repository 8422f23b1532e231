//! The words that the rows of cuBLAS's and cuSOLVER's routines are written in.

use crate::{
    Action, Arg, Batch, Blocking,
    Condition::{self, ScalarsOnDevice},
    Constant::{LeftSide, NotTransposed},
    Element, ElementSize, Extent, On, Operand, Parameter,
    Role::{self, Read, Write},
    Row, Size,
    table::{Table, expand},
};

/// The rows of routines, by their names after `prefix`. Their handle comes first.
pub fn routines(
    table: &Table,
    prefix: &str,
    names: &str,
    parameters: &[Parameter],
    describe: fn(&mut Routine),
) -> Vec<Row> {
    let row = |name: String| {
        let mut row = table.blank(format!("{prefix}{name}"), Some(parameters));
        row.does(Action::Compute).on = On::Handle(Arg(0));
        let [input, scalar, output] = types(&name).map(Element::Fixed);
        let mut routine = Routine { row, input, scalar, output, batch: Batch::Once };
        describe(&mut routine);
        routine.row
    };
    expand(names).into_iter().map(row).collect()
}

/// The types of inputs, scalars and outputs, for the letters that start a routine's name.
fn types(name: &str) -> [ElementSize; 3] {
    let of = |letter: u8| match letter.to_ascii_uppercase() {
        b'H' | b'T' => ElementSize::real(16),
        b'D' => ElementSize::real(64),
        b'C' => ElementSize::complex(64),
        b'Z' => ElementSize::complex(128),
        _ => ElementSize::real(32),
    };
    let is_mixed = ["Scnrm2", "Scasum", "Dznrm2", "Dzasum", "Csscal", "Zdscal", "Csrot", "Zdrot"]
        .iter()
        .any(|it| name.starts_with(it));
    match *name.as_bytes() {
        [input @ (b'H' | b'T'), b'S', output, ..] => [input, b'S', output],
        [b'I', data, ..] => [data; 3],
        [scalar @ (b'S' | b'D'), data, ..] | [data, scalar, ..] if is_mixed => [data, scalar, data],
        [all, ..] => [all; 3],
        [] => [b'S'; 3],
    }
    .map(of)
}

/// A vector or a column-major matrix.
#[derive(Clone)]
pub struct Array {
    address: Arg,
    /// The increment or the leading dimension.
    step: Size,
    /// A `cudaDataType`, where the routine's name does not give the type.
    datatype: Option<Arg>,
    /// The distance in elements to the next one of a strided batch.
    stride: Option<Arg>,
}

pub fn at(address: Arg, step: impl Into<Size>) -> Array {
    Array { address, step: step.into(), datatype: None, stride: None }
}

impl Array {
    pub fn of(self, datatype: Arg) -> Self {
        Self { datatype: Some(datatype), ..self }
    }

    pub fn every(self, stride: Arg) -> Self {
        Self { stride: Some(stride), ..self }
    }
}

/// The order of a square matrix that multiplies an `m` by `n` one from this side.
pub fn on_side(side: Arg, m: Arg, n: Arg) -> Size {
    side.is(LeftSide).choose(m, n)
}

/// A routine's row, with what holds for the operands that follow.
pub struct Routine {
    row: Row,
    input: Element,
    output: Element,
    scalar: Element,
    batch: Batch,
}

impl Routine {
    pub fn unknown(&mut self) {
        self.row.lacks("its operands are not modelled");
    }

    /// The scalars that follow are real.
    pub fn real(&mut self) -> &mut Self {
        self.scalar = match self.scalar {
            Element::Fixed(size) => Element::Fixed(size.real_part()),
            Element::Cuda(datatype) => Element::CudaReal(datatype),
            other => other,
        };
        self
    }

    pub fn scalar_type(&mut self, datatype: Arg) -> &mut Self {
        self.scalar = Element::Cuda(datatype);
        self
    }

    pub fn compute_type(&mut self, compute: Arg) -> &mut Self {
        self.scalar = Element::Compute(compute);
        self
    }

    /// In host pointer mode, scalars are done with when the call returns.
    fn touch_scalars(&mut self, role: Role, addresses: &[Arg], count: i64) -> &mut Self {
        for &address in addresses {
            self.row.uses(Operand::run(role, address, self.scalar, count).when(ScalarsOnDevice));
        }
        self
    }

    pub fn scalars<const N: usize>(&mut self, addresses: [Arg; N]) -> &mut Self {
        self.touch_scalars(Read, &addresses, 1)
    }

    /// Results that the host computes by itself in host pointer mode.
    pub fn on_device_only<const N: usize>(&mut self, addresses: [Arg; N]) -> &mut Self {
        self.touch_scalars(Write, &addresses, 1)
    }

    /// The five parameters of a modified Givens rotation.
    pub fn rotation(&mut self, role: Role, parameters: Arg) -> &mut Self {
        self.touch_scalars(role, &[parameters], 5)
    }

    /// Results of device work, for which the call waits in host pointer mode.
    pub fn results<const N: usize>(&mut self, addresses: [Arg; N]) -> &mut Self {
        self.row.blocks(Blocking::UnlessScalarsOnDevice);
        self.touch_scalars(Write, &addresses, 1)
    }

    pub fn index(&mut self, result: Arg) -> &mut Self {
        self.scalar = Element::Count;
        self.results([result])
    }

    /// An optional device array of `int`.
    pub fn integers(&mut self, role: Role, address: Arg, len: impl Into<Size>) -> &mut Self {
        self.row.uses(Operand::run(role, address, Element::Fixed(ElementSize::real(32)), len));
        self
    }

    /// An output of real numbers, whatever the routine's type.
    pub fn reals(&mut self, address: Arg, len: impl Into<Size>) -> &mut Self {
        let element = self.real().scalar;
        self.row.uses(Operand::run(Write, address, element, len));
        self
    }

    pub fn workspace(&mut self, address: Arg, bytes: Arg) -> &mut Self {
        self.row.uses(Operand::bytes(Write, address, bytes));
        self
    }

    pub fn strided(&mut self, count: Arg) -> &mut Self {
        self.batch = Batch::Strided { count: count.into(), stride: 0.into() };
        self
    }

    pub fn listed(&mut self, count: Arg) -> &mut Self {
        self.batch = Batch::Listed { count: count.into() };
        self
    }

    pub fn grouped(&mut self, groups: Arg, sizes: Arg) -> &mut Self {
        self.batch = Batch::Grouped { groups, sizes };
        self
    }

    /// Adds an operand, whose `extent` is given its step. A negative increment walks the same elements backwards.
    fn operand(&mut self, role: Role, array: Array, extent: impl FnOnce(Size) -> Extent) -> &mut Self {
        let element = array.datatype.map_or(if role == Read { self.input } else { self.output }, Element::Cuda);
        let batch = match (self.batch.clone(), array.stride) {
            (Batch::Strided { count, .. }, Some(stride)) => Batch::Strided { count, stride: Size::Long(stride) },
            (batch, _) => batch,
        };
        let extent = extent(Size::Magnitude(array.step.into()));
        self.row.uses(Operand { batch, ..Operand::new(role, array.address, element, extent) });
        self
    }

    /// The last operand is used only where this holds.
    fn only_if(&mut self, condition: Condition) -> &mut Self {
        let last = self.row.operands.pop().map(|last| last.when(condition));
        self.row.operands.extend(last);
        self
    }

    pub fn matrix(&mut self, role: Role, matrix: Array, [rows, columns]: [impl Into<Size>; 2]) -> &mut Self {
        self.operand(role, matrix, |step| Extent::Strided { len: rows.into(), step, count: columns.into() })
    }

    pub fn vector(&mut self, role: Role, vector: Array, len: impl Into<Size>) -> &mut Self {
        self.matrix(role, vector, [1.into(), len.into()])
    }

    /// The only vector of a routine that does nothing unless the increment is positive.
    pub fn forward_vector(&mut self, role: Role, vector: Array, len: Arg) -> &mut Self {
        let goes_forward = Condition::Positive(vector.step.clone());
        self.vector(role, vector, len).only_if(goes_forward)
    }

    /// An input that has this size once `operation` has been applied to it.
    pub fn factor(&mut self, matrix: Array, operation: Arg, [rows, columns]: [Arg; 2]) -> &mut Self {
        let as_it_is = || operation.is(NotTransposed);
        self.matrix(Read, matrix, [as_it_is().choose(rows, columns), as_it_is().choose(columns, rows)])
    }

    /// A scaled input, which need not exist if its scale is zero.
    pub fn term(&mut self, scale: Arg, matrix: Array, operation: Arg, size: [Arg; 2]) -> &mut Self {
        let Element::Fixed(scalar) = self.scalar else { unreachable!("the routine's name gives its type") };
        let is_used = ScalarsOnDevice | !Condition::IsZero(scale, scalar.bytes(1));
        self.scalars([scale]).factor(matrix, operation, size).only_if(is_used)
    }

    pub fn product(&mut self, [of_a, of_b]: [Arg; 2], [m, n, k]: [Arg; 3], [a, b, c]: [Array; 3]) -> &mut Self {
        self.factor(a, of_a, [m, k]).factor(b, of_b, [k, n]).matrix(Write, c, [m, n])
    }

    /// The vectors of `y = op(A) x`, where A is `m` by `n`.
    pub fn maps(&mut self, x: Array, y: Array, operation: Arg, [m, n]: [Arg; 2]) -> &mut Self {
        let as_it_is = || operation.is(NotTransposed);
        self.vector(Read, x, as_it_is().choose(n, m)).vector(Write, y, as_it_is().choose(m, n))
    }

    /// A banded input with these numbers of diagonals beside the main one.
    pub fn band<const N: usize>(&mut self, matrix: Array, diagonals: [Arg; N], columns: Arg) -> &mut Self {
        self.matrix(
            Read,
            matrix,
            [diagonals.into_iter().fold(Size::Fixed(1), |rows, more| rows + more), columns.into()],
        )
    }

    pub fn packed(&mut self, role: Role, address: Arg, order: Arg) -> &mut Self {
        let len = Size::Triangular(Size::from(order).into());
        self.operand(role, at(address, 1), |_| Extent::Run { first: 0.into(), len })
    }

    pub fn triangle(&mut self, role: Role, matrix: Array, fill: Arg, order: impl Into<Size>) -> &mut Self {
        self.operand(role, matrix, |step| Extent::Triangle { order: order.into(), step, fill, diagonal: None })
    }

    /// A triangular input, whose diagonal may be implied.
    pub fn triangular(&mut self, matrix: Array, fill: Arg, diagonal: Arg, order: impl Into<Size>) -> &mut Self {
        self.operand(Read, matrix, |step| Extent::Triangle {
            order: order.into(),
            step,
            fill,
            diagonal: Some(diagonal),
        })
    }
}
