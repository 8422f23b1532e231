//! Notices a kernel that adds into a buffer which nothing has written.
//!
//! A kernel may be given a placeholder that it leaves alone, so this only counts once the result is copied or sent.

use std::rc::Rc;

use inflight_kernels::PointerUse;

use super::Effects;
use crate::{
    api::Work,
    flow::ObjectId,
    observed::UnwrittenRead,
    order::{Operation, SymbolicAccess, TracedSpan},
    syntax::Name,
};

/// A device buffer that has at most been updated since its allocation, on any path.
pub(super) struct Unwritten {
    buffer: ObjectId,
    allocated: Rc<TracedSpan>,
    /// The first launch that has updated it, and its kernel.
    updated: Option<(Rc<TracedSpan>, Name)>,
}

impl Unwritten {
    pub fn new(buffer: ObjectId, allocated: Rc<TracedSpan>) -> Self {
        Self { buffer, allocated, updated: None }
    }
}

impl Effects<'_, '_> {
    pub(super) fn note_contents(&mut self, operation: &Operation) {
        let devices = &self.machine.devices;
        if devices.unwritten.is_empty() || operation.work == Work::Allocation {
            return;
        }
        let may_be_any = |access: &SymbolicAccess| access.writes && devices.size(access.buffer).is_none();
        let is_blind = operation.accesses.is_empty() || operation.accesses.iter().any(may_be_any);
        for mut it in std::mem::take(&mut self.machine.devices.unwritten) {
            let own: Vec<_> = operation.accesses.iter().filter(|access| access.buffer == it.buffer).collect();
            let is_carried_off = matches!(operation.work, Work::Copy | Work::Mpi) && own.iter().any(|it| !it.writes);
            let kernels: Option<Vec<_>> = own.iter().map(|access| self.updating_kernel(access)).collect();
            match kernels.filter(|_| !is_blind) {
                Some(kernels) => {
                    it.updated = it.updated.or_else(|| Some((operation.site.clone(), kernels.into_iter().next()?)));
                    self.machine.devices.unwritten.push(it);
                }
                None if is_carried_off => self.report_unwritten(it),
                None => {}
            }
        }
    }

    fn updating_kernel(&self, access: &SymbolicAccess) -> Option<Name> {
        let kernel = access.kernel.as_ref()?;
        let (module, name) = kernel.launch.module.as_ref().zip(kernel.launch.name.as_ref())?;
        let parameters = self.machine.world.kernels.parameters(module, name)?;
        (parameters.get(kernel.parameter?) == Some(&PointerUse::Update)).then(|| name.clone())
    }

    fn report_unwritten(&mut self, it: Unwritten) {
        let Some((launch, kernel)) = it.updated else { return };
        let allocated = it.allocated.chain();
        let buffer = self.namer().buffer_name(it.buffer, &allocated);
        self.machine.observed.unwritten.push(UnwrittenRead { launch: launch.chain(), allocated, kernel, buffer });
    }
}
