//! Turns the faults that a simulated driver has seen inside device work into findings.

use std::sync::Arc;

use inflight_effects::{Action, find};
use inflight_order::{Access, Mode, Span, stand_in_site};
use inflight_protocol::{
    Rule,
    log::{self, Buffer, KernelPlace},
    observer::{Bytes, FaultKind, KernelAccess, KernelFault},
};

use super::{Kernel, observer::text};
use crate::{
    report,
    state::{Op, State},
};

impl State {
    /// # Safety
    /// The faults' pointers are valid.
    pub(super) unsafe fn kernel_faults(&mut self, op: &Arc<Op>, kernel: &Kernel, faults: &[KernelFault]) {
        let first_stray = faults.iter().position(|fault| fault.kind == FaultKind::OutOfBounds);
        for (index, fault) in faults.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { self.kernel_fault(op, kernel, fault, Some(index) == first_stray) };
        }
    }

    /// # Safety
    /// The fault's pointers are valid.
    unsafe fn kernel_fault(&mut self, op: &Arc<Op>, kernel: &Kernel, fault: &KernelFault, is_first_stray: bool) {
        let KernelFault { kind, bytes, size, access, other, .. } = fault;
        // SAFETY: the caller's promise.
        let memory = unsafe { text(fault.memory) };
        let (rule, is_race) = match kind {
            FaultKind::SharedRace => (Rule::SharedMemoryRace, true),
            FaultKind::GlobalRace => (Rule::GlobalMemoryRace, true),
            FaultKind::OutOfBounds => (Rule::OutOfBounds, false),
            FaultKind::Unwritten => (Rule::UninitializedRead, false),
        };
        let buffer = match &*memory {
            "global" => self.buffer_with(*bytes),
            "local" | "param" => Buffer::default(),
            symbol => {
                let name = Some(variable_name(symbol)).filter(|name| !name.is_empty() && name != "shared");
                Buffer { name, kind: "shared".into(), allocated: None, size: *size, start: bytes.start, end: bytes.end }
            }
        };
        let mut lines = [access, other].map(|at| if at.line > 0 { at.line } else { at.ptx_line });
        lines.sort_unstable();
        let site = match kind {
            // That is one finding with the same launch's reach past an allocation's end.
            _ if is_first_stray => u64::MAX,
            FaultKind::OutOfBounds => stand_in_site((rule, &memory, access.ptx_line)),
            FaultKind::Unwritten => stand_in_site((rule, buffer.allocated)),
            _ => stand_in_site((rule, kernel.name, lines)),
        };
        let mode = if access.write { Mode::Write } else { Mode::Read };
        self.order.report(rule, (op.site, site), op, Access::new(mode, span(*bytes)));
        self.collect_findings(|finding| {
            let Some(race) = finding.race() else { return };
            let side = |at: &KernelAccess| log::LoggedAccess {
                mode: if at.write { log::AccessKind::Write } else { log::AccessKind::Read },
                kernel_place: Some(KernelPlace {
                    // SAFETY: the caller's promise.
                    file: unsafe { text(at.file) },
                    line: at.line,
                    column: at.column,
                    source: kernel.source(),
                    thread: at.thread,
                    block: (access.block != other.block).then_some(at.block),
                }),
                ..race.access.clone()
            };
            (race.other, race.access) = (is_race.then(|| side(other)), side(access));
            // The core has found the allocation that a stray address is near.
            if race.buffer.allocated.is_none() {
                race.buffer = buffer.clone();
            }
        });
    }

    /// The driver does not say whose work it is running, so that is taken to be the last library call on these bytes.
    pub(super) fn library_read_unwritten(&mut self, bytes: Bytes) {
        let mut calls = Vec::new();
        self.order.on_streams(span(bytes), |op, _| calls.push(op.clone()));
        calls.retain(|op| find(op.data.origin.what).is_some_and(|row| row.action == Action::Compute));
        let Some(op) = calls.into_iter().max_by_key(|op| op.number) else { return };
        let buffer = self.buffer_with(bytes);
        let site = stand_in_site((Rule::UninitializedRead, buffer.allocated));
        self.order.report(Rule::UninitializedRead, (op.site, site), &op, Access::new(Mode::Read, span(bytes)));
        self.collect_findings(|finding| finding.race().into_iter().for_each(|race| race.buffer = buffer.clone()));
    }

    fn buffer_with(&self, bytes: Bytes) -> Buffer {
        self.order.block(bytes.start).map_or_else(Buffer::default, |block| {
            let [start, end] = [bytes.start, bytes.end].map(|address| address - block.range.start);
            Buffer { start, end, ..report::buffer(block) }
        })
    }
}

fn span(bytes: Bytes) -> Span {
    Span::new(bytes.start, bytes.end.saturating_sub(bytes.start))
}

/// `tile` for `kernel(float*)::tile`.
fn variable_name(symbol: &str) -> String {
    addr2line::demangle_auto(symbol.into(), None).rsplit("::").next().unwrap_or_default().to_owned()
}
