//! cuBLASLt's descriptors. Each is a set of numbered attributes.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::{
    driver,
    error::{Error, Result, require},
    ffi::{In, Out, api},
    handle::{Handle, Table},
    lock,
};

/// `cublasLtMatrixLayoutAttribute_t`
pub mod layout {
    pub const TYPE: u32 = 0;
    pub const ORDER: u32 = 1;
    pub const ROWS: u32 = 2;
    pub const COLUMNS: u32 = 3;
    pub const LEADING: u32 = 4;
    pub const BATCH_COUNT: u32 = 5;
    pub const BATCH_STRIDE: u32 = 6;
}

/// `cublasLtMatmulDescAttributes_t`
pub mod matmul {
    pub const COMPUTE_TYPE: u32 = 0;
    pub const SCALE_TYPE: u32 = 1;
    pub const POINTER_MODE: u32 = 2;
    pub const OPERATION_A: u32 = 3;
    pub const OPERATION_B: u32 = 4;
    pub const OPERATION_C: u32 = 5;
    pub const EPILOGUE: u32 = 7;
    pub const BIAS: u32 = 8;
    pub const BIAS_STRIDE: u32 = 10;
    pub const PROCESSORS: u32 = 15;
    pub const FAST_ACCUMULATION: u32 = 25;
    pub const BIAS_TYPE: u32 = 26;
}

/// The value of `BIAS_TYPE` that stands for the result's type.
pub const DEFAULT_TYPE: u32 = u32::MAX;

/// An attribute that is not in it is zero.
#[derive(Clone, Default)]
pub struct Descriptor(FxHashMap<u32, u64>);

static DESCRIPTORS: Mutex<Table<Descriptor>> = Mutex::new(Table::new());

impl Descriptor {
    pub fn find(handle: Handle<Self>) -> Result<Self> {
        lock(&DESCRIPTORS).get(handle).cloned().or(Err(Error::InvalidValue))
    }

    pub fn get(&self, attribute: u32) -> u64 {
        self.0.get(&attribute).copied().unwrap_or(0)
    }

    /// Refuses a descriptor that uses any attribute but these.
    pub fn allow_only(&self, what: &str, known: &[u32]) -> Result {
        match self.0.iter().find(|&(attribute, &value)| value != 0 && !known.contains(attribute)) {
            Some((attribute, _)) => {
                Err(Error::unsupported("cublasLtMatmul", &format!("attribute {attribute} of {what} is not simulated")))
            }
            None => Ok(()),
        }
    }
}

fn create(handle: Out<Handle<Descriptor>>, attributes: &[(u32, u64)]) -> Result {
    require(!handle.is_null())?;
    handle.set(lock(&DESCRIPTORS).add(Descriptor(attributes.iter().copied().collect())))
}

api!(
    #[alias(cublasLtMatmulPreferenceCreate)]
    fn cublasLtCreate(handle: Out<Handle<Descriptor>>) -> Result {
        create(handle, &[])
    }

    fn cublasLtMatrixLayoutCreate(
        handle: Out<Handle<Descriptor>>,
        data_type: u32,
        rows: u64,
        columns: u64,
        leading: u64,
    ) -> Result {
        use layout::*;
        create(
            handle,
            &[(TYPE, data_type.into()), (ROWS, rows), (COLUMNS, columns), (LEADING, leading), (BATCH_COUNT, 1)],
        )
    }

    fn cublasLtMatmulDescCreate(handle: Out<Handle<Descriptor>>, compute: u32, scale: u32) -> Result {
        use matmul::*;
        create(
            handle,
            &[
                (COMPUTE_TYPE, compute.into()),
                (SCALE_TYPE, scale.into()),
                (EPILOGUE, 1),
                (BIAS_TYPE, DEFAULT_TYPE.into()),
            ],
        )
    }

    /// It is documented to wait for the device.
    fn cublasLtDestroy(handle: Handle<Descriptor>) -> Result {
        cublasLtMatmulDescDestroy(handle).map(|()| driver::drain_current())
    }

    #[alias(cublasLtMatrixLayoutDestroy, cublasLtMatmulPreferenceDestroy)]
    fn cublasLtMatmulDescDestroy(handle: Handle<Descriptor>) -> Result {
        lock(&DESCRIPTORS).remove(handle).map(drop)
    }

    #[alias(cublasLtMatrixLayoutSetAttribute, cublasLtMatmulPreferenceSetAttribute)]
    fn cublasLtMatmulDescSetAttribute(
        handle: Handle<Descriptor>,
        attribute: u32,
        value: In<u8>,
        size: usize,
    ) -> Result {
        let mut bytes = [0; 8];
        value.read_into(bytes.get_mut(..size).filter(|_| size > 0).ok_or(Error::InvalidValue)?)?;
        lock(&DESCRIPTORS).get_mut(handle)?.0.insert(attribute, u64::from_le_bytes(bytes));
        Ok(())
    }

    #[alias(cublasLtMatrixLayoutGetAttribute, cublasLtMatmulPreferenceGetAttribute)]
    fn cublasLtMatmulDescGetAttribute(
        handle: Handle<Descriptor>,
        attribute: u32,
        value: Out<u8>,
        size: usize,
        written: Out<usize>,
    ) -> Result {
        require((1..=8).contains(&size))?;
        written.offer(size);
        value.set_all(Descriptor::find(handle)?.get(attribute).to_le_bytes().into_iter().take(size))
    }
);
