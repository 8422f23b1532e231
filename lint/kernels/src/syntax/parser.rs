//! The parser's cursor. Its grammar is spread over the sibling modules.
//!
//! C++ cannot be parsed without knowing which names are types and templates, and the toolkit's headers are not read.
//! So the parser goes by the shape of the code, and by the variables and types that the item itself declares.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Definition, Expr, ExprKind};
use crate::brackets::{Bracketed, is_attribute};
use crate::lex::Token;
use crate::limits::MAX_NESTING;
use crate::name::Name;
use crate::source::Span;

/// How often a token may be tried again, on average, before the parser gives up.
const STEPS_PER_TOKEN: usize = 40;

pub(crate) fn parse(tokens: &[Token], scope: Option<Name>, is_type: &dyn Fn(Name) -> bool) -> Option<Definition> {
    let text = Bracketed::new(tokens).ok()?;
    let (end, steps) = (tokens.len(), STEPS_PER_TOKEN * tokens.len());
    let (variables, types) = Default::default();
    let (at, depth, is_split, in_angles) = Default::default();
    Parser { text, at, end, is_split, in_angles, depth, steps, scope, variables, types, is_type }.definition()
}

pub(super) struct Parser<'t> {
    pub text: Bracketed<'t>,
    pub at: usize,
    /// The end of the innermost brackets.
    pub end: usize,
    /// Whether the first half of a `>>` has been taken.
    is_split: bool,
    /// Whether `>` ends the expression.
    pub in_angles: bool,
    depth: usize,
    steps: usize,
    pub scope: Option<Name>,
    pub variables: FxHashSet<Name>,
    pub types: FxHashSet<Name>,
    /// Whether the translation unit defines a type of this name.
    pub is_type: &'t dyn Fn(Name) -> bool,
}

impl Parser<'_> {
    #[inline]
    pub fn peek(&self) -> &'static str {
        if self.is_split { ">" } else { self.ahead(0) }
    }

    #[inline]
    pub fn ahead(&self, tokens: usize) -> &'static str {
        if self.at + tokens < self.end { self.text.word(self.at + tokens) } else { "" }
    }

    pub fn is_at_word(&self) -> bool {
        self.at < self.end && self.text.is_word(self.at)
    }

    pub fn is_done(&self) -> bool {
        self.at >= self.end
    }

    /// Passes a token, or a whole group.
    pub fn skip(&mut self) {
        (self.at, self.is_split) = (self.text.after(self.at).min(self.end), false);
    }

    #[inline]
    pub fn eat(&mut self, word: &str) -> bool {
        let is_next = self.peek() == word;
        if is_next {
            self.skip();
        }
        is_next
    }

    pub fn expect(&mut self, word: &str) -> Option<()> {
        self.eat(word).then_some(())
    }

    pub fn close_angle(&mut self) -> Option<()> {
        if self.peek() == ">>" {
            self.is_split = true;
            return Some(());
        }
        self.expect(">")
    }

    pub fn identifier(&mut self) -> Option<Name> {
        let name = self.is_at_word().then(|| self.text.tokens[self.at].name)?;
        self.at += 1;
        Some(name)
    }

    /// Passes attributes and the specifiers that change nothing here.
    pub fn skip_noise(&mut self) {
        loop {
            match self.peek() {
                "__restrict__" | "__restrict" | "volatile" | "__volatile__" | "register" | "inline" | "__inline__"
                | "__inline" | "__forceinline__" | "__noinline__" | "__global__" | "__device__" | "__host__"
                | "__constant__" | "__managed__" | "__grid_constant__" | "explicit" | "mutable" | "typename"
                | "consteval" | "constinit" | "__extension__" => self.skip(),
                "[" if self.ahead(1) == "[" => self.skip(),
                word if is_attribute(word) => self.at = self.text.after(self.at + 1).min(self.end),
                _ => return,
            }
        }
    }

    /// Runs `parse`, and goes back if it fails.
    pub fn attempt<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = (self.at, self.is_split);
        let result = parse(self);
        if result.is_none() {
            (self.at, self.is_split) = before;
        }
        result
    }

    /// Runs `parse` one level further down, unless that is too deep.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let depth = self.depth;
        let result = self.deepen().and_then(|()| parse(self));
        self.depth = depth;
        result
    }

    /// Counts a level of the tree until the enclosing [`Self::nested`] ends.
    pub fn deepen(&mut self) -> Option<()> {
        self.depth += 1;
        self.steps = self.steps.checked_sub(1)?;
        (self.depth <= MAX_NESTING).then_some(())
    }

    /// Parses the whole inside of the brackets that `open` begins.
    pub fn inside<T>(&mut self, open: &str, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let after = self.text.after(self.at);
        if self.peek() != open || after == self.at + 1 || after > self.end {
            return None;
        }
        let result = self.within(self.at + 1..after - 1, parse)?;
        self.at = after;
        Some(result)
    }

    /// Parses all of a range of tokens.
    pub fn within<T>(&mut self, tokens: Range<usize>, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let outer = (self.at, self.end, self.in_angles);
        (self.at, self.end, self.in_angles) = (tokens.start, tokens.end, false);
        let result = parse(self).filter(|_| self.is_done());
        (self.at, self.end, self.in_angles) = outer;
        self.is_split = false;
        result
    }

    /// Items with commas between them, up to the end of the brackets.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.is_done() {
            items.push(item(self)?);
            self.eat("...");
            if !self.eat(",") {
                break;
            }
        }
        Some(items)
    }

    /// From the token at `start` to the last one taken.
    pub fn span_from(&self, start: usize) -> Span {
        let site = |at: usize| self.text.tokens[at.min(self.text.tokens.len() - 1)].site;
        site(start).join(site(self.at.saturating_sub(1).max(start)))
    }

    pub fn expr_from(&self, start: usize, kind: ExprKind) -> Expr {
        Expr { kind, span: self.span_from(start) }
    }

    /// The tokens from `start` on, as code that was not understood.
    pub fn unknown_from(&self, start: usize) -> Expr {
        self.expr_from(start, ExprKind::Unknown(self.text.words(start..self.at).collect()))
    }

    /// Passes a statement or a member without parsing it.
    pub fn skip_statement(&mut self) {
        while !self.is_done() {
            let word = self.peek();
            self.skip();
            let goes_on = matches!(self.peek(), ";" | "," | "else" | "(" | ".");
            if word == ";" && self.peek() != "else" || word == "{" && !goes_on {
                return;
            }
        }
    }
}
