//! The scenarios, by topic.
//!
//! A comment of two slashes, a tilde and a rule marks the later access of each race. Every other line must stay silent.

mod devices;
mod driver;
mod graphs;
mod guard;
mod host;
mod kernels;
mod libraries;
mod memory;
mod messages;
mod nccl;
mod streams;
mod strict;
mod threads;
mod tracked;
mod waits;

use crate::rig::{Result, Rig};

type Scenario = fn(&Rig) -> Result;

pub fn run(rig: &Rig, name: &str) -> Result {
    let scenarios = match name {
        "driver" => driver::ALL,
        "graphs" => graphs::ALL,
        "guard" => guard::ALL,
        "host" => host::ALL,
        "kernels" => kernels::ALL,
        "libraries" => libraries::ALL,
        "nccl" => nccl::ALL,
        "memory" => memory::ALL,
        "devices" => devices::ALL,
        "messages" => messages::ALL,
        "streams" => streams::ALL,
        "strict" => strict::ALL,
        "waits" => waits::ALL,
        "threads" => threads::ALL,
        "tracked" => tracked::ALL,
        _ => return Err(format!("there is no group `{name}`").into()),
    };
    for (index, scenario) in scenarios.iter().enumerate() {
        scenario(rig).map_err(|error| format!("scenario {index} of `{name}`: {error}"))?;
        rig.context.synchronize()?;
    }
    Ok(())
}
