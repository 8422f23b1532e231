//! A random program, and what it computes if every step finishes before the next.

use std::ops::Range;

/// Memory is this many buffers of this many words, numbered straight through. The last buffer is pinned.
pub const BUFFERS: usize = 3;
pub const WORDS: usize = 12;

/// The legacy stream, a blocking one, and two that are non-blocking.
pub const STREAMS: usize = 4;
pub const LEGACY: usize = 0;
pub const BLOCKING: usize = 1;

pub const EVENTS: usize = 3;

/// Words within one buffer.
pub type Cells = Range<usize>;

#[derive(Clone, Debug)]
pub enum Statement {
    Set {
        stream: usize,
        to: Cells,
        value: u32,
    },
    Copy {
        stream: usize,
        to: Cells,
        from: Cells,
    },
    Mix {
        stream: usize,
        to: Cells,
        from: Cells,
    },
    /// The host adds 1 to a word of the pinned buffer.
    Increment {
        at: usize,
    },
    /// A blocking message to the next rank.
    Shift {
        to: Cells,
        from: Cells,
    },
    /// The same as two requests. Posts are numbered from 0.
    Post {
        to: Cells,
        from: Cells,
    },
    Finish {
        post: usize,
        polls: bool,
    },
    Record {
        event: usize,
        stream: usize,
    },
    StreamWait {
        stream: usize,
        event: usize,
    },
    EventWait {
        event: usize,
        polls: bool,
    },
    Synchronize {
        stream: usize,
        polls: bool,
    },
    SynchronizeAll,
}

impl Statement {
    pub fn stream(&self) -> Option<usize> {
        match *self {
            Self::Set { stream, .. } | Self::Copy { stream, .. } | Self::Mix { stream, .. } => Some(stream),
            _ => None,
        }
    }

    /// What the step writes, and what it only reads.
    fn cells(&self) -> (Cells, Cells) {
        match self.clone() {
            Self::Set { to, .. } => (to, 0..0),
            Self::Increment { at } => (at..at + 1, 0..0),
            Self::Copy { to, from, .. } | Self::Mix { to, from, .. } => (to, from),
            Self::Shift { to, from } | Self::Post { to, from } => (to, from),
            _ => (0..0, 0..0),
        }
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        let ((written, read), (also_written, also_read)) = (self.cells(), other.cells());
        overlap(&written, &also_written) || overlap(&written, &also_read) || overlap(&read, &also_written)
    }
}

pub fn overlap(a: &Cells, b: &Cells) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

pub fn initial_memory(rank: usize) -> Vec<u32> {
    (0..BUFFERS * WORDS).map(|cell| (1000 * (rank + 1) + cell) as u32).collect()
}

pub struct Program {
    pub steps: Vec<Statement>,
    pub is_racy: bool,
}

impl Program {
    /// The memory of one rank at the end.
    pub fn result(&self, rank: usize, ranks: usize) -> Vec<u32> {
        let mut all: Vec<_> = (0..ranks).map(initial_memory).collect();
        for step in &self.steps {
            let before = all.clone();
            for (rank, memory) in all.iter_mut().enumerate() {
                apply(step, memory, &before[rank], &before[(rank + ranks - 1) % ranks]);
            }
        }
        all.swap_remove(rank)
    }
}

fn apply(step: &Statement, memory: &mut [u32], before: &[u32], previous_rank: &[u32]) {
    match step.clone() {
        Statement::Set { to, value, .. } => memory[to].fill(value),
        Statement::Copy { to, from, .. } => memory[to].copy_from_slice(&before[from]),
        Statement::Mix { to, from, .. } => {
            to.zip(from).for_each(|(to, from)| memory[to] = before[to].wrapping_mul(3).wrapping_add(before[from]));
        }
        Statement::Increment { at } => memory[at] = memory[at].wrapping_add(1),
        Statement::Shift { to, from } | Statement::Post { to, from } => {
            memory[to].copy_from_slice(&previous_rank[from])
        }
        _ => {}
    }
}
