//! `tokio races|edges`: buffers that the tasks of an executor use. A mark is on the later access of each race.

#[path = "../src/driver.rs"]
mod driver;
#[allow(dead_code)]
#[path = "../src/edges.rs"]
mod edges;

use std::{hint::black_box, sync::Arc, time::Duration};

use driver::{Pinned, Stream, Turns};
use edges::work;
use tokio::{
    spawn,
    sync::{Mutex, Notify, Semaphore, mpsc, oneshot, watch},
    task::{JoinSet, block_in_place, spawn_blocking, yield_now},
    time::sleep,
};

async fn races() {
    let (buffer, [one, other]) = (Pinned::new(), [Stream::new(), Stream::new()]);
    let turns: &Turns = Box::leak(Box::new(Turns::new()));
    let task = spawn(async move { turns.take(0, || (one.fill(buffer, 0..8), one.synchronize()).1) });
    turns.take(1, || (other.fill(buffer, 4..12), other.synchronize()).1); //~ cross_stream_race
    task.await.unwrap();

    let task = spawn_blocking(move || turns.take(2, || _ = black_box(buffer.words(0..8).to_vec()))); //~ unsynced_host_access
    turns.take(3, || (one.fill(buffer, 0..8), one.synchronize()).1);
    task.await.unwrap();
}

/// One task works and then gives, and the caller takes and then works.
async fn pair<T>(give: impl FnOnce() + Send + 'static, take: impl Future<Output = T>) {
    let buffer = Pinned::new();
    spawn(async move { (sleep(Duration::from_millis(2)).await, work(buffer), give()) });
    take.await;
    work(buffer);
    buffer.free();
}

async fn edges() {
    let (sender, receiver) = oneshot::channel();
    pair(move || sender.send(()).unwrap(), receiver).await;
    let (sender, mut receiver) = mpsc::channel(1);
    pair(move || sender.try_send(()).unwrap(), receiver.recv()).await;
    let (sender, mut receiver) = watch::channel(());
    pair(move || sender.send(()).unwrap(), receiver.changed()).await;
    let (notify, permits) = (Arc::new(Notify::new()), Arc::new(Semaphore::new(0)));
    let (notifier, giver) = (notify.clone(), permits.clone());
    pair(move || notifier.notify_one(), notify.notified()).await;
    pair(move || giver.add_permits(1), permits.acquire()).await;

    // Each task moves between the workers, with its stream's work in flight or waited for.
    let (shared, mut tasks) = (Arc::new(Mutex::new(Pinned::new())), JoinSet::new());
    for shared in vec![shared; 16] {
        tasks.spawn(async move {
            let (own, stream) = (Pinned::new(), Stream::new());
            for _ in 0..4 {
                stream.fill(own, 0..16);
                yield_now().await;
                spawn_blocking(move || stream.synchronize()).await.unwrap();
                (work(own), sleep(Duration::from_millis(1)).await, block_in_place(|| work(own)));
                work(*shared.lock().await);
            }
            own
        });
    }
    tasks.join_all().await.into_iter().for_each(|buffer| (work(buffer), buffer.free()).1);
}

fn main() {
    driver::start();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(4).enable_time().build().unwrap();
    match std::env::args().nth(1).unwrap().as_str() {
        "races" => runtime.block_on(races()),
        _ => (0..5).for_each(|_| runtime.block_on(edges())),
    }
}
