//! Random programs must have exactly the races that a search of their graph finds.

use std::{collections::BTreeSet, sync::Arc};

use fastrand::Rng;
use inflight_order::{
    Access, Actor, Context, Followers, Memory, Mode, Op, Order, Placed, Point, Site, Span, Stream, StreamKind,
};

use crate::graph::{Graph, Node};

/// A bit for each byte of memory.
type Bytes = u128;

/// Where the one block ends. Accesses beyond it are in no block, and so cannot be those of a follower.
const BLOCK_END: u64 = 90;

struct Listed(Vec<(Site, Vec<Placed>)>);

impl Followers<()> for Listed {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn size(&self) -> usize {
        self.0.iter().map(|(_, accesses)| accesses.len()).sum()
    }

    fn are_near(&self, span: Span) -> bool {
        self.0.iter().flat_map(|(_, accesses)| accesses).any(|(access, _)| access.span.is_near(span))
    }

    fn for_each(&self, (): &(), each: &mut dyn FnMut(Site, (), &[Placed])) {
        self.0.iter().for_each(|(site, accesses)| each(*site, (), accesses));
    }
}

struct Operation {
    site: Site,
    start: Node,
    end: Node,
    accesses: Vec<(Mode, Bytes)>,
}

/// One random program, told to the core and to the graph alike.
struct Program {
    random: Rng,
    order: Order<()>,
    graph: Graph,
    /// With few sites, later accesses replace earlier ones in the core.
    sites: u64,
    /// The live streams, each with its index in the graph. The first of each context is its legacy stream.
    streams: Vec<(Stream, usize)>,
    created: usize,
    events: [Option<(Point, Node)>; 3],
    requests: Vec<(Arc<Op<()>>, Node)>,
    /// Operations whose accesses the core has yet to be given.
    open: Vec<(Arc<Op<()>>, Vec<Access>)>,
    operations: Vec<Operation>,
    followers: usize,
}

impl Program {
    fn new(seed: u64) -> Self {
        let order = if seed.is_multiple_of(3) { Order::judging_waits() } else { Order::default() };
        let (streams, created, events, requests, open, operations, followers) = Default::default();
        let (random, graph, sites) =
            (Rng::with_seed(seed), Graph::new(), if seed.is_multiple_of(2) { 1 << 40 } else { 12 });
        let mut program =
            Self { random, order, graph, sites, streams, created, events, requests, open, operations, followers };
        (0..2).for_each(|context| program.create(context, StreamKind::Legacy));
        // The accesses of followers must lie in a block. Such a one has generation 0.
        let allocation = program.order.begin(Actor::Host, 0, ());
        program.order.allocate(&allocation, 0..BLOCK_END, Memory::Registered);
        program
    }

    fn create(&mut self, context: u64, kind: StreamKind) {
        self.streams.push((self.order.create_stream(Context(context), kind), self.created));
        self.graph.add_stream(context, kind);
        self.created += 1;
    }

    fn accesses(&mut self, site: Site) -> Vec<Access> {
        let mut random = Rng::with_seed(site * 2 + self.random.u64(..2));
        let access = |_| {
            let mode = [Mode::Read, Mode::Read, Mode::Write, Mode::Atomic][random.usize(..4)];
            Access::new(mode, Span::strided(random.u64(..80), random.u64(..6), random.u64(..20), random.u64(1..4)))
        };
        (0..2).map(access).collect()
    }

    fn operate(&mut self, actor: Actor, index: usize) {
        let site = self.random.u64(..self.sites);
        let accesses = self.accesses(site);
        let op = match actor {
            Actor::Stream(stream) => self.order.enqueue(stream, site, ()),
            _ => self.order.begin(actor, site, ()),
        };
        let (start, end) = match actor {
            Actor::Stream(_) => [self.graph.on_stream(index, None); 2].into(),
            Actor::Request => self.graph.post(),
            _ => [self.graph.on_host([]); 2].into(),
        };
        if actor.stream().is_some() && self.random.u8(..5) == 0 {
            self.order.open(&op);
            self.open.push((op.clone(), accesses.clone()));
        } else {
            self.order.access(&op, &accesses);
        }
        self.note(site, [start, end], &accesses);
        if actor == Actor::Request {
            self.requests.push((op, end));
        } else if actor.stream().is_some() && self.requests.is_empty() && self.order.can_lead(&op) {
            let followers = Listed((0..self.random.u8(..8)).map(|_| self.follower(index)).collect());
            self.order.follow(&op, Arc::new(followers));
        }
    }

