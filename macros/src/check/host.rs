//! Checks of the host's own loads and stores.
//!
//! The access itself stays as the user wrote it. Its address comes from naming the place a second time under
//! `&raw const`, which borrows nothing, moves nothing, and makes a closure capture nothing new. That happens only in a
//! checked run that has something in flight.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Expr;

use super::{
    body::{Body, checks},
    calls::{ARITHMETIC, Call, has_call, listed},
    expressions::Checks,
    iterators::Consumed,
    names::{makes_pointer, makes_slice},
    place::{self, Root},
    syntax::{any_token, bare, can_wrap, ends, has_macro, hidden, mentions, variable, wrap},
};
use crate::site::{CheckPlace, Names};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlannedUse {
    Read,
    Write,
}

impl ToTokens for PlannedUse {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Self::Read => quote!(::inflight::__private::HostUse::Read),
            Self::Write => quote!(::inflight::__private::HostUse::Write),
        });
    }
}

/// One access, as planned before its operands are rewritten.
pub struct PlannedAccess {
    site: CheckPlace,
    mode: PlannedUse,
    root: Root,
}

/// What a slice's method or a pointer function does with its receiver and arguments: `r` reads and `w` writes all of
/// it, `n` counts the elements of the pointers, and `-` is none of these.
fn operand_modes(call: &Call) -> Option<&'static str> {
    let is_method = call.receiver.is_some();
    let is_known = is_method || call.owner == "ptr" || call.name.contains('_');
    let modes = match call.name.as_str() {
        "fill" | "sort_by" | "sort_unstable_by" | "rotate_left" | "rotate_right" if is_method => "w-",
        "sort" | "sort_unstable" | "reverse" if is_method => "w",
        "to_vec" | "to_owned" if is_method => "r",
        "contains" if is_method => "r-",
        "copy_from_slice" | "clone_from_slice" => "wr",
        "extend_from_slice" => "-r",
        "read" | "read_volatile" | "read_unaligned" => "r",
        "write" | "write_volatile" | "write_unaligned" => "w-",
        "copy_nonoverlapping" | "copy_to_nonoverlapping" => "rwn",
        "copy_from_nonoverlapping" => "wrn",
        "copy" if !is_method => "rwn",
        "write_bytes" if call.owner == "ptr" => "w-n",
        _ => return None,
    };
    (is_known && modes.len() == call.arguments.len() + usize::from(is_method)).then_some(modes)
}

/// Whether nothing could tell if an expression were evaluated a little earlier or later.
pub fn is_plain(expr: &Expr) -> bool {
    let is_block =
        |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    !has_call(expr) && !has_macro(expr) && !any_token(expr.to_token_stream(), &|_, token| is_block(token))
}

/// Whether an index's type could follow from its use alone, so that a check could not ask for it.
fn is_untyped(index: &Expr) -> bool {
    mentions(index, &["into", "try_into", "parse", "collect", "default"])
}

/// The variable for the place's nth index. It has the index's span, so that an index of the wrong type gives one error.
fn index_variable(position: usize, index: &Expr) -> Ident {
    let tokens = index.to_token_stream();
    // Both sides of a comparison have theirs in one scope, where only equal indices may share a name.
    let mut text = DefaultHasher::new();
    (tokens.to_string(), ends(&tokens).0.start()).hash(&mut text);
    format_ident!("__index{position}_{:x}", text.finish() as u32, span = ends(&tokens).0)
}

/// Replaces each index that is no literal by its variable, and gives the pairs.
fn take_indices(place: &mut Expr) -> Vec<(Ident, Expr)> {
    let indices = place::indices_mut(place).into_iter().filter(|index| !matches!(index, Expr::Lit(_)));
    let take = |(position, index): (usize, &mut Expr)| {
        let name = index_variable(position, index);
        let taken = std::mem::replace(index, Expr::Verbatim(name.to_token_stream()));
        (name, taken)
    };
    indices.enumerate().map(take).collect()
}

