//! Plain numbers whose addresses go to MPI's C functions. Their variables and temporaries are then buffers.

use super::Effects;
use crate::{
    api::Memory,
    flow::{
        CellId,
        value::{Form, Region, Value},
    },
    program::Ty,
    source::Span,
};

impl Effects<'_, '_> {
    /// The memory of the number that a pointer leads to, if it leads to one.
    pub(super) fn scalar_region(&mut self, pointer: &Value) -> Option<Region> {
        let Value::Ref(cell, _) = self.machine.narrowed(pointer) else { return None };
        let is_number = |(_, value): (_, &Value)| matches!(self.machine.type_of(value), Ty::Number(_));
        let held = self.machine.get(cell);
        if matches!(held, Value::Memory(_)) || !held.alternatives().all(is_number) {
            return None;
        }
        let buffer =
            self.machine.devices.scalars.get(&cell).copied().unwrap_or_else(|| self.machine.new_object(Ty::Unknown));
        self.machine.devices.scalars.insert(cell, buffer);
        self.buffer(buffer, Memory::Host);
        Some(Region { form: Form::Pointer, ..self.machine.whole(buffer) })
    }

    /// The host uses a cell. The end of its life counts as a write, as something else then takes its place.
    pub(in crate::flow) fn touch_scalar(&mut self, cell: CellId, writes: bool, span: Span) {
        if let Some(&buffer) = self.machine.devices.scalars.get(&cell) {
            self.host_access(&self.machine.whole(buffer), writes, span);
        }
    }
}
