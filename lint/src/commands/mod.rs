//! One module for each command, and the exit codes that they share.

mod check;
mod confirm;
mod doctor;
mod exec;
mod explain;
mod report;
mod run;

use anyhow::Result;
use clap::CommandFactory;

use crate::{
    args::{self, Cli, Command},
    cargo,
    project::Purpose,
    session::Session,
    shell::{self, Shell},
};

pub const CLEAN: u8 = 0;
/// A denied finding, from a command that runs no program or judges one's runs.
const DENIED: u8 = 1;
/// Bad usage, or a check that is incomplete.
pub const FAILED: u8 = 2;
/// A denied finding, from a command whose other codes are the program's. ThreadSanitizer has the same.
const RACE: u8 = 66;

/// Does what the command line says, and returns the process's exit code.
pub fn main() -> u8 {
    let (shell, result) = match (cargo::enlisted_program(), cargo::wrapped_rustc()) {
        (Some(program), _) => (Shell::without_flags(), cargo::enlist(&program).map(|()| CLEAN)),
        #[cfg(unix)]
        (_, Some(mut rustc)) => {
            let error = anyhow::Error::new(std::os::unix::process::CommandExt::exec(&mut rustc));
            (Shell::without_flags(), Err(error.context(format!("cannot start `{}`", rustc.get_program().display()))))
        }
        _ => {
            let command = args::parse();
            (command.common().map_or_else(Shell::without_flags, Shell::new), dispatch(&command))
        }
    };
    result.unwrap_or_else(|error| {
        shell.error(format_args!("{error:#}"));
        FAILED
    })
}

fn dispatch(command: &Command) -> Result<u8> {
    match command {
        Command::Check(flags) => Session::run(&flags.common, |session| check::check(session, flags)),
        Command::Run(flags) => Session::run(&flags.program.common, |session| run::run(session, flags, Purpose::Run)),
        Command::Test(flags) => Session::run(&flags.program.common, |session| run::run(session, flags, Purpose::Test)),
        Command::Exec(flags) => Session::run(&flags.common, |session| exec::exec(session, flags)),
        Command::Confirm(flags) => Session::run(&flags.program.common, |session| confirm::confirm(session, flags)),
        Command::Report(flags) => Session::run(&flags.common, |session| report::report(session, flags)),
        Command::Explain { rule } => explain::explain(rule.as_deref()).map(|()| CLEAN),
        Command::Doctor => doctor::doctor().map(|()| CLEAN),
        Command::Completions { shell } => completions(*shell).map(|()| CLEAN),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "cargo-inflight", &mut script);
    shell::stdout(script)
}
