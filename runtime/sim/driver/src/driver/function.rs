//! Kernels, as the program holds them.

use std::{
    ffi::{CString, c_char},
    sync::Arc,
};

use inflight_machine::Kernel;

use super::{
    attributes::{COMPUTE_CAPABILITY, SHARED_PER_BLOCK, SHARED_PER_BLOCK_OPT_IN},
    driver,
    forecast::Forecaster,
    module::Module,
};
use crate::{
    error::{Error, Result, require},
    ffi::{Out, api},
    handle::Handle,
};

// `CUfunction_attribute`
const MAX_THREADS: usize = 0;
const SHARED_BYTES: usize = 1;
const LOCAL_BYTES: usize = 3;
const REGISTERS: usize = 4;
const PTX_VERSION: usize = 5;
const BINARY_VERSION: usize = 6;
const MAX_DYNAMIC_SHARED_BYTES: usize = 8;
const CARVEOUT: usize = 9;
const CLUSTER_WIDTH: usize = 11;
const CLUSTER_DEPTH: usize = 13;
const ATTRIBUTES: usize = 18;

/// The simulator has no register file. This many never limit a block's size.
const NOMINAL_REGISTERS: i32 = 32;

pub struct Function {
    pub(super) module: Handle<Module>,
    pub(super) kernel: Arc<Kernel>,
    pub(super) forecaster: Arc<Forecaster>,
    name: CString,
    attributes: [i32; ATTRIBUTES],
}

impl Function {
    pub fn new(module: Handle<Module>, kernel: Arc<Kernel>, target: &str, forecaster: Arc<Forecaster>) -> Self {
        let mut attributes = [0; ATTRIBUTES];
        attributes[MAX_THREADS] = kernel.max_threads as i32;
        attributes[SHARED_BYTES] = kernel.shared_bytes as i32;
        attributes[LOCAL_BYTES] = kernel.local_bytes as i32;
        attributes[REGISTERS] = NOMINAL_REGISTERS;
        attributes[BINARY_VERSION] = 10 * COMPUTE_CAPABILITY.0 + COMPUTE_CAPABILITY.1;
        // Libraries such as CUB choose on the host what the kernel was compiled for.
        attributes[PTX_VERSION] =
            target.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(attributes[BINARY_VERSION]);
        attributes[MAX_DYNAMIC_SHARED_BYTES] = u64::from(SHARED_PER_BLOCK).saturating_sub(kernel.shared_bytes) as i32;
        attributes[CARVEOUT] = -1;
        Self { module, name: CString::new(kernel.name.as_str()).unwrap_or_default(), kernel, forecaster, attributes }
    }

    pub fn max_dynamic_shared_bytes(&self) -> u32 {
        self.attributes[MAX_DYNAMIC_SHARED_BYTES] as u32
    }

    fn set(&mut self, attribute: usize, value: i32) -> Result {
        let room = i64::from(SHARED_PER_BLOCK_OPT_IN) - self.kernel.shared_bytes as i64;
        require(match attribute {
            MAX_DYNAMIC_SHARED_BYTES => (0..=room).contains(&value.into()),
            CARVEOUT => (-1..=100).contains(&value),
            CLUSTER_WIDTH..=CLUSTER_DEPTH if value > 1 => {
                return Err(Error::unsupported("cuFuncSetAttribute", "clusters of blocks are not simulated"));
            }
            _ => (CLUSTER_WIDTH..ATTRIBUTES).contains(&attribute),
        })?;
        self.attributes[attribute] = value;
        Ok(())
    }
}

fn with<T>(function: Handle<Function>, action: impl FnOnce(&mut Function) -> Result<T>) -> Result<T> {
    action(driver()?.functions.get_mut(function)?)
}

api!(
    fn cuFuncGetAttribute(value: Out<i32>, attribute: u32, function: Handle<Function>) -> Result {
        with(function, |function| value.set(*function.attributes.get(attribute as usize).ok_or(Error::InvalidValue)?))
    }

    fn cuFuncSetAttribute(function: Handle<Function>, attribute: u32, value: i32) -> Result {
        with(function, |function| function.set(attribute as usize, value))
    }

    /// A preference, which a GPU may ignore as well.
    #[alias(cuFuncSetSharedMemConfig)]
    fn cuFuncSetCacheConfig(function: Handle<Function>, config: u32) -> Result {
        with(function, |_| require(config <= 3))
    }

    fn cuFuncGetModule(module: Out<Handle<Module>>, function: Handle<Function>) -> Result {
        with(function, |function| module.set(function.module))
    }

    fn cuFuncGetName(name: Out<*const c_char>, function: Handle<Function>) -> Result {
        with(function, |function| name.set(function.name.as_ptr()))
    }

    fn cuFuncGetParamCount(function: Handle<Function>, count: Out<usize>) -> Result {
        with(function, |function| count.set(function.kernel.params.len()))
    }

    fn cuFuncGetParamInfo(function: Handle<Function>, index: usize, offset: Out<usize>, size: Out<usize>) -> Result {
        let param = with(function, |function| function.kernel.params.get(index).copied().ok_or(Error::InvalidValue))?;
        size.offer(param.size);
        offset.set(param.offset)
    }

    fn cuFuncIsLoaded(loaded: Out<u32>, function: Handle<Function>) -> Result {
        with(function, |_| loaded.set(1))
    }

    fn cuFuncLoad(function: Handle<Function>) -> Result {
        with(function, |_| Ok(()))
    }
);
