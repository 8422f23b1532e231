//! Copies and memsets, and which of them make the host wait.

use inflight_order::{Access, Context, Memory, Mode, Span};
use smallvec::SmallVec;

use super::{Entry, SUCCESS, hooks, is_strict, provoke};
use crate::{
    state::{self, Action, Queue, State},
    table::{Word, symbol},
};

/// `CUmemorytype`.
const HOST: u32 = 1;
const DEVICE: u32 = 2;
const ARRAY: u32 = 3;
const UNIFIED: u32 = 4;

const ATTRIBUTE_MEMORY_TYPE: Word = Word(2);
/// `CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL`.
const READ_DURING_CALL: u32 = 2;

/// The stream of a call that has none: the default stream, on which the host may wait.
const SYNC: Option<Word> = None;

hooks! { |entry|
    "cuMemcpy" + "_ptds" (to, from, size) => copy(entry, SYNC, line(UNIFIED, to, size), line(UNIFIED, from, size));
    "cuMemcpyHtoD_v2" + "_ptds" (to, from, size) => copy(entry, SYNC, line(DEVICE, to, size), line(HOST, from, size));
    "cuMemcpyDtoH_v2" + "_ptds" (to, from, size) => copy(entry, SYNC, line(HOST, to, size), line(DEVICE, from, size));
    "cuMemcpyDtoD_v2" + "_ptds" (to, from, size) => copy(entry, SYNC, line(DEVICE, to, size), line(DEVICE, from, size));
    "cuMemcpyHtoA_v2" + "_ptds" (_to, _at, from, size) => copy(entry, SYNC, End::array(), line(HOST, from, size));
    "cuMemcpyAtoH_v2" + "_ptds" (to, _from, _at, size) => copy(entry, SYNC, line(HOST, to, size), End::array());
    "cuMemcpyDtoA_v2" + "_ptds" (_to, _at, from, size) => copy(entry, SYNC, End::array(), line(DEVICE, from, size));
    "cuMemcpyAtoD_v2" + "_ptds" (to, _from, _at, size) => copy(entry, SYNC, line(DEVICE, to, size), End::array());
    "cuMemcpyAtoA_v2" + "_ptds" (_to, _at, _from, _offset, _size) => copy(entry, SYNC, End::array(), End::array());
    "cuMemcpy2D_v2" + "_ptds" (params) => copy_2d(entry, SYNC, params);
    "cuMemcpy2DUnaligned_v2" + "_ptds" (params) => copy_2d(entry, SYNC, params);
    "cuMemcpy3D_v2" + "_ptds" (params) => copy_3d(entry, SYNC, params);
    "cuMemcpyPeer" + "_ptds" (to, to_context, from, from_context, size) =>
        between(entry, [to_context, from_context], || copy(entry, SYNC, line(DEVICE, to, size), line(DEVICE, from, size)));
    "cuMemcpy3DPeer" + "_ptds" (params) => entry.read::<Copy3d>(params).and_then(|Copy3d { to, from, .. }| {
        between(entry, [to.context, from.context], || copy_3d(entry, SYNC, params))
    });

    "cuMemcpyAsync" + "_ptsz" (to, from, size, stream) =>
        copy(entry, Some(stream), line(UNIFIED, to, size), line(UNIFIED, from, size));
    "cuMemcpyWithAttributesAsync" + "_ptsz" (to, from, size, _attributes, stream) =>
        copy(entry, Some(stream), line(UNIFIED, to, size), line(UNIFIED, from, size));
    "cuMemcpyHtoDAsync_v2" + "_ptsz" (to, from, size, stream) =>
        copy(entry, Some(stream), line(DEVICE, to, size), line(HOST, from, size));
    "cuMemcpyDtoHAsync_v2" + "_ptsz" (to, from, size, stream) =>
        copy(entry, Some(stream), line(HOST, to, size), line(DEVICE, from, size));
    "cuMemcpyDtoDAsync_v2" + "_ptsz" (to, from, size, stream) =>
        copy(entry, Some(stream), line(DEVICE, to, size), line(DEVICE, from, size));
    "cuMemcpyPeerAsync" + "_ptsz" (to, to_context, from, from_context, size, stream) => {
        let copy = || copy(entry, Some(stream), line(DEVICE, to, size), line(DEVICE, from, size));
        // On the null stream it counts as a peer copy without a stream. cudarc's copies between devices rely on that.
        let is_implicit = stream == Word::NULL && !entry.name().ends_with("_ptsz");
        if is_implicit { between(entry, [to_context, from_context], copy) } else { copy() }
    };
    "cuMemcpyHtoAAsync_v2" + "_ptsz" (_to, _at, from, size, stream) =>
        copy(entry, Some(stream), End::array(), line(HOST, from, size));
    "cuMemcpyAtoHAsync_v2" + "_ptsz" (to, _from, _at, size, stream) =>
        copy(entry, Some(stream), line(HOST, to, size), End::array());
    "cuMemcpy2DAsync_v2" + "_ptsz" (params, stream) => copy_2d(entry, Some(stream), params);
    "cuMemcpy3DAsync_v2" + "_ptsz" (params, stream) => copy_3d(entry, Some(stream), params);
    "cuMemcpy3DPeerAsync" + "_ptsz" (params, stream) => copy_3d(entry, Some(stream), params);
    "cuMemcpyBatchAsync" + "_ptsz" (_to, _from, _sizes, _count, _attributes, _firsts, _kinds, _failed, stream) =>
        batch(entry, stream);
    "cuMemcpyBatchAsync_v2" + "_ptsz" (_to, _from, _sizes, _count, _attributes, _firsts, _kinds, stream) => batch(entry, stream);
}

