//! Races in global memory. Only a launch whose block is known can show one, and no address may hang on a guess.

use super::search::{is_legal, large_guess};
use crate::launch::Launch;
use crate::run::{Aim, Conflict, Instance, Operation, Outcome, Scenario, run};
use crate::syntax::Function;
use crate::traits::Traits;
use crate::unit::Unit;

/// The work that one launch may take.
const FUEL: usize = 4000;

/// Runs the first block and its neighbours. Gives the block's shape too.
pub(super) fn run_launch(
    unit: &Unit,
    kernel: &Function,
    traits: Traits,
    launch: &Launch,
) -> Option<([u32; 3], Outcome)> {
    let block = launch.block.filter(|&block| (is_legal(block) || block == [1; 3]) && !traits.fences)?;
    // A grid that is not known has more than one block along the axes that the kernel asks for.
    let is_long =
        |&axis: &usize| !unit.lacks_headers && launch.grid.map_or(traits.block_axes[axis], |grid| grid[axis] > 1);
    let neighbours = (0..3).filter(is_long).map(|axis| std::array::from_fn(|at| u32::from(at == axis)));
    let blocks = &Vec::from_iter(std::iter::once([0; 3]).chain(neighbours));
    let (instance, aim, guess) = (&Instance::of(launch), Aim::GlobalRaces, large_guess(block));
    let mut outcome =
        run(unit, kernel, Scenario { instance, block, block_is_guess: false, blocks, aim, guess, fuel: FUEL });
    outcome.conflicts.retain(|conflict| !conflict.guessed && !is_early_look(conflict));
    Some((block, outcome))
}

/// A plain read beside an atomic is how kernels spare themselves an update that would change nothing.
fn is_early_look(conflict: &Conflict) -> bool {
    let has = |operation| conflict.events.iter().any(|event| event.operation == operation);
    has(Operation::Read) && has(Operation::Atomic)
}
