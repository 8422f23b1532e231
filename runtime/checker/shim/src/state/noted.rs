//! The work of a [batch](super::batch), in the form that costs least to write down.
//!
//! Of a kernel without PTX only the arguments that may be pointers are kept. Its bytes are worked out if other work comes
//! near one of them, and mostly the host has waited for it before any does.

use std::sync::Arc;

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
    kind: Kind,
    chain: ChainId,
    /// Where its part of the pointers ends if it has a kernel, and else of the accesses.
    end: u32,
}

enum Kind {
    Launch(Arc<Opaque>),
    /// With the kernel's or the C function's name.
    Known(&'static str),
}

/// What is noted of one operation.
enum Part<'a> {
    Launch(&'a Opaque, &'a [Pointer]),
    Known(&'a [Access]),
}

/// A word of the packed arguments.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
struct Pointer {
    address: u64,
    index: u16,
}

impl Work {
    fn origin(&self) -> Origin {
        let what = match &self.kind {
            Kind::Launch(kernel) => kernel.name,
            Kind::Known(name) => name,
        };
        Origin { chain: self.chain, what }
    }
}

/// Fetches the room for the next few items while the program goes on.
#[inline(always)]
fn prepare<T>(list: &[T]) {
    (1..=size_of::<T>().div_ceil(16)).for_each(|line| prefetch(list.as_ptr_range().end.wrapping_byte_add(64 * line)));
}

/// Leaves room for as many again, and for more.
fn take<T>(list: &mut Vec<T>) -> Vec<T> {
    let mut taken = std::mem::replace(list, Vec::with_capacity(2 * list.len()));
    taken.shrink_to(4 * taken.len());
    taken
}

impl Noted {
    /// For work on the allocations of `atlas`.
    pub fn new(atlas: Atlas) -> Self {
        Self { atlas: atlas.into(), work: Vec::new(), accesses: Vec::new(), pointers: Vec::new() }
    }

    /// `None` unless each access lies within one block of the device that is not freed.
    #[inline]
    pub fn add(&mut self, origin: Origin, accesses: &[Access]) -> Option<()> {
        let new = accesses.iter().filter(|access| !access.span.is_empty());
        new.clone().all(|access| self.atlas.is_private(access.span)).then_some(())?;
        self.accesses.extend(new);
        prepare(&self.accesses);
        self.push(Work { kind: Kind::Known(origin.what), chain: origin.chain, end: self.accesses.len() as u32 });
        Some(())
    }

    /// `None` if an argument points to memory that is freed, or visible to the host.
    ///
    /// # Safety
    /// The driver has just read `given` for this kernel.
    #[inline]
    pub unsafe fn add_launch(&mut self, chain: ChainId, kernel: &Arc<Opaque>, given: Given) -> Option<()> {
        let (atlas, first) = (&*self.atlas, self.pointers.len());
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
        self.push(Work { kind: Kind::Launch(kernel.clone()), chain, end: self.pointers.len() as u32 });
        Some(())
    }

    #[inline]
    fn push(&mut self, work: Work) {
        self.work.push(work);
        prepare(&self.work);
    }

    /// Takes the work out.
    pub fn take(&mut self) -> Self {
        let (work, accesses, pointers) = (take(&mut self.work), take(&mut self.accesses), take(&mut self.pointers));
        Self { atlas: self.atlas.clone(), work, accesses, pointers }
    }

    pub fn origins(&self) -> impl Iterator<Item = Origin> {
        self.work.iter().map(Work::origin)
    }

    fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let (mut pointers, mut accesses) = (0, 0);
        self.work.iter().map(move |Work { kind, end, .. }| {
            let after = |start: &mut usize| std::mem::replace(start, *end as usize)..*end as usize;
            match kind {
                Kind::Launch(kernel) => Part::Launch(kernel, &self.pointers[after(&mut pointers)]),
                Kind::Known(_) => Part::Known(&self.accesses[after(&mut accesses)]),
            }
        })
    }

    fn for_each_access(&self, part: &Part, each: impl FnMut(Access)) {
        let (kernel, pointers) = match *part {
            Part::Launch(kernel, pointers) => (kernel, pointers),
            Part::Known(accesses) => return accesses.iter().copied().for_each(each),
        };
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
        let is_near = |part: Part| {
            let mut is_near = false;
            self.for_each_access(&part, |access| is_near |= access.span.is_near(span));
            is_near
        };
        let mut launches = self.parts().filter(|part| matches!(part, Part::Launch(_, pointers) if may_reach(pointers)));
        self.accesses.iter().any(|access| access.span.is_near(span))
            || may_reach(&self.pointers) && launches.any(is_near)
    }

    fn for_each(&self, leader: &Info, each: &mut dyn FnMut(Site, Info, &[Placed])) {
        let generation = |access: Access| self.atlas.generation_at(access.span.start());
        let mut placed = Vec::new();
        for (origin, part) in self.origins().zip(self.parts()) {
            placed.clear();
            self.for_each_access(&part, |access| placed.push((access, generation(access))));
            let info = Info { context: leader.context, ..Info::new(origin, leader.lane) };
            each(info.site(), info, &placed);
        }
    }
}
