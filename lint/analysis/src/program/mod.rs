//! The definitions of all crates, and what names and types refer to.

mod collect;
mod holders;
mod load;
mod members;
mod reach;
mod resolve;
mod ty;

use std::{borrow::Cow, sync::OnceLock};

use inflight_kernels::Memo;
use rustc_hash::FxHashMap;

pub use self::{
    load::{Forest, Tree},
    members::Methods,
    reach::{Reach, is_ubiquitous},
    resolve::{Def, Namespace},
    ty::{Bindings, Ty},
};
use crate::{
    crates::Crate,
    source::{Sources, Span, scan::Mention},
    stored::Names,
    syntax::{self, Attributes, Generics, Name, Type},
};

macro_rules! ids {
    ($($id:ident => $table:ident: $entry:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(usize);

        impl From<$id> for usize {
            /// Items of one kind are numbered from 0 without gaps.
            fn from(id: $id) -> Self {
                id.0
            }
        }

        impl<'a> std::ops::Index<$id> for Program<'a> {
            type Output = $entry<'a>;

            fn index(&self, id: $id) -> &Self::Output {
                &self.$table[id.0]
            }
        }
    )*};
}

ids! {
    ModuleId => modules: Module,
    FunctionId => functions: Function,
    AdtId => adts: Adt,
    ConstantId => constants: Constant,
    AliasId => aliases: Alias,
    OwnerId => owners: Owner
}

pub struct Program<'a> {
    pub sources: &'a Sources,
    pub crates: Vec<CrateInfo<'a>>,
    /// Every `#[inflight::allow]`, once for each crate that has it.
    pub allows: Vec<&'a syntax::Allow>,
    /// The macros in selected code whose items are not read, as far as their files speak of CUDA or MPI.
    pub unexpanded: Vec<Unexpanded<'a>>,
    modules: Vec<Module<'a>>,
    functions: Vec<Function<'a>>,
    adts: Vec<Adt<'a>>,
    constants: Vec<Constant<'a>>,
    aliases: Vec<Alias<'a>>,
    owners: Vec<Owner<'a>>,
    /// The items of `impl` blocks and traits, in the order of their crates.
    members: FxHashMap<Name, Vec<(OwnerId, Def)>>,
    /// The answers of [`Self::methods_of`].
    methods: Memo<u64, Methods>,
    macros: FxHashMap<Name, Vec<Macro<'a>>>,
    /// The functions that C code can call, by the names that it uses.
    exports: FxHashMap<Name, Vec<FunctionId>>,
}

pub struct CrateInfo<'a> {
    pub target: &'a Crate,
    root: ModuleId,
    /// The crate itself and those that it depends on, directly or not: the nearest first, and sorted.
    pub visible: Vec<usize>,
    in_order: Vec<usize>,
    /// The crates that can be in one program with it, sorted. Its facts come from no other.
    pub linked: Vec<usize>,
    /// Whether any of the visible crates uses cudarc.
    pub uses_cudarc: bool,
    /// Whether any of them may use cudarc or rsmpi, so that a name of theirs can mean them.
    uses_api: bool,
    /// Whether any of them may use MPI or NCCL. Elsewhere `send` and `recv` are a channel's.
    communicates: bool,
    /// Whether it is an integration test or a benchmark.
    is_test: bool,
}

#[derive(Default)]
pub struct Module<'a> {
    name: Name,
    krate: usize,
    parent: Option<ModuleId>,
    /// It holds the items of a function's body, and sees the names around it.
    is_block: bool,
    /// It is compiled for tests only.
    pub is_test: bool,
    types: FxHashMap<Name, Def>,
    values: FxHashMap<Name, Def>,
    imports: FxHashMap<Name, Vec<&'a [Name]>>,
    extern_crates: FxHashMap<Name, Name>,
    globs: Vec<&'a [Name]>,
    resolved_globs: OnceLock<Vec<Def>>,
}

/// Where names are looked up from.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub module: ModuleId,
    pub owner: Option<OwnerId>,
    pub generics: Option<&'a Generics>,
}

pub struct Function<'a> {
    pub name: &'a Name,
    pub syntax: &'a syntax::Function,
    pub attributes: &'a Attributes,
    pub scope: Scope<'a>,
    /// Whether its file speaks of CUDA, streams or MPI at all.
    is_near_api: bool,
    signature: OnceLock<Signature>,
}

pub struct Signature {
    pub names: Names,
    pub parameters: Vec<Ty>,
    pub output: Ty,
}

pub struct Adt<'a> {
    pub name: &'a Name,
    pub syntax: &'a syntax::Adt,
    pub is_copy: bool,
    module: ModuleId,
    /// For each variant.
    field_types: OnceLock<Vec<Vec<Ty>>>,
}

