//! One pass over a Rust file's bytes, ahead of syn.
//!
//! It refuses nesting that would overflow the parser's stack, cuts comments out (syn would make attributes of the doc
//! comments, which is slow), and notes which names are called, also inside macros. In a large file it cuts out the
//! parameters and bodies of functions too, but for the items that they declare: those that matter are parsed later.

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

/// A way to name a function, a type or a field, hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mention(u64);

impl Mention {
    /// Any function of the C interfaces of CUDA, its libraries and MPI.
    pub const C_API: Self = Self(0);

    /// What may be a literal or a field whose name a macro is given.
    pub const MACROS_DATA: Self = Self(1);

    /// `self` among parameters that are cut out.
    pub const RECEIVER: Self = Self(2);

    /// `name(..)`, `module::name`, `name!` or a type's name.
    pub fn plain(name: &str) -> Self {
        Self::member("", name)
    }

    /// `.name(..)` or `T::name`.
    pub fn method(name: &str) -> Self {
        Self::member(".", name)
    }

    /// `Name { .. }` or `Name(..)`, in an expression or a pattern. The name is that of a [type](is_type) or a variant.
    pub fn literal(name: &str) -> Self {
        Self::member("{", name)
    }

    /// `.name` without a call.
    pub fn field(name: &str) -> Self {
        Self::member("..", name)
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
    /// Whether that head has had its parameter list.
    has_parameters: bool,
    /// Where the present statement begins, as long as it has only attributes and words such as `pub`.
    opening: Option<usize>,
}

/// An item that a body declares.
struct OpenItem {
    start: usize,
    /// How many levels lie around it.
    depth: usize,
    /// Whether a brace may end it, and not only a semicolon.
    has_block: bool,
}

/// The body or the parameter list of a function that is being scanned.
struct OpenBody {
    start: usize,
    is_parameters: bool,
    /// How many levels lie around it.
    depth: usize,
    /// The statements that declare an item, and one that has not ended.
    items: Vec<Range<usize>>,
    open_item: Option<OpenItem>,
}

impl OpenBody {
    fn end_item(&mut self, end: usize, ends_here: impl FnOnce(&mut OpenItem) -> bool) {
        self.items.extend(self.open_item.take_if(ends_here).map(|item| item.start..end));
    }
}

struct Scanner<'t> {
    text: &'t str,
    at: usize,
    is_described: bool,
    cuts: Vec<Range<usize>>,
    mentions: Vec<(u32, Mention)>,
    kernels: Vec<Range<u32>>,
    negates_test: bool,
    level: Level,
    outer: Vec<Level>,
    /// `None` once it has what may be an item, and the start of that is not clear.
    body: Option<OpenBody>,
    /// The last two tokens, the latest first.
    previous: [&'t str; 2],
}

/// Scans a file, or says which limit it is over and at which offset. Of a file that `is_described` by the tables, only the
/// names of the functions and types matter, so their attributes, parameters, fields and inner items are cut out too.
pub fn scan(text: &str, is_described: bool) -> Result<Scan, (usize, String)> {
    let mut scanner = Scanner {
        text,
        at: 0,
        is_described,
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
    const IS_WORD: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    IS_WORD[usize::from(byte)]
}

pub fn is_type(word: &str) -> bool {
    word.as_bytes().first().is_some_and(u8::is_ascii_uppercase)
}

fn is_number(word: &str) -> bool {
    word.as_bytes().first().is_some_and(u8::is_ascii_digit)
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
        if self.is_described && self.body.is_some() {
            self.pass_plain_text();
        }
        let start = self.at;
        match self.rest() {
            [] => {}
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

    /// Moves on to what may open or close anything, with the word before it, which may begin a raw string.
    fn pass_plain_text(&mut self) {
        let matters = |byte: &u8| matches!(byte, b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'"' | b'\'' | b'/' | b'#');
        let plain = self.rest().split(matters).next().unwrap_or_default();
        self.at += plain.iter().rposition(|&byte| !is_word(byte)).map_or(0, |last| last + 1);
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
        if matches!(token.as_bytes(), [_, .., b'"' | b'#']) && token.contains("__global__") {
            self.kernels.push(start as u32..self.at as u32);
        } else if first == b'$' && (self.previous[0] == "." || self.rest().starts_with(b"(")) {
            self.mentions.push((start as u32, Mention::MACROS_DATA));
        } else if is_word(first) && !(self.is_described && self.body.is_some()) {
            self.negates_test |= self.level.is_in_choice && token == "test";
            self.mentions.extend(self.data_mention(token).map(|mention| (start as u32, mention)));
            if !is_number(token) {
                self.mention(start, token);
            }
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
        let opening = if matches!(self.previous[0], "{" | ";" | "}") { Some(start) } else { self.level.opening };
        let is_opening = matches!((self.previous[0], token), (_, "#" | "pub" | "unsafe") | ("#", "[") | ("pub", "("));
        self.level.opening = opening.filter(|_| is_opening);
        match token {
            "}" | ")" => self.end_level(start),
            _ if self.body.is_some() && self.is_described => {}
            "const" | "static" if matches!(self.previous[0], "*" | "'" | "raw") => {}
            "union" if self.previous[0] == "." => {}
            "fn" | "use" | "const" | "static" | "struct" | "enum" | "union" | "type" | "trait" | "impl" | "mod"
            | "extern" | "macro_rules" => self.begin_item(start, token, opening),
            ";" => {
                self.level.has_head = false;
                self.body.iter_mut().for_each(|body| body.end_item(self.at, |item| item.depth == depth));
            }
            "{" | "(" if self.level.has_head && self.level.open == 0 && (token == "{" || self.starts_parameters()) => {
                let is_parameters = token == "(";
                (self.level.has_head, self.level.has_parameters) = (is_parameters, is_parameters);
                self.body = Some(OpenBody { start: self.at, is_parameters, depth, items: Vec::new(), open_item: None });
            }
            "self" if self.body.as_ref().is_some_and(|it| it.is_parameters) && !self.rest().starts_with(b"::") => {
                self.mentions.push((start as u32, Mention::RECEIVER));
            }
            _ => {}
        }
    }

    /// Whether a parenthesis in a head is not one of the result's type or of a bound. In a described file none matters.
    fn starts_parameters(&self) -> bool {
        self.is_described || !self.level.has_parameters
    }

    /// `opening` is where the statement begins, if the keyword comes first in it.
    fn begin_item(&mut self, start: usize, keyword: &str, opening: Option<usize>) {
        let is_named = match (keyword, self.rest()) {
            ("union", _) => false,
            ("macro_rules", rest) => rest.starts_with(b"!"),
            ("use" | "impl" | "extern", _) => true,
            (_, rest) => matches!(rest, [b' ', next, ..] if is_word(*next)),
        };
        let has_block = !matches!(keyword, "use" | "const" | "static" | "type");
        match (&mut self.body, opening.filter(|_| is_named && !self.level.is_in_macro)) {
            (Some(OpenBody { open_item: Some(item), .. }), _) if item.has_block => {}
            (Some(body), Some(start)) => {
                body.open_item.get_or_insert(OpenItem { start, depth: self.outer.len(), has_block });
            }
            _ => {
                self.body = None;
                let is_cut = keyword == "fn" || self.is_described && matches!(keyword, "struct" | "enum");
                if is_cut && self.rest().starts_with(b" ") && !self.level.is_in_macro {
                    (self.level.has_head, self.level.has_parameters) = (true, false);
                    if let Some(attributes) = opening.filter(|_| self.is_described) {
                        self.cut_around(attributes..start, &[]);
                    }
                }
            }
        }
    }

    /// Ends the item or cuts out the body that the bracket at `end` closes, if it closes one.
    fn end_level(&mut self, end: usize) {
        let depth = self.outer.len();
        let is_generic_argument = matches!(self.rest().trim_ascii_start(), [b'>' | b',', ..]);
        if let Some(body) = self.body.as_mut().filter(|_| self.text.as_bytes()[end] == b'}' && !is_generic_argument) {
            body.end_item(self.at, |item| item.has_block && item.depth + 1 == depth);
        }
        let Some(body) = self.body.take_if(|body| body.depth + 1 == depth).filter(|it| it.open_item.is_none()) else {
            return;
        };
        self.cut_around(body.start..end, &body.items);
    }

    /// Cuts out text that has been scanned, but for the parts that are `kept`.
    fn cut_around(&mut self, Range { mut start, end }: Range<usize>, kept: &[Range<usize>]) {
        self.cuts.truncate(self.cuts.partition_point(|cut| cut.start < start));
        for part in kept.iter().chain([&(end..end)]) {
            self.cuts.push(start..part.start);
            start = part.end;
        }
    }

    /// The field or the literal that a word may name.
    fn data_mention(&self, name: &str) -> Option<Mention> {
        let may_open = || matches!(self.rest().trim_ascii_start(), [b'(' | b'{' | b'/', ..] | [b':', b':', b'<', ..]);
        match self.previous {
            [".", _] => (!self.rest().starts_with(b"(")).then(|| Mention::field(name)),
            ["#", "r"] => Some(Mention::field(name)),
            ["$", _] => may_open().then_some(Mention::MACROS_DATA),
            _ => (is_type(name) && may_open()).then(|| Mention::literal(name)),
        }
    }

    fn mention(&mut self, start: usize, name: &str) {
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

#[cfg(test)]
mod tests {
    use super::*;

    /// What the parser gets of a large file, without the white space.
    fn kept(code: &str, is_described: bool) -> String {
        let mut text = format!("use a;{code}{}", " ".repeat(SMALL_FILE));
        scan(&text, is_described).unwrap().cuts.into_iter().rev().for_each(|cut| text.replace_range(cut, " "));
        syn::parse_file(&text).unwrap();
        text.split_whitespace().collect::<String>().replacen("usea;", "", 1)
    }

    #[test]
    fn a_body_keeps_only_its_items() {
        for item in [
            "use b::{c, d};",
            "#[cfg(unix)] pub(crate) const A: B = B { c: 1 };",
            "#[derive(Clone)] struct A(u8);",
            "unsafe fn inner() -> [u8; 2] { use c; [1, 2] }",
            "impl<T> Vec3<T, { 1 + 2 }> { fn a() {} }",
            "extern \"C\" { fn a(); }",
            "macro_rules! a { () => { static B: u8 = 1; }; }",
        ] {
            let code = format!("fn f(a: u8) {{ one(); if a < 2 {{ {item} two() }} three(); }}");
            assert_eq!(kept(&code, false), format!("fnf(){{{}}}", item.replace(' ', "")));
        }
    }

    #[test]
    fn a_body_stays_whole_where_an_item_has_no_clear_start() {
        for statement in ["thread_local! { static A: u8 = 1; }", "const fn a() {}", "async fn a() {}"] {
            let code = format!("fn f() {{ one(); {statement} two(); }}");
            assert_eq!(kept(&code, false), code.replace(' ', ""));
        }
    }

    #[test]
    fn a_head_keeps_all_but_its_parameters() {
        let head = "fn f<F: Fn(u8) -> (u8, u8), G>(&self, (a, b): (F, G)) -> (u8, fn(u8)) where G: Fn(u8)";
        assert_eq!(
            kept(&format!("{head} {{ one() }}"), false),
            head.replace("&self, (a, b): (F, G)", "").replace(' ', "") + "{}"
        );
    }

    #[test]
    fn a_described_file_keeps_names_and_aliases() {
        let code = "#[repr(C)] pub enum A { B = 1 } pub struct C(u8); #[cfg(unix)] pub type D = fn(u8);
            #[cfg(unix)] pub unsafe fn e<F: Fn(u8)>(f: F) -> A { static G: u8 = 1; }";
        assert_eq!(kept(code, true), "enumA{}structC();#[cfg(unix)]pubtypeD=fn(u8);fne<F:Fn(u8)>()->A{}");
    }

    #[test]
    fn fields_and_literals_are_mentioned() {
        let has = |code, mention| scan(code, false).unwrap().mentions.iter().any(|found| found.1 == mention);
        let fields = "a.b; a.c(); a.r#in; a.1.2; a.3 .4; a.5\n.d";
        let names = ["b", "c", "in", "1", "2", "4", "d"];
        assert_eq!(names.map(|name| has(fields, Mention::field(name))), [true, false, true, true, true, true, true]);
        let literals = "D { e }; F::<u8>(1); G::h(); K::L(1); M // n\n { o }";
        let names = ["D", "F", "G", "L", "M"];
        assert_eq!(names.map(|name| has(literals, Mention::literal(name))), [true, true, false, true, true]);
        let macros = ["$i { j }", "$a.$b", "$a.$($b).+", "$($a)::+ { b }", "$a + $b"];
        assert_eq!(macros.map(|code| has(code, Mention::MACROS_DATA)), [true, true, true, true, false]);
    }
}
