//! The allocations as they were at one time, so that the bytes of a launch can be worked out long after it.

use std::ops::Range;

use inflight_order::{Block, Memory, Order, Span};

use super::Info;

/// Drivers take addresses in multiples of this.
const STRETCH: u64 = 2 << 20;
const STRETCHES: usize = 1 << 12;

/// What a guess needs to know of a block.
#[derive(Clone)]
pub struct Outline {
    pub range: Range<u64>,
    pub generation: u64,
    pub memory: Memory,
    /// Whether a caching allocator made it, to hand out its parts.
    pub is_pool: bool,
    is_freed: bool,
}

impl Outline {
    pub fn of(block: &Block<Info>) -> Self {
        Self {
            range: block.range.clone(),
            generation: block.generation(),
            memory: block.memory,
            is_pool: block.allocated.data.is_pool,
            is_freed: block.freed.is_some(),
        }
    }

    /// What a kernel may touch through a pointer: its allocation. A caching allocator's holds many buffers, of which only
    /// the first byte of this one is known.
    pub fn reach(&self, address: u64) -> Span {
        if self.is_pool {
            Span::new(address, 1)
        } else {
            Span::new(self.range.start, self.range.end - self.range.start)
        }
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

pub struct Atlas {
    /// By address.
    blocks: Vec<Outline>,
    /// Holds them all.
    hull: Range<u64>,
    stretches: [Stretch; STRETCHES],
}

fn stretch_at(address: u64) -> usize {
    (address / STRETCH) as usize % STRETCHES
}

impl Atlas {
    pub fn of(order: &Order<Info>) -> Self {
        let (blocks, mut stretches) = (Vec::from_iter(order.blocks().map(Outline::of)), [Stretch::Empty; _]);
        for block @ Outline { range, .. } in &blocks {
            let kind = if block.is_private() { Stretch::Private } else { Stretch::Mixed };
            for index in range.clone().step_by(STRETCH as usize).take(STRETCHES).chain([range.end - 1]).map(stretch_at)
            {
                stretches[index] = stretches[index].max(kind);
            }
        }
        let hull = blocks.first().zip(blocks.last()).map_or(0..0, |(first, last)| first.range.start..last.range.end);
        Self { blocks, hull, stretches }
    }

    #[unsafe(link_section = ".text.often")]
    pub fn at(&self, address: u64) -> Option<&Outline> {
        let index = self.blocks.partition_point(|block| block.range.end <= address);
        self.blocks.get(index).filter(|block| block.range.start <= address)
    }

    /// Whether the span lies within one block of the device that is not freed.
    #[inline]
    pub fn is_private(&self, span: Span) -> bool {
        self.at(span.start()).is_some_and(|block| block.is_private() && span.end() <= block.range.end)
    }

    /// Whether the word may point into such a block. `None` if it points into any other.
    #[inline]
    pub fn may_be_private(&self, word: u64) -> Option<bool> {
        match if self.hull.contains(&word) { self.stretches[stretch_at(word)] } else { Stretch::Empty } {
            Stretch::Empty => Some(false),
            Stretch::Private => Some(true),
            Stretch::Mixed => self.at(word).map_or(Some(false), |block| block.is_private().then_some(true)),
        }
    }

    /// The pointers whose [reach](Outline::reach) may meet a span that is not empty.
    pub fn reaching(&self, span: Span) -> Range<u64> {
        let reach = |address| self.at(address).map_or(Span::new(address, 1), |block| block.reach(address));
        reach(span.start()).start()..reach(span.end() - 1).end()
    }
}
