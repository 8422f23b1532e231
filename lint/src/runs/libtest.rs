//! Runs each test of a test binary on ranks of its own, since a process can start MPI only once.

use std::{ffi::OsString, fmt::Write, fs, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use inflight_launch::{Launch, Logs, Outcome, Output, Sources};
use inflight_report::text::counted;
use memchr::memmem;

use super::Runs;
use crate::{cargo::Executable, shell};

/// What `#[inflight::test]` leaves in the binary before the test's path.
const ANNOTATED: &str = "\0inflight-test:";

/// Every harness that can list its tests has this flag's name in it. One without, `harness = false`, is a program.
const HAS_HARNESS: &str = "test-threads";

/// The exit code of a failed `cargo test`.
const TESTS_FAILED: u8 = 101;

const OK: &str = "ok";
const FAILED: &str = "FAILED";
const IGNORED: &str = "ignored";

/// A test that catches a panic and goes on for longer than this needs `--timeout`, which replaces this limit.
const AFTER_PANIC: Duration = Duration::from_secs(10);

/// The tests of one binary that the arguments select.
struct Suite {
    names: Vec<String>,
    ignored: Vec<String>,
    annotated: Vec<String>,
}

impl Suite {
    /// `None` for a binary without a harness.
    fn of(binary: &Executable, args: &[OsString]) -> Result<Option<Self>> {
        let bytes = fs::read(&binary.path).with_context(|| format!("cannot read `{}`", binary.path.display()))?;
        if memmem::find(&bytes, HAS_HARNESS.as_bytes()).is_none() {
            return Ok(None);
        }
        let name_at = |at: usize| {
            let path = str::from_utf8(bytes[at + ANNOTATED.len()..].split(|&byte| byte == 0).next()?).ok()?;
            Some(path.split_once("::")?.1.replace("r#", ""))
        };
        let runs_ignored = has(args, &["--ignored", "--include-ignored"]);
        Ok(Some(Self {
            names: list(binary, args)?,
            ignored: if runs_ignored { Vec::new() } else { list(binary, &["--ignored".into()])? },
            annotated: memmem::find_iter(&bytes, ANNOTATED).filter_map(name_at).collect(),
        }))
    }

    fn is_annotated(&self, name: &str) -> bool {
        self.annotated.contains(&name.replace("r#", ""))
    }
}

impl Runs<'_> {
    /// `args` are those of the test harness: names to filter by, `--ignored` and the like.
    pub fn tests(&mut self, binary: &Executable, args: &[OsString], ranks: Option<u32>) -> Result<()> {
        let Some(mut suite) = Suite::of(binary, args)? else { return self.program(binary, args, ranks) };
        if has(args, &["--list"]) {
            self.has_selected = true;
            return suite.names.iter().try_for_each(|name| self.say(&format!("{name}: test\n")));
        }
        suite.names.retain(|name| !self.finished.contains(&(binary.path.clone(), name.clone())));
        if suite.names.is_empty() {
            return Ok(());
        }
        self.announce(binary, ranks);
        self.say(&format!("\nrunning {}\n", counted(suite.names.len(), "test")))?;
        let shows_output = has(args, &["--nocapture", "--no-capture", "--show-output"]);
        let mut results = Vec::new();
        for name in &suite.names {
            let (result, output) = if self.stops_early() {
                break;
            } else if suite.ignored.contains(name) {
                (IGNORED, String::new())
            } else if suite.is_annotated(name) {
                self.annotated(binary, name)?
            } else {
                self.plain(binary, name, ranks)?
            };
            let output = if result == FAILED || shows_output { &output } else { "" };
            self.say(&format!("test {name} ... {result}\n{output}"))?;
            self.has_selected |= result != IGNORED;
            results.push(result);
        }
        let [passed, failed, ignored] =
            [OK, FAILED, IGNORED].map(|kind| results.iter().filter(|&&one| one == kind).count());
        let result = result(failed == 0);
        self.say(&format!("\ntest result: {result}. {passed} passed; {failed} failed; {ignored} ignored\n\n"))
    }

    /// The test's result, and what it printed.
    fn plain(&mut self, binary: &Executable, name: &str, ranks: Option<u32>) -> Result<(&'static str, String)> {
        let args = [name, "--exact", "--include-ignored", "--nocapture", "--test-threads=1"].map(Into::into);
        let after_panic = self.flags.timeout.is_none().then_some(AFTER_PANIC);
        let launch = Launch { output: Output::Capture, after_panic, ..self.launch(binary, args.into(), ranks) };
        let mut outcome = self.run(&launch)?;
        let (failure, output) = (outcome.failure(), transcript(name, &outcome));
        let merged = self.session.merge(&mut outcome.logs, &Sources::built_in(&self.session.root));
        if let Some(why) = &failure {
            // The logs add where each rank stood.
            let why = merged.failures.first().unwrap_or(why);
            outcome.logs.excuse_failures();
            self.session.report.failures.push(format!("test `{name}` failed: {why}"));
        }
        let is_rejected = self.session.rejects(merged)?;
        self.keep(outcome);
        Ok((result(failure.is_none() && !is_rejected), output))
    }

    /// Such a test starts its own ranks, and leaves their logs where it is told to.
    fn annotated(&mut self, binary: &Executable, name: &str) -> Result<(&'static str, String)> {
        self.finished.insert((binary.path.clone(), name.to_owned()));
        let parent = self.settings.log_dir.clone().unwrap_or_else(std::env::temp_dir);
        let make = || tempfile::Builder::new().prefix("test-").tempdir_in(&parent);
        let mut dir = fs::create_dir_all(&parent).and_then(|()| make()).context("cannot create a folder for logs")?;
        dir.disable_cleanup(self.settings.log_dir.is_some());
        let settings = inflight_launch::Settings { log_dir: Some(dir.path().to_owned()), ..self.settings.clone() };

        let mut command = command(binary);
        command.args([name, "--exact", "--include-ignored", "--show-output"]).envs(settings.to_env());
        command.envs(self.flags.timeout.map(|limit| ("INFLIGHT_TEST_TIMEOUT", limit.as_secs().max(1).to_string())));
        let output = command.output().with_context(|| format!("cannot run `{}`", binary.path.display()))?;
        let mut logs = Logs::read(dir.path()).unwrap_or_default();
        // The test is the judge of its ranks, which may be meant to panic.
        logs.excuse_failures();
        self.name_simulator(&logs);
        let merged = self.session.merge(&mut logs, &Sources::built_in(&self.session.root));
        let is_rejected = self.session.rejects(merged)?;
        if !output.status.success() {
            self.fail_with(TESTS_FAILED);
            if !is_rejected {
                self.session.report.failures.push(format!("test `{name}` failed"));
            }
        }
        self.logs.extend(logs);
        let printed = String::from_utf8_lossy(&output.stdout);
        let printed = captured(name, &printed).to_owned() + &String::from_utf8_lossy(&output.stderr);
        Ok((result(output.status.success()), printed))
    }

    fn say(&self, text: &str) -> Result<()> {
        if self.session.flags.prints_document() {
            shell::stderr(text);
            return Ok(());
        }
        shell::stdout(text)
    }
}

