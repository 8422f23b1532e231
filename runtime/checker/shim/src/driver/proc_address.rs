//! `cuGetProcAddress`, through which the CUDA runtime and the libraries on top of it get the driver's functions.
//!
//! The request names no variant: the version and the flags choose one. The answer is compared with the driver's exports,
//! so a hook is handed out only for the very function that it was written for. Any other variant of a hooked function
//! gets a stand-in, which reports it if it is ever called.

use std::{ffi::CString, mem, sync::OnceLock};

use super::{Entry, hooks};
use crate::{
    call::Call,
    fault::contain,
    loader::hook_for,
    log,
    table::{self, Word},
};

const VERSIONS: [&str; 4] = ["", "_v2", "_v3", "_v4"];
const STREAMS: [&str; 3] = ["", "_ptsz", "_ptds"];

const UNKNOWN_VARIANT: &str = "this variant of the function is not known, so the call is not checked";

macro_rules! define_stand_in {
    ($($argument:ident)*) => {
        type Function = unsafe extern "C" fn($($argument: Word),*) -> i32;

        unsafe extern "C" fn stand_in<const ROW: usize, const COLUMN: usize>($($argument: Word),*) -> i32 {
            // SAFETY: these are the program's arguments for that function.
            unsafe { called(ROW * SIDE + COLUMN)($($argument),*) }
        }
    };
}
// No hooked function has more arguments, and passing on more words than one has does no harm.
define_stand_in!(a b c d e f g h i j k l m n);

const SIDE: usize = 8;

macro_rules! stand_ins {
    ($($row:literal)*) => { [$(stand_ins!(@row $row: 0 1 2 3 4 5 6 7)),*] };
    (@row $row:literal: $($column:literal)*) => { [$(stand_in::<$row, $column>),*] };
}
static STAND_INS: [[Function; SIDE]; SIDE] = stand_ins!(0 1 2 3 4 5 6 7);

/// The name and the address of the function behind each stand-in.
static BEHIND: [OnceLock<(String, u64)>; SIDE * SIDE] = [const { OnceLock::new() }; SIDE * SIDE];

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
    let exact = hooked
        .find(|(hook, name)| [Some(*hook), table::find(name)].iter().flatten().any(|at| at.as_ptr() as u64 == found));
    match exact.map(|(hook, _)| hook.as_ptr() as u64).or_else(|| stand_in_for(base, found)) {
        Some(function) => entry.write(place, function),
        None => log::unmodelled(base, "the driver has too many unknown variants to tell whether this one is called"),
    }
    Some(())
}

fn stand_in_for(name: &str, function: u64) -> Option<u64> {
    let slot = BEHIND.iter().position(|slot| slot.get_or_init(|| (name.into(), function)).1 == function)?;
    Some(STAND_INS[slot / SIDE][slot % SIDE] as usize as u64)
}

/// Reports the user's call of a stand-in, and gives the function behind it.
fn called(slot: usize) -> Function {
    let (name, function) = BEHIND[slot].wait();
    if Call::enter(name).is_some_and(|call| !call.caller().is_foreign) {
        contain(|| log::unmodelled(name, UNKNOWN_VARIANT));
    }
    // SAFETY: the driver gave this address for a function.
    unsafe { mem::transmute::<u64, Function>(*function) }
}
