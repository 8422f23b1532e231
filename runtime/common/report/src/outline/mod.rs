//! The statement, the blocks and the binding around a place in Rust source.

mod structure;

use std::ops::RangeInclusive;

pub(crate) use self::structure::Structure;
use crate::{Location, source::SourceFile};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    /// The lines of the place and of its statement or match arm, up to the nearest block within that on either side.
    pub statement: RangeInclusive<u32>,
    /// The lines on which the blocks around it close, from the inside out.
    pub block_ends: Vec<u32>,
    /// Whether the place is a `return` or another way out of a block.
    pub leaves: bool,
}

impl Outline {
    /// `None` if the file has no such place.
    pub fn around(file: &SourceFile, place: &Location) -> Option<Self> {
        let (start, structure) = (file.span(place)?.start, file.structure());
        let line = |offset| file.position(offset).0;
        let (mut first, mut last) = place.lines().into_inner();
        if let Some(statement) = structure.statement_at(start) {
            (first, last) = (first.min(line(statement.start)), last.max(line(statement.end)));
        }
        let block_ends = structure.blocks_around(start).map(|block| line(block.end)).collect();
        Some(Self { statement: first..=last, block_ends, leaves: structure.leaves_at(start) })
    }
}

/// What becomes of a call's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// A variable or a field of this name gets it.
    Named(String),
    Returned,
    /// It is an argument or a receiver, or the code is of a form that is not followed here.
    Unknown,
}

impl Destination {
    /// `place` is the name of the function or method that is called.
    pub fn of(file: &SourceFile, place: &Location) -> Self {
        let known = file.span(place).and_then(|span| file.structure().destination_at(span.start));
        known.cloned().unwrap_or(Self::Unknown)
    }
}
