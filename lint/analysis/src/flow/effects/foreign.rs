//! C functions that no table describes.

use super::{Effects, operand::Operand};
use crate::{
    api::{Memory, Unfollowed, Work, unfollowed},
    flow::{
        ObjectId,
        paths::Paths,
        value::{Region, Value},
    },
    logic::Cond,
    observed::{Assumption, Loss},
    order::Lane,
    program::Ty,
    source::Span,
    syntax::Name,
};

/// A declaration in an `extern` block, as far as it is known.
pub(in crate::flow) struct Prototype<'a> {
    pub name: &'a str,
    pub parameters: &'a [Ty],
    pub names: Vec<&'a Name>,
    pub output: &'a Ty,
    /// The crate that declares it.
    pub krate: usize,
}

impl Effects<'_, '_> {
    /// Its source says what it does, if that is at hand, and else its prototype.
    pub(in crate::flow) fn call_foreign(&mut self, prototype: &Prototype, arguments: Vec<Value>, span: Span) -> Value {
        self.machine.devices.current = None;
        let mut result = self.machine.fresh(prototype.output);
        if let Some(Unfollowed { orders, touches }) = unfollowed(prototype.name) {
            if touches {
                self.machine.lose(span, Loss::UnknownAccesses(prototype.name.into()));
            }
            if orders {
                self.assume_wait(&[Lane::Device], span, Loss::UnknownWait);
            }
        }
        let launcher = self
            .machine
            .world
            .kernels
            .launcher(prototype.name, prototype.krate)
            .filter(|it| it.parameters == arguments.len());
        // What MPI does inside the driver is not the program's wait, and its calls that complete requests have rows.
        if !prototype.name.starts_with("MPI_") && !prototype.name.starts_with("RSMPI_") {
            let succeeds = self.success_of(&result, prototype.output);
            arguments.iter().for_each(|argument| self.machine.scramble(argument, false));
            let made = self.only_on(succeeds, |this| match &launcher {
                Some(launcher) => this.apply_launcher(launcher, &arguments, span),
                None => {
                    let (names, parameters, arguments) = this.with_fields(prototype, &arguments);
                    let names = names.iter().collect();
                    this.apply_prototype(&Prototype { parameters: &parameters, names, ..*prototype }, &arguments, span);
                    None
                }
            });
            result = made.unwrap_or(result);
        } else {
            arguments.iter().for_each(|argument| self.machine.scramble(argument, false));
        }
        result
    }

    /// Calls a pointer to a C function. Its type is its prototype.
    pub(in crate::flow) fn call_pointer(&mut self, pointer: ObjectId, arguments: Vec<Value>, span: Span) -> Value {
        let Ty::CFunction(declared) = self.machine.heap[pointer].ty else { return self.machine.lost() };
        let arguments =
            arguments.into_iter().zip(&declared.parameters).map(|(it, ty)| self.machine.coerce(it, ty)).collect();
        let (names, krate) = (declared.names.iter().collect(), self.machine.krate);
        let prototype =
            Prototype { name: "", parameters: &declared.parameters, names, output: &declared.output, krate };
        self.call_foreign(&prototype, arguments, span)
    }

    /// A launcher that returns a failure has queued nothing.
    fn success_of(&mut self, result: &Value, ty: &Ty) -> Cond {
        if *ty == Ty::Number(4) { self.machine.equal(result, &Value::int(0)) } else { Cond::ALWAYS }
    }

    /// The names, types and values of the arguments, and of the fields of a struct that brings the stream.
    fn with_fields(&self, prototype: &Prototype, arguments: &[Value]) -> (Vec<Name>, Vec<Ty>, Vec<Value>) {
        let mut names: Vec<_> = prototype.names.iter().copied().cloned().collect();
        let (mut parameters, mut values) = (prototype.parameters.to_vec(), arguments.to_vec());
        for (at, argument) in arguments.iter().enumerate().filter(|_| prototype.names.len() == arguments.len()) {
            let Value::Record(record) = self.machine.peeled(argument) else { continue };
            let Some(adt) = record.shape.adt.filter(|_| record.fields.iter().any(|it| names_stream(&it.0))) else {
                continue;
            };
            values[at] = Value::Unit;
            for (name, cell) in &record.fields {
                let declared = self.machine.program.field_type(adt, &[], "", name).unwrap_or_default();
                values.push(match (self.machine.get(*cell), &declared) {
                    (Value::Memory(it), &Ty::Pointer(is_mutable, _)) => {
                        Region { is_mutable, ..Region::clone(&it) }.into()
                    }
                    (value, _) => value,
                });
                names.push(*name);
                parameters.push(declared);
            }
        }
        (names, parameters, values)
    }

