//! What the commands that give findings share: the flags, the policy, and the report as it grows.

use std::path::{Path, PathBuf};

use anyhow::Result;
use inflight_analysis::Parsed;
use inflight_launch::{Logs, Merged, Sources};
use inflight_report::{Device, Level, Report, Verdict, text::counted};

use crate::{
    args::Common,
    commands::{CLEAN, FAILED},
    config::Config,
    files, join, output,
    policy::Policy,
    project::{Project, Unit},
    shell::Shell,
};

pub struct Session {
    pub shell: Shell,
    pub flags: Common,
    pub policy: Policy,
    /// Paths are shown relative to this folder.
    pub root: PathBuf,
    /// The settings of the package that the command is about.
    pub config: Config,
    pub report: Report,
    pub parsed: Parsed,
    /// Whether this process wraps one rank of a job, and so shares the terminal and `--report` with the others.
    pub is_wrapper: bool,
    /// Where a wrapper has kept its rank's logs.
    pub kept_logs: Option<PathBuf>,
    /// Whether a warning of the lint that no run has proved is only a warning, as in `confirm`.
    pub spares_unconfirmed: bool,
    /// The folder that `config` is of.
    home: PathBuf,
    is_shown: bool,
}

impl Session {
    /// Runs a command. If that fails, every output that was asked for is still given, with the cause.
    pub fn run(flags: &Common, command: impl FnOnce(&mut Self) -> Result<u8>) -> Result<u8> {
        output::check_writable(flags)?;
        let root = files::absolute(Path::new("."))?;
        let mut session = Self {
            shell: Shell::new(flags),
            flags: flags.clone(),
            policy: Policy::new(flags),
            home: root.clone(),
            root,
            config: Config::default(),
            report: Report::default(),
            parsed: Parsed::default(),
            is_wrapper: false,
            kept_logs: None,
            spares_unconfirmed: false,
            is_shown: false,
        };
        match command(&mut session) {
            Err(error) if !session.is_shown => {
                session.report.failures.push(format!("{error:#}"));
                output::show_failure(&session);
                Ok(FAILED)
            }
            result => result,
        }
    }

    /// Reads the settings that hold in `dir`, and the baseline.
    pub fn configure(&mut self, dir: &Path) -> Result<()> {
        self.config = self.policy.configs.at(dir)?.clone();
        dir.clone_into(&mut self.home);
        match self.flags.baseline.as_ref().or(self.config.baseline.as_ref()) {
            Some(file) if self.flags.write_baseline.is_none() => self.policy.read_baseline(file),
            _ => Ok(()),
        }
    }

    /// Makes this a session about some targets of a cargo project.
    pub fn enter(&mut self, project: &Project, units: &[Unit<'_>]) -> Result<()> {
        self.root.clone_from(&project.root);
        self.settle_in(project.home(units))
    }

    /// The same for a command that knows no project, and so takes the current folder for one.
    pub fn stay(&mut self) -> Result<()> {
        self.settle_in(&self.root.clone())
    }

    fn settle_in(&mut self, home: &Path) -> Result<()> {
        self.policy.configs.fallback = Some((self.root.clone(), home.to_owned()));
        self.configure(home)
    }

    /// Takes over all that runs have to say but their findings.
    pub fn take_troubles(&mut self, merged: &Merged) {
        merged.warnings.iter().for_each(|warning| self.shell.warn(warning));
        let mut launches = merged.reached.values().flat_map(|reached| &reached.kernels).peekable();
        let is_on_gpu = merged.report.device == Some(Device::Gpu) && launches.peek().is_some();
        if is_on_gpu && (!self.is_wrapper || inflight_launch::own_rank() == Some(0)) {
            let shared = match launches.all(|launch| launch.racechecked) {
                true => "",
                false => ", and `shared_memory_race` only by `--racecheck`",
            };
            self.shell.note(format!(
                "on a GPU, `global_memory_race` and `uninitialized_read` are not checked{shared}; the simulator always looks"
            ));
        }
        self.report.device = merged.report.device.or(self.report.device);
        self.report.checked.runs = merged.report.checked.runs;
        self.report.unmodelled.merge(&merged.report.unmodelled);
        self.report.failures.extend(merged.failures.iter().chain(&merged.faults).cloned());
    }

    /// Merges the logs of runs, of which the excluded ranks need have left none.
    pub fn merge(&self, logs: &mut Logs, sources: &Sources) -> Merged {
        logs.exclude_ranks(&self.flags.exclude_ranks);
        logs.merge(sources)
    }

    /// Whether what these logs say would alone fail the command.
    pub fn rejects(&mut self, Merged { mut report, failures, faults, .. }: Merged) -> Result<bool> {
        self.policy.apply(&mut report, &self.home)?;
        self.policy.apply_baseline(&mut report.findings);
        Ok(is_denied(&report) || !failures.is_empty() || !faults.is_empty())
    }

    /// Applies the policy to the report, and returns how many findings the baseline accepted.
    pub fn filter(&mut self) -> Result<usize> {
        self.policy.apply(&mut self.report, &self.home)?;
        let accepted = self.policy.apply_baseline(&mut self.report.findings);
        self.report.sort();
        Ok(accepted)
    }

    /// Filters the report and puts it out in every form that was asked for.
    pub fn conclude(&mut self, project: Option<&Project>) -> Result<()> {
        let mut accepted = self.filter()?;
        let unchecked = self.report.unmodelled.entries().filter(|gap| gap.is_unchecked);
        self.report.failures.extend(unchecked.map(|gap| gap.describe(&self.root)));
        accepted += self.write_baseline()?;
        join::group_by_missing_edge(&mut self.report.findings);
        for finding in self.report.findings.iter_mut().filter(|_| self.spares_unconfirmed) {
            if matches!(finding.verdict, Some(Verdict::NotReproduced | Verdict::NotReached)) {
                finding.level = finding.level.min(Level::Warn);
            }
        }
        self.is_shown = true;
        output::show(self, project, accepted)
    }

    /// Returns how many findings the new baseline accepts. An incomplete check would lose those that it did not reach.
    fn write_baseline(&mut self) -> Result<usize> {
        let Some(file) = &self.flags.write_baseline else { return Ok(0) };
        if !self.report.failures.is_empty() {
            self.shell
                .warn(format_args!("the baseline `{}` is not written, as the check is incomplete", file.display()));
            return Ok(0);
        }
        self.policy.write_baseline(file, &self.report.findings)?;
        let count = counted(self.report.findings.len(), "finding");
        self.shell.status("Wrote", format_args!("{count} to the baseline `{}`", file.display()));
        Ok(self.policy.apply_baseline(&mut self.report.findings))
    }

    /// The same for the findings of runs.
    pub fn conclude_runs(&mut self, merged: Merged, project: Option<&Project>) -> Result<()> {
        self.take_troubles(&merged);
        self.report.findings = merged.report.findings;
        self.conclude(project)
    }

    /// The exit code of a concluded session: `denied` for a denied finding, which counts before all else.
    pub fn exit_code(&self, denied: u8) -> u8 {
        match self.report.failures.is_empty() {
            _ if is_denied(&self.report) => denied,
            true => CLEAN,
            false => FAILED,
        }
    }
}

fn is_denied(report: &Report) -> bool {
    report.count(Level::Deny) > 0 || report.unmodelled_denied
}
