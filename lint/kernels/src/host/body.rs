//! Reads the statements of a host function once, in order, keeping track of where its values came from.

use super::summary::{Effect, Event, Summary, condense};
use super::value::{Holds, Part, Root, Value};
use super::{Action, HostCode};
use crate::access::PointerUse;
use crate::builtin_types;
use crate::item::ItemKind;
use crate::name::Name;
use crate::source::Span;
use crate::syntax::{Definition, Expr, ExprKind, Function, Operator, Path, Record, Stmt, Type, Variable};
use crate::unit::Unit;

pub(super) struct Local<'a> {
    name: Name,
    pub ty: Option<&'a Type>,
    pub value: Value,
    /// How many conditions its declaration stands under.
    conditions: usize,
}

pub(super) struct Body<'a, 'c> {
    pub code: &'a HostCode,
    pub unit: &'a Unit,
    pub function: &'a Function,
    /// The class whose method this is.
    pub class: Option<Name>,
    /// The functions that are being read, by address.
    pub callers: &'c mut Vec<usize>,
    pub locals: Vec<Local<'a>>,
    pub lambdas: Vec<&'a Function>,
    pub conditions: usize,
    /// How many more calls of lambdas are followed, and how many are under way.
    pub lambda_calls: (usize, usize),
    pub summary: Summary,
    pub capture: Capture,
}

/// Work that goes into a graph runs only when that is launched.
#[derive(Default)]
pub(super) struct Capture {
    /// How many events there were when the present capture began.
    pub start: Option<usize>,
    /// What the work of the ended captures uses.
    pub uses: Vec<(Value, PointerUse)>,
}

