//! The flags of every command that gives findings: levels and output.

use std::{ops::RangeInclusive, path::PathBuf};

use clap::{ArgAction, Args, ValueEnum};

use super::{
    levels::{LEVELS, Levels},
    runtime::MOST_RANKS,
};
use crate::policy::Exclude;

const OUTPUT: &str = "Output";

#[derive(Clone, Debug, Args)]
pub struct Common {
    #[command(flatten)]
    pub levels: Levels,
    /// Leave out the findings in files that match, or that lie in a folder that does
    #[arg(long, value_name = "GLOB", value_parser = exclude, help_heading = LEVELS)]
    pub exclude_path: Vec<Exclude>,
    /// Accept that these ranks left no log, as in `0,4-7`
    #[arg(long, value_name = "RANKS", value_delimiter = ',', value_parser = ranks, help_heading = LEVELS)]
    pub exclude_ranks: Vec<RangeInclusive<u32>>,
    /// Leave out the findings that this file accepts
    #[arg(long, value_name = "FILE", help_heading = LEVELS)]
    pub baseline: Option<PathBuf>,
    /// Accept all present findings, by writing them to this file
    #[arg(long, value_name = "FILE", conflicts_with = "baseline", help_heading = LEVELS)]
    pub write_baseline: Option<PathBuf>,

    /// How to print findings; `human` and `short` go to stderr, the others to stdout [default: human]
    #[arg(long, help_heading = OUTPUT)]
    pub format: Option<Format>,
    /// As in cargo; `json` prints the messages that editors read
    #[arg(long, value_name = "FORMAT", conflicts_with = "format", help_heading = OUTPUT)]
    message_format: Option<MessageFormat>,
    /// Also write the JSON report, whatever the format and the exit code
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub report: Option<PathBuf>,
    /// Also write the report as one web page, with a timeline of each race
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub html: Option<PathBuf>,
    /// When to use colour
    #[arg(long, value_name = "WHEN", help_heading = OUTPUT)]
    pub color: Option<Color>,
    /// Print findings and errors, but no progress
    #[arg(short, long, help_heading = OUTPUT)]
    pub quiet: bool,
    /// List each place that was not understood, and make cargo say more
    #[arg(short, long, action = ArgAction::Count, conflicts_with = "quiet", help_heading = OUTPUT)]
    pub verbose: u8,
}

impl Common {
    /// `None` for the messages that editors read.
    pub fn chosen_format(&self) -> Option<Format> {
        match self.message_format {
            None | Some(MessageFormat::Human) => Some(self.format.unwrap_or(Format::Human)),
            Some(MessageFormat::Short) => Some(Format::Short),
            Some(MessageFormat::Json | MessageFormat::JsonDiagnosticRenderedAnsi) => None,
        }
    }

    pub fn prints_editor_messages(&self) -> bool {
        self.chosen_format().is_none()
    }

    /// Whether the text inside those messages has colour.
    pub fn colors_editor_messages(&self) -> bool {
        self.message_format == Some(MessageFormat::JsonDiagnosticRenderedAnsi)
    }

    /// Whether stdout is one document, which a program's output would spoil.
    pub fn prints_document(&self) -> bool {
        matches!(self.format, Some(Format::Json | Format::Sarif))
    }
}

fn ranks(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let rank = |text: &str| text.trim().parse().ok().filter(|&rank| rank < MOST_RANKS);
    let ranks = rank(first).zip(rank(last)).map(|(first, last)| first..=last);
    ranks.filter(|ranks| !ranks.is_empty()).ok_or("expected a rank or a range of ranks, such as `4-7`")
}

fn exclude(pattern: &str) -> Result<Exclude, String> {
    Exclude::new(".".as_ref(), pattern).map_err(|error| format!("{error:#}"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Human,
    Short,
    Json,
    Sarif,
    Github,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum MessageFormat {
    Human,
    Short,
    #[value(alias = "json-diagnostic-short")]
    Json,
    JsonDiagnosticRenderedAnsi,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Color {
    Auto,
    Always,
    Never,
}
