//! Follows the upper halves of the parameters through the registers, along every path.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{
    Offsets,
    instruction::{ALWAYS, Effect, Instruction, REGISTERS, SourceOperand},
};
use crate::Direction;

/// The number of a set of parameter words in [`Sets`].
type Set = u32;
const EMPTY: Set = 0;

/// For each register, the words whose upper half it may hold.
type Registers = Box<[Set; REGISTERS]>;

struct Sets {
    members: Vec<Vec<u16>>,
    numbers: FxHashMap<Vec<u16>, Set>,
    unions: FxHashMap<(Set, Set), Set>,
}

impl Sets {
    fn number(&mut self, members: Vec<u16>) -> Set {
        *self.numbers.entry(members).or_insert_with_key(|members| {
            self.members.push(members.clone());
            self.members.len() as Set - 1
        })
    }

    /// For the four bytes at `offset`.
    fn of_param(&mut self, offset: u16) -> Set {
        if offset % 8 == 4 { self.number(vec![offset - 4]) } else { EMPTY }
    }

    fn union(&mut self, a: Set, b: Set) -> Set {
        if a == b || a.min(b) == EMPTY {
            return a.max(b);
        }
        if let Some(&known) = self.unions.get(&(a, b)) {
            return known;
        }
        let members: BTreeSet<u16> = [a, b].iter().flat_map(|&set| &self.members[set as usize]).copied().collect();
        let union = self.number(members.into_iter().collect());
        self.unions.insert((a, b), union);
        union
    }
}

/// The registers within one basic block.
struct Thread {
    registers: Registers,
    /// What a register holds if the guard of its last write was true. Code under the same guard sees only that.
    guarded: FxHashMap<u16, (u8, Set)>,
}

impl Thread {
    fn read(&self, source: SourceOperand, guard: u8, sets: &mut Sets) -> Set {
        match source {
            SourceOperand::Register(number) => match self.guarded.get(&number) {
                Some(&(own, set)) if own == guard => set,
                _ => self.registers.get(usize::from(number)).copied().unwrap_or(EMPTY),
            },
            SourceOperand::Param(offset) => sets.of_param(offset),
            SourceOperand::Other => EMPTY,
        }
    }

    fn write(&mut self, number: u16, set: Set, guard: u8, sets: &mut Sets) {
        let register = &mut self.registers[usize::from(number)];
        if guard == ALWAYS {
            self.guarded.remove(&number);
            *register = set;
        } else {
            self.guarded.insert(number, (guard, set));
            *register = sets.union(*register, set);
        }
    }

    /// Gives the access that the instruction makes, if any.
    fn run(
        &mut self,
        &Instruction { guard, ref written, ref effect }: &Instruction,
        sets: &mut Sets,
    ) -> Option<(Direction, Set)> {
        let (mut carried, mut access) = (EMPTY, None);
        match *effect {
            Effect::Carry(sources) => {
                for source in sources {
                    let set = self.read(source, guard, sets);
                    carried = sets.union(carried, set);
                }
            }
            // Beside a uniform base, the thread's register may be a mere 32-bit offset.
            Effect::Access(mode, halves) => {
                access = Some((
                    mode,
                    halves
                        .into_iter()
                        .map(|half| self.read(half, guard, sets))
                        .find(|&set| set != EMPTY)
                        .unwrap_or(EMPTY),
                ));
            }
            _ => {}
        }
        for number in written.clone() {
            let set = match *effect {
                Effect::LoadParams(offset) => sets.of_param(offset.wrapping_add(4 * (number - written.start))),
                _ if number + 1 == written.end => carried,
                _ => EMPTY,
            };
            self.write(number, set, guard, sets);
        }
        access
    }
}

/// Where control may go after the instruction at `index`, other than through a table.
fn successors(instruction: &Instruction, index: usize) -> impl Iterator<Item = usize> {
    let (target, falls_through) = match instruction.effect {
        Effect::Branch { target, may_fall_through } => (Some(target), may_fall_through),
        Effect::IndirectBranch => (None, instruction.guard != ALWAYS),
        Effect::End => (None, false),
        _ => (None, true),
    };
    target.into_iter().chain(falls_through.then_some(index + 1))
}

/// Each kind of access, with the offsets of the words that its address may come from.
pub fn accesses(code: &[Instruction]) -> Vec<(Direction, Offsets)> {
    let mut entries = vec![0u32; code.len()];
    let mut is_target = vec![false; code.len()];
    for (index, instruction) in code.iter().enumerate() {
        for next in successors(instruction, index).filter(|&next| next < code.len()) {
            entries[next] += 1;
            is_target[next] |= next != index + 1;
        }
    }
    // A table is taken to lead to all code that nothing else leads to.
    let orphans: Vec<usize> = (1..code.len()).filter(|&index| entries[index] == 0).collect();

    let mut sets = Sets { members: Vec::new(), numbers: FxHashMap::default(), unions: FxHashMap::default() };
    sets.number(Vec::new());
    let mut starts: FxHashMap<usize, Registers> = [(0, Box::new([EMPTY; REGISTERS]))].into_iter().collect();
    let (mut pending, mut found) = (BTreeSet::from([0]), BTreeMap::new());
    while let Some(start) = pending.pop_first() {
        let mut thread = Thread { registers: starts[&start].clone(), guarded: FxHashMap::default() };
        for (index, instruction) in code.iter().enumerate().skip(start) {
            found.extend(thread.run(instruction, &mut sets).map(|access| (index, access)));
            let table = if matches!(instruction.effect, Effect::IndirectBranch) { &orphans[..] } else { &[] };
            let mut goes_on = false;
            for next in successors(instruction, index).filter(|&next| next < code.len()).chain(table.iter().copied()) {
                if next == index + 1 && entries[next] > 0 && !is_target[next] {
                    goes_on = true;
                } else if join(&mut starts, next, &thread.registers, &mut sets) {
                    pending.insert(next);
                }
            }
            if !goes_on {
                break;
            }
        }
    }
    let kinds: BTreeSet<_> = found.into_values().collect();
    kinds.into_iter().map(|(mode, set)| (mode, sets.members[set as usize][..].into())).collect()
}

/// Adds a way into the block at `start`. Returns whether that told anything new.
fn join(starts: &mut FxHashMap<usize, Registers>, start: usize, new: &Registers, sets: &mut Sets) -> bool {
    let Some(known) = starts.get_mut(&start) else { return starts.insert(start, new.clone()).is_none() };
    let mut has_changed = false;
    for (known, &new) in known.iter_mut().zip(new.iter()) {
        let union = sets.union(*known, new);
        has_changed |= std::mem::replace(known, union) != union;
    }
    has_changed
}
