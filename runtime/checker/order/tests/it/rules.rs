//! Which rule a race falls under, and that one bug is one finding.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use inflight_order::{
    Access, Actor, Context, Memory,
    Mode::{self, Read, Write},
    Op, Order, Site, Span, Stream, StreamKind,
};
use inflight_protocol::Rule;

pub const BUFFER: Range<u64> = 1000..1100;

pub const FIRST: Actor = Actor::Stream(Stream(0));
pub const SECOND: Actor = Actor::Stream(Stream(1));

/// A process with two streams.
pub struct Process(pub Order<()>);

impl Process {
    pub fn with(mut order: Order<()>) -> Self {
        (0..2).for_each(|_| _ = order.create_stream(Context(0), StreamKind::NonBlocking));
        Self(order)
    }

    /// With a device buffer that is ready for use.
    pub fn new() -> Self {
        let mut process = Self::with(Order::default());
        process.allocate(100, Actor::Host, BUFFER, Memory::Device);
        process.wait(FIRST);
        process
    }

    fn op(&mut self, site: Site, actor: Actor) -> Arc<Op<()>> {
        match actor {
            Actor::Stream(stream) => self.0.enqueue(stream, site, ()),
            _ => self.0.begin(actor, site, ()),
        }
    }

    pub fn allocate(&mut self, site: Site, actor: Actor, range: Range<u64>, memory: Memory) {
        let op = self.op(site, actor);
        self.0.allocate(&op, range, memory);
    }

    pub fn free(&mut self, site: Site, actor: Actor, address: u64, doubt: Option<&'static str>) {
        let op = self.op(site, actor);
        self.0.free(&op, address, doubt);
    }

    pub fn touch(&mut self, site: Site, actor: Actor, mode: Mode, bytes: Range<u64>) -> Arc<Op<()>> {
        let op = self.op(site, actor);
        self.0.access(&op, &[Access::new(mode, Span::new(bytes.start, bytes.end - bytes.start))]);
        op
    }

    pub fn wait(&mut self, stream: Actor) {
        self.wait_at(200, stream);
    }

    fn wait_at(&mut self, site: Site, stream: Actor) {
        self.0.host_wait(&self.0.stream_point(stream.stream().unwrap()), Some((site, 5)));
    }

    /// The rules of the findings that are not secondary, each with whether it is certain.
    fn findings(&mut self) -> Vec<(Rule, bool)> {
        let best: BTreeMap<_, _> =
            self.0.take_races().into_iter().filter(|race| race.is_best).map(|race| (race.id, race)).collect();
        best.values().filter(|race| !race.secondary).map(|race| (race.fault.rule, race.fault.guess.is_none())).collect()
    }

    pub fn rules(&mut self) -> Vec<Rule> {
        self.findings().into_iter().map(|(rule, _)| rule).collect()
    }
}

#[test]
fn a_race_falls_under_the_first_rule_that_fits() {
    let cases = [
        (FIRST, Write, SECOND, Read, Some(Rule::CrossStreamRace)),
        (FIRST, Read, SECOND, Write, Some(Rule::CrossStreamRace)),
        (FIRST, Write, Actor::Mpi, Read, Some(Rule::UnsyncedMpiBuffer)),
        (FIRST, Write, Actor::Request, Write, Some(Rule::UnsyncedMpiBuffer)),
        (FIRST, Write, Actor::Host, Read, Some(Rule::UnsyncedHostAccess)),
        (FIRST, Read, Actor::Mpi, Write, Some(Rule::AsyncInputReuse)),
        (FIRST, Read, Actor::Host, Write, Some(Rule::AsyncInputReuse)),
        (Actor::Request, Write, FIRST, Read, Some(Rule::PendingRequestBuffer)),
        (Actor::Request, Read, Actor::Host, Write, Some(Rule::PendingRequestBuffer)),
        (Actor::Request, Read, FIRST, Read, None),
        (FIRST, Mode::Atomic, SECOND, Mode::Atomic, None),
        (FIRST, Write, FIRST, Write, None),
        (Actor::Mpi, Write, FIRST, Write, None),
    ];
    for (earlier, first, later, second, rule) in cases {
        let mut process = Process::new();
        process.touch(1, earlier, first, BUFFER);
        process.touch(2, later, second, BUFFER);
        assert_eq!(process.rules(), Vec::from_iter(rule), "{earlier:?} {first:?}, {later:?} {second:?}");
    }
}

