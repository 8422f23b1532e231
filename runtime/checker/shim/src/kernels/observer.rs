//! The shim's side of the observer: a simulated driver says exactly what each kernel did.

use std::{
    cell::Cell,
    ffi::{CStr, c_char},
    mem, slice,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use inflight_order::{Access, Mode, Span};
use inflight_protocol::observer::{ATTACH, Array, Attach, Bytes, KernelRun, Observer};

use super::Code;
use crate::{
    bounds,
    call::{self, library},
    fault::contain,
    report::Evidence,
    state::{self, State},
    table,
};

static OBSERVER: Observer =
    Observer { tag, kernel_ran, computes_with_unwritten, not_run, unsupported, device_work, ptx_of };

thread_local!(static TAG: Cell<u64> = const { Cell::new(0) });

/// Whether the driver reports what kernels do. The first call after it has been loaded attaches to it.
pub fn is_attached() -> bool {
    static ATTACHED: OnceLock<()> = OnceLock::new();
    if ATTACHED.get().is_none()
        && crate::is_simulated()
        && let Some(attach) = table::find(ATTACH)
    {
        // SAFETY: the protocol gives the function of this name this type.
        ATTACHED.get_or_init(|| unsafe { mem::transmute::<std::ptr::NonNull<_>, Attach>(attach) }(&OBSERVER));
    }
    ATTACHED.get().is_some()
}

pub fn new_tag() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

/// Makes a launch, which the driver's report will name by `tag`.
pub fn tagged<T>(tag: u64, launch: impl FnOnce() -> T) -> T {
    TAG.set(tag);
    let result = launch();
    TAG.set(0);
    result
}

extern "C" fn tag() -> u64 {
    TAG.get()
}

extern "C" fn device_work(is_running: bool) {
    call::set_device_work(is_running);
}

extern "C" fn computes_with_unwritten(bytes: Bytes) {
    library(|| state::with(|state| state.library_read_unwritten(bytes)));
}

unsafe extern "C" fn not_run(name: *const c_char, reason: *const c_char) {
    // SAFETY: the driver passes two C strings.
    library(|| contain(|| unsafe { crate::log::unchecked(&text(name), &text(reason)) }));
}

unsafe extern "C" fn unsupported(name: *const c_char, reason: *const c_char) {
    // SAFETY: the driver passes two C strings.
    library(|| contain(|| unsafe { crate::log::unmodelled(&text(name), &text(reason)) }));
}

unsafe extern "C" fn kernel_ran(run: *const KernelRun) {
    // SAFETY: the driver passes a valid run.
    library(|| state::with(|state| unsafe { state.kernel_ran(&*run) }));
}

unsafe extern "C" fn ptx_of(image: *const u8, len: usize) -> *mut c_char {
    // SAFETY: the driver passes an image, with its length or with a header that tells it.
    let code = || unsafe { if len == 0 { Code::at(image) } else { Code::of(slice::from_raw_parts(image, len)) } };
    let text = library(|| contain(|| code().text())).flatten();
    // SAFETY: no more than the text is read.
    text.map_or(std::ptr::null_mut(), |text| unsafe { libc::strndup(text.as_ptr().cast(), text.len()) })
}

/// # Safety
/// `pointer` is null or a C string.
pub(super) unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if pointer.is_null() { String::new() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned() }
}

/// # Safety
/// The array is valid.
unsafe fn items<T>(array: &Array<T>) -> &[T] {
    // SAFETY: the caller's promise.
    if array.len == 0 { &[] } else { unsafe { slice::from_raw_parts(array.start, array.len) } }
}

impl State {
    /// # Safety
    /// The run's pointers are valid.
    unsafe fn kernel_ran(&mut self, run: &KernelRun) {
        if run.may_hide_race {
            bounds::count(|bounds| &mut bounds.may_hide_race);
        }
        if run.may_hide_unwritten {
            bounds::count(|bounds| &mut bounds.may_hide_unwritten);
        }
        let Some((op, observed)) = self.observed.take(run.graph_tag, run.tag) else { return };
        if observed.foreseen.is_none() {
            let mut accesses = Vec::new();
            for (ranges, mode) in [(&run.writes, Mode::Write), (&run.atomics, Mode::Atomic), (&run.reads, Mode::Read)] {
                // SAFETY: the caller's promise.
                accesses.extend(self.spans(unsafe { items(ranges) }).into_iter().map(|span| Access::new(mode, span)));
            }
            if observed.kernel.flags().is_some_and(|flags| flags.may_hide_some) {
                let written = accesses.iter().filter(|access| access.mode != Mode::Read);
                self.add_flags(&observed.kernel, written.map(|access| (access.span, false)).collect(), true);
            }
            self.touch(&op, &accesses);
            self.order.close(&op);
            // The driver must not be asked from here. A kernel that runs after the later access was still to run at it.
            self.collect_findings(|finding| {
                let is_late = matches!(&finding.evidence, Evidence::Query(earlier) if Arc::ptr_eq(earlier, &op));
                finding.evidence = if is_late { Evidence::Running } else { Evidence::Unknown };
            });
        }
        // SAFETY: the caller's promise.
        unsafe { self.kernel_faults(&op, &observed.kernel, items(&run.faults)) };
    }

    /// Packs sorted ranges into strided spans, none of which runs from one allocation into the next.
    fn spans(&self, ranges: &[Bytes]) -> Vec<Span> {
        let (mut spans, mut limit) = (Vec::<Span>::new(), 0);
        for &Bytes { mut start, end } in ranges {
            while start < end {
                let is_new_block = start >= limit;
                if is_new_block {
                    limit = self.order.block(start).map_or(end, |block| block.range.end);
                }
                let is_stray = end > limit && self.order.block(limit).is_none();
                let row = start..if is_stray { end } else { end.min(limit) };
                start = row.end;
                if is_new_block || !spans.last_mut().is_some_and(|last| last.extend(row.clone())) {
                    spans.push(Span::new(row.start, row.end - row.start));
                }
            }
        }
        spans
    }
}
