//! Stream-ordered allocation and its pools.

use super::{Driver, StreamHandle, allocate::Location, device, driver, enqueuing, submit};
use crate::{
    OPTIONS,
    error::{Error, Result, require},
    ffi::{In, Out, api},
    handle::Handle,
    memory::{self, Account, Lease, Owner, Space},
    schedule::{Kind, Work},
};

// `CUmemPool_attribute`. The first three are reuse policies, of type `int`.
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED: u32 = 5;
const RESERVED_HIGH: u32 = 6;
const USED: u32 = 7;
const USED_HIGH: u32 = 8;

pub struct Pool {
    device: usize,
    max_size: u64,
    /// Kept for the program to read back. A pool here holds no spare memory.
    policies: [i32; 3],
    release_threshold: u64,
}

impl Pool {
    pub fn new(device: usize) -> Self {
        Self { device, max_size: u64::MAX, policies: [1; 3], release_threshold: 0 }
    }
}

/// The start of a `CUmemPoolProps`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Properties {
    kind: u32,
    handle_types: u32,
    location: Location,
    security: usize,
    max_size: u64,
}

impl Driver {
    /// From the device's current pool, unless one is named.
    fn allocate_on(&mut self, stream: StreamHandle, pool: Option<Handle<Pool>>, len: u64) -> Result<u64> {
        let stream = self.usable(stream)?;
        let owner = self.owner(self.streams.get(stream)?.context)?;
        let handle = pool.unwrap_or(self.devices[owner.device].pool);
        let pool = self.pools.get(handle)?;
        if len == 0 {
            return Ok(0);
        }
        if len > pool.max_size.saturating_sub(memory::usage(Account::Pool(handle.raw())).current) {
            return Err(Error::OutOfMemory);
        }
        let address = memory::allocate(len, Space::Pool(handle.raw()), Owner { device: pool.device, ..owner }, 0)?;
        let work = if self.is_capturing(stream)? {
            let lease = Lease::new(address);
            Work::new(Kind::Allocate, move || {
                lease.allocate();
                Ok(())
            })
        } else {
            Work::NOTHING
        };
        self.submit(stream, work).map(|_| address)
    }

    fn free_on(&mut self, stream: StreamHandle, address: u64) -> Result {
        let stream = self.usable(stream)?;
        let found = memory::find_live(address)?;
        let work = if found.leased {
            require(found.start == address)?;
            // Whether it is allocated then depends on which launches have run.
            Work::new(Kind::Free, move || memory::free(address).or(Ok(())))
        } else {
            require(!self.is_capturing(stream)?)?;
            let allocation = memory::disown(address, |space| matches!(space, Space::Pool(_) | Space::Device))?;
            Work::new(Kind::Free, move || {
                memory::release(&allocation);
                Ok(())
            })
        };
        self.submit(stream, work.holding(found.len)).map(drop)
    }
}

