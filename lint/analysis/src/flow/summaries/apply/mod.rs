//! Applies a function's summary at a call, in place of following its body.

mod accesses;
mod stand_ins;
mod stores;

use std::{rc::Rc, sync::Arc};

use smallvec::{SmallVec, smallvec};

use self::stand_ins::StandIns;
use crate::{
    flow::{
        Frame, Machine,
        paths::Paths,
        value::{Region, Value},
    },
    logic::{Cond, Poly, Symbols},
    observed::{Loss, Needs},
    order::{Lane, QueuedKernel, TracedSpan},
    program::Ty,
    source::Span,
    summary::{Edge, Guard, Handle, HostWait, Number, Party, Query, Summary, Term, TermId},
};

type Regions = Rc<[(Cond, Region)]>;
type Lanes = SmallVec<[(Cond, Lane); 2]>;

pub(in crate::flow) struct Application<'m, 'p> {
    machine: &'m mut Machine<'p>,
    summary: &'p Summary,
    arguments: &'m [Value],
    result: Value,
    /// The place of each term that was asked for. It is `Unit` where the caller's value has no such part.
    places: Vec<Option<Value>>,
    /// The same as numbers, for the present `element`, and as memory.
    numbers: Vec<Option<Poly>>,
    regions: Vec<Option<Regions>>,
    /// What the sums have come to that are the same for any `element`.
    sums: Vec<Option<Poly>>,
    /// The terms that may change with `element`.
    computed: Vec<TermId>,
    stand_ins: StandIns,
    /// The lanes that each term leads to.
    reached: Vec<Option<Vec<Lane>>>,
    /// The last place that an access stood at, which those of one call share.
    site: Option<Rc<TracedSpan>>,
    /// Those that a term is or is bound to.
    streams: Vec<(TermId, Lanes)>,
    tests: Vec<Option<Cond>>,
    launches: Vec<Option<Rc<QueuedKernel>>>,
    /// Whether a value that the caller has lost track of is taken to be any variant of its enum, and any number.
    trusts_variants: bool,
    trusts_numbers: bool,
    requests: Vec<(u32, Lane)>,
    /// The size of an element of the buffer at hand.
    element: Poly,
    call: Span,
    /// Those that reach the call.
    paths: Cond,
}

impl<'m, 'p> Application<'m, 'p> {
    pub fn run(
        machine: &'m mut Machine<'p>,
        summary: &'p Summary,
        arguments: &'m [Value],
        output: &Ty,
        call: Span,
    ) -> Value {
        let result = machine.made(output);
        machine.stop_counting_holders(arguments);
        let (site, krate, first_local) = (machine.site(call), machine.frame().krate, machine.locals.len());
        let chain = machine.chain.replace(site);
        machine.frames.push(Frame { krate, first_local, call, ..Frame::default() });
        let (places, tests) = (vec![None; summary.terms.len()], vec![None; summary.tests.len()]);
        let (element, requests, paths) = (Symbols::ELEMENT.into(), Vec::new(), machine.path);
        let mut it = Self {
            machine,
            summary,
            arguments,
            result,
            places,
            numbers: vec![None; summary.terms.len()],
            regions: vec![None; summary.terms.len()],
            sums: vec![None; summary.sums.len()],
            computed: Vec::new(),
            stand_ins: StandIns::default(),
            reached: vec![None; summary.terms.len()],
            site: None,
            streams: Vec::new(),
            tests,
            launches: vec![None; summary.launches.len()],
            trusts_variants: false,
            trusts_numbers: false,
            requests,
            element,
            call,
            paths,
        };
        let earlier_work = summary.waiting_loop.map(|place| (place, it.machine.effects().work_on(Cond::ALWAYS)));
        it.apply();
        it.machine.frames.pop();
        it.machine.chain = chain;
        earlier_work.into_iter().for_each(|(place, work)| it.machine.effects().doubt(place, Loss::EmptyLoop, work));
        if summary.fails_in_flight && matches!(output, Ty::Result(_)) {
            it.machine.effects().doubt_success(&it.result, call);
        }
        it.result
    }

