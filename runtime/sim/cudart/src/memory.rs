//! Allocations, copies and memsets, where the runtime's arguments are not the driver's.

use crate::{
    code::within,
    device::primary,
    driver::{ask, cu},
    entry::{Pointer, calls, plain},
    error::{self, Result},
    linked,
};

// `cudaMemcpyKind`
const TO_DEVICE: u32 = 1;
const TO_HOST: u32 = 2;
const ON_DEVICE: u32 = 3;
const BY_ADDRESS: u32 = 4;

// `CUmemorytype`
const HOST: u64 = 1;
const DEVICE: u64 = 2;
const UNIFIED: u64 = 4;

/// `cudaPitchedPtr`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Pitched {
    start: u64,
    pitch: u64,
    width: u64,
    height: u64,
}

/// `cudaExtent`: the width in bytes, the height and the depth.
#[repr(C)]
#[derive(Clone, Copy)]
struct Extent([u64; 3]);

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Side {
    array: u64,
    position: [u64; 3],
    memory: Pitched,
}

/// `cudaMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy3D {
    from: Side,
    to: Side,
    extent: Extent,
    kind: u32,
}

/// `cudaMemcpy3DPeerParms`.
#[repr(C)]
#[derive(Clone, Copy)]
struct PeerCopy3D {
    from: Side,
    from_device: i32,
    to: Side,
    to_device: i32,
    extent: Extent,
}

/// `cudaChannelFormatDesc`.
#[repr(C)]
struct ChannelFormat([i32; 5]);

/// The driver's types of the source and the target.
fn memory_types(kind: u32) -> Result<[u64; 2]> {
    Ok(match kind {
        0 => [HOST, HOST],
        TO_DEVICE => [HOST, DEVICE],
        TO_HOST => [DEVICE, HOST],
        ON_DEVICE => [DEVICE, DEVICE],
        BY_ADDRESS => [UNIFIED, UNIFIED],
        _ => return Err(error::INVALID_DIRECTION),
    })
}

impl Copy3D {
    pub fn line(to: u64, from: u64, len: u64, kind: u32) -> Self {
        let side = |start| Side { memory: Pitched { start, pitch: len, width: len, height: 1 }, ..Side::default() };
        Self { from: side(from), to: side(to), extent: Extent([len, 1, 1]), kind }
    }

    /// As a `CUDA_MEMCPY3D`.
    pub fn for_driver(self) -> Result<[u64; 25]> {
        self.between([0; 2])
    }

    /// As a `CUDA_MEMCPY3D_PEER`, with the contexts of the source and the target.
    fn between(self, contexts: [u64; 2]) -> Result<[u64; 25]> {
        const ARRAY: u64 = 3;
        let (types, mut words) = (memory_types(self.kind)?, [0; 25]);
        for (index, Side { array, position: [x, y, z], memory }) in [self.from, self.to].into_iter().enumerate() {
            let (kind, Pitched { start, pitch, height, .. }) = (if array == 0 { types[index] } else { ARRAY }, memory);
            words[11 * index..][..11].copy_from_slice(&[
                x,
                y,
                z,
                0,
                kind,
                start,
                start,
                array,
                contexts[index],
                pitch,
                height,
            ]);
        }
        words[22..].copy_from_slice(&self.extent.0);
        Ok(words)
    }
}

impl PeerCopy3D {
    fn for_driver(self) -> Result<[u64; 25]> {
        let Self { from, from_device, to, to_device, extent } = self;
        Copy3D { from, to, extent, kind: ON_DEVICE }.between([primary(from_device)?, primary(to_device)?])
    }
}

/// A `CUDA_MEMCPY2D`. Each side is a start and a pitch.
fn rows(
    [to, to_pitch]: [u64; 2],
    [from, from_pitch]: [u64; 2],
    width: u64,
    height: u64,
    kind: u32,
) -> Result<[u64; 16]> {
    let [from_type, to_type] = memory_types(kind)?;
    if width > to_pitch.min(from_pitch) {
        return Err(error::INVALID_PITCH);
    }
    Ok([0, 0, from_type, from, from, 0, from_pitch, 0, 0, to_type, to, to, 0, to_pitch, width, height])
}

