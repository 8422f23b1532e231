//! Finds the host functions through which a translation unit reaches each kernel, by names alone.

use rustc_hash::FxHashMap;

use crate::name::Name;
use crate::unit::{Item, ItemKind, Unit};

/// For one kernel.
const MOST_ROUTES: usize = 3;

/// From a function that is no template, or from an explicit instantiation, down to the one that names the kernel.
pub(super) type Route<'a> = Vec<&'a Item>;

pub(super) fn routes(unit: &Unit) -> FxHashMap<Name, Vec<Route<'_>>> {
    let is_host =
        |item: &Item| item.kind == ItemKind::Function && (item.is_marked("__host__") || !item.is_marked("__device__"));
    let is_root = |item: &Item| item.kind == ItemKind::Instantiation || is_host(item) && !item.is_template();
    // Each item that is reached, with the index of the first one that mentions it.
    let own = unit.items[unit.first_own..].iter().map(|item| &**item);
    let mut reached: Vec<(&Item, Option<usize>)> = own.filter(|item| is_root(item)).map(|item| (item, None)).collect();
    let (mut seen, mut routes) = (rustc_hash::FxHashSet::default(), FxHashMap::<_, Vec<_>>::default());
    let mut next = 0;
    while let Some(&(user, _)) = reached.get(next) {
        for (word, item) in user.words().iter().flat_map(|&word| unit.named(word).map(move |item| (word, item))) {
            if item.kind == ItemKind::Kernel {
                let chain = std::iter::successors(Some(next), |&at| reached[at].1.filter(|_| !is_root(reached[at].0)));
                let mut route: Vec<_> = chain.map(|at| reached[at].0).collect();
                route.reverse();
                let known = routes.entry(word).or_default();
                known.extend((known.len() < MOST_ROUTES).then_some(route));
            } else if (is_host(item) || item.kind == ItemKind::Type) && seen.insert(item.address()) {
                let is_own_root = reached.iter().take_while(|it| it.1.is_none()).any(|it| std::ptr::eq(it.0, item));
                reached.extend((!is_own_root).then_some((item, Some(next))));
            }
        }
        next += 1;
    }
    routes
}
