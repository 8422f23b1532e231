//! Virtual memory management: physical memory that the program maps into addresses which it has reserved.

use std::{collections::BTreeMap, sync::Mutex};

use inflight_order::{Actor, Memory};
use inflight_protocol::log::Lane;

use super::{allocation_info, pools::Properties, with_room};
use crate::{
    driver::{Entry, hooks},
    lock, log,
    state::{self, Info},
    table::Word,
};

/// By the handle of each piece of physical memory.
static PIECES: Mutex<BTreeMap<u64, Piece>> = Mutex::new(BTreeMap::new());

struct Piece {
    memory: Memory,
    /// Where it was last mapped, and the number of that operation.
    mapping: Option<(u64, u64)>,
}

hooks! { |entry|
    "cuMemCreate" (handle, _size, properties, _flags) => create(entry, handle, properties);
    "cuMemRelease" (handle) => lock(&PIECES).remove(&handle.0);
    "cuMemAddressFree" (address, size) => state::with(|state| state.release(address.0..address.0.saturating_add(size.0)));
}

fn create(entry: &Entry, place: Word, properties: Word) -> Option<Piece> {
    let handle = with_room(entry, entry.arguments).then(|| entry.read(place))??;
    let memory = entry.read(properties).map_or(Memory::Device, Properties::memory);
    lock(&PIECES).insert(handle, Piece { memory, mapping: None })
}

pub fn map(entry: &Entry, address: u64, size: u64) -> Option<()> {
    let handle = entry.named("handle")?;
    let bytes = entry.succeeds().then(|| address..address + size)?;
    let Some(call) = entry.call() else { return state::with(|state| state.release(bytes)) };
    let (memory, earlier) = lock(&PIECES).get(&handle.0).map_or((Memory::Device, None), |it| (it.memory, it.mapping));
    let info = allocation_info(call);
    let (number, is_alias) = state::with(|state| {
        let is_mapped = |(address, number)| {
            state.order.block(address).is_some_and(|block| block.allocated.number == number && block.freed.is_none())
        };
        let is_alias = earlier.is_some_and(is_mapped);
        let op = state.begin(Actor::Host, info);
        state.release(bytes.clone());
        state.order.map(&op, bytes, memory);
        (op.number, is_alias)
    })?;
    lock(&PIECES).entry(handle.0).and_modify(|piece| piece.mapping = Some((address, number)));
    if is_alias {
        log::unmodelled(entry.name(), "memory is mapped twice, and races between its two addresses are not found");
    } else if memory != Memory::Device {
        log::unmodelled(entry.name(), "host accesses to mapped host memory are checked only where annotated");
    }
    Some(())
}

/// Unmapping waits for nothing. The addresses stay reserved, so a later use of them is known to be stale.
pub fn unmap(entry: &Entry, start: u64, size: u64) -> Option<()> {
    let end = start.saturating_add(size);
    let Some(call) = entry.call() else { return state::with(|state| state.release(start..end)) };
    let info = Info::new(call.origin(), Lane::Host);
    state::with(|state| {
        let (op, mut address) = (state.begin(Actor::Host, info), start);
        while let Some(block) = state.order.block(address).filter(|block| block.is_mapping && block.range.end <= end) {
            let next = block.range.end;
            state.order.free(&op, address, None);
            address = next;
        }
    })
}
