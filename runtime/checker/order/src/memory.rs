//! Allocations, known by address and generation.

use std::{cell::Cell, collections::BTreeMap, ops::Range, sync::Arc};

use crate::{Access, Mode, Op, Order, Span};

/// How far from a block a stray access is still put down to it.
const STRAY: u64 = 1 << 20;

/// Drivers and caching allocators take memory in multiples of this.
const STRETCH: u64 = 2 << 20;
const HINTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Device,
    /// Page-locked host memory that the driver allocated.
    Pinned,
    Managed,
    /// The program's own memory, page-locked.
    Registered,
}

impl Memory {
    pub fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Pinned => "pinned",
            Self::Managed => "managed",
            Self::Registered => "registered",
        }
    }
}

#[derive(Debug)]
pub struct Block<T> {
    pub range: Range<u64>,
    pub memory: Memory,
    pub allocated: Arc<Op<T>>,
    /// Whether it is mapped into a reserved range of addresses, where one buffer may run on into the next mapping.
    pub is_mapping: bool,
    /// Set while the block is freed but its address is still held back.
    pub freed: Option<Arc<Op<T>>>,
    /// The number of the first MPI operation on it, and whether the block was made just for that.
    pub(crate) first_message: Option<(u64, bool)>,
    /// How often its site had freed and allocated such a block before.
    pub(crate) round: u32,
}

impl<T> Clone for Block<T> {
    fn clone(&self) -> Self {
        let (allocated, freed) = (self.allocated.clone(), self.freed.clone());
        Self { range: self.range.clone(), allocated, freed, ..*self }
    }
}

impl<T> Block<T> {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn is_used_by_mpi(&self) -> bool {
        self.first_message.is_some()
    }

    /// Whether the block is an allocation, rather than part of some larger object.
    pub fn is_bounded(&self) -> bool {
        self.memory != Memory::Registered && !self.is_mapping
    }

    /// Tells the block from others that had its address. One that is not bounded has generation 0.
    pub fn generation(&self) -> u64 {
        if self.is_bounded() { self.allocated.number } else { 0 }
    }

    fn whole(&self, mode: Mode) -> Access {
        Access::new(mode, Span::new(self.range.start, self.size()))
    }
}

pub(crate) struct Blocks<T> {
    /// The slot of each.
    by_start: BTreeMap<u64, usize>,
    slots: Vec<Option<Block<T>>>,
    vacant: Vec<usize>,
    /// The slot that was last found for each stretch of addresses, by a hash of that.
    hints: [Cell<u32>; HINTS],
    /// Holds all that there have been.
    hull: Range<u64>,
    /// How often a block has come, been freed or gone.
    pub changes: u64,
}

impl<T> Default for Blocks<T> {
    fn default() -> Self {
        let (by_start, slots, vacant) = Default::default();
        Self {
            by_start,
            slots,
            vacant,
            hints: [const { Cell::new(0) }; HINTS],
            hull: Range { start: u64::MAX, end: 0 },
            changes: 0,
        }
    }
}

impl<T> Blocks<T> {
    pub fn len(&self) -> usize {
        self.by_start.len()
    }

    fn get(&self, slot: usize) -> Option<&Block<T>> {
        self.slots.get(slot)?.as_ref()
    }

    fn add(&mut self, block: Block<T>) {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.hull = self.hull.start.min(block.range.start)..self.hull.end.max(block.range.end);
        self.by_start.insert(block.range.start, slot);
        self.slots[slot] = Some(block);
    }

    #[inline]
    fn slot_at(&self, address: u64) -> Option<usize> {
        self.hull.contains(&address).then_some(())?;
        let hint = &self.hints[(address / STRETCH) as usize % HINTS];
        let slot = hint.get() as usize;
        if self.get(slot).is_some_and(|block| block.range.contains(&address)) {
            return Some(slot);
        }
        self.search(address).inspect(|&slot| hint.set(slot as u32))
    }

    #[inline(never)]
    fn search(&self, address: u64) -> Option<usize> {
        let (_, &slot) = self.by_start.range(..=address).next_back()?;
        (address < self.get(slot)?.range.end).then_some(slot)
    }

