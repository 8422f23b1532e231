//! Whether cudarc's event tracking is off in the contexts that a function is given.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Facts;
use crate::{
    api::{self, Effect, Memory},
    program::{AdtId, FunctionId, Ty},
    source::scan::Mention,
};

const ALLOCATES_FOR_HOST: &[Effect] = &[Effect::Allocate(Memory::Pinned), Effect::Allocate(Memory::Unified)];
const MAKES_STREAM: &[Effect] = &[Effect::NewStream, Effect::Fork];

pub(super) struct Setup {
    /// By crate, the functions that make a context, and whether each turns tracking off.
    makers: FxHashMap<usize, Vec<(FunctionId, bool)>>,
    /// The types that are built with tracking off.
    untracked: FxHashSet<AdtId>,
    /// The crates that allocate pinned or unified memory through cudarc, and those that create a stream there.
    with_host_memory: FxHashSet<usize>,
    with_streams: FxHashSet<usize>,
}

impl Facts<'_> {
    /// It is off if a parameter holds a type whose constructor turns it off, or if all that makes a context does.
    pub fn is_tracking_off(&self, function: FunctionId) -> bool {
        let (program, setup) = (self.program, self.setup());
        let makers = self.makers_seen_by(program.crate_of(program[function].scope));
        let mut makers = makers.filter(|maker| program.is_test(function) || !program.is_test(maker.0)).peekable();
        let is_untracked = |ty: &Ty| matches!(ty, Ty::Adt(adt, _) if setup.untracked.contains(adt));
        makers.peek().is_some() && makers.all(|maker| maker.1)
            || !setup.untracked.is_empty()
                && program.signature(function).parameters.iter().any(|ty| self.any_part(ty, true, &is_untracked))
    }

    /// Whether a crate's program makes its own context and memory for the host, but never a stream. Tracking is then never
    /// at work, which matters for that memory.
    pub fn makes_no_stream(&self, krate: usize) -> bool {
        let is_in = |crates: &FxHashSet<usize>| crates.iter().any(|&other| self.program.are_linked(krate, other));
        let Setup { with_host_memory, with_streams, .. } = self.setup();
        self.makers_seen_by(krate).next().is_some() && !is_in(with_streams) && is_in(with_host_memory)
    }

    fn makers_seen_by(&self, krate: usize) -> impl Iterator<Item = &(FunctionId, bool)> {
        self.program.crates[krate].visible.iter().filter_map(|other| self.setup().makers.get(other)).flatten()
    }

    fn setup(&self) -> &Setup {
        let (program, crate_of) = (self.program, |id: FunctionId| self.program.crate_of(self.program[id].scope));
        let callers =
            |effects| api::methods_with(effects).flat_map(|name| self.reach.mentioning(Mention::method(name)));
        self.tracking.get_or_init(|| {
            let (disablers, mut makers) =
                (Vec::from_iter(callers(&[Effect::SetTracking(false)])), FxHashMap::<_, Vec<_>>::default());
            for id in self.reach.mentioning(Mention::member("CudaContext", "new")) {
                makers.entry(crate_of(id)).or_default().push((id, disablers.contains(&id)));
            }
            let built = disablers.iter().filter(|id| !program[**id].syntax.has_receiver).filter_map(|&id| {
                if let Ty::Adt(adt, _) = program.signature(id).output.innermost() { Some(*adt) } else { None }
            });
            let [with_host_memory, with_streams] =
                [ALLOCATES_FOR_HOST, MAKES_STREAM].map(|effects| callers(effects).map(crate_of).collect());
            Setup { makers, untracked: built.collect(), with_host_memory, with_streams }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_rows_name_the_methods_of_every_release() {
        let names = |effects| Vec::from_iter(BTreeSet::from_iter(api::methods_with(effects)));
        assert_eq!(names(MAKES_STREAM), ["fork", "fork_default_stream", "new_stream", "new_stream_with_priority"]);
        assert_eq!(names(ALLOCATES_FOR_HOST), ["alloc_pinned", "alloc_pinned_with_flags", "alloc_unified"]);
    }
}
