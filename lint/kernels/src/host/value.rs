//! What a value of host code may have come from.

use super::Resource;
use crate::name::Name;
use crate::source::Span;
use crate::syntax::Type;

/// More sources than this are not remembered.
const MOST_SOURCES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Root {
    /// A method's object comes after its other parameters.
    Parameter(usize),
    Static {
        name: Name,
        declared: Span,
        holds: Holds,
    },
    /// By the call that made it. A library's handle is no resource.
    New(Span, Option<Resource>),
    /// A null pointer, which as a stream is the default one.
    Null,
    Legacy,
    PerThread,
    Function(Name),
    /// By its number in the function that is being read.
    Lambda(usize),
}

/// What a variable's or a field's type says of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holds {
    /// A handle, a descriptor or a container.
    Object,
    Elements,
    /// Memory without a type, as a workspace is.
    Bytes,
}

impl Holds {
    pub fn of(ty: &Type) -> Self {
        let core = ty.core().map_or("", Name::as_str);
        match ty {
            Type::Array(element, _) => Self::of(element),
            Type::Pointer(_) if matches!(core, "void" | "char" | "unsigned char" | "int8_t" | "uint8_t") => Self::Bytes,
            Type::Pointer(_) => Self::Elements,
            _ if core == "CUdeviceptr" => Self::Bytes,
            _ => Self::Object,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Whole,
    Field(Name),
    Element(Option<i64>),
}

/// The `part` of a value came from the `taken` part of `root`. Of a longer way, only the last field is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Trace {
    pub part: Part,
    pub root: Root,
    pub taken: Part,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Value(pub Vec<Trace>);

impl Value {
    pub fn of(root: Root) -> Self {
        Self(vec![Trace { part: Part::Whole, root, taken: Part::Whole }])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn roots(&self) -> impl Iterator<Item = Root> {
        self.0.iter().map(|trace| trace.root)
    }

    /// Whether it can name something that the caller knows.
    pub fn is_traced(&self) -> bool {
        self.roots().any(|root| matches!(root, Root::Parameter(_) | Root::Static { .. } | Root::New(..)))
    }

    pub fn add(&mut self, other: Self) {
        for trace in other.0 {
            if self.0.len() < MOST_SOURCES && !self.0.contains(&trace) {
                self.0.push(trace);
            }
        }
    }

    /// A record or an array that has this value as a part.
    pub fn placed(mut self, part: Part) -> Self {
        let is_plain = |trace: &&mut Trace| !matches!((trace.part, part), (Part::Field(_), Part::Element(_)));
        self.0.iter_mut().filter(is_plain).for_each(|trace| trace.part = part);
        self
    }

    pub fn take(&self, wanted: Part) -> Self {
        let has_exact = self.0.iter().any(|trace| trace.part == wanted);
        let take = |&trace: &Trace| match (trace.part, wanted) {
            (_, Part::Whole) | (Part::Field(_), Part::Element(_)) => Some(trace),
            (Part::Field(_), _) => (trace.part == wanted).then_some(Trace { part: Part::Whole, ..trace }),
            (Part::Element(Some(held)), Part::Element(Some(index))) if held != index => None,
            (_, Part::Field(_)) if has_exact => None,
            (Part::Element(_), _) => Some(Trace { part: Part::Whole, ..trace }),
            (Part::Whole, _) => match (trace.root, trace.taken, wanted) {
                (Root::Parameter(_) | Root::Static { .. }, Part::Field(_), Part::Element(_)) => Some(trace),
                (Root::Parameter(_) | Root::Static { .. }, _, Part::Element(_)) => {
                    Some(Trace { taken: Part::Element(None), ..trace })
                }
                (Root::Parameter(_) | Root::Static { .. }, ..) => Some(Trace { taken: wanted, ..trace }),
                _ => None,
            },
        };
        self.0.iter().filter_map(take).map(|trace| Self(vec![trace])).collect()
    }

    /// A callee's value as its caller sees it.
    pub fn given(&self, arguments: &[Self]) -> Self {
        let substitute = |trace: &Trace| match trace.root {
            Root::Parameter(position) => {
                let taken = arguments.get(position).map(|argument| argument.take(trace.taken)).unwrap_or_default();
                if trace.part == Part::Whole { taken } else { taken.placed(trace.part) }
            }
            Root::Lambda(_) => Self::default(),
            _ => Self(vec![*trace]),
        };
        self.0.iter().map(substitute).collect()
    }
}

impl FromIterator<Self> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(values: I) -> Self {
        let mut all = Self::default();
        values.into_iter().for_each(|value| all.add(value));
        all
    }
}
