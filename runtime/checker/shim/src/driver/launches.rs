//! Kernel launches.

use std::{cell::RefCell, collections::hash_map::Entry as Slot, sync::Arc};

use inflight_effects::{Arg, On};
use inflight_footprint::Launch;
use inflight_order::Access;
use inflight_protocol::log::ChainId;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Entry, INVALID_VALUE, SUCCESS, dependent::Attributes, provoke};
use crate::{
    kernels::{
        self, Kernel,
        arguments::{self, Given, Verdict},
        observer,
    },
    state::{self, Action, Observed, Origin, Queue, Series, State, batch},
    table::Word,
};

/// The keys of the list in a launch's `extra` argument.
const BUFFER_POINTER: Word = Word(1);
const BUFFER_SIZE: Word = Word(2);

/// Each thread remembers the last launch of this many pairs of a call chain and a kernel.
const MOST_REMEMBERED: usize = 1 << 13;

/// The arguments of a launch in one buffer.
type Packed = SmallVec<[u8; INLINE_BYTES]>;
const INLINE_BYTES: usize = 256;

/// `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Word,
    attributes: Word,
    attribute_count: u32,
}

impl Config {
    /// From the structure that the call is given, or else from the arguments that follow the function.
    fn of(entry: &Entry) -> Option<Self> {
        if let On::LaunchConfig(config) = entry.row().on {
            return entry.read(entry[config]);
        }
        let [_, gx, gy, gz, bx, by, bz, ..] = *entry.arguments else { return None };
        let [grid, block] = [[gx, gy, gz], [bx, by, bz]].map(|sizes| sizes.map(|size| size.0 as u32));
        let (shared_bytes, attributes, attribute_count) = Default::default();
        Some(Self { grid, block, shared_bytes, stream: entry.stream(), attributes, attribute_count })
    }
}

/// The first version of `CUDA_KERNEL_NODE_PARAMS`. In later ones a kernel's handle follows, for use if `function` is null.
#[derive(Clone, Copy)]
#[repr(C)]
struct KernelNode {
    function: Word,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    params: Word,
    extra: Word,
}

/// A launch as it was last made from one call chain, with what it touched if the kernel has PTX.
struct Remembered {
    /// The value of [`kernels::changes`].
    changes: u64,
    kernel: Arc<Kernel>,
    shape: [[u32; 3]; 2],
    params: Vec<u8>,
    accesses: Vec<Access>,
    /// Whether the same launch is sure to touch the same bytes. A guess depends on the allocations too.
    is_exact: bool,
    series: Option<Series>,
    /// Whether a guess from its arguments is all that there is to it.
    may_be_batched: bool,
}

#[inline(never)]
#[unsafe(link_section = ".text.often")]
pub fn launch(entry: &Entry, function: Word, params: Arg) -> Option<()> {
    thread_local!(static RECENT: RefCell<FxHashMap<(ChainId, Word), Remembered>> = RefCell::default());
    if provoke::is_on() {
        provoke::before_launch(function);
    }
    let config = Config::of(entry)?;
    let given = given(entry, entry[params], entry.arguments.get(params.0 + 1).copied().unwrap_or_default());
    let (origin, queue) = entry.on(config.stream)?;
    let (key, changes) = ((origin.chain, function), kernels::changes());
    let fresh = || first_launch(entry, function, origin.chain, &config, given).map(|it| Remembered::new(it, changes));
    let remembering = |recent: &RefCell<FxHashMap<_, Remembered>>| {
        let mut recent = recent.try_borrow_mut().ok()?;
        if recent.len() > MOST_REMEMBERED {
            recent.clear();
        }
        let last = match recent.entry(key) {
            Slot::Occupied(known) if known.get().changes == changes => known.into_mut(),
            slot => match fresh() {
                Some(new) => slot.insert_entry(new).into_mut(),
                None => return Some(None),
            },
        };
        let is_plain = Attributes::read(entry, config.attributes, config.attribute_count).order_nothing();
        if is_plain && (last.is_repeated(entry, &config, queue, given) || last.is_batched(entry, origin, queue, given))
        {
            return Some(None);
        }
        Some(launch_like(entry, last, config, (origin, queue), given))
    };
    // A thread may launch as it ends, or from a host function that the simulator runs within a launch.
    let remembered = RECENT.try_with(remembering).ok().flatten();
    remembered.unwrap_or_else(|| launch_like(entry, &mut fresh()?, config, (origin, queue), given))
}

