//! Lazy iterators. Their positions are cells, so they advance only on the present paths.

use std::rc::Rc;

use super::Builtins;
use crate::{
    flow::{
        CellId,
        paths::Paths,
        place::Purpose,
        value::{Region, Value},
    },
    logic::{Cond, Operator, Poly},
    observed::Loss,
    program::Ty,
    source::Span,
};

/// How many items in a row may be filtered out where one is needed.
const MAX_SKIPPED: usize = 16;

#[derive(Clone)]
pub enum Iter {
    /// The next number, the bound and the step.
    Count {
        next: CellId,
        end: Option<Value>,
        step: Poly,
    },
    /// The position, and items that are each there on some paths.
    Entries(CellId, Rc<[(Cond, Value)]>),
    /// The elements of a sequence at some indices: references, mutable or not, or else the values.
    Elements(Rc<Iter>, Value, Option<bool>, Span),
    /// Parts of a region, with the distance between their starts and their length.
    Chunks(Rc<Iter>, Region, [Poly; 2]),
    /// With the adapter's closure, if it has one.
    Adapted(Rc<Iter>, Adapter, Value, Span),
    Zip(Rc<Iter>, Rc<Iter>),
    /// With whether the first has ended.
    Chain(Rc<Iter>, Rc<Iter>, CellId),
    /// With the inner iterator that is running, if any.
    Flatten(Rc<Iter>, CellId, Span),
    /// Different iterators on different paths.
    OneOf(Value),
    /// A value with a `next` method of its own.
    Custom(CellId, Span),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adapter {
    Map,
    Filter,
    FilterMap,
    Inspect,
    Clone,
    /// Calls the closure without the item.
    Generate,
    /// Gives the second of a pair.
    Second,
    /// Turns a pair round.
    Swap,
}

/// The outcome of advancing. On paths that have neither ended nor an item, one was filtered out.
pub(super) struct Step {
    pub has_ended: Cond,
    pub has_item: Cond,
    pub item: Value,
}

impl Default for Step {
    fn default() -> Self {
        Self { has_ended: Cond::NEVER, has_item: Cond::NEVER, item: Value::Unit }
    }
}

impl Iter {
    /// The values that it holds.
    pub fn values(&self) -> Vec<&Value> {
        match self {
            Self::Entries(_, items) => items.iter().map(|item| &item.1).collect(),
            Self::Elements(_, sequence, ..) => vec![sequence],
            Self::Adapted(inner, _, closure, _) => [inner.values(), vec![closure]].concat(),
            Self::Zip(a, b) | Self::Chain(a, b, _) => [a.values(), b.values()].concat(),
            Self::Flatten(inner, ..) => inner.values(),
            Self::OneOf(several) => vec![several],
            Self::Count { .. } | Self::Chunks(..) | Self::Custom(..) => Vec::new(),
        }
    }
}

impl Builtins<'_, '_> {
    pub(super) fn counting(&mut self, start: Value, end: Option<Value>) -> Iter {
        Iter::Count { next: self.machine.cell(start), end, step: 1.into() }
    }

    pub(super) fn over_entries(&mut self, items: Vec<(Cond, Value)>) -> Value {
        Value::Iter(self.entries_iterator(items).into())
    }

    /// What `into_iter` gives.
    pub(in crate::flow) fn iterator(&mut self, value: Value, span: Span) -> Rc<Iter> {
        let borrow = match self.machine.narrowed(&value) {
            Value::Ref(_, mutable) => Some(mutable),
            Value::Memory(region) => Some(region.is_mutable),
            _ => None,
        };
        let made = self.each_target(value, &mut |this, cell, target| this.iterator_of(cell, target, borrow, span));
        match made {
            Value::Iter(iterator) => iterator,
            several => Iter::OneOf(several).into(),
        }
    }

    pub(super) fn entries_iterator(&mut self, items: Vec<(Cond, Value)>) -> Iter {
        Iter::Entries(self.machine.cell(Value::int(0)), items.into())
    }

