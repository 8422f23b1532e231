//! Starting ranks and merging their logs. The logs here are written by the tests, so no CUDA is involved.

mod damage;
#[cfg(target_os = "linux")]
mod launching;
mod logs;
mod merging;
mod moved;
mod nested;
#[cfg(target_os = "linux")]
mod racecheck;
mod traces;
