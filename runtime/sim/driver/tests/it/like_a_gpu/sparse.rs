//! cuSPARSE, against products of dense matrices.

use std::ptr::{from_ref, null_mut};

use cudarc::cusparse::sys::{
    cudaDataType_t::CUDA_C_64F as TYPE, cusparseIndexBase_t::*, cusparseIndexType_t::*, cusparseOperation_t::*,
    cusparseOrder_t::*, cusparseSpMMAlg_t::*, cusparseSpMVAlg_t::*, *,
};

use super::numbers::{C, Numbers, assert_close, operated, product};
use crate::harness::{assert_codes, correct};

const OPERATIONS: [cusparseOperation_t; 3] =
    [CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_TRANSPOSE, CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE];
const M: usize = 6;
const N: usize = 4;

/// A matrix as CSR with 32 bits from zero, as CSC with 64 bits from one, and as COO.
fn formats(numbers: &Numbers, a: &[C]) -> [cusparseSpMatDescr_t; 3] {
    let by_columns: Vec<_> = (0..M * N).filter(|&at| a[at] != C::ZERO).map(|at| [at % M, at / M]).collect();
    let mut by_rows = by_columns.clone();
    by_rows.sort_unstable();
    let values = |places: &[[usize; 2]]| numbers.up(&places.iter().map(|[i, j]| a[j * M + i]).collect::<Vec<_>>());
    let before = |axis: usize, line| by_rows.iter().filter(|place| place[axis] < line).count();
    let narrow = |indices: Vec<usize>| numbers.up(&indices.iter().map(|&index| index as i32).collect::<Vec<_>>());
    let wide = |indices: Vec<usize>| numbers.up(&indices.iter().map(|&index| index as i64 + 1).collect::<Vec<_>>());
    let [rows, columns] = [0, 1].map(|axis| narrow(by_rows.iter().map(|place| place[axis]).collect()));
    let (row_starts, column_starts) = ((0..=M).map(|row| before(0, row)), (0..=N).map(|column| before(1, column)));
    let (mut made, m, n, count) = ([null_mut(); 3], M as i64, N as i64, by_rows.len() as i64);
    let (small, large, zero) = (CUSPARSE_INDEX_32I, CUSPARSE_INDEX_64I, CUSPARSE_INDEX_BASE_ZERO);
    assert_codes! {
        cusparseCreateCsr(
            &mut made[0], m, n, count, narrow(row_starts.collect()), columns, values(&by_rows), small, small, zero, TYPE,
        ) => 0,
        cusparseCreateCsc(
            &mut made[1], m, n, count, wide(column_starts.collect()), wide(by_columns.iter().map(|it| it[0]).collect()),
            values(&by_columns), large, large, CUSPARSE_INDEX_BASE_ONE, TYPE,
        ) => 0,
        cusparseCreateCoo(&mut made[2], m, n, count, rows, columns, values(&by_rows), small, zero, TYPE) => 0,
    }
    made
}

#[test]
fn products_in_each_format_match_the_dense_ones() {
    correct(|| {
        let (mut numbers, mut handle) = (Numbers::new(), null_mut());
        assert_codes! {
            cusparseCreate(&mut handle) => 0,
            cusparseSetStream(handle, numbers.stream.cu_stream().cast()) => 0,
        }
        let a: Vec<_> = numbers.draw(M * N).into_iter().map(|x| if x.re > 0.0 { x } else { C::ZERO }).collect();
        let factors = [C::new(2.0, 1.0), C::new(-1.0, 0.5)];
        let [alpha, beta] = factors.each_ref().map(|factor| from_ref(factor).cast());
        for (sparse, operation) in formats(&numbers, &a).into_iter().flat_map(|it| [0, 1, 2].map(|op| (it, op))) {
            let ([rows, inner], op) = (if operation == 0 { [M, N] } else { [N, M] }, OPERATIONS[operation]);
            let (b, c) = (numbers.draw(inner * 3), numbers.draw(rows * 3));
            let sums = product(rows, &operated(operation, M, &a), &b).into_iter().zip(&c);
            let expected: Vec<_> = sums.map(|(sum, old)| factors[0] * sum + factors[1] * old).collect();

            let (mut x, mut y, mut bytes, result) = (null_mut(), null_mut(), 0, numbers.up(&c));
            let method = CUSPARSE_SPMV_ALG_DEFAULT;
            assert_codes! {
                cusparseCreateDnVec(&mut x, inner as i64, numbers.up(&b), TYPE) => 0,
                cusparseCreateDnVec(&mut y, rows as i64, result, TYPE) => 0,
                cusparseSpMV_bufferSize(handle, op, alpha, sparse, y, beta, x, TYPE, method, &mut bytes) => 3,
                cusparseSpMV_bufferSize(handle, op, alpha, sparse, x, beta, y, TYPE, method, &mut bytes) => 0,
                cusparseSpMV(handle, op, alpha, sparse, x, beta, y, TYPE, method, numbers.room::<u8, _>(bytes)) => 0,
            }
            assert_close(&numbers.complex(result, rows), &expected[..rows]);

            // Both are stored by rows, and the first is also transposed.
            let (mut x, mut y, result) = (null_mut(), null_mut(), numbers.up(&operated(1, rows, &c)));
            let (inner, flip, method) = (inner as i64, OPERATIONS[1], CUSPARSE_SPMM_ALG_DEFAULT);
            assert_codes! {
                cusparseCreateDnMat(&mut x, 3, inner, inner, numbers.up(&b), TYPE, CUSPARSE_ORDER_ROW) => 0,
                cusparseCreateDnMat(&mut y, rows as i64, 3, 3, result, TYPE, CUSPARSE_ORDER_ROW) => 0,
                cusparseSpMM_bufferSize(handle, op, flip, alpha, sparse, x, beta, y, TYPE, method, &mut bytes) => 0,
                cusparseSpMM(handle, op, flip, alpha, sparse, x, beta, y, TYPE, method, numbers.room::<u8, _>(bytes)) => 0,
            }
            assert_close(&numbers.complex(result, rows * 3), &operated(1, rows, &expected));
        }
    });
}
