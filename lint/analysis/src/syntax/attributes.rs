//! The attributes that matter to the lint: `cfg`, `path`, `test`, `derive(Copy)` and the `inflight` annotations.

use inflight_attributes::{AllowArguments, EffectsArguments, applied_by_cfg_attr, arguments};
use proc_macro2::{TokenStream, TokenTree};
use syn::{Attribute, Expr, Member, Meta};

use super::{Name, Origin, name, position};
use crate::{crates::Crate, source::Span};

#[derive(Default)]
pub struct Attributes {
    pub cfg: Vec<Cfg>,
    /// The value of `#[path]`, with the condition of a `cfg_attr` around it.
    pub paths: Vec<(Cfg, String)>,
    pub is_test: bool,
    /// Whether it is a test that must panic, and so does something wrong on purpose.
    pub should_panic: bool,
    pub is_copy: bool,
    /// The name under which C code can call it. It is empty for `#[no_mangle]`.
    pub export_name: Option<Name>,
    pub effects: Option<Box<Effects>>,
    pub allows: Vec<Allow>,
}

/// `#[inflight::effects(..)]`: each entry is a parameter's name and the fields that follow it.
#[derive(Default)]
pub struct Effects {
    pub reads: Vec<Vec<Name>>,
    pub writes: Vec<Vec<Name>>,
    pub syncs: Vec<Vec<Name>>,
    pub on: Option<Vec<Name>>,
}

/// `#[inflight::allow(..)]`.
pub struct Allow {
    pub attribute: Span,
    pub item: Span,
    pub rules: Vec<String>,
}

/// A `cfg` predicate.
#[derive(Clone)]
pub enum Cfg {
    All(Vec<Cfg>),
    Any(Vec<Cfg>),
    Not(Box<Cfg>),
    Option(Name, String),
}

impl Cfg {
    /// Reads the predicate that `tokens` start with.
    pub fn read(tokens: TokenStream) -> Self {
        Self::of(split(&Vec::from_iter(tokens)).next().unwrap_or_default())
    }

    fn of(tokens: &[TokenTree]) -> Self {
        match tokens {
            [TokenTree::Ident(operator), TokenTree::Group(group)] => {
                let operands = split(&Vec::from_iter(group.stream())).map(Self::of).collect();
                match name(operator).as_str() {
                    "any" => Self::Any(operands),
                    "not" => Self::Not(Self::All(operands).into()),
                    _ => Self::All(operands),
                }
            }
            [TokenTree::Ident(key), _, value] => Self::Option(name(key), string(value)),
            [TokenTree::Ident(key)] => Self::Option(name(key), String::new()),
            _ => Self::All(Vec::new()),
        }
    }

    /// Whether it holds in a debug build for 64-bit Linux, where CUDA and MPI programs run.
    pub fn holds(&self, target: &Crate) -> bool {
        self.holds_in(target, true)
    }

    pub fn holds_in(&self, target: &Crate, is_debug: bool) -> bool {
        match self {
            Self::All(operands) => operands.iter().all(|operand| operand.holds_in(target, is_debug)),
            Self::Any(operands) => operands.iter().any(|operand| operand.holds_in(target, is_debug)),
            Self::Not(operand) => !operand.holds_in(target, is_debug),
            Self::Option(key, value) => match key.as_str() {
                "feature" => target.features.as_ref().is_none_or(|enabled| enabled.contains(value)),
                "test" => target.test,
                "debug_assertions" => is_debug,
                "unix" | "true" => true,
                "panic" => value == "unwind",
                _ if key.starts_with("target_") => {
                    matches!(value.as_str(), "linux" | "unix" | "x86_64" | "gnu" | "64" | "little" | "unknown" | "ptr")
                }
                _ => target.options.iter().any(|option| option == key.as_str()),
            },
        }
    }

    /// The `cfg` attributes of a statement, arm or field, as one.
    pub fn of_all(attributes: &[Attribute]) -> Self {
        let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
        Self::All(lists.filter(|list| list.path.is_ident("cfg")).map(|list| Self::read(list.tokens.clone())).collect())
    }
}

