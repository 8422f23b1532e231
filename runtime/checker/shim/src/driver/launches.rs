//! Kernel launches.

use std::{cell::RefCell, collections::hash_map::Entry as Slot, ptr, sync::Arc};

use inflight_effects::{Arg, On};
use inflight_footprint::Launch;
use inflight_order::Access;
use inflight_protocol::log::ChainId;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Entry, INVALID_VALUE, SUCCESS, dependent::Attributes, provoke};
use crate::{
    kernels::{
        self, Kernel, Opaque,
        arguments::{self, Given, Verdict},
        observer,
    },
    prefetch,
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

thread_local!(static RECENT: RefCell<Recent> = RefCell::default());

#[derive(Default)]
struct Recent {
    /// The value of [`kernels::changes`] that the launches are good for.
    changes: u64,
    launches: FxHashMap<(ChainId, Word), Remembered>,
    /// By chain, a launch of it that is [only a guess](Remembered::guessed). Chains come again in the order of their
    /// numbers, so this is far more often cached than the rest.
    guessed: Vec<Option<(Word, Arc<Opaque>)>>,
}

/// One call of a function that launches.
struct Launching<'a> {
    entry: &'a Entry<'a>,
    function: Word,
    config: Config,
    attributes: Attributes,
    given: Given,
    origin: Origin,
    queue: Queue,
}

/// A launch as it was last made from one call chain, with what it touched if the kernel has PTX.
struct Remembered {
    kernel: Arc<Kernel>,
    shape: [[u32; 3]; 2],
    params: Vec<u8>,
    accesses: Vec<Access>,
    /// Whether the same launch is sure to touch the same bytes. A guess depends on the allocations too.
    is_exact: bool,
    series: Option<Series>,
    /// The kernel, if a guess from the arguments is all that there is to a launch.
    guessed: Option<Arc<Opaque>>,
}

#[inline(never)]
#[unsafe(link_section = ".text.often")]
pub fn launch(entry: &Entry, function: Word, params: Arg) -> Option<()> {
    if provoke::is_on() {
        provoke::before_launch(function);
    }
    let config = Config::of(entry)?;
    let (origin, queue) = entry.on(config.stream)?;
    let given = given(entry, entry[params], entry.arguments.get(params.0 + 1).copied().unwrap_or_default());
    let attributes = Attributes::read(entry, config.attributes, config.attribute_count);
    let launch = Launching { entry, function, config, attributes, given, origin, queue };
    let in_short = |recent: &RefCell<Recent>| {
        let recent = recent.try_borrow().ok().filter(|recent| recent.changes == kernels::changes())?;
        let slot =
            recent.guessed.get(origin.chain as usize).inspect(|&slot| prefetch(ptr::from_ref(slot).wrapping_add(4)));
        match slot {
            Some(Some((last, kernel))) if *last == function => launch.in_batch(kernel),
            _ => recent.launches.get(&(origin.chain, function))?.launch_again(&launch),
        }
    };
    if launch.attributes.order_nothing() && RECENT.try_with(in_short) == Ok(Some(())) {
        return Some(());
    }
    launch.in_full()
}

impl Launching<'_> {
    /// Makes the launch if a [`batch`] may take it. `None` unless one has.
    #[inline(always)]
    fn in_batch(&self, kernel: &Arc<Opaque>) -> Option<()> {
        let Self { entry, given, origin: Origin { chain, .. }, queue, .. } = *self;
        // The kernel and the count of its references arrive while the driver works.
        [-16, 48, 112].into_iter().for_each(|offset| prefetch(Arc::as_ptr(kernel).wrapping_byte_offset(offset)));
        (batch::admits(chain, queue) && entry.succeeds()).then_some(())?;
        // SAFETY: the launch has succeeded.
        unsafe { batch::add_launch(chain, queue, kernel, given) }
    }

    #[inline(never)]
    fn in_full(&self) -> Option<()> {
        let remembering = |recent: &RefCell<Recent>| {
            let Recent { changes, launches, guessed } = &mut *recent.try_borrow_mut().ok()?;
            let now = kernels::changes();
            if std::mem::replace(changes, now) != now || launches.len() > MOST_REMEMBERED {
                launches.clear();
                guessed.clear();
            }
            let last = match launches.entry((self.origin.chain, self.function)) {
                Slot::Occupied(known) => known.into_mut(),
                Slot::Vacant(slot) => match self.first() {
                    Some(new) => slot.insert(new),
                    None => return Some(None),
                },
            };
            let (launched, index) = (launch_like(self, last), self.origin.chain as usize);
            if let Some(kernel) = &last.guessed {
                guessed.resize(guessed.len().max(index + 1), None);
                guessed[index] = Some((self.function, kernel.clone()));
            }
            Some(launched)
        };
        // A thread may launch as it ends, or from a host function that the simulator runs within a launch.
        let remembered = RECENT.try_with(remembering).ok().flatten();
        remembered.unwrap_or_else(|| launch_like(self, &mut self.first()?))
    }

    /// `None` if the arguments make no sense for the kernel.
    #[cold]
    #[inline(never)]
    fn first(&self) -> Option<Remembered> {
        let kernel = kernels::launched(self.function, self.origin.chain)?;
        match arguments::judge(&kernel, self.origin.chain, [self.config.grid, self.config.block], self.given) {
            Verdict::Fit => return Some(Remembered::new(kernel)),
            Verdict::Senseless => {}
            Verdict::Unreadable => _ = self.entry.answer(INVALID_VALUE),
        }
        None
    }
}

