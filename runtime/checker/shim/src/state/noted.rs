//! The work of a [batch](super::batch), in the form that costs least to write down.
//!
//! Of a kernel without PTX only the arguments that may be pointers are kept. Its bytes are worked out if other work comes
//! near one of them, and mostly the host has waited for it before any does.

use std::{ops::Range, sync::Arc};

use inflight_order::{Access, Followers, Placed, Site, Span};
use inflight_protocol::log::ChainId;

use super::{Info, Origin, atlas::Atlas};
use crate::{
    kernels::{Opaque, arguments::Given},
    prefetch,
};

pub struct Noted {
    atlas: Arc<Atlas>,
    work: Vec<Work>,
    accesses: Vec<Access>,
    pointers: Vec<Pointer>,
}

struct Work {
    origin: Origin,
    kernel: Option<Arc<Opaque>>,
    /// Its part of the pointers if it has a kernel, and else of the accesses.
    part: Range<u32>,
}

/// A word of the packed arguments.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
struct Pointer {
    address: u64,
    index: u16,
}

impl Work {
    fn part<'a, T>(&self, all: &'a [T]) -> &'a [T] {
        &all[self.part.start as usize..self.part.end as usize]
    }
}

/// Fetches the room for the next few items while the program goes on.
fn prepare<T>(list: &[T]) {
    prefetch(list.as_ptr_range().end.wrapping_byte_add(64));
}

impl Noted {
    /// For work on the allocations of `atlas`.
    pub fn new(atlas: Atlas) -> Self {
        Self { atlas: atlas.into(), work: Vec::new(), accesses: Vec::new(), pointers: Vec::new() }
    }

    /// `None` unless each access lies within one block of the device that is not freed.
    #[inline]
    pub fn add(&mut self, origin: Origin, accesses: &[Access]) -> Option<()> {
        let (new, first) = (accesses.iter().filter(|access| !access.span.is_empty()), self.accesses.len() as u32);
        new.clone().all(|access| self.atlas.is_private(access.span)).then_some(())?;
        self.accesses.extend(new);
        prepare(&self.accesses);
        self.push(Work { origin, kernel: None, part: first..self.accesses.len() as u32 });
        Some(())
    }

    /// `None` if an argument points to memory that is freed, or visible to the host.
    ///
    /// # Safety
    /// The driver has just read `given` for this kernel.
    #[inline]
    pub unsafe fn add_launch(&mut self, chain: ChainId, kernel: &Arc<Opaque>, given: Given) -> Option<()> {
        let (atlas, first, origin) = (&*self.atlas, self.pointers.len(), Origin { chain, what: kernel.name });
        let note = |index, address| {
            if atlas.may_be_private(address)? {
                self.pointers.push(Pointer { address, index });
            }
            Some(())
        };
        // SAFETY: the caller's promise.
        if unsafe { kernel.words.read(given, note) }.is_none() {
            self.pointers.truncate(first);
            return None;
        }
        prepare(&self.pointers);
        self.push(Work { origin, kernel: Some(kernel.clone()), part: first as u32..self.pointers.len() as u32 });
        Some(())
    }

    #[inline]
    fn push(&mut self, work: Work) {
        self.work.push(work);
        prepare(&self.work);
    }

    /// Takes the work out, and keeps the room for more.
    pub fn take(&mut self) -> Self {
        let (work, accesses, pointers) =
            (self.work.drain(..).collect(), self.accesses.drain(..).collect(), self.pointers.drain(..).collect());
        Self { atlas: self.atlas.clone(), work, accesses, pointers }
    }

    pub fn origins(&self) -> impl Iterator<Item = Origin> {
        self.work.iter().map(|work| work.origin)
    }

    fn for_each_access(&self, work: &Work, each: impl FnMut(Access)) {
        let Some(kernel) = &work.kernel else { return work.part(&self.accesses).iter().copied().for_each(each) };
        let pointers = work.part(&self.pointers);
        let mut packed = vec![[0; 8]; pointers.last().map_or(0, |last| usize::from(last.index) + 1)];
        pointers.iter().for_each(|&Pointer { address, index }| packed[usize::from(index)] = address.to_ne_bytes());
        kernel.for_each_access(|address| self.atlas.reach_of(address), packed.as_flattened(), each);
    }
}

impl Followers<Info> for Noted {
    #[inline]
    fn count(&self) -> usize {
        self.work.len()
    }

    #[inline]
    fn size(&self) -> usize {
        self.work.len() + self.accesses.len() + self.pointers.len()
    }

    fn are_near(&self, span: Span) -> bool {
        if span.is_empty() {
            return false;
        }
        let reaching = self.atlas.reaching(span);
        let may_reach =
            |pointers: &[Pointer]| pointers.iter().any(|&Pointer { address, .. }| reaching.contains(&address));
        let is_near = |work: &Work| {
            let mut is_near = false;
            self.for_each_access(work, |access| is_near |= access.span.is_near(span));
            is_near
        };
        let mut launches =
            self.work.iter().filter(|work| work.kernel.is_some() && may_reach(work.part(&self.pointers)));
        self.accesses.iter().any(|access| access.span.is_near(span))
            || may_reach(&self.pointers) && launches.any(is_near)
    }

    fn for_each(&self, leader: &Info, each: &mut dyn FnMut(Site, Info, &[Placed])) {
        let generation = |access: Access| self.atlas.generation_at(access.span.start());
        let mut placed = Vec::new();
        for work in &self.work {
            placed.clear();
            self.for_each_access(work, |access| placed.push((access, generation(access))));
            let info = Info { context: leader.context, ..Info::new(work.origin, leader.lane) };
            each(info.site(), info, &placed);
        }
    }
}
