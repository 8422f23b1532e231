//! What a run has seen.

use std::ops::Range;

use super::mask::WARP;
use crate::name::Name;
use crate::source::Span;

pub(crate) struct Outcome {
    pub conflicts: Vec<Conflict>,
    /// In the order in which they first ran.
    pub sites: Vec<Site>,
    pub fit: Fit,
    pub footprint: Footprint,
    pub used_guess: bool,
    /// The lengths of the shared arrays, a hint at the block's shape.
    pub lengths: Vec<u32>,
    /// By how much a loop steps that shares out work among the threads, a better hint.
    pub stride: Option<u32>,
    /// Whether a loop steps by this run's number of threads, under a name that says so.
    pub steps_by_block: bool,
    pub loss: Option<Loss>,
    /// Values that the kernel tests its guessed parameters for, by position.
    pub hints: Vec<(usize, i64)>,
    pub fuel_spent: usize,
}

pub(crate) struct Footprint {
    /// Bytes from the watched pointer.
    pub ranges: Vec<Range<i64>>,
    /// Whether there can be no other.
    pub is_exact: bool,
}

/// A place at which a race may have gone unseen.
#[derive(Clone)]
pub(crate) struct Loss {
    pub span: Span,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Read,
    Write,
    Atomic,
}

impl Operation {
    pub(super) fn conflicts_with(self, other: Self) -> bool {
        self != other || self == Self::Write
    }
}

/// An access in the source, with the calls that lead to it, innermost first.
#[derive(Clone)]
pub(crate) struct Site {
    pub span: Span,
    pub callers: Vec<Span>,
    /// When it first and last ran, on a clock that counts accesses.
    pub times: [usize; 2],
    /// Whether it is an asynchronous copy.
    pub is_copy: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Event {
    /// An index into [`Outcome::sites`].
    pub site: usize,
    /// An index into the scenario's blocks.
    pub block: usize,
    pub thread: usize,
    pub operation: Operation,
}

#[derive(Clone)]
pub(crate) struct Conflict {
    pub array: Name,
    /// The earlier access in the program's order, then the later one.
    pub events: [Event; 2],
    /// Whether the addresses depend on a guessed value.
    pub guessed: bool,
    /// How many block barriers came before it.
    pub interval: usize,
}

impl Conflict {
    pub fn is_within_warp(&self) -> bool {
        self.is_within_block() && self.events[0].thread / WARP == self.events[1].thread / WARP
    }

    pub fn is_within_block(&self) -> bool {
        self.events[0].block == self.events[1].block
    }
}

/// The signs that a kernel was written for a launch, weightiest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fit {
    pub in_bounds: bool,
    pub touches_shared: bool,
    /// No statement makes two threads write one cell.
    pub apart: bool,
    /// Every cell that is read is also written.
    pub initialized: bool,
    /// Every cell is written.
    pub fills: bool,
}

impl Outcome {
    /// Whether this run made the two accesses of another run's conflict, in the same order.
    pub fn exercises(&self, other: &Self, conflict: &Conflict) -> bool {
        let [earlier, later] = conflict.events.map(|event| {
            let site = &other.sites[event.site];
            self.sites.iter().find(|own| own.span == site.span && own.callers == site.callers).map(|own| own.times)
        });
        earlier.zip(later).is_some_and(|([first, _], [_, last])| first <= last)
    }
}
