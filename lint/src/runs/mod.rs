//! Runs programs under the runtime, and gathers the logs of all the runs of one command.

mod libtest;
mod signals;

use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use anyhow::Result;
use inflight_launch::{Launch, Logs, Outcome, Output, Settings, Sources, Status, racecheck};
use inflight_report::{
    Device, Finding, Rule,
    text::{counted, relative},
};

use self::signals::Signals;
use crate::{args::RuntimeFlags, cargo::Executable, join, session::Session, shell::Shell};

pub struct Runs<'a> {
    pub logs: Logs,
    /// The exit code of the first run that failed, or 0.
    pub exit_code: u8,
    /// The lint's findings in kernels, which get a pass under compute-sanitizer unasked.
    pub suspects: Vec<Finding>,
    session: &'a mut Session,
    flags: &'a RuntimeFlags,
    settings: Settings,
    signals: Signals,
    /// The annotated tests that have run. They choose their own ranks, so once is enough.
    finished: BTreeSet<(PathBuf, String)>,
    /// Whether there was any program or test to run or to list.
    has_selected: bool,
    has_named_simulator: bool,
}

impl<'a> Runs<'a> {
    /// From here on, a signal goes to the current run and does not end this process.
    pub fn new(session: &'a mut Session, flags: &'a RuntimeFlags, settings: Settings) -> Result<Self> {
        Ok(Self {
            logs: Logs::default(),
            exit_code: 0,
            suspects: Vec::new(),
            session,
            flags,
            settings,
            signals: Signals::catch()?,
            finished: BTreeSet::new(),
            has_selected: false,
            has_named_simulator: false,
        })
    }

    /// To be asked before each run. If a signal has told the job to end, notes that the rest is not checked.
    pub fn stops_early(&mut self) -> bool {
        let Some(signal) = self.signals.stop() else { return false };
        self.fail_with(Status::Signalled(signal).code());
        let cause = format!("signal {signal} came before all runs were made");
        let failures = &mut self.session.report.failures;
        failures.extend(Some(cause).filter(|cause| !failures.contains(cause)));
        true
    }

    /// A filter that fits no test has checked nothing.
    pub fn require_one(&mut self) {
        if !self.has_selected && self.signals.stop().is_none() {
            self.session.report.failures.push("no test ran: none is selected, or all are ignored".into());
        }
    }

    /// Runs a whole program with its output forwarded.
    pub fn program(&mut self, executable: &Executable, args: &[OsString], ranks: Option<u32>) -> Result<()> {
        self.has_selected = true;
        self.announce(executable, ranks);
        let outcome = self.run(&self.launch(executable, args.to_vec(), ranks))?;
        self.keep(outcome);
        Ok(())
    }

    fn announce(&self, executable: &Executable, ranks: Option<u32>) {
        if !self.session.is_wrapper {
            let on = ranks.map(|ranks| format!(" on {}", counted(ranks, "rank"))).unwrap_or_default();
            let device = match self.settings.device {
                Some(Device::Sim) => " with the simulator",
                Some(Device::Gpu) => " with the GPU",
                None => "",
            };
            let name = relative(&executable.path, &self.session.root);
            self.shell().status("Watching", format_args!("`{name}`{on}{device}"));
        }
    }

    /// Where the ranks have chosen the device, their logs tell which.
    fn name_simulator(&mut self, logs: &Logs) {
        if self.settings.device.is_none() && logs.device() == Some(Device::Sim) && !self.has_named_simulator {
            self.has_named_simulator = true;
            say_simulated(self.shell(), "where the ranks run");
        }
    }

    fn launch(&self, executable: &Executable, args: Vec<OsString>, ranks: Option<u32>) -> Launch {
        Launch {
            may_be_wrapper: executable.may_be_wrapper,
            args,
            env: executable.env.clone(),
            current_dir: executable.dir.clone(),
            runner: executable.runner.clone(),
            ranks,
            output: if self.session.flags.prints_document() { Output::Stderr } else { Output::Forward },
            timeout: self.flags.timeout,
            interrupt: Some(Arc::clone(&self.signals.pending)),
            ..Launch::new(&executable.path, self.settings.clone())
        }
    }

