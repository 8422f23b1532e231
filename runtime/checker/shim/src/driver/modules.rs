//! Modules and libraries: which code a kernel's handle stands for.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

use super::{Entry, hooks};
use crate::{
    kernels::{self, Code},
    table::Word,
};

hooks! { |entry|
    "cuModuleLoadData" (module, image) => load(entry, module, image, false);
    "cuModuleLoadDataEx" (module, image, _count, _options, _values) => load(entry, module, image, false);
    "cuModuleLoadFatBinary" (module, image) => load(entry, module, image, false);
    "cuModuleLoad" (module, path) => load_file(entry, module, path, false);
    "cuLibraryLoadData" (library, image, _a, _b, _c, _d, _e, _f) => load(entry, library, image, true);
    "cuLibraryLoadFromFile" (library, path, _a, _b, _c, _d, _e, _f) => load_file(entry, library, path, true);
    "cuLibraryGetModule" (module, library) => entry.made(module).map(|module| kernels::alias_module(module, library));
    "cuModuleUnload" (module) => (kernels::unload(module), entry.forward());
    "cuLibraryUnload" (library) => (kernels::unload(library), entry.forward());

    "cuKernelGetFunction" (function, kernel) => entry.made(function).map(|function| kernels::alias_kernel(function, kernel));
}

fn load(entry: &Entry, place: Word, image: Word, is_library: bool) -> Option<()> {
    let module = entry.made(place)?;
    // SAFETY: the driver has accepted the image.
    kernels::load(module, is_library, unsafe { Code::at(image.0 as *const u8) });
    Some(())
}

fn load_file(entry: &Entry, place: Word, path: Word, is_library: bool) -> Option<()> {
    let module = entry.made(place)?;
    let image = fs::read(OsStr::from_bytes(entry.text(path)?.to_bytes())).unwrap_or_default();
    kernels::load(module, is_library, Code::of(&image));
    Some(())
}

pub fn look_up(entry: &Entry, place: Word, module: Word, name: Word) -> Option<()> {
    kernels::name_kernel(entry.made(place)?, module, entry.text(name)?);
    Some(())
}
