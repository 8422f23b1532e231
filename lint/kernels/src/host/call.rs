//! Calls in host code: of the program's own functions, of lambdas, and of what has no source.

use super::body::{Body, is_stream_type};
use super::summary::{Event, Summary};
use super::value::{Part, Root, Value};
use super::{Action, Callee, WorkKind};
use crate::access::PointerUse;
use crate::item::ItemKind;
use crate::name::Name;
use crate::source::Span;
use crate::syntax::{CONSTRUCTOR, Expr, ExprKind, Function, Path, Type};
use crate::{builtin_functions, builtin_types};

/// Lambdas that call lambdas.
const MAX_LAMBDA_DEPTH: usize = 16;

/// One call, with its arguments read.
pub(super) struct Call<'a> {
    pub arguments: &'a [Expr],
    pub values: Vec<Value>,
    /// A method's object.
    pub receiver: Option<(Option<&'a Expr>, Value)>,
    pub span: Span,
}

impl<'a> Body<'a, '_> {
    pub fn call(&mut self, callee: &'a Expr, arguments: &'a [Expr], span: Span) -> Value {
        if let ExprKind::Path(path) = &callee.kind
            && self.local(path.name).is_none()
            && (builtin_types::is_known(&path.name) || self.unit.named(path.name).any(|it| it.kind == ItemKind::Type))
        {
            return self.construct(path.name, arguments, span);
        }
        let values = arguments.iter().map(|argument| self.value(argument)).collect();
        let mut call = Call { arguments, values, receiver: None, span };
        match &callee.kind {
            ExprKind::Path(path) if self.local(path.name).is_none() => self.call_named(path, call),
            ExprKind::Member(object, method) => {
                call.receiver = Some((Some(object), self.value(object)));
                let methods = self.type_of(object).map(|class| self.methods(class, method.name, &call));
                self.call_any(methods.unwrap_or_default(), method.name, call)
            }
            _ => {
                let value = self.value(callee);
                self.call_value(callee, value, call)
            }
        }
    }

    fn call_named(&mut self, path: &'a Path, mut call: Call<'a>) -> Value {
        if let Some(value) = self.call_toolkit(path, &call) {
            return value;
        }
        let scope = path.scope.as_ref().map(|scope| scope.name);
        let mut callees = scope.or(self.class).map(|class| self.methods(class, path.name, &call)).unwrap_or_default();
        if callees.is_empty() {
            callees = self.code.callees(self.unit, path.name, scope.or(self.function.scope), call.values.len());
        } else if self.class.is_some() {
            call.receiver = Some((None, self.this()));
        }
        if callees.is_empty() && (path.is_in("std") || is_host_only(&path.name)) {
            self.run_lambdas_in(&call);
            return call.values.into_iter().collect();
        }
        self.call_any(callees, path.name, call)
    }

    fn call_value(&mut self, callee: &'a Expr, value: Value, mut call: Call<'a>) -> Value {
        let (mut lambdas, mut callees) = (Vec::new(), Vec::new());
        for root in value.roots() {
            match root {
                Root::Lambda(index) => lambdas.push(self.lambdas[index]),
                Root::Function(name) => callees.extend(self.code.callees(self.unit, name, None, call.values.len())),
                _ => {}
            }
        }
        if !lambdas.is_empty() {
            let mut result = Value::default();
            self.either(&lambdas, true, |body, lambda| result.add(body.run_lambda(lambda, &call.values)));
            return result;
        }
        // The caller reads a lambda where it passes it.
        if callees.is_empty() && value.roots().any(|root| matches!(root, Root::Parameter(_))) {
            return Value::default();
        }
        if callees.is_empty() {
            call.receiver = Some((Some(callee), value));
            let methods = self.type_of(callee).map(|class| self.methods(class, Name::new("operator()"), &call));
            callees = methods.unwrap_or_default();
        }
        self.call_any(callees, callee.name().unwrap_or_default(), call)
    }

    fn methods(&self, class: Name, name: Name, call: &Call) -> Vec<Callee<'a>> {
        let Some(record) = self.record(class) else { return Vec::new() };
        let fits = |method: &&Function| method.name == name && method.accepts(call.values.len());
        let inline = record.methods.iter().filter(fits).map(|function| (self.unit, function));
        let mut outside = self.code.callees(self.unit, name, Some(class), call.values.len());
        outside.retain(|callee| callee.function.scope == Some(class));
        let all = inline.chain(outside.into_iter().map(|callee| (callee.unit, callee.function)));
        all.map(|(unit, function)| Callee { unit, function, class: Some(class) }).collect()
    }

    /// A value of a named type, from a braced list or a constructor's arguments.
    pub fn construct(&mut self, class: Name, arguments: &'a [Expr], span: Span) -> Value {
        let values: Vec<_> = arguments.iter().map(|argument| self.data(argument)).collect();
        let Some(record) = self.record(class) else {
            return match &values[..] {
                [] => Value::of(Root::Null),
                [only] => only.clone(),
                _ => (0..).zip(values).map(|(at, value)| value.placed(Part::Element(Some(at)))).collect(),
            };
        };
        if !record.has_constructor {
            return record
                .fields
                .iter()
                .zip(values)
                .map(|(field, value)| value.placed(Part::Field(field.name)))
                .collect();
        }
        let call = Call { arguments, values, receiver: Some((None, Value::default())), span };
        let (constructors, mut object) = (self.methods(class, Name::new(CONSTRUCTOR), &call), Value::default());
        self.either(&constructors, true, |body, callee| {
            let (summary, arguments) = body.apply(callee, &call);
            let own = summary.stores.iter().filter(|store| store.0 == callee.function.parameters.len());
            own.for_each(|store| object.add(store.1.given(&arguments)));
        });
        if object.is_traced() { object } else { call.values.into_iter().collect() }
    }

    /// Overloads and specializations are not told apart: any of them may run.
    fn call_any(&mut self, callees: Vec<Callee<'a>>, name: Name, call: Call<'a>) -> Value {
        self.run_lambdas_in(&call);
        if callees.is_empty() {
            return self.call_unseen(name, call);
        }
        let mut result = Value::default();
        self.either(&callees, true, |body, callee| {
            let (summary, arguments) = body.apply(callee, &call);
            let key = arguments.iter().cloned().collect();
            let returned = summary.returns.given(&arguments);
            result.add(if callee.takes_stream() { body.looked_up(returned, &key) } else { returned });
            for (position, stored) in &summary.stores {
                body.store_in_argument(callee.function, &call, *position, stored.given(&arguments));
            }
        });
        result
    }

    fn store_in_argument(&mut self, callee: &Function, call: &Call<'a>, position: usize, stored: Value) {
        let is_whole = stored.0.iter().all(|trace| matches!(trace.part, Part::Element(_)));
        match (callee.parameters.get(position).map(|parameter| &parameter.ty), call.arguments.get(position)) {
            (Some(Type::Reference(_)), Some(argument)) if is_whole => {
                self.assign(argument, stored.take(Part::Element(None)));
            }
            (Some(Type::Reference(_) | Type::Pointer(_)), Some(argument)) => self.update(argument, stored),
            (None, _) => call.receiver.iter().filter_map(|it| it.0).for_each(|it| self.update(it, stored.clone())),
            _ => {}
        }
    }

    /// Does what a callee does. Returns its summary, and the value of each of its parameters.
    fn apply(&mut self, callee: &Callee<'a>, call: &Call<'a>) -> (std::sync::Arc<Summary>, Vec<Value>) {
        let parameters = &callee.function.parameters;
        let argument = |position: usize| match (call.values.get(position), &parameters[position].value) {
            _ if callee.function.is_variadic && position + 1 == parameters.len() => {
                call.values.iter().skip(position).cloned().collect()
            }
            (Some(value), _) => value.clone(),
            (None, Some(Expr { kind: ExprKind::Integer { value: 0, .. }, .. })) => Value::of(Root::Null),
            (None, _) => Value::default(),
        };
        let receiver = call.receiver.iter().map(|receiver| receiver.1.clone());
        let arguments: Vec<_> = (0..parameters.len()).map(argument).chain(receiver).collect();
        let summary = self.code.summary(callee, self.callers);
        for event in &summary.events {
            let conditions = self.conditions + event.conditions.min(1);
            let mut effect = event.effect.given(&arguments);
            effect.forget_untraced();
            self.summary.events.push(Event { effect, conditions, span: event.span });
        }
        (summary, arguments)
    }

    /// A lambda that is passed on may be called.
    fn run_lambdas_in(&mut self, call: &Call) {
        let roots = call.values.iter().flat_map(Value::roots);
        let lambdas = roots.filter_map(|root| if let Root::Lambda(index) = root { Some(index) } else { None });
        let lambdas: Vec<_> = lambdas.map(|index| self.lambdas[index]).collect();
        self.either(&lambdas, false, |body, lambda| drop(body.run_lambda(lambda, &[])));
    }

    fn run_lambda(&mut self, lambda: &'a Function, arguments: &[Value]) -> Value {
        let (left, depth) = self.lambda_calls;
        if left == 0 || depth == MAX_LAMBDA_DEPTH {
            return Value::default();
        }
        self.lambda_calls = (left - 1, depth + 1);
        let (scope, returns) = (self.locals.len(), std::mem::take(&mut self.summary.returns));
        for (position, parameter) in lambda.parameters.iter().enumerate() {
            self.declare(parameter.name, Some(&parameter.ty), arguments.get(position).cloned().unwrap_or_default());
        }
        self.statements(&lambda.body);
        self.locals.truncate(scope);
        self.lambda_calls.1 = depth;
        std::mem::replace(&mut self.summary.returns, returns)
    }

    /// What gets a stream is taken to queue work on it. Other methods are taken for those of a container.
    fn call_unseen(&mut self, name: Name, call: Call<'a>) -> Value {
        let given: Value = call.values.iter().cloned().collect();
        let is_lookup = matches!(
            name.as_str(),
            "at" | "find" | "count" | "erase" | "insert" | "emplace" | "try_emplace" | "on" | "push_back"
        );
        if let Some(position) = self.stream_argument(&call).filter(|_| !is_lookup) {
            let others = call.values.iter().enumerate().filter(|(at, _)| *at != position).map(|(_, value)| value);
            let memory = others.chain(call.receiver.iter().map(|receiver| &receiver.1)).cloned().collect();
            self.work(WorkKind::Library, call.values[position].clone(), vec![(memory, PointerUse::Unknown)], call.span);
            return Value::default();
        }
        let Some((object, value)) = call.receiver else {
            self.unseen(&name, given.clone(), call.span);
            return given;
        };
        if let Some(object) = object.filter(|_| given.is_traced() && !matches!(name.as_str(), "at" | "find" | "count"))
        {
            self.update(object, given.clone().placed(Part::Element(None)));
        }
        match name.as_str() {
            "on" => given,
            "data" | "get" | "begin" | "end" => value,
            _ => self.looked_up(value, &given).take(Part::Element(None)),
        }
    }

    pub fn unseen(&mut self, name: &str, given: Value, span: Span) {
        if given.is_traced() {
            self.act(Action::Unseen { name: name.to_owned(), given: vec![given] }, span);
        }
    }

    pub fn work(&mut self, kind: WorkKind, on: Value, mut uses: Vec<(Value, PointerUse)>, span: Span) {
        uses.retain(|(memory, access)| memory.is_traced() && *access != PointerUse::None);
        self.act(Action::Work { kind, on, uses }, span);
    }

    pub fn stream_argument(&self, call: &Call) -> Option<usize> {
        let is_stream = |argument: &Expr| match (self.type_of(argument), &argument.kind) {
            (Some(ty), _) if is_stream_type(ty) => true,
            (Some(ty), _) if builtin_types::is_known(&ty) || self.record(ty).is_some() => false,
            (_, ExprKind::Call(named, _)) => is_named_stream(named),
            _ => is_named_stream(argument),
        };
        call.arguments.iter().rposition(is_stream)
    }

    pub fn launch(&mut self, kernel: &Value, stream: Value, arguments: &[Value], span: Span) {
        let names = kernel.roots().filter_map(|root| if let Root::Function(name) = root { Some(name) } else { None });
        let mut known: Vec<_> = names.flat_map(|name| self.code.kernels(self.unit, name)).collect();
        known.retain(|accesses| accesses.len() >= arguments.len());
        let uses = match known.is_empty() {
            true => arguments.iter().map(|argument| (argument.clone(), PointerUse::Unknown)).collect(),
            false => {
                known.iter().flat_map(|accesses| arguments.iter().cloned().zip(accesses.iter().copied())).collect()
            }
        };
        self.work(WorkKind::Kernel, stream, uses, span);
    }
}

impl Callee<'_> {
    /// Whether it may look up what belongs to a stream.
    fn takes_stream(&self) -> bool {
        self.function.parameters.iter().any(|parameter| parameter.ty.core().is_some_and(is_stream_type))
    }
}

fn is_named_stream(expr: &Expr) -> bool {
    let name = match &expr.kind {
        ExprKind::Path(path) => path.name,
        ExprKind::Member(_, member) => member.name,
        _ => return false,
    };
    name.trim_end_matches('_').to_ascii_lowercase().ends_with("stream") || name == "cudaStreamPerThread"
}

/// The parts of the C library, and the macros, that know nothing of the GPU.
fn is_host_only(name: &str) -> bool {
    let is_macro = !name.contains(char::is_lowercase);
    is_macro
        || builtin_functions::builtin(Name::new(name)).is_some()
        || ["str", "mem", "nvtx", "ato"].iter().any(|prefix| name.starts_with(prefix))
        || name.ends_with("printf")
        || matches!(
            name,
            "malloc" | "calloc" | "realloc" | "free" | "getenv" | "exit" | "abort" | "puts" | "fflush" | "dim3"
        )
}
