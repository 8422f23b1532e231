//! Runs an `#[inflight::test]`.
//!
//! The test binary plays two parts. Started by cargo, it launches itself on some ranks with a filter for the one test,
//! and judges what they leave. Started as such a rank, it runs the test's body.

mod judge;
mod notes;
#[cfg(target_os = "linux")]
mod rank;
#[cfg(target_os = "linux")]
mod standing;

use std::{
    env,
    fmt::Debug,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use inflight_launch::{Launch, Output, Settings};
use inflight_protocol::Rule;

use self::{judge::RankedRun, notes::Note};
use crate::checks::Checks;

/// Tells a rank which test it is to run.
const NAME: &str = "INFLIGHT_TEST_NAME";
/// The number of ranks, their time limit in milliseconds, and a folder through which they stop each other.
const PLAN: &str = "INFLIGHT_TEST_PLAN";
/// The user's time limit in seconds for every test, as for a slow machine or a debugger.
const TIMEOUT: &str = "INFLIGHT_TEST_TIMEOUT";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// Ranks stop themselves at the time limit, and say where they stood. The launch gets this much longer.
const LAUNCH_MARGIN: Duration = Duration::from_secs(20);

/// What the attribute says of a test.
pub struct Test {
    /// `\0inflight-test:CRATE::MODULES::NAME\0`. `cargo inflight test` finds these in the binary.
    pub label: &'static str,
    pub file: &'static str,
    pub package_dir: Option<&'static str>,
    pub ranks: &'static [u32],
    pub expect: Option<&'static str>,
    pub timeout_millis: Option<u64>,
    /// The text that `#[should_panic]` expects, which is empty if it takes any.
    pub should_panic: Option<&'static str>,
}

impl Test {
    #[track_caller]
    pub fn run(&self, body: impl FnOnce(Rank)) {
        #[cfg(target_os = "linux")]
        if env::var(NAME).is_ok_and(|name| name == self.name()) {
            rank::start(&env::var(PLAN).unwrap_or_default());
            body(Rank { is_ours: true });
            std::process::exit(0);
        }
        // Under `cargo inflight exec` this process is a rank already, and that command judges it.
        if Checks::current().0.is_some() {
            return body(Rank { is_ours: false });
        }
        let runs =
            self.ranks.iter().map(|&ranks| self.launch(ranks).unwrap_or_else(|why| RankedRun::unstarted(ranks, &why)));
        if let Some(message) = judge::panic_message(self, runs) {
            panic!("{message}");
        }
    }

    /// As the test harness has it: without the crate.
    fn name(&self) -> &'static str {
        self.label.trim_matches('\0').split_once("::").map_or("", |(_, name)| name)
    }

    fn expected(&self) -> Option<Rule> {
        self.expect.and_then(Rule::from_name)
    }

    fn timeout(&self) -> Result<Duration, String> {
        match env::var(TIMEOUT).ok().filter(|text| !text.is_empty()) {
            Some(text) => match text.parse::<u32>() {
                Ok(seconds @ 1..) => Ok(Duration::from_secs(seconds.into())),
                _ => Err(format!("{TIMEOUT} is `{text}`, but must be a number of seconds above 0")),
            },
            None => Ok(self.timeout_millis.map_or(DEFAULT_TIMEOUT, Duration::from_millis)),
        }
    }

    /// The folder that the test's file is relative to: where it was built, or where the source has been put since.
    fn root(&self) -> PathBuf {
        let (built, here) = (self.package_dir.map(PathBuf::from), env::current_dir().unwrap_or_default());
        let folders = || built.iter().chain([&here]).flat_map(|dir| dir.ancestors());
        let found = folders().find(|dir| dir.join(self.file).is_file()).map(Path::to_owned);
        found.or(built).unwrap_or(here)
    }

    fn launch(&self, ranks: u32) -> Result<RankedRun, String> {
        let mut settings = Settings::from_env().map_err(|error| error.to_string())?;
        settings.waits |= self.expected() == Some(Rule::RedundantSync);
        // A race that the test expects, or that makes it panic as it should, is no finding of whoever keeps the logs.
        settings.log_dir = settings.log_dir.filter(|_| self.expect.is_none() && self.should_panic.is_none());
        let program = env::current_exe().map_err(|error| format!("cannot find the test binary: {error}"))?;
        let folder = tempfile::tempdir().map_err(|error| format!("cannot create a temporary folder: {error}"))?;
        let timeout = self.timeout()?;

        let mut launch = Launch::new(program, settings);
        launch.args =
            [self.name(), "--exact", "--include-ignored", "--nocapture", "--test-threads=1"].map(Into::into).into();
        let plan = format!("{ranks} {} {}", timeout.as_millis(), folder.path().display());
        launch.env = vec![(NAME.into(), self.name().into()), (PLAN.into(), plan.into())];
        (launch.ranks, launch.output) = (Some(ranks), Output::Capture);
        launch.timeout = Some(timeout.saturating_add(LAUNCH_MARGIN));
        let outcome = launch.run().map_err(|error| error.to_string())?;
        Ok(RankedRun::judge(self, ranks, timeout, outcome))
    }
}

/// Runs the test's function in one rank.
pub struct Rank {
    /// Whether the harness launched this process.
    is_ours: bool,
}

impl Rank {
    pub fn run_with<W, V: Verdict>(&self, function: impl FnOnce(W) -> V, world: W) {
        self.run(|| function(world));
    }

    /// Returns only if the function succeeds: a failed rank must not go on to `MPI_Finalize`, and wait there for ranks
    /// that wait for it.
    #[inline(never)] // Call chains are cut at this frame.
    pub fn run<V: Verdict>(&self, function: impl FnOnce() -> V) {
        let note = match panic::catch_unwind(AssertUnwindSafe(function)).map(Verdict::failure) {
            Ok(None) => Note::Passed,
            Ok(Some(error)) => Note::Returned(error),
            Err(panic) if !self.is_ours => panic::resume_unwind(panic),
            Err(_) => Note::Panicked(String::new()),
        };
        match note {
            #[cfg(target_os = "linux")]
            note if self.is_ours => rank::finish(note),
            Note::Returned(error) => panic!("the test returned {error}"),
            _ => {}
        }
    }
}

/// What a test can return.
#[diagnostic::on_unimplemented(message = "a test returns `()`, `ExitCode`, or a `Result` whose error is `Debug`")]
pub trait Verdict {
    fn failure(self) -> Option<String>;
}

impl Verdict for () {
    fn failure(self) -> Option<String> {
        None
    }
}

impl Verdict for ExitCode {
    fn failure(self) -> Option<String> {
        (self != Self::SUCCESS).then(|| format!("{self:?}"))
    }
}

impl<T: Verdict, E: Debug> Verdict for Result<T, E> {
    fn failure(self) -> Option<String> {
        self.map_or_else(|error| Some(format!("an error: {error:?}")), T::failure)
    }
}
