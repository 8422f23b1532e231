//! Parses the arguments of `#[inflight::allow]`, `#[inflight::effects]` and `#[inflight::test]`.
//!
//! The macros, the lint and the filter of allowed findings all read them here, so they agree on what an attribute says.

mod allow;
mod effects;
mod rule_name;
mod test;

use syn::{Meta, Token, punctuated::Punctuated};

pub use self::{allow::AllowArguments, effects::EffectsArguments, rule_name::RuleName, test::TestArguments};

/// The attributes that `cfg_attr(CONDITION, ..)` applies. None if `meta` is something else.
pub fn applied_by_cfg_attr(meta: &Meta) -> Vec<Meta> {
    let Some(list) = meta.require_list().ok().filter(|list| list.path.is_ident("cfg_attr")) else { return Vec::new() };
    let after_condition = |input: syn::parse::ParseStream| {
        while input.parse::<Option<Token![,]>>()?.is_none() {
            input.parse::<proc_macro2::TokenTree>()?;
        }
        Punctuated::<Meta, Token![,]>::parse_terminated(input)
    };
    list.parse_args_with(after_condition).map(Vec::from_iter).unwrap_or_default()
}

/// The arguments of an attribute, unless it has none or they are malformed, which the macro reports.
pub fn arguments<T: syn::parse::Parse>(meta: &Meta) -> Option<T> {
    meta.require_list().ok()?.parse_args().ok()
}
