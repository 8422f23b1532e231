//! The allocations of all devices, in the one address space of the process.
//!
//! Freeing has two steps. [`disown`] is the program's call: the block no longer counts and cannot be freed again.
//! [`release`] follows when no earlier work can still use it. The block then stays known for a while, so that a use
//! after the free is not taken for a use of the next allocation.

pub mod raw;
pub mod shared;
mod slots;
pub mod unwritten;
mod view;

use std::{
    collections::{BTreeMap, VecDeque},
    fs::File,
    sync::{LazyLock, Mutex},
};

use rustc_hash::FxHashMap;

use self::slots::Slots;
use crate::{
    OPTIONS,
    error::{Error, Result, require},
    lock,
};

const QUARANTINE_BLOCKS: usize = 1024;
const QUARANTINE_BYTES: u64 = 32 << 20;
/// Under `--provoke`, freed blocks up to this size are filled with [`POISON`].
const POISONED_BYTES: u64 = 64 << 20;
/// A NaN in every float format, and -1 as an integer.
const POISON: u8 = 0xff;

/// The memory of each device.
pub static CAPACITY: LazyLock<u64> = LazyLock::new(slots::physical_memory);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Device,
    /// Stream-ordered, from the pool with this handle.
    Pool(usize),
    /// A module's variables.
    Module,
    /// From a kernel's `malloc`.
    Heap,
    /// Other processes have it too, and it counts for none of them.
    Imported,
    Managed,
    Pinned,
    Registered,
}

impl Space {
    pub fn is_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Registered)
    }

    pub fn is_host_accessible(self) -> bool {
        self.is_host() || self == Self::Managed
    }

    /// The shim protects the pages of what the host may touch, and those of what can be shared are mapped anew.
    fn has_own_pages(self) -> bool {
        self.is_host_accessible() || matches!(self, Self::Device | Self::Imported)
    }
}

/// Whose an allocation is.
#[derive(Clone, Copy)]
pub struct Owner {
    pub context: usize,
    pub device: usize,
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: u64,
    pub len: u64,
    pub space: Space,
    pub owner: Owner,
    /// Unique in the process.
    pub id: u64,
    /// The flags of the call that made it.
    pub flags: u32,
    /// `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`, which a CUDA-aware MPI sets.
    pub sync_memops: bool,
    pub freed: bool,
    /// A graph allocates it on each launch, so the address stays reserved.
    pub leased: bool,
}

impl Allocation {
    pub fn end(&self) -> u64 {
        self.start + self.len
    }

    pub fn holds(&self, start: u64, len: u64) -> bool {
        start >= self.start && start.checked_add(len).is_some_and(|end| end <= self.end())
    }

    pub fn poison(&self) {
        if OPTIONS.provoke
            && self.len <= POISONED_BYTES
            && !self.space.is_host_accessible()
            && self.space != Space::Imported
        {
            raw::fill(self.start, &[POISON], self.len);
        }
    }

