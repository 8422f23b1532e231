//! Sets of paths through a program, as nodes of a decision diagram.
//!
//! Equal sets are equal numbers. The nodes belong to the thread, so that conditions combine with `&`, `|` and `!`; a
//! thread analyses each function inside [`Cond::scope`], which has nodes of its own.

use std::{
    cell::RefCell,
    ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not},
};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::diagram::{Diagram, trivial_and};

/// How many nodes the condition of a test or of a value may have, and how many are not worth simplifying.
const MAX_NODES: usize = 32;
const SMALL: usize = 8;

/// A node's number, doubled, plus one if it is negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cond(pub(super) u32);

thread_local! {
    static DIAGRAM: RefCell<Diagram> = const { RefCell::new(Diagram::new()) };
    /// The diagrams of scopes that have ended, whose memory the next ones use.
    static SPARE: RefCell<Vec<Diagram>> = const { RefCell::new(Vec::new()) };
}

impl Cond {
    pub const ALWAYS: Self = Self(0);
    pub const NEVER: Self = Self(1);

    /// Runs `action` with no conditions but its own. Those from before are valid again afterwards.
    pub fn scope<R>(action: impl FnOnce() -> R) -> R {
        struct Outer(Diagram);
        impl Drop for Outer {
            fn drop(&mut self) {
                let own = DIAGRAM.replace(std::mem::replace(&mut self.0, Diagram::new()));
                SPARE.with_borrow_mut(|spare| spare.push(own.emptied()));
            }
        }
        let _outer = Outer(DIAGRAM.replace(SPARE.with_borrow_mut(Vec::pop).unwrap_or_else(Diagram::new)));
        action()
    }

    /// The work done in this scope.
    pub fn steps() -> usize {
        DIAGRAM.with_borrow(|diagram| diagram.steps)
    }

    /// Whether results have stopped being exact.
    pub fn overflowed() -> bool {
        DIAGRAM.with_borrow(Diagram::is_spent)
    }

    /// Lets the conditions of this scope overflow after so many steps at the latest.
    pub fn limit(steps: usize) {
        DIAGRAM.with_borrow_mut(|diagram| diagram.limit(steps));
    }

    /// A condition that is independent of all others. A *guess* only seems so, because the lint has lost track of
    /// what it depends on.
    pub fn fresh(is_guess: bool) -> Self {
        DIAGRAM.with_borrow_mut(|diagram| diagram.add_variable(is_guess))
    }

    pub fn is_possible(self) -> bool {
        self != Self::NEVER
    }

    /// Whether the two share a path. That is quicker to tell than which.
    pub fn meets(self, other: Self) -> bool {
        let search = || DIAGRAM.with_borrow_mut(|diagram| diagram.meet(self, other));
        trivial_and(self, other).map_or_else(search, Self::is_possible)
    }

    pub fn implies(self, other: Self) -> bool {
        !self.meets(!other)
    }

    /// `then` where this holds and `otherwise` elsewhere.
    pub fn select(self, then: Self, otherwise: Self) -> Self {
        if then == otherwise { then } else { self & then | !self & otherwise }
    }

    /// The conditions from [`Self::fresh`] that this depends on.
    pub fn variables(self) -> SmallVec<[Self; 16]> {
        DIAGRAM.with_borrow_mut(|diagram| diagram.variables(self))
    }

    /// Whether this holds on some path of `paths`, however the guesses on that path fall.
    pub fn is_certain_within(self, paths: Self) -> bool {
        if DIAGRAM.with_borrow(|diagram| !diagram.has_guess(self)) {
            return paths.meets(self);
        }
        let holds = paths & self;
        if !holds.is_possible() || holds == paths {
            return holds.is_possible();
        }
        let fails = paths & !self;
        DIAGRAM.with_borrow_mut(|diagram| {
            let (holds, fails) = (diagram.without_guesses(holds), diagram.without_guesses(fails));
            diagram.meet(holds, !fails)
        })
    }

