//! One pass over a Rust file's bytes, ahead of syn.
//!
//! It refuses nesting that would overflow the parser's stack, cuts comments out (syn would make attributes of the doc
//! comments, which is slow), and notes which names are called, also inside macros. In a large file it cuts out the bodies
//! of functions too, but for the items that they declare: those that matter are parsed when they are first called.

use std::{
    hash::{Hash, Hasher},
    ops::Range,
};

use rustc_hash::FxHasher;

/// The deepest nesting of brackets that is accepted.
pub const MAX_NESTING: usize = 256;
/// The most tokens in one expression, type or pattern, less those in brackets that have closed.
pub const MAX_CHAIN: usize = 8192;

/// Up to this many bytes a file is parsed whole.
const SMALL_FILE: usize = 4 << 10;

/// A way to name a function or type, hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mention(u64);

impl Mention {
    /// Any function of the C interfaces of CUDA, its libraries and MPI.
    pub const C_API: Self = Self(0);

    /// `name(..)`, `module::name`, `name!` or a type's name.
    pub fn plain(name: &str) -> Self {
        Self::member("", name)
    }

    /// `.name(..)` or `T::name`.
    pub fn method(name: &str) -> Self {
        Self::member(".", name)
    }

    /// `Owner::name`.
    pub fn member(owner: &str, name: &str) -> Self {
        let mut hasher = FxHasher::default();
        (owner, name).hash(&mut hasher);
        Self(hasher.finish())
    }
}

pub struct Scan {
    /// What the parser need not see, in order.
    pub cuts: Vec<Range<usize>>,
    /// In the order of their offsets.
    pub mentions: Vec<(u32, Mention)>,
    /// String literals that hold a kernel.
    pub kernels: Vec<Range<u32>>,
    /// Whether `test` stands in a condition that may turn code off where it holds.
    pub negates_test: bool,
}

/// How deep the parser may be at a token, within one pair of brackets.
#[derive(Clone, Copy, Default)]
struct Level {
    /// The depth of the enclosing levels.
    outer: usize,
    /// Tokens since the last separator.
    chain: usize,
    /// Generics and closure heads still open, which a comma does not end.
    open: usize,
    is_in_macro: bool,
    /// Whether it lies in `not(..)`, or in a macro or an attribute that chooses by a condition.
    is_in_choice: bool,
    /// Whether the head of a function has begun, so that the next brace opens its body.
    has_head: bool,
}

/// The body of a function that is being scanned.
struct OpenBody {
    start: usize,
    /// How many levels lie around it.
    depth: usize,
    /// The statements that declare an item and end in a semicolon.
    items: Vec<Range<usize>>,
    /// The start of one that has not ended, and how many levels lie around that.
    open_item: Option<(usize, usize)>,
}

struct Scanner<'t> {
    text: &'t str,
    at: usize,
    keeps_inner_items: bool,
    cuts: Vec<Range<usize>>,
    mentions: Vec<(u32, Mention)>,
    kernels: Vec<Range<u32>>,
    negates_test: bool,
    level: Level,
    outer: Vec<Level>,
    /// `None` once it has declared an item of another kind.
    body: Option<OpenBody>,
    /// The last two tokens, the latest first.
    previous: [&'t str; 2],
}

