//! Launches, and questions about kernels.

use std::{cell::RefCell, mem::ManuallyDrop};

use crate::{
    code::{function, kernel},
    driver::cu,
    entry::{Pointer, calls, plain},
    error::{self, Code, Result},
    linked,
};

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_THREADS: u32 = 1024;

#[repr(C)]
#[derive(Clone, Copy)]
struct Dim3([u32; 3]);

/// What stands between `<<<` and `>>>`, and the start of a `cudaLaunchConfig_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Configuration {
    grid: Dim3,
    block: Dim3,
    shared_bytes: u64,
    stream: u64,
}

impl Configuration {
    /// The runtime has an error of its own for a bad shape.
    fn check(self) -> Result {
        let fits = |Dim3(size): Dim3, most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&size[axis]));
        if !fits(self.grid, MAX_GRID)
            || !fits(self.block, MAX_BLOCK)
            || self.block.0.iter().product::<u32>() > MAX_THREADS
        {
            return Err(error::INVALID_CONFIGURATION);
        }
        u32::try_from(self.shared_bytes).map(drop).or(Err(error::INVALID_VALUE))
    }

    fn launch(self, host: u64, arguments: u64, is_cooperative: bool) -> Result {
        let (Self { grid: Dim3([gx, gy, gz]), block: Dim3([bx, by, bz]), shared_bytes, stream }, kernel) =
            (self, kernel(host)?);
        self.check()?;
        if is_cooperative {
            cu!(cuLaunchCooperativeKernel(kernel, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments))
        } else {
            cu!(cuLaunchKernel(kernel, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments, 0))
        }
    }
}

thread_local! {
    /// A launch's arguments may launch kernels themselves. It has no destructor, so that the program's may launch too.
    static PUSHED: ManuallyDrop<RefCell<Vec<Configuration>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Fills in a `cudaFuncAttributes`: three sizes, and then the other attributes in the driver's order.
fn describe(attributes: Pointer<u8>, function: u64) -> Result {
    const SIZES: [u32; 3] = [1, 2, 3];
    const OTHERS: [u32; 7] = [0, 4, 5, 6, 7, 8, 9];
    let size = if linked::release() >= 12 { 144 } else { 56 };
    (0..size).try_for_each(|offset| attributes.at(offset).set(0u8))?;
    let mut fields = (0..).step_by(8).zip(SIZES).chain((size_of::<[u64; 3]>()..).step_by(4).zip(OTHERS));
    fields
        .try_for_each(|(offset, attribute)| cu!(cuFuncGetAttribute(attributes.at::<i32>(offset), attribute, function)))
}

plain! {
    fn __cudaPushCallConfiguration(grid: Dim3, block: Dim3, shared_bytes: u64, stream: u64) -> Code {
        PUSHED.with(|pushed| pushed.borrow_mut().push(Configuration { grid, block, shared_bytes, stream }));
        0
    }

    fn __cudaPopCallConfiguration(grid: Pointer<Dim3>, block: Pointer<Dim3>, shared_bytes: Pointer<u64>, stream: Pointer<u64>) -> Code {
        let popped = PUSHED.with(|pushed| pushed.borrow_mut().pop()).ok_or(error::MISSING_CONFIGURATION);
        let store = |it: Configuration| grid.set(it.grid).and(block.set(it.block)).and(shared_bytes.set(it.shared_bytes)).and(stream.set(it.stream));
        popped.and_then(store).map_or_else(error::keep, |()| 0)
    }
}

calls! {
    cudaLaunchKernel + _ptsz (host: u64, grid: Dim3, block: Dim3, arguments: u64, shared_bytes: u64, stream: u64) =>
        Configuration { grid, block, shared_bytes, stream }.launch(host, arguments, false);
    __cudaLaunchKernel + _ptsz (host: u64, grid: Dim3, block: Dim3, arguments: u64, shared_bytes: u64, stream: u64) =>
        Configuration { grid, block, shared_bytes, stream }.launch(host, arguments, false);
    cudaLaunchCooperativeKernel + _ptsz (host: u64, grid: Dim3, block: Dim3, arguments: u64, shared: u64, stream: u64) =>
        Configuration { grid, block, shared_bytes: shared, stream }.launch(host, arguments, true);
    // With a size that fits 32 bits, the structure is also the driver's.
    cudaLaunchKernelExC + _ptsz (configuration: Pointer<Configuration>, host: u64, arguments: u64) =>
        configuration.get()?.check().and_then(|()| cu!(cuLaunchKernelEx(configuration, kernel(host)?, arguments, 0)));
    cudaFuncGetAttributes(attributes: Pointer<u8>, host: u64) => describe(attributes, function(host)?);
    cudaFuncSetAttribute(host: u64, name: u32, value: i32) => cu!(cuFuncSetAttribute(function(host)?, name, value));
    cudaKernelSetAttributeForDevice(host: u64, name: u32, value: i32, device: i32) =>
        cu!(cuKernelSetAttribute(name, value, kernel(host)?, device));
    cudaFuncSetCacheConfig(host: u64, config: u32) => cu!(cuFuncSetCacheConfig(function(host)?, config));
    cudaFuncSetSharedMemConfig(host: u64, config: u32) => cu!(cuFuncSetSharedMemConfig(function(host)?, config));
    cudaFuncGetName(name: u64, host: u64) => cu!(cuFuncGetName(name, function(host)?));
    cudaFuncGetParamInfo(host: u64, index: u64, offset: u64, size: u64) =>
        cu!(cuFuncGetParamInfo(function(host)?, index, offset, size));
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks: u64, host: u64, threads: i32, bytes: u64) =>
        cu!(cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function(host)?, threads, bytes));
    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks: u64, host: u64, threads: i32, bytes: u64, flags: u32) =>
        cu!(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function(host)?, threads, bytes, flags));
    cudaOccupancyAvailableDynamicSMemPerBlock(bytes: u64, host: u64, blocks: i32, threads: i32) =>
        cu!(cuOccupancyAvailableDynamicSMemPerBlock(bytes, function(host)?, blocks, threads));
    cudaOccupancyMaxPotentialClusterSize(size: u64, host: u64, configuration: u64) =>
        cu!(cuOccupancyMaxPotentialClusterSize(size, function(host)?, configuration));
    cudaOccupancyMaxActiveClusters(count: u64, host: u64, configuration: u64) =>
        cu!(cuOccupancyMaxActiveClusters(count, function(host)?, configuration));
}
