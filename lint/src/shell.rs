//! The terminal: progress and messages on stderr, results on stdout, and whether to use colour.

use std::{
    env,
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use anyhow::{Context, Result};
use inflight_report::text::printable;

use crate::args::{Color, Common};

#[derive(Clone, Copy, Debug)]
pub struct Shell {
    pub color: bool,
    pub quiet: bool,
    pub verbose: u8,
}

impl Shell {
    pub fn new(flags: &Common) -> Self {
        Self { color: uses_color(flags.color), quiet: flags.quiet, verbose: flags.verbose }
    }

    pub fn without_flags() -> Self {
        Self { color: uses_color(None), quiet: false, verbose: 0 }
    }

    /// A line of progress, laid out as cargo's are.
    pub fn status(&self, verb: &str, message: impl Display) {
        if !self.quiet {
            self.line(&format!("{verb:>12}"), GREEN, message);
        }
    }

    pub fn note(&self, message: impl Display) {
        if !self.quiet {
            self.line("note:", CYAN, message);
        }
    }

    pub fn warn(&self, message: impl Display) {
        self.line("warning:", YELLOW, message);
    }

    pub fn error(&self, message: impl Display) {
        self.line("error:", RED, message);
    }

    fn line(&self, lead: &str, color: u8, message: impl Display) {
        let lead = if self.color { format!("\x1b[1;{color}m{lead}\x1b[0m") } else { lead.to_owned() };
        // A message may hold a path, whose text must not start a line: a CI service would take it for a command.
        let message = message.to_string();
        stderr(&format!("{lead} {}\n", message.lines().map(printable).collect::<Vec<_>>().join("\n  | ")));
    }
}

const RED: u8 = 31;
const GREEN: u8 = 32;
const YELLOW: u8 = 33;
const CYAN: u8 = 36;

/// Writes the text whole, since ranks may share the terminal. A failure has nowhere to be told.
pub fn stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// A reader that has left, such as `head`, is no error.
pub fn stdout(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

fn uses_color(flag: Option<Color>) -> bool {
    let variable = |name| env::var(name).unwrap_or_default();
    match (flag, variable("CARGO_TERM_COLOR").as_str()) {
        (Some(Color::Always), _) | (None, "always") => true,
        (Some(Color::Never), _) | (None, "never") => false,
        _ => variable("NO_COLOR").is_empty() && variable("TERM") != "dumb" && io::stderr().is_terminal(),
    }
}
