//! Operations and their accesses.

use std::{
    hash::{BuildHasher, Hash},
    sync::atomic::{AtomicU64, Ordering},
};

use inflight_protocol::race::Agent;
use rustc_hash::FxBuildHasher;

use crate::{Point, Span, Stream};

/// A place in the program. Races between the same two sites are one finding.
pub type Site = u64;

/// Stands in for the second site of a fault that has none in this process, and differs from all real ones.
pub fn stand_in_site(key: impl Hash) -> Site {
    FxBuildHasher.hash_one(key) | 1 << 63
}

/// Who carries an operation out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Actor {
    Host,
    /// A blocking MPI call.
    Mpi,
    Request,
    Stream(Stream),
}

impl Actor {
    pub fn agent(self) -> Agent {
        match self {
            Self::Host => Agent::Host,
            Self::Stream(_) => Agent::Stream,
            Self::Mpi => Agent::MpiCall,
            Self::Request => Agent::Request,
        }
    }

    pub fn is_mpi(self) -> bool {
        matches!(self, Self::Mpi | Self::Request)
    }

    pub fn stream(self) -> Option<Stream> {
        if let Self::Stream(stream) = self { Some(stream) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    Read,
    Write,
    /// A change that does not race with others of its kind.
    Atomic,
    Allocate,
    Free,
}

impl Mode {
    pub fn conflicts_with(self, other: Self) -> bool {
        !matches!((self, other), (Self::Read, Self::Read) | (Self::Atomic, Self::Atomic))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub span: Span,
    pub mode: Mode,
    /// Why the bytes or the mode are only a guess.
    pub guess: Option<&'static str>,
}

impl Access {
    pub fn new(mode: Mode, span: Span) -> Self {
        Self { span, mode, guess: None }
    }
}

/// One launch, copy, MPI call, request or host access.
#[derive(Debug)]
pub struct Op<T> {
    pub actor: Actor,
    pub site: Site,
    /// Its place in the order in which the host issued the operations, from 1.
    pub number: u64,
    pub data: T,
    pub(crate) lane: usize,
    /// When it ends on its lane: its number, or for a request the time of its completion.
    time: AtomicU64,
    /// All that precedes it.
    pub(crate) point: Point,
}

impl<T> Op<T> {
    pub(crate) fn new(actor: Actor, site: Site, number: u64, lane: usize, point: Point, data: T) -> Self {
        let time = AtomicU64::new(if actor == Actor::Request { u64::MAX } else { number });
        Self { actor, site, number, data, lane, time, point }
    }

    /// The operation with all that precedes it.
    pub fn point(&self) -> &Point {
        &self.point
    }

    /// All that precedes an operation of a stream, without itself.
    pub fn before(&self) -> Point {
        let mut point = self.point.clone();
        point.stop_at(self.lane, self.number - 1);
        point
    }

    pub(crate) fn time(&self) -> u64 {
        self.time.load(Ordering::Relaxed)
    }

    pub(crate) fn finish(&self, time: u64) {
        self.time.fetch_min(time, Ordering::Relaxed);
    }
}