pub struct Constant<'a> {
    pub name: &'a Name,
    pub syntax: &'a syntax::Constant,
    pub scope: Scope<'a>,
    ty: OnceLock<Ty>,
}

pub struct Alias<'a> {
    ty: &'a Type,
    scope: Scope<'a>,
}

/// An `impl` block or a trait.
pub struct Owner<'a> {
    /// The trait's name, or the last word of the type that the block is for.
    pub name: Name,
    /// `None` for a trait.
    pub block: Option<&'a syntax::Impl>,
    supertraits: &'a [Name],
    module: ModuleId,
    self_type: OnceLock<Ty>,
    implemented: OnceLock<Option<OwnerId>>,
}

/// A `macro_rules!`.
pub struct Macro<'a> {
    pub rules: Span,
    pub krate: usize,
    mentions: &'a [Mention],
}

/// An invocation of a macro that makes items.
pub struct Unexpanded<'a> {
    pub name: &'a Name,
    pub span: Span,
    pub krate: usize,
    mentions: &'a [Mention],
}

impl<'a> Program<'a> {
    pub fn functions(&self) -> impl Iterator<Item = FunctionId> + use<> {
        (0..self.functions.len()).map(FunctionId)
    }

    pub fn constants(&self) -> impl Iterator<Item = ConstantId> + use<> {
        (0..self.constants.len()).map(ConstantId)
    }

    pub fn crate_of(&self, scope: Scope) -> usize {
        self[scope.module].krate
    }

    pub fn are_linked(&self, krate: usize, other: usize) -> bool {
        self.crates[krate].linked.binary_search(&other).is_ok()
    }

    pub fn crate_of_adt(&self, id: AdtId) -> usize {
        self[self[id].module].krate
    }

    /// Whether only tests run it.
    pub fn is_test(&self, id: FunctionId) -> bool {
        self[id].attributes.is_test
            || self[self[id].scope.module].is_test
            || self.crates[self.crate_of(self[id].scope)].is_test
    }

    pub fn is_main(&self, id: FunctionId) -> bool {
        self[id].name == "main" && self[id].scope.owner.is_none()
    }

    /// The Rust function that a declaration in an `extern` block stands for, if `viewer` is linked with one.
    pub fn exported(&self, name: &str, viewer: usize) -> Option<FunctionId> {
        let is_visible = |id: &FunctionId| self.crates[viewer].visible.contains(&self.crate_of(self[*id].scope));
        self.exports.get(name)?.iter().copied().find(is_visible)
    }

    pub fn signature(&self, id: FunctionId) -> &Signature {
        let Function { syntax, scope, signature, .. } = &self[id];
        signature.get_or_init(|| {
            let written = syntax.parameters.as_deref().map_or_else(|| self.read_parameters(syntax).into(), Cow::from);
            Signature {
                names: written.iter().map(|(name, _)| *name).collect(),
                parameters: written.iter().map(|(_, ty)| self.ty(*scope, ty)).collect(),
                output: syntax.output.as_ref().map_or(Ty::Tuple(Default::default()), |ty| self.ty(*scope, ty)),
            }
        })
    }

    fn read_parameters(&self, function: &syntax::Function) -> Vec<syntax::Parameter> {
        let file = self.sources.file(function.inputs.file);
        syntax::parameters(&file.text[function.inputs.range()]).unwrap_or_else(|| {
            let (line, _) = file.position(function.inputs.start);
            self.sources.refuse(&file.path, format!("does not parse: the parameters at line {line}"));
            Vec::from_iter(function.has_receiver.then(|| (Name::new_static("self"), Type::named("Self"))))
        })
    }

    pub fn constant_type(&self, id: ConstantId) -> Ty {
        let Constant { syntax, scope, ty, .. } = &self[id];
        *ty.get_or_init(|| self.ty(*scope, &syntax.ty))
    }

    /// The macro that `name!` at `place` means: the nearest one above it in its file, else its crate's, else another's.
    pub fn macro_named(&self, name: &str, krate: usize, place: Span) -> Option<&Macro<'a>> {
        let visible = self.macros.get(name)?.iter().filter(|it| self.crates[krate].visible.contains(&it.krate));
        visible.max_by_key(|it| {
            let is_above = it.rules.file == place.file && it.rules.start <= place.start;
            (it.krate == krate, is_above.then_some(it.rules.start))
        })
    }

    /// The segments of a function's path, from its crate on.
    pub fn path_of(&self, id: FunctionId) -> Vec<Name> {
        let scope = self[id].scope;
        let modules = std::iter::successors(Some(&self[scope.module]), |module| Some(&self[module.parent?]));
        let mut path: Vec<_> = modules.filter(|module| !module.is_block).map(|module| module.name).collect();
        path.reverse();
        path.extend(scope.owner.map(|owner| self[owner].name));
        path.push(*self[id].name);
        path
    }
}
