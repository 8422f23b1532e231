//! The formats for people: annotated source through miette, or one line a finding.

use std::fmt::{self, Write};

use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, Severity, SourceCode};

use super::{Style, headline, notes, position, snippets::Snippets, verdicts};
use crate::{Finding, Level, Location, Report, Role, source::SourceCache, text::printable};

/// Callers further out than this are listed without their source.
const CALLERS_WITH_SOURCE: usize = 2;
/// So are the further places beyond this many, such as the other races with the same cause.
const RELATED_WITH_SOURCE: usize = 6;

/// Each finding with its source lines, notes and help, then what was not understood.
pub fn human(report: &Report, style: &Style) -> String {
    let mut sources = SourceCache::new(&style.root);
    let findings: String = report.findings.iter().map(|one| finding(one, style, &mut sources) + "\n").collect();
    findings + &unmodelled(report, style)
}

/// `file:line:column: error[rule]: message` for each finding.
pub fn short(report: &Report, style: &Style) -> String {
    let line = |finding: &Finding| {
        let place = finding.locations.first().map(|place| position(place, &style.root) + ": ").unwrap_or_default();
        let title = paint(style, color_of(finding.level), &title(finding));
        format!("{place}{title}: {}\n", printable(&headline(finding)))
    };
    report.findings.iter().map(line).collect::<String>() + &unmodelled(report, style)
}

/// A line for each place or call that was not understood.
pub fn unmodelled(report: &Report, style: &Style) -> String {
    let level = report.unmodelled_level();
    let lead = paint(style, color_of(level), level.severity());
    report
        .unmodelled
        .not_understood()
        .map(|gap| format!("{lead}: {}\n", printable(&gap.describe(&style.root))))
        .collect()
}

pub(super) fn finding(finding: &Finding, style: &Style, sources: &mut SourceCache) -> String {
    let mut shown = Shown { finding, snippets: Snippets::default() };
    let mut listed = Vec::new();
    for (place, with_source) in places(finding) {
        let file = sources.get(&place.file).filter(|_| with_source);
        if !file.is_some_and(|file| shown.snippets.mark(&file, place, &style.root)) {
            listed.push(place);
        }
    }

    let theme = if style.color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_links(false);
    let mut text = String::new();
    // Writing to a string fails only if a span cannot be read, and then the rest is still worth showing.
    let _ = handler.render_report(&mut text, &shown);
    let mut add = |kind: &str, line: &str| {
        let _ = writeln!(text, "  {} {}", paint(style, CYAN, kind), printable(line));
    };
    for place in listed {
        add("  at:", format!("{}: {}", position(place, &style.root), place.label).trim_end_matches([':', ' ']));
    }
    notes(finding).iter().for_each(|note| add("note:", note));
    finding.help.lines().for_each(|help| add("help:", help));
    text
}

/// The places worth showing, and whether each gets its source. A call site that both chains share is shown once.
fn places(finding: &Finding) -> Vec<(&Location, bool)> {
    let same = |a: &Location, b: &Location| (&a.file, a.line, a.column) == (&b.file, b.line, b.column);
    let (primary, other) = (finding.primary_chain(), finding.other_chain());
    let mut places = Vec::new();
    for (depth, &place) in primary.iter().enumerate() {
        let is_shared = depth > 0 && other.iter().skip(1).any(|caller| same(caller, place));
        places.push((place, depth <= CALLERS_WITH_SOURCE && !is_shared));
    }
    for (depth, &place) in other.iter().enumerate() {
        if depth == 0 || !primary.iter().skip(1).any(|caller| same(caller, place)) {
            places.push((place, depth <= CALLERS_WITH_SOURCE));
        }
    }
    let related = finding.locations.iter().filter(|place| place.role >= Role::Related).enumerate();
    places.extend(related.map(|(at, place)| (place, at < RELATED_WITH_SOURCE || place.role == Role::Peer)));
    places
}

fn title(finding: &Finding) -> String {
    format!("{}[{}]", finding.level.severity(), finding.rule)
}

const CYAN: u8 = 36;

fn color_of(level: Level) -> u8 {
    match level {
        Level::Deny => 31,
        Level::Warn => 33,
        Level::Allow => CYAN,
    }
}

fn paint(style: &Style, color: u8, text: &str) -> String {
    if style.color { format!("\x1b[1;{color}m{text}\x1b[0m") } else { text.to_owned() }
}

/// A finding as miette sees it.
#[derive(Debug)]
struct Shown<'a> {
    finding: &'a Finding,
    snippets: Snippets,
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.finding.message))
    }
}

impl std::error::Error for Shown<'_> {}

impl Diagnostic for Shown<'_> {
    fn code(&self) -> Option<Box<dyn fmt::Display + '_>> {
        let verdicts = verdicts(self.finding).map(|verdicts| format!(": {verdicts}")).unwrap_or_default();
        Some(Box::new(title(self.finding) + &verdicts))
    }

    fn severity(&self) -> Option<Severity> {
        Some(if self.finding.level == Level::Deny { Severity::Error } else { Severity::Warning })
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.snippets)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.snippets.labels()))
    }
}