/// Runs `check` if the runtime is watching, with each variable bound to what its `Option` holds.
fn if_watching(names: &[&Ident], options: &[TokenStream], check: &TokenStream) -> TokenStream {
    let checks = checks();
    quote! {
        if #checks.watching() {
            if let (#(::core::option::Option::Some(#names),)*) = (#(#options,)*) { #check }
        }
    }
}

/// Runs `check` with copies of the variables, if their types allow it.
fn with_copies(indices: &[(Ident, Expr)], check: &TokenStream) -> TokenStream {
    let names: Vec<&Ident> = indices.iter().map(|(name, _)| name).collect();
    let copies: Vec<_> = names.iter().map(|name| quote!(::inflight::__private::again!(#name))).collect();
    if_watching(&names, &copies, check)
}

impl PlannedAccess {
    fn check(&self, place: &impl ToTokens) -> TokenStream {
        let (checks, Self { site, mode, .. }) = (checks(), self);
        let touch = site.call("touch", &quote!(#mode, ::inflight::__private::bytes!(#place)));
        quote!(#checks #touch;)
    }

    /// Checks a place that is moved or copied. Its operands are bound by `match`, which keeps their temporaries alive.
    pub fn read(&self, place: &mut Expr) -> Checks {
        let mut operands = Vec::new();
        if self.root == Root::Value {
            let (root, name) = (place::root_mut(place), hidden("__root"));
            let stand_in = quote_spanned!(ends(&root.to_token_stream()).0=> (*#name));
            let value = std::mem::replace(root, Expr::Verbatim(stand_in));
            operands.push((name, quote!(&mut (#value))));
        }
        let indices = take_indices(place);
        let before = with_copies(&indices, &self.check(place));
        operands.extend(indices.into_iter().map(|(name, index)| (name, index.into_token_stream())));
        Checks { operands, before }
    }

    /// Checks a place that the expression around it evaluates first, and whose indices are all plain.
    pub fn read_ahead(&self, place: &mut Expr) -> TokenStream {
        let indices = take_indices(place);
        let bindings = indices.iter().map(|(name, index)| quote!(let #name = #index;));
        let check = with_copies(&indices, &self.check(place));
        quote!(#(#bindings)* #check)
    }

    /// Checks a place on its way through a reference.
    pub fn lend(&self, place: &mut Expr) {
        let (checks, lent) = (checks(), hidden("__lent"));
        let first = ends(&place.to_token_stream()).0;
        let borrow =
            if self.mode == PlannedUse::Write { quote_spanned!(first=> &mut) } else { quote_spanned!(first=> &) };
        let check = self.check(&quote!(*#lent));
        wrap(
            place,
            &TokenStream::new(),
            |place| quote!(match #borrow #place { #lent => { if #checks.watching() { #check } #lent } }),
        );
        *place = Expr::Verbatim(quote_spanned!(first=> *#place));
    }

    /// Checks the left side of an assignment. A place that starts at a variable is checked afterwards, as the right
    /// side may wait for it. Its indices are copied aside where they stand.
    pub fn write(&self, assignment: &mut Expr, left: fn(&mut Expr) -> &mut Expr) {
        if self.root == Root::Value {
            return self.lend(left(assignment));
        }
        let mut place = left(assignment).clone();
        let names: Vec<Ident> = take_indices(&mut place).into_iter().map(|(name, _)| name).collect();
        let slots: Vec<_> =
            (0..names.len()).map(|position| hidden(&format!("__slot{position}")).into_token_stream()).collect();
        let indices = place::indices_mut(left(assignment)).into_iter().filter(|index| !matches!(index, Expr::Lit(_)));
        for ((index, name), slot) in indices.zip(&names).zip(&slots) {
            wrap(
                index,
                &TokenStream::new(),
                |index| quote!(match (#index) { #name => { #slot = ::inflight::__private::again!(#name); #name } }),
            );
        }
        let check = if_watching(&Vec::from_iter(&names), &slots, &self.check(&place));
        // The runtime may notice the store by itself, before the check, and should then know where it is.
        let (checks, guard, enter) = (checks(), hidden("__store"), self.site.call("enter_store", &TokenStream::new()));
        let before = quote!(let #guard = #checks #enter; #(let mut #slots = ::core::option::Option::None;)*);
        wrap(assignment, &before, |assignment| quote!(match (#assignment) { () => { #check } }));
    }
}

/// The accesses of one call of a slice's method or a pointer function, as planned before its operands are rewritten.
pub struct Bulk {
    site: CheckPlace,
    operands: Vec<(char, Option<Operand>)>,
}

#[derive(Clone, Copy)]
enum Operand {
    /// It is named a second time, before the call.
    Place,
    /// It is looked at on its way into the call.
    Value,
}

impl Bulk {
    /// Enters the call's site. The check is made when the guard is dropped: after the arguments, which may wait, and
    /// after the call.
    pub fn insert(&self, call: &mut Expr) -> TokenStream {
        let (checks, bulk, guard, value) =
            (checks(), self.site.call("bulk", &TokenStream::new()), hidden("__bulk"), hidden("__value"));
        let mut before = quote!(let mut #guard = #checks #bulk;);
        let operands: Vec<&mut Expr> = match call {
            Expr::MethodCall(call) => [&mut *call.receiver].into_iter().chain(&mut call.args).collect(),
            Expr::Call(call) => call.args.iter_mut().collect(),
            _ => Vec::new(),
        };
        for (operand, &(mode, kind)) in operands.into_iter().zip(&self.operands) {
            let note = |operand: &dyn ToTokens| match mode {
                'n' => quote!(#guard.count(#operand);),
                'w' => quote!(#guard.writes(::inflight::__private::elements!(#operand));),
                _ => quote!(#guard.reads(::inflight::__private::elements!(#operand));),
            };
            match kind {
                Some(Operand::Place) => {
                    let indices = take_indices(operand);
                    before.extend(indices.iter().map(|(name, index)| quote!(let #name = #index;)));
                    before.extend(with_copies(&indices, &note(operand)));
                }
                Some(Operand::Value) => {
                    let note = note(&value);
                    wrap(
                        operand,
                        &TokenStream::new(),
                        |operand| quote!(match (#operand) { #value => { if #checks.watching() { #note } #value } }),
                    );
                }
                None => {}
            }
        }
        before
    }
}

impl Body<'_> {
    fn site_of(&self, span: Span, operands: &[(PlannedUse, &Expr)]) -> CheckPlace {
        let named = |wanted| {
            operands.iter().filter(|(mode, _)| *mode == wanted).filter_map(|(_, expr)| self.namer.name(expr)).collect()
        };
        self.id.site(span, &Names { reads: named(PlannedUse::Read), writes: named(PlannedUse::Write), binds: None })
    }

    /// Plans the check of a place, if it is an element of something.
    pub fn access(&mut self, place: &Expr, mode: PlannedUse) -> Option<PlannedAccess> {
        let root = place::element(place, &self.locals)?;
        let tokens = place.to_token_stream();
        let is_safe = can_wrap(&tokens) && self.may_check(place) && !place::indices(place).into_iter().any(is_untyped);
        is_safe.then(|| PlannedAccess { site: self.site_of(ends(&tokens).0, &[(mode, place)]), mode, root })
    }

    /// Plans [`PlannedAccess::read`], which evaluates all indices before the first is applied.
    pub fn read(&mut self, place: &Expr) -> Option<PlannedAccess> {
        self.access(place, PlannedUse::Read).filter(|_| place::indices(place).into_iter().skip(1).all(is_plain))
    }

    /// Plans [`PlannedAccess::read_ahead`].
    pub fn read_ahead(&mut self, place: &Expr) -> Option<PlannedAccess> {
        let access = self.access(place, PlannedUse::Read)?;
        (access.root == Root::Variable && place::indices(place).into_iter().all(is_plain)).then_some(access)
    }

    /// Plans [`PlannedAccess::write`].
    pub fn write(&mut self, place: &Expr) -> Option<PlannedAccess> {
        self.access(place, PlannedUse::Write).filter(|access| access.root == Root::Variable || !place::has_field(place))
    }

    /// Plans the check of a method such as `x[i].abs()`.
    pub fn read_by_method(&mut self, call: &Call) -> Option<PlannedAccess> {
        self.read_ahead(call.receiver.filter(|_| listed(ARITHMETIC, &call.name) || call.name == "clone")?)
    }

    pub fn bulk(&mut self, call: &Call) -> Option<Bulk> {
        let modes = operand_modes(call)?.chars();
        let all: Vec<(char, &Expr)> = modes.zip(call.receiver.into_iter().chain(call.arguments)).collect();
        let operand = |(position, &(mode, expr)): (usize, &(char, &Expr))| match mode {
            '-' => (mode, None),
            'n' => (mode, Some(Operand::Value)),
            _ => (mode, self.operand(expr, position == 0 && call.receiver.is_some())),
        };
        let operands: Vec<_> = all.iter().enumerate().map(operand).collect();
        let named = all.iter().filter(|(mode, _)| "rw".contains(*mode));
        let named: Vec<_> =
            named.map(|&(mode, expr)| (if mode == 'w' { PlannedUse::Write } else { PlannedUse::Read }, expr)).collect();
        let is_wanted = operands.iter().any(|(mode, kind)| *mode != 'n' && kind.is_some());
        is_wanted.then(|| Bulk { site: self.site_of(call.span, &named), operands })
    }

    /// Only an operand whose type is known where it stands can be looked at, as a receiver's always is.
    fn operand(&self, expr: &Expr, is_receiver: bool) -> Option<Operand> {
        let starts_at_variable =
            |place: &Expr| variable(place::root(place)).is_some_and(|name| self.locals.contains(name));
        match bare(expr) {
            _ if !can_wrap(&expr.to_token_stream()) => None,
            Expr::Reference(borrow) if !is_receiver => starts_at_variable(&borrow.expr).then_some(Operand::Value),
            Expr::Call(_) | Expr::MethodCall(_) | Expr::Try(_) if is_receiver => Some(Operand::Value),
            value if makes_slice(value) || makes_pointer(value) => Some(Operand::Value),
            // An element that is passed by value gets a check of its own, and is then no place any more.
            place if !is_receiver && place::element(place, &self.locals).is_some() => None,
            place => {
                let indices = place::indices(place);
                let can_go_first = indices.is_empty()
                    || is_receiver && indices.iter().all(|index| is_plain(index) && !is_untyped(index));
                let is_ours = variable(place::root(place)).is_some_and(|name| self.may_capture(name));
                (can_go_first && is_ours).then_some(Operand::Place)
            }
        }
    }

    /// Plans the check of a slice or an iterator over one, which is about to be read.
    pub fn scan(&self, source: &Expr, extent: Consumed) -> Scan {
        let span = Call::of(source).map_or_else(|| ends(&source.to_token_stream()).0, |call| call.span);
        Scan { site: self.site_of(span, &[(PlannedUse::Read, source)]), extent }
    }
}

/// A read of a whole slice, or of its first element.
pub struct Scan {
    site: CheckPlace,
    extent: Consumed,
}

impl Scan {
    fn check(&self, source: &dyn ToTokens) -> TokenStream {
        let (checks, site, mode) = (checks(), &self.site, PlannedUse::Read);
        let part = if self.extent == Consumed::Whole { quote!(whole) } else { quote!(first) };
        let touch = site.call("touch", &quote!(#mode, ::inflight::__private::elements!(#source).#part()));
        quote!(if #checks.watching() { #checks #touch; })
    }

    /// For a value that is consumed.
    pub fn insert(&self, source: &mut Expr) {
        let value = hidden("__value");
        let check = self.check(&value);
        wrap(source, &TokenStream::new(), |source| quote!(match (#source) { #value => { #check #value } }));
    }

    /// For a value or a place that is borrowed.
    pub fn insert_borrowed(&self, source: &mut Expr) {
        let (value, first) = (hidden("__value"), ends(&source.to_token_stream()).0);
        let check = self.check(&quote!(*#value));
        wrap(source, &TokenStream::new(), |source| quote!(match &(#source) { #value => { #check #value } }));
        *source = Expr::Verbatim(quote_spanned!(first=> *#source));
    }
}