    /// A function that takes a stream queues work on its pointers there. One that only takes device memory works on the
    /// legacy stream. Any other is unseen code.
    fn apply_prototype(&mut self, prototype: &Prototype, arguments: &[Value], span: Span) {
        let stream = (0..arguments.len()).find(|&at| self.is_stream_argument(prototype, at, &arguments[at]));
        let others = arguments.iter().enumerate().filter(|(at, _)| Some(*at) != stream);
        let operands: Vec<_> = others.filter_map(|(_, argument)| self.pointer_operand(argument)).collect();
        let is_on_device = |operand: &Operand| {
            operand
                .regions
                .iter()
                .all(|(_, it)| it.owner.is_some() && self.machine.devices.memory(it.buffer) == Memory::Device)
        };
        // A handle, a struct or an array may bring a stream along.
        let is_bare = |argument: &Value| match self.machine.peeled(argument) {
            Value::Object(object) => !matches!(argument, Value::Ref(..)) && !self.machine.is_used_by_api(object),
            value @ Value::Record(_) => !self.machine.holds_resources(&value),
            Value::Memory(region) => self.machine.heap[region.buffer].entries.is_none(),
            _ => true,
        };
        let is_streamless = stream.is_none() && operands.iter().all(is_on_device) && arguments.iter().all(is_bare);
        match stream.filter(|_| !operands.is_empty()) {
            Some(at) => {
                self.note_activity();
                self.queue_library_call(arguments[at].clone(), operands, span);
                // A result in a variable of the caller's is only there once the work is done.
                if arguments.iter().any(|argument| matches!(argument, Value::Ref(_, true))) {
                    self.sync_value(arguments[at].clone(), span);
                    self.note_wait(super::waits::WaitKind::Download, span);
                }
            }
            None if is_streamless && !operands.is_empty() => {
                self.note_activity();
                let known = self.machine.observed.races.len();
                self.machine.observed.count(Work::Library, span, self.followed(&operands));
                self.enqueue(Work::Library, self.legacy_stream(), &operands, span);
                self.machine.observed.races[known..]
                    .iter_mut()
                    .for_each(|race| race.assumption = Some(Assumption::LegacyLauncher));
                // With no stream to wait for afterwards, it may well wait itself.
                self.machine.timeline.sync(self.machine.path, Lane::Legacy(0));
                self.machine.devices.may_miss_work = true;
            }
            None => {
                stream.into_iter().for_each(|at| _ = self.lanes_of(arguments[at].clone()));
                self.hand_over(arguments, span, Loss::UnseenCall(prototype.name.into()));
            }
        }
    }

    /// C layers also pass streams as plain pointers or integers, which only the parameter's name tells from others.
    fn is_stream_argument(&self, prototype: &Prototype, at: usize, argument: &Value) -> bool {
        let is_known = |symbol| {
            self.machine.devices.streams.contains_key(&symbol) || self.machine.devices.bindings.contains_key(&symbol)
        };
        let is_named = prototype.names.get(at).is_some_and(|name| names_stream(name));
        let declared = prototype.parameters.get(at).unwrap_or(&Ty::Unknown);
        let heap = &self.machine.heap;
        let is_stream = |(_, value): (Cond, &Value)| match self.machine.peeled(value) {
            Value::Object(object) => is_known(heap[object].symbol) || heap[object].ty.is_raw_stream(),
            Value::Memory(pointer) => is_known(heap[pointer.buffer].symbol),
            _ => false,
        };
        declared.is_raw_stream()
            || is_named && !matches!(declared, Ty::Number(..8) | Ty::Bool)
            || self.machine.peeled(argument).alternatives().any(is_stream)
    }
}

fn names_stream(name: &str) -> bool {
    name.to_ascii_lowercase().trim_end_matches("_ptr").trim_end_matches("_handle").ends_with("stream")
}
