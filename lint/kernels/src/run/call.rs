//! Calls: device functions, methods and lambdas are run in place.

use super::number::Taint;
use super::value::{Place, Ty, Value};
use super::{Block, Frame};
use crate::source::Span;
use crate::syntax::{Expr, ExprKind, Function, Path, Type};
use crate::unit::ItemKind;

/// An argument that is not loaded yet, since the parameter may be a reference.
pub(super) struct Operand<'a> {
    pub place: Place<'a>,
    pub span: Span,
}

/// A function, and what it can see besides its parameters.
struct Callee<'a> {
    function: &'a Function,
    frame: Frame<'a>,
    generics: Vec<Value<'a>>,
}

impl<'a> Block<'a> {
    pub(super) fn call(&mut self, callee: &'a Expr, arguments: &'a [Expr], span: Span) -> Value<'a> {
        let operands: Vec<_> =
            arguments.iter().map(|expr| Operand { place: self.place(expr), span: expr.span }).collect();
        match &callee.kind {
            ExprKind::Path(path) => self.call_named(path, operands, span),
            ExprKind::Member(receiver, method) => {
                let receiver = self.place(receiver);
                self.call_method(receiver, &method.name, operands, span)
            }
            _ => {
                let callee = self.place(callee);
                self.call_value(callee, operands, span)
            }
        }
    }

    fn call_named(&mut self, path: &'a Path, operands: Vec<Operand<'a>>, span: Span) -> Value<'a> {
        let name = path.name.as_str();
        if let Some(this) = self.frame.this.clone()
            && self.type_at(&this).has_method(name)
        {
            return self.call_method(this, name, operands, span);
        }
        let generics = path.arguments.iter().map(|argument| self.argument(argument)).collect::<Vec<_>>();
        let unit = self.unit;
        let items: Vec<_> = unit.named(path.name).filter(|item| item.kind == ItemKind::Function).collect();
        if items.is_empty() || self.slot(path.name).is_some() {
            return self.intrinsic(name, &generics, &operands, span).unwrap_or_else(|| {
                let place = self.named(path);
                self.call_value(place, operands, span)
            });
        }
        let functions: Option<Vec<_>> = items.iter().map(|item| unit.function(item)).collect();
        // A program may add overloads to a built-in function, such as `atomicAdd` for its own types.
        if let Some(value) = self.intrinsic(name, &generics, &operands, span) {
            return value;
        }
        match functions.as_ref().and_then(|functions| self.overload(functions, &operands, !generics.is_empty())) {
            Some(function) => self.invoke(Callee { function, frame: Frame::default(), generics }, operands, span),
            None => {
                let by_value =
                    functions.is_some_and(|functions| !functions.iter().any(|function| function.takes_reference()));
                self.call_unseen(operands, unit.name_may_sync(path.name), by_value)
            }
        }
    }

    fn call_value(&mut self, callee: Place<'a>, operands: Vec<Operand<'a>>, span: Span) -> Value<'a> {
        match self.peek(&callee) {
            Value::Lambda(function, captured) => {
                let frame = Frame { captured, this: self.frame.this.clone(), ..Frame::default() };
                self.invoke(Callee { function, frame, generics: Vec::new() }, operands, span)
            }
            Value::Type(ty) => {
                let parts: Vec<_> =
                    operands.into_iter().map(|operand| self.load(operand.place, operand.span)).collect();
                self.initialize(Value::Aggregate(Ty::Unknown, parts.into()), &ty, span)
            }
            _ => self.call_method(callee, "operator()", operands, span),
        }
    }

    pub(super) fn call_method(
        &mut self,
        receiver: Place<'a>,
        name: &str,
        mut operands: Vec<Operand<'a>>,
        span: Span,
    ) -> Value<'a> {
        if let Value::Group(tile) = self.peek(&receiver)
            && let Some(value) = self.group_method(tile, name)
        {
            return value;
        }
        if let Ty::Record(layout) = self.type_at(&receiver) {
            let methods: Vec<_> = layout.methods.iter().filter(|method| method.name == name).collect();
            if let Some(function) = self.overload(&methods, &operands, false) {
                let frame = Frame { this: Some(receiver), ..Frame::default() };
                return self.invoke(Callee { function, frame, generics: Vec::new() }, operands, span);
            }
        }
        operands.push(Operand { place: receiver, span });
        self.call_unseen(operands, true, false)
    }

    /// A call that is not followed may change all that it is given.
    fn call_unseen(&mut self, operands: Vec<Operand<'a>>, may_sync: bool, by_value: bool) -> Value<'a> {
        for Operand { place, span } in operands {
            let is_array = matches!(self.type_at(&place), Ty::Array(..));
            let value = if by_value || is_array { self.load(place.clone(), span) } else { self.peek(&place) };
            if let Value::Pointer(pointer) = value {
                self.footprint.is_exact = false;
                self.clobber(pointer.region);
            }
            if !by_value && !matches!(place, Place::Temporary(_)) {
                self.clobber(place.address().region);
            }
        }
        if may_sync {
            self.shared.barrier();
        }
        Value::Unknown
    }

    /// The only function that fits the arguments. Specializations are not told apart.
    fn overload(
        &mut self,
        functions: &[&'a Function],
        operands: &[Operand<'a>],
        is_explicit: bool,
    ) -> Option<&'a Function> {
        let mut fitting: Vec<_> =
            functions.iter().copied().filter(|it| it.accepts(operands.len()) && !it.is_variadic).collect();
        if fitting.len() > 1 && !is_explicit {
            fitting.retain(|function| {
                function.template.generics.is_empty()
                    && function
                        .parameters
                        .iter()
                        .zip(operands)
                        .all(|(parameter, operand)| self.resolve(&parameter.ty).is_same(&self.type_at(&operand.place)))
            });
        }
        fitting.pop().filter(|_| fitting.is_empty())
    }

    fn invoke(&mut self, callee: Callee<'a>, operands: Vec<Operand<'a>>, span: Span) -> Value<'a> {
        let Callee { function, frame, generics } = callee;
        let pass = |(Operand { place, span }, parameter): (_, &crate::syntax::Variable)| match parameter.ty {
            Type::Reference(_) => Value::Reference(Box::new(place)),
            _ => self.load(place, span),
        };
        let arguments = operands.into_iter().zip(&function.parameters).map(pass).collect();
        let (first_slot, returns_reference) = (self.slots.len(), matches!(function.returns, Type::Reference(_)));
        let caller = std::mem::replace(&mut self.frame, Frame { first_slot, returns_reference, ..frame });
        let (active, doubt, exits) = (self.active, self.doubt, std::mem::take(&mut self.exits));
        self.callers.push(span);
        self.bind_generics(&function.template.generics, generics);
        self.bind_parameters(function, arguments);
        self.statements(&function.body);
        (self.active, self.doubt, self.exits) = (active, doubt, exits);
        let ty = if returns_reference { Ty::Unknown } else { self.resolve(&function.returns) };
        self.callers.pop();
        self.slots.truncate(first_slot);
        let result = std::mem::replace(&mut self.frame, caller).result;
        result.map_or_else(|| Value::unknown(&ty, Taint::OPAQUE), |result| self.initialize(result, &ty, span))
    }

    fn bind_parameters(&mut self, function: &'a Function, arguments: Vec<Value<'a>>) {
        for (parameter, argument) in function.parameters.iter().zip(&arguments) {
            self.deduce(&parameter.ty, self.type_at(&Place::of(argument.clone())));
        }
        let mut arguments = arguments.into_iter();
        for parameter in &function.parameters {
            let value = match arguments.next().or_else(|| Some(self.value(parameter.value.as_ref()?))) {
                Some(reference @ Value::Reference(_)) => reference,
                value => {
                    let ty = self.resolve(&parameter.ty);
                    self.initialize(value.unwrap_or(Value::Unknown), &ty, parameter.span)
                }
            };
            self.bind(parameter.name, value);
        }
    }

    /// Gives a template parameter that is still open the type that an argument has in its place.
    fn deduce(&mut self, pattern: &'a Type, actual: Ty<'a>) {
        match (pattern, actual) {
            (Type::Reference(inner), actual) => self.deduce(inner, actual),
            (Type::Pointer(inner), Ty::Pointer(actual)) | (Type::Array(inner, _), Ty::Array(actual, _)) => {
                self.deduce(inner, Ty::clone(&actual));
            }
            (Type::Named(path), actual) => {
                let mut own = self.slots[self.frame.first_slot..].iter_mut();
                if let Some(slot) = own.find(|slot| slot.name == path.name && matches!(slot.value, Value::Unknown)) {
                    slot.value = Value::Type(actual);
                }
            }
            _ => {}
        }
    }
}
