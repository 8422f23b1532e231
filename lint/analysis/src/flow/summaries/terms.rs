//! Puts the values, numbers and conditions of one analysis into the terms of a summary.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::{
    flow::{
        Machine,
        heap::Key,
        inputs::{PathId, PathStep, Root},
    },
    logic::{Cond, Poly, Question, Symbol, Symbols},
    summary::{Guard, Number, Query, Sum, Summary, Term, TermId, Test},
};

/// How many steps an access path or a computation may have.
const MAX_STEPS: usize = 10;
/// How many tests a guard may depend on, and how many more that have only one outcome on its paths.
const MAX_TESTS: usize = 6;

pub(super) struct Terms<'m, 'p> {
    pub machine: &'m Machine<'p>,
    pub summary: Summary,
    /// The paths on which the function returns, and not with an error.
    pub returns: Cond,
    ids: FxHashMap<Term, TermId>,
    paths: FxHashMap<PathId, Option<TermId>>,
    /// By the numbers that they come from. The empty one stands for all that are not known.
    sums: FxHashMap<Poly, usize>,
    /// What [`Self::is_nameable`] has said of whole paths.
    nameable: RefCell<FxHashMap<PathId, bool>>,
    /// What [`Self::spell`] and [`Self::guard`] have said.
    guards: FxHashMap<Cond, Guard>,
    guards_of_paths: FxHashMap<[Cond; 2], Guard>,
    /// What was worked out by [`Self::without_guesses`] and by [`Self::on_inputs`].
    projections: [FxHashMap<Cond, Cond>; 2],
}

impl<'m, 'p> Terms<'m, 'p> {
    pub fn new(machine: &'m Machine<'p>, returns: Cond) -> Self {
        let (summary, ids, paths, sums, nameable, guards, guards_of_paths, projections) = Default::default();
        Self { machine, summary, returns, ids, paths, sums, nameable, guards, guards_of_paths, projections }
    }

    pub fn add(&mut self, term: Term) -> TermId {
        let terms = &mut self.summary.terms;
        *self.ids.entry(term).or_insert_with_key(|term| {
            terms.push(term.clone());
            terms.len() - 1
        })
    }

    /// Whether a caller can follow a path.
    pub fn is_nameable(&self, path: PathId) -> bool {
        *self.nameable.borrow_mut().entry(path).or_insert_with(|| self.is_nameable_after(path, 0))
    }

    fn is_nameable_after(&self, path: PathId, steps: usize) -> bool {
        let it = &self.machine.inputs[path];
        match &it.step {
            _ if it.root == Root::Made || steps > MAX_STEPS => false,
            PathStep::Start => true,
            PathStep::Part(base, Key::Index(index)) => {
                self.is_known(index, steps + 1) && self.is_nameable_after(*base, steps + 1)
            }
            PathStep::Part(base, _) | PathStep::Length(base) => self.is_nameable_after(*base, steps + 1),
        }
    }

    /// Whether a caller can work a number out.
    pub fn is_known(&self, number: &Poly, steps: usize) -> bool {
        let Machine { symbols, inputs, .. } = self.machine;
        number.symbols().all(|symbol| match (inputs.of(symbol), symbols.definition(symbol)) {
            _ if steps > MAX_STEPS || symbols.is_guess(symbol) => false,
            (Some(path), _) => self.is_nameable_after(path, steps),
            (_, Some((_, a, b))) => self.is_known(a, steps + 3) && self.is_known(b, steps + 3),
            _ => self.global(symbol).is_some(),
        })
    }

    fn global(&self, symbol: Symbol) -> Option<Term> {
        let named = Symbols::GLOBALS.into_iter().find(|name| self.machine.symbols.find(name) == Some(symbol));
        named.map(Term::Global).or((symbol == Symbols::ELEMENT).then_some(Term::ElementSize))
    }

