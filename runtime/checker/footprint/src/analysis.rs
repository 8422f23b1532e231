//! One kernel's footprints, remembered across launches that differ only in where their buffers are.

use inflight_ptx::Module;
use rustc_hash::FxHashMap;

use crate::{
    Extent, Launch, Span, Touched, lower, origins,
    program::{Arg, Op, Origin, OriginSet, Program, StepKind},
    read_param, runs, slice,
    walk::{self, Found, Plan},
};

/// A kernel with more operations than this, after pruning, is not walked.
const LARGEST: usize = 8_000;

/// The most steps that one launch may take. A kernel starts with several times that, and earns more with each launch,
/// so one whose every launch is new and hard soon gets guesses and does not slow the program down.
const LAUNCH_BUDGET: usize = 400_000;
const KERNEL_BUDGET: usize = 10 * LAUNCH_BUDGET;
const EARNED: usize = 4_000;

/// The most runs that the cache holds.
const CACHE_RUNS: usize = 1 << 14;

/// Values that can be addresses of CUDA memory. Mistaking a scalar for one costs time only.
const POINTERS: std::ops::Range<u64> = 1 << 32..1 << 57;

/// What is known of one kernel.
pub struct Analysis {
    plan: Option<Plan>,
    origins: Vec<Origin>,
    /// The parameter bytes that addresses depend on.
    inputs: Vec<Input>,
    inspected: OriginSet,
    /// The origins of the accesses that have several.
    mixed: Vec<OriginSet>,
    unwalked: Vec<Found>,
    has_loaded_base: bool,
    cache: FxHashMap<Vec<u64>, Vec<Entry>>,
    cached_runs: usize,
    key: Vec<u64>,
    budget: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Input {
    offset: usize,
    size: usize,
    origin: Option<usize>,
}

/// An access whose runs count from the value of `base`.
struct Entry {
    found: Found,
    base: Option<usize>,
}

impl Analysis {
    /// `None` if the module has no such kernel.
    pub fn of(module: &Module, kernel: &str) -> Option<Self> {
        let kernel = module.kernel(kernel)?;
        let mut program = lower::kernel(module, kernel);
        let (sets, has_loaded_base) = origins::trace(&mut program);
        slice::prune(&mut program);
        let inspected = origins::inspected(&program, &sets);
        slice::renumber(&mut program);
        let mut unwalked = walk::unwalked(&program);
        unwalked.sort_unstable();
        unwalked.dedup();
        Some(Self {
            origins: program.origins.clone(),
            inputs: inputs(&program, kernel.params_size().min(1 << 15) as usize),
            inspected,
            mixed: unwalked.iter().map(|found| found.origins).filter(|set| set.single().is_none()).collect(),
            unwalked,
            has_loaded_base,
            plan: (program.ops.len() <= LARGEST).then(|| Plan::new(program)),
            cache: FxHashMap::default(),
            cached_runs: 0,
            key: Vec::new(),
            budget: KERNEL_BUDGET,
        })
    }

    /// Whether the kernel reaches memory through pointers that it reads from memory. No footprint covers that.
    pub fn follows_loaded_pointers(&self) -> bool {
        self.has_loaded_base
    }

    /// Calls `each` with all that a launch touches.
    pub fn for_each_access(&mut self, launch: &Launch, mut each: impl FnMut(Touched)) {
        if launch.grid.contains(&0) || launch.block.contains(&0) {
            return;
        }
        self.budget = (self.budget + EARNED).min(KERNEL_BUDGET);
        let pointers = self.pointers(launch);
        self.make_key(launch, pointers);
        let entries = match self.cache.get(&self.key) {
            Some(entries) => entries,
            None => {
                let entries = self.work_out(launch, pointers);
                self.cached_runs += entries.len() + 1;
                if self.cached_runs > CACHE_RUNS {
                    self.cache.clear();
                    self.cached_runs = entries.len();
                }
                self.cache.entry(self.key.clone()).or_insert(entries)
            }
        };
        entries.iter().for_each(|entry| entry.report(&self.origins, launch, &mut each));
    }

    fn pointers(&self, launch: &Launch) -> OriginSet {
        let is_pointer = |&index: &usize| POINTERS.contains(&address(&self.origins, index, launch));
        (0..self.origins.len())
            .filter(is_pointer)
            .fold(OriginSet::default(), |set, index| set.union(OriginSet::of(index)))
    }

