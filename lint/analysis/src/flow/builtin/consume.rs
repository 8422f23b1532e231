//! The methods of iterators and ranges.

use std::rc::Rc;

use super::{Builtins, Iter, Receiver, iter::Adapter};
use crate::{
    flow::{Machine, dispatch::Call, loops::Plan, paths::Paths, value::Value},
    logic::{Cond, Operator},
    program::Ty,
    source::Span,
};

/// How many items `skip` and `nth` step over one by one.
const MAX_SKIP: i64 = 8;

impl<'p> Builtins<'_, 'p> {
    /// Runs `body` on the items. It may end some paths, as `break` does.
    pub(in crate::flow) fn for_each(
        &mut self,
        iterator: &Rc<Iter>,
        is_busy: bool,
        body: &mut dyn FnMut(&mut Builtins, Value),
    ) {
        self.run_through(iterator, is_busy, None, &mut |machine, item| body(&mut machine.builtins(), item));
    }

    /// The same, for the `for` loop at `written` if there is one.
    pub(in crate::flow) fn run_through(
        &mut self,
        iterator: &Rc<Iter>,
        is_busy: bool,
        written: Option<Span>,
        body: &mut dyn FnMut(&mut Machine<'p>, Value),
    ) {
        let has_resources = self.yields_resources(iterator);
        let span = written.or(self.machine.chain.as_ref().map(|call| call.span)).unwrap_or_default();
        let count = self.remaining(iterator);
        self.touch_whole(iterator);
        let plan =
            Plan { is_busy: is_busy || has_resources, is_written: written.is_some(), has_resources, count, span };
        self.machine.repeat(plan, &mut |machine| {
            let this = &mut machine.builtins();
            let step = this.step(iterator);
            this.machine.loops.assume_nothing();
            let ended = this.machine.path & step.has_ended;
            this.machine.path &= !step.has_ended;
            this.only_on(step.has_item, |this| body(this.machine, this.machine.narrowed(&step.item)));
            ended
        });
    }

    /// Only a few passes are run, so a walk over all of a slice touches it at once.
    fn touch_whole(&mut self, iterator: &Iter) {
        match iterator {
            Iter::Elements(indices, sequence, borrow, span) => {
                if matches!(&**indices, Iter::Count { next, step, .. } if self.machine.get(*next).as_constant() == Some(0) && *step == 1.into())
                {
                    self.machine.touch(sequence, *borrow == Some(true), *span);
                }
            }
            Iter::Adapted(inner, ..) => self.touch_whole(inner),
            Iter::Zip(inner, numbers) if matches!(**numbers, Iter::Count { end: None, .. }) => self.touch_whole(inner),
            _ => {}
        }
    }

    /// The elements of a buffer are plain data, though the buffer is not.
    fn yields_resources(&self, iterator: &Iter) -> bool {
        iterator.values().into_iter().any(|value| match self.machine.peeled(value) {
            Value::Memory(region)
                if matches!(iterator, Iter::Elements(..)) || region.form == crate::flow::value::Form::Slice =>
            {
                self.machine.heap[region.buffer].entries.is_some()
                    && self.machine.holds_resources(&region.buffer.into())
            }
            Value::Closure(closure) => self.machine.may_reach_api(&closure.code.calls),
            Value::Function(_) => true,
            _ => self.machine.holds_resources(value),
        })
    }

    pub(in crate::flow) fn range_contains(&mut self, range: &Value, value: &Value) -> Cond {
        let Value::Record(range) = self.machine.peeled(range) else { return Cond::fresh(true) };
        let [below, within] =
            ["start", "end"].map(|name| range.field(name).map(|it| self.machine.less(value, &Value::Ref(it, false))));
        !below.unwrap_or(Cond::NEVER) & within.unwrap_or(Cond::ALWAYS)
    }

    pub(super) fn range_method(&mut self, receiver: &Receiver, call: &Call) -> Option<Value> {
        let Value::Record(range) = &receiver.value else { return None };
        let bounds = range
            .field("start")
            .zip(range.field("end"))
            .map(|(start, end)| (self.machine.get(start), self.machine.get(end)));
        Some(match (call.name, bounds) {
            ("clone", _) => return None,
            ("contains", _) => self.range_contains(&receiver.value, &call.argument(0)).into(),
            ("len" | "count", Some((start, end))) => self.machine.arithmetic(Operator::Sub, &end, &start),
            ("is_empty", Some((start, end))) => (!self.machine.less(&start, &end)).into(),
            ("next", _) => {
                let iterator = Value::Iter(self.iterator(receiver.value.clone(), call.span));
                self.machine.set(receiver.cell, iterator.clone());
                return self.iterator_method(&Receiver { value: iterator, ..*receiver }, call);
            }
            _ => return self.iterator_method(receiver, call),
        })
    }

    pub(super) fn iterator_method(&mut self, receiver: &Receiver, call: &Call) -> Option<Value> {
        if call.name == "clone" {
            return None;
        }
        let source = match call.name {
            "iter" | "iter_mut" => Value::Ref(receiver.cell, call.name == "iter_mut"),
            _ => self.consume(receiver),
        };
        let iterator = self.iterator(source, call.span);
        Some(match self.adapt(&iterator, call) {
            Some(adapted) => Value::Iter(adapted),
            None => self.drive(&iterator, call),
        })
    }

    fn adapt(&mut self, iterator: &Rc<Iter>, call: &Call) -> Option<Rc<Iter>> {
        let (inner, span, argument) = (iterator.clone(), call.span, call.argument(0));
        let adapted = |inner, adapter| Iter::Adapted(inner, adapter, call.argument(0), span);
        let adapted = match call.name {
            "iter" | "iter_mut" | "into_iter" | "into_par_iter" | "by_ref" | "fuse" | "peekable" | "par_bridge" => {
                return Some(inner);
            }
            "map" => adapted(inner, Adapter::Map),
            "filter" => adapted(inner, Adapter::Filter),
            "filter_map" => adapted(inner, Adapter::FilterMap),
            "inspect" => adapted(inner, Adapter::Inspect),
            "cloned" | "copied" => adapted(inner, Adapter::Clone),
            "enumerate" => {
                let numbered = Iter::Zip(inner, self.counting(Value::int(0), None).into());
                Iter::Adapted(numbered.into(), Adapter::Swap, Value::Unit, span)
            }
            "zip" => Iter::Zip(inner, self.iterator(argument, span)),
            "chain" => Iter::Chain(inner, self.iterator(argument, span), self.machine.cell(Cond::NEVER.into())),
            "flatten" | "flat_map" => {
                let outer = if call.name == "flatten" { inner } else { adapted(inner, Adapter::Map).into() };
                let none = self.machine.none();
                Iter::Flatten(outer, self.machine.cell(none), span)
            }
            "take" => {
                adapted(Iter::Zip(self.counting(Value::int(0), Some(argument)).into(), inner).into(), Adapter::Second)
            }
            "skip" => return self.skip(iterator, &argument).then_some(inner),
            "rev" => self.reversed(iterator)?,
            "step_by" => match &*inner {
                Iter::Count { next, end, step } => {
                    Iter::Count { next: *next, end: end.clone(), step: step * &self.machine.number(&argument) }
                }
                _ => return None,
            },
            "cycle" => {
                let Iter::Entries(_, items) = &*inner else { return None };
                self.machine.loops.note_ring(items.len());
                self.entries_iterator(items.iter().cycle().take(items.len().max(16)).cloned().collect())
            }
            _ => return None,
        };
        Some(adapted.into())
    }

    /// Returns whether it could.
    fn skip(&mut self, iterator: &Iter, count: &Value) -> bool {
        match (iterator, count.as_constant()) {
            (Iter::Count { next, step, .. }, _) => {
                let distance = (&self.machine.number(count) * step).into();
                let start = self.machine.arithmetic(Operator::Add, &self.machine.get(*next), &distance);
                self.machine.set(*next, start);
            }
            (Iter::Elements(indices, ..) | Iter::Chunks(indices, ..), _) => return self.skip(indices, count),
            (_, Some(count @ ..=MAX_SKIP)) => (0..count).for_each(|_| drop(self.next_item(iterator))),
            _ => return false,
        }
        true
    }

    /// A method that uses the items up.
    fn drive(&mut self, iterator: &Rc<Iter>, call: &Call) -> Value {
        let span = call.span;
        let is_busy = call.arguments.iter().any(|it| matches!(it, Value::Function(_)) || self.calls_api(it));
        match call.name {
            "next" | "nth" if call.name == "next" || self.skip(iterator, &call.argument(0)) => {
                let step = self.next_item(iterator);
                self.machine.some_on(step.has_item, step.item)
            }
            "peek" if matches!(**iterator, Iter::Count { .. } | Iter::Entries(..) | Iter::Elements(..)) => {
                let ahead = self.fork_iterator(iterator);
                let step = self.next_item(&ahead);
                let item = self.machine.leaked(step.item);
                self.machine.some_on(step.has_item, item)
            }
            "last" if self.yields_resources(iterator) => {
                let none = self.machine.none();
                let last = self.machine.cell(none);
                self.for_each(iterator, true, &mut |this, item| {
                    let item = this.machine.some(item);
                    this.machine.set(last, item);
                });
                self.machine.take(last)
            }
            "collect" | "collect_vec" | "try_collect" => {
                self.collect(iterator, call.types.first().unwrap_or(&Ty::Unknown))
            }
            "unzip" => {
                let lists = [(); 2].map(|()| self.list(Vec::new()));
                self.for_each(iterator, false, &mut |this, pair| {
                    for (at, list) in lists.into_iter().enumerate() {
                        let field = this.machine.field(pair.clone(), &crate::syntax::position(at), span);
                        let value = this.machine.read(field);
                        this.push(list, value);
                    }
                });
                self.machine.pair(lists[0].into(), lists[1].into())
            }
            "for_each" | "try_for_each" | "fold" | "try_fold" => self.fold(iterator, is_busy, call),
            "any" | "all" | "find" | "position" | "find_map" => self.search(iterator, is_busy, call),
            "len" => self.machine.lost(),
            "sum" | "product" | "count" | "min" | "max" | "last" | "eq" => {
                self.for_each(iterator, false, &mut |this, item| drop(this.call_value_if_any(call, item)));
                let symbol = self.machine.symbols.fresh(call.name == "count" || self.yields_resources(iterator));
                self.machine.unknown(&Ty::Unknown, symbol, None)
            }
            _ => {
                self.for_each(iterator, is_busy, &mut |this, item| {
                    let item = this.call_value_if_any(call, item);
                    this.machine.escape(&[item], span, crate::observed::Loss::UnseenCall(call.name.into()));
                });
                self.machine.lost()
            }
        }
    }

    fn calls_api(&self, value: &Value) -> bool {
        matches!(self.machine.peeled(value), Value::Closure(closure) if self.machine.may_reach_api(&closure.code.calls))
    }

    /// Gives an item to a consumer's closure, for what that does on the side.
    fn call_value_if_any(&mut self, call: &Call, item: Value) -> Value {
        if let Some(closure @ Value::Closure(_)) = call.arguments.last() {
            let reference = self.machine.leaked(item.clone());
            self.machine.call_value(closure.clone(), vec![reference.clone(), reference], call.span);
        }
        item
    }

    pub(super) fn collect(&mut self, iterator: &Rc<Iter>, target: &Ty) -> Value {
        let (list, mut is_fallible, mut failed) = (self.list(Vec::new()), false, Vec::new());
        let keeps_results = matches!(target, Ty::Sequence(_));
        self.for_each(iterator, false, &mut |this, item| {
            this.split(item, &mut |this, item| {
                let item = match (&item, this.machine.type_of(&item)) {
                    (Value::Record(record), _) if record.is("Err") && !keeps_results => {
                        failed.push((this.machine.path, item));
                        return this.machine.diverge();
                    }
                    (_, Ty::Result(_)) if !keeps_results => {
                        is_fallible = true;
                        this.payload(item)
                    }
                    _ => item,
                };
                this.push(list, item);
                Value::Unit
            });
        });
        self.machine.ascribe(&list.into(), &if is_fallible { target.inner() } else { *target });
        failed.push((self.machine.path, if is_fallible { self.machine.ok(list.into()) } else { list.into() }));
        self.machine.join(failed)
    }

    fn fold(&mut self, iterator: &Rc<Iter>, is_busy: bool, call: &Call) -> Value {
        let (has_state, is_fallible) = (call.name.ends_with("fold"), call.name.starts_with("try_"));
        let state = self.machine.cell(if has_state { call.argument(0) } else { Value::Unit });
        let mut ends = Vec::new();
        self.for_each(iterator, is_busy, &mut |this, item| {
            let arguments = has_state.then(|| this.machine.take(state)).into_iter().chain([item]).collect();
            let mut next = this.machine.call_value(call.argument(has_state.into()), arguments, call.span);
            if is_fallible {
                ends.push((this.machine.path & next.failure(), next.clone()));
                next = this.split(next, &mut |this, value| this.payload(value));
            }
            this.machine.set(state, next);
        });
        let state = self.machine.take(state);
        ends.push((self.machine.path, if is_fallible { self.machine.ok(state) } else { state }));
        self.machine.join(ends)
    }

    fn search(&mut self, iterator: &Rc<Iter>, is_busy: bool, call: &Call) -> Value {
        let (position, mut ends) = (self.machine.cell(Value::int(0)), Vec::new());
        let is_busy = is_busy || self.yields_resources(iterator);
        let is_exact = self.remaining(iterator).is_some_and(|count| count <= 8);
        self.for_each(iterator, is_busy, &mut |this, item| {
            let argument = if call.name == "find" { this.machine.leaked(item.clone()) } else { item.clone() };
            let verdict = this.machine.call_value(call.argument(0), vec![argument], call.span);
            let (is_hit, result) = match call.name {
                "any" => (this.machine.truth(&verdict), Cond::ALWAYS.into()),
                "all" => (!this.machine.truth(&verdict), Cond::NEVER.into()),
                "find" => (this.machine.truth(&verdict), this.machine.some(item)),
                "position" => (this.machine.truth(&verdict), this.machine.some(this.machine.get(position))),
                _ => (this.unwrapped(verdict.clone()).has_item, verdict),
            };
            this.machine.loops.hits += usize::from(is_busy && this.machine.path.meets(is_hit));
            ends.push((this.machine.path & is_hit, result));
            this.machine.path &= !is_hit;
            let next = this.machine.arithmetic(Operator::Add, &this.machine.get(position), &Value::int(1));
            this.machine.set(position, next);
        });
        let missed = match call.name {
            // The items that were not looked at may be hits.
            _ if !is_exact && !is_busy => self.machine.lost(),
            "any" | "all" => Value::Bool((call.name == "all").into()),
            _ => self.machine.none(),
        };
        ends.push((self.machine.path, missed));
        self.machine.join(ends)
    }

    /// `iter::once`, `repeat` and their like.
    pub(super) fn iterator_function(&mut self, name: &str, arguments: &[Value], span: Span) -> Option<Value> {
        let argument = |at: usize| arguments.get(at).cloned().unwrap_or_default();
        let iterator = match name {
            "empty" => self.entries_iterator(Vec::new()),
            "once" => self.entries_iterator(vec![(Cond::ALWAYS, argument(0))]),
            "zip" => Iter::Zip(self.iterator(argument(0), span), self.iterator(argument(1), span)),
            "repeat_with" => {
                Iter::Adapted(self.counting(Value::int(0), None).into(), Adapter::Generate, argument(0), span)
            }
            _ => return None,
        };
        Some(Value::Iter(iterator.into()))
    }
}
