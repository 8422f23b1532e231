//! A binary decision diagram with complement edges (Brace, Rudell and Bryant).

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::Cond;

/// Past this many steps every conjunction is false, which ends all paths and so the run.
const MAX_STEPS: usize = 1 << 18;
/// The first size of the two hash tables. Most functions need no more.
const FIRST_SLOTS: usize = 1 << 8;
const KEPT_SLOTS: usize = 1 << 14;
/// A result that has not been built. In the table of conjunctions, it is known to be possible.
const UNBUILT: Cond = Cond(u32::MAX);

/// Later variables stand nearer the root, so that adding a new branch to a long path costs one node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Node {
    pub variable: u32,
    pub low: Cond,
    pub high: Cond,
}

struct Entry {
    node: Node,
    /// How many nodes it would have below it if none were shared. That is quick to know, and never too few.
    tree_size: u8,
    has_guess: bool,
    /// The last walk that has come by.
    walk: u32,
    /// What [`Diagram::without_guesses`] has said of it and of its negation, or [`UNBUILT`].
    without_guesses: [Cond; 2],
}

pub(super) struct Diagram {
    entries: Vec<Entry>,
    /// Each node, in the first free slot from its hash on. A free slot holds [`Cond::ALWAYS`].
    unique: Vec<Cond>,
    /// Two operands and their conjunction, at the operands' hash. A later one takes the place of an earlier one.
    conjunctions: Vec<[Cond; 3]>,
    /// What [`Self::restrict`] has said.
    restrictions: FxHashMap<[Cond; 2], Cond>,
    /// Each variable's condition, and whether it is a guess.
    variables: Vec<(Cond, bool)>,
    walks: u32,
    pub steps: usize,
    most_steps: usize,
}

