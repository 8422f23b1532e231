//! Tells the shim what only a simulator can know.

#![allow(unsafe_code)]

use std::{
    cell::Cell,
    collections::BTreeSet,
    ffi::{CStr, CString, c_char},
    io::{self, Write},
    ops::Range,
    ptr::NonNull,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use inflight_machine::{self as machine, Outcome, ThreadAccess};
use inflight_protocol::observer::{Array, Bytes, FaultKind, KernelAccess, KernelFault, KernelRun, Observer};

use crate::{
    error::Result,
    ffi::{Text, api},
    lock,
};

/// Work that waits for longer than this says what for, as it may hang.
pub const LONG_WAIT: Duration = Duration::from_secs(30);

static OBSERVER: OnceLock<&'static Observer> = OnceLock::new();

/// Memory may then be unwritten through no fault of the program.
static HAS_LEFT_OUT_WORK: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Whether the running work has been found to compute with unwritten memory.
    static HAS_READ_UNWRITTEN: Cell<bool> = const { Cell::new(false) };
}

#[unsafe(no_mangle)]
extern "C" fn inflight_attach_observer(observer: &'static Observer) {
    OBSERVER.get_or_init(|| observer);
}

/// The shim's name for the call at hand, or 0.
pub fn tag() -> u64 {
    OBSERVER.get().map_or(0, |observer| (observer.tag)())
}

/// Runs `work` as the device, so that its accesses to pinned and managed memory are not taken for the host's.
pub fn as_device<T>(work: impl FnOnce() -> T) -> T {
    struct Running(&'static Observer);

    impl Drop for Running {
        fn drop(&mut self) {
            (self.0.device_work)(false);
        }
    }

    HAS_READ_UNWRITTEN.set(false);
    let _running = OBSERVER.get().map(|observer| {
        (observer.device_work)(true);
        Running(observer)
    });
    work()
}

/// Explains a failure on standard error, since the program only gets a code.
pub fn explain(message: impl std::fmt::Display) {
    // One write, as ranks share a terminal.
    let _ = io::stderr().write_all(format!("inflight simulator: {message}\n").as_bytes());
}

/// A call that fails because it is not simulated.
pub fn unsupported(name: &str, reason: &str) {
    tell(name, reason, OBSERVER.get().map(|observer| observer.unsupported));
}

/// Work that was left out, so that the check is incomplete.
pub fn not_run(name: &str, reason: &str) {
    HAS_LEFT_OUT_WORK.store(true, Relaxed);
    tell(name, reason, OBSERVER.get().map(|observer| observer.not_run));
}

api!(
    fn inflight_refused(name: Text, reason: Text) -> Result {
        unsupported(&name.get()?, &reason.get()?);
        Ok(())
    }

    fn inflight_not_run(name: Text, reason: Text) -> Result {
        not_run(&name.get()?, &reason.get()?);
        Ok(())
    }
);

/// It is also said at once, as the program may go wrong without it.
fn tell(name: &str, reason: &str, callback: Option<unsafe extern "C" fn(*const c_char, *const c_char)>) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if lock(&SAID).insert(name.to_owned()) || callback.is_none() {
        explain(format_args!("{name}: {reason}"));
    }
    let Some(callback) = callback else { return };
    let mut texts = Texts::default();
    // SAFETY: both strings outlive the call.
    unsafe { callback(texts.add(name), texts.add(reason)) };
}

/// The PTX of a binary image in the program's memory. The shim reads those for its own sake, and sees what NVRTC makes.
pub fn ptx_at(image: Text) -> Option<String> {
    // SAFETY: the program gave a whole image.
    unsafe { ptx_of(image.as_ptr().cast(), 0) }
}

pub fn ptx_in(image: &[u8]) -> Option<String> {
    // SAFETY: the length is the image's.
    unsafe { ptx_of(image.as_ptr(), image.len()) }
}

/// # Safety
/// As for [`Observer::ptx_of`].
unsafe fn ptx_of(image: *const u8, len: usize) -> Option<String> {
    // SAFETY: the answer is null, or a C string that is ours to free.
    unsafe {
        let text = NonNull::new((OBSERVER.get()?.ptx_of)(image, len))?.as_ptr();
        let ptx = CStr::from_ptr(text).to_string_lossy().into_owned();
        libc::free(text.cast());
        Some(ptx)
    }
}

/// For a library's routine, which is reported once.
pub fn computes_with_unwritten(address: u64, len: u64) {
    if let Some(observer) =
        OBSERVER.get().filter(|_| !HAS_READ_UNWRITTEN.replace(true) && !HAS_LEFT_OUT_WORK.load(Relaxed))
    {
        (observer.computes_with_unwritten)(bytes(&(address..address + len)));
    }
}

pub fn kernel_ran(tag: u64, graph_tag: u64, outcome: &Outcome) {
    let Some(observer) = OBSERVER.get() else { return };
    let mut texts = Texts::default();
    let ranges = [&outcome.reads, &outcome.writes, &outcome.atomics];
    let ranges = ranges.map(|ranges| ranges.iter().map(bytes).collect::<Vec<_>>());
    let is_sure =
        |fault: &&machine::Fault| fault.kind != machine::FaultKind::Unwritten || !HAS_LEFT_OUT_WORK.load(Relaxed);
    let faults: Vec<KernelFault> = outcome.faults.iter().filter(is_sure).map(|fault| texts.fault(fault)).collect();
    let [reads, writes, atomics] = ranges.each_ref().map(|ranges| array(ranges));
    let (faults, &Outcome { may_hide_race, may_hide_unwritten, .. }) = (array(&faults), outcome);
    let run = KernelRun { tag, graph_tag, reads, writes, atomics, faults, may_hide_race, may_hide_unwritten };
    // SAFETY: all that `run` points to outlives the call.
    unsafe { (observer.kernel_ran)(&raw const run) };
}

fn bytes(range: &Range<u64>) -> Bytes {
    Bytes { start: range.start, end: range.end }
}

fn array<T>(items: &[T]) -> Array<T> {
    Array { start: items.as_ptr(), len: items.len() }
}

/// Keeps C strings alive for one callback.
#[derive(Default)]
struct Texts(Vec<CString>);

impl Texts {
    fn add(&mut self, text: &str) -> *const c_char {
        self.0.push(CString::new(text.replace('\0', "")).unwrap_or_default());
        self.0[self.0.len() - 1].as_ptr()
    }

    fn fault(&mut self, fault: &machine::Fault) -> KernelFault {
        KernelFault {
            kind: match fault.kind {
                machine::FaultKind::SharedRace => FaultKind::SharedRace,
                machine::FaultKind::GlobalRace => FaultKind::GlobalRace,
                machine::FaultKind::OutOfBounds => FaultKind::OutOfBounds,
                machine::FaultKind::Unwritten => FaultKind::Unwritten,
            },
            memory: self.add(&fault.memory),
            bytes: bytes(&fault.bytes),
            size: fault.size,
            access: self.access(&fault.access),
            other: self.access(fault.other.as_ref().unwrap_or(&fault.access)),
        }
    }

    fn access(&mut self, access: &ThreadAccess) -> KernelAccess {
        let ThreadAccess { write, block, thread, ref place } = *access;
        let file = place.file.as_ref().map_or(std::ptr::null(), |file| self.add(file));
        KernelAccess { write, block, thread, file, line: place.line, column: place.column, ptx_line: place.ptx_line }
    }
}
