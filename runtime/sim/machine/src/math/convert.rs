//! `cvt`.

use inflight_ptx::Type;

use super::float::{FloatMode, is_pair};
use super::soft::{Format, Rounding};
use super::{Formula, number, ones, saturate, width};
use crate::modifiers::Modifiers;

/// The source or the destination of a conversion.
#[derive(Clone, Copy)]
struct Side {
    ty: Type,
    /// `None` for an integer.
    format: Option<Format>,
    is_pair: bool,
}

impl Side {
    fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "tf32" => Self { ty: Type::B32, format: Some(Format::TF32), is_pair: false },
            "e4m3x2" => Self { ty: Type::B16, format: Some(Format::E4M3), is_pair: true },
            "e5m2x2" => Self { ty: Type::B16, format: Some(Format::E5M2), is_pair: true },
            _ => Type::from_name(name).map(|ty| Self { ty, format: Format::of(ty), is_pair: is_pair(ty) })?,
        })
    }
}

pub fn formula(modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    if modifiers.flag("pack") {
        return pack(modifiers);
    }
    let (to, from) = (modifiers.take(Side::from_name)?, modifiers.take(Side::from_name)?);
    let integral = modifiers.take(|name| Rounding::from_name(name.strip_suffix('i')?));
    let mode = FloatMode::take(to.format.unwrap_or(Format::F64), modifiers);
    let operand = move |format: Format, bits: u64| {
        let value = FloatMode { format, flushes: mode.flushes && format == Format::F32, ..mode }.operand(bits);
        integral.map_or(value, |rounding| rounding.to_integer(value))
    };
    let flushes = mode.flushes && to.ty == Type::F32;
    let mode = FloatMode { format: mode.format.flushing(flushes), flushes, ..mode };
    let args = &[from.ty];
    Some(match (to.format, from.format) {
        (None, None) if mode.saturates => Formula::new(to.ty, args, move |[a, ..]| saturate(to.ty, number(from.ty, a))),
        (None, None) => Formula::new(to.ty, args, |[a, ..]| a),
        (Some(format), None) => Formula::new(to.ty, args, move |[a, ..]| {
            mode.result(format.encode_integer(number(from.ty, a), mode.rounding))
        }),
        (None, Some(format)) => {
            let for_nan = u64::from(from.ty == Type::F64 || to.ty.size() == 8) << (width(to.ty) - 1);
            Formula::new(to.ty, args, move |[a, ..]| match operand(format, a) {
                value if value.is_nan() => for_nan,
                value => saturate(to.ty, value as i128),
            })
        }
        (Some(target), Some(source)) => {
            let stays_finite = modifiers.flag("satfinite");
            between_floats(to, from, target, source, move |bits| {
                let value = operand(source, bits);
                let result = mode.encode(value);
                mode.result(if stays_finite && !value.is_nan() { target.finite(result) } else { result })
            })
        }
    })
}

fn between_floats(
    to: Side,
    from: Side,
    target: Format,
    source: Format,
    convert: impl Fn(u64) -> u64 + Send + Sync + 'static,
) -> Formula {
    let (to_width, from_width) = (target.width(), source.width());
    match (to.is_pair, from.is_pair) {
        (true, true) => {
            Formula::new(to.ty, &[from.ty], move |[a, ..]| convert(a >> from_width) << to_width | convert(a))
        }
        (true, false) => Formula::new(to.ty, &[from.ty; 2], move |[a, b, ..]| convert(a) << to_width | convert(b)),
        // A `tf32` lies in the high bits of its register.
        (false, _) => Formula::new(to.ty, &[from.ty], move |[a, ..]| convert(a) << (width(to.ty) - to_width)),
    }
}

/// `cvt.pack.sat`: two saturated integers, below what is left of a third operand.
fn pack(modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    let (to, from) = (modifiers.ty().filter(|ty| ty.size() <= 2)?, modifiers.ty()?);
    let args = &[from, from, Type::B32][..2 + usize::from(modifiers.ty().is_some())];
    let part = move |bits| saturate(to, number(from, bits)) & ones(width(to));
    let eval = move |[a, b, rest, _]: [u64; 4]| (rest << width(to) | part(a)) << width(to) | part(b);
    modifiers.flag("sat").then(|| Formula::new(Type::B32, args, eval))
}
