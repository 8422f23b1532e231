//! Calls: device functions, methods and lambdas are run in place.

use std::rc::Rc;

use super::library::LibraryType;
use super::number::Taint;
use super::overload::Callee;
use super::value::{Layout, Place, Region, Ty, Value};
use super::{Aim, Block, Frame, Scope};
use crate::barriers::suggests_barrier;
use crate::item::ItemKind;
use crate::name::Name;
use crate::source::Span;
use crate::syntax::{Expr, ExprKind, Function, Path, Type, Variable};

/// An argument that is not loaded yet, since the parameter may be a reference.
pub(super) struct Operand<'a> {
    pub place: Place<'a>,
    pub span: Span,
}

/// A call whose function is yet to be chosen.
pub(super) struct Call<'a> {
    pub name: Name,
    pub generics: Vec<Value<'a>>,
    pub operands: Vec<Operand<'a>>,
    pub span: Span,
}

impl<'a> Block<'a> {
    pub(super) fn operands(&mut self, arguments: &'a [Expr]) -> Vec<Operand<'a>> {
        arguments.iter().map(|expr| Operand { place: self.place(expr), span: expr.span }).collect()
    }

    pub(super) fn load_all(&mut self, operands: &[Operand<'a>]) -> Vec<Value<'a>> {
        operands.iter().map(|operand| self.load(operand.place.clone(), operand.span)).collect()
    }

    pub(super) fn call(&mut self, callee: &'a Expr, arguments: &'a [Expr], span: Span) -> Value<'a> {
        let operands = self.operands(arguments);
        match &callee.kind {
            ExprKind::Path(path) => self.call_named(path, operands, span),
            ExprKind::Member(receiver, method) => {
                let (receiver, generics) = (self.place(receiver), self.arguments(method));
                self.call_method(receiver, Call { name: method.name, generics, operands, span })
            }
            _ => {
                let callee = self.place(callee);
                self.call_value(callee, Call { name: Name::default(), generics: Vec::new(), operands, span })
            }
        }
    }

    fn call_named(&mut self, path: &'a Path, operands: Vec<Operand<'a>>, span: Span) -> Value<'a> {
        let (name, mut call) = (path.name, Call { name: path.name, generics: Vec::new(), operands, span });
        let class = match &path.scope {
            Some(scope) => self.class_named(scope),
            None if self.slot(name).is_some() => {
                let callee = self.named(path);
                return self.call_value(callee, call);
            }
            None => self.frame.scope.class.clone(),
        };
        if let Some(class) = class.filter(|class| !self.methods(class, name).is_empty()) {
            call.generics = self.arguments(path);
            let this = self.frame.scope.this.clone().filter(|_| path.scope.is_none());
            return self.call_in_class(&class, this, call);
        }
        // A program may add overloads to a built-in function, such as `atomicAdd` for its own types.
        if let Some(value) = self.intrinsic(name, &call.operands, span) {
            return value;
        }
        if self.unit.named(name).any(|item| item.kind == ItemKind::Function) {
            call.generics = self.arguments(path);
            return self.call_function(path.scope.as_ref().map(|scope| scope.name), call);
        }
        let callee = self.named(path);
        if !matches!(callee, Place::Temporary(Value::Unknown)) {
            return self.call_value(callee, call);
        }
        let generics = self.arguments(path);
        self.library_function(&name, &generics, &call.operands, span).unwrap_or_else(|| {
            let may_sync = !path.is_in("std") && self.unit.name_may_sync(name);
            self.call_unseen(call, may_sync, false)
        })
    }

    fn call_function(&mut self, scope: Option<Name>, call: Call<'a>) -> Value<'a> {
        let unit = self.unit;
        let items = unit.visible(call.name, scope.or(self.frame.scope.namespace), |kind| kind == ItemKind::Function);
        if self.aim == Aim::Launches && !items.iter().all(|item| self.host.follows(item)) {
            return self.call_unseen(call, false, true);
        }
        let functions: Vec<_> = items.iter().filter_map(|item| unit.function(item)).collect();
        let is_complete = functions.len() == items.len();
        if let Some(callee) = self.overload(&functions, Scope::default(), &call).filter(|_| is_complete) {
            return self.invoke(callee, call);
        }
        self.library_function(&call.name, &call.generics, &call.operands, call.span).unwrap_or_else(|| {
            let by_value = is_complete && !functions.iter().any(|function| function.takes_reference());
            let may_sync = unit.name_may_sync(call.name);
            self.call_unseen(call, may_sync, by_value)
        })
    }

    fn call_value(&mut self, callee: Place<'a>, call: Call<'a>) -> Value<'a> {
        match self.peek(&callee) {
            Value::Lambda(function, scope) if function.accepts(call.operands.len()) => {
                self.invoke(Callee { function, scope: Scope::clone(&scope), generics: Vec::new() }, call)
            }
            Value::Function(name, generics) => {
                self.call_function(None, Call { name, generics: generics.to_vec(), ..call })
            }
            Value::Type(ty) => self.construct(&ty, call.operands, call.span),
            _ => self.call_method(callee, Call { name: Name::new("operator()"), ..call }),
        }
    }

    pub(super) fn call_method(&mut self, receiver: Place<'a>, mut call: Call<'a>) -> Value<'a> {
        let object = self.peek(&receiver);
        if let Value::Group(group) = object
            && let Some(value) = self.group_method(group, &call.name, &call.operands)
        {
            return value;
        }
        match self.type_at(&receiver) {
            Ty::Record(class) => self.call_in_class(&class, Some(receiver), call),
            Ty::Library(LibraryType::Collective(kind)) => {
                self.call_collective(kind, object.part(0), &call.operands, call.span);
                Value::Unknown
            }
            _ => {
                let is_callback = call.name == "operator()" && self.unit.lacks_headers;
                let may_sync = is_callback || suggests_barrier(&call.name);
                call.operands.push(Operand { place: receiver, span: call.span });
                self.call_unseen(call, may_sync, false)
            }
        }
    }

