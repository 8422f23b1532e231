//! Polynomials over unknown integers, in a normal form.

use std::{
    ops::{Add, Mul, Sub},
    rc::Rc,
};

use smallvec::{SmallVec, smallvec};

/// An unknown integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub(super) u32);

/// Sorted factors, and a coefficient that is not zero.
pub type Monomial = (SmallVec<[Symbol; 4]>, i64);

type Monomials = SmallVec<[Monomial; 4]>;

impl Symbol {
    /// Its number, for tables. Symbols are numbered from 0 without gaps.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Poly {
    pub constant: i64,
    terms: Option<Rc<[Monomial]>>,
}

impl Poly {
    /// Builds the normal form. A term without factors adds to the constant.
    pub(super) fn new(mut constant: i64, terms: impl IntoIterator<Item = Monomial>) -> Self {
        let mut terms = Monomials::from_iter(terms);
        terms.sort_unstable();
        terms.dedup_by(|next, kept| {
            let is_like = next.0 == kept.0;
            kept.1 = kept.1.wrapping_add(if is_like { next.1 } else { 0 });
            is_like
        });
        if terms.first().is_some_and(|term| term.0.is_empty()) {
            constant = constant.wrapping_add(terms.remove(0).1);
        }
        Self::of_sorted(constant, terms)
    }

    fn of_sorted(constant: i64, mut terms: Monomials) -> Self {
        terms.retain(|term| term.1 != 0);
        // A range's length is trusted, so this allocates once.
        let moved = (0..terms.len()).map(|at| std::mem::take(&mut terms[at]));
        Self { constant, terms: (moved.len() > 0).then(|| moved.collect()) }
    }

    /// `self + factor * other`.
    fn plus_multiple(&self, other: &Self, factor: i64) -> Self {
        let constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        match (&self.terms, &other.terms, factor) {
            (terms, None, _) | (terms, _, 0) | (None, terms, 1) => return Self { constant, terms: terms.clone() },
            _ => {}
        }
        let (mut terms, mut own) = (Monomials::new(), self.terms().iter().peekable());
        let copy = |factors: &[Symbol], coefficient| (SmallVec::from_slice(factors), coefficient);
        for (factors, coefficient) in other.terms() {
            while let Some(term) = own.next_if(|term| term.0 < *factors) {
                terms.push(copy(&term.0, term.1));
            }
            let like = own.next_if(|term| term.0 == *factors).map_or(0, |term| term.1);
            terms.push(copy(factors, like.wrapping_add(coefficient.wrapping_mul(factor))));
        }
        own.for_each(|term| terms.push(copy(&term.0, term.1)));
        Self::of_sorted(constant, terms)
    }

    /// Without its constant.
    pub fn varying(&self) -> Self {
        Self { constant: 0, terms: self.terms.clone() }
    }

    pub fn terms(&self) -> &[Monomial] {
        self.terms.as_deref().unwrap_or_default()
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.terms().iter().flat_map(|term| term.0.iter().copied())
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_none().then_some(self.constant)
    }

    /// The quotient, if `divisor` is one term that divides every term of this.
    pub fn divided_exactly(&self, divisor: &Self) -> Option<Self> {
        let (factors, by): (&[Symbol], _) = match divisor.terms() {
            [] => (&[], divisor.constant),
            [(factors, coefficient)] if divisor.constant == 0 => (factors, *coefficient),
            _ => return None,
        };
        let quotient = self.all_terms().map(|(mut left, coefficient)| {
            for factor in factors {
                left.remove(left.iter().position(|symbol| symbol == factor)?);
            }
            (coefficient.checked_rem(by)? == 0).then(|| (left, coefficient / by))
        });
        Some(Self::new(0, quotient.collect::<Option<Vec<_>>>()?))
    }

    fn all_terms(&self) -> impl Iterator<Item = Monomial> {
        self.terms().iter().cloned().chain((self.constant != 0).then(|| (SmallVec::new(), self.constant)))
    }
}

impl From<i64> for Poly {
    fn from(constant: i64) -> Self {
        Self { constant, terms: None }
    }
}

impl From<Symbol> for Poly {
    fn from(symbol: Symbol) -> Self {
        Self { constant: 0, terms: Some(Rc::new([(smallvec![symbol], 1)])) }
    }
}

impl Add for &Poly {
    type Output = Poly;

    fn add(self, other: Self) -> Poly {
        self.plus_multiple(other, 1)
    }
}

impl Sub for &Poly {
    type Output = Poly;

    fn sub(self, other: Self) -> Poly {
        self.plus_multiple(other, -1)
    }
}

impl Mul for &Poly {
    type Output = Poly;

    fn mul(self, other: Self) -> Poly {
        match (self.as_constant(), other.as_constant()) {
            (Some(factor), _) => return Poly::default().plus_multiple(other, factor),
            (_, Some(factor)) => return Poly::default().plus_multiple(self, factor),
            _ => {}
        }
        let mut terms = Monomials::new();
        for a in self.all_terms() {
            for (mut factors, coefficient) in other.all_terms() {
                factors.extend_from_slice(&a.0);
                factors.sort_unstable();
                terms.push((factors, a.1.wrapping_mul(coefficient)));
            }
        }
        Poly::new(0, terms)
    }
}
