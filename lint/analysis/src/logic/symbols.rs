//! Makes unknown integers and the conditions on them. Asking the same question twice gives the same condition.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cond, Poly, Symbol, fingerprint};
use crate::stored::Name;

/// A polynomial with more symbols than this in its terms is replaced by a guess.
const MAX_SYMBOLS: usize = 48;

/// An operation on two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    And,
    Or,
    Xor,
    Shl,
    Shr,
}

impl Operator {
    pub(super) fn apply(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Sub => a.checked_sub(b),
            Self::Mul => a.checked_mul(b),
            Self::Div => a.checked_div(b),
            Self::Rem => a.checked_rem(b),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::And => Some(a & b),
            Self::Or => Some(a | b),
            Self::Xor => Some(a ^ b),
            Self::Shl => a.checked_shl(b.try_into().ok()?),
            Self::Shr => a.checked_shr(b.try_into().ok()?),
        }
    }
}

#[derive(Default)]
pub(super) struct Facts {
    pub definition: Option<Box<(Operator, Poly, Poly)>>,
    /// Its value on each set of paths, if it stands for a number that differs between them.
    pub alternatives: Box<[(Cond, Poly)]>,
    /// It counts skipped passes of a loop, and so can be whatever a path needs.
    pub is_skip: bool,
    is_guess: bool,
    /// Whether it is or depends on such a number, so that conditions on it are guesses though its value is none.
    varies: bool,
}

/// What a variable of a condition stands for.
#[derive(Clone)]
pub enum Question {
    AtMost(Poly, i64),
    /// Whether the symbol is the case of this name, out of so many.
    Case(Symbol, Name, usize),
}

/// Every symbol is taken to be zero or more, as sizes, ranks and counters are.
pub struct Symbols {
    pub(super) facts: Vec<Facts>,
    named: FxHashMap<u64, Symbol>,
    /// For each polynomial without a constant, the bounds that it was compared with, rising, and when it is within each.
    pub(super) bounds: FxHashMap<Poly, Vec<(i64, Cond)>>,
    /// The variable that each comparison of known numbers has brought.
    pub(super) comparisons: Vec<(Cond, Poly)>,
    pub(super) distrusted: FxHashSet<Poly>,
    /// For each symbol, the names that it was compared with, and when it has each.
    cases: FxHashMap<Symbol, Vec<(Name, Cond)>>,
    /// For the variables that are no guesses.
    questions: FxHashMap<Cond, Question>,
}

impl Symbols {
    /// The size of an element of unknown type.
    pub const ELEMENT: Symbol = Symbol(0);
    /// The keys of the numbers that are the same everywhere in a process.
    pub const GLOBALS: [&str; 2] = ["rank", "size"];
    /// The case of [`Self::is_set`].
    pub const SET: &str = "set";

    pub fn new() -> Self {
        Self {
            facts: vec![Facts::default()],
            named: FxHashMap::default(),
            bounds: FxHashMap::default(),
            comparisons: Vec::new(),
            distrusted: FxHashSet::default(),
            cases: FxHashMap::default(),
            questions: FxHashMap::default(),
        }
    }

    /// See [`Cond::fresh`] for what a guess is.
    pub fn fresh(&mut self, is_guess: bool) -> Symbol {
        self.facts.push(Facts { is_guess, ..Facts::default() });
        Symbol(self.facts.len() as u32 - 1)
    }

    /// A number of passes that a loop skips.
    pub fn skip(&mut self) -> Symbol {
        let symbol = self.fresh(false);
        self.facts[symbol.0 as usize].is_skip = true;
        symbol
    }

    /// Whether a variable of a condition compares a number that `symbol` is a part of.
    pub fn asks_about(&self, variable: Cond, symbol: Symbol) -> bool {
        let Some(Question::AtMost(number, _)) = self.question(variable) else { return false };
        self.unknowns_in(number).any(|unknown| unknown == symbol)
    }

    /// The symbols without a definition that a number is made of, each once.
    pub(super) fn unknowns_in(&self, poly: &Poly) -> impl Iterator<Item = Symbol> {
        let (mut open, mut seen) = (Vec::from_iter(poly.symbols()), FxHashSet::default());
        std::iter::from_fn(move || {
            loop {
                let symbol = open.pop()?;
                match self.definition(symbol) {
                    _ if !seen.insert(symbol) => {}
                    Some((_, a, b)) => open.extend(a.symbols().chain(b.symbols())),
                    None => return Some(symbol),
                }
            }
        })
    }

    /// The same symbol for the same key.
    pub fn named(&mut self, key: impl Hash, is_guess: bool) -> Symbol {
        let key = fingerprint(key);
        self.named.get(&key).copied().unwrap_or_else(|| {
            let symbol = self.fresh(is_guess);
            self.named.insert(key, symbol);
            symbol
        })
    }

