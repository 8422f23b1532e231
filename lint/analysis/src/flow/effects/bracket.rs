//! The paths that lie between a call that opens something, such as a capture or a group, and the one that closes it.

use crate::logic::Cond;

pub(super) struct Bracket {
    begun: Cond,
    ended: Cond,
}

impl Bracket {
    pub fn on(paths: Cond) -> Self {
        Self { begun: paths, ended: Cond::NEVER }
    }

    /// Paths that have failed half way do not keep it open for the others.
    pub fn is_open(&self, paths: Cond) -> bool {
        paths.meets(self.begun) && !paths.meets(self.ended)
    }

    /// Whether nothing is left of it for these paths, or for any.
    pub fn is_over(&self, paths: Cond) -> bool {
        paths.meets(self.ended) || self.begun.implies(self.ended)
    }

    /// One that begins on other paths is the same, as when its stream is one of two. Returns whether it does.
    pub fn widen(&mut self, paths: Cond) -> bool {
        let is_beside = !paths.meets(self.begun);
        self.begun |= paths & is_beside.into();
        is_beside
    }

    pub fn can_close(&self, paths: Cond) -> bool {
        paths.meets(self.begun & !self.ended)
    }

    pub fn close(&mut self, paths: Cond) {
        self.ended |= paths & self.begun;
    }
}
