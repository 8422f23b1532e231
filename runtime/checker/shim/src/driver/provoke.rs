//! `--provoke` on a GPU: each operation waits at a gate until the host needs it, so a race shows as a wrong value.
//!
//! A gate is a `cuStreamWaitValue32` on a word of host memory, which takes none of the GPU's time. A wait opens the
//! gates before what it waits for. The driver also waits unasked, so a thread opens any gate that has been shut too long.

use std::{
    cell::Cell,
    collections::VecDeque,
    sync::{
        Arc, Mutex, Once,
        atomic::{AtomicU32, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use inflight_order::{Context, Point};
use inflight_protocol::options::Device;

use super::SUCCESS;
use crate::{
    lock, log,
    state::{Op, Queue},
    table::{Word, symbol},
};

/// How long a gate stays shut at first. That halves each time that it has run out [`PATIENCE`] times.
const LONGEST: Duration = Duration::from_millis(250);
const SHORTEST: Duration = Duration::from_millis(1);
const PATIENCE: u32 = 4;

/// The start that a stream gets over the one that was queued before it.
const HEAD_START: Duration = Duration::from_micros(300);

/// `CU_MEMHOSTREGISTER_PORTABLE` and `_DEVICEMAP`.
const FOR_ALL_DEVICES: Word = Word(3);
const SLOTS: usize = 1 << 14;

/// A word for each stream, holding the number of the last gate that was opened on it. It fills whole pages.
#[repr(align(65536))]
struct Words([AtomicU32; SLOTS]);

static WORDS: Words = Words([const { AtomicU32::new(0) }; SLOTS]);
static GATES: Mutex<Gates> = Mutex::new(Gates { shut: VecDeque::new(), made: 0, expired: 0 });

thread_local! {
    /// The gate of the operation that this thread is queueing.
    static CURRENT: Cell<Option<(Arc<Op>, Queue)>> = const { Cell::new(None) };
}

struct Gates {
    /// Oldest first.
    shut: VecDeque<Gate>,
    made: u32,
    expired: u32,
}

struct Gate {
    op: Arc<Op>,
    context: Context,
    slot: usize,
    number: u32,
    since: Instant,
}

impl Gate {
    /// The driver compares cyclically, and so does this.
    fn open(&self) {
        let advance = |last: u32| ((self.number.wrapping_sub(last) as i32) > 0).then_some(self.number);
        _ = WORDS.0[self.slot].fetch_update(Ordering::SeqCst, Ordering::SeqCst, advance);
    }
}

pub fn is_on() -> bool {
    crate::options().is_some_and(|options| options.provoke && options.device == Device::Gpu)
}

/// Runs `real`, which queues `op`, behind a gate.
pub fn held(op: &Arc<Op>, queue: Queue, real: impl FnOnce() -> i32) -> i32 {
    crate::fault::contain(|| shut(op, queue));
    _ = CURRENT.try_with(|current| current.set(Some((op.clone(), queue))));
    let status = real();
    _ = CURRENT.try_with(Cell::take);
    status
}

/// Call before a kernel is launched, by the user or by a library.
///
/// CUDA loads a kernel at its first use, and waits for the context to do so. That would sit the gate out before the
/// kernel is queued. So the kernel is loaded now, and gets a new gate if its first has been opened meanwhile.
pub fn before_launch(kernel: Word) {
    let mut function = kernel;
    // SAFETY: the handle is a function's or a kernel's, and the first call refuses a function's.
    unsafe {
        symbol!("cuKernelGetFunction").call(&[Word::out(&mut function), kernel]);
        symbol!("cuFuncLoad").call(&[if function == Word::NULL { kernel } else { function }]);
    }
    if let Ok(Some((op, queue))) = CURRENT.try_with(Cell::take) {
        let is_shut = lock(&GATES).shut.iter().any(|gate| Arc::ptr_eq(&gate.op, &op));
        if !is_shut {
            shut(&op, queue);
        }
        CURRENT.set(Some((op, queue)));
    }
}

fn shut(op: &Arc<Op>, queue: Queue) {
    static WATCHDOG: Once = Once::new();
    WATCHDOG.call_once(|| drop(thread::Builder::new().name("inflight".into()).spawn(watch).expect("a thread starts")));
    let slot = queue.stream.0 as usize % SLOTS;
    let status = device_address().map(|words| {
        let mut gates = lock(&GATES);
        gates.made = gates.made.wrapping_add(1);
        let number = gates.made;
        gates.shut.push_back(Gate { op: op.clone(), context: queue.context, slot, number, since: Instant::now() });
        drop(gates);
        let word = Word(words + (slot * size_of::<u32>()) as u64);
        // SAFETY: the word is mapped for the device, and the program is using the stream.
        unsafe { symbol!("cuStreamWaitValue32_v2").call(&[queue.handle, word, Word(number.into()), Word(0)]) }
    });
    if status != Some(SUCCESS) {
        log::unmodelled("--provoke", "this driver cannot hold a stream back with `cuStreamWaitValue32`");
    }
}

/// The words as the device sees them. Their registration ends with the context that made it.
fn device_address() -> Option<u64> {
    let host = Word(WORDS.0.as_ptr() as u64);
    let ask = || {
        let mut address = 0;
        // SAFETY: the function stores an address.
        let status = unsafe { symbol!("cuMemHostGetDevicePointer_v2").call(&[Word::out(&mut address), host, Word(0)]) };
        (status == SUCCESS).then_some(address)
    };
    ask().or_else(|| {
        // SAFETY: the words live as long as the process.
        unsafe { symbol!("cuMemHostRegister_v2").call(&[host, Word(size_of::<Words>() as u64), FOR_ALL_DEVICES]) };
        ask()
    })
}

fn watch() {
    loop {
        thread::sleep(SHORTEST);
        let mut gates = lock(&GATES);
        let limit = (LONGEST / (1 << (gates.expired / PATIENCE).min(16))).max(SHORTEST);
        let expired = gates.shut.iter().take_while(|gate| gate.since.elapsed() > limit).count();
        gates.shut.drain(..expired).for_each(|gate| gate.open());
        gates.expired = gates.expired.saturating_add(expired.min(1) as u32);
    }
}

/// The host is about to wait for `point`.
pub fn release(point: &Point) {
    open_if(|gate| point.covers(&gate.op));
}

pub fn release_context(context: Context) {
    open_if(|gate| gate.context == context);
}

/// Streams go in the reverse of the order in which they got their work, as that is the order that a race least expects.
fn open_if(is_needed: impl Fn(&Gate) -> bool) {
    if !is_on() {
        return;
    }
    let mut last_of_each: Vec<Gate> = Vec::new();
    let mut gates = lock(&GATES);
    for gate in std::mem::take(&mut gates.shut) {
        match last_of_each.iter_mut().find(|other| other.slot == gate.slot) {
            _ if !is_needed(&gate) => gates.shut.push_back(gate),
            Some(earlier) => *earlier = gate,
            None => last_of_each.push(gate),
        }
    }
    drop(gates);
    while let Some(gate) = last_of_each.pop() {
        gate.open();
        if !last_of_each.is_empty() {
            thread::sleep(HEAD_START);
        }
    }
}