    pub fn path(&mut self, path: PathId) -> Option<TermId> {
        if let Some(&known) = self.paths.get(&path) {
            return known;
        }
        let it = &self.machine.inputs[path];
        let term = match (&it.step, it.root) {
            _ if !self.is_nameable(path) => None,
            (PathStep::Start, Root::Parameter(at)) => Some(Term::Parameter(at)),
            (PathStep::Start, Root::Static(id)) => Some(Term::Static(id)),
            (PathStep::Start, Root::CStatic(at)) => Some(Term::CStatic(self.machine.devices.c_statics[at].0.clone())),
            (PathStep::Start, Root::Made) => None,
            (PathStep::Length(base), _) => self.path(*base).map(Term::Length),
            (PathStep::Part(base, key), _) => self.path(*base).map(|base| match key {
                Key::Field(name) => Term::Field(base, *name, it.ty),
                Key::Index(index) => Term::Element(base, self.number(index), it.ty),
            }),
        };
        let id = term.map(|term| self.add(term));
        self.paths.insert(path, id);
        id
    }

    /// The term of a path with 0 for each of its indices.
    pub fn in_first_elements(&mut self, path: PathId) -> Option<TermId> {
        let inputs = &self.machine.inputs;
        let term = match &inputs[path].step {
            PathStep::Part(base, key) if inputs.has_element(path) => match (self.in_first_elements(*base)?, key) {
                (base, Key::Field(name)) => Term::Field(base, *name, inputs[path].ty),
                (base, Key::Index(_)) => Term::Element(base, Number::default(), inputs[path].ty),
            },
            _ => return self.path(path),
        };
        Some(self.add(term))
    }

    /// The term of the outermost collection on a path, or else of the path itself, as far as that can be named.
    pub fn widened(&mut self, path: PathId) -> Option<TermId> {
        let inputs = &self.machine.inputs;
        let is_cut =
            |path: &PathId| matches!(inputs[*path].step, PathStep::Part(_, Key::Index(_))) || !self.is_nameable(*path);
        match inputs.ancestors(path).filter(is_cut).last() {
            Some(cut) => self.path(inputs.parent(cut)?),
            None => self.path(path),
        }
    }

    pub fn number(&mut self, number: &Poly) -> Number {
        if let Some(constant) = number.as_constant() {
            return Number { constant, sum: None };
        } else if !self.is_known(number, 0) {
            let unknown = vec![(vec![self.add(Term::Unknown)], 1)];
            return Number { constant: 0, sum: Some(self.sum(Poly::default(), |_| unknown)) };
        }
        let products = |this: &mut Self| {
            let terms = number.terms().iter();
            terms.map(|(factors, by)| (factors.iter().map(|it| this.factor(*it)).collect(), *by)).collect()
        };
        Number { constant: number.constant, sum: Some(self.sum(number.varying(), products)) }
    }

    fn sum(&mut self, key: Poly, products: impl FnOnce(&mut Self) -> Sum) -> usize {
        self.sums.get(&key).copied().unwrap_or_else(|| {
            let products = products(self);
            self.sums.insert(key, self.summary.sums.len());
            self.summary.sums.push(products);
            self.summary.sums.len() - 1
        })
    }

    fn factor(&mut self, symbol: Symbol) -> TermId {
        let machine = self.machine;
        machine.inputs.of(symbol).and_then(|path| self.path(path)).unwrap_or_else(|| {
            let term = match machine.symbols.definition(symbol) {
                Some((operator, a, b)) => Term::Computed(*operator, self.number(a), self.number(b)),
                None => self.global(symbol).unwrap_or(Term::Unknown),
            };
            self.add(term)
        })
    }

    /// Where `paths` holds for some outcome of all that the lint has lost track of.
    pub fn without_guesses(&mut self, paths: Cond) -> Cond {
        let symbols = &self.machine.symbols;
        paths.projected(&mut |variable| symbols.question(variable).is_some(), &mut self.projections[0])
    }

