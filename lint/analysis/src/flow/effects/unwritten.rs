//! Notices a kernel that adds into a buffer which nothing has written, and counts the other work that may read one.
//!
//! A kernel may be given a placeholder that it leaves alone, so it is only at fault once the result is copied or sent.

use std::rc::Rc;

use inflight_kernels::PointerUse;
use rustc_hash::FxHashMap;

use super::Effects;
use crate::{
    api::Work,
    flow::ObjectId,
    observed::{Bound, UnwrittenRead},
    order::{Operation, SymbolicAccess, TracedSpan},
    syntax::Name,
};

/// The device buffers that have at most been updated since their allocation, as far as the lint has seen.
#[derive(Default)]
pub(in crate::flow) struct Unwritten {
    buffers: FxHashMap<ObjectId, Option<Certain>>,
    /// How often any buffer may have been written out of sight.
    unseen_writes: u32,
}

/// A buffer that nothing else can have written either, as long as `unseen_writes` stays the same.
struct Certain {
    unseen_writes: u32,
    allocated: Rc<TracedSpan>,
    /// The first launch that has updated it, and its kernel.
    updated: Option<(Rc<TracedSpan>, Name)>,
}

impl Unwritten {
    /// `allocated` is given for a slice that is made here, whose address nothing else has.
    pub fn add(&mut self, buffer: ObjectId, allocated: Option<Rc<TracedSpan>>) {
        let unseen_writes = self.unseen_writes;
        self.buffers.insert(buffer, allocated.map(|allocated| Certain { unseen_writes, allocated, updated: None }));
    }

    pub fn contains(&self, buffer: ObjectId) -> bool {
        self.buffers.contains_key(&buffer)
    }

    /// Any buffer may have been written out of sight.
    pub fn doubt(&mut self) {
        self.unseen_writes += 1;
    }

    fn certain(&mut self, buffer: ObjectId) -> Option<&mut Certain> {
        self.buffers.get_mut(&buffer)?.as_mut().filter(|it| it.unseen_writes == self.unseen_writes)
    }
}

impl Effects<'_, '_> {
    pub(super) fn note_contents(&mut self, operation: &Operation) {
        let devices = &self.machine.devices;
        if devices.unwritten.buffers.is_empty() || operation.work == Work::Allocation {
            return;
        }
        let may_be_any = |access: &SymbolicAccess| access.writes && devices.size(access.buffer).is_none();
        let is_blind = operation.accesses.is_empty() || operation.accesses.iter().any(may_be_any);
        let own: Vec<_> = operation.accesses.iter().filter(|it| devices.unwritten.contains(it.buffer)).collect();
        own.into_iter().for_each(|access| self.note_unwritten_use(operation, access));
        if is_blind {
            self.machine.devices.unwritten.doubt();
        }
    }

    fn note_unwritten_use(&mut self, operation: &Operation, access: &SymbolicAccess) {
        let kernel = self.use_by_kernel(access);
        let computes = matches!(operation.work, Work::Kernel | Work::Library | Work::Graph);
        if computes && !matches!(kernel, Some((_, PointerUse::None | PointerUse::Write))) {
            self.machine.observed.bounds.insert((Bound::UnwrittenRead, operation.site.span));
        }
        let unwritten = &mut self.machine.devices.unwritten;
        match kernel {
            Some((name, PointerUse::Update)) => {
                if let Some(it) = unwritten.certain(access.buffer) {
                    it.updated.get_or_insert((operation.site.clone(), name));
                }
            }
            _ if access.writes => _ = unwritten.buffers.remove(&access.buffer),
            _ => {
                if matches!(operation.work, Work::Copy | Work::Mpi) {
                    self.report_unwritten(access.buffer);
                }
                // What is taken for a read may write.
                self.machine.devices.unwritten.buffers.entry(access.buffer).and_modify(|it| *it = None);
            }
        }
    }

    /// The kernel that makes an access, and what its source does with the buffer.
    fn use_by_kernel(&self, access: &SymbolicAccess) -> Option<(Name, PointerUse)> {
        let kernel = access.kernel.as_ref()?;
        let (module, name) = kernel.launch.module.as_ref().zip(kernel.launch.name.as_ref())?;
        let parameters = self.machine.world.kernels.parameters(module, name)?;
        Some((*name, *parameters.get(kernel.parameter?)?))
    }

    fn report_unwritten(&mut self, buffer: ObjectId) {
        let Some(it) = self.machine.devices.unwritten.certain(buffer) else { return };
        let Some((launch, kernel)) = it.updated.take() else { return };
        let allocated = it.allocated.chain();
        let buffer = self.namer().buffer_name(buffer, &allocated);
        self.machine.observed.unwritten.push(UnwrittenRead { launch: launch.chain(), allocated, kernel, buffer });
    }
}
