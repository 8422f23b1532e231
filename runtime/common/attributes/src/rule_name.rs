//! The rules that `allow` and `expect` name.

use inflight_protocol::Rule;
use proc_macro2::Span;

/// A rule's name as it is written, which may be misspelt.
pub struct RuleName {
    pub text: String,
    pub span: Span,
}

impl RuleName {
    pub fn rule(&self) -> syn::Result<Rule> {
        Rule::from_name(&self.text).ok_or_else(|| {
            let (names, wanted) = (Rule::ALL.map(Rule::name), self.text.replace('-', "_"));
            let closest = names.into_iter().min_by_key(|rule| strsim::levenshtein(rule, &wanted));
            let hint = match closest.filter(|rule| strsim::levenshtein(rule, &wanted) <= rule.len() / 3) {
                Some(rule) => format!("did you mean `{rule}`?"),
                None => format!("the rules are {}", names.join(", ")),
            };
            syn::Error::new(self.span, format!("`{}` is not a rule; {hint}", self.text))
        })
    }
}
