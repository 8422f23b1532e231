//! The entry points for copies.

use super::{
    StreamHandle,
    context::Context,
    driver, enqueuing,
    stream::Role,
    transfer::{CopyExtent, MemoryCopy, Side},
};
use crate::{
    error::{Error, Result, require},
    ffi::{In, Out, api},
    handle::Handle,
    schedule::{Tickets, Work},
};

/// How the structures below name one side's memory.
#[repr(C)]
#[derive(Clone, Copy)]
struct Memory {
    kind: u32,
    host: u64,
    device: u64,
    array: usize,
}

impl Memory {
    fn side(self, offset: u64, pitch: u64, layer: u64) -> Result<Side> {
        let side = match self.kind {
            1 => Side::anywhere(self.host),
            2 => Side::device(self.device),
            3 => return Err(Error::unsupported("a copy with a CUDA array", "arrays are not simulated")),
            4 => Side::anywhere(self.device),
            _ => return Err(Error::InvalidValue),
        };
        Ok(Side { start: side.start.saturating_add(offset), pitch, layer, ..side })
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Side2D {
    x: u64,
    y: u64,
    memory: Memory,
    pitch: u64,
}

/// A `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Copy2D {
    from: Side2D,
    to: Side2D,
    width: u64,
    height: u64,
}

impl Copy2D {
    fn transfer(self) -> Result<MemoryCopy> {
        let side = |Side2D { x, y, memory, pitch }| memory.side(y.saturating_mul(pitch).saturating_add(x), pitch, 0);
        let extent = CopyExtent { width: self.width, height: self.height, depth: 1 };
        Ok(MemoryCopy { to: side(self.to)?, from: side(self.from)?, extent })
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Side3D {
    x: u64,
    y: u64,
    z: u64,
    level: u64,
    memory: Memory,
    context: usize,
    pitch: u64,
    height: u64,
}

/// A `CUDA_MEMCPY3D` or a `CUDA_MEMCPY3D_PEER`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy3D {
    from: Side3D,
    to: Side3D,
    width: u64,
    height: u64,
    depth: u64,
}

impl Copy3D {
    pub fn transfer(self) -> Result<MemoryCopy> {
        let side = |Side3D { x, y, z, memory, pitch, height, .. }| {
            // Zero stands for rows or layers that follow each other without a gap.
            let pitch = if pitch == 0 { self.width } else { pitch };
            let height = if height == 0 { self.height } else { height };
            require(self.depth <= 1 || height >= self.height)?;
            let row = z.saturating_mul(height).saturating_add(y);
            memory.side(row.saturating_mul(pitch).saturating_add(x), pitch, height.saturating_mul(pitch))
        };
        let extent = CopyExtent { width: self.width, height: self.height, depth: self.depth };
        Ok(MemoryCopy { to: side(self.to)?, from: side(self.from)?, extent })
    }
}

api!(
    #[per_thread("_ptds")]
    fn cuMemcpy(to: u64, from: u64, len: u64) -> Result {
        MemoryCopy::line(Side::anywhere(to), Side::anywhere(from), len).run()
    }

    #[per_thread("_ptsz")]
    fn cuMemcpyAsync(to: u64, from: u64, len: u64, stream: StreamHandle) -> Result {
        MemoryCopy::line(Side::anywhere(to), Side::anywhere(from), len).enqueue(stream)
    }

    #[per_thread("_ptds")]
    fn cuMemcpyHtoD_v2(to: u64, from: u64, len: u64) -> Result {
        MemoryCopy::line(Side::device(to), Side::anywhere(from), len).run()
    }

    #[per_thread("_ptsz")]
    fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, len: u64, stream: StreamHandle) -> Result {
        MemoryCopy::line(Side::device(to), Side::anywhere(from), len).enqueue(stream)
    }

    #[per_thread("_ptds")]
    fn cuMemcpyDtoH_v2(to: u64, from: u64, len: u64) -> Result {
        MemoryCopy::line(Side::anywhere(to), Side::device(from), len).run()
    }

    #[per_thread("_ptsz")]
    fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, len: u64, stream: StreamHandle) -> Result {
        MemoryCopy::line(Side::anywhere(to), Side::device(from), len).enqueue(stream)
    }

    #[per_thread("_ptds")]
    fn cuMemcpyDtoD_v2(to: u64, from: u64, len: u64) -> Result {
        MemoryCopy::line(Side::device(to), Side::device(from), len).run()
    }

