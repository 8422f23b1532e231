//! Parts of buffers: their lengths, and how they are cut and cast.

use super::{
    Machine, ObjectId,
    paths::Paths,
    value::{Form, Region, Value},
};
use crate::{
    logic::{Operator, Poly, Symbols},
    order::AccessLength,
    program::Ty,
    source::Span,
};

pub(super) fn size_of(ty: &Ty) -> Poly {
    ty.size().map_or_else(|| Symbols::ELEMENT.into(), Poly::from)
}

impl Machine<'_> {
    /// All of an object's memory, as a plain slice.
    pub(super) fn whole(&self, object: ObjectId) -> Region {
        Region {
            buffer: object,
            start: 0.into(),
            extent: if matches!(self.heap[object].ty, Ty::Pointer(..) | Ty::Number(_)) {
                AccessLength::Open
            } else {
                AccessLength::Whole
            },
            element: size_of(&self.heap[object].ty.inner()),
            form: Form::Slice,
            is_mutable: true,
            owner: None,
            is_open_ended: false,
        }
    }

    /// The memory of a vector or a slice.
    pub(super) fn host_region(&self, value: &Value) -> Option<Region> {
        match value {
            Value::Memory(region) if region.form == Form::Slice => Some(Region::clone(region)),
            Value::Object(object) if matches!(self.heap[*object].ty, Ty::Sequence(_) | Ty::Map(_) | Ty::Unknown) => {
                Some(self.whole(*object))
            }
            _ => None,
        }
    }

    /// The host reads or writes all of a slice.
    pub(super) fn touch(&mut self, value: &Value, writes: bool, span: Span) {
        if !self.devices.has_host_buffers && self.world.facts.raw_host_memory(self.krate).is_empty() {
            return;
        }
        self.test(value, &mut |this, value| {
            this.host_region(&value).iter().for_each(|region| this.effects().host_access(region, writes, span));
            false.into()
        });
    }

    /// The number of elements in a region.
    pub(super) fn region_length(&mut self, region: &Region) -> Poly {
        let bytes = self.region_bytes(region);
        self.symbols.apply(Operator::Div, &bytes, &region.element)
    }

    pub(super) fn region_bytes(&mut self, region: &Region) -> Poly {
        match &region.extent {
            AccessLength::Bytes(bytes) => bytes.clone(),
            AccessLength::Whole => self.devices.size(region.buffer).unwrap_or_else(|| {
                let length = self.builtins().list_length(region.buffer);
                &self.number(&length) * &region.element
            }),
            AccessLength::Open => self.symbols.fresh(true).into(),
        }
    }

    pub(super) fn length(&mut self, value: &Value) -> Value {
        self.each_target(value.clone(), &mut |this, _, value| match value {
            Value::Memory(region)
                if region.extent != AccessLength::Whole || this.devices.size(region.buffer).is_some() =>
            {
                this.region_length(&region).into()
            }
            Value::Memory(region) => this.builtins().list_length(region.buffer),
            Value::Object(object) => this.builtins().list_length(object),
            _ => this.lost(),
        })
    }

    /// The part of a region that a range of elements names.
    pub(super) fn subregion(&mut self, region: &Region, range: &Value) -> Region {
        let mut bound = |name| match self.peeled(range) {
            Value::Record(range) => range.field(name).map(|bound| self.number(&Value::Ref(bound, false))),
            Value::Unit => None,
            Value::Object(range) => {
                let bound = self.part(range, name.into(), &Ty::Number(8));
                Some(self.number(&Value::Ref(bound, false)))
            }
            _ => Some(self.symbols.fresh(true).into()),
        };
        let (start, end) = (bound("start"), bound("end"));
        self.between(region, start, end)
    }

    pub(super) fn between(&mut self, region: &Region, start: Option<Poly>, end: Option<Poly>) -> Region {
        if start.is_none() && end.is_none() {
            return region.clone();
        }
        let (skipped, is_open_ended) = (&start.unwrap_or_default() * &region.element, end.is_none());
        let end = end.map_or_else(|| self.region_bytes(region), |end| &end * &region.element);
        Region {
            start: &region.start + &skipped,
            extent: AccessLength::Bytes(&end - &skipped),
            is_open_ended,
            ..region.clone()
        }
    }

    pub(super) fn halves(&mut self, region: &Region, middle: &Value) -> Value {
        let middle = self.number(middle);
        let first = self.between(region, None, Some(middle.clone()));
        let second = Region { is_open_ended: false, ..self.between(region, Some(middle), None) };
        self.pair(first.into(), second.into())
    }

    /// A region as a pointer to `pointee`.
    pub(super) fn retyped(&mut self, region: &Region, is_mutable: Option<bool>, pointee: &Ty) -> Region {
        if pointee.size().is_some_and(|size| size > 1) {
            self.effects().learn_element(region, pointee);
        }
        let is_known = region.element.as_constant().is_some() || pointee.size() == Some(1);
        let element = pointee.size().filter(|_| is_known).map_or(region.element.clone(), Poly::from);
        let is_mutable = is_mutable.unwrap_or(region.is_mutable);
        Region { form: Form::Pointer, element, is_mutable, ..region.clone() }
    }
}
