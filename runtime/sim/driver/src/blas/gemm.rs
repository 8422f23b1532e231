//! The general matrix product, single and in batches.

use super::{Blas, BlasHandle, element, matrix::Matrix, product::Product, size};
use crate::{
    element::Element::{self, C32, C64, F16, F32, F64, I32},
    error::{Error, Result, require},
    ffi::{In, api},
    memory::{self, raw},
};

/// A matrix argument: its address, its type and its leading dimension.
type Operand<Int> = (u64, Element, Int);

/// How the products of a batch find their `a`, `b` and `c`.
enum Batch {
    /// So many entries after those of the previous one.
    Strided([i64; 3]),
    /// In arrays of pointers in device memory.
    Listed([u64; 3]),
    /// From pointers that were read during the call.
    Known(Vec<[u64; 3]>),
}

const SINGLE: Batch = Batch::Strided([0; 3]);

/// The arguments that all variants share.
struct Gemm<Int> {
    operations: [u32; 2],
    /// `m`, `n` and `k`.
    sizes: [Int; 3],
    /// The addresses of `alpha` and `beta`, and their type.
    scalars: ([u64; 2], Element),
    operands: [Operand<Int>; 3],
}

impl<Int: Into<i64> + Copy> Gemm<Int> {
    fn product(&self, blas: Blas) -> Result<Product> {
        let [m, n, k] = [size(self.sizes[0])?, size(self.sizes[1])?, size(self.sizes[2])?];
        let operand =
            |operation, (start, element, leading), shape| Matrix::operand(operation, start, element, shape, leading);
        let ([alpha, beta], scale) = self.scalars;
        Ok(Product {
            alpha: blas.scalar(alpha, scale)?,
            a: operand(self.operations[0], self.operands[0], [m, k])?,
            b: operand(self.operations[1], self.operands[1], [k, n])?,
            beta: blas.scalar(beta, scale)?,
            c: operand(0, self.operands[2], [m, n])?,
        })
    }

    fn submit(&self, handle: BlasHandle, batch: Batch, count: Int) -> Result {
        let blas = Blas::find(handle)?;
        let (product, count) = (self.product(blas)?, size(count)?);
        let first = [product.a, product.b, product.c];
        let (reads, writes) =
            if count > 0 && matches!(batch, Batch::Strided(_)) { first.split_at(2) } else { Default::default() };
        blas.submit(reads, writes, move || run_batch(product, &batch, count))
    }

    fn submit_strided(&self, handle: BlasHandle, strides: [i64; 3], count: Int) -> Result {
        self.submit(handle, Batch::Strided(strides), count)
    }

    fn submit_listed(&self, handle: BlasHandle, count: Int) -> Result {
        self.submit(handle, Batch::Listed(self.operands.map(|operand| operand.0)), count)
    }
}

fn run_batch(first: Product, batch: &Batch, count: usize) -> Result {
    (0..count).try_for_each(|index| {
        let place = |matrix: Matrix, operand: usize| match batch {
            Batch::Strided(strides) => Ok(matrix.shifted(strides[operand].saturating_mul(index as i64))),
            Batch::Listed(arrays) => {
                let pointer = arrays[operand].saturating_add(8 * index as u64);
                memory::check_range(pointer, 8).map(|()| matrix.at(raw::load(pointer)))
            }
            Batch::Known(members) => Ok(matrix.at(members[index][operand])),
        };
        Product { a: place(first.a, 0)?, b: place(first.b, 1)?, c: place(first.c, 2)?, ..first }.run()
    })
}

/// The type of `alpha` and `beta` for a `cublasComputeType_t`. C programs may still pass a data type in its place.
fn scale_type(compute: u32, result: Element) -> Result<Element> {
    Ok(match (compute, result.is_complex()) {
        (64 | 65, false) => F16,
        (68 | 69 | 74 | 75 | 77 | 78, false) => F32,
        (68 | 69 | 74 | 75 | 77 | 78, true) => C32,
        (70 | 71 | 79, false) => F64,
        (70 | 71 | 79, true) => C64,
        (72 | 73, false) => I32,
        (..64, _) => element(compute)?,
        _ => return Err(Error::InvalidValue),
    })
}

fn typed<Int>(
    element: Element,
    operations: [u32; 2],
    sizes: [Int; 3],
    scalars: [u64; 2],
    operands: [(u64, Int); 3],
) -> Gemm<Int> {
    Gemm {
        operations,
        sizes,
        scalars: (scalars, element),
        operands: operands.map(|(start, leading)| (start, element, leading)),
    }
}

fn mixed<Int: Copy>(
    compute: u32,
    operations: [u32; 2],
    sizes: [Int; 3],
    scalars: [u64; 2],
    operands: [(u64, u32, Int); 3],
) -> Result<Gemm<Int>> {
    let [a, b, c] = operands.map(|(start, data_type, leading)| Ok((start, element(data_type)?, leading)));
    let operands = [a?, b?, c?];
    Ok(Gemm { operations, sizes, scalars: (scalars, scale_type(compute, operands[2].1)?), operands })
}

