//! Just enough of Rust's and C's tokens to tell comments from strings, and to see where a statement ends.
//!
//! syn drops comments and does not read CUDA. Any text lexes.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Rust,
    C,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Comment,
    /// A string or a character.
    Literal,
    /// A word or one punctuation mark.
    Code,
}

#[derive(Clone, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The bytes in the whole file.
    pub span: Range<usize>,
}

/// The tokens of `file[range]`.
pub(crate) fn tokens(file: &str, range: Range<usize>, language: Language) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = file[range.clone()].trim_start();
    while !rest.is_empty() {
        let (kind, len) = first_token(rest, language);
        let start = range.end - rest.len();
        tokens.push(Token { kind, text: &rest[..len], span: start..start + len });
        rest = rest[len..].trim_start();
    }
    tokens
}

fn first_token(text: &str, language: Language) -> (Kind, usize) {
    if text.starts_with("//") {
        return (Kind::Comment, text.find(['\r', '\n']).unwrap_or(text.len()));
    }
    if text.starts_with("/*") {
        return (Kind::Comment, block_comment(text, language));
    }
    if let Some(len) = string(text).or_else(|| character(text)).or_else(|| raw_string(text)) {
        return (Kind::Literal, len);
    }
    let word = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    (Kind::Code, word.max(text.chars().next().map_or(0, char::len_utf8)))
}

/// Rust's block comments nest; C's do not.
fn block_comment(text: &str, language: Language) -> usize {
    let (mut depth, mut at) = (1, 2);
    while let Some(pair) = text.as_bytes().get(at..at + 2) {
        match pair {
            b"*/" if depth == 1 => return at + 2,
            b"*/" => (depth, at) = (depth - 1, at + 2),
            b"/*" if language == Language::Rust => (depth, at) = (depth + 1, at + 2),
            _ => at += 1,
        }
    }
    text.len()
}

fn string(text: &str) -> Option<usize> {
    let mut bytes = text.strip_prefix('"')?.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => return Some(at + 2),
            b'\\' => drop(bytes.next()),
            _ => {}
        }
    }
    Some(text.len())
}

/// `None` for a lifetime.
fn character(text: &str) -> Option<usize> {
    const LONGEST_ESCAPE: usize = r"\u{10ffff}".len();
    let rest = text.strip_prefix('\'')?;
    let (skip, within) = if rest.starts_with('\\') { (2, LONGEST_ESCAPE) } else { (1, 1) };
    rest.char_indices().skip(skip).take(within).find(|&(_, c)| c == '\'').map(|(at, _)| at + 2)
}

fn raw_string(text: &str) -> Option<usize> {
    let fenced = ["r", "br", "cr"].into_iter().find_map(|prefix| text.strip_prefix(prefix))?;
    let quoted = fenced.trim_start_matches('#');
    let body = quoted.strip_prefix('"')?;
    let closing = format!("\"{}", &fenced[..fenced.len() - quoted.len()]);
    Some(body.find(&closing).map_or(text.len(), |at| text.len() - body.len() + at + closing.len()))
}

/// The last token of the statement, item or argument that `code` starts with. `code` holds no comments.
pub(crate) fn statement_end<'t, 'a>(file: &str, code: &'t [Token<'a>]) -> Option<&'t Token<'a>> {
    let (mut depth, mut is_item) = (0usize, false);
    for (index, token) in code.iter().enumerate() {
        let next = code.get(index + 1);
        let ends_line = || next.is_none_or(|next| file[token.span.end..next.span.start].contains('\n'));
        let goes_on = || next.is_some_and(|next| matches!(next.text, "." | "?" | ";" | "=" | "else"));
        match (token.text, depth) {
            ("(" | "[" | "{", _) => depth += 1,
            (")" | "]" | "}", 0) => return code.get(index.saturating_sub(1)),
            ("}", 1) if !goes_on() => return Some(token),
            (")" | "]" | "}", _) => depth -= 1,
            (";", 0) => return Some(token),
            // The commas of a `where` clause end nothing.
            (",", 0) if !is_item && ends_line() => return Some(token),
            ("fn" | "impl", 0) => is_item = true,
            _ => {}
        }
    }
    code.last()
}

/// Where the first and the last token of the code around `span` start, up to the nearest `;`, brace or match arm on
/// either side. `None` if `span` starts at one of those, as a drop does. `code` has each token but the comments.
///
/// Baselines store the lines between the two, of CUDA files too, so this is a part of their format.
pub(crate) fn clause_around(text: &str, code: &[Range<usize>], span: &Range<usize>) -> Option<[usize; 2]> {
    let is = |token: &Range<usize>, mark: &str| text[token.start..].starts_with(mark);
    let is_border = |token: &Range<usize>| [";", "{", "}", "=>"].iter().any(|mark| is(token, mark));
    let (before, rest) = code.split_at(code.partition_point(|token| token.end <= span.start));
    let (within, after) = rest.split_at(rest.partition_point(|token| token.start < span.end));
    // A kernel's line inside a string literal does not belong to the statement around the literal.
    let starts_on_an_earlier_line = |token: &Range<usize>| text[token.start.min(span.start)..span.start].contains('\n');
    within.first().filter(|token| !is_border(token) && !starts_on_an_earlier_line(token))?;

    let first = before.iter().rev().take_while(|token| !is_border(token)).last();
    let rest = &after[..after.iter().position(is_border).unwrap_or(after.len())];
    // What stands before the next `=>` is that arm's pattern.
    let arm_end = rest.iter().rposition(|token| is(token, ","));
    let end = arm_end.filter(|_| after.get(rest.len()).is_some_and(|token| is(token, "=>")));
    let last = rest[..end.unwrap_or(rest.len())].last();
    Some([first, last].map(|token| token.map_or(span.start, |token| token.start)))
}
