//! Questions about a pointer, as a CUDA-aware MPI asks them of every buffer.

use super::driver;
use crate::{
    error::{Error, Result, require},
    ffi::{In, Out, api},
    memory::{self, Allocation, Space},
};

// `CUpointer_attribute`
const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const SYNC_MEMOPS: u32 = 6;
const BUFFER_ID: u32 = 7;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const IPC_CAPABLE: u32 = 10;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;
const MAPPED: u32 = 13;
const HANDLE_TYPES: u32 = 14;
const RDMA_CAPABLE: u32 = 15;
const ACCESS_FLAGS: u32 = 16;
const POOL: u32 = 17;
const MAPPING_SIZE: u32 = 18;
const MAPPING_START: u32 = 19;
const BLOCK_ID: u32 = 20;

const READ_WRITE: u32 = 3;
const NO_DEVICE: i32 = -2;

/// Writes one attribute. For ordinary host memory most of them are zero.
fn answer(value: Out<u64>, attribute: u32, address: u64, found: Option<Allocation>) -> Result {
    let wide = |read: fn(Allocation) -> u64| value.set(found.map_or(0, read));
    let narrow = |read: fn(Allocation) -> u32| value.cast().set(found.map_or(0, read));
    match attribute {
        // Pool memory belongs to no context.
        CONTEXT => wide(|found| if matches!(found.space, Space::Pool(_)) { 0 } else { found.owner.context as u64 }),
        MEMORY_TYPE => narrow(|found| if found.space.is_host() { 1 } else { 2 }),
        DEVICE_POINTER => value.set(found.map_or(0, |_| address)),
        HOST_POINTER => value.set(if found.is_none_or(|found| found.space.is_host_accessible()) { address } else { 0 }),
        SYNC_MEMOPS => narrow(|found| found.sync_memops.into()),
        BUFFER_ID | BLOCK_ID => wide(|found| found.id),
        IS_MANAGED => narrow(|found| (found.space == Space::Managed).into()),
        DEVICE_ORDINAL => value.cast().set(found.map_or(NO_DEVICE, |found| found.owner.device as i32)),
        IPC_CAPABLE => narrow(|found| (found.space == Space::Device).into()),
        RDMA_CAPABLE => narrow(|_| 0),
        RANGE_START | MAPPING_START => wide(|found| found.start),
        RANGE_SIZE | MAPPING_SIZE => wide(|found| found.len),
        MAPPED => narrow(|_| 1),
        HANDLE_TYPES => wide(|_| 0),
        ACCESS_FLAGS => narrow(|_| READ_WRITE),
        POOL => wide(|found| if let Space::Pool(pool) = found.space { pool as u64 } else { 0 }),
        _ => Err(Error::InvalidValue),
    }
}

fn host_allocation(address: u64) -> Result<Allocation> {
    memory::find_live(address).and_then(|found| require(found.space.is_host_accessible()).map(|()| found))
}

api!(
    fn cuPointerGetAttribute(value: Out<u64>, attribute: u32, address: u64) -> Result {
        drop(driver()?);
        let found = memory::find_live(address)?;
        require(attribute != HOST_POINTER || found.space.is_host_accessible())?;
        answer(value, attribute, address, Some(found))
    }

    fn cuPointerGetAttributes(count: u32, attributes: In<u32>, values: In<Out<u64>>, address: u64) -> Result {
        drop(driver()?);
        let found = memory::find_live(address).ok();
        (0..count as usize).try_for_each(|index| answer(values.at(index)?, attributes.at(index)?, address, found))
    }

    fn cuPointerSetAttribute(value: In<u8>, attribute: u32, address: u64) -> Result {
        require(attribute == SYNC_MEMOPS)?;
        memory::set_sync_memops(memory::find_live(address)?.start, value.get()? != 0);
        Ok(())
    }

    fn cuMemGetAddressRange_v2(start: Out<u64>, len: Out<u64>, address: u64) -> Result {
        let found = memory::find_live(address).or(Err(Error::NotFound))?;
        start.offer(found.start);
        len.offer(found.len);
        Ok(())
    }

    fn cuMemHostGetDevicePointer_v2(device_address: Out<u64>, address: u64, flags: u32) -> Result {
        require(flags == 0)?;
        host_allocation(address)?;
        device_address.set(address)
    }

    fn cuMemHostGetFlags(flags: Out<u32>, address: u64) -> Result {
        flags.set(host_allocation(address)?.flags)
    }

    /// The answer for all memory that `cuMemMap` did not map.
    fn cuMemRetainAllocationHandle() -> Result {
        Err(Error::InvalidValue)
    }
);