    fn iterator_of(&mut self, cell: CellId, value: Value, borrow: Option<bool>, span: Span) -> Value {
        let item =
            |this: &Self, cell| borrow.map_or_else(|| this.machine.get(cell), |mutable| Value::Ref(cell, mutable));
        let iterator = match (&value, self.machine.type_of(&value)) {
            (Value::Iter(_), _) => return value,
            (Value::Record(range), _) if range.is("Range") => {
                let [start, end] = ["start", "end"].map(|name| range.field(name).map(|bound| self.machine.get(bound)));
                self.counting(start.unwrap_or(Value::int(0)), end)
            }
            (_, Ty::Option(_) | Ty::Result(_)) => {
                let (is_full, payload) = self.open_option(&value);
                self.entries_iterator(vec![(is_full, item(self, payload))])
            }
            (_, ty @ Ty::Adt(..)) if !self.machine.methods(&ty, "next").is_empty() => Iter::Custom(cell, span),
            (_, Ty::Adt(..)) => {
                let made = self
                    .machine
                    .call_own_method(cell, &value, "into_iter", Vec::new(), span)
                    .filter(|_| self.machine.depth < crate::flow::expr::MAX_DEPTH);
                let made = made.unwrap_or_else(|| self.machine.lost());
                return Value::Iter(self.iterator(made, span));
            }
            (Value::Object(object), Ty::Foreign(_)) if self.machine.attached(*object, "queue").is_some() => {
                self.receive_all(*object)
            }
            (Value::Object(list), _) if self.machine.heap[*list].entries.is_some() => {
                self.machine.touch(&value, borrow == Some(true), span);
                let entries = self.machine.heap[*list].entries.iter().flatten();
                let items = entries.map(|&(paths, entry)| (paths, item(self, entry))).collect();
                self.entries_iterator(items)
            }
            _ => {
                let (sequence, length) = (Value::Ref(cell, true), self.machine.length(&Value::Ref(cell, false)));
                Iter::Elements(self.counting(Value::int(0), Some(length)).into(), sequence, borrow, span)
            }
        };
        Value::Iter(iterator.into())
    }

    /// How many steps are left at most, if that is known.
    pub(super) fn remaining(&mut self, iterator: &Iter) -> Option<usize> {
        match iterator {
            Iter::Count { next, end, step } => {
                let (next, step) = (self.machine.get(*next), step.as_constant().filter(|step| *step != 0)?);
                let distance = self.machine.arithmetic(Operator::Sub, end.as_ref()?, &next);
                let counts = distance
                    .alternatives()
                    .map(|(_, it)| Some(it.as_constant()?.saturating_mul(step.signum()).max(0) as usize));
                Some(counts.collect::<Option<Vec<_>>>()?.into_iter().max()?.div_ceil(step.unsigned_abs() as usize))
            }
            Iter::Entries(_, items) => Some(items.len()),
            Iter::Elements(inner, ..) | Iter::Chunks(inner, ..) | Iter::Adapted(inner, ..) => self.remaining(inner),
            Iter::Zip(a, b) => self.remaining(a).into_iter().chain(self.remaining(b)).min(),
            Iter::Chain(a, b, _) => self.remaining(a)?.checked_add(self.remaining(b)? + 1),
            Iter::OneOf(several) => several.alternatives().try_fold(0, |most, (_, one)| {
                if let Value::Iter(one) = one { Some(self.remaining(one)?.max(most)) } else { None }
            }),
            Iter::Flatten(outer, ..) => self.remaining(outer).map(|count| count.saturating_mul(3).clamp(8, 16)),
            Iter::Custom(..) => None,
        }
    }

    pub(super) fn step(&mut self, iterator: &Iter) -> Step {
        self.machine.budget.spend(1);
        // The end of a part is not that of the loop.
        if matches!(iterator, Iter::Chain(..) | Iter::Flatten(..)) {
            self.machine.loops.assume_nothing();
        }
        match iterator {
            Iter::Count { next, end, step } => {
                let (item, is_falling) = (self.machine.get(*next), step.as_constant().is_some_and(|step| step < 0));
                let has_item = end.as_ref().map_or(Cond::ALWAYS, |end| {
                    if is_falling { self.machine.less(end, &item) } else { self.machine.less(&item, end) }
                });
                let has_item = self.machine.continues(has_item);
                let following = self.machine.arithmetic(Operator::Add, &item, &step.clone().into());
                self.machine.set(*next, following);
                self.machine.loops.positions.insert(*next);
                Step { has_ended: !has_item, has_item, item }
            }
            Iter::Entries(position, items) => self.step_entries(*position, items),
            Iter::Elements(indices, sequence, borrow, span) => self.step_mapped(indices, |this, index| {
                let purpose = if *borrow == Some(true) { Purpose::Write } else { Purpose::Read };
                let place = this.machine.index(sequence.clone(), index, purpose, *span);
                match (place, borrow) {
                    (Value::Ref(cell, _), Some(mutable)) => Value::Ref(cell, *mutable),
                    (place, None) => this.machine.read(place),
                    (place, _) => place,
                }
            }),
            Iter::Chunks(indices, region, [stride, size]) => self.step_mapped(indices, |this, index| {
                let start = &this.machine.number(&index) * stride;
                this.machine.between(region, Some(start.clone()), Some(&start + size)).into()
            }),
            Iter::Adapted(inner, adapter, closure, span) => self.step_adapted(inner, *adapter, closure, *span),
            Iter::Zip(first, second) => {
                let first = self.step(first);
                let second = self.only_on(first.has_item, |this| this.next_item(second));
                let has_ended = first.has_ended | first.has_item & !second.has_item;
                Step {
                    has_ended,
                    has_item: first.has_item & second.has_item,
                    item: self.machine.pair(first.item, second.item),
                }
            }
            Iter::Chain(first, second, is_past) => {
                let is_second = self.machine.truth(&Value::Ref(*is_past, false));
                let (first, second) = (
                    self.only_on(!is_second, |this| this.step(first)),
                    self.only_on(is_second, |this| this.step(second)),
                );
                self.machine.set(*is_past, (is_second | first.has_ended).into());
                let item = self.machine.choice([
                    (self.machine.path & is_second, second.item),
                    (self.machine.path & !is_second, first.item),
                ]);
                Step {
                    has_ended: is_second & second.has_ended,
                    has_item: is_second.select(second.has_item, first.has_item),
                    item,
                }
            }
            Iter::OneOf(several) => self.step_one_of(several),
            Iter::Flatten(outer, running, span) => self.step_flattened(outer, *running, *span),
            Iter::Custom(cell, span) => {
                let next = self.machine.call_method(Value::Ref(*cell, true), "next", &[], Vec::new(), *span);
                let step = self.unwrapped(next);
                Step { has_ended: !step.has_item, ..step }
            }
        }
    }

