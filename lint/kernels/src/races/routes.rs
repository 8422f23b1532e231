//! Finds the host functions through which a translation unit reaches each kernel, by names alone.

use rustc_hash::FxHashMap;

use crate::item::{Item, ItemKind};
use crate::name::Name;
use crate::unit::Unit;

/// Of the functions that name one kernel.
const MOST_LAUNCHERS: usize = 3;
/// To one such function.
const MOST_ROUTES: usize = 4;

/// From a function that is no template, or from an explicit instantiation, down to the one that names the kernel.
pub(super) type Route<'a> = Vec<&'a Item>;

/// The host code that a translation unit's own functions lead to.
pub(super) struct Callers<'a> {
    /// For each name, the items that mention it, nearest to a root first.
    users: FxHashMap<Name, Vec<&'a Item>>,
}

fn is_host(item: &Item) -> bool {
    item.kind == ItemKind::Function && (item.is_marked("__host__") || !item.is_marked("__device__"))
}

fn is_root(item: &Item) -> bool {
    item.kind == ItemKind::Instantiation || is_host(item) && !item.is_template()
}

/// Whether a function launches kernels, and does not just ask about them.
pub(super) fn launches(item: &Item) -> bool {
    item.tokens.iter().any(|token| token.name == "<<<") || item.words().iter().any(|it| it.starts_with("cudaLaunch"))
}

impl<'a> Callers<'a> {
    pub fn new(unit: &'a Unit) -> Self {
        let own = unit.items[unit.first_own..].iter().map(|item| &**item);
        let mut reached: Vec<_> = own.filter(|item| is_root(item)).collect();
        let mut seen: rustc_hash::FxHashSet<_> = reached.iter().map(|item| item.address()).collect();
        let (mut users, mut next) = (FxHashMap::<_, Vec<_>>::default(), 0);
        while let Some(&user) = reached.get(next) {
            for &word in user.words().iter().filter(|word| unit.named(**word).next().is_some()) {
                let known = users.entry(word).or_default();
                if known.is_empty() {
                    let leads_on = |item: &&Item| is_host(item) || item.kind == ItemKind::Type;
                    reached.extend(unit.named(word).filter(leads_on).filter(|item| seen.insert(item.address())));
                }
                known.push(user);
            }
            next += 1;
        }
        Self { users }
    }

    /// For each function that names a kernel, some routes to it. Those that launch come first.
    pub fn routes(&self, kernel: Name) -> Vec<Vec<Route<'a>>> {
        let mut users = self.users.get(&kernel).cloned().unwrap_or_default();
        users.sort_by_cached_key(|user| !launches(user));
        users.into_iter().take(MOST_LAUNCHERS).map(|user| self.routes_to(user)).collect()
    }

    /// The shortest route from each of the nearest roots.
    fn routes_to(&self, last: &'a Item) -> Vec<Route<'a>> {
        let (mut open, mut routes, mut next) = (vec![vec![last]], Vec::new(), 0);
        while let Some(route) = open.get(next).filter(|_| routes.len() < MOST_ROUTES).cloned() {
            next += 1;
            if is_root(route[0]) {
                routes.push(route);
                continue;
            }
            for &user in route[0].names.iter().filter_map(|name| self.users.get(name)).flatten() {
                if open.iter().all(|known| !std::ptr::eq(known[0], user)) {
                    open.push([&[user], &route[..]].concat());
                }
            }
        }
        routes
    }
}
