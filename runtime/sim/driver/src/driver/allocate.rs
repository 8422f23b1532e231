//! Device, managed, pinned and registered memory. Stream-ordered memory is in [`super::pool`].

use super::{StreamHandle, attributes::PITCH_ALIGNMENT, context, current_owner, device, enqueuing, submit};
use crate::{
    OPTIONS,
    error::{Error, Result, require},
    ffi::{Out, api},
    handle::Handle,
    memory::{self, Account, Space},
    schedule::{Kind, Work},
};

const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
const ATTACH_SINGLE: u32 = 4;

/// A `CUmemLocation`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Location {
    kind: u32,
    id: i32,
}

impl Location {
    /// `None` for the host.
    pub fn device(self) -> Result<Option<usize>> {
        match self.kind {
            1 => device::ordinal(self.id).map(Some),
            2..=4 => Ok(None),
            _ => Err(Error::InvalidValue),
        }
    }
}

fn allocate(address: Out<u64>, len: u64, space: Space, flags: u32) -> Result {
    let owner = current_owner()?;
    address.set(0)?;
    if len == 0 { Ok(()) } else { address.set(memory::allocate(len, space, owner, flags)?) }
}

/// A GPU's frees wait for the device, unless the block is a pool's. CUDA does not promise that, so `--strict` does without.
fn free_and_wait(address: u64, accepts: fn(Space) -> bool) -> Result {
    let waits = !OPTIONS.strict && memory::find(address).is_some_and(|found| !matches!(found.space, Space::Pool(_)));
    free(address, accepts).map(|()| {
        if waits {
            context::drain_current()
        }
    })
}

/// The block stays intact until the work enqueued so far has run.
pub(super) fn free(address: u64, accepts: fn(Space) -> bool) -> Result {
    if address == 0 {
        return Ok(());
    }
    enqueuing(|driver| {
        let owner = Handle::from_raw(memory::find_live(address)?.owner.context);
        let context = if driver.context(owner).is_ok() { owner } else { driver.current()? };
        let allocation = memory::disown(address, accepts)?;
        let work = Work::new(Kind::Free, move || {
            memory::release(&allocation);
            Ok(())
        });
        driver.enqueue_behind_all(context, work.holding(allocation.len)).map(drop)
    })
}

fn check_managed(address: u64, len: u64) -> Result {
    let found = memory::find_live(address)?;
    require(found.space == Space::Managed && found.holds(address, len))
}

api!(
    fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) -> Result {
        free.offer(
            *memory::CAPACITY - memory::usage(Account::Device(current_owner()?.device)).current.min(*memory::CAPACITY),
        );
        total.offer(*memory::CAPACITY);
        Ok(())
    }

    fn cuMemAlloc_v2(address: Out<u64>, len: u64) -> Result {
        require(len != 0)?;
        allocate(address, len, Space::Device, 0)
    }

    fn cuMemAllocPitch_v2(address: Out<u64>, pitch: Out<u64>, width: u64, height: u64, element: u32) -> Result {
        require(matches!(element, 4 | 8 | 16))?;
        let row = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Error::OutOfMemory)?;
        pitch.set(row)?;
        cuMemAlloc_v2(address, row.saturating_mul(height))
    }

    fn cuMemAllocManaged(address: Out<u64>, len: u64, flags: u32) -> Result {
        require(len != 0 && matches!(flags, ATTACH_GLOBAL | ATTACH_HOST))?;
        allocate(address, len, Space::Managed, flags)
    }

    fn cuMemFree_v2(address: u64) -> Result {
        free_and_wait(address, |space| matches!(space, Space::Device | Space::Pool(_) | Space::Managed))
    }

    fn cuMemAllocHost_v2(address: Out<u64>, len: u64) -> Result {
        cuMemHostAlloc(address, len, 0)
    }

    fn cuMemHostAlloc(address: Out<u64>, len: u64, flags: u32) -> Result {
        require(flags <= 7)?;
        allocate(address, len, Space::Pinned, flags)
    }

    fn cuMemFreeHost(address: u64) -> Result {
        free_and_wait(address, |space| space == Space::Pinned)
    }

    fn cuMemHostRegister_v2(address: u64, len: u64, flags: u32) -> Result {
        require(flags <= 15)?;
        memory::register(address, len, current_owner()?, flags)
    }

    /// The program may unmap the memory next, so earlier work must run now.
    fn cuMemHostUnregister(address: u64) -> Result {
        let found =
            memory::find(address).filter(|found| found.space == Space::Registered).ok_or(Error::NotRegistered)?;
        require(found.start == address)?;
        context::drain(Handle::from_raw(found.owner.context));
        context::drain_current();
        memory::free(address)
    }

    fn cuMemAdvise(address: u64, len: u64, advice: u32) -> Result {
        require((1..=6).contains(&advice))?;
        check_managed(address, len)
    }

    fn cuMemAdvise_v2(address: u64, len: u64, advice: u32, _location: Location) -> Result {
        cuMemAdvise(address, len, advice)
    }

    /// Managed memory has one home here, so a prefetch is only a point in the stream.
    #[per_thread("_ptsz")]
    fn cuMemPrefetchAsync(address: u64, len: u64, _device: i32, stream: StreamHandle) -> Result {
        check_managed(address, len)?;
        submit(stream, Work::NOTHING)
    }

    #[per_thread("_ptsz")]
    fn cuMemPrefetchAsync_v2(address: u64, len: u64, location: Location, flags: u32, stream: StreamHandle) -> Result {
        require(flags == 0)?;
        location.device()?;
        cuMemPrefetchAsync(address, len, 0, stream)
    }

    #[per_thread("_ptsz")]
    fn cuStreamAttachMemAsync(stream: StreamHandle, address: u64, len: u64, flags: u32) -> Result {
        require(matches!(flags, ATTACH_GLOBAL | ATTACH_HOST | ATTACH_SINGLE))?;
        cuMemPrefetchAsync(address, len, 0, stream)
    }
);
