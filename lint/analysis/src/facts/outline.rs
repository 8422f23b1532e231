//! Where the variables of one function get their values, and what the function stores, builds, calls and returns.

use inflight_kernels::Memo;

use super::{calls, types::Callees};
use crate::{
    ir::{Body, Expr, ExprKind, Head, PatternKind, Slot, Statement, Target},
    program::{AdtId, ConstantId, Ty},
    syntax::Name,
};

#[derive(Clone)]
pub enum Definition<'p> {
    /// These fields of a tuple, or the value itself.
    Value(&'p Expr, Vec<Name>),
    Parameter(usize, Vec<Name>),
    /// A pattern takes it out of this field.
    Field(AdtId, Name, Vec<Name>),
    /// This call is given its address.
    Output(&'p Expr),
    Unknown,
}

/// What a place expression starts from.
#[derive(PartialEq)]
pub enum Root {
    Local(Slot),
    Static(ConstantId),
}

pub struct Store<'p> {
    place: &'p Expr,
    pub value: &'p Expr,
    /// The variables and the static that the place lies in, and the fields on the way, each with what it is of.
    pub roots: Vec<Root>,
    pub fields: Vec<(&'p Expr, &'p Name)>,
}

impl<'p> Store<'p> {
    fn new(place: &'p Expr, value: &'p Expr) -> Self {
        Self { place, value, roots: Vec::new(), fields: Vec::new() }
    }
}

pub struct Outline<'p> {
    /// For each variable.
    pub definitions: Vec<Vec<Definition<'p>>>,
    pub declared: Vec<Option<&'p Ty>>,
    pub stores: Vec<Store<'p>>,
    /// The literals and constructor calls of the program's types.
    pub records: Vec<(AdtId, &'p Expr)>,
    pub calls: Vec<&'p Expr>,
    pub returns: Vec<&'p Expr>,
    /// What each method call may run, by the address of the call.
    pub methods: Memo<usize, Callees>,
}

impl<'p> Outline<'p> {
    pub fn of(body: &'p Body) -> Self {
        let mut outline = Self {
            definitions: vec![Vec::new(); body.locals.len()],
            declared: vec![None; body.locals.len()],
            stores: Vec::new(),
            records: Vec::new(),
            calls: Vec::new(),
            returns: vec![&body.value],
            methods: Memo::default(),
        };
        for (at, parameter) in body.parameters.iter().enumerate() {
            outline.bind(&parameter.kind, Definition::Parameter(at, Vec::new()));
        }
        body.value.walk(&mut |expr| outline.add(expr));
        for store in &mut outline.stores {
            store.roots = roots(&outline.definitions, store.place, &mut store.fields);
        }
        outline
    }

    fn add(&mut self, expr: &'p Expr) {
        let of = |value| Definition::Value(value, Vec::new());
        match &expr.kind {
            ExprKind::Block(block) => {
                for statement in &block.statements {
                    let Statement::Let(binding) = statement else { continue };
                    binding.value.iter().for_each(|value| self.bind(&binding.pattern.kind, of(value)));
                    if let PatternKind::Bind(slot, ..) = binding.pattern.kind {
                        self.declared[slot] = Some(&binding.ty).filter(|ty| **ty != Ty::Unknown);
                    }
                }
            }
            ExprKind::Let(pattern, value) => self.bind(&pattern.kind, of(value)),
            ExprKind::Match(value, arms) => arms.iter().for_each(|arm| self.bind(&arm.pattern.kind, of(value))),
            ExprKind::Loop(repeated) => {
                if let Head::For(pattern, source) = &repeated.head {
                    self.bind(&pattern.kind, of(source));
                }
            }
            ExprKind::Assign(_, operands) => self.stores.push(Store::new(&operands[0], &operands[1])),
            ExprKind::Closure(closure) => {
                for &slot in closure.parameters.iter().flat_map(|(pattern, _)| &pattern.slots) {
                    let is_unbound = self.definitions[slot].is_empty();
                    self.definitions[slot].extend(is_unbound.then_some(Definition::Unknown));
                }
            }
            ExprKind::Return(value) => self.returns.push(value),
            ExprKind::Record(literal) => self.records.extend(literal.shape.adt.map(|adt| (adt, expr))),
            ExprKind::Method(call) => {
                self.calls.push(expr);
                if let Some(value) = call.arguments.last().filter(|_| calls::stores_its_argument(&call.name)) {
                    self.stores.push(Store::new(&call.receiver, value));
                }
                // The closure of `map`, `with` and their like is given what the receiver holds.
                self.bind_closures(&call.arguments, &of(&call.receiver));
            }
            ExprKind::Call(callee, arguments) => self.add_call(expr, callee, arguments),
            _ => {}
        }
    }

