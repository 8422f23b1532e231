//! What `--fix` writes. Each program in `fixes` must become its `.fixed` twin, and each wait for the device that is
//! taken out of a program in `waits` must be made up for.

use std::{fs, path::Path};

use inflight_analysis::{Input, Uncompiled, propose_fixes};
use inflight_report::Finding;

fn programs(folder: &str) -> Vec<(String, String)> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "rs"));
    paths.map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap())).collect()
}

fn lint(text: &str) -> Vec<Finding> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lib.rs");
    fs::write(&path, text).unwrap();
    let input = Input { paths: vec![path], ..Input::default() };
    let mut output = inflight_analysis::check(&input);
    propose_fixes(&input, &mut output.findings, &mut Uncompiled(usize::MAX));
    assert!(output.unmodelled.entries().all(|gap| !gap.is_unchecked), "{:?}", output.unmodelled);
    output.findings
}

fn fixed(text: &str, findings: &[Finding]) -> String {
    let mut edits = Vec::new();
    for edit in findings.iter().flat_map(|finding| &finding.fix).flat_map(|fix| &fix.edits) {
        edits.extend(Some(edit).filter(|edit| !edits.contains(edit)));
    }
    edits.sort_by_key(|edit| (edit.start, edit.end));
    let mut text = text.to_owned();
    edits.iter().rev().for_each(|edit| text.replace_range(edit.start..edit.end, &edit.text));
    text
}

#[test]
fn a_deleted_wait_for_the_device_is_made_up_for() {
    let (mut wrong, mut tried) = (Vec::new(), 0);
    for (name, text) in programs("waits") {
        for (index, line) in text.lines().enumerate().filter(|(_, line)| line.contains("//~ needed")) {
            let mut lines: Vec<_> = text.lines().collect();
            lines[index] = if line.contains(';') { "" } else { "Ok(())" };
            let racy = lines.join("\n");
            let findings = lint(&racy);
            // A wait for a request is never added.
            let is_request = line.contains("MPI_Wait") || line.contains(".finish(");
            if findings.is_empty() || lint(&fixed(&racy, &findings)).is_empty() == is_request {
                wrong.push(format!("{name}:{}", index + 1));
            }
            tried += 1;
        }
    }
    assert!(wrong.is_empty() && tried > 25, "{wrong:#?} of {tried}");
}

#[test]
fn fixes_match_their_twins_however_the_file_is_saved() {
    let savings: [fn(&str) -> String; 3] = [
        str::to_owned,
        |text| format!("\u{feff}// größer\r\n{}", text.replace('\n', "\r\n")),
        |text| format!("#!/usr/bin/env cargo\n{}", text.replace("    ", "\t")),
    ];
    for (name, text) in programs("fixes") {
        let twin = fs::read_to_string(Path::new(&name).with_extension("fixed")).unwrap();
        for save in savings {
            let result = fixed(&save(&text), &lint(&save(&text)));
            assert!(result == save(&twin), "{name} became:\n{result}");
        }
        assert_eq!(lint(&twin).len(), twin.matches("// Not fixed").count(), "in the twin of {name}");
    }
}

#[test]
fn findings_that_are_not_asked_for_use_up_no_trials() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lib.rs");
    fs::write(&path, include_str!("../../fixes/waits.rs")).unwrap();
    let input = Input { paths: vec![path], ..Input::default() };
    let mut findings = inflight_analysis::check(&input).findings;
    let last = findings.len() - 1;
    propose_fixes(&input, &mut findings[last..], &mut Uncompiled(1));
    assert!(last > 1 && findings[last].fix.is_some(), "{findings:#?}");
}
