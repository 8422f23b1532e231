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
        let mut terms: SmallVec<[Monomial; 4]> = terms.into_iter().collect();
        terms.sort_unstable();
        terms.dedup_by(|next, kept| {
            let is_like = next.0 == kept.0;
            kept.1 = kept.1.wrapping_add(if is_like { next.1 } else { 0 });
            is_like
        });
        if terms.first().is_some_and(|term| term.0.is_empty()) {
            constant = constant.wrapping_add(terms.remove(0).1);
        }
        terms.retain(|term| term.1 != 0);
        Self { constant, terms: (!terms.is_empty()).then(|| Rc::from(&terms[..])) }
    }

    /// Without its constant.
    pub(super) fn varying(&self) -> Self {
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
        let constant = self.constant.wrapping_add(other.constant);
        match (&self.terms, &other.terms) {
            (terms, None) | (None, terms) => Poly { constant, terms: terms.clone() },
            _ => Poly::new(constant, self.terms().iter().chain(other.terms()).cloned()),
        }
    }
}

impl Sub for &Poly {
    type Output = Poly;

    fn sub(self, other: Self) -> Poly {
        self + &(other * &Poly::from(-1))
    }
}

impl Mul for &Poly {
    type Output = Poly;

    fn mul(self, other: Self) -> Poly {
        match (self.as_constant(), other.as_constant()) {
            (Some(a), Some(b)) => return a.wrapping_mul(b).into(),
            (Some(1), _) => return other.clone(),
            (_, Some(1)) => return self.clone(),
            (Some(0), _) | (_, Some(0)) => return 0.into(),
            _ => {}
        }
        let product = |a: &Monomial, b: Monomial| {
            let mut factors = b.0;
            factors.extend_from_slice(&a.0);
            factors.sort_unstable();
            (factors, a.1.wrapping_mul(b.1))
        };
        Poly::new(0, self.all_terms().flat_map(|a| other.all_terms().map(move |b| product(&a, b))))
    }
}
