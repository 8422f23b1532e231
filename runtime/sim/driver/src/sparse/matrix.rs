//! cuSPARSE's descriptors of sparse matrices.

use std::sync::Mutex;

use num_complex::Complex64;

use crate::{
    blas::{self, Matrix, size},
    element::Element,
    error::{Error, Result, require},
    ffi::{Out, api},
    handle::{Handle, Table},
    lock, observer,
};

pub type SparseHandle = Handle<Sparse>;

/// The values are those of `cusparseFormat_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Csr = 1,
    Csc = 2,
    Coo = 3,
}

#[derive(Clone, Copy)]
pub struct Sparse {
    format: Format,
    /// The numbers of rows, of columns and of entries.
    sizes: [i64; 3],
    /// The offsets or COO's rows, the other index of each entry, and the values.
    arrays: [u64; 3],
    /// The `cusparseIndexType_t` of the first two arrays.
    index_types: [u32; 2],
    /// The index of the first row, column and entry.
    base: u32,
    data_type: u32,
    element: Element,
}

static DESCRIPTORS: Mutex<Table<Sparse>> = Mutex::new(Table::new());

impl Sparse {
    pub fn find(handle: SparseHandle) -> Result<Self> {
        lock(&DESCRIPTORS).get(handle).copied()
    }

    /// Once a `cusparseOperation_t` is applied.
    pub fn shape(self, operation: u32) -> Result<[usize; 2]> {
        require(operation <= 2)?;
        let [rows, columns, _] = self.sizes.map(|size| size as usize);
        Ok(if operation == 0 { [rows, columns] } else { [columns, rows] })
    }

    pub fn values(self) -> Matrix {
        Matrix::vector(self.arrays[2], self.element, self.sizes[2], 1)
    }

    /// Each entry's row and column once the operation is applied, and its value.
    pub fn entries(self, operation: u32) -> Result<Vec<([usize; 2], Complex64)>> {
        let [rows, columns, count] = self.sizes;
        let [outer, inner] = if self.format == Format::Csc { [columns, rows] } else { [rows, columns] };
        let inner = self.indices(1, count, inner - 1)?;
        let outer = if self.format == Format::Coo {
            self.indices(0, count, outer - 1)?
        } else {
            let offsets = self.indices(0, outer.saturating_add(1), count)?;
            if !offsets.is_sorted() || offsets[0] != 0 {
                return Err(malformed("offsets do not ascend from its first entry"));
            }
            let lines = offsets.windows(2).enumerate();
            lines.flat_map(|(line, ends)| std::iter::repeat_n(line, ends[1] - ends[0])).collect()
        };
        let is_swapped = (self.format == Format::Csc) != (operation != 0);
        let places = outer.into_iter().zip(inner).map(|(a, b)| if is_swapped { [b, a] } else { [a, b] });
        Ok(places.zip(self.values().conjugated(operation == 2).entries()?).collect())
    }

    /// The numbers in one of the first two arrays, counted from zero.
    fn indices(self, array: usize, len: i64, most: i64) -> Result<Vec<usize>> {
        let indices = Matrix::vector(self.arrays[array], index_element(self.index_types[array])?, len, 1);
        let checked = |index: Complex64| match index.re as i64 - i64::from(self.base) {
            index if (0..=most).contains(&index) => Ok(index as usize),
            index => Err(malformed(&format!("indices hold {index}, counted from zero, where {most} is the most"))),
        };
        indices.entries()?.map(checked).collect()
    }
}

/// A GPU would follow such indices out of the arrays.
fn malformed(what: &str) -> Error {
    observer::explain(format_args!("a sparse matrix's {what}"));
    Error::IllegalAddress
}

fn index_element(index_type: u32) -> Result<Element> {
    match index_type {
        2 => Ok(Element::I32),
        3 => Ok(Element::I64),
        _ => Err(Error::unsupported("cuSPARSE", "only indices of 32 and 64 bits are simulated")),
    }
}

fn create(handle: Out<SparseHandle>, format: Format, sizes: [i64; 3], arrays: [u64; 3], types: [u32; 4]) -> Result {
    let [outer_type, inner_type, base, data_type] = types;
    require(!handle.is_null() && base <= 1 && sizes.into_iter().all(|count| size(count).is_ok()))?;
    index_element(outer_type).and(index_element(inner_type))?;
    let (index_types, element) = ([outer_type, inner_type], blas::element(data_type)?);
    handle.set(lock(&DESCRIPTORS).add(Sparse { format, sizes, arrays, index_types, base, data_type, element }))
}

