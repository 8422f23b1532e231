//! Lowers patterns, and brings their variables into scope.

use syn::{Pat, punctuated::Punctuated};

use super::{ExprKind, Pattern, PatternKind, RecordTag, Slot, Target, expr::member_name, lower::Lowering};
use crate::{
    program::{Def, Namespace},
    syntax::{Name, name, position},
};

impl Lowering<'_, '_> {
    pub fn pattern(&mut self, pattern: &Pat) -> Pattern {
        let mut slots = Vec::new();
        Pattern { kind: self.subpattern(pattern, &mut slots), slots }
    }

    fn subpattern(&mut self, pattern: &Pat, slots: &mut Vec<Slot>) -> PatternKind {
        match pattern {
            Pat::Paren(syn::PatParen { pat, .. }) | Pat::Type(syn::PatType { pat, .. }) => self.subpattern(pat, slots),
            Pat::Ident(it) => self.identifier(it, slots),
            Pat::Path(it) => self.named_value(it.qself.as_ref(), &it.path),
            Pat::Lit(it) => PatternKind::Equal(self.literal(&it.lit).into()),
            Pat::Range(it) => PatternKind::Range(self.range(it).into()),
            Pat::Reference(it) => PatternKind::Deref(self.subpattern(&it.pat, slots).into()),
            Pat::Or(it) => PatternKind::Or(it.cases.iter().map(|case| self.subpattern(case, slots)).collect()),
            Pat::Tuple(it) => PatternKind::Record(RecordTag::default(), self.positional(&it.elems, slots)),
            Pat::TupleStruct(it) => PatternKind::Record(self.shape(&it.path), self.positional(&it.elems, slots)),
            Pat::Struct(it) => {
                let fields =
                    it.fields.iter().map(|field| (member_name(&field.member), self.subpattern(&field.pat, slots)));
                let fields = fields.collect();
                PatternKind::Record(self.shape(&it.path), fields)
            }
            Pat::Slice(it) => {
                let (before, after) = self.around_rest(&it.elems, slots);
                PatternKind::Sequence(before, after)
            }
            _ => PatternKind::Any,
        }
    }

    fn identifier(&mut self, pattern: &syn::PatIdent, slots: &mut Vec<Slot>) -> PatternKind {
        let name = name(&pattern.ident);
        if name.starts_with(char::is_uppercase) {
            let def = self.program.lookup(self.scope.module, &name, Namespace::Values);
            if name == "None"
                || name.len() > 2 && def.is_none()
                || def.is_some_and(|def| !matches!(def, Def::Function(_)))
            {
                return self.named_value(None, &pattern.ident.clone().into());
            }
        }
        // The cases of an or-pattern bind the same variables.
        let slot = slots.iter().copied().find(|&slot| self.locals[slot] == name).unwrap_or_else(|| {
            let slot = self.declare(name, self.origin_of(pattern.ident.span()));
            slots.push(slot);
            slot
        });
        let inner = pattern.subpat.as_ref().map(|(_, inner)| self.subpattern(inner, slots).into());
        PatternKind::Bind(slot, pattern.by_ref.map(|_| pattern.mutability.is_some()), inner)
    }

    fn named_value(&mut self, qself: Option<&syn::QSelf>, path: &syn::Path) -> PatternKind {
        let value = self.path(qself, path);
        if let ExprKind::Item(target) = &value.kind
            && let Target::Constructor(shape) = &**target
        {
            return PatternKind::Record(*shape, Vec::new());
        }
        PatternKind::Equal(value.into())
    }

    /// The fields after a `..` are counted from the end, as `-1`, `-2` and so on.
    fn positional<P>(&mut self, patterns: &Punctuated<Pat, P>, slots: &mut Vec<Slot>) -> Vec<(Name, PatternKind)> {
        let (before, after) = self.around_rest(patterns, slots);
        let last = after.into_iter().flatten().rev().enumerate().map(|(at, it)| (format!("-{}", at + 1).into(), it));
        before.into_iter().enumerate().map(|(at, pattern)| (position(at), pattern)).chain(last).collect()
    }

    fn around_rest<P>(
        &mut self,
        patterns: &Punctuated<Pat, P>,
        slots: &mut Vec<Slot>,
    ) -> (Vec<PatternKind>, Option<Vec<PatternKind>>) {
        let is_rest = |pattern: &Pat| match pattern {
            Pat::Ident(binding) => binding.subpat.as_ref().is_some_and(|(_, inner)| matches!(**inner, Pat::Rest(_))),
            _ => matches!(pattern, Pat::Rest(_)),
        };
        let mut lowered: Vec<_> = patterns.iter().map(|pattern| self.subpattern(pattern, slots)).collect();
        let after = patterns.iter().position(is_rest).map(|at| lowered.drain(at..).skip(1).collect());
        (lowered, after)
    }
}
