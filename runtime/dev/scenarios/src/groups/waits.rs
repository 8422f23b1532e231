//! Waits that order nothing, among waits that do. These marks need `redundant_sync` to be raised.

use super::Scenario;
use crate::rig::{Result, Rig, send};

pub const ALL: &[Scenario] = &[a_second_wait, a_wait_that_only_some_passes_need];

fn a_second_wait(rig: &Rig) -> Result {
    let ([data, sum], [stream]) = (rig.buffers(), rig.streams());
    rig.fill(&stream, data)?;
    stream.synchronize()?; //~ redundant_sync
    rig.mix(&stream, sum, data)?;
    stream.synchronize()?;
    stream.synchronize()?; //~ redundant_sync
    send(sum);
    Ok(())
}

fn a_wait_that_only_some_passes_need(rig: &Rig) -> Result {
    let ([data], [stream]) = (rig.buffers(), rig.streams());
    for pass in 0..4 {
        rig.fill(&stream, data)?;
        stream.synchronize()?;
        if pass == 2 {
            send(data);
        }
    }
    Ok(())
}
