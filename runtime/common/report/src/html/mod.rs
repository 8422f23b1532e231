//! A report as one page that needs no other file and runs no script.
//!
//! Whatever comes from a program or its source reaches the page through [`Text`] or [`Prose`] alone.

mod diagram;
mod excerpts;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::{
    fmt::{self, Display, Write},
    path::Path,
};

use self::{diagram::Diagram, excerpts::Excerpts};
use crate::{
    Device, Finding, Level, Report, Source, Verdict, catalogue,
    render::{notes, position},
    source::SourceCache,
    text::{counted, printable},
};

const HEAD: &str = concat!(
    r#"<!doctype html><html lang="en"><head><meta charset="utf-8">"#,
    r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#,
    r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#,
    "<title>inflight report</title><style>\n",
    include_str!("page.css"),
    "</style></head><body><main>\n",
);

/// The page. Source is read from disk, and paths are shown relative to `root`.
///
/// `failures` says what went wrong with the runs, so that the page does not call a broken run clean.
pub fn page(report: &Report, failures: &[String], root: &Path) -> String {
    let mut page = Page { out: String::from(HEAD), root, sources: SourceCache::new(root) };
    page.write(report, failures).expect("writing to a string cannot fail");
    page.out + "</main></body></html>\n"
}

struct Page<'a> {
    out: String,
    root: &'a Path,
    sources: SourceCache,
}

impl Page<'_> {
    fn write(&mut self, report: &Report, failures: &[String]) -> fmt::Result {
        let device = match report.device {
            Some(Device::Gpu) => "run on a GPU",
            Some(Device::Sim) => "run on the simulator",
            None => "from the source alone",
        };
        let total = counted(report.findings.len(), "finding");
        let checked = report.checked.describe().map(|checked| format!("; {checked}")).unwrap_or_default();
        writeln!(self.out, "<header><h1>cargo inflight</h1><p>{total}, {device}{checked}</p></header>")?;
        self.list("failed", "The check is incomplete", failures.iter().cloned())?;
        if report.findings.len() > 1 {
            self.summary(&report.findings)?;
        } else if report.findings.is_empty() && failures.is_empty() {
            writeln!(self.out, r#"<p class="clean">No race was found.</p>"#)?;
        }
        for (index, finding) in report.findings.iter().enumerate() {
            self.finding(index + 1, finding)?;
        }
        let root = self.root;
        self.list("unmodelled", "Not understood", report.unmodelled.not_understood().map(|gap| gap.describe(root)))
    }

    /// A section that is left out if it has no item.
    fn list(&mut self, class: &str, title: &str, items: impl Iterator<Item = String>) -> fmt::Result {
        let items: String = items.map(|item| format!("<li>{}</li>", Prose(&item))).collect();
        if items.is_empty() {
            return Ok(());
        }
        writeln!(self.out, r#"<section class="{class}"><h2>{title}</h2><ul>{items}</ul></section>"#)
    }

    fn summary(&mut self, findings: &[Finding]) -> fmt::Result {
        writeln!(self.out, r#"<table class="summary"><tr><th>Rule<th>Finding<th>Verdict</tr>"#)?;
        for (index, finding) in findings.iter().enumerate() {
            let place = finding.locations.first().map(|place| position(place, self.root)).unwrap_or_default();
            let link = format!(r##"<a href="#finding-{}">{}</a>"##, index + 1, finding.rule);
            writeln!(
                self.out,
                "<tr><td>{} {link}<td>{}<br><code class=place>{}</code><td>{}</tr>",
                level(finding),
                Prose(&finding.message),
                Text(&place),
                verdicts(finding)
            )?;
        }
        writeln!(self.out, "</table>")
    }

    fn finding(&mut self, number: usize, finding: &Finding) -> fmt::Result {
        let (rule, meaning) = (finding.rule, Text(catalogue::summary(finding.rule)));
        writeln!(self.out, r#"<article id="finding-{number}"><div class="tags">{}"#, level(finding))?;
        writeln!(
            self.out,
            r#"<code title="{meaning}">{rule}</code><span class="verdicts">{}</span></div>"#,
            verdicts(finding)
        )?;
        writeln!(self.out, "<h2>{}</h2>", Prose(&finding.message))?;

        let timeline = finding.observed.as_ref().and_then(|observed| observed.timeline.as_ref());
        let excerpts = Excerpts::new(number, finding, timeline, self.root, &mut self.sources);
        if let Some(diagram) = timeline.and_then(Diagram::new) {
            diagram.write(&mut self.out, &excerpts)?;
        }
        let ways: Vec<String> = finding.help.lines().map(|way| Prose(way).to_string()).collect();
        if !ways.is_empty() {
            writeln!(self.out, r#"<p class="help"><b>Fix</b> {}</p>"#, ways.join("<br>"))?;
        }
        let notes: String = notes(finding).iter().map(|note| format!("<li>{}</li>", Prose(note))).collect();
        writeln!(self.out, r#"<ul class="notes">{notes}</ul>"#)?;
        excerpts.write(&mut self.out)?;
        writeln!(self.out, "</article>")
    }
}

fn level(finding: &Finding) -> &'static str {
    match finding.level {
        Level::Deny => r#"<span class="tag bad">error</span>"#,
        Level::Warn | Level::Allow => r#"<span class="tag warn">warning</span>"#,
    }
}

/// A tag for each rank count, or else one for the whole finding.
fn verdicts(finding: &Finding) -> String {
    let tag = |verdict: Verdict, suffix: String| {
        let class = if matches!(verdict, Verdict::Confirmed | Verdict::RuntimeOnly) { "bad" } else { "quiet" };
        format!(r#"<span class="tag outline {class}">{}{suffix}</span>"#, verdict.words())
    };
    match finding.verdict {
        Some(verdict) if finding.runs.is_empty() => tag(verdict, String::new()),
        Some(_) => finding.runs.iter().map(|run| tag(run.verdict, format!(" at {}", counted(run.n, "rank")))).collect(),
        None if finding.source == Source::Static => r#"<span class="tag outline quiet">predicted</span>"#.to_owned(),
        None => r#"<span class="tag outline bad">seen in a run</span>"#.to_owned(),
    }
}

/// Text that is safe in an element and in a quoted attribute.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(self.0).chars().try_for_each(|character| match character {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            '\'' => f.write_str("&#39;"),
            other => f.write_char(other),
        })
    }
}

/// A message, in which backticks enclose code.
struct Prose<'a>(&'a str);

impl Display for Prose<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        while let Some((words, tail)) = rest.split_once('`')
            && let Some((code, tail)) = tail.split_once('`')
        {
            write!(f, "{}<code>{}</code>", Text(words), Text(code))?;
            rest = tail;
        }
        Text(rest).fmt(f)
    }
}
