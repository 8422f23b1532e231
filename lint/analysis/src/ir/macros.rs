//! Lowers macro invocations: the program's own by expanding them, and well-known ones by what they do.

use proc_macro2::{TokenStream, TokenTree};
use syn::{
    Token,
    parse::{ParseStream, Parser},
    punctuated::Punctuated,
};

use super::{Arm, Block, Borrow, Expr, ExprKind, Pattern, PatternKind, control::only_if, lower::Lowering};
use crate::{
    source::{Piece, Span},
    syntax::{Cfg, Name, macro_rules, name, position},
};

const MAX_OPEN_MACROS: usize = 16;
/// How many tokens macros may add to one function.
pub(super) const MAX_EXPANDED_TOKENS: usize = 100_000;

impl Lowering<'_, '_> {
    pub fn invocation(&mut self, call: &syn::Macro, is_statement: bool) -> Expr {
        let span = self.path_span(&call.path).to(self.span(call.delimiter.span().close()));
        let name = call.path.segments.last().map(|last| name(&last.ident)).unwrap_or_default();
        let kind = self.expansion(&name, call, span, is_statement).or_else(|| self.well_known(&name, call, span));
        Expr { kind: kind.unwrap_or_else(|| self.opaque(call)), span }
    }

    fn expansion(&mut self, name: &str, call: &syn::Macro, span: Span, is_statement: bool) -> Option<ExprKind> {
        let definition = self.program.macro_named(name, self.program.crate_of(self.scope), span)?;
        if self.open_macros.len() >= MAX_OPEN_MACROS {
            return None;
        }
        let TokenTree::Group(rules) = self.rules_at(definition.rules)?.into_iter().next()? else { return None };
        let mut allowance = MAX_EXPANDED_TOKENS.checked_sub(self.expanded_tokens)?;
        let tokens =
            macro_rules::expand(rules.stream(), &call.tokens, &format!("__crate{}", definition.krate), &mut allowance);
        self.expanded_tokens = MAX_EXPANDED_TOKENS - allowance;
        let mut statements = syn::Block::parse_within.parse2(tokens?.tokens).ok()?;
        // A macro that ends a statement's expansion is a statement too, and its variables stay in scope.
        if let Some(last) = statements.last_mut().filter(|_| is_statement)
            && let syn::Stmt::Expr(syn::Expr::Macro(inner), None) = last
        {
            *last = syn::Stmt::Macro(syn::StmtMacro { attrs: Vec::new(), mac: inner.mac.clone(), semi_token: None });
        }
        self.open_macros.push(definition.rules);
        let block = Block { ends_locals: !is_statement, ends_temporaries: false, ..self.statements(&statements) };
        self.open_macros.pop();
        Some(ExprKind::Expansion(Expr { kind: ExprKind::Block(block.into()), span }.into()))
    }

    /// A macro within itself gets tokens of its own, which keeps the variables of the two apart.
    fn rules_at(&mut self, place: Span) -> Option<TokenStream> {
        if self.open_macros.contains(&place) || !self.macro_rules.contains_key(&place) {
            let tokens = self.tokens_at(place)?;
            self.macro_rules.entry(place).or_insert_with(|| tokens.clone());
            return Some(tokens);
        }
        self.macro_rules.get(&place).cloned()
    }

