//! `cuGetProcAddress`, through which the CUDA runtime and the libraries on top of it get the driver's functions.
//!
//! The request names no variant: the version and the flags choose one. The answer is compared with the driver's exports,
//! so a hook is handed out only for the very function that it was written for.

use std::ffi::CString;

use super::{Entry, hooks};
use crate::{
    loader::hook_for,
    log,
    table::{self, Word},
};

const VERSIONS: [&str; 3] = ["", "_v2", "_v3"];
const STREAMS: [&str; 3] = ["", "_ptsz", "_ptds"];

hooks! { |entry|
    "cuGetProcAddress" (name, function, _version, _flags) => replace(entry, name, function);
    "cuGetProcAddress_v2" (name, function, _version, _flags, _status) => replace(entry, name, function);
}

fn replace(entry: &Entry, name: Word, place: Word) -> Option<()> {
    let found: u64 = entry.succeeds().then(|| entry.read(place))?.filter(|&found| found != 0)?;
    let base = entry.text(name)?.to_str().ok()?;
    let variants = VERSIONS.iter().flat_map(|version| STREAMS.map(|stream| format!("{base}{version}{stream}")));
    let mut hooked = variants
        .filter_map(|name| CString::new(name).ok())
        .filter_map(|name| Some((hook_for(&name)?, name)))
        .peekable();
    hooked.peek()?;
    match hooked
        .find(|(hook, name)| [Some(*hook), table::find(name)].iter().flatten().any(|at| at.as_ptr() as u64 == found))
    {
        Some((hook, _)) => entry.write(place, hook.as_ptr()),
        None if entry.call().is_some() => log::unmodelled(base, "the program asked for a variant that is not known"),
        None => {}
    }
    Some(())
}