/// Batches that differ in shape. Their arrays of pointers run on from one group to the next.
fn submit_groups<Int: Into<i64> + Copy>(
    handle: BlasHandle,
    groups: Int,
    sizes: In<Int>,
    group: impl Fn(usize) -> Result<Gemm<Int>>,
) -> Result {
    let blas = Blas::find(handle)?;
    if blas.device_pointers {
        return Err(Error::NotSupported);
    }
    let (mut batches, mut first) = (Vec::new(), 0);
    for index in 0..size(groups)? {
        let mut gemm = group(index)?;
        gemm.scalars.0 = gemm.scalars.0.map(|array| array + index as u64 * gemm.scalars.1.size());
        let count = size(sizes.at(index)?)?;
        let arrays = gemm.operands.map(|operand| operand.0.saturating_add(8 * first as u64));
        batches.push((gemm.product(blas)?, group_members(arrays, count)?, count));
        first += count;
    }
    blas.submit(&[], &[], move || {
        batches.iter().try_for_each(|(product, batch, count)| run_batch(*product, batch, *count))
    })
}

/// cudarc leaves the arrays of a grouped product in pageable memory, and frees them when the call returns.
fn group_members(arrays: [u64; 3], count: usize) -> Result<Batch> {
    if count == 0 || arrays.iter().any(|&array| memory::find(array).is_some()) {
        return Ok(Batch::Listed(arrays));
    }
    require(!arrays.contains(&0))?;
    Ok(Batch::Known((0..count as u64).map(|index| arrays.map(|array| raw::load(array + 8 * index))).collect()))
}

macro_rules! routines {
    (
        $(typed $element:ident $int:ty: $gemm:ident $batched:ident $strided:ident;)*
        $(grouped $group_element:ident $group_int:ty: $grouped:ident;)*
        $(mixed $ex_int:ty: $ex:ident $sgemm_ex:ident $batched_ex:ident $strided_ex:ident $grouped_ex:ident;)*
    ) => {
        api!($(
            fn $gemm(
                handle: BlasHandle, op_a: u32, op_b: u32, m: $int, n: $int, k: $int,
                alpha: u64, a: u64, lda: $int, b: u64, ldb: $int, beta: u64, c: u64, ldc: $int,
            ) -> Result {
                typed($element, [op_a, op_b], [m, n, k], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)])
                    .submit(handle, SINGLE, 1)
            }

            fn $batched(
                handle: BlasHandle, op_a: u32, op_b: u32, m: $int, n: $int, k: $int,
                alpha: u64, a: u64, lda: $int, b: u64, ldb: $int, beta: u64, c: u64, ldc: $int, count: $int,
            ) -> Result {
                typed($element, [op_a, op_b], [m, n, k], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)])
                    .submit_listed(handle, count)
            }

            fn $strided(
                handle: BlasHandle, op_a: u32, op_b: u32, m: $int, n: $int, k: $int,
                alpha: u64, a: u64, lda: $int, stride_a: i64, b: u64, ldb: $int, stride_b: i64,
                beta: u64, c: u64, ldc: $int, stride_c: i64, count: $int,
            ) -> Result {
                typed($element, [op_a, op_b], [m, n, k], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)])
                    .submit_strided(handle, [stride_a, stride_b, stride_c], count)
            }
        )* $(
            fn $grouped(
                handle: BlasHandle, op_a: In<u32>, op_b: In<u32>,
                m: In<$group_int>, n: In<$group_int>, k: In<$group_int>,
                alpha: u64, a: u64, lda: In<$group_int>, b: u64, ldb: In<$group_int>,
                beta: u64, c: u64, ldc: In<$group_int>, groups: $group_int, sizes: In<$group_int>,
            ) -> Result {
                submit_groups(handle, groups, sizes, |i| {
                    let operands = [(a, lda.at(i)?), (b, ldb.at(i)?), (c, ldc.at(i)?)];
                    let sizes = [m.at(i)?, n.at(i)?, k.at(i)?];
                    Ok(typed($group_element, [op_a.at(i)?, op_b.at(i)?], sizes, [alpha, beta], operands))
                })
            }
        )* $(
            fn $ex(
                handle: BlasHandle, op_a: u32, op_b: u32, m: $ex_int, n: $ex_int, k: $ex_int,
                alpha: u64, a: u64, a_type: u32, lda: $ex_int, b: u64, b_type: u32, ldb: $ex_int,
                beta: u64, c: u64, c_type: u32, ldc: $ex_int, compute: u32,
            ) -> Result {
                let operands = [(a, a_type, lda), (b, b_type, ldb), (c, c_type, ldc)];
                mixed(compute, [op_a, op_b], [m, n, k], [alpha, beta], operands)?.submit(handle, SINGLE, 1)
            }

            fn $sgemm_ex(
                handle: BlasHandle, op_a: u32, op_b: u32, m: $ex_int, n: $ex_int, k: $ex_int,
                alpha: u64, a: u64, a_type: u32, lda: $ex_int, b: u64, b_type: u32, ldb: $ex_int,
                beta: u64, c: u64, c_type: u32, ldc: $ex_int,
            ) -> Result {
                const SINGLES: u32 = 68; // `CUBLAS_COMPUTE_32F`
                $ex(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, SINGLES)
            }

            fn $batched_ex(
                handle: BlasHandle, op_a: u32, op_b: u32, m: $ex_int, n: $ex_int, k: $ex_int,
                alpha: u64, a: u64, a_type: u32, lda: $ex_int, b: u64, b_type: u32, ldb: $ex_int,
                beta: u64, c: u64, c_type: u32, ldc: $ex_int, count: $ex_int, compute: u32,
            ) -> Result {
                let operands = [(a, a_type, lda), (b, b_type, ldb), (c, c_type, ldc)];
                mixed(compute, [op_a, op_b], [m, n, k], [alpha, beta], operands)?.submit_listed(handle, count)
            }

            fn $strided_ex(
                handle: BlasHandle, op_a: u32, op_b: u32, m: $ex_int, n: $ex_int, k: $ex_int, alpha: u64,
                a: u64, a_type: u32, lda: $ex_int, stride_a: i64, b: u64, b_type: u32, ldb: $ex_int, stride_b: i64,
                beta: u64, c: u64, c_type: u32, ldc: $ex_int, stride_c: i64, count: $ex_int, compute: u32,
            ) -> Result {
                let operands = [(a, a_type, lda), (b, b_type, ldb), (c, c_type, ldc)];
                mixed(compute, [op_a, op_b], [m, n, k], [alpha, beta], operands)?
                    .submit_strided(handle, [stride_a, stride_b, stride_c], count)
            }

            fn $grouped_ex(
                handle: BlasHandle, op_a: In<u32>, op_b: In<u32>, m: In<$ex_int>, n: In<$ex_int>, k: In<$ex_int>,
                alpha: u64, a: u64, a_type: u32, lda: In<$ex_int>, b: u64, b_type: u32, ldb: In<$ex_int>,
                beta: u64, c: u64, c_type: u32, ldc: In<$ex_int>, groups: $ex_int, sizes: In<$ex_int>, compute: u32,
            ) -> Result {
                submit_groups(handle, groups, sizes, |i| {
                    let operands = [(a, a_type, lda.at(i)?), (b, b_type, ldb.at(i)?), (c, c_type, ldc.at(i)?)];
                    mixed(compute, [op_a.at(i)?, op_b.at(i)?], [m.at(i)?, n.at(i)?, k.at(i)?], [alpha, beta], operands)
                })
            }
        )*);
    };
}

