//! Runs the scenarios under the runtime: on the simulator, or with `INFLIGHT_DEVICE=gpu` on a GPU.

#![cfg(target_os = "linux")]

mod c;
mod declared;
mod driver;
mod endings;
mod groups;
mod harness;
mod host_accesses;
mod matching;
mod random;
