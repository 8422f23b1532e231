//! The guard's signal handler: faults, dispatched system calls, the ends of steps, and watchpoints.
//!
//! A key also stops the allocator's own accesses to a shared page, so nothing allocates on the way to a step.

use std::{
    cell::Cell,
    ffi::{c_int, c_void},
    ops::Range,
    ptr,
    time::Duration,
};

use inflight_order::{Access, Mode, Span};
use libc::{SIGSEGV, SIGSYS, SIGTRAP, siginfo_t, ucontext_t};

use super::{
    BLOCKS,
    actions::pass_on,
    allowance::Allowance,
    claims::{Claim, Forbids},
    gaps::Gap,
    keys,
    lock::Locked,
    pages::{force_open, has_keyed},
    plan::Protection,
    processor::{self, with_rights},
    stack::on_large_stack,
    threads::{self, Watch},
    trace,
    tripwires::{self, TRAP_PERF},
};
use crate::{
    call::{self, Call},
    chain::{self, Registers},
};

/// The `si_code` of a fault on a page with a key, and that of a dispatched system call.
const SEGV_PKUERR: c_int = 4;
const SYS_USER_DISPATCH: c_int = 2;

/// What the two signals of a step are taken to cost. A count, unlike a clock, gives the same verdict on a busy machine.
pub const STEP: Duration = Duration::from_micros(5);
pub static STEPPING: Allowance = Allowance::new();

/// One page's steps for one operation, so that a busy page leaves some for the others.
const MAX_STEPS: u32 = 20_000;

thread_local! {
    /// How many faults in a row were on pages that the guard had not closed.
    static STALE: Cell<u32> = const { Cell::new(0) };
    /// The latest instructions that have raced on a shared page, each with what it ran into.
    static REPORTED: Cell<[Option<(usize, Claim, u64)>; 8]> = const { Cell::new([None; 8]) };
}

#[unsafe(naked)]
pub unsafe extern "C-unwind" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    with_rights!(dispatch)
}

unsafe extern "C-unwind" fn dispatch(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let before = threads::swap(Watch::Off, false);
    // SAFETY: the kernel passes the signal's description and the thread's context.
    unsafe {
        let errno = *libc::__errno_location();
        let registers = &mut *context.cast::<ucontext_t>();
        let outcome = respond(&*info, registers, before.0);
        *libc::__errno_location() = errno;
        let (watch, is_dispatching) = match outcome {
            Outcome::Foreign => {
                pass_on(signal, info, context);
                keys::enforce(false);
                before
            }
            Outcome::Retry => before,
            Outcome::Become(watch) => {
                processor::change_saved_rights(registers, |rights| keys::rights(rights, watch == Watch::On));
                processor::set_stepping(registers, watch == Watch::Stepping);
                (watch, watch == Watch::On)
            }
        };
        threads::swap(watch, is_dispatching);
    }
}

/// How the thread goes on.
enum Outcome {
    /// The signal is the program's.
    Foreign,
    Retry,
    Become(Watch),
}

fn respond(info: &siginfo_t, context: &mut ucontext_t, watch: Watch) -> Outcome {
    // SAFETY: the description has 128 bytes. After the address come a watchpoint's data, and then a fault's key.
    let [_, _, address, data, key] = unsafe { ptr::from_ref(info).cast::<[u64; 5]>().read() };
    match (info.si_signo, info.si_code) {
        (SIGSEGV, SEGV_PKUERR) if keys::is_ours(key as i32) => match watch {
            Watch::On => keyed_fault(address, context),
            // A handler that has no relay runs here.
            _ => {
                // SAFETY: the processor has keys, and the context is the kernel's.
                unsafe { processor::change_saved_rights(context, |rights| keys::rights(rights, false)) };
                Outcome::Retry
            }
        },
        (SIGSEGV, 1..) if BLOCKS.may_hold(&(address..address.saturating_add(1))) => closed_fault(address, context),
        (SIGSYS, SYS_USER_DISPATCH) if threads::has_been_watched() => system_call(context),
        (SIGTRAP, TRAP_PERF) if tripwires::is_ours(data) => {
            if call::is_users_code() {
                on_large_stack(&mut || trip(data, context));
            }
            Outcome::Retry
        }
        (SIGTRAP, libc::TRAP_TRACE) if watch == Watch::Stepping => Outcome::Become(Watch::On),
        // The step was one that saved the flags, and the program has now restored them.
        (SIGTRAP, libc::TRAP_TRACE) if threads::has_been_watched() => Outcome::Become(watch),
        (SIGTRAP, libc::TRAP_TRACE) if trace::has_run() => {
            trace::step(context, traced_access);
            Outcome::Retry
        }
        _ => Outcome::Foreign,
    }
}

