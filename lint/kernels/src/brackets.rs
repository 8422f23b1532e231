//! Tokens whose brackets have been paired.

use std::ops::Range;

use crate::lex::Token;
use crate::limits::{MAX_NESTING, Refusal};
use crate::name::Name;

/// Words whose parenthesized operand says nothing that matters here.
pub(crate) fn is_attribute(word: &str) -> bool {
    matches!(
        word,
        "__launch_bounds__"
            | "__attribute__"
            | "__align__"
            | "__builtin_align__"
            | "alignas"
            | "__declspec"
            | "__cluster_dims__"
            | "__maxnreg__"
            | "_Pragma"
    )
}

pub(crate) struct Bracketed<'t> {
    pub tokens: &'t [Token],
    /// For each opening bracket, the index of its partner.
    partners: Vec<u32>,
}

impl<'t> Bracketed<'t> {
    pub fn new(tokens: &'t [Token]) -> Result<Self, Refusal> {
        let mut partners: Vec<u32> = (0..tokens.len() as u32).collect();
        let mut open = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            match token.name.as_bytes() {
                b"(" | b"[" | b"{" if open.len() == MAX_NESTING => return Err(Refusal::Nesting),
                b"(" | b"[" | b"{" => open.push(at),
                b")" | b"]" | b"}" => open.pop().into_iter().for_each(|start| partners[start] = at as u32),
                _ => {}
            }
        }
        Ok(Self { tokens, partners })
    }

    /// A token's spelling; empty past either end.
    #[inline]
    pub fn word(&self, at: usize) -> &'static str {
        self.tokens.get(at).map_or("", |token| token.name.as_str())
    }

    pub fn is_word(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is_word())
    }

    /// The identifiers in a range of tokens.
    pub fn words(&self, tokens: Range<usize>) -> impl Iterator<Item = Name> {
        self.tokens.get(tokens).into_iter().flatten().filter(|token| token.is_word()).map(|token| token.name)
    }

    /// The index past a token, or past the whole group if it is an opening bracket.
    pub fn after(&self, at: usize) -> usize {
        self.partners.get(at).map_or(at, |&partner| partner as usize) + 1
    }

    /// The index past the `>` that closes the `<` at `open`, if there is one in the same expression.
    pub fn after_angles(&self, open: usize) -> Option<usize> {
        const LONGEST_LIST: usize = 512;
        let (mut at, mut depth) = (open, 0);
        for _ in 0..LONGEST_LIST {
            match self.word(at) {
                "<" => depth += 1,
                ">" => depth -= 1,
                ">>" => depth -= 2,
                "" | ";" | "}" | ")" | "]" => return None,
                "{" if self.word(at + 1) != "}" => return None,
                _ => {}
            }
            at = self.after(at);
            if depth <= 0 {
                return Some(at);
            }
        }
        None
    }
}
