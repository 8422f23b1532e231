//! Whether two accesses to one buffer surely share bytes.

use std::ops::Range;

use super::Effects;
use crate::{
    api::{Memory, Work},
    logic::{Cond, Poly, Sample},
    order::{AccessLength, QueuedKernel, SymbolicAccess},
};

const TRIALS: u64 = 384;
/// Kernels are asked in the first trials, which are small.
const SMALL_TRIALS: u64 = 24;
/// How many trials must make sense, and how many are enough. Two ranges that have nothing to do with each other overlap
/// in two trials of three.
const MIN_SENSIBLE: usize = 6;
const ENOUGH_SENSIBLE: usize = 64;
/// In how many trials kernels are asked, and how often in each.
const KERNEL_TRIALS: usize = 3;
const MAX_QUESTIONS: usize = 96;
/// More than any number of the trials in which kernels are asked.
const LARGE: i64 = 256;
/// The size of a buffer whose size is not known.
const UNBOUNDED: i64 = 1 << 40;

/// An access in one trial.
struct Placed<'a> {
    access: &'a SymbolicAccess,
    work: Work,
    /// The bytes that it was given.
    range: Range<i64>,
    launch: Option<inflight_kernels::Launch>,
}

impl Effects<'_, '_> {
    /// `None` if that depends on the sizes, or on numbers that the lint has lost.
    pub(super) fn overlap(&self, a: (&SymbolicAccess, Work), b: (&SymbolicAccess, Work), paths: Cond) -> Option<bool> {
        let is_exact_whole =
            |(access, work): (&SymbolicAccess, Work)| access.extent == AccessLength::Whole && !is_loose(work);
        if is_exact_whole(a) || is_exact_whole(b) {
            return Some(true);
        }
        let is_guess = |access: &SymbolicAccess| {
            self.machine.symbols.has_guess(&access.start)
                || matches!(&access.extent, AccessLength::Bytes(bytes) if self.machine.symbols.has_guess(bytes))
        };
        let is_anchored =
            a.0.start == b.0.start || a.0.extent == AccessLength::Whole || b.0.extent == AccessLength::Whole;
        // Parts of a host slice are often cast to another element on their way to MPI, which blurs their lengths.
        let are_host_messages =
            (a.1, b.1) == (Work::Mpi, Work::Mpi) && self.machine.devices.memory(a.0.buffer) == Memory::Host;
        let is_symbolic = a.0.start.as_constant().is_none() || b.0.start.as_constant().is_none();
        if !is_anchored && (is_guess(a.0) || is_guess(b.0) || are_host_messages && is_symbolic) {
            return None;
        }
        let (size, element) = (
            self.machine.devices.size(a.0.buffer),
            self.machine.devices.buffers.get(&a.0.buffer).and_then(|it| it.element),
        );
        let (mut sensible, mut apart) = (0, 0);
        for number in 0..TRIALS {
            let largest = if number < SMALL_TRIALS { 64 } else { 4096 };
            let sample = &mut Sample::new(&self.machine.symbols, paths, number, largest, element);
            let size = size
                .as_ref()
                .filter(|size| !self.machine.symbols.has_guess(size))
                .map_or(Some(UNBOUNDED), |size| sample.value(size));
            let Some((a, b)) = size.and_then(|size| place(a, size, sample).zip(place(b, size, sample))) else {
                continue;
            };
            let shared = a.range.start.max(b.range.start)..a.range.end.min(b.range.end);
            sensible += 1;
            apart += usize::from(shared.is_empty());
            if apart == 0 && sensible <= KERNEL_TRIALS && !both_reach(&a, &b, shared) {
                return (a.is_exact() && b.is_exact()).then_some(false);
            } else if apart == MIN_SENSIBLE || apart > 0 && apart < sensible || sensible == ENOUGH_SENSIBLE {
                break;
            }
        }
        match apart {
            0 => (sensible >= MIN_SENSIBLE || sensible == 0 && a.0.start == b.0.start).then_some(true),
            _ => (apart == sensible).then_some(false),
        }
    }
}

/// Whether such work may use less of a buffer than it is given.
fn is_loose(work: Work) -> bool {
    matches!(work, Work::Kernel | Work::Library | Work::Graph)
}