    fn well_known(&mut self, name: &str, call: &syn::Macro, span: Span) -> Option<ExprKind> {
        let error = || Expr::record("Err", vec![(position(0), Expr { kind: ExprKind::Unknown, span })], span);
        let bail = || ExprKind::Return(error().into());
        Some(match name {
            "vec" | "smallvec" => {
                let mut list = proc_macro2::Group::new(proc_macro2::Delimiter::Bracket, call.tokens.clone());
                list.set_span(call.delimiter.span().join());
                self.expr(&syn::parse2(TokenTree::from(list).into()).ok()?).kind
            }
            "panic" | "unreachable" | "todo" | "unimplemented" => ExprKind::Panic,
            "thread_local" | "lazy_static" => ExprKind::Inspect(Vec::new()),
            "bail" => bail(),
            "cfg" => self.condition_of(&Cfg::read(call.tokens.clone())),
            "matches" => self.matches(call, span)?,
            "stringify" => ExprKind::Text([Piece::Plain(call.tokens.to_string().into())].into()),
            "concat" | "include_str" | "env" => ExprKind::Text(self.constant_text(name, call, span)?.into()),
            "format" => self.format(call)?,
            "dbg" | "try" | "pin" => {
                let value = self.arguments(call).into_iter().next()?;
                if name == "try" { ExprKind::Try(value.into()) } else { value.kind }
            }
            "addr_of" | "addr_of_mut" => {
                let borrow = Borrow { mutable: name == "addr_of_mut", is_raw: true, is_extended: true };
                ExprKind::Borrow(self.arguments(call).into_iter().next()?.into(), borrow)
            }
            "join" | "try_join" => {
                let futures = self.arguments(call).into_iter().enumerate();
                let awaited =
                    futures.map(|(at, it)| (position(at), Expr { span: it.span, kind: ExprKind::Await(it.into()) }));
                Expr::record("", awaited.collect(), span).kind
            }
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let check = Expr { kind: self.assertion(name, call), span };
                only_if(ExprKind::Build { is_debug: true }, check).kind
            }
            "assert" | "assert_eq" | "assert_ne" | "ensure" => self.assertion(name, call),
            "print" | "println" | "eprint" | "eprintln" | "write" | "writeln" | "format_args" | "anyhow" | "trace"
            | "debug" | "info" | "warn" | "error" => ExprKind::Inspect(self.arguments(call)),
            _ => return None,
        })
    }

    /// What an assertion tests. Its message is only worked out when that fails.
    fn assertion(&mut self, name: &str, call: &syn::Macro) -> ExprKind {
        let operands = |input: ParseStream| {
            let mut operands = vec![input.parse::<syn::Expr>()?];
            if name.ends_with("_eq") || name.ends_with("_ne") {
                operands.push(input.parse::<Token![,]>().and_then(|_| input.parse())?);
            }
            input.parse::<TokenStream>().map(|_| operands)
        };
        ExprKind::Inspect(call.parse_body_with(operands).iter().flatten().map(|it| self.expr(it)).collect())
    }

    /// The variables that the tokens name are handed to it too, so that a wait inside is not overlooked.
    fn opaque(&mut self, call: &syn::Macro) -> ExprKind {
        let mut arguments = self.arguments(call);
        if arguments.is_empty() {
            self.variables_in(call.tokens.clone(), &mut arguments);
        }
        ExprKind::Opaque(arguments)
    }

    fn variables_in(&mut self, tokens: TokenStream, found: &mut Vec<Expr>) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => self.variables_in(group.stream(), found),
                TokenTree::Ident(ident) => {
                    let slot = self.local(&ident);
                    found.extend(slot.map(|slot| Expr { kind: ExprKind::Local(slot), span: self.span(ident.span()) }));
                }
                _ => {}
            }
        }
    }

    /// The values of the arguments, and of the variables that a template names.
    fn arguments(&mut self, call: &syn::Macro) -> Vec<Expr> {
        self.named_arguments(call).into_iter().map(|(_, value)| value).collect()
    }

    /// Those without a name are numbered from the second on, as the placeholders of a template are.
    fn named_arguments(&mut self, call: &syn::Macro) -> Vec<(Name, Expr)> {
        let mut arguments = Vec::new();
        for (at, argument) in parse_list(call).iter().flatten().enumerate() {
            if let syn::Expr::Assign(syn::ExprAssign { left, right, .. }) = argument
                && let syn::Expr::Path(key) = &**left
            {
                arguments.push((key.path.get_ident().map(name).unwrap_or_default(), self.expr(right)));
            } else {
                arguments.push((at.checked_sub(1).map(position).unwrap_or_default(), self.expr(argument)));
            }
            if let syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(template), .. }) = argument {
                for placeholder in placeholders(&template.value()) {
                    let ident = proc_macro2::Ident::new(placeholder, template.span());
                    arguments.push((placeholder.into(), self.path(None, &ident.into())));
                }
            }
        }
        arguments
    }

    fn format(&mut self, call: &syn::Macro) -> Option<ExprKind> {
        let mut arguments = self.named_arguments(call).into_iter();
        Some(ExprKind::Format(arguments.next()?.1.span, arguments.collect()))
    }

    fn constant_text(&mut self, name: &str, call: &syn::Macro, span: Span) -> Option<Vec<Piece>> {
        let mut pieces = Vec::new();
        for argument in self.list(&parse_list(call)?) {
            match argument.kind {
                ExprKind::Text(text) => pieces.extend_from_slice(&text),
                ExprKind::Int(number) => pieces.push(Piece::Plain(number.to_string().into())),
                _ => return None,
            }
        }
        let piece = match (name, Piece::join(&pieces)) {
            ("concat", _) => return Some(pieces),
            ("env", key) if key.as_deref() == Some("CARGO_MANIFEST_DIR") => {
                Piece::Plain(std::path::absolute(self.target().package_dir.join(".")).ok()?.to_str()?.into())
            }
            ("include_str", Some(path)) => {
                Piece::File(self.program.sources.file(span.file).path.parent()?.join(path).into())
            }
            _ => return None,
        };
        Some(vec![piece])
    }

    fn matches(&mut self, call: &syn::Macro, span: Span) -> Option<ExprKind> {
        let parser = |input: ParseStream| {
            let (value, _) = (input.parse::<syn::Expr>()?, input.parse::<Token![,]>()?);
            let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
            let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<syn::Expr>()).transpose()?;
            input.parse::<TokenStream>().map(|_| (value, pattern, guard))
        };
        let (value, pattern, guard) = call.parse_body_with(parser).ok()?;
        let truth = |truth| Expr { kind: ExprKind::Bool(truth), span };
        let value = self.expr(&value);
        let hit = self.arm(&pattern, |this| guard.map_or_else(|| truth(true), |guard| this.expr(&guard)));
        let miss =
            Arm { pattern: Pattern { kind: PatternKind::Any, slots: Vec::new() }, guard: None, value: truth(false) };
        Some(ExprKind::Match(value.into(), vec![hit, miss]))
    }
}

fn parse_list(call: &syn::Macro) -> Option<Punctuated<syn::Expr, Token![,]>> {
    call.parse_body_with(Punctuated::parse_terminated).ok()
}

/// The names in `{name}` and `{name:?}`.
fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    let opened = template.split("{{").flat_map(|part| part.split('{').skip(1));
    opened.filter_map(|rest| Some(rest.split_once([':', '}'])?.0)).filter(|name| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}
