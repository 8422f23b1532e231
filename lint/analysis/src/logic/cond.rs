//! Sets of paths through a program, as binary decision diagrams with complement edges (Brace, Rudell and Bryant).
//!
//! Equal sets are equal numbers. The nodes belong to the thread, so that conditions combine with `&`, `|` and `!`; a
//! thread analyses each function inside [`Cond::scope`], which has nodes of its own.

use std::{
    cell::RefCell,
    ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not},
};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// Past this many steps every conjunction is false, which ends all paths and so the run.
const MAX_STEPS: usize = 1 << 18;

/// How many nodes the condition of a test or of a value may have, and how many are not worth simplifying.
const MAX_NODES: usize = 32;
const SMALL: usize = 8;

/// The first size of the table of conjunctions. Most functions need no more.
const FIRST_NODES: usize = 1 << 8;

/// A node's number, doubled, plus one if it is negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cond(u32);

/// Later variables stand nearer the root, so that adding a new branch to a long path costs one node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    variable: u32,
    low: Cond,
    high: Cond,
}

#[derive(Default)]
struct Diagram {
    nodes: Vec<Node>,
    /// For each node, how many it would have below it if none were shared. That is quick to know, and never too few.
    tree_sizes: Vec<u8>,
    /// For each node, whether it depends on a guess.
    has_guess: Vec<bool>,
    /// For each node, the last walk that has come by.
    visits: Vec<u32>,
    walks: u32,
    unique: FxHashMap<Node, Cond>,
    /// Two operands and their conjunction, at the operands' hash. A later one takes the place of an earlier one.
    conjunctions: Vec<[Cond; 3]>,
    steps: usize,
    /// How many steps fewer than the most it may take.
    spared: usize,
    /// For each variable, whether it is a guess.
    guesses: Vec<bool>,
}

thread_local!(static DIAGRAM: RefCell<Diagram> = RefCell::default());

impl Cond {
    pub const ALWAYS: Self = Self(0);
    pub const NEVER: Self = Self(1);

    /// Runs `action` with no conditions but its own. Those from before are valid again afterwards.
    pub fn scope<R>(action: impl FnOnce() -> R) -> R {
        struct Outer(Diagram);
        impl Drop for Outer {
            fn drop(&mut self) {
                DIAGRAM.set(std::mem::take(&mut self.0));
            }
        }
        let _outer = Outer(DIAGRAM.take());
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
        DIAGRAM.with_borrow_mut(|diagram| diagram.spared = MAX_STEPS.saturating_sub(steps));
    }

    /// A condition that is independent of all others. A *guess* only seems so, because the lint has lost track of
    /// what it depends on.
    pub fn fresh(is_guess: bool) -> Self {
        DIAGRAM.with_borrow_mut(|diagram| {
            diagram.guesses.push(is_guess);
            diagram.node(diagram.guesses.len() as u32, Self::NEVER, Self::ALWAYS)
        })
    }

    pub fn is_possible(self) -> bool {
        self != Self::NEVER
    }

    pub fn implies(self, other: Self) -> bool {
        !(self & !other).is_possible()
    }

    /// `then` where this holds and `otherwise` elsewhere.
    pub fn select(self, then: Self, otherwise: Self) -> Self {
        if then == otherwise { then } else { self & then | !self & otherwise }
    }

    /// The conditions from [`Self::fresh`] that this depends on.
    pub fn variables(self) -> FxHashSet<Self> {
        DIAGRAM.with_borrow_mut(|diagram| {
            let (mut open, mut seen, mut variables) = (vec![self], FxHashSet::default(), FxHashSet::default());
            while let Some(cond) = open.pop() {
                if cond.0 >= 2 && seen.insert(cond.0 / 2) {
                    let node = diagram.open(cond);
                    variables.insert(diagram.node(node.variable, Self::NEVER, Self::ALWAYS));
                    open.extend([node.low, node.high]);
                }
            }
            variables
        })
    }

    /// Whether this holds on some path of `paths`, however the guesses on that path fall.
    pub fn is_certain_within(self, paths: Self) -> bool {
        let holds = paths & self;
        if !holds.is_possible() || holds == paths {
            return holds.is_possible();
        }
        let fails = paths & !self;
        DIAGRAM.with_borrow_mut(|diagram| {
            let done = &mut FxHashMap::default();
            let (holds, fails) = (diagram.without_guesses(holds, done), diagram.without_guesses(fails, done));
            diagram.and(holds, !fails).is_possible()
        })
    }

