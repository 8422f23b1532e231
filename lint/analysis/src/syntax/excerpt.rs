//! The parts of a file that syn is given, and the way back from its spans to the file's bytes.

use std::{ops::Range, rc::Rc};

use proc_macro2::LineColumn;

use crate::source::{FileId, SourceFile, Span};

pub struct Excerpt {
    pub code: String,
    pub origin: Rc<Origin>,
}

/// proc-macro2 finds lines and columns far sooner than bytes.
pub struct Origin {
    file: FileId,
    /// Places in the code, each with its offset in the file. From one to the next, a column is a byte.
    marks: Vec<(LineColumn, u32)>,
}

impl Excerpt {
    /// The text at `span`, with a space in place of each of the `cuts`, which are in order.
    pub fn new(file: &SourceFile, span: Span, cuts: &[Range<usize>]) -> Option<Self> {
        let (mut code, mut marks) = (String::new(), Vec::new());
        let (mut place, mut start) = (LineColumn { line: 1, column: 0 }, span.range().start);
        for cut in cuts.iter().chain([&(span.range().end..span.range().end)]) {
            let kept = file.text.get(start..cut.start)?;
            marks.push((place, start as u32));
            let mut rest = kept;
            while let Some(at) = next_break(rest) {
                let mut characters = rest[at..].chars();
                place = match characters.next() {
                    Some('\n') => LineColumn { line: place.line + 1, column: 0 },
                    _ => LineColumn { column: place.column + at + 1, ..place },
                };
                rest = characters.as_str();
                marks.push((place, (cut.start - rest.len()) as u32));
            }
            place.column += rest.len();
            code.extend([kept, " "]);
            (place.column, start) = (place.column + 1, cut.end);
        }
        Some(Self { code, origin: Origin { file: file.id, marks }.into() })
    }
}

/// The first line end or character of several bytes.
fn next_break(text: &str) -> Option<usize> {
    let end = memchr::memchr(b'\n', text.as_bytes());
    let line = &text[..end.unwrap_or(text.len())];
    if line.is_ascii() { end } else { line.bytes().position(|byte| !byte.is_ascii()) }
}

impl Origin {
    pub fn span(&self, span: proc_macro2::Span) -> Span {
        let (start, end) = (span.start(), span.end());
        // Each line has a mark, so that of a place comes no sooner than its line's number says.
        let mark_of = |place: LineColumn, first: usize| match self.marks.get(first + 1) {
            Some(next) if next.0 <= place => first + self.marks[first + 1..].partition_point(|mark| mark.0 <= place),
            _ => first,
        };
        let offset = |place: LineColumn, at: usize| {
            let (mark, offset) = self.marks[at];
            offset + place.column.saturating_sub(mark.column) as u32
        };
        let first = mark_of(start, start.line.clamp(1, self.marks.len()) - 1);
        Span { file: self.file, start: offset(start, first), end: offset(end, mark_of(end, first)) }
    }
}
