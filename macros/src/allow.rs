//! `#[inflight::allow]`: tells the runtime which lines are exempt, so that it holds where the source is absent.

use inflight_attributes::AllowArguments;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::{Expansion, check, functions};

pub fn expand(arguments: TokenStream, tokens: TokenStream) -> Expansion {
    let names = syn::parse2::<AllowArguments>(arguments)?.rules;
    let rules = names.iter().map(|name| Ok(name.rule()?.name())).collect::<syn::Result<Vec<_>>>()?.join(",");
    // Any item can be exempt, such as the constant that holds a kernel's source, but only functions run.
    let item = functions::parse("allow", tokens).ok().flatten();
    let Some(mut item) = item.filter(|_| cfg!(feature = "check")) else { return Ok(None) };

    // The checks give findings their lines in a build without line tables.
    check::item(&mut item);
    functions::each(&mut item, &mut |signature, block| {
        let (first, last) = (signature.fn_token.span, block.brace_token.span.close());
        let (file, first, last) = (last.file(), first.start().line as u32, last.end().line as u32);
        let announce = quote!(::inflight::__private::Checks::current().allow(#file, #first, #last, #rules););
        check::prepend(block, announce);
    });
    Ok(Some(item.into_token_stream()))
}
