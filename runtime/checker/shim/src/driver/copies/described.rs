//! The copies that structures or arrays describe.

use inflight_effects::{CopyForm, Space};
use inflight_order::{Access, Mode, Span};

use super::{DEVICE, End, between, copy};
use crate::{driver::Entry, state::Action, table::Word};

/// `CUmemorytype`.
const HOST: u32 = 1;
const ARRAY: u32 = 3;

/// `CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL`.
const READ_DURING_CALL: u32 = 2;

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

impl Copy3d {
    /// The destination and the source.
    fn ends(self) -> [End; 2] {
        [self.to, self.from].map(|side| side.memory.end(side.origin, side.pitch, side.height, self.size))
    }
}

impl Location {
    /// A box of this `size` in bytes, rows and layers.
    fn end(self, [x, y, z]: [u64; 3], pitch: u64, rows_per_layer: u64, [width, height, depth]: [u64; 3]) -> End {
        /// A box with more rows and more layers than this is larger than any device's memory.
        const MAX_SIDE: u64 = 1 << 20;
        let space = match self.kind {
            HOST => Space::Host,
            DEVICE => Space::Device,
            ARRAY => return End::array(),
            _ => Space::Any,
        };
        let layer = pitch.wrapping_mul(rows_per_layer);
        let base = if self.kind == HOST { self.host } else { self.device };
        let first = base.wrapping_add(z.wrapping_mul(layer)).wrapping_add(y.wrapping_mul(pitch)).wrapping_add(x);
        let rows = |index: u64| Span::strided(first.wrapping_add(index.wrapping_mul(layer)), width, pitch, height);
        let spans = if height == rows_per_layer {
            [Span::strided(first, width, pitch, height.saturating_mul(depth))].into()
        } else if rows(0).is_contiguous() {
            [Span::strided(first, rows(0).end() - first, layer, depth)].into()
        } else if depth <= height {
            (0..depth.min(MAX_SIDE)).map(rows).collect()
        } else {
            let layers = |row: u64| Span::strided(first.wrapping_add(row.wrapping_mul(pitch)), width, layer, depth);
            (0..height.min(MAX_SIDE)).map(layers).collect()
        };
        End { space, spans }
    }
}

pub fn described(entry: &Entry, form: CopyForm) -> Option<()> {
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Copy2d(Side2d, Side2d, [u64; 2]);
    entry.call()?;
    match form {
        CopyForm::Plane(params) => {
            let Copy2d(from, to, [width, height]) = entry.read(entry[params])?;
            copy(
                entry,
                [to, from].map(|side| side.memory.end([side.x, side.y, 0], side.pitch, height, [width, height, 1])),
            )
        }
        CopyForm::PeerVolume(params) if !entry.is_async() => {
            let volume: Copy3d = entry.read(entry[params])?;
            between(entry, [volume.to.context, volume.from.context], volume.ends())
        }
        CopyForm::Volume(params) | CopyForm::PeerVolume(params) => {
            copy(entry, entry.read::<Copy3d>(entry[params])?.ends())
        }
        CopyForm::Batch => batch(entry),
    }
}

/// The work of a graph's node that copies.
pub fn node(entry: &Entry, params: Word) -> Option<Action<'static>> {
    let [to, from] = entry.read::<Copy3d>(params)?.ends();
    Some(Action::Touch(to.accesses(Mode::Write).chain(from.accesses(Mode::Read)).collect()))
}

/// The copies of a batch are one operation, and the host waits for none of them.
fn batch(entry: &Entry) -> Option<()> {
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
    entry.submit(Action::Touch(accesses.into())).map(drop)
}
