//! Functions that the user has described.

use super::{Effects, operand::Operand};
use crate::{
    api::{Memory, Work},
    flow::value::Value,
    program::FunctionId,
    source::Span,
    syntax::Name,
};

/// The effects of one call.
#[derive(Default)]
struct Declaration {
    reads: Vec<Value>,
    writes: Vec<Value>,
    on: Option<Value>,
    syncs: Vec<Value>,
}

impl Effects<'_, '_> {
    /// Carries out a function's `#[inflight::effects]` or its row in the configuration. Returns whether it has either.
    pub(in crate::flow) fn apply_declared(&mut self, id: FunctionId, arguments: &[Value], span: Span) -> bool {
        let function = &self.machine.program[id];
        let Some(effects) = &function.attributes.effects else {
            return !self.machine.world.input.api.is_empty()
                && self.apply_described(&self.machine.program.path_of(id), arguments, span);
        };
        let mut place = |path: &Vec<Name>| {
            let at = self.machine.program.signature(id).names.iter().position(|name| Some(name) == path.first());
            let whole = at.and_then(|at| arguments.get(at).cloned()).unwrap_or_else(|| self.machine.lost());
            path.iter().skip(1).fold(whole, |base, name| match name.strip_suffix("()") {
                Some(method) => self.machine.call_method(base, method, &[], Vec::new(), span),
                None => self.machine.field(base, name, span),
            })
        };
        let [reads, writes, syncs] =
            [&effects.reads, &effects.writes, &effects.syncs].map(|paths| paths.iter().map(&mut place).collect());
        let on = effects.on.as_ref().map(place);
        self.apply_declaration(Declaration { reads, writes, on, syncs }, span);
        true
    }

    /// The same for a function that is only known by its path, in which `_` stands for any word.
    pub(in crate::flow) fn apply_described(&mut self, path: &[Name], arguments: &[Value], span: Span) -> bool {
        let is_named = |name: &str| {
            name.rsplit("::").zip(path.iter().rev()).all(|(wanted, found)| found == wanted || found == "_")
        };
        let Some(row) = self.machine.world.input.api.iter().find(|row| is_named(&row.function)) else { return false };
        let pick = |places: &[usize]| places.iter().filter_map(|at| arguments.get(*at).cloned()).collect();
        let on = row.on.map(|at| arguments.get(at).cloned().unwrap_or_else(|| self.machine.lost()));
        self.apply_declaration(
            Declaration { reads: pick(&row.reads), writes: pick(&row.writes), on, syncs: pick(&row.syncs) },
            span,
        );
        true
    }

    fn apply_declaration(&mut self, declaration: Declaration, span: Span) {
        self.note_activity();
        let modes =
            declaration.reads.iter().map(|it| (it, false)).chain(declaration.writes.iter().map(|it| (it, true)));
        let operands: Vec<_> =
            modes.map(|(value, writes)| Operand::new(value.clone(), self.regions(value), writes)).collect();
        match declaration.on {
            Some(on) => self.queue_library_call(on, operands, span),
            None => {
                // It may well wait before it touches anything.
                declaration.syncs.iter().for_each(|it| self.sync_value(it.clone(), span));
                let accesses = operands.iter().flat_map(Operand::accesses).collect();
                self.check(&crate::order::Operation {
                    site: self.machine.site(span),
                    work: Work::Host,
                    lane: None,
                    accesses,
                });
            }
        }
        declaration.syncs.into_iter().for_each(|it| self.sync_value(it, span));
    }

    pub(super) fn queue_library_call(&mut self, on: Value, mut operands: Vec<Operand>, span: Span) {
        self.machine.observed.count(Work::Library, span, self.followed(&operands));
        for operand in &mut operands {
            operand.regions.retain(|(_, it)| {
                self.machine.devices.memory(it.buffer) != Memory::Host || self.machine.heap[it.buffer].ty.is_address()
            });
        }
        self.with_stream(on, &mut |this, stream| {
            this.enqueue(Work::Library, stream, &operands, span);
            Value::Unit
        });
    }
}
