//! Holds freed blocks back from the driver, which would hand their addresses out again at once and so make a stale
//! pointer look valid.
//!
//! A block goes back when newer ones need its place, when memory runs short, and before its context ends.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    sync::{LazyLock, Mutex},
};

use inflight_order::{Block, Context, Memory, Point};
use inflight_protocol::observer::SPOIL;
use rustc_hash::FxHashMap;

use crate::{
    bounds,
    driver::{Entry, SUCCESS, contexts::within, provoke},
    lock, log,
    state::{self, Info, Queue, State},
    table::{Symbol, Word, symbol},
};

/// The limits of a ward for small blocks.
const MAX_BYTES: u64 = 128 << 20;
const MAX_BLOCKS: usize = 256;

/// A ward for large blocks keeps the last few. Other processes may need the device too, so they take at most this
/// part of the memory that is free.
const MAX_LARGE_BLOCKS: usize = 2;
const PART_OF_FREE_MEMORY: u64 = 4;

static WARDS: LazyLock<Mutex<FxHashMap<WardName, Ward>>> = LazyLock::new(Mutex::default);

/// The end of each block that has gone back and whose addresses have not come again, by its start.
static GIVEN_BACK: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

#[derive(PartialEq, Eq, Hash)]
struct WardName {
    context: Context,
    /// Only a pool's memory can go back without a wait for the device.
    is_pooled: bool,
    is_large: bool,
}

pub struct Held {
    pub range: Range<u64>,
    pub memory: Memory,
    pub context: Context,
    /// Whether it came from a stream-ordered allocation.
    pub is_pooled: bool,
}

#[derive(Default)]
struct Ward {
    /// Oldest first.
    blocks: VecDeque<Held>,
    bytes: u64,
}

impl Held {
    pub fn new(block: &Block<Info>) -> Self {
        let (context, is_pooled) = (block.allocated.data.context, block.allocated.actor.stream().is_some());
        Self { range: block.range.clone(), memory: block.memory, context, is_pooled }
    }

    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn is_large(&self) -> bool {
        self.size() > MAX_BYTES / 2
    }

    /// Whether the program's free has taken effect for the host, or for work after `point`.
    fn is_free(&self, state: &State, point: &Point) -> bool {
        let free = state.order.block(self.range.start).and_then(|block| block.freed.as_ref());
        free.is_none_or(|free| state.order.is_finished(free) || point.covers(free))
    }

    /// The model forgets the block first, as another thread may get its address at once.
    fn release(&self, stream: Option<Word>) {
        state::with(|state| state.release(self.range.clone()));
        note_given_back(&self.range);
        let address = Word(self.range.start);
        // SAFETY: the program has freed the block, and the stream is one that it is using now.
        unsafe {
            match (stream, self.memory) {
                (Some(stream), _) => symbol!("cuMemFreeAsync").call(&[address, stream]),
                (None, Memory::Pinned) if !self.is_pooled => symbol!("cuMemFreeHost").call(&[address]),
                (None, _) => symbol!("cuMemFree_v2").call(&[address]),
            }
        };
    }
}

impl Ward {
    /// Takes `new` in, and gives the blocks that must go: the oldest that `may_go`, or else `new` itself.
    fn admit(&mut self, new: Held, may_go: impl Fn(&Held) -> bool) -> Vec<Held> {
        let mut leaving = Vec::new();
        let (max_blocks, max_bytes) =
            if new.is_large() { (MAX_LARGE_BLOCKS, u64::MAX) } else { (MAX_BLOCKS, MAX_BYTES) };
        while self.blocks.len() == max_blocks || self.bytes + new.size() > max_bytes {
            let Some(old) = self.blocks.iter().position(&may_go).and_then(|index| self.blocks.remove(index)) else {
                leaving.push(new);
                return leaving;
            };
            self.bytes -= old.size();
            leaving.push(old);
        }
        self.bytes += new.size();
        self.blocks.push_back(new);
        leaving
    }
}

/// The driver may hand these addresses out again.
pub fn note_given_back(range: &Range<u64>) {
    const MOST_KEPT: usize = 1 << 12;
    let blocks = &mut *lock(&GIVEN_BACK);
    // The last then stands for the one before it too.
    if blocks.len() == MOST_KEPT
        && let Some((_, end)) = blocks.pop_last()
    {
        blocks.last_entry().into_iter().for_each(|mut last| _ = last.insert(end));
    }
    blocks.insert(range.start, range.end);
}

/// Counts a new block that has addresses of a freed one, as a pointer into that looks valid from now on.
pub fn note_allocated(range: &Range<u64>) {
    let blocks = &mut *lock(&GIVEN_BACK);
    if let Some((&start, _)) = blocks.range(..range.end).next_back().filter(|&(_, &end)| end > range.start) {
        blocks.remove(&start);
        bounds::count(|bounds| &mut bounds.reused_addresses);
    }
}

/// Whether a block can be held. If it is too large for that, the run says so.
pub fn has_room(entry: &Entry, held: &Held) -> bool {
    if held.memory == Memory::Registered {
        return false;
    }
    let has_room = !held.is_large() || held.size() <= free_bytes(held) / PART_OF_FREE_MEMORY / MAX_LARGE_BLOCKS as u64;
    if !has_room {
        log::unmodelled(
            entry.name(),
            "memory is too short to hold this block back, so a use after its free is not found",
        );
    }
    has_room
}

