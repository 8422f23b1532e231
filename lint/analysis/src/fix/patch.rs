//! Edits that are tried in memory, and the way from a place in the edited text back to the original.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use inflight_report::{Edit, Finding, Location, Rule};

use crate::input::Input;

/// A finding by its rule and its two call chains, as places in the unedited files.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Identity(Rule, Vec<(PathBuf, Position)>);

#[derive(Clone, PartialEq, Eq)]
enum Position {
    Byte(usize),
    /// In a file that no fix can change.
    LineAndColumn(u32, u32),
}

#[derive(Clone)]
pub(super) struct Patch {
    originals: Rc<BTreeMap<PathBuf, String>>,
    /// Sorted by place. Insertions at one place stay in the order in which they were made.
    edits: Vec<Edit>,
}

impl Patch {
    pub fn new(originals: BTreeMap<PathBuf, String>) -> Self {
        Self { originals: Rc::new(originals), edits: Vec::new() }
    }

    /// This patch and further edits, unless they overlap.
    pub fn with(&self, edits: &[Edit]) -> Option<Self> {
        let mut patch = self.clone();
        patch.edits.extend(edits.iter().filter(|edit| !self.edits.contains(edit)).cloned());
        patch.edits.sort_by(|a, b| (&a.file, a.start, a.end).cmp(&(&b.file, b.start, b.end)));
        patch.edits.windows(2).all(|pair| pair[0].file != pair[1].file || pair[0].end <= pair[1].start).then_some(patch)
    }

    pub fn input(&self, original: &Input) -> Input {
        let mut input = original.clone();
        input.overlay.extend(self.changed_texts());
        input
    }

    pub fn changed_texts(&self) -> BTreeMap<PathBuf, String> {
        let files = self.edits.chunk_by(|a, b| a.file == b.file).map(|edits| &edits[0].file);
        files.filter_map(|file| Some((file.clone(), self.text(file)?))).collect()
    }

    pub fn identity(&self, finding: &Finding) -> Identity {
        let places = finding.primary_chain().into_iter().chain(finding.other_chain());
        Identity(finding.rule, places.map(|place| (place.file.clone(), self.position(place))).collect())
    }

    fn edits_in<'a>(&'a self, file: &'a Path) -> impl Iterator<Item = &'a Edit> {
        self.edits.iter().filter(move |edit| edit.file == file)
    }

    fn text(&self, file: &Path) -> Option<String> {
        let (original, mut text, mut done) = (self.originals.get(file)?, String::new(), 0);
        for edit in self.edits_in(file) {
            text.extend([&original[done..edit.start], &edit.text]);
            done = edit.end;
        }
        Some(text + &original[done..])
    }

    fn position(&self, place: &Location) -> Position {
        let Some(text) = self.text(&place.file) else { return Position::LineAndColumn(place.line, place.column) };
        let mut byte = byte_at(&text, place.line, place.column);
        // Undoing the edits from the front keeps all that lies before the next one in the original's terms.
        for edit in self.edits_in(&place.file) {
            if byte < edit.start + edit.text.len() {
                return Position::Byte(byte.min(edit.start));
            }
            byte = byte - edit.text.len() + (edit.end - edit.start);
        }
        Position::Byte(byte)
    }
}

fn byte_at(text: &str, line: u32, column: u32) -> usize {
    let mark = text.len() - text.trim_start_matches('\u{feff}').len();
    let start =
        mark + text[mark..].split_inclusive('\n').take(line.saturating_sub(1) as usize).map(str::len).sum::<usize>();
    start + text[start..].chars().take(column.saturating_sub(1) as usize).map(char::len_utf8).sum::<usize>()
}
