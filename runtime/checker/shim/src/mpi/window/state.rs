//! One window: its epochs as origin and as target.

use std::{collections::VecDeque, ops::Range};

use inflight_order::Access;
use inflight_protocol::{
    log,
    window::{Clock, Side},
};
use rustc_hash::FxHashMap;

use super::{
    exposure::{Exposure, Memory},
    locks::Locks,
    series,
};
use crate::{
    call::{Call, Request},
    log::unmodelled,
    mpi::{comm::own_rank, effect::Remote},
    state::sharing,
};

/// Past this many transfers without a flush the oldest counts as complete. A program may wait for each by its request.
const MAX_HELD: usize = 1 << 16;

pub struct Window {
    memory: Memory,
    /// World ranks, in the window's order.
    members: Vec<u32>,
    /// The number of the latest epoch of each clock, with this rank as the target.
    epochs: FxHashMap<Clock, u32>,
    /// How many access epochs this rank has started towards each world rank.
    starts: FxHashMap<u32, u32>,
    is_started: bool,
    pub locks: Locks,
    /// Whether its ranks map each other's memory.
    pub is_shared: bool,
    fenced: Option<Exposure>,
    posted: Option<Exposure>,
    passive: Exposure,
    /// The transfers whose origin buffers are in flight, with their targets.
    held: VecDeque<(i32, Request)>,
}

impl Window {
    pub fn new(id: u64, members: Vec<u32>, base: u64, unit: i64) -> Self {
        Self {
            memory: Memory { window: id, base, unit, regions: Vec::new() },
            members,
            epochs: FxHashMap::default(),
            starts: FxHashMap::default(),
            is_started: false,
            locks: Locks::default(),
            is_shared: false,
            fenced: None,
            posted: None,
            passive: Exposure::new(vec![(Clock::Barrier, 0)]),
            held: VecDeque::new(),
        }
    }

    pub fn attach(&mut self, call: &Call, region: Range<u64>) {
        self.memory.regions.push(region);
        self.passive.add_in_flight(call, &self.memory);
    }

    pub fn detach(&mut self, start: u64) {
        self.memory.regions.retain(|region| region.start != start);
    }

    fn open(&mut self, call: &Call, clocks: impl IntoIterator<Item = Clock>) -> Exposure {
        let next = |clock| {
            let epoch = self.epochs.entry(clock).or_default();
            *epoch = epoch.wrapping_add(1);
            (clock, *epoch)
        };
        let mut exposure = Exposure::new(clocks.into_iter().map(next).collect());
        exposure.add_in_flight(call, &self.memory);
        exposure
    }

    fn close(&self, call: &Call, exposure: Option<Exposure>) {
        exposure.into_iter().for_each(|exposure| exposure.close(call, &self.memory));
    }

    pub fn fence(&mut self, call: &Call) {
        self.release(call, None);
        let next = self.open(call, [Clock::Fence]);
        let last = self.fenced.replace(next);
        self.close(call, last);
        self.meet(call, Clock::Fence);
    }

    pub fn post(&mut self, call: &Call, origins: &[u32]) {
        self.posted = Some(self.open(call, origins.iter().copied().map(Clock::Post)));
    }

    pub fn wait(&mut self, call: &Call) {
        let last = self.posted.take();
        self.close(call, last);
    }

    pub fn start(&mut self, targets: &[u32]) {
        self.is_started = true;
        for &target in targets {
            let starts = self.starts.entry(target).or_default();
            *starts = starts.wrapping_add(1);
        }
    }

    pub fn complete(&mut self, call: &Call) {
        self.is_started = false;
        self.release(call, None);
    }

    pub fn unlock(&mut self, call: &Call, target: Option<i32>) {
        self.locks.unlock(target);
        self.release(call, target);
    }

    pub fn flush(&mut self, call: &Call, target: Option<i32>) {
        self.locks.flush(target);
        self.release(call, target);
    }

