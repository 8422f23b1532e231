//! Allocations, known by address and generation.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use crate::{Access, Mode, Op, Order, Span};

/// How far from a block a stray access is still put down to it.
const STRAY: u64 = 1 << 20;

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
    pub(crate) fn generation(&self) -> u64 {
        if self.is_bounded() { self.allocated.number } else { 0 }
    }

    fn whole(&self, mode: Mode) -> Access {
        Access::new(mode, Span::new(self.range.start, self.size()))
    }
}

pub(crate) struct Blocks<T> {
    by_start: BTreeMap<u64, Block<T>>,
    /// How often a block has come, been freed or gone.
    pub changes: u64,
}

impl<T> Default for Blocks<T> {
    fn default() -> Self {
        Self { by_start: BTreeMap::new(), changes: 0 }
    }
}

impl<T> Blocks<T> {
    pub fn len(&self) -> usize {
        self.by_start.len()
    }

    pub fn at(&self, address: u64) -> Option<&Block<T>> {
        self.by_start.range(..=address).next_back().map(|(_, block)| block).filter(|block| address < block.range.end)
    }

    pub fn generation_at(&self, address: u64) -> u64 {
        self.at(address).map_or(0, Block::generation)
    }

    /// The block that a stray address was most likely meant for.
    pub fn near(&self, address: u64) -> Option<&Block<T>> {
        let distance = |block: &&Block<T>| block.range.start.abs_diff(address).min(block.range.end.abs_diff(address));
        let neighbours =
            self.by_start.range(..=address).next_back().into_iter().chain(self.by_start.range(address..).next());
        let neighbours = neighbours.map(|(_, block)| block);
        self.at(address).or_else(|| neighbours.min_by_key(distance).filter(|block| distance(block) < STRAY))
    }

    pub fn at_mut(&mut self, address: u64) -> Option<&mut Block<T>> {
        self.by_start
            .range_mut(..=address)
            .next_back()
            .map(|(_, block)| block)
            .filter(|block| address < block.range.end)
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
        self.blocks.by_start.insert(block.range.start, block);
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
        while let Some((&start, block)) = self.blocks.by_start.range(..range.end).next_back()
            && block.range.end > range.start
        {
            self.blocks.by_start.remove(&start);
        }
    }

    /// Forgets the blocks whose allocation `is_gone`, and gives their ranges.
    pub fn release_if(&mut self, is_gone: impl Fn(&Block<T>) -> bool) -> Vec<Range<u64>> {
        let gone: Vec<_> =
            self.blocks.by_start.values().filter(|block| is_gone(block)).map(|block| block.range.clone()).collect();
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
}
