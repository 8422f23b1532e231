//! Source files as diagnostics need them: by line and column.

use std::{
    cell::OnceCell,
    collections::HashMap,
    fs,
    ops::Range,
    path::{Component, Path, PathBuf},
    rc::Rc,
};

use crate::{
    Location,
    lexer::{Kind, Language, tokens},
    outline::Structure,
};

/// A log can name any path, so only regular files up to this size are read.
const LARGEST_FILE: u64 = 64 << 20;

/// A file's text with an index of its lines. Offsets are those of the file on disk.
#[derive(Debug)]
pub struct SourceFile {
    text: String,
    line_starts: Vec<usize>,
    code: OnceCell<Vec<Range<usize>>>,
    structure: OnceCell<Structure>,
}

impl SourceFile {
    pub fn new(text: String) -> Self {
        let first = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let line_starts = [first].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { text, line_starts, code: OnceCell::new(), structure: OnceCell::new() }
    }

    /// `None` if the file is missing, too large or not text. Bytes that are not UTF-8 are replaced.
    pub fn read(path: &Path) -> Option<Self> {
        read_text(path).map(Self::new)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The bytes of each token but the comments, with the text taken as Rust.
    pub(crate) fn code(&self) -> &[Range<usize>] {
        self.code.get_or_init(|| {
            let all = tokens(&self.text, 0..self.text.len(), Language::Rust);
            all.into_iter().filter(|token| token.kind != Kind::Comment).map(|token| token.span).collect()
        })
    }

    /// Its statements, blocks and calls. Text that is not Rust has none.
    pub(crate) fn structure(&self) -> &Structure {
        self.structure.get_or_init(|| Structure::of(&self.text, self.code()))
    }

    /// The line with this number, counted from 1, without its line end.
    pub fn line(&self, number: u32) -> Option<&str> {
        let start = *self.line_starts.get((number as usize).checked_sub(1)?)?;
        self.text[start..].lines().next()
    }

    /// The line and column of a byte offset.
    pub fn position(&self, offset: usize) -> (u32, u32) {
        let line = self.line_starts.partition_point(|&start| start <= offset).max(1);
        let before = self.text.get(self.line_starts[line - 1]..offset).unwrap_or_default();
        (line as u32, before.chars().count() as u32 + 1)
    }

    /// The bytes that a location marks. A run knows only where a call starts, so there it is the name at that place.
    pub fn span(&self, place: &Location) -> Option<Range<usize>> {
        let start = self.offset(place.line, place.column)?;
        if let Some(end) = place.end.and_then(|(line, column)| self.offset(line, column)).filter(|&end| end > start) {
            return Some(start..end);
        }
        let rest = self.text[start..].lines().next().unwrap_or_default();
        if rest.starts_with(char::is_whitespace) {
            let indent = rest.len() - rest.trim_start().len();
            return Some(start + indent..start + indent + rest.trim().len());
        }
        let name = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        Some(start..start + name.max(rest.chars().next().map_or(0, char::len_utf8)))
    }

    /// A column past the end of its line stands for that end.
    fn offset(&self, line: u32, column: u32) -> Option<usize> {
        let text = self.line(line)?;
        let within = text.char_indices().nth(column.saturating_sub(1) as usize).map_or(text.len(), |(at, _)| at);
        Some(self.line_starts[line as usize - 1] + within)
    }
}

/// Parses a Rust file so that its spans are offsets into `text`. `syn::parse_file` would cut off a byte order mark and
/// a shebang line; here they become spaces.
pub fn parse_rust(text: &str) -> syn::Result<syn::File> {
    let body = text.trim_start_matches('\u{feff}');
    let is_script = body.strip_prefix("#!").is_some_and(|rest| !rest.trim_start().starts_with('['));
    let body = if is_script { &body[body.find('\n').unwrap_or(body.len())..] } else { body };
    syn::parse_str(&(" ".repeat(text.len() - body.len()) + body))
}

pub(crate) fn read_text(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    // Without line tables, a place is in an executable.
    let text = String::from_utf8(fs::read(path).ok().filter(|bytes| !bytes.starts_with(b"\x7fELF"))?);
    Some(text.unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned()))
}

/// Reads each file once.
#[derive(Debug)]
pub struct SourceCache {
    root: PathBuf,
    files: HashMap<PathBuf, Option<Rc<SourceFile>>>,
}

impl SourceCache {
    /// Relative paths will start from `root`.
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), files: HashMap::new() }
    }

    pub fn get(&mut self, path: &Path) -> Option<Rc<SourceFile>> {
        self.files.entry(self.root.join(path)).or_insert_with_key(|path| SourceFile::read(path).map(Rc::new)).clone()
    }
}

/// `path` without `.` and `..`, so that one file has one name. It stays as it is where a symbolic link makes `..` lead
/// elsewhere.
pub fn normalized(path: &Path) -> PathBuf {
    let mut short = PathBuf::new();
    for part in path.components() {
        match (part, short.components().next_back()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(short.pop()),
            _ => short.push(part),
        }
    }
    let is_same = short == path || path.canonicalize().ok() == short.canonicalize().ok();
    if is_same { short } else { path.to_owned() }
}
