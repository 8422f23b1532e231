//! `#[inflight::allow(RULE, .., reason = "..")]`.

use proc_macro2::Span;
use syn::{
    Ident, LitStr, Token,
    parse::{Parse, ParseStream},
};

use crate::RuleName;

pub struct AllowArguments {
    /// At least one.
    pub rules: Vec<RuleName>,
}

impl Parse for AllowArguments {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut rules = Vec::new();
        while !input.is_empty() {
            if input.peek(LitStr) {
                return Err(input.error("a rule is written without quotes, and a reason as `reason = \"...\"`"));
            }
            let name: Ident = input.parse()?;
            if name == "reason" {
                input.parse::<Token![=]>()?;
                input.parse::<LitStr>()?;
            } else {
                rules.push(RuleName { text: name.to_string(), span: name.span() });
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        if rules.is_empty() {
            let message = "name the rule to silence: `#[inflight::allow(RULE, reason = \"...\")]`";
            return Err(syn::Error::new(Span::call_site(), message));
        }
        Ok(Self { rules })
    }
}
