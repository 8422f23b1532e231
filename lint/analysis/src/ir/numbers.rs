//! The number types that a body spells out. Values do not carry their types, and a kernel's arguments need them.

use inflight_kernels::Passed;
use syn::{BinOp, Expr, Lit, Pat, Type, UnOp};

use super::{Pattern, PatternKind, Slot, lower::Lowering};
use crate::{source::Span, syntax::with_name};

#[derive(Default)]
pub struct NumberTypes {
    variables: Vec<(Slot, Passed)>,
    /// Of the one argument of a method call, by the call's site.
    arguments: Vec<(Span, Passed)>,
}

impl NumberTypes {
    pub fn of_variable(&self, slot: Slot) -> Option<Passed> {
        self.variables.iter().rfind(|known| known.0 == slot).map(|known| known.1)
    }

    /// A call in a macro has one site for all its expansions.
    pub fn of_argument(&self, site: Span) -> Option<Passed> {
        let mut types = self.arguments.iter().filter(|known| known.0 == site).map(|known| known.1);
        types.next().filter(|&first| first != Passed::Unknown && types.all(|other| other == first))
    }
}

impl Lowering<'_, '_> {
    /// `value` is the type of what the variable is bound to.
    pub fn note_variable(&mut self, lowered: &Pattern, annotation: Option<&Type>, value: Option<Passed>) {
        if let PatternKind::Bind(slot, None, None) = lowered.kind {
            self.numbers.variables.extend(annotation.map_or(value, written).map(|ty| (slot, ty)));
        }
    }

    pub fn note_let(&mut self, local: &syn::Local, lowered: &Pattern, value: Option<Passed>) {
        let annotation = if let Pat::Type(typed) = &local.pat { Some(&*typed.ty) } else { None };
        self.note_variable(lowered, annotation, value);
    }

    pub fn note_argument(&mut self, call: &syn::ExprMethodCall, site: Span) {
        if call.method == "arg"
            && let Some(Expr::Reference(argument)) = call.args.first()
        {
            let ty = self.number_type(&argument.expr).unwrap_or(Passed::Unknown);
            self.numbers.arguments.push((site, ty));
        }
    }

    pub fn number_type(&self, expr: &Expr) -> Option<Passed> {
        match expr {
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.number_type(expr)
            }
            Expr::Unary(it) if matches!(it.op, UnOp::Neg(_)) => self.number_type(&it.expr),
            Expr::Cast(it) => written(&it.ty),
            Expr::Lit(syn::ExprLit { lit: lit @ (Lit::Int(_) | Lit::Float(_)), .. }) => named(lit.suffix()),
            Expr::Binary(it) if matches!(it.op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_)) => self
                .number_type(&it.left)
                .filter(|_| matches!(*it.right, Expr::Lit(_)) || self.number_type(&it.right).is_some()),
            Expr::Path(it) if !self.numbers.variables.is_empty() => {
                self.numbers.of_variable(self.slot_of(it.path.get_ident()?)?)
            }
            _ => None,
        }
    }
}

fn written(ty: &Type) -> Option<Passed> {
    match ty {
        Type::Group(it) => written(&it.elem),
        Type::Path(it) => with_name(it.path.get_ident()?, named),
        _ => None,
    }
}

fn named(ty: &str) -> Option<Passed> {
    let (kind, bits) = ty.split_at_checked(1)?;
    let bytes = match bits {
        "8" => 1,
        "16" => 2,
        "32" => 4,
        "64" | "size" => 8,
        _ => return None,
    };
    match kind {
        "i" | "u" => Some(Passed::Integer { bytes }),
        "f" => Some(Passed::Float { bytes }),
        _ => None,
    }
}
