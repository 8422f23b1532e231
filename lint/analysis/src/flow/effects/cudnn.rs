//! The operations of cudarc's safe cuDNN types: structs of descriptors, with a method that launches them.

use super::{Effects, operand::Operand};
use crate::{
    api::{self, Work},
    flow::{
        dispatch::Call,
        value::{Form, Value},
    },
    program::Ty,
};

impl Effects<'_, '_> {
    /// `None` if the receiver is no such operation. It writes the slices that it is given as `&mut`, and reads the others.
    pub(in crate::flow) fn cudnn_method(&mut self, receiver: &Value, call: &Call) -> Option<Value> {
        let Value::Record(operation) = receiver else { return None };
        let is_operation = operation.shape.adt.is_none() && api::is_cudnn_operation(&operation.shape.name);
        let descriptor = operation.fields.first().filter(|_| is_operation)?.1;
        if call.name == "launch" {
            self.note_activity();
            let operands: Vec<_> = call.arguments.iter().filter_map(|it| self.slice_operand(it)).collect();
            self.machine.observed.count(Work::Library, call.span, self.followed(&operands));
            self.with_stream(Value::Ref(descriptor, false), &mut |this, stream| {
                this.enqueue(Work::Library, stream, &operands, call.span);
                Value::Unit
            });
        }
        let result = self.machine.fresh(&Ty::Unknown);
        Some(self.machine.ok(result))
    }

    fn slice_operand(&mut self, argument: &Value) -> Option<Operand> {
        let mut regions = self.regions(argument);
        regions.retain(|(_, region)| matches!(region.form, Form::Owner | Form::View));
        // Only a workspace comes as an `Option`.
        let is_workspace = argument.alternatives().any(|it| matches!(it.1, Value::Record(_)));
        let writes = is_workspace || self.is_mutable_reference(argument);
        (!regions.is_empty()).then(|| Operand::new(argument.clone(), regions, writes))
    }
}
