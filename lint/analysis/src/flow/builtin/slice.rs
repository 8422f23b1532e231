//! Slices and raw pointers, and the host's accesses through them.

use super::{Iter, Receiver};
use crate::{
    flow::{
        Machine, ObjectId,
        dispatch::Call,
        number::moved,
        place::Purpose,
        value::{Form, Region, Value},
    },
    ir::Comparison,
    logic::{Operator, Poly, Symbols},
    order::Extent,
    program::Ty,
    source::Span,
};

/// Starts of the names of the methods of slices that write them.
const WRITING: [&str; 9] = ["fill", "copy_", "clone_from", "sort", "reverse", "rotate_", "swap", "select_nth", "make_"];

pub(in crate::flow) fn size_of(ty: &Ty) -> Poly {
    ty.size().map_or(Symbols::ELEMENT.into(), Poly::from)
}

impl Machine<'_> {
    /// All of an object's memory, as a plain slice.
    pub(in crate::flow) fn whole(&self, object: ObjectId) -> Region {
        Region {
            buffer: object,
            start: 0.into(),
            extent: if matches!(self.heap[object].ty, Ty::Pointer(..)) { Extent::Open } else { Extent::Whole },
            element: size_of(&self.heap[object].ty.inner()),
            form: Form::Slice,
            is_mutable: true,
            owner: None,
            is_open_ended: false,
        }
    }

    /// The memory of a vector or a slice.
    pub(in crate::flow) fn host_region(&self, value: &Value) -> Option<Region> {
        match value {
            Value::Memory(region) if region.form == Form::Slice => Some(Region::clone(region)),
            Value::Object(object) if matches!(self.heap[*object].ty, Ty::Sequence(_) | Ty::Map(_) | Ty::Unknown) => {
                Some(self.whole(*object))
            }
            _ => None,
        }
    }

    /// The host reads or writes all of a slice.
    pub(in crate::flow) fn touch(&mut self, value: &Value, writes: bool, span: Span) {
        if !self.devices.has_host_buffers {
            return;
        }
        self.test(value, &mut |this, value| {
            this.host_region(&value).iter().for_each(|region| this.host_access(region, writes, span));
            false.into()
        });
    }

    /// The number of elements in a region.
    pub(in crate::flow) fn region_length(&mut self, region: &Region) -> Poly {
        let bytes = self.region_bytes(region);
        self.symbols.apply(Operator::Div, &bytes, &region.element)
    }

    pub(in crate::flow) fn region_bytes(&mut self, region: &Region) -> Poly {
        match &region.extent {
            Extent::Bytes(bytes) => bytes.clone(),
            Extent::Whole => self.devices.size(region.buffer).unwrap_or_else(|| {
                let length = self.list_length(region.buffer);
                &self.number(&length) * &region.element
            }),
            Extent::Open => self.symbols.fresh(true).into(),
        }
    }

    pub(in crate::flow) fn length(&mut self, value: &Value) -> Value {
        self.each_target(value.clone(), &mut |this, _, value| match value {
            Value::Memory(region) if region.extent != Extent::Whole || this.devices.size(region.buffer).is_some() => {
                this.region_length(&region).into()
            }
            Value::Memory(region) => this.list_length(region.buffer),
            Value::Object(object) => this.list_length(object),
            _ => this.lost(),
        })
    }

    pub(super) fn size_of_value(&mut self, value: &Value) -> Value {
        let value = self.peeled(value);
        match self.device_region(&value).or_else(|| self.host_region(&value)) {
            Some(region) => self.region_bytes(&region).into(),
            None => self.lost(),
        }
    }

    /// The part of a region that a range of elements names.
    pub(in crate::flow) fn subregion(&mut self, region: &Region, range: &Value) -> Region {
        let mut bound = |name| match self.peeled(range) {
            Value::Record(range) => range.field(name).map(|bound| self.number(&Value::Ref(bound, false))),
            Value::Unit => None,
            Value::Object(range) => Some(self.derived(self.heap[range].symbol, name).into()),
            _ => Some(self.symbols.fresh(true).into()),
        };
        let (start, end) = (bound("start"), bound("end"));
        self.between(region, start, end)
    }

    pub(in crate::flow) fn between(&mut self, region: &Region, start: Option<Poly>, end: Option<Poly>) -> Region {
        if start.is_none() && end.is_none() {
            return region.clone();
        }
        let (skipped, is_open_ended) = (&start.unwrap_or_default() * &region.element, end.is_none());
        let end = end.map_or_else(|| self.region_bytes(region), |end| &end * &region.element);
        Region {
            start: &region.start + &skipped,
            extent: Extent::Bytes(&end - &skipped),
            is_open_ended,
            ..region.clone()
        }
    }

    pub(in crate::flow) fn halves(&mut self, region: &Region, middle: &Value) -> Value {
        let middle = self.number(middle);
        let first = self.between(region, None, Some(middle.clone()));
        let second = Region { is_open_ended: false, ..self.between(region, Some(middle), None) };
        self.pair(first.into(), second.into())
    }

    /// A region as a pointer to `pointee`.
    pub(in crate::flow) fn retyped(&mut self, region: &Region, is_mutable: Option<bool>, pointee: &Ty) -> Region {
        if pointee.size().is_some_and(|size| size > 1) {
            self.learn_element(region, pointee);
        }
        let is_known = region.element.as_constant().is_some() || pointee.size() == Some(1);
        let element = pointee.size().filter(|_| is_known).map_or(region.element.clone(), Poly::from);
        let is_mutable = is_mutable.unwrap_or(region.is_mutable);
        Region { form: Form::Pointer, element, is_mutable, ..region.clone() }
    }

    pub(super) fn slice_method(&mut self, receiver: &Receiver, call: &Call) -> Option<Value> {
        let (place, is_mutable) = (Value::Ref(receiver.cell, true), call.name.contains("mut"));
        match call.name {
            "len" => return Some(self.length(&place)),
            "is_empty" => {
                let length = self.length(&place);
                return Some(self.equal(&length, &Value::int(0)).into());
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
        let region = Region { is_mutable, ..self.host_region(&receiver.value)? };
        Some(match call.name {
            "as_slice" | "as_mut_slice" | "as_ref" | "as_mut" | "borrow" | "deref" | "deref_mut" => {
                Value::Ref(receiver.cell, is_mutable)
            }
            "as_ptr" | "as_mut_ptr" => Region { form: Form::Pointer, ..region }.into(),
            "split_at" | "split_at_mut" => self.halves(&region, &call.argument(0)),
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
                let (first, rest) = (self.unwrapped(first), self.between(&region, Some(1.into()), None));
                let both = self.pair(first.item, rest.into());
                self.some_on(first.has_item, both)
            }
            "windows" => {
                let (length, size) = (self.length(&place), self.number(&call.argument(0)));
                let count = self.arithmetic(Operator::Sub, &length, &(&size - &1.into()).into());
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
            "capacity" => self.lost(),
            name => self.plain_slice_method(&region, WRITING.iter().any(|start| name.starts_with(start)), call),
        })
    }

    fn plain_slice_method(&mut self, region: &Region, writes: bool, call: &Call) -> Value {
        call.arguments.iter().for_each(|argument| self.touch(argument, false, call.span));
        self.host_access(region, writes, call.span);
        if writes {
            self.scramble_object(region.buffer, true, 2);
        }
        let arguments: Vec<_> = [region.buffer.into()].into_iter().chain(call.arguments.iter().cloned()).collect();
        self.unknown_result(call.name, &arguments, &Ty::Unknown, true)
    }

    fn copy_of(&mut self, region: &Region, span: Span) -> Value {
        if region.extent == Extent::Whole && self.heap[region.buffer].entries.is_some() {
            return self.duplicate(region.buffer.into(), span);
        }
        self.host_access(region, false, span);
        let length = self.region_length(region);
        let copy = self.data(Some(length));
        if self.holds_resources(&region.buffer.into()) {
            self.heap[copy].symbol = self.symbols.fresh(true);
        }
        copy.into()
    }

    fn optional_element(&mut self, place: Value, call: &Call) -> Value {
        let length = self.length(&place);
        let index = match call.name.trim_end_matches("_mut") {
            "first" | "front" => Value::int(0),
            "last" | "back" => self.arithmetic(Operator::Sub, &length, &Value::int(1)),
            _ => call.argument(0),
        };
        let exists = match &index {
            Value::Record(_) => true.into(),
            _ => self.less(&index, &length) & self.compare(Comparison::AtLeast, &index, &Value::int(0)),
        };
        let purpose = if call.name.ends_with("mut") { Purpose::Write } else { Purpose::Read };
        if call.name.contains("unchecked") {
            return self.index(place, index, purpose, call.span);
        }
        let element = self.only_on(exists, |this| this.index(place, index, purpose, call.span));
        self.some_on(exists, element)
    }

    pub(in crate::flow) fn chunks(&mut self, region: Region, size: &Value) -> Value {
        let (length, size) = (self.region_length(&region), self.number(size));
        let count = self.symbols.apply(Operator::Div, &length, &size);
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
                return Some(self.retyped(region, is_mutable, call.types.first().unwrap_or(&Ty::Unknown)).into());
            }
            "addr" | "expose_provenance" => return Some(Region { form: Form::Address, ..region.clone() }.into()),
            "is_null" if self.devices.size(region.buffer).is_some() => return Some(Value::Bool(false.into())),
            "is_null" => return Some(self.symbols.case(self.heap[region.buffer].symbol, "null", usize::MAX).into()),
            "read" | "read_volatile" | "read_unaligned" | "as_ref" => {
                let place = self.region_element(region, &0.into(), Purpose::Read, call.span);
                return Some(if call.name == "as_ref" { place } else { self.read(place) });
            }
            "write" | "write_volatile" | "write_unaligned" => {
                // This is how the host talks to a kernel that is meant to be running.
                if call.name == "write_volatile" && self.devices.is_buffer(region.buffer) {
                    let slice = Region { form: Form::View, ..region.clone() };
                    self.hand_over(&[slice.into()], call.span, crate::observed::Loss::Signal);
                }
                let place = self.region_element(region, &0.into(), Purpose::Write, call.span);
                self.write(place, call.argument(0));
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
        Some(self.split(call.argument(0), &mut |this, count| moved(region, &(&this.number(&count) * &step)).into()))
    }

    /// `count` elements from a pointer on, as a slice.
    pub(super) fn slice_from(&mut self, pointer: &Value, count: &Value) -> Value {
        self.each_target(pointer.clone(), &mut |this, _, pointer| {
            let Value::Memory(region) = pointer else { return this.lost() };
            let extent = Extent::Bytes(&this.number(count) * &region.element);
            Region { form: Form::Slice, extent, is_open_ended: false, ..Region::clone(&region) }.into()
        })
    }

    pub(super) fn touch_elements(&mut self, pointer: &Value, count: &Value, writes: bool, span: Span) {
        let slice = self.slice_from(pointer, count);
        self.touch(&slice, writes, span);
    }
}
