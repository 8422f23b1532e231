//! Launches a program and compares its findings with the marks in its source.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use inflight_launch::{Launch, Merged, Outcome, Output, Settings, Sources};
use inflight_report::{Device, Finding};

pub const SCENARIOS: &str = env!("CARGO_BIN_EXE_scenarios");

/// A file of this crate.
pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// The numbers of a file's lines that hold `text`, each with what follows it.
pub fn lines_with(file: &Path, text: &str) -> Vec<(u32, String)> {
    let source = fs::read_to_string(file).unwrap();
    (1..).zip(source.lines()).filter_map(|(number, line)| Some((number, line.split_once(text)?.1.to_owned()))).collect()
}

/// A launch on two ranks.
pub fn launch(program: impl Into<PathBuf>, arguments: &[&str]) -> Launch {
    let mut settings = Settings::from_env().unwrap();
    settings.device.get_or_insert(Device::Sim);
    Launch {
        args: arguments.iter().map(Into::into).collect(),
        ranks: Some(2),
        output: Output::Capture,
        timeout: Some(Duration::from_secs(120)),
        ..Launch::new(program, settings)
    }
}

/// Ends a mark whose race a run may miss if it has no protection keys.
pub const WITH_KEYS: &str = " with keys";

pub struct Run {
    pub outcome: Outcome,
    pub merged: Merged,
}

impl Run {
    pub fn of(launch: &Launch) -> Self {
        let outcome = launch.run().unwrap();
        Self { merged: outcome.logs.merge(&Sources::built_in(path(""))), outcome }
    }

    /// A run that must reach its end with every call understood.
    pub fn complete(launch: &Launch) -> Self {
        Self::noting(launch, &[])
    }

    /// A run that must reach its end, and list just these as not understood.
    pub fn noting(launch: &Launch, names: &[&str]) -> Self {
        let run = Self::of(launch);
        let Merged { report, warnings, failures, faults, .. } = &run.merged;
        let troubles: Vec<_> = [warnings, failures, faults].into_iter().flatten().collect();
        assert!(troubles.is_empty(), "{troubles:?}\n{}{}", run.output(), run.outcome.launcher_output);
        // Which bounds on host accesses a run reaches depends on the machine, and so does whether threads meet in MPI.
        let is_certain =
            |(name, reason): &(&str, &str)| !name.starts_with("host accesses") && !reason.contains("in MPI at once");
        let noted = report.unmodelled.iter().filter(is_certain).map(|(name, _)| name);
        assert!(noted.eq(names.iter().copied()), "{:?}: {:?}", launch.args, report.unmodelled);
        run
    }

    /// What all ranks printed.
    pub fn output(&self) -> String {
        self.outcome.ranks.iter().map(|rank| rank.output.as_str()).collect()
    }

    pub fn findings(&self) -> &[Finding] {
        &self.merged.report.findings
    }

    /// Each mark in the files has one finding of its rule, and there is no other finding.
    pub fn assert_marked(&self, files: &[PathBuf]) {
        let marks_in = |file: &PathBuf| {
            let file = file.clone();
            lines_with(&file, "//~ ").into_iter().map(move |(line, rule)| (file.clone(), line, rule))
        };
        let mut missed: BTreeSet<_> = files.iter().flat_map(marks_in).collect();
        let mut is_expected = |finding: &Finding| {
            let mut chain = finding.primary_chain().into_iter();
            let marks = [finding.rule.to_string(), format!("{}{WITH_KEYS}", finding.rule)];
            chain.any(|at| marks.iter().any(|mark| missed.remove(&(path("").join(&at.file), at.line, mark.clone()))))
        };
        let unexpected: Vec<_> = self.findings().iter().filter(|finding| !is_expected(finding)).map(brief).collect();
        missed.retain(|(.., mark)| !(mark.ends_with(WITH_KEYS) && self.lacks_keys()));
        assert!(missed.is_empty() && unexpected.is_empty(), "missed: {missed:#?}\nunexpected: {unexpected:#?}");
    }

    pub fn lacks_keys(&self) -> bool {
        self.merged.report.unmodelled.iter().any(|(name, _)| name == "host accesses without protection keys")
    }

    pub fn assert_clean(&self) {
        self.assert_marked(&[]);
    }
}

pub fn brief(finding: &Finding) -> String {
    let places = finding
        .locations
        .iter()
        .map(|place| format!("{}:{}", place.file.file_name().unwrap_or_default().display(), place.line));
    format!("{}: {} at {}", finding.rule, finding.message, places.collect::<Vec<_>>().join(" "))
}