#[inline(never)]
fn launch_like(launch: &Launching, last: &mut Remembered) -> Option<()> {
    let Launching { entry, config, given, queue, .. } = *launch;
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
    let Remembered { kernel, accesses, is_exact, series, guessed, .. } = last;
    let origin = Origin { what: kernel.name, ..launch.origin };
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
        *guessed = opaque.filter(|_| kernel.flags().is_none() && !kernel.triggers_dependents()).cloned();
        let add = |state: &mut State| {
            let (mut guesses, reach_of) = (SmallVec::<[Access; 8]>::new(), |address| state.reach_of(address));
            opaque.inspect(|opaque| opaque.for_each_access(reach_of, &packed, |access| guesses.push(access)));
            let (op, joined) = state.launch(origin, queue, if opaque.is_some() { &guesses } else { accesses }).unzip();
            *series = joined.flatten().filter(|_| *is_exact && !provoke::is_on());
            op.iter().filter(|_| guessed.is_some()).for_each(|op| state.open_batch(op, queue));
            op
        };
        super::submit_with(queue, add, || entry.forward())
    };
    launch.attributes.around((origin, queue), kernel, early, || submit() == SUCCESS)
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
    fn new(kernel: Arc<Kernel>) -> Self {
        let (shape, params, accesses, is_exact, series, guessed) = Default::default();
        Self { kernel, shape, params, accesses, is_exact, series, guessed }
    }

    /// `None` unless a batch has taken the launch, or it is left out of its series.
    #[inline(never)]
    #[unsafe(link_section = ".text.often")]
    fn launch_again(&self, launch: &Launching) -> Option<()> {
        match &self.guessed {
            Some(kernel) => launch.in_batch(kernel),
            None => self.is_repeated(launch).then_some(()),
        }
    }

    /// Whether the launch is this one again, in the same series.
    #[inline]
    fn is_repeated(&self, &Launching { entry, ref config, given, queue, .. }: &Launching) -> bool {
        let is_same = |start: Word, own: &[u8]| {
            // SAFETY: the driver is about to read these bytes too.
            unsafe { start.bytes(own.len()) }.is_some_and(|new| match (new.as_chunks::<4>(), own.as_chunks()) {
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
    (params == Word::NULL).then(|| given_packed(entry, extra)).flatten().unwrap_or(Given::List(params))
}

#[inline(never)]
fn given_packed(entry: &Entry, extra: Word) -> Option<Given> {
    let keys = || (0..).map_while(|index| entry.read_at::<Word>(extra, 2 * index).filter(|&key| key != Word::NULL));
    let value = |key| entry.read_at::<Word>(extra, 2 * keys().position(|other| other == key)? + 1);
    Some(Given::Packed(value(BUFFER_POINTER)?, entry.read(value(BUFFER_SIZE)?)?))
}

fn pack(entry: &Entry, kernel: &Kernel, given: Given, packed: &mut Packed) -> Option<()> {
    let size = kernel.packed_size();
    *packed =
        if size <= INLINE_BYTES { Packed::from_buf_and_len([0; INLINE_BYTES], size) } else { vec![0; size].into() };
    // SAFETY: the driver reads these bytes too, in this call.
    let bytes = |start: Word, len| unsafe { start.bytes(len) };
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
