//! What a kernel may do with the memory behind each parameter, on any path.
//!
//! Each variable has the set of parameters that it may point into. The sets ignore order and grow until they are
//! stable. A device function is summarized once in the same way.

use rustc_hash::FxHashMap;

use crate::builtin_functions::{Builtin, builtin};
use crate::builtin_types;
use crate::item::{Item, ItemKind};
use crate::name::Name;
use crate::syntax::{Definition, Expr, ExprKind, Function, Operator, Stmt, Type, Variable};
use crate::unit::Unit;

/// What a kernel may do with the memory that a parameter points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointerUse {
    /// A plain value, or a pointer that is never followed.
    None,
    Read,
    Write,
    ReadWrite,
    /// Both, and each write changes what was there, as `+=` and `atomicAdd` do.
    Update,
    /// The pointer goes where the analysis cannot follow.
    Unknown,
}

impl PointerUse {
    /// What two uses do together.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, access) | (access, Self::None) => access,
            (Self::Unknown, Self::Read) | (Self::Read, Self::Unknown) => Self::Unknown,
            _ if self == other => self,
            _ => Self::ReadWrite,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub access: PointerUse,
}

/// Parameters, one bit each.
type Set = u128;

const MAX_CALL_DEPTH: usize = 8;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Summary {
    reads: Set,
    writes: Set,
    /// The writes that take no notice of the old value.
    overwrites: Set,
    escapes: Set,
    returns: Set,
}

pub(crate) fn parameters(unit: &Unit, item: &Item) -> Option<Vec<Parameter>> {
    let kernel = unit.function(item).filter(|kernel| kernel.parameters.len() <= Set::BITS as usize)?;
    let mut program =
        Program { unit, summaries: FxHashMap::default(), pointer_fields: pointer_fields(unit, item), depth: 0 };
    let summary = program.summarize(kernel)?;
    let describe = |(index, parameter): (usize, &Variable)| {
        let [reads, writes, overwrites, escapes] =
            [summary.reads, summary.writes, summary.overwrites, summary.escapes].map(|set| set >> index & 1 == 1);
        let access = match (reads, writes) {
            (true, true) if !overwrites && !escapes => PointerUse::Update,
            (true, true) => PointerUse::ReadWrite,
            _ if escapes && parameter.is_const && !writes && matches!(parameter.ty, Type::Pointer(_)) => {
                PointerUse::Read
            }
            _ if escapes => PointerUse::Unknown,
            (true, false) => PointerUse::Read,
            (false, true) => PointerUse::Write,
            (false, false) => PointerUse::None,
        };
        Parameter { name: parameter.name.to_string(), access }
    };
    Some(kernel.parameters.iter().enumerate().map(describe).collect())
}

/// For each field name in the records that a kernel uses, whether it is a pointer. Arrays are not; scalars are absent.
fn pointer_fields(unit: &Unit, kernel: &Item) -> FxHashMap<Name, bool> {
    let mut fields = FxHashMap::default();
    for item in unit.reach(kernel).into_iter().filter(|item| item.kind == ItemKind::Type) {
        let Some(Definition::Declarations(_, declarations)) = unit.definition(item) else { continue };
        for declaration in declarations {
            let Stmt::Alias(_, Type::Record(record)) = declaration else { continue };
            let indexable = record.fields.iter().filter(|field| matches!(field.ty, Type::Pointer(_) | Type::Array(..)));
            fields.extend(indexable.map(|field| (field.name, matches!(field.ty, Type::Pointer(_)))));
        }
    }
    fields
}

struct Program<'a> {
    unit: &'a Unit,
    /// `None` while a function is being summarized.
    summaries: FxHashMap<*const Function, Option<Summary>>,
    pointer_fields: FxHashMap<Name, bool>,
    depth: usize,
}