    /// The symbol that [`Self::named`] has given for a key, if any.
    pub fn find(&self, key: impl Hash) -> Option<Symbol> {
        self.named.get(&fingerprint(key)).copied()
    }

    /// One number for several, each on its paths.
    pub fn select(&mut self, alternatives: Vec<(Cond, Poly)>) -> Poly {
        let symbol = self.named(&alternatives, alternatives.iter().any(|(_, number)| self.has_guess(number)));
        let facts = &mut self.facts[symbol.0 as usize];
        (facts.alternatives, facts.varies) = (alternatives.into(), true);
        symbol.into()
    }

    fn varies(&self, poly: &Poly) -> bool {
        poly.symbols().any(|symbol| self.facts[symbol.0 as usize].varies)
    }

    pub fn is_guess(&self, symbol: Symbol) -> bool {
        self.facts[symbol.0 as usize].is_guess
    }

    pub fn has_guess(&self, poly: &Poly) -> bool {
        poly.symbols().any(|symbol| self.is_guess(symbol))
    }

    /// Whether conditions on it agree with those on related numbers, as they do not for `x ^ 1` and `x`.
    pub fn is_plain(&self, poly: &Poly) -> bool {
        poly.symbols().all(|symbol| match self.definition(symbol) {
            Some((operator, a, b)) => *operator == Operator::Rem && b.as_constant().is_some() && self.is_plain(a),
            None => !self.facts[symbol.0 as usize].varies,
        })
    }

    pub fn apply(&mut self, operator: Operator, a: &Poly, b: &Poly) -> Poly {
        if let Some(result) = a.as_constant().zip(b.as_constant()).and_then(|(a, b)| operator.apply(a, b)) {
            return result.into();
        }
        let result = match (operator, b.as_constant()) {
            (Operator::Add, _) => a + b,
            (Operator::Sub, _) => a - b,
            (Operator::Mul, _) => a * b,
            (Operator::Shl, Some(bits @ 0..62)) => a * &(1 << bits).into(),
            (Operator::Shr, Some(bits @ 0..62)) => self.apply(Operator::Div, a, &(1 << bits).into()),
            (Operator::And, Some(mask @ 1..0xffff)) if mask & (mask + 1) == 0 => self.remainder(a, mask + 1),
            (Operator::Xor, Some(1)) if self.at_most(a, &1.into()) == Cond::ALWAYS => &Poly::from(1) - a,
            (Operator::Rem, Some(modulus @ 1..)) => self.remainder(a, modulus),
            (Operator::Div, _) => a.divided_exactly(b).unwrap_or_else(|| self.defined(operator, a, b)),
            (Operator::Min | Operator::Max, _) if a == b => a.clone(),
            _ => self.defined(operator, a, b),
        };
        if result.symbols().count() > MAX_SYMBOLS { self.fresh(true).into() } else { result }
    }

    fn remainder(&mut self, a: &Poly, modulus: i64) -> Poly {
        let terms = a.terms().iter().map(|(factors, coefficient)| (factors.clone(), coefficient.rem_euclid(modulus)));
        let reduced = Poly::new(a.constant.rem_euclid(modulus), terms);
        if reduced.as_constant().is_some() { reduced } else { self.defined(Operator::Rem, &reduced, &modulus.into()) }
    }

    fn defined(&mut self, operator: Operator, a: &Poly, b: &Poly) -> Poly {
        let symbol = self.named((operator, a, b), self.has_guess(a) || self.has_guess(b));
        if self.definition(symbol).is_none() {
            self.facts[symbol.0 as usize].varies = self.varies(a) || self.varies(b);
            self.facts[symbol.0 as usize].definition = Some((operator, a.clone(), b.clone()).into());
        }
        symbol.into()
    }

    pub fn less(&mut self, a: &Poly, b: &Poly) -> Cond {
        !self.at_most(b, a)
    }

    pub fn equal(&mut self, a: &Poly, b: &Poly) -> Cond {
        self.at_most(a, b) & self.at_most(b, a)
    }

    pub fn at_most(&mut self, a: &Poly, b: &Poly) -> Cond {
        let difference = a - b;
        let (bound, varying) = (difference.constant.saturating_neg(), difference.varying());
        match varying.terms().first() {
            None => (bound >= 0).into(),
            Some(first) if first.1 > 0 => self.within(varying, bound),
            Some(_) => !self.within(&varying * &Poly::from(-1), !bound),
        }
    }

