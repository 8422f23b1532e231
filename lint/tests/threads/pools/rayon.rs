//! `rayon races|edges`: buffers that the tasks of a pool use. A mark is on the later access of each race.

#[path = "../src/driver.rs"]
mod driver;
#[allow(dead_code)]
#[path = "../src/edges.rs"]
mod edges;

use std::{hint::black_box, sync::mpsc};

use driver::{Pinned, Stream, Turns};
use edges::work;
use rayon::prelude::*;

fn races() {
    let (turns, buffer, [one, other]) = (Turns::new(), Pinned::new(), [Stream::new(), Stream::new()]);
    rayon::join(
        || (turns.take(0, || (one.fill(buffer, 0..8), one.synchronize()).1), turns.take(2, || ())),
        || turns.take(1, || (other.fill(buffer, 4..12), other.synchronize()).1), //~ cross_stream_race
    );

    let turns: &Turns = Box::leak(Box::new(Turns::new()));
    rayon::spawn(move || turns.take(0, || _ = black_box(buffer.words(0..8).to_vec()))); //~ unsynced_host_access
    turns.take(1, || one.fill(buffer, 0..8));
    one.synchronize();
}

fn edges() {
    let buffers: Vec<Pinned> = (0..32).map(|_| Pinned::new()).collect();
    for _ in 0..10 {
        buffers.par_iter().copied().for_each(work);
        rayon::join(|| work(buffers[0]), || work(buffers[1]));
        rayon::scope(|scope| buffers.iter().for_each(|&buffer| scope.spawn(move |_| work(buffer))));
        buffers.iter().copied().par_bridge().map(|buffer| (work(buffer), buffer).1).reduce_with(|a, b| (work(a), work(b), a).2);
        let (buffer, (done, wait)) = (buffers[2], mpsc::channel());
        rayon::spawn(move || (work(buffer), done.send(()).unwrap()).1);
        wait.recv().unwrap();
        buffer.words(0..1024).par_chunks_mut(16).for_each(|chunk| chunk.fill(3));
        rayon::broadcast(|context| work(buffers[context.index()]));
        rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(|| buffers.par_iter().copied().for_each(work));
        buffers.iter().copied().for_each(work);
    }
    buffers.into_par_iter().for_each(Pinned::free);
}

fn main() {
    driver::start();
    rayon::ThreadPoolBuilder::new().num_threads(4).build_global().unwrap();
    if std::env::args().nth(1).unwrap() == "races" { races() } else { edges() }
}
