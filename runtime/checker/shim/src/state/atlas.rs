//! The allocations as they were at one time, so that the bytes of a launch can be worked out long after it.
//!
//! A block's bounds are never passed by value. On the stack they would end up in the unused parts of a later launch's
//! arguments, and be taken for its pointers.

use std::ops::Range;

use inflight_order::{Memory, Order, Span};

use super::{Info, Reach};

/// Drivers take addresses in multiples of this.
const STRETCH: u64 = 2 << 20;
const STRETCHES: usize = 1 << 12;

struct Outline {
    range: Range<u64>,
    generation: u64,
    memory: Memory,
    is_pool: bool,
    is_freed: bool,
}

impl Outline {
    fn stretches(&self) -> Range<u64> {
        self.range.start / STRETCH..self.range.end.div_ceil(STRETCH)
    }

    /// Whether only streams can reach it, and may.
    fn is_private(&self) -> bool {
        self.memory == Memory::Device && !self.is_freed
    }
}

/// What the blocks in a stretch of addresses are like, and those in the others with its hash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stretch {
    Empty,
    Private,
    Mixed,
}

#[repr(C)]
pub struct Atlas {
    /// By address.
    blocks: Vec<Outline>,
    /// The stretches from the first block to the last.
    hull: Range<u64>,
    stretches: [Stretch; STRETCHES],
}

impl Atlas {
    pub fn of(order: &Order<Info>) -> Self {
        let (mut blocks, mut stretches) = (Vec::with_capacity(order.blocks().len()), [Stretch::Empty; _]);
        blocks.extend(order.blocks().map(|block| Outline {
            range: block.range.clone(),
            generation: block.generation(),
            memory: block.memory,
            is_pool: block.allocated.data.is_pool,
            is_freed: block.freed.is_some(),
        }));
        for block in &blocks {
            let kind = if block.is_private() { Stretch::Private } else { Stretch::Mixed };
            for index in block.stretches().take(STRETCHES).map(|stretch| stretch as usize % STRETCHES) {
                stretches[index] = stretches[index].max(kind);
            }
        }
        let ends = blocks.first().zip(blocks.last());
        let hull = ends.map_or(0..0, |(first, last)| first.stretches().start..last.stretches().end);
        Self { blocks, hull, stretches }
    }

    #[inline(never)]
    #[unsafe(link_section = ".text.often")]
    fn at(&self, address: u64) -> Option<&Outline> {
        let index = self.blocks.partition_point(|block| block.range.end <= address);
        self.blocks.get(index).filter(|block| block.range.start <= address)
    }

    pub fn reach_of(&self, address: u64) -> Option<Reach> {
        self.at(address).map(|block| Reach::of(address, &block.range, block.memory, block.is_pool))
    }

    pub fn generation_at(&self, address: u64) -> u64 {
        self.at(address).map_or(0, |block| block.generation)
    }

    /// Whether the span lies within one block of the device that is not freed.
    #[inline]
    pub fn is_private(&self, span: Span) -> bool {
        self.at(span.start()).is_some_and(|block| block.is_private() && span.end() <= block.range.end)
    }

    /// Whether the word may point into such a block. `None` if it points into any other.
    #[inline]
    pub fn may_be_private(&self, word: u64) -> Option<bool> {
        let stretch = word / STRETCH;
        let is_in_hull = stretch.wrapping_sub(self.hull.start) < self.hull.end - self.hull.start;
        match if is_in_hull { self.stretches[stretch as usize % STRETCHES] } else { Stretch::Empty } {
            Stretch::Empty => Some(false),
            Stretch::Private => Some(true),
            Stretch::Mixed => self.at(word).map_or(Some(false), |block| block.is_private().then_some(true)),
        }
    }

    /// The pointers whose [`Reach`] may meet a span that is not empty.
    pub fn reaching(&self, span: Span) -> Range<u64> {
        let reach = |address| self.reach_of(address).map_or(Span::new(address, 1), |reach| reach.span);
        reach(span.start()).start()..reach(span.end() - 1).end()
    }
}