    /// The last variable that this depends on, what is left where that is false, and what is left where it is true.
    pub fn branches(self) -> Option<[Self; 3]> {
        (self.0 >= 2).then(|| {
            DIAGRAM.with_borrow_mut(|diagram| {
                let node = diagram.open(self);
                [diagram.variable(node.variable), node.low, node.high]
            })
        })
    }

    /// Where this holds for some value of the variables that are not `kept`.
    pub fn projected(self, kept: &mut dyn FnMut(Self) -> bool, done: &mut FxHashMap<Self, Self>) -> Self {
        let Some([variable, low, high]) = self.branches() else { return self };
        if let Some(&known) = done.get(&self) {
            return known;
        }
        let (low, high) = (low.projected(kept, done), high.projected(kept, done));
        let result = if low != high && kept(variable) { variable.select(high, low) } else { low | high };
        done.insert(self, result);
        result
    }

    pub fn has_at_most(self, nodes: usize) -> bool {
        DIAGRAM.with_borrow_mut(|diagram| diagram.has_at_most(self, nodes))
    }

    pub fn is_small(self) -> bool {
        DIAGRAM.with_borrow(|diagram| diagram.tree_size(self) <= SMALL)
    }

    /// A condition that agrees with this one on the paths of `care`, unless that takes too many nodes. Conditions that
    /// are built from one another would otherwise grow without bound.
    pub fn bounded_within(self, care: Self) -> Option<Self> {
        DIAGRAM.with_borrow_mut(|diagram| {
            if diagram.tree_size(self) <= SMALL {
                return Some(self);
            }
            let simple = diagram.restrict(self, care);
            diagram.has_at_most(simple, MAX_NODES).then_some(simple)
        })
    }

    /// A simple condition that agrees with this one on the paths of `care` (Coudert and Madre's restriction).
    pub fn simplified_within(self, care: Self) -> Self {
        DIAGRAM.with_borrow_mut(|diagram| diagram.restrict(self, care))
    }
}

impl From<bool> for Cond {
    fn from(holds: bool) -> Self {
        if holds { Self::ALWAYS } else { Self::NEVER }
    }
}

impl Not for Cond {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

impl BitAnd for Cond {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        #[inline(never)]
        fn build(a: Cond, b: Cond) -> Cond {
            DIAGRAM.with_borrow_mut(|diagram| diagram.and(a, b))
        }
        trivial_and(self, other).unwrap_or_else(|| build(self, other))
    }
}

impl BitOr for Cond {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        !(!self & !other)
    }
}

impl BitAndAssign for Cond {
    fn bitand_assign(&mut self, other: Self) {
        *self = *self & other;
    }
}

impl BitOrAssign for Cond {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

#[cfg(test)]
mod tests {
    use super::Cond;

    #[test]
    fn random_formulas_are_equal_exactly_when_their_truth_tables_are() {
        let mut random = fastrand::Rng::with_seed(1);
        let tables: [u16; 4] = [0xaaaa, 0xcccc, 0xf0f0, 0xff00];
        let mut formulas: Vec<_> = tables.into_iter().map(|table| (Cond::fresh(false), table)).collect();
        for _ in 0..500 {
            let [a, b] = [(); 2].map(|()| formulas[random.usize(..formulas.len())]);
            let new = [(a.0 & b.0, a.1 & b.1), (a.0 | b.0, a.1 | b.1), (!a.0, !a.1)][random.usize(..3)];
            assert!(formulas.iter().all(|old| (old.0 == new.0) == (old.1 == new.1)));
            assert_eq!(a.0.meets(!b.0), a.1 & !b.1 != 0);
            assert_eq!(a.0.simplified_within(b.0) & b.0, a.0 & b.0);
            formulas.push(new);
        }
    }

    #[test]
    fn what_hangs_on_a_guess_is_not_certain() {
        let (input, guess) = (Cond::fresh(false), Cond::fresh(true));
        assert!(input.is_certain_within(Cond::ALWAYS));
        assert!(!(input & guess).is_certain_within(Cond::ALWAYS));
        assert!((input & guess).is_certain_within(guess));
    }
}
