//! Binary operators and their arithmetic.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Operator {
    pub fn parse(text: &str) -> Option<Self> {
        Some(match text {
            "+" => Self::Add,
            "-" => Self::Subtract,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "%" => Self::Remainder,
            "<<" => Self::ShiftLeft,
            ">>" => Self::ShiftRight,
            "&" => Self::And,
            "|" => Self::Or,
            "^" => Self::Xor,
            "==" => Self::Equal,
            "!=" => Self::NotEqual,
            "<" => Self::Less,
            "<=" => Self::LessOrEqual,
            ">" => Self::Greater,
            ">=" => Self::GreaterOrEqual,
            _ => return None,
        })
    }

    /// How tightly a binary operator binds, or the `?` of a conditional.
    pub fn precedence(text: &str) -> Option<u8> {
        Some(match text {
            "?" => 0,
            "||" | "or" => 1,
            "&&" | "and" => 2,
            "|" => 3,
            "^" => 4,
            "&" => 5,
            "==" | "!=" => 6,
            "<" | "<=" | ">" | ">=" => 7,
            "<<" | ">>" => 8,
            "+" | "-" => 9,
            "*" | "/" | "%" => 10,
            _ => return None,
        })
    }

    pub fn compares(self) -> bool {
        self.compare(0, 0).is_some()
    }

    pub fn compare<T: PartialOrd>(self, a: T, b: T) -> Option<bool> {
        Some(match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
            Self::Greater => a > b,
            Self::GreaterOrEqual => a >= b,
            _ => return None,
        })
    }

    /// Wraps on overflow. Division by zero gives zero.
    #[inline]
    pub fn on_integers(self, a: i64, b: i64, signed: bool) -> i64 {
        let (unsigned_a, unsigned_b) = (a as u64, b as u64);
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide if signed => a.checked_div(b).unwrap_or(0),
            Self::Divide => unsigned_a.checked_div(unsigned_b).unwrap_or(0) as i64,
            Self::Remainder if signed => a.checked_rem(b).unwrap_or(0),
            Self::Remainder => unsigned_a.checked_rem(unsigned_b).unwrap_or(0) as i64,
            Self::ShiftLeft => a.wrapping_shl(b as u32),
            Self::ShiftRight if signed => a.wrapping_shr(b as u32),
            Self::ShiftRight => unsigned_a.wrapping_shr(b as u32) as i64,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            _ if signed => i64::from(self.compare(a, b) == Some(true)),
            _ => i64::from(self.compare(unsigned_a, unsigned_b) == Some(true)),
        }
    }

    pub fn on_floats(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            _ => a / b,
        }
    }
}