fn place<'a>((access, work): (&'a SymbolicAccess, Work), size: i64, sample: &mut Sample) -> Option<Placed<'a>> {
    let start = sample.value(&access.start)?;
    let end = match &access.extent {
        AccessLength::Bytes(bytes) => start.checked_add(sample.value(bytes)?)?,
        AccessLength::Open if !is_loose(work) => start.checked_add(1)?,
        AccessLength::Whole | AccessLength::Open => size,
    };
    let launch = access.kernel.as_ref().map(|kernel| sampled(&kernel.launch, sample));
    (0 <= start && start < end && end <= size).then_some(Placed { access, work, range: start..end, launch })
}

fn sampled(launch: &QueuedKernel, sample: &mut Sample) -> inflight_kernels::Launch {
    let [grid, block] = [&launch.grid, &launch.block].map(|sizes| {
        let [x, y, z] = sizes.as_ref()?.each_ref().map(|size: &Poly| u32::try_from(sample.value(size)?).ok());
        Some([x?, y?, z?])
    });
    let arguments = launch.arguments.iter().map(|argument| sample.value(argument.as_ref()?)).collect();
    inflight_kernels::Launch { grid, block, arguments }
}

impl Placed<'_> {
    /// What the kernel's source says about these bytes.
    fn touches(&self, bytes: &Range<i64>, writes_only: bool) -> Option<bool> {
        self.touches_in(self.launch.as_ref()?, bytes, writes_only)
    }

    fn touches_in(&self, launch: &inflight_kernels::Launch, bytes: &Range<i64>, writes_only: bool) -> Option<bool> {
        let kernel = self.access.kernel.as_ref()?;
        let (module, name) = (kernel.launch.module.as_ref()?, kernel.launch.name.as_ref()?);
        let bytes = bytes.start - self.range.start..bytes.end - self.range.start;
        module.touches(name, kernel.parameter?, writes_only, launch, bytes)
    }

    /// Whether a kernel with numbers that are not known leaves the start of these bytes alone when those are large.
    fn may_start_later(&self, bytes: &Range<i64>) -> bool {
        self.launch.as_ref().filter(|_| self.touches(&self.range, false).is_none()).is_some_and(|launch| {
            let arguments = launch.arguments.iter().map(|argument| argument.or(Some(LARGE))).collect();
            let launch = inflight_kernels::Launch { arguments, ..launch.clone() };
            self.touches_in(&launch, &(bytes.start..bytes.end.min(bytes.start + LARGE)), false) == Some(false)
        })
    }

    /// Whether it is known which bytes of its range it touches.
    fn is_exact(&self) -> bool {
        !is_loose(self.work) || self.is_readable()
    }

    fn is_readable(&self) -> bool {
        self.touches(&self.range, false) == Some(true)
    }

    /// Without a kernel's source: work starts where its buffer does, and uses all of a view that was cut for it.
    fn likely_touches(&self, bytes: &Range<i64>) -> bool {
        let numbers = self.access.kernel.as_ref().map_or(0, |kernel| kernel.launch.numbers);
        match self.access.extent {
            _ if !is_loose(self.work) || *bytes == self.range => true,
            AccessLength::Bytes(_) if !self.access.is_open_ended => true,
            // With more numbers than a length and a factor, one of them may be an offset.
            AccessLength::Whole => {
                numbers <= 2
                    && (self.access.kernel.is_some() || self.work == Work::Graph || bytes.start == self.range.start)
            }
            _ => bytes.start == self.range.start,
        }
    }
}

fn both_reach(a: &Placed, b: &Placed, shared: Range<i64>) -> bool {
    // Where one side covers all that the other was given, any byte that the other touches will do.
    let is_covered = |own: &Placed, other: &Placed| own.range == shared && !is_loose(other.work);
    if is_covered(a, b) || is_covered(b, a) {
        return true;
    }
    let (asked, unasked): (Vec<_>, Vec<_>) = [(a, b), (b, a)].into_iter().partition(|(own, _)| own.is_readable());
    if !unasked.iter().all(|(own, _)| own.likely_touches(&shared) && !own.may_start_later(&shared)) {
        return false;
    }
    let reached =
        |bytes: &Range<i64>| asked.iter().all(|(own, other)| own.touches(bytes, !other.access.writes) != Some(false));
    if asked.len() < 2 {
        return reached(&shared);
    }
    let mut open = vec![shared];
    for _ in 0..MAX_QUESTIONS {
        let Some(bytes) = open.pop() else { break };
        if reached(&bytes) {
            let middle = bytes.start.midpoint(bytes.end);
            if middle == bytes.start {
                return true;
            }
            open.extend([middle..bytes.end, bytes.start..middle]);
        }
    }
    false
}
