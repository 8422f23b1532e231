//! The renderers, allows and the baseline, through the crate's public interface.

mod allows;
mod baseline;
mod formats;
mod mutations;
mod places;

use std::{fs, path::Path};

use inflight_report::{Finding, Location, Report, Role, Rule, Source};
use tempfile::TempDir;

const PROGRAM: &str = "\
fn main() {
    stream.memcpy_dtod(&field, &mut face)?;
    exchange(&face);
}

fn exchange(face: &Slice) {
    peer.send(face);
}
";

/// A folder whose `src/main.rs` holds `text`.
fn project(text: &str) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("src")).unwrap();
    fs::write(dir.path().join("src/main.rs"), text).unwrap();
    dir
}

/// The place of the first `code` in `src/main.rs`.
fn place(root: &Path, code: &str, role: Role) -> Location {
    let file = root.join("src/main.rs");
    let text = fs::read_to_string(&file).unwrap();
    let before = &text[..text.find(code).unwrap()].trim_start_matches('\u{feff}');
    let line = before.matches('\n').count() as u32 + 1;
    let column = before.rsplit('\n').next().unwrap().chars().count() as u32 + 1;
    let end = Some((line, column + code.chars().count() as u32));
    Location { file, line, column, end, label: format!("{role:?}"), role }
}

/// The race of [`PROGRAM`], wherever its lines stand now.
fn race(root: &Path) -> Finding {
    let places =
        [("peer.send(face)", Role::Primary), ("memcpy_dtod", Role::Other), ("exchange(&face)", Role::PrimaryCaller)];
    let (message, help) = ("MPI reads `face` while a copy writes it".into(), "wait for `stream`".into());
    let locations = places.map(|(code, role)| place(root, code, role)).into();
    Finding::new(Rule::UnsyncedMpiBuffer, Source::Static, message, help, locations)
}

fn report_of(finding: Finding) -> Report {
    Report { findings: vec![finding], ..Report::default() }
}