    fn apply(&mut self) {
        let summary = self.summary;
        if summary.exposed.len() + summary.waits.len() + summary.edges.len() + summary.in_flight.len() > 0 {
            self.machine.effects().note_activity();
            self.machine.devices.may_miss_work = true;
        }
        self.machine.devices.current = None;
        if summary.stops_tracking {
            self.machine.effects().stop_tracking(self.arguments);
        }
        self.machine.budget.spend(summary.terms.len() + summary.exposed.len() + summary.in_flight.len());
        self.allow_stand_ins();
        for alike in summary.exposed.chunk_by(|a, b| Arc::ptr_eq(&a.after, &b.after)) {
            let after = self.awaited(alike[0].after.iter().copied());
            alike.iter().for_each(|access| self.check(access, &after));
            self.stand_ins.begin_anew();
        }
        self.report_latent_races();
        summary
            .waits
            .chunk_by(|a, b| (a.guard, &a.assumed) == (b.guard, &b.assumed))
            .for_each(|alike| self.wait(alike));
        let dropped: Vec<_> = summary.drops.iter().map(|it| self.dropped(it)).collect();
        // The guards speak of the inputs as they were.
        summary.edges.iter().for_each(|edge| _ = self.guard(edge.guard));
        self.store();
        summary.edges.iter().for_each(|edge| self.learn_event(edge.waiter));
        let mut next = 0;
        for edges in summary.edges.chunk_by(|a, b| a.place == b.place) {
            summary.in_flight[next..edges[0].place].iter().for_each(|access| self.leave_in_flight(access));
            edges.chunk_by(|a, b| a.guard == b.guard).for_each(|alike| self.order(alike));
            self.stand_ins.begin_anew();
            next = edges[0].place;
        }
        summary.in_flight[next..].iter().for_each(|access| self.leave_in_flight(access));
        for &term in &summary.unwritten {
            self.regions(term).iter().for_each(|(_, region)| self.machine.devices.unwritten.add(region.buffer, None));
        }
        // Any of the function's waits may have come before.
        for (paths, value, span) in dropped {
            self.machine.only_on(paths, |machine| machine.discard(value, span));
        }
    }

    /// Adds edges with one guard together.
    fn order(&mut self, edges: &[Edge]) {
        let paths = self.machine.path & self.guard(edges[0].guard);
        if !paths.is_possible() {
            return;
        }
        let by_waiter: Vec<_> = edges.chunk_by(|a, b| a.waiter == b.waiter).collect();
        for alike in by_waiter.chunk_by(|a, b| a.iter().map(|it| it.awaited).eq(b.iter().map(|it| it.awaited))) {
            let mut waiters = self.lanes_in_edges(alike.iter().map(|edges| edges[0].waiter));
            let others = self.lanes_in_edges(alike[0].iter().map(|edge| edge.awaited));
            waiters.retain(|&waiter| !others.iter().any(|&other| self.machine.effects().joins_capture(waiter, other)));
            self.machine.timeline.wait_for_all(paths, &waiters, &others);
        }
    }

    /// Carries out waits with one guard and one reason together.
    fn wait(&mut self, alike: &[HostWait]) {
        let paths = self.machine.path & self.guard(alike[0].guard);
        if self.machine.may_have_work_in_flight() {
            let (mut traced, mut lost) = (Vec::new(), Vec::new());
            for wait in alike {
                let first = traced.len();
                self.add_awaited(wait.party, &mut traced);
                if wait.assumed.is_none() && traced[first..].contains(&Lane::Lost) {
                    lost.extend(traced.drain(first..));
                }
            }
            traced.sort_unstable();
            traced.dedup();
            match &alike[0].assumed {
                Some(reason) => self.machine.effects().await_assumed(paths, &traced, reason),
                None => _ = self.machine.effects().await_lanes(paths, &traced),
            }
            if !lost.is_empty() {
                self.machine.effects().await_assumed(paths, &lost, &(self.call, Loss::UnknownWait));
            }
        }
        self.machine.effects().note_callee_wait(paths, self.call);
    }

    /// An event that the function makes and records is known from here on, since its edges tell what it stands for.
    fn learn_event(&mut self, waiter: Party) {
        let Party::Term(term) = waiter else { return };
        if self.summary.is_output(term) && self.summary.handles.get(&term) == Some(&Handle::Event) {
            let place = self.place(term);
            self.machine.each_inner(place, &mut |machine, _, event| {
                machine.effects().add_made_event(&event);
                Value::Unit
            });
        }
    }

    /// In an edge, all streams stand for one that is not known.
    fn lanes_in_edges(&mut self, parties: impl Iterator<Item = Party>) -> Vec<Lane> {
        let mut lanes = self.awaited(parties);
        lanes.iter_mut().filter(|lane| **lane == Lane::Device).for_each(|lane| *lane = Lane::Lost);
        lanes.dedup();
        lanes
    }

