//! Loads and stores.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

use super::array::Extent;
use super::mask::Mask;
use super::number::{Number, Reads, Taint};
use super::shared::Touch;
use super::value::{Place, Pointer, Region, Ty, Value};
use super::{Aim, Block, Operation, Site, base_address};
use crate::source::Span;

impl<'a> Block<'a> {
    /// The value of a local or a temporary.
    pub(super) fn peek(&self, place: &Place<'a>) -> Value<'a> {
        match place {
            Place::Local(slot, path) => match (self.slots.get(*slot), path.split_first()) {
                (Some(slot), None) => slot.value.clone(),
                (Some(slot), Some((first, rest))) => {
                    rest.iter().fold(slot.value.part(*first), |value, &index| value.part(index))
                }
                (None, _) => Value::Unknown,
            },
            Place::Temporary(value) => value.clone(),
            Place::Memory(_) => Value::Unknown,
        }
    }

    pub(super) fn load(&mut self, place: Place<'a>, span: Span) -> Value<'a> {
        match place {
            Place::Memory(pointer) => self.load_memory(pointer, span),
            Place::Temporary(value) => value,
            Place::Local(slot, _) => match self.peek(&place) {
                Value::Aggregate(Ty::Array(element, _), _) => {
                    Value::Pointer(Pointer::somewhere(Region::Local(slot), Ty::clone(&element)))
                }
                value => value,
            },
        }
    }

    fn load_memory(&mut self, pointer: Pointer<'a>, span: Span) -> Value<'a> {
        if let Ty::Array(element, _) = &pointer.pointee {
            return Value::Pointer(Pointer { pointee: Ty::clone(element), ..pointer });
        }
        let reads = self.access(&pointer, Operation::Read, None, span);
        let Pointer { region, offset, pointee, .. } = pointer;
        let is_uniform = offset.is_shared_by_all() && matches!(region, Region::Global(_) | Region::Shared(_));
        let value = match (region, &pointee) {
            (Region::Shared(array), &Ty::Scalar(ty)) if !ty.is_float() && self.aim != Aim::GlobalRaces => {
                let (lanes, taint) = self.shared.values(array, &offset, ty.bytes());
                Value::Number(Number::new(lanes, ty, taint | offset.taint))
            }
            (Region::Shared(_), &Ty::Scalar(ty)) if ty.is_float() => Value::unknown(&pointee, Taint::DATA),
            (Region::Shared(array), _) => Value::unknown(&pointee, self.shared.taint(array)),
            // An integer that all threads load is as good as an argument. Neighbours differ, as offsets would,
            // and the first is below the arguments, as an index would be.
            (Region::Global(_), &Ty::Scalar(ty))
                if !ty.is_float() && offset.known().is_some() && self.guesses_input() =>
            {
                let position = offset.lanes.at(0) / ty.bytes() % 2 + 1;
                Value::Number(self.guessed(self.guess * position / 2, ty))
            }
            (Region::Global(_), &Ty::Scalar(ty)) => {
                Value::Number(Number { origin: Some(offset.lanes), ..Number::unknown(ty, Taint::DATA) })
            }
            (Region::Global(_), Ty::Pointer(target)) => {
                Value::Pointer(Pointer::somewhere(Region::Global(None), Ty::clone(target)))
            }
            _ => Value::unknown(&pointee, Taint::OPAQUE),
        };
        match value {
            Value::Number(number) => Value::Number(Number { reads, is_uniform, ..number }),
            other => {
                self.use_reads(reads);
                other
            }
        }
    }

    fn guesses_input(&self) -> bool {
        !matches!(self.aim, Aim::Launches | Aim::GlobalRaces)
    }

    /// Notes that the active threads make use of a value.
    #[inline]
    pub(super) fn consume(&mut self, value: &Value<'a>) {
        if let Value::Number(number) = value {
            self.use_reads(number.reads);
        }
    }

    /// Which threads take a branch on a guess is not known, so there all of them count.
    #[inline]
    pub(super) fn use_reads(&mut self, reads: Reads) {
        if reads != Reads::NONE {
            self.shared.consume(reads, if self.doubt.splits_on_guess { self.alive } else { self.active });
        }
    }

    pub(super) fn store(&mut self, place: &Place<'a>, value: Value<'a>, span: Span) {
        match place {
            Place::Local(slot, path) if *slot < self.slots.len() => self.store_local(place, *slot, path, value),
            Place::Memory(pointer) => {
                self.consume(&value);
                let stored = match (value, &pointer.pointee) {
                    (Value::Number(number), Ty::Scalar(ty)) if self.is_watched(pointer) => number.convert(*ty),
                    _ => Number::opaque(),
                };
                self.access(pointer, Operation::Write, Some(&stored), span);
            }
            _ => self.consume(&value),
        }
    }

    fn store_local(&mut self, place: &Place<'a>, slot: usize, path: &[usize], value: Value<'a>) {
        let old = self.peek(place);
        if !path.is_empty() || !matches!(old, Value::Number(_)) {
            self.consume(&value);
        }
        let variable = &self.slots[slot];
        let (unsure, taint) = match variable.doubt == self.doubt.id {
            true => (Mask::default(), Taint::NONE),
            false => (self.doubt.threads & self.active, self.doubt.taint),
        };
        let mut new = match (&old, value) {
            (Value::Number(old), Value::Number(new)) => Value::Number(new.convert(old.ty)),
            (Value::Pointer(old), Value::Pointer(new)) => Value::Pointer(new.cast(&old.pointee)),
            (_, value) => value.convert(&old.ty()),
        }
        .tainted(taint);
        if !unsure.is_empty() || !((variable.owners & self.alive) - self.active).is_empty() {
            new = old.blend(&new, self.active, unsure, self.threads);
            self.spend_on_lanes();
        }
        let mut target = &mut self.slots[slot].value;
        for &index in path {
            let Value::Aggregate(ty, parts) = target else { return };
            let parts = Rc::make_mut(parts);
            parts.extend((parts.len()..=index).map(|index| Value::unknown(&ty.part(index), Taint::OPAQUE)));
            target = &mut parts[index];
        }
        *target = new;
    }

    /// Notes that a variable was changed in some way. A reference stays bound, and its target changes. A pointer is
    /// taken to stay in its array, and a float to be computed from the input.
    pub(super) fn forget(&mut self, slot: usize) {
        let Some(variable) = self.slots.get_mut(slot) else { return };
        match &mut variable.value {
            Value::Reference(place) => match **place {
                Place::Local(target, _) if target < slot => self.forget(target),
                Place::Memory(Pointer { region, .. }) if region != Region::Local(slot) => self.clobber(region),
                _ => {}
            },
            Value::Number(number) => {
                self.shared.consume(number.reads, variable.owners);
                let is_input = number.ty.is_float() || number.is_unknown() && number.taint == Taint::DATA;
                *number = Number::unknown(number.ty, if is_input { Taint::DATA } else { Taint::OPAQUE });
            }
            Value::Pointer(pointer) => *pointer = Pointer::somewhere(pointer.region, pointer.pointee.clone()),
            Value::Aggregate(_, parts) if !parts.is_empty() => *parts = Rc::default(),
            _ => {}
        }
    }

    /// Notes that memory may have been written in a way that was not followed.
    pub(super) fn clobber(&mut self, region: Region) {
        match region {
            Region::Shared(array) => self.shared.blur(Some(array)),
            Region::Unknown => self.shared.blur(None),
            Region::Local(slot) if !matches!(self.slots.get(slot).map(|it| &it.value), Some(Value::Reference(_))) => {
                self.forget(slot);
            }
            Region::Local(_) | Region::Global(_) => {}
        }
    }

    /// Returns what stands for the access, if it is a read that may race.
    pub(super) fn access(
        &mut self,
        pointer: &Pointer<'a>,
        operation: Operation,
        value: Option<&Number>,
        span: Span,
    ) -> Reads {
        if let Aim::Footprint { parameter, writes_only } = self.aim
            && (operation != Operation::Read || !writes_only)
        {
            self.add_to_footprint(pointer, parameter);
        }
        let in_array;
        let pointer = match (self.aim, pointer.region) {
            (Aim::GlobalRaces, Region::Global(Some(parameter))) => {
                in_array = self.in_parameter(pointer, parameter);
                &in_array
            }
            (Aim::GlobalRaces, Region::Shared(_)) => &Pointer::somewhere(Region::Unknown, Ty::Unknown),
            _ => pointer,
        };
        let Some(touch) = self.touch(pointer, operation, span) else {
            if operation != Operation::Read {
                self.clobber(pointer.region);
            }
            return Reads::NONE;
        };
        self.events += 1;
        let is_lost = pointer.offset.is_unknown() && !touch.is_by_input();
        if is_lost || touch.doubt.has(Taint::OPAQUE) {
            let (array, what) = (self.shared.name(touch.array), if is_lost { "index" } else { "condition" });
            self.lose(span, || format!("the {what} of this access to `{array}` is not followed"));
        }
        let cells = self.shared.touch(&Touch { value, ..touch });
        self.spend(cells / 8);
        self.halted |= self.shared.out_of_bounds && self.shape_is_guess;
        Reads::of(touch.site.into())
    }

    /// Whether accesses through a pointer are compared.
    fn is_watched(&self, pointer: &Pointer) -> bool {
        matches!((self.aim, pointer.region), (Aim::GlobalRaces, Region::Global(Some(_))) | (_, Region::Shared(_)))
    }

    /// A global address as one in the array that stands for a parameter's memory.
    fn in_parameter(&mut self, pointer: &Pointer<'a>, parameter: usize) -> Pointer<'a> {
        let array = self.shared.declare(self.parameters[parameter], Extent::Parameter(parameter));
        let offset = pointer.offset.map(|offset| offset.wrapping_sub(base_address(parameter)));
        Pointer { region: Region::Shared(array), offset, ..pointer.clone() }
    }

    fn add_to_footprint(&mut self, pointer: &Pointer<'a>, parameter: usize) {
        self.footprint.is_exact &= pointer.region != Region::Unknown;
        if pointer.region != Region::Global(Some(parameter)) {
            return;
        }
        self.events += 1;
        self.spend_on_lanes();
        let is_sure = !(pointer.offset.taint | self.doubt.taint).has(Taint::GUESS | Taint::OPAQUE);
        let bytes = pointer.pointee.bytes().filter(|_| is_sure && !pointer.pointee.is_opaque());
        for thread in self.active.threads() {
            let Some(bytes) = bytes.filter(|_| pointer.offset.is_known_at(thread)) else {
                self.footprint.is_exact = false;
                continue;
            };
            let start = pointer.offset.lanes.at(thread).wrapping_sub(base_address(parameter));
            match self.footprint.ranges.last_mut() {
                Some(last) if (last.start..=last.end).contains(&start) => {
                    last.end = last.end.max(start.saturating_add(bytes))
                }
                _ => self.footprint.ranges.push(start..start.saturating_add(bytes)),
            }
        }
    }

    /// An update in place at an index from the input collides if it counts, or if there are more threads than cells.
    pub(super) fn check_update(&mut self, place: &Place<'a>, operand: &Value<'a>, span: Span) {
        let Place::Memory(pointer) = place else { return };
        let is_scattered = pointer.offset.is_unknown() && self.aim == Aim::SharedRaces;
        let Some(touch) = is_scattered.then(|| self.touch(pointer, Operation::Write, span)).flatten() else { return };
        let needed = (touch.threads - touch.unsure).count() as i64 * touch.bytes;
        if operand.known().is_some() || self.shared.bytes(touch.array).is_some_and(|bytes| bytes < needed) {
            self.shared.collide(&touch);
        }
    }

    /// An access to shared memory, unless nothing can be shown from it.
    pub(super) fn touch<'t>(
        &mut self,
        pointer: &'t Pointer<'a>,
        operation: Operation,
        span: Span,
    ) -> Option<Touch<'t>> {
        let Region::Shared(array) = pointer.region else { return None };
        if self.halted || self.active.is_empty() {
            return None;
        }
        let Some(bytes) = pointer.pointee.bytes().filter(|&bytes| bytes > 0) else {
            let array = self.shared.name(array);
            self.lose(span, || format!("the type of this access to `{array}` is not known"));
            return None;
        };
        let (mut threads, mut unsure) = (self.active, self.doubt.threads & self.active);
        // In global memory, the input often says which thread owns an element.
        if self.aim == Aim::GlobalRaces {
            threads = threads - std::mem::take(&mut unsure);
        }
        let doubt = if unsure.is_empty() { Taint::NONE } else { self.doubt.taint };
        let (offset, site) = (&pointer.offset, self.site(span)?);
        Some(Touch { array, part: pointer.part, offset, bytes, operation, value: None, site, threads, unsure, doubt })
    }

    fn site(&mut self, span: Span) -> Option<u16> {
        let index = *self.site_indices.entry((span, FxBuildHasher.hash_one(&self.callers))).or_insert_with(|| {
            let callers = self.callers.iter().rev().copied().collect();
            self.shared.sites.push(Site { span, callers, times: [usize::MAX, 0], is_copy: false });
            self.shared.sites.len() as u32 - 1
        });
        index.try_into().ok()
    }
}
