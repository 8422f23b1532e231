//! Branches that only check a thread's indices against bounds.
//!
//! Such a check comes out the same in all blocks that lie alike towards each bound: inside, outside, or across it at
//! the same place. So it is only worked out for the first of them.

use super::crowd::Crowd;
use crate::exec::indices::Indices;
use crate::program::{Bound, Pc};
use crate::registers::{Registers, Slot};

/// The answers that are kept for one branch. The faces, edges and corners of a box make 27.
const MAX_ANSWERS: usize = 32;

/// By step.
pub struct Bounds(Vec<Known>);

#[derive(Default)]
struct Known {
    /// For each bound, the least and the greatest number that the first block compares with it.
    extents: Vec<[i128; 2]>,
    /// Where the running block has each bound among those numbers.
    places: Vec<i128>,
    /// The threads that pass the guard, by such places.
    answers: Vec<(Vec<i128>, Crowd)>,
}

impl Bounds {
    pub fn new(steps: usize) -> Self {
        Self((0..steps).map(|_| Known::default()).collect())
    }

    /// Those of all threads that pass the guard of a step with these bounds. `work_out` finds them the long way.
    #[inline(never)]
    pub fn passing(
        &mut self,
        (pc, bounds): (Pc, &[Bound]),
        indices: &Indices<'_>,
        registers: &mut Registers,
        work_out: &dyn Fn(&mut Registers) -> Crowd,
    ) -> Crowd {
        let known = &mut self.0[pc as usize];
        let is_placed = known.place(bounds, indices, registers).is_some();
        let is_alike = |places: &[i128]| places.iter().zip(&known.places).all(|(old, new)| old == new);
        if let Some((_, passing)) = known.answers.iter().find(|(places, _)| is_placed && is_alike(places)) {
            return *passing;
        }
        indices.add_rows(registers, |row| bounds.iter().any(|bound| bound.row == row));
        let passing = work_out(registers);
        if is_placed && known.answers.len() < MAX_ANSWERS {
            known.answers.push((known.places.clone(), passing));
        }
        passing
    }
}

impl Known {
    /// Fails if the block's numbers are not those of the first, moved without wrapping around.
    #[inline(always)]
    fn place(&mut self, bounds: &[Bound], indices: &Indices<'_>, registers: &Registers) -> Option<()> {
        self.places.clear();
        for (index, bound) in bounds.iter().enumerate() {
            let (first_block, slot, offset) = indices.linear(bound.row)?;
            let value = |bits| number(bits, slot, bound.is_signed);
            if index == self.extents.len() {
                self.extents.push(first_block.extent(slot, bound.is_signed));
            }
            let ([least, greatest], offset) = (self.extents[index], number(offset, slot, true));
            if [least + offset, greatest + offset].into_iter().any(|end| value(end as u64) != end) {
                return None;
            }
            self.places.push((value(registers.of_thread(bound.limit, 0)) - offset).clamp(least - 1, greatest + 1));
        }
        Some(())
    }
}

#[inline(always)]
fn number(bits: u64, slot: Slot, is_signed: bool) -> i128 {
    match (slot.wide, is_signed) {
        (true, true) => (bits as i64).into(),
        (true, false) => bits.into(),
        (false, true) => (bits as i32).into(),
        (false, false) => (bits as u32).into(),
    }
}