#[test]
fn a_buffer_is_a_temporary_until_it_is_sent_again() {
    for (rounds, rule) in [(1, Rule::TemporaryDeviceBuffer), (2, Rule::UnsyncedMpiBuffer)] {
        let mut process = Process::with(Order::default());
        process.allocate(1, FIRST, BUFFER, Memory::Device);
        for _ in 0..rounds {
            process.touch(2, FIRST, Write, BUFFER);
            process.touch(3, Actor::Mpi, Read, BUFFER);
        }
        assert_eq!(process.rules(), [rule]);
    }
}

#[test]
fn a_buffer_that_holds_more_than_its_message_is_no_temporary() {
    let mut process = Process::with(Order::default());
    process.allocate(1, FIRST, BUFFER, Memory::Device);
    process.touch(2, FIRST, Write, BUFFER);
    process.touch(3, Actor::Mpi, Read, 1000..1010);
    assert_eq!(process.rules(), [Rule::UnsyncedMpiBuffer]);
}

#[test]
fn one_missing_wait_is_one_finding() {
    let mut process = Process::new();
    process.touch(1, FIRST, Write, BUFFER);
    process.touch(2, FIRST, Write, BUFFER);
    process.touch(3, Actor::Mpi, Read, BUFFER);
    process.touch(4, Actor::Mpi, Read, BUFFER);
    assert_eq!(process.rules(), [Rule::UnsyncedMpiBuffer]);
}

#[test]
fn a_freed_block_is_in_flight_for_good_but_its_successor_is_not() {
    let mut process = Process::new();
    process.free(1, FIRST, BUFFER.start, None);
    process.wait(FIRST);
    process.touch(2, Actor::Mpi, Read, BUFFER);
    assert_eq!(process.rules(), [Rule::FreedInFlight]);

    process.touch(3, FIRST, Write, BUFFER);
    process.rules();
    process.allocate(4, SECOND, BUFFER, Memory::Device);
    process.touch(5, SECOND, Write, BUFFER);
    assert_eq!(process.rules(), []);
}

#[test]
fn a_free_that_waits_is_in_doubt_only_against_streams() {
    for (user, is_certain) in [(FIRST, false), (Actor::Request, true)] {
        let mut process = Process::new();
        process.touch(1, user, Read, BUFFER);
        process.free(2, Actor::Host, BUFFER.start, Some("it waits"));
        assert_eq!(process.findings(), [(Rule::FreedInFlight, is_certain)]);
    }
}

#[test]
fn an_access_may_not_reach_past_either_end_of_its_block() {
    for (bytes, rules) in [(BUFFER, &[][..]), (1050..1101, &[Rule::OutOfBounds]), (999..1050, &[Rule::OutOfBounds])] {
        let mut process = Process::new();
        process.touch(1, Actor::Mpi, Read, bytes);
        assert_eq!(process.rules(), rules);
    }
}

#[test]
fn work_that_the_driver_refused_races_with_nothing_later() {
    let mut process = Process::new();
    let refused = process.touch(1, FIRST, Write, BUFFER);
    process.0.cancel(&refused);
    process.touch(2, Actor::Mpi, Read, BUFFER);
    assert_eq!(process.rules(), []);
}

#[test]
fn pinned_memory_churns_when_it_is_replaced_twice_without_growing() {
    for (sizes, churns) in [(&[8, 8][..], false), (&[8, 8, 8], true), (&[8, 16, 32, 64], false), (&[32, 16, 8], true)] {
        let mut process = Process::with(Order::default());
        for size in sizes {
            process.allocate(1, Actor::Host, 1000..1000 + size, Memory::Pinned);
            process.touch(2, Actor::Mpi, Read, 1000..1008);
            process.free(3, Actor::Host, 1000, None);
        }
        assert_eq!(process.rules(), Vec::from_iter(churns.then_some(Rule::PinnedBufferChurn)), "{sizes:?}");
    }
}

#[test]
fn a_wait_is_useless_if_no_access_depends_on_it() {
    let mut process = Process::with(Order::judging_waits());
    for _ in 0..3 {
        process.touch(1, FIRST, Write, BUFFER);
        process.wait_at(10, FIRST);
        process.touch(2, FIRST, Write, BUFFER);
        process.wait_at(11, FIRST);
        process.wait_at(12, FIRST);
        process.touch(3, Actor::Mpi, Read, BUFFER);
    }
    let useless: BTreeMap<_, _> =
        process.0.wait_totals().map(|(site, it)| (site, (it.useless, it.useless_nanos))).collect();
    assert_eq!(useless[&11], (0, 0));
    assert_eq!(useless[&12], (3, 15));
    assert_eq!(useless[&10], (3, 15));
}
