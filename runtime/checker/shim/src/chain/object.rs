//! Finds the loaded object that holds a code address.

use std::{env, ops::Range, sync::LazyLock};

use crate::table::for_each_object;

static PROGRAM: LazyLock<String> =
    LazyLock::new(|| env::current_exe().unwrap_or_default().to_string_lossy().into_owned());

/// An instruction, in terms that outlast the process.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub object: String,
    /// The address that the object's own tables use.
    pub offset: u64,
}

impl Place {
    /// `None` for generated code, and for the shim's own.
    pub fn of(address: usize) -> Option<Self> {
        let mut found = None;
        for_each_object(|object| {
            if object.holds(address as _) && !object.holds(Self::of as _) {
                found = Some((object.path().to_string_lossy().into_owned(), address as u64 - object.base()));
            }
        });
        found.map(|(path, offset)| Self { object: if path.is_empty() { PROGRAM.clone() } else { path }, offset })
    }

    pub fn is_in_program(&self) -> bool {
        self.object == *PROGRAM
    }

    pub fn file_name(&self) -> &str {
        self.object.rsplit('/').next().unwrap_or_default()
    }
}

/// Where an object's unwind tables are mapped.
pub struct Tables {
    /// `.eh_frame_hdr`.
    pub index: Range<u64>,
    pub segments: Vec<Range<u64>>,
}

pub fn tables_for(address: usize) -> Option<Tables> {
    let mut found = None;
    for_each_object(|object| {
        if object.holds(address as _) {
            let segments = object.segments(libc::PT_LOAD).collect();
            found = object.segments(libc::PT_GNU_EH_FRAME).next().map(|index| Tables { index, segments });
        }
    });
    found
}
