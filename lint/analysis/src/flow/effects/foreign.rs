//! C functions that no table describes.

use super::operand::Operand;
use crate::{
    api::{Memory, Work},
    flow::{Machine, value::Value},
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

impl Machine<'_> {
    /// Its source says what it does, if that is at hand, and else its prototype.
    pub(in crate::flow) fn call_foreign(&mut self, prototype: &Prototype, arguments: Vec<Value>, span: Span) -> Value {
        let mut result = self.fresh(prototype.output);
        let launcher =
            self.world.kernels.launcher(prototype.name, prototype.krate).filter(|it| it.parameters == arguments.len());
        // What MPI does inside the driver is not the program's wait, and its calls that complete requests have rows.
        if !prototype.name.starts_with("MPI_") && !prototype.name.starts_with("RSMPI_") {
            let succeeds = self.success_of(&result, prototype.output);
            arguments.iter().for_each(|argument| self.scramble(argument, false));
            let made = self.only_on(succeeds, |this| match &launcher {
                Some(launcher) => this.apply_launcher(launcher, &arguments, span),
                None => {
                    this.apply_prototype(prototype, &arguments, span);
                    None
                }
            });
            result = made.unwrap_or(result);
        } else {
            arguments.iter().for_each(|argument| self.scramble(argument, false));
        }
        result
    }

    /// A launcher that returns a failure has queued nothing.
    fn success_of(&mut self, result: &Value, ty: &Ty) -> Cond {
        if *ty == Ty::Number(4) { self.equal(result, &Value::int(0)) } else { Cond::ALWAYS }
    }

    /// A function that takes a stream queues work on its pointers there. One that only takes device memory works on the
    /// legacy stream. Any other is unseen code.
    fn apply_prototype(&mut self, prototype: &Prototype, arguments: &[Value], span: Span) {
        let stream = (0..arguments.len()).find(|&at| self.is_stream_argument(prototype, at, &arguments[at]));
        let others = arguments.iter().enumerate().filter(|(at, _)| Some(*at) != stream);
        let operands: Vec<_> = others.filter_map(|(_, argument)| self.pointer_operand(argument)).collect();
        let is_on_device = |operand: &Operand| {
            operand.regions.iter().all(|(_, it)| it.owner.is_some() && self.devices.memory(it.buffer) == Memory::Device)
        };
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
            None if stream.is_none() && !operands.is_empty() && operands.iter().all(is_on_device) => {
                self.note_activity();
                let known = self.observed.races.len();
                self.observed.count(Work::Library, span, self.followed(&operands));
                self.enqueue(Work::Library, self.legacy_stream(), &operands, span);
                self.observed.races[known..]
                    .iter_mut()
                    .for_each(|race| race.assumption = Some(Assumption::LegacyLauncher));
                // With no stream to wait for afterwards, it may well wait itself.
                self.timeline.sync(self.path, Lane::Legacy(0));
                self.devices.may_miss_work = true;
            }
            None => {
                stream.into_iter().for_each(|at| _ = self.lanes_of(arguments[at].clone()));
                self.hand_over(arguments, span, Loss::UnseenCall(prototype.name.into()));
            }
        }
    }

    /// C layers also pass streams as plain pointers or integers, which only the parameter's name tells from others.
    fn is_stream_argument(&self, prototype: &Prototype, at: usize, argument: &Value) -> bool {
        let is_known =
            |symbol| self.devices.streams.contains_key(&symbol) || self.devices.bindings.contains_key(&symbol);
        let is_named = prototype.names.get(at).is_some_and(|name| {
            name.to_ascii_lowercase().trim_end_matches("_ptr").trim_end_matches("_handle").ends_with("stream")
        });
        let declared = prototype.parameters.get(at).unwrap_or(&Ty::Unknown);
        match self.peeled(argument) {
            _ if declared.is_raw_stream() || is_named && !matches!(declared, Ty::Number(..8) | Ty::Bool) => true,
            Value::Object(object) => is_known(self.heap[object].symbol) || self.heap[object].ty.is_raw_stream(),
            Value::Memory(pointer) => is_known(self.heap[pointer.buffer].symbol),
            _ => false,
        }
    }
}