    fn accounts(&self) -> impl Iterator<Item = Account> + use<> {
        let pool = if let Space::Pool(pool) = self.space { Some(Account::Pool(pool)) } else { None };
        let home = match self.space {
            Space::Registered | Space::Imported => None,
            Space::Pinned | Space::Managed => Some(Account::Host),
            _ => Some(Account::Device(self.owner.device)),
        };
        home.into_iter().chain(pool)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Account {
    Host,
    Device(usize),
    Pool(usize),
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub current: u64,
    pub highest: u64,
}

#[derive(Default)]
struct Map {
    allocations: BTreeMap<u64, Allocation>,
    slots: Slots,
    quarantine: VecDeque<u64>,
    quarantined_bytes: u64,
    usage: FxHashMap<Account, Usage>,
    made: u64,
    /// Behind the blocks that are shared, by their starts.
    files: FxHashMap<u64, File>,
}

static MAP: LazyLock<Mutex<Map>> = LazyLock::new(Mutex::default);

impl Map {
    fn describe(&mut self, start: u64, len: u64, space: Space, owner: Owner, flags: u32) -> Allocation {
        self.made += 1;
        Allocation { start, len, space, owner, id: self.made, flags, sync_memops: false, freed: false, leased: false }
    }

    fn count(&mut self, allocation: &Allocation) {
        for account in allocation.accounts() {
            let usage = self.usage.entry(account).or_default();
            usage.current =
                if allocation.freed { usage.current - allocation.len } else { usage.current + allocation.len };
            usage.highest = usage.highest.max(usage.current);
        }
        self.allocations.insert(allocation.start, *allocation);
    }

    fn recycle_oldest(&mut self) -> Option<()> {
        let old = self.allocations.remove(&self.quarantine.pop_front()?)?;
        self.quarantined_bytes -= old.len;
        let was_shared = self.files.remove(&old.start).is_some();
        self.slots.give_back(old.start, slots::slot_size(old.len, old.space.has_own_pages())?, was_shared);
        Some(())
    }
}

pub fn allocate(len: u64, space: Space, owner: Owner, flags: u32) -> Result<u64> {
    let size = slots::slot_size(len, space.has_own_pages()).ok_or(Error::OutOfMemory)?;
    let mut map = lock(&MAP);
    let mut allocation = map.describe(0, len, space, owner, flags);
    if allocation.accounts().any(|account| map.usage.get(&account).map_or(0, |usage| usage.current) + len > *CAPACITY) {
        return Err(Error::OutOfMemory);
    }
    allocation.start = map.slots.take(size).ok_or(Error::OutOfMemory)?;
    map.count(&allocation);
    drop(map);
    unwritten::mark(&allocation);
    Ok(allocation.start)
}

/// Makes the program's own memory known to the devices.
pub fn register(start: u64, len: u64, owner: Owner, flags: u32) -> Result {
    require(start != 0 && len != 0)?;
    let end = start.checked_add(len).ok_or(Error::InvalidValue)?;
    let mut map = lock(&MAP);
    match map.allocations.range(..end).next_back().filter(|(_, other)| other.end() > start) {
        Some((_, other)) if other.space == Space::Registered => return Err(Error::AlreadyRegistered),
        Some(_) => return Err(Error::InvalidValue),
        None => {}
    }
    let allocation = map.describe(start, len, Space::Registered, owner, flags);
    map.count(&allocation);
    Ok(())
}

/// The allocation that holds `address`, also if it was freed lately.
pub fn find(address: u64) -> Option<Allocation> {
    lock(&MAP).allocations.range(..=address).next_back().map(|(_, found)| *found).filter(|found| address < found.end())
}

pub fn find_live(address: u64) -> Result<Allocation> {
    find(address).filter(|found| !found.freed || found.leased).ok_or(Error::InvalidValue)
}

/// Whether device work may touch this range. Where it may not, a GPU faults.
pub fn check_range(start: u64, len: u64) -> Result {
    let inside = len == 0 || find(start).is_some_and(|found| found.holds(start, len));
    if inside { Ok(()) } else { Err(Error::IllegalAddress) }
}

pub fn set_sync_memops(start: u64, on: bool) {
    lock(&MAP).allocations.entry(start).and_modify(|allocation| allocation.sync_memops = on);
}

pub fn usage(account: Account) -> Usage {
    lock(&MAP).usage.get(&account).copied().unwrap_or_default()
}

pub fn reset_highest(account: Account) {
    lock(&MAP).usage.entry(account).and_modify(|usage| usage.highest = usage.current);
}

pub fn disown(start: u64, accepts: impl Fn(Space) -> bool) -> Result<Allocation> {
    let mut map = lock(&MAP);
    let found = map.allocations.get(&start).filter(|found| !found.freed && accepts(found.space));
    let allocation = Allocation { freed: true, ..*found.ok_or(Error::InvalidValue)? };
    map.count(&allocation);
    Ok(allocation)
}

pub fn release(allocation: &Allocation) {
    if allocation.leased {
        return;
    }
    allocation.poison();
    let mut map = lock(&MAP);
    if allocation.space == Space::Registered {
        map.allocations.remove(&allocation.start);
        return;
    }
    while map.quarantine.len() >= QUARANTINE_BLOCKS || map.quarantined_bytes > QUARANTINE_BYTES {
        if map.recycle_oldest().is_none() {
            break;
        }
    }
    map.quarantine.push_back(allocation.start);
    map.quarantined_bytes += allocation.len;
}

/// Frees at once, for a block that no work can be using.
pub fn free(start: u64) -> Result {
    disown(start, |_| true).map(|allocation| release(&allocation))
}

/// Frees what dies with a context. Pools belong to the device, and modules free their own.
pub fn free_context(context: usize) {
    let dies =
        |found: &&Allocation| found.owner.context == context && !matches!(found.space, Space::Pool(_) | Space::Module);
    let starts: Vec<u64> = lock(&MAP).allocations.values().filter(dies).map(|found| found.start).collect();
    for start in starts {
        let _ = free(start);
    }
}

/// The address of a graph's allocation node, reserved while the node exists.
pub struct Lease(u64);

impl Lease {
    /// Takes over a new allocation. It counts as freed until the node runs.
    pub fn new(start: u64) -> Self {
        lock(&MAP).allocations.entry(start).and_modify(|allocation| allocation.leased = true);
        let _ = free(start);
        Self(start)
    }

    pub fn allocate(&self) {
        let mut map = lock(&MAP);
        if let Some(&allocation) = map.allocations.get(&self.0).filter(|allocation| allocation.freed) {
            map.count(&Allocation { freed: false, ..allocation });
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let ended = lock(&MAP).allocations.get_mut(&self.0).map(|allocation| {
            allocation.leased = false;
            *allocation
        });
        if let Some(allocation) = ended.filter(|allocation| allocation.freed) {
            release(&allocation);
        }
    }
}
