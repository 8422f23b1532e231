//! Completes the races on memory that processes share. Their other access names a call chain of another log.

use std::sync::Arc;

use inflight_protocol::log::{Lane, LoggedAccess, Record, Step, StepKind};

use crate::logs::Log;

pub(crate) fn join(logs: &mut [Log]) {
    let number = |log: &Log| {
        log.records
            .iter()
            .find_map(|record| if let Record::Sharing { process } = **record { Some(process) } else { None })
    };
    let numbers: Vec<Option<u32>> = logs.iter().map(number).collect();
    for index in (0..logs.len()).filter(|&index| numbers[index].is_some()) {
        for place in 0..logs[index].records.len() {
            let Record::Race(race) = &*logs[index].records[place] else { continue };
            let Some(other @ LoggedAccess { lane: Lane::Process(process), .. }) = &race.other else { continue };
            let theirs = numbers.iter().position(|&number| number == Some(*process)).map(|at| &logs[at]);
            let frames = theirs.map(|log| log.frames(other.chain).to_vec()).unwrap_or_default();
            let (mut race, mut other) = (race.clone(), other.clone());
            other.lane = Lane::Peer(theirs.and_then(|log| log.rank));
            other.chain = logs[index].adopt_chain(&other.what, frames);
            race.timeline = vec![Step::of(&other, StepKind::Earlier), Step::of(&race.access, StepKind::Later)];
            race.other = Some(other);
            logs[index].records[place] = Arc::new(Record::Race(race));
        }
    }
}
