//! cuBLAS's own copies between the host and the device.

use super::size;
use crate::{
    driver::{
        self, StreamHandle,
        transfer::{CopyExtent, MemoryCopy, Side},
    },
    error::{Result, require},
    ffi::api,
};

/// Column by column. Each side is an address and a leading dimension.
fn transfer<Int: Into<i64>>(
    rows: Int,
    columns: Int,
    entry: Int,
    from: (u64, Int),
    to: (u64, Int),
) -> Result<MemoryCopy> {
    driver::ensure_context()?;
    let bytes = |value: Int| size(value).map(|value| value as u64);
    let entry = bytes(entry)?;
    require(entry > 0)?;
    let side = |(start, leading)| Ok(Side { pitch: bytes(leading)?.saturating_mul(entry), ..Side::anywhere(start) });
    let extent = CopyExtent { width: bytes(rows)?.saturating_mul(entry), height: bytes(columns)?, depth: 1 };
    Ok(MemoryCopy { to: side(to)?, from: side(from)?, extent })
}

macro_rules! copies {
    ($($int:ty: $vector:ident $vector_async:ident $matrix:ident $matrix_async:ident;)*) => {
        api!($(
            fn $vector(n: $int, entry: $int, from: u64, inc_from: $int, to: u64, inc_to: $int) -> Result {
                transfer(1, n, entry, (from, inc_from), (to, inc_to))?.run()
            }

            fn $vector_async(
                n: $int, entry: $int, from: u64, inc_from: $int, to: u64, inc_to: $int, stream: StreamHandle,
            ) -> Result {
                transfer(1, n, entry, (from, inc_from), (to, inc_to))?.enqueue(stream)
            }

            fn $matrix(m: $int, n: $int, entry: $int, from: u64, ld_from: $int, to: u64, ld_to: $int) -> Result {
                transfer(m, n, entry, (from, ld_from), (to, ld_to))?.run()
            }

            fn $matrix_async(
                m: $int, n: $int, entry: $int, from: u64, ld_from: $int, to: u64, ld_to: $int, stream: StreamHandle,
            ) -> Result {
                transfer(m, n, entry, (from, ld_from), (to, ld_to))?.enqueue(stream)
            }
        )*);
    };
}

copies! {
    i32: cublasSetVector cublasSetVectorAsync cublasSetMatrix cublasSetMatrixAsync;
    i32: cublasGetVector cublasGetVectorAsync cublasGetMatrix cublasGetMatrixAsync;
    i64: cublasSetVector_64 cublasSetVectorAsync_64 cublasSetMatrix_64 cublasSetMatrixAsync_64;
    i64: cublasGetVector_64 cublasGetVectorAsync_64 cublasGetMatrix_64 cublasGetMatrixAsync_64;
}
