//! Host threads with clocks of their own.
//!
//! A thread that works or waits has a seat, and each change to what it has waited for makes a new version of that seat.
//! Threads pass on only those version numbers, which the caller can do without a lock or an allocation. The next
//! operation of a thread turns the numbers that it has heard into a [`Point`].

use std::{collections::VecDeque, sync::Arc};

use crate::{Actor, Op, Order, Point, Site};

/// How many threads can have a clock of their own at once.
pub const SEATS: usize = 64;

/// A thread that hears of an older version than so many is given the oldest that is left, which holds more.
const VERSIONS: usize = 256;

/// How many accesses each lane remembers for other threads once one thread has waited for them.
pub(crate) const LINGERING: usize = 1024;

pub(crate) struct Threads {
    /// What some thread has waited for, and what all count as having waited for.
    pub anyone: Point,
    everyone: Point,
    seats: Vec<Seat>,
    /// The seats of ended threads, the oldest first.
    vacant: VecDeque<usize>,
}

/// Its next thread inherits it, so a later version always holds an earlier one.
struct Seat {
    version: u64,
    /// The last is that of `version`.
    points: VecDeque<Point>,
    /// The version of each seat that it holds.
    heard: [u64; SEATS],
}

impl Seat {
    fn at(&self, version: u64) -> &Point {
        &self.points[(self.points.len() - 1).saturating_sub(self.version.saturating_sub(version) as usize)]
    }
}

impl<T> Order<T> {
    /// The threads part here: all follow what has been waited for so far.
    fn threads(&mut self) -> &mut Threads {
        let (seats, vacant) = Default::default();
        self.threads.get_or_insert_with(|| Threads {
            anyone: self.host.clone(),
            everyone: self.host.clone(),
            seats,
            vacant,
        })
    }

    /// A seat for a thread that has `heard` these versions. `None` if all are taken.
    pub fn take_seat(&mut self, heard: impl Fn(usize) -> u64) -> Option<usize> {
        let Threads { seats, vacant, .. } = self.threads();
        match vacant.iter().position(|&seat| heard(seat) >= seats[seat].version) {
            None if seats.len() < SEATS => {
                seats.push(Seat { version: 0, points: [Point::default()].into(), heard: [0; SEATS] });
                Some(seats.len() - 1)
            }
            known => vacant.remove(known.unwrap_or(0)),
        }
    }

    pub fn vacate(&mut self, seat: usize) {
        self.threads().vacant.push_back(seat);
    }

    /// Until [`Self::leave_seat`], the host is the thread in this seat.
    pub fn enter_seat(&mut self, seat: usize, heard: impl Fn(usize) -> u64) {
        let Threads { everyone, seats, .. } = self.threads();
        let mut point = seats[seat].at(u64::MAX).clone();
        point.join(everyone);
        for other in (0..seats.len()).filter(|&other| other != seat) {
            let version = heard(other);
            if version > seats[seat].heard[other] {
                seats[seat].heard[other] = version;
                point.join(seats[other].at(version));
            }
        }
        self.host = point;
    }

    /// Gives the seat's version.
    pub fn leave_seat(&mut self, seat: usize) -> u64 {
        let Some(Threads { anyone, seats, .. }) = &mut self.threads else { return 0 };
        let own = &mut seats[seat];
        if !own.at(u64::MAX).contains(&self.host) {
            anyone.join(&self.host);
            if own.points.len() == VERSIONS {
                own.points.pop_front();
            }
            own.points.push_back(self.host.clone());
            own.version += 1;
        }
        own.version
    }

    /// Until [`Self::leave_unseated`], the host is a thread whose edges cannot be seen. So it follows all others.
    pub fn enter_unseated(&mut self) {
        self.host = self.threads().anyone.clone();
    }

    /// If that thread has worked or waited, all others follow it.
    pub fn leave_unseated(&mut self, has_worked: bool) {
        let Some(Threads { anyone, everyone, .. }) = &mut self.threads else { return };
        if has_worked || !anyone.contains(&self.host) {
            anyone.join(&self.host);
            everyone.join(anyone);
        }
    }

    /// Puts the later operations of all threads after `point`.
    pub fn all_threads_wait(&mut self, point: &Point) {
        self.host_wait(point, None);
        if let Some(Threads { anyone, everyone, .. }) = &mut self.threads {
            anyone.join(point);
            everyone.join(point);
        }
    }

    /// The plain accesses of a thread. Unlike the operations of [`Self::begin`], those of two threads are not in line.
    pub fn begin_on_thread(&mut self, site: Site, data: T) -> Arc<Op<T>> {
        self.issued += 1;
        let lane = self.lanes.append(None, &mut self.host, &Point::default(), self.issued, false);
        Arc::new(Op::new(Actor::Host, site, self.issued, lane, self.host.clone(), data))
    }
}

/// Whether some thread has waited for the operation.
pub(crate) fn is_finished<T>(host: &Point, threads: &Option<Threads>, op: &Op<T>) -> bool {
    host.covers(op) || threads.as_ref().is_some_and(|threads| threads.anyone.covers(op))
}
