//! Finds out what a method call or a path means for the values at hand.

use smallvec::SmallVec;

use super::{
    CellId, Machine,
    builtin::Receiver,
    paths::Paths,
    place::{MAX_DEREFS, Purpose},
    value::{Form, Value},
};
use crate::{
    api::{self, External, Kind, Memory},
    ir::{Expr, ExprKind, MethodCall, Target},
    observed::Loss,
    program::{FunctionId, Methods, OwnerId, Ty},
    source::Span,
    syntax::Name,
};

/// A call on a value that is only known by its traits is followed into at most this many implementations.
const MAX_IMPLEMENTATIONS: usize = 8;
const MAX_ADAPTERS: usize = 12;

/// A method call whose receiver is being looked through.
pub(super) struct Call<'c> {
    pub name: &'c str,
    pub types: &'c [Ty],
    pub arguments: &'c [Value],
    pub span: Span,
}

impl Call<'_> {
    pub fn argument(&self, at: usize) -> Value {
        self.arguments.get(at).cloned().unwrap_or_default()
    }
}

/// How the receiver was reached.
#[derive(Clone, Copy)]
struct Route {
    /// The innermost reference and the innermost `Arc` on the way, as the cells that hold them.
    reference: Option<CellId>,
    shared: Option<CellId>,
    is_mutable: bool,
    derefs: usize,
}

/// Whether an expression is a short chain of methods that starts one of rayon's iterators.
fn is_parallel(receiver: &Expr) -> bool {
    fn method(expr: &Expr) -> Option<&MethodCall> {
        if let ExprKind::Method(call) = &expr.kind { Some(call) } else { None }
    }
    let chain = std::iter::successors(method(receiver), |call| method(&call.receiver));
    chain.take(MAX_ADAPTERS).any(|call| call.name.starts_with("par_") || call.name == "into_par_iter")
}