    /// Notes all that the footprint depends on. A pointer that only moves its accesses along is left out.
    fn make_key(&mut self, launch: &Launch, pointers: OriginSet) {
        let shared = self.mixed.iter().map(|set| set.intersection(pointers)).filter(|set| set.single().is_none());
        let fixed = shared.fold(self.inspected, OriginSet::union);
        self.key.clear();
        self.key.extend(
            launch.grid.iter().zip(launch.block).map(|(&grid, block)| u64::from(grid) << 32 | u64::from(block)),
        );
        self.key.extend(self.inputs.iter().map(|input| match input.origin {
            Some(index) if pointers.contains(index) && !fixed.contains(index) => POINTERS.start,
            _ => read_param(launch.params, input.offset, input.size).unwrap_or(0),
        }));
    }

    fn work_out(&mut self, launch: &Launch, pointers: OriginSet) -> Vec<Entry> {
        let granted = self.budget.min(LAUNCH_BUDGET);
        let mut left = granted;
        let walked = self.plan.as_ref().and_then(|plan| plan.walk(launch, &mut left));
        self.budget -= granted - left;

        let mut found = walked.unwrap_or_else(|| self.unwalked.clone());
        for found in found.iter_mut().filter(|found| found.runs.is_some()) {
            found.origins = found.origins.intersection(pointers);
        }
        found.sort_unstable();
        found.dedup();
        let mut entries = Vec::new();
        for alike in found.chunk_by(|a, b| {
            (a.mode, a.origins, a.guess, a.runs.is_some()) == (b.mode, b.origins, b.guess, b.runs.is_some())
        }) {
            let base = alike[0].origins.single();
            let start = base.map_or(Span::ORIGIN, |index| address(&self.origins, index, launch));
            let mut list: Vec<_> = alike.iter().filter_map(|found| found.runs).collect();
            runs::merge(&mut list);
            if base.is_none() {
                // Buffers may lie side by side, and a run from one into the next would count as out of bounds.
                for index in (0..self.origins.len()).filter(|&index| alike[0].origins.contains(index)) {
                    list = runs::cut(&list, address(&self.origins, index, launch));
                }
            }
            list.iter_mut().for_each(|runs| *runs = runs.moved(start, Span::ORIGIN));
            let unbounded = list.is_empty().then_some(None);
            entries.extend(
                list.into_iter()
                    .map(Some)
                    .chain(unbounded)
                    .map(|runs| Entry { found: Found { runs, ..alike[0] }, base }),
            );
        }
        entries
    }
}

impl Entry {
    fn report(&self, origins: &[Origin], launch: &Launch, each: &mut impl FnMut(Touched)) {
        let Found { mode, guess, runs, .. } = self.found;
        let is_variable = |runs: &Span| match self.base {
            Some(index) => matches!(origins[index], Origin::Variable { .. }),
            None => runs.start() >= walk::variable_address(0),
        };
        if let Some(runs) = runs.filter(|runs| !is_variable(runs)) {
            let runs = self.base.map_or(runs, |index| runs.moved(Span::ORIGIN, address(origins, index, launch)));
            return each(Touched { mode, extent: Extent::Bytes(runs), guess });
        }
        for (index, origin) in origins.iter().enumerate().filter(|(index, _)| self.found.origins.contains(*index)) {
            match origin {
                Origin::Variable { name, size } => {
                    let is_whole = runs == Some(Span::new(Span::ORIGIN, *size));
                    let guess = guess.or((!is_whole).then_some("the kernel touches only a part of this variable"));
                    each(Touched { mode, extent: Extent::Variable(name.clone()), guess });
                }
                Origin::Word(_) if runs.is_none() => match address(origins, index, launch) {
                    ..0x1_0000 => {}
                    pointer => each(Touched { mode, extent: Extent::Allocation(pointer), guess }),
                },
                Origin::Word(_) => {}
            }
        }
    }
}

fn address(origins: &[Origin], index: usize, launch: &Launch) -> u64 {
    match origins[index] {
        Origin::Word(offset) => read_param(launch.params, offset, 8).unwrap_or(0),
        Origin::Variable { .. } => walk::variable_address(index),
    }
}

fn inputs(program: &Program, params_size: usize) -> Vec<Input> {
    let mut inputs = Vec::new();
    for op in &program.ops {
        let Op::Set { kind: StepKind::Param, ty, args, .. } = op else { continue };
        if let Arg::Const(offset) = args[0] {
            let (offset, size) = (offset as usize, ty.bits as usize / 8);
            let origin = program.origins.iter().position(|origin| size == 8 && *origin == Origin::Word(offset));
            inputs.push(Input { offset, size, origin });
        } else {
            let word = |offset: usize| Input { offset, size: (params_size - offset).min(8), origin: None };
            return (0..params_size).step_by(8).map(word).collect();
        }
    }
    inputs.sort_unstable();
    inputs.dedup();
    inputs
}
