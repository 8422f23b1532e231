//! What a register holds for a whole box of threads, and the arithmetic on it.

use std::cmp::Ordering;

use crate::{
    affine::{Domain, Form, Split},
    program::{Int, Outcomes, StepKind},
};

/// A value that is not affine is followed thread by thread if it has at most this many.
const FEW_POINTS: i64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Unknown,
    /// Equal to the form, modulo the register's width.
    Affine(Form),
    /// `(form * factor) >> shift`, kept whole because compilers divide by a constant this way.
    Scaled {
        form: Form,
        factor: i128,
        shift: u32,
    },
    /// Somewhere in `0..2^bits`.
    Small {
        bits: u32,
    },
}

impl Value {
    pub const fn constant(value: i128) -> Self {
        Self::Affine(Form::constant(value))
    }

    pub fn form(&self) -> Option<&Form> {
        if let Self::Affine(form) | Self::Scaled { form, .. } = self { Some(form) } else { None }
    }

    pub fn form_mut(&mut self) -> Option<&mut Form> {
        if let Self::Affine(form) | Self::Scaled { form, .. } = self { Some(form) } else { None }
    }
}

/// Why an operation has no value yet.
pub enum Stuck {
    Unknown,
    Split(Split),
}

impl From<Split> for Stuck {
    fn from(split: Split) -> Self {
        Self::Split(split)
    }
}

type Result<T> = std::result::Result<T, Stuck>;

impl Domain {
    pub fn evaluate(&self, kind: StepKind, ty: Int, [a, b, c]: [&Value; 3]) -> Result<Value> {
        let form = match kind {
            StepKind::Copy => return Ok(*a),
            StepKind::Extend if matches!(a, Value::Scaled { .. }) && self.fits(a, ty) => return Ok(*a),
            StepKind::Extend => self.number(a, ty)?,
            StepKind::Add => return self.sum(a, b, ty),
            StepKind::Sub => self.residue(a)? - self.residue(b)?,
            StepKind::Mul => return self.product(a, b, ty, 0),
            StepKind::MulHigh => return self.product(a, b, ty, ty.bits),
            StepKind::Div => self.quotient(&self.number(a, ty)?, self.uniform(b, ty)?)?,
            StepKind::Rem => {
                let (a, b) = (self.number(a, ty)?, self.uniform(b, ty)?);
                a - self.quotient(&a, b)? * b
            }
            StepKind::Min | StepKind::Max => {
                let (a, b) = (self.number(a, ty)?, self.number(b, ty)?);
                if self.is_negative(&(a - b))? == (kind == StepKind::Min) { a } else { b }
            }
            StepKind::And | StepKind::Or | StepKind::Xor => return self.bitwise(kind, a, b, ty),
            StepKind::Shl => self.residue(a)? * (1 << self.shift_count(b, ty)?),
            StepKind::Shr => return self.shift_right(a, self.shift_count(b, ty)?, ty),
            StepKind::Compare(outcomes) => Form::constant(self.compare(a, b, ty, outcomes)?.into()),
            StepKind::CompareFloats(outcomes) => Form::constant(self.compare_floats(a, b, ty, outcomes)?.into()),
            StepKind::Select if a == b => return Ok(*a),
            StepKind::Select => return Ok(if self.uniform(c, Int::PREDICATE)? == 1 { *a } else { *b }),
            StepKind::Param | StepKind::Variable(_) | StepKind::Opaque | StepKind::Loaded => {
                return Err(Stuck::Unknown);
            }
        };
        Ok(Value::Affine(form))
    }

    /// A form that equals the value modulo its width.
    fn residue(&self, value: &Value) -> Result<Form> {
        match *value {
            Value::Affine(form) => Ok(self.simplify(form)),
            Value::Scaled { form, factor, shift } => self.unscale(self.simplify(form), factor, shift),
            Value::Unknown | Value::Small { .. } => Err(Stuck::Unknown),
        }
    }

    /// The number that the value stands for in a type.
    pub fn number(&self, value: &Value, ty: Int) -> Result<Form> {
        let mut form = self.residue(value)?;
        let spare = 64 - ty.bits;
        form.constant = i128::from(form.constant as i64);
        let modulus = 1 << ty.bits;
        let floor = if ty.signed { -modulus / 2 } else { 0 };
        if let Some(constant) = form.as_constant() {
            return Ok(Form::constant(((constant - floor) & (modulus - 1)) + floor));
        }
        form.terms = form.terms.map(|term| (term << spare) >> spare);
        let (least, greatest) = self.range(&form);
        if floor <= least && greatest < floor + modulus {
            return Ok(form);
        }
        if greatest - least > 4 * modulus && ty.bits >= 32 && self.points(&form) > FEW_POINTS {
            return Err(Stuck::Unknown); // A hash, most likely.
        }
        Ok(form - self.divide(&(form - Form::constant(floor)), modulus)? * modulus)
    }

