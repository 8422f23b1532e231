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
            for (at, character) in kept.char_indices() {
                place.column += 1;
                if character == '\n' {
                    place = LineColumn { line: place.line + 1, column: 0 };
                }
                if character == '\n' || !character.is_ascii() {
                    marks.push((place, (start + at + character.len_utf8()) as u32));
                }
            }
            code.extend([kept, " "]);
            (place.column, start) = (place.column + 1, cut.end);
        }
        Some(Self { code, origin: Origin { file: file.id, marks }.into() })
    }
}

impl Origin {
    pub fn span(&self, span: proc_macro2::Span) -> Span {
        let offset = |place: LineColumn| {
            let (mark, offset) = self.marks[self.marks.partition_point(|mark| mark.0 <= place).saturating_sub(1)];
            offset + place.column.saturating_sub(mark.column) as u32
        };
        Span { file: self.file, start: offset(span.start()), end: offset(span.end()) }
    }
}
