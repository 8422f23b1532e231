//! Traces the calls that the launcher matches across ranks. See [`inflight_protocol::trace`].
//!
//! Nothing here sends a message or waits for another rank. The one change to a call is that a receive from any source
//! gets a status, if the program gives none.

mod collectives;
mod comms;
pub mod device;
mod lifetime;
mod operations;
mod ring;
mod signature;
mod stalls;
mod waits;

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use inflight_effects::{Action, Ending, Row};
use inflight_protocol::{
    log::ChainId,
    trace::{CommId, Event, OpId, Signature},
};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::{
    comms::forget as forget_comm,
    lifetime::{check_call, finalize, note_nested_call, start},
    signature::{Runs, of_predefined, repeated},
    waits::rename_newest,
};
use self::{ring::Ring, waits::Request};
use super::{
    abi::{Abi, Handle},
    datatype::Datatype,
};
use crate::{
    bounds,
    call::Call,
    chain,
    fault::contain,
    lock, log,
    table::{Symbol, Word},
};

static TRACE: Mutex<Option<Trace>> = Mutex::new(None);
static IS_TRACING: AtomicBool = AtomicBool::new(false);

struct Trace {
    ring: Ring,
    ops: OpId,
    sites: FxHashSet<ChainId>,
    comms: comms::Comms,
    /// Requests that complete at once share a handle, until the newest is [renamed](rename_newest).
    requests: FxHashMap<Handle, Vec<Request>>,
    /// The receives of matching probes, by their messages' handles.
    probed: FxHashMap<Handle, OpId>,
    /// How long the trace was after its last [`Event::Poll`].
    polled_at: u64,
}

impl Trace {
    fn poll(&mut self, chain: ChainId) {
        if self.ring.written() != self.polled_at {
            self.ring.write(&Event::Poll { chain });
            self.polled_at = self.ring.written();
        }
    }
}

/// Runs `work` under the trace's lock, unless there is no trace. It must not call MPI.
fn with<T>(work: impl FnOnce(&mut Trace) -> T) -> Option<T> {
    let mut trace = lock(&TRACE);
    let result = trace.as_mut().map(work);
    if let Some(why) = trace.as_ref().and_then(|trace| trace.ring.failure) {
        *trace = None;
        drop(trace);
        note_end(why);
    }
    result
}

fn write(event: &Event) {
    with(|trace| trace.ring.write(event));
}

/// Cuts the trace off.
fn lose(why: &str) {
    let was_tracing = lock(&TRACE).take().is_some();
    if was_tracing {
        note_end(why);
    }
}

fn note_end(why: &str) {
    IS_TRACING.store(false, Relaxed);
    log::unmodelled("MPI matching", &format!("{why}, so later calls are not matched with those of other ranks"));
}

/// One call of the program, with its arguments by the names that its row gives them.
struct Traced<'a> {
    abi: &'static Abi,
    function: &'a Symbol,
    words: &'a [Word],
    chain: ChainId,
}

impl<'a> Traced<'a> {
    /// `None` if there is no trace, or if MPI makes the call itself.
    fn new(call: &Call, abi: &'static Abi, function: &'a Symbol, words: &'a [Word]) -> Option<Self> {
        let chain = IS_TRACING.load(Relaxed).then(|| call.caller()).filter(|chain| !chain.is_foreign)?.id;
        let is_new = with(|trace| {
            let is_new = trace.sites.insert(chain);
            if is_new {
                trace.ring.write(&Event::Site { chain, function: function.name().into() });
            }
            is_new
        })?;
        if is_new {
            // The call may hang or abort, and the finding then needs its lines.
            chain::log_new();
        }
        Some(Self { abi, function, words, chain })
    }

    fn row(&self) -> &'static Row {
        self.function.row()
    }

    /// The first of these arguments that the function has.
    fn get(&self, names: &[&str]) -> Option<Word> {
        names.iter().find_map(|name| self.row().parameter(name)).map(|argument| self.words[argument.0])
    }

    fn count(&self, count: Word) -> i64 {
        count.integer(self.row().has_wide_counts)
    }

    fn signature(&self, count: i64, datatype: Handle) -> Option<Signature> {
        if count <= 0 || datatype == self.abi.null_datatype {
            return Some(Signature::default());
        }
        Some(Signature { runs: Datatype::of(self.abi, datatype)?.runs.clone(), elements: count as u64 })
    }

    /// `None` for a communicator whose making was not seen.
    fn comm(&self, comm: Word) -> Option<CommId> {
        let handle = Some(self.abi.handle(comm)).filter(|&handle| handle != self.abi.null_comm)?;
        let id = with(|trace| trace.comms.id(handle))?;
        if id.is_none() {
            let reason = "a communicator comes from a call that is not followed, so the calls on it are not matched";
            log::unmodelled("MPI matching", reason);
        }
        id
    }
}

/// Makes a call, and traces it if the program made it and it takes part in matching.
///
/// # Safety
/// `words` are the program's arguments for `function`.
pub unsafe fn forward(entered: Option<&(Call, &'static Abi)>, function: &Symbol, words: &[Word]) -> i32 {
    // SAFETY: the caller's promise. The words of a traced call are these, but for a status.
    let real = |words: &[Word]| unsafe { function.call(words) };
    waits::NEWEST.set(None);
    let Some((call, abi)) = entered else { return real(words) };
    let _inside = lifetime::Inside::new(call, function);
    let action = &function.row().action;
    let is_matched = match action {
        Action::Transfer(transfer) => transfer.matched.is_some() || function.row().parameter("comm").is_some(),
        Action::Barrier { .. } | Action::Probe | Action::Complete { .. } | Action::Start { .. } => true,
        Action::FreeRequest { .. } => true,
        _ => false,
    };
    if !is_matched {
        // The request of a file or a window may be left over unseen.
        if matches!(action, Action::Transfer(transfer) if matches!(transfer.ending, Ending::Request(_))) {
            bounds::count(|bounds| &mut bounds.unmatched);
        }
        return real(words);
    }
    let Some(Some(traced)) = contain(|| Traced::new(call, abi, function, words)) else { return real(words) };
    // SAFETY: the caller's promise.
    let status = unsafe {
        match *action {
            Action::Transfer(ref transfer) => operations::start(call, &traced, transfer.ending, real),
            Action::Barrier { .. } => operations::start(call, &traced, Ending::Return, real),
            Action::Probe => operations::probe(&traced, real),
            Action::Complete { .. } => waits::complete(&traced, real),
            Action::Start { .. } => waits::restart(&traced, real),
            Action::FreeRequest { .. } => waits::free(&traced, real),
            _ => real(words),
        }
    };
    if status != 0 {
        contain(|| lose("an MPI call has failed"));
    }
    status
}