impl Machine<'_> {
    /// The crates whose `impl` blocks count.
    pub(super) fn viewers(&self) -> [usize; 2] {
        [self.frames.last().map_or(self.krate, |frame| frame.krate), self.krate]
    }

    fn sees_member(&self, name: &str) -> bool {
        self.program.sees_member(name, &self.viewers())
    }

    pub(super) fn type_of(&self, value: &Value) -> Ty {
        match value {
            Value::Int(_) => Ty::Number(8),
            Value::Bool(_) => Ty::Bool,
            Value::Object(object) => self.heap[*object].ty,
            Value::Record(record) => match (record.shape.adt, record.shape.name.as_str()) {
                (Some(adt), _) => Ty::Adt(adt, record.shape.arguments.unwrap_or_default()),
                (None, "Some" | "None") => Ty::Option(Ty::UNKNOWN),
                (None, "Ok" | "Err") => Ty::Result(Ty::UNKNOWN),
                (None, "") => Ty::Tuple(Default::default()),
                (None, _) => Ty::Foreign(record.shape.name),
            },
            Value::Memory(region) => {
                let element = region.element.as_constant().map_or(Ty::UNKNOWN, |size| Ty::Number(size).into());
                match (region.form, self.devices.memory(region.buffer)) {
                    (Form::Slice, _) => Ty::Sequence(element),
                    (Form::Pointer, _) => Ty::Pointer(region.is_mutable, element),
                    (Form::Address, _) => Ty::Number(8),
                    (_, Memory::Pinned) => Ty::Api(Kind::Pinned, element),
                    (_, Memory::Unified) => Ty::Api(Kind::Unified, element),
                    (Form::Owner, _) => Ty::Api(Kind::Slice, element),
                    (Form::View, _) => Ty::Api(Kind::View, element),
                }
            }
            _ => Ty::Unknown,
        }
    }

    pub(super) fn method_expr(&mut self, call: &MethodCall) -> Value {
        let receiver = self.place(&call.receiver, Purpose::Read);
        let arguments = self.eval_all(&call.arguments);
        let types: Vec<_> = call.types.iter().map(|ty| self.concrete(ty)).collect();
        let is_thread_local =
            matches!(call.receiver.target(), Some(Target::Constant(id)) if self.program[*id].syntax.is_thread_local);
        match (call.name.as_str(), &arguments[..]) {
            ("with", [body]) if is_thread_local => self.call_value(body.clone(), vec![receiver], call.site),
            ("try_with", [body]) if is_thread_local => {
                let result = self.call_value(body.clone(), vec![receiver], call.site);
                self.ok(result)
            }
            ("with_borrow" | "with_borrow_mut", [body]) if is_thread_local => {
                let inner = self.each_inner(receiver, &mut |_, cell, _| Value::Ref(cell, true));
                self.call_value(body.clone(), vec![inner], call.site)
            }
            _ if is_parallel(&call.receiver) => self.builtins().on_a_worker(call.site, |machine| {
                machine.call_method(receiver, &call.name, &types, arguments, call.site)
            }),
            _ => self.call_method(receiver, &call.name, &types, arguments, call.site),
        }
    }

    pub(super) fn call_method(
        &mut self,
        receiver: Value,
        name: &str,
        types: &[Ty],
        arguments: Vec<Value>,
        span: Span,
    ) -> Value {
        if !self.path.is_possible() {
            return Value::Unit;
        }
        if let (Value::Ref(cell, _), "unwrap" | "expect") = (&receiver, name)
            && self.temporaries.last() == Some(cell)
        {
            self.heap[*cell].value = self.successful(self.get(*cell), &["Err", "None"]);
        }
        let route = Route { reference: None, shared: None, is_mutable: true, derefs: 0 };
        self.dispatch(receiver, route, &Call { name, types, arguments: &arguments, span })
    }

    fn dispatch(&mut self, place: Value, route: Route, call: &Call) -> Value {
        let deeper = Route { derefs: route.derefs + 1, ..route };
        self.each_cell(place, &mut |this, cell, value| match value {
            _ if route.derefs > MAX_DEREFS => {
                this.unknown_call(call.name, call.arguments.to_vec(), &Ty::Unknown, call.span)
            }
            Value::Ref(..) if super::builtin::is_pointer_cast(call.name) && !this.sees_member(call.name) => value,
            Value::Ref(inner, is_mutable) => {
                this.dispatch(Value::Ref(inner, true), Route { reference: Some(cell), is_mutable, ..deeper }, call)
            }
            Value::Shared(inner) if matches!(call.name, "clone" | "to_owned") => this.retain(inner),
            Value::Shared(inner) => {
                this.dispatch(Value::Ref(inner, true), Route { shared: Some(cell), ..deeper }, call)
            }
            value => this.dispatch_on(cell, value, route, call),
        })
    }

    fn dispatch_on(&mut self, cell: CellId, value: Value, route: Route, call: &Call) -> Value {
        if let Value::Object(object) = value
            && self.heap[object].ty == Ty::Unknown
            && self.program.crates[self.viewers()[0]].uses_cudarc
            && let Some(kind) = api::kind_with_method(call.name)
        {
            self.heap[object].ty = Ty::api(kind);
        }
        if let Value::Object(object) = value
            && self.heap[object].ty == Ty::Unknown
            && let Some(ty) = self.only_type_with(call.name)
        {
            self.heap[object].ty = ty;
        }
        let ty = self.type_of(&value);
        let receiver = Receiver { cell, value, is_owned: route.derefs == 0, is_mutable: route.is_mutable };
        if let Ty::Api(kind, _) = ty
            && let Some(row) = api::method(kind, call.name)
        {
            let arguments = std::iter::once(Value::Ref(cell, route.is_mutable)).chain(call.arguments.iter().cloned());
            if matches!(call.name, "leak" | "try_into") {
                self.heap[cell].owns &= !self.path;
            }
            return self.effects().apply_row(row, call.types, arguments.collect(), call.span);
        }
        let is_own = matches!(ty, Ty::Adt(..) | Ty::Bounded(_) | Ty::Api(..));
        let named = self.methods(&ty, call.name);
        let methods = named.iter().copied().filter(|(owner, id)| {
            self.program[*id].syntax.has_receiver && (is_own || self.program.implemented(*owner).is_some())
        });
        // Only a value that is known by its traits alone may have any of them.
        let methods: SmallVec<[_; 4]> =
            methods.take(if matches!(ty, Ty::Bounded(_)) { usize::MAX } else { 1 }).collect();
        if !methods.is_empty() && (ty != Ty::Unknown || !super::builtin::is_common(call.name)) {
            return self.call_one_of(&methods, &receiver, route, call);
        }
        if let Ty::Adt(..) = ty
            && !super::builtin::is_for_wrappers(call.name)
            && self.methods(&ty, "next").is_empty()
            && let Some(target) = self.user_deref(cell, &receiver.value, call.span)
        {
            return self.dispatch(target, Route { derefs: route.derefs + 1, ..route }, call);
        }
        let known = self.builtins().builtin_method(&receiver, call);
        let known = known.or_else(|| self.effects().cudnn_method(&receiver.value, call));
        known.unwrap_or_else(|| self.unknown_method(&receiver, &ty, call))
    }

    /// The type of the program's that has a method of this name, if only one has and that reaches the API.
    fn only_type_with(&self, method: &str) -> Option<Ty> {
        let is_telling = method.contains('_') && !super::builtin::is_common(method);
        let [id] = is_telling.then(|| self.program.functions_named(method, self.viewers()[0]))?[..] else {
            return None;
        };
        let owner = self.program[id].scope.owner.filter(|_| self.program[id].syntax.has_receiver)?;
        Some(*self.program.self_type(owner))
            .filter(|ty| matches!(ty, Ty::Adt(..)) && self.world.reach.distance(id).is_some())
    }

    /// Whether a name is that of methods of the program's, none of which reaches the API or takes code that may.
    fn is_plain_method(&self, name: &str) -> bool {
        let is_plain = |&id: &FunctionId| {
            let is_opaque = |ty: &Ty| matches!(ty.innermost(), Ty::Unknown | Ty::Bounded(_) | Ty::Api(..));
            self.program[id].syntax.body.is_some()
                && self.world.reach.distance(id).is_none()
                && !self.program.signature(id).parameters.iter().any(is_opaque)
        };
        let is_telling = name.contains('_') && !super::builtin::is_common(name);
        let namesakes = if is_telling { self.program.functions_named(name, self.viewers()[0]) } else { Vec::new() };
        !namesakes.is_empty() && namesakes.iter().all(is_plain)
    }

    /// What a method may wait for beyond its arguments, when the type of its receiver is not known.
    fn assume_method_waits(&mut self, receiver: &Receiver, call: &Call) {
        let Value::Object(object) = receiver.value else { return };
        let is_input = self.inputs.is_input(self.heap[object].path);
        if !is_input && !self.symbols.is_guess(self.heap[object].symbol) {
            return;
        }
        let namesakes = self.program.functions_named(call.name, self.viewers()[0]);
        let is_own = namesakes.into_iter().any(|id| self.world.reach.distance(id).is_some());
        if api::has_waiting_method(call.name) || is_own && !crate::program::is_ubiquitous(call.name) {
            match is_input {
                true => self.effects().assume_outside_wait(call.span),
                false => self.effects().assume_wait(
                    &super::effects::EVERYTHING,
                    call.span,
                    Loss::UnknownReceiver(call.name.into()),
                ),
            }
        }
    }

    fn unknown_method(&mut self, receiver: &Receiver, ty: &Ty, call: &Call) -> Value {
        let own = if call.name.starts_with("into") {
            self.builtins().consume(receiver)
        } else {
            Value::Ref(receiver.cell, false)
        };
        let arguments: Vec<_> = std::iter::once(own).chain(call.arguments.iter().cloned()).collect();
        let path = [self.type_name(ty), call.name.into()];
        if self.effects().apply_described(&path, &arguments, call.span) {
            return self.fresh(&Ty::Unknown);
        }
        match ty {
            Ty::Api(kind, _) if *kind != Kind::Raw && api::is_getter(call.name) && !self.sees_member(call.name) => {
                self.unknown_result(call.name, &arguments, &Ty::Unknown, false)
            }
            Ty::Api(Kind::Mpi, _) => {
                call.arguments.iter().for_each(|argument| self.scramble(argument, false));
                self.unknown_result(call.name, &arguments, &Ty::Unknown, false)
            }
            _ => {
                // What a collection that is not followed holds from here on is no longer an input.
                if let Value::Object(object) = receiver.value
                    && matches!(ty, Ty::Foreign(_) | Ty::Unknown)
                    && ["insert", "push", "remove", "clear", "extend", "set", "store", "toggle"].contains(&call.name)
                {
                    self.heap[object].symbol = self.symbols.fresh(true);
                }
                if super::builtin::only_keeps(call.name) {
                    let lanes = self.effects().reached_by(call.arguments);
                    self.effects().mislay(&lanes);
                    return self.unknown_result(call.name, &arguments, &Ty::Unknown, !lanes.is_empty());
                } else if matches!(ty, Ty::Map(_) | Ty::Option(_) | Ty::Result(_) | Ty::Pointer(..) | Ty::Tuple(_)) {
                    // The standard library waits for nothing that these hold, but may hand it out.
                    let lanes = self.effects().reached_by(&arguments[..1]);
                    self.effects().mislay(&lanes);
                    self.escape(call.arguments, call.span, Loss::UnseenCall(call.name.into()));
                    return self.unknown_result(call.name, &arguments, &Ty::Unknown, !lanes.is_empty());
                } else if *ty == Ty::Unknown && self.is_plain_method(call.name) {
                    call.arguments.iter().for_each(|argument| self.scramble(argument, true));
                    return self.unknown_result(call.name, &arguments, &Ty::Unknown, true);
                } else if *ty == Ty::Unknown {
                    self.assume_method_waits(receiver, call);
                }
                self.unknown_call(call.name, arguments, &Ty::Unknown, call.span)
            }
        }
    }

    fn type_name(&self, ty: &Ty) -> Name {
        match ty {
            Ty::Adt(adt, _) => *self.program[*adt].name,
            Ty::Foreign(name) => *name,
            _ => "_".into(),
        }
    }

    pub(super) fn methods(&self, ty: &Ty, name: &str) -> Methods {
        let viewers = self.viewers();
        let is_own_enough = viewers[0] != viewers[1] && !matches!(ty, Ty::Bounded(_));
        let own = is_own_enough.then(|| self.program.methods_of(ty, name, &viewers[..1]));
        own.filter(|own| !own.is_empty()).unwrap_or_else(|| self.program.methods_of(ty, name, &viewers))
    }

    /// Calls the method that the receiver's true type has. If that is not known, it is any of them, but always the same.
    fn call_one_of(
        &mut self,
        methods: &[(OwnerId, FunctionId)],
        receiver: &Receiver,
        route: Route,
        call: &Call,
    ) -> Value {
        let (ty, program) = (self.type_of(&receiver.value), self.program);
        let (Value::Object(object), Ty::Bounded(_)) = (&receiver.value, &ty) else {
            return self.call_with(methods[0], receiver, route, call);
        };
        // Implementations that only compute are all alike, so one stands for them.
        let (mut followed, plain): (Vec<_>, Vec<_>) =
            methods.iter().copied().partition(|it| self.world.reach.distance(it.1).is_some());
        if followed.len() > MAX_IMPLEMENTATIONS || followed.is_empty() && plain.len() > MAX_IMPLEMENTATIONS {
            let arguments: Vec<_> =
                [receiver.value.clone()].into_iter().chain(call.arguments.iter().cloned()).collect();
            if !followed.is_empty() {
                self.escape(&arguments, call.span, Loss::ManyImplementations(call.name.into()));
            }
            call.arguments.iter().for_each(|argument| self.scramble(argument, true));
            return self.unknown_result(call.name, &arguments, &program.signature(methods[0].1).output, true);
        }
        followed.extend(plain.into_iter().take((MAX_IMPLEMENTATIONS - followed.len()).max(1)));
        let (symbol, before, mut ends) = (self.heap[*object].symbol, self.path, Vec::new());
        let which = self.symbols.named((symbol, "type"), true);
        for (owner, id) in followed {
            self.path = before & self.symbols.case(which, &program[owner].name, methods.len());
            if self.path.is_possible() {
                let key =
                    super::heap::Key::Field(format!("{}{}", super::heap::Key::DOWNCAST, program[owner].name).into());
                let is_trait = matches!(program.self_type(owner), Ty::Parameter(..));
                let cell =
                    if is_trait { receiver.cell } else { self.part(*object, key, program.self_type(owner).peeled()) };
                let value =
                    self.call_with((owner, id), &Receiver { cell, value: self.get(cell), ..*receiver }, route, call);
                ends.push((self.path, value));
            }
        }
        self.join(ends)
    }

    fn call_with(
        &mut self,
        (owner, id): (OwnerId, FunctionId),
        receiver: &Receiver,
        route: Route,
        call: &Call,
    ) -> Value {
        let (program, ty) = (self.program, self.type_of(&receiver.value));
        let declared = program.signature(id).parameters.first().cloned().unwrap_or_default();
        let own = match (&declared, route.shared) {
            (Ty::Reference(mutable, inner), Some(shared)) if matches!(**inner, Ty::Shared(_)) => {
                Value::Ref(shared, *mutable)
            }
            (Ty::Reference(mutable, _), _) => Value::Ref(receiver.cell, *mutable),
            (Ty::Shared(_), Some(shared)) => self.take(shared),
            // Only a copy can be taken from behind a reference, or else the trait is implemented for the reference.
            _ if route.reference.is_some() && self.holds_resources(&receiver.value) => {
                Value::Ref(receiver.cell, route.is_mutable)
            }
            _ => self.take(receiver.cell),
        };
        let mut bindings = program.bind_generics(program[id].scope, call.types);
        program.self_type(owner).infer(&ty, &mut bindings);
        bindings.push((Name::new_static("Self"), ty));
        self.call_function(
            id,
            bindings,
            std::iter::once(own).chain(call.arguments.iter().cloned()).collect(),
            call.span,
        )
    }

    /// Calls a method that the program defines for this very type, if there is one.
    pub(super) fn call_own_method(
        &mut self,
        cell: CellId,
        value: &Value,
        name: &str,
        arguments: Vec<Value>,
        span: Span,
    ) -> Option<Value> {
        let ty = self.type_of(value);
        let method = *self.methods(&ty, name).first().filter(|_| matches!(ty, Ty::Adt(..)))?;
        let receiver = Receiver { cell, value: value.clone(), is_owned: false, is_mutable: true };
        let route = Route { reference: None, shared: None, is_mutable: true, derefs: 1 };
        Some(self.call_with(method, &receiver, route, &Call { name, types: &[], arguments: &arguments, span }))
    }

    pub(super) fn user_deref(&mut self, cell: CellId, value: &Value, span: Span) -> Option<Value> {
        let target = self.call_own_method(cell, value, "deref", Vec::new(), span)?;
        // A shared borrow stands in for both kinds.
        Some(self.split(target, &mut |this, target| match target {
            Value::Ref(..) | Value::Memory(_) => target,
            other => this.leaked(other),
        }))
    }

    /// Returns whether the type has one.
    pub(super) fn call_destructor(&mut self, cell: CellId, value: &Value, span: Span) -> bool {
        let methods = self.methods(&self.type_of(value), "drop");
        methods.first().is_some_and(|(owner, _)| self.program.trait_name(*owner) == Some("Drop"))
            && self.call_own_method(cell, value, "drop", Vec::new(), span).is_some()
    }

    /// `Type::name(..)`.
    pub(super) fn call_member(
        &mut self,
        ty: &Ty,
        name: &str,
        types: &[Ty],
        mut arguments: Vec<Value>,
        span: Span,
    ) -> Value {
        let (program, methods) = (self.program, self.methods(ty, name));
        if let Ty::Api(kind, _) = ty.peeled()
            && let Some(row) = api::method(*kind, name)
        {
            return self.effects().apply_row(row, types, arguments, span);
        }
        let is_exact = !matches!(ty, Ty::Bounded(_) | Ty::Parameter(..) | Ty::Unknown);
        let takes_self = methods.first().map_or(!arguments.is_empty(), |(_, id)| program[*id].syntax.has_receiver);
        let chosen = match &methods[..] {
            _ if !is_exact && takes_self => None,
            [only] => Some(*only),
            // `From` has an implementation for each type of argument.
            several if is_exact => several.iter().copied().find(|(_, id)| self.accepts(*id, &arguments)),
            _ => None,
        };
        if let Some((owner, id)) = chosen {
            let mut bindings = program.bind_generics(program[id].scope, types);
            program.self_type(owner).infer(ty, &mut bindings);
            bindings.push((Name::new_static("Self"), *if is_exact { ty } else { program.self_type(owner) }));
            return self.call_function(id, bindings, arguments, span);
        }
        if methods.is_empty()
            && let Some(value) = self.builtins().builtin_member(ty, name, types, &arguments, span)
        {
            return value;
        }
        if takes_self
            && !arguments.is_empty()
            && (!methods.is_empty() || super::builtin::is_common(name) || matches!(ty, Ty::Api(..)))
        {
            let receiver = arguments.remove(0);
            let receiver = self.leaked(receiver);
            return self.call_method(receiver, name, types, arguments, span);
        }
        if methods.iter().any(|(_, id)| self.world.reach.distance(*id).is_some()) {
            self.effects().assume_outside_wait(span);
        }
        self.unknown_call(name, arguments, if matches!(name, "new" | "from") { ty } else { &Ty::Unknown }, span)
    }

    fn accepts(&self, id: FunctionId, arguments: &[Value]) -> bool {
        self.program.signature(id).parameters.iter().zip(arguments).all(|(declared, argument)| {
            match (declared.peeled(), self.type_of(&self.peeled(argument))) {
                (Ty::Adt(declared, _), Ty::Adt(given, _)) => *declared == given,
                (Ty::Api(declared, _), Ty::Api(given, _)) => *declared == given,
                (Ty::Parameter(..), _) => true,
                (declared, given) => std::mem::discriminant(declared) == std::mem::discriminant(&given),
            }
        })
    }

    pub(super) fn call_external(
        &mut self,
        external: &External,
        types: &[Ty],
        arguments: Vec<Value>,
        span: Span,
    ) -> Value {
        let name = external.name();
        if self.effects().apply_described(&external.path, &arguments, span) {
            return self.fresh(&Ty::Unknown);
        }
        if let Some(row) = api::function(external) {
            return self.effects().apply_row(row, types, arguments, span);
        }
        if let Some(value) = self.builtins().builtin_function(external.owner(), name, types, &arguments, span) {
            return value;
        }
        if api::is_c_name(name) || external.path.iter().any(|segment| segment == "ffi" || segment.ends_with("sys")) {
            let prototype = super::effects::Prototype {
                name,
                parameters: &[],
                names: Vec::new(),
                output: &Ty::Unknown,
                krate: self.viewers()[0],
            };
            return self.effects().call_foreign(&prototype, arguments, span);
        }
        if api::is_inert(external) {
            self.devices.current = None;
            arguments.iter().for_each(|argument| self.scramble(argument, false));
            return self.unknown_result(&format!("{name} {}", external.owner()), &arguments, &Ty::Unknown, false);
        }
        let is_constructor =
            external.owner().starts_with(char::is_uppercase) && (name.starts_with("new") || name.starts_with("with"));
        let output = if is_constructor { Ty::Foreign(external.owner().into()) } else { Ty::Unknown };
        let qualified = format!("{name} {}", external.owner());
        self.unknown_call(&qualified, arguments, &output, span)
    }
}