    #[per_thread("_ptsz")]
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: u64, stream: StreamHandle) -> Result {
        MemoryCopy::line(Side::device(to), Side::device(from), len).enqueue(stream)
    }

    #[per_thread("_ptds")]
    fn cuMemcpyPeer(
        to: u64,
        to_context: Handle<Context>,
        from: u64,
        from_context: Handle<Context>,
        len: u64,
    ) -> Result {
        let transfer = MemoryCopy::line(Side::device(to), Side::device(from), len);
        submit_between([to_context, from_context], if len == 0 { Work::NOTHING } else { transfer.node()? })
    }

    #[per_thread("_ptsz")]
    fn cuMemcpyPeerAsync(
        to: u64,
        to_context: Handle<Context>,
        from: u64,
        from_context: Handle<Context>,
        len: u64,
        stream: StreamHandle,
    ) -> Result {
        // On the null stream it counts as a peer copy without a stream. cudarc's copies between devices rely on that.
        if stream == Handle::NULL && driver()?.stream(stream)?.role == Role::Legacy {
            return cuMemcpyPeer(to, to_context, from, from_context, len);
        }
        cuMemcpyDtoDAsync_v2(to, from, len, stream)
    }

    #[per_thread("_ptds")]
    fn cuMemcpy2D_v2(copy: In<Copy2D>) -> Result {
        copy.get()?.transfer()?.run()
    }

    #[per_thread("_ptds")]
    fn cuMemcpy2DUnaligned_v2(copy: In<Copy2D>) -> Result {
        cuMemcpy2D_v2(copy)
    }

    #[per_thread("_ptsz")]
    fn cuMemcpy2DAsync_v2(copy: In<Copy2D>, stream: StreamHandle) -> Result {
        copy.get()?.transfer()?.enqueue(stream)
    }

    #[per_thread("_ptds")]
    fn cuMemcpy3D_v2(copy: In<Copy3D>) -> Result {
        copy.get()?.transfer()?.run()
    }

    #[per_thread("_ptsz")]
    fn cuMemcpy3DAsync_v2(copy: In<Copy3D>, stream: StreamHandle) -> Result {
        copy.get()?.transfer()?.enqueue(stream)
    }

    #[per_thread("_ptds")]
    fn cuMemcpy3DPeer(copy: In<Copy3D>) -> Result {
        let copy = copy.get()?;
        submit_between([copy.to.context, copy.from.context].map(Handle::from_raw), copy.transfer()?.node()?)
    }

    #[per_thread("_ptsz")]
    fn cuMemcpy3DPeerAsync(copy: In<Copy3D>, stream: StreamHandle) -> Result {
        cuMemcpy3DAsync_v2(copy, stream)
    }

    /// Each source is read in the stream's order or, where it is pageable, during the call. That fits every attribute.
    #[per_thread("_ptsz")]
    fn cuMemcpyBatchAsync_v2(
        to: In<u64>,
        from: In<u64>,
        lens: In<u64>,
        count: usize,
        _attributes: usize,
        _attribute_indices: usize,
        _attribute_count: usize,
        stream: StreamHandle,
    ) -> Result {
        (0..count).try_for_each(|index| cuMemcpyAsync(to.at(index)?, from.at(index)?, lens.at(index)?, stream))
    }

    #[per_thread("_ptsz")]
    fn cuMemcpyBatchAsync(
        to: In<u64>,
        from: In<u64>,
        lens: In<u64>,
        count: usize,
        _attributes: usize,
        _attribute_indices: usize,
        _attribute_count: usize,
        failed: Out<usize>,
        stream: StreamHandle,
    ) -> Result {
        failed.offer(usize::MAX);
        cuMemcpyBatchAsync_v2(to, from, lens, count, 0, 0, 0, stream)
    }
);

/// A peer copy without a stream follows all work of both sides and of the caller, and precedes all their later work.
fn submit_between([to, from]: [Handle<Context>; 2], work: Work) -> Result {
    enqueuing(|driver| {
        let (stream, contexts) = (driver.usable(StreamHandle::NULL)?, [to, from, driver.current()?]);
        let mut earlier = Tickets::new();
        for context in contexts {
            earlier.extend(driver.context(context)?.all_work());
        }
        let ticket = driver.enqueue(stream, work, &earlier)?;
        contexts
            .into_iter()
            .try_for_each(|context| driver.contexts.get_mut(context).map(|found| found.gate(ticket.clone())))
    })
}
