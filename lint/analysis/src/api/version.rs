//! How releases of cudarc differ in what they order.

use crate::crates::Version;

#[derive(Clone, Copy)]
pub struct Release(Version);

impl Release {
    /// The newest behaviour is assumed for an unknown version.
    pub fn new(version: Option<Version>) -> Self {
        Self(version.unwrap_or((u64::MAX, 0, 0)))
    }

    /// Whether slices have events at all.
    pub fn tracks(self) -> bool {
        self.0 >= (0, 14, 0)
    }

    /// Whether tracking only runs while a created stream is alive.
    pub fn tracks_only_with_streams(self) -> bool {
        self.0 >= (0, 15, 2)
    }

    /// Whether a copy to or from a `Vec` synchronizes its stream.
    pub fn syncs_pageable_copies(self) -> bool {
        self.tracks() && self.0 <= (0, 15, 0)
    }

    /// Whether guards and destructors use their events with tracking off too.
    pub fn always_records(self) -> bool {
        self.0 < (0, 19, 9)
    }
}
