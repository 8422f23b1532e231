//! The start and the end of the trace, and the misuses that one rank can see alone.

use std::{
    cell::Cell,
    collections::BTreeSet,
    ffi::{c_int, c_void},
    process, ptr,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
};

use inflight_protocol::{
    Rule,
    log::{ChainId, Mismatch, Party, Record},
    trace::{Event, SUFFIX},
};

use super::{IS_TRACING, TRACE, Trace, Traced, lose, note_end, ring::Ring, stalls, with, write};
use crate::{
    call::{self, Call},
    chain,
    fault::contain,
    lock, log,
    mpi::{
        abi::Abi,
        comm::{Comm, own_rank},
    },
    table::{Symbol, Word, find, symbol},
};

/// The thread levels, in their order.
const LEVELS: [&str; 4] = ["SINGLE", "FUNNELED", "SERIALIZED", "MULTIPLE"];
const SERIALIZED: usize = 2;
const MULTIPLE: usize = 3;

/// The thread level, and the call that started MPI.
static STARTED: OnceLock<(usize, ChainId)> = OnceLock::new();
static FINALIZED: OnceLock<ChainId> = OnceLock::new();
static IS_FINALIZING: AtomicBool = AtomicBool::new(false);
/// A session has a lifetime and a thread level of its own.
static HAS_SESSIONS: AtomicBool = AtomicBool::new(false);
/// How many threads are in a call.
static CALLERS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// The number of ranks, on the thread that started MPI.
    static SIZE: Cell<Option<u32>> = const { Cell::new(None) };
}

pub fn size_on_main_thread() -> Option<u32> {
    SIZE.get()
}