    fn step_entries(&mut self, position: CellId, items: &[(Cond, Value)]) -> Step {
        let mut step = Step::default();
        step.item = self.split(self.machine.get(position), &mut |this, at| {
            let at = at.as_constant().map_or_else(|| this.skip_to_last(items), |at| at as usize);
            let mut rest = items.iter().enumerate().skip(at);
            let Some((at, (is_there, item))) = rest.find(|(_, item)| item.0.meets(this.machine.path)) else {
                step.has_ended |= this.machine.path;
                return Value::Unit;
            };
            this.machine.set(position, Value::int(at as i64 + 1));
            step.has_item |= this.machine.path & *is_there;
            item.clone()
        });
        step
    }

    /// A loop has jumped, and the passes in between may have waited for their items.
    fn skip_to_last(&mut self, items: &[(Cond, Value)]) -> usize {
        let (skipped, span): (Vec<_>, _) =
            (items.iter().map(|item| item.1.clone()).collect(), self.machine.loops.span());
        self.machine.effects().hand_over(&skipped, span, Loss::Loop);
        items.len().saturating_sub(1)
    }

    fn step_one_of(&mut self, several: &Value) -> Step {
        let mut all = Step::default();
        all.item = self.split(several.clone(), &mut |this, one| {
            let ended = || Step { has_ended: Cond::ALWAYS, ..Step::default() };
            let step = if let Value::Iter(one) = one { this.step(&one) } else { ended() };
            all.has_ended |= this.machine.path & step.has_ended;
            all.has_item |= this.machine.path & step.has_item;
            step.item
        });
        all
    }

    fn step_mapped(&mut self, inner: &Iter, map: impl FnOnce(&mut Self, Value) -> Value) -> Step {
        let step = self.step(inner);
        Step { item: self.only_on(step.has_item, |this| map(this, this.machine.narrowed(&step.item))), ..step }
    }

    fn step_adapted(&mut self, inner: &Iter, adapter: Adapter, closure: &Value, span: Span) -> Step {
        let mut keeps = Cond::ALWAYS;
        let step = self.step_mapped(inner, |this, item| match adapter {
            Adapter::Map => this.machine.call_value(closure.clone(), vec![item], span),
            Adapter::Generate => this.machine.call_value(closure.clone(), Vec::new(), span),
            Adapter::Clone => this.machine.call_method(item, "clone", &[], Vec::new(), span),
            Adapter::Second | Adapter::Swap => {
                let [first, second] = [0, 1].map(|at| {
                    let field = this.machine.field(item.clone(), &crate::syntax::position(at), span);
                    this.machine.read(field)
                });
                if adapter == Adapter::Swap { this.machine.pair(second, first) } else { second }
            }
            Adapter::Filter | Adapter::Inspect => {
                let reference = this.machine.leaked(item.clone());
                let verdict = this.machine.call_value(closure.clone(), vec![reference], span);
                keeps = if adapter == Adapter::Filter { this.machine.truth(&verdict) } else { Cond::ALWAYS };
                item
            }
            Adapter::FilterMap => {
                let option = this.machine.call_value(closure.clone(), vec![item], span);
                let step = this.unwrapped(option);
                keeps = step.has_item;
                step.item
            }
        });
        Step { has_item: step.has_item & keeps, ..step }
    }

