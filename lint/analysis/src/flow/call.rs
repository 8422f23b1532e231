//! Calls functions and closures, or decides not to follow them.

use std::rc::Rc;

use super::{
    Frame, Machine,
    effects::{EVERYTHING, Prototype},
    paths::Paths,
    place::Purpose,
    summaries::Application,
    treatment::Treatment,
    value::{Closure, Value},
};
use crate::{
    api,
    ir::{Body, Expr, ExprKind, Target},
    observed::Loss,
    program::{Bindings, Def, FunctionId, Ty},
    source::Span,
    syntax::{Name, position},
};

/// How many closures may be running at once.
const MAX_FRAMES: usize = 200;

impl Machine<'_> {
    pub(super) fn call_expr(&mut self, callee: &Expr, arguments: &[Expr], span: Span) -> Value {
        if let ExprKind::Item(target) = &callee.kind
            && !matches!(**target, Target::Constant(_))
        {
            let arguments = self.eval_all(arguments);
            return self.call_target(target, arguments, span);
        }
        let place = self.place(callee, Purpose::Read);
        let arguments = self.eval_all(arguments);
        match self.loaded_function(callee, &place).find(|row| row.arguments.len() == arguments.len()) {
            Some(row) => self.effects().apply_row(row, &[], arguments, span),
            None => self.call_value(place, arguments, span),
        }
    }

    /// The functions that a field may be named after, if it holds one from a library that is opened at run time.
    fn loaded_function(&self, callee: &Expr, place: &Value) -> impl Iterator<Item = &'static api::Row> + use<> {
        let name = match (&callee.kind, self.peeled(place)) {
            (ExprKind::Field(_, name), Value::Object(pointer)) => {
                Some(name).filter(|name| name.starts_with("cu") || matches!(self.heap[pointer].ty, Ty::CFunction(_)))
            }
            _ => None,
        };
        name.map(|name| api::c_functions_like(name)).into_iter().flatten()
    }

    pub(super) fn call_value(&mut self, callee: Value, arguments: Vec<Value>, span: Span) -> Value {
        self.each_target(callee, &mut |this, _, callee| match callee {
            Value::Closure(closure) => this.call_closure(&closure, arguments.clone(), span),
            Value::Function(target) => this.call_target(&target, arguments.clone(), span),
            Value::Record(record) if record.shape.name == "AssertUnwindSafe" && !record.fields.is_empty() => {
                this.call_value(Value::Ref(record.fields[0].1, true), arguments.clone(), span)
            }
            Value::Object(pointer) if matches!(this.heap[pointer].ty, Ty::CFunction(_)) => {
                this.effects().call_pointer(pointer, arguments.clone(), span)
            }
            callee => {
                // A caller's closure may hold any stream that the caller has.
                let lanes = [this.devices.outside_lanes(), this.effects().reached_by(&[callee])].concat();
                this.effects().assume_wait(&lanes, span, Loss::Callback);
                this.unfollowed_call("next", arguments.clone(), &Ty::Unknown, span, Loss::Callback)
            }
        })
    }

    /// Awaits a future. Anything else is the result of a call that has already been followed.
    pub(super) fn finish(&mut self, future: Value, span: Span) -> Value {
        self.split(future, &mut |this, future| match this.peeled(&future) {
            Value::Closure(closure) if closure.code.is_future => {
                let value = this.call_closure(&closure, Vec::new(), span);
                closure.captures.iter().filter(|_| closure.code.is_move).for_each(|it| this.drop_cell(it.1, span));
                value
            }
            Value::Object(handle) if this.heap[handle].ty == Ty::Foreign("JoinHandle".into()) => {
                this.builtins().join_thread(handle, span)
            }
            Value::Record(ready) if ready.is("Ready") => this.take(ready.fields[0].1),
            value if !this.methods(&this.type_of(&value), "poll").is_empty() => this.poll_to_end(future, span),
            Value::Object(_) | Value::Record(_)
                if !matches!(&future, Value::Ref(..)) && !matches!(&future, Value::Record(it) if it.is_fallible()) =>
            {
                this.effects().hand_over(std::slice::from_ref(&future), span, Loss::UnseenCall("poll".into()));
                future
            }
            _ => future,
        })
    }

    /// Awaits a future with a `poll` of its own. Where the program gives futures up, it may also be dropped half way.
    fn poll_to_end(&mut self, future: Value, span: Span) -> Value {
        let (cell, mut ends) = (self.cell(future), Vec::new());
        for round in 0..2 {
            let (context, mut pending) = (self.lost(), crate::logic::Cond::NEVER);
            let answer = self.call_method(Value::Ref(cell, true), "poll", &[], vec![context], span);
            let value = self.split(answer, &mut |this, answer| match answer {
                Value::Record(it) if it.is("Pending") => {
                    pending |= this.path;
                    this.diverge()
                }
                Value::Record(it) if it.is("Ready") => this.take(it.fields[0].1),
                other => other,
            });
            self.drop_cell(cell, span);
            ends.push((std::mem::replace(&mut self.path, pending), value));
            if round == 0 && self.world.reach.cancels_futures(self.program, self.krate) {
                self.only_on(crate::logic::Cond::fresh(false), |this| {
                    this.drop_cell(cell, span);
                    this.diverge()
                });
            }
        }
        self.join(ends)
    }

    fn call_target(&mut self, target: &Target, arguments: Vec<Value>, span: Span) -> Value {
        if !self.path.is_possible() {
            return Value::Unit;
        }
        let concrete = |this: &mut Self, types: &[Ty]| types.iter().map(|ty| this.concrete(ty)).collect::<Vec<_>>();
        match target {
            Target::Function(id, types) => {
                let bindings = self.program.bind_generics(self.program[*id].scope, &concrete(self, types));
                self.call_function(*id, bindings, arguments, span)
            }
            Target::Constructor(shape) => {
                let shape = self.concrete_shape(shape);
                self.record(shape, arguments.into_iter().enumerate().map(|(at, value)| (position(at), value)))
            }
            Target::Member(ty, name, types) => {
                let (ty, types) = (self.concrete(ty), concrete(self, types));
                self.call_member(&ty, name, &types, arguments, span)
            }
            Target::External(external, types) => {
                let types = concrete(self, types);
                self.call_external(external, &types, arguments, span)
            }
            Target::Constant(_) | Target::Parameter(_) => self.unknown_call("", arguments, &Ty::Unknown, span),
        }
    }

    pub(super) fn associated_constant(&mut self, ty: &Ty, name: &Name) -> Value {
        match self.program.members_of(ty, name, &self.viewers())[..] {
            [(_, Def::Constant(id))] => self.constant_value(*id),
            _ => Value::Int(self.symbols.named((name, ty), false).into()),
        }
    }

    pub(super) fn call_function(
        &mut self,
        id: FunctionId,
        mut bindings: Bindings,
        arguments: Vec<Value>,
        span: Span,
    ) -> Value {
        let (program, function) = (self.program, &self.program[id]);
        let signature = program.signature(id);
        let mut arguments = arguments;
        for (argument, ty) in arguments.iter_mut().zip(&signature.parameters) {
            if ty.is_generic() {
                ty.infer(&self.type_of(&self.peeled(argument)), &mut bindings);
            }
            *argument = self.coerce(std::mem::take(argument), ty);
        }
        let output = signature.output.substitute(&bindings);
        if self.effects().apply_declared(id, &arguments, span) {
            return self.fresh(&output);
        }
        if function.is_foreign() {
            return match (api::c_function(function.name), program.exported(function.name, self.krate)) {
                (Some(row), _) => self.effects().apply_row(row, &[], arguments, span),
                (None, Some(definition)) => self.call_function(definition, Vec::new(), arguments, span),
                (None, None) => {
                    let names = signature.names.iter().collect();
                    let prototype = Prototype {
                        name: function.name,
                        parameters: &signature.parameters,
                        names,
                        output: &output,
                        krate: program.crate_of(function.scope),
                    };
                    self.effects().call_foreign(&prototype, arguments, span)
                }
            };
        }
        let loss = match self.treatment(id, &arguments, &output) {
            Treatment::Follow { is_heavy, is_plain } => match self.world.bodies.function(id) {
                Some(body) => {
                    self.observed.followed.insert(id);
                    let frame = Frame {
                        function: Some(id),
                        is_heavy,
                        ..self.frame_for(program.crate_of(function.scope), body, bindings, span)
                    };
                    let outer = std::mem::replace(&mut self.is_in_plain_code, is_plain);
                    let errors = self.devices.doubts.errors;
                    let value = self.run_body(frame, body, arguments);
                    if self.devices.doubts.errors != errors && matches!(output, Ty::Result(_)) {
                        self.effects().doubt_success(&value, span);
                    }
                    self.is_in_plain_code = outer;
                    if !function.syntax.is_async {
                        self.ascribe(&value, &output);
                    }
                    return value;
                }
                None => {
                    self.lose(function.syntax.name_span, Loss::Syntax(*function.name));
                    Loss::Syntax(*function.name)
                }
            },
            Treatment::Summarize(analysis) => {
                self.observed.summarized.insert(id);
                self.devices.unwritten.doubt();
                let value = Application::run(self, &analysis.summary, &arguments, &output, span);
                return if function.syntax.is_async { self.variant("Ready", [value]) } else { value };
            }
            Treatment::Skip => {
                let result = self.unknown_result(function.name, &arguments, &output, true);
                arguments.iter().for_each(|argument| self.scramble(argument, true));
                return result;
            }
            Treatment::Lose(loss) => loss,
        };
        self.escape(&arguments, span, loss);
        arguments.iter().for_each(|argument| self.scramble(argument, true));
        self.made(&output)
    }

    pub(super) fn frame_for(&self, krate: usize, body: &Body, bindings: Bindings, call: Span) -> Frame {
        let (slots, names) = (vec![None; body.locals.len()], body.locals);
        let bindings = (!bindings.is_empty()).then(|| Rc::new(bindings));
        Frame { krate, slots, names, bindings, first_local: self.locals.len(), call, ..Frame::default() }
    }

    pub(super) fn run_body(&mut self, frame: Frame, body: &Body, arguments: Vec<Value>) -> Value {
        let call = frame.call;
        self.run_frame(frame, &body.value, |this| {
            for (pattern, argument) in body.parameters.iter().zip(arguments) {
                this.bind_value(pattern, argument, call);
            }
        })
    }

    fn call_closure(&mut self, closure: &Closure, arguments: Vec<Value>, call: Span) -> Value {
        if self.frames.len() >= MAX_FRAMES {
            self.effects().assume_wait(&EVERYTHING, call, Loss::Recursion("a closure".into()));
            return self.lost();
        }
        let mut slots = vec![None; closure.locals.len()];
        closure.captures.iter().for_each(|&(slot, cell)| slots[slot] = Some(cell));
        let (names, bindings) = (closure.locals, closure.bindings.clone());
        let first_local = self.locals.len();
        let frame = Frame { krate: closure.krate, slots, names, bindings, first_local, call, ..Frame::default() };
        let errors = self.devices.doubts.errors;
        let value = self.run_frame(frame, &closure.code.value, |this| {
            // The captured variables can be named in the closure, but are not dropped with it.
            for &(slot, cell) in &closure.captures {
                let reference = this.cell(Value::Ref(cell, true));
                this.locals.push((Some(slot), reference));
            }
            let mut arguments = arguments.into_iter();
            for (pattern, ty) in &closure.code.parameters {
                let argument = arguments.next().unwrap_or_else(|| this.lost());
                let argument = this.coerce(argument, ty);
                this.bind_value(pattern, argument, call);
            }
        });
        let is_result = |(_, value)| matches!(self.type_of(value), Ty::Result(_));
        if self.devices.doubts.errors != errors && value.alternatives().any(is_result) {
            self.effects().doubt_success(&value, call);
        }
        value
    }

    fn run_frame(&mut self, frame: Frame, value: &Expr, bind: impl FnOnce(&mut Self)) -> Value {
        // The analysed function itself has no caller.
        let site = (frame.call != Span::default()).then(|| self.site(frame.call));
        let (chain, extended) = (std::mem::replace(&mut self.chain, site), std::mem::take(&mut self.extended));
        let before = self.path;
        self.frames.push(frame);
        let result = self.leavable(None, |this| {
            this.scope(value.span.last_byte(), |this| {
                bind(this);
                this.eval(value)
            })
        });
        let lends_cache = self.frames.pop().is_some_and(|it| it.has_read_cache) && matches!(result, Value::Ref(..));
        self.frame().has_read_cache |= lends_cache;
        self.excuse_failure(&result);
        self.absorb_failures(before);
        (self.chain, self.extended) = (chain, extended);
        result
    }
}
