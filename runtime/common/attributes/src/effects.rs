//! `#[inflight::effects(reads(..), writes(..), on = STREAM, syncs(..))]`.

use proc_macro2::Span;
use syn::{
    Expr, Ident, Token, parenthesized,
    parse::{Parse, ParseStream},
};

const USAGE: &str = "`reads(..)`, `writes(..)`, `on = STREAM` or `syncs(..)`";

#[derive(Default)]
pub struct EffectsArguments {
    pub reads: Vec<Expr>,
    pub writes: Vec<Expr>,
    pub on: Option<Expr>,
    pub syncs: Vec<Expr>,
}

impl Parse for EffectsArguments {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut effects = Self::default();
        while !input.is_empty() {
            let key: Ident = input.parse().map_err(|_| input.error(format!("expected {USAGE}")))?;
            match key.to_string().as_str() {
                "reads" => effects.reads.extend(operands(&key, input)?),
                "writes" => effects.writes.extend(operands(&key, input)?),
                "syncs" => effects.syncs.extend(operands(&key, input)?),
                "on" if effects.on.is_some() => return Err(syn::Error::new(key.span(), "`on` is given twice")),
                "on" => effects.on = Some(input.parse::<Token![=]>().and_then(|_| input.parse())?),
                _ => return Err(syn::Error::new(key.span(), format!("unknown effect `{key}`; expected {USAGE}"))),
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        if effects.operands().next().is_none() {
            return Err(syn::Error::new(Span::call_site(), format!("name at least one effect: {USAGE}")));
        }
        match &effects.on {
            Some(stream) if effects.reads.is_empty() && effects.writes.is_empty() => Err(syn::Error::new_spanned(
                stream,
                "`on` needs `reads(..)` or `writes(..)`, to say what the work does",
            )),
            _ => Ok(effects),
        }
    }
}

fn operands(key: &Ident, input: ParseStream) -> syn::Result<impl Iterator<Item = Expr> + use<>> {
    let list;
    parenthesized!(list in input);
    if list.is_empty() {
        return Err(syn::Error::new(key.span(), format!("`{key}` needs at least one parameter of the function")));
    }
    Ok(list.parse_terminated(Expr::parse, Token![,])?.into_iter())
}

impl EffectsArguments {
    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        self.reads.iter().chain(&self.writes).chain(&self.on).chain(&self.syncs)
    }
}