    /// The value, which all threads of the box must share.
    pub fn uniform(&self, value: &Value, ty: Int) -> Result<i128> {
        let form = self.number(value, ty)?;
        form.as_constant().ok_or_else(|| self.one_by_one(&form))
    }

    fn one_by_one(&self, form: &Form) -> Stuck {
        if (2..=FEW_POINTS).contains(&self.points(form)) { Stuck::Split(self.peel(form)) } else { Stuck::Unknown }
    }

    fn shift_count(&self, value: &Value, ty: Int) -> Result<u32> {
        Ok(self.uniform(value, Int { bits: 32, signed: false })?.min(ty.bits.into()) as u32)
    }

    /// The least and the greatest value of a scaled form.
    fn scaled_range(&self, form: &Form, factor: i128, shift: u32) -> Option<(i128, i128)> {
        let (least, greatest) = self.range(form);
        let (a, b) = (least.checked_mul(factor)? >> shift, greatest.checked_mul(factor)? >> shift);
        Some((a.min(b), a.max(b)))
    }

    fn fits(&self, value: &Value, ty: Int) -> bool {
        let Value::Scaled { form, factor, shift } = value else { return false };
        let floor = if ty.signed { -1 << (ty.bits - 1) } else { 0 };
        self.scaled_range(form, *factor, *shift).is_some_and(|(a, b)| a >= floor && b < floor + (1 << ty.bits))
    }

    fn unscale(&self, form: Form, factor: i128, shift: u32) -> Result<Form> {
        if shift == 0 {
            return Ok(form * factor);
        }
        let (least, greatest) = self.scaled_range(&form, factor, shift).ok_or(Stuck::Unknown)?;
        if least == greatest {
            return Ok(Form::constant(least));
        }
        // With `factor * divisor = 2^shift + excess`, the product is a division while `form * excess < 2^shift`.
        let divisor = ((1 << shift) + factor / 2) / factor.max(1);
        let excess = factor.saturating_mul(divisor) - (1 << shift);
        let (least, greatest) = self.range(&form);
        if factor <= 0 || excess < 0 || excess.saturating_mul(greatest.max(-least)) >= 1 << shift {
            self.is_negative(&form)?;
            return Err(self.one_by_one(&form));
        }
        let below = excess > 0 && self.is_negative(&form)?;
        Ok(self.divide(&(form - Form::constant(below.into())), divisor)?)
    }

    fn sum(&self, a: &Value, b: &Value, ty: Int) -> Result<Value> {
        for (scaled, other) in [(a, b), (b, a)] {
            if let Value::Scaled { form, factor, shift: shift @ 1..=64 } = *scaled
                && matches!(other, Value::Affine(_))
                && self.number(other, ty)? == self.simplify(form)
            {
                return Ok(Value::Scaled { form, factor: factor + (1 << shift), shift });
            }
        }
        Ok(Value::Affine(self.residue(a)? + self.residue(b)?))
    }

    fn product(&self, a: &Value, b: &Value, ty: Int, shift: u32) -> Result<Value> {
        let (mut a, mut b) = (self.residue(a)?, self.residue(b)?);
        if self.points(&a) < self.points(&b) {
            (a, b) = (b, a);
        }
        let factor = self.uniform(&Value::Affine(b), ty)?;
        if shift == 0 && (ty.bits < 64 || !(1 << 24..1 << 32).contains(&factor)) {
            return Ok(Value::Affine(a * factor));
        }
        Ok(Value::Scaled { form: self.number(&Value::Affine(a), ty)?, factor, shift })
    }

    /// Division that rounds towards zero.
    fn quotient(&self, form: &Form, divisor: i128) -> Result<Form> {
        if divisor == 0 {
            return Err(Stuck::Unknown);
        }
        let sign = if self.is_negative(form)? { -1 } else { 1 };
        Ok(self.divide(&(*form * sign), divisor.abs())? * (sign * divisor.signum()))
    }