    /// The last variable that this depends on, what is left where that is false, and what is left where it is true.
    pub fn branches(self) -> Option<[Self; 3]> {
        (self.0 >= 2).then(|| {
            DIAGRAM.with_borrow_mut(|diagram| {
                let node = diagram.open(self);
                [diagram.node(node.variable, Self::NEVER, Self::ALWAYS), node.low, node.high]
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
            let simple = diagram.restrict(self, care, &mut FxHashMap::default());
            diagram.has_at_most(simple, MAX_NODES).then_some(simple)
        })
    }

    /// A simple condition that agrees with this one on the paths of `care` (Coudert and Madre's restriction).
    pub fn simplified_within(self, care: Self) -> Self {
        DIAGRAM.with_borrow_mut(|diagram| diagram.restrict(self, care, &mut FxHashMap::default()))
    }
}

impl Diagram {
    fn is_spent(&self) -> bool {
        self.steps + self.spared >= MAX_STEPS
    }

    fn node(&mut self, variable: u32, low: Cond, high: Cond) -> Cond {
        if low == high {
            return low;
        }
        if high.0 & 1 == 1 {
            return !self.node(variable, !low, !high);
        }
        let node = Node { variable, low, high };
        *self.unique.entry(node).or_insert_with(|| {
            let size = |cond: Cond| (cond.0 as usize / 2).checked_sub(1).map_or(0, |at| self.tree_sizes[at]);
            self.tree_sizes.push(size(low).saturating_add(size(high)).saturating_add(1));
            let has_guess = |cond: Cond| cond.0 >= 2 && self.has_guess[cond.0 as usize / 2 - 1];
            self.has_guess.push(self.guesses[variable as usize - 1] || has_guess(low) || has_guess(high));
            self.nodes.push(node);
            Cond(2 * self.nodes.len() as u32)
        })
    }

    fn open(&self, cond: Cond) -> Node {
        let node = self.nodes[cond.0 as usize / 2 - 1];
        if cond.0 & 1 == 1 { Node { low: !node.low, high: !node.high, ..node } } else { node }
    }

    fn and(&mut self, a: Cond, b: Cond) -> Cond {
        if let Some(plain) = trivial_and(a, b) {
            return plain;
        }
        let (a, b) = if a.0 < b.0 { (a, b) } else { (b, a) };
        let [first, second, known] = *self.remembered(a, b);
        if (first, second) == (a, b) {
            return known;
        }
        if self.is_spent() {
            return Cond::NEVER;
        }
        self.steps += 1;
        let (left, right) = (self.open(a), self.open(b));
        let variable = left.variable.max(right.variable);
        let halves = |node: Node, whole| if node.variable == variable { (node.low, node.high) } else { (whole, whole) };
        let (left, right) = (halves(left, a), halves(right, b));
        let (low, high) = (self.and(left.0, right.0), self.and(left.1, right.1));
        let result = self.node(variable, low, high);
        *self.remembered(a, b) = [a, b, result];
        result
    }

    fn remembered(&mut self, a: Cond, b: Cond) -> &mut [Cond; 3] {
        if self.conjunctions.len() <= self.nodes.len() {
            self.conjunctions.resize((4 * self.conjunctions.len()).max(FIRST_NODES), [Cond::ALWAYS; 3]);
        }
        let hash = (u64::from(a.0) << 32 | u64::from(b.0)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        let place = hash as usize & (self.conjunctions.len() - 1);
        &mut self.conjunctions[place]
    }

    fn tree_size(&self, cond: Cond) -> usize {
        (cond.0 as usize / 2).checked_sub(1).map_or(0, |at| self.tree_sizes[at].into())
    }

    fn has_at_most(&mut self, cond: Cond, nodes: usize) -> bool {
        if self.tree_size(cond) <= nodes {
            return true;
        }
        self.walks += 1;
        self.visits.resize(self.nodes.len() + 1, 0);
        let (mut open, mut count) = (SmallVec::<[u32; 64]>::from_slice(&[cond.0 / 2]), 0);
        while let Some(number) = open.pop().filter(|_| count <= nodes) {
            if number > 0 && std::mem::replace(&mut self.visits[number as usize], self.walks) != self.walks {
                let node = self.nodes[number as usize - 1];
                open.extend([node.low.0 / 2, node.high.0 / 2]);
                count += 1;
            }
        }
        count <= nodes
    }

    fn restrict(&mut self, cond: Cond, care: Cond, done: &mut FxHashMap<[Cond; 2], Cond>) -> Cond {
        if cond.0 < 2 || care.0 < 2 || self.is_spent() {
            return cond;
        } else if cond.0 / 2 == care.0 / 2 {
            return (cond == care).into();
        } else if let Some(&known) = done.get(&[cond, care]) {
            return known;
        }
        self.steps += 1;
        let (own, other) = (self.open(cond), self.open(care));
        let (low, high) = if other.variable == own.variable { (other.low, other.high) } else { (care, care) };
        let result = if other.variable > own.variable {
            let either = !self.and(!other.low, !other.high);
            self.restrict(cond, either, done)
        } else if low == Cond::NEVER {
            self.restrict(own.high, high, done)
        } else if high == Cond::NEVER {
            self.restrict(own.low, low, done)
        } else {
            let (low, high) = (self.restrict(own.low, low, done), self.restrict(own.high, high, done));
            self.node(own.variable, low, high)
        };
        done.insert([cond, care], result);
        result
    }

    /// Where `cond` holds for some value of the guesses.
    fn without_guesses(&mut self, cond: Cond, done: &mut FxHashMap<Cond, Cond>) -> Cond {
        if cond.0 < 2 || !self.has_guess[cond.0 as usize / 2 - 1] {
            return cond;
        }
        if let Some(&known) = done.get(&cond) {
            return known;
        }
        let node = self.open(cond);
        let (low, high) = (self.without_guesses(node.low, done), self.without_guesses(node.high, done));
        let is_guess = self.guesses[node.variable as usize - 1];
        let result = if is_guess { !self.and(!low, !high) } else { self.node(node.variable, low, high) };
        done.insert(cond, result);
        result
    }
}

fn trivial_and(a: Cond, b: Cond) -> Option<Cond> {
    match (a, b) {
        (Cond::ALWAYS, other) | (other, Cond::ALWAYS) => Some(other),
        (Cond::NEVER, _) | (_, Cond::NEVER) => Some(Cond::NEVER),
        _ if a == b => Some(a),
        _ if a == !b => Some(Cond::NEVER),
        _ => None,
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

    fn bitand(self, other: Self) -> Self {
        trivial_and(self, other).unwrap_or_else(|| DIAGRAM.with_borrow_mut(|diagram| diagram.and(self, other)))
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
