//! How much the runs covered, and whether that was all: every rank has left a log, and every log has its end.

use std::collections::{BTreeMap, BTreeSet};

use inflight_protocol::log::{Calls, Record};
use inflight_report::{CheckedRuns, Device, Role, text};

use super::{Merged, sources::Resolver};
use crate::{Logs, logs::Log};

impl Merged {
    pub(super) fn add_completeness<'a>(&mut self, logs: &'a Logs, resolver: &mut Resolver<'a>) {
        self.add_gaps(&logs.logs, resolver);
        let mut jobs = BTreeMap::<&str, Vec<&Log>>::new();
        logs.logs.iter().for_each(|log| jobs.entry(&log.job).or_default().push(log));
        let mut checked = CheckedRuns::default();
        for job in jobs.values() {
            let processes: Vec<&Log> = job.iter().copied().filter(|log| !log.is_launchers).collect();
            checked.runs += usize::from(!processes.is_empty());
            checked.ranks += processes.iter().map(|log| log.number()).collect::<BTreeSet<_>>().len();
            checked.calls = processes.iter().filter_map(|log| log.calls).chain(checked.calls).reduce(Calls::plus);
            checked.bounds = processes.iter().fold(checked.bounds, |sum, log| sum.plus(log.bounds));
            self.add_mixed_devices(&processes);
            // A job that failed has lost ranks for that reason.
            if job.iter().any(|log| log.is_excused) || self.add_told_failures(job) {
                continue;
            }
            self.add_cut_off_logs(&processes);
            if !logs.are_of_wrapped_rank() {
                self.add_missing_ranks(&processes, |rank| {
                    logs.excluded_ranks.iter().any(|ranks| ranks.contains(&rank))
                });
            }
        }
        self.report.checked.runs = Some(checked);
    }

    fn add_gaps<'a>(&mut self, logs: &'a [Log], resolver: &mut Resolver<'a>) {
        let (mut faults, mut unchecked) = (BTreeMap::<&str, BTreeSet<u32>>::new(), BTreeSet::new());
        for (log, record) in crate::logs::records(logs) {
            match record {
                Record::Unmodelled { name, reason, chain } => {
                    match chain.map(|chain| resolver.chain(log, chain)[0].clone()).filter(|site| site.line > 0) {
                        Some(site) => {
                            self.report.unmodelled.add_call_at(name, &site.location(Role::Primary, ""), reason)
                        }
                        None => self.report.unmodelled.add(name, reason),
                    }
                }
                Record::Unchecked { name, cause } => drop(unchecked.insert(format!("{name} is not checked: {cause}"))),
                Record::Fault { message } => drop(faults.entry(message).or_default().insert(log.number())),
                _ => {}
            }
        }
        let fault = |(message, on): (&str, BTreeSet<u32>)| format!("the checker failed on {}: {message}", ranks(on));
        self.faults.extend(faults.into_iter().map(fault).chain(unchecked));
    }

    fn add_mixed_devices(&mut self, job: &[&Log]) {
        let simulated: BTreeSet<u32> =
            job.iter().filter(|log| log.device == Device::Sim).map(|log| log.number()).collect();
        if !simulated.is_empty() && job.iter().any(|log| log.device == Device::Gpu) {
            self.warnings.push(format!("{} ran on the simulator, and the others on a GPU", ranks(simulated)));
        }
    }

    /// Adds what the launcher or the wrappers said of a job's end, and tells whether they said anything.
    fn add_told_failures(&mut self, job: &[&Log]) -> bool {
        const MOST_TOLD: usize = 3;
        let records = job.iter().flat_map(|log| &log.records);
        let told: Vec<&String> = records
            .filter_map(|record| if let Record::Failed { message } = &**record { Some(message) } else { None })
            .collect();
        self.failures.extend(told.iter().take(MOST_TOLD).copied().cloned());
        if told.len() > MOST_TOLD {
            self.failures.push(format!("{} more ranks failed", told.len() - MOST_TOLD));
        }
        !told.is_empty()
    }

    fn add_cut_off_logs(&mut self, job: &[&Log]) {
        let unfinished: BTreeSet<u32> = job.iter().filter(|log| !log.ended).map(|log| log.number()).collect();
        if !unfinished.is_empty() {
            let ranks = ranks(unfinished);
            self.failures.push(format!(
                "the log of {ranks} is cut off before the program's end: it was killed, could not write, or still runs"
            ));
        }
    }

    /// Where MPI was started, each of its ranks must have been seen to start it. A rank's helper does not stand in.
    fn add_missing_ranks(&mut self, job: &[&Log], is_excluded: impl Fn(u32) -> bool) {
        const MOST_NAMED: usize = 64;
        let asked = job.iter().filter_map(|log| log.asked).max().unwrap_or(0);
        let mut worlds = BTreeMap::<u32, BTreeSet<u32>>::new();
        for log in job.iter().filter(|log| log.rank.is_some()) {
            worlds.entry(log.size).or_default().insert(log.number());
        }
        match worlds.keys().next_back() {
            Some(&size) if size >= asked => {}
            // Under another launcher, ranks that are independent of each other may be what the user wants.
            Some(&size) if !job.iter().any(|log| log.is_wrapped) => self.faults.push(format!(
                "{asked} ranks were asked for, but `MPI_COMM_WORLD` had {size}: the launcher started fewer, or is not \
                 that of the program's MPI"
            )),
            _ => drop(worlds.insert(asked, job.iter().filter_map(|log| log.launched).collect())),
        }
        for (size, present) in worlds {
            let absent = (0..size).filter(|&rank| !present.contains(&rank) && !is_excluded(rank));
            let missing: BTreeSet<u32> = absent.take(MOST_NAMED + 1).collect();
            if !missing.is_empty() {
                let more = if missing.len() > MOST_NAMED { " and others" } else { "" };
                self.faults.push(format!(
                    "of a run on {size} ranks, {}{more} left no log here: it is lost, or the rank did not start or ran \
                     without the runtime",
                    ranks(missing)
                ));
            }
        }
    }
}

fn ranks(set: BTreeSet<u32>) -> String {
    text::ranks(&Vec::from_iter(set))
}
