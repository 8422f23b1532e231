//! Reads host code, to tell what a C function that Rust calls does on the GPU.
//!
//! Each function is summarized once, in terms of its parameters, and its callers apply the summary. Conditions are
//! not evaluated, and template arguments play no part.

mod body;
mod call;
mod export;
mod launcher;
mod summary;
mod toolkit;
mod value;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use self::body::{Body, Capture};
pub use self::launcher::{Action, Direction, Launcher, Origin, Resource, Step, WorkKind};
use self::summary::{Effect, Event, Summary};
use self::value::{Root, Value};
use crate::access::{self, PointerUse};
use crate::item::{Item, ItemKind};
use crate::memo::Memo;
use crate::module::Module;
use crate::name::Name;
use crate::syntax::Function;
use crate::unit::Unit;

const MAX_CALL_DEPTH: usize = 40;
/// In one function.
const MAX_LAMBDA_CALLS: usize = 2000;
/// Of the overloads and specializations of one name.
const MOST_CALLEES: usize = 12;

/// The translation units that are linked together. They must have one compiler. Nothing is read until it is asked.
pub struct HostCode {
    modules: Vec<Arc<Module>>,
    /// The modules that define a function or a kernel of each name.
    definers: OnceLock<FxHashMap<Name, Vec<usize>>>,
    summaries: Memo<usize, Arc<Summary>>,
    kernels: Memo<usize, Option<Arc<[PointerUse]>>>,
}

#[derive(Clone, Copy)]
struct Callee<'a> {
    unit: &'a Unit,
    function: &'a Function,
    class: Option<Name>,
}

fn is_code(kind: ItemKind) -> bool {
    matches!(kind, ItemKind::Function | ItemKind::Kernel)
}

impl HostCode {
    pub fn new(modules: Vec<Arc<Module>>) -> Self {
        Self { modules, definers: OnceLock::new(), summaries: Memo::default(), kernels: Memo::default() }
    }

    /// What the function that is exported under this name does, if one is defined.
    pub fn launcher(&self, name: &str) -> Option<Launcher> {
        let is_exported = |(_, item): &(&Unit, &Item)| {
            item.kind == ItemKind::Function && !item.is_template() && !item.is_marked("static")
        };
        let mut definitions: Vec<_> = self.definitions(Name::new(name)).filter(is_exported).collect();
        definitions.sort_by_key(|(_, item)| (!item.is_marked("extern"), item.scope.is_some()));
        let (unit, item) = *definitions.first()?;
        let function = unit.function(item)?;
        let summary = self.summary(&Callee { unit, function, class: None }, &mut Vec::new());
        Some(export::launcher(unit, function, &summary))
    }

    fn definers(&self) -> &FxHashMap<Name, Vec<usize>> {
        self.definers.get_or_init(|| {
            let (mut definers, mut seen) = (FxHashMap::<_, Vec<_>>::default(), rustc_hash::FxHashSet::default());
            for (index, module) in self.modules.iter().enumerate() {
                let items = module.unit().into_iter().flat_map(|unit| &unit.items);
                for item in items.filter(|item| is_code(item.kind) && seen.insert(item.address())) {
                    let known = definers.entry(item.names[0]).or_default();
                    known.extend((known.last() != Some(&index)).then_some(index));
                }
            }
            definers
        })
    }

    fn definitions(&self, name: Name) -> impl Iterator<Item = (&Unit, &Item)> {
        let units = self.definers().get(&name).into_iter().flatten().filter_map(|&at| self.modules[at].unit().ok());
        units.flat_map(move |unit| unit.named(name).filter(|item| is_code(item.kind)).map(move |item| (unit, item)))
    }

    fn defines(&self, unit: &Unit, name: Name) -> bool {
        unit.named(name).any(|item| is_code(item.kind)) || self.definers().contains_key(&name)
    }

    /// The definitions that a name may mean to code in `unit`: its own, or else those of the other units.
    fn resolve<'a>(
        &'a self,
        unit: &'a Unit,
        name: Name,
        scope: Option<Name>,
        kind: ItemKind,
    ) -> Vec<(&'a Unit, &'a Item)> {
        let own = unit.visible(name, scope, |it| it == kind);
        if !own.is_empty() {
            return own.into_iter().map(|item| (unit, item)).collect();
        }
        self.definitions(name)
            .filter(|(_, item)| item.kind == kind && !item.is_marked("static"))
            .take(MOST_CALLEES)
            .collect()
    }

    fn callees<'a>(&'a self, unit: &'a Unit, name: Name, scope: Option<Name>, arguments: usize) -> Vec<Callee<'a>> {
        let is_host = |item: &Item| item.is_marked("__host__") || !item.is_marked("__device__");
        let fitting = |(unit, item): (&'a Unit, &'a Item)| {
            let function = is_host(item).then(|| unit.function(item))?.filter(|it| it.accepts(arguments))?;
            Some(Callee { unit, function, class: None })
        };
        let mut callees: Vec<_> =
            self.resolve(unit, name, scope, ItemKind::Function).into_iter().filter_map(fitting).collect();
        if callees.is_empty() {
            let others =
                self.definitions(name).filter(|(_, item)| item.kind == ItemKind::Function && !item.is_marked("static"));
            callees.extend(others.filter_map(fitting).take(MOST_CALLEES));
        }
        callees.truncate(MOST_CALLEES);
        callees
    }

    /// What each kernel of this name does with its parameters.
    fn kernels(&self, unit: &Unit, name: Name) -> Vec<Arc<[PointerUse]>> {
        let accesses = |(unit, item): (&Unit, &Item)| {
            let read = || Some(access::parameters(unit, item)?.iter().map(|parameter| parameter.access).collect());
            self.kernels.get(item.address(), read)
        };
        self.resolve(unit, name, None, ItemKind::Kernel).into_iter().filter_map(accesses).collect()
    }

    /// A recursive call adds nothing to what its first level does. One that lies too deep is not seen.
    fn summary(&self, callee: &Callee, callers: &mut Vec<usize>) -> Arc<Summary> {
        let Callee { unit, function, class } = *callee;
        let key = std::ptr::from_ref(function).addr();
        if callers.contains(&key) {
            return Arc::default();
        }
        if callers.len() == MAX_CALL_DEPTH {
            let given = (0..function.parameters.len()).map(|at| Value::of(Root::Parameter(at))).collect();
            let effect = Effect::Act(Action::Unseen { name: function.name.to_string(), given });
            let span = function.parameters.first().map(|parameter| parameter.span).unwrap_or_default();
            return Arc::new(Summary { events: vec![Event { effect, conditions: 0, span }], ..Summary::default() });
        }
        self.summaries.get(key, || {
            callers.push(key);
            let (locals, lambdas, summary) = Default::default();
            let lambda_calls = (MAX_LAMBDA_CALLS, 0);
            let body = Body {
                capture: Capture::default(),
                code: self,
                unit,
                function,
                class,
                callers,
                locals,
                lambdas,
                conditions: 0,
                lambda_calls,
                summary,
            };
            let summary = body.read();
            callers.pop();
            Arc::new(summary)
        })
    }
}
