//! One copy of up to three dimensions, and when it blocks the host.

use super::{StreamHandle, context, driver, submit, submit_and_wait, synchronize};
use crate::{
    error::{Error, Result, require},
    memory::{self, Allocation, Space, raw, unwritten},
    schedule::{Footprint, Kind, Work},
};

/// A larger upload from pageable memory waits for its stream, as on a GPU, in place of being staged.
const MAX_STAGED_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub struct CopyExtent {
    /// In bytes.
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

impl CopyExtent {
    pub fn line(width: u64) -> Self {
        Self { width, height: 1, depth: 1 }
    }

    fn bytes(self) -> u64 {
        self.width.saturating_mul(self.height).saturating_mul(self.depth)
    }
}

/// The source or the target.
#[derive(Clone, Copy)]
pub struct Side {
    pub start: u64,
    /// The bytes from one row to the next, and from one layer to the next.
    pub pitch: u64,
    pub layer: u64,
    /// The call names it as device memory, so it cannot be pageable.
    pub on_device: bool,
}

impl Side {
    pub fn anywhere(start: u64) -> Self {
        Self { start, pitch: 0, layer: 0, on_device: false }
    }

    pub fn device(start: u64) -> Self {
        Self { on_device: true, ..Self::anywhere(start) }
    }

    pub fn rows(self, extent: CopyExtent) -> impl Iterator<Item = u64> {
        (0..extent.depth)
            .flat_map(move |z| (0..extent.height).map(move |y| self.start + z * self.layer + y * self.pitch))
    }

    pub fn written(self, extent: CopyExtent) -> Footprint {
        Footprint::default().with(true, self.rows(extent), extent.width)
    }

    /// Checks the side against its allocation, which pageable memory does not have. `extent` is not empty.
    pub fn locate(self, extent: CopyExtent) -> Result<Option<Allocation>> {
        require(self.start != 0 && (extent.height == 1 || self.pitch >= extent.width))?;
        let layers = (extent.depth - 1).saturating_mul(self.layer);
        let span = (extent.height - 1).saturating_mul(self.pitch).saturating_add(layers).saturating_add(extent.width);
        match memory::find(self.start) {
            // A pool keeps what was freed mapped, so a stale pointer into it goes unnoticed.
            Some(found) if found.freed && !matches!(found.space, Space::Pool(_)) => Err(Error::InvalidValue),
            Some(found) => require(found.holds(self.start, span)).map(|()| Some(found)),
            None => require(!self.on_device && self.start.checked_add(span).is_some()).map(|()| None),
        }
    }
}

#[derive(Clone, Copy)]
pub struct MemoryCopy {
    pub to: Side,
    pub from: Side,
    pub extent: CopyExtent,
}

impl MemoryCopy {
    pub fn line(to: Side, from: Side, len: u64) -> Self {
        Self { to, from, extent: CopyExtent::line(len) }
    }

    /// As a graph's node, which reads its source whenever it runs.
    pub fn node(self) -> Result<Work> {
        require(self.extent.bytes() != 0)?;
        self.locate().map(|_| self.direct())
    }

    /// A call without `Async` in its name.
    pub fn run(self) -> Result {
        self.start(StreamHandle::NULL, true)
    }

    pub fn enqueue(self, stream: StreamHandle) -> Result {
        self.start(stream, false)
    }

    fn start(self, stream: StreamHandle, synchronous: bool) -> Result {
        let capturing = driver().and_then(|mut driver| Ok(driver.stream(stream)?.capturing.is_some()))?;
        if self.extent.bytes() == 0 {
            return Ok(());
        }
        let (to, from) = self.locate()?;
        if capturing && !synchronous {
            return submit(stream, self.direct());
        }
        let on_host = |side: Option<Allocation>| side.is_none_or(|found| found.space.is_host());
        let must_end =
            |side: Option<Allocation>| side.is_some_and(|found| found.space.is_host_accessible() || found.sync_memops);
        let blocks = to.is_none()
            || on_host(to) && on_host(from)
            || synchronous && (must_end(to) || must_end(from) || context::synchronizes_memory_operations())
            || from.is_none() && self.extent.bytes() > MAX_STAGED_BYTES;
        if blocks {
            submit_and_wait(stream, self.direct())
        } else if from.is_some() {
            submit(stream, self.direct())
        } else {
            if synchronous {
                synchronize(stream)?;
            }
            submit(stream, self.staged())
        }
    }

    fn locate(self) -> Result<(Option<Allocation>, Option<Allocation>)> {
        Ok((self.to.locate(self.extent)?, self.from.locate(self.extent)?))
    }

    fn direct(self) -> Work {
        let Self { to, from, extent } = self;
        let work = Work::new(Kind::Copy, move || {
            let is_download = memory::find(to.start).is_none_or(|found| found.space.is_host_accessible());
            for (to, from) in to.rows(extent).zip(from.rows(extent)) {
                raw::copy(to, from, extent.width);
                if is_download {
                    unwritten::reveal(to, from, extent.width);
                }
            }
            Ok(())
        });
        work.touching(move || to.written(extent).with(false, from.rows(extent), extent.width))
    }

    /// Reads the source now, since the program may change it as soon as the call returns.
    fn staged(self) -> Work {
        let Self { to, from, extent } = self;
        let mut bytes = Vec::with_capacity(extent.bytes() as usize);
        from.rows(extent).for_each(|row| raw::append(&mut bytes, row, extent.width));
        let work = Work::new(Kind::Copy, move || {
            to.rows(extent).zip(bytes.chunks(extent.width as usize)).for_each(|(to, row)| raw::write(to, row));
            Ok(())
        });
        work.holding(extent.bytes()).touching(move || to.written(extent))
    }
}
