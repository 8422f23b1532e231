//! A preprocessed translation unit, as a list of top-level items. An item is parsed when first needed, so unused code
//! costs almost nothing, and a syntax error spoils one statement only.

mod brackets;
mod items;

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::brackets::{Bracketed, is_attribute};
pub(crate) use self::items::{Item, ItemKind, split_items};
use crate::compiler::Compiler;
use crate::limits::Refusal;
use crate::name::Name;
use crate::preprocess::Selection;
use crate::syntax::{self, Definition, Function, Record, Stmt, Type};

/// What the words of an item, and of all that it may refer to, give away without parsing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traits {
    pub uses_shared: bool,
    pub syncs: bool,
    pub syncs_warps: bool,
    pub shuffles: bool,
    /// Whether its threads may be ordered in global memory by fences, locks or barriers of the grid.
    pub fences: bool,
    pub uses_block_index: bool,
    /// How many axes of the block tell its threads apart.
    pub dimensions: usize,
}

impl Traits {
    pub fn is_quiet(self) -> bool {
        !self.uses_shared && !self.syncs
    }

    fn with(self, other: Self) -> Self {
        Self {
            uses_shared: self.uses_shared || other.uses_shared,
            syncs: self.syncs || other.syncs,
            syncs_warps: self.syncs_warps || other.syncs_warps,
            shuffles: self.shuffles || other.shuffles,
            fences: self.fences || other.fences,
            uses_block_index: self.uses_block_index || other.uses_block_index,
            dimensions: self.dimensions.max(other.dimensions),
        }
    }
}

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
        item.parsed.get_or_init(|| syntax::parse(item, &is_type)).as_ref()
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
    let prefixes = [
        "cuda",
        "cub",
        "curand",
        "cooperative_groups",
        "device_",
        "driver_",
        "mma.h",
        "nccl",
        "nvtx",
        "thrust/",
        "vector_",
        "std",
    ];
    !header.contains('.')
        || prefixes.iter().any(|it| header.starts_with(it)) && !header.contains("utils")
        || matches!(header, "math.h" | "float.h" | "limits.h" | "assert.h" | "string.h")
}

impl Item {
    /// Of its own words alone.
    fn traits(&self) -> Traits {
        *self.traits.get_or_init(|| {
            let mut traits = Traits::default();
            for (at, token) in self.tokens.iter().enumerate().filter(|(_, token)| token.name.len() > 2) {
                match token.name.as_str() {
                    "__shared__" => traits.uses_shared = true,
                    "threadIdx" => {
                        let is_axis = |axis: &&str| self.tokens.get(at + 2).is_some_and(|token| token.name == *axis);
                        let axes = ["x", "y"].iter().position(is_axis).map_or(3, |axis| axis + 1);
                        traits.dimensions = traits.dimensions.max(axes);
                    }
                    "__syncwarp" | "tiled_partition" => traits.syncs_warps = true,
                    "blockIdx" => traits.uses_block_index = true,
                    "this_grid" | "this_cluster" | "volatile" | "atomic_ref" | "atomic" => traits.fences = true,
                    "thread_index" => traits.dimensions = traits.dimensions.max(2),
                    "thread_rank" => traits.dimensions = traits.dimensions.max(1),
                    "sync" | "wait" | "arrive_and_wait" | "cub" | "__pipeline_commit" | "__pipeline_wait_prior" => {
                        traits.syncs = true
                    }
                    word => {
                        traits.syncs |= word.starts_with("__syncthreads")
                            || word.starts_with('"') && (word.contains("bar") || word.contains("async"));
                        traits.shuffles |= word.starts_with("__shfl") || word.ends_with("_sync");
                        traits.fences |=
                            ["__threadfence", "atomicCAS", "atomicExch"].iter().any(|it| word.starts_with(it));
                    }
                }
            }
            traits
        })
    }
}
