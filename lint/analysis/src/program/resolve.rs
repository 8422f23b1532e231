//! Follows paths through modules, imports, globs and crates.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{AdtId, AliasId, ConstantId, FunctionId, ModuleId, OwnerId, Program};
use crate::{
    api::{External, Library},
    stored::Names,
    syntax::Name,
};

/// How many imports one name may lead through.
const MAX_IMPORTS: usize = 32;

#[derive(Clone, Debug)]
pub enum Def {
    Module(ModuleId),
    Adt(AdtId),
    Variant(AdtId, Name),
    Alias(AliasId),
    Trait(OwnerId),
    Function(FunctionId),
    Constant(ConstantId),
    External(External),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Namespace {
    Types,
    Values,
}

/// The state of one look-up.
#[derive(Default)]
struct Search {
    /// The imports that are being followed.
    open: Vec<(ModuleId, Name)>,
    /// Whether globs themselves are being resolved, which must not ask for other modules' globs.
    is_for_glob: bool,
}

impl Program<'_> {
    /// What `path` leads to, and the segments that are left over, as `new` is in `Solver::new`.
    pub fn resolve<'n>(&self, module: ModuleId, path: &'n [Name], namespace: Namespace) -> (Def, &'n [Name]) {
        self.follow(module, path, namespace, &mut Search::default())
    }

    /// What a single word means, if the program defines or imports it.
    pub fn lookup(&self, module: ModuleId, name: &Name, namespace: Namespace) -> Option<Def> {
        self.in_scope(module, name, namespace, &mut Search::default())
    }

    fn follow<'n>(&self, from: ModuleId, path: &'n [Name], last: Namespace, search: &mut Search) -> (Def, &'n [Name]) {
        let namespace = |rest: &[Name]| if rest.is_empty() { last } else { Namespace::Types };
        let Some((first, mut rest)) = path.split_first() else { return (Def::External(External::default()), path) };
        let mut def = self.first_segment(from, first, namespace(rest), search);
        loop {
            def = self.as_library_item(def);
            let Some((name, after)) = rest.split_first() else { return (def, rest) };
            def = match def {
                Def::External(external) => return (Def::External(external.join(rest)), &[]),
                Def::Module(module) if name == "super" => Def::Module(self.parent(module)),
                Def::Module(module) => self
                    .in_module(module, name, namespace(after), search)
                    .unwrap_or_else(|| self.unexplained(module, name, search)),
                Def::Adt(adt) if self.has_variant(adt, name) => Def::Variant(adt, *name),
                _ => return (def, rest),
            };
            rest = after;
        }
    }

    fn first_segment(&self, from: ModuleId, name: &Name, namespace: Namespace, search: &mut Search) -> Def {
        let krate = &self.crates[self[from].krate];
        let exporter = name.strip_prefix("__crate").and_then(|index| self.crates.get(index.parse::<usize>().ok()?));
        match name.as_str() {
            "crate" => Some(Def::Module(krate.root)),
            "self" => Some(Def::Module(self.named_module(from))),
            "super" => Some(Def::Module(self.parent(from))),
            _ => exporter.map(|krate| Def::Module(krate.root)),
        }
        .or_else(|| self.in_scope(from, name, namespace, search))
        .or_else(|| self.extern_crate(from, self[krate.root].extern_crates.get(name).unwrap_or(name)))
        // The imports of the 2015 edition start from the root.
        .or_else(|| self.in_module(krate.root, name, namespace, search).filter(|_| krate.target.edition == 2015))
        .unwrap_or_else(|| self.unexplained(from, name, search))
    }

    fn extern_crate(&self, from: ModuleId, name: &Name) -> Option<Def> {
        if name == "self" {
            return Some(Def::Module(self.crates[self[from].krate].root));
        }
        let dependencies = &self.crates[self[from].krate].target.dependencies;
        let dependency = dependencies.iter().find(|dependency| *name == *dependency.name);
        let library = Library::of_package(dependency.map_or(name, |dependency| &dependency.package));
        if let Some(krate) = dependency.and_then(|it| self.crates.get(it.index?)).filter(|_| library.is_none()) {
            return Some(Def::Module(krate.root));
        }
        let external = External { libraries: library.into_iter().collect(), path: Names::from_iter([*name]) };
        let is_standard = matches!(name.as_str(), "std" | "core" | "alloc");
        (library.is_some() || dependency.is_some() || is_standard).then_some(Def::External(external))
    }

    /// A name of the prelude, of a glob from an unread crate, or of an item that a macro makes.
    fn unexplained(&self, module: ModuleId, name: &Name, search: &mut Search) -> Def {
        let mut libraries = SmallVec::new();
        for scope in self.blocks_around(module) {
            for glob in self.globs(scope, search).iter() {
                if let Def::External(external) = glob {
                    libraries.extend_from_slice(&external.libraries);
                }
            }
        }
        libraries.sort();
        libraries.dedup();
        Def::External(External { libraries, path: Names::from_iter([*name]) })
    }

    /// Where cudarc or rsmpi is itself being checked, its tests mean the described API and not its source.
    fn as_library_item(&self, def: Def) -> Def {
        let (module, name) = match def {
            Def::Adt(id) => (self[id].module, self[id].name),
            Def::Trait(id) => (self[id].module, &self[id].name),
            Def::Function(id) => (self[id].scope.module, self[id].name),
            _ => return def,
        };
        let Some(library) = self.library_of(module) else { return def };
        let path = Names::from_iter([self[self.named_module(module)].name, *name]);
        Def::External(External { libraries: [library].into_iter().collect(), path })
    }

    fn blocks_around(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(module), |&inner| self[inner].parent.filter(|_| self[inner].is_block))
    }

    fn named_module(&self, module: ModuleId) -> ModuleId {
        self.blocks_around(module).last().unwrap_or(module)
    }

    fn parent(&self, module: ModuleId) -> ModuleId {
        self.named_module(self[self.named_module(module)].parent.unwrap_or(module))
    }

    fn has_variant(&self, adt: AdtId, name: &Name) -> bool {
        self[adt].syntax.variants.iter().any(|variant| variant.name == *name)
    }

    fn in_scope(&self, module: ModuleId, name: &Name, namespace: Namespace, search: &mut Search) -> Option<Def> {
        self.blocks_around(module).find_map(|module| self.in_module(module, name, namespace, search))
    }

    fn in_module(&self, module: ModuleId, name: &Name, namespace: Namespace, search: &mut Search) -> Option<Def> {
        self.declared(module, name, namespace, search).or_else(|| {
            self.globs(module, search).iter().find_map(|glob| match *glob {
                Def::Module(other) => self.declared(other, name, namespace, search),
                Def::Adt(adt) => self.has_variant(adt, name).then(|| Def::Variant(adt, *name)),
                _ => None,
            })
        })
    }

    /// An item of the module, or one that it imports by name.
    fn declared(&self, id: ModuleId, name: &Name, namespace: Namespace, search: &mut Search) -> Option<Def> {
        let (module, is_type) = (&self[id], namespace == Namespace::Types);
        if let Some(def) = if is_type { &module.types } else { &module.values }.get(name) {
            return Some(def.clone());
        }
        if let Some(real) = module.extern_crates.get(name).filter(|_| is_type) {
            return self.extern_crate(id, real);
        }
        let paths = module.imports.get(name)?;
        if search.open.len() > MAX_IMPORTS || search.open.contains(&(id, *name)) {
            return None;
        }
        search.open.push((id, *name));
        let found = paths.iter().map(|path| self.follow(id, path, namespace, search).0);
        // An import of a function leaves no more than its bare name among the types.
        let is_found = |def: &Def| !matches!(def, Def::External(it) if it.path.len() == 1 && it.libraries.is_empty());
        let found = found.into_iter().find(is_found);
        search.open.pop();
        found
    }

    /// Everything that the module imports with `*`, and that those modules import so in turn.
    fn globs(&self, module: ModuleId, search: &mut Search) -> Cow<'_, [Def]> {
        if self[module].globs.is_empty() {
            return Cow::default();
        }
        if search.is_for_glob {
            return self.direct_globs(module, search).into();
        }
        let closure = self[module].resolved_globs.get_or_init(|| {
            let search = &mut Search { is_for_glob: true, ..Search::default() };
            let (mut all, mut seen, mut next) = (self.direct_globs(module, search), vec![module], 0);
            while let Some(glob) = all.get(next) {
                if let Def::Module(other) = *glob
                    && !seen.contains(&other)
                {
                    seen.push(other);
                    all.extend(self.direct_globs(other, search));
                }
                next += 1;
            }
            all
        });
        closure.into()
    }

    fn direct_globs(&self, module: ModuleId, search: &mut Search) -> Vec<Def> {
        let mark = (module, Name::new_static("*"));
        if search.open.iter().filter(|open| open.1 == "*").count() > 1 || search.open.contains(&mark) {
            return Vec::new();
        }
        search.open.push(mark);
        let globs = self[module].globs.iter().map(|path| self.follow(module, path, Namespace::Types, search).0);
        let globs = globs.collect();
        search.open.pop();
        globs
    }
}
