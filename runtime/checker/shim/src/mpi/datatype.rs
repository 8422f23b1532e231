//! Works out which bytes a datatype covers, by asking MPI how it was built.

use std::sync::{Arc, LazyLock, Mutex};

use rustc_hash::FxHashMap;

use super::{
    abi::{Abi, Handle},
    lock,
    matching::{self, Runs},
};
use crate::table::{Shape, Word, symbol};

/// The combiners, as Open MPI numbers them.
pub mod combiner {
    pub const NAMED: i32 = 0;
    pub const DUP: i32 = 1;
    pub const CONTIGUOUS: i32 = 2;
    pub const VECTOR: i32 = 3;
    pub const HVECTOR: i32 = 5;
    pub const INDEXED: i32 = 6;
    pub const HINDEXED: i32 = 8;
    pub const INDEXED_BLOCK: i32 = 9;
    pub const STRUCT: i32 = 11;
    pub const SUBARRAY: i32 = 12;
    pub const DARRAY: i32 = 13;
    pub const F90: std::ops::RangeInclusive<i32> = 14..=16;
    pub const RESIZED: i32 = 17;
    pub const HINDEXED_BLOCK: i32 = 18;
    pub const VALUE_INDEX: i32 = 19;
}

/// A bound on recursion, far above what programs build.
const MAX_DEPTH: u32 = 64;

static CACHE: LazyLock<Mutex<FxHashMap<Handle, Option<Arc<Datatype>>>>> = LazyLock::new(Mutex::default);

pub struct Datatype {
    shape: Shape,
    /// The distance between two elements of an array.
    pub extent: i64,
    /// Its basic types.
    pub runs: Runs,
}

impl Datatype {
    /// The layout behind a valid handle; `None` if it has gaps that cannot be worked out.
    pub fn of(abi: &Abi, handle: Handle) -> Option<Arc<Self>> {
        if let Some(known) = lock(&CACHE).get(&handle) {
            return known.clone();
        }
        let decoded = Self::decode(abi, handle, 0).map(Arc::new);
        lock(&CACHE).insert(handle, decoded.clone());
        decoded
    }

    /// Drops what is known of a handle that MPI may now give to another type.
    pub fn forget(handle: Handle) {
        lock(&CACHE).remove(&handle);
    }

    /// The bytes of an array of `count` elements.
    pub fn array(&self, count: i64) -> Shape {
        self.shape.repeat(count, self.extent)
    }

    fn decode(abi: &Abi, handle: Handle, depth: u32) -> Option<Self> {
        let [mut lower, mut extent, mut true_lower, mut true_extent] = [0i64; 4];
        // SAFETY: a valid datatype, and places for `MPI_Count`s.
        let size: i64 = unsafe {
            symbol!("PMPI_Type_get_extent_x").call(&[handle.into(), Word::out(&mut lower), Word::out(&mut extent)]);
            let bounds = [handle.into(), Word::out(&mut true_lower), Word::out(&mut true_extent)];
            symbol!("PMPI_Type_get_true_extent_x").call(&bounds);
            symbol!("PMPI_Type_size_x").ask(handle.into())?
        };
        let envelope = Envelope::of(abi, handle)?;
        let whole = || Shape::block(if size == 0 { 0 } else { true_extent }).at(true_lower);
        if envelope.is_predefined() {
            return Some(Self { shape: whole(), extent, runs: matching::of_predefined(handle, size as u64) });
        }
        let recipe = (depth < MAX_DEPTH).then(|| Recipe::of(abi, handle, &envelope, depth)).flatten();
        let runs = matching::repeated(recipe.iter().flat_map(|recipe| recipe.contents(size as u64)), size as u64);
        let shape = recipe.and_then(|recipe| recipe.shape(abi)).or_else(|| (size == true_extent).then(whole))?;
        Some(Self { shape, extent, runs })
    }
}

/// A datatype's constructor, and how many arguments of each kind it took.
struct Envelope {
    combiner: i32,
    integers: usize,
    addresses: usize,
    /// `None` before MPI 4.
    large_counts: Option<usize>,
    datatypes: usize,
}