/// Scans a file, or says which limit it is over and at which offset.
pub fn scan(text: &str, keeps_inner_items: bool) -> Result<Scan, (usize, String)> {
    let mut scanner = Scanner {
        text,
        at: 0,
        keeps_inner_items,
        cuts: Vec::new(),
        mentions: Vec::new(),
        kernels: Vec::new(),
        negates_test: false,
        level: Level::default(),
        outer: Vec::new(),
        body: None,
        previous: [""; 2],
    };
    scanner.preamble();
    while scanner.at < text.len() {
        scanner.step().map_err(|reason| (scanner.at, reason))?;
    }
    let Scanner { cuts, mentions, kernels, negates_test, .. } = scanner;
    Ok(Scan { cuts, mentions, kernels, negates_test })
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

impl<'t> Scanner<'t> {
    fn rest(&self) -> &'t [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    fn cut(&mut self, len: usize) {
        self.cuts.push(self.at..self.at + len);
        self.at += len;
    }

    fn cut_line(&mut self) {
        self.cut(self.text[self.at..].find('\n').unwrap_or(self.rest().len()));
    }

    fn preamble(&mut self) {
        if self.text.starts_with('\u{feff}') {
            self.cut(3);
        }
        if self.rest().strip_prefix(b"#!").is_some_and(|rest| !rest.trim_ascii_start().starts_with(b"[")) {
            self.cut_line();
        }
    }

    fn step(&mut self) -> Result<(), String> {
        let start = self.at;
        match self.rest() {
            [byte, rest @ ..] if byte.is_ascii_whitespace() => {
                self.at = self.text.len() - rest.trim_ascii_start().len()
            }
            [b'/', b'/', ..] => self.cut_line(),
            [b'/', b'*', ..] => self.block_comment(),
            _ => {
                self.advance();
                return self.token(start, self.text.get(start..self.at).unwrap_or_default());
            }
        }
        Ok(())
    }

    fn block_comment(&mut self) {
        let (rest, mut len, mut depth) = (self.rest(), 2, 1);
        while depth > 0 {
            match rest.get(len..len + 2) {
                Some(b"/*") => (len, depth) = (len + 2, depth + 1),
                Some(b"*/") => (len, depth) = (len + 2, depth - 1),
                Some(_) => len += 1,
                // Left as it is, for the parser to reject.
                None => return self.at = self.text.len(),
            }
        }
        self.cut(len);
    }

    /// Moves past one token.
    fn advance(&mut self) {
        let rest = self.rest();
        let word = rest.iter().take_while(|&&byte| is_word(byte)).count();
        self.at += match rest {
            _ if matches!(&rest[..word], b"r" | b"br" | b"cr") => word + raw_string(&rest[word..]),
            _ if word > 0 => word,
            [b'"', ..] => quoted(rest),
            [b'\'', b'\\', ..] => quoted(rest),
            [b'\'', after @ ..] => {
                let width = self.text[self.at + 1..].chars().next().map_or(0, char::len_utf8);
                if after.get(width) == Some(&b'\'') { width + 2 } else { 1 }
            }
            [b':', b':', ..] | [b'=' | b'-', b'>', ..] | [b'.', b'.', ..] => 2,
            _ => 1,
        };
    }

    fn token(&mut self, start: usize, token: &'t str) -> Result<(), String> {
        let first = token.bytes().next().unwrap_or_default();
        if token.ends_with(['"', '#']) && token.contains("__global__") {
            self.kernels.push(start as u32..self.at as u32);
        } else if is_word(first) && !first.is_ascii_digit() {
            self.negates_test |= self.level.is_in_choice && token == "test";
            self.mention(start, token);
        }
        if self.text.len() > SMALL_FILE {
            self.skip_body(start, token);
        }
        self.nest(token, first)?;
        self.previous = [token, self.previous[0]];
        Ok(())
    }

    fn skip_body(&mut self, start: usize, token: &str) {
        let depth = self.outer.len();
        let is_plain_item = || {
            let is_named = matches!(self.rest(), [b' ', next, ..] if is_word(*next) || token == "use");
            matches!(self.previous[0], "{" | ";" | "}") && is_named && !self.level.is_in_macro
        };
        match token {
            "}" => self.end_level(start),
            _ if self.body.is_some() && !self.keeps_inner_items => {}
            "const" | "static" if matches!(self.previous[0], "*" | "'" | "raw") => {}
            "union" if self.previous[0] == "." => {}
            "use" | "const" | "static" | "type" if self.body.is_some() && is_plain_item() => {
                self.body.iter_mut().for_each(|body| _ = body.open_item.get_or_insert((start, depth)));
            }
            "fn" | "use" | "const" | "static" | "struct" | "enum" | "union" | "type" | "trait" | "impl" | "mod"
            | "extern" | "macro_rules" => {
                self.body = None;
                self.level.has_head |= token == "fn" && self.rest().starts_with(b" ") && !self.level.is_in_macro;
            }
            ";" => {
                self.level.has_head = false;
                if let Some(body) = &mut self.body {
                    body.items.extend(body.open_item.take_if(|item| item.1 == depth).map(|item| item.0..self.at));
                }
            }
            "{" if self.level.has_head && self.level.open == 0 => {
                self.level.has_head = false;
                self.body = Some(OpenBody { start: self.at, depth, items: Vec::new(), open_item: None });
            }
            _ => {}
        }
    }

    /// Cuts out the body that the brace at `end` closes, if it closes one.
    fn end_level(&mut self, end: usize) {
        let depth = self.outer.len();
        let Some(body) = self.body.take_if(|body| body.depth + 1 == depth).filter(|it| it.open_item.is_none()) else {
            return;
        };
        self.cuts.truncate(self.cuts.partition_point(|cut| cut.start < body.start));
        let mut start = body.start;
        for item in body.items.into_iter().chain(std::iter::once(end..end)) {
            self.cuts.push(start..item.start);
            start = item.end;
        }
    }

    fn mention(&mut self, start: usize, name: &str) {
        let is_type = |word: &str| word.starts_with(|first: char| first.is_ascii_uppercase());
        let is_called = matches!(self.rest(), [b'(' | b'!', ..] | [b':', b':', b'<', ..]);
        let mention = match self.previous {
            [".", _] if is_called => Mention::method(name),
            [".", _] if self.rest().starts_with(b")(") && !crate::api::c_functions_like(name).is_empty() => {
                Mention::C_API
            }
            ["fn", _] => return,
            _ if is_called && crate::api::is_c_name(name) => Mention::C_API,
            _ if is_type(name) => Mention::plain(name),
            ["::", owner] if owner == ">" || is_type(owner) && owner.len() <= 2 => Mention::method(name),
            ["::", owner] if is_type(owner) => {
                self.mentions.push((start as u32, Mention::plain(name)));
                Mention::member(owner, name)
            }
            ["::", _] => Mention::plain(name),
            _ if is_called || name == "cudarc" => Mention::plain(name),
            _ => return,
        };
        self.mentions.push((start as u32, mention));
    }

    fn nest(&mut self, token: &str, first: u8) -> Result<(), String> {
        let level = &mut self.level;
        let starts_statement = first == b'#' || is_word(first) && !matches!(token, "else" | "as");
        if token == ";" || token == "=>" || self.previous[0] == "}" && starts_statement {
            (level.chain, level.open) = (0, 0);
        }
        level.chain += 1;
        match token {
            "," => level.chain = 0,
            "<" if !self.previous[0].ends_with(|last: char| last == '<' || last.is_ascii_digit()) => level.open += 1,
            "|" if self.previous[0] == "|" => level.open += 1,
            ">" => level.open = level.open.saturating_sub(1),
            "(" | "[" | "{" => {
                self.outer.push(*level);
                let is_in_macro = level.is_in_macro || self.previous.contains(&"!");
                let is_in_choice = level.is_in_choice
                    || matches!(self.previous, ["not", _] | ["!", "cfg" | "cfg_if" | "cfg_select"])
                    || self.previous[0] == "cfg_attr" && names_path(&self.text[self.at..]);
                let outer = level.outer + level.chain + level.open;
                *level = Level { outer, is_in_macro, is_in_choice, ..Level::default() };
            }
            ")" | "]" | "}" => *level = self.outer.pop().unwrap_or_default(),
            _ => {}
        }
        if self.outer.len() > MAX_NESTING {
            return Err(format!("nests brackets deeper than the limit of {MAX_NESTING}"));
        }
        if level.outer + level.chain + level.open > MAX_CHAIN {
            return Err(format!("has an expression longer than the limit of {MAX_CHAIN} tokens"));
        }
        Ok(())
    }
}

/// Whether the rest of an attribute gives a module another file.
fn names_path(rest: &str) -> bool {
    rest.split(']').next().is_some_and(|attribute| attribute.contains("path"))
}

/// The length of the string or character literal that `text` starts with.
fn quoted(text: &[u8]) -> usize {
    let mut len = 1;
    while len < text.len() && text[len] != text[0] {
        len += if text[len] == b'\\' { 2 } else { 1 };
    }
    (len + 1).min(text.len())
}

/// The length of the raw string that `text` starts with, from its hashes on, or 0.
fn raw_string(text: &[u8]) -> usize {
    let hashes = text.iter().take_while(|&&byte| byte == b'#').count();
    if text.get(hashes) != Some(&b'"') {
        return 0;
    }
    let closes = |&at: &usize| text[at] == b'"' && text[at + 1..].starts_with(&text[..hashes]);
    (hashes + 1..text.len()).find(closes).map_or(text.len(), |at| at + 1 + hashes)
}
