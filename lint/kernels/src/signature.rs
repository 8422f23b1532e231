//! Compares the arguments of a launch with its kernel's parameters.

use std::fmt;

use inflight_protocol::Rule;
use inflight_report::{Finding, Location, Role, Source};

use crate::builtin_types::{Scalar, scalar};
use crate::item::Item;
use crate::syntax::{Function, Type, Variable};
use crate::unit::Unit;

/// What a launch passes for one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Passed {
    Unknown,
    /// The address of a buffer.
    Address,
    Integer {
        bytes: u8,
    },
    Float {
        bytes: u8,
    },
}

impl Passed {
    /// The driver copies as many bytes as the parameter has, so an integer that is too wide arrives as its low half.
    fn fits(self, parameter: Self) -> bool {
        let as_integer = |it| if it == Self::Address { Self::Integer { bytes: 8 } } else { it };
        match (as_integer(self), as_integer(parameter)) {
            (Self::Unknown, _) | (_, Self::Unknown) => true,
            (Self::Integer { bytes }, Self::Integer { bytes: wanted }) => {
                bytes == wanted || bytes > wanted && self != Self::Address
            }
            // Rust has no stable type for the small floats, so their bits are passed.
            (Self::Integer { bytes }, Self::Float { bytes: wanted @ ..4 }) => bytes == wanted,
            (given, wanted) => given == wanted,
        }
    }
}

impl fmt::Display for Passed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("a value"),
            Self::Address => f.write_str("a pointer"),
            Self::Integer { bytes } => write!(f, "an integer of {} bits", 8 * bytes),
            Self::Float { bytes } => write!(f, "a float of {} bits", 8 * bytes),
        }
    }
}

/// The first difference. `place` gives the place of an argument, or of the launch.
pub(crate) fn mismatch(
    unit: &Unit,
    item: &Item,
    arguments: &[Passed],
    place: &dyn Fn(Option<usize>, &str) -> Location,
) -> Option<Finding> {
    let Function { name, parameters, .. } = countable(unit, item)?;
    let (message, help, given, (span, label)) = if parameters.len() == arguments.len() {
        let wanted = parameters.iter().map(|parameter| wanted(unit, item, parameter));
        let (at, (given, wanted)) = arguments.iter().zip(wanted).enumerate().find(|(_, it)| !it.0.fits(it.1))?;
        let parameter = parameters[at].name;
        (
            format!("`{name}` takes {wanted} for `{parameter}`, and gets {given}"),
            "convert the argument to the parameter's type, or put the arguments in the parameters' order",
            place(Some(at), &format!("argument {} is {given}", at + 1)),
            (parameters[at].span, format!("`{parameter}` is {wanted}")),
        )
    } else {
        let count = |count: usize| format!("{count} argument{}", if count == 1 { "" } else { "s" });
        let (wanted, given) = (count(parameters.len()), count(arguments.len()));
        (
            format!("`{name}` takes {wanted}, and gets {}", arguments.len()),
            "pass one argument for each of the kernel's parameters",
            place(None, &format!("launched with {given}")),
            (item.span, format!("it takes {wanted}")),
        )
    };
    let locations = vec![given, unit.compiler.locate(span, Role::Related, label)?];
    Some(Finding::new(Rule::KernelArgumentMismatch, Source::Static, message, help.into(), locations))
}

pub(crate) fn is_plain(unit: &Unit, item: &Item) -> bool {
    let is_known = |parameter| wanted(unit, item, parameter) != Passed::Unknown;
    countable(unit, item).is_some_and(|kernel| kernel.parameters.iter().all(is_known))
}

/// The kernel, if it surely has the parameters that it seems to. What looks like one without a name may be a macro or a
/// placeholder that stands for several.
fn countable<'u>(unit: &'u Unit, item: &'u Item) -> Option<&'u Function> {
    let is_overloaded = unit.named(item.names[0]).nth(1).is_some();
    let kernel = unit.function(item).filter(|kernel| !kernel.is_variadic && !is_overloaded)?;
    (has_plain_list(unit, item) && kernel.parameters.iter().all(|it| !it.name.is_empty())).then_some(kernel)
}

/// Whether no `#if` decides the parameters, since the build's options may not all be known.
fn has_plain_list(unit: &Unit, item: &Item) -> bool {
    let body = item.tokens.iter().skip_while(|token| token.site != item.span).find(|token| token.name == "{");
    body.is_some_and(|body| unit.compiler.text_is(item.span.join(body.site), |text| !text.contains("#if")))
}

/// A type that a macro or an alias names may depend on options that are not known.
fn wanted(unit: &Unit, item: &Item, parameter: &Variable) -> Passed {
    let before =
        item.tokens.iter().position(|token| token.site == parameter.span).map_or(&[][..], |at| &item.tokens[..at]);
    let is_spelled_out = |name: &str| {
        let mut own = before.iter().rev().take_while(|token| token.is_word());
        own.any(|token| {
            name.ends_with(token.name.as_str()) && unit.compiler.text_is(token.site, |text| token.name == text)
        })
    };
    match &parameter.ty {
        Type::Pointer(_) | Type::Array(..) => Passed::Address,
        Type::Named(path) if is_spelled_out(&path.name) => match scalar(&path.name) {
            Some(Scalar::Float { bytes }) => Passed::Float { bytes },
            Some(other) => Passed::Integer { bytes: other.bytes() as u8 },
            None => Passed::Unknown,
        },
        _ => Passed::Unknown,
    }
}
