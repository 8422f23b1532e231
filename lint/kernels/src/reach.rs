//! Whether one launch reaches a range of bytes behind a parameter, found by running its blocks.

use std::ops::Range;

use crate::item::Item;
use crate::launch::Launch;
use crate::run::{Aim, Instance, MAX_THREADS, Scenario, run};
use crate::unit::Unit;

const BLOCK_FUEL: usize = 50_000;
/// Along each axis. Of a longer grid, only the blocks at both ends are run.
const MOST_BLOCKS: [u32; 3] = [8, 4, 2];

pub(crate) fn touches(unit: &Unit, item: &Item, launch: &Launch, aim: Aim, bytes: Range<i64>) -> Option<bool> {
    let kernel = unit.function(item)?;
    let dimensions = unit.traits(item).dimensions.max(1);
    let block = launch.block.unwrap_or([[256, 1, 1], [16, 16, 1], [8, 8, 8]][dimensions - 1]);
    if !(1..=MAX_THREADS as u128).contains(&block.iter().map(|&length| u128::from(length)).product()) {
        return None;
    }
    let grid = launch.grid.unwrap_or_else(|| enough_blocks(launch, block, dimensions));
    let instance = Instance::of(&Launch { grid: Some(grid), ..launch.clone() });
    let (mut hull, mut is_exact) = (None::<Range<i64>>, true);
    for block_index in sample(grid) {
        let (instance, blocks) = (&instance, &[block_index]);
        let scenario = Scenario { instance, block, block_is_guess: false, blocks, aim, guess: 1, fuel: BLOCK_FUEL };
        let outcome = run(unit, kernel, scenario);
        is_exact &= outcome.footprint.is_exact && !outcome.used_guess;
        for range in outcome.footprint.ranges {
            if overlap(&range, &bytes) {
                return Some(true);
            }
            hull = Some(hull.map_or(range.clone(), |hull| hull.start.min(range.start)..hull.end.max(range.end)));
        }
    }
    // The blocks that were left out are taken to lie between those that were run.
    let ran_all = grid.iter().zip(MOST_BLOCKS).all(|(&blocks, most)| blocks <= most);
    (is_exact && (ran_all || hull.is_some_and(|hull| !overlap(&hull, &bytes)))).then_some(false)
}

fn overlap(a: &Range<i64>, b: &Range<i64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// A grid with a thread for each element, if the largest argument is a length, or the two largest are a matrix's.
fn enough_blocks(launch: &Launch, block: [u32; 3], dimensions: usize) -> [u32; 3] {
    let length = launch.arguments.iter().flatten().filter_map(|&value| u32::try_from(value).ok()).max().unwrap_or(1);
    let mut grid = [0, 1, 2].map(|axis| if axis < dimensions { length.div_ceil(block[axis]).max(1) } else { 1 });
    if dimensions == 1 {
        grid[0] = grid[0].max(length.saturating_mul(length).div_ceil(block[0]).min(MOST_BLOCKS[0]));
    }
    grid
}

fn sample(grid: [u32; 3]) -> Vec<[u32; 3]> {
    let ends = |axis: usize| {
        let (blocks, half) = (grid[axis], MOST_BLOCKS[axis] / 2);
        (0..blocks.min(half)).chain(blocks.saturating_sub(half).max(half)..blocks)
    };
    ends(2).flat_map(|z| ends(1).flat_map(move |y| ends(0).map(move |x| [x, y, z]))).collect()
}