unsafe extern "C" {
    fn on_exit(function: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
}

/// MPI, or a session, has started.
pub fn start(call: &Call, abi: &'static Abi, is_session: bool) {
    extern "C" fn at_exit(status: c_int, _: *mut c_void) {
        call::library(|| contain(|| (status == 0).then(|| write(&Event::Exit))));
    }
    if is_session {
        return HAS_SESSIONS.store(true, Relaxed);
    }
    let mut provided = 0i32;
    // SAFETY: the function stores an integer, and both are communicators.
    let (world, alone) = unsafe {
        symbol!("PMPI_Query_thread").call(&[Word::out(&mut provided)]);
        (Comm::new(abi, abi.world.into()), abi.self_comm)
    };
    let level = abi.thread_levels.iter().position(|&level| level == provided).unwrap_or(MULTIPLE);
    let (chain, Some(world), Some(options)) = (call.chain(), world, crate::options()) else { return };
    _ = STARTED.set((level, chain));
    SIZE.set(Some(world.size() as u32));

    let host = log::host();
    let (run, rank, size) = (options.run.clone(), world.rank() as u32, world.size() as u32);
    let name = format!("{run}.{host}.{}.{rank}{SUFFIX}", process::id());
    let Some(mut ring) = Ring::create(&options.log_dir.join(name)) else {
        return note_end("the trace cannot be written");
    };
    ring.write(&Event::Start { run, host, rank, size, is_thread_multiple: level == MULTIPLE, chain });
    if level == MULTIPLE {
        ring.tell_threads_apart();
    }
    let (ops, sites, comms, requests, probed) = Default::default();
    let mut trace = Trace { ring, ops, sites, comms, requests, probed, polled_at: 0 };
    trace.add_comm(None, abi.world, (0..size).collect());
    trace.add_comm(None, alone, vec![rank]);
    *lock(&TRACE) = Some(trace);
    IS_TRACING.store(true, Relaxed);
    if level == MULTIPLE {
        stalls::start();
    }
    // SAFETY: the shim is never unloaded.
    unsafe { on_exit(at_exit, ptr::null_mut()) };
    chain::log_new();
    if find(c"pmpi_send_").is_some() {
        lose("MPI's bindings for Fortran are loaded, and their calls may go unseen");
    }
}

/// Runs `MPI_Finalize`.
pub fn finalize(call: &Call, abi: &'static Abi, function: &Symbol, real: impl FnOnce() -> i32) -> i32 {
    contain(|| Traced::new(call, abi, function, &[]).map(|traced| write(&Event::Finalize { chain: traced.chain })));
    IS_FINALIZING.store(true, Relaxed);
    let status = real();
    IS_FINALIZING.store(false, Relaxed);
    _ = FINALIZED.set(call.chain());
    status
}

/// MPI runs some callbacks of the program as it ends, and their calls are not seen.
pub fn note_nested_call(function: &Symbol) {
    let is_local = ["free", "MPI_Type", "MPI_Group"].iter().any(|part| function.name().contains(part));
    if IS_FINALIZING.load(Relaxed) && !is_local {
        contain(|| lose("`MPI_Finalize` has run code that calls MPI"));
    }
}

/// Checks that MPI is there for this call, and for this thread.
pub fn check_call(call: &Call, function: &Symbol) {
    let name = function.name();
    let is_fine = SIZE.get().is_some() && FINALIZED.get().is_none();
    let is_exempt = || ["MPI_Abort", "MPI_Session"].iter().any(|start| name.starts_with(start));
    if is_fine || is_exempt() || HAS_SESSIONS.load(Relaxed) {
        return;
    }
    let is_started = || {
        let mut flag = 0i32;
        // SAFETY: the function stores an integer, at any time.
        unsafe { symbol!("PMPI_Initialized").call(&[Word::out(&mut flag)]) != 0 || flag != 0 }
    };
    match (STARTED.get(), FINALIZED.get()) {
        (_, Some(&end)) => {
            let help = "make the call before MPI ends; rsmpi ends it when the `Universe` is dropped";
            misuse(call, format!("`{name}` is called after `MPI_Finalize`"), help, Some((end, "MPI ends here")));
        }
        (None, _) if !name.starts_with("MPI_Init") && own_rank().is_none() && !is_started() => {
            misuse(call, format!("`{name}` is called before `MPI_Init`"), "start MPI first", None);
        }
        (Some(&(level, start)), _) if level < SERIALIZED => {
            let message =
                format!("`{name}` is called from another thread than MPI's, under `MPI_THREAD_{}`", LEVELS[level]);
            let help = "call MPI only from the thread that started it, or start it with `MPI_THREAD_MULTIPLE`";
            misuse(call, message, help, Some((start, "MPI starts with that level here")));
        }
        _ => {}
    }
}

/// Checks that a message's peer is in its communicator.
///
/// # Safety
/// `comm` is a communicator or `MPI_COMM_NULL`.
pub unsafe fn check_peer(call: &Call, traced: &Traced, peer: i32, comm: Word) {
    // SAFETY: the caller's promise.
    let Some(size) = (unsafe { Comm::new(traced.abi, comm) }).map(|comm| comm.peers() as i32) else { return };
    if !(0..size).contains(&peer) && ![traced.abi.proc_null, traced.abi.any_source].contains(&peer) {
        let message = format!("`{}` names rank {peer} in a communicator of size {size}", traced.function.name());
        misuse(call, message, "use the rank that the peer has in this communicator, or `MPI_PROC_NULL` for none", None);
    }
}

/// While this lives, the thread is in an MPI call.
pub struct Inside(());

impl Inside {
    pub fn new(call: &Call, function: &Symbol) -> Self {
        static HAS_OVERLAPPED: AtomicBool = AtomicBool::new(false);
        if CALLERS.fetch_add(1, Relaxed) > 0 && !HAS_OVERLAPPED.swap(true, Relaxed) {
            contain(|| {
                with(|trace| trace.ring.write(&Event::Overlap));
                if let Some(&(SERIALIZED, start)) = STARTED.get().filter(|_| !HAS_SESSIONS.load(Relaxed)) {
                    let name = function.name();
                    let message =
                        format!("`{name}` is called while another thread is in MPI, under `MPI_THREAD_SERIALIZED`");
                    let help = "hold one lock around all MPI calls, or start MPI with `MPI_THREAD_MULTIPLE`";
                    misuse(call, message, help, Some((start, "MPI starts with that level here")));
                }
            });
        }
        Self(())
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        CALLERS.fetch_sub(1, Relaxed);
    }
}

fn misuse(call: &Call, message: String, help: &str, cause: Option<(ChainId, &str)>) {
    static LOGGED: Mutex<BTreeSet<ChainId>> = Mutex::new(BTreeSet::new());
    if !call.caller().is_foreign && lock(&LOGGED).insert(call.chain()) {
        let places = [(call.chain(), "called here")].into_iter().chain(cause);
        let parties = places.map(|(chain, label)| Party { rank: None, chain, label: label.into() }).collect();
        let mismatch = Mismatch { rule: Rule::MpiMisuse, message, help: help.into(), parties, doubt: None };
        log::write(&Record::Mismatch(mismatch.into()));
    }
}
