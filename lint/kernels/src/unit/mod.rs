//! A preprocessed translation unit, as a list of top-level items. An item is parsed when first needed, so unused code
//! costs almost nothing, and a syntax error spoils one statement only.

mod brackets;
mod items;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::brackets::{Bracketed, is_attribute};
pub(crate) use self::items::{Item, ItemKind, split_items};
use crate::compiler::Compiler;
use crate::memo::Memo;
use crate::name::Name;
use crate::syntax::{self, Definition, Function};

/// What the words of an item, and of all that it may refer to, give away without parsing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traits {
    pub uses_shared: bool,
    pub syncs: bool,
    pub syncs_warps: bool,
    /// How many axes of the block tell its threads apart.
    pub dimensions: usize,
}

pub(crate) struct Unit {
    pub compiler: Arc<Compiler>,
    pub items: Vec<Arc<Item>>,
    by_name: FxHashMap<Name, Vec<u32>>,
    traits: Memo<usize, Traits>,
}

impl Unit {
    pub fn new(compiler: Arc<Compiler>, items: Vec<Arc<Item>>) -> Self {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for (index, item) in items.iter().enumerate().filter(|(_, item)| item.kind != ItemKind::Instantiation) {
            item.names.iter().for_each(|name| by_name.entry(*name).or_default().push(index as u32));
        }
        Self { compiler, items, by_name, traits: Memo::default() }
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
        self.traits.get(item.address(), || {
            self.reach(item).into_iter().map(Item::traits).fold(Traits::default(), |all, own| Traits {
                uses_shared: all.uses_shared || own.uses_shared,
                syncs: all.syncs || own.syncs,
                syncs_warps: all.syncs_warps || own.syncs_warps,
                dimensions: all.dimensions.max(own.dimensions),
            })
        })
    }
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
                    "thread_rank" => traits.dimensions = traits.dimensions.max(1),
                    "sync" | "wait" | "arrive_and_wait" | "cub" => traits.syncs = true,
                    word => {
                        traits.syncs |=
                            word.starts_with("__syncthreads") || word.starts_with('"') && word.contains("bar")
                    }
                }
            }
            traits
        })
    }
}
