//! `#[inflight::effects]`: what a function does to its arguments, told to the runtime on each call.

use inflight_attributes::EffectsArguments;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, FnArg, Ident, Item, Pat, Signature, Type, spanned::Spanned};

use crate::{
    Expansion, check, functions,
    site::{BodyId, Names},
};

/// Types that stand for an address or a stream without the help of cudarc.
const RAW_TYPES: [&str; 7] = ["u64", "usize", "Vec", "NonNull", "CUdeviceptr", "CUstream", "cudaStream_t"];

/// A statement whose guard lasts until the function returns.
fn declaration(declared: &EffectsArguments, signature: &Signature) -> TokenStream {
    let names = |operands: &[Expr]| operands.iter().filter_map(check::name_of).collect();
    let names = Names { reads: names(&declared.reads), writes: names(&declared.writes), binds: None };
    let (name, span) = (signature.ident.to_string(), signature.ident.span());
    let site = BodyId::at(span).site(span, &names);

    let effects = Ident::new("__effects", Span::mixed_site());
    let step = |kind: &str, operand: &Expr| {
        let is_exclusive = matches!(type_of(operand, signature), Some(Type::Reference(to)) if to.mutability.is_some());
        let library = if is_raw(operand, signature) { quote!(raw) } else { quote!(cudarc) };
        let value = match kind {
            "on" | "syncs" => quote!(::inflight::__private::stream!(#library, #operand)),
            _ if is_exclusive => quote!(::inflight::__private::buffer!(mut #library, #operand)),
            _ => quote!(::inflight::__private::buffer!(#library, #operand)),
        };
        let (kind, text) = (Ident::new(kind, Span::call_site()), operand.to_token_stream().to_string());
        quote!(#effects.#kind(#text, #value);)
    };
    let steps = [
        ("reads", &declared.reads[..]),
        ("writes", &declared.writes),
        ("on", declared.on.as_slice()),
        ("syncs", &declared.syncs),
    ];
    let steps = steps.into_iter().flat_map(|(kind, operands)| operands.iter().map(move |operand| step(kind, operand)));
    let declare = site.call("declare", &quote!(#name, |#effects| { #(#steps)* }));
    quote_spanned!(Span::mixed_site()=> let __declared = ::inflight::__private::Checks::current() #declare;)
}

pub fn expand(arguments: TokenStream, tokens: TokenStream) -> Expansion {
    let effects: EffectsArguments = syn::parse2(arguments)?;
    let mut function = match syn::parse2(tokens.clone()) {
        Ok(Item::Fn(function)) => function,
        // A foreign function or a trait's method has no body to put anything into, and is for the lint alone.
        Err(_) | Ok(Item::Verbatim(_)) => {
            let Ok(declared) = syn::parse2::<syn::ForeignItemFn>(tokens) else { return Ok(None) };
            return validate(&effects, &declared.sig).map(|()| None);
        }
        Ok(other) => {
            return Err(syn::Error::new(
                functions::keyword(&other).span(),
                "`#[inflight::effects]` goes on a function",
            ));
        }
    };
    validate(&effects, &function.sig)?;
    if !cfg!(feature = "check") || function.sig.constness.is_some() {
        return Ok(None);
    }
    check::prepend(&mut function.block, declaration(&effects, &function.sig));
    Ok(Some(function.into_token_stream()))
}

/// Every operand must start at a parameter, a static or a path.
fn validate(effects: &EffectsArguments, signature: &Signature) -> syn::Result<()> {
    let mut parameters = check::Locals::default();
    parameters.add_parameters(signature);
    let is_unknown = |name: &&Ident| !parameters.contains(name) && !name.to_string().starts_with(char::is_uppercase);
    match effects.operands().filter_map(check::leftmost_name).find(is_unknown) {
        Some(name) => {
            Err(syn::Error::new(name.span(), format!("`{name}` is not a parameter of `{}`", signature.ident)))
        }
        None => Ok(()),
    }
}

/// The declared type of an operand that is a whole parameter.
fn type_of<'a>(operand: &Expr, signature: &'a Signature) -> Option<&'a Type> {
    let Expr::Path(path) = operand else { return None };
    signature.inputs.iter().find_map(|input| match input {
        FnArg::Typed(typed) if matches!(&*typed.pat, Pat::Ident(name) if path.path.is_ident(&name.ident)) => {
            Some(&*typed.ty)
        }
        _ => None,
    })
}

/// Whether the operand is surely none of cudarc's types, so that a crate without cudarc can declare it.
fn is_raw(operand: &Expr, signature: &Signature) -> bool {
    fn is_raw_type(ty: &Type) -> bool {
        match ty {
            Type::Ptr(_) | Type::Slice(_) | Type::Array(_) => true,
            Type::Reference(reference) => is_raw_type(&reference.elem),
            Type::Group(group) => is_raw_type(&group.elem),
            Type::Path(path) => {
                path.path.segments.last().is_some_and(|last| RAW_TYPES.iter().any(|raw| last.ident == raw))
            }
            _ => false,
        }
    }
    matches!(operand, Expr::Cast(_)) || type_of(operand, signature).is_some_and(is_raw_type)
}
