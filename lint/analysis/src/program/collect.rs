//! Enters the items of every crate in the program's tables.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::{
    Adt, AdtId, Alias, AliasId, Constant, ConstantId, CrateInfo, Def, Forest, Function, FunctionId, Macro, Module,
    ModuleId, Owner, OwnerId, Program, Scope, Unexpanded, load::Tree,
};
use crate::{
    api::Library,
    crates::Crate,
    source::Sources,
    syntax::{self, Item, ItemKind, Name},
};

impl<'a> Program<'a> {
    pub fn new(forest: &'a Forest, sources: &'a Sources) -> Self {
        let mut program = Self {
            sources,
            crates: Vec::new(),
            allows: Vec::new(),
            unexpanded: Vec::new(),
            modules: Vec::new(),
            functions: Vec::new(),
            adts: Vec::new(),
            constants: Vec::new(),
            aliases: Vec::new(),
            owners: Vec::new(),
            members: FxHashMap::default(),
            methods: Default::default(),
            macros: FxHashMap::default(),
            exports: FxHashMap::default(),
        };
        // The lock file has cudarc for all of a workspace's packages if one of them needs it.
        let names_cudarc = users(
            forest,
            |it| it == Library::Cudarc,
            |target, file| file.names_cudarc || target.cudarc.is_some() && file.names_api_type,
        );
        let names_api = users(forest, |_| true, |_, file| file.names_api_type);
        let names_communicator = users(forest, |it| it == Library::Mpi, |_, file| file.names_communicator);
        for (krate, (target, tree)) in forest.crates.iter().zip(&forest.trees).enumerate() {
            let root = program.add_module(Module { name: target.name.as_str().into(), krate, ..Module::default() });
            let visible = visible_crates(&forest.crates, krate);
            let uses_cudarc = visible.iter().any(|&other| names_cudarc[other]);
            let uses_api = uses_cudarc || visible.iter().any(|&other| names_api[other]);
            let communicates = visible.iter().any(|&other| names_communicator[other]);
            let is_test =
                target.root.parent().is_some_and(|folder| folder.ends_with("tests") || folder.ends_with("benches"));
            let mut in_order = visible.clone();
            in_order.sort_unstable();
            let linked = Vec::new();
            program.crates.push(CrateInfo {
                target,
                root,
                visible,
                in_order,
                linked,
                uses_cudarc,
                uses_api,
                communicates,
                is_test,
            });
            program.add_file(root, tree.as_ref());
        }
        for krate in 0..program.crates.len() {
            let mut is_linked = vec![false; program.crates.len()];
            let users = program.crates.iter().filter(|user| user.in_order.binary_search(&krate).is_ok());
            users.flat_map(|user| &user.visible).for_each(|&other| is_linked[other] = true);
            program.crates[krate].linked = (0..is_linked.len()).filter(|&other| is_linked[other]).collect();
        }
        program
    }

    fn add_module(&mut self, module: Module<'a>) -> ModuleId {
        self.modules.push(module);
        ModuleId(self.modules.len() - 1)
    }

    fn add_submodule(&mut self, parent: ModuleId, item: &Item) -> ModuleId {
        let (krate, is_block) = (self[parent].krate, matches!(item.kind, ItemKind::Function(_)));
        let target = self.crates[krate].target;
        let needs_tests = || !item.attributes.hold(&Crate { test: false, ..target.clone() });
        let is_test =
            self[parent].is_test || item.attributes.is_test || !item.attributes.cfg.is_empty() && needs_tests();
        let name = item.name;
        self.add_module(Module { name, krate, parent: Some(parent), is_block, is_test, ..Module::default() })
    }

    fn add_file(&mut self, module: ModuleId, tree: Option<&'a Tree>) {
        if let Some(tree) = tree.filter(|tree| tree.file.attributes.hold(self.crates[self[module].krate].target)) {
            self.allows.extend(&tree.file.attributes.allows);
            self.add_items(Scope { module, owner: None, generics: None }, &tree.file.items, tree);
        }
    }

    fn add_items(&mut self, scope: Scope<'a>, items: &'a [Item], tree: &'a Tree) {
        let target = self.crates[self.crate_of(scope)].target;
        for item in items.iter().filter(|item| item.attributes.hold(target)) {
            self.allows.extend(&item.attributes.allows);
            if let Some(def) = self.add_item(scope, item, tree) {
                self.define(scope, &item.name, def);
            }
        }
    }

    fn define(&mut self, scope: Scope, name: &Name, def: Def) {
        if let Some(owner) = scope.owner {
            if !self.is_library(scope.module) {
                self.members.entry(*name).or_default().push((owner, def));
            }
            return;
        }
        let is_constructor = matches!(def, Def::Adt(id) if self[id].syntax.is_constructor());
        let is_value = matches!(def, Def::Function(_) | Def::Constant(_));
        let module = &mut self.modules[scope.module.0];
        if is_value || is_constructor {
            module.values.insert(*name, def.clone());
        }
        if !is_value {
            module.types.insert(*name, def);
        }
    }