routines! {
    typed F16 i32: cublasHgemm cublasHgemmBatched cublasHgemmStridedBatched;
    typed F32 i32: cublasSgemm_v2 cublasSgemmBatched cublasSgemmStridedBatched;
    typed F64 i32: cublasDgemm_v2 cublasDgemmBatched cublasDgemmStridedBatched;
    typed C32 i32: cublasCgemm_v2 cublasCgemmBatched cublasCgemmStridedBatched;
    typed C64 i32: cublasZgemm_v2 cublasZgemmBatched cublasZgemmStridedBatched;
    typed F16 i64: cublasHgemm_64 cublasHgemmBatched_64 cublasHgemmStridedBatched_64;
    typed F32 i64: cublasSgemm_v2_64 cublasSgemmBatched_64 cublasSgemmStridedBatched_64;
    typed F64 i64: cublasDgemm_v2_64 cublasDgemmBatched_64 cublasDgemmStridedBatched_64;
    typed C32 i64: cublasCgemm_v2_64 cublasCgemmBatched_64 cublasCgemmStridedBatched_64;
    typed C64 i64: cublasZgemm_v2_64 cublasZgemmBatched_64 cublasZgemmStridedBatched_64;
    grouped F32 i32: cublasSgemmGroupedBatched;
    grouped F64 i32: cublasDgemmGroupedBatched;
    grouped F32 i64: cublasSgemmGroupedBatched_64;
    grouped F64 i64: cublasDgemmGroupedBatched_64;
    mixed i32: cublasGemmEx cublasSgemmEx cublasGemmBatchedEx cublasGemmStridedBatchedEx cublasGemmGroupedBatchedEx;
    mixed i64: cublasGemmEx_64 cublasSgemmEx_64 cublasGemmBatchedEx_64 cublasGemmStridedBatchedEx_64
        cublasGemmGroupedBatchedEx_64;
}
