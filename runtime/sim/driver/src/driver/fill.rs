//! Memsets.

use super::{
    StreamHandle, context, submit, submit_and_wait,
    transfer::{CopyExtent, Side},
};
use crate::{
    error::{Result, require},
    ffi::api,
    memory::{self, raw},
    schedule::{Kind, Work},
};

/// A `CUDA_MEMSET_NODE_PARAMS`, which can describe any memset.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FillNode {
    start: u64,
    pitch: u64,
    value: u32,
    element: u32,
    /// In elements.
    width: u64,
    height: u64,
}

impl FillNode {
    fn new<T: Into<u32>>(start: u64, pitch: u64, value: T, width: u64, height: u64) -> Self {
        Self { start, pitch, value: value.into(), element: size_of::<T>() as u32, width, height }
    }

    pub fn work(self) -> Result<Work> {
        let Self { start, pitch, value, element, width, height } = self;
        require(matches!(element, 1 | 2 | 4) && start.is_multiple_of(element.into()))?;
        if width == 0 || height == 0 {
            return Ok(Work::NOTHING);
        }
        let extent = CopyExtent { width: width.saturating_mul(element.into()), height, depth: 1 };
        let side = Side { pitch, ..Side::device(start) };
        side.locate(extent)?;
        let work = Work::new(Kind::Fill, move || {
            side.rows(extent).for_each(|row| raw::fill(row, &value.to_le_bytes()[..element as usize], extent.width));
            Ok(())
        });
        Ok(work.touching(move || side.written(extent)))
    }

    /// A call without `Async` in its name. It blocks only if the host could see the difference.
    fn run(self) -> Result {
        let blocks =
            memory::find(self.start).is_some_and(|found| found.space.is_host_accessible() || found.sync_memops);
        if blocks || context::synchronizes_memory_operations() {
            submit_and_wait(StreamHandle::NULL, self.work()?)
        } else {
            self.enqueue(StreamHandle::NULL)
        }
    }

    fn enqueue(self, stream: StreamHandle) -> Result {
        submit(stream, self.work()?)
    }
}

macro_rules! memsets {
    ($($element:ty: $line:ident $line_async:ident $rows:ident $rows_async:ident;)*) => {
        api!($(
            #[per_thread("_ptds")]
            fn $line(start: u64, value: $element, width: u64) -> Result {
                FillNode::new(start, 0, value, width, 1).run()
            }

            #[per_thread("_ptsz")]
            fn $line_async(start: u64, value: $element, width: u64, stream: StreamHandle) -> Result {
                FillNode::new(start, 0, value, width, 1).enqueue(stream)
            }

            #[per_thread("_ptds")]
            fn $rows(start: u64, pitch: u64, value: $element, width: u64, height: u64) -> Result {
                FillNode::new(start, pitch, value, width, height).run()
            }

            #[per_thread("_ptsz")]
            fn $rows_async(
                start: u64, pitch: u64, value: $element, width: u64, height: u64, stream: StreamHandle,
            ) -> Result {
                FillNode::new(start, pitch, value, width, height).enqueue(stream)
            }
        )*);
    };
}

memsets! {
    u8: cuMemsetD8_v2 cuMemsetD8Async cuMemsetD2D8_v2 cuMemsetD2D8Async;
    u16: cuMemsetD16_v2 cuMemsetD16Async cuMemsetD2D16_v2 cuMemsetD2D16Async;
    u32: cuMemsetD32_v2 cuMemsetD32Async cuMemsetD2D32_v2 cuMemsetD2D32Async;
}