/// Without a stream, the call is the one that has no `Async` in its name.
fn copy(to: u64, from: u64, len: u64, kind: u32, stream: Option<u64>) -> Result {
    memory_types(kind)?;
    let [plain, enqueued] = match kind {
        TO_DEVICE => [cu!(cuMemcpyHtoD_v2), cu!(cuMemcpyHtoDAsync_v2)],
        TO_HOST => [cu!(cuMemcpyDtoH_v2), cu!(cuMemcpyDtoHAsync_v2)],
        ON_DEVICE => [cu!(cuMemcpyDtoD_v2), cu!(cuMemcpyDtoDAsync_v2)],
        _ => [cu!(cuMemcpy), cu!(cuMemcpyAsync)],
    };
    stream.map_or_else(|| plain.call(&[to, from, len]), |stream| enqueued.call(&[to, from, len, stream]))
}

fn fill_layers(memory: Pitched, value: u32, Extent([width, height, depth]): Extent, stream: Option<u64>) -> Result {
    (0..depth).try_for_each(|layer| {
        let start = memory.start.wrapping_add(layer.wrapping_mul(memory.pitch).wrapping_mul(memory.height));
        match stream {
            None => cu!(cuMemsetD2D8_v2(start, memory.pitch, value & 0xff, width, height)),
            Some(stream) => cu!(cuMemsetD2D8Async(start, memory.pitch, value & 0xff, width, height, stream)),
        }
    })
}

fn allocate_rows(width: u64, height: u64) -> Result<Pitched> {
    let mut memory = Pitched { width, height, ..Pitched::default() };
    if width != 0 && height != 0 {
        cu!(cuMemAllocPitch_v2(&mut memory.start, &mut memory.pitch, width, height, 4))?;
    }
    Ok(memory)
}

/// Fills in a `cudaPointerAttributes`.
fn describe(attributes: Pointer<u32>, address: u64) -> Result {
    const NAMES: [u32; 5] = [2, 8, 9, 3, 4];
    const MANAGED: u32 = 3;
    let (mut kind, mut is_managed) = (0u32, 0u32);
    attributes.set(0)?;
    let field = |offset| crate::driver::Word::word(attributes.at::<u8>(offset));
    let mut places = [(&raw mut kind) as u64, (&raw mut is_managed) as u64, field(4), field(8), field(16)];
    cu!(cuPointerGetAttributes(NAMES.len(), &mut { NAMES }, &mut places, address))?;
    if linked::release() >= 13 {
        attributes.at(24).set([0u64; 8])?;
    }
    attributes.set(if is_managed != 0 { MANAGED } else { kind })
}

plain! {
    fn cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: i32) -> ChannelFormat {
        ChannelFormat([x, y, z, w, kind])
    }
}