impl<'a> Program<'a> {
    fn summarize(&mut self, function: &'a Function) -> Option<Summary> {
        let key = std::ptr::from_ref(function);
        if self.depth == MAX_CALL_DEPTH
            || function.parameters.len() > Set::BITS as usize
            || self.summaries.contains_key(&key)
        {
            return self.summaries.get(&key).copied().flatten();
        }
        self.summaries.insert(key, None);
        self.depth += 1;
        let summary = Body::summarize(self, function);
        self.depth -= 1;
        self.summaries.insert(key, Some(summary));
        Some(summary)
    }
}

/// What an expression names.
#[derive(Clone, Copy)]
enum Place {
    /// A variable or a part of one.
    Local(Name),
    /// Memory behind these parameters. An array there stands for its address.
    Memory {
        set: Set,
        is_array: bool,
    },
    Value(Set),
}

struct Body<'p, 'a> {
    program: &'p mut Program<'a>,
    sets: FxHashMap<Name, Set>,
    types: FxHashMap<Name, &'a Type>,
    /// The parameters of scalar types. They are addresses only if nothing else in a pointer is.
    scalars: Set,
    returns_reference: bool,
    summary: Summary,
    grew: bool,
}

impl<'p, 'a> Body<'p, 'a> {
    fn summarize(program: &'p mut Program<'a>, function: &'a Function) -> Summary {
        let returns_reference = matches!(function.returns, Type::Reference(_));
        let (sets, types, summary) = Default::default();
        let mut body = Self { program, sets, types, scalars: 0, returns_reference, summary, grew: true };
        for (index, parameter) in function.parameters.iter().enumerate() {
            body.types.insert(parameter.name, &parameter.ty);
            body.sets.insert(parameter.name, 1 << index);
            body.scalars |= Set::from(is_scalar(&parameter.ty)) << index;
        }
        while std::mem::take(&mut body.grew) {
            body.statements(&function.body);
        }
        body.summary
    }

    fn statements(&mut self, body: &'a [Stmt]) {
        for statement in body {
            match statement {
                Stmt::Variable(variable) => {
                    self.types.insert(variable.name, &variable.ty);
                    let by_reference = matches!(variable.ty, Type::Reference(_));
                    let set = variable.value.as_ref().map_or(0, |value| self.pass(value, by_reference));
                    self.assign(variable.name, set);
                }
                Stmt::Bindings(names, value) => {
                    let set = self.value(value);
                    names.iter().for_each(|name| self.assign(*name, set));
                }
                Stmt::Return(Some(value)) => self.summary.returns |= self.pass(value, self.returns_reference),
                _ => {
                    statement.exprs().for_each(|expr| _ = self.value(expr));
                    statement.bodies().for_each(|body| self.statements(body));
                }
            }
        }
    }

    fn assign(&mut self, name: Name, set: Set) {
        let known = self.sets.entry(name).or_default();
        self.grew |= set & !*known != 0;
        *known |= set;
    }

    fn addresses(&self, set: Set) -> Set {
        if set & !self.scalars == 0 { set } else { set & !self.scalars }
    }

    /// A value, or the address of what a reference is bound to.
    fn pass(&mut self, expr: &'a Expr, by_reference: bool) -> Set {
        match self.place(expr) {
            Place::Memory { set, .. } if by_reference => set,
            place => self.load(place),
        }
    }

    fn value(&mut self, expr: &'a Expr) -> Set {
        self.pass(expr, false)
    }

    fn load(&mut self, place: Place) -> Set {
        match place {
            Place::Local(name) => self.sets.get(&name).copied().unwrap_or(0),
            Place::Value(set) | Place::Memory { set, is_array: true } => set,
            Place::Memory { set, .. } => {
                self.summary.reads |= set;
                0
            }
        }
    }

