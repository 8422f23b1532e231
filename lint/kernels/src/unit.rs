//! A preprocessed translation unit, as a list of top-level items. An item is parsed when first needed, so unused code
//! costs almost nothing, and a syntax error spoils one statement only.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::item::{Item, ItemKind};
use crate::limits::Refusal;
use crate::name::Name;
use crate::preprocess::{Compiler, Selection};
use crate::syntax::{self, Definition, Function, Record, Stmt, Type};
use crate::traits::Traits;

pub(crate) struct Unit {
    pub compiler: Arc<Compiler>,
    pub items: Vec<Arc<Item>>,
    /// The first item of the main file. Those of the headers come before it.
    pub first_own: usize,
    /// Whether a header that is not the toolkit's was not found.
    pub lacks_headers: bool,
    by_name: FxHashMap<Name, Vec<u32>>,
    /// Of all the items of a name, and all that they may refer to.
    traits: FxHashMap<Name, OnceLock<Traits>>,
}

impl Unit {
    pub fn new(compiler: Arc<Compiler>, selection: &Selection) -> Result<Self, Refusal> {
        let (items, first_own) = selection.items()?;
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for (index, item) in items.iter().enumerate().filter(|(_, item)| item.kind != ItemKind::Instantiation) {
            item.names.iter().for_each(|name| by_name.entry(*name).or_default().push(index as u32));
        }
        let traits = by_name.keys().map(|name| (*name, OnceLock::new())).collect();
        let lacks_headers = selection.missing.iter().any(|header| !is_standard(header));
        Ok(Self { compiler, items, first_own, lacks_headers, by_name, traits })
    }

    pub fn named(&self, name: Name) -> impl DoubleEndedIterator<Item = &Item> + Clone {
        self.by_name.get(&name).into_iter().flatten().map(|&index| &*self.items[index as usize])
    }

    /// The items that `scope::name` may mean, or that `name` may mean to code in `scope`.
    pub fn visible(&self, name: Name, scope: Option<Name>, wanted: impl Fn(ItemKind) -> bool) -> Vec<&Item> {
        let mut items: Vec<_> = self.named(name).filter(|item| wanted(item.kind)).collect();
        if let Some(scope) = [scope, None].into_iter().find(|&scope| items.iter().any(|item| item.scope == scope)) {
            items.retain(|item| item.scope == scope);
        }
        items
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().map(Arc::as_ref).filter(|item| item.kind == ItemKind::Kernel)
    }

    pub fn definition<'a>(&self, item: &'a Item) -> Option<&'a Definition> {
        let is_type = |name| self.named(name).any(|item| item.kind == ItemKind::Type && item.names[0] == name);
        item.parsed.get_or_init(|| syntax::parse(&item.tokens, item.scope, &is_type)).as_ref()
    }

    pub fn function<'a>(&self, item: &'a Item) -> Option<&'a Function> {
        match self.definition(item)? {
            Definition::Function(function) => Some(function),
            Definition::Declarations(..) => None,
        }
    }

    pub fn record<'a>(&self, item: &'a Item) -> Option<&'a Record> {
        let definition = Some(item).filter(|item| item.kind == ItemKind::Type).and_then(|item| self.definition(item));
        let Definition::Declarations(_, declarations) = definition? else { return None };
        declarations.iter().find_map(|declaration| match declaration {
            Stmt::Alias(_, Type::Record(record)) => Some(&**record),
            _ => None,
        })
    }

    /// An item and all that it may refer to, by name alone.
    pub fn reach<'a>(&'a self, item: &'a Item) -> Vec<&'a Item> {
        let (mut reached, mut seen, mut next) = (vec![item], FxHashSet::default(), 0);
        while let Some(item) = reached.get(next) {
            for &word in item.words().iter().filter(|word| self.by_name.contains_key(word) && seen.insert(**word)) {
                reached.extend(self.named(word).filter(|item| item.kind != ItemKind::Kernel));
            }
            next += 1;
        }
        reached
    }

    pub fn traits(&self, item: &Item) -> Traits {
        self.reach(item).into_iter().map(Item::traits).fold(Traits::default(), Traits::with)
    }

    pub fn traits_of_name(&self, name: Name) -> Traits {
        let all = || self.named(name).map(|item| self.traits(item)).fold(Traits::default(), Traits::with);
        self.traits.get(&name).map(|traits| *traits.get_or_init(all)).unwrap_or_default()
    }
}

/// Whether a header belongs to the toolkit or to the C library.
fn is_standard(header: &str) -> bool {
    const FOLDERS: [&str; 7] = ["cub", "cuda", "cooperative_groups", "crt", "nv", "nvtx3", "thrust"];
    const NAMES: &str = "assert cooperative_groups cuComplex cublasLt cublas_v2 cuda cuda_awbarrier cuda_bf16 cuda_fp16 \
        cuda_fp4 cuda_fp6 cuda_fp8 cuda_pipeline cuda_pipeline_primitives cuda_profiler_api cuda_runtime \
        cuda_runtime_api cudaTypedefs curand curand_kernel device_atomic_functions device_functions \
        device_launch_parameters device_types driver_functions driver_types float inttypes limits math \
        math_constants mma nccl stdbool stddef stdint stdio stdlib string vector_functions vector_types";
    match header.split_once('/') {
        Some((folder, _)) => FOLDERS.contains(&folder),
        None => {
            !header.contains('.') || header.strip_suffix(".h").is_some_and(|it| NAMES.split(' ').any(|name| name == it))
        }
    }
}
