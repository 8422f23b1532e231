//! `#[inflight::test]`: a `#[test]` that hands its body to the harness, which runs it on ranks.

use inflight_attributes::TestArguments;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Attribute, Expr, FnArg, Ident, Item, ItemFn, Lit, Meta, Signature, Type, spanned::Spanned};

use crate::{Expansion, check, functions};

pub fn expand(arguments: TokenStream, tokens: TokenStream) -> Expansion {
    let TestArguments { ranks, expect, timeout_millis } = syn::parse2(arguments)?;
    let mut function = match syn::parse2(tokens) {
        Ok(Item::Fn(function)) => function,
        Err(_) | Ok(Item::Verbatim(_)) => return Ok(None),
        Ok(other) => {
            return Err(syn::Error::new(functions::keyword(&other).span(), "`#[inflight::test]` goes on a function"));
        }
    };
    validate(&function)?;
    let (attributes, name) = (std::mem::take(&mut function.attrs), function.sig.ident.clone());
    // Lint levels reach the body from outside. The annotations that have yet to be expanded must stay with it.
    let (annotations, attributes): (Vec<_>, Vec<_>) = attributes.into_iter().partition(stays_with_body);
    function.attrs = annotations;
    let visibility = std::mem::replace(&mut function.vis, syn::Visibility::Inherited);

    if !cfg!(feature = "test") {
        let attributes = attributes.iter().filter(|attribute| !attribute.path().is_ident("ignore"));
        let reason = "needs the `test` feature of the inflight crate";
        return Ok(Some(quote! {
            #[::core::prelude::v1::test] #[ignore = #reason] #(#attributes)*
            #visibility fn #name() { #function let _ = #name; ::core::panic!(#reason) }
        }));
    }
    if cfg!(feature = "check") {
        check::function(&function.sig, &mut function.block);
    }
    let (expect, timeout_millis, should_panic) =
        (option(expect.map(|rule| rule.name())), option(timeout_millis), option(should_panic(&attributes)));
    let (text, file, rank) = (name.to_string(), name.span().file(), rank_body(&function.sig));
    Ok(Some(quote! {
        #[::core::prelude::v1::test] #(#attributes)*
        #visibility fn #name() {
            #function
            ::inflight::__private::Test {
                label: ::core::concat!("\0inflight-test:", ::core::module_path!(), "::", #text, "\0"),
                file: #file,
                package_dir: ::core::option_env!("CARGO_MANIFEST_DIR"),
                ranks: &[#(#ranks),*],
                expect: #expect,
                timeout_millis: #timeout_millis,
                should_panic: #should_panic,
            }
            .run(#rank)
        }
    }))
}

fn validate(ItemFn { attrs, sig, .. }: &ItemFn) -> syn::Result<()> {
    let refuse = |what: &dyn quote::ToTokens, why: &str| Err(syn::Error::new_spanned(what, why));
    let is_reference = |ty: &Type| matches!(ty, Type::Reference(_) | Type::Group(_));
    let is_world = |input: &FnArg| matches!(input, FnArg::Typed(typed) if is_reference(&typed.ty));
    if let Some(attribute) = attrs.iter().find(|attribute| last_name(attribute) == "test") {
        refuse(
            attribute,
            "remove this attribute: `#[inflight::test]` makes the function a test, at all its rank counts",
        )
    } else if let Some(keyword) = &sig.asyncness {
        refuse(keyword, "a test cannot be `async`; block on the future inside it")
    } else if let syn::Safety::Unsafe(keyword) = &sig.safety {
        refuse(keyword, "a test cannot be `unsafe`")
    } else if let Some(parameter) =
        sig.generics.params.iter().find(|param| !matches!(param, syn::GenericParam::Lifetime(_)))
    {
        refuse(parameter, "a test cannot be generic")
    } else if let Some(input) = sig.inputs.first().filter(|input| !is_world(input)).or(sig.inputs.iter().nth(1)) {
        refuse(input, "a test takes no parameter but `world: &SimpleCommunicator`")
    } else {
        Ok(())
    }
}

fn last_name(attribute: &Attribute) -> String {
    attribute.path().segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

fn stays_with_body(attribute: &Attribute) -> bool {
    let path = &attribute.path().segments;
    matches!(attribute.style, syn::AttrStyle::Inner(_))
        || path.len() > 1 && path[0].ident == "inflight"
        || matches!(last_name(attribute).as_str(), "check" | "effects")
}

/// The text that `#[should_panic]` expects, which is empty if it takes any.
fn should_panic(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("should_panic"))?;
    let expected = match &attribute.meta {
        Meta::NameValue(pair) => Some(pair.value.clone()),
        _ => attribute.parse_args::<syn::MetaNameValue>().ok().map(|pair| pair.value),
    };
    Some(match expected {
        Some(Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. })) => text.value(),
        _ => String::new(),
    })
}

/// The closure that each rank runs. MPI is finalized only after a success, as a failed rank must not wait for the
/// others.
fn rank_body(signature: &Signature) -> TokenStream {
    let name = &signature.ident;
    let [rank, universe] = ["rank", "universe"].map(|name| Ident::new(name, Span::mixed_site()));
    let Some(parameter) = signature.inputs.first() else { return quote!(|#rank| #rank.run(#name)) };
    let span = Span::call_site().located_at(parameter.span());
    let world = quote_spanned!(span=> &#universe.world());
    let initialize = quote_spanned!(span=> mpi::initialize());
    quote! {
        |#rank| {
            let #universe = #initialize.expect("MPI was initialized before the test started");
            #rank.run_with(#name, #world);
        }
    }
}

fn option(value: Option<impl quote::ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
