//! Leaves out the loops and functions that only compute. They are most of a kernel, and show nothing.

use super::number::{Number, Taint};
use super::value::{Place, Region, Ty, Value};
use super::{Aim, Block};
use crate::builtin_functions::{Builtin, builtin};
use crate::item::ItemKind;
use crate::name::Name;
use crate::syntax::{Function, Loop, Type, Usage};
use crate::unit::Unit;

impl Unit {
    /// Whether a function of this name may change its argument at a position.
    fn may_change(&self, name: Name, position: usize) -> bool {
        let mut functions = self.named(name).filter(|item| item.kind == ItemKind::Function).peekable();
        let is_output = |function: &Function| {
            function.parameters.get(position).is_some_and(|it| matches!(it.ty, Type::Reference(_)) && !it.is_const)
        };
        let is_unknown =
            functions.peek().is_none() && builtin(name).is_none() && !crate::builtin_types::is_known(&name);
        is_unknown || functions.any(|item| self.function(item).is_none_or(is_output))
    }
}

impl<'a> Block<'a> {
    pub(super) fn usage_of_loop(&self, repeated: &'a Loop) -> &'a Usage {
        let header = repeated.condition.iter().chain(&repeated.step);
        repeated.usage.get_or_init(|| Usage::of(header, &repeated.body, &|name, at| self.unit.may_change(name, at)))
    }

    /// Whether shared memory or a barrier can be reached through a value.
    pub(super) fn reaches_shared(&self, value: &Value<'a>) -> bool {
        let is_loud = |name| !self.unit.traits_of_name(name).is_quiet();
        match value {
            Value::Number(_) | Value::Unknown | Value::Type(Ty::Scalar(_) | Ty::Opaque(_)) => false,
            Value::Pointer(pointer) => matches!(pointer.region, Region::Shared(_)),
            Value::Reference(place) => match &**place {
                Place::Memory(pointer) => matches!(pointer.region, Region::Shared(_)),
                Place::Local(slot, _) => {
                    let target = self.slots.get(*slot).map(|slot| &slot.value);
                    target.is_some_and(|it| !matches!(it, Value::Reference(_)) && self.reaches_shared(it))
                }
                Place::Temporary(value) => self.reaches_shared(value),
            },
            Value::Aggregate(ty, parts) => {
                self.reaches_shared(&Value::Type(ty.clone())) || parts.iter().any(|part| self.reaches_shared(part))
            }
            Value::Type(Ty::Record(class)) => is_loud(class.name),
            Value::Type(ty) => matches!(ty, Ty::Library(super::library::LibraryType::Collective(_))),
            Value::Function(name, _) => is_loud(*name),
            Value::Lambda(..) | Value::Group(_) => true,
        }
    }

    /// Whether code can neither touch shared memory nor hold a block barrier.
    pub(super) fn is_quiet(&self, usage: &Usage) -> bool {
        let scope = &self.frame.scope;
        let is_loud = |name: &Name| match self.slot(*name) {
            Some(slot) => self.reaches_shared(&self.slots[slot].value),
            None => !self.unit.traits_of_name(*name).is_quiet(),
        };
        let calls_out = |name: &Name| self.slot(*name).is_none() && self.unit.name_may_sync(*name);
        !usage.is_special
            && !usage.mentions.iter().any(is_loud)
            && !usage.calls.iter().any(|name| {
                calls_out(name) || matches!(builtin(*name), Some(Builtin::WaitForCopies | Builtin::CommitCopies))
            })
            && scope.class.as_ref().is_none_or(|class| self.unit.traits_of_name(class.name).is_quiet())
            && !scope.this.as_ref().is_some_and(|this| self.reaches_shared(&Value::Reference(Box::new(this.clone()))))
    }

    /// Whether a variable may be an index, or hold one.
    fn is_precious(&self, value: &Value<'a>, is_element: bool) -> bool {
        match value {
            Value::Number(number) => !is_element && !number.ty.is_float() && !number.is_unknown(),
            Value::Pointer(pointer) => match pointer.region {
                Region::Local(slot) => self.slots.get(slot).is_some_and(|it| holds_indices(&it.value.ty())),
                _ => false,
            },
            Value::Reference(place) => self.is_precious(&self.peek(place), is_element),
            Value::Aggregate(ty @ Ty::Array(..), _) => holds_indices(ty),
            Value::Aggregate(_, parts) => parts.iter().any(|part| self.is_precious(part, false)),
            _ => false,
        }
    }

    /// Leaves out a loop if it is quiet and changes no index but its own counter.
    pub(super) fn skip_loop(&mut self, usage: &Usage) -> bool {
        let first_counter = std::mem::replace(&mut self.first_counter, usize::MAX);
        let changes_index = |change: &crate::syntax::Change| {
            let slot = self.slot(change.name).filter(|&slot| slot < first_counter);
            slot.is_some_and(|slot| self.is_precious(&self.slots[slot].value, change.is_element))
                || self.slot(change.name).is_none() && self.frame.scope.this.is_some()
        };
        let is_skipped = self.aim == Aim::SharedRaces
            && !usage.returns
            && !usage.changes.iter().any(changes_index)
            && self.is_quiet(usage);
        if is_skipped {
            self.forget_changes(usage);
        }
        is_skipped
    }

    /// Leaves out the body of a function whose parameters are bound, if it is quiet and yields no index.
    pub(super) fn skip_function(&mut self, function: &'a Function, returns: &Ty<'a>) -> bool {
        let own = &self.slots[self.frame.first_slot..];
        let parameters = &own[own.len().saturating_sub(function.parameters.len())..];
        let gets_data = parameters.iter().any(|slot| self.is_data(&slot.value));
        let gets_index = parameters
            .iter()
            .any(|slot| matches!(slot.value, Value::Pointer(_)) || self.is_precious(&slot.value, false));
        let gets_float = parameters.iter().any(|slot| matches!(slot.value.ty(), Ty::Scalar(it) if it.is_float()));
        let is_data = match returns {
            Ty::Scalar(scalar) => scalar.is_float() || !gets_index,
            Ty::Record(_) => !gets_index,
            _ => matches!(&function.returns, Type::Named(path) if path.name == "void"),
        };
        if self.aim != Aim::SharedRaces || !gets_data || !is_data {
            return false;
        }
        let usage =
            function.usage.get_or_init(|| Usage::of([], &function.body, &|name, at| self.unit.may_change(name, at)));
        let changes_index =
            |change: &crate::syntax::Change| match self.slot(change.name).map(|it| &self.slots[it].value) {
                Some(value @ (Value::Reference(_) | Value::Pointer(_))) => self.is_precious(value, change.is_element),
                Some(_) => false,
                None => self.frame.scope.this.as_ref().is_some_and(|this| self.is_precious(&self.peek(this), false)),
            };
        if usage.changes.iter().any(changes_index) || !self.is_quiet(usage) {
            return false;
        }
        self.forget_changes(usage);
        if let Ty::Scalar(scalar) = returns {
            let taint = if scalar.is_float() || gets_float && *scalar == crate::builtin_types::Scalar::Bool {
                Taint::DATA
            } else {
                Taint::OPAQUE
            };
            self.frame.result = Some(Value::Number(Number::unknown(*scalar, taint)));
        }
        true
    }

    /// Whether a value is input, or points to some.
    fn is_data(&self, value: &Value<'a>) -> bool {
        match value {
            Value::Number(number) => number.is_unknown(),
            Value::Reference(place) => self.is_data(&self.peek(place)),
            Value::Aggregate(_, parts) => parts.iter().all(|part| self.is_data(part)),
            _ => matches!(value, Value::Pointer(_) | Value::Unknown),
        }
    }

    /// Stands for code that is not run: it uses all that it mentions, and what it changes becomes unknown.
    pub(super) fn forget_changes(&mut self, usage: &Usage) {
        for slot in usage.mentions.iter().filter_map(|name| self.slot(*name)).collect::<Vec<_>>() {
            let value = self.peek(&self.place_of_slot(slot));
            self.consume(&value);
        }
        for change in &usage.changes {
            let place = match (self.slot(change.name), &self.frame.scope.this) {
                (Some(slot), _) => self.place_of_slot(slot),
                (None, Some(this)) => this.clone(),
                (None, None) => continue,
            };
            match (change.is_element, self.peek(&place)) {
                (true, Value::Pointer(pointer)) if matches!(pointer.region, Region::Local(_)) => {
                    self.clobber(pointer.region)
                }
                (true, Value::Pointer(_) | Value::Number(_)) => {}
                _ => self.clobber(place.address().region),
            }
        }
        let traits = |name: &Name| (builtin(*name), self.unit.traits_of_name(*name));
        let calls: Vec<_> = usage.calls.iter().map(traits).collect();
        if calls.iter().any(|(builtin, traits)| *builtin == Some(Builtin::WarpBarrier) || traits.syncs_warps) {
            self.shared.meet(self.active, true);
        } else if calls.iter().any(|(builtin, traits)| *builtin == Some(Builtin::Shuffle) || traits.shuffles) {
            self.shared.meet(self.active, false);
        }
    }

    fn place_of_slot(&self, slot: usize) -> Place<'a> {
        match &self.slots[slot].value {
            Value::Reference(place) => Place::clone(place),
            _ => Place::Local(slot, Vec::new()),
        }
    }
}

/// Whether it is a short array of plain integers or of pointers.
fn holds_indices(ty: &Ty) -> bool {
    let Ty::Array(element, Some(..=super::place::LONGEST_LOCAL_ARRAY)) = ty else { return false };
    matches!(**element, Ty::Scalar(crate::builtin_types::Scalar::Int { bytes: 4.., .. }) | Ty::Pointer(_))
}
