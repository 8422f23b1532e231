//! Turns a function's summary into a [`Launcher`].

use inflight_report::{Location, Role};

use super::body::is_stream_type;
use super::summary::{Effect, Summary};
use super::value::{Holds, Part, Root, Trace, Value};
use super::{Action, Launcher, Origin, Step, WorkKind};
use crate::access::PointerUse;
use crate::builtin_types;
use crate::item::ItemKind;
use crate::source::Span;
use crate::syntax::{Function, Type};
use crate::unit::Unit;

pub(super) fn launcher(unit: &Unit, function: &Function, summary: &Summary) -> Launcher {
    let made = std::cell::RefCell::default();
    let export = Export { unit, function, made };
    let (mut steps, mut bound) = (Vec::<Step>::new(), Vec::new());
    for event in &summary.events {
        let mut action = match &event.effect {
            Effect::Bind { handle, stream } => {
                bound.push((handle, stream));
                continue;
            }
            Effect::Act(action) => action.map(|value| export.one(value), |value| export.memory(value)),
        };
        if let (Effect::Act(Action::Work { on: handle, uses: traced, .. }), Action::Work { kind, on, uses }) =
            (&event.effect, &mut action)
        {
            if *kind == WorkKind::Library {
                *on = export.stream_of_handle(handle, &bound);
            }
            // A library that gets typed memory of the C code's own may only read it, as with a table of constants.
            let traces = traced.iter().flat_map(|used| &used.0.0);
            let tables = traces.filter(|trace| export.holds(trace) == Some(Holds::Elements));
            *uses = export.merged(std::mem::take(uses), &Vec::from_iter(tables.map(|trace| export.origin(trace))));
        }
        let is_idle = matches!(&action, Action::Unseen { given, .. } if given.is_empty());
        if !is_idle && !matches!(action, Action::SetDevice(Origin::Unknown)) {
            steps.push(Step { action, is_certain: event.conditions == 0, place: export.place(event.span) });
        }
    }
    let stored = summary.stores.iter().map(|(at, value)| (*at, export.result(&value.take(Part::Element(None)))));
    let stores = stored.filter_map(|(at, origin)| Some((at, origin?))).collect();
    let returns = export.result(&summary.returns);
    let mut launcher = Launcher { parameters: function.parameters.len(), steps, returns, stores };
    launcher.drop_private_steps();
    launcher
}

struct Export<'a> {
    unit: &'a Unit,
    function: &'a Function,
    /// The calls that have made something, by [`Origin::New`]'s number.
    made: std::cell::RefCell<Vec<Span>>,
}

