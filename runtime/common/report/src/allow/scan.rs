//! Finds the `allow` comments and attributes of one file, and the lines that each covers.

use std::{
    ops::{Range, RangeInclusive},
    path::Path,
};

use inflight_attributes::{AllowArguments, TestArguments, applied_by_cfg_attr, arguments};
use syn::Meta;

use super::Allow;
use crate::{
    Location, Role,
    lexer::{Kind, Language, Token, statement_end, tokens},
    source::SourceFile,
};

/// A string literal with one of these words is CUDA source, whose comments count.
const CUDA_WORDS: [&str; 3] = ["__global__", "__device__", "__shared__"];

/// The allows in `text`, which is Rust if `path` ends in `.rs`, and else C or CUDA.
pub fn scan(path: &Path, text: String) -> Vec<Allow> {
    if !text.contains("inflight") {
        return Vec::new();
    }
    let language = if path.extension().is_some_and(|ending| ending == "rs") { Language::Rust } else { Language::C };
    let file = SourceFile::new(text);
    let mut scanner = Scanner { path, file: &file, allows: Vec::new(), conditional: Vec::new() };
    scanner.scan(0..file.text().len(), language);
    let Scanner { mut allows, conditional, .. } = scanner;
    for allow in &mut allows {
        allow.conditional = conditional.iter().any(|lines| lines.contains(&allow.place.line));
    }
    allows
}

struct Scanner<'a> {
    path: &'a Path,
    file: &'a SourceFile,
    allows: Vec<Allow>,
    /// The lines under a `#[cfg]` or a `#[test]`.
    conditional: Vec<RangeInclusive<u32>>,
}

impl Scanner<'_> {
    fn scan(&mut self, range: Range<usize>, language: Language) {
        let all = tokens(self.file.text(), range, language);
        let (comments, code): (Vec<_>, Vec<_>) = all.into_iter().partition(|token| token.kind == Kind::Comment);
        for comment in &comments {
            self.comment(comment, &code);
        }
        if language == Language::C {
            return;
        }
        for (index, token) in code.iter().enumerate() {
            if token.text == "#" {
                self.attribute(&code[index..]);
            } else if token.kind == Kind::Literal && CUDA_WORDS.iter().any(|word| token.text.contains(word)) {
                let opening = token.text.find('"').map_or(0, |quote| quote + 1);
                self.scan(token.span.start + opening..token.span.end, Language::C);
            }
        }
    }

    /// A comment behind code covers its own line. One that stands alone covers the statement or item below it.
    fn comment(&mut self, comment: &Token<'_>, code: &[Token<'_>]) {
        let Some(rules) = rules_of_comment(comment.text) else { return };
        let line = self.line_at(comment.span.start);
        let (before, after) = code.split_at(code.partition_point(|token| token.span.start < comment.span.start));
        let trails = before.last().is_some_and(|token| self.line_at(token.span.end) == line);
        let lines = if trails { None } else { self.statement_lines(after) };
        self.allows.push(self.allow(comment.span.clone(), lines.unwrap_or(line..=line), rules));
    }

    fn attribute(&mut self, code: &[Token<'_>]) {
        let Some([pound, _, inside @ .., close]) = brackets(code) else { return };
        let Some(first) = inside.first() else { return };
        if !["inflight", "cfg", "cfg_attr", "test", ":"].contains(&first.text) {
            return;
        }
        let Some(lines) = self.statement_lines(code) else { return };
        if matches!(first.text, "cfg" | "cfg_attr" | "test") {
            self.conditional.push(lines.clone());
        }
        if let Ok(meta) = syn::parse_str(&self.file.text()[first.span.start..close.span.start]) {
            self.annotation(&meta, &(pound.span.start..close.span.end), &lines);
        }
    }

    fn annotation(&mut self, meta: &Meta, span: &Range<usize>, lines: &RangeInclusive<u32>) {
        let is = |name: &str| meta.path().segments.iter().map(|segment| &segment.ident).eq(["inflight", name].iter());
        if is("allow") {
            let names = arguments::<AllowArguments>(meta).into_iter().flat_map(|allow| allow.rules);
            self.allows.push(self.allow(span.clone(), lines.clone(), names.map(|name| name.text).collect()));
        } else if is("test") {
            self.conditional.push(lines.clone());
            if let Some(rule) = arguments::<TestArguments>(meta).and_then(|test| test.expect) {
                let allow = self.allow(span.clone(), lines.clone(), vec![rule.name().into()]);
                self.allows.push(Allow { expects: true, ..allow });
            }
        }
        applied_by_cfg_attr(meta).iter().for_each(|inner| self.annotation(inner, span, lines));
    }

    fn statement_lines(&self, code: &[Token<'_>]) -> Option<RangeInclusive<u32>> {
        let last = statement_end(self.file.text(), code)?;
        Some(self.line_at(code.first()?.span.start)..=self.line_at(last.span.end))
    }

    fn line_at(&self, offset: usize) -> u32 {
        self.file.position(offset).0
    }

    fn allow(&self, span: Range<usize>, lines: RangeInclusive<u32>, rules: Vec<String>) -> Allow {
        let (line, column) = self.file.position(span.start);
        let end = Some(self.file.position(span.end));
        let place =
            Location { file: self.path.to_owned(), line, column, end, label: String::new(), role: Role::Primary };
        Allow::new(place, lines, rules)
    }
}

/// The tokens of the `#[..]` that `code` starts with.
fn brackets<'t, 'a>(code: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    const LONGEST: usize = 256;
    code.get(1).filter(|token| token.text == "[")?;
    let mut depth = 0;
    let close = code.iter().take(LONGEST).position(|token| {
        depth += i32::from(token.text == "[") - i32::from(token.text == "]");
        depth == 0 && token.text == "]"
    })?;
    Some(&code[..=close])
}

/// The names in `// inflight: allow(a, b) reason`; none if the list is malformed. A doc comment is no allow.
fn rules_of_comment(comment: &str) -> Option<Vec<String>> {
    let directive = comment[2..].trim_start().strip_prefix("inflight")?.trim_start().strip_prefix(':')?;
    let rest = directive.trim_start().strip_prefix("allow").filter(|rest| !rest.starts_with(char::is_alphanumeric))?;
    let list = rest.trim_start().strip_prefix('(').and_then(|rest| rest.split_once(')')).map_or("", |(list, _)| list);
    let names = list.split(',').map(str::trim).take_while(|name| !name.starts_with("reason"));
    Some(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
}
