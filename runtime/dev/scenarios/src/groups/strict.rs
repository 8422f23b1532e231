//! Code that relies on what CUDA does but does not promise. These marks hold under `--strict` only.

use cudarc::driver::result;

use super::Scenario;
use crate::rig::{Result, Rig, download, send};

pub const ALL: &[Scenario] = &[
    a_download_to_pageable_memory_as_a_wait,
    a_read_behind_a_download,
    a_later_vector_at_the_same_address,
    a_free_as_a_wait,
];

fn a_download_to_pageable_memory_as_a_wait(rig: &Rig) -> Result {
    let ([data, residual], [stream]) = (rig.buffers(), rig.streams());
    rig.fill(&stream, data)?;
    let _residual = download(&stream, residual)?;
    rig.cure(|| stream.synchronize())?;
    send(data); //~ unsynced_mpi_buffer
    Ok(rig.context.synchronize()?)
}

fn a_read_behind_a_download(rig: &Rig) -> Result {
    let ([data], [stream]) = (rig.buffers(), rig.streams());
    let values = download(&stream, data)?;
    rig.cure(|| stream.synchronize())?; // needed
    unsafe { values.as_ptr().read_volatile() }; //~ unsynced_host_access
    Ok(rig.context.synchronize()?)
}

/// The heap gives the second vector the address of the first.
fn a_later_vector_at_the_same_address(rig: &Rig) -> Result {
    let ([data], [first, second]) = (rig.buffers(), rig.streams());
    let values = download(&first, data)?;
    rig.cure(|| first.synchronize())?;
    drop(values); //~ freed_in_flight
    let _values = download(&second, data)?;
    Ok(rig.context.synchronize()?)
}

fn a_free_as_a_wait(rig: &Rig) -> Result {
    let ([data, spare], [stream]) = (rig.buffers(), rig.streams());
    rig.fill(&stream, data)?;
    rig.cure(|| stream.synchronize())?;
    unsafe { result::free_sync(spare.address) }?;
    send(data); //~ unsynced_mpi_buffer
    Ok(())
}