    fn add_item(&mut self, scope: Scope<'a>, item: &'a Item, tree: &'a Tree) -> Option<Def> {
        let (name, module) = (&item.name, &mut self.modules[scope.module.0]);
        match &item.kind {
            ItemKind::Use(path) => module.imports.entry(*name).or_default().push(path),
            ItemKind::Glob(path) => module.globs.push(path),
            ItemKind::ExternCrate(real) => drop(module.extern_crates.insert(*name, *real)),
            ItemKind::Include(_) => self.add_file(scope.module, tree.child(item)),
            ItemKind::Macro(rules, mentions) => {
                let krate = module.krate;
                self.macros.entry(*name).or_default().push(Macro { rules: *rules, krate, mentions });
            }
            ItemKind::Unexpanded(span, mentions) => {
                let krate = module.krate;
                let is_checked = self.crates[krate].target.selected && !self.is_library(scope.module);
                let invocation = Unexpanded { name, span: *span, krate, mentions };
                self.unexpanded.extend((is_checked && tree.file.is_near_api).then_some(invocation));
            }
            ItemKind::Impl(block) => {
                self.add_owner(scope, block.self_type.last_word(), Some(block), &block.items, tree);
            }
            ItemKind::Trait(supertraits, items) => {
                let id = self.add_owner(scope, *name, None, items, tree);
                self.owners[id.0].supertraits = supertraits;
                return Some(Def::Trait(id));
            }
            ItemKind::Module(inline) => {
                let module = self.add_submodule(scope.module, item);
                match inline {
                    Some(items) => self.add_items(Scope { module, ..scope }, items, tree),
                    None => self.add_file(module, tree.child(item)),
                }
                return Some(Def::Module(module));
            }
            ItemKind::Function(syntax) => return Some(Def::Function(self.add_function(scope, item, syntax, tree))),
            ItemKind::Adt(syntax) => {
                let (is_copy, field_types) = (item.attributes.is_copy, OnceLock::new());
                self.adts.push(Adt { name, syntax, is_copy, module: scope.module, field_types });
                return Some(Def::Adt(AdtId(self.adts.len() - 1)));
            }
            ItemKind::Alias(generics, ty) => {
                self.aliases.push(Alias { ty, scope: Scope { generics: Some(generics), ..scope } });
                return Some(Def::Alias(AliasId(self.aliases.len() - 1)));
            }
            ItemKind::Constant(syntax) => {
                self.constants.push(Constant { name, syntax, scope, ty: OnceLock::new() });
                return Some(Def::Constant(ConstantId(self.constants.len() - 1)));
            }
        }
        None
    }

    fn add_function(
        &mut self,
        mut scope: Scope<'a>,
        item: &'a Item,
        syntax: &'a syntax::Function,
        tree: &'a Tree,
    ) -> FunctionId {
        if !syntax.items.is_empty() {
            scope.module = self.add_submodule(scope.module, item);
            self.add_items(Scope { owner: None, ..scope }, &syntax.items, tree);
        }
        if let Some(export) = &item.attributes.export_name {
            let name = if export.is_empty() { &item.name } else { export };
            self.exports.entry(*name).or_default().push(FunctionId(self.functions.len()));
        }
        self.functions.push(Function {
            name: &item.name,
            syntax,
            attributes: &item.attributes,
            scope: Scope { generics: Some(&syntax.generics), ..scope },
            is_near_api: tree.file.is_near_api,
            signature: OnceLock::new(),
        });
        FunctionId(self.functions.len() - 1)
    }

    fn add_owner(
        &mut self,
        scope: Scope<'a>,
        name: Name,
        block: Option<&'a syntax::Impl>,
        items: &'a [Item],
        tree: &'a Tree,
    ) -> OwnerId {
        let (id, module) = (OwnerId(self.owners.len()), scope.module);
        self.owners.push(Owner {
            name,
            block,
            supertraits: &[],
            module,
            self_type: OnceLock::new(),
            implemented: OnceLock::new(),
        });
        if let Some(implemented) = block.and_then(|block| block.trait_path.as_ref()?.segments.last()) {
            // An empty block still brings the trait's provided methods.
            self.members.entry(*implemented).or_default().push((id, Def::Trait(id)));
        }
        self.add_items(Scope { owner: Some(id), ..scope }, items, tree);
        id
    }

    /// Whether the module belongs to a library that the API tables describe, and not to that library's tests.
    pub fn is_library(&self, module: ModuleId) -> bool {
        self.library_of(module).is_some()
    }

    pub(super) fn library_of(&self, module: ModuleId) -> Option<Library> {
        let target = self.crates[self[module].krate].target;
        Library::of_package(&target.name).filter(|_| !self[module].is_test && target.root.ends_with("lib.rs"))
    }
}

/// For each crate, whether it depends on one of some libraries, or has a file that names them.
fn users(forest: &Forest, is_meant: fn(Library) -> bool, names: fn(&Crate, &syntax::File) -> bool) -> Vec<bool> {
    let is_user = |(target, tree): (&Crate, &Option<Tree>)| {
        target.dependencies.iter().any(|dependency| Library::of_package(&dependency.package).is_some_and(is_meant))
            || tree.iter().flat_map(Tree::all).any(|tree| names(target, &tree.file))
    };
    forest.crates.iter().zip(&forest.trees).map(is_user).collect()
}

fn visible_crates(crates: &[Crate], first: usize) -> Vec<usize> {
    let (mut visible, mut next) = (vec![first], 0);
    while let Some(&krate) = visible.get(next) {
        for index in crates[krate].dependencies.iter().filter_map(|dependency| dependency.index) {
            if index < crates.len() && !visible.contains(&index) {
                visible.push(index);
            }
        }
        next += 1;
    }
    visible
}
