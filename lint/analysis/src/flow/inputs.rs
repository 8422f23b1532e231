//! Where each unknown value comes from: the access path that leads to it.

use std::sync::Arc;

use super::{World, heap::Key};
use crate::{
    api::Memory,
    facts::{Facts, Held, Holder, Place},
    logic::{Symbol, fingerprint},
    program::{AdtId, ConstantId, FunctionId, Program, Ty},
    syntax::Name,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathId(u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    Parameter(usize),
    Static(ConstantId),
    /// A variable of C code, by its place among those that were met.
    CStatic(usize),
    /// A value that a callee has made or changed. Only its type is known.
    Made,
}

#[derive(Clone)]
pub enum PathStep {
    Start,
    Part(PathId, Key),
    Length(PathId),
}

#[derive(Clone)]
pub struct AccessPath {
    pub root: Root,
    pub step: PathStep,
    pub ty: Ty,
}

#[derive(Default)]
pub struct Inputs {
    paths: Vec<AccessPath>,
    /// By the symbol's number.
    of_symbols: Vec<Option<PathId>>,
}

impl std::ops::Index<PathId> for Inputs {
    type Output = AccessPath;

    fn index(&self, id: PathId) -> &AccessPath {
        &self.paths[id.0 as usize]
    }
}

impl Inputs {
    pub fn of(&self, symbol: Symbol) -> Option<PathId> {
        self.of_symbols.get(symbol.index()).copied().flatten()
    }

    pub fn add_root(&mut self, symbol: Symbol, root: Root, ty: &Ty) {
        self.add(symbol, || AccessPath { root, step: PathStep::Start, ty: *ty });
    }

    /// The path of a value whose type has become known. One that had none counts as made.
    pub fn typed(&mut self, symbol: Symbol, ty: &Ty) -> PathId {
        let id = self.add(symbol, || AccessPath { root: Root::Made, step: PathStep::Start, ty: *ty });
        let path = &mut self.paths[id.0 as usize];
        if path.ty == Ty::Unknown {
            path.ty = *ty;
        }
        id
    }

    /// Notes that `symbol` lies one step beyond a value, if that has a path.
    pub fn add_step(&mut self, symbol: Symbol, base: Option<PathId>, step: impl FnOnce(PathId) -> PathStep, ty: &Ty) {
        if let Some((base, root)) = base.map(|base| (base, self[base].root)) {
            self.add(symbol, || AccessPath { root, step: step(base), ty: *ty });
        }
    }

    fn add(&mut self, symbol: Symbol, path: impl FnOnce() -> AccessPath) -> PathId {
        if self.of_symbols.len() <= symbol.index() {
            self.of_symbols.resize(symbol.index() + 1, None);
        }
        *self.of_symbols[symbol.index()].get_or_insert_with(|| {
            self.paths.push(path());
            PathId(self.paths.len() as u32 - 1)
        })
    }

    /// Whether the value was there before the function began.
    pub fn is_input(&self, path: Option<PathId>) -> bool {
        path.is_some_and(|path| self[path].root != Root::Made)
    }

    pub fn parent(&self, path: PathId) -> Option<PathId> {
        match self[path].step {
            PathStep::Start => None,
            PathStep::Part(base, _) | PathStep::Length(base) => Some(base),
        }
    }

    /// A path and those that it leads on from, back to its root.
    pub fn ancestors(&self, path: PathId) -> impl Iterator<Item = PathId> {
        std::iter::successors(Some(path), |&path| self.parent(path))
    }

    /// Whether `outer` is among the ancestors of `path`. Each is older than those that lead on from it.
    pub fn leads_through(&self, path: PathId, outer: PathId) -> bool {
        self.ancestors(path).find(|&it| it <= outer) == Some(outer)
    }

    /// Whether a path leads through a collection.
    pub fn has_element(&self, path: PathId) -> bool {
        let mut steps = self.ancestors(path);
        steps.any(|path| matches!(self[path].step, PathStep::Part(_, Key::Index(_))))
    }

    /// The enums that a path leads into, each with the variant that it takes.
    pub fn variants(&self, path: PathId) -> Vec<(PathId, Name)> {
        let steps = self.ancestors(path);
        let variants = steps.filter_map(|path| match &self[path].step {
            PathStep::Part(base, Key::Field(name)) if name.starts_with(Key::DOWNCAST) => Some((*base, *name)),
            PathStep::Part(base, Key::Field(name)) => Some((*base, name.split_once('.')?.0.into())),
            _ => None,
        });
        variants.collect()
    }

    /// The named fields on a path from its root on, each with the program's type that it belongs to.
    pub fn fields(&self, path: PathId) -> Vec<(Option<AdtId>, &Name)> {
        let steps = self.ancestors(path).filter_map(|path| {
            let PathStep::Part(base, Key::Field(name)) = &self[path].step else { return None };
            match self[*base].ty.peeled() {
                Ty::Adt(adt, _) => Some((Some(*adt), name)),
                Ty::Option(_) | Ty::Result(_) => None,
                _ => (!name.starts_with(Key::DOWNCAST)).then_some((None, name)),
            }
        });
        let mut fields: Vec<_> = steps.collect();
        fields.reverse();
        fields
    }

    /// What the facts say that a path can hold. The outermost place that is fully known tells most.
    pub fn held(&self, path: PathId, function: FunctionId, facts: &Facts) -> Option<Arc<Held>> {
        self.best_answer(path, function, &|place| Some(facts.held(place)))
    }

    /// The kind of memory for the host that a field holds the address of, if any.
    pub fn host_memory(&self, path: PathId, function: FunctionId, world: World) -> Option<Memory> {
        let fields = Some(self.fields(path)).filter(|fields| !fields.is_empty())?;
        // Each value of a type with many buffers asks the same for all of them.
        let question = fingerprint((self.start(path, function, &fields), &fields));
        let ask = |place| world.facts.held_if_traced(place);
        world.analyses.host_memory.get(question, || self.best_answer(path, function, &ask)?.host_memory())
    }

    /// What the facts call the root of a path with these fields, if that tells more than their types.
    fn start(&self, path: PathId, function: FunctionId, fields: &[(Option<AdtId>, &Name)]) -> Option<Holder> {
        match self[path].root {
            Root::Static(id) => Some(Holder::Static(id)),
            Root::Parameter(at) if fields.first().is_none_or(|field| field.0.is_none()) => {
                Some(Holder::Parameter(function, at))
            }
            _ => None,
        }
    }

    fn best_answer(
        &self,
        path: PathId,
        function: FunctionId,
        ask: &dyn Fn(Place) -> Option<Arc<Held>>,
    ) -> Option<Arc<Held>> {
        let fields = self.fields(path);
        let names = |from: usize| fields[from..].iter().map(|field| *field.1).collect();
        let start = self.start(path, function, &fields);
        let by_type = fields
            .iter()
            .enumerate()
            .filter_map(|(at, (adt, name))| Some((Holder::Field((*adt)?, Name::clone(name)), names(at + 1))));
        let mut partial: Option<Arc<Held>> = None;
        for held in start.map(|holder| (holder, names(0))).into_iter().chain(by_type).filter_map(ask) {
            if held.is_known() {
                return Some(held);
            }
            partial = partial.filter(|it| !it.sources.is_empty()).or(Some(held));
        }
        partial
    }

    /// A path as the source would spell it, unless it leads through an element or a variant.
    pub fn spell(&self, path: PathId, function: FunctionId, program: &Program) -> Option<String> {
        match (&self[path].step, self[path].root) {
            (PathStep::Start, Root::Parameter(at)) => {
                Some(program.signature(function).names.get(at)?.to_string()).filter(|name| !name.is_empty())
            }
            (PathStep::Part(base, Key::Field(name)), _) if !name.contains('.') => match self[*base].ty.peeled() {
                Ty::Adt(..) | Ty::Tuple(_) => Some(format!("{}.{name}", self.spell(*base, function, program)?)),
                _ => None,
            },
            _ => None,
        }
    }
}
