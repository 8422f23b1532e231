//! Values that are only known by their type, and calls that are not followed.

use std::hash::Hash;

use super::{
    CellId, Machine, ObjectId,
    heap::Key,
    inputs::PathStep,
    paths::Paths,
    value::{Form, Region, Value},
};
use crate::{
    api::Kind,
    logic::{Cond, Symbol, fingerprint},
    observed::Loss,
    program::Ty,
    source::Span,
    summary::StoreKind,
    syntax::Name,
};

/// How many fields or elements of one unknown value are remembered.
const MAX_PARTS: usize = 96;

/// Starts of the names of calls that may give something else each time.
const CHANGING: [&str; 16] = [
    "next", "pop", "take", "recv", "try_", "read", "poll", "now", "elapsed", "gen", "rand", "fetch", "alloc", "new",
    "create", "receive",
];

impl Machine<'_> {
    /// A value that the lint has lost track of.
    pub(super) fn lost(&mut self) -> Value {
        let symbol = self.symbols.fresh(true);
        self.heap.add_object(Ty::Unknown, symbol).into()
    }

    /// An input of the program, which may be any value of its type.
    pub(super) fn fresh(&mut self, ty: &Ty) -> Value {
        let symbol = self.symbols.fresh(false);
        self.unknown(ty, symbol, None)
    }

    pub(super) fn new_object(&mut self, ty: Ty) -> ObjectId {
        let symbol = self.symbols.fresh(false);
        self.heap.add_object(ty, symbol)
    }

    pub(super) fn unknown(&mut self, ty: &Ty, symbol: Symbol, family: Option<Symbol>) -> Value {
        match ty {
            Ty::Parameter(_, bound) => self.unknown(bound, symbol, family),
            Ty::Reference(_, inner) | Ty::Shared(inner) => {
                let target = self.unknown(inner, symbol, family);
                let cell = self.heap.add_cell(target, Cond::ALWAYS);
                self.heap[cell].path = self.inputs.of(symbol).map(|path| (path, StoreKind::Target));
                if let Ty::Reference(mutable, _) = ty { Value::Ref(cell, *mutable) } else { Value::Shared(cell) }
            }
            Ty::Tuple(parts) if parts.is_empty() => Value::Unit,
            Ty::Tuple(parts) => {
                let outer = std::mem::replace(&mut self.path, Cond::ALWAYS);
                let parts = parts.iter().enumerate().map(|(at, ty)| {
                    let key = Key::Field(crate::syntax::position(at));
                    let part = self.derived(symbol, &key);
                    self.inputs.add_step(part, self.inputs.of(symbol), |tuple| PathStep::Part(tuple, key), ty);
                    self.unknown(ty, part, Some(symbol))
                });
                let parts: Vec<_> = parts.collect();
                let tuple = self.variant("", parts);
                self.path = outer;
                tuple
            }
            Ty::Bool => Value::Bool(self.symbols.is_set(symbol)),
            Ty::Number(size) if *size != 8 => Value::Int(symbol.into()),
            _ => {
                let object = self.heap.add_object(*ty, symbol);
                (self.heap[object].family, self.heap[object].path) = (family, self.inputs.of(symbol));
                match ty {
                    Ty::Pointer(mutable, _) => {
                        Region { form: Form::Pointer, is_mutable: *mutable, ..self.whole(object) }.into()
                    }
                    Ty::Api(Kind::Address, _) => {
                        Region { form: Form::Address, is_mutable: false, ..self.whole(object) }.into()
                    }
                    _ => object.into(),
                }
            }
        }
    }

    /// The symbol of something that is determined by `symbol`.
    pub(super) fn derived(&mut self, symbol: Symbol, key: impl Hash) -> Symbol {
        self.symbols.named((symbol, key), self.symbols.is_guess(symbol))
    }

    /// A field or element of an object, which is made when it is first asked for.
    pub(super) fn part(&mut self, object: ObjectId, key: Key, ty: &Ty) -> CellId {
        self.known_part(object, &key).unwrap_or_else(|| self.add_part(object, key, ty))
    }

    /// The same for a field of one of the program's types, which is called `name` or `Variant.name`.
    pub(super) fn declared_part(&mut self, object: ObjectId, name: &Name) -> Option<CellId> {
        let key = Key::Field(*name);
        self.known_part(object, &key).or_else(|| {
            let Ty::Adt(adt, arguments) = &self.heap[object].ty else { return None };
            let ty = self.program.keyed_field_type(*adt, arguments, name)?;
            Some(self.add_part(object, key, &ty))
        })
    }

    fn add_part(&mut self, object: ObjectId, key: Key, ty: &Ty) -> CellId {
        let parent = self.heap[object].symbol;
        // The facts know the fields of a struct by its type, wherever the value has come from.
        if matches!(self.heap[object].ty, Ty::Adt(..)) {
            self.heap[object].path = Some(self.inputs.typed(parent, &self.heap[object].ty));
        }
        let (is_guess, is_distinct) = match &key {
            Key::Index(index) => (self.symbols.has_guess(index), index.as_constant().is_some()),
            Key::Field(_) => (false, true),
        };
        let symbol = self.symbols.named((parent, &key), is_guess || self.symbols.is_guess(parent));
        // What an `Option` holds is as much a field of the struct as the `Option` is.
        let family = if matches!(self.heap[object].ty, Ty::Option(_)) {
            self.heap[object].family
        } else {
            is_distinct.then_some(parent)
        };
        self.inputs.add_step(symbol, self.heap[object].path, |base| PathStep::Part(base, key.clone()), ty);
        let value = self.unknown(ty, symbol, family);
        let cell = self.heap.add_cell(value, Cond::ALWAYS);
        self.heap[cell].path = self.inputs.of(symbol).map(|path| (path, StoreKind::Replaced));
        if self.heap[object].parts.len() < MAX_PARTS {
            self.heap[object].parts.push((key, cell));
        }
        cell
    }

    pub(super) fn known_part(&self, object: ObjectId, key: &Key) -> Option<CellId> {
        self.heap[object].parts.iter().find(|part| part.0 == *key).map(|part| part.1)
    }

    /// The entries of a list, or the values in those of a map, each with the paths on which it is there.
    pub(super) fn values_in(&self, list: ObjectId) -> impl Iterator<Item = (Cond, CellId)> {
        let it = &self.heap[list];
        it.entries.iter().flatten().map(|&(paths, entry)| match (&it.ty, &self.heap[entry].value) {
            (Ty::Map(_), Value::Record(pair)) => (paths, pair.field("1").unwrap_or(entry)),
            _ => (paths, entry),
        })
    }

    /// Those values, and the elements that were looked at.
    pub(super) fn known_elements(&self, list: ObjectId) -> impl Iterator<Item = CellId> {
        self.heap[list].looked_at().chain(self.values_in(list).map(|entry| entry.1))
    }

    /// Gives an object a field that it owns.
    pub(super) fn attach(&mut self, object: ObjectId, key: &'static str, value: Value) {
        let cell = self.cell(value);
        self.heap[object].parts.push((key.into(), cell));
    }

    pub(super) fn attached(&self, object: ObjectId, key: &'static str) -> Option<Value> {
        Some(self.get(self.known_part(object, &key.into())?))
    }

    /// Learns from a declared type.
    pub(super) fn ascribe(&mut self, value: &Value, ty: &Ty) {
        let declared = match ty.peeled() {
            Ty::Parameter(_, bound) => bound,
            declared => declared,
        };
        match (self.peeled(value), declared) {
            (_, Ty::Unknown | Ty::Foreign(_) | Ty::Tuple(_)) => {}
            (Value::Memory(region), Ty::Api(_, element) | Ty::Sequence(element)) => {
                self.effects().learn_element(&region, element)
            }
            (Value::Object(object), _) => match (&self.heap[object].ty, declared) {
                (Ty::Unknown, _) | (Ty::Sequence(_), Ty::Map(_)) => self.heap[object].ty = *declared,
                (Ty::Sequence(own), Ty::Sequence(_)) if **own == Ty::Unknown && !self.devices.is_buffer(object) => {
                    self.heap[object].ty = *declared;
                }
                _ => {}
            },
            _ => {}
        }
    }

    /// Like [`Self::ascribe`], where the type may also stand for an inferred cast or a call of `Deref`.
    pub(super) fn coerce(&mut self, value: Value, ty: &Ty) -> Value {
        match (&value, ty) {
            (_, Ty::Unknown) => {}
            (Value::Memory(region), Ty::Pointer(mutable, pointee)) => {
                return self.retyped(region, Some(*mutable), pointee).into();
            }
            (Value::Ref(cell, mutable), Ty::Reference(..))
                if matches!(ty.peeled(), Ty::Api(Kind::Stream | Kind::Event, _)) =>
            {
                let target = self.user_deref(*cell, &self.get(*cell), Span::default()).filter(|_| !mutable);
                self.ascribe(&value, ty);
                return target.unwrap_or(value);
            }
            _ => self.ascribe(&value, ty),
        }
        value
    }

    /// A call into code that the lint cannot see. It may keep, change or wait for whatever it is given.
    pub(super) fn unknown_call(&mut self, name: &str, arguments: Vec<Value>, output: &Ty, span: Span) -> Value {
        let callee = name.split(' ').next().unwrap_or(name);
        self.unfollowed_call(name, arguments, output, span, Loss::UnseenCall(callee.into()))
    }

    pub(super) fn unfollowed_call(
        &mut self,
        name: &str,
        arguments: Vec<Value>,
        output: &Ty,
        span: Span,
        loss: Loss,
    ) -> Value {
        let is_guess = !loss.is_missing_source() || arguments.iter().any(|argument| self.holds_resources(argument));
        let result = self.unknown_result(name, &arguments, output, is_guess);
        self.escape(&arguments, span, loss);
        for argument in &arguments {
            if matches!(self.type_of(&self.peeled(argument)), Ty::Sequence(_)) {
                self.touch(argument, false, span);
            }
            self.scramble(argument, false);
        }
        result
    }

    /// The result of a call, which is the same for the same arguments unless the call looks as if it had a state.
    pub(super) fn unknown_result(
        &mut self,
        callee: &str,
        arguments: &[Value],
        output: &Ty,
        mut is_guess: bool,
    ) -> Value {
        let mut key = fingerprint(callee);
        for argument in arguments {
            key = fingerprint((key, self.digest(argument, 2, &mut is_guess)));
        }
        let is_changing = CHANGING.iter().any(|start| callee.starts_with(start));
        let symbol = if is_changing { self.symbols.fresh(is_guess) } else { self.symbols.named(key, is_guess) };
        self.unknown(output, symbol, None)
    }

    /// A hash of a value. `is_guess` is set if the lint knows more of it than the hash can carry into a result.
    fn digest(&self, value: &Value, depth: usize, is_guess: &mut bool) -> u64 {
        match self.peeled(value) {
            Value::Int(number) => {
                *is_guess |= self.symbols.has_guess(&number);
                fingerprint(number)
            }
            Value::Object(object) => {
                let object = &self.heap[object];
                *is_guess |= self.symbols.is_guess(object.symbol) || object.entries.is_some();
                fingerprint(object.symbol)
            }
            Value::Text(text) => fingerprint(text),
            Value::Memory(region) => fingerprint((region.buffer, &region.start)),
            Value::Record(record) if depth > 0 => {
                record.fields.iter().fold(fingerprint(record.shape.name), |hash, field| {
                    *is_guess |= record.shape.adt.is_some();
                    fingerprint((hash, self.digest(&Value::Ref(field.1, false), depth - 1, is_guess)))
                })
            }
            Value::Unit | Value::Function(_) | Value::Closure(_) => 0,
            Value::Bool(truth) => fingerprint(truth),
            _ => {
                *is_guess = true;
                1
            }
        }
    }

    /// Hands values to unseen code, which could call its closures and wait for its streams, events and requests.
    pub(super) fn escape(&mut self, values: &[Value], span: Span, loss: Loss) {
        self.devices.current = None;
        let mut given = Vec::new();
        for value in values {
            match self.peeled(value) {
                Value::Closure(closure) if self.holds_resources(value) => {
                    // It may run at any time or never, so nothing is known of its order with the work on what it holds.
                    let captures: Vec<_> = closure.captures.iter().map(|capture| Value::Ref(capture.1, true)).collect();
                    self.effects().hand_over(&captures, span, loss.clone());
                    let (arguments, first) =
                        (closure.code.parameters.iter().map(|_| self.lost()).collect(), self.timeline.now());
                    self.only_on(Cond::fresh(true), |this| this.call_value(value.clone(), arguments, span));
                    let paths = self.path;
                    self.timeline.settle(|it| if it.number >= first { paths } else { Cond::NEVER });
                }
                Value::Closure(closure) => {
                    let assigned = closure.captures.iter().filter(|capture| closure.code.value.assigns(capture.0));
                    assigned.for_each(|capture| self.scramble(&Value::Ref(capture.1, true), true));
                }
                Value::Int(_) | Value::Bool(_) | Value::Text(_) | Value::Unit => {}
                _ => given.push(value.clone()),
            }
        }
        if !given.is_empty() {
            self.effects().hand_over(&given, span, loss);
        }
    }

    /// Forgets the plain data behind a mutable reference.
    pub(super) fn scramble(&mut self, value: &Value, is_guess: bool) {
        for (paths, value) in value.alternatives() {
            match value {
                Value::Ref(cell, true) => self.only_on(paths, |this| this.scramble_cell(*cell, is_guess, 3)),
                Value::Memory(region) if region.is_mutable => self.scramble_object(region.buffer, is_guess, 1),
                _ => {}
            }
        }
    }

    fn scramble_cell(&mut self, cell: CellId, is_guess: bool, depth: usize) {
        let Some(depth) = depth.checked_sub(1) else { return };
        match self.get(cell) {
            Value::Ref(inner, true) => self.scramble_cell(inner, is_guess, depth + usize::from(inner < cell)),
            Value::Ref(..) | Value::Shared(_) | Value::Memory(_) | Value::Closure(_) | Value::Function(_) => {}
            Value::Record(record) if record.shape.name.is_empty() => {
                record.fields.iter().for_each(|field| self.scramble_cell(field.1, is_guess, depth));
            }
            Value::Object(object) if matches!(self.heap[object].ty, Ty::Sequence(_) | Ty::Adt(..) | Ty::Map(_)) => {
                self.scramble_object(object, is_guess, depth);
            }
            value if self.holds_resources(&value) || matches!(self.type_of(&value), Ty::Api(..)) => {}
            _ => {
                let guess = self.guess_like(cell, is_guess);
                self.set(cell, guess);
            }
        }
    }

    pub(super) fn scramble_object(&mut self, object: ObjectId, is_guess: bool, depth: usize) {
        // The keys of a map never change.
        let parts = self.heap[object].parts.iter().map(|part| part.1);
        let cells: Vec<_> = parts.chain(self.values_in(object).map(|entry| entry.1)).collect();
        cells.into_iter().for_each(|cell| self.scramble_cell(cell, is_guess, depth));
    }

    /// Any value of the type that a cell holds.
    pub(super) fn guess_like(&mut self, cell: CellId, is_guess: bool) -> Value {
        let (ty, symbol) = (self.type_of(&self.get(cell)), self.symbols.fresh(is_guess));
        self.unknown(
            if matches!(ty, Ty::Tuple(_) | Ty::Reference(..) | Ty::Pointer(..)) { &Ty::Unknown } else { &ty },
            symbol,
            None,
        )
    }
}
