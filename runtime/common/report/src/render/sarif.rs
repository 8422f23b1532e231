//! SARIF 2.1.0, for code scanning services.

use std::path::Path;

use serde_json::{Value, json};

use super::{headline, incomplete, notes, pretty};
use crate::{Finding, Level, Location, Report, Rule, catalogue, text::relative};

/// One SARIF run, with paths relative to `repository`.
pub fn sarif(report: &Report, repository: &Path) -> String {
    let gaps = report.unmodelled.not_understood().map(|gap| {
        let place = gap.place.map(|place| {
            let region = json!({ "startLine": place.line, "startColumn": place.column });
            json!({ "physicalLocation": physical(&place.file, region, repository) })
        });
        let (level, text) = (report.unmodelled_level().severity(), gap.describe(repository));
        json!({ "level": level, "message": message(&text), "locations": place.as_slice() })
    });
    let failures =
        report.failures.iter().map(|cause| json!({ "level": "error", "message": message(&incomplete(cause)) }));
    pretty(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "cargo-inflight",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Rule::ALL.map(descriptor),
            } },
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": report.failures.is_empty(),
                "toolExecutionNotifications": failures.chain(gaps).collect::<Vec<_>>(),
                "properties": { "checked": report.checked },
            }],
            "results": report.findings.iter().map(|finding| result(finding, repository)).collect::<Vec<_>>(),
        }],
    }))
}

fn descriptor(rule: Rule) -> Value {
    let (summary, level) = (catalogue::summary(rule), Level::default_for(rule));
    json!({
        "id": rule.name(),
        "shortDescription": { "text": summary },
        "help": { "text": summary, "markdown": catalogue::page(rule) },
        "defaultConfiguration": { "enabled": level != Level::Allow, "level": level.severity() },
    })
}

fn result(finding: &Finding, repository: &Path) -> Value {
    let places: Vec<Value> =
        finding.locations.iter().enumerate().map(|(id, place)| location(id, place, repository)).collect();
    let (primary, related) = places.split_at(places.len().min(1));
    let lines: Vec<String> =
        [headline(finding)].into_iter().chain(notes(finding)).chain([finding.help.clone()]).collect();
    json!({
        "ruleId": finding.rule.name(),
        "ruleIndex": Rule::ALL.iter().position(|&rule| rule == finding.rule),
        "level": finding.level.severity(),
        "message": message(&lines.join("\n")),
        "locations": primary,
        "relatedLocations": related,
        "properties": { "source": finding.source, "verdict": finding.verdict, "ranks": finding.ranks },
    })
}

fn location(id: usize, place: &Location, repository: &Path) -> Value {
    let mut region = json!({ "startLine": place.line, "startColumn": place.column });
    if let Some((line, column)) = place.end {
        (region["endLine"], region["endColumn"]) = (line.into(), column.into());
    }
    json!({
        "id": id,
        "physicalLocation": physical(&place.file, region, repository),
        "message": message(&place.label),
    })
}

fn physical(file: &Path, region: Value, repository: &Path) -> Value {
    json!({ "artifactLocation": { "uri": uri(file, repository) }, "region": region })
}

/// A viewer turns `[text](target)` into a link, and `a[i](x)` is ordinary code.
fn message(text: &str) -> Value {
    json!({ "text": if text.contains("](") { text.replace('[', "\\[").replace(']', "\\]") } else { text.to_owned() } })
}

fn uri(file: &Path, repository: &Path) -> String {
    let path = relative(file, repository);
    let escape = |byte: u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let escaped: String = path.bytes().map(escape).collect();
    if Path::new(&path).is_absolute() { format!("file:///{}", escaped.trim_start_matches('/')) } else { escaped }
}