    fn run(&mut self, launch: &Launch) -> Result<Outcome> {
        let mut outcome = self.with_progress(|| launch.run())?;
        self.name_simulator(&outcome.logs);
        if outcome.device == Device::Gpu && self.signals.stop().is_none() {
            self.racecheck(launch, &mut outcome.logs);
        }
        Ok(outcome)
    }

    /// A pass that cannot be made must not cost the findings of the first one.
    fn racecheck(&mut self, launch: &Launch, logs: &mut Logs) {
        let mut kernels = BTreeSet::new();
        if !self.flags.racecheck {
            if self.suspects.is_empty() {
                return;
            }
            let reached = logs.merge(&Sources::built_in(&self.session.root)).reached;
            kernels = reached.values().flat_map(|reached| join::kernels_of(&self.suspects, reached)).collect();
            if kernels.is_empty() {
                return;
            }
        }
        let pass = || racecheck::run(&racecheck::sanitizer()?, launch, &kernels, self.flags.racecheck_timeout, logs);
        self.shell().status("Racecheck", "a second pass under compute-sanitizer, whose output is not shown");
        if let Err(error) = self.with_progress(pass) {
            let (report, rule) = (&mut self.session.report, Rule::SharedMemoryRace);
            match self.flags.racecheck {
                true => report.failures.push(format!("`{rule}` is not checked: {error}")),
                false => report.unmodelled.add(rule.name(), error.to_string()),
            }
        }
    }

    /// Says now and then that a long run is still under way. A bar would garble the program's own output.
    fn with_progress<T>(&self, run: impl FnOnce() -> T) -> T {
        let (shell, is_silent) = (self.shell(), self.session.is_wrapper);
        let (running, ended) = mpsc::channel::<()>();
        thread::spawn(move || {
            let mut minutes: u64 = 0;
            while !is_silent
                && ended.recv_timeout(Duration::from_secs(60 * minutes.max(1))) == Err(RecvTimeoutError::Timeout)
            {
                minutes += minutes.max(1);
                shell.status(
                    "Watching",
                    format_args!("for {} now; Ctrl-C stops the run and shows its findings", counted(minutes, "minute")),
                );
            }
        });
        let result = run();
        drop(running);
        result
    }

    fn keep(&mut self, outcome: Outcome) {
        self.fail_with(outcome.exit_code());
        self.logs.extend(outcome.logs);
    }

    fn fail_with(&mut self, code: u8) {
        self.exit_code = if self.exit_code == 0 { code } else { self.exit_code };
    }

    fn shell(&self) -> Shell {
        self.session.shell
    }
}

/// The settings for a command's runs. The device is chosen now, so that its lack shows before the build, unless the
/// ranks may run on other nodes.
pub fn settings(session: &mut Session, flags: &RuntimeFlags, dir: &Path) -> Result<Settings> {
    let mut settings = flags.settings(&session.config)?;
    if session.is_wrapper || !settings.may_span_nodes() {
        let device = settings.chosen_device()?;
        if settings.device.is_none()
            && device == Device::Sim
            && inflight_launch::own_rank().is_none_or(|rank| rank == 0)
        {
            say_simulated(session.shell, "here");
        }
        if flags.racecheck && device == Device::Gpu {
            racecheck::sanitizer()?;
        }
        settings.device = Some(device);
    }
    session.report.device = settings.device;
    settings.waits |= session.policy.reports(Rule::RedundantSync, dir)?;
    settings.log_dir = settings.log_dir.as_deref().map(crate::files::absolute).transpose()?;
    if let Some(dir) = settings.log_dir.as_ref().filter(|dir| !session.is_wrapper && Logs::exist_in(dir)) {
        session
            .shell
            .note(format_args!("`{}` holds earlier logs, which `--logs` will merge with the new ones", dir.display()));
    }
    Ok(settings)
}

/// Even under `--quiet`: a job that has lost its GPU must not pass for one that ran on it.
fn say_simulated(shell: Shell, place: &str) {
    let shell = Shell { quiet: false, ..shell };
    shell.note(format_args!("there is no GPU {place}, so this runs on the simulator (`--device sim`)"));
}
