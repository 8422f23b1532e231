//! Runs a program for all threads of a launch at once, splitting the box of threads only where they differ.

mod loops;

use crate::{
    Direction, Launch, Span,
    affine::Split,
    graph::Graph,
    live::Live,
    program::{Arg, Int, Op, OriginSet, Program, Reg, StepKind, Touch},
    runs,
    threads::{Spares, Threads},
    value::{Stuck, Value},
};

use loops::Trial;

const UNKNOWN_INDEX: &str = "the kernel's index comes from data, or from arithmetic that is not followed";
const DATA_DECIDES: &str = "whether the kernel makes this access depends on data";
const SCATTERED: &str = "the kernel's accesses are too scattered to list";
const TOO_LONG: &str = "the kernel's index arithmetic is too long to follow";

/// How deep branches on data and loops may nest.
const DEEPEST: usize = 48;

/// A made-up address for a module variable, so that offsets into it are followed like any others.
pub fn variable_address(index: usize) -> u64 {
    (1 << 56) + ((index as u64) << 40)
}

/// A program with the facts about its control flow that a walk needs.
pub struct Plan {
    pub program: Program,
    forks: Vec<Option<Fork>>,
    loops: Vec<Option<Vec<bool>>>,
    live: Live,
}

/// What a branch means when data decides it.
struct Fork {
    join: usize,
    written: Vec<Reg>,
    /// The branch can run again before its join.
    repeats: bool,
    /// The accesses of its arms, if it closes a loop whose results nothing later needs.
    only_touches: Option<Vec<usize>>,
}

impl Plan {
    pub fn new(program: Program) -> Self {
        let graph = Graph::of(&program.ops);
        let live = Live::of(&program.ops, program.regs);
        let fork = |(pc, op): (usize, &Op)| {
            let arms = matches!(op, Op::Branch { .. }).then(|| graph.arms(pc))?;
            let written: Vec<Reg> = arms.iter().filter_map(|&pc| program.ops[pc].writes()).collect();
            let (join, repeats) = (graph.join(pc), arms.contains(&pc));
            let touches = || arms.iter().copied().filter(|&pc| matches!(program.ops[pc], Op::Touch(_))).collect();
            let only_touches = (repeats && !written.iter().any(|&reg| live.has(join, reg))).then(touches);
            Some(Fork { join, written, repeats, only_touches })
        };
        let forks = program.ops.iter().enumerate().map(fork).collect();
        Self { forks, loops: graph.loops(), live, program }
    }

    /// The accesses of a launch, or `None` if finding them takes more steps than the budget, which is charged.
    pub fn walk(&self, launch: &Launch, budget: &mut usize) -> Option<Vec<Found>> {
        let (found, open, spares) = Default::default();
        let has_address = vec![None; self.program.ops.len()];
        let mut walk = Walk { plan: self, params: launch.params, found, has_address, budget, open, spares, depth: 0 };
        walk.explore(Threads::of(launch, self.program.regs), &mut Goal::Reach(self.program.ops.len()))?;
        Some(walk.found)
    }
}

/// What is known of a program's accesses without running it.
pub fn unwalked(program: &Program) -> Vec<Found> {
    let touches = program.ops.iter().filter_map(|op| if let Op::Touch(touch) = op { Some(touch) } else { None });
    touches.map(|touch| Found::of(touch, None, Some(TOO_LONG))).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Found {
    pub mode: Direction,
    pub origins: OriginSet,
    pub guess: Option<&'static str>,
    /// `None` for anywhere in the allocations of the origins.
    pub runs: Option<Span>,
}

impl Found {
    fn of(touch: &Touch, runs: Option<Span>, guess: Option<&'static str>) -> Self {
        Self { mode: touch.mode, origins: touch.origins, guess, runs }
    }
}

/// Where an exploration ends.
enum Goal<'a> {
    Reach(usize),
    Lap(Trial<'a>),
}

struct Walk<'a> {
    plan: &'a Plan,
    params: &'a [u8],
    found: Vec<Found>,
    /// For each access that has been met, whether its address has ever been known.
    has_address: Vec<Option<bool>>,
    budget: &'a mut usize,
    /// The repeating branches on data whose arms are being explored.
    open: Vec<usize>,
    spares: Spares,
    depth: usize,
}

impl<'a> Walk<'a> {
    fn spend(&mut self, steps: usize) -> Option<()> {
        *self.budget = self.budget.saturating_sub(steps);
        (*self.budget > 0 && self.depth < DEEPEST).then_some(())
    }

    fn explore(&mut self, start: Threads, goal: &mut Goal<'a>) -> Option<()> {
        self.depth += 1;
        let mut pending = vec![start];
        while let Some(mut threads) = pending.pop() {
            self.spend(threads.regs.len() / 8)?;
            while !self.has_arrived(&threads, goal) {
                self.spend(1)?;
                self.pass_header(&mut threads)?;
                match self.step(&mut threads) {
                    Ok(()) => {}
                    Err(Stuck::Split(split)) => {
                        pending.extend(threads.refine(split, &self.plan.live[threads.pc], &mut self.spares))
                    }
                    Err(Stuck::Unknown) => self.fork(&mut threads, goal)?,
                }
            }
            self.spares.push(threads.regs);
        }
        self.depth -= 1;
        Some(())
    }

    fn has_arrived(&self, threads: &Threads, goal: &mut Goal) -> bool {
        match goal {
            Goal::Reach(pc) => {
                [*pc, self.plan.program.ops.len()].contains(&threads.pc) || self.open.contains(&threads.pc)
            }
            Goal::Lap(trial) => trial.has_ended(threads),
        }
    }

