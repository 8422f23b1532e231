//! A warp's state, and the instructions at which its lanes meet.

use std::hash::Hash;

use super::Context;
use super::paths::{Paths, Wait};
use crate::lanes::{self, LANES, Mask};
use crate::memory::Stack;
use crate::program::{Collective, Meeting, Pc};
use crate::registers::Registers;

/// The rounds of any loop after which other threads get a turn.
pub const TIME_SLICE: u32 = 1 << 16;

pub struct Warp {
    /// Its number in its block.
    pub index: usize,
    pub registers: Registers,
    pub paths: Paths,
    pub stacks: Box<[Stack; LANES]>,
    pub spin: Spin,
    pub clock_reads: u32,
    /// Where the launch's indices have the steps of this warp's linear rows.
    pub known_steps: Option<usize>,
}

impl Warp {
    pub fn new(registers: Registers) -> Self {
        let (paths, stacks, spin) = Default::default();
        Self { index: 0, registers, paths, stacks, spin, clock_reads: 0, known_steps: None }
    }

    /// All that its threads can count with.
    pub fn state(&self) -> impl Hash {
        (&self.registers, &self.paths, &self.stacks)
    }
}

/// Notices a loop that waits: one that polls the same addresses twice, and gets the same values.
#[derive(Default)]
pub struct Spin {
    /// Digests of what this round and the last have polled; 0 for nothing.
    polled: u64,
    polled_before: u64,
    rounds: u32,
}

impl Spin {
    pub fn poll(&mut self, address: u64, value: u64) {
        let mix = |digest: u64, word: u64| (digest ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        self.polled = mix(mix(self.polled, address), value) | 1;
    }

    /// Ends a round of a loop. If the lanes should yield, says whether they were polling.
    #[inline(always)]
    pub fn end_round(&mut self) -> Option<bool> {
        self.rounds += 1;
        if self.polled == 0 && self.rounds < TIME_SLICE {
            return None;
        }
        let polled = std::mem::take(&mut self.polled);
        let repeats = polled != 0 && std::mem::replace(&mut self.polled_before, polled) == polled;
        (repeats || self.rounds >= TIME_SLICE).then(|| {
            self.rounds = 0;
            std::mem::take(&mut self.polled_before) != 0
        })
    }
}

impl Collective {
    /// Gives the lanes of `mask` their results if they need not wait for others, and returns the lanes that they name.
    pub fn finish_at_once(&self, registers: &mut Registers, mask: Mask, live: Mask) -> Option<Mask> {
        let members = registers.row::<Mask>(self.members);
        let named = members[lanes::first(mask)];
        if lanes::select(|lane| members[lane] != named) & mask != 0 || named & live != mask {
            return None;
        }
        let brought = registers.widened(self.value);
        let values = lanes::map(|lane| if lanes::has(mask, lane) { brought[lane] } else { 0 });
        (self.finish)(registers, mask, &Meeting { lanes: mask, values });
        Some(named)
    }
}

impl Context<'_, '_> {
    /// Puts the warp at the kernel's start.
    #[inline(always)]
    pub fn start(&mut self) {
        let (index, warp) = (self.warp.index, &mut *self.warp);
        (warp.spin, warp.clock_reads) = (Spin::default(), 0);
        warp.known_steps = self.grid.indices.start_warp(self.team.index, index, &mut warp.registers);
        if self.program.frame_bytes > 0 {
            warp.stacks.iter_mut().for_each(|stack| stack.bytes.resize(self.program.frame_bytes as usize, 0));
        }
        warp.paths.add(self.program.entry, self.team.live[index]);
    }

    /// Brings `mask` to a collective instruction, and says whether those lanes can go straight on.
    pub fn meet(&mut self, collective: &Collective, mask: Mask) -> bool {
        let live = self.team.live[self.warp.index];
        let Some(named) = collective.finish_at_once(&mut self.warp.registers, mask, live) else {
            self.warp.paths.park(self.pc, mask, Wait::Meeting);
            self.release_meetings(false);
            return false;
        };
        if collective.orders {
            self.order(mask, named);
        } else {
            self.team.shared.clocks.exchange(self.warp.index);
        }
        true
    }

    /// Finishes the meetings that all their members have come to, or all meetings. Says whether there was one.
    pub fn release_meetings(&mut self, is_forced: bool) -> bool {
        let collective = |pc: Pc| self.program.collective(pc);
        let (mut waiting, mut members, mut values) = (0, [0; LANES], [0; LANES]);
        for path in self.warp.paths.parked().iter().filter(|path| path.wait == Wait::Meeting) {
            waiting |= path.lanes;
            for lane in lanes::each(path.lanes) {
                members[lane] = self.warp.registers.get(collective(path.pc).members, lane) as Mask;
                values[lane] = self.warp.registers.get(collective(path.pc).value, lane);
            }
        }
        let mut has_released = false;
        while waiting != 0 {
            let named = members[lanes::first(waiting)];
            let group = waiting & lanes::select(|lane| members[lane] == named);
            waiting &= !group;
            if is_forced || named & self.team.live[self.warp.index] & !group == 0 {
                let values = lanes::map(|lane| if lanes::has(group, lane) { values[lane] } else { 0 });
                self.release_meeting(&Meeting { lanes: group, values }, named);
                has_released = true;
            }
        }
        has_released
    }

    fn release_meeting(&mut self, meeting: &Meeting, named: Mask) {
        let mut orders = false;
        self.warp.paths.wake(Wait::Meeting, meeting.lanes, |pc, mask| {
            let collective = self.program.collective(pc);
            (collective.finish)(&mut self.warp.registers, mask, meeting);
            orders |= collective.orders;
        });
        if orders {
            self.order(meeting.lanes, named);
        } else {
            self.team.shared.clocks.exchange(self.warp.index);
        }
    }

    /// Lanes that are named but have exited count as having come.
    fn order(&mut self, present: Mask, named: Mask) {
        let gone = !self.team.live[self.warp.index];
        let absent = !lanes::below(self.grid.threads - self.warp.index * LANES);
        let lanes = present | named & gone | absent;
        self.team.shared.clocks.synchronize_lanes(self.warp.index, lanes);
    }
}