macro_rules! memsets {
    ($($bytes:literal: $line:literal $line_async:literal $rows:literal $rows_async:literal;)*) => {
        hooks! { |entry| $(
            $line + "_ptds" (to, _value, count) => set(entry, SYNC, Span::new(to.0, count.0.saturating_mul($bytes)));
            $line_async + "_ptsz" (to, _value, count, stream) =>
                set(entry, Some(stream), Span::new(to.0, count.0.saturating_mul($bytes)));
            $rows + "_ptds" (to, pitch, _value, width, height) =>
                set(entry, SYNC, Span::strided(to.0, width.0.saturating_mul($bytes), pitch.0, height.0));
            $rows_async + "_ptsz" (to, pitch, _value, width, height, stream) =>
                set(entry, Some(stream), Span::strided(to.0, width.0.saturating_mul($bytes), pitch.0, height.0));
        )*}
    };
}

memsets! {
    1: "cuMemsetD8_v2" "cuMemsetD8Async" "cuMemsetD2D8_v2" "cuMemsetD2D8Async";
    2: "cuMemsetD16_v2" "cuMemsetD16Async" "cuMemsetD2D16_v2" "cuMemsetD2D16Async";
    4: "cuMemsetD32_v2" "cuMemsetD32Async" "cuMemsetD2D32_v2" "cuMemsetD2D32Async";
}

/// A copy's source or destination.
struct End {
    /// The memory type that the call declares.
    declared: u32,
    spans: SmallVec<[Span; 1]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Residence {
    Device,
    /// Pinned or managed memory, which the host and the device both reach.
    Shared,
    Pageable,
}

fn line(declared: u32, address: Word, size: Word) -> End {
    End { declared, spans: [Span::new(address.0, size.0)].into() }
}

impl End {
    /// An array has no address, so its bytes are not followed.
    fn array() -> Self {
        Self { declared: DEVICE, spans: SmallVec::new() }
    }

