//! Collects races and accesses out of bounds, one for each place in the source.

use rustc_hash::FxHashMap;

use super::{Context, Result};
use crate::address::{self, LOCAL, PARAM, SHARED};
use crate::lanes::LANES;
use crate::program::Pc;
use crate::race::Event;
use crate::{Access, FailureKind, Fault, FaultKind, Limit, Place};

/// Without line information an unrolled loop can race at any number of pairs of instructions.
const MAX_FAULTS: usize = 256;
/// A loop that ends on what it reads may never end on the zeros that it gets out of bounds.
const MAX_STRAY_ACCESSES: u64 = 1 << 20;

#[derive(Default)]
pub struct Faults {
    pub found: Vec<Fault>,
    /// The index in `found` for an instruction, or for the two of a race.
    by_steps: FxHashMap<(Pc, Option<Pc>), usize>,
    stray_accesses: u64,
}

impl Context<'_, '_> {
    #[cold]
    pub fn out_of_bounds(&mut self, address: u64, len: usize, event: Event) -> Result {
        self.note(address, len, event, None);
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
                self.note(race.address, race.len, race.later, Some(race.earlier));
            }
        }
    }

    #[cold]
    fn note(&mut self, address: u64, len: usize, event: Event, earlier: Option<Event>) {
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
        let steps = (event.pc, earlier.map(|earlier| earlier.pc));
        if let Some(&index) = self.grid.faults.by_steps.get(&steps) {
            if let Some(fault) = self.grid.faults.found.get_mut(index).filter(|fault| fault.bytes.end == start) {
                fault.bytes.end = bytes.end;
            }
            return;
        }
        let kind = if earlier.is_some() { FaultKind::SharedRace } else { FaultKind::OutOfBounds };
        let (access, other) = (self.access(event), earlier.map(|earlier| self.access(earlier)));
        let fault = Fault { kind, memory: memory.to_owned(), bytes, access, other };
        let faults = &mut self.grid.faults;
        let index = faults.found.iter().position(|known| is_same(known, &fault)).unwrap_or(faults.found.len());
        if index == faults.found.len() && index < MAX_FAULTS {
            faults.found.push(fault);
        } else if index == MAX_FAULTS {
            self.grid.limits.insert(Limit::Faults);
        }
        faults.by_steps.insert(steps, index);
    }

    fn access(&self, event: Event) -> Access {
        Access {
            write: event.kind.writes(),
            block: self.team.index,
            thread: self.grid.indices.of_thread(event.thread.into()),
            place: self.program.places[event.pc as usize].clone(),
        }
    }
}

fn is_same(a: &Fault, b: &Fault) -> bool {
    let same_line = |a: &Access, b: &Access| line(&a.place) == line(&b.place);
    a.memory == b.memory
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
