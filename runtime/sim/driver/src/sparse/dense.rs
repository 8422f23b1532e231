//! cuSPARSE's descriptors of dense matrices and vectors.

use std::sync::Mutex;

use crate::{
    blas::{self, Matrix, size},
    error::{Result, require},
    ffi::{Out, api},
    handle::{Handle, Table},
    lock,
};

const BY_COLUMNS: u32 = 1;
const BY_ROWS: u32 = 2;

pub type DenseHandle = Handle<Dense>;

/// A vector is one column.
#[derive(Clone, Copy)]
pub struct Dense {
    rows: i64,
    columns: i64,
    leading: i64,
    values: u64,
    data_type: u32,
    order: u32,
    batch: i32,
    batch_stride: i64,
}

static DESCRIPTORS: Mutex<Table<Dense>> = Mutex::new(Table::new());

impl Dense {
    pub fn find(handle: DenseHandle) -> Result<Self> {
        lock(&DESCRIPTORS).get(handle).copied()
    }

    /// The matrices of its batch, of which there is at least one, with a `cusparseOperation_t` applied to them.
    pub fn members(self, operation: u32) -> Result<Vec<Matrix>> {
        let (element, shape) = (blas::element(self.data_type)?, [size(self.rows)?, size(self.columns)?]);
        let first = Matrix::operand((self.order == BY_ROWS).into(), self.values, element, shape, self.leading.max(1))?;
        let member = |index: i32| first.shifted(self.batch_stride.saturating_mul(index.into())).apply(operation);
        (0..self.batch).map(member).collect()
    }
}

api!(
    #[alias(cusparseCreateConstDnMat)]
    fn cusparseCreateDnMat(
        handle: Out<DenseHandle>,
        rows: i64,
        columns: i64,
        leading: i64,
        values: u64,
        data_type: u32,
        order: u32,
    ) -> Result {
        let dense = Dense { rows, columns, leading, values, data_type, order, batch: 1, batch_stride: 0 };
        require(!handle.is_null() && [BY_COLUMNS, BY_ROWS].contains(&order))?;
        dense.members(0)?;
        handle.set(lock(&DESCRIPTORS).add(dense))
    }

    #[alias(cusparseCreateConstDnVec)]
    fn cusparseCreateDnVec(handle: Out<DenseHandle>, len: i64, values: u64, data_type: u32) -> Result {
        cusparseCreateDnMat(handle, len, 1, len, values, data_type, BY_COLUMNS)
    }

    #[alias(cusparseDestroyDnVec)]
    fn cusparseDestroyDnMat(handle: DenseHandle) -> Result {
        lock(&DESCRIPTORS).remove(handle).map(drop)
    }

    #[alias(cusparseConstDnMatGet)]
    fn cusparseDnMatGet(
        handle: DenseHandle,
        rows: Out<i64>,
        columns: Out<i64>,
        leading: Out<i64>,
        values: Out<u64>,
        data_type: Out<u32>,
        order: Out<u32>,
    ) -> Result {
        let dense = Dense::find(handle)?;
        columns.set(dense.columns)?;
        leading.set(dense.leading)?;
        order.set(dense.order)?;
        cusparseDnVecGet(handle, rows, values, data_type)
    }

    #[alias(cusparseConstDnVecGet)]
    fn cusparseDnVecGet(handle: DenseHandle, len: Out<i64>, values: Out<u64>, data_type: Out<u32>) -> Result {
        let dense = Dense::find(handle)?;
        len.set(dense.rows)?;
        values.set(dense.values)?;
        data_type.set(dense.data_type)
    }

    #[alias(cusparseConstDnMatGetValues, cusparseDnVecGetValues, cusparseConstDnVecGetValues)]
    fn cusparseDnMatGetValues(handle: DenseHandle, values: Out<u64>) -> Result {
        values.set(Dense::find(handle)?.values)
    }

    #[alias(cusparseDnVecSetValues)]
    fn cusparseDnMatSetValues(handle: DenseHandle, values: u64) -> Result {
        lock(&DESCRIPTORS).get_mut(handle).map(|dense| dense.values = values)
    }

    fn cusparseDnMatGetStridedBatch(handle: DenseHandle, batch: Out<i32>, stride: Out<i64>) -> Result {
        let dense = Dense::find(handle)?;
        batch.set(dense.batch).and(stride.set(dense.batch_stride))
    }

    fn cusparseDnMatSetStridedBatch(handle: DenseHandle, batch: i32, stride: i64) -> Result {
        require(batch > 0 && stride >= 0)?;
        lock(&DESCRIPTORS).get_mut(handle).map(|dense| (dense.batch, dense.batch_stride) = (batch, stride))
    }
);
