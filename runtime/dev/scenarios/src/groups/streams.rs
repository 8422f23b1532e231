//! Every kind of stream, and the events and waits between them.

use cudarc::driver::{result, sys};

use super::Scenario;
use crate::rig::{Result, Rig, download, send, set};

pub const ALL: &[Scenario] = &[
    wait_for_the_wrong_stream,
    a_join_does_not_hold_the_host,
    an_event_covers_only_earlier_work,
    recording_again_replaces_the_snapshot,
    a_wait_before_the_record_is_empty,
    edges_are_transitive,
    queries_that_succeed_are_waits,
    the_legacy_stream_orders_blocking_streams,
    the_legacy_stream_ignores_non_blocking_streams,
    a_per_thread_stream_is_a_blocking_one,
    destroying_a_stream_is_no_wait,
    a_download_waits_for_its_own_stream,
    a_synchronous_memset_returns_early,
];

fn wait_for_the_wrong_stream(rig: &Rig) -> Result {
    let ([data], [producer, idle]) = (rig.buffers(), rig.streams());
    rig.fill(&producer, data)?;
    if rig.ordered { producer } else { idle }.synchronize()?;
    send(data); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_join_does_not_hold_the_host(rig: &Rig) -> Result {
    let ([data], [producer, other]) = (rig.buffers(), rig.streams());
    rig.fill(&producer, data)?;
    other.join(&producer)?;
    rig.cure(|| other.synchronize())?;
    send(data); //~ unsynced_mpi_buffer
    Ok(())
}

fn an_event_covers_only_earlier_work(rig: &Rig) -> Result {
    let ([early, late], [stream]) = (rig.buffers(), rig.streams());
    rig.fill(&stream, early)?;
    let event = stream.record_event(None)?;
    rig.fill(&stream, late)?;
    rig.cure(|| event.record(&stream))?;
    event.synchronize()?;
    send(early);
    send(late); //~ unsynced_mpi_buffer
    Ok(())
}

fn recording_again_replaces_the_snapshot(rig: &Rig) -> Result {
    let ([data, sum], [producer, idle, consumer]) = (rig.buffers(), rig.streams());
    rig.fill(&producer, data)?;
    let event = producer.record_event(None)?;
    rig.cure(|| consumer.wait(&event))?;
    event.record(&idle)?;
    consumer.wait(&event)?;
    rig.mix(&consumer, sum, data)?; //~ cross_stream_race
    Ok(())
}

fn a_wait_before_the_record_is_empty(rig: &Rig) -> Result {
    let ([data], [first, second]) = (rig.buffers(), rig.streams());
    let event = rig.context.new_event(None)?;
    second.wait(&event)?;
    set(&first, data, 1)?;
    event.record(&first)?;
    rig.cure(|| second.wait(&event))?;
    set(&second, data, 2)?; //~ cross_stream_race
    Ok(())
}

fn edges_are_transitive(rig: &Rig) -> Result {
    let ([data, sum], [first, middle, last]) = (rig.buffers(), rig.streams());
    rig.fill(&first, data)?;
    rig.cure(|| middle.join(&first))?;
    last.join(&middle)?;
    rig.mix(&last, sum, data)?; //~ cross_stream_race
    Ok(())
}

fn queries_that_succeed_are_waits(rig: &Rig) -> Result {
    let ([a, b], [stream]) = (rig.buffers(), rig.streams());
    rig.fill(&stream, a)?;
    let event = stream.record_event(None)?;
    while !event.is_complete() {}
    send(a);
    rig.fill(&stream, b)?;
    while rig.ordered && unsafe { sys::cuStreamQuery(stream.cu_stream()) } != sys::CUresult::CUDA_SUCCESS {}
    send(b); //~ unsynced_mpi_buffer
    Ok(())
}

fn the_legacy_stream_orders_blocking_streams(rig: &Rig) -> Result {
    let [data, unrelated] = rig.buffers();
    let (first, second) = (rig.blocking_stream()?, rig.blocking_stream()?);
    rig.fill(&first, data)?;
    rig.cure(|| set(&rig.context.default_stream(), unrelated, 0))?;
    rig.fill(&second, data)?; //~ cross_stream_race
    Ok(())
}

fn the_legacy_stream_ignores_non_blocking_streams(rig: &Rig) -> Result {
    let ([data], [non_blocking]) = (rig.buffers(), rig.streams());
    let stream = if rig.ordered { rig.blocking_stream()? } else { non_blocking };
    rig.fill(&stream, data)?;
    unsafe { result::memcpy_dtoh_sync(&mut [0u32; 4], data.address) }?; //~ cross_stream_race
    Ok(())
}

fn a_per_thread_stream_is_a_blocking_one(rig: &Rig) -> Result {
    let ([data, sum], own) = (rig.buffers(), rig.context.per_thread_stream());
    rig.fill(&rig.context.default_stream(), data)?;
    rig.mix(&own, sum, data)?;
    rig.cure(|| own.synchronize())?;
    send(sum); //~ unsynced_mpi_buffer
    Ok(())
}

fn destroying_a_stream_is_no_wait(rig: &Rig) -> Result {
    let ([data], [stream]) = (rig.buffers(), rig.streams());
    rig.fill(&stream, data)?;
    drop(stream);
    let [successor] = rig.streams();
    successor.synchronize()?;
    rig.cure(|| rig.context.synchronize())?;
    send(data); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_download_waits_for_its_own_stream(rig: &Rig) -> Result {
    let ([data, other], [producer, idle]) = (rig.buffers(), rig.streams());
    rig.fill(&producer, data)?;
    download(if rig.ordered { &producer } else { &idle }, other)?;
    send(data); //~ unsynced_mpi_buffer
    Ok(())
}

fn a_synchronous_memset_returns_early(rig: &Rig) -> Result {
    let [data] = rig.buffers();
    unsafe { result::memset_d8_sync(data.address, 1, data.bytes()) }?;
    rig.cure(|| rig.context.default_stream().synchronize())?;
    send(data); //~ unsynced_mpi_buffer
    Ok(())
}
