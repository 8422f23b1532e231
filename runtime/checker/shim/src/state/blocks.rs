//! Allocations coming and going, which the core and the page guard must learn of together.

use std::{ops::Range, sync::Arc};

use inflight_order::{Context, Memory};

use super::{Op, Outline, State};
use crate::{bounds, guard};

impl State {
    pub fn outline_at(&self, address: u64) -> Option<Outline> {
        self.order.block(address).map(Outline::of)
    }

    /// `pages` are those of a host-visible block that may be protected.
    pub fn allocate(&mut self, op: &Arc<Op>, bytes: Range<u64>, memory: Memory, pages: Range<u64>) {
        guard::forget(bytes.clone());
        self.sharing.forget(bytes.clone());
        self.flags.forget(bytes.clone());
        self.order.allocate(op, bytes.clone(), memory);
        bounds::note_block(memory);
        if memory != Memory::Device && !bytes.is_empty() {
            guard::watch(bytes, pages, memory == Memory::Registered);
        }
    }

    /// The driver is about to get these addresses back.
    pub fn release(&mut self, bytes: Range<u64>) {
        guard::forget(bytes.clone());
        self.order.release(bytes);
    }

    pub fn release_context(&mut self, context: Context) {
        self.order.release_if(|block| block.allocated.data.context == context).into_iter().for_each(guard::forget);
    }
}
