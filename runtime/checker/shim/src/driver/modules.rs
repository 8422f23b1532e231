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
    "cuLibraryGetModule" (module, library) => made(entry, module).map(|module| kernels::alias_module(module, library));
    "cuModuleUnload" (module) => (kernels::unload(module), entry.forward());
    "cuLibraryUnload" (library) => (kernels::unload(library), entry.forward());

    "cuModuleGetFunction" (function, module, name) => look_up(entry, function, module, name);
    "cuLibraryGetKernel" (kernel, library, name) => look_up(entry, kernel, library, name);
    "cuKernelGetFunction" (function, kernel) => made(entry, function).map(|function| kernels::alias_kernel(function, kernel));
}

/// The handle that the user's call has stored at `place`.
fn made(entry: &Entry, place: Word) -> Option<Word> {
    entry.done().and_then(|_| entry.read(place))
}

fn load(entry: &Entry, place: Word, image: Word, is_library: bool) -> Option<()> {
    let module = made(entry, place)?;
    // SAFETY: the driver has accepted the image.
    kernels::load(module, is_library, unsafe { Code::at(image.0 as *const u8) });
    Some(())
}

fn load_file(entry: &Entry, place: Word, path: Word, is_library: bool) -> Option<()> {
    let module = made(entry, place)?;
    let image = fs::read(OsStr::from_bytes(entry.text(path)?.to_bytes())).unwrap_or_default();
    kernels::load(module, is_library, Code::of(&image));
    Some(())
}

fn look_up(entry: &Entry, place: Word, module: Word, name: Word) -> Option<()> {
    kernels::name_kernel(made(entry, place)?, module, entry.text(name)?);
    Some(())
}
