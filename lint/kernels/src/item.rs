//! Cuts a preprocessed file into top-level items by its brackets, without parsing them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;

use crate::brackets::{Bracketed, is_attribute};
use crate::lex::Token;
use crate::limits::Refusal;
use crate::name::Name;
use crate::source::Span;
use crate::syntax::Definition;
use crate::traits::Traits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ItemKind {
    Kernel,
    Function,
    Type,
    Variable,
    /// `template __global__ void k<float>(..);`
    Instantiation,
}

pub(crate) struct Item {
    pub kind: ItemKind,
    pub names: Vec<Name>,
    /// Of its first name.
    pub span: Span,
    /// The innermost named namespace around it, or the scope that its name is qualified with.
    pub scope: Option<Name>,
    pub tokens: Box<[Token]>,
    pub parsed: OnceLock<Option<Definition>>,
    traits: OnceLock<Traits>,
    words: OnceLock<Box<[Name]>>,
}

impl Item {
    /// Its identifiers, each once.
    pub fn words(&self) -> &[Name] {
        self.words.get_or_init(|| {
            let mut seen = FxHashSet::with_capacity_and_hasher(self.tokens.len() / 8, Default::default());
            let words = self.tokens.iter().filter(|token| token.is_word()).map(|token| token.name);
            words.filter(|word| seen.insert(*word)).collect()
        })
    }

    /// Of its own words alone.
    pub fn traits(&self) -> Traits {
        *self.traits.get_or_init(|| Traits::of(&self.tokens))
    }

    /// Whether a word stands before its name.
    pub fn is_marked(&self, word: &str) -> bool {
        self.tokens.iter().take_while(|token| token.site != self.span).any(|token| token.name == word)
    }

    pub fn is_template(&self) -> bool {
        matches!(&self.tokens[..], [word, _, first, ..] if word.name == "template" && first.name != ">")
    }

    /// Tells it from every other item that exists.
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

pub(crate) fn split_items(tokens: &[Token]) -> Result<Vec<Arc<Item>>, Refusal> {
    let text = Bracketed::new(tokens)?;
    let (mut items, mut namespaces, mut at) = (Vec::new(), Vec::<Option<Name>>::new(), 0);
    while at < tokens.len() {
        let namespace = namespaces.last().copied().flatten();
        at = match text.word(at) {
            ";" => at + 1,
            "inline" if text.word(at + 1) == "namespace" => at + 1,
            "}" => {
                namespaces.pop();
                at + 1
            }
            "extern" if text.word(at + 2) == "{" => {
                namespaces.push(namespace);
                at + 3
            }
            "namespace" => {
                let end = (at..).find(|&end| matches!(text.word(end), "{" | ";" | "")).unwrap_or(at);
                namespaces.extend((text.word(end) == "{").then(|| text.words(at + 1..end).last().or(namespace)));
                end + 1
            }
            _ => {
                let (mut head, mut end) = (Head::default(), at);
                while !matches!((text.word(end), &head.function), (";" | "}" | "", _) | ("{", Some(_))) {
                    end = head.read(&text, end);
                }
                let end = match text.word(end) {
                    "}" => end,
                    // A body that is never closed.
                    "{" if text.after(end) == end + 1 => tokens.len(),
                    _ => text.after(end).min(tokens.len()),
                };
                items.extend(head.into_item(&text, at..end, namespace).map(Arc::new));
                end
            }
        };
    }
    Ok(items)
}

/// What the tokens outside an item's brackets say about it. Names are token indices.
#[derive(Default)]
struct Head {
    /// The name and the parameter list.
    function: Option<Range<usize>>,
    /// Calls of macros from headers that were not found.
    junk: Vec<Range<usize>>,
    names: Vec<usize>,
    is_kernel: bool,
    is_type: bool,
    is_enum: bool,
    is_alias: bool,
    has_body: bool,
    /// After `=`, or after the `:` or `->` that ends a class's or a function's own name.
    is_past_name: bool,
}

impl Head {
    fn read(&mut self, text: &Bracketed, at: usize) -> usize {
        match text.word(at) {
            "__global__" => self.is_kernel = true,
            "struct" | "class" | "union" | "using" => self.is_type = true,
            "typedef" => (self.is_type, self.is_alias) = (true, true),
            "enum" => (self.is_type, self.is_enum) = (true, true),
            "operator" => (self.function, self.is_past_name) = (Some(at..at + 1), true),
            "=" => (self.is_past_name, self.is_alias) = (true, true),
            ":" | "->" | "requires" => self.is_past_name = true,
            "," if self.function.is_none() && (self.has_body || !self.is_type) => self.is_past_name = false,
            "{" => {
                let inside = at + 1..text.after(at) - 1;
                let is_constant = |&name: &usize| self.is_enum && matches!(text.word(name - 1), "{" | ",");
                self.names.extend(inside.filter(is_constant).collect::<Vec<_>>());
                (self.has_body, self.is_past_name) = (true, self.is_past_name && !self.is_type);
            }
            "decltype" | "noexcept" | "throw" if text.word(at + 1) == "(" => return text.after(at + 1),
            word if is_attribute(word) => return text.after(at + 1),
            word if text.is_word(at) => {
                let next = (text.word(at + 1) == "<").then(|| text.after_angles(at + 1)).flatten().unwrap_or(at + 1);
                match text.word(next) {
                    _ if self.is_past_name || matches!(word, "template" | "final") => {}
                    "(" => self.junk.extend(self.function.replace(at..text.after(next))),
                    "=" | "[" | "," | ";" | "{" | ":" | "final" | "__attribute__" => self.names.push(at),
                    _ => {}
                }
                return next;
            }
            _ => {}
        }
        text.after(at)
    }