/// Gives back what [`create`] was given.
fn get(
    handle: SparseHandle,
    format: Format,
    sizes: [Out<i64>; 3],
    arrays: [Out<u64>; 3],
    types: [Out<u32>; 4],
) -> Result {
    let sparse = Sparse::find(handle)?;
    require(sparse.format == format)?;
    let known_types = [sparse.index_types[0], sparse.index_types[1], sparse.base, sparse.data_type];
    sizes.iter().zip(sparse.sizes).try_for_each(|(out, size)| out.set(size))?;
    arrays.iter().zip(sparse.arrays).try_for_each(|(out, array)| out.set(array))?;
    types.iter().zip(known_types).try_for_each(|(out, known)| out.set(known))
}

/// The calls of a format. COO has one type for both arrays of indices.
macro_rules! formats {
    ($($format:ident: $create:ident $create_const:ident $get:ident $get_const:ident
        ($($index_type:ident),+) => [$($types:ident),+];)*) => {
        api!($(
            #[alias($create_const)]
            fn $create(
                handle: Out<SparseHandle>, rows: i64, columns: i64, count: i64, outer: u64, inner: u64, values: u64,
                $($index_type: u32,)+ base: u32, data_type: u32,
            ) -> Result {
                let types = [$($types,)+ base, data_type];
                create(handle, Format::$format, [rows, columns, count], [outer, inner, values], types)
            }

            #[alias($get_const)]
            fn $get(
                handle: SparseHandle, rows: Out<i64>, columns: Out<i64>, count: Out<i64>,
                outer: Out<u64>, inner: Out<u64>, values: Out<u64>,
                $($index_type: Out<u32>,)+ base: Out<u32>, data_type: Out<u32>,
            ) -> Result {
                let types = [$($types,)+ base, data_type];
                get(handle, Format::$format, [rows, columns, count], [outer, inner, values], types)
            }
        )*);
    };
}

formats! {
    Csr: cusparseCreateCsr cusparseCreateConstCsr cusparseCsrGet cusparseConstCsrGet (of_a, of_b) => [of_a, of_b];
    Csc: cusparseCreateCsc cusparseCreateConstCsc cusparseCscGet cusparseConstCscGet (of_a, of_b) => [of_a, of_b];
    Coo: cusparseCreateCoo cusparseCreateConstCoo cusparseCooGet cusparseConstCooGet (of_both) => [of_both, of_both];
}

api!(
    fn cusparseDestroySpMat(handle: SparseHandle) -> Result {
        lock(&DESCRIPTORS).remove(handle).map(drop)
    }

    #[alias(cusparseCscSetPointers, cusparseCooSetPointers)]
    fn cusparseCsrSetPointers(handle: SparseHandle, outer: u64, inner: u64, values: u64) -> Result {
        lock(&DESCRIPTORS).get_mut(handle).map(|sparse| sparse.arrays = [outer, inner, values])
    }

    fn cusparseSpMatSetValues(handle: SparseHandle, values: u64) -> Result {
        lock(&DESCRIPTORS).get_mut(handle).map(|sparse| sparse.arrays[2] = values)
    }

    #[alias(cusparseConstSpMatGetValues)]
    fn cusparseSpMatGetValues(handle: SparseHandle, values: Out<u64>) -> Result {
        values.set(Sparse::find(handle)?.arrays[2])
    }

    fn cusparseSpMatGetSize(handle: SparseHandle, rows: Out<i64>, columns: Out<i64>, count: Out<i64>) -> Result {
        [rows, columns, count].iter().zip(Sparse::find(handle)?.sizes).try_for_each(|(out, size)| out.set(size))
    }

    fn cusparseSpMatGetFormat(handle: SparseHandle, format: Out<u32>) -> Result {
        format.set(Sparse::find(handle)?.format as u32)
    }

    fn cusparseSpMatGetIndexBase(handle: SparseHandle, base: Out<u32>) -> Result {
        base.set(Sparse::find(handle)?.base)
    }

    /// The calls that would make a batch are refused.
    fn cusparseSpMatGetStridedBatch(handle: SparseHandle, batch: Out<i32>) -> Result {
        Sparse::find(handle).and_then(|_| batch.set(1))
    }
);
