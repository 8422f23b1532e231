//! A Rust file to be edited: its text, its syntax tree, and edits that fit its layout.

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
};

use inflight_report::{Edit, source::parse_rust};
use rustc_hash::FxHashMap;
use syn::spanned::Spanned;

use super::{
    Frame,
    definitions::{self, Definition, Function},
};
use crate::{input::Input, source::scan::scan};

/// The Rust files that the lint has read.
pub(super) struct Files {
    files: Vec<File>,
    /// For each name, the positions of the file and of the definition in it.
    by_name: OnceCell<FxHashMap<String, Vec<(usize, usize)>>>,
}

impl Files {
    pub fn read(input: &Input, paths: &[PathBuf]) -> Self {
        let rust = paths.iter().filter(|path| path.extension().is_some_and(|ending| ending == "rs"));
        Self { files: rust.filter_map(|path| File::read(input, path)).collect(), by_name: OnceCell::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = &File> {
        self.files.iter()
    }

    pub fn get(&self, path: &Path) -> Option<&File> {
        self.iter().find(|file| file.path == path)
    }

    /// The definitions with a name. The first call parses all files.
    pub fn named(&self, name: &str) -> impl Iterator<Item = Function<'_>> + use<'_> {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = FxHashMap::<_, Vec<_>>::default();
            for (file, definitions) in self.iter().map(File::definitions).enumerate() {
                for (index, definition) in definitions.iter().enumerate() {
                    by_name.entry(definition.name.clone()).or_default().push((file, index));
                }
            }
            by_name
        });
        let places = by_name.get(name).into_iter().flatten();
        places.map(|&(file, index)| (&self.files[file], &self.files[file].definitions()[index]))
    }

    /// The file of a frame, if it may be edited.
    pub fn of(&self, frame: &Frame) -> Option<&File> {
        self.get(&frame.file).filter(|file| file.is_editable)
    }

    pub fn editable_texts(&self) -> BTreeMap<PathBuf, String> {
        self.iter().filter(|file| file.is_editable).map(|file| (file.path.clone(), file.text.clone())).collect()
    }
}

pub(super) struct File {
    path: PathBuf,
    pub text: String,
    /// The crates that are only followed into are not ours to change.
    is_editable: bool,
    has_main: bool,
    tree: OnceCell<Option<syn::File>>,
    definitions: OnceCell<Vec<Definition>>,
}

/// The bytes of a node in its file.
pub(super) fn range(node: &impl Spanned) -> Range<usize> {
    node.span().byte_range()
}

pub(super) fn covers(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl File {
    fn read(input: &Input, path: &Path) -> Option<Self> {
        let owners = input.crates.iter().filter(|krate| path.starts_with(&krate.package_dir));
        let owner = owners.max_by_key(|krate| (krate.package_dir.as_os_str().len(), krate.selected));
        let is_editable = owner.is_none_or(|krate| krate.selected);
        let text = input.overlay.get(path).cloned().or_else(|| std::fs::read_to_string(path).ok())?;
        let has_main = text.lines().any(|line| line.starts_with("fn main()"));
        Some(Self {
            path: path.to_owned(),
            text,
            is_editable,
            has_main,
            tree: OnceCell::new(),
            definitions: OnceCell::new(),
        })
    }

    /// `scan` refuses code that nests too deeply for the parser.
    pub fn tree(&self) -> Option<&syn::File> {
        self.tree.get_or_init(|| scan(&self.text, false).ok().and_then(|_| parse_rust(&self.text).ok())).as_ref()
    }

    pub fn definitions(&self) -> &[Definition] {
        self.definitions.get_or_init(|| self.tree().map(|tree| definitions::of(&self.text, tree)).unwrap_or_default())
    }

    /// Two files with a `main` each cannot call one another.
    pub fn shares_a_program_with(&self, other: &Self) -> bool {
        self.path == other.path || !(self.has_main && other.has_main)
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