    fn follower(&mut self, index: usize) -> (Site, Vec<Placed>) {
        let site = self.random.u64(..self.sites);
        let mut accesses = self.accesses(site);
        accesses.retain(|access| access.span.end() <= BLOCK_END);
        self.followers += 1;
        let node = self.graph.on_stream(index, None);
        self.note(site, [node; 2], &accesses);
        (site, accesses.into_iter().filter(|access| !access.span.is_empty()).map(|access| (access, 0)).collect())
    }

    fn note(&mut self, site: Site, [start, end]: [Node; 2], accesses: &[Access]) {
        let bytes = |span: Span| span.rows().flatten().fold(0, |bytes, byte| bytes | 1 << byte);
        let accesses = accesses.iter().map(|access| (access.mode, bytes(access.span))).collect();
        self.operations.push(Operation { site, start, end, accesses });
    }

    fn wait(&mut self, point: &Point, nodes: Vec<Node>) {
        self.order.host_wait(point, Some((0, 1)));
        self.graph.on_host(nodes);
    }

    fn report_late(&mut self, index: usize) {
        let (op, accesses) = self.open.remove(index);
        self.order.access(&op, &accesses);
        self.order.close(&op);
    }

    fn step(&mut self) {
        let pick = self.random.usize(..self.streams.len());
        let ((stream, index), event, context) = (self.streams[pick], self.random.usize(..3), self.random.u64(..2));
        match (self.random.u8(..24), self.events[event].clone()) {
            (0..8, _) => self.operate(Actor::Stream(stream), index),
            (8, _) => self.operate(Actor::Host, 0),
            (9, _) => self.operate(Actor::Mpi, 0),
            (10, _) => self.operate(Actor::Request, 0),
            (11..14, _) => self.events[event] = Some((self.order.record(stream), self.graph.on_stream(index, None))),
            (14..17, Some((point, node))) => {
                self.order.stream_wait(stream, &point);
                self.graph.on_stream(index, Some(node));
            }
            (17, Some((point, node))) => self.wait(&point, vec![node]),
            (18, _) => self.wait(&self.order.stream_point(stream), self.graph.stream_work(index)),
            (19, _) if event == 0 => {
                self.wait(&self.order.context_point(Context(context)), self.graph.context_work(context))
            }
            (19, _) if pick >= 2 && event == 1 => self.order.destroy_stream(self.streams.remove(pick).0),
            (20, _) => self.create(context, if event == 0 { StreamKind::NonBlocking } else { StreamKind::Blocking }),
            (21, _) if !self.requests.is_empty() => {
                let (request, end) = self.requests.remove(event % self.requests.len());
                self.order.complete(&request);
                self.graph.on_host([end]);
            }
            (22.., _) if !self.open.is_empty() => self.report_late(event % self.open.len()),
            _ => {}
        }
    }

    fn found(&mut self) -> BTreeSet<[Site; 2]> {
        (0..self.open.len()).for_each(|_| self.report_late(0));
        let faults = self.order.take_races().into_iter().map(|race| race.fault);
        faults.map(|fault| sorted(fault.earlier.unwrap().op.site, fault.later.op.site)).collect()
    }

    fn expected(&self) -> BTreeSet<[Site; 2]> {
        let conflict = |(a, of_a): &(Mode, Bytes), (b, of_b): &(Mode, Bytes)| a.conflicts_with(*b) && of_a & of_b != 0;
        let mut races = BTreeSet::new();
        for (index, later) in self.operations.iter().enumerate() {
            for earlier in &self.operations[..index] {
                let conflicts = earlier.accesses.iter().any(|a| later.accesses.iter().any(|b| conflict(a, b)));
                if conflicts && !self.graph.reaches(earlier.end, later.start) {
                    races.insert(sorted(earlier.site, later.site));
                }
            }
        }
        races
    }
}

fn sorted(a: Site, b: Site) -> [Site; 2] {
    [a.min(b), a.max(b)]
}

#[test]
fn clocks_agree_with_graph_reachability() {
    let (mut races, mut followers) = (0, 0);
    for seed in 0..600 {
        let mut program = Program::new(seed);
        (0..if seed % 50 < 2 { 300 } else { 50 }).for_each(|_| program.step());
        let expected = program.expected();
        assert_eq!(program.found(), expected, "seed {seed}");
        races += expected.len();
        followers += program.followers;
    }
    assert!(races > 2000 && followers > 500, "the programs have only {races} races and {followers} followers");
}
