//! Slices and raw pointers, and the host's accesses through them.

use super::{Builtins, Iter, Receiver};
use crate::{
    flow::{
        dispatch::Call,
        number::moved,
        paths::Paths,
        place::Purpose,
        value::{Form, Region, Value},
    },
    ir::Comparison,
    logic::Operator,
    order::AccessLength,
    program::Ty,
    source::Span,
};

/// Starts of the names of the methods of slices that write them.
const WRITING: [&str; 9] = ["fill", "copy_", "clone_from", "sort", "reverse", "rotate_", "swap", "select_nth", "make_"];

impl Builtins<'_, '_> {
    pub(super) fn size_of_value(&mut self, value: &Value) -> Value {
        let value = self.machine.peeled(value);
        match self.machine.effects().device_region(&value).or_else(|| self.machine.host_region(&value)) {
            Some(region) => self.machine.region_bytes(&region).into(),
            None => self.machine.lost(),
        }
    }

    pub(super) fn slice_method(&mut self, receiver: &Receiver, call: &Call) -> Option<Value> {
        let (place, is_mutable) = (Value::Ref(receiver.cell, true), call.name.contains("mut"));
        match call.name {
            "len" => return Some(self.machine.length(&place)),
            "is_empty" => {
                let length = self.machine.length(&place);
                return Some(self.machine.equal(&length, &Value::int(0)).into());
            }
            "iter" | "iter_mut" | "par_iter" | "par_iter_mut" => {
                return Some(Value::Iter(self.iterator(Value::Ref(receiver.cell, is_mutable), call.span)));
            }
            "into_iter" | "into_par_iter" => {
                let sequence = self.consume(receiver);
                return Some(Value::Iter(self.iterator(sequence, call.span)));
            }
            _ => {}
        }
        let region = Region { is_mutable, ..self.machine.host_region(&receiver.value)? };
        Some(match call.name {
            "as_slice" | "as_mut_slice" | "as_ref" | "as_mut" | "borrow" | "deref" | "deref_mut" => {
                Value::Ref(receiver.cell, is_mutable)
            }
            "as_ptr" | "as_mut_ptr" => Region { form: Form::Pointer, ..region }.into(),
            "split_at" | "split_at_mut" => self.machine.halves(&region, &call.argument(0)),
            "chunks" | "chunks_mut" | "chunks_exact" | "chunks_exact_mut" | "par_chunks" | "par_chunks_mut" => {
                self.chunks(region, &call.argument(0))
            }
            "get" | "get_mut" | "get_unchecked" | "get_unchecked_mut" | "first" | "first_mut" | "last" | "last_mut"
            | "front" | "front_mut" | "back" | "back_mut"
                if call.name.starts_with("get") != call.arguments.is_empty() =>
            {
                self.optional_element(place, call)
            }
            "split_first" | "split_first_mut" => {
                let first = self.optional_element(place, &Call { name: &call.name["split_".len()..], ..*call });
                let (first, rest) = (self.unwrapped(first), self.machine.between(&region, Some(1.into()), None));
                let both = self.machine.pair(first.item, rest.into());
                self.machine.some_on(first.has_item, both)
            }
            "windows" => {
                let (length, size) = (self.machine.length(&place), self.machine.number(&call.argument(0)));
                let count = self.machine.arithmetic(Operator::Sub, &length, &(&size - &1.into()).into());
                Value::Iter(
                    Iter::Chunks(self.counting(Value::int(0), Some(count)).into(), region, [1.into(), size]).into(),
                )
            }
            "to_vec" | "to_owned" | "clone" => self.copy_of(&region, call.span),
            name if super::is_for_wrappers(name)
                || name.starts_with("into_")
                || matches!(name, "try_into" | "get_mut" | "unwrap") =>
            {
                return None;
            }
            "capacity" => self.machine.lost(),
            name => self.plain_slice_method(&region, WRITING.iter().any(|start| name.starts_with(start)), call),
        })
    }

    fn plain_slice_method(&mut self, region: &Region, writes: bool, call: &Call) -> Value {
        call.arguments.iter().for_each(|argument| self.machine.touch(argument, false, call.span));
        self.machine.effects().host_access(region, writes, call.span);
        if writes {
            self.machine.scramble_object(region.buffer, true, 2);
        }
        let arguments: Vec<_> = [region.buffer.into()].into_iter().chain(call.arguments.iter().cloned()).collect();
        self.machine.unknown_result(call.name, &arguments, &Ty::Unknown, true)
    }

    fn copy_of(&mut self, region: &Region, span: Span) -> Value {
        if region.extent == AccessLength::Whole && self.machine.heap[region.buffer].entries.is_some() {
            return self.machine.duplicate(region.buffer.into(), span);
        }
        self.machine.effects().host_access(region, false, span);
        let length = self.machine.region_length(region);
        let copy = self.data(Some(length));
        if self.machine.holds_resources(&region.buffer.into()) {
            self.machine.heap[copy].symbol = self.machine.symbols.fresh(true);
        }
        copy.into()
    }

