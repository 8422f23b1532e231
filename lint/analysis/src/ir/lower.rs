//! Parses a body again and keeps the state that lowering it needs.

use std::rc::Rc;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use rustc_hash::FxHashMap;
use syn::{
    FnArg, Token,
    parse::{Parse, ParseStream},
};

use super::{Body, Calls, Closure, Expr, ExprKind, Label, Pattern, PatternKind, Slot, numbers::NumberTypes};
use crate::{
    crates::Crate,
    program::{ConstantId, FunctionId, Program, Scope, Ty},
    source::{Span, scan::Mention},
    syntax::{self, Excerpt, Name, Origin, Type},
};

pub(super) struct Lowering<'p, 'a> {
    pub program: &'p Program<'a>,
    pub scope: Scope<'a>,
    /// The texts that tokens come from, each with one of its tokens: first the body, then macros.
    pub origins: Vec<(Option<proc_macro2::Span>, Rc<Origin>)>,
    /// The variables in scope, each with the origin of its name, which keeps a macro's variables apart.
    pub visible: Vec<(Name, usize, Slot)>,
    pub locals: Vec<Name>,
    pub numbers: NumberTypes,
    /// The open loops and labelled blocks, with whether each is a loop.
    pub labels: Vec<(Option<Name>, Label, bool)>,
    pub label_count: usize,
    /// Every use of a variable and every call so far. A closure's or loop's are those since it began.
    pub used: Vec<Slot>,
    pub called: Vec<Option<Mention>>,
    /// The rules of the macros that are being expanded, and the tokens of all that were.
    pub open_macros: Vec<Span>,
    pub macro_rules: FxHashMap<Span, TokenStream>,
    pub expanded_tokens: usize,
}

/// A parameter list and a body, with anything between them.
struct FunctionText(Vec<FnArg>, syn::Block);

impl Parse for FunctionText {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let inputs;
        syn::parenthesized!(inputs in input);
        let inputs = inputs.parse_terminated(FnArg::parse, Token![,])?.into_iter().collect();
        let is_last = |input: ParseStream| input.cursor().group(Delimiter::Brace).is_some_and(|group| group.2.eof());
        while !is_last(input) {
            input.parse::<TokenTree>()?;
        }
        // syn's blocks take no inner attributes, and its block expressions do.
        Ok(Self(inputs, input.parse::<syn::ExprBlock>()?.block))
    }
}

pub fn lower_function(program: &Program, id: FunctionId) -> Option<Body> {
    let function = &program[id];
    lower(
        program,
        function.scope,
        function.syntax.inputs.to(function.syntax.body?),
        function.syntax.macro_arguments.as_deref(),
        |this, text: FunctionText| {
            this.origins[0].0 = function.syntax.macro_arguments.is_none().then(|| text.1.brace_token.span.open());
            let parameters = text.0.iter().map(|input| match input {
                FnArg::Typed(typed) => {
                    let pattern = this.pattern(&typed.pat);
                    this.note_variable(&pattern, Some(&typed.ty), None);
                    pattern
                }
                FnArg::Receiver(_) => {
                    let slot = this.declare(Name::new_static("self"), 0);
                    Pattern { kind: PatternKind::Bind(slot, None, None), slots: vec![slot] }
                }
            });
            let parameters = parameters.collect();
            let value = match function.syntax.is_async {
                true => this.closure(true, true, |this| (Vec::new(), this.block(&text.1, None))),
                false => this.block(&text.1, None),
            };
            (parameters, value)
        },
    )
}

pub fn lower_constant(program: &Program, id: ConstantId) -> Option<Body> {
    lower(program, program[id].scope, program[id].syntax.value?, None, |this, value| (Vec::new(), this.expr(&value)))
}

