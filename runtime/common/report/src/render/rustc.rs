//! Cargo's `compiler-message` lines around rustc-shaped diagnostics, which editors read.

use std::{ops::Range, path::Path};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Style, headline, human, incomplete, notes};
use crate::{
    Finding, Fix, Level, Location, Position, Report, Role,
    source::{SourceCache, SourceFile},
    text::{printable, relative},
};

/// The cargo target that a message belongs to.
#[derive(Clone, Debug, Serialize)]
pub struct Target {
    pub package_id: String,
    pub manifest_path: String,
    /// As `cargo metadata` prints it.
    pub target: Value,
}

impl Target {
    /// Stands in for the target of a file that is checked without cargo.
    pub fn loose(file: &Path) -> Self {
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let target = json!({
            "kind": ["bin"],
            "crate_types": ["bin"],
            "name": name,
            "src_path": file.to_string_lossy(),
            "edition": "2024",
        });
        Self { package_id: name.into_owned(), manifest_path: String::new(), target }
    }
}

/// One line for each finding, gap and failure. `target_of` names the target that a file belongs to.
pub fn compiler_messages(report: &Report, style: &Style, target_of: impl Fn(&Path) -> Target) -> String {
    let mut sources = SourceCache::new(&style.root);
    let mut lines = String::new();
    let mut add = |file: Option<&Path>, message: Value| {
        let mut line = json!(target_of(file.unwrap_or(&style.root)));
        (line["reason"], line["message"]) = ("compiler-message".into(), message);
        lines += &format!("{line}\n");
    };
    for finding in &report.findings {
        add(finding.locations.first().map(|place| &*place.file), diagnostic(finding, style, &mut sources));
    }
    for gap in report.unmodelled.not_understood() {
        let span = gap.place.and_then(|place| span_at(place, &style.root, &mut sources));
        add(gap.place.map(|place| &*place.file), remark(report.unmodelled_level(), &gap.describe(&style.root), span));
    }
    for cause in &report.failures {
        add(None, remark(Level::Deny, &incomplete(cause), None));
    }
    lines
}

/// A diagnostic that belongs to no rule.
fn remark(level: Level, message: &str, span: Option<Value>) -> Value {
    let mut remark = child(level.severity(), message, span.into_iter().collect());
    remark["$message_type"] = "diagnostic".into();
    remark["rendered"] = format!("{}: {}\n", level.severity(), printable(message)).into();
    remark
}

fn span_at(place: &Position, root: &Path, sources: &mut SourceCache) -> Option<Value> {
    let Position { file, line, column } = place.clone();
    let source = sources.get(&file)?;
    let bytes = source.span(&Location { file, line, column, end: None, label: String::new(), role: Role::Primary })?;
    Some(span(&relative(&place.file, root), &source, bytes))
}

fn diagnostic(finding: &Finding, style: &Style, sources: &mut SourceCache) -> Value {
    let mut spans = Vec::new();
    for (index, place) in finding.locations.iter().enumerate() {
        let Some(file) = sources.get(&place.file) else { continue };
        let Some(bytes) = file.span(place) else { continue };
        let mut span = span(&relative(&place.file, &style.root), &file, bytes);
        (span["is_primary"], span["label"]) = ((index == 0).into(), place.label.as_str().into());
        spans.push(span);
    }
    let mut children: Vec<Value> = notes(finding).iter().map(|note| child("note", note, Vec::new())).collect();
    children.push(child("help", &finding.help, Vec::new()));
    children.extend(finding.fix.as_ref().map(|fix| suggestion(fix, &style.root, sources)));
    json!({
        "$message_type": "diagnostic",
        "message": headline(finding),
        "code": { "code": format!("inflight::{}", finding.rule), "explanation": null },
        "level": finding.level.severity(),
        "spans": spans,
        "children": children,
        "rendered": human::finding(finding, style, sources),
    })
}

fn suggestion(fix: &Fix, root: &Path, sources: &mut SourceCache) -> Value {
    let spans = fix.edits.iter().filter_map(|edit| {
        let mut span = span(&relative(&edit.file, root), &*sources.get(&edit.file)?, edit.start..edit.end);
        span["suggested_replacement"] = edit.text.as_str().into();
        // A wait can cost overlap, so no tool should add one unasked.
        span["suggestion_applicability"] = "MaybeIncorrect".into();
        Some(span)
    });
    child("help", &fix.title, spans.collect())
}

fn child(level: &str, message: &str, spans: Vec<Value>) -> Value {
    json!({ "message": message, "code": null, "level": level, "spans": spans, "children": [], "rendered": null })
}

fn span(name: &str, file: &SourceFile, bytes: Range<usize>) -> Value {
    let ((line_start, column_start), (line_end, column_end)) = (file.position(bytes.start), file.position(bytes.end));
    let line = |number: u32| {
        let text = file.line(number).unwrap_or_default();
        json!({
            "text": text,
            "highlight_start": if number == line_start { column_start } else { 1 },
            "highlight_end": if number == line_end { column_end as usize } else { text.chars().count() + 1 },
        })
    };
    json!({
        "file_name": name,
        "byte_start": bytes.start,
        "byte_end": bytes.end,
        "line_start": line_start,
        "line_end": line_end,
        "column_start": column_start,
        "column_end": column_end,
        "is_primary": true,
        "text": (line_start..=line_end).map(line).collect::<Vec<_>>(),
        "label": null,
        "suggested_replacement": null,
        "suggestion_applicability": null,
        "expansion": null,
    })
}
