//! Each way in which correct threads hand a buffer over, also through the paths on which a lock blocks.

use std::{
    cell::Cell,
    io::{Read, Write},
    os::unix::net::UnixStream,
    sync::{
        Arc, Barrier, Condvar, LazyLock, Mutex, OnceLock, RwLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::*, fence},
        mpsc,
    },
    thread,
    time::Duration,
};

use crate::driver::{Pinned, Stream};

/// Races with any other call on the same buffer that is not ordered with it.
pub fn work(buffer: Pinned) {
    let stream = Stream::new();
    buffer.words(0..16).fill(1);
    stream.fill(buffer, 0..16);
    stream.synchronize();
    assert_eq!(buffer.words(0..16).iter().sum::<u32>(), 7 * 16);
    buffer.words(0..16).fill(2);
}

pub fn pause() {
    thread::sleep(Duration::from_millis(20));
}

/// One thread works and then gives, and the other takes and then works.
fn pair<T: Sync>(means: T, give: impl FnOnce(&T) + Send, take: impl FnOnce(&T)) {
    let (buffer, means) = (Pinned::new(), &means);
    thread::scope(|scope| {
        scope.spawn(move || (pause(), work(buffer), give(means), pause()));
        take(means);
        work(buffer);
    });
    buffer.free();
}

/// Three threads work under a lock that the first holds long enough for the others to block.
pub fn contend(locked: impl Fn(&dyn Fn()) + Sync) {
    let buffer = Pinned::new();
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| locked(&|| _ = (pause(), work(buffer))))));
    work(buffer);
}

fn spin(is_done: impl Fn() -> bool) {
    while !is_done() {
        thread::yield_now();
    }
}

struct AtEnd(Cell<Option<Pinned>>);

impl Drop for AtEnd {
    fn drop(&mut self) {
        self.0.get().into_iter().for_each(work);
    }
}

pub fn run() {
    let (sender, receiver) = mpsc::channel();
    pair((), move |()| sender.send(()).unwrap(), |()| receiver.recv().unwrap());
    let (sender, receiver) = mpsc::sync_channel(0);
    pair((), move |()| receiver.recv().unwrap(), |()| sender.send(()).unwrap());
    let (sender, receiver) = mpsc::channel::<()>();
    pair((), move |()| drop(sender), |()| _ = receiver.recv());
    pair(Barrier::new(2), |it| _ = it.wait(), |it| _ = it.wait());
    pair(OnceLock::new(), |it| it.set(()).unwrap(), |it| spin(|| it.get().is_some()));
    pair(OnceLock::new(), |it| it.set(()).unwrap(), |it| *it.wait());
    pair(AtomicBool::new(false), |it| it.store(true, Relaxed), |it| spin(|| it.load(Relaxed)));
    pair(AtomicBool::new(false), |it| it.store(true, Relaxed), |it| spin(|| it.swap(false, Relaxed)));
    pair(
        AtomicUsize::new(0),
        |it| _ = it.fetch_add(1, Release),
        |it| (spin(|| it.fetch_add(0, Relaxed) > 0), fence(Acquire)).1,
    );
    pair(thread::current(), |it| it.unpark(), |_| (thread::park_timeout(Duration::ZERO), thread::park()).1);
    pair(
        UnixStream::pair().unwrap(),
        |it| (&it.0).write_all(b"!").unwrap(),
        |it| (&it.1).read_exact(&mut [0]).unwrap(),
    );
    let signal = |(flag, condition): &(Mutex<bool>, Condvar)| (*flag.lock().unwrap() = true, condition.notify_one()).1;
    pair(Default::default(), signal, |it| drop(it.1.wait_while(it.0.lock().unwrap(), |flag| !*flag)));
    let long = Duration::from_secs(60);
    pair(Default::default(), signal, |it| drop(it.1.wait_timeout_while(it.0.lock().unwrap(), long, |flag| !*flag)));
    let shared = Arc::new(());
    let other = shared.clone();
    pair((), move |()| drop(other), |()| spin(|| Arc::strong_count(&shared) == 1));

    let (mutex, lock) = (Mutex::new(()), RwLock::new(()));
    contend(|work| mutex.lock().map(|_held| work()).unwrap());
    contend(|work| lock.write().map(|_held| work()).unwrap());

    // The waiter's work lies between its lock and its wait, which unlocks unseen.
    let (buffer, state, condition) = (Pinned::new(), Mutex::new(0), Condvar::new());
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut held = state.lock().unwrap();
            work(buffer);
            *held = 1;
            drop(condition.wait_while(held, |state| *state == 1));
        });
        spin(|| *state.lock().unwrap() == 1);
        work(buffer);
        *state.lock().unwrap() = 2;
        condition.notify_one();
    });

    let lazy = LazyLock::new(|| (pause(), work(buffer)));
    thread::scope(|scope| {
        scope.spawn(|| *lazy);
        thread::sleep(Duration::from_millis(5));
        LazyLock::force(&lazy);
        work(buffer);
    });

    thread_local!(static AT_END: AtEnd = const { AtEnd(Cell::new(None)) });
    thread::spawn(move || AT_END.with(|at_end| at_end.0.set(Some(buffer)))).join().unwrap();
    // More threads than there are seats, one after the other and then at once.
    (0..100).for_each(|_| thread::spawn(move || work(buffer)).join().unwrap());
    thread::scope(|scope| (0..40).for_each(|_| _ = scope.spawn(|| mutex.lock().map(|_held| work(buffer)).unwrap())));
    buffer.free();
}
