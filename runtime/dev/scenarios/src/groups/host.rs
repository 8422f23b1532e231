//! Plain loads and stores to pinned and managed memory, and host functions.

use std::sync::mpsc;

use cudarc::driver::sys;

use super::Scenario;
use crate::rig::{LEN, Result, Rig, Words, call_back, copy, send};

pub const ALL: &[Scenario] = &[
    reading_a_download_early,
    refilling_an_upload_early,
    neighbours_on_one_page_are_free,
    managed_memory_needs_the_same_waits,
    registered_memory_is_copied_asynchronously,
    a_host_function_follows_its_stream,
    a_host_function_can_signal_the_host,
    a_system_call_may_read_an_upload,
    a_system_call_may_use_the_rest_of_a_page,
];

fn reading_a_download_early(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&stream, staging, data)?;
    rig.cure(|| stream.synchronize())?;
    staging.load(5); //~ unsynced_host_access
    Ok(())
}

fn refilling_an_upload_early(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&stream, data, staging)?;
    staging.load(5);
    rig.cure(|| stream.synchronize())?;
    staging.store(5, 1); //~ async_input_reuse
    Ok(())
}

fn neighbours_on_one_page_are_free(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&stream, staging.part(0..32), data.part(0..32))?;
    staging.store(32, 1);
    send(staging.part(32..64));
    rig.cure(|| stream.synchronize())?;
    staging.load(31); //~ unsynced_host_access with keys
    Ok(())
}

fn managed_memory_needs_the_same_waits(rig: &Rig) -> Result {
    let (shared, [stream]) = (rig.managed()?, rig.streams());
    shared.store(0, 1);
    rig.fill(&stream, shared)?;
    rig.cure(|| stream.synchronize())?;
    shared.load(0); //~ unsynced_host_access
    Ok(())
}

fn registered_memory_is_copied_asynchronously(rig: &Rig) -> Result {
    let ([data], [stream], mut own) = (rig.buffers(), rig.streams(), vec![0u32; LEN]);
    let staging = Words { address: own.as_mut_ptr() as u64, len: LEN };
    unsafe { sys::cuMemHostRegister_v2(staging.pointer(), staging.bytes(), 0) }.result()?;
    copy(&stream, staging, data)?;
    rig.cure(|| stream.synchronize())?;
    send(staging); //~ unsynced_mpi_buffer
    stream.synchronize()?;
    Ok(unsafe { sys::cuMemHostUnregister(staging.pointer()) }.result()?)
}

fn a_host_function_follows_its_stream(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&stream, staging, data)?;
    call_back(&stream, move || staging.store(0, staging.load(1)))?;
    copy(&stream, data, staging)
}

fn a_host_function_can_signal_the_host(rig: &Rig) -> Result {
    let ([data], [stream], (done, wait)) = (rig.buffers(), rig.streams(), mpsc::channel());
    rig.fill(&stream, data)?;
    call_back(&stream, move || done.send(()).expect("the scenario waits"))?;
    wait.recv()?;
    send(data);
    Ok(())
}

fn a_system_call_may_read_an_upload(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&stream, data, staging)?;
    let (_reader, mut writer) = std::io::pipe()?;
    let bytes = unsafe { std::slice::from_raw_parts(staging.pointer(), staging.bytes()) };
    Ok(std::io::Write::write_all(&mut writer, bytes)?)
}

fn a_system_call_may_use_the_rest_of_a_page(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&stream, staging.part(0..32), data.part(0..32))?;
    let rest = unsafe { std::slice::from_raw_parts_mut(staging.part(32..64).pointer(), 128) };
    Ok(std::io::Read::read_exact(&mut std::fs::File::open("/dev/zero")?, rest)?)
}