fn hash(a: u32, b: u32, c: u32) -> usize {
    let word = (u64::from(a) << 32 | u64::from(b)) ^ u64::from(c) << 20;
    (word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
}

/// `None` for the two constants.
fn index(cond: Cond) -> Option<usize> {
    (cond.0 as usize / 2).checked_sub(1)
}

impl Diagram {
    pub const fn new() -> Self {
        Self {
            entries: Vec::new(),
            unique: Vec::new(),
            conjunctions: Vec::new(),
            restrictions: FxHashMap::with_hasher(FxBuildHasher),
            variables: Vec::new(),
            walks: 0,
            steps: 0,
            most_steps: MAX_STEPS,
        }
    }

    /// As new, but with its memory, unless that is more than most functions need.
    pub fn emptied(mut self) -> Self {
        if self.unique.len() > KEPT_SLOTS {
            return Self::new();
        }
        self.entries.clear();
        self.unique.clear();
        self.conjunctions.clear();
        self.restrictions.clear();
        self.variables.clear();
        Self { walks: 0, steps: 0, most_steps: MAX_STEPS, ..self }
    }

    pub fn limit(&mut self, steps: usize) {
        self.most_steps = steps.min(MAX_STEPS);
    }

    pub fn is_spent(&self) -> bool {
        self.steps >= self.most_steps
    }

    pub fn add_variable(&mut self, is_guess: bool) -> Cond {
        let variable = self.variables.len();
        self.variables.push((Cond::ALWAYS, is_guess));
        self.variables[variable].0 = self.node(variable as u32, Cond::NEVER, Cond::ALWAYS);
        self.variables[variable].0
    }

    pub fn variable(&self, variable: u32) -> Cond {
        self.variables[variable as usize].0
    }

    pub fn tree_size(&self, cond: Cond) -> usize {
        index(cond).map_or(0, |at| self.entries[at].tree_size.into())
    }

    pub fn has_guess(&self, cond: Cond) -> bool {
        index(cond).is_some_and(|at| self.entries[at].has_guess)
    }

    #[inline(always)]
    fn node(&mut self, variable: u32, low: Cond, high: Cond) -> Cond {
        if low == high {
            return low;
        }
        let sign = high.0 & 1;
        let node = Node { variable, low: Cond(low.0 ^ sign), high: Cond(high.0 ^ sign) };
        if 2 * self.entries.len() >= self.unique.len() {
            self.grow();
        }
        let slot = self.slot_of(node);
        if self.unique[slot] == Cond::ALWAYS {
            let tree_size = u8::try_from(self.tree_size(low) + self.tree_size(high) + 1).unwrap_or(u8::MAX);
            let has_guess = self.variables[variable as usize].1 || self.has_guess(low) || self.has_guess(high);
            self.entries.push(Entry { node, tree_size, has_guess, walk: 0, without_guesses: [UNBUILT; 2] });
            self.unique[slot] = Cond(2 * self.entries.len() as u32);
        }
        Cond(self.unique[slot].0 ^ sign)
    }

    fn slot_of(&self, node: Node) -> usize {
        let mask = self.unique.len() - 1;
        let mut slot = hash(node.low.0, node.high.0, node.variable) & mask;
        while index(self.unique[slot]).is_some_and(|at| self.entries[at].node != node) {
            slot = (slot + 1) & mask;
        }
        slot
    }

    #[cold]
    fn grow(&mut self) {
        let slots = (4 * self.unique.len()).max(FIRST_SLOTS);
        self.unique.clear();
        self.unique.resize(slots, Cond::ALWAYS);
        self.conjunctions.resize(slots / 2, [Cond::ALWAYS; 3]);
        for at in 0..self.entries.len() {
            let slot = self.slot_of(self.entries[at].node);
            self.unique[slot] = Cond(2 * (at as u32 + 1));
        }
    }

    pub fn open(&self, cond: Cond) -> Node {
        let (node, sign) = (self.entries[cond.0 as usize / 2 - 1].node, cond.0 & 1);
        Node { low: Cond(node.low.0 ^ sign), high: Cond(node.high.0 ^ sign), ..node }
    }

    /// The later of the two conditions' first variables, and both conditions where that is false and where it is true.
    fn halves(&self, a: Cond, b: Cond) -> (u32, [Cond; 2], [Cond; 2]) {
        let (left, right) = (self.open(a), self.open(b));
        let variable = left.variable.max(right.variable);
        let split = |node: Node, whole| if node.variable == variable { (node.low, node.high) } else { (whole, whole) };
        let (left, right) = (split(left, a), split(right, b));
        (variable, [left.0, right.0], [left.1, right.1])
    }

    fn recall(&self, a: Cond, b: Cond) -> Option<Cond> {
        let [first, second, known] = self.conjunctions[hash(a.0, b.0, 0) & (self.conjunctions.len() - 1)];
        ((first, second) == (a, b)).then_some(known)
    }

    fn remember(&mut self, a: Cond, b: Cond, both: Cond) {
        let slot = hash(a.0, b.0, 0) & (self.conjunctions.len() - 1);
        self.conjunctions[slot] = [a, b, both];
    }

    #[inline]
    pub fn and(&mut self, a: Cond, b: Cond) -> Cond {
        trivial_and(a, b).unwrap_or_else(|| self.and_of_nodes(a, b))
    }

    #[inline(never)]
    fn and_of_nodes(&mut self, a: Cond, b: Cond) -> Cond {
        let (a, b) = if a.0 < b.0 { (a, b) } else { (b, a) };
        if let Some(known) = self.recall(a, b).filter(|known| *known != UNBUILT) {
            return known;
        } else if self.is_spent() {
            return Cond::NEVER;
        }
        self.steps += 1;
        let (variable, low, high) = self.halves(a, b);
        let (low, high) = (self.and(low[0], low[1]), self.and(high[0], high[1]));
        let both = self.node(variable, low, high);
        self.remember(a, b, both);
        both
    }

    /// Whether the conjunction is possible. The search ends at the first path, and builds nothing.
    pub fn meet(&mut self, a: Cond, b: Cond) -> bool {
        let (a, b) = if a.0 < b.0 { (a, b) } else { (b, a) };
        if let Some(known) = trivial_and(a, b).or_else(|| self.recall(a, b)) {
            return known.is_possible();
        } else if self.is_spent() {
            return false;
        }
        self.steps += 1;
        let (_, low, high) = self.halves(a, b);
        let meet = self.meet(low[0], low[1]) || self.meet(high[0], high[1]);
        self.remember(a, b, if meet { UNBUILT } else { Cond::NEVER });
        meet
    }

    /// Calls `visit` with each node of a condition, as long as it returns true. Returns whether it always did.
    fn all_nodes(&mut self, cond: Cond, mut visit: impl FnMut(Node) -> bool) -> bool {
        self.walks += 1;
        let mut open = SmallVec::<[Cond; 64]>::from_slice(&[cond]);
        while let Some(cond) = open.pop() {
            let Some(entry) = index(cond).map(|at| &mut self.entries[at]) else { continue };
            if std::mem::replace(&mut entry.walk, self.walks) != self.walks {
                if !visit(entry.node) {
                    return false;
                }
                open.push(entry.node.low);
                open.push(entry.node.high);
            }
        }
        true
    }

    pub fn has_at_most(&mut self, cond: Cond, nodes: usize) -> bool {
        let mut count = 0;
        self.tree_size(cond) <= nodes
            || self.all_nodes(cond, |_| {
                count += 1;
                count <= nodes
            })
    }

    pub fn variables(&mut self, cond: Cond) -> SmallVec<[Cond; 16]> {
        let mut numbers = SmallVec::<[u32; 32]>::new();
        self.all_nodes(cond, |node| {
            numbers.push(node.variable);
            true
        });
        numbers.sort_unstable();
        numbers.dedup();
        numbers.into_iter().map(|variable| self.variable(variable)).collect()
    }

    pub fn restrict(&mut self, cond: Cond, care: Cond) -> Cond {
        if cond.0 < 2 || care.0 < 2 || self.is_spent() {
            return cond;
        } else if cond.0 / 2 == care.0 / 2 {
            return (cond == care).into();
        } else if let Some(&known) = self.restrictions.get(&[cond, care]) {
            return known;
        }
        self.steps += 1;
        let (own, other) = (self.open(cond), self.open(care));
        let (low, high) = if other.variable == own.variable { (other.low, other.high) } else { (care, care) };
        let result = if other.variable > own.variable {
            let either = !self.and(!other.low, !other.high);
            self.restrict(cond, either)
        } else if low == Cond::NEVER {
            self.restrict(own.high, high)
        } else if high == Cond::NEVER {
            self.restrict(own.low, low)
        } else {
            let (low, high) = (self.restrict(own.low, low), self.restrict(own.high, high));
            self.node(own.variable, low, high)
        };
        self.restrictions.insert([cond, care], result);
        result
    }

    /// Where `cond` holds for some value of the guesses.
    pub fn without_guesses(&mut self, cond: Cond) -> Cond {
        let Some(at) = index(cond).filter(|&at| self.entries[at].has_guess) else { return cond };
        let sign = cond.0 as usize & 1;
        if self.entries[at].without_guesses[sign] != UNBUILT {
            return self.entries[at].without_guesses[sign];
        }
        let node = self.open(cond);
        let (low, high) = (self.without_guesses(node.low), self.without_guesses(node.high));
        let is_guess = self.variables[node.variable as usize].1;
        let result = if is_guess { !self.and(!low, !high) } else { self.node(node.variable, low, high) };
        self.entries[at].without_guesses[sign] = result;
        result
    }
}

pub(super) fn trivial_and(a: Cond, b: Cond) -> Option<Cond> {
    match (a, b) {
        (Cond::ALWAYS, other) | (other, Cond::ALWAYS) => Some(other),
        (Cond::NEVER, _) | (_, Cond::NEVER) => Some(Cond::NEVER),
        _ if a == b => Some(a),
        _ if a == !b => Some(Cond::NEVER),
        _ => None,
    }
}
