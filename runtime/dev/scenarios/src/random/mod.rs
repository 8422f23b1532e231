//! Random programs of streams, events and messages, each ordered by construction or short of one wait.
//!
//! Every rank runs the same program and prints a line for it: `program INDEX racy|ordered right|wrong`.

mod generate;
mod machine;
mod program;

use std::{hint::black_box, ops::Range};

use mpi::traits::Communicator;

use self::machine::Machine;
use crate::rig::{Result, Rig, world};

/// A launch holds at most two to this power programs.
const INDEX_BITS: u32 = 8;

pub fn run(rig: &Rig, seed: u64, indices: Range<u32>) -> Result {
    if indices.end > 1 << INDEX_BITS {
        return Err(format!("one launch runs at most {} programs", 1 << INDEX_BITS).into());
    }
    let (machine, world, mut random) = (Machine::new(rig)?, world(), fastrand::Rng::with_seed(seed));
    for index in 0..indices.end {
        let program = generate::program(&mut random, index % 2 == 1);
        if index < indices.start {
            continue;
        }
        let found = spell(index, INDEX_BITS, &|| machine.run(&program.steps))?;
        let is_right = found == program.result(world.rank() as usize, world.size() as usize);
        let (kind, result) =
            (if program.is_racy { "racy" } else { "ordered" }, if is_right { "right" } else { "wrong" });
        println!("program {index} {kind} {result}");
    }
    Ok(())
}

/// Spells `index` in the call chain, lowest bit innermost, so that each program's findings are its own.
#[inline(never)]
fn spell(index: u32, bits: u32, run: &dyn Fn() -> Result<Vec<u32>>) -> Result<Vec<u32>> {
    let Some(rest) = bits.checked_sub(1) else { return run() };
    // Findings fold recursion that stays on one line, so each bit passes through two.
    let next = || spell(index, rest, run);
    let next: &dyn Fn() -> Result<Vec<u32>> = black_box(&next);
    match index >> rest & 1 {
        0 => next().inspect(|_| _ = black_box(0u8)),  // bit 0
        _ => next().inspect(|_| _ = black_box(1u16)), // bit 1
    }
}
