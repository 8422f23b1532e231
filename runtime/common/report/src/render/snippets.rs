//! The source of one finding, for miette. A diagnostic has one source there and a race may span several files, so the
//! files are laid end to end and each span is read back under its own file's name.

use std::{ops::Range, path::Path};

use miette::{LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};

use crate::{
    Location, Role,
    source::SourceFile,
    text::{printable, relative},
    wording::ALLOCATION,
};

/// Generated code can have lines that no terminal could show. They are cut here.
const LONGEST_LINE: usize = 400;

/// A related place this close to the race, such as a wait that comes too early, reads best in the same snippet.
const NEARBY_LINES: usize = 3;

#[derive(Debug, Default)]
pub(super) struct Snippets {
    text: String,
    files: Vec<File>,
    marks: Vec<Mark>,
}

#[derive(Debug)]
struct File {
    name: String,
    /// Each line's bytes in [`Snippets::text`], with its line end.
    lines: Vec<Range<usize>>,
}

#[derive(Debug)]
struct Mark {
    span: Range<usize>,
    labels: Vec<String>,
    primary: bool,
}

impl Snippets {
    /// Marks the first line of a place. False if the file has no such place.
    pub fn mark(&mut self, source: &SourceFile, place: &Location, root: &Path) -> bool {
        let Some(span) = source.span(place) else { return false };
        let ((_, first), (last_line, last)) = (source.position(span.start), source.position(span.end));
        let name = printable(&relative(&place.file, root)).into_owned();
        let file = self.copy_for(place, &name).unwrap_or_else(|| self.add_copy(source, name));
        let Some(line) = self.files[file].lines.get(place.line as usize - 1).cloned() else { return false };
        let text = self.text[line.clone()].trim_end();
        let at = |column: u32| text.char_indices().nth(column as usize - 1).map(|(at, _)| line.start + at);
        let Some(start) = at(first) else { return false };
        let span = start..at(last).filter(|_| last_line == place.line).unwrap_or(line.start + text.len());

        // A run knows only where a call starts, and the lint may have marked all of it.
        let is_same = |mark: &Mark| mark.span == span || place.end.is_none() && mark.span.contains(&span.start);
        let index = self.marks.iter().position(is_same).unwrap_or_else(|| {
            self.marks.push(Mark { span, labels: Vec::new(), primary: false });
            self.marks.len() - 1
        });
        let (mark, label) = (&mut self.marks[index], printable(&place.label).into_owned());
        mark.primary |= place.role == Role::Primary;
        if !label.is_empty() && !mark.labels.contains(&label) {
            mark.labels.push(label);
        }
        true
    }

    pub fn labels(&self) -> impl Iterator<Item = LabeledSpan> {
        self.marks.iter().map(|mark| {
            let label = (!mark.labels.is_empty()).then(|| mark.labels.join("\n"));
            let make = if mark.primary { LabeledSpan::new_primary_with_span } else { LabeledSpan::new_with_span };
            make(label, mark.span.clone())
        })
    }

    /// miette shows the marks of a file from the top down. The allocation, or another related place far above the race,
    /// goes into a second copy of the file, so that the race comes first.
    fn copy_for(&self, place: &Location, name: &str) -> Option<usize> {
        let mut copies = self.files.iter().enumerate().filter(|(_, file)| file.name == name);
        let (first, file) = copies.next()?;
        let is_marked = |line: &Range<usize>| self.marks.iter().any(|mark| line.contains(&mark.span.start));
        let reach = place.line as usize + if place.label == ALLOCATION { 0 } else { NEARBY_LINES };
        let is_above = place.role >= Role::Related && !file.lines.iter().take(reach).any(is_marked);
        if is_above { copies.next().map(|(second, _)| second) } else { Some(first) }
    }

    fn add_copy(&mut self, source: &SourceFile, name: String) -> usize {
        let mut lines = Vec::new();
        for line in (1..).map_while(|number| source.line(number)) {
            let start = self.text.len();
            self.text.extend(printable(line).chars().take(LONGEST_LINE).chain(['\n']));
            lines.push(start..self.text.len());
        }
        self.files.push(File { name, lines });
        self.files.len() - 1
    }
}

impl SourceCode for Snippets {
    /// Fails for a span over two files, which keeps miette from merging their snippets.
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        lines_before: usize,
        lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let lines_in = |file: &File| {
            let line_of = |offset: usize| file.lines.iter().position(|line| line.contains(&offset));
            Some((line_of(span.offset())?, line_of(span.offset() + span.len())?))
        };
        let found = self.files.iter().find_map(|file| Some((file, lines_in(file)?)));
        let (file, (first, last)) = found.ok_or(MietteError::OutOfBounds)?;
        let column =
            if lines_before == 0 { self.text[file.lines[first].start..span.offset()].chars().count() } else { 0 };
        let (first, last) = (first.saturating_sub(lines_before), (last + lines_after).min(file.lines.len() - 1));
        let bytes = file.lines[first].start..file.lines[last].end;
        let data = self.text[bytes.clone()].as_bytes();
        Ok(Box::new(MietteSpanContents::new_named(
            file.name.clone(),
            data,
            bytes.into(),
            first,
            column,
            last - first + 1,
        )))
    }
}
