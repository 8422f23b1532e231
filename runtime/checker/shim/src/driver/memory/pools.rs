//! Memory pools, and allocation in stream order.

use std::{collections::BTreeMap, sync::Mutex};

use inflight_order::Memory;

use super::{Fate, INVALID_VALUE, fate, forget, kind_of, obtain, owned, protectable, quarantine};
use crate::{
    driver::{Entry, SUCCESS, graphs, hooks},
    lock,
    state::{self, Action},
    table::Word,
};

/// What each pool hands out, where that is not device memory.
static POOLS: Mutex<BTreeMap<u64, Memory>> = Mutex::new(BTreeMap::new());

hooks! { |entry|
    "cuMemPoolCreate" (pool, properties) => made(entry, pool, || entry.read(properties));
    "cuMemGetDefaultMemPool" (pool, location, kind) => made(entry, pool, || Properties::of(entry, location, kind));
    "cuMemGetMemPool" (pool, location, kind) => made(entry, pool, || Properties::of(entry, location, kind));
    "cuMemPoolDestroy" (pool) => (lock(&POOLS).remove(&pool.0), entry.call().map(|_| quarantine::release_idle()));
    "cuMemPoolGetAttribute" (_pool, _attribute, _value) => entry.call().map(|_| quarantine::release_idle());
    "cuMemPoolTrimTo" (_pool, _keep) => entry.call().map(|_| quarantine::release_idle());
}

/// The start of `CUmemPoolProps` and of `CUmemAllocationProp`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Properties {
    kind: i32,
    handle_types: i32,
    location: i32,
}

impl Properties {
    fn of(entry: &Entry, location: Word, kind: Word) -> Option<Self> {
        Some(Self { kind: kind.int(), handle_types: 0, location: entry.read(location)? })
    }

    pub fn memory(self) -> Memory {
        /// `CU_MEM_ALLOCATION_TYPE_MANAGED`.
        const MANAGED: i32 = 2;
        /// `CU_MEM_LOCATION_TYPE_HOST`, `_HOST_NUMA` and `_HOST_NUMA_CURRENT`.
        const ON_HOST: [i32; 3] = [2, 3, 4];
        match self {
            Self { kind: MANAGED, .. } => Memory::Managed,
            _ if ON_HOST.contains(&self.location) => Memory::Pinned,
            _ => Memory::Device,
        }
    }
}

fn made(entry: &Entry, place: Word, properties: impl FnOnce() -> Option<Properties>) -> Option<Memory> {
    let (pool, memory) = entry.succeeds().then(|| Some((entry.read(place)?, properties()?.memory())))??;
    lock(&POOLS).insert(pool, memory)
}

pub(super) fn memory_of(pool: Word) -> Memory {
    lock(&POOLS).get(&pool.0).copied().unwrap_or(Memory::Device)
}

/// The size is the second argument.
pub fn allocate(entry: &Entry, memory: inflight_effects::Memory) -> Option<()> {
    let memory = kind_of(entry, memory);
    let owned = obtain(entry, memory)?;
    let (origin, queue) = entry.queue()?;
    let bytes = owned.start..owned.start + entry.arguments[1].0;
    let action = Action::Allocate { bytes, memory, pages: protectable(entry, memory, owned) };
    let is_captured = state::with(|state| state.submit(origin, queue, action).is_none())?;
    is_captured.then(|| graphs::name_captured(queue))?
}

pub fn free(entry: &Entry, address: u64) -> Option<()> {
    let Some((origin, queue)) = entry.queue() else { return forget(address, &[Memory::Device]) };
    let known = state::with(|state| {
        owned(state, address, &[Memory::Device]).filter(|_| state.graphs.frontier(queue).is_none())
    })?;
    let Some((held, was_freed)) = known else { return entry.submit(Action::Free(address)).map(drop) };
    let has_room = held.is_pooled && quarantine::has_room(entry, &held);
    let fate = state::with(|state| {
        let op = state.submit(origin, queue, Action::NOTHING)?;
        state.order.free(&op, address, None);
        let is_held = has_room && state.contexts.owner(held.context) == state.contexts.owner(queue.context);
        fate(state, held, was_freed, is_held)
    })??;
    match fate {
        Fate::Hold(held) => quarantine::hold_on(held, queue),
        Fate::Refuse => return Some(_ = entry.answer(INVALID_VALUE)),
    }
    entry.answer(SUCCESS);
    Some(())
}