/// The kernel, unless the arguments make no sense for it.
#[cold]
#[inline(never)]
fn first_launch(entry: &Entry, function: Word, chain: ChainId, config: &Config, given: Given) -> Option<Arc<Kernel>> {
    let kernel = kernels::launched(function, chain)?;
    match arguments::judge(&kernel, chain, [config.grid, config.block], given) {
        Verdict::Fit => return Some(kernel),
        Verdict::Senseless => {}
        Verdict::Unreadable => _ = entry.answer(INVALID_VALUE),
    }
    None
}

#[inline(never)]
fn launch_like(entry: &Entry, last: &mut Remembered, config: Config, on: (Origin, Queue), given: Given) -> Option<()> {
    if state::sharing::is_sharing() && last.kernel.may_poll() {
        state::with(|state| state.stop_sharing("a kernel may wait for a flag in memory"));
    }
    let is_observed = observer::is_attached();
    let mut packed = Packed::new();
    // A kernel that is held back reports too late for its pinned memory to be guarded, or for a crash.
    if !is_observed || crate::options()?.provoke && !last.kernel.follows_loaded_pointers() {
        pack(entry, &last.kernel, given, &mut packed)?;
        if last.kernel.has_ptx() {
            last.update([config.grid, config.block], &packed);
        }
    }
    if last.kernel.flags().is_some() {
        let is_foreseen = !is_observed || !crate::options()?.provoke || last.is_exact;
        add_flags(entry, &last.kernel, [config.grid, config.block], given, is_foreseen);
    }
    let Remembered { kernel, accesses, is_exact, series, may_be_batched, .. } = last;
    let (origin, queue) = (Origin { what: kernel.name, ..on.0 }, on.1);
    let early = || {
        let (mut packed, mut accesses) = (SmallVec::new(), Vec::new());
        if pack(entry, kernel, given, &mut packed).is_some() {
            let launch = Launch { grid: config.grid, block: config.block, params: &packed };
            kernel.for_each_early_access(&launch, |access| accesses.push(access));
        }
        accesses
    };
    let mut submit = || {
        if is_observed {
            let (tag, foreseen) = (observer::new_tag(), is_exact.then(|| accesses.clone()));
            let action = Action::Observe(Observed { tag, kernel: kernel.clone(), foreseen });
            return super::submit(origin, queue, action, || observer::tagged(tag, || entry.forward()));
        }
        let opaque = kernel.opaque();
        if opaque.is_none()
            && batch::admits(origin.chain, queue)
            && entry.succeeds()
            && batch::add(origin, queue, accesses).is_some()
        {
            return SUCCESS;
        }
        *may_be_batched = opaque.is_some() && kernel.flags().is_none() && !kernel.triggers_dependents();
        let add = |state: &mut State| {
            let mut guessed = SmallVec::<[Access; 8]>::new();
            opaque.inspect(|opaque| opaque.for_each_access(&state.order, &packed, |access| guessed.push(access)));
            let (op, joined) = state.launch(origin, queue, if opaque.is_some() { &guessed } else { accesses }).unzip();
            *series = joined.flatten().filter(|_| *is_exact && !provoke::is_on());
            op.iter().filter(|_| *may_be_batched).for_each(|op| state.open_batch(op, queue));
            op
        };
        super::submit_with(queue, add, || entry.forward())
    };
    let attributes = Attributes::read(entry, config.attributes, config.attribute_count);
    attributes.around((origin, queue), kernel, early, || submit() == SUCCESS)
}

/// Makes a call that gives a graph's node a kernel, after which `origin` names that kernel.
pub fn node(entry: &Entry, node: Word, origin: &mut Origin) -> Option<Action<'static>> {
    let tag = observer::new_tag();
    observer::tagged(tag, || entry.succeeds()).then_some(())?;
    let KernelNode { function, grid, block, params, extra, .. } = entry.read(node)?;
    let handle =
        if function == Word::NULL { entry.read(Word(node.0 + size_of::<KernelNode>() as u64))? } else { function };
    let kernel = kernels::launched(handle, origin.chain)?;
    origin.what = kernel.name;
    let given = given(entry, params, extra);
    if kernel.flags().is_some() {
        add_flags(entry, &kernel, [grid, block], given, !observer::is_attached() || !crate::options()?.provoke);
    }
    if observer::is_attached() {
        return Some(Action::Observe(Observed { tag, kernel, foreseen: None }));
    }
    let (mut packed, mut accesses) = (SmallVec::new(), Vec::new());
    pack(entry, &kernel, given, &mut packed)?;
    kernel.for_each_access(&Launch { grid, block, params: &packed }, |access| accesses.push(access));
    Some(Action::Touch(accesses.into()))
}

