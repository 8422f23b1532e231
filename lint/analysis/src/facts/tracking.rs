//! Whether cudarc's event tracking is off in the contexts that a function is given.

use super::Facts;
use crate::{
    program::{AdtId, FunctionId, Ty},
    source::scan::Mention,
};

pub(super) struct Setup {
    /// The functions that make a context, and whether each turns tracking off.
    makers: Vec<(FunctionId, bool)>,
    /// The types that are built with tracking off.
    untracked: Vec<AdtId>,
}

impl Facts<'_> {
    /// It is off if a parameter holds a type whose constructor turns it off, or if all that makes a context does.
    pub fn is_tracking_off(&self, function: FunctionId) -> bool {
        let (program, setup) = (self.program, self.tracking.get_or_init(|| self.setup()));
        let visible = &program.crates[program.crate_of(program[function].scope)].visible;
        let is_in_sight = |id: FunctionId| {
            visible.contains(&program.crate_of(program[id].scope))
                && (program.is_test(function) || !program.is_test(id))
        };
        let mut makers = setup.makers.iter().filter(|maker| is_in_sight(maker.0)).peekable();
        let is_untracked = |ty: &Ty| matches!(ty, Ty::Adt(adt, _) if setup.untracked.contains(adt));
        if !setup.turns_any_off() {
            return false;
        }
        makers.peek().is_some() && makers.all(|maker| maker.1)
            || program.signature(function).parameters.iter().any(|ty| self.any_part(ty, true, &is_untracked))
    }

    /// Whether a crate's program makes its own context and memory for the host, but never a stream. Tracking is then never
    /// at work, which matters for that memory.
    pub fn makes_no_stream(&self, krate: usize) -> bool {
        let crates = &self.program.crates;
        let has = |mention| self.reach.mentioning(mention).any(|id| self.is_related(krate, id));
        let has_any = |methods: &[&str]| methods.iter().any(|name| has(Mention::method(name)));
        *self.makes_no_stream[krate].get_or_init(|| {
            let mut makers = self.reach.mentioning(Mention::member("CudaContext", "new"));
            makers.any(|id| crates[krate].visible.contains(&self.program.crate_of(self.program[id].scope)))
                && has_any(&["alloc_pinned", "alloc_pinned_with_flags", "alloc_unified"])
                && !has_any(&["new_stream", "new_stream_with_priority", "fork"])
        })
    }

    fn setup(&self) -> Setup {
        let program = self.program;
        let disablers: Vec<_> = self.reach.mentioning(Mention::method("disable_event_tracking")).collect();
        let makers = self.reach.mentioning(Mention::member("CudaContext", "new"));
        let built = disablers.iter().filter(|id| !program[**id].syntax.has_receiver).filter_map(|&id| {
            if let Ty::Adt(adt, _) = program.signature(id).output.innermost() { Some(*adt) } else { None }
        });
        Setup { makers: makers.map(|id| (id, disablers.contains(&id))).collect(), untracked: built.collect() }
    }
}

impl Setup {
    fn turns_any_off(&self) -> bool {
        !self.untracked.is_empty() || self.makers.iter().any(|maker| maker.1)
    }
}
