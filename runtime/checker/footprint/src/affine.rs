//! Sets of threads as boxes of integer variables, and values as affine forms over those variables.
//!
//! A question that has no single answer over a box gives a [`Split`]: ask again on the pieces.

use std::ops::{Add, Mul, Neg, Sub};

/// Six for a thread's coordinates, the rest for loop counters and for the quotients that division brings in.
pub const VARS: usize = 10;

/// `constant + terms[0] * v0 + terms[1] * v1 + ...`. Arithmetic wraps at 64 bits or more, as a register may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub constant: i128,
    pub terms: [i64; VARS],
}

impl Form {
    pub const fn constant(constant: i128) -> Self {
        Self { constant, terms: [0; VARS] }
    }

    pub fn variable(var: usize) -> Self {
        let mut form = Self::constant(0);
        form.terms[var] = 1;
        form
    }

    pub fn as_constant(&self) -> Option<i128> {
        (self.terms.iter().fold(0, |any, term| any | term) == 0).then_some(self.constant)
    }

    /// Puts `value` in the place of a variable.
    pub fn substitute(&mut self, var: usize, value: &Self) {
        let factor = std::mem::take(&mut self.terms[var]);
        if factor != 0 {
            *self = *self + *value * i128::from(factor);
        }
    }
}

impl Add for Form {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let terms = std::array::from_fn(|var| self.terms[var].wrapping_add(other.terms[var]));
        Self { constant: self.constant.wrapping_add(other.constant), terms }
    }
}

impl Mul<i128> for Form {
    type Output = Self;
    fn mul(self, factor: i128) -> Self {
        Self { constant: self.constant.wrapping_mul(factor), terms: self.terms.map(|a| a.wrapping_mul(factor as i64)) }
    }
}

impl Neg for Form {
    type Output = Self;
    fn neg(self) -> Self {
        self * -1
    }
}

impl Sub for Form {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

/// How to refine a box.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// Into the values of `var` below `at`, and the rest.
    Cut { var: usize, at: i64 },
    /// Into two variables, `var = low + period * outer + inner`. The period divides the variable's extent.
    Factor { var: usize, period: i64 },
}

/// The values of each variable, from `low` to `high` inclusive. A variable that is not in use has one value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Domain {
    pub low: [i64; VARS],
    pub high: [i64; VARS],
}

impl Domain {
    pub fn extent(&self, var: usize) -> i64 {
        self.high[var] - self.low[var] + 1
    }

    /// The variables that make `form` vary.
    pub fn varying(&self, form: &Form) -> impl Iterator<Item = usize> {
        (0..VARS).filter(|&var| form.terms[var] != 0 && self.extent(var) > 1)
    }

    /// The same values, without the variables that have only one.
    pub fn simplify(&self, mut form: Form) -> Form {
        for var in 0..VARS {
            if form.terms[var] != 0 && self.extent(var) == 1 {
                let term = i128::from(std::mem::take(&mut form.terms[var])) * i128::from(self.low[var]);
                form.constant = form.constant.wrapping_add(term);
            }
        }
        form
    }

    /// The least and the greatest value.
    pub fn range(&self, form: &Form) -> (i128, i128) {
        (0..VARS).filter(|&var| form.terms[var] != 0).fold((form.constant, form.constant), |(least, greatest), var| {
            let [a, b] = [self.low[var], self.high[var]].map(|end| i128::from(form.terms[var]) * i128::from(end));
            (least.saturating_add(a.min(b)), greatest.saturating_add(a.max(b)))
        })
    }

    pub fn is_negative(&self, form: &Form) -> Result<bool, Split> {
        match self.range(form) {
            (_, ..0) => Ok(true),
            (0.., _) => Ok(false),
            _ => Err(self.cut_at_zero(form)),
        }
    }

    /// A cut that leaves `form` one sign on one side, or failing that takes one value off a variable.
    fn cut_at_zero(&self, form: &Form) -> Split {
        let cuts = self.varying(form).filter_map(|var| {
            let mut rest = *form;
            let factor = i128::from(std::mem::take(&mut rest.terms[var]));
            let (least, greatest) = self.range(&rest);
            let crossing = |rest: i128| match factor {
                1.. => -floor_div(rest, factor),
                _ => floor_div(rest, -factor) + 1,
            };
            let inside = i128::from(self.low[var]) + 1..=i128::from(self.high[var]);
            let at = [crossing(greatest), crossing(least)].into_iter().find(|at| inside.contains(at))?;
            Some((factor.abs(), Split::Cut { var, at: at as i64 }))
        });
        cuts.max_by_key(|&(weight, _)| weight).map_or_else(|| self.peel(form), |(_, cut)| cut)
    }

    /// Takes the first value off the shortest variable of a form that is not constant.
    pub fn peel(&self, form: &Form) -> Split {
        let var = self.varying(form).min_by_key(|&var| self.extent(var)).unwrap_or(0);
        Split::Cut { var, at: self.low[var] + 1 }
    }

    /// How many points `form` tells apart, at most.
    pub fn points(&self, form: &Form) -> i64 {
        self.varying(form).fold(1, |points, var| points.saturating_mul(self.extent(var)))
    }

    /// `form / divisor`, rounded down, for a positive divisor.
    pub fn divide(&self, form: &Form, divisor: i128) -> Result<Form, Split> {
        let (least, greatest) = self.range(form);
        let divided = |value: i128| floor_div(value, divisor);
        if divided(least) == divided(greatest) {
            return Ok(Form::constant(divided(least)));
        }
        // Whole multiples of the divisor pass through the division; what is left must not cross one.
        let (mut quotient, mut rest) = (Form::constant(0), *form);
        for var in self.varying(form) {
            let factor = i128::from(form.terms[var]);
            if factor.abs() >= divisor {
                let nearest = divided(factor + divisor / 2);
                quotient.terms[var] = nearest as i64;
                rest.terms[var] = (factor - nearest * divisor) as i64;
            }
        }
        let (least, greatest) = self.range(&rest);
        quotient.constant = divided(least);
        let crossings = divided(greatest) - quotient.constant;
        if crossings == 0 {
            return Ok(quotient);
        }
        let periodic = if crossings > 1 { self.factor(&rest, divisor) } else { None };
        Err(periodic.unwrap_or_else(|| self.cut_at_zero(&(rest - Form::constant((quotient.constant + 1) * divisor)))))
    }

    /// Splits a variable along the period with which `form` repeats modulo `divisor`.
    fn factor(&self, form: &Form, divisor: i128) -> Option<Split> {
        self.varying(form).find_map(|var| {
            let period = i64::try_from(divisor / gcd(i128::from(form.terms[var]).abs(), divisor)).ok()?;
            let extent = self.extent(var);
            (extent > period).then(|| match extent % period {
                0 => Split::Factor { var, period },
                tail => Split::Cut { var, at: self.high[var] + 1 - tail },
            })
        })
    }
}

/// For a positive divisor. Most are powers of two, and a division of 128 bits is slow.
fn floor_div(value: i128, divisor: i128) -> i128 {
    if divisor & (divisor - 1) == 0 { value >> divisor.trailing_zeros() } else { value.div_euclid(divisor) }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
