//! Call chains: taken at every hooked call, numbered, and resolved to source lines only for the log.

mod forecast;
mod object;
mod python;
mod symbols;
mod trails;
mod unwind;

use std::{
    hash::BuildHasher,
    sync::{LazyLock, Mutex},
};

use inflight_protocol::log::{ChainId, Frame, Record};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use self::unwind::{Registers, note_unloads, own_stack};
use self::{
    object::{Kind, Place},
    symbols::Symbols,
    trails::Trail,
};
use crate::{annotations, call, lock, log};

/// Recursion can make any number of chains. Past this many, only the innermost frames tell new ones apart.
pub const MAX_CHAINS: usize = 1 << 15;
const SHORT_CHAIN: usize = 12;

static CHAINS: LazyLock<Mutex<Chains>> = LazyLock::new(Mutex::default);

#[derive(Clone, Copy, Debug)]
pub struct Chain {
    pub id: ChainId,
    /// Whether it runs through MPI, NCCL or the driver.
    pub is_foreign: bool,
    /// Whether it runs through a caching allocator's library.
    pub is_pooled: bool,
    /// Whether it runs through a shared library that the program has brought.
    pub is_in_library: bool,
}

#[derive(Default)]
struct Chains {
    /// By the hash of the call's name, the return addresses and the annotated sites.
    known: FxHashMap<u64, Chain>,
    /// Those that are not in the log yet, with their Python and annotated frames.
    new: Vec<(ChainId, &'static str, Vec<Place>, Vec<Frame>)>,
    /// The first resolved chain with each hash of source lines, and for every resolved chain the first of its kind.
    by_lines: FxHashMap<u64, ChainId>,
    firsts: FxHashMap<ChainId, ChainId>,
}

/// The chain that led to the running hook, which is that of `call`.
#[inline(never)]
#[unsafe(link_section = ".text.often")]
pub fn here(call: &'static str) -> Chain {
    let registers = unwind::registers();
    match registers {
        Some(registers) => trails::recall(registers, key_of(call), || unwound(call, Some(registers))),
        None => unwound(call, None).0,
    }
}

#[cold]
#[inline(never)]
fn unwound(call: &'static str, registers: Option<Registers>) -> (Chain, Option<Trail>) {
    let (addresses, mut trail) = unwind::from_frame(registers);
    // Python's own frames stand for the rest, and a shorter trail is quicker to recognise.
    if let Some((trail, last)) = trail.as_mut().zip(python::entry_in(&addresses)) {
        trails::end_at(trail, last);
    }
    (number(call, &addresses), trail)
}

/// The chain that led to an interrupted instruction.
pub fn at(call: &'static str, registers: Registers) -> Chain {
    number(call, &unwind::from_signal(registers))
}

/// The file name of the object that holds an instruction.
pub fn file_at(address: usize) -> Option<String> {
    Place::of(address).map(|place| place.file.name().into())
}

/// All that tells chains apart besides their return addresses.
#[inline(always)]
fn key_of(call: &'static str) -> u64 {
    FxBuildHasher.hash_one((call.as_ptr(), annotations::key(), python::key()))
}

fn number(call: &'static str, addresses: &[usize]) -> Chain {
    let key = FxBuildHasher.hash_one((key_of(call), addresses));
    let chains = lock(&CHAINS);
    if let Some(&chain) = chains.known.get(&key) {
        return chain;
    }
    let is_full = chains.known.len() >= MAX_CHAINS;
    drop(chains);
    if is_full && addresses.len() > SHORT_CHAIN {
        return number(call, &addresses[..SHORT_CHAIN]);
    }
    let mut places: Vec<Place> = addresses.iter().filter_map(|&address| Place::of(address - 1)).collect();
    let runtime = places.iter().position(|place| place.file.kind == Kind::Runtime);
    // The driver is behind every host function, whose calls are the user's all the same.
    let is_foreign = runtime.is_some_and(|index| index == 0 || !call::is_in_callback());
    places.truncate(runtime.unwrap_or(places.len()));
    let is_pooled = places.iter().any(|place| place.file.is_pool);
    let is_in_library = places.iter().any(|place| place.file.kind == Kind::Library);
    let mut outer = python::frames();
    if !outer.is_empty() {
        places.truncate(places.iter().position(python::is_interpreter).unwrap_or(places.len()));
    }
    outer.extend(annotations::frames());
    let Chains { known, new, .. } = &mut *lock(&CHAINS);
    let id = known.len() as ChainId;
    *known.entry(key).or_insert_with(|| {
        new.push((id, call, places, outer));
        Chain { id, is_foreign, is_pooled, is_in_library }
    })
}

/// Writes a record for each chain that has none yet. When it returns, so has any other thread's call.
pub fn log_new() {
    static SYMBOLS: LazyLock<Mutex<Symbols>> = LazyLock::new(Mutex::default);
    let mut symbols = lock(&SYMBOLS);
    let new = std::mem::take(&mut lock(&CHAINS).new);
    for (id, call, places, outer) in new {
        let frames: Vec<_> = places.iter().flat_map(|place| symbols.frames(place).to_vec()).chain(outer).collect();
        let place = |frame: &'_ Frame| {
            (frame.file.clone(), frame.line, frame.column, (frame.line == 0).then_some(frame.offset))
        };
        let lines = FxBuildHasher.hash_one((call, frames.iter().map(place).collect::<Vec<_>>()));
        let mut chains = lock(&CHAINS);
        let first = *chains.by_lines.entry(lines).or_insert(id);
        chains.firsts.insert(id, first);
        drop(chains);
        log::append(&Record::Chain { id, call: call.into(), frames });
    }
}

/// The first chain through the same source lines, of which an unrolled loop makes several. This resolves symbols.
pub fn first_like(id: ChainId) -> ChainId {
    log_new();
    lock(&CHAINS).firsts.get(&id).copied().unwrap_or(id)
}
