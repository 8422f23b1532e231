//! What the build for threads costs host code. `docs/benchmarks.md` has the command.

use std::{collections::BTreeMap, hint::black_box, sync::Mutex, thread};

use crate::{driver::Pinned, edges::work};

unsafe extern "C" {
    /// The processor time of the process, in microseconds.
    fn clock() -> i64;
}

fn time(name: &str, rounds: usize, mut round: impl FnMut(usize)) {
    let start = unsafe { clock() };
    (0..rounds).for_each(&mut round);
    println!("{name}: {} ms", (unsafe { clock() } - start) / 1000);
}

pub fn run() {
    let buffer = Pinned::new();
    thread::spawn(move || work(buffer)).join().unwrap();
    let (from, mut to) = (vec![1.0f64; 1 << 20], vec![0.0; 1 << 20]);
    time("stencil", 100, |_| {
        to.iter_mut().zip(black_box(&from).windows(3)).for_each(|(to, near)| *to = near[0] + near[1] + near[2]);
        black_box(&to);
    });
    let mut map = BTreeMap::new();
    time("map", 1_000_000, |index| _ = map.insert(index * 7919 % 100_003, index.to_string()));
    let count = Mutex::new(0);
    time("mutex", 5_000_000, |_| *black_box(&count).lock().unwrap() += 1);
    time("pinned", 100_000, |_| _ = black_box(black_box(buffer.words(0..1024)).iter().sum::<u32>()));
}