fn system_call(context: &mut ucontext_t) -> Outcome {
    let number = processor::rewind_system_call(context);
    if !has_keyed() {
        return Outcome::Become(Watch::Off);
    }
    let gap = match threads::ends_watch(number, processor::arguments(context)[1]) {
        true => Gap::ChangedThread,
        false if STEPPING.remains() => return step(),
        false => Gap::BusyThread,
    };
    gap.note();
    Outcome::Become(Watch::Off)
}

fn step() -> Outcome {
    STEPPING.spend(STEP);
    Outcome::Become(Watch::Stepping)
}

/// A watched thread has run into a key.
fn keyed_fault(address: u64, context: &ucontext_t) -> Outcome {
    let Some(mut guard) = Locked::try_new() else { return step() };
    let writes = processor::is_known_write(context);
    let claim = guard.claims.conflict(address..address + 1, writes);
    let epoch = guard.epoch;
    let Some(run) = guard.runs.at(address).filter(|run| run.protection.keyed.is_some() && !run.is_lifted) else {
        // Another thread has taken the key off since, or a stack has grown below a page that had one.
        return if STEPPING.remains() { step() } else { Outcome::Become(Watch::Off) };
    };
    run.steps += 1;
    let is_shared = run.protection.is_shared;
    let is_stepped = is_shared && run.steps < MAX_STEPS && STEPPING.remains();
    match (is_stepped, is_shared) {
        (true, _) => {}
        (false, true) => {
            run.lift();
            Gap::BusyPage.note();
        }
        (false, false) => guard.lift_for_now(address),
    }
    drop(guard);
    if let Some(claim) = claim.filter(|&claim| is_news(context, claim, epoch)) {
        on_large_stack(&mut || {
            let is_meant = writes || !is_shared || is_meant_read(context, address, claim.hull());
            if is_meant && !report_fault(context, address, writes, claim) && !is_stepped {
                Gap::LibraryCall.note();
            }
        });
    }
    if is_stepped { step() } else { Outcome::Retry }
}

/// Whether this instruction has not just raced with the claim.
fn is_news(context: &ucontext_t, claim: Claim, epoch: u64) -> bool {
    let (event, mut latest) = (Some((processor::registers(context).pc, claim, epoch)), REPORTED.get());
    let is_news = !latest.contains(&event);
    if is_news {
        latest.rotate_right(1);
        latest[0] = event;
        REPORTED.set(latest);
    }
    is_news
}

/// A traced thread is about to use this address. A closed page stops it by itself.
fn traced_access(context: &ucontext_t, address: u64, writes: bool) {
    let byte = address..address.saturating_add(1);
    let Some(mut guard) = super::CLAIMED.may_hold(&byte).then(Locked::try_new).flatten() else { return };
    let is_closed = guard.runs.at(address).is_some_and(|run| run.protection.closed.is_some());
    let (claim, epoch) = (guard.claims.conflict(byte, writes).filter(|_| !is_closed), guard.epoch);
    drop(guard);
    if let Some(claim) = claim.filter(|&claim| is_news(context, claim, epoch)) {
        on_large_stack(&mut || {
            if writes || is_meant_read(context, address, claim.hull()) {
                report_fault(context, address, writes, claim);
            }
        });
    }
}