impl Attributes {
    /// `item` gives the span of the item that the attributes stand on.
    pub fn read(attributes: &[Attribute], origin: &Origin, item: impl Fn() -> Span) -> Self {
        let mut read = Self::default();
        for attribute in attributes {
            let place =
                || origin.span(attribute.pound_token.span).to(origin.span(attribute.bracket_token.span.close()));
            read.add(&attribute.meta, &Cfg::All(Vec::new()), &|| (place(), item()));
        }
        read
    }

    pub fn hold(&self, target: &Crate) -> bool {
        self.cfg.iter().all(|cfg| cfg.holds(target))
    }

    fn add(&mut self, meta: &Meta, condition: &Cfg, spans: &dyn Fn() -> (Span, Span)) {
        let segments = &meta.path().segments;
        let Some(last) = segments.last() else { return };
        let tokens = || meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
        match name(&last.ident).as_str() {
            "cfg" => self.cfg.push(Cfg::read(tokens())),
            "cfg_attr" => applied_by_cfg_attr(meta).iter().for_each(|meta| self.add(meta, &Cfg::read(tokens()), spans)),
            "path" => self.paths.extend(text_value(meta).map(|path| (condition.clone(), path))),
            "unsafe" => syn::parse2(tokens()).iter().for_each(|meta| self.add(meta, condition, spans)),
            "no_mangle" => self.export_name = Some(Name::default()),
            "export_name" => self.export_name = text_value(meta).map(Name::from),
            "test" | "bench" => self.is_test = true,
            "should_panic" => self.should_panic = true,
            "derive" => {
                self.is_copy |= tokens().into_iter().any(|it| matches!(it, TokenTree::Ident(it) if it == "Copy"))
            }
            "effects" => arguments(meta).iter().for_each(|declared| self.effects.get_or_insert_default().add(declared)),
            "allow" if segments.len() > 1 => {
                let (attribute, item) = spans();
                let names = arguments::<AllowArguments>(meta).into_iter().flat_map(|allow| allow.rules);
                self.allows.push(Allow { attribute, item, rules: names.map(|name| name.text).collect() });
            }
            _ => {}
        }
    }
}

impl Effects {
    fn add(&mut self, declared: &EffectsArguments) {
        let path = |operand| field_path(operand).unwrap_or_default();
        self.reads.extend(declared.reads.iter().map(path));
        self.writes.extend(declared.writes.iter().map(path));
        self.syncs.extend(declared.syncs.iter().map(path));
        self.on = declared.on.as_ref().map(path).or(self.on.take());
    }
}

/// The words of `a.b.c()`, with `()` after a method's name. An element or a call with arguments is not followed.
fn field_path(operand: &Expr) -> Option<Vec<Name>> {
    let (base, word) = match operand {
        Expr::Path(variable) => return Some(vec![name(variable.path.get_ident()?)]),
        Expr::Reference(syn::ExprReference { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, .. })
        | Expr::Cast(syn::ExprCast { expr, .. })
        | Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Group(syn::ExprGroup { expr, .. }) => return field_path(expr),
        Expr::Field(field) => match &field.member {
            Member::Named(ident) => (&field.base, name(ident)),
            Member::Unnamed(index) => (&field.base, position(index.index as usize)),
        },
        Expr::MethodCall(call) if call.args.is_empty() => (&call.receiver, format!("{}()", name(&call.method)).into()),
        _ => return None,
    };
    Some([field_path(base)?, vec![word]].concat())
}

/// The string of `#[name = "string"]`.
fn text_value(meta: &Meta) -> Option<String> {
    let Expr::Lit(literal) = &meta.require_name_value().ok()?.value else { return None };
    if let syn::Lit::Str(text) = &literal.lit { Some(text.value()) } else { None }
}

fn string(token: &TokenTree) -> String {
    token.to_string().trim_matches('"').to_owned()
}

/// Splits at commas.
fn split(tokens: &[TokenTree]) -> impl Iterator<Item = &[TokenTree]> {
    let parts = tokens.split(|token| matches!(token, TokenTree::Punct(sign) if sign.as_char() == ','));
    parts.filter(|part| !part.is_empty())
}