    #[inline]
    pub fn at(&self, address: u64) -> Option<&Block<T>> {
        self.get(self.slot_at(address)?)
    }

    pub fn generation_at(&self, address: u64) -> u64 {
        self.at(address).map_or(0, Block::generation)
    }

    /// The block that a stray address was most likely meant for.
    pub fn near(&self, address: u64) -> Option<&Block<T>> {
        let distance = |block: &&Block<T>| block.range.start.abs_diff(address).min(block.range.end.abs_diff(address));
        let neighbours =
            self.by_start.range(..=address).next_back().into_iter().chain(self.by_start.range(address..).next());
        let neighbours = neighbours.filter_map(|(_, &slot)| self.get(slot));
        self.at(address).or_else(|| neighbours.min_by_key(distance).filter(|block| distance(block) < STRAY))
    }

    pub fn at_mut(&mut self, address: u64) -> Option<&mut Block<T>> {
        let slot = self.slot_at(address)?;
        self.slots[slot].as_mut()
    }
}

impl<T> Order<T> {
    /// Adds an allocation. If `op` is on a stream, the memory is usable only after it.
    pub fn allocate(&mut self, op: &Arc<Op<T>>, range: Range<u64>, memory: Memory) {
        self.release(range.clone());
        if range.is_empty() {
            return;
        }
        let allocated = op.clone();
        let block = Block { range, memory, allocated, is_mapping: false, freed: None, first_message: None, round: 0 };
        let access = block.whole(Mode::Allocate);
        self.blocks.add(block);
        if op.actor.stream().is_some() {
            self.access(op, &[access]);
        }
    }

    /// Adds memory that the host has mapped into a reserved range of addresses.
    pub fn map(&mut self, op: &Arc<Op<T>>, range: Range<u64>, memory: Memory) {
        self.allocate(op, range.clone(), memory);
        self.blocks.at_mut(range.start).into_iter().for_each(|block| block.is_mapping = true);
    }

    /// Frees the block at `address`. Until it is [released](Self::release), any later use of it is a fault.
    /// `doubt` says why stream work that is still on the block may be harmless.
    pub fn free(&mut self, op: &Arc<Op<T>>, address: u64, doubt: Option<&'static str>) {
        let Some(access) = self.blocks.at(address).map(|block| block.whole(Mode::Free)) else { return };
        self.access(op, &[Access { guess: doubt, ..access }]);
        self.blocks.changes += 1;
        if let Some(block) = self.blocks.at_mut(address).filter(|block| block.freed.is_none()) {
            block.freed = Some(op.clone());
            self.churn.freed(block);
        }
    }

    /// Forgets the blocks in `range`, as their addresses may be handed out again.
    pub fn release(&mut self, range: Range<u64>) {
        self.blocks.changes += 1;
        let Blocks { by_start, slots, vacant, .. } = &mut self.blocks;
        while let Some((&start, &slot)) = by_start.range(..range.end).next_back()
            && slots[slot].take_if(|block| block.range.end > range.start).is_some()
        {
            by_start.remove(&start);
            vacant.push(slot);
        }
    }

    /// Forgets the blocks whose allocation `is_gone`, and gives their ranges.
    pub fn release_if(&mut self, is_gone: impl Fn(&Block<T>) -> bool) -> Vec<Range<u64>> {
        let gone: Vec<_> = self
            .blocks
            .slots
            .iter()
            .flatten()
            .filter(|block| is_gone(block))
            .map(|block| block.range.clone())
            .collect();
        gone.iter().for_each(|range| self.release(range.clone()));
        gone
    }

    /// The block at `address`, or else the one that a stray address was most likely meant for.
    pub fn block_near(&self, address: u64) -> Option<&Block<T>> {
        self.blocks.near(address)
    }

    pub fn block(&self, address: u64) -> Option<&Block<T>> {
        self.blocks.at(address)
    }

    pub fn blocks(&self) -> impl ExactSizeIterator<Item = &Block<T>> {
        self.blocks.by_start.values().map(|&slot| self.blocks.get(slot).expect("a listed slot has a block"))
    }

    /// How often a block has come, been freed or gone.
    pub fn block_changes(&self) -> u64 {
        self.blocks.changes
    }
}
