//! Collects races and accesses out of bounds, one for each place in the source.

use rustc_hash::FxHashMap;

use super::{Context, Result};
use crate::address::{self, LOCAL, PARAM, SHARED};
use crate::lanes::LANES;
use crate::program::Pc;
use crate::race::Event;
use crate::{FailureKind, Fault, FaultKind, Limit, Place, ThreadAccess};

/// Without line information an unrolled loop can race at any number of pairs of instructions.
const MAX_FAULTS: usize = 256;
/// A loop that ends on what it reads may never end on the zeros that it gets out of bounds.
const MAX_STRAY_ACCESSES: u64 = 1 << 20;

#[derive(Default)]
pub struct Faults {
    pub found: Vec<Fault>,
    /// The index in `found` for an instruction, or for the two of a race.
    by_steps: FxHashMap<(FaultKind, Pc, Option<Pc>), usize>,
    stray_accesses: u64,
}

impl Context<'_, '_> {
    #[cold]
    pub fn out_of_bounds(&mut self, address: u64, len: usize, event: Event) -> Result {
        self.note(FaultKind::OutOfBounds, address, len, event, None);
        self.grid.faults.stray_accesses += 1;
        if self.grid.faults.stray_accesses < MAX_STRAY_ACCESSES {
            return Ok(());
        }
        self.fail(FailureKind::IllegalAddress, usize::from(event.thread) % LANES, "keeps running out of bounds")
    }

    #[inline(always)]
    pub fn report_races(&mut self) {
        if !self.team.shared.races.is_empty() {
            for race in std::mem::take(&mut self.team.shared.races) {
                self.note(
                    FaultKind::SharedRace,
                    race.address,
                    race.len,
                    race.later,
                    Some((race.earlier, self.team.party.block)),
                );
            }
        }
        if !self.grid.global.races.is_empty() {
            for race in std::mem::take(&mut self.grid.global.races) {
                self.note(
                    FaultKind::GlobalRace,
                    race.address,
                    race.len,
                    race.later,
                    Some((race.earlier, race.earlier_block)),
                );
            }
        }
    }

    /// The earlier access of a race comes with its block's number.
    #[cold]
    pub fn note(&mut self, kind: FaultKind, address: u64, len: usize, event: Event, earlier: Option<(Event, u32)>) {
        let (memory, start) = match address::window(address) {
            SHARED => {
                let (variable, offset) = address::in_shared(address);
                (self.program.shared.get(variable).map_or("shared", |variable| &variable.name), offset)
            }
            LOCAL => ("local", address::offset(address)),
            PARAM => ("param", address::offset(address)),
            _ => ("global", address),
        };
        let bytes = start..start.wrapping_add(len as u64);
        let steps = (kind, event.pc, earlier.map(|(earlier, _)| earlier.pc));
        if let Some(&index) = self.grid.faults.by_steps.get(&steps) {
            if let Some(fault) = self.grid.faults.found.get_mut(index).filter(|fault| fault.bytes.end == start) {
                fault.bytes.end = bytes.end;
            }
            return;
        }
        let other = earlier
            .map(|(earlier, block)| ThreadAccess { block: self.grid.block_index(block), ..self.access(earlier) });
        let size =
            if address::window(address) == SHARED { self.team.shared.variable(address).0.len() as u64 } else { 0 };
        let fault = Fault { kind, memory: memory.to_owned(), bytes, size, access: self.access(event), other };
        // One line may be at fault on several buffers.
        let buffer = |fault: &Fault| {
            self.grid.global.nearest(fault.bytes.start).filter(|_| fault.memory == "global" && fault.other.is_none())
        };
        let known =
            self.grid.faults.found.iter().position(|known| is_same(known, &fault) && buffer(known) == buffer(&fault));
        let faults = &mut self.grid.faults;
        let index = known.unwrap_or(faults.found.len());
        if index == faults.found.len() && index < MAX_FAULTS {
            faults.found.push(fault);
        } else if index == MAX_FAULTS {
            self.grid.limits.insert(Limit::Faults);
        }
        faults.by_steps.insert(steps, index);
    }

    fn access(&self, event: Event) -> ThreadAccess {
        ThreadAccess {
            write: event.kind.writes(),
            block: self.team.index,
            thread: self.grid.indices.of_thread(event.thread.into()),
            place: self.program.places[event.pc as usize].clone(),
        }
    }
}

fn is_same(a: &Fault, b: &Fault) -> bool {
    let same_line = |a: &ThreadAccess, b: &ThreadAccess| line(&a.place) == line(&b.place);
    (a.kind, &a.memory) == (b.kind, &b.memory)
        && match (&a.other, &b.other) {
            (None, None) => same_line(&a.access, &b.access) && a.access.write == b.access.write,
            (Some(a_other), Some(b_other)) => {
                (same_line(&a.access, &b.access) && same_line(a_other, b_other))
                    || (same_line(&a.access, b_other) && same_line(a_other, &b.access))
            }
            _ => false,
        }
}

fn line(place: &Place) -> (Option<&str>, u32) {
    (place.file.as_deref(), if place.file.is_some() { place.line } else { place.ptx_line })
}
