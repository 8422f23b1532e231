//! Macro definitions and their expansion.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::lex::{Token, TokenKind, lex};
use crate::limits::{MAX_MACRO_DEPTH, MAX_MACRO_TOKENS, Refusal};
use crate::name::Name;
use crate::source::Span;

/// Pasting may double a token's length at each level.
const LONGEST_PASTE: usize = 1024;

pub(super) struct Macro {
    /// Of its name, where it is defined.
    site: Span,
    /// `None` for an object-like macro.
    parameters: Option<Vec<Name>>,
    variadic: bool,
    body: Vec<Token>,
    /// Findings in a macro that defines whole functions point into it. Otherwise they point at its use.
    defines_function: bool,
}

impl Macro {
    /// From the tokens after `#define`.
    pub fn new(tokens: &[Token]) -> Option<Self> {
        let (name, rest) = tokens.split_first()?;
        let (mut parameters, mut variadic, mut body) = (None, false, rest);
        if rest.first().is_some_and(|open| open.name == "(" && open.site.start == name.site.end) {
            let close = rest.iter().position(|token| token.name == ")")?;
            let list = &rest[1..close];
            let mut names: Vec<_> = list.iter().filter(|token| token.is_word()).map(|token| token.name).collect();
            variadic = list.last().is_some_and(|last| last.name == "...");
            if variadic && !matches!(list, [.., name, _] if name.is_word()) {
                names.push(Name::new("__VA_ARGS__"));
            }
            (parameters, body) = (Some(names), &rest[close + 1..]);
        }
        let mentions = |word| body.iter().any(|token| token.name == word);
        let defines_function = mentions("{") && ["__global__", "__device__", "extern"].into_iter().any(mentions);
        Some(Self { site: name.site, parameters, variadic, body: body.to_vec(), defines_function })
    }
}

/// Counts the `#define` and `#undef` lines that have been followed.
pub(super) type Time = u32;

/// What a name stands for from some time on.
type Meaning = (Time, Option<Arc<Macro>>);

/// What each name has been defined as, at each point of a translation unit.
#[derive(Default)]
pub(super) struct Macros {
    history: FxHashMap<Name, Vec<Meaning>>,
    now: Time,
}

impl Macros {
    pub fn now(&self) -> Time {
        self.now
    }

    pub fn set(&mut self, name: Name, definition: Option<Arc<Macro>>) {
        self.now += 1;
        self.history.entry(name).or_default().push((self.now, definition));
    }

    pub fn has(&self, name: Name) -> bool {
        self.at(name, self.now).is_some()
    }

    fn at(&self, name: Name, time: Time) -> Option<&Macro> {
        self.history.get(&name)?.iter().rfind(|(since, _)| *since <= time)?.1.as_deref()
    }

    /// Tells one definition from all others of the same compiler.
    pub fn identity(&self, name: Name, time: Time) -> Option<Span> {
        self.at(name, time).map(|definition| definition.site)
    }
}

pub(super) struct Expander<'m> {
    macros: &'m Macros,
    time: Time,
    /// The macros being rescanned, innermost last.
    active: Vec<&'m Macro>,
    tokens_moved: usize,
    /// When each name was first looked up, if that is wanted.
    pub consulted: Option<FxHashMap<Name, Time>>,
}

/// Tokens to scan: a stack of those that expansions gave, in front of the rest of the text.
struct Input<'t> {
    pending: Vec<Token>,
    rest: &'t [Token],
}

impl<'m> Expander<'m> {
    pub fn new(macros: &'m Macros, records: bool) -> Self {
        Self { macros, time: 0, active: Vec::new(), tokens_moved: 0, consulted: records.then(FxHashMap::default) }
    }

    pub fn expand(&mut self, tokens: &[Token], time: Time, output: &mut Vec<Token>) -> Result<(), Refusal> {
        self.time = time;
        self.scan(tokens, output, 0)
    }

    fn scan(&mut self, tokens: &[Token], output: &mut Vec<Token>, depth: usize) -> Result<(), Refusal> {
        let mut input = Input { pending: Vec::new(), rest: tokens };
        while let Some(mut token) = self.next(&mut input) {
            let Some(definition) = self.definition(token) else {
                output.push(token);
                continue;
            };
            if self.active.iter().any(|active| std::ptr::eq(*active, definition)) {
                output.push(Token { kind: TokenKind::Frozen, ..token });
                continue;
            }
            let Some(arguments) = self.arguments(definition, &mut input, &mut token.site) else {
                output.push(token);
                continue;
            };
            if depth + self.active.len() > MAX_MACRO_DEPTH {
                return Err(Refusal::Macros);
            }
            let replacement = self.substitute(definition, &arguments, token.site, depth)?;
            input.pending.push(Token { kind: TokenKind::MacroEnd, ..token });
            input.pending.extend(replacement.into_iter().rev());
            self.active.push(definition);
        }
        Ok(())
    }