#[cold]
fn add_flags(
    entry: &Entry,
    kernel: &Kernel,
    [grid, block]: [[u32; 3]; 2],
    given: Given,
    is_foreseen: bool,
) -> Option<()> {
    let mut packed = SmallVec::new();
    pack(entry, kernel, given, &mut packed)?;
    let flags = kernel.flags_of(&Launch { grid, block, params: &packed });
    state::with(|state| state.add_flags(kernel, flags, is_foreseen))
}

impl Remembered {
    fn new(kernel: Arc<Kernel>, changes: u64) -> Self {
        let (shape, params, accesses, is_exact, series, may_be_batched) = Default::default();
        Self { changes, kernel, shape, params, accesses, is_exact, series, may_be_batched }
    }

    /// Whether the launch is this one again, in the same series.
    #[inline]
    fn is_repeated(&self, entry: &Entry, config: &Config, queue: Queue, given: Given) -> bool {
        let is_same = |start: Word, own: &[u8]| {
            // SAFETY: the driver is about to read these bytes too.
            unsafe { bytes(start, own.len()) }.is_some_and(|new| match (new.as_chunks::<4>(), own.as_chunks()) {
                // A call of `memcmp` would cost more than most arguments do.
                ((new, []), (own, _)) => new.iter().zip(own).all(|(new, own)| new == own),
                _ => new == own,
            })
        };
        let has_same_arguments = || match given {
            Given::List(list) => self.kernel.params().iter().enumerate().all(|(index, place)| {
                entry.read_at(list, index).is_some_and(|start| is_same(start, &self.params[place.clone()]))
            }),
            Given::Packed(start, len) => len >= self.params.len() && is_same(start, &self.params),
        };
        self.series.is_some_and(|series| series.goes_on(queue))
            && self.shape == [config.grid, config.block]
            && has_same_arguments()
    }

    /// Makes the launch if a [`batch`] may take it, and says whether one has.
    #[inline]
    fn is_batched(&self, entry: &Entry, origin: Origin, queue: Queue, given: Given) -> bool {
        let (kernel, origin) = (&self.kernel, Origin { what: self.kernel.name, ..origin });
        self.may_be_batched
            && batch::admits(origin.chain, queue)
            && entry.succeeds()
            && batch::add_launch(origin, queue, kernel, |packed| fill(entry, kernel, given, packed)).is_some()
    }

    fn update(&mut self, shape @ [grid, block]: [[u32; 3]; 2], params: &[u8]) {
        if !self.is_exact || self.shape != shape || self.params != params {
            self.accesses.clear();
            self.kernel.for_each_access(&Launch { grid, block, params }, |access| self.accesses.push(access));
            self.is_exact = self.accesses.iter().all(|access| access.guess.is_none());
            (self.shape, self.series) = (shape, None);
            params.clone_into(&mut self.params);
        }
    }
}

/// The arguments come as a pointer to each, or packed already.
#[inline]
fn given(entry: &Entry, params: Word, extra: Word) -> Given {
    let keys = || (0..).map_while(|index| entry.read_at::<Word>(extra, 2 * index).filter(|&key| key != Word::NULL));
    let value = |key| entry.read_at::<Word>(extra, 2 * keys().position(|other| other == key)? + 1);
    let packed = || Some(Given::Packed(value(BUFFER_POINTER)?, entry.read(value(BUFFER_SIZE)?)?));
    (params == Word::NULL).then(packed).flatten().unwrap_or(Given::List(params))
}

/// # Safety
/// `start` is null, or points to so many bytes.
#[inline]
unsafe fn bytes<'a>(start: Word, len: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (start != Word::NULL).then(|| unsafe { std::slice::from_raw_parts(start.0 as *const u8, len) })
}

fn pack(entry: &Entry, kernel: &Kernel, given: Given, packed: &mut Packed) -> Option<()> {
    let size = kernel.packed_size();
    *packed =
        if size <= INLINE_BYTES { Packed::from_buf_and_len([0; INLINE_BYTES], size) } else { vec![0; size].into() };
    fill(entry, kernel, given, packed)
}

#[inline(always)]
fn fill(entry: &Entry, kernel: &Kernel, given: Given, packed: &mut [u8]) -> Option<()> {
    // SAFETY: the driver reads these bytes too, in this call.
    let bytes = |start, len| unsafe { bytes(start, len) };
    match given {
        Given::List(list) => {
            for (index, place) in kernel.params().iter().enumerate() {
                packed[place.clone()].copy_from_slice(bytes(entry.read_at(list, index)?, place.len())?);
            }
        }
        Given::Packed(start, len) => {
            let len = len.min(packed.len());
            packed[..len].copy_from_slice(bytes(start, len)?);
        }
    }
    Some(())
}
