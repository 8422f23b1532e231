//! The time that events measure: as if every stream had a processor of its own.
//!
//! Work runs on the thread that enqueued it, so real time would show no overlap and an asynchronous call would seem to
//! block. Each thread's clock therefore stops while the thread runs device work, and jumps forward when it waits.

use std::{
    cell::Cell,
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

static IS_PRECISE: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// How far this thread's clock is behind real time, in seconds.
    static LAG: Cell<f64> = const { Cell::new(0.0) };
    /// The processor time of its work that was undone.
    static WASTED: Cell<f64> = const { Cell::new(0.0) };
}

/// Seconds on the calling thread's clock.
pub fn now() -> f64 {
    START.elapsed().as_secs_f64() - LAG.get()
}

/// Runs device work, and gives how many seconds it took. With `computes`, that leaves out the time in which the thread
/// had no processor, so that a busy machine does not change what events measure.
pub fn measure<T>(computes: bool, work: impl FnOnce() -> T) -> (T, f64) {
    let (began, used) = (Instant::now(), (computes && IS_PRECISE.load(Relaxed)).then(processor_time));
    let result = work();
    let (used, elapsed) = (used.map(|before| processor_time() - before), began.elapsed().as_secs_f64());
    LAG.set(LAG.get() + elapsed);
    (result, used.unwrap_or(elapsed))
}

/// The program has an event that measures time. Until then, asking for processor time is not worth its system calls.
pub fn time_precisely() {
    IS_PRECISE.store(true, Relaxed);
}

/// Runs work whose time only counts if it gives true. So two launches that are alike take alike, however they are run.
pub fn count_if(work: impl FnOnce() -> bool) {
    let before = IS_PRECISE.load(Relaxed).then(processor_time);
    if let (false, Some(before)) = (work(), before) {
        WASTED.set(WASTED.get() + processor_time() - before);
    }
}

#[allow(unsafe_code)]
fn processor_time() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64 - WASTED.get()
}

/// The thread has waited for work that ended at `time`.
pub fn catch_up(time: f64) {
    LAG.set(LAG.get() - (time - now()).max(0.0));
}