fn lower<'a, T: Parse>(
    program: &Program<'a>,
    scope: Scope<'a>,
    text: Span,
    macro_arguments: Option<&[(Name, Span)]>,
    read: impl FnOnce(&mut Lowering, T) -> (Vec<Pattern>, Expr),
) -> Option<Body> {
    let excerpt = Excerpt::new(&program.sources.file(text.file), text, &[])?;
    let mut this = Lowering {
        program,
        scope,
        origins: vec![(None, excerpt.origin.clone())],
        visible: Vec::new(),
        locals: Vec::new(),
        numbers: NumberTypes::default(),
        labels: Vec::new(),
        label_count: 0,
        used: Vec::new(),
        called: Vec::new(),
        open_macros: Vec::new(),
        macro_rules: FxHashMap::default(),
        expanded_tokens: 0,
    };
    let (parameters, value) = match macro_arguments {
        None => syntax::with_tree(&excerpt, |tree| read(&mut this, tree)).ok()?,
        Some(arguments) => syntax::with_tree(&excerpt, |piece: TokenStream| {
            let arguments =
                arguments.iter().filter_map(|(name, span)| Some((name.to_string(), this.tokens_at(*span)?))).collect();
            let mut allowance = super::macros::MAX_EXPANDED_TOKENS;
            let tree = syn::parse2(syntax::macro_rules::substitute(piece, arguments, &mut allowance)?).ok()?;
            Some(read(&mut this, tree))
        })
        .ok()??,
    };
    Some(Body { parameters, value, locals: this.locals.into_iter().collect(), numbers: this.numbers })
}

impl Lowering<'_, '_> {
    pub fn target(&self) -> &Crate {
        self.program.crates[self.program.crate_of(self.scope)].target
    }

    /// Which text a token comes from. Spans join only within one text.
    pub fn origin_of(&self, span: proc_macro2::Span) -> usize {
        let holds = |(token, _): &(Option<proc_macro2::Span>, _)| token.is_some_and(|it| it.join(span).is_some());
        if self.origins.len() == 1 || holds(&self.origins[0]) {
            0
        } else {
            self.origins.iter().rposition(holds).unwrap_or(0)
        }
    }

    pub fn span(&self, span: proc_macro2::Span) -> Span {
        self.origins[self.origin_of(span)].1.span(span)
    }

    /// Lexes more text, whose tokens then have their true places.
    pub fn tokens_at(&mut self, place: Span) -> Option<TokenStream> {
        let Excerpt { code, origin } = Excerpt::new(&self.program.sources.file(place.file), place, &[])?;
        let tokens: TokenStream = code.parse().ok()?;
        let first = tokens.clone().into_iter().next()?.span();
        self.origins.push((Some(first), origin));
        Some(tokens)
    }

    pub fn ty(&self, ty: &syn::Type) -> Ty {
        self.program.ty(self.scope, &Type::read(ty))
    }

    pub fn declare(&mut self, name: Name, origin: usize) -> Slot {
        self.visible.push((name, origin, self.locals.len()));
        self.locals.push(name);
        self.locals.len() - 1
    }

    /// A macro that is defined inside a function also sees that function's variables.
    pub fn slot_of(&self, ident: &syn::Ident) -> Option<Slot> {
        syntax::with_name(ident, |name| {
            let find = |origin| self.visible.iter().rfind(|local| local.0 == name && local.1 == origin);
            Some(find(self.origin_of(ident.span())).or_else(|| find(0))?.2)
        })
    }

    /// The same, as a use of the variable.
    pub fn local(&mut self, ident: &syn::Ident) -> Option<Slot> {
        let slot = self.slot_of(ident)?;
        self.used.push(slot);
        Some(slot)
    }

    /// Runs `read`, and then takes the variables that it declared out of scope.
    pub fn scoped<R>(&mut self, read: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.visible.len();
        let result = read(self);
        self.visible.truncate(outer);
        result
    }

    pub fn calls_since(&self, start: usize) -> Calls {
        let called = &self.called[start..];
        Calls { names: called.iter().flatten().copied().collect(), has_indirect: called.contains(&None) }
    }

    pub fn closure(
        &mut self,
        is_move: bool,
        is_future: bool,
        read: impl FnOnce(&mut Self) -> (Vec<(Pattern, Ty)>, Expr),
    ) -> Expr {
        let (first_own, first_use, first_call) = (self.locals.len(), self.used.len(), self.called.len());
        let (parameters, value) = self.scoped(read);
        let mut captures: Vec<_> = self.used[first_use..].iter().copied().filter(|&slot| slot < first_own).collect();
        captures.sort_unstable();
        captures.dedup();
        let (span, calls) = (value.span, self.calls_since(first_call));
        Expr {
            kind: ExprKind::Closure(Closure { parameters, value, captures, is_move, is_future, calls }.into()),
            span,
        }
    }
}
