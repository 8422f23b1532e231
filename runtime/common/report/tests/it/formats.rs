//! Each output format against a stored sample. `BLESS=1` writes the samples anew.

use std::{env, fs, path::Path};

use inflight_report::{
    Device, Edit, Finding, Fix, Observed, Report, RunVerdict, Source, Verdict,
    render::{self, Style, Target},
};
use serde_json::Value;

use crate::{PROGRAM, project, race, report_of};

/// A report with every field in use.
fn full(root: &Path) -> Report {
    let at = PROGRAM.find("    exchange").unwrap();
    let edit = Edit { file: root.join("src/main.rs"), start: at, end: at, text: "    stream.synchronize()?;\n".into() };
    let runs = [(4, Verdict::NotReproduced), (9, Verdict::Confirmed)].map(|(n, verdict)| RunVerdict { n, verdict });
    let mut report = report_of(Finding {
        source: Source::Both,
        verdict: Some(Verdict::Confirmed),
        ranks: vec![0, 1, 2, 8],
        runs: runs.into(),
        buffer: Some("face".into()),
        notes: vec!["nothing waits for `stream`".into()],
        observed: Some(Observed {
            count: 12,
            rank_counts: vec![9],
            streams: vec!["stream 1".into()],
            bytes: (0, 1024),
            still_running: Some(true),
            ..Observed::default()
        }),
        fix: Some(Fix { title: "wait for `stream`".into(), edits: vec![edit] }),
        ..race(root)
    });
    report.device = Some(Device::Gpu);
    report.unmodelled.add(root.join("src/old.rs").to_string_lossy(), "it is not UTF-8");
    report
}

/// The report in every format, by the name of its sample.
fn rendered(report: &Report, root: &Path) -> [(&'static str, String); 6] {
    let style = Style::plain(root);
    [
        ("human.txt", render::human(report, &style)),
        ("short.txt", render::short(report, &style)),
        ("report-1.json", render::json(report, root)),
        ("github.txt", render::github(report, root)),
        ("editor.jsonl", render::compiler_messages(report, &style, |_| Target::loose("src/main.rs".as_ref()))),
        ("result.sarif.json", {
            let sarif: Value = serde_json::from_str(&render::sarif(report, root)).unwrap();
            format!("{:#}\n", sarif["runs"][0]["results"][0])
        }),
    ]
}

#[test]
fn each_format_matches_its_sample() {
    let dir = project(PROGRAM);
    for (name, text) in rendered(&full(dir.path()), dir.path()) {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name);
        if env::var_os("BLESS").is_some() {
            fs::write(&sample, &text).unwrap();
        }
        assert_eq!(text, fs::read_to_string(sample).unwrap(), "{name}");
    }
}

#[test]
fn a_report_of_version_1_is_read_back_whole() {
    let dir = project(PROGRAM);
    let stored: Report = serde_json::from_str(include_str!("../samples/report-1.json")).unwrap();
    assert_eq!(stored, full(dir.path()).relative_to(dir.path()));
}

#[test]
fn a_sarif_result_points_at_its_rule() {
    let dir = project(PROGRAM);
    let sarif: Value = serde_json::from_str(&render::sarif(&full(dir.path()), dir.path())).unwrap();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    assert_eq!(sarif["version"], "2.1.0");
    assert_eq!(run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"], result["ruleId"]);
}

#[test]
fn source_text_and_names_cannot_steer_a_terminal_or_a_workflow() {
    let dir = project(&PROGRAM.replace("peer.send(face);", "peer.send(face); // \x1b[2J\u{202e}"));
    let mut finding = race(dir.path());
    finding.message = "kernel `k\x1b[31m\n::add-mask::x`".into();
    finding.locations[0].label = "\r\n::stop-commands::x".into();
    for (name, text) in rendered(&report_of(finding), dir.path()) {
        assert!(!text.contains(['\x1b', '\r']), "{name}: {text}");
        let commands = text.lines().filter(|line| line.trim_start().starts_with("::")).count();
        assert_eq!(commands, usize::from(name == "github.txt"), "{name}: {text}");
    }
}

#[test]
fn a_place_whose_file_is_gone_is_still_named() {
    let dir = project(PROGRAM);
    let report = report_of(race(dir.path()));
    fs::remove_file(dir.path().join("src/main.rs")).unwrap();
    let text = render::human(&report, &Style::plain(dir.path()));
    assert!(text.contains("src/main.rs:7:5: Primary") && text.contains("src/main.rs:2:12: Other"), "{text}");
}

#[test]
fn the_reports_of_two_ranks_merge_into_one_finding() {
    let dir = project(PROGRAM);
    let (mut ours, mut theirs) = (full(dir.path()), full(dir.path()));
    theirs.findings[0].ranks = vec![3];
    ours.merge(theirs);
    let [finding] = &ours.findings[..] else { panic!("{:?}", ours.findings) };
    assert_eq!((&finding.ranks[..], finding.observed.as_ref().unwrap().count), (&[0, 1, 2, 3, 8][..], 24));
}

#[test]
fn every_format_tells_a_failure_and_a_place_that_was_not_understood() {
    let dir = project(PROGRAM);
    let mut report = Report { failures: vec!["rank 1 left no log".into()], ..Report::default() };
    report.unmodelled.add_at(&race(dir.path()).locations[0], "`peer` has no known type");
    let (root, style) = (dir.path(), Style::plain(dir.path()));
    let gap = "src/main.rs:7:5 is not understood: `peer` has no known type";
    assert_eq!(render::short(&report, &style), format!("warning: {gap}\n"));
    assert_eq!(
        render::github(&report, root),
        format!(
            "::warning file=src/main.rs,line=7,col=5,title=inflight::{gap}\n\
             ::error title=inflight::the check is incomplete: rank 1 left no log\n"
        )
    );

    let sarif: Value = serde_json::from_str(&render::sarif(&report, root)).unwrap();
    let invocation = &sarif["runs"][0]["invocations"][0];
    assert_eq!(invocation["executionSuccessful"], false);
    assert_eq!(
        invocation["toolExecutionNotifications"][1]["locations"][0]["physicalLocation"]["region"]["startLine"],
        7
    );

    let editor = render::compiler_messages(&report, &style, Target::loose);
    let messages: Vec<Value> = editor.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        (&messages[0]["message"]["spans"][0]["line_start"], &messages[1]["message"]["level"]),
        (&7.into(), &"error".into())
    );

    let stored: Report = serde_json::from_str(&render::json(&report, root)).unwrap();
    assert_eq!(stored.unmodelled.entries().map(|gap| gap.describe(root)).collect::<Vec<_>>(), [gap]);
}