    fn residence(&self) -> Residence {
        let Some(address) = self.spans.first().map(|span| span.start()) else { return Residence::Device };
        match state::with(|state| state.order.block(address).map(|block| block.memory)).flatten() {
            Some(Memory::Device) => Residence::Device,
            Some(_) => Residence::Shared,
            None if self.declared == DEVICE || self.declared == UNIFIED && is_on_device(address) => Residence::Device,
            None => Residence::Pageable,
        }
    }

    fn accesses(&self, mode: Mode) -> impl Iterator<Item = Access> {
        self.spans.iter().map(move |&span| Access::new(mode, span))
    }
}

/// For memory that the program did not get from a hooked call, such as a module's variable.
fn is_on_device(address: u64) -> bool {
    let mut kind = 0;
    // SAFETY: the attribute is an integer.
    unsafe { symbol!("cuPointerGetAttribute").call(&[Word::out(&mut kind), ATTRIBUTE_MEMORY_TYPE, Word(address)]) };
    kind == DEVICE
}

/// What the host has waited for when a call returns.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Waits {
    Nothing,
    /// The stream's earlier work, but not the copy itself.
    Earlier,
    All,
}

fn waits(is_sync: bool, to: Residence, from: Residence, is_strict: bool) -> Waits {
    use Residence::{Device, Pageable};
    match (is_sync, to, from) {
        (_, Device, Device) => Waits::Nothing,
        (true, Device, Pageable) => Waits::Earlier,
        (true, ..) => Waits::All,
        // Seen at every size, but since CUDA 12.2 only said to be possible.
        (false, Pageable, Device) if !is_strict => Waits::All,
        (false, Device, _) | (false, _, Device) => Waits::Nothing,
        (false, Pageable, _) | (false, _, Pageable) if !is_strict => Waits::All,
        (false, ..) => Waits::Nothing,
    }
}

fn copy(entry: &Entry, stream: Option<Word>, to: End, from: End) -> Option<()> {
    let (_, queue) = entry.on(stream.unwrap_or_default())?;
    let is_captured = state::with(|state| state.graphs.frontier(queue).is_some())?;
    let source = from.residence();
    let waits = if is_captured { Waits::Nothing } else { waits(stream.is_none(), to.residence(), source, is_strict()) };
    let mut accesses: Vec<_> = to.accesses(Mode::Write).collect();
    let reads: SmallVec<[_; 1]> = from.accesses(Mode::Read).collect();
    // The driver stages pageable memory during the call.
    if source == Residence::Pageable && !is_captured && waits != Waits::All {
        entry.call()?.host(&reads);
    } else {
        accesses.extend(reads);
    }
    run(entry, queue, accesses, waits)
}

fn set(entry: &Entry, stream: Option<Word>, span: Span) -> Option<()> {
    let (_, queue) = entry.on(stream.unwrap_or_default())?;
    let to = End { declared: DEVICE, spans: [span].into() };
    let waits = if stream.is_none() && to.residence() == Residence::Shared { Waits::All } else { Waits::Nothing };
    run(entry, queue, to.accesses(Mode::Write).collect(), waits)
}

fn run(entry: &Entry, queue: Queue, accesses: Vec<Access>, waits: Waits) -> Option<()> {
    let origin = entry.call()?.origin();
    let present = || state::with(|state| state.of_stream(queue));
    let mut covered = (waits == Waits::Earlier).then(present).flatten();
    let status = super::submit(origin, queue, Action::Touch(accesses.into()), || {
        if waits == Waits::All {
            covered = present();
        }
        covered.iter().for_each(|covered| provoke::release(&covered.point));
        entry.forward()
    });
    let covered = covered.filter(|_| status == SUCCESS)?;
    state::with(|state| state.host_wait(origin, &covered, None))
}

/// A peer copy without a stream follows all work of the contexts concerned, and precedes all their later work.
fn between(entry: &Entry, contexts: [Word; 2], copy: impl FnOnce() -> Option<()>) -> Option<()> {
    let (_, queue) = entry.on(Word::NULL)?;
    let contexts = [Context(contexts[0].0), Context(contexts[1].0), queue.context];
    let follow = |state: &mut State, context| state.order.stream_wait(queue.stream, &state.of_context(context).point);
    state::with(|state| contexts.map(|context| follow(state, context)));
    copy();
    state::with(|state| {
        let copied = state.of_stream(queue).point;
        contexts.into_iter().for_each(|context| state.order.context_wait(context, &copied));
    })
}

