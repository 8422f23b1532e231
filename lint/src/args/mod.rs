//! The command line.

mod cargo;
mod common;
mod levels;
mod runtime;
mod words;

use std::{ffi::OsString, path::PathBuf};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, builder::Styles};

pub use self::{
    cargo::{BuildFlags, Selection, Targets},
    common::{Color, Common, Format},
    levels::LevelName,
    runtime::{RuntimeFlags, rank_count},
};

/// Finds buffers that are used while a CUDA stream or an MPI request still has them in flight.
#[derive(Debug, Parser)]
#[command(name = "cargo-inflight", bin_name = "cargo inflight", version, propagate_version = true)]
#[command(styles = STYLES, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

const STYLES: Styles = {
    use clap::builder::styling::AnsiColor::{Cyan, Green};
    let (heading, literal) = (Green.on_default().bold(), Cyan.on_default().bold());
    Styles::styled().header(heading).usage(heading).literal(literal).placeholder(Cyan.on_default())
};

const AFTER_HELP: &str = "\
Without a command, `check` runs. `--list` shows the rules.

Examples:
  cargo inflight                          lint the workspace
  cargo inflight confirm -n 4,9           lint, run on 4 and on 9 ranks, and say which warnings are real
  cargo inflight exec -n 2 -- ./solver    run a built program under the runtime

Exit codes: 0 clean; 1 a denied finding; 2 bad usage or an incomplete check; 66 a denied finding in `run`, `test` or `exec`.";

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Lint the workspace, or the given files and folders; builds nothing
    Check(Check),
    /// Build a program and run it under the runtime
    Run(RunArgs),
    /// Build the tests and run each of them under the runtime
    Test(RunArgs),
    /// Run a built program under the runtime; needs no cargo
    Exec(Exec),
    /// Lint, run, and give each warning a verdict
    Confirm(Confirm),
    /// Merge and show the logs of earlier runs
    Report(Report),
    /// Show a rule's page, or list the rules
    Explain {
        /// The rule's name
        rule: Option<String>,
    },
    /// Say what this machine has of CUDA, MPI and NVRTC, and how to get the rest
    Doctor,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct Check {
    /// Files and folders to check in place of the workspace; needs no cargo
    #[arg(value_name = "PATH", conflicts_with_all = ["package", "workspace"])]
    pub paths: Vec<PathBuf>,
    /// Insert the narrowest wait that removes each finding
    #[arg(long)]
    pub fix: bool,
    /// Print what --fix would change, and change nothing
    #[arg(long, conflicts_with_all = ["format", "message_format"])]
    pub diff: bool,
    /// Let --fix change a working tree that has uncommitted changes
    #[arg(long)]
    pub allow_dirty: bool,
    /// Say how much of the program the lint could follow
    #[arg(long)]
    pub stats: bool,
    /// Print what the lint makes of a function, given the end of its path, such as `Solver::step`
    #[arg(long, value_name = "FUNCTION")]
    pub summary: Vec<String>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub selection: Selection,
    /// Only `--fix` and `--diff` build, but editors and scripts pass these to every cargo command.
    #[command(flatten)]
    pub build: BuildFlags,
}

#[derive(Debug, Args)]
pub struct RunArgs {
    /// How many ranks to start [default: 2 if the package uses MPI, else one process]
    #[arg(short = 'n', long, value_name = "N", value_parser = rank_count)]
    pub ranks: Option<u32>,
    #[command(flatten)]
    pub program: Program,
}

#[derive(Debug, Args)]
pub struct Confirm {
    /// The numbers of ranks to run on, in turn [default: 2 if the package uses MPI, else one process]
    #[arg(short = 'n', long, value_name = "N[,N...]", value_delimiter = ',', value_parser = rank_count)]
    pub ranks: Vec<u32>,
    /// Run nothing, and join with the logs that `exec --log-dir` wrote
    #[arg(long, value_name = "DIR", conflicts_with_all = ["ranks", "args", "leading", "log_dir"])]
    pub logs: Vec<PathBuf>,
    /// Fail on a denied finding even if no run proved it
    #[arg(long)]
    pub deny_unconfirmed: bool,
    /// Say how much of the program the lint could follow
    #[arg(long)]
    pub stats: bool,
    #[command(flatten)]
    pub program: Program,
}

/// What to build and how to run it.
#[derive(Debug, Args)]
pub struct Program {
    /// Arguments for the program; for tests, the names to run
    #[arg(value_name = "ARG")]
    pub leading: Vec<OsString>,
    /// Arguments for the program or the test binaries
    #[arg(last = true)]
    pub args: Vec<OsString>,
    /// When to build so that a run sees what orders threads; `auto` does if the source starts any
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub threads: Threads,
    #[command(flatten)]
    pub runtime: RuntimeFlags,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub build: BuildFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Threads {
    Auto,
    Always,
    Never,
}

impl Program {
    pub fn all_args(&self) -> Vec<OsString> {
        [self.leading.as_slice(), &self.args].concat()
    }
}

#[derive(Debug, Args)]
pub struct Exec {
    /// How many ranks to start; without it, this is one rank's wrapper under `srun` or `mpirun`
    #[arg(short = 'n', long, value_name = "N", value_parser = rank_count)]
    pub ranks: Option<u32>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub runtime: RuntimeFlags,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Args)]
pub struct Report {
    /// A folder that `exec --log-dir` wrote
    #[arg(long, value_name = "DIR", required = true)]
    pub logs: Vec<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

/// This process's command. Bad usage ends the process.
pub fn parse() -> Command {
    let mut definition = Cli::command();
    let words = words::with_command_first(&definition, std::env::args_os().collect());
    let matches = definition.try_get_matches_from_mut(words).unwrap_or_else(|error| error.exit());
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command
}

impl Command {
    pub fn common(&self) -> Option<&Common> {
        match self {
            Self::Check(Check { common, .. })
            | Self::Exec(Exec { common, .. })
            | Self::Report(Report { common, .. }) => Some(common),
            Self::Run(RunArgs { program, .. })
            | Self::Test(RunArgs { program, .. })
            | Self::Confirm(Confirm { program, .. }) => Some(&program.common),
            Self::Explain { .. } | Self::Doctor | Self::Completions { .. } => None,
        }
    }
}
