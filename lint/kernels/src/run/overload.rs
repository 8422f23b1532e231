//! Chooses among overloads and specializations, and deduces template arguments.

use super::call::Call;
use super::value::{Ty, Value};
use super::{Block, Frame, Scope};
use crate::name::Name;
use crate::syntax::{Argument, Function, Template, Type};

/// A function, and what it can see besides its parameters.
pub(super) struct Callee<'a> {
    pub function: &'a Function,
    pub scope: Scope<'a>,
    pub generics: Vec<Value<'a>>,
}

/// How well an argument suits a parameter, best last.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Suitability {
    Not,
    Converted,
    Deduced,
    Exact,
}

impl<'a> Block<'a> {
    /// The function that suits a call best. Of several that suit it equally, the first is as good as any if only
    /// their types differ.
    pub(super) fn overload(
        &mut self,
        functions: &[&'a Function],
        scope: Scope<'a>,
        call: &Call<'a>,
    ) -> Option<Callee<'a>> {
        let mut fitting: Vec<_> =
            functions.iter().filter(|it| it.accepts(call.operands.len()) && !it.is_variadic).collect();
        if fitting.len() > 1 {
            let types: Vec<_> = call.operands.iter().map(|operand| self.type_at(&operand.place)).collect();
            let scores: Vec<_> = fitting.iter().map(|function| self.score(function, &scope, call, &types)).collect();
            let best = scores.iter().copied().max().flatten()?;
            let mut scores = scores.into_iter();
            fitting.retain(|_| scores.next() == Some(Some(best)));
        }
        let has_constant = |function: &&&Function| function.template.generics.iter().any(|it| it.ty.is_some());
        let function = **fitting.first().filter(|_| fitting.len() == 1 || !fitting.iter().any(has_constant))?;
        let generics = if function.template.pattern.is_empty() { call.generics.clone() } else { Vec::new() };
        Some(Callee { function, scope, generics })
    }

    /// Runs `inside` with a template's parameters open, in a scope of its own.
    pub(super) fn in_template<T>(
        &mut self,
        template: &'a Template,
        scope: Scope<'a>,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let first_slot = self.slots.len();
        let outer = std::mem::replace(&mut self.frame, Frame { first_slot, scope, ..Frame::default() });
        template.generics.iter().for_each(|generic| self.bind(generic.name, Value::Unknown));
        let result = inside(self);
        self.drop_slots(first_slot);
        self.frame = outer;
        result
    }

    fn score(&mut self, function: &'a Function, scope: &Scope<'a>, call: &Call<'a>, types: &[Ty<'a>]) -> Option<usize> {
        let Template { generics, pattern } = &function.template;
        if call.generics.len() > generics.len().max(pattern.len()) && (!generics.is_empty() || scope.class.is_none()) {
            return None;
        }
        self.in_template(&function.template, Scope { namespace: function.scope, ..scope.clone() }, |block| {
            let is_special = !pattern.is_empty();
            if is_special && !block.matches(&pattern[..pattern.len().min(call.generics.len())], &call.generics)? {
                return None;
            }
            let mut total = usize::from(is_special) + usize::from(generics.is_empty());
            for (parameter, actual) in function.parameters.iter().zip(types) {
                let is_generic = parameter.ty.core().is_some_and(|name| generics.iter().any(|it| it.name == name));
                let suitability = suitability(&block.resolve(&parameter.ty), actual, is_generic);
                // A specialization is chosen only for its very types.
                let is_missed = is_special && call.generics.is_empty() && suitability != Suitability::Exact;
                total += 4 * Some(suitability).filter(|&it| it != Suitability::Not && !is_missed)? as usize;
            }
            Some(total)
        })
    }

    /// Whether a specialization is for these arguments, if that is known. Its open parameters are bound on the way.
    pub(super) fn matches(&mut self, pattern: &'a [Argument], arguments: &[Value<'a>]) -> Option<bool> {
        for (wanted, actual) in pattern.iter().zip(arguments) {
            self.deduce_argument(wanted, actual);
            let wanted = self.argument(wanted);
            if !wanted.is_same(actual) {
                return actual.is_definite().then_some(false);
            }
        }
        Some(true)
    }

    fn deduce_argument(&mut self, pattern: &'a Argument, actual: &Value<'a>) {
        match (pattern, actual) {
            (Argument::Type(pattern), Value::Type(actual)) => self.deduce(pattern, actual.clone()),
            (Argument::Value(pattern), _) => {
                pattern.name().into_iter().for_each(|name| self.settle_generic(name, actual.clone()))
            }
            _ => {}
        }
    }

    /// Gives the template parameters that are still open what an argument's type has in their places.
    pub(super) fn deduce(&mut self, pattern: &'a Type, actual: Ty<'a>) {
        match (pattern, actual) {
            (Type::Reference(inner), actual) => self.deduce(inner, actual),
            (Type::Pointer(inner), Ty::Pointer(actual) | Ty::Array(actual, _)) => {
                self.deduce(inner, Ty::clone(&actual))
            }
            (Type::Array(inner, wanted), Ty::Array(actual, length)) => {
                if let Some((name, length)) = wanted.as_ref().and_then(|it| it.name()).zip(length) {
                    self.settle_generic(name, Value::integer(length));
                }
                self.deduce(inner, Ty::clone(&actual));
            }
            (Type::Named(path), Ty::Record(class)) if path.name == class.name => {
                path.arguments
                    .iter()
                    .zip(&class.arguments)
                    .for_each(|(pattern, actual)| self.deduce_argument(pattern, actual));
            }
            (Type::Named(path), actual) if !matches!(actual, Ty::Unknown) => {
                self.settle_generic(path.name, Value::Type(actual))
            }
            _ => {}
        }
    }

    fn settle_generic(&mut self, name: Name, value: Value<'a>) {
        let is_open = |&slot: &usize| self.names[slot] == name && matches!(self.slots[slot].value, Value::Unknown);
        if let Some(slot) = (self.frame.first_slot..self.slots.len()).find(is_open) {
            self.slots[slot].value = value;
        }
    }
}

fn suitability<'a>(wanted: &Ty<'a>, actual: &Ty<'a>, is_generic: bool) -> Suitability {
    match (wanted, actual) {
        (Ty::Pointer(_) | Ty::Array(..), Ty::Record(_) | Ty::Scalar(_)) => Suitability::Not,
        (Ty::Scalar(_) | Ty::Record(_), Ty::Pointer(_) | Ty::Array(..)) => Suitability::Not,
        _ if is_generic => Suitability::Deduced,
        _ if wanted.is_same(actual) => Suitability::Exact,
        (Ty::Record(wanted), Ty::Record(actual)) if wanted.name == actual.name => Suitability::Deduced,
        (Ty::Record(wanted), Ty::Scalar(_)) if !wanted.has_constructor => Suitability::Not,
        _ => Suitability::Converted,
    }
}