    fn into_item(self, text: &Bracketed, range: Range<usize>, namespace: Option<Name>) -> Option<Item> {
        let is_instantiation = text.word(range.start) == "template" && text.word(range.start + 1) != "<";
        let (kind, names) = match self.function {
            Some(name) if is_instantiation => (ItemKind::Instantiation, vec![name.start]),
            Some(_) if !range.clone().rev().any(|at| text.word(at) == "{") => return None,
            Some(name) => (if self.is_kernel { ItemKind::Kernel } else { ItemKind::Function }, vec![name.start]),
            None if self.is_type && !self.has_body && !self.is_alias => return None,
            None => (if self.is_type { ItemKind::Type } else { ItemKind::Variable }, self.names),
        };
        let first = *names.first()?;
        let mut names: Vec<_> = names.into_iter().map(|at| text.tokens[at].name).collect();
        names.dedup();
        if names[0] == "operator" {
            let symbol = (first + 1..text.after(first + 1)).map(|at| text.word(at));
            names[0] = Name::new(&std::iter::once("operator").chain(symbol).collect::<String>());
        }
        let tokens = match self.junk.is_empty() {
            true => text.tokens[range.clone()].into(),
            false => {
                let kept = range.clone().filter(|at| !self.junk.iter().any(|junk| junk.contains(at)));
                kept.map(|at| text.tokens[at]).collect()
            }
        };
        let scope = qualifier(text, range.start..first).or(namespace);
        let (parsed, traits, words) = Default::default();
        Some(Item { kind, names, span: text.tokens[first].site, scope, tokens, parsed, traits, words })
    }
}

/// The `Scope` of tokens that end in `Scope::` or `Scope<..>::`.
fn qualifier(text: &Bracketed, before: Range<usize>) -> Option<Name> {
    let colons = before.end.checked_sub(1).filter(|&at| text.word(at) == "::")?;
    let ends_at_colons =
        |&at: &usize| at + 1 == colons || text.word(at + 1) == "<" && text.after_angles(at + 1) == Some(colons);
    (before.start..colons).filter(|&at| text.is_word(at)).find(ends_at_colons).map(|at| text.tokens[at].name)
}
