//! What a launch will touch, worked out from its PTX before it runs.

use std::sync::{Arc, Mutex, OnceLock};

use inflight_footprint::{Analysis, Direction, Extent, Launch};
use inflight_machine::Module;

use crate::{lock, schedule::Footprint};

/// For one kernel. It is analysed when a launch of it first overlaps with another stream's work.
pub struct Forecaster {
    code: Arc<Module>,
    analysis: OnceLock<Option<Mutex<Analysis>>>,
}

impl Forecaster {
    pub fn new(code: Arc<Module>) -> Self {
        Self { code, analysis: OnceLock::new() }
    }

    pub fn footprint(&self, kernel: &str, launch: &Launch) -> Footprint {
        let mut accesses = Vec::new();
        if let Some(analysis) = self.analysis.get_or_init(|| Analysis::of(self.code.ptx(), kernel).map(Mutex::new)) {
            lock(analysis).for_each_access(launch, |access| accesses.push(access));
        }
        accesses.into_iter().fold(Footprint::default(), |known, access| match access.extent {
            // Atomics count as reads, since they do not race with each other.
            Extent::Bytes(runs) if access.guess.is_none() => {
                known.with(access.mode == Direction::Write, runs.rows().map(|row| row.start), runs.layout().0)
            }
            _ => known,
        })
    }
}