calls! {
    cudaMalloc(address: Pointer<u64>, len: u64) => address.set(if len == 0 { 0 } else { ask!(cuMemAlloc_v2(len))? });
    cudaMallocManaged(address: Pointer<u64>, len: u64, flags: u32) =>
        address.set(if len == 0 { 0 } else { ask!(cuMemAllocManaged(len, flags))? });
    cudaMallocPitch(address: Pointer<u64>, pitch: Pointer<u64>, width: u64, height: u64) =>
        allocate_rows(width, height).and_then(|memory| address.set(memory.start).and(pitch.set(memory.pitch)));
    cudaMalloc3D(memory: Pointer<Pitched>, extent: Extent) => {
        let Extent([width, height, depth]) = extent;
        memory.set(Pitched { height, ..allocate_rows(width, height.saturating_mul(depth))? })
    };
    // Programs free a null pointer to start the runtime, which waits for nothing.
    cudaFree(address: u64) => if address == 0 { Ok(()) } else { cu!(cuMemFree_v2(address)) };
    cudaFreeHost(address: u64) => if address == 0 { Ok(()) } else { cu!(cuMemFreeHost(address)) };
    cudaPointerGetAttributes(attributes: Pointer<u32>, address: u64) => describe(attributes, address);

    cudaMemcpy + _ptds (to: u64, from: u64, len: u64, kind: u32) => copy(to, from, len, kind, None);
    cudaMemcpyAsync + _ptsz (to: u64, from: u64, len: u64, kind: u32, stream: u64) =>
        copy(to, from, len, kind, Some(stream));
    cudaMemcpyToSymbol + _ptds (symbol: u64, from: u64, len: u64, offset: u64, kind: u32) =>
        copy(within(symbol, offset, len)?, from, len, kind, None);
    cudaMemcpyToSymbolAsync + _ptsz (symbol: u64, from: u64, len: u64, offset: u64, kind: u32, stream: u64) =>
        copy(within(symbol, offset, len)?, from, len, kind, Some(stream));
    cudaMemcpyFromSymbol + _ptds (to: u64, symbol: u64, len: u64, offset: u64, kind: u32) =>
        copy(to, within(symbol, offset, len)?, len, kind, None);
    cudaMemcpyFromSymbolAsync + _ptsz (to: u64, symbol: u64, len: u64, offset: u64, kind: u32, stream: u64) =>
        copy(to, within(symbol, offset, len)?, len, kind, Some(stream));
    cudaMemcpyPeer(to: u64, to_device: i32, from: u64, from_device: i32, len: u64) =>
        cu!(cuMemcpyPeer(to, primary(to_device)?, from, primary(from_device)?, len));
    cudaMemcpyPeerAsync(to: u64, to_device: i32, from: u64, from_device: i32, len: u64, stream: u64) =>
        cu!(cuMemcpyPeerAsync(to, primary(to_device)?, from, primary(from_device)?, len, stream));
    cudaMemcpy2D + _ptds (to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: u32) =>
        cu!(cuMemcpy2DUnaligned_v2(&rows([to, to_pitch], [from, from_pitch], width, height, kind)?));
    cudaMemcpy2DAsync + _ptsz (
        to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: u32, stream: u64
    ) => cu!(cuMemcpy2DAsync_v2(&rows([to, to_pitch], [from, from_pitch], width, height, kind)?, stream));
    cudaMemcpy3D + _ptds (copy: Pointer<Copy3D>) => cu!(cuMemcpy3D_v2(&copy.get()?.for_driver()?));
    cudaMemcpy3DAsync + _ptsz (copy: Pointer<Copy3D>, stream: u64) =>
        cu!(cuMemcpy3DAsync_v2(&copy.get()?.for_driver()?, stream));
    cudaMemcpy3DPeer + _ptds (copy: Pointer<PeerCopy3D>) => cu!(cuMemcpy3DPeer(&copy.get()?.for_driver()?));
    cudaMemcpy3DPeerAsync + _ptsz (copy: Pointer<PeerCopy3D>, stream: u64) =>
        cu!(cuMemcpy3DPeerAsync(&copy.get()?.for_driver()?, stream));

    cudaMemset + _ptds (start: u64, value: u32, len: u64) => cu!(cuMemsetD8_v2(start, value & 0xff, len));
    cudaMemsetAsync + _ptsz (start: u64, value: u32, len: u64, stream: u64) =>
        cu!(cuMemsetD8Async(start, value & 0xff, len, stream));
    cudaMemset2D + _ptds (start: u64, pitch: u64, value: u32, width: u64, height: u64) =>
        fill_layers(Pitched { start, pitch, width, height }, value, Extent([width, height, 1]), None);
    cudaMemset2DAsync + _ptsz (start: u64, pitch: u64, value: u32, width: u64, height: u64, stream: u64) =>
        fill_layers(Pitched { start, pitch, width, height }, value, Extent([width, height, 1]), Some(stream));
    cudaMemset3D + _ptds (memory: Pitched, value: u32, extent: Extent) => fill_layers(memory, value, extent, None);
    cudaMemset3DAsync + _ptsz (memory: Pitched, value: u32, extent: Extent, stream: u64) =>
        fill_layers(memory, value, extent, Some(stream));
}
