//! Programs of several threads.

use std::{sync::mpsc, thread};

use mpi::{point_to_point::send_receive_into_with_tags, traits::Communicator};

use super::Scenario;
use crate::rig::{Result, Rig, neighbours, send, world};

pub const ALL: &[Scenario] = &[
    a_wait_on_another_thread_counts,
    per_thread_streams_are_distinct,
    a_pipeline_hands_events_over,
    threads_block_in_mpi_at_once,
];

fn on_a_thread(rig: &Rig, work: impl FnOnce() -> Result + Send) -> Result {
    let work = || {
        rig.context.bind_to_thread()?;
        work()
    };
    thread::scope(|scope| scope.spawn(work).join().expect("the thread does not panic"))
}

fn a_wait_on_another_thread_counts(rig: &Rig) -> Result {
    let ([data], [stream]) = (rig.buffers(), rig.streams());
    rig.fill(&stream, data)?;
    on_a_thread(rig, || Ok(rig.cure(|| stream.synchronize())?))?;
    send(data); //~ unsynced_mpi_buffer
    Ok(())
}

fn per_thread_streams_are_distinct(rig: &Rig) -> Result {
    let ([data], own) = (rig.buffers(), rig.context.per_thread_stream());
    on_a_thread(rig, || {
        rig.fill(&own, data)?;
        Ok(rig.cure(|| own.synchronize())?)
    })?;
    rig.fill(&own, data)?; //~ cross_stream_race
    Ok(())
}

fn a_pipeline_hands_events_over(rig: &Rig) -> Result {
    let (buffers, [stream], (ready, queue)) = (rig.buffers::<8>(), rig.streams(), mpsc::channel());
    thread::scope(|scope| {
        let producer = scope.spawn(move || -> Result {
            for buffer in buffers {
                rig.fill(&stream, buffer)?;
                ready.send((buffer, stream.record_event(None)?))?;
            }
            Ok(())
        });
        for (buffer, event) in queue {
            event.synchronize()?;
            send(buffer);
        }
        producer.join().expect("the thread does not panic")
    })
}

/// Each thread's message needs the peer's thread of the same number, so a lock across a blocking call would deadlock.
fn threads_block_in_mpi_at_once(rig: &Rig) -> Result {
    let worker = |tag: i32| -> Result {
        rig.context.bind_to_thread()?;
        let ([from, to], [stream], world) = (rig.buffers(), rig.streams(), world());
        let [previous, next] = neighbours(&world);
        thread::sleep(std::time::Duration::from_millis(if (world.rank() + tag) % 2 == 0 { 30 } else { 0 }));
        for _ in 0..10 {
            rig.mix(&stream, from, to)?;
            stream.synchronize()?;
            send_receive_into_with_tags(&from.outgoing(), &next, tag, &mut to.incoming(), &previous, tag);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers = [1, 2, 3].map(|tag| scope.spawn(move || worker(tag)));
        workers.into_iter().try_for_each(|worker| worker.join().expect("the thread does not panic"))
    })
}
