//! CUDA text, put together from files and Rust string literals, with the way back to each byte's place.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use inflight_report::{Location, Role};

/// Bytes of a [`Source`]'s text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    /// Which source, among those that one compiler has read.
    pub text: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The span that covers both, or this one if they lie in different sources.
    pub fn join(self, other: Self) -> Self {
        match self.text == other.text {
            true => Self { start: self.start.min(other.start), end: self.end.max(other.end), ..self },
            false => self,
        }
    }
}

/// The text that NVRTC or nvcc is given. Pieces are appended in order, as by `concat!`.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub(crate) text: String,
    files: Vec<(PathBuf, Arc<str>)>,
    runs: Vec<Run>,
}

/// From `start` to the next run, the text is a copy of a file's bytes from `offset` on.
#[derive(Clone, Copy, Debug)]
struct Run {
    start: usize,
    file: Option<usize>,
    offset: usize,
}

impl Source {
    /// Appends a whole file.
    pub fn file(mut self, path: &Path, text: Arc<str>) -> Self {
        let file = self.add_file(path, &text);
        let body = text.strip_prefix('\u{feff}').unwrap_or(&text);
        self.push(body, Some(file), text.len() - body.len());
        self
    }

    /// Appends text that has no place of its own, such as a computed `#define`.
    pub fn text(mut self, text: &str) -> Self {
        self.push(text, None, 0);
        self
    }

    /// Appends what `-DNAME` or `-DNAME=VALUE` stands for.
    pub fn define(self, define: &str) -> Self {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        self.text(&format!("#define {name} {value}\n"))
    }

    /// Appends the value of the Rust string literal at `token` (quotes and prefix included) of a Rust file.
    pub fn literal(mut self, path: &Path, rust: Arc<str>, token: Range<usize>) -> Self {
        let file = self.add_file(path, &rust);
        for (offset, c) in literal_chars(&rust, token) {
            self.push(c.encode_utf8(&mut [0; 4]), Some(file), offset);
        }
        self
    }

    /// Like [`Self::literal`], for the template of a `format!`. `value` gets each placeholder's name, or its
    /// position as a number. Where it returns `None`, the kernel sees an unknown constant.
    pub fn format(
        mut self,
        path: &Path,
        rust: Arc<str>,
        token: Range<usize>,
        value: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        let file = self.add_file(path, &rust);
        let mut chars = literal_chars(&rust, token).into_iter().peekable();
        let mut positions = 0..;
        while let Some((offset, c)) = chars.next() {
            let doubled = matches!(c, '{' | '}') && chars.next_if(|next| next.1 == c).is_some();
            if c != '{' || doubled {
                self.push(c.encode_utf8(&mut [0; 4]), Some(file), offset);
                continue;
            }
            let placeholder: String = chars.by_ref().map(|(_, c)| c).take_while(|&c| c != '}').collect();
            let name = match placeholder.split(':').next().unwrap_or_default().trim() {
                "" => positions.next().unwrap_or(0).to_string(),
                name => name.to_owned(),
            };
            self.push(&value(&name).unwrap_or_else(|| format!("_{name}")), Some(file), offset);
        }
        self
    }

    /// The text, without the places that it comes from.
    pub fn into_text(self) -> String {
        self.text
    }

    fn push(&mut self, text: &str, file: Option<usize>, offset: usize) {
        let start = self.text.len();
        if !self.runs.last().is_some_and(|run| run.file == file && run.offset + (start - run.start) == offset) {
            self.runs.push(Run { start, file, offset });
        }
        self.text.push_str(text);
    }

    fn add_file(&mut self, path: &Path, text: &Arc<str>) -> usize {
        self.files.push((path.to_owned(), text.clone()));
        self.files.len() - 1
    }

    /// The file that a byte of the text came from, and its offset there.
    fn origin(&self, at: usize) -> Option<(usize, usize)> {
        let run = self.runs[..self.runs.partition_point(|run| run.start <= at)].last()?;
        Some((run.file?, run.offset + (at - run.start)))
    }

    pub(crate) fn path_at(&self, at: u32) -> Option<&Path> {
        self.origin(at as usize).map(|(file, _)| self.files[file].0.as_path())
    }

    pub(crate) fn locate(&self, span: Span, role: Role, label: String) -> Option<Location> {
        let (file, start) = self.origin(span.start as usize)?;
        let (path, text) = &self.files[file];
        let (line, column) = line_and_column(text, start);
        let last = self.origin((span.end as usize).saturating_sub(1));
        let end = last.filter(|last| last.0 == file && last.1 >= start).map(|last| line_and_column(text, last.1 + 1));
        Some(Location { file: path.clone(), line, column, end, label, role })
    }
}

fn line_and_column(text: &str, offset: usize) -> (u32, u32) {
    let boundary = (0..=offset.min(text.len())).rev().find(|&at| text.is_char_boundary(at)).unwrap_or(0);
    let before = text[..boundary].trim_start_matches('\u{feff}');
    let line_start = before.rfind('\n').map_or(0, |at| at + 1);
    (memchr::memchr_iter(b'\n', before.as_bytes()).count() as u32 + 1, before[line_start..].chars().count() as u32 + 1)
}

/// The characters of a Rust string literal's value, each with its offset in the file.
fn literal_chars(rust: &str, token: Range<usize>) -> Vec<(usize, char)> {
    let text = rust.get(token.clone()).unwrap_or_default();
    let (Some(open), Some(close)) = (text.find('"'), text.rfind('"')) else { return Vec::new() };
    let body = text.get(open + 1..close).unwrap_or_default();
    let mut chars = body.char_indices().map(|(at, c)| (token.start + open + 1 + at, c)).peekable();
    if text[..open].contains('r') {
        return chars.collect();
    }
    let mut value = Vec::new();
    while let Some((offset, c)) = chars.next() {
        if c != '\\' {
            value.push((offset, c));
            continue;
        }
        let escape = chars.next().map_or('\\', |(_, c)| c);
        let rest = chars.by_ref().map(|(_, c)| c);
        let from_hex = |digits: String| u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32).unwrap_or(' ');
        let decoded = match escape {
            'n' => '\n',
            'r' | 't' | '0' => ' ',
            'x' => from_hex(rest.take(2).collect()),
            'u' => from_hex(rest.skip(1).take_while(|&c| c != '}').collect()),
            '\n' | '\r' => {
                while chars.next_if(|(_, c)| c.is_ascii_whitespace()).is_some() {}
                continue;
            }
            other => other,
        };
        value.push((offset, decoded));
    }
    value
}