    /// A reference to what a term stands for in the caller.
    fn place(&mut self, term: TermId) -> Value {
        if let Some(known) = &self.places[term] {
            return known.clone();
        }
        let place = match &self.summary.terms[term] {
            Term::Parameter(at) => self.machine.leaked(self.arguments.get(*at).cloned().unwrap_or_default()),
            Term::Static(id) => Value::Ref(self.machine.constant_cell(*id), true),
            Term::CStatic(variable) => {
                let variable = self.machine.effects().c_static(variable);
                self.machine.leaked(variable)
            }
            Term::Result => self.machine.leaked(self.result.clone()),
            Term::Field(base, name, ty) => {
                let base = self.place(*base);
                self.machine.each_inner(base, &mut |machine, cell, value| machine.named_part(cell, value, name, ty))
            }
            Term::Element(base, index, ty) => {
                let (base, index) = (self.place(*base), self.number(index));
                self.machine.each_inner(base, &mut |machine, _, value| machine.indexed_part(&value, &index, ty))
            }
            Term::Length(base) => match self.place(*base) {
                Value::Unit => Value::Unit,
                base => self.machine.length(&base),
            },
            Term::Computed(operator, a, b) => {
                let (a, b) = (self.number(a), self.number(b));
                return self.machine.symbols.apply(*operator, &a, &b).into();
            }
            Term::Global(name) => Value::Int(self.machine.symbols.named(name, false).into()),
            Term::ElementSize => return self.element.clone().into(),
            Term::Stored(_) | Term::Unknown => return Value::Unit,
        };
        self.places[term] = Some(place.clone());
        place
    }

    fn number(&mut self, number: &Number) -> Poly {
        let mut total = number.sum.map(|at| self.sum(at)).unwrap_or_default();
        total.constant = total.constant.wrapping_add(number.constant);
        total
    }

    fn sum(&mut self, at: usize) -> Poly {
        if let Some(known) = &self.sums[at] {
            return known.clone();
        }
        let products = &self.summary.sums[at];
        let sum = products.iter().fold(Poly::default(), |sum, (factors, coefficient)| {
            &sum + &factors.iter().fold(Poly::from(*coefficient), |product, factor| &product * &self.factor(*factor))
        });
        let mut factors = products.iter().flat_map(|product| &product.0);
        if factors.all(|&term| self.numbers[term].is_some() && !self.computed.contains(&term)) {
            self.sums[at] = Some(sum.clone());
        }
        sum
    }

    fn factor(&mut self, term: TermId) -> Poly {
        if let Some(known) = &self.numbers[term] {
            return known.clone();
        }
        let place = self.place(term);
        let number = self.machine.number(&place);
        self.computed
            .extend(matches!(self.summary.terms[term], Term::Computed(..) | Term::ElementSize).then_some(term));
        // What is not known may differ at each use.
        self.numbers[term] = Some(number.clone()).filter(|_| !matches!(place, Value::Unit));
        number
    }

    fn regions(&mut self, term: TermId) -> Regions {
        if self.regions[term].is_none() {
            let place = self.place(term);
            self.regions[term] = Some(self.machine.effects().regions(&place).into());
        }
        self.regions[term].clone().unwrap_or_default()
    }

    fn guard(&mut self, guard: Guard) -> Cond {
        let Guard::Test(at) = guard else { return (guard == Guard::Always).into() };
        if let Some(known) = self.tests[at] {
            return known;
        }
        let test = &self.summary.tests[at];
        let answer = self.answer(&test.query);
        let then = if answer.is_possible() { self.guard(test.then) } else { Cond::NEVER };
        let holds = answer.select(then, if answer == Cond::ALWAYS { Cond::NEVER } else { self.guard(test.otherwise) });
        let holds = self.machine.bounded(holds);
        self.tests[at] = Some(holds);
        holds
    }

    fn answer(&mut self, query: &Query) -> Cond {
        match query {
            Query::AtMost(number, bound) => {
                let number = self.number(number);
                let symbols = &mut self.machine.symbols;
                let is_trusted = self.trusts_numbers && symbols.has_guess(&number);
                let number = if is_trusted { symbols.named(("any number", &number), false).into() } else { number };
                symbols.at_most(&number, &(*bound).into())
            }
            Query::Case(term, name, count) => {
                let place = self.place(*term);
                self.machine.is_case(place, name, *count, self.trusts_variants && name != Symbols::SET)
            }
        }
    }