/// One side of `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Side2d {
    x: u64,
    y: u64,
    memory: Location,
    pitch: u64,
}

/// One side of `CUDA_MEMCPY3D` or `CUDA_MEMCPY3D_PEER`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Side3d {
    origin: [u64; 3],
    level: u64,
    memory: Location,
    context: Word,
    pitch: u64,
    height: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Location {
    kind: u32,
    host: u64,
    device: u64,
    array: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Copy3d {
    from: Side3d,
    to: Side3d,
    size: [u64; 3],
}

impl Location {
    /// A box of this `size` in bytes, rows and layers.
    fn end(self, [x, y, z]: [u64; 3], pitch: u64, rows_per_layer: u64, [width, height, depth]: [u64; 3]) -> End {
        /// No device takes more layers.
        const MAX_DEPTH: u64 = 1 << 16;
        if self.kind == ARRAY {
            return End::array();
        }
        let layer = pitch.wrapping_mul(rows_per_layer);
        let base = if self.kind == HOST { self.host } else { self.device };
        let first = base.wrapping_add(z.wrapping_mul(layer)).wrapping_add(y.wrapping_mul(pitch)).wrapping_add(x);
        let rows = |index: u64| Span::strided(first.wrapping_add(index.wrapping_mul(layer)), width, pitch, height);
        let spans = if height == rows_per_layer {
            [Span::strided(first, width, pitch, height.saturating_mul(depth))].into()
        } else if rows(0).is_contiguous() {
            [Span::strided(first, rows(0).end() - first, layer, depth)].into()
        } else {
            (0..depth.min(MAX_DEPTH)).map(rows).collect()
        };
        End { declared: self.kind, spans }
    }
}

fn copy_2d(entry: &Entry, stream: Option<Word>, params: Word) -> Option<()> {
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Copy2d(Side2d, Side2d, [u64; 2]);
    let Copy2d(from, to, [width, height]) = entry.read(params)?;
    let end = |side: Side2d| side.memory.end([side.x, side.y, 0], side.pitch, height, [width, height, 1]);
    copy(entry, stream, end(to), end(from))
}

fn copy_3d(entry: &Entry, stream: Option<Word>, params: Word) -> Option<()> {
    let Copy3d { from, to, size } = entry.read(params)?;
    let end = |side: Side3d| side.memory.end(side.origin, side.pitch, side.height, size);
    copy(entry, stream, end(to), end(from))
}

/// The copies of a batch are one operation, and the host waits for none of them.
fn batch(entry: &Entry, stream: Word) -> Option<i32> {
    /// `CUmemcpyAttributes`, which starts with the order in which the source is read.
    type Attributes = [u32; 6];
    let [to, from, sizes, count, attributes, firsts, kinds, ..] = *entry.arguments else { return None };
    let (mut accesses, mut staged, mut kind) = (Vec::new(), Vec::new(), 0);
    for index in 0..count.0 as usize {
        while kind + 1 < kinds.0 as usize && entry.read_at::<usize>(firsts, kind + 1)? <= index {
            kind += 1;
        }
        let span = |array| Some(Span::new(entry.read_at(array, index)?, entry.read_at(sizes, index)?));
        accesses.push(Access::new(Mode::Write, span(to)?));
        let read = Access::new(Mode::Read, span(from)?);
        match entry.read_at::<Attributes>(attributes, kind)?[0] {
            READ_DURING_CALL => staged.push(read),
            _ => accesses.push(read),
        }
    }
    entry.call()?.host(&staged);
    entry.submit(stream, Action::Touch(accesses.into()))
}