fn result(passes: bool) -> &'static str {
    if passes { OK } else { FAILED }
}

fn has(args: &[OsString], flags: &[&str]) -> bool {
    args.iter().any(|arg| flags.iter().any(|flag| arg == flag))
}

fn command(binary: &Executable) -> Command {
    let mut command = Command::new(&binary.path);
    command.envs(binary.env.iter().cloned()).current_dir(binary.dir.as_deref().unwrap_or(".".as_ref()));
    command
}

/// The names of the tests that `args` select.
fn list(binary: &Executable, args: &[OsString]) -> Result<Vec<String>> {
    let failed = || format!("cannot list the tests of `{}`", binary.path.display());
    let args = args.iter().filter(|arg| *arg != "--list");
    let output = command(binary).arg("--list").args(args).output().with_context(failed)?;
    ensure!(output.status.success(), "{}: {}", failed(), String::from_utf8_lossy(&output.stderr).trim());
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(text.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect())
}

/// The part of a harness's output that it captured from a test, or all of it if the harness did not get that far.
fn captured<'a>(name: &str, output: &'a str) -> &'a str {
    let Some(start) = output.find(&format!("---- {name} stdout ----")) else { return output };
    let end = ["\nfailures:\n", "\nsuccesses:\n"].iter().filter_map(|heading| output[start..].rfind(heading)).max();
    &output[start..end.map_or(output.len(), |end| start + end)]
}

/// Each rank's output, without what its harness says around the test.
fn transcript(name: &str, outcome: &Outcome) -> String {
    let mut text = String::new();
    for rank in &outcome.ranks {
        let own = rank.output.split_once(&format!("test {name} ")).map_or(&*rank.output, |(_, rest)| rest);
        let own = own.split_once("... ").filter(|(before, _)| !before.contains('\n')).map_or(own, |(_, rest)| rest);
        let end = ["ok\n\ntest result:", "FAILED\n\nfailures:"].iter().find_map(|end| own.rfind(end));
        let own = own[..end.unwrap_or(own.len())].trim_matches('\n');
        if !own.is_empty() {
            let _ = writeln!(text, "---- {name}, rank {} ----\n{own}\n", rank.rank);
        }
    }
    if outcome.first_failed.is_none() {
        text += &outcome.launcher_output;
    }
    text
}
