//! A scalar as all threads of a block hold it, with a record of how far it can be trusted.

use std::ops::{BitOr, BitOrAssign};
use std::rc::Rc;

use super::mask::Mask;
use crate::builtin_types::Scalar;
use crate::syntax::Operator;

/// Stands for a thread's value where that is not known.
pub(super) const UNKNOWN: i64 = i64::MIN + 0x5eed;

/// What a value depends on, besides constants and the thread's index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Taint(u8);

impl Taint {
    pub const NONE: Self = Self(0);
    /// An argument or a constant that the run made up.
    pub const GUESS: Self = Self(1);
    /// The kernel's input, which could be anything.
    pub const DATA: Self = Self(2);
    /// Something that was not followed. It may obey rules that the run does not know, so it shows nothing.
    pub const OPAQUE: Self = Self(4);

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Taint {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Taint {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// The reads of shared memory that a value was computed from. Their sites share these bits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Reads(u64);

impl Reads {
    pub const NONE: Self = Self(0);
    pub const BITS: usize = 64;

    pub fn of(site: usize) -> Self {
        Self(1 << (site % Self::BITS))
    }

    pub fn bits(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let bit = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
            self.0 &= self.0 - 1;
            Some(bit)
        })
    }
}

/// One word for each thread. A float is kept as its bits, and only while all threads agree on it.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Lanes {
    Same(i64),
    Each(Rc<[i64]>),
}

impl Lanes {
    /// Folds equal words into one, which makes all that is computed from them cheap.
    pub fn of(words: impl Iterator<Item = i64>) -> Self {
        let words: Rc<[i64]> = words.collect();
        if words.iter().all(|&word| word == words[0]) { Self::Same(words[0]) } else { Self::Each(words) }
    }

    #[inline]
    pub fn at(&self, thread: usize) -> i64 {
        match self {
            Self::Same(word) => *word,
            Self::Each(words) => words[thread],
        }
    }

    pub fn all(&self, test: impl Fn(i64) -> bool) -> bool {
        match self {
            Self::Same(word) => test(*word),
            Self::Each(words) => words.iter().fold(true, |all, &word| all & test(word)),
        }
    }

    fn map(&self, apply: impl Fn(i64) -> i64) -> Self {
        self.zip(&Self::Same(0), |word, _| apply(word))
    }

    /// The results are cut down to `ty`.
    fn zip_in(&self, ty: Scalar, other: &Self, apply: impl Fn(i64, i64) -> i64) -> Self {
        match ty {
            Scalar::INT => self.zip(other, |a, b| Scalar::INT.wrap(apply(a, b))),
            _ => self.zip(other, |a, b| ty.wrap(apply(a, b))),
        }
    }

    #[inline]
    fn zip(&self, other: &Self, apply: impl Fn(i64, i64) -> i64) -> Self {
        let apply = |a, b| if a == UNKNOWN || b == UNKNOWN { UNKNOWN } else { apply(a, b) };
        match (self, other) {
            (Self::Same(UNKNOWN), _) | (_, Self::Same(UNKNOWN)) => Self::Same(UNKNOWN),
            (Self::Same(a), Self::Same(b)) => Self::Same(apply(*a, *b)),
            (Self::Same(a), Self::Each(b)) => Self::of(b.iter().map(|&b| apply(*a, b))),
            (Self::Each(a), Self::Same(b)) => Self::of(a.iter().map(|&a| apply(a, *b))),
            (Self::Each(a), Self::Each(b)) => Self::of(a.iter().zip(b.iter()).map(|(&a, &b)| apply(a, b))),
        }
    }
}

#[derive(Clone)]
pub(super) struct Number {
    pub lanes: Lanes,
    pub ty: Scalar,
    pub taint: Taint,
    /// For an unknown value, the global addresses that it came from. Threads that differ here may be taken to hold
    /// different values.
    pub origin: Option<Lanes>,
    pub reads: Reads,
    /// For an unknown value, whether all threads hold the same one.
    pub is_uniform: bool,
}

impl Number {
    pub fn new(lanes: Lanes, ty: Scalar, taint: Taint) -> Self {
        Self { lanes, ty, taint, origin: None, reads: Reads::NONE, is_uniform: false }
    }

    pub fn constant(value: i64, ty: Scalar) -> Self {
        Self::new(Lanes::Same(value), ty, Taint::NONE)
    }