    fn definition(&mut self, token: Token) -> Option<&'m Macro> {
        if token.kind != TokenKind::Word {
            return None;
        }
        if let Some(consulted) = &mut self.consulted {
            consulted.entry(token.name).or_insert(self.time);
        }
        self.macros.at(token.name, self.time)
    }

    fn next(&mut self, input: &mut Input) -> Option<Token> {
        while input.pending.pop_if(|token| token.kind == TokenKind::MacroEnd).is_some() {
            self.active.pop();
        }
        input.pending.pop().or_else(|| input.rest.split_off_first().copied())
    }

    /// Takes a use's arguments and widens `site` over them. `None` if a function-like macro is not called.
    fn arguments(&mut self, definition: &Macro, input: &mut Input, site: &mut Span) -> Option<Vec<Vec<Token>>> {
        let Some(parameters) = &definition.parameters else { return Some(Vec::new()) };
        let open = input.pending.iter().rfind(|token| token.kind != TokenKind::MacroEnd).or(input.rest.first());
        open.filter(|open| open.name == "(")?;
        self.next(input);
        let (mut arguments, mut nesting) = (vec![Vec::new()], 0);
        while let Some(token) = self.next(input) {
            match token.name.as_str() {
                ")" if nesting == 0 => {
                    *site = Span { start: site.start, ..site.join(token.site) };
                    break;
                }
                "," if nesting == 0 && !(definition.variadic && arguments.len() == parameters.len()) => {
                    arguments.push(Vec::new());
                    continue;
                }
                "(" => nesting += 1,
                ")" => nesting -= 1,
                _ => {}
            }
            arguments.last_mut()?.push(token);
        }
        Some(arguments)
    }

    fn substitute(
        &mut self,
        definition: &Macro,
        arguments: &[Vec<Token>],
        site: Span,
        depth: usize,
    ) -> Result<Vec<Token>, Refusal> {
        let body = &definition.body;
        let is = |at: usize, word: &str| body.get(at).is_some_and(|token| token.name == word);
        let mut output: Vec<Token> = Vec::with_capacity(body.len());
        // Where the last operand begins in `output`: an empty one has nothing to paste to.
        let mut operand_start = 0;
        for (at, &token) in body.iter().enumerate() {
            if is(at, "##") || is(at, "#") {
                continue;
            }
            let (quoted, pasted, pastes) =
                (is(at.wrapping_sub(1), "#"), is(at.wrapping_sub(1), "##"), is(at + 1, "##"));
            let follows_comma = pasted && is(at.wrapping_sub(2), ",");
            let parameter = definition.parameters.iter().flatten().position(|name| *name == token.name);
            let site = if definition.defines_function { token.site } else { site };
            let start = output.len();
            match parameter.map(|index| arguments.get(index).map_or(&[][..], Vec::as_slice)) {
                None => output.push(Token { site, ..token }),
                Some(_) if quoted => {
                    output.push(Token { kind: TokenKind::Quoted, name: Name::new("\"\""), site, ..token });
                }
                // `, ##__VA_ARGS__` loses its comma if there are no arguments.
                Some([]) if follows_comma => {
                    output.pop();
                    continue;
                }
                Some(argument) if pasted || pastes => output.extend_from_slice(argument),
                Some(argument) => {
                    self.tokens_moved += argument.len();
                    self.scan(argument, &mut output, depth + 1)?;
                }
            }
            if definition.defines_function {
                output[start..].iter_mut().for_each(|token| token.site = site);
            }
            self.tokens_moved += 1 + output.len() - start;
            if !pasted || follows_comma {
                operand_start = start;
            } else if operand_start < start && start < output.len() {
                paste(&mut output, start, site)?;
            }
            if self.tokens_moved > MAX_MACRO_TOKENS {
                return Err(Refusal::Macros);
            }
        }
        Ok(output)
    }
}

/// Joins `tokens[at]` to the token before it.
fn paste(tokens: &mut Vec<Token>, at: usize, site: Span) -> Result<(), Refusal> {
    let joined = [tokens[at - 1], tokens[at]].map(|token| token.name.as_str()).concat();
    if joined.len() > LONGEST_PASTE {
        return Err(Refusal::Macros);
    }
    tokens.splice(at - 1..=at, lex(&joined, site.text).into_iter().map(|token| Token { site, ..token }));
    Ok(())
}
