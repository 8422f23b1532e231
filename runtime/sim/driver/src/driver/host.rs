//! Stream work that talks to the host: callbacks, and flags in memory.

use std::sync::atomic::{Ordering, fence};

use super::{StreamHandle, submit};
use crate::{
    error::{Error, Result, require},
    ffi::{In, api},
    memory::{self, raw},
    schedule::{self, Kind, Work},
};

type HostFunction = Option<extern "C" fn(data: usize)>;
type Callback = Option<extern "C" fn(stream: StreamHandle, status: u32, data: usize)>;

/// A `CUDA_HOST_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostNode {
    function: HostFunction,
    data: usize,
}

impl HostNode {
    pub fn work(self) -> Result<Work> {
        let function = self.function.ok_or(Error::InvalidValue)?;
        Ok(on_host(move || function(self.data)))
    }
}

/// A `CUstreamBatchMemOpParams`.
#[repr(C)]
#[derive(Clone, Copy)]
struct FlagOperation {
    kind: u32,
    address: u64,
    value: u64,
    flags: u32,
    rest: [u64; 2],
}

impl FlagOperation {
    fn enqueue(self, stream: StreamHandle) -> Result {
        let Self { kind, address, value, flags, .. } = self;
        match kind {
            1 => wait_value(stream, address, value as u32, flags),
            2 => write_value(stream, address, value as u32),
            4 => wait_value(stream, address, value, flags),
            5 => write_value(stream, address, value),
            // A flush and a barrier. No write is ever on its way.
            3 | 6 => Ok(()),
            _ => Err(Error::unsupported("cuStreamBatchMemOp", "only waits, writes and barriers are simulated")),
        }
    }
}

fn on_host(call: impl Fn() + Send + Sync + 'static) -> Work {
    let work = Work::new(Kind::Host, move || {
        call();
        Ok(())
    });
    work.interactive(true)
}

fn signal<T>(stream: StreamHandle, address: u64, action: impl Fn() + Send + Sync + 'static) -> Result {
    let size = size_of::<T>() as u64;
    require(address.is_multiple_of(size) && memory::check_range(address, size).is_ok())?;
    let work = Work::new(Kind::Signal, move || {
        action();
        Ok(())
    });
    submit(stream, work.interactive(true))
}

fn write_value<T: Copy + Send + Sync + 'static>(stream: StreamHandle, address: u64, value: T) -> Result {
    signal::<T>(stream, address, move || {
        fence(Ordering::Release);
        raw::store(address, value);
    })
}

fn wait_value<T: Copy + Into<u64>>(stream: StreamHandle, address: u64, value: T, flags: u32) -> Result {
    // With the values in the top bits, one comparison serves both widths.
    let shift = 64 - 8 * size_of::<T>();
    let value = value.into() << shift;
    let reached = move |seen: u64| match flags & 3 {
        0 => seen.wrapping_sub(value) as i64 >= 0,
        1 => seen == value,
        2 => seen & value != 0,
        _ => !(seen | value) >> shift != 0,
    };
    signal::<T>(stream, address, move || {
        while !reached(raw::load::<T>(address).into() << shift) {
            schedule::pause();
        }
        fence(Ordering::Acquire);
    })
}

api!(
    #[alias(cuLaunchHostFunc_v2)]
    #[per_thread("_ptsz")]
    fn cuLaunchHostFunc(stream: StreamHandle, function: HostFunction, data: usize) -> Result {
        submit(stream, HostNode { function, data }.work()?)
    }

    #[per_thread("_ptsz")]
    fn cuStreamAddCallback(stream: StreamHandle, callback: Callback, data: usize, flags: u32) -> Result {
        let callback = callback.filter(|_| flags == 0).ok_or(Error::InvalidValue)?;
        submit(stream, on_host(move || callback(stream, 0, data)))
    }

    #[alias(cuStreamWriteValue32)]
    #[per_thread("_ptsz")]
    fn cuStreamWriteValue32_v2(stream: StreamHandle, address: u64, value: u32) -> Result {
        write_value(stream, address, value)
    }

    #[alias(cuStreamWriteValue64)]
    #[per_thread("_ptsz")]
    fn cuStreamWriteValue64_v2(stream: StreamHandle, address: u64, value: u64) -> Result {
        write_value(stream, address, value)
    }

    #[alias(cuStreamWaitValue32)]
    #[per_thread("_ptsz")]
    fn cuStreamWaitValue32_v2(stream: StreamHandle, address: u64, value: u32, flags: u32) -> Result {
        wait_value(stream, address, value, flags)
    }

    #[alias(cuStreamWaitValue64)]
    #[per_thread("_ptsz")]
    fn cuStreamWaitValue64_v2(stream: StreamHandle, address: u64, value: u64, flags: u32) -> Result {
        wait_value(stream, address, value, flags)
    }

    #[alias(cuStreamBatchMemOp)]
    #[per_thread("_ptsz")]
    fn cuStreamBatchMemOp_v2(stream: StreamHandle, count: u32, operations: In<FlagOperation>) -> Result {
        operations.items(count as usize)?.into_iter().try_for_each(|operation| operation.enqueue(stream))
    }
);
