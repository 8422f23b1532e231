//! The flags in pinned or managed memory by which a running kernel and the host signal each other.
//!
//! The host's access to one is no race. If the kernel sets the flag, that access counts as a wait, as a query does:
//! for the work before the kernel, and for the kernel itself if that has a fence for the whole system.

use std::{borrow::Cow, collections::VecDeque, ops::Range};

use inflight_order::{Access, Memory, Mode, Point, Span};

use super::State;
use crate::{guard, kernels::Kernel, threads::census};

const NAME: &str = "flags of kernels";

/// Older ones are forgotten.
const MOST_FLAGS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
struct Flag {
    span: Span,
    kernel: &'static str,
    /// Whether the kernel reads it, and the host sets it.
    is_polled: bool,
    is_fenced: bool,
    /// Whether the kernel's accesses are known before it can run.
    is_foreseen: bool,
}

#[derive(Default)]
pub struct Flags(VecDeque<Flag>);

impl Flags {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn forget(&mut self, bytes: Range<u64>) {
        self.0.retain(|flag| !bytes.contains(&flag.span.start()));
    }
}

impl Flag {
    /// Why the host may be ordered with the kernel and yet not be seen to be.
    fn blindness(&self) -> Option<&'static str> {
        if self.is_polled {
            self.is_fenced.then_some("a running kernel may take data from the host, so it counts as finished at once")
        } else {
            (!self.is_foreseen || census::has_started_any() || guard::has_met_bound())
                .then_some("the host may poll one unseen, so the kernel that sets it counts as finished at once")
        }
    }
}

impl State {
    /// A launch of the kernel is about to be made or captured. Each flag comes with whether the kernel polls it.
    pub fn add_flags(&mut self, kernel: &Kernel, flags: Vec<(Span, bool)>, is_foreseen: bool) {
        let is_fenced = kernel.flags().is_some_and(|flags| flags.is_fenced);
        for (span, is_polled) in flags {
            let is_flag = match self.order.block(span.start()).map(|block| block.memory) {
                None | Some(Memory::Device) => false,
                // Blocks that hand data to each other make whole arrays `volatile`.
                Some(Memory::Managed) => is_fenced || span.end() - span.start() <= size_of::<u64>() as u64,
                Some(Memory::Pinned | Memory::Registered) => true,
            };
            let flag = Flag { span, kernel: kernel.name, is_polled, is_fenced, is_foreseen };
            if is_flag && !self.flags.0.contains(&flag) {
                self.flags.0.push_front(flag);
                self.flags.0.truncate(MOST_FLAGS);
            }
        }
    }

    /// What the host knows once it has seen these bytes of the flag set. `None` if its kernel is not in flight.
    fn behind(&mut self, flag: &Flag, bytes: Span, takes_in_kernel: bool) -> Option<Point> {
        let mut known = None::<Point>;
        self.order.on_streams(bytes, |op, _| {
            if op.data.origin.what == flag.kernel {
                // The nodes of a graph may count as one operation.
                let is_whole = takes_in_kernel || op.data.captured.is_some();
                known.get_or_insert_default().join(&if is_whole { op.point().clone() } else { op.before() });
            }
        });
        known
    }

    fn all_threads_reach(&mut self, point: &Point) {
        self.order.all_threads_wait(point);
        self.retire();
    }

    /// Takes the kernels for finished whose flags cannot be followed.
    #[inline]
    pub(super) fn pass_unseen_flags(&mut self) {
        if !self.flags.is_empty() {
            self.pass_each_unseen_flag();
        }
    }

    #[cold]
    fn pass_each_unseen_flag(&mut self) {
        for index in 0..self.flags.0.len() {
            let flag = self.flags.0[index];
            if let Some(reason) = flag.blindness()
                && let Some(point) = self.behind(&flag, flag.span, true)
            {
                self.note(NAME, reason);
                self.all_threads_reach(&point);
            }
        }
    }

    /// Gives the accesses of the host that are not those to a flag.
    pub(super) fn poll_flags<'a>(&mut self, accesses: &'a [Access]) -> Cow<'a, [Access]> {
        if self.flags.is_empty() {
            return accesses.into();
        }
        let is_other = |access: &&Access| {
            let met: Vec<_> = self.flags.0.iter().filter_map(|it| Some((*it, it.span.overlap(access.span)?))).collect();
            let mut is_flag = false;
            for (flag, bytes) in met.into_iter().filter(|_| access.mode != Mode::Free) {
                let Some(point) = self.behind(&flag, Span::new(bytes.start, 1), flag.is_fenced) else { continue };
                is_flag |= flag.span.start() <= access.span.start() && access.span.end() <= flag.span.end();
                if !flag.is_polled {
                    self.all_threads_reach(&point);
                }
                // A loop that polls must not fault again and again.
                guard::spare(flag.span.start()..flag.span.end());
            }
            !is_flag
        };
        accesses.iter().filter(is_other).copied().collect()
    }
}
