//! Calls of device functions.
//!
//! Each function has registers of its own, which only a recursive call has to save. Arguments and results are copied
//! between frames in local memory.

use super::{Context, Result};
use crate::address::LOCAL;
use crate::lanes::{self, Mask};
use crate::memory::Frame;
use crate::program::{Call, Callee, Other, Span};
use crate::{FailureKind, MAX_LOCAL_BYTES};

/// What a call takes of the stack besides its frame and the registers that it saves.
const CALL_BYTES: usize = 16;

impl Context<'_, '_> {
    /// Says whether the call is over already.
    pub fn call(&mut self, call: &Call, mask: Mask) -> Result<bool> {
        for lane in lanes::each(mask) {
            match &call.callee {
                Callee::Address(slot) => self.enter(call, lane, self.warp.registers.get(*slot, lane))?,
                Callee::External(name) => self.call_builtin(name, call, lane)?,
            }
        }
        Ok(matches!(call.callee, Callee::External(_)))
    }

    fn enter(&mut self, call: &Call, lane: usize, address: u64) -> Result {
        let Ok(index) = self.program.functions.binary_search_by_key(&address, |function| function.address) else {
            return self.fail(FailureKind::IllegalAddress, lane, "calls through a pointer that is not a function's");
        };
        let (function, stack) = (&self.program.functions[index], &mut self.warp.stacks[lane]);
        let (caller_base, caller_end) = (stack.base(), stack.bytes.len());
        let base = (caller_end as u64).next_multiple_of(function.frame_align);
        let overhead = CALL_BYTES * stack.frames.len() + size_of::<u32>() * stack.saved.len();
        if base + function.frame_bytes + overhead as u64 > MAX_LOCAL_BYTES {
            return self.fail(FailureKind::StackOverflow, lane, "overflows its stack");
        }
        let is_reentry = stack.frames.iter().rev().any(|frame| frame.function == index);
        if is_reentry {
            stack.saved.extend(function.slots.iter().map(|&slot| self.warp.registers.get(slot, lane)));
        }
        let base = base as usize;
        stack.frames.push(Frame { function: index, call: self.pc, base, caller_end, is_reentry });
        stack.bytes.resize(base + function.frame_bytes as usize, 0);
        copy(&mut stack.bytes, (caller_base, &call.args), (base, &function.params));
        self.warp.registers.set(self.program.frame, lane, LOCAL + base as u64);
        self.warp.paths.add(function.entry, 1 << lane);
        Ok(())
    }

    pub fn return_from_call(&mut self, mask: Mask) {
        for lane in lanes::each(mask) {
            let stack = &mut self.warp.stacks[lane];
            let frame = stack.frames.pop().expect("a function only runs in a call");
            let (function, caller_base) = (&self.program.functions[frame.function], stack.base());
            if let Other::Call(call) = self.program.other(frame.call) {
                copy(&mut stack.bytes, (frame.base, &function.returns), (caller_base, &call.results));
            }
            stack.bytes.truncate(frame.caller_end);
            if frame.is_reentry {
                let saved = stack.saved.drain(stack.saved.len() - function.slots.len()..);
                function.slots.iter().zip(saved).for_each(|(&slot, value)| self.warp.registers.set(slot, lane, value));
            }
            self.warp.registers.set(self.program.frame, lane, LOCAL + caller_base as u64);
            self.warp.paths.add(frame.call + 1, 1 << lane);
        }
    }
}

/// Copies parameters from one frame to another, as far as their sizes agree.
fn copy(bytes: &mut [u8], (from_base, from): (usize, &[Span]), (to_base, to): (usize, &[Span])) {
    for (from, to) in from.iter().zip(to) {
        let start = from_base + from.start;
        bytes.copy_within(start..start + from.len().min(to.len()), to_base + to.start);
    }
}