    fn add_call(&mut self, call: &'p Expr, callee: &'p Expr, arguments: &'p [Expr]) {
        self.bind_closures(arguments, &Definition::Unknown);
        let ExprKind::Item(target) = &callee.kind else { return };
        match (&**target, arguments) {
            (Target::Constructor(shape), _) => return self.records.extend(shape.adt.map(|adt| (adt, call))),
            (Target::External(it, _), [place, value]) if matches!(it.name(), "replace" | "swap" | "write") => {
                self.stores.push(Store::new(place, value));
            }
            _ => {}
        }
        self.calls.push(call);
        for slot in arguments.iter().filter_map(output_variable) {
            self.definitions[slot].push(Definition::Output(call));
        }
    }

    fn bind_closures(&mut self, arguments: &'p [Expr], given: &Definition<'p>) {
        for argument in arguments {
            if let ExprKind::Closure(closure) = &argument.kind {
                closure.parameters.iter().for_each(|(pattern, _)| self.bind(&pattern.kind, given.clone()));
            }
        }
    }

    fn bind(&mut self, pattern: &PatternKind, whole: Definition<'p>) {
        match pattern {
            PatternKind::Any | PatternKind::Equal(_) | PatternKind::Range(_) => {}
            PatternKind::Bind(slot, _, inner) => {
                inner.iter().for_each(|inner| self.bind(inner, whole.clone()));
                self.definitions[*slot].push(whole);
            }
            PatternKind::Deref(inner) => self.bind(inner, whole),
            PatternKind::Or(cases) => cases.iter().for_each(|case| self.bind(case, whole.clone())),
            PatternKind::Sequence(before, after) => {
                before.iter().chain(after.iter().flatten()).for_each(|element| self.bind(element, whole.clone()));
            }
            PatternKind::Record(shape, fields) => {
                for (name, field) in fields {
                    let mut part = whole.clone();
                    match (shape.adt, shape.name.as_str(), &mut part) {
                        (Some(adt), ..) => part = Definition::Field(adt, shape.field_key(name), Vec::new()),
                        (_, "Some" | "Ok", _) => {}
                        (
                            _,
                            "",
                            Definition::Value(_, path) | Definition::Parameter(_, path) | Definition::Field(.., path),
                        ) => path.push(*name),
                        _ => part = Definition::Unknown,
                    }
                    self.bind(field, part);
                }
            }
        }
    }
}

/// The variable of an argument such as `&mut stream` or `stream.as_mut_ptr()`.
fn output_variable(argument: &Expr) -> Option<Slot> {
    let variable = |expr: &Expr| if let ExprKind::Local(slot) = expr.kind { Some(slot) } else { None };
    match &argument.kind {
        ExprKind::Cast(inner, _) => output_variable(inner),
        ExprKind::Method(call) if call.name.starts_with("cast") => output_variable(&call.receiver),
        ExprKind::Borrow(inner, borrow) if borrow.mutable => variable(inner),
        ExprKind::Method(call) if matches!(call.name.as_str(), "as_mut_ptr" | "as_ptr") => variable(&call.receiver),
        _ => None,
    }
}

fn roots<'p>(
    definitions: &[Vec<Definition<'p>>],
    mut place: &'p Expr,
    fields: &mut Vec<(&'p Expr, &'p Name)>,
) -> Vec<Root> {
    let mut roots = Vec::new();
    loop {
        place = match &place.kind {
            ExprKind::Field(base, name) => {
                fields.insert(0, (base, name));
                base
            }
            ExprKind::Deref(inner) | ExprKind::Borrow(inner, _) | ExprKind::Try(inner) => inner,
            ExprKind::Index(operands) => &operands[0],
            ExprKind::Method(call) => &call.receiver,
            // Such as a helper that takes a lock.
            ExprKind::Call(_, arguments) if arguments.len() == 1 => &arguments[0],
            ExprKind::Block(block) if block.tail.is_some() => block.tail.as_ref().unwrap_or(place),
            ExprKind::Local(slot) if !roots.contains(&Root::Local(*slot)) => {
                roots.push(Root::Local(*slot));
                // A guard, a reference or the parameter of a closure leads on to what it borrows.
                match definitions[*slot].first() {
                    Some(Definition::Value(value, taken)) if taken.is_empty() => value,
                    _ => return roots,
                }
            }
            _ => {
                roots.extend(
                    place
                        .target()
                        .and_then(|it| if let Target::Constant(id) = it { Some(Root::Static(*id)) } else { None }),
                );
                return roots;
            }
        }
    }
}
