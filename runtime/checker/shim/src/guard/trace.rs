//! Stands in for [keys](super::keys) on an x86-64 machine without them.
//!
//! After a hooked call the thread traps at each instruction, and the handler works out the addresses that the next will
//! use. No page is protected, so nothing can fail. But it is slow, and so lasts only for a stretch.

use std::{
    arch::asm,
    cell::{Cell, RefCell},
    mem::ManuallyDrop,
    sync::atomic::{AtomicU8, Ordering::Relaxed},
};

use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, Register};
use inflight_protocol::log::ChainId;
use libc::ucontext_t;

use super::{
    actions, keys,
    processor::{self, TRAP_FLAG},
    signals::{STEP, STEPPING},
    threads,
};
use crate::chain::MAX_CHAINS;

/// The most instructions after one hooked call.
const STRETCH: u32 = 5_000;

/// A loop would else use up all steps, so only the first calls of each chain are followed by one. A 3-D halo has 26.
const FIRST_CALLS: u8 = 32;
static STRETCHES: [AtomicU8; MAX_CHAINS] = [const { AtomicU8::new(0) }; _];

thread_local! {
    static LEFT: Cell<u32> = const { Cell::new(0) };
    /// Made ahead of the first stretch and never dropped, since the handler must not allocate.
    static READER: RefCell<Option<ManuallyDrop<InstructionInfoFactory>>> = const { RefCell::new(None) };
}

/// Whether threads are traced, as this process has never had keys.
pub fn stands_in() -> bool {
    keys::DENIALS.load(Relaxed) == 0
}

/// Has a stretch begin as the present hooked call ends.
pub fn prepare(chain: ChainId) {
    let count = |count: u8| (count < FIRST_CALLS).then(|| count + 1);
    let is_due = STRETCHES[chain as usize % MAX_CHAINS].fetch_update(Relaxed, Relaxed, count).is_ok();
    if is_due && STEPPING.remains() && threads::can_take_signals() {
        actions::reclaim();
        READER.with_borrow_mut(|reader| {
            reader.get_or_insert_with(|| {
                // The first decoder builds the tables.
                _ = Decoder::new(64, &[], DecoderOptions::NONE);
                ManuallyDrop::new(InstructionInfoFactory::new())
            });
        });
        LEFT.set(STRETCH);
    }
}

#[inline]
pub fn begin() {
    if LEFT.get() > 0 {
        // SAFETY: `prepare` has seen to the handler, which takes the flag off again.
        unsafe { asm!("pushfq", "or qword ptr [rsp], {}", "popfq", const TRAP_FLAG) };
    }
}

/// The next trap ends the stretch.
#[inline]
pub fn end() {
    LEFT.set(0);
}

pub fn has_run() -> bool {
    READER.with(|reader| reader.try_borrow().map_or(true, |reader| reader.is_some()))
}

/// Handles a trap. `touch` gets each address that the next instruction uses, and whether it writes there.
pub fn step(context: &mut ucontext_t, mut touch: impl FnMut(&ucontext_t, u64, bool)) {
    let left = LEFT.get().checked_sub(1).filter(|_| STEPPING.remains());
    let accesses = left.and_then(|_| next_accesses(context));
    accesses.into_iter().flatten().flatten().for_each(|(address, writes)| touch(context, address, writes));
    STEPPING.spend(STEP);
    LEFT.set(accesses.and(left).unwrap_or(0));
    processor::set_stepping(context, accesses.is_some());
}

/// `None` if the instruction must not run with the trap flag, which it could pass on, or is not known.
fn next_accesses(context: &ucontext_t) -> Option<[Option<(u64, bool)>; 2]> {
    const LONGEST: usize = 15;
    const SMALLEST_PAGE: usize = 4096;
    let pc = processor::registers(context).pc;
    let decode = |len| {
        // SAFETY: the thread is about to run these bytes, or they are on a page with some that it is.
        let code = unsafe { std::slice::from_raw_parts(pc as *const u8, len) };
        let mut decoder = Decoder::with_ip(64, code, pc as u64, DecoderOptions::NONE);
        (decoder.decode(), decoder.last_error() == iced_x86::DecoderError::NoMoreBytes)
    };
    let instruction = match decode(LONGEST.min(SMALLEST_PAGE - pc % SMALLEST_PAGE)) {
        (_, true) => decode(LONGEST).0,
        (instruction, false) => instruction,
    };
    use Mnemonic::{INVALID, Int, Int3, Pushf, Pushfq, Syscall, Sysenter};
    match instruction.mnemonic() {
        INVALID | Int | Int3 | Pushf | Pushfq | Sysenter => return None,
        Syscall if threads::ends_watch(value_of(Register::RAX, context)? as _, processor::arguments(context)[1]) => {
            return None;
        }
        _ => {}
    }
    let repeats = instruction.is_string_instruction() && value_of(Register::RCX, context) != Some(0);
    READER.with(|reader| {
        let mut reader = reader.try_borrow_mut().ok()?;
        let info = reader.as_mut()?.info_options(&instruction, InstructionInfoOptions::NO_REGISTER_USAGE);
        let mut accesses = info.used_memory().iter().filter_map(|memory| {
            let writes = match memory.access() {
                OpAccess::Read | OpAccess::ReadCondWrite => false,
                OpAccess::Write | OpAccess::ReadWrite => true,
                OpAccess::CondRead if repeats => false,
                OpAccess::CondWrite if repeats => true,
                _ => return None,
            };
            // A masked move may leave any of its bytes alone.
            (instruction.op_mask() == Register::None).then_some(())?;
            Some((memory.virtual_address(0, |register, _, _| value_of(register, context))?, writes))
        });
        Some([accesses.next(), accesses.next()])
    })
}

/// `None` for a vector, and for the base of a thread's own storage.
fn value_of(register: Register, context: &ucontext_t) -> Option<u64> {
    use libc::*;
    const BY_NUMBER: [c_int; 16] = [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10, REG_R11,
        REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    match register {
        Register::CS | Register::DS | Register::ES | Register::SS => Some(0),
        _ => register.is_gpr64().then(|| context.uc_mcontext.gregs[BY_NUMBER[register.number()] as usize] as u64),
    }
}