    fn optional_element(&mut self, place: Value, call: &Call) -> Value {
        let length = self.machine.length(&place);
        let index = match call.name.trim_end_matches("_mut") {
            "first" | "front" => Value::int(0),
            "last" | "back" => self.machine.arithmetic(Operator::Sub, &length, &Value::int(1)),
            _ => call.argument(0),
        };
        let exists = match &index {
            Value::Record(_) => true.into(),
            _ => self.machine.less(&index, &length) & self.machine.compare(Comparison::AtLeast, &index, &Value::int(0)),
        };
        let purpose = if call.name.ends_with("mut") { Purpose::Write } else { Purpose::Read };
        if call.name.contains("unchecked") {
            return self.machine.index(place, index, purpose, call.span);
        }
        let element = self.only_on(exists, |this| this.machine.index(place, index, purpose, call.span));
        self.machine.some_on(exists, element)
    }

    pub(in crate::flow) fn chunks(&mut self, region: Region, size: &Value) -> Value {
        let (length, size) = (self.machine.region_length(&region), self.machine.number(size));
        let count = self.machine.symbols.apply(Operator::Div, &length, &size);
        Value::Iter(
            Iter::Chunks(self.counting(Value::int(0), Some(count.into())).into(), region, [size.clone(), size]).into(),
        )
    }

    pub(super) fn pointer_method(&mut self, region: &Region, call: &Call) -> Option<Value> {
        let step = match call.name {
            "add" | "offset" | "wrapping_add" | "wrapping_offset" => region.element.clone(),
            "sub" | "wrapping_sub" => &region.element * &(-1).into(),
            "byte_add" | "byte_offset" | "wrapping_byte_add" => 1.into(),
            "cast" | "cast_mut" | "cast_const" | "as_ptr" => {
                let is_mutable = call.name.strip_prefix("cast_").map(|to| to == "mut");
                return Some(
                    self.machine.retyped(region, is_mutable, call.types.first().unwrap_or(&Ty::Unknown)).into(),
                );
            }
            "addr" | "expose_provenance" => return Some(Region { form: Form::Address, ..region.clone() }.into()),
            "is_null" if self.machine.devices.size(region.buffer).is_some() => return Some(Value::Bool(false.into())),
            "is_null" => {
                return Some(
                    self.machine.symbols.case(self.machine.heap[region.buffer].symbol, "null", usize::MAX).into(),
                );
            }
            "read" | "read_volatile" | "read_unaligned" | "as_ref" => {
                let place = self.machine.region_element(region, &0.into(), Purpose::Read, call.span);
                return Some(if call.name == "as_ref" { place } else { self.machine.read(place) });
            }
            "write" | "write_volatile" | "write_unaligned" => {
                // This is how the host talks to a kernel that is meant to be running.
                if call.name == "write_volatile" && self.machine.devices.is_buffer(region.buffer) {
                    let slice = Region { form: Form::View, ..region.clone() };
                    self.machine.effects().hand_over(&[slice.into()], call.span, crate::observed::Loss::Signal);
                }
                let place = self.machine.region_element(region, &0.into(), Purpose::Write, call.span);
                self.machine.write(place, call.argument(0));
                return Some(Value::Unit);
            }
            "copy_from" | "copy_from_nonoverlapping" | "copy_to" | "copy_to_nonoverlapping" | "write_bytes" => {
                self.touch_elements(
                    &region.clone().into(),
                    &call.argument(1),
                    !call.name.starts_with("copy_to"),
                    call.span,
                );
                self.touch_elements(&call.argument(0), &call.argument(1), call.name.starts_with("copy_to"), call.span);
                return Some(Value::Unit);
            }
            _ => return None,
        };
        Some(
            self.split(call.argument(0), &mut |this, count| {
                moved(region, &(&this.machine.number(&count) * &step)).into()
            }),
        )
    }

    /// `count` elements from a pointer on, as a slice.
    pub(super) fn slice_from(&mut self, pointer: &Value, count: &Value) -> Value {
        self.each_target(pointer.clone(), &mut |this, _, pointer| {
            let Value::Memory(region) = pointer else { return this.machine.lost() };
            let extent = AccessLength::Bytes(&this.machine.number(count) * &region.element);
            Region { form: Form::Slice, extent, is_open_ended: false, ..Region::clone(&region) }.into()
        })
    }

    pub(super) fn touch_elements(&mut self, pointer: &Value, count: &Value, writes: bool, span: Span) {
        let slice = self.slice_from(pointer, count);
        self.machine.touch(&slice, writes, span);
    }
}