    fn shift_right(&self, value: &Value, count: u32, ty: Int) -> Result<Value> {
        match *value {
            Value::Scaled { form, factor, shift } if shift + count < 120 && self.fits(value, ty) => {
                Ok(Value::Scaled { form, factor, shift: shift + count })
            }
            Value::Small { bits } if bits <= count && bits < ty.bits => Ok(Value::constant(0)),
            _ => Ok(Value::Affine(self.divide(&self.number(value, ty)?, 1 << count)?)),
        }
    }

    /// How `a` compares with `b`, told apart only as far as `outcomes` does.
    fn compare(&self, a: &Value, b: &Value, ty: Int, outcomes: Outcomes) -> Result<bool> {
        let difference = self.number(a, ty)? - self.number(b, ty)?;
        Ok(if outcomes.less != outcomes.equal && self.is_negative(&difference)? {
            outcomes.less
        } else if outcomes.greater != outcomes.equal && self.is_negative(&-difference)? {
            outcomes.greater
        } else {
            outcomes.equal
        })
    }

    fn compare_floats(&self, a: &Value, b: &Value, ty: Int, outcomes: Outcomes) -> Result<bool> {
        let float = |value: &Value| -> Result<f64> {
            let bits = self.residue(value)?.as_constant().ok_or(Stuck::Unknown)?;
            Ok(if ty.bits == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) })
        };
        Ok(match float(a)?.partial_cmp(&float(b)?) {
            Some(Ordering::Less) => outcomes.less,
            Some(Ordering::Equal) => outcomes.equal,
            Some(Ordering::Greater) => outcomes.greater,
            None => outcomes.unordered,
        })
    }

    fn bitwise(&self, kind: StepKind, a: &Value, b: &Value, ty: Int) -> Result<Value> {
        let ty = Int { signed: false, ..ty };
        let ones = (1 << ty.bits) - 1;
        let constant = |value: &Value| {
            Some(self.simplify(*value.form().filter(|_| matches!(value, Value::Affine(_)))?).as_constant()? & ones)
        };
        let (value, mask) = match (constant(a), constant(b)) {
            (_, Some(mask)) => (a, mask),
            (Some(mask), _) => (b, mask),
            _ => return self.combine(kind, self.number(a, ty)?, self.number(b, ty)?),
        };
        match (kind, value) {
            (StepKind::And, _) if mask == 0 => return Ok(Value::constant(0)),
            (StepKind::And, Value::Small { bits }) if mask.trailing_zeros() >= *bits => return Ok(Value::constant(0)),
            (StepKind::Or, _) if mask == ones => return Ok(Value::constant(ones)),
            (StepKind::Xor, _) if mask == ones => return Ok(Value::Affine(Form::constant(-1) - self.residue(value)?)),
            _ => {}
        }
        let (form, mask_form) = (self.number(value, ty)?, Form::constant(mask));
        let has_many_runs = (mask & !(mask << 1)).count_ones() > 2;
        if form.as_constant().is_none() && (has_many_runs || kind == StepKind::Or && mask.count_ones() > 1) {
            return self.combine(kind, form, mask_form);
        }
        let common = self.masked(&form, mask)?;
        Ok(Value::Affine(match kind {
            StepKind::And => common,
            StepKind::Or => form + mask_form - common,
            _ => form + mask_form - common * 2,
        }))
    }

    /// `form & mask`: a run of ones from bit `i` to bit `j` keeps what rounding down to `2^j` loses over `2^i`.
    fn masked(&self, form: &Form, mut mask: i128) -> Result<Form> {
        let rounded = |bit: u32| self.divide(form, 1 << bit).map(|quotient| quotient * (1 << bit));
        let mut kept = Form::constant(0);
        while mask != 0 {
            let start = mask.trailing_zeros();
            let end = start + (mask >> start).trailing_ones();
            kept = kept + rounded(start)? - rounded(end)?;
            mask &= -1 << end;
        }
        Ok(kept)
    }

    /// A bitwise operation on two numbers, which is a sum where they share no bit.
    fn combine(&self, kind: StepKind, a: Form, b: Form) -> Result<Value> {
        let width = |form: &Form| 128 - self.range(form).1.leading_zeros();
        let zeros =
            |form: &Form| form.terms.iter().fold(form.constant, |all, &term| all | i128::from(term)).trailing_zeros();
        Ok(if width(&a) > zeros(&b) && width(&b) > zeros(&a) {
            Value::Small { bits: width(&a).max(width(&b)) }
        } else if kind == StepKind::And {
            Value::constant(0)
        } else {
            Value::Affine(a + b)
        })
    }
}
