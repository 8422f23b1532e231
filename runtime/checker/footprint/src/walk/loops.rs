//! Skips ahead in loops whose registers advance by constant steps, such as grid-stride loops.
//!
//! Two passes through the header suggest the steps. A trial then runs one lap with the lap number as a variable. It
//! proves by induction for how many laps every thread stays in the loop and keeps to those steps.

use super::{Goal, Walk};
use crate::{
    affine::Form,
    program::Reg,
    threads::{Lap, Threads},
    value::Value,
};

/// How far a register may advance in one trial. Any further, and a 32-bit counter would wrap many times over.
const REACH: i128 = 1 << 31;

/// How many laps run one by one after a trial. Compilers unroll loops, and leave up to three for the end.
const PAUSE: u32 = 3;

/// One lap for all lap numbers. Its note holds the expected live registers, then the lap number.
pub struct Trial<'a> {
    header: usize,
    body: &'a [bool],
    live: &'a [Reg],
    /// The first lap that some thread does not finish as expected.
    laps: i64,
}

impl Trial<'_> {
    pub fn contains(&self, pc: usize) -> bool {
        self.body[pc]
    }

    pub fn has_ended(&mut self, threads: &Threads) -> bool {
        let Some([expected @ .., Value::Affine(lap)]) = threads.notes.last().map(Vec::as_slice) else { return true };
        let first = threads.domain.range(lap).0 as i64;
        let is_back = threads.pc == self.header && threads.from.is_some();
        let keeps_step = |(&reg, expected): (&Reg, &Value)| step(threads, expected, &threads.regs[reg]) == Some(0);
        if !self.contains(threads.pc) || is_back && !self.live.iter().zip(expected).all(keeps_step) {
            self.laps = self.laps.min(first);
        }
        is_back || first >= self.laps
    }
}

/// What must be added to `old` to get `new`, if that is a constant. What was unknown stays so.
fn step(threads: &Threads, old: &Value, new: &Value) -> Option<i128> {
    match (old, new) {
        (Value::Affine(old), Value::Affine(new)) => threads.domain.simplify(*new - *old).as_constant(),
        _ => (old == new || *old == Value::Unknown).then_some(0),
    }
}

impl<'a> Walk<'a> {
    /// At a loop header, notes the registers or skips as many laps as can be proved.
    pub(super) fn pass_header(&mut self, threads: &mut Threads) -> Option<()> {
        let (header, plan) = (threads.pc, self.plan);
        let Some(body) = &plan.loops[header] else { return Some(()) };
        let Some(from) = threads.from.take() else { return Some(()) };
        threads.laps.retain(|lap| plan.loops[lap.header].as_ref().is_some_and(|outer| outer[header]));
        let last = threads.laps.pop_if(|lap| lap.header == header).filter(|_| body[from]);
        let mut wait = last.as_ref().map_or(0, |lap| lap.wait.saturating_sub(1));
        if let Some(last) = last.filter(|lap| lap.wait == 0) {
            let steps =
                plan.live[header].iter().zip(&last.values).map(|(&reg, old)| step(threads, old, &threads.regs[reg]));
            if let Some(steps) = steps.collect::<Option<Vec<_>>>() {
                self.skip(threads, body, &steps)?;
                wait = PAUSE;
            }
        }
        let values = plan.live[header].iter().map(|&reg| threads.regs[reg]).collect();
        threads.laps.push(Lap { header, values, wait });
        Some(())
    }

    fn skip(&mut self, threads: &mut Threads, body: &'a [bool], steps: &[i128]) -> Option<()> {
        let live = &self.plan.live[threads.pc];
        threads.fuse(live);
        let before = self.found.len();
        let longest_step = steps.iter().map(|step| step.saturating_abs()).max().unwrap_or(0).max(1);
        let laps = self.try_laps(threads, body, steps, (REACH / longest_step) as i64)?;
        // The first trial also saw laps that do not happen.
        self.found.truncate(before);
        if laps > 1 && self.try_laps(threads, body, steps, laps)? == laps {
            advance(threads, live, steps, Form::constant(laps.into()));
        }
        Some(())
    }

    /// How many of the next `laps` laps go as `steps` predicts.
    fn try_laps(&mut self, threads: &Threads, body: &'a [bool], steps: &[i128], laps: i64) -> Option<i64> {
        let (header, live) = (threads.pc, &self.plan.live[threads.pc]);
        let mut all = threads.copy(live, &mut self.spares);
        let Some(lap) = all.fresh_variable(laps.max(1)).map(Form::variable) else { return Some(0) };
        advance(&mut all, live, steps, lap + Form::constant(1));
        all.notes.push(live.iter().map(|&reg| all.regs[reg]).chain([Value::Affine(lap)]).collect());
        advance(&mut all, live, steps, Form::constant(-1));
        let mut goal = Goal::Lap(Trial { header, body, live, laps });
        self.explore(all, &mut goal)?;
        Some(if let Goal::Lap(trial) = goal { trial.laps } else { 0 })
    }
}

fn advance(threads: &mut Threads, live: &[Reg], steps: &[i128], laps: Form) {
    for (&reg, &step) in live.iter().zip(steps) {
        if let Value::Affine(form) = &mut threads.regs[reg] {
            *form = *form + laps * step;
        }
    }
}
