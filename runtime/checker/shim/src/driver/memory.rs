//! Allocating and freeing.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering},
};

use inflight_order::{Actor, Memory};
use inflight_protocol::log::Lane;

use super::{
    Entry, SUCCESS, current_context, hooks, is_strict,
    quarantine::{self, Held},
};
use crate::{
    chain, guard, is_simulated, log,
    state::{self, Action, Info, State},
    table::{Word, symbol},
};

const INVALID_VALUE: i32 = 1;
const OUT_OF_MEMORY: i32 = 2;

/// `CU_MEMHOSTREGISTER_IOMEMORY` and `_READ_ONLY`, for memory whose protection is not known.
const NOT_ORDINARY: i32 = 4 | 8;
/// `CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES`.
const USES_HOST_PAGE_TABLES: Word = Word(100);

/// The first driver that is known to serve a kernel's faults on managed pages that the host has protected.
const GUARDS_MANAGED_SINCE: i32 = 13_000;

/// Why a free of memory that a stream still uses is only a warning.
const FREE_WAITS: &str = "today's drivers wait for the device in this free, but CUDA does not promise that";

/// Whether pinned memory that MPI used has been freed. From then on it matters which allocations share their lines.
static MAY_CHURN: AtomicBool = AtomicBool::new(false);

hooks! { |entry|
    "cuMemAlloc_v2" (address, size) => allocate(entry, address, || Some(size.0));
    "cuMemAllocPitch_v2" (address, pitch, _width, height, _element) =>
        allocate(entry, address, || entry.read::<u64>(pitch)?.checked_mul(height.0));
    "cuMemAllocManaged" (_address, _size, _flags) => allocate_visible(entry, Memory::Managed);
    "cuMemAllocHost_v2" (_address, _size) => allocate_visible(entry, Memory::Pinned);
    "cuMemHostAlloc" (_address, _size, _flags) => allocate_visible(entry, Memory::Pinned);
    "cuMemHostRegister_v2" (address, size, flags) => register(entry, address.0, size.0, flags.int());
    "cuMemAllocAsync" + "_ptsz" (address, size, stream) => allocate_on(entry, address, size, stream);
    "cuMemAllocFromPoolAsync" + "_ptsz" (address, size, _pool, stream) => allocate_on(entry, address, size, stream);
    "cuMemCreate" (_handle, _size, _properties, _flags) => with_room(entry, entry.arguments);

    "cuMemFree_v2" (address) => free(entry, address.0, &[Memory::Device, Memory::Managed]);
    "cuMemFreeHost" (address) => free(entry, address.0, &[Memory::Pinned]);
    "cuMemHostUnregister" (address) => free(entry, address.0, &[Memory::Registered]);
    "cuMemFreeAsync" + "_ptsz" (address, stream) => free_on(entry, address.0, stream);

    "cuMemGetInfo_v2" (free, _total) => entry.done().and_then(|_| {
        let held = quarantine::device_bytes(current_context()?);
        entry.read::<u64>(free).map(|bytes| entry.write(free, bytes + held))
    });
    "cuMemPoolGetAttribute" (_pool, _attribute, _value) => entry.call().map(|_| quarantine::release_idle());
    "cuMemPoolTrimTo" (_pool, _keep) => entry.call().map(|_| quarantine::release_idle());
    "cuMemPoolDestroy" (_pool) => entry.call().map(|_| quarantine::release_idle());
}

/// Makes an allocation, which the blocks that are held back must not make fail.
fn with_room(entry: &Entry, arguments: &[Word]) -> bool {
    if entry.forward_with(arguments) == OUT_OF_MEMORY && quarantine::release_all(None) {
        entry.forward_with(arguments);
    }
    entry.succeeds()
}

fn allocate(entry: &Entry, place: Word, size: impl FnOnce() -> Option<u64>) -> Option<()> {
    let address = with_room(entry, entry.arguments).then(|| entry.read(place))??;
    add(entry, address..address + size()?, Memory::Device, 0..0)
}

/// Memory that the host can touch is rounded up to whole pages, so that protecting them concerns no other block.
/// That goes for a library's too, as the driver packs both into one area. The simulator keeps blocks apart by itself.
fn allocate_visible(entry: &Entry, memory: Memory) -> Option<()> {
    let mut arguments = entry.arguments.to_vec();
    let (place, size) = (arguments[0], arguments[1].0);
    let padded = size.checked_next_multiple_of(guard::page_size())?;
    if !is_simulated() {
        arguments[1] = Word(padded);
    }
    let address = with_room(entry, &arguments).then(|| entry.read(place))??;
    add(entry, address..address + size, memory, address..address + padded)
}

