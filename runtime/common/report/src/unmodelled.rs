//! What a check left out: places and calls that it did not understand, and files that it did not check at all.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{Location, text::relative};

/// Each entry has a name, which is a call's, a file's or `FILE:LINE:COLUMN`. The first reason given for a name stays.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unmodelled {
    #[serde(rename = "unmodelled")]
    names: BTreeSet<String>,
    #[serde(rename = "unmodelled_reasons")]
    reasons: BTreeMap<String, String>,
    #[serde(rename = "unmodelled_places", skip_serializing_if = "BTreeMap::is_empty")]
    places: BTreeMap<String, Position>,
    #[serde(rename = "unchecked_files", skip_serializing_if = "BTreeSet::is_empty")]
    unchecked: BTreeSet<String>,
}

/// Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub file: PathBuf,
    pub line: u32,
    pub column: u32,
}

impl Position {
    fn name(&self) -> String {
        format!("{}:{}:{}", self.file.display(), self.line, self.column)
    }
}

impl From<&Location> for Position {
    fn from(place: &Location) -> Self {
        Self { file: place.file.clone(), line: place.line, column: place.column }
    }
}

/// One entry of [`Unmodelled`].
#[derive(Clone, Copy, Debug)]
pub struct Gap<'a> {
    pub name: &'a str,
    pub reason: &'a str,
    pub place: Option<&'a Position>,
    /// Whether it is a file that was not checked at all, which makes the check incomplete.
    pub is_unchecked: bool,
}

impl Gap<'_> {
    /// Whether it has no name but its place.
    pub fn is_place(&self) -> bool {
        self.place.is_some_and(|place| place.name() == self.name)
    }

    /// The file that it is in, or else its name, which may be a file's.
    pub fn file(&self) -> &Path {
        self.place.map_or(Path::new(self.name), |place| &place.file)
    }

    /// One sentence, with paths relative to `root`.
    pub fn describe(&self, root: &Path) -> String {
        let (name, reason) = (relative(Path::new(self.name), root), self.reason);
        match self.place {
            Some(_) if self.is_place() => format!("{name} is not understood: {reason}"),
            Some(place) => {
                format!("`{name}` at {}:{} is not checked: {reason}", relative(&place.file, root), place.line)
            }
            None => format!("`{name}` is not checked: {reason}"),
        }
    }
}

impl Unmodelled {
    /// Adds a call, or a feature, that was not understood.
    pub fn add(&mut self, name: impl Into<String>, reason: impl Into<String>) {
        self.insert(Gap { name: &name.into(), reason: &reason.into(), place: None, is_unchecked: false });
    }

    /// The same, with the place where it was first met.
    pub fn add_call_at(&mut self, name: &str, place: &Location, reason: &str) {
        self.insert(Gap { name, reason, place: Some(&place.into()), is_unchecked: false });
    }

    /// Adds a place in the source that was not understood. The code around it was checked.
    pub fn add_at(&mut self, place: &Location, reason: impl Into<String>) {
        self.add_call_at(&Position::from(place).name(), place, &reason.into());
    }

    /// Adds a file that was selected and not checked at all.
    pub fn add_unchecked(&mut self, file: &Path, cause: impl Into<String>) {
        self.insert(Gap { name: &file.to_string_lossy(), reason: &cause.into(), place: None, is_unchecked: true });
    }

    pub fn insert(&mut self, gap: Gap<'_>) {
        let is_worse = gap.is_unchecked && self.unchecked.insert(gap.name.to_owned());
        if self.names.insert(gap.name.to_owned()) || is_worse {
            self.reasons.insert(gap.name.to_owned(), gap.reason.to_owned());
            self.places.extend(gap.place.map(|place| (gap.name.to_owned(), place.clone())));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.entries().for_each(|gap| self.insert(gap));
    }

    /// Every entry, sorted by name.
    pub fn entries(&self) -> impl Iterator<Item = Gap<'_>> {
        self.names.iter().map(|name| Gap {
            name,
            reason: self.reasons.get(name).map_or("", String::as_str),
            place: self.places.get(name),
            is_unchecked: self.unchecked.contains(name),
        })
    }

    /// The entries that leave the check complete.
    pub fn not_understood(&self) -> impl Iterator<Item = Gap<'_>> {
        self.entries().filter(|gap| !gap.is_unchecked)
    }

    /// The names of all entries with their reasons.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries().map(|gap| (gap.name, gap.reason))
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub(crate) fn relative_to(&self, root: &Path) -> Self {
        let mut moved = Self::default();
        for gap in self.entries() {
            let place = gap.place.map(|place| Position { file: relative(&place.file, root).into(), ..*place });
            moved.insert(Gap { name: &relative(Path::new(gap.name), root), place: place.as_ref(), ..gap });
        }
        moved
    }
}

impl<'a> FromIterator<Gap<'a>> for Unmodelled {
    fn from_iter<I: IntoIterator<Item = Gap<'a>>>(gaps: I) -> Self {
        let mut all = Self::default();
        gaps.into_iter().for_each(|gap| all.insert(gap));
        all
    }
}
