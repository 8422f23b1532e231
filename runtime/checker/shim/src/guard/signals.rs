//! The guard's signal handler: faults on protected pages, steps over innocent ones, and watchpoints.

use std::{
    cell::Cell,
    ffi::{c_int, c_void},
    ops::Range,
    ptr,
    time::Instant,
};

use inflight_order::{Access, Mode, Span};
use libc::{SIGSEGV, SIGTRAP, siginfo_t, ucontext_t};

use super::{
    Verdict,
    actions::pass_on,
    judge, may_hold, processor,
    stack::on_large_stack,
    stepped, tripped,
    tripwires::{self, TRAP_PERF},
};
use crate::{
    call::{self, Call},
    chain::{self, Registers},
    fault::contain,
};

thread_local! {
    /// When the instruction that this thread is being stepped over faulted.
    static STEPPING: Cell<Option<Instant>> = const { Cell::new(None) };
    /// How many faults in a row were on pages that the guard had not protected.
    static STALE: Cell<u32> = const { Cell::new(0) };
}

pub unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the signal's description and the thread's context.
    unsafe {
        let errno = *libc::__errno_location();
        let (address, is_fault) = ((*info).si_addr() as u64, (*info).si_code > 0);
        let registers = &mut *context.cast::<ucontext_t>();
        let mut is_ours = false;
        if signal == SIGSEGV && is_fault && may_hold(&(address..address.saturating_add(1))) {
            on_large_stack(&mut || is_ours = fault(address, registers));
        } else if let Some(data) = tripwire_of(&*info) {
            if call::is_users_code() && !is_in_allocator(registers) {
                on_large_stack(&mut || trip(data, registers));
            }
            is_ours = true;
        } else if let Some(start) = (signal == SIGTRAP).then(|| STEPPING.take()).flatten() {
            processor::set_stepping(registers, false);
            on_large_stack(&mut || _ = call::library(|| contain(|| stepped(start))));
            is_ours = true;
        }
        *libc::__errno_location() = errno;
        if !is_ours {
            pass_on(signal, info, context);
        }
    }
}

/// Returns whether the access can be tried again.
fn fault(address: u64, context: &mut ucontext_t) -> bool {
    /// Another thread can open a page between the fault and its handling, but not this often in a row.
    const MAX_STALE: u32 = 1000;
    let is_users = call::is_users_code();
    let verdict = call::library(|| judge(address, processor::is_known_write(context)));
    STALE.set(if matches!(verdict, Verdict::Foreign | Verdict::Stale) { STALE.get() + 1 } else { 0 });
    match verdict {
        Verdict::Innocent { may_step: true } if is_users => {
            STEPPING.set(processor::set_stepping(context, true).then(Instant::now));
        }
        Verdict::Racing { writes } if is_users && !is_in_allocator(context) => {
            let mode = if writes { Mode::Write } else { Mode::Read };
            // Like a return address, the chain's first entry must point past the start of its instruction.
            let registers = Registers { pc: processor::registers(context).pc + 1, ..processor::registers(context) };
            report(registers, Access::new(mode, Span::new(address, 1)));
        }
        _ => {}
    }
    STALE.get() < MAX_STALE
}

/// The data of the watchpoint that sent this signal, if it is one of the guard's.
fn tripwire_of(info: &siginfo_t) -> Option<u64> {
    // SAFETY: the description has 128 bytes, and a watchpoint's data is the word after the address.
    let data = unsafe { ptr::from_ref(info).cast::<u64>().add(3).read() };
    (info.si_signo == SIGTRAP && info.si_code == TRAP_PERF && tripwires::is_ours(data)).then_some(data)
}

/// The instruction has run, so the thread stands just past it.
fn trip(data: u64, context: &ucontext_t) {
    let registers = processor::registers(context);
    let is_meant = |row: &Range<u64>| {
        // The C library's string functions read whole vectors, past the end of their own string.
        let is_in_libc = chain::file_at(registers.pc).is_some_and(|name| name.starts_with("libc."));
        let is_given = processor::arguments(context).iter().any(|argument| row.contains(argument));
        (is_given || !is_in_libc) && !processor::may_be_masked(context)
    };
    if let Some(Some((access, _))) = call::library(|| contain(|| tripped(data).filter(|(_, row)| is_meant(row)))) {
        report(registers, access);
    }
}

fn report(registers: Registers, access: Access) {
    let call = Call::interrupt("host access", |name| chain::at(name, registers));
    call.filter(|call| !call.caller().is_foreign).inspect(|call| call.host(&[access]));
}

/// The heap's own code touches memory that was freed in flight. It may hold the heap's lock, which a report needs too.
fn is_in_allocator(context: &ucontext_t) -> bool {
    /// An allocator's functions lie this close together.
    const CODE_BYTES: usize = 48 << 10;
    processor::registers(context).pc.abs_diff(libc::free as *const () as usize) < CODE_BYTES
}