    fn place(&mut self, expr: &'a Expr) -> Place {
        match &expr.kind {
            ExprKind::Path(path) => match self.types.get(&path.name) {
                Some(Type::Reference(target)) if is_scalar(target) || self.is_element(target) => {
                    Place::Memory { set: self.load(Place::Local(path.name)), is_array: false }
                }
                _ => Place::Local(path.name),
            },
            ExprKind::Deref(_) | ExprKind::Index(_) => self.element(expr.operands()),
            ExprKind::Member(base, member) => match (self.place(base), self.program.pointer_fields.get(&member.name)) {
                (Place::Memory { set, .. }, kind) => Place::Memory { set, is_array: kind == Some(&false) },
                (place, _) => place,
            },
            ExprKind::Call(callee, arguments) => self.call(callee, arguments),
            _ => Place::Value(self.compute(expr)),
        }
    }

    /// Whether a reference's target is a plain element, and not a record that holds pointers.
    fn is_element(&self, target: &Type) -> bool {
        let Type::Named(path) = target else { return matches!(target, Type::Unknown) };
        let unit = self.program.unit;
        !unit.named(path.name).any(|item| item.tokens.iter().any(|token| token.name == "*"))
    }

    fn element(&mut self, operands: &'a [Expr]) -> Place {
        operands[1..].iter().for_each(|index| _ = self.value(index));
        let (base, ty) = (self.place(&operands[0]), self.type_of(&operands[0]));
        if let (Place::Local(_), Some(Type::Array(..))) = (base, ty) {
            return base;
        }
        let is_array =
            matches!(ty, Some(Type::Pointer(inner) | Type::Array(inner, _)) if matches!(**inner, Type::Array(..)));
        let set = self.load(base);
        Place::Memory { set: self.addresses(set), is_array }
    }

