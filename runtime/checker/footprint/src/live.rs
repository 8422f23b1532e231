//! The registers whose values are still needed on reaching each operation.

use std::{cell::OnceCell, ops::Index};

use crate::program::{Op, Reg};

pub struct Live {
    /// A row of bits for each operation, and an empty one for the end.
    rows: Vec<u64>,
    words: usize,
    /// A walk asks only where threads split and loops start.
    lists: Vec<OnceCell<Vec<Reg>>>,
}

impl Live {
    pub fn of(ops: &[Op], regs: usize) -> Self {
        let words = regs.div_ceil(64);
        let (mut rows, mut row) = (vec![0u64; (ops.len() + 1) * words], vec![0; words]);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (pc, op) in ops.iter().enumerate().rev() {
                row.fill(0);
                for next in op.successors(pc) {
                    row.iter_mut().zip(&rows[next * words..]).for_each(|(word, later)| *word |= later);
                }
                op.writes().into_iter().for_each(|reg| row[reg / 64] &= !(1 << (reg % 64)));
                op.reads().for_each(|reg| row[reg / 64] |= 1 << (reg % 64));
                let known = &mut rows[pc * words..][..words];
                changed |= *known != *row;
                known.copy_from_slice(&row);
            }
        }
        Self { rows, words, lists: vec![OnceCell::new(); ops.len()] }
    }

    pub fn has(&self, pc: usize, reg: Reg) -> bool {
        self.rows[pc * self.words + reg / 64] >> (reg % 64) & 1 != 0
    }
}

/// In ascending order.
impl Index<usize> for Live {
    type Output = [Reg];

    fn index(&self, pc: usize) -> &[Reg] {
        self.lists[pc].get_or_init(|| (0..64 * self.words).filter(|&reg| self.has(pc, reg)).collect())
    }
}
