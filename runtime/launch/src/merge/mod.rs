//! From the logs of all ranks to one report.

mod annotations;
mod completeness;
mod describe;
mod frames;
mod kernel_source;
mod mismatches;
mod races;
mod sources;
mod timeline;
mod waits;
mod wording;

use std::collections::{BTreeMap, BTreeSet};

use inflight_protocol::log::Record;
use inflight_report::{Device, Finding, Report, silence, source::SourceCache};
use rustc_hash::FxHashSet;
pub use sources::{CallSite, Sources};

use self::{describe::Describer, sources::Resolver};
use crate::{Logs, logs::Log};

/// All that a set of logs says.
#[derive(Debug, Default)]
pub struct Merged {
    /// The findings, at their rules' default levels and not filtered by any `allow`.
    pub report: Report,
    /// Further symptoms of the reported bugs. They can confirm a warning of the lint. Each is also folded into a finding.
    pub symptoms: Vec<Finding>,
    /// What ran, for each number of ranks.
    pub reached: BTreeMap<u32, Reached>,
    /// What limits the report, such as missing line tables.
    pub warnings: Vec<String>,
    /// Why runs did not reach their end.
    pub failures: Vec<String>,
    /// What was not checked through no fault of the program: the checker failed, or a log is damaged or missing.
    pub faults: Vec<String>,
}

/// The code that runs of one size executed.
#[derive(Debug, Default)]
pub struct Reached {
    /// Each chain of user call sites, innermost first, that led to a checked call.
    pub chains: BTreeSet<Vec<CallSite>>,
    pub kernels: BTreeSet<KernelLaunch>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelLaunch {
    pub name: String,
    pub chain: Vec<CallSite>,
    /// What NVRTC compiled the kernel from.
    pub source: Option<String>,
    /// Whether its accesses to shared memory were watched.
    pub racechecked: bool,
}

impl Logs {
    /// Merges the same race from all ranks and runs into one finding.
    pub fn merge(&self, sources: &Sources) -> Merged {
        let mut merged = Merged { faults: self.damage.clone(), ..Merged::default() };
        merged.report.device = self.device();
        let mut resolver = Resolver::new(sources, &self.logs);
        merged.add_coverage(&self.logs, &mut resolver);
        merged.add_completeness(self, &mut resolver);

        merged.report.findings = waits::redundant(&self.logs, &mut resolver);
        merged.report.findings.extend(mismatches::findings(&self.logs, &mut resolver));
        merged.warnings.extend(mismatches::stands(&self.logs, &mut resolver));
        let bugs = races::bugs(&self.logs, &mut resolver);
        let mut describer =
            Describer { logs: &self.logs, resolver: &mut resolver, cache: SourceCache::new(&sources.root) };
        let (symptoms, direct): (Vec<_>, Vec<_>) = bugs.iter().partition(|bug| bug.is_symptom(&bugs));
        let mut findings: Vec<Finding> = direct.iter().map(|bug| describer.finding(bug)).collect();
        for bug in symptoms {
            let symptom = describer.finding(bug);
            if let Some(cause) = bug.cause_among(&direct) {
                findings[cause].folded.push(symptom.clone());
            }
            merged.symptoms.push(symptom);
        }
        merged.report.findings.extend(findings);
        silence(&mut merged.report.findings, |finding| annotations::is_allowed(&self.logs, finding));
        merged.report.sort();
        merged
    }
}

impl Merged {
    fn add_coverage<'a>(&mut self, logs: &'a [Log], resolver: &mut Resolver<'a>) {
        // Ranks share their records, so an address tells what has been seen.
        let mut seen = FxHashSet::default();
        let mut has_lines = BTreeMap::<&str, bool>::new();
        let mut racechecks = BTreeMap::new();
        for (log, record) in crate::logs::records(logs) {
            if let Record::Racechecked { kernels } = record {
                racechecks.insert(&log.job, kernels);
            }
        }
        for log in logs {
            let reached = self.reached.entry(log.size).or_default();
            for (&id, record) in &log.chains {
                if seen.insert((log.size, &raw const **record, std::ptr::null())) {
                    let chain = resolver.chain(log, id);
                    *has_lines.entry(&log.program).or_default() |= chain[0].address.is_none();
                    reached.chains.insert(chain.to_vec());
                }
            }
            for record in &log.records {
                if let Record::Kernel { chain, name, source } = &**record
                    && seen.insert((log.size, &raw const **record, log.frames(*chain).as_ptr()))
                {
                    let chain = resolver.chain(log, *chain).to_vec();
                    let racechecked = log.device == Device::Sim
                        || racechecks.get(&log.job).is_some_and(|kernels| kernels.is_empty() || kernels.contains(name));
                    reached.kernels.insert(KernelLaunch {
                        name: name.clone(),
                        chain,
                        source: source.clone(),
                        racechecked,
                    });
                }
            }
        }
        self.warnings.extend(has_lines.into_iter().filter(|(_, has_lines)| !has_lines).map(|(program, _)| {
            format!(
                "`{program}` has no line tables, so findings name addresses and not lines; build it with \
                 `debug = \"line-tables-only\"` (or `-g`) and do not strip it"
            )
        }));
    }
}