    fn step_flattened(&mut self, outer: &Iter, running: CellId, span: Span) -> Step {
        let is_running = self.unwrapped(self.machine.get(running)).has_item;
        let has_ended = !is_running
            & self
                .only_on(!is_running, |this| {
                    let step = this.step(outer);
                    this.only_on(step.has_item, |this| {
                        let inner = Value::Iter(this.iterator(step.item.clone(), span));
                        let inner = this.machine.some(inner);
                        this.machine.set(running, inner);
                    });
                    step
                })
                .has_ended;
        let (inner, mut has_item) = (self.unwrapped(self.machine.get(running)), Cond::NEVER);
        let item = self.only_on(inner.has_item, |this| {
            this.split(inner.item, &mut |this, inner| {
                let step = if let Value::Iter(inner) = inner {
                    this.step(&inner)
                } else {
                    Step { has_ended: Cond::ALWAYS, ..Step::default() }
                };
                has_item |= this.machine.path & step.has_item;
                let none = this.machine.none();
                this.only_on(step.has_ended, |this| this.machine.set(running, none));
                step.item
            })
        });
        Step { has_ended, has_item, item }
    }

    /// An `Option` or a `Result` as a step that has an item where it is full.
    pub(super) fn unwrapped(&mut self, option: Value) -> Step {
        let mut has_item = Cond::NEVER;
        let item = self.split(option, &mut |this, option| {
            let (is_full, payload) = this.open_option(&option);
            has_item |= this.machine.path & is_full;
            if is_full.is_possible() { this.machine.get(payload) } else { Value::Unit }
        });
        Step { has_ended: Cond::NEVER, has_item, item }
    }

    /// Steps until there is an item or the end.
    pub(super) fn next_item(&mut self, iterator: &Iter) -> Step {
        let (mut searching, mut items) = (self.machine.path, Vec::new());
        for _ in 0..MAX_SKIPPED {
            let step = self.only_on(searching, |this| this.step(iterator));
            items.push((searching & step.has_item, step.item));
            searching &= !(step.has_item | step.has_ended);
            if !searching.is_possible() {
                break;
            }
        }
        if searching.is_possible() {
            items.push((searching, self.machine.lost()));
        }
        let has_item = items.iter().fold(Cond::NEVER, |any, item| any | item.0);
        Step { has_ended: !has_item, has_item, item: self.machine.choice(items) }
    }

    /// The same items from the other end, where that can be said.
    pub(super) fn reversed(&mut self, iterator: &Iter) -> Option<Iter> {
        Some(match iterator {
            Iter::Count { next, end, step } if step.as_constant() == Some(1) => {
                let [last, end] = [end.clone()?, self.machine.get(*next)]
                    .map(|it| self.machine.arithmetic(Operator::Sub, &it, &Value::int(1)));
                Iter::Count { next: self.machine.cell(last), end: Some(end), step: (-1).into() }
            }
            Iter::Entries(_, items) => self.entries_iterator(items.iter().rev().cloned().collect()),
            Iter::Elements(inner, sequence, borrow, span) => {
                Iter::Elements(self.reversed(inner)?.into(), sequence.clone(), *borrow, *span)
            }
            Iter::Chunks(inner, region, size) => {
                Iter::Chunks(self.reversed(inner)?.into(), region.clone(), size.clone())
            }
            Iter::Adapted(inner, adapter, closure, span) => {
                Iter::Adapted(self.reversed(inner)?.into(), *adapter, closure.clone(), *span)
            }
            _ => return None,
        })
    }

    /// A copy that advances by itself.
    pub(in crate::flow) fn fork_iterator(&mut self, iterator: &Iter) -> Iter {
        let mut copy = iterator.clone();
        match &mut copy {
            Iter::Count { next: cell, .. } | Iter::Entries(cell, _) => {
                *cell = self.machine.cell(self.machine.get(*cell))
            }
            Iter::Elements(inner, ..) | Iter::Chunks(inner, ..) | Iter::Adapted(inner, ..) => {
                *inner = self.fork_iterator(inner).into()
            }
            Iter::Zip(a, b) => (*a, *b) = (self.fork_iterator(a).into(), self.fork_iterator(b).into()),
            _ => {
                let lost = self.machine.lost();
                copy = Iter::Custom(self.machine.cell(lost), Span::default());
            }
        }
        copy
    }
}