impl<'a> Body<'a, '_> {
    pub fn read(mut self) -> Summary {
        for (position, parameter) in self.function.parameters.iter().enumerate() {
            self.declare(parameter.name, Some(&parameter.ty), Value::of(Root::Parameter(position)));
        }
        self.statements(&self.function.body);
        Summary { events: condense(self.summary.events), ..self.summary }
    }

    pub fn declare(&mut self, name: Name, ty: Option<&'a Type>, value: Value) {
        self.locals.push(Local { name, ty, value, conditions: self.conditions });
    }

    pub fn local(&self, name: Name) -> Option<&Local<'a>> {
        self.locals.iter().rfind(|local| local.name == name)
    }

    pub fn act(&mut self, action: Action<Value>, span: Span) {
        self.summary.events.push(Event { effect: Effect::Act(action), conditions: self.conditions, span });
    }

    pub fn statements(&mut self, body: &'a [Stmt]) {
        let scope = self.locals.len();
        body.iter().for_each(|statement| self.statement(statement));
        self.locals.truncate(scope);
    }

    fn statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Variable(variable) => {
                let value = variable.value.as_ref().map(|value| self.initializer(&variable.ty, value));
                let is_static = variable.is_static && !variable.is_const;
                let value = if is_static { self.static_variable(variable) } else { value.unwrap_or_default() };
                self.declare(variable.name, Some(&variable.ty), value);
            }
            Stmt::Bindings(names, value) => {
                let value = self.value(value);
                for (index, name) in (0..).zip(names) {
                    self.declare(*name, None, value.take(Part::Element(Some(index))));
                }
            }
            Stmt::Return(Some(value)) => {
                let value = self.value(value);
                self.summary.returns.add(value);
            }
            Stmt::Loop(once) if !once.tests_first => self.statements(&once.body),
            Stmt::Block(body) => self.statements(body),
            _ => {
                statement.exprs().for_each(|expr| drop(self.value(expr)));
                let bodies: Vec<_> = statement.bodies().collect();
                let is_complete = matches!(statement, Stmt::If(..));
                self.either(&bodies, is_complete, |body, statements| body.statements(statements));
            }
        }
    }

    /// Reads alternatives. If one of them must run, what they all do is certain.
    pub fn either<T>(&mut self, alternatives: &[T], is_complete: bool, mut read: impl FnMut(&mut Self, &T)) {
        let mut starts = vec![self.summary.events.len()];
        let is_choice = usize::from(alternatives.len() > 1 || !is_complete);
        self.conditions += is_choice;
        for alternative in alternatives {
            read(self, alternative);
            starts.push(self.summary.events.len());
        }
        self.conditions -= is_choice;
        if is_complete && is_choice == 1 {
            let inner = self.conditions + 1;
            let events = &mut self.summary.events;
            for at in starts[starts.len().saturating_sub(2)]..events.len() {
                let has_like = |part: &[usize]| {
                    events[part[0]..part[1]]
                        .iter()
                        .any(|it| it.conditions <= inner && it.effect.is_like(&events[at].effect))
                };
                if events[at].conditions == inner && starts.windows(2).all(has_like) {
                    events[at].conditions -= 1;
                }
            }
        }
    }

    fn static_variable(&self, variable: &Variable) -> Value {
        // A workspace that each thread keeps for a library goes with that thread's handle and device, which are not known.
        let most = if variable.is_thread_local { Holds::Elements } else { Holds::Bytes };
        let holds = Holds::of(&variable.ty).min(most);
        if holds == Holds::Object && variable.ty.core().is_some_and(|name| builtin_types::is_known(&name)) {
            return Value::default();
        }
        Value::of(Root::Static { name: variable.name, declared: variable.span, holds })
    }

    /// A braced list or a constructor's arguments, or any other value, as a value of a type.
    fn initializer(&mut self, ty: &Type, expr: &'a Expr) -> Value {
        match (&expr.kind, ty) {
            (ExprKind::List(parts), Type::Named(path)) => self.construct(path.name, parts, expr.span),
            (ExprKind::List(parts), Type::Pointer(_) | Type::Reference(_)) if parts.len() == 1 => self.value(&parts[0]),
            (_, Type::Named(path)) if !is_status(path.name) => self.data(expr),
            _ => self.value(expr),
        }
    }

    /// A function without a source whose result is data, and not a status, is taken only to compute that.
    pub fn data(&mut self, expr: &'a Expr) -> Value {
        let value = self.value(expr);
        self.summary
            .events
            .pop_if(|last| last.span == expr.span && matches!(last.effect, Effect::Act(Action::Unseen { .. })));
        value
    }

    pub fn record(&self, name: Name) -> Option<&'a Record> {
        self.unit.named(name).find_map(|item| self.unit.record(item))
    }

    fn global(&self, path: &Path) -> Option<&'a Variable> {
        let scope = path.scope.as_ref().map(|scope| scope.name).or(self.function.scope);
        let item = self.unit.visible(path.name, scope, |kind| kind == ItemKind::Variable).pop()?;
        let Definition::Declarations(_, declarations) = self.unit.definition(item)? else { return None };
        declarations.iter().find_map(|declaration| match declaration {
            Stmt::Variable(variable) if variable.name == path.name => Some(variable),
            _ => None,
        })
    }

    fn field(&self, class: Name, name: Name) -> Option<&'a Variable> {
        self.record(class)?.fields.iter().find(|field| field.name == name)
    }

    pub fn this(&self) -> Value {
        Value::of(Root::Parameter(self.function.parameters.len()))
    }

    /// The name at the core of an expression's declared type.
    pub fn type_of(&self, expr: &Expr) -> Option<Name> {
        match &expr.kind {
            ExprKind::Path(path) if path.name == "this" => self.class,
            ExprKind::Path(path) => match self.local(path.name) {
                Some(local) => local.ty?.core(),
                None => self.class.and_then(|class| self.field(class, path.name)).or(self.global(path))?.ty.core(),
            },
            ExprKind::Cast(ty, _) => ty.core(),
            ExprKind::Deref(_) | ExprKind::Index(_) => self.type_of(&expr.operands()[0]),
            ExprKind::Member(base, member) => self.field(self.type_of(base)?, member.name)?.ty.core(),
            _ => None,
        }
    }

    fn named(&self, path: &Path) -> Value {
        if let Some(local) = self.local(path.name).filter(|_| path.scope.is_none()) {
            return local.value.clone();
        }
        match path.name.as_str() {
            "this" => return self.this(),
            "cudaStreamLegacy" | "CU_STREAM_LEGACY" => return Value::of(Root::Legacy),
            "cudaStreamPerThread" | "CU_STREAM_PER_THREAD" => return Value::of(Root::PerThread),
            "cudaStreamDefault" => return Value::of(Root::Null),
            _ => {}
        }
        if self.class.is_some_and(|class| self.field(class, path.name).is_some()) {
            return self.this().take(Part::Field(path.name));
        }
        match self.global(path) {
            Some(variable) if variable.is_constant() => Value::default(),
            Some(variable) => self.static_variable(variable),
            None if self.code.defines(self.unit, path.name) => Value::of(Root::Function(path.name)),
            None => Value::default(),
        }
    }

    pub fn value(&mut self, expr: &'a Expr) -> Value {
        match &expr.kind {
            ExprKind::Integer { value: 0, .. } => Value::of(Root::Null),
            ExprKind::Path(path) => self.named(path),
            ExprKind::Cast(ty, operand) => self.initializer(ty, operand),
            ExprKind::Deref(pointer) if pointer.name().is_some_and(|name| name == "this") => self.this(),
            ExprKind::Deref(pointer) => self.value(pointer).take(Part::Element(None)),
            ExprKind::Index(sides) => {
                let (base, index) = (self.value(&sides[0]), self.value(&sides[1]));
                self.looked_up(base, &index).take(part_at(&sides[1]))
            }
            ExprKind::Member(base, member) => self.value(base).take(Part::Field(member.name)),
            ExprKind::AddressOf(operand) => self.address(operand),
            ExprKind::Assign { operator: None, sides, .. } => {
                let value = self.value(&sides[1]);
                self.assign(&sides[0], value.clone());
                value
            }
            ExprKind::Call(callee, arguments) => self.call(callee, arguments, expr.span),
            ExprKind::Launch(parts, first) => {
                let values: Vec<_> = parts.iter().map(|part| self.value(part)).collect();
                let stream = values[..*first].get(4).cloned().unwrap_or(Value::of(Root::Null));
                self.launch(&values[0], stream, &values[*first..], expr.span);
                Value::default()
            }
            ExprKind::List(parts) => {
                (0..).zip(parts).map(|(at, part)| self.data(part).placed(Part::Element(Some(at)))).collect()
            }
            ExprKind::Lambda(function) => {
                self.lambdas.push(function);
                Value::of(Root::Lambda(self.lambdas.len() - 1))
            }
            ExprKind::Unknown(mentions) => {
                let given = mentions.iter().filter_map(|name| Some(self.local(*name)?.value.clone())).collect();
                self.unseen("code that was not understood", given, expr.span);
                Value::default()
            }
            kind => {
                let mut values =
                    expr.operands().iter().map(|operand| self.value(operand)).collect::<Vec<_>>().into_iter();
                match kind {
                    ExprKind::Conditional(_) | ExprKind::Comma(_) => values.skip(1).collect(),

                    ExprKind::Binary(Operator::Add | Operator::Subtract | Operator::And, _)
                    | ExprKind::Assign { .. } => values.next().unwrap_or_default(),
                    _ => Value::default(),
                }
            }
        }
    }

    fn address(&mut self, operand: &'a Expr) -> Value {
        match &operand.kind {
            ExprKind::Deref(_) | ExprKind::Index(_) if !matches!(operand.operands()[0].kind, ExprKind::Index(_)) => {
                self.value(&operand.operands()[0])
            }
            _ => {
                let value = self.value(operand);
                let is_function = value.roots().any(|root| matches!(root, Root::Function(_)));
                if is_function { value } else { value.placed(Part::Element(None)) }
            }
        }
    }

    /// A static table that has an entry for each stream is shared by no two streams.
    pub fn looked_up(&self, mut table: Value, key: &Value) -> Value {
        if key.roots().any(|root| self.is_stream_parameter(root)) {
            table.0.retain(|trace| !matches!(trace.root, Root::Static { .. }));
        }
        table
    }

    fn is_stream_parameter(&self, root: Root) -> bool {
        let Root::Parameter(position) = root else { return false };
        let is_stream = |it: &Variable| it.name.contains("stream") || it.ty.core().is_some_and(is_stream_type);
        self.function.parameters.get(position).is_some_and(is_stream)
    }

    pub fn assign(&mut self, target: &'a Expr, value: Value) {
        match &target.kind {
            ExprKind::Path(path) if self.local(path.name).is_some() => self.assign_local(path.name, value),
            ExprKind::Path(path) if path.name == "this" => self.store_through(&self.this(), value),
            ExprKind::Path(path) if self.class.is_some_and(|class| self.field(class, path.name).is_some()) => {
                self.store_through(&self.this(), value.placed(Part::Field(path.name)));
            }
            ExprKind::Member(base, member) => self.update(base, value.placed(Part::Field(member.name))),
            ExprKind::Deref(pointer) => self.update(pointer, value.placed(Part::Element(None))),
            ExprKind::Index(sides) => self.update(&sides[0], value.placed(part_at(&sides[1]))),
            _ => {}
        }
    }

    /// Adds parts to what an expression holds or points to.
    pub fn update(&mut self, whole: &'a Expr, parts: Value) {
        match &whole.uncast().kind {
            ExprKind::AddressOf(target) if parts.0.iter().all(|trace| matches!(trace.part, Part::Element(_))) => {
                self.assign(target, parts.take(Part::Element(None)));
            }
            ExprKind::AddressOf(target) | ExprKind::Deref(target) => self.update(target, parts),
            ExprKind::Path(path) => {
                let Some(local) = self.locals.iter_mut().rfind(|local| local.name == path.name) else {
                    return self.assign(whole.uncast(), parts);
                };
                let pointer = local.value.clone();
                if !pointer.0.iter().any(|trace| trace.part == Part::Whole && matches!(trace.root, Root::Static { .. }))
                {
                    local.value.add(parts.clone());
                }
                self.store_through(&pointer, parts);
            }
            _ => self.assign(whole.uncast(), parts),
        }
    }

    fn store_through(&mut self, pointer: &Value, parts: Value) {
        for trace in pointer.0.iter().filter(|trace| (trace.part, trace.taken) == (Part::Whole, Part::Whole)) {
            let Root::Parameter(position) = trace.root else { continue };
            match self.summary.stores.iter_mut().find(|known| known.0 == position) {
                Some(known) => known.1.add(parts.clone()),
                None => self.summary.stores.push((position, parts.clone())),
            }
        }
    }

    /// A static variable stands for itself, whatever is stored in it.
    fn assign_local(&mut self, name: Name, value: Value) {
        let Some(local) = self.locals.iter_mut().rfind(|local| local.name == name) else { return };
        let is_reference = matches!(local.ty, Some(Type::Reference(_)));
        let is_static = |root| matches!(root, Root::Static { name: own, .. } if own == name || is_reference);
        if local.value.roots().any(is_static) {
            return;
        }
        let before = local.value.clone();
        if local.conditions == self.conditions {
            local.value = Value::default();
        }
        local.value.add(value.clone());
        if is_reference {
            self.store_through(&before, value.placed(Part::Element(None)));
        }
    }
}

pub(super) fn is_stream_type(name: Name) -> bool {
    matches!(name.as_str(), "cudaStream_t" | "CUstream" | "CUstream_st")
}

fn is_status(ty: Name) -> bool {
    matches!(ty.as_str(), "int" | "bool" | "void") || ["rror", "tatus", "esult"].iter().any(|part| ty.contains(part))
}

fn part_at(index: &Expr) -> Part {
    Part::Element(if let ExprKind::Integer { value, .. } = index.kind { Some(value) } else { None })
}
