//! Finds the accesses of a summary that lie in a value which the caller has not opened. One then stands for them all.

use super::{Application, Regions};
use crate::{
    api::{Memory, Work},
    flow::{paths::Paths, value::Value},
    logic::Cond,
    order::Tracking,
    summary::{Guard, Party, Query, Term, TermId, Use},
};

/// A summary with fewer accesses than this saves too little for the risk of having to start again.
const MANY_ACCESSES: usize = 96;

#[derive(Default)]
pub(super) struct StandIns {
    /// For each term that was asked about, the unopened one that it lies in. It is empty where no access may stand for others.
    wholes: Vec<Option<Option<TermId>>>,
    /// The objects that a term may be, unless it may be something else.
    objects: Vec<Option<Option<Regions>>>,
    /// What [`Application::wide_guard`] has said of each test.
    tests: Vec<Option<Cond>>,
    /// Those that were made, each with its paths.
    made: Vec<((TermId, Party, bool, Tracking), Cond)>,
}

impl StandIns {
    /// The accesses from here on are ordered otherwise.
    pub fn begin_anew(&mut self) {
        self.made.clear();
    }
}

impl Application<'_, '_> {
    pub(super) fn allow_stand_ins(&mut self) {
        let Self { summary, stand_ins, .. } = self;
        let least = if self.machine.world.input.prefers_summaries { 0 } else { MANY_ACCESSES };
        if self.machine.unopened.is_allowed && summary.exposed.len() + summary.in_flight.len() >= least {
            stand_ins.wholes.resize(summary.terms.len(), None);
            stand_ins.objects.resize(summary.terms.len(), None);
            stand_ins.tests.resize(summary.tests.len(), None);
        }
    }

    /// The term of the access that stands for this one, and its paths. It has none if an earlier one has covered them.
    pub(super) fn stand_in(&mut self, access: &Use) -> Option<(TermId, Cond)> {
        let is_plain = access.memory == Memory::Device && !matches!(access.work, Work::Mpi | Work::Free);
        let (on, whole) = (access.on.filter(|_| is_plain)?, self.whole(access.buffer)?);
        let key = (whole, on, access.writes, access.tracking);
        let at = self.stand_ins.made.iter().rposition(|made| made.0 == key).or_else(|| self.add_stand_in(key))?;
        let covered = self.stand_ins.made[at].1;
        let guard = if covered == Cond::ALWAYS { Cond::NEVER } else { self.wide_guard(access.guard) };
        self.stand_ins.made[at].1 |= guard;
        Some((whole, if guard.implies(covered) { Cond::NEVER } else { guard }))
    }

    /// It may have more paths than those that it stands for, so it must not order a blocking stream with the legacy one.
    fn add_stand_in(&mut self, key @ (whole, on, ..): (TermId, Party, bool, Tracking)) -> Option<usize> {
        if self.lanes(on).iter().any(|lane| self.machine.timeline.brings_edges(lane.1)) {
            return None;
        }
        for (_, region) in self.objects(whole)?.iter() {
            self.machine.effects().add_unopened(region.buffer, self.summary, whole);
        }
        self.stand_ins.made.push((key, Cond::NEVER));
        Some(self.stand_ins.made.len() - 1)
    }

    /// Where a guard may hold, as far as that can be told without opening anything.
    fn wide_guard(&mut self, guard: Guard) -> Cond {
        let Guard::Test(at) = guard else { return self.guard(guard) };
        self.stand_ins.tests[at].unwrap_or_else(|| {
            let test = &self.summary.tests[at];
            let (then, otherwise) = (self.wide_guard(test.then), self.wide_guard(test.otherwise));
            let is_open =
                then != otherwise && matches!(test.query, Query::Case(term, ..) if self.whole(term).is_none());
            let holds = if is_open { self.answer(&test.query).select(then, otherwise) } else { then | otherwise };
            *self.stand_ins.tests[at].insert(holds.bounded_within(self.paths).unwrap_or(Cond::ALWAYS))
        })
    }

    /// The term that this one lies in, if nothing has looked at the part that leads to it.
    pub(super) fn whole(&mut self, term: TermId) -> Option<TermId> {
        self.stand_ins.wholes.get(term)?.unwrap_or_else(|| {
            let (base, field) = match &self.summary.terms[term] {
                Term::Field(base, name, _) => (*base, Some(name)),
                Term::Element(base, ..) | Term::Length(base) => (*base, None),
                _ => return None,
            };
            let whole = self.whole(base).or_else(|| {
                let objects = self.objects(base)?;
                objects.iter().all(|it| self.machine.effects().is_unopened(it.1.buffer, field)).then_some(base)
            });
            *self.stand_ins.wholes[term].insert(whole)
        })
    }

    pub(super) fn objects(&mut self, term: TermId) -> Option<Regions> {
        if self.stand_ins.objects[term].is_none() {
            let (place, before, mut objects) = (self.place(term), self.machine.path, Some(Vec::new()));
            self.machine.each_inner(place, &mut |machine, _, value| {
                let paths = if machine.path == before { Cond::ALWAYS } else { machine.path };
                match (value, &mut objects) {
                    (Value::Unit, _) => {}
                    (Value::Object(object), Some(objects)) => objects.push((paths, machine.whole(object))),
                    _ => objects = None,
                }
                Value::Unit
            });
            self.machine.path = before;
            self.stand_ins.objects[term] = Some(objects.map(Into::into));
        }
        self.stand_ins.objects[term].clone()?
    }
}
