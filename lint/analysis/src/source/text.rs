//! Strings, by the places that they are put together from.

use std::{path::Path, sync::Arc};

use super::Span;
use crate::stored::Name;

/// A literal up to this long, without a kernel in it, is kept by its value.
const MAX_PLAIN: usize = 120;

/// A part of a string whose origin is known.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Plain(Name),
    Literal(Span),
    File(Arc<Path>),
    /// The template of a `format!`, and those of its arguments that are known.
    Format(Span, Vec<(Name, Text)>),
}

pub type Text = Arc<[Piece]>;

impl Piece {
    pub fn literal(span: Span, value: impl FnOnce() -> String) -> Self {
        let short = (span.range().len() <= MAX_PLAIN).then(value).filter(|text| !text.contains(['{', ';']));
        short.map_or(Self::Literal(span), |text| Self::Plain(text.into()))
    }

    /// The string, if it is short and fully known.
    pub fn join(pieces: &[Self]) -> Option<String> {
        pieces.iter().map(|piece| if let Self::Plain(text) = piece { Some(text.as_str()) } else { None }).collect()
    }
}
