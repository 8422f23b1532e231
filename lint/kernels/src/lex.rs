//! Splits text into preprocessing tokens.

use crate::name::Name;
use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Word,
    Number,
    /// A string or character literal.
    Quoted,
    Punctuation,
    /// A macro's name that was met inside its own expansion, and so stays as it is.
    Frozen,
    /// Marks the end of a macro's expansion while it is rescanned.
    MacroEnd,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: TokenKind,
    pub starts_line: bool,
    pub name: Name,
    /// Where a finding points: for most of a macro's expansion, at the macro's use.
    pub site: Span,
}

impl Token {
    pub fn is_word(self) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Frozen)
    }
}

/// The tokens of a text, whose spans get the number `id`.
pub(crate) fn lex(text: &str, id: u32) -> Vec<Token> {
    let bytes = text.as_bytes();
    let mut tokens = Vec::with_capacity(bytes.len() / 4);
    let mut single_bytes = [None; 128];
    let (mut at, mut starts_line) = (0, true);
    while at < bytes.len() {
        let rest = &bytes[at..];
        let (kind, length) = match rest {
            [b' ', ..] => (None, rest.iter().take_while(|&&byte| byte == b' ').count()),
            [b'\n', ..] => {
                starts_line = true;
                (None, 1)
            }
            [b'\\', b'\n', ..] => (None, 2),
            [b'\\', b'\r', b'\n', ..] => (None, 3),
            [0..=b' ', ..] => (None, 1),
            [b'/', b'/', ..] => (None, line_comment(&text[at..])),
            [b'/', b'*', ..] => (None, text[at + 2..].find("*/").map_or(rest.len(), |end| end + 4)),
            [b'R', b'"', ..] => (Some(TokenKind::Quoted), raw_string(&text[at..]).unwrap_or(2)),
            [b'"' | b'\'', ..] => (Some(TokenKind::Quoted), quoted(rest)),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Some(TokenKind::Number), number(rest)),
            _ if is_word_byte(rest[0]) => {
                (Some(TokenKind::Word), rest.iter().take_while(|&&byte| is_word_byte(byte)).count())
            }
            _ => (Some(TokenKind::Punctuation), punctuation(rest)),
        };
        if let Some(kind) = kind {
            let name = || Name::new(&text[at..at + length]);
            let name = if length == 1 { *single_bytes[usize::from(rest[0])].get_or_insert_with(name) } else { name() };
            let site = Span { text: id, start: at as u32, end: (at + length) as u32 };
            tokens.push(Token { kind, starts_line, name, site });
            starts_line = false;
        }
        at += length;
    }
    tokens
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn line_comment(rest: &str) -> usize {
    let ends_line = |&at: &usize| !matches!(rest.as_bytes()[..at], [.., b'\\'] | [.., b'\\', b'\r']);
    rest.match_indices('\n').map(|(at, _)| at).find(ends_line).unwrap_or(rest.len())
}

/// `R"tag(..)tag"`.
fn raw_string(rest: &str) -> Option<usize> {
    const LONGEST_TAG: usize = 16;
    let open = rest.bytes().take(3 + LONGEST_TAG).position(|byte| byte == b'(')?;
    let close = format!("){}\"", &rest[2..open]);
    Some(rest.find(&close).map_or(rest.len(), |end| end + close.len()))
}

/// An unclosed literal ends with its line.
fn quoted(rest: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = rest.get(at) {
        match byte {
            b'\n' => return at,
            b'\\' => at += if rest[at + 1..].starts_with(b"\r\n") { 3 } else { 2 },
            _ if byte == rest[0] => return at + 1,
            _ => at += 1,
        }
    }
    rest.len()
}

fn number(rest: &[u8]) -> usize {
    let continues = |at: usize| match rest[at] {
        b'+' | b'-' => matches!(rest[at - 1], b'e' | b'E' | b'p' | b'P'),
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'\'' | b'_'),
    };
    (1..rest.len()).find(|&at| !continues(at)).unwrap_or(rest.len())
}

fn punctuation(rest: &[u8]) -> usize {
    match rest {
        [b'<', b'<', b'=' | b'<', ..] | [b'>', b'>', b'=', ..] | [b'.', b'.', b'.', ..] => 3,
        [b'-', b'>', ..] => 2,
        [first, b'=', ..] if b"+-*/%&|^<>=!".contains(first) => 2,
        [first, second, ..] if first == second && b"+-&|<>:#".contains(first) => 2,
        _ => 1,
    }
}

/// An integer literal's value, with whether it is unsigned and whether it is 64 bits wide.
pub(crate) fn integer(literal: &str) -> Option<(i64, bool, bool)> {
    if let [digit @ b'0'..=b'9'] = literal.as_bytes() {
        return Some((i64::from(digit - b'0'), false, false));
    }
    let literal = literal.replace('\'', "").to_ascii_lowercase();
    let digits = literal.trim_end_matches(['u', 'l']);
    let suffix = &literal[digits.len()..];
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', _, ..] => (8, digits),
        _ => (10, digits),
    };
    let value = u64::from_str_radix(digits, radix).ok()?;
    let unsigned = suffix.contains('u') || (radix != 10 && value >> 31 == 1);
    let wide = suffix.contains('l') || value >> (31 + u32::from(unsigned)) != 0;
    Some((value as i64, unsigned, wide))
}
