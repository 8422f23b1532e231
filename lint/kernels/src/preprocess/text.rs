//! One source, lexed once and split into its directives and the tokens between them.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::macros::Macro;
use crate::item::Item;
use crate::lex::{Token, lex};
use crate::name::Name;
use crate::source::{Source, Span};

pub(crate) struct Text {
    pub id: u32,
    pub source: Arc<Source>,
    pub(super) tokens: Vec<Token>,
    /// Each with the number of tokens that come before it.
    pub(super) directives: Vec<(usize, Directive)>,
    pub mentions_shared: bool,
    /// What it has expanded to so far, if it is a header.
    pub(super) expansions: Mutex<Vec<Arc<Expansion>>>,
}

/// A header's items, with all that they depend on.
pub(super) struct Expansion {
    pub stretches: Vec<(u32, Range<usize>)>,
    /// Each name, the first stretch that mentions it, and the macro that it stood for.
    pub consulted: Vec<(Name, usize, Option<Span>)>,
    pub items: Vec<Arc<Item>>,
}

pub(super) enum Directive {
    If(Test),
    Else(Test),
    End,
    Define(Name, Arc<Macro>),
    Undefine(Name),
    Include(Include),
    Once,
}

pub(super) enum Test {
    Holds(Vec<Token>),
    Defined(Name, bool),
    Always,
}

pub(super) struct Include {
    pub name: Name,
    pub is_quoted: bool,
    /// Whether it stands inside a function, a type or an initializer.
    pub is_nested: bool,
    /// The offset of the directive in the source.
    pub at: u32,
}

impl Text {
    pub fn new(id: u32, source: Arc<Source>) -> Self {
        let all = lex(&source.text, id);
        let (mut tokens, mut directives) = (Vec::with_capacity(all.len()), Vec::new());
        let mut nesting = Nesting::default();
        for line in all.chunk_by(|_, next| !next.starts_line) {
            match line {
                [hash, rest @ ..] if hash.name == "#" => {
                    let is_nested = || nesting.is_nested(&tokens);
                    directives.extend(directive(rest, is_nested).map(|directive| (tokens.len(), directive)));
                }
                _ => tokens.extend_from_slice(line),
            }
        }
        let mentions_shared = source.text.contains("__shared__");
        Self { id, source, tokens, directives, mentions_shared, expansions: Mutex::default() }
    }

    pub(super) fn folder_of(&self, include: &Include) -> &Path {
        self.source.path_at(include.at).and_then(Path::parent).unwrap_or(Path::new(""))
    }
}

fn directive(line: &[Token], is_nested: impl FnOnce() -> bool) -> Option<Directive> {
    let (word, rest) = line.split_first()?;
    let name = rest.first().map(|token| token.name);
    Some(match word.name.as_str() {
        "if" => Directive::If(Test::Holds(rest.to_vec())),
        "ifdef" | "ifndef" => Directive::If(Test::Defined(name.unwrap_or_default(), word.name == "ifdef")),
        "elif" => Directive::Else(Test::Holds(rest.to_vec())),
        "elifdef" | "elifndef" => Directive::Else(Test::Defined(name.unwrap_or_default(), word.name == "elifdef")),
        "else" => Directive::Else(Test::Always),
        "endif" => Directive::End,
        "define" => Directive::Define(name?, Arc::new(Macro::new(rest)?)),
        "undef" => Directive::Undefine(name?),
        "pragma" if name? == "once" => Directive::Once,
        "include" => {
            let spelled: String = rest.iter().map(|token| token.name.as_str()).collect();
            let name = Name::new(spelled.trim_matches(['"', '<', '>']));
            let is_quoted = spelled.starts_with('"');
            Directive::Include(Include { name, is_quoted, is_nested: is_nested(), at: word.site.start })
        }
        _ => return None,
    })
}

/// Counts the open braces that are not those of a namespace or of `extern "C"`.
#[derive(Default)]
struct Nesting {
    counted: usize,
    depth: usize,
}

impl Nesting {
    fn is_nested(&mut self, tokens: &[Token]) -> bool {
        for at in std::mem::replace(&mut self.counted, tokens.len())..tokens.len() {
            let opens_scope = |before: &Token| before.name == "namespace" || before.name == "\"C\"";
            match tokens[at].name.as_str() {
                "{" if self.depth > 0 || !tokens[at.saturating_sub(2)..at].iter().any(opens_scope) => self.depth += 1,
                "}" => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        self.depth > 0
    }
}
