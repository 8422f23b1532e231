//! Allocating and freeing.

pub mod mapping;
pub mod pools;
pub mod quarantine;

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering},
};

use inflight_effects::{Blocking, Memory as RowMemory, Size};
use inflight_order::{Access, Actor, Memory, Mode, Span};
use inflight_protocol::log::Lane;
use smallvec::SmallVec;

use self::quarantine::Held;
use super::{Entry, INVALID_VALUE, current_context, hooks, is_strict, provoke};
use crate::{
    call::Call,
    chain, guard, is_simulated, log,
    state::{self, Info, State},
    table::{Word, symbol},
};

const OUT_OF_MEMORY: i32 = 2;

/// `CU_MEMHOSTREGISTER_IOMEMORY` and `_READ_ONLY`, for memory whose protection is not known.
const NOT_ORDINARY: i32 = 4 | 8;
/// `CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES`.
const USES_HOST_PAGE_TABLES: Word = Word(100);

/// The first driver that is known to serve a kernel's faults on managed pages that the host has protected.
const GUARDS_MANAGED_SINCE: i32 = 13_000;

/// `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`.
const SYNC_MEMOPS: i32 = 6;

/// Why a free is only a warning where it is another context that still uses the memory.
const MAY_WAIT: &str = "the driver may wait for other contexts too in this free, but CUDA does not promise that";

/// Whether pinned memory that MPI used has been freed. From then on it matters which allocations share their lines.
static MAY_CHURN: AtomicBool = AtomicBool::new(false);

hooks! { |entry|
    "cuMemGetInfo_v2" (free, _total) => entry.done().and_then(|_| {
        let held = quarantine::device_bytes(current_context()?);
        entry.read::<u64>(free).map(|bytes| entry.write(free, bytes + held))
    });
}

/// Makes an allocation, which the blocks that are held back must not make fail.
fn with_room(entry: &Entry, arguments: &[Word]) -> bool {
    if entry.forward_with(arguments) == OUT_OF_MEMORY && quarantine::release_all(None) {
        entry.forward_with(arguments);
    }
    entry.succeeds()
}

/// The kinds of block that a free takes, by the kind that its row names.
pub fn freed_with(memory: RowMemory) -> &'static [Memory] {
    if memory == RowMemory::Pinned { &[Memory::Pinned] } else { &[Memory::Device, Memory::Managed] }
}

fn kind_of(entry: &Entry, memory: RowMemory) -> Memory {
    match memory {
        RowMemory::Device => Memory::Device,
        RowMemory::Managed => Memory::Managed,
        RowMemory::Pinned => Memory::Pinned,
        RowMemory::Pool(pool) => pools::memory_of(entry[pool]),
    }
}

pub fn allocate(entry: &Entry, bytes: &Size, memory: RowMemory) -> Option<()> {
    let memory = kind_of(entry, memory);
    let owned = obtain(entry, memory)?;
    add(entry, owned.start..owned.start + entry.evaluate().size(bytes) as u64, memory, owned)
}

/// Makes an allocation whose first argument receives the address. Gives that, with the pages that are the block's alone.
///
/// Memory that the host can touch is rounded up to whole pages, so that protecting them concerns no other block. That
/// goes for a library's too, as the driver packs both into one area. The simulator keeps blocks apart by itself.
fn obtain(entry: &Entry, memory: Memory) -> Option<Range<u64>> {
    let mut arguments = SmallVec::<[Word; 5]>::from_slice(entry.arguments);
    let owned =
        if memory == Memory::Device { 0 } else { arguments[1].0.checked_next_multiple_of(guard::page_size())? };
    if owned > 0 && !is_simulated() {
        arguments[1] = Word(owned);
    }
    let address = with_room(entry, &arguments).then(|| entry.read(arguments[0]))??;
    Some(address..address + owned)
}

pub fn register(entry: &Entry, address: u64, size: u64) -> Option<()> {
    let (bytes, flags) = (address..address.checked_add(size)?, entry.named("flags")?.int());
    add(entry, bytes.clone(), Memory::Registered, if flags & NOT_ORDINARY == 0 { bytes } else { 0..0 })
}

/// `owned` is the memory around the block that nothing else uses.
fn add(entry: &Entry, bytes: Range<u64>, memory: Memory, owned: Range<u64>) -> Option<()> {
    let mut info = allocation_info(entry.done()?);
    if memory == Memory::Pinned && MAY_CHURN.load(Ordering::Relaxed) {
        info.origin.chain = chain::first_like(info.origin.chain);
    }
    quarantine::note_allocated(&bytes);
    let pages = protectable(entry, memory, owned);
    state::with(|state| {
        info.context = state.contexts.owner(info.context);
        let op = state.begin(Actor::Host, info);
        state.allocate(&op, bytes, memory, pages);
    })
}

fn allocation_info(call: &Call) -> Info {
    let (context, is_pool) = (current_context().unwrap_or_default(), call.caller().is_pooled);
    Info { context, is_pool, ..Info::new(call.origin(), Lane::Host) }
}

/// The pages that may be protected, of the memory that is a new block's alone.
fn protectable(entry: &Entry, memory: Memory, owned: Range<u64>) -> Range<u64> {
    if memory != Memory::Device {
        crate::annotations::start_watching();
    }
    let page = guard::page_size();
    let pages = owned.start.next_multiple_of(page)..owned.end / page * page;
    if pages.is_empty() || !can_protect(entry, memory) { 0..0 } else { pages }
}

