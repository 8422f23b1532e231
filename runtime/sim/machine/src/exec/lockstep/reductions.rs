//! Atomics in global memory whose results nothing uses.
//!
//! They are put off until the launch has succeeded, and then made in the order that a run by warps has. So sums of
//! floats come out the same.

use super::crowd::Crowd;
use super::global::Global;
use super::{Result, ensure};
use crate::lanes::{self, LANES};
use crate::program::{Atomic, Other, Pc, Program, Scope};
use crate::registers::Registers;
use crate::{Host, memory};

/// Those of one worker then take 160 MiB.
const MAX_REDUCTIONS: usize = 1 << 22;

pub struct Reduction {
    /// Its block, the name that the block's first thread had, and its warp.
    order: (u32, u32, u8),
    pc: Pc,
    address: u64,
    operands: [u64; 2],
}

/// Notes those of the step at `pc`. `epoch` has the first two parts of their order.
pub fn put_off(
    (pc, atomic): (Pc, &Atomic),
    (crowd, registers): (&Crowd, &Registers),
    epoch: (u64, u32),
    global: &mut Global<'_>,
    all: &mut Vec<Reduction>,
) -> Result {
    ensure(atomic.result.is_none() && atomic.ordering.scope == Scope::Device)?;
    ensure(all.len() < MAX_REDUCTIONS && u32::try_from(epoch.0).is_ok())?;
    for (warp, mask) in crowd.warps() {
        for thread in lanes::each(mask).map(|lane| warp * LANES + lane) {
            let address = atomic.address.generic(registers.of_thread(atomic.address.base, thread));
            global.reserve(pc, address, atomic.ty.size() as usize)?;
            let operands = atomic.operands.map(|slot| registers.of_thread(slot, thread));
            all.push(Reduction { order: (epoch.0 as u32, epoch.1, warp as u8), pc, address, operands });
        }
    }
    Ok(())
}

pub fn make(mut all: Vec<Reduction>, program: &Program, host: &dyn Host) {
    all.sort_by_key(|reduction| reduction.order);
    let mut global = memory::Global::new(host);
    for Reduction { pc, address, operands: [b, c], .. } in all {
        if let Other::Atomic(atomic) = program.other(pc) {
            let update = atomic.global_update.as_ref().unwrap_or(&atomic.update);
            global.update(pc, address, atomic.ty.size() as usize, |old| update(old, b, c));
        }
    }
}
