//! `#[inflight::test(ranks = .., expect = "RULE", timeout = ..)]`.

use inflight_protocol::Rule;
use proc_macro2::Span;
use syn::{
    Ident, Lit, LitInt, LitStr, Token, bracketed,
    parse::{Parse, ParseStream},
};

use crate::RuleName;

const KEYS: &str = "`ranks`, `expect` or `timeout`";

pub struct TestArguments {
    pub ranks: Vec<u32>,
    pub expect: Option<Rule>,
    pub timeout_millis: Option<u64>,
}

impl Parse for TestArguments {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (mut ranks, mut expect, mut timeout_millis) = (None, None, None);
        while !input.is_empty() {
            let key: Ident = input.parse().map_err(|_| input.error(format!("expected {KEYS}")))?;
            let value = || input.parse::<Token![=]>().map(|_| input);
            let was_given = match key.to_string().as_str() {
                "ranks" => ranks.replace(rank_counts(value()?)?).is_some(),
                "expect" => expect.replace(expected_rule(value()?)?).is_some(),
                "timeout" => timeout_millis.replace(milliseconds(value()?)?).is_some(),
                _ => return Err(syn::Error::new(key.span(), format!("unknown argument `{key}`; expected {KEYS}"))),
            };
            if was_given {
                return Err(syn::Error::new(key.span(), format!("`{key}` is given twice")));
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        let missing =
            || syn::Error::new(Span::call_site(), "say how many ranks to run: `ranks = 2` or `ranks = [4, 9]`");
        Ok(Self { ranks: ranks.ok_or_else(missing)?, expect, timeout_millis })
    }
}

fn rank_counts(input: ParseStream) -> syn::Result<Vec<u32>> {
    let literals = if input.peek(syn::token::Bracket) {
        let list;
        let brackets = bracketed!(list in input);
        if list.is_empty() {
            return Err(syn::Error::new(brackets.span.join(), "the list of rank counts is empty"));
        }
        Vec::from_iter(list.parse_terminated(LitInt::parse, Token![,])?)
    } else {
        let refusal = input.error("expected a number of ranks, or a list such as `[4, 9]`");
        vec![input.parse().map_err(|_| refusal)?]
    };
    let mut counts = Vec::new();
    for literal in literals {
        match literal.base10_parse() {
            Ok(count) if counts.contains(&count) => {
                return Err(syn::Error::new(literal.span(), "this count is given twice"));
            }
            Ok(count @ 1..) => counts.push(count),
            _ => return Err(syn::Error::new(literal.span(), "a test needs at least 1 rank")),
        }
    }
    Ok(counts)
}

fn expected_rule(input: ParseStream) -> syn::Result<Rule> {
    let refusal = input.error("expected a rule's name in quotes");
    let name: LitStr = input.parse().map_err(|_| refusal)?;
    match (RuleName { text: name.value(), span: name.span() }).rule()? {
        Rule::UnusedAllow => Err(syn::Error::new(name.span(), "only the lint reports `unused_allow`, never a run")),
        rule => Ok(rule),
    }
}

/// `30` is in seconds; a string has a unit.
fn milliseconds(input: ParseStream) -> syn::Result<u64> {
    let literal: Lit = input.parse()?;
    let text = match &literal {
        Lit::Int(seconds) if seconds.suffix().is_empty() => format!("{}s", seconds.base10_digits()),
        Lit::Str(text) => text.value(),
        _ => String::new(),
    };
    let in_unit =
        |(unit, millis): (&str, u64)| text.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(millis);
    let millis = [("ms", 1), ("s", 1000), ("m", 60_000)].into_iter().find_map(in_unit).filter(|&millis| millis > 0);
    millis.ok_or_else(|| {
        syn::Error::new(literal.span(), "expected seconds above 0, or a time such as \"500ms\" or \"2m\"")
    })
}
