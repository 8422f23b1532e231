//! Host functions.
//!
//! A host function can tell the program that the stream has reached it, by means that no hook sees. So once it runs,
//! the host counts as having waited for the work before it.

use std::{
    collections::{BTreeSet, VecDeque},
    mem,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use inflight_order::Site;

use super::Entry;
use crate::{
    call, lock,
    state::{self, Action, Op},
    table::Word,
    threads::census,
};

/// The first run from each call site starts this late, so that a host that does not wait for it gets ahead and is caught.
const FIRST_DELAY: Duration = Duration::from_millis(20);

pub struct Callback {
    function: Word,
    data: Word,
    /// A graph runs it any number of times, so the driver's reference is never given up.
    is_captured: bool,
    /// The runs that are still to come.
    runs: Mutex<VecDeque<Arc<Op>>>,
}

impl Callback {
    pub fn expect(&self, run: &Arc<Op>) {
        census::note_host_function();
        lock(&self.runs).push_back(run.clone());
    }
}

/// The function and its data are the second and third arguments.
pub fn launch(entry: &Entry, is_told_status: bool) -> Option<i32> {
    let (origin, queue) = entry.queue()?;
    let relay = if is_told_status { stream_callback as *const () } else { host_function as _ };
    let [stream, function @ Word(1..), data, ref rest @ ..] = *entry.arguments else { return None };
    let is_captured = state::with(|state| state.graphs.frontier(queue).is_some())?;
    let callback = Arc::new(Callback { function, data, is_captured, runs: Mutex::default() });
    let arguments = [&[stream, Word(relay as u64), Word(Arc::into_raw(callback.clone()) as u64)], rest].concat();
    Some(super::submit(origin, queue, Action::Call(callback), || entry.forward_with(&arguments)))
}

/// Makes a call that gives a graph's node a host function. `params` starts with the function and its data, and stands
/// `header` bytes into the call's last argument.
pub fn node(entry: &Entry, params: Word, header: u64) -> Option<Action<'static>> {
    let [function @ Word(1..), data] = entry.read::<[Word; 2]>(params)? else { return None };
    let callback = Arc::new(Callback { function, data, is_captured: true, runs: Mutex::default() });
    // `CUgraphNodeParams` has 256 bytes.
    let mut copy: [Word; 32] = if header == 0 { [Word::NULL; 32] } else { entry.read(Word(params.0 - header))? };
    let relayed = [Word(host_function as *const () as u64), Word(Arc::into_raw(callback.clone()) as u64)];
    copy[header as usize / size_of::<Word>()..][..2].copy_from_slice(&relayed);
    entry.forward_with(&[entry.arguments.split_last()?.1, &[Word::out(&mut copy)]].concat());
    Some(Action::Call(callback))
}

/// Puts the program's own function and data back into a node's parameters, which the driver has just written.
pub fn restore(entry: &Entry, params: Word) -> Option<()> {
    let [function, data] = entry.read::<[Word; 2]>(params)?;
    // SAFETY: the relay's data is a callback, and one of a graph is never dropped.
    let callback =
        (function.0 == host_function as *const () as u64).then(|| unsafe { &*(data.0 as *const Callback) })?;
    entry.write(params, [callback.function, callback.data]);
    Some(())
}

/// # Safety
/// `callback` is the driver's reference from [`launch`].
unsafe fn run(callback: *const Callback, invoke: impl FnOnce(Word, Word)) {
    // SAFETY: the caller's promise.
    let callback = unsafe { Arc::from_raw(callback) };
    let op = lock(&callback.runs).pop_front();
    call::library(|| op.as_deref().map(reach));
    call::callback(op.as_ref(), || invoke(callback.function, callback.data));
    if callback.is_captured {
        mem::forget(callback);
    }
}

fn reach(op: &Op) {
    static DELAYED: Mutex<BTreeSet<Site>> = Mutex::new(BTreeSet::new());
    let is_first = lock(&DELAYED).insert(op.site);
    if is_first {
        thread::sleep(FIRST_DELAY);
    }
    state::with(|state| state.host_reached(op.point(), None));
}

unsafe extern "C" fn host_function(callback: *const Callback) {
    // SAFETY: the driver passes the data from `launch`, and the program gave a function of this type.
    unsafe { run(callback, |function, data| mem::transmute::<Word, unsafe extern "C" fn(Word)>(function)(data)) }
}

unsafe extern "C" fn stream_callback(stream: Word, status: i32, callback: *const Callback) {
    type Function = unsafe extern "C" fn(Word, i32, Word);
    // SAFETY: the driver passes the data from `launch`, and the program gave a function of this type.
    unsafe { run(callback, |function, data| mem::transmute::<Word, Function>(function)(stream, status, data)) }
}
