//! Allocations coming and going, which the core and the page guard must learn of together.

use std::{ops::Range, sync::Arc};

use inflight_order::{Context, Memory, Span};

use super::{Op, State};
use crate::{bounds, guard};

/// What a kernel may touch through a pointer.
pub struct Reach {
    pub span: Span,
    pub memory: Memory,
    /// Whether a caching allocator made the block.
    pub is_pool: bool,
}

impl Reach {
    /// It is the whole block. But a caching allocator's holds many buffers, and only the first byte of this one is known.
    #[inline]
    pub(super) fn of(address: u64, block: &Range<u64>, memory: Memory, is_pool: bool) -> Self {
        let span = if is_pool { Span::new(address, 1) } else { Span::new(block.start, block.end - block.start) };
        Self { span, memory, is_pool }
    }
}

impl State {
    #[inline]
    pub fn reach_of(&self, address: u64) -> Option<Reach> {
        let block = self.order.block(address)?;
        Some(Reach::of(address, &block.range, block.memory, block.allocated.data.is_pool))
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
