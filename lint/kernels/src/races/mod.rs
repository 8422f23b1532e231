//! Chooses the launches to try on a kernel, and keeps the races that do not hang on a guess.
//!
//! What is not known of a launch is tried in several ways. Only the runs that fit the kernel best have a say (see
//! [`Fit`]), and each of them must show the race.

mod finding;
mod instances;
mod shapes;

use crate::run::{Conflict, Fit, Generic, MAX_THREADS, Outcome, Scenario, WARP, run};
use crate::syntax::Function;
use crate::unit::{Item, Traits, Unit};
use crate::{Launch, Race};

/// The work that one run may take. Real kernels reach their second pass over a tile well within it.
const RUN_FUEL: usize = 200_000;
/// The work after which a kernel that has shown no race is left alone, if its block's shape is not known.
const SEARCH_FUEL: usize = 200_000;

/// A run whose conflicts have stood up to the other guesses of the arguments.
struct Witness {
    block: [u32; 3],
    outcome: Outcome,
    /// Whether it took smaller arguments to fit. They leave threads idle, and then any shape fits.
    is_small: bool,
}

impl Fit {
    fn is_plausible(self) -> bool {
        self.in_bounds && self.touches_shared && self.apart && self.initialized
    }

    /// How far a run is to be believed, whatever share of the arrays it uses.
    fn rank(self) -> Self {
        Self { fills: true, ..self }
    }
}

pub(crate) fn find(unit: &Unit, item: &Item, launches: &[Launch]) -> Vec<Race> {
    let traits = unit.traits(item);
    let Some(kernel) = traits.uses_shared.then(|| unit.function(item)).flatten() else { return Vec::new() };
    let generics = if kernel.template.generics.is_empty() { Vec::new() } else { instances::arguments(unit, item) };
    let unknown = [Launch::default()];
    let mut races: Vec<Race> = Vec::new();
    for (index, launch) in if launches.is_empty() { &unknown } else { launches }.iter().enumerate() {
        if launches[..index].contains(launch) {
            continue;
        }
        let mut search = Search { unit, kernel, generics: &generics, launch, spent: 0 };
        let witness = match launch.block {
            Some(block) => is_legal(block).then(|| search.with_block(block, false)),
            None => search.over_blocks(traits),
        };
        for finding in witness.iter().flat_map(|witness| finding::describe(unit, kernel, witness)) {
            let launch = (!launches.is_empty()).then_some(index);
            races.push(Race { kernel: kernel.name.to_string(), launch, finding });
        }
    }
    races
}

fn threads(block: [u32; 3]) -> usize {
    block.into_iter().fold(1, |threads: usize, length| threads.saturating_mul(length as usize))
}

fn is_legal(block: [u32; 3]) -> bool {
    (2..=MAX_THREADS).contains(&threads(block))
}

struct Search<'a> {
    unit: &'a Unit,
    kernel: &'a Function,
    generics: &'a [Generic],
    launch: &'a Launch,
    spent: usize,
}

impl Search<'_> {
    /// Tries arguments that are far above the block's size, equal to it, and small.
    fn with_block(&mut self, block: [u32; 3], block_is_guess: bool) -> Witness {
        let size = threads(block) as i64;
        let mut guesses = [4 * size.max(64), size, 4].into_iter();
        let mut attempt = || {
            let (arguments, grid, guess) = (&self.launch.arguments, self.launch.grid, guesses.next()?);
            let scenario = Scenario {
                generics: self.generics,
                block,
                block_is_guess,
                block_index: [0; 3],
                grid,
                watch: None,
                arguments,
                guess,
                fuel: RUN_FUEL,
            };
            let outcome = run(self.unit, self.kernel, scenario);
            self.spent += outcome.fuel_spent;
            Some(Witness { block, outcome, is_small: guess <= size })
        };
        let mut best = attempt().expect("there is a first guess");
        while best.outcome.used_guess && !best.is_settled() {
            let Some(next) = attempt() else { break };
            if next.outcome.fit.rank() > best.outcome.fit.rank() {
                best = next;
            } else if next.outcome.fit.rank() == best.outcome.fit.rank() {
                best.outcome.conflicts.retain(|conflict| !conflict.guessed || races_on(&next.outcome, conflict));
            }
        }
        best
    }

    fn over_blocks(&mut self, traits: Traits) -> Option<Witness> {
        let dimensions = traits.dimensions;
        let (mut shapes, mut witnesses) = (shapes::usual(dimensions), Vec::<Witness>::new());
        while let Some(&block) = shapes.get(witnesses.len()) {
            let witness = self.with_block(block, true);
            let is_clean = witness.outcome.conflicts.is_empty();
            let fit = witness.outcome.fit;
            let is_outranked = !fit.fills && witnesses.iter().any(|other| other.outcome.fit > fit);
            if is_clean && fit.is_plausible() && witness.has_a_say(traits) && !is_outranked {
                return None;
            }
            if witnesses.is_empty() {
                shapes::add_from_lengths(&mut shapes, &witness.outcome.lengths, dimensions);
            }
            witnesses.push(witness);
            let is_promising =
                |witness: &Witness| witness.outcome.fit.is_plausible() && !witness.outcome.conflicts.is_empty();
            if self.spent > SEARCH_FUEL && !witnesses.iter().any(is_promising) {
                return None;
            }
        }
        agreed(witnesses, traits)
    }
}

impl Witness {
    /// Whether other guesses of the arguments could change nothing.
    fn is_settled(&self) -> bool {
        self.outcome.fit.is_plausible() && !self.outcome.conflicts.iter().any(|conflict| conflict.guessed)
    }

    /// Much that is wrong for a block is right for one warp. That clears a kernel only if it was written for one.
    fn has_a_say(&self, traits: Traits) -> bool {
        let is_for_one_warp = self.outcome.fit.fills && (traits.syncs_warps || !traits.syncs);
        !self.is_small && (threads(self.block) > WARP || is_for_one_warp)
    }
}

/// The likeliest launch, with the races that all equally plausible ones show too.
fn agreed(mut witnesses: Vec<Witness>, traits: Traits) -> Option<Witness> {
    let best = witnesses.iter().map(|witness| witness.outcome.fit.rank()).max()?;
    // Threads that collide in every shape tried may be apart in one that was not.
    if !best.in_bounds || (!best.apart && traits.dimensions > 1) {
        return None;
    }
    witnesses.retain(|witness| witness.outcome.fit.rank() == best);
    if witnesses.iter().any(|witness| witness.has_a_say(traits)) {
        witnesses.retain(|witness| witness.has_a_say(traits));
    }
    if witnesses.iter().any(|witness| witness.outcome.fit.fills) {
        witnesses.retain(|witness| witness.outcome.fit.fills);
    }
    let mut chosen = witnesses.remove(0);
    chosen.outcome.conflicts.retain(|conflict| witnesses.iter().all(|other| races_on(&other.outcome, conflict)));
    Some(chosen)
}

/// Which steps of an unrolled reduction race depends on the launch, so runs are compared by array.
fn races_on(outcome: &Outcome, conflict: &Conflict) -> bool {
    outcome.conflicts.iter().any(|other| other.array == conflict.array)
}
