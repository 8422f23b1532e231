//! Finds the loaded object that holds a code address.

use std::{
    env,
    ops::Range,
    sync::{Arc, Mutex},
};

use super::unwind::unloads;
use crate::{lock, table::for_each_object};

/// The libraries whose own use of the driver is not the user's, on whichever thread and in whichever call.
const RUNTIMES: [&str; 15] = [
    "libmpi.",
    "libmpi_abi.",
    "libmpi_cray",
    "libmpi_gtl",
    "libmpich",
    "libopen-pal",
    "mca_",
    "libucp.",
    "libuct",
    "libucm",
    "libucc",
    "libfabric",
    "libnccl",
    "libcuda.",
    "libinflight_sim",
];

/// The libraries that cut a driver's allocation up into many buffers.
const POOLS: [&str; 5] = ["libc10_cuda", "/cupy/", "xla_cuda", "librmm", "libumpire"];

/// The libraries that order no threads for the program.
const SYSTEM: [&str; 5] = ["libc.", "ld-", "libpthread.", "libcudart.", "libinflight_"];

/// The objects that addresses have been found in, with the value of [`unloads`] that they are good for.
static KNOWN: Mutex<(Vec<Loaded>, u64)> = Mutex::new((Vec::new(), 0));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Program,
    Shim,
    /// One of [`RUNTIMES`].
    Runtime,
    /// One of [`SYSTEM`].
    System,
    Library,
}

/// The executable or a library.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ObjectFile {
    pub path: String,
    pub kind: Kind,
    /// Whether it is one of [`POOLS`].
    pub is_pool: bool,
}

impl ObjectFile {
    /// The loader's name for the executable is empty.
    fn new(path: String, is_shim: bool) -> Self {
        let is_program = path.is_empty();
        let path = if is_program { env::current_exe().unwrap_or_default().to_string_lossy().into() } else { path };
        let mut file = Self { is_pool: POOLS.iter().any(|name| path.contains(name)), path, kind: Kind::Library };
        let is_in = |names: &[&str]| names.iter().any(|name| file.name().starts_with(name));
        file.kind = match () {
            () if is_shim => Kind::Shim,
            () if is_in(&RUNTIMES) => Kind::Runtime,
            () if is_program => Kind::Program,
            () if is_in(&SYSTEM) => Kind::System,
            () => Kind::Library,
        };
        file
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

struct Loaded {
    segment: Range<u64>,
    base: u64,
    file: Arc<ObjectFile>,
}

impl Loaded {
    fn at(address: u64) -> Option<Self> {
        let mut found = None;
        for_each_object(|object| {
            if let Some(segment) = object.segments(libc::PT_LOAD).find(|segment| segment.contains(&address)) {
                found =
                    Some((segment, object.base(), object.path().to_string_lossy().into(), object.holds(Self::at as _)));
            }
        });
        found.map(|(segment, base, path, is_shim)| Self { segment, base, file: ObjectFile::new(path, is_shim).into() })
    }

    fn place(&self, address: u64) -> Place {
        Place { file: self.file.clone(), offset: address - self.base }
    }
}

/// An instruction, in terms that outlast the process.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: Arc<ObjectFile>,
    /// The address that the object's own tables use.
    pub offset: u64,
}

impl Place {
    /// `None` for generated code, and for the shim's own.
    pub fn of(address: usize) -> Option<Self> {
        let (address, mut known) = (address as u64, lock(&KNOWN));
        if known.1 != unloads() {
            *known = (Vec::new(), unloads());
        }
        let place = known.0.iter().find(|it| it.segment.contains(&address)).map(|it| it.place(address));
        // The loader's lock is not taken under ours.
        drop(known);
        let load = || {
            let loaded = Loaded::at(address)?;
            let place = loaded.place(address);
            lock(&KNOWN).0.push(loaded);
            Some(place)
        };
        place.or_else(load).filter(|place| place.file.kind != Kind::Shim)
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