    /// Runs one operation. Only a branch on data ends in [`Stuck::Unknown`].
    fn step(&mut self, threads: &mut Threads) -> Result<(), Stuck> {
        let mut next = threads.pc + 1;
        match &self.plan.program.ops[threads.pc] {
            Op::Set { dst, kind, ty, args } => {
                threads.regs[*dst] = known(self.compute(threads, *kind, *ty, args))?.unwrap_or(Value::Unknown);
            }
            Op::Touch(touch) => self.touch(threads, touch)?,
            Op::Branch { predicate, when, target } => {
                if let Some(join) = self.leave_blind_loop(threads.pc) {
                    next = join;
                } else if threads.domain.uniform(&threads.value(*predicate), Int::PREDICATE)? == i128::from(*when) {
                    next = *target;
                }
            }
            Op::Jump(target) => next = *target,
        }
        threads.go_to(next);
        Ok(())
    }

    /// More laps tell nothing new of a loop in which data has decided every address, as in a sort. Gives where that ends.
    fn leave_blind_loop(&mut self, branch: usize) -> Option<usize> {
        let fork = self.plan.forks[branch].as_ref()?;
        let touches = fork.only_touches.as_ref()?;
        touches.iter().all(|&pc| self.has_address[pc] == Some(false)).then_some(())?;
        for &pc in touches {
            if let Op::Touch(touch) = &self.plan.program.ops[pc] {
                self.found.push(Found::of(touch, None, Some(UNKNOWN_INDEX)));
            }
        }
        Some(fork.join)
    }

    fn compute(&self, threads: &Threads, kind: StepKind, ty: Int, args: &[Arg]) -> Result<Value, Stuck> {
        let [a, b, c] = std::array::from_fn(|index| args.get(index).map_or(Value::Unknown, |&arg| threads.value(arg)));
        match kind {
            StepKind::Variable(index) => Ok(Value::constant(variable_address(index).into())),
            StepKind::Param => {
                let offset = threads.domain.uniform(&a, Int::U64)? as usize;
                let bits = crate::read_param(self.params, offset, ty.bits as usize / 8).ok_or(Stuck::Unknown)?;
                threads.domain.number(&Value::constant(bits.into()), ty).map(Value::Affine)
            }
            _ => threads.domain.evaluate(kind, ty, [&a, &b, &c]),
        }
    }

    fn touch(&mut self, threads: &Threads, touch: &Touch) -> Result<(), Split> {
        let domain = &threads.domain;
        let address = known(domain.number(&threads.value(touch.address), Int::U64))?;
        let size = known(domain.uniform(&threads.value(touch.size), Int { bits: 32, signed: false }))?;
        let before = self.found.len();
        *self.has_address[threads.pc].get_or_insert_default() |= address.is_some() && size.is_some();
        match address.zip(size) {
            Some((_, 0)) => {}
            Some((mut address, size)) => {
                address.constant += i128::from(touch.offset);
                let is_exact = runs::cover(domain, &address, size as u64, |runs| {
                    self.found.push(Found::of(touch, Some(runs), None))
                });
                if !is_exact {
                    self.found[before..].iter_mut().for_each(|found| found.guess = Some(SCATTERED));
                }
            }
            None => self.found.push(Found::of(touch, None, Some(UNKNOWN_INDEX))),
        }
        *self.budget = self.budget.saturating_sub((self.found.len() - before) / 4);
        Ok(())
    }

    /// Takes both arms of a branch on data, then goes on from their join without what they wrote.
    fn fork(&mut self, threads: &mut Threads, goal: &mut Goal) -> Option<()> {
        let (pc, plan) = (threads.pc, self.plan);
        let fork = plan.forks[pc].as_ref()?;
        if let Goal::Lap(trial) = goal
            && !trial.contains(fork.join)
        {
            threads.go_to(fork.join);
            return Some(());
        }
        let forget = |threads: &mut Threads| fork.written.iter().for_each(|&reg| threads.regs[reg] = Value::Unknown);
        if fork.repeats {
            // With its own effects forgotten, this pass through the branch stands for all later ones.
            forget(threads);
            self.open.push(pc);
        }
        let mut starts = Vec::new();
        for next in plan.program.ops[pc].successors(pc) {
            starts.push(self.found.len());
            let mut arm = threads.copy(&plan.live[pc], &mut self.spares);
            arm.go_to(next);
            self.explore(arm, &mut Goal::Reach(fork.join))?;
        }
        self.open.pop_if(|open| *open == pc);
        self.doubt(starts[0], starts[1]);
        forget(threads);
        threads.go_to(fork.join);
        Some(())
    }

    /// Marks the accesses of two arms as guesses, except those that both make.
    fn doubt(&mut self, first: usize, second: usize) {
        let (first, second) = self.found[first..].split_at_mut(second - first);
        second.sort_unstable();
        for found in first.iter_mut().filter(|found| second.binary_search(found).is_err()) {
            found.guess.get_or_insert(DATA_DECIDES);
        }
        first.sort_unstable();
        for found in second.iter_mut().filter(|found| first.binary_search(found).is_err()) {
            found.guess.get_or_insert(DATA_DECIDES);
        }
    }
}

/// Passes a split on, and turns an unknown value into `None`.
fn known<T>(result: Result<T, Stuck>) -> Result<Option<T>, Split> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Stuck::Unknown) => Ok(None),
        Err(Stuck::Split(split)) => Err(split),
    }
}
