//! Logs that are cut off, damaged or of another release. `FUZZ_ROUNDS` sets the length of a longer search.

use std::fs;

use inflight_launch::{Error, Logs, Merged, Sources};
use inflight_report::{
    html,
    render::{self, Style},
};
use serde_json::Value;

use crate::logs::lines;

/// What the first release wrote for a program with one race, less the chains that the race does not name.
const VERSION_1: &str = include_str!("../samples/version-1.inflight.jsonl");

fn read(bytes: impl AsRef<[u8]>) -> Result<Merged, Error> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("0.inflight.jsonl"), bytes).unwrap();
    Ok(Logs::read(dir.path())?.merge(&Sources::built_in("/app")))
}

fn race_lines(merged: &Merged) -> Vec<Vec<u32>> {
    lines(merged).into_iter().map(|lines| lines[..2].to_vec()).collect()
}

#[test]
fn a_log_of_version_1_is_read() {
    let merged = read(VERSION_1).unwrap();
    assert_eq!(race_lines(&merged), [[35, 27]]);
    assert_eq!((merged.warnings, merged.failures, merged.faults), (vec![], vec![], vec![]));
    assert_eq!(merged.report.checked.describe().unwrap(), "checked 1 rank");
}

#[test]
fn a_log_that_went_through_windows_is_read() {
    let merged = read(format!("\u{feff}{}\r\n", VERSION_1.replace('\n', "\r\n"))).unwrap();
    assert_eq!((race_lines(&merged), merged.faults), (vec![vec![35, 27]], vec![]));
}

#[test]
fn a_later_release_may_add_records_and_fields_but_not_change_the_version() {
    let later = VERSION_1.replace("{\"record\":\"end\"", "{\"record\":\"new\",\"x\":1}\n{\"record\":\"end\",\"y\":2");
    assert_eq!(read(later).unwrap().faults, [""; 0]);
    let error = read(VERSION_1.replace("\"version\":1", "\"version\":2")).unwrap_err();
    assert!(matches!(error, Error::LogVersion(_, 2)), "{error}");
}

#[test]
fn a_cut_off_log_is_read_up_to_the_cut() {
    let race = VERSION_1.find("{\"record\":\"race\"").unwrap();
    let race_end = race + VERSION_1[race..].find('\n').unwrap();
    for (cut, findings) in [(race + 20, 0), (race_end + 5, 1)] {
        let merged = read(&VERSION_1[..cut]).unwrap();
        assert_eq!(merged.report.findings.len(), findings);
        assert!(merged.faults[0].contains("is cut off in line"), "{:?}", merged.faults);
        assert_eq!(merged.failures.len(), 1);
    }
    assert!(read("").unwrap_err().to_string().contains("cut off or damaged in its first line"));
}

/// Puts an extreme of the same type in place of some values.
fn distort(value: &mut Value, random: &mut fastrand::Rng) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|value| distort(value, random)),
        Value::Array(items) if random.u8(..30) == 0 => items.clear(),
        Value::Array(items) => items.iter_mut().for_each(|value| distort(value, random)),
        _ if random.u8(..25) > 0 => {}
        Value::Number(_) => *value = random.choice([0, 1, 2, u32::MAX.into(), u64::MAX]).unwrap().into(),
        Value::String(_) => {
            *value = random.choice(["", "/", "..", "/dev/zero", "面\0\n", "free", "out_of_bounds"]).into()
        }
        _ => {}
    }
}

#[test]
fn any_log_gives_a_report_or_an_error() {
    for seed in 0..std::env::var("FUZZ_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut records: Vec<Value> = VERSION_1.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        records[1..].iter_mut().for_each(|record| distort(record, &mut random));
        if random.bool() {
            random.shuffle(&mut records[1..]);
        }
        let mut bytes: Vec<u8> = records.iter().flat_map(|record| format!("{record}\n").into_bytes()).collect();
        let at = random.usize(..bytes.len());
        bytes[at] = random.u8(..);
        if let Ok(merged) = read(bytes) {
            let places = merged.report.findings.iter().flat_map(|finding| &finding.locations);
            assert!(places.into_iter().all(|place| place.line > 0 && place.column > 0), "seed {seed}");
            render::human(&merged.report, &Style::plain("/app"));
            html::page(&merged.report, &merged.failures, "/app".as_ref());
        }
    }
}
