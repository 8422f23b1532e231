//! Paths that lead out of the source that is read.

use smallvec::SmallVec;

use super::{Library, is_c_name};
use crate::stored::{Name, Names};

/// An item whose source the lint does not read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct External {
    /// Which of the known libraries it may come from. A name that only a glob can explain may have several.
    pub libraries: SmallVec<[Library; 4]>,
    pub path: Names,
}

impl External {
    pub fn name(&self) -> &str {
        self.path.last().map_or("", |it| it.as_str())
    }

    /// The type or module before the name.
    pub fn owner(&self) -> &str {
        self.path.iter().nth_back(1).map_or("", |it| it.as_str())
    }

    /// Whether it is named like a constant or a variant. Those of the C interfaces are told from functions by the table.
    pub fn is_constant(&self) -> bool {
        let name = self.name();
        name.starts_with(char::is_uppercase) || is_c_name(name) && inflight_effects::find_declared(name).is_none()
    }

    pub fn join(mut self, rest: &[Name]) -> Self {
        // Crates such as candle export the cudarc that they use.
        self.libraries.extend(rest.contains(&Name::new_static("cudarc")).then_some(Library::Cudarc));
        self.path = self.path.iter().chain(rest).copied().collect();
        self
    }
}