impl Envelope {
    fn of(abi: &Abi, handle: Handle) -> Option<Self> {
        // An `int` written to a zeroed `usize` reads back unchanged on the little-endian targets that CUDA has.
        let [mut integers, mut addresses, mut large_counts, mut datatypes] = [0usize; 4];
        let mut combiner = 0;
        let mut arguments = vec![handle.into(), Word::out(&mut integers), Word::out(&mut addresses)];
        // MPI 4 refuses to describe a type that was built from large counts through the old function.
        let large = has_large_counts();
        arguments.extend(large.then(|| Word::out(&mut large_counts)));
        arguments.extend([Word::out(&mut datatypes), Word::out(&mut combiner)]);
        let function = if large { symbol!("PMPI_Type_get_envelope_c") } else { symbol!("PMPI_Type_get_envelope") };
        // SAFETY: a valid datatype, and a place for each answer.
        (unsafe { function.call(&arguments) } == 0).then(|| Self {
            combiner: (abi.combiner)(combiner),
            integers,
            addresses,
            large_counts: large.then_some(large_counts),
            datatypes,
        })
    }

    fn is_predefined(&self) -> bool {
        matches!(self.combiner, combiner::NAMED | combiner::VALUE_INDEX) || combiner::F90.contains(&self.combiner)
    }
}

fn has_large_counts() -> bool {
    static FOUND: LazyLock<bool> = LazyLock::new(|| symbol!("PMPI_Type_get_envelope_c").address().is_some());
    *FOUND
}

/// The arguments of a datatype's constructor, to be taken in the order of its signature.
struct Recipe {
    combiner: i32,
    integers: std::vec::IntoIter<i32>,
    addresses: std::vec::IntoIter<i64>,
    /// Holds all counts and addresses of a large-count constructor.
    large_counts: Option<std::vec::IntoIter<i64>>,
    parts: Vec<Datatype>,
}

impl Recipe {
    fn of(abi: &Abi, handle: Handle, envelope: &Envelope, depth: u32) -> Option<Self> {
        let mut integers = vec![0i32; envelope.integers];
        let mut addresses = vec![0i64; envelope.addresses];
        let mut large_counts = vec![0i64; envelope.large_counts.unwrap_or(0)];
        let mut handles = vec![0u64; envelope.datatypes];
        let mut lengths = vec![integers.len(), addresses.len(), large_counts.len(), handles.len()];
        let mut arrays = vec![
            Word::out(&mut *integers),
            Word::out(&mut *addresses),
            Word::out(&mut *large_counts),
            Word::out(&mut *handles),
        ];
        let function = if envelope.large_counts.is_some() {
            symbol!("PMPI_Type_get_contents_c")
        } else {
            lengths.remove(2);
            arrays.remove(2);
            symbol!("PMPI_Type_get_contents")
        };
        let lengths = lengths.into_iter().map(|length| Word(length as u64));
        let arguments: Vec<Word> = [handle.into()].into_iter().chain(lengths).chain(arrays).collect();
        // SAFETY: each array has the length that the envelope asked for.
        if unsafe { function.call(&arguments) } != 0 {
            return None;
        }
        let decode_part = |index| {
            // SAFETY: MPI has written this many handles.
            let part = unsafe { abi.handle_at(Word(handles.as_ptr() as u64), index) };
            let decoded = Datatype::decode(abi, part, depth + 1);
            release(abi, part);
            decoded
        };
        let parts: Vec<_> = (0..envelope.datatypes).map(decode_part).collect();
        Some(Self {
            combiner: envelope.combiner,
            integers: integers.into_iter(),
            addresses: addresses.into_iter(),
            large_counts: (!large_counts.is_empty()).then(|| large_counts.into_iter()),
            parts: parts.into_iter().collect::<Option<_>>()?,
        })
    }

    /// The basic types of each part, and how many of that part a datatype of `size` bytes holds.
    fn contents(&self, size: u64) -> impl Iterator<Item = (&Runs, u64)> {
        let length = move |index: usize| match &self.large_counts {
            Some(counts) => counts.as_slice().get(1 + index).map(|&count| count as u64),
            None => self.integers.as_slice().get(1 + index).map(|&count| count as u64),
        };
        self.parts.iter().enumerate().map(move |(index, part)| {
            let bytes: u64 = part.runs.iter().map(|(basic, count)| basic.bytes() * count).sum();
            let times = if self.combiner == combiner::STRUCT { length(index) } else { size.checked_div(bytes) };
            (&part.runs, times.unwrap_or(0))
        })
    }

    fn integer(&mut self) -> Option<i64> {
        self.integers.next().map(i64::from)
    }

    fn count(&mut self) -> Option<i64> {
        match &mut self.large_counts {
            Some(counts) => counts.next(),
            None => self.integer(),
        }
    }

    fn address(&mut self) -> Option<i64> {
        self.large_counts.as_mut().unwrap_or(&mut self.addresses).next()
    }