    /// Lets the ranks that share the window's memory know that they are in the same call.
    fn meet(&self, call: &Call, clock: Clock) {
        if self.is_shared {
            // A thread is watched once it is known to be the program's.
            call.caller();
            sharing::meet((self.memory.window, clock, self.epochs.get(&clock)));
        }
    }

    /// `present` holds the sorted world ranks that take part.
    pub fn barrier(&mut self, call: &Call, present: &[u32]) {
        if self.members.iter().all(|member| present.binary_search(member).is_ok()) {
            let next = self.open(call, [Clock::Barrier]);
            let last = std::mem::replace(&mut self.passive, next);
            self.close(call, Some(last));
            self.signal_active(call);
            self.locks.barrier();
            self.meet(call, Clock::Barrier);
        } else {
            self.locks.hear();
            self.signal(call, false);
        }
    }

    /// A window's own calls do not order anything within one of its active epochs.
    pub fn signal(&mut self, call: &Call, is_own_call: bool) {
        self.passive.signal(call, &self.memory);
        self.passive.admit_no_more();
        if !is_own_call {
            self.signal_active(call);
        }
    }

    fn signal_active(&mut self, call: &Call) {
        self.fenced.iter_mut().chain(&mut self.posted).for_each(|exposure| exposure.signal(call, &self.memory));
    }

    pub fn saw_work(&mut self, work: &log::LoggedAccess, accesses: &[Access]) {
        for exposure in self.fenced.iter_mut().chain(&mut self.posted).chain([&mut self.passive]) {
            accesses.iter().for_each(|&access| exposure.add_new(work, access, &self.memory));
        }
    }

    /// The transfer `fetches` if it brings data back.
    pub fn log_transfer(&mut self, call: &Call, what: &str, remote: &Remote, fetches: bool) {
        let Some(&target) = usize::try_from(remote.target).ok().and_then(|index| self.members.get(index)) else {
            return;
        };
        unmodelled("host accesses to a window", "only the target's device work is checked against a transfer");
        let (clock, epoch) = match own_rank() {
            _ if self.locks.are_held() => (Clock::Barrier, self.epochs.get(&Clock::Barrier)),
            Some(origin) if self.is_started => (Clock::Post(origin), self.starts.get(&target)),
            _ => (Clock::Fence, self.epochs.get(&Clock::Fence)),
        };
        let access = log::LoggedAccess {
            chain: call.chain(),
            lane: log::Lane::Mpi,
            mode: series::mode(remote.mode),
            what: what.to_owned(),
            link: None,
            captured: None,
            kernel_place: None,
        };
        let bytes = remote.shape.runs().unwrap_or_default().to_vec();
        let (displacement, is_unguarded) = (remote.displacement, self.locks.is_unguarded(remote.target));
        if let Some(origin) = own_rank().filter(|_| self.locks.are_held()) {
            crate::bounds::count(|bounds| &mut bounds.loose_transfers);
            let transfer = (access.clone(), bytes.clone(), Side::Origin { target, displacement, is_unguarded: false });
            self.locks.add((self.memory.window, origin), remote.target, transfer, fetches);
        }
        let side = Side::Origin { target, displacement, is_unguarded };
        series::add(self.memory.window, (clock, epoch.copied().unwrap_or(0)), access, bytes, side);
    }

    pub fn hold(&mut self, call: &Call, target: i32, request: Request) {
        if self.held.len() == MAX_HELD {
            unmodelled("MPI windows", "of very many transfers without a flush, the oldest count as complete");
            self.held.pop_front().into_iter().for_each(|(_, oldest)| call.complete(oldest));
        }
        self.held.push_back((target, request));
    }

    /// Gives back the origin buffers of the transfers to one target, or to all.
    pub fn release(&mut self, call: &Call, target: Option<i32>) {
        self.held.retain(|&(other, request)| {
            let is_done = target.is_none_or(|target| target == other);
            if is_done {
                call.complete(request);
            }
            !is_done
        });
    }

    pub fn free(mut self, call: &Call) {
        self.release(call, None);
        self.passive.close(call, &self.memory);
        if self.is_shared {
            crate::state::with(|state| state.unshare_window(self.memory.window));
        }
    }
}