    /// The lanes that a party may be, each with its paths.
    fn lanes(&mut self, party: Party) -> Lanes {
        let lane = match party {
            Party::Term(term) => {
                if let Some(known) = self.streams.iter().find(|known| known.0 == term) {
                    return known.1.clone();
                }
                let (is_there, place) = (self.is_there(term), self.place(term));
                let lanes =
                    self.machine.effects().lanes_of(place).into_iter().map(|(paths, lane)| (paths & is_there, lane));
                let lanes: Lanes = lanes.filter(|lane| lane.0.is_possible()).collect();
                self.streams.push((term, lanes.clone()));
                return lanes;
            }
            Party::Legacy(device) => Lane::Legacy(device),
            Party::PerThread => self.machine.effects().per_thread_lane(),
            Party::Windows => Lane::Windows,
            Party::SomeStream => Lane::Lost,
            Party::AllStreams => Lane::Device,
            Party::AllRequests => Lane::Requests,
            Party::NewRequest { number, is_abandoned } => {
                let known = self.requests.iter().find(|request| request.0 == number).map(|request| request.1);
                known.unwrap_or_else(|| {
                    let lane = Lane::Of(self.machine.symbols.fresh(false));
                    self.requests.push((number, lane));
                    is_abandoned.then(|| self.machine.effects().abandon(lane));
                    lane
                })
            }
        };
        smallvec![(Cond::ALWAYS, lane)]
    }

    /// The paths on which a term exists, if it is what a static may hold.
    fn is_there(&mut self, term: TermId) -> Cond {
        let Term::Field(base, ..) = self.summary.terms[term] else { return Cond::ALWAYS };
        let Term::Static(id) = self.summary.terms[base] else { return self.is_there(base) };
        if !self.machine.program[id].syntax.is_thread_local {
            return Cond::ALWAYS;
        }
        let place = self.place(base);
        match self.machine.type_of(&self.machine.peeled(&place)) {
            Ty::Option(_) | Ty::Unknown => self.machine.is_case(place, Symbols::SET, 2, false),
            _ => Cond::ALWAYS,
        }
    }

    /// All the lanes that these parties lead to, in order.
    fn awaited(&mut self, parties: impl Iterator<Item = Party>) -> Vec<Lane> {
        let mut lanes = Vec::new();
        parties.for_each(|party| self.add_awaited(party, &mut lanes));
        lanes.sort_unstable();
        lanes.dedup();
        lanes
    }

    fn add_awaited(&mut self, party: Party, all: &mut Vec<Lane>) {
        let Party::Term(term) = party else { return all.extend(self.lanes(party).into_iter().map(|lane| lane.1)) };
        if self.reached[term].is_none() {
            let place = self.place(term);
            let mut lanes = self.machine.effects().reached_by(std::slice::from_ref(&place));
            match self.summary.handles.get(&term).filter(|_| lanes.is_empty()) {
                Some(Handle::Stream) => lanes.extend(self.lanes(party).into_iter().map(|lane| lane.1)),
                Some(Handle::Event) => drop(self.machine.each_inner(place, &mut |machine, _, event| {
                    lanes.push(machine.effects().event(&event).unwrap_or(Lane::Lost));
                    Value::Unit
                })),
                None => {}
            }
            self.reached[term] = Some(lanes);
        }
        all.extend_from_slice(self.reached[term].as_deref().unwrap_or_default());
    }

    fn report_latent_races(&mut self) {
        if self.summary.latent.is_empty() {
            return;
        }
        // No wait of the caller's bears on these races, and a case that a function handles does occur.
        let tests = std::mem::replace(&mut self.tests, vec![None; self.summary.tests.len()]);
        self.trusts_variants = true;
        for latent in &self.summary.latent {
            // A race that needs a redirection too is often ruled out by a check far away.
            let trusts_numbers = latent.race.needs != Needs::Static;
            if std::mem::replace(&mut self.trusts_numbers, trusts_numbers) != trusts_numbers {
                self.tests.fill(None);
            }
            let mut paths = self.machine.path & self.guard(latent.guard);
            let mut streams = None;
            if let Some(parties) = latent.streams.filter(|_| paths.is_possible()) {
                let own = Lane::Of(self.machine.symbols.fresh(false));
                let [first, second] = parties.map(|it| it.map_or(smallvec![(Cond::ALWAYS, own)], |it| self.lanes(it)));
                let mut differ = Cond::NEVER;
                for (a, b) in first.iter().flat_map(|a| second.iter().map(move |b| (a, b))) {
                    let is_expected = latent.expects_two_streams && a.1 != b.1 && ![a.1, b.1].contains(&Lane::Lost);
                    if a.1 == own || b.1 == own || is_expected || !self.machine.timeline.may_be_same(a.1, b.1) {
                        (differ, streams) = (differ | a.0 & b.0, Some([a.1, b.1]));
                    }
                }
                paths &= differ;
            }
            if paths.is_certain_within(self.machine.path) {
                self.machine.effects().report_from_callee(&latent.race, paths, streams);
            }
        }
        (self.tests, self.trusts_variants, self.trusts_numbers) = (tests, false, false);
    }
}