    /// The inputs for which `paths` can be taken.
    pub fn on_inputs(&mut self, paths: Cond) -> Cond {
        let mut done = std::mem::take(&mut self.projections[1]);
        let mut is_input = |variable| match self.machine.symbols.question(variable) {
            Some(Question::AtMost(number, _)) => self.is_known(number, 0),
            Some(Question::Case(symbol, ..)) => self.machine.inputs.of(*symbol).is_some_and(|it| self.is_nameable(it)),
            None => false,
        };
        let projected = paths.projected(&mut is_input, &mut done);
        self.projections[1] = done;
        projected
    }

    /// The guard of something that happens on `paths`. It may be wider than they are.
    pub fn guard(&mut self, paths: Cond) -> Guard {
        if self.returns.implies(paths) {
            return Guard::Always;
        } else if let Some(&known) = self.guards_of_paths.get(&[paths, self.returns]) {
            return known;
        }
        let inputs = self.on_inputs(paths & self.returns);
        let guard = self.guard_of_inputs(inputs);
        self.guards_of_paths.insert([paths, self.returns], guard);
        guard
    }

    /// The same, unless it would be wider.
    pub fn exact_guard(&mut self, paths: Cond) -> Option<Guard> {
        let (inputs, care) = (self.on_inputs(paths), self.on_inputs(self.returns));
        let exact = inputs.simplified_within(care);
        let is_exact = (inputs & self.returns).implies(paths) && exact.variables().len() <= MAX_TESTS;
        (is_exact && paths.is_possible()).then(|| self.spell(exact))
    }

    /// The guard of a condition on the inputs.
    pub fn guard_of_inputs(&mut self, inputs: Cond) -> Guard {
        let (care, machine) = (self.on_inputs(self.returns), self.machine);
        let root = |variable| match machine.symbols.question(variable) {
            Some(Question::Case(symbol, ..)) => machine.inputs.of(*symbol).map(|path| machine.inputs[path].root),
            _ => None,
        };
        // The tests of numbers go first, and those of statics last.
        let kinds: [&dyn Fn(Cond) -> bool; 2] =
            [&|it| root(it).is_some(), &|it| matches!(root(it), Some(Root::Static(_)))];
        let exact = inputs.simplified_within(care);
        if exact.variables().len() <= MAX_TESTS {
            return self.spell(exact);
        }
        let mut simple = exact;
        for is_kept in kinds {
            if simple.variables().len() > MAX_TESTS {
                simple = simple.projected(&mut |variable| is_kept(variable), &mut FxHashMap::default());
            }
        }
        let simple = if simple.variables().len() > MAX_TESTS { Cond::ALWAYS } else { simple };
        // A test that must always come out one way costs a caller little, and rules much out.
        let outcomes = exact.variables().into_iter().flat_map(|test| [test, !test]);
        let needed = outcomes.filter(|&outcome| exact.implies(outcome) && !simple.implies(outcome)).take(MAX_TESTS);
        self.spell(needed.fold(simple, |all, outcome| all & outcome))
    }

    fn spell(&mut self, cond: Cond) -> Guard {
        let Some([variable, low, high]) = cond.branches() else {
            return if cond.is_possible() { Guard::Always } else { Guard::Never };
        };
        if let Some(&known) = self.guards.get(&cond) {
            return known;
        }
        let query = match self.machine.symbols.question(variable) {
            Some(Question::AtMost(number, bound)) => Query::AtMost(self.number(number), *bound),
            Some(Question::Case(symbol, name, count)) => Query::Case(self.factor(*symbol), *name, *count),
            None => return Guard::Always,
        };
        let test = Test { query, then: self.spell(high), otherwise: self.spell(low) };
        self.summary.tests.push(test);
        let guard = Guard::Test(self.summary.tests.len() - 1);
        self.guards.insert(cond, guard);
        guard
    }
}