fn register(entry: &Entry, address: u64, size: u64, flags: i32) -> Option<()> {
    let bytes = address..address.checked_add(size)?;
    add(entry, bytes.clone(), Memory::Registered, if flags & NOT_ORDINARY == 0 { bytes } else { 0..0 })
}

/// `owned` is the memory around the block that nothing else uses.
fn add(entry: &Entry, bytes: Range<u64>, memory: Memory, owned: Range<u64>) -> Option<()> {
    let call = entry.done()?;
    if memory != Memory::Device {
        crate::annotations::start_watching();
    }
    let (context, is_pool) = (current_context().unwrap_or_default(), call.caller().is_pooled);
    let mut info = Info { context, is_pool, ..Info::new(call.origin(), Lane::Host) };
    if memory == Memory::Pinned && MAY_CHURN.load(Ordering::Relaxed) {
        info.origin.chain = chain::first_like(info.origin.chain);
    }
    let page = guard::page_size();
    let pages = owned.start.next_multiple_of(page)..owned.end / page * page;
    let pages = if pages.is_empty() || !can_protect(entry, memory) { 0..0 } else { pages };
    state::with(|state| {
        let op = state.begin(Actor::Host, info);
        state.allocate(&op, bytes, memory, pages);
    })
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

fn allocate_on(entry: &Entry, place: Word, size: Word, stream: Word) -> Option<()> {
    let address: u64 = with_room(entry, entry.arguments).then(|| entry.read(place))??;
    let (origin, queue) = entry.on(stream)?;
    state::with(|state| drop(state.submit(origin, queue, Action::Allocate(address..address + size.0))))
}

/// What is to become of a block that the program frees.
enum Fate {
    Hold(Held),
    /// It is in quarantine, so the driver must not see a second free.
    Refuse,
}

/// The block that starts at `address`, if it is of one of these kinds, and whether it has been freed before.
fn owned(state: &State, address: u64, kinds: &[Memory]) -> Option<(Held, bool)> {
    let block =
        state.order.block(address).filter(|block| block.range.start == address && kinds.contains(&block.memory))?;
    Some((Held::new(block), block.freed.is_some()))
}

fn free(entry: &Entry, address: u64, kinds: &[Memory]) -> Option<()> {
    let Some(call) = entry.call() else { return forget(address, kinds) };
    let info = Info::new(call.origin(), Lane::Host);
    let fate = state::with(|state| {
        let (held, was_freed) = owned(state, address, kinds)?;
        let was_sent = held.memory == Memory::Pinned && state.order.block(address)?.is_used_by_mpi();
        MAY_CHURN.fetch_or(was_sent, Ordering::Relaxed);
        let op = state.begin(Actor::Host, info);
        state.order.free(&op, address, (!held.is_pooled && !is_strict()).then_some(FREE_WAITS));
        let is_held = !state.graphs.is_capturing() && held.fits();
        fate(state, held, was_freed, is_held)
    })??;
    match fate {
        Fate::Hold(held) => entry.answer(quarantine::hold(held)),
        Fate::Refuse => entry.answer(INVALID_VALUE),
    };
    Some(())
}

fn free_on(entry: &Entry, address: u64, stream: Word) -> Option<()> {
    let kinds = [Memory::Device];
    let Some((origin, queue)) = entry.on(stream) else { return forget(address, &kinds) };
    let fate = state::with(|state| {
        let (held, was_freed) = owned(state, address, &kinds).unzip();
        let Some(held) = held.filter(|_| state.graphs.frontier(queue).is_none()) else {
            state.submit(origin, queue, Action::Free(address));
            return None;
        };
        let op = state.submit(origin, queue, Action::NOTHING)?;
        state.order.free(&op, address, None);
        let is_held = held.is_pooled && held.context == queue.context && held.fits();
        fate(state, held, was_freed?, is_held)
    })??;
    match fate {
        Fate::Hold(held) => quarantine::hold_on(held, queue),
        Fate::Refuse => return Some(_ = entry.answer(INVALID_VALUE)),
    }
    entry.answer(SUCCESS);
    Some(())
}

/// `None` if the driver gets the block back now.
fn fate(state: &mut State, held: Held, was_freed: bool, is_held: bool) -> Option<Fate> {
    if was_freed {
        return Some(Fate::Refuse);
    }
    if is_held {
        guard::freed(held.range.start);
    } else {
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
