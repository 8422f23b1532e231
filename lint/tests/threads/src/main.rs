//! `threads CASE`. A mark is on the later access of each race.

mod driver;
mod edges;
mod random;
mod speed;

use std::{env, hint::black_box, io::Write, thread};

use driver::{Pinned, Stream, Turns};

unsafe extern "C" {
    fn pthread_mutex_lock(mutex: usize) -> i32;
    fn pthread_mutex_unlock(mutex: usize) -> i32;
}

/// The second thread comes after the first, but only by luck.
fn by_luck(first: impl FnOnce(Stream, Pinned) + Send, second: impl FnOnce(Stream, Pinned)) {
    let (turns, buffer, [one, other]) = (Turns::new(), Pinned::new(), [Stream::new(), Stream::new()]);
    thread::scope(|scope| {
        // To drop the handle of a thread that has ended is an edge.
        let handle = scope.spawn(|| turns.take(0, || (first(one, buffer), one.synchronize()).1));
        turns.take(1, || second(other, buffer));
        handle.join().unwrap();
    });
    other.synchronize();
}

fn races() {
    let fill = |stream: Stream, buffer| stream.fill(buffer, 0..8);
    by_luck(fill, |stream, buffer| stream.fill(buffer, 7..9)); //~ cross_stream_race
    by_luck(fill, |_, buffer| _ = black_box(buffer.words(4..16).to_vec())); //~ unsynced_host_access
    by_luck(fill, |_, buffer| buffer.words(7..8)[0] = black_box(1)); //~ unsynced_host_access
    by_luck(|_, buffer| _ = black_box(buffer.words(0..8).iter().max()), fill); //~ unsynced_host_access
    let save = |_, buffer: Pinned| {
        let bytes = unsafe { buffer.words(0..8).align_to::<u8>() }.1;
        std::fs::File::create("/dev/null").unwrap().write_all(bytes).unwrap(); //~ unsynced_host_access
    };
    by_luck(save, fill);
    by_luck(|_, buffer| _ = black_box(buffer.words(0..8).to_vec()), |_, buffer| buffer.free()); //~ freed_in_flight
    by_luck(fill, |_, buffer| buffer.words(8..16).fill(1));
}

fn main() {
    driver::start();
    match env::args().nth(1).unwrap().as_str() {
        "races" => races(),
        "edges" => edges::run(),
        "speed" => speed::run(),
        "foreign" => {
            let mutex = Box::into_raw(Box::new([0u64; 8])) as usize;
            edges::contend(|work| unsafe { _ = (pthread_mutex_lock(mutex), work(), pthread_mutex_unlock(mutex)) });
        }
        seed => random::run(seed.parse().unwrap()),
    }
}
