//! cuBLASLt's matrix product, with a bias and an activation.

mod descriptor;

use std::f64::consts::FRAC_2_PI;

use num_complex::Complex64;

use self::descriptor::{DEFAULT_TYPE, Descriptor, layout, matmul};
use super::{Blas, element, matrix::Matrix, product::Product, size};
use crate::{
    driver::{self, StreamHandle},
    error::{Error, Result, require},
    ffi::{Out, api},
    handle::Handle,
};

// The bits of a `cublasLtEpilogue_t`.
const PLAIN: u64 = 1;
const RELU: u64 = 2;
const BIAS: u64 = 4;
const GELU: u64 = 32;

type Described = Handle<Descriptor>;

/// A `cublasLtMatmulHeuristicResult_t`.
#[repr(C)]
#[derive(Default)]
struct Heuristic {
    algorithm: [u64; 8],
    workspace: usize,
    status: u32,
    waves: f32,
    reserved: [i32; 4],
}

fn refuse<T>(reason: &str) -> Result<T> {
    Err(Error::unsupported("cublasLtMatmul", reason))
}

/// Equal matrices at a fixed distance.
#[derive(Clone, Copy)]
struct Batch {
    first: Matrix,
    stride: i64,
    count: u64,
}

impl Batch {
    fn new(handle: Described, start: u64, operation: u64) -> Result<Self> {
        use layout::*;
        let layout = Descriptor::find(handle)?;
        layout.allow_only("a layout", &[TYPE, ORDER, ROWS, COLUMNS, LEADING, BATCH_COUNT, BATCH_STRIDE])?;
        let shape = [size(layout.get(ROWS) as i64)?, size(layout.get(COLUMNS) as i64)?];
        // A matrix stored by rows is the transpose of one stored by columns.
        let order = layout.get(ORDER) as u32;
        if order > 1 {
            return refuse("tiled layouts are not simulated");
        }
        let stored =
            Matrix::operand(order, start, element(layout.get(TYPE) as u32)?, shape, layout.get(LEADING) as i64)?;
        Ok(Self {
            first: stored.apply(operation as u32)?,
            stride: layout.get(BATCH_STRIDE) as i64,
            count: layout.get(BATCH_COUNT),
        })
    }

    fn at(self, index: u64) -> Matrix {
        self.first.shifted(self.stride.saturating_mul(index as i64))
    }
}

/// `d = activation(alpha * a * b + beta * c + bias)`.
struct Matmul {
    operands: [Batch; 4],
    bias: Option<Batch>,
    activation: fn(Complex64) -> Complex64,
}

impl Matmul {
    fn new(description: &Descriptor, operands: [(u64, Described); 4]) -> Result<Self> {
        use matmul::*;
        let known = [COMPUTE_TYPE, SCALE_TYPE, POINTER_MODE, OPERATION_A, OPERATION_B, OPERATION_C, EPILOGUE];
        let known = [&known[..], &[matmul::BIAS, BIAS_STRIDE, BIAS_TYPE, PROCESSORS, FAST_ACCUMULATION]].concat();
        description.allow_only("the description", &known)?;
        let operations = [description.get(OPERATION_A), description.get(OPERATION_B), description.get(OPERATION_C), 0];
        let [a, b, c, d] =
            [0, 1, 2, 3].map(|index| Batch::new(operands[index].1, operands[index].0, operations[index]));
        let operands @ [a, b, c, d] = [a?, b?, c?, d?];
        let shape = [a.first.rows, b.first.columns];
        require(a.first.columns == b.first.rows && c.first.shape() == shape && d.first.shape() == shape)?;
        require(operands.iter().all(|operand| operand.count == d.count))?;

        let epilogue = description.get(EPILOGUE);
        let activation: fn(Complex64) -> Complex64 = match epilogue & !self::BIAS {
            0 | PLAIN => |x| x,
            RELU => |x| x.re.max(0.0).into(),
            GELU => |x| gelu(x.re).into(),
            _ => return refuse("epilogues with gradients or a second output are not simulated"),
        };
        let bias = (epilogue & self::BIAS != 0).then(|| bias(description, d)).transpose()?;
        Ok(Self { operands, bias, activation })
    }

    fn run(&self, first: Product) -> Result {
        (0..self.operands[3].count).try_for_each(|index| {
            let [a, b, c, d] = self.operands.map(|operand| operand.at(index));
            // A wild shape must fail before room is made for a result.
            d.addresses().map(drop)?;
            let bias = self.bias.map_or(d.scaled(Complex64::ZERO), |bias| bias.at(index).scaled(Complex64::ONE))?;
            d.store(Product { a, b, c, ..first }.entries()?.zip(bias).map(|(sum, bias)| (self.activation)(sum + bias)))
        })
    }
}

/// One value for each row of the result.
fn bias(description: &Descriptor, result: Batch) -> Result<Batch> {
    let data_type = description.get(matmul::BIAS_TYPE) as u32;
    let element = if data_type == DEFAULT_TYPE { result.first.element } else { element(data_type)? };
    let column = Matrix::vector(description.get(matmul::BIAS), element, result.first.rows as i64, 1);
    Ok(Batch {
        first: column.repeated(result.first.columns),
        stride: description.get(matmul::BIAS_STRIDE) as i64,
        ..result
    })
}

/// The approximation by `tanh`, which cuBLASLt uses.
fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))).tanh())
}

api!(
    /// There is one algorithm.
    #[alias(cublasLtMatmulAlgoGetHeuristicForStream)]
    fn cublasLtMatmulAlgoGetHeuristic(
        _handle: Described,
        description: Described,
        a: Described,
        b: Described,
        c: Described,
        d: Described,
        _preference: Described,
        room: i32,
        results: Out<Heuristic>,
        count: Out<i32>,
    ) -> Result {
        require(room > 0)?;
        Matmul::new(&Descriptor::find(description)?, [a, b, c, d].map(|layout| (0, layout)))?;
        results.set(Heuristic { waves: 1.0, ..Heuristic::default() })?;
        count.set(1)
    }

    fn cublasLtMatmul(
        _handle: Described,
        description: Described,
        alpha: u64,
        a: u64,
        a_layout: Described,
        b: u64,
        b_layout: Described,
        beta: u64,
        c: u64,
        c_layout: Described,
        d: u64,
        d_layout: Described,
        _algorithm: usize,
        _workspace: u64,
        _workspace_size: u64,
        stream: StreamHandle,
    ) -> Result {
        driver::ensure_context()?;
        let description = Descriptor::find(description)?;
        let blas = match description.get(matmul::POINTER_MODE) {
            mode @ (0 | 1) => Blas::on(stream, mode == 1),
            _ => return refuse("vectors of scalars are not simulated"),
        };
        let scale = element(description.get(matmul::SCALE_TYPE) as u32)?;
        let matmul = Matmul::new(&description, [(a, a_layout), (b, b_layout), (c, c_layout), (d, d_layout)])?;
        let [a, b, c, d] = matmul.operands.map(|operand| operand.first);
        let first = Product { alpha: blas.scalar(alpha, scale)?, a, b, beta: blas.scalar(beta, scale)?, c };
        blas.submit(&[a, b], &[d], move || matmul.run(first))
    }
);