/// How much memory of the block's kind is free.
fn free_bytes(held: &Held) -> u64 {
    let (mut free, mut total) = (0, 0u64);
    if held.memory == Memory::Device {
        within(held.context, || {
            // SAFETY: the function stores two sizes.
            _ = unsafe { symbol!("cuMemGetInfo_v2").call(&[Word::out(&mut free), Word::out(&mut total)]) }
        });
    } else {
        // SAFETY: no preconditions.
        free = unsafe { libc::sysconf(libc::_SC_AVPHYS_PAGES) }.max(0) as u64 * crate::guard::page_size();
    }
    free
}

fn admit(held: Held, stream: Option<Queue>) -> Vec<Held> {
    let leaving = state::with(|state| {
        let point = stream.map(|queue| state.of_stream(queue).point).unwrap_or_default();
        let name = WardName { context: held.context, is_pooled: held.is_pooled, is_large: held.is_large() };
        lock(&WARDS).entry(name).or_default().admit(held, |old| old.is_free(state, &point))
    });
    leaving.unwrap_or_default()
}

/// Stands in for a free by the host, and gives its status. It waits for the device where the real free would.
pub fn hold(held: Held) -> i32 {
    let mut status = SUCCESS;
    within(held.context, || {
        if !held.is_pooled {
            status = synchronize(held.context);
        }
        admit(held, None).iter().for_each(|old| old.release(None));
    });
    status
}

/// Stands in for a free on a stream.
pub fn hold_on(held: Held, queue: Queue) {
    static SPOILER: Symbol = Symbol::named(SPOIL);
    if crate::is_simulated() {
        // SAFETY: the program has freed the block on this stream.
        unsafe { SPOILER.call(&[Word(held.range.start), queue.handle]) };
    }
    admit(held, Some(queue)).iter().for_each(|old| old.release(Some(queue.handle)));
}

fn synchronize(context: Context) -> i32 {
    provoke::release_context(context);
    // SAFETY: the function takes no argument.
    unsafe { symbol!("cuCtxSynchronize").call(&[]) }
}

/// Takes blocks out of their wards. None can go during a capture, which a real free would spoil.
fn discharge(goes: impl Fn(&State, &Held) -> bool) -> Vec<Held> {
    let mut leaving = Vec::new();
    state::with(|state| {
        for ward in lock(&WARDS).values_mut().filter(|_| !state.graphs.is_capturing()) {
            let (going, staying): (VecDeque<_>, _) = ward.blocks.drain(..).partition(|held| goes(state, held));
            ward.bytes -= going.iter().map(Held::size).sum::<u64>();
            ward.blocks = staying;
            leaving.extend(going);
        }
    });
    leaving
}

/// Gives back the blocks of one context or of all, waiting for the device if it must. Returns whether there were any.
pub fn release_all(context: Option<Context>) -> bool {
    let leaving = discharge(|_, held| context.is_none_or(|context| held.context == context));
    for alike in leaving.chunk_by(|a, b| a.context == b.context) {
        within(alike[0].context, || {
            synchronize(alike[0].context);
            alike.iter().for_each(|held| held.release(None));
        });
    }
    !leaving.is_empty()
}

/// Gives back the pool memory that can go without a wait, so that the pool's figures are those of a plain run.
pub fn release_idle() {
    for held in discharge(|state, held| held.is_pooled && held.is_free(state, &Point::default())) {
        within(held.context, || held.release(None));
    }
}

/// How much of the device's memory the program takes to be free although it is held.
pub fn device_bytes(context: Context) -> u64 {
    let wards = lock(&WARDS);
    let blocks = wards.values().flat_map(|ward| &ward.blocks);
    blocks.filter(|held| held.context == context && held.memory == Memory::Device).map(Held::size).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(start: u64, size: u64) -> Held {
        Held { range: start..start + size, memory: Memory::Device, context: Context(1), is_pooled: true }
    }

    fn starts(blocks: Vec<Held>) -> Vec<u64> {
        blocks.iter().map(|held| held.range.start).collect()
    }

    #[test]
    fn the_oldest_blocks_make_room() {
        let mut ward = Ward::default();
        let leaving = (0..MAX_BLOCKS as u64 + 2).flat_map(|index| ward.admit(block(index, 1), |_| true)).collect();
        assert_eq!(starts(leaving), [0, 1]);
        assert_eq!(ward.admit(block(1000, MAX_BYTES / 2), |_| true).len(), 1);
        assert_eq!(ward.admit(block(2000, MAX_BYTES / 2 - 10), |_| true).len(), MAX_BLOCKS - 11);
    }

    #[test]
    fn a_new_block_goes_if_no_old_one_may() {
        let mut ward = Ward::default();
        (0..2).for_each(|start| drop(ward.admit(block(start, MAX_BYTES / 2), |_| false)));
        assert_eq!(starts(ward.admit(block(2, 1), |_| false)), [2]);
        assert_eq!(ward.bytes, MAX_BYTES);
    }
}