    /// Those in the class, and those that are defined outside it.
    pub(super) fn methods(&self, class: &Layout<'a>, name: Name) -> Vec<&'a Function> {
        let unit = self.unit;
        let outside = unit.named(name).filter(|item| item.kind == ItemKind::Function && item.scope == Some(class.name));
        let inside = class.methods.iter().copied().filter(|method| method.name == name);
        inside.chain(outside.filter_map(|item| unit.function(item))).collect()
    }

    pub(super) fn call_in_class(
        &mut self,
        class: &Rc<Layout<'a>>,
        this: Option<Place<'a>>,
        mut call: Call<'a>,
    ) -> Value<'a> {
        let scope = Scope { this: this.clone(), class: Some(class.clone()), ..Scope::default() };
        match self.overload(&self.methods(class, call.name), scope, &call) {
            Some(callee) => self.invoke(callee, call),
            None => {
                let may_sync = self.unit.traits_of_name(class.name).syncs || suggests_barrier(&call.name);
                call.operands.extend(this.map(|place| Operand { place, span: call.span }));
                self.call_unseen(call, may_sync, false)
            }
        }
    }

    /// A call that is not followed may change all that it is given. One that gets shared memory may hold a barrier.
    pub(super) fn call_unseen(&mut self, call: Call<'a>, may_sync: bool, by_value: bool) -> Value<'a> {
        let mut gets_shared = false;
        for Operand { place, span } in call.operands {
            let ty = self.type_at(&place);
            let is_read = by_value || matches!(ty, Ty::Array(..) | Ty::Scalar(_));
            let value = if is_read { self.load(place.clone(), span) } else { self.peek(&place) };
            self.consume(&value);
            gets_shared |= self.reaches_shared(&value);
            if let Value::Pointer(pointer) = value {
                self.footprint.is_exact = false;
                self.clobber(pointer.region);
            }
            // A function without a source is taken not to change a pointer or an index that it is given.
            let is_kept = matches!(ty, Ty::Pointer(_)) || self.aim == Aim::Launches && matches!(ty, Ty::Scalar(_));
            if !by_value && !is_kept && !matches!(place, Place::Temporary(_)) {
                let region = place.address().region;
                gets_shared |= !is_read && matches!(region, Region::Shared(_));
                self.clobber(region);
            }
        }
        let name = call.name;
        if gets_shared && self.unit.named(name).next().is_none() || may_sync {
            self.lose(call.span, || format!("`{name}` is not followed, and counts as a barrier"));
            self.assume_barrier();
        } else if gets_shared {
            self.lose(call.span, || format!("`{name}` gets shared memory, and is not followed"));
        }
        self.shared.meet(self.active, gets_shared || self.unit.traits_of_name(name).syncs_warps);
        Value::Unknown
    }

    pub(super) fn invoke(&mut self, callee: Callee<'a>, call: Call<'a>) -> Value<'a> {
        let (Callee { function, mut scope, generics }, span) = (callee, call.span);
        let pass = |(Operand { place, span }, parameter): (_, &Variable)| match parameter.ty {
            Type::Reference(_) => Value::Reference(Box::new(place)),
            _ => self.load(place, span),
        };
        let arguments = call.operands.into_iter().zip(&function.parameters).map(pass).collect();
        let (first_slot, returns_reference) = (self.slots.len(), matches!(function.returns, Type::Reference(_)));
        scope.namespace = scope.class.as_ref().and_then(|class| class.namespace).or(function.scope);
        let caller = std::mem::replace(&mut self.frame, Frame { first_slot, scope, result: None, returns_reference });
        let (active, doubt, exits) = (self.active, self.doubt, std::mem::take(&mut self.exits));
        self.callers.push(span);
        self.bind_generics(&function.template.generics, generics);
        self.bind_parameters(function, arguments);
        let ty = if returns_reference { Ty::Unknown } else { self.resolve(&function.returns) };
        let is_skipped = self.skip_function(function, &ty);
        if !is_skipped {
            self.statements(&function.body);
        }
        (self.active, self.doubt, self.exits) = (active, doubt, exits);
        self.callers.pop();
        self.drop_slots(first_slot);
        let result = std::mem::replace(&mut self.frame, caller).result;
        result.map_or_else(|| Value::unknown(&ty, Taint::OPAQUE), |result| self.initialize(result, &ty, span))
    }

    fn bind_parameters(&mut self, function: &'a Function, arguments: Vec<Value<'a>>) {
        if !function.template.generics.is_empty() {
            for (parameter, argument) in function.parameters.iter().zip(&arguments) {
                self.deduce(&parameter.ty, self.type_at(&Place::of(argument.clone())));
            }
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
}
