//! Kernels as lists of statements that all threads go through, and their races by CUDA's rules.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;

pub const MEMORY_BYTES: usize = 12 << 10;
const WARP: u32 = 32;

#[derive(Clone)]
pub struct Kernel {
    pub blocks: u32,
    pub threads: u32,
    /// The second axis of a block.
    pub rows: u32,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Copy, Debug)]
pub enum Statement {
    Access(Access),
    Barrier,
    WarpBarrier,
    /// Each block's first thread counts up a flag and waits until all have. Then its warp comes together.
    Handover(Release, Acquire),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Release {
    None,
    BlockFence,
    DeviceFence,
    ReleasingAtomic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Acquire {
    AcquiringLoad,
    VolatileAndFence,
    AtomicAndFence,
}

/// Of the element `per_thread * (thread ^ flip) + per_block * block + first`.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub operation: Operation,
    pub memory: Memory,
    pub size: u32,
    pub who: Who,
    pub per_thread: i32,
    pub flip: u32,
    pub per_block: u32,
    pub first: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Load,
    Store,
    Atomic,
    BlockAtomic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    Shared,
    Global(u8),
}

#[derive(Clone, Copy, Debug)]
pub enum Who {
    All,
    ThreadsBelow(u32),
    Thread(u32),
    OddThreads,
    Block(u32),
    /// A block, and a thread in it.
    One(u32, u32),
}

/// A block's number, and a thread's in it.
type Thread = (u32, u32);

/// Whom an access is known to, in its own block or in the others. There the warp is the first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    None,
    Warp,
    Block,
}

fn pick<T: Copy, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    choices[random.usize(..N)]
}

impl Kernel {
    pub fn ordered(random: &mut Rng) -> Self {
        let (blocks, threads) = (pick(random, [1, 2, 4, 5]), pick(random, [32, 48, 64, 96]));
        let mut kernel = Self { blocks, threads, rows: pick(random, [1, 2, 4]), statements: Vec::new() };
        let has_atomics = random.bool();
        for _ in 0..16 {
            let (release, acquire) = (
                pick(random, [Release::DeviceFence, Release::ReleasingAtomic]),
                pick(random, [Acquire::AcquiringLoad, Acquire::VolatileAndFence, Acquire::AtomicAndFence]),
            );
            match random.u8(..12) {
                0 | 1 => kernel.statements.push(Statement::Barrier),
                2 => kernel.statements.push(Statement::WarpBarrier),
                3 | 4 if has_atomics => {
                    kernel.statements.extend([
                        Statement::Barrier,
                        Statement::Handover(release, acquire),
                        Statement::Barrier,
                    ]);
                }
                _ => {
                    kernel.statements.push(Statement::Access(kernel.access(random, has_atomics)));
                    if kernel.races_of(kernel.statements.len() - 1).next().is_some() {
                        kernel.statements.pop();
                    }
                }
            }
        }
        kernel
    }

    /// With one statement changed, and with a race if a few tries give one. Weaker order is tried first.
    pub fn spoiled(&self, random: &mut Rng) -> Self {
        let mut kernel = self.clone();
        for attempt in 0..if self.statements.is_empty() { 0 } else { 12 } {
            let (at, access) = (random.usize(..self.statements.len()), self.access(random, attempt % 2 == 0));
            let changed = match self.statements[at] {
                Statement::Barrier => Statement::WarpBarrier,
                Statement::Handover(_, acquire) => {
                    Statement::Handover(pick(random, [Release::None, Release::BlockFence]), acquire)
                }
                Statement::Access(old) if old.operation == Operation::Atomic => {
                    Statement::Access(Access { operation: Operation::BlockAtomic, ..old })
                }
                Statement::Access(_) if attempt < 8 => continue,
                _ => Statement::Access(access),
            };
            kernel = self.clone();
            kernel.statements[at] = changed;
            if !kernel.races().is_empty() {
                break;
            }
        }
        kernel
    }

    fn access(&self, random: &mut Rng, has_atomics: bool) -> Access {
        use Operation::{Atomic, BlockAtomic, Load, Store};
        let operation = if has_atomics {
            pick(random, [Load, Load, Store, Store, Atomic, BlockAtomic])
        } else {
            pick(random, [Load, Store])
        };
        let (block, thread) = (random.u32(..self.blocks), random.u32(..self.threads));
        let per_thread = pick(random, [1, 1, 1, 1, 0, 2, -1]);
        Access {
            operation,
            memory: pick(
                random,
                [Memory::Shared, Memory::Shared, Memory::Global(0), Memory::Global(0), Memory::Global(1)],
            ),
            size: if matches!(operation, Load | Store) { pick(random, [4, 4, 4, 4, 2, 8, 16]) } else { 4 },
            who: pick(
                random,
                [
                    Who::All,
                    Who::All,
                    Who::All,
                    Who::ThreadsBelow(thread + 1),
                    Who::Thread(thread),
                    Who::OddThreads,
                    Who::Block(block),
                    Who::One(block, thread),
                ],
            ),
            per_thread,
            flip: pick(random, [0, 0, 0, 1, 15]),
            per_block: pick(random, [self.threads, self.threads, self.threads, 0, 1]),
            first: pick(random, [0, 0, 0, 1, WARP, self.threads]) + if per_thread < 0 { self.threads - 1 } else { 0 },
        }
    }

