//! The basic types that a datatype is made of.

use std::ffi::CStr;

use inflight_protocol::trace::Basic;

use crate::{
    mpi::abi::Handle,
    table::{Word, symbol},
};

/// A datatype of more runs counts as untyped bytes.
const MAX_RUNS: usize = 64;

pub type Runs = Vec<(Basic, u64)>;

fn untyped(bytes: u64) -> Runs {
    vec![(Basic::Untyped, bytes)]
}

/// For a predefined datatype of this size.
pub fn of_predefined(datatype: Handle, size: u64) -> Runs {
    /// Twice the largest `MPI_MAX_OBJECT_NAME`.
    const NAME_BYTES: usize = 256;
    let (mut name, mut len) = ([0u8; NAME_BYTES], 0i32);
    // SAFETY: a datatype, and places for its name and for that name's length.
    unsafe { symbol!("PMPI_Type_get_name").call(&[datatype.into(), Word::out(&mut name), Word::out(&mut len)]) };
    let name = CStr::from_bytes_until_nul(&name).ok().and_then(|name| name.to_str().ok()?.strip_prefix("MPI_"));
    by_name(name.unwrap_or_default(), size)
}

fn by_name(name: &str, size: u64) -> Runs {
    let Ok(bytes @ 1..) = u8::try_from(size) else { return untyped(size) };
    let is_in = |names: &str| names.split(' ').any(|known| known == name);
    let basic = match name {
        "2INT" => return vec![(Basic::Signed(bytes / 2), 2)],
        "FLOAT_INT" | "DOUBLE_INT" => return vec![(Basic::Float(bytes - 4), 1), (Basic::Signed(4), 1)],
        _ if is_in("CHAR SIGNED_CHAR UNSIGNED_CHAR INT8_T UINT8_T") => Basic::Character,
        _ if is_in("SHORT INT LONG LONG_LONG LONG_LONG_INT INT16_T INT32_T INT64_T AINT COUNT OFFSET") => {
            Basic::Signed(bytes)
        }
        _ if name.starts_with("UNSIGNED") || name.starts_with("UINT") => Basic::Unsigned(bytes),
        _ if is_in("FLOAT DOUBLE LONG_DOUBLE") => Basic::Float(bytes),
        _ if name.ends_with("COMPLEX") && !name.starts_with('2') => Basic::Complex(bytes),
        _ => return untyped(size),
    };
    vec![(basic, 1)]
}

/// For a datatype of `size` bytes that holds so many of each of these parts.
pub fn repeated<'a>(parts: impl IntoIterator<Item = (&'a Runs, u64)>, size: u64) -> Runs {
    let mut runs = Runs::new();
    for (part, times) in parts.into_iter().filter(|&(part, times)| times > 0 && !part.is_empty()) {
        let (copies, factor) = if part.len() == 1 { (1, times) } else { (times, 1) };
        for &(basic, count) in (0..copies).flat_map(|_| part).filter(|(_, count)| *count > 0) {
            match runs.last_mut() {
                Some((last, before)) if *last == basic => *before += count * factor,
                _ => runs.push((basic, count * factor)),
            }
            if runs.len() > MAX_RUNS {
                return untyped(size);
            }
        }
    }
    if runs.iter().map(|(basic, count)| basic.bytes() * count).sum::<u64>() == size { runs } else { untyped(size) }
}
