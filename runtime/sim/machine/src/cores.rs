//! Threads that help with a launch.
//!
//! The launching thread never waits for a helper that has not begun. So a machine whose cores are all busy loses
//! little, where a pool that runs each of its tasks would cost a time slice for each launch.

#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// To sleep and wake takes about this long, and launches often follow each other more closely.
const SPIN: Duration = Duration::from_micros(100);

type Task<'a> = &'a (dyn Fn() + Sync);

struct Board {
    task: Option<Task<'static>>,
    /// How many more helpers may take it up, and how many are at it.
    openings: usize,
    busy: usize,
    threads: usize,
    panic: Option<Box<dyn Any + Send>>,
}

static BOARD: Mutex<Board> = Mutex::new(Board { task: None, openings: 0, busy: 0, threads: 0, panic: None });
static POSTED: Condvar = Condvar::new();
static LEFT: Condvar = Condvar::new();

/// Runs `own`, and meanwhile `help` on up to this many other threads. One caller at a time gets help.
pub fn share(helpers: usize, help: Task<'_>, own: impl FnOnce()) {
    let Some(mut board) = (helpers > 0).then(lock).filter(|board| board.task.is_none()) else { return own() };
    // SAFETY: no helper takes the task once its openings are closed, and those that have it are waited for below.
    board.task = Some(unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(help) });
    board.openings = helpers;
    let missing = helpers.saturating_sub(board.threads);
    board.threads += missing;
    drop(board);
    (0..helpers).for_each(|_| POSTED.notify_one());
    for _ in 0..missing {
        // Without the thread the others do its part.
        let _ = std::thread::Builder::new().name("inflight-kernel".into()).spawn(serve);
    }
    let result = catch_unwind(AssertUnwindSafe(own));
    lock().openings = 0;
    let mut board = wait_until(&LEFT, |board| board.busy == 0);
    board.task = None;
    let panic = board.panic.take().or(result.err());
    drop(board);
    if let Some(panic) = panic {
        resume_unwind(panic);
    }
}

fn serve() {
    loop {
        let mut board = wait_until(&POSTED, |board| board.openings > 0);
        (board.openings, board.busy) = (board.openings - 1, board.busy + 1);
        let task = board.task;
        drop(board);
        let result = catch_unwind(AssertUnwindSafe(|| task.inspect(|task| task())));
        let mut board = lock();
        board.busy -= 1;
        board.panic = result.err().or(board.panic.take());
        drop(board);
        LEFT.notify_one();
    }
}

fn lock() -> MutexGuard<'static, Board> {
    BOARD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn wait_until(change: &Condvar, holds: fn(&Board) -> bool) -> MutexGuard<'static, Board> {
    let start = Instant::now();
    while !holds(&lock()) && start.elapsed() < SPIN {
        (0..32).for_each(|_| std::hint::spin_loop());
    }
    change.wait_while(lock(), |board| !holds(board)).unwrap_or_else(PoisonError::into_inner)
}