    fn list(&mut self, len: i64, take: fn(&mut Self) -> Option<i64>) -> Option<Vec<i64>> {
        (0..len).map(|_| take(self)).collect()
    }

    /// A displacement in bytes, from an argument in bytes or in elements.
    fn displacement(&mut self) -> Option<i64> {
        use combiner::{INDEXED, INDEXED_BLOCK, VECTOR};
        match self.combiner {
            VECTOR | INDEXED | INDEXED_BLOCK => Some(self.count()?.wrapping_mul(self.parts.first()?.extent)),
            _ => self.address(),
        }
    }

    fn shape(mut self, abi: &Abi) -> Option<Shape> {
        use combiner::*;
        match self.combiner {
            DUP | RESIZED => Some(self.parts.pop()?.shape),
            CONTIGUOUS => self.count().and_then(|count| Some(self.parts.first()?.array(count))),
            VECTOR | HVECTOR => {
                let (count, length, stride) = (self.count()?, self.count()?, self.displacement()?);
                Some(self.parts.first()?.array(length).repeat(count, stride))
            }
            INDEXED | HINDEXED | INDEXED_BLOCK | HINDEXED_BLOCK | STRUCT => self.blocks(),
            SUBARRAY => self.subarray(abi),
            DARRAY => self.distributed_array(abi),
            _ => None,
        }
    }

    fn blocks(mut self) -> Option<Shape> {
        let count = self.count()?;
        let lengths = match self.combiner {
            combiner::INDEXED_BLOCK | combiner::HINDEXED_BLOCK => vec![self.count()?; count.try_into().ok()?],
            _ => self.list(count, Self::count)?,
        };
        let displacements = self.list(count, Self::displacement)?;
        let blocks = lengths.into_iter().zip(displacements).zip(self.parts.iter().cycle());
        Some(blocks.map(|((length, displacement), part)| part.array(length).at(displacement)).collect())
    }

    fn subarray(mut self, abi: &Abi) -> Option<Shape> {
        let dimensions = self.integer()?;
        let sizes = self.list(dimensions, Self::count)?;
        let lengths = self.list(dimensions, Self::count)?;
        let starts = self.list(dimensions, Self::count)?;
        self.grid(abi, &sizes, |axis, slice| slice.array(lengths[axis]).at(starts[axis].wrapping_mul(slice.extent)))
    }

    fn distributed_array(mut self, abi: &Abi) -> Option<Shape> {
        let (_, rank, dimensions) = (self.integer()?, self.integer()?, self.integer()?);
        let sizes = self.list(dimensions, Self::count)?;
        let distributions = self.list(dimensions, Self::integer)?;
        let block_lengths = self.list(dimensions, Self::integer)?;
        let processes = self.list(dimensions, Self::integer)?;
        self.grid(abi, &sizes, |axis, slice| {
            let (size, along) = (sizes[axis], processes[axis].max(1));
            // The process grid is row-major whatever the array's order.
            let place = rank / processes[axis + 1..].iter().product::<i64>().max(1) % along;
            let is_default = block_lengths[axis] <= 0 || block_lengths[axis] == i64::from(abi.default_block);
            let length = match distributions[axis] - i64::from(abi.first_distribution) {
                0 if is_default => (size + along - 1) / along,
                1 if is_default => 1,
                0 | 1 => block_lengths[axis],
                _ => size,
            };
            let starts = (place * length..size).step_by((along * length).max(1) as usize);
            starts.map(|start| slice.array(length.min(size - start)).at(start * slice.extent)).collect()
        })
    }

    /// Builds part of a grid from its fastest axis outwards. `select` picks the slices along one axis.
    fn grid(mut self, abi: &Abi, sizes: &[i64], select: impl Fn(usize, &Datatype) -> Shape) -> Option<Shape> {
        let mut axes: Vec<usize> = (0..sizes.len()).collect();
        if self.integer()? == i64::from(abi.order_c) {
            axes.reverse();
        }
        let widen = |slice: Datatype, axis: usize| Datatype {
            shape: select(axis, &slice),
            extent: slice.extent.wrapping_mul(sizes[axis]),
            runs: Runs::new(),
        };
        Some(axes.into_iter().fold(self.parts.pop()?, widen).shape)
    }
}

/// Gives back a handle that `MPI_Type_get_contents` made.
fn release(abi: &Abi, handle: Handle) {
    if Envelope::of(abi, handle).is_some_and(|envelope| !envelope.is_predefined()) {
        // SAFETY: the handle is ours, and names a derived type.
        unsafe { symbol!("PMPI_Type_free").call(&[Word::out(&mut Word::from(handle))]) };
    }
}