    fn type_of(&self, expr: &'a Expr) -> Option<&'a Type> {
        match &expr.kind {
            ExprKind::Path(path) => self.types.get(&path.name).copied(),
            ExprKind::Cast(ty, _) => Some(ty),
            ExprKind::Deref(_) | ExprKind::Index(_) => match self.type_of(&expr.operands()[0])? {
                Type::Pointer(inner) | Type::Array(inner, _) => Some(inner),
                _ => None,
            },
            _ => None,
        }
    }

    fn compute(&mut self, expr: &'a Expr) -> Set {
        match &expr.kind {
            ExprKind::AddressOf(operand) => self.pass(operand, true),
            ExprKind::Assign { operator, sides, .. } => self.store(*operator, sides),
            ExprKind::Lambda(function) => {
                self.statements(&function.body);
                0
            }
            ExprKind::Unknown(mentions) => {
                let set = mentions.iter().fold(0, |set, name| set | self.load(Place::Local(*name)));
                self.escape(set)
            }
            ExprKind::Assembly(assembly) => {
                let (outputs, inputs) = assembly.operands.split_at(assembly.outputs);
                let set = inputs.iter().fold(0, |set, input| set | self.value(input));
                outputs.iter().for_each(|output| self.store_set(output, set));
                self.escape(set)
            }
            kind => {
                let sets: Vec<_> = expr.operands().iter().map(|operand| self.value(operand)).collect();
                let carried = match kind {
                    ExprKind::Conditional(_) | ExprKind::Comma(_) => &sets[1..],
                    ExprKind::Binary(Operator::Subtract, _) if sets[1] & !self.scalars != 0 => &[],
                    ExprKind::Binary(Operator::Add | Operator::Subtract | Operator::And, _) => &sets,
                    ExprKind::Cast(..) | ExprKind::List(_) => &sets,
                    _ => &[],
                };
                carried.iter().fold(0, |all, set| all | set)
            }
        }
    }

    fn store(&mut self, operator: Option<Operator>, [target, source]: &'a [Expr; 2]) -> Set {
        let (value, place) = (self.value(source), self.place(target));
        let old = if operator.is_some() { self.load(place) } else { 0 };
        match place {
            Place::Local(name) if self.types.contains_key(&name) => self.assign(name, value),
            Place::Memory { set, .. } => {
                self.write(set, operator.is_some());
                // What a record holds besides pointers is stored all the time.
                if !matches!(source.kind, ExprKind::Member(..)) {
                    self.escape(value);
                }
            }
            _ => _ = self.escape(value),
        }
        old | value
    }

    fn store_set(&mut self, target: &'a Expr, value: Set) {
        match self.place(target) {
            Place::Local(name) => self.assign(name, value),
            Place::Memory { set, .. } => self.write(set, false),
            Place::Value(_) => {}
        }
    }

    fn write(&mut self, set: Set, is_update: bool) {
        self.summary.writes |= set;
        self.summary.overwrites |= if is_update { 0 } else { set };
    }

    fn escape(&mut self, set: Set) -> Set {
        self.summary.escapes |= set & !self.scalars;
        set
    }

    fn call(&mut self, callee: &'a Expr, arguments: &'a [Expr]) -> Place {
        let (unit, name) = (self.program.unit, callee.name().unwrap_or_default());
        if let Some(builtin) = builtin(name) {
            return self.call_builtin(builtin, &name, arguments);
        }
        let items = unit.named(name).filter(|item| item.kind == ItemKind::Function);
        let functions: Option<Vec<_>> = items.map(|item| unit.function(item)).collect();
        let fitting = functions.into_iter().flatten().filter(|it| it.accepts(arguments.len()) && !it.is_variadic);
        let summaries: Option<Vec<_>> =
            fitting.map(|function| Some((function, self.program.summarize(function)?))).collect();
        match summaries.filter(|summaries| !summaries.is_empty()) {
            Some(summaries) => self.apply(&summaries, arguments),
            None => {
                let is_conversion = builtin_types::is_known(&name);
                let receiver = callee.operands().iter();
                let set = receiver.chain(arguments).fold(0, |set, argument| set | self.pass(argument, !is_conversion));
                Place::Value(if is_conversion { set } else { self.escape(set) })
            }
        }
    }

    /// Overloads are taken together.
    fn apply(&mut self, summaries: &[(&'a Function, Summary)], arguments: &'a [Expr]) -> Place {
        let mut result = 0;
        for (index, argument) in arguments.iter().enumerate() {
            let by_reference =
                summaries.iter().any(|(function, _)| matches!(function.parameters[index].ty, Type::Reference(_)));
            let set = self.pass(argument, by_reference);
            let does = |part: fn(&Summary) -> Set| {
                if summaries.iter().any(|(_, summary)| part(summary) >> index & 1 == 1) { set } else { 0 }
            };
            self.summary.reads |= does(|summary| summary.reads) & !self.scalars;
            self.summary.writes |= does(|summary| summary.writes) & !self.scalars;
            self.summary.overwrites |= does(|summary| summary.overwrites) & !self.scalars;
            self.escape(does(|summary| summary.escapes));
            result |= does(|summary| summary.returns);
        }
        match summaries[0].0.returns {
            Type::Reference(_) => Place::Memory { set: self.addresses(result), is_array: false },
            _ => Place::Value(result),
        }
    }

    fn call_builtin(&mut self, builtin: Builtin, name: &str, arguments: &'a [Expr]) -> Place {
        let sets: Vec<_> = arguments.iter().map(|argument| self.value(argument)).collect();
        let first = self.addresses(sets.first().copied().unwrap_or(0));
        match builtin {
            Builtin::Identity => return Place::Value(first),
            Builtin::Load => self.summary.reads |= first,
            Builtin::Copy => {
                self.write(first, false);
                self.summary.reads |= sets.get(1).map_or(0, |second| second & !self.scalars);
            }
            Builtin::Atomic => {
                self.summary.reads |= first;
                self.write(first, !name.contains("Exch"));
            }
            _ if name.starts_with("__st") => self.write(first, false),
            _ => {
                let is_pointer = |argument: &Expr| !matches!(argument.kind, ExprKind::Member(..));
                let passed = sets.iter().zip(arguments).filter(|(_, argument)| is_pointer(argument));
                return Place::Value(self.escape(passed.fold(0, |all, (set, _)| all | set)));
            }
        }
        Place::Value(0)
    }
}

fn is_scalar(ty: &Type) -> bool {
    matches!(ty, Type::Named(path) if builtin_types::is_known(&path.name))
}
