//! The calls that share device memory and events with other processes.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Entry, hooks};
use crate::{
    state::{self, sharing::Key},
    table::Word,
};

type Handle = [Word; 8];

hooks! { |entry|
    "cuIpcGetMemHandle" (handle, address) => entry.done().and_then(|_| {
        let key = key_of(entry.read(handle)?);
        state::with(|state| state.export_block(address.0, key))
    });
    "cuIpcGetEventHandle" (_handle, event) => entry.then(|state| _ = state.share_event(event));
    "cuIpcCloseMemHandle" (address) => entry.then(|state| state.sharing.forget(address.0..address.0 + 1));
}

fn key_of(handle: Handle) -> Key {
    FxBuildHasher.hash_one(handle)
}

/// `None` if the work of the other process cannot be compared with this one's.
pub fn open(entry: &Entry) -> Option<()> {
    let opened = entry.made(entry.arguments[0])?;
    if entry.name() == "cuIpcOpenEventHandle" {
        return state::with(|state| state.share_event(opened))?;
    }
    // The handle is passed by value: on the stack, or through a pointer.
    let handle =
        if cfg!(target_arch = "x86_64") { *entry.arguments.last_chunk()? } else { entry.read(entry.arguments[1])? };
    state::with(|state| state.import_block(opened.0, key_of(handle)))?
}