    /// The pairs of statements that race, each with its memory.
    pub fn races(&self) -> Vec<([usize; 2], Memory)> {
        (0..self.statements.len()).flat_map(|later| self.races_of(later)).collect()
    }

    /// Those of one statement with itself and with earlier ones.
    fn races_of(&self, later: usize) -> impl Iterator<Item = ([usize; 2], Memory)> {
        (0..=later).filter_map(move |earlier| {
            let (Statement::Access(a), Statement::Access(b)) = (self.statements[earlier], self.statements[later])
            else {
                return None;
            };
            let may_conflict = a.memory == b.memory && [a.operation, b.operation] != [Operation::Load; 2];
            (may_conflict && self.race(a, b, &self.statements[earlier..later])).then_some(([earlier, later], a.memory))
        })
    }

    fn race(&self, a: Access, b: Access, between: &[Statement]) -> bool {
        let mut earlier: BTreeMap<_, Vec<Thread>> = BTreeMap::new();
        self.places(a, b.size).for_each(|(place, thread)| earlier.entry(place).or_default().push(thread));
        let are_atomic = |(own, _): Thread, (other, _): Thread| {
            [a, b]
                .iter()
                .all(|it| it.operation == Operation::Atomic || it.operation == Operation::BlockAtomic && own == other)
        };
        self.places(b, a.size).any(|(place, second)| {
            earlier.get(&place).is_some_and(|all| {
                all.iter().any(|&first| !are_atomic(first, second) && !precedes(first, second, between))
            })
        })
    }

    /// Each thread that makes an access, and its place in units of the larger of its size and `other_size`.
    fn places(&self, access: Access, other_size: u32) -> impl Iterator<Item = ((u32, u32), Thread)> {
        let all = (0..self.blocks).flat_map(|block| (0..self.threads).map(move |thread| (block, thread)));
        all.filter(move |&thread| access.who.includes(thread)).map(move |(block, thread)| {
            let element = (access.per_block * block + access.first)
                .wrapping_add_signed(access.per_thread * (thread ^ access.flip) as i32);
            let copy = if access.memory == Memory::Shared { block } else { 0 };
            ((copy, element * access.size / access.size.max(other_size)), (block, thread))
        })
    }
}

/// Whether the statements between two accesses order them.
fn precedes(first: Thread, second: Thread, between: &[Statement]) -> bool {
    let (mut own, mut others, mut is_fenced) = (Reach::None, Reach::None, false);
    for statement in between {
        match *statement {
            Statement::Access(_) => {}
            Statement::WarpBarrier if own == Reach::None => own = Reach::Warp,
            Statement::WarpBarrier => {}
            Statement::Barrier if others == Reach::None => own = Reach::Block,
            Statement::Barrier => (own, others) = (Reach::Block, Reach::Block),
            Statement::Handover(release, acquire) => {
                let leader_knows = first.1 == 0 || own == Reach::Block || own == Reach::Warp && first.1 < WARP;
                is_fenced |= leader_knows && matches!(release, Release::DeviceFence | Release::ReleasingAtomic);
                others = if is_fenced && others == Reach::None { Reach::Warp } else { others };
                is_fenced |= leader_knows && acquire != Acquire::AcquiringLoad;
                own = if own == Reach::None { Reach::Warp } else { own };
            }
        }
    }
    let (reach, warp) = if first.0 == second.0 { (own, first.1 / WARP) } else { (others, 0) };
    first == second || reach == Reach::Block || reach == Reach::Warp && second.1 / WARP == warp
}

impl Who {
    fn includes(self, (block, thread): Thread) -> bool {
        match self {
            Self::All => true,
            Self::ThreadsBelow(end) => thread < end,
            Self::Thread(one) => thread == one,
            Self::OddThreads => thread % 2 == 1,
            Self::Block(one) => block == one,
            Self::One(own, one) => (block, thread) == (own, one),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} blocks of {} threads", self.blocks, self.threads)?;
        self.statements.iter().enumerate().try_for_each(|(index, statement)| writeln!(f, "{index:3} {statement:?}"))
    }
}
