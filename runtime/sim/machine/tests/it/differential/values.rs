//! The values that cases run on, and which bits of a result count.

use fastrand::Rng;
use inflight_machine::{Format, Rounding};
use inflight_ptx::Type;

/// The random rows that follow the edge values.
const RANDOM_ROWS: usize = 512;

/// What a register holds.
#[derive(Clone, Copy)]
pub enum Domain {
    Any(Type),
    /// A small integer, such as a shift.
    Count,
    /// A float that is a small integer.
    Whole(Type),
    /// A float whose value PTX only bounds.
    Rough(Type),
}

impl Domain {
    pub fn from_name(name: &str) -> Self {
        let ty = |name| Type::from_name(name).unwrap_or_else(|| panic!("`{name}` is no type"));
        match name.split_once('_') {
            Some(("whole", name)) => Self::Whole(ty(name)),
            Some(("rough", name)) => Self::Rough(ty(name)),
            _ if name == "count" => Self::Count,
            _ => Self::Any(ty(name)),
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Self::Any(ty) | Self::Whole(ty) | Self::Rough(ty) => ty,
            Self::Count => Type::U32,
        }
    }

    /// Joins a value for each half of a pair.
    fn by_element(self, format: Format, mut element: impl FnMut(u32) -> u64) -> u64 {
        (0..self.ty().size() * 8).step_by(format.width() as usize).fold(0, |bits, shift| bits | element(shift) << shift)
    }

    /// Makes all NaNs one, and keeps only the sign and the class of a rough result.
    pub fn defined(self, bits: u64) -> u64 {
        let Some(format) = Format::of(self.ty()) else { return bits };
        self.by_element(format, |shift| {
            let bits = bits >> shift & (format.sign() | (format.sign() - 1));
            match format.value(bits) {
                value if value.is_nan() => format.nan(),
                value if matches!(self, Self::Rough(_)) && value.is_normal() => bits & format.sign() | 1,
                _ => bits,
            }
        })
    }

    fn edges(self) -> Vec<u64> {
        match (self, Format::of(self.ty())) {
            (Self::Whole(_), _) => Vec::new(),
            (Self::Count, _) => {
                vec![0, 1, 2, 7, 8, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 255, 256, 257, u32::MAX.into()]
            }
            (Self::Any(Type::Pred), _) => vec![0, 1],
            (_, Some(format)) => {
                let edges = float_edges(format);
                let edge =
                    |index: usize| self.by_element(format, |shift| edges[(index + shift as usize) % edges.len()]);
                (0..edges.len()).map(edge).collect()
            }
            (_, None) => {
                let width = self.ty().size() * 8;
                let powers = [0, 7, 8, 15, 16, 23, 24, 31, 32, 53, 63].into_iter().filter(|&power| power < width);
                let near = powers.flat_map(|power| [(1u64 << power) - 1, 1 << power, (1u64 << power).wrapping_neg()]);
                near.chain([2, 3, u64::MAX - 1]).map(|bits| bits & u64::MAX >> (64 - width)).collect()
            }
        }
    }

    fn random(self, rng: &mut Rng) -> u64 {
        let width = self.ty().size() * 8;
        match (self, Format::of(self.ty())) {
            (Self::Count, _) => rng.u64(..70),
            (Self::Any(Type::Pred), _) => rng.u64(..2),
            (Self::Whole(_), Some(format)) => {
                self.by_element(format, |_| format.encode(rng.i8(-4..=4).into(), Rounding::Zero))
            }
            (_, Some(format)) => self.by_element(format, |_| random_float(format, rng)),
            (_, None) => rng.u64(..) >> (64 - width) >> if rng.bool() { 0 } else { rng.u32(..width) },
        }
    }
}

fn float_edges(format: Format) -> Vec<u64> {
    let encode = |value: f64| format.encode(value, Rounding::NearestEven);
    let (one, infinity) = (encode(1.0), encode(f64::INFINITY));
    let least_normal = encode(2.0) - one;
    let patterns = [0, 1, least_normal - 1, least_normal, one - 1, one, one + 1, infinity - 1, infinity];
    let values = [0.5, 1.5, 2.5, 464.0, 65520.0, 2f64.powi(31), 2f64.powi(63)].map(encode);
    let magnitudes = patterns.into_iter().chain(values);
    magnitudes.flat_map(|bits| [bits, bits | format.sign()]).chain([infinity | 1, format.sign() - 1]).collect()
}

/// Most are near 1, so that they interact, and many have few bits, so that their results are ties.
fn random_float(format: Format, rng: &mut Rng) -> u64 {
    let bits = rng.u64(..) >> (64 - format.width());
    if rng.u8(..4) == 0 {
        return bits;
    }
    let value = f64::from_bits((rng.u64(1023 - 14..1023 + 14) << 52) | rng.u64(..1 << 52) & u64::MAX << rng.u32(..52));
    format.encode(value, Rounding::Zero) | bits & format.sign()
}

/// Each pair of edge values for the first two arguments, and then random values, in a multiple of `multiple` rows.
pub fn rows(args: &[Domain], multiple: usize) -> Vec<u64> {
    let mut rng = Rng::with_seed(1);
    let edges: Vec<_> = args.iter().map(|arg| arg.edges()).collect();
    let pairs: usize = edges.iter().take(2).map(Vec::len).product();
    let mut values = Vec::new();
    for row in 0..(pairs + RANDOM_ROWS).next_multiple_of(multiple) {
        for (column, (arg, own)) in args.iter().zip(&edges).enumerate() {
            values.push(match column {
                _ if row >= pairs || own.is_empty() => arg.random(&mut rng),
                0 => own[row % own.len()],
                1 => own[row / edges[0].len()],
                _ => own[rng.u32(..own.len() as u32) as usize],
            });
        }
    }
    values
}