impl Export<'_> {
    fn place(&self, span: Span) -> Option<Location> {
        self.unit.compiler.locate(span, Role::Related, String::new())
    }

    fn origin(&self, trace: &Trace) -> Origin {
        let field = if let Part::Field(name) = trace.taken { Some(name) } else { None };
        match trace.root {
            Root::Parameter(position) if trace.taken == Part::Whole => Origin::Parameter(position),
            Root::Parameter(position) => Origin::Inside(position, field.map(|name| name.to_string())),
            Root::Static { name, declared, .. } => {
                let name = field.map_or(name.to_string(), |field| format!("{name}.{field}"));
                Origin::Static { name, place: self.place(declared) }
            }
            Root::New(call, Some(resource)) => {
                let mut made = self.made.borrow_mut();
                let id = made.iter().position(|known| *known == call).unwrap_or_else(|| {
                    made.push(call);
                    made.len() - 1
                });
                Origin::New { id, resource }
            }
            Root::Null if self.unit.compiler.options.per_thread_stream => Origin::PerThread,
            Root::Null | Root::Legacy => Origin::Legacy,
            Root::PerThread => Origin::PerThread,
            Root::New(_, None) | Root::Function(_) | Root::Lambda(_) => Origin::Unknown,
        }
    }

    /// The only thing that a value can be. Null beside something else stands for "not yet" or "not given".
    fn one(&self, value: &Value) -> Origin {
        let has_other = value.roots().any(|root| root != Root::Null);
        let traces = value.0.iter().filter(|trace| !has_other || trace.root != Root::Null);
        let mut origins = traces.map(|trace| self.origin(trace));
        let first = origins.next().unwrap_or(Origin::Unknown);
        // Two allocations in two branches are one result.
        let is_same = |other: Origin| match (&first, &other) {
            (Origin::New { resource: a, .. }, Origin::New { resource: b, .. }) => a == b,
            _ => other == first,
        };
        let position = |origin: &Origin| match origin {
            Origin::Parameter(position) | Origin::Inside(position, _) => Some(*position),
            _ => None,
        };
        match position(&first) {
            _ if origins.clone().all(is_same) => first,
            Some(holder) if origins.all(|other| position(&other) == Some(holder)) => Origin::Inside(holder, None),
            _ => Origin::Unknown,
        }
    }

    fn result(&self, value: &Value) -> Option<Origin> {
        let is_whole = value.0.iter().all(|trace| trace.part == Part::Whole);
        let is_named = value.is_traced() || value.roots().any(|root| matches!(root, Root::Legacy | Root::PerThread));
        let is_handle = |trace: &Trace| !matches!(trace.root, Root::Parameter(at) if self.is_number(at));
        (is_whole && is_named && value.0.iter().all(is_handle))
            .then(|| self.one(value))
            .filter(|it| *it != Origin::Unknown)
    }

    fn parameter_type(&self, position: usize) -> Option<&Type> {
        self.function.parameters.get(position).map(|parameter| &parameter.ty)
    }

    /// Whether a parameter is too small to be an address, or is named for something else.
    fn is_number(&self, position: usize) -> bool {
        let Some(Type::Named(path)) = self.parameter_type(position) else { return false };
        let may_be_address = matches!(&*path.name, "uint64_t" | "uintptr_t" | "intptr_t" | "unsigned long long");
        builtin_types::is_known(&path.name) && !may_be_address
    }

    /// For a static variable or a part of one. A field is known by its name alone.
    fn holds(&self, trace: &Trace) -> Option<Holds> {
        let Root::Static { holds, .. } = trace.root else { return None };
        let Part::Field(name) = trace.taken else { return Some(holds) };
        let types = self.unit.items.iter().filter(|item| item.kind == ItemKind::Type && item.words().contains(&name));
        let fields = types.filter_map(|item| self.unit.record(item)).flat_map(|record| &record.fields);
        fields.filter(|field| field.name == name).map(|field| Holds::of(&field.ty)).max().or(Some(Holds::Object))
    }

    fn memory(&self, value: &Value) -> Vec<Origin> {
        let is_memory = |trace: &&Trace| match trace.root {
            Root::Parameter(position) => {
                let is_stream = self.parameter_type(position).and_then(Type::core).is_some_and(is_stream_type);
                !self.is_number(position) && !is_stream
            }
            Root::Static { .. } => self.holds(trace) != Some(Holds::Object),
            Root::New(_, resource) => resource.is_some(),
            _ => false,
        };
        let mut origins = Vec::new();
        for origin in value.0.iter().filter(is_memory).map(|trace| self.origin(trace)) {
            origins.extend((!origins.contains(&origin)).then_some(origin));
        }
        origins
    }

    /// One entry for each piece of memory. A pointer to `const` that goes out of sight is only read.
    fn merged(&self, uses: Vec<(Origin, PointerUse)>, tables: &[Origin]) -> Vec<(Origin, PointerUse)> {
        let mut merged: Vec<(Origin, PointerUse)> = Vec::new();
        for (memory, access) in uses {
            let is_const = matches!(memory, Origin::Parameter(at) if self.function.parameters.get(at).is_some_and(|it| it.is_const));
            let access = if (is_const || tables.contains(&memory)) && access == PointerUse::Unknown {
                PointerUse::Read
            } else {
                access
            };
            match merged.iter_mut().find(|known| known.0 == memory) {
                Some(known) => known.1 = known.1.and(access),
                None => merged.push((memory, access)),
            }
        }
        merged
    }

    fn stream_of_handle(&self, handle: &Value, bound: &[(&Value, &Value)]) -> Origin {
        match bound.iter().rfind(|(known, _)| known.0.iter().any(|trace| handle.0.contains(trace))) {
            Some((_, stream)) => self.one(stream),
            None if handle.roots().any(|root| matches!(root, Root::New(_, None))) => Origin::Legacy,
            None if handle.roots().any(|root| matches!(root, Root::Static { .. })) => Origin::Unknown,
            None => self.one(handle),
        }
    }
}

impl Launcher {
    /// Drops what concerns only the function's own memory and streams.
    fn drop_private_steps(&mut self) {
        let results: Vec<_> = self.returns.iter().chain(self.stores.iter().map(|store| &store.1)).cloned().collect();
        let is_private = |origin: &Origin| matches!(origin, Origin::New { .. }) && !results.contains(origin);
        let is_used = |step: &Step| match &step.action {
            Action::Work { on, uses, .. } if !uses.iter().all(|it| is_private(&it.0)) => Some(on.clone()),
            Action::Record { on, .. } | Action::StreamWaits { stream: on, .. } => Some(on.clone()),
            _ => None,
        };
        let used: Vec<_> = self.steps.iter().filter_map(is_used).collect();
        self.steps.retain(|step| match &step.action {
            Action::Work { on, .. } | Action::WaitForStream(on) => !is_private(on) || used.contains(on),
            Action::Free { memory, on } => !is_private(memory) || on.is_none() && step.is_certain,
            _ => true,
        });
    }
}