    pub fn boolean(holds: bool) -> Self {
        Self::constant(holds.into(), Scalar::Bool)
    }

    pub fn float(value: f64, taint: Taint) -> Self {
        Self::new(Lanes::Same(value.to_bits() as i64), Scalar::FLOAT, taint)
    }

    pub fn unknown(ty: Scalar, taint: Taint) -> Self {
        Self::new(Lanes::Same(UNKNOWN), ty, taint)
    }

    /// Input that is the same for all threads.
    pub fn uniform(ty: Scalar) -> Self {
        Self { is_uniform: true, ..Self::unknown(ty, Taint::DATA) }
    }

    /// Whether all threads hold the same value, known or not.
    pub fn is_shared_by_all(&self) -> bool {
        self.is_uniform || self.known().is_some()
    }

    pub fn opaque() -> Self {
        Self::unknown(Scalar::INT, Taint::OPAQUE)
    }

    pub fn tainted(mut self, taint: Taint) -> Self {
        self.taint |= taint;
        self
    }

    /// The word that all threads are known to hold.
    pub fn known(&self) -> Option<i64> {
        match self.lanes {
            Lanes::Same(word) if word != UNKNOWN => Some(word),
            _ => None,
        }
    }

    pub fn known_float(&self) -> Option<f64> {
        self.known().map(|word| if self.ty.is_float() { f64::from_bits(word as u64) } else { word as f64 })
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.lanes, Lanes::Same(UNKNOWN))
    }

    pub fn is_known_at(&self, thread: usize) -> bool {
        self.lanes.at(thread) != UNKNOWN
    }

    pub fn varies(&self) -> bool {
        matches!(self.lanes, Lanes::Each(_))
    }

    pub fn map(&self, apply: impl Fn(i64) -> i64) -> Self {
        Self { lanes: self.lanes.map(apply), ..self.clone() }
    }

    pub fn convert(self, ty: Scalar) -> Self {
        if self.ty == ty || self.is_unknown() || (self.ty.is_float() && ty.is_float()) {
            return Self { ty, ..self };
        }
        let reads = self.reads;
        let converted = match self.known_float() {
            Some(value) if ty.is_float() => Self { ty, ..Self::float(value, self.taint) },
            None if ty.is_float() => Self { origin: Some(self.lanes), ..Self::unknown(ty, self.taint | Taint::OPAQUE) },
            Some(value) if self.ty.is_float() => {
                let whole = if ty == Scalar::Bool { i64::from(value != 0.0) } else { value as i64 };
                Self::constant(ty.wrap(whole), ty).tainted(self.taint)
            }
            _ if ty.bytes() == 8 => Self { ty, ..self },
            _ if self.lanes.all(|word| ty.wrap(word) == word) => Self { ty, ..self },
            _ => Self { ty, ..self.map(|word| ty.wrap(word)) },
        };
        Self { reads, ..converted }
    }

    pub fn binary(&self, operator: Operator, other: &Self) -> Self {
        use Operator::{Add, Multiply, ShiftLeft, ShiftRight, Subtract};
        let ty = self.ty.common(if matches!(operator, ShiftLeft | ShiftRight) { Scalar::INT } else { other.ty });
        let result = if operator.compares() { Scalar::Bool } else { ty };
        if ty.is_float() {
            return match (self.known_float(), other.known_float()) {
                (Some(a), Some(b)) => match operator.compare(a, b) {
                    Some(holds) => Self::constant(holds.into(), result).tainted(self.taint | other.taint),
                    None => Self::float(operator.on_floats(a, b), self.taint | other.taint),
                },
                // No thread owns a cell by the value of a float, so a test of floats may go either way.
                _ if operator.compares() && (self.taint | other.taint).has(Taint::DATA) => {
                    Self { taint: Taint::DATA, ..self.derive(other, Lanes::Same(UNKNOWN), result) }
                }
                _ => self.derive(other, Lanes::Same(UNKNOWN), result),
            };
        }
        let (a, b, signed) = (&self.lanes, &other.lanes, ty.is_signed());
        // The commonest operators get loops of their own.
        let lanes = match operator {
            Add => a.zip_in(ty, b, i64::wrapping_add),
            Subtract => a.zip_in(ty, b, i64::wrapping_sub),
            Multiply => a.zip_in(ty, b, i64::wrapping_mul),
            Operator::Less if signed => a.zip(b, |a, b| (a < b).into()),
            Operator::Equal => a.zip(b, |a, b| (ty.wrap(a) == ty.wrap(b)).into()),
            Operator::And => a.zip_in(ty, b, |a, b| a & b),
            Operator::Divide | Operator::Remainder
                if other.known().is_some_and(|it| it > 0 && it.count_ones() == 1) && a.all(|a| a >= 0) =>
            {
                let (shift, divides) = (b.at(0).trailing_zeros(), operator == Operator::Divide);
                a.zip(b, |a, b| if divides { a >> shift } else { a & (b - 1) })
            }
            _ => a.zip(b, |a, b| ty.wrap(operator.on_integers(ty.wrap(a), ty.wrap(b), signed))),
        };
        self.derive(other, lanes, result)
    }

    /// Applies a function of two integers, such as `min`.
    pub fn zip(&self, other: &Self, apply: impl Fn(i64, i64) -> i64) -> Self {
        let ty = self.ty.common(other.ty);
        let lanes = match ty.bytes() {
            _ if ty.is_float() => Lanes::Same(UNKNOWN),
            8 => self.lanes.zip(&other.lanes, apply),
            _ => self.lanes.zip(&other.lanes, |a, b| apply(ty.wrap(a), ty.wrap(b))),
        };
        self.derive(other, lanes, ty)
    }

    /// A result computed from two values. Input that is combined with the thread's index may be anything no longer:
    /// it may select one thread, or that thread's own slot.
    pub fn derive(&self, other: &Self, lanes: Lanes, ty: Scalar) -> Self {
        let mut taint = self.taint | other.taint;
        let is_mixed = (self.varies() || other.varies()) && (self.ty, other.ty) != (Scalar::Bool, Scalar::Bool);
        if matches!(lanes, Lanes::Same(UNKNOWN)) && (is_mixed || !taint.has(Taint::DATA)) {
            taint |= Taint::OPAQUE;
        }
        let origin = self.origin.as_ref().or(other.origin.as_ref()).cloned();
        let is_uniform = matches!(lanes, Lanes::Same(UNKNOWN)) && self.is_shared_by_all() && other.is_shared_by_all();
        Self { lanes, ty, taint, origin, is_uniform, reads: Reads(self.reads.0 | other.reads.0) }
    }

    /// The threads of `among` for which this is true, and those for which that is not known.
    pub fn test(&self, among: Mask) -> (Mask, Mask) {
        match &self.lanes {
            Lanes::Same(UNKNOWN) => (Mask::default(), among),
            Lanes::Same(0) => Default::default(),
            Lanes::Same(_) => (among, Mask::default()),
            Lanes::Each(words) => {
                let unknown = if words.contains(&UNKNOWN) {
                    Mask::matching(words, |word| word == UNKNOWN)
                } else {
                    Mask::default()
                };
                ((Mask::matching(words, |word| word != 0) - unknown) & among, unknown & among)
            }
        }
    }

    /// This value after the threads `sure` have assigned `new`, and the threads `unsure` may have.
    pub fn blend(&self, new: &Self, sure: Mask, unsure: Mask, threads: usize) -> Self {
        let pick = |thread| match (self.lanes.at(thread), new.lanes.at(thread)) {
            (old, new) if unsure.has(thread) && old != new => UNKNOWN,
            (_, new) if sure.has(thread) => new,
            (old, _) => old,
        };
        let lanes = match (&self.lanes, &new.lanes) {
            (Lanes::Same(old), Lanes::Same(new)) if old == new => Lanes::Same(*old),
            _ if new.ty.is_float() => Lanes::Same(UNKNOWN),
            _ => Lanes::of((0..threads).map(pick)),
        };
        // Which thread holds which value is forgotten for floats, and after an assignment that may not have happened.
        let forgets = new.ty.is_float() || !unsure.is_empty();
        let is_input = |number: &Self| number.is_unknown() && number.taint.has(Taint::DATA);
        let stays_input = is_input(self) && is_input(new);
        let loss = if forgets && !stays_input && new.ty != Scalar::Bool { Taint::OPAQUE } else { Taint::NONE };
        Self { reads: Reads(self.reads.0 | new.reads.0), ..Self::new(lanes, new.ty, self.taint | new.taint | loss) }
    }
}
