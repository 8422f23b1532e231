//! Code that relies on what CUDA does but does not promise. These marks hold under `--strict` only.

use super::Scenario;
use crate::rig::{Result, Rig, download, send};

pub const ALL: &[Scenario] = &[a_download_to_pageable_memory_as_a_wait];

fn a_download_to_pageable_memory_as_a_wait(rig: &Rig) -> Result {
    let ([data, residual], [stream]) = (rig.buffers(), rig.streams());
    rig.fill(&stream, data)?;
    let _residual = download(&stream, residual)?;
    send(data); //~ unsynced_mpi_buffer
    Ok(())
}