/// Whether the device can still reach pages that the host cannot.
fn can_protect(entry: &Entry, memory: Memory) -> bool {
    let (mut device, mut shares_tables, mut version) = (0, 0, 0);
    // SAFETY: each function stores an integer.
    unsafe {
        symbol!("cuCtxGetDevice").call(&[Word::out(&mut device)]);
        symbol!("cuDeviceGetAttribute").call(&[Word::out(&mut shares_tables), USES_HOST_PAGE_TABLES, device.into()]);
        symbol!("cuDriverGetVersion").call(&[Word::out(&mut version)]);
    }
    let can = is_simulated() || shares_tables == 0 && (memory != Memory::Managed || version >= GUARDS_MANAGED_SINCE);
    if !can {
        log::unmodelled(entry.name(), "on this device, host accesses to its memory are checked only where annotated");
    }
    can
}

/// MPI sets `SYNC_MEMOPS` for its own ends, which a program must not rely on.
pub fn set_attribute(entry: &Entry, address: u64, attribute: Word, value: Word) -> Option<()> {
    entry.done().filter(|_| attribute.int() == SYNC_MEMOPS)?;
    let is_on = entry.read::<u8>(value)? != 0;
    state::with(|state| {
        state.order.block(address).map(|block| block.allocated.data.is_synchronous.store(is_on, Ordering::Relaxed))
    })?
}

/// What is to become of a block that the program frees.
enum Fate {
    Hold(Held),
    /// It is in quarantine, so the driver must not see a second free.
    Refuse,
}

/// The block that starts at `address`, if it is of one of these kinds or a pool's, and whether it has been freed before.
fn owned(state: &State, address: u64, kinds: &[Memory]) -> Option<(Held, bool)> {
    let block = state.order.block(address).filter(|block| block.range.start == address && !block.is_mapping)?;
    let held = Held::new(block);
    (held.is_pooled || kinds.contains(&block.memory)).then_some((held, block.freed.is_some()))
}

/// Drivers wait for the context before they free anything but a pool's memory. CUDA does not promise that.
pub fn free(entry: &Entry, address: u64, kinds: &[Memory]) -> Option<()> {
    let Some(call) = entry.call() else { return forget(address, kinds) };
    let origin = call.origin();
    let (held, was_freed) = state::with(|state| owned(state, address, kinds))??;
    let blocks = entry.row().blocking == Blocking::DeviceInPractice && !is_strict();
    let (waits, has_room) = (blocks && !held.is_pooled && !was_freed, quarantine::has_room(entry, &held));
    if !held.is_pooled {
        provoke::release_context(held.context);
    }
    let context = held.context;
    let fate = state::with(|state| {
        let was_sent = held.memory == Memory::Pinned && state.order.block(address)?.is_used_by_mpi();
        MAY_CHURN.fetch_or(was_sent, Ordering::Relaxed);
        if waits {
            state.unpromised_host_wait(origin, &state.of_context(held.context));
        }
        let op = state.begin(Actor::Host, Info::new(origin, Lane::Host));
        state.share(&op, &[Access::new(Mode::Free, Span::new(address, held.range.end - address))]);
        state.sharing.forget(held.range.clone());
        state.order.free(&op, address, waits.then_some(MAY_WAIT));
        fate(state, held, was_freed, has_room)
    })?;
    let real = || match fate {
        Some(Fate::Hold(held)) => entry.answer(quarantine::hold(held)),
        Some(Fate::Refuse) => entry.answer(INVALID_VALUE),
        None => entry.forward(),
    };
    entry.blocking(|| state::with(|state| waits.then(|| state.of_context(context).point))?, real);
    Some(())
}

/// `None` if the driver gets the block back now.
fn fate(state: &mut State, held: Held, was_freed: bool, has_room: bool) -> Option<Fate> {
    if was_freed {
        return Some(Fate::Refuse);
    }
    let is_held = has_room && !state.graphs.is_capturing();
    if is_held {
        guard::freed(held.range.start);
    } else {
        if has_room {
            quarantine::note_given_back(&held.range);
        }
        state.release(held.range.clone());
    }
    is_held.then_some(Fate::Hold(held))
}

/// A library frees memory, which may have been the user's.
fn forget(address: u64, kinds: &[Memory]) -> Option<()> {
    state::with(|state| {
        if let Some((held, false)) = owned(state, address, kinds).filter(|(held, _)| held.memory != Memory::Registered)
        {
            state.release(held.range);
        }
    })
}

/// Queues work that changes no byte. To attach managed memory, the driver wants the whole size that it was asked for.
pub fn mark(entry: &Entry) -> Option<()> {
    let mut arguments = entry.arguments.to_vec();
    if let Some((address, bytes)) = entry.named("address").zip(entry.row().parameter("bytes")) {
        let is_whole = |state: &mut state::State| {
            let block = state.order.block(address.0).filter(|block| block.memory == Memory::Managed)?;
            Some(block.range.start == address.0 && block.size() == entry[bytes].0)
        };
        if !is_simulated() && state::with(is_whole) == Some(Some(true)) {
            arguments[bytes.0].0 = entry[bytes].0.next_multiple_of(guard::page_size());
        }
    }
    let real = || entry.forward_with(&arguments);
    let status =
        entry.queue().map_or_else(real, |(origin, queue)| super::submit(origin, queue, state::Action::NOTHING, real));
    (status == super::SUCCESS).then_some(())
}