    /// When `poly <= bound`. It is built between its neighbours, so that `x <= 1` implies `x <= 2`.
    fn within(&mut self, poly: Poly, bound: i64) -> Cond {
        if bound < 0 && poly.terms().iter().all(|term| term.1 > 0) {
            return Cond::NEVER;
        }
        if let [(factors, 1)] = poly.terms()
            && let [symbol] = factors[..]
            && let Some(known) = self.defined_within(symbol, bound)
        {
            return known;
        }
        let is_guess = self.has_guess(&poly) || self.varies(&poly);
        let bounds = self.bounds.entry(poly.clone()).or_default();
        let at = bounds.binary_search_by_key(&bound, |known| known.0).unwrap_or_else(|at| {
            let below = at.checked_sub(1).map_or(Cond::NEVER, |below| bounds[below].1);
            let above = bounds.get(at).map_or(Cond::ALWAYS, |above| above.1);
            let variable = Cond::fresh(is_guess);
            if !is_guess {
                self.questions.insert(variable, Question::AtMost(poly.clone(), bound));
                self.comparisons.push((variable, poly));
            }
            bounds.insert(at, (bound, below | above & variable));
            at
        });
        bounds[at].1
    }

    /// What a symbol's definition says about `symbol <= bound`.
    fn defined_within(&mut self, symbol: Symbol, bound: i64) -> Option<Cond> {
        let (operator, a, b) = self.definition(symbol)?.clone();
        match (operator, b.as_constant()) {
            (Operator::Min, Some(_)) => Some(self.at_most(&a, &bound.into()) | self.at_most(&b, &bound.into())),
            (Operator::Max, Some(_)) => Some(self.at_most(&a, &bound.into()) & self.at_most(&b, &bound.into())),
            (Operator::Div, Some(divisor @ 1..)) => {
                let first_above = bound.checked_add(1)?.checked_mul(divisor)?;
                Some(self.less(&a, &first_above.into()))
            }
            (Operator::Rem, Some(modulus)) if bound >= modulus.saturating_sub(1) => Some(Cond::ALWAYS),
            // `(x + 1) % m` is a rotation of `x % m`.
            (Operator::Rem, Some(modulus @ 2..=8)) if a.constant != 0 => {
                let base = self.remainder(&a.varying(), modulus);
                let residues = (0..=bound).map(|residue| (residue - a.constant).rem_euclid(modulus));
                Some(residues.fold(Cond::NEVER, |any, residue| any | self.equal(&base, &residue.into())))
            }
            _ => None,
        }
    }

    /// When `symbol` is the case called `name`, out of `count` cases that exclude each other.
    pub fn case(&mut self, symbol: Symbol, name: &str, count: usize) -> Cond {
        let is_guess = self.is_guess(symbol);
        let cases = self.cases.entry(symbol).or_default();
        if let Some(known) = cases.iter().find(|case| case.0 == name) {
            return known.1;
        }
        let unclaimed = cases.iter().fold(Cond::ALWAYS, |rest, case| rest & !case.1);
        let variable = if cases.len() + 1 == count { Cond::ALWAYS } else { Cond::fresh(is_guess) };
        cases.push((name.into(), unclaimed & variable));
        if !is_guess {
            self.questions.insert(variable, Question::Case(symbol, name.into(), count));
        }
        unclaimed & variable
    }

    /// When `symbol` is `true`, `Some` or `Ok`.
    pub fn is_set(&mut self, symbol: Symbol) -> Cond {
        self.case(symbol, Self::SET, 2)
    }

    /// What a variable asks, if the answer can be relied on.
    pub fn question(&self, variable: Cond) -> Option<&Question> {
        let is_trusted = |it: &&Question| !matches!(it, Question::AtMost(poly, _) if self.distrusted.contains(poly));
        self.questions.get(&variable).filter(is_trusted)
    }

    /// The operation whose result a symbol is, if any.
    pub fn definition(&self, symbol: Symbol) -> Option<&(Operator, Poly, Poly)> {
        self.facts[symbol.0 as usize].definition.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::{Cond, Operator, Poly, Symbols};

    #[test]
    fn comparisons_of_one_number_agree() {
        let mut symbols = Symbols::new();
        let (n, number) = (Poly::from(symbols.fresh(false)), Poly::from);
        assert_eq!(symbols.less(&number(0), &n), !symbols.equal(&n, &number(0)));
        assert!(symbols.less(&n, &number(3)).implies(symbols.at_most(&(&n + &number(1)), &number(9))));
        assert_eq!(symbols.equal(&n, &number(1)) & symbols.equal(&n, &number(2)), Cond::NEVER);
    }

    #[test]
    fn a_quotient_agrees_with_its_dividend() {
        let mut symbols = Symbols::new();
        let n = Poly::from(symbols.fresh(false));
        let third = symbols.apply(Operator::Div, &n, &3.into());
        assert_eq!(symbols.equal(&third, &2.into()), symbols.at_most(&6.into(), &n) & symbols.at_most(&n, &8.into()));
    }

    #[test]
    fn neighbours_differ_in_parity() {
        let mut symbols = Symbols::new();
        let n = Poly::from(symbols.fresh(false));
        let [this, next] = [0, 1].map(|step| {
            let parity = symbols.apply(Operator::Rem, &(&n + &step.into()), &2.into());
            symbols.equal(&parity, &0.into())
        });
        assert_eq!(this, !next);
    }
}
