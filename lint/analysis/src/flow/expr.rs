//! Evaluates expressions to values.

use std::sync::Arc;

use super::{
    Machine,
    effects::EVERYTHING,
    inputs::Root,
    paths::Paths,
    place::Purpose,
    value::{Closure, Form, Region, Value},
};
use crate::{
    ir::{self, Borrow, Expr, ExprKind, RecordLiteral, RecordTag, Target},
    logic::{Cond, Operator},
    observed::Loss,
    program::{ConstantId, Ty},
    source::{Piece, Span},
    summary::StoreKind,
    syntax::Name,
};

/// How deep expressions and calls may nest in all, which the stacks of the lint's threads are sized for.
pub(super) const MAX_DEPTH: usize = 2500;

impl Machine<'_> {
    pub(super) fn eval(&mut self, expr: &Expr) -> Value {
        if !self.budget.step() {
            self.path = Cond::NEVER;
        }
        if !self.path.is_possible() {
            return Value::Unit;
        } else if self.depth > MAX_DEPTH {
            self.effects().assume_wait(&EVERYTHING, expr.span, Loss::Depth);
            return self.lost();
        }
        self.depth += 1;
        let value = self.evaluate(expr);
        self.depth -= 1;
        value
    }

    pub(super) fn eval_all(&mut self, exprs: &[Expr]) -> Vec<Value> {
        exprs.iter().map(|expr| self.eval(expr)).collect()
    }

    fn evaluate(&mut self, expr: &Expr) -> Value {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Unknown => self.lost(),
            ExprKind::Int(number) => Value::int(*number),
            ExprKind::Bool(truth) => Value::Bool((*truth).into()),
            ExprKind::Build { is_debug } => {
                let build = self.symbols.named("debug build", false);
                Value::Bool(self.symbols.is_set(build).select((*is_debug).into(), (!is_debug).into()))
            }
            ExprKind::Atom(hash) => Value::Int(self.symbols.named(hash, true).into()),
            ExprKind::Text(pieces) => Value::Text(pieces.clone()),
            ExprKind::Format(template, arguments) => self.format(*template, arguments),
            ExprKind::Item(target) => self.item(target),
            ExprKind::Local(_) | ExprKind::Field(..) | ExprKind::Index(_) | ExprKind::Deref(_) => {
                let place = self.place(expr, Purpose::Read);
                self.read(place)
            }
            ExprKind::Borrow(place, borrow) => self.borrow(place, *borrow),
            ExprKind::Not(operand) => Value::Bool(!self.condition(operand)),
            ExprKind::Arithmetic(operator, operands) => {
                let (left, right) = (self.eval(&operands[0]), self.eval(&operands[1]));
                self.operate(*operator, left, right, span)
            }
            ExprKind::Compare(comparison, operands) => {
                self.frame().has_compared = true;
                let [left, right] = [0, 1].map(|side| self.inspect(&operands[side]));
                Value::Bool(self.compare(*comparison, &left, &right))
            }
            ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Let(..) => Value::Bool(self.condition(expr)),
            ExprKind::Assign(operator, operands) => self.assign(*operator, &operands[0], &operands[1], span),
            ExprKind::Cast(operand, ty) => {
                let (value, ty) = (self.eval(operand), self.concrete(ty));
                self.split(value, &mut |this, value| this.cast(value, &ty))
            }
            ExprKind::Call(callee, arguments) => self.call_expr(callee, arguments, span),
            ExprKind::Method(call) => self.method_expr(call),
            ExprKind::Record(literal) => self.literal(literal),
            ExprKind::Array(elements) => {
                let elements = self.eval_all(elements);
                self.builtins().list(elements).into()
            }
            ExprKind::Repeat(operands) => {
                let (element, count) = (self.eval(&operands[0]), self.eval(&operands[1]));
                self.builtins().repeated(element, &count, span)
            }
            ExprKind::Closure(code) => self.closure(code),
            ExprKind::Await(future) => {
                let future = self.eval(future);
                self.finish(future, span)
            }
            ExprKind::Inspect(arguments) => {
                arguments.iter().for_each(|argument| drop(self.inspect(argument)));
                Value::Unit
            }
            ExprKind::Opaque(arguments) => {
                let arguments = self.eval_all(arguments);
                self.unknown_call("", arguments, &Ty::Unknown, span)
            }
            _ => self.control(expr),
        }
    }

    /// Looks at a value without moving it.
    fn inspect(&mut self, expr: &Expr) -> Value {
        let place = self.place(expr, Purpose::Read);
        self.touch(&place, false, expr.span);
        place
    }

    fn borrow(&mut self, expr: &Expr, borrow: Borrow) -> Value {
        let purpose = match (borrow.is_raw, borrow.mutable) {
            (true, _) => Purpose::Address,
            (false, true) => Purpose::Write,
            (false, false) => Purpose::Read,
        };
        let before = self.temporaries.len();
        let place = self.place(expr, purpose);
        if borrow.is_extended && !matches!(expr.kind, ExprKind::Local(_)) {
            let kept = self.temporaries.split_off(self.extension_start(expr, before));
            self.extended.extend(kept);
        }
        self.split(place, &mut |_, place| match place {
            Value::Ref(cell, _) => Value::Ref(cell, borrow.mutable),
            Value::Memory(region) => Region { is_mutable: borrow.mutable, ..Region::clone(&region) }.into(),
            other => other,
        })
    }

    /// `&make(&a())` keeps only the last temporary. Under fields and indices it is not known which, so all are kept.
    fn extension_start(&self, place: &Expr, before: usize) -> usize {
        match place.kind {
            ExprKind::Field(..) | ExprKind::Index(_) | ExprKind::Deref(_) => before,
            _ => self.temporaries.len().saturating_sub(1).max(before),
        }
    }

    fn assign(&mut self, operator: Option<Operator>, target: &Expr, source: &Expr, span: Span) -> Value {
        let value = self.eval(source);
        if let Some(operator) = operator {
            let place = self.place(target, Purpose::Write);
            let old = self.read(place.clone());
            if !matches!(old, Value::Record(_)) {
                let new = self.operate(operator, old, value, span);
                self.write(place, new);
            } else {
                self.call_operator(operator, "_assign", place, value, span);
            }
        } else {
            self.assign_to(target, value, span);
        }
        Value::Unit
    }

    fn assign_to(&mut self, target: &Expr, value: Value, span: Span) {
        match &target.kind {
            ExprKind::Record(tuple) => {
                let whole = self.leaked(value);
                for (name, target) in &tuple.fields {
                    let field = self.field(whole.clone(), name, span);
                    let value = self.read(field);
                    self.assign_to(target, value, span);
                }
            }
            ExprKind::Unknown => self.discard(value, span),
            _ => {
                let place = self.place(target, Purpose::Write);
                self.replace_at(place, value, span);
            }
        }
    }

    fn cast(&mut self, value: Value, ty: &Ty) -> Value {
        match (value, ty) {
            (Value::Memory(region), Ty::Pointer(mutable, pointee)) => {
                self.retyped(&region, Some(*mutable), pointee).into()
            }
            (Value::Memory(region), Ty::Number(_) | Ty::Api(..)) => {
                Region { form: Form::Address, ..Region::clone(&region) }.into()
            }
            (Value::Object(address), Ty::Pointer(mutable, pointee))
                if matches!(self.heap[address].ty, Ty::Number(_)) =>
            {
                self.retyped(&self.whole(address), Some(*mutable), pointee).into()
            }
            // What fits in half a word is no address.
            (value, Ty::Number(..8)) if self.base_of(&value).is_some() => {
                let number = self.number(&value);
                self.heap.bases.remove(&number);
                number.into()
            }
            (Value::Ref(cell, was_mutable), _) => {
                Value::Ref(cell, if let Ty::Pointer(mutable, _) = ty { *mutable } else { was_mutable })
            }
            (Value::Bool(truth), _) => self.choice([(truth, Value::int(1)), (!truth, Value::int(0))]),
            (value @ (Value::Int(_) | Value::Object(_)), Ty::Foreign(name)) if name == "float" => {
                let number = self.number(&value);
                Value::Int(self.symbols.named(("float", &number), self.symbols.has_guess(&number)).into())
            }
            (value, _) => value,
        }
    }

    /// A type as the present call has it.
    pub(super) fn concrete(&mut self, ty: &Ty) -> Ty {
        self.frame().bindings.as_ref().map_or(*ty, |bindings| ty.substitute(bindings))
    }

    pub(super) fn concrete_shape(&mut self, shape: &RecordTag) -> RecordTag {
        let arguments = shape.arguments.as_ref().filter(|arguments| !arguments.is_empty());
        let arguments = arguments.map(|arguments| arguments.iter().map(|ty| self.concrete(ty)).collect());
        RecordTag { arguments, adt: shape.adt, name: shape.name }
    }

    fn literal(&mut self, literal: &RecordLiteral) -> Value {
        if literal.fields.is_empty() && literal.shape.adt.is_none() && literal.shape.name.is_empty() {
            return Value::Unit;
        }
        let mut fields: Vec<_> = literal.fields.iter().map(|(name, value)| (*name, self.eval(value))).collect();
        let declared = literal.shape.adt.and_then(|adt| self.program[adt].syntax.variant(&literal.shape.name));
        if let Some(rest) = &literal.rest {
            let base = match literal.shape.adt.filter(|_| rest.is_default_call()) {
                Some(adt) => {
                    let defaults =
                        self.call_member(&Ty::Adt(adt, Default::default()), "default", &[], Vec::new(), rest.span);
                    self.temporary(defaults)
                }
                None => self.place(rest, Purpose::Read),
            };
            let names: Vec<_> = match (declared, self.peeled(&base)) {
                (None, Value::Record(foreign)) => foreign.fields.iter().map(|field| field.0).collect(),
                _ => declared.iter().flat_map(|variant| &variant.fields).map(|field| field.0).collect(),
            };
            for name in &names {
                if fields.iter().all(|field| field.0 != *name) {
                    let field = self.field(base.clone(), name, rest.span);
                    fields.push((*name, self.read(field)));
                }
            }
        }
        if let Some((adt, declared)) = literal.shape.adt.zip(declared) {
            // Fields are dropped in the order of their declaration.
            fields.sort_by_key(|(name, _)| declared.fields.iter().position(|field| field.0 == *name));
            for (name, value) in fields.iter().filter(|(_, value)| matches!(value, Value::Object(_) | Value::Memory(_)))
            {
                let ty = self.program.field_type(adt, &[], &literal.shape.name, name);
                self.ascribe(value, &ty.unwrap_or_default());
            }
        }
        let shape = self.concrete_shape(&literal.shape);
        self.record(shape, fields)
    }

    fn closure(&mut self, code: &Arc<ir::Closure>) -> Value {
        let mut captures = Vec::new();
        for &slot in &code.captures {
            let Some(mut cell) = self.frame().slots.get(slot).copied().flatten() else { continue };
            if code.is_move {
                let value = self.take(cell);
                cell = self.cell(value);
            }
            captures.push((slot, cell));
        }
        let frame = self.frame();
        let (locals, bindings, krate) = (frame.names, frame.bindings.clone(), frame.krate);
        Value::Closure(Closure { code: code.clone(), captures, locals, bindings, krate }.into())
    }

    fn format(&mut self, template: Span, arguments: &[(Name, Expr)]) -> Value {
        let mut known = Vec::new();
        for (name, argument) in arguments {
            let place = self.inspect(argument);
            match self.peeled(&place) {
                Value::Text(text) => known.push((*name, text)),
                value => {
                    known.extend(value.as_constant().map(|it| (*name, [Piece::Plain(it.to_string().into())].into())))
                }
            }
        }
        Value::Text([Piece::Format(template, known)].into())
    }

    fn item(&mut self, target: &Arc<Target>) -> Value {
        match &**target {
            Target::Constant(id) => self.constant_value(*id),
            Target::Parameter(ty) => match self.concrete(ty) {
                Ty::Literal(number) => Value::int(number),
                Ty::Constant(id) => self.constant_value(id),
                Ty::Parameter(name, _) => Value::Int(self.symbols.named(name, false).into()),
                _ => self.lost(),
            },
            Target::Constructor(shape) if self.is_unit(shape) => self.record(*shape, []),
            Target::Member(ty, name, _) if name.starts_with(char::is_uppercase) => {
                let ty = self.concrete(ty);
                self.associated_constant(&ty, name)
            }
            Target::External(external, _) if external.is_constant() => self.record(
                RecordTag { name: external.path.last().copied().unwrap_or_default(), ..RecordTag::default() },
                [],
            ),
            _ => Value::Function(target.clone()),
        }
    }

    fn is_unit(&self, shape: &RecordTag) -> bool {
        match shape.adt {
            Some(adt) => self.program[adt].syntax.variant(&shape.name).is_none_or(|variant| variant.fields.is_empty()),
            None => !matches!(shape.name.as_str(), "Some" | "Ok" | "Err"),
        }
    }

    pub(super) fn constant_value(&mut self, id: ConstantId) -> Value {
        let cell = self.constant_cell(id);
        match self.get(cell) {
            value @ (Value::Record(_) | Value::Object(_)) if !self.program[id].syntax.is_static => {
                self.duplicate(value, Span::default())
            }
            value => value,
        }
    }

    /// A constant or a static is evaluated when it is first used, for all paths. A static that other code may have changed
    /// is an input.
    pub(super) fn constant_cell(&mut self, id: ConstantId) -> super::CellId {
        if let Some(&known) = self.statics.get(&id) {
            return known;
        }
        let (program, outer) = (self.program, std::mem::replace(&mut self.path, Cond::ALWAYS));
        let (ty, symbol) = (program.constant_type(id), self.symbols.fresh(false));
        let is_input = self.has_callers && program[id].syntax.is_static && self.world.facts.changes(id);
        if is_input {
            self.inputs.add_root(symbol, Root::Static(id), &ty);
            if matches!(ty, Ty::Option(_) | Ty::Map(_) | Ty::Sequence(_)) && program[id].syntax.is_thread_local {
                self.statics_unset &= !self.symbols.is_set(symbol);
            }
        }
        let unknown = self.unknown(&ty, symbol, None);
        let cell = self.cell(unknown);
        self.heap[cell].path = self.inputs.of(symbol).map(|path| (path, StoreKind::Target));
        self.statics.insert(id, cell);
        if let Some(body) = self.world.bodies.initializer(id).filter(|_| !is_input) {
            let frame = self.frame_for(program.crate_of(program[id].scope), body, Vec::new(), body.value.span);
            let value = self.run_body(frame, body, Vec::new());
            self.set(cell, value);
        }
        self.path = outer;
        cell
    }
}
