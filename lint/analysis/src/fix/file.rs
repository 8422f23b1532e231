//! A Rust file to be edited: its text, its syntax tree, and edits that fit its layout.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use inflight_report::Edit;
use syn::spanned::Spanned;

use super::Frame;
use crate::Input;

pub(super) struct Files<'a> {
    input: &'a Input,
    files: BTreeMap<PathBuf, Option<File>>,
}

impl<'a> Files<'a> {
    pub fn new(input: &'a Input) -> Self {
        Self { input, files: BTreeMap::new() }
    }

    pub fn load<'f>(&mut self, frames: impl Iterator<Item = &'f Frame>) {
        for frame in frames {
            self.files.entry(frame.file.clone()).or_insert_with(|| File::read(self.input, &frame.file));
        }
    }

    pub fn of(&self, frame: &Frame) -> Option<&File> {
        self.files.get(&frame.file)?.as_ref()
    }

    pub fn into_texts(self) -> BTreeMap<PathBuf, String> {
        self.files.into_iter().filter_map(|(path, file)| Some((path, file?.text))).collect()
    }
}

pub(super) struct File {
    path: PathBuf,
    pub text: String,
    pub tree: syn::File,
}

/// The bytes of a node in its file.
pub(super) fn range(node: &impl Spanned) -> Range<usize> {
    node.span().byte_range()
}

pub(super) fn covers(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl File {
    /// The crates that are only followed into are not ours to change.
    fn read(input: &Input, path: &Path) -> Option<Self> {
        let owners = input.crates.iter().filter(|krate| path.starts_with(&krate.package_dir));
        let owner = owners.max_by_key(|krate| (krate.package_dir.as_os_str().len(), krate.selected));
        if owner.is_some_and(|krate| !krate.selected) {
            return None;
        }
        let text = input.overlay.get(path).cloned().or_else(|| std::fs::read_to_string(path).ok())?;
        let tree = inflight_report::source::parse_rust(&text).ok()?;
        Some(Self { path: path.to_owned(), text, tree })
    }

    pub fn replace(&self, range: Range<usize>, text: String) -> Edit {
        Edit { file: self.path.clone(), start: range.start, end: range.end, text }
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |end| end + 1)
    }

    /// The start of the next line.
    fn line_end(&self, at: usize) -> usize {
        self.text[at..].find('\n').map_or(self.text.len(), |end| at + end + 1)
    }

    /// The blanks before `at`, if nothing else is before it on its line.
    fn indent(&self, at: usize) -> Option<&str> {
        Some(&self.text[self.line_start(at)..at]).filter(|before| before.trim().is_empty())
    }

    fn ends_line(&self, at: usize) -> bool {
        let rest = self.text[at..self.line_end(at)].trim();
        rest.is_empty() || rest.starts_with("//")
    }

    fn lines(&self, near: usize, indent: &str, statements: &[String]) -> String {
        let newline = if self.text[..self.line_end(near)].ends_with("\r\n") { "\r\n" } else { "\n" };
        statements.iter().map(|statement| format!("{indent}{statement}{newline}")).collect()
    }

    /// The start of the comment lines directly above a line, which belong to it.
    fn above_comments(&self, at: usize) -> usize {
        let mut start = self.line_start(at);
        while start > 0 && self.text[self.line_start(start - 1)..start].trim_start().starts_with("//") {
            start = self.line_start(start - 1);
        }
        start
    }

    pub fn insert_before(&self, statement: &Range<usize>, statements: &[String]) -> Edit {
        let Some(indent) = self.indent(statement.start) else {
            return self.replace(statement.start..statement.start, statements.join(" ") + " ");
        };
        let at = self.above_comments(statement.start);
        self.replace(at..at, self.lines(at, indent, statements))
    }

    pub fn insert_after(&self, statement: &Range<usize>, statements: &[String]) -> Edit {
        let Some(indent) = self.indent(statement.start).filter(|_| self.ends_line(statement.end)) else {
            return self.replace(statement.end..statement.end, format!(" {}", statements.join(" ")));
        };
        let at = self.line_end(statement.end);
        self.replace(at..at, self.lines(statement.end, indent, statements))
    }

    /// Moves a statement, with its comments, in front of an earlier one of the same block.
    pub fn move_before(&self, moved: &Range<usize>, target: &Range<usize>) -> Vec<Edit> {
        if self.indent(moved.start).is_none() || !self.ends_line(moved.end) || self.indent(target.start).is_none() {
            let text = self.text[moved.clone()].to_owned();
            return vec![self.insert_before(target, &[text]), self.replace(moved.clone(), String::new())];
        }
        let (lines, at) =
            (self.above_comments(moved.start)..self.line_end(moved.end), self.above_comments(target.start));
        vec![self.replace(at..at, self.text[lines.clone()].to_owned()), self.replace(lines, String::new())]
    }
}