/// Any thread has run into a closed page: in a race, or as a library or the simulated device.
fn closed_fault(address: u64, context: &ucontext_t) -> Outcome {
    /// Another thread can open a page between the fault and its handling, but not this often in a row.
    const MAX_STALE: u32 = 1000;
    let Some(mut guard) = Locked::try_new() else {
        force_open(address, Protection { closed: Some(Forbids::All), ..Protection::default() });
        return Outcome::Retry;
    };
    let Some(closed) = guard.runs.at(address).filter(|run| !run.is_lifted).and_then(|run| run.protection.closed) else {
        STALE.set(STALE.get() + 1);
        return if STALE.get() < MAX_STALE { Outcome::Retry } else { Outcome::Foreign };
    };
    STALE.set(0);
    let writes = processor::is_known_write(context) || closed == Forbids::Writes;
    let claim = guard.claims.conflict(address..address + 1, writes);
    guard.lift_for_now(address);
    drop(guard);
    if let Some(claim) = claim.filter(|_| call::is_users_code()) {
        on_large_stack(&mut || _ = report_fault(context, address, writes, claim));
    }
    Outcome::Retry
}

/// The string functions of the C library and the loader read whole vectors, before and past their own string. Its
/// function that copies memory does not.
fn is_meant_read(context: &ucontext_t, address: u64, bytes: Range<u64>) -> bool {
    /// Four vectors of the largest kind.
    const OVERREAD: u64 = 256;
    unsafe extern "C" {
        fn _Unwind_FindEnclosingFunction(address: usize) -> usize;
    }
    let pc = processor::registers(context).pc;
    // SAFETY: the unwinder takes any address. It looks at the byte before.
    let function = |address: usize| unsafe { _Unwind_FindEnclosingFunction(address + 1) };
    let is_in_libc = || chain::file_at(pc).is_some_and(|name| name.starts_with("libc.") || name.starts_with("ld-"));
    (bytes.start + OVERREAD..bytes.end.saturating_sub(OVERREAD)).contains(&address)
        || processor::arguments(context).contains(&bytes.start)
        || !call::library(is_in_libc)
        || function(pc) == function(libc::memmove as *const () as usize)
}

/// The instruction has run, so the thread stands just past it.
fn trip(data: u64, context: &ucontext_t) {
    let Some((claim, access)) = Locked::try_new().and_then(|guard| guard.tripwires.find(data)) else { return };
    let is_given = || processor::arguments(context).iter().any(|argument| claim.hull().contains(argument));
    let is_in_libc = || chain::file_at(processor::registers(context).pc).is_some_and(|name| name.starts_with("libc."));
    if (is_given() || !call::library(is_in_libc)) && !processor::may_be_masked(context) {
        report(processor::registers(context), access, claim);
    }
}

fn report_fault(context: &ucontext_t, address: u64, writes: bool, claim: Claim) -> bool {
    let mode = if writes { Mode::Write } else { Mode::Read };
    // Like a return address, the chain's first entry must point past the start of its instruction.
    let registers = Registers { pc: processor::registers(context).pc + 1, ..processor::registers(context) };
    report(registers, Access::new(mode, Span::new(address, 1)), claim)
}

/// Returns whether the access was the program's own.
fn report(registers: Registers, access: Access, claim: Claim) -> bool {
    let call = Call::interrupt("host access", |name| chain::at(name, registers));
    let Some(call) = call.filter(|call| !call.caller().is_foreign) else { return false };
    let epoch = Locked::new().epoch;
    call.host(&[access]);
    let mut guard = Locked::new();
    guard.tripwires.remove(&claim);
    // The access was to a kernel's flag, and the program may hand the memory behind that to a system call next.
    if guard.epoch != epoch {
        guard.settle();
    }
    true
}