api!(
    #[per_thread("_ptsz")]
    fn cuMemAllocAsync(address: Out<u64>, len: u64, stream: StreamHandle) -> Result {
        address.set(0)?;
        address.set(enqueuing(|driver| driver.allocate_on(stream, None, len))?)
    }

    #[per_thread("_ptsz")]
    fn cuMemAllocFromPoolAsync(address: Out<u64>, len: u64, pool: Handle<Pool>, stream: StreamHandle) -> Result {
        address.set(0)?;
        address.set(enqueuing(|driver| driver.allocate_on(stream, Some(pool), len))?)
    }

    #[per_thread("_ptsz")]
    fn cuMemFreeAsync(address: u64, stream: StreamHandle) -> Result {
        if address == 0 { Ok(()) } else { enqueuing(|driver| driver.free_on(stream, address)) }
    }

    /// For the shim, which keeps freed blocks from the driver for a while.
    fn inflight_spoil(address: u64, stream: StreamHandle) -> Result {
        let allocation = memory::find_live(address)?;
        let work = Work::new(Kind::Free, move || {
            allocation.poison();
            Ok(())
        });
        if OPTIONS.provoke { submit(stream, work) } else { Ok(()) }
    }

    fn cuDeviceGetDefaultMemPool(pool: Out<Handle<Pool>>, device: i32) -> Result {
        pool.set(driver()?.devices[device::ordinal(device)?].default_pool)
    }

    fn cuDeviceGetMemPool(pool: Out<Handle<Pool>>, device: i32) -> Result {
        pool.set(driver()?.devices[device::ordinal(device)?].pool)
    }

    fn cuDeviceSetMemPool(device: i32, pool: Handle<Pool>) -> Result {
        let (mut driver, device) = (driver()?, device::ordinal(device)?);
        require(driver.pools.get(pool)?.device == device)?;
        driver.devices[device].pool = pool;
        Ok(())
    }

    fn cuMemPoolCreate(pool: Out<Handle<Pool>>, properties: In<Properties>) -> Result {
        let Properties { kind, handle_types, location, max_size, .. } = properties.get()?;
        require(kind != 0 && !pool.is_null())?;
        let Some(device) = location.device()?.filter(|_| kind == 1 && handle_types == 0) else {
            return Err(Error::unsupported("cuMemPoolCreate", "only private pools of device memory are simulated"));
        };
        let max_size = if max_size == 0 { u64::MAX } else { max_size };
        pool.set(driver()?.pools.add(Pool { max_size, ..Pool::new(device) }))
    }

    /// Its allocations stay valid until they are freed.
    fn cuMemPoolDestroy(pool: Handle<Pool>) -> Result {
        let driver = &mut *driver()?;
        let device = &mut driver.devices[driver.pools.get(pool)?.device];
        require(pool != device.default_pool)?;
        if device.pool == pool {
            device.pool = device.default_pool;
        }
        driver.pools.remove(pool).map(drop)
    }

    /// A pool holds nothing spare, and every device can reach it already.
    #[alias(cuMemPoolSetAccess)]
    fn cuMemPoolTrimTo(pool: Handle<Pool>) -> Result {
        driver()?.pools.get(pool).map(drop)
    }

    fn cuMemPoolGetAccess(flags: Out<u32>, pool: Handle<Pool>, location: In<Location>) -> Result {
        const READ_WRITE: u32 = 3;
        driver()?.pools.get(pool)?;
        flags.set(location.get()?.device()?.map_or(0, |_| READ_WRITE))
    }

    /// Graphs hold nothing spare either.
    fn cuDeviceGraphMemTrim(device: i32) -> Result {
        device::ordinal(device).map(drop)
    }

    fn cuMemPoolGetAttribute(handle: Handle<Pool>, attribute: u32, value: Out<u64>) -> Result {
        let driver = driver()?;
        let (pool, usage) = (driver.pools.get(handle)?, memory::usage(Account::Pool(handle.raw())));
        match attribute {
            1..RELEASE_THRESHOLD => value.cast().set(pool.policies[attribute as usize - 1]),
            RELEASE_THRESHOLD => value.set(pool.release_threshold),
            RESERVED | USED => value.set(usage.current),
            RESERVED_HIGH | USED_HIGH => value.set(usage.highest),
            _ => Err(Error::InvalidValue),
        }
    }

    fn cuMemPoolSetAttribute(handle: Handle<Pool>, attribute: u32, value: In<u64>) -> Result {
        let mut driver = driver()?;
        let pool = driver.pools.get_mut(handle)?;
        match attribute {
            1..RELEASE_THRESHOLD => pool.policies[attribute as usize - 1] = value.cast().get()?,
            RELEASE_THRESHOLD => pool.release_threshold = value.get()?,
            RESERVED_HIGH | USED_HIGH if value.get()? == 0 => memory::reset_highest(Account::Pool(handle.raw())),
            _ => return Err(Error::InvalidValue),
        }
        Ok(())
    }
);
