//! Kernel launches.

use std::{cell::Cell, sync::Arc};

use inflight_footprint::Launch;
use inflight_order::Access;
use inflight_protocol::log::ChainId;
use smallvec::SmallVec;

use super::{Entry, hooks, provoke};
use crate::{
    kernels::{self, Kernel, observer},
    state::{Action, Observed, Origin},
    table::Word,
};

/// The keys of the list in a launch's `extra` argument.
const BUFFER_POINTER: Word = Word(1);
const BUFFER_SIZE: Word = Word(2);

/// Each thread remembers the last launch of this many call chains.
const RECENT_CHAINS: usize = 64;

hooks! { |entry|
    "cuLaunchKernel" + "_ptsz" (function, gx, gy, gz, bx, by, bz, _shared, stream, params, extra) =>
        launch(entry, function, Config::new([gx, gy, gz], [bx, by, bz], stream), params, extra);
    "cuLaunchCooperativeKernel" + "_ptsz" (function, gx, gy, gz, bx, by, bz, _shared, stream, params) =>
        launch(entry, function, Config::new([gx, gy, gz], [bx, by, bz], stream), params, Word::NULL);
    "cuLaunchKernelEx" + "_ptsz" (config, function, params, extra) =>
        entry.read(config).and_then(|config| launch(entry, function, config, params, extra));
}

/// The start of `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Word,
}

impl Config {
    fn new(grid: [Word; 3], block: [Word; 3], stream: Word) -> Self {
        let narrow = |size: Word| size.0 as u32;
        Self { grid: grid.map(narrow), block: block.map(narrow), shared_bytes: 0, stream }
    }
}

/// A launch as it was last made from one call chain, with what it touched.
struct Remembered {
    /// The chain, the handle, and the value of [`kernels::changes`].
    key: (ChainId, Word, u64),
    kernel: Arc<Kernel>,
    shape: [[u32; 3]; 2],
    params: Vec<u8>,
    accesses: Vec<Access>,
    /// Whether the same launch is sure to touch the same bytes. A guess depends on the allocations too.
    is_exact: bool,
}

fn launch(entry: &Entry, function: Word, config: Config, params: Word, extra: Word) -> Option<i32> {
    thread_local!(static RECENT: [Cell<Option<Box<Remembered>>>; RECENT_CHAINS] = const { [const { Cell::new(None) }; RECENT_CHAINS] });
    if provoke::is_on() {
        provoke::before_launch(function);
    }
    let (origin, queue) = entry.on(config.stream)?;
    let (key, slot) = ((origin.chain, function, kernels::changes()), origin.chain as usize % RECENT_CHAINS);
    let mut last = match RECENT.try_with(|recent| recent[slot].take()) {
        Ok(Some(last)) if last.key == key => last,
        _ => {
            let (kernel, (shape, params, accesses, is_exact)) =
                (kernels::launched(function, origin.chain)?, Default::default());
            Box::new(Remembered { key, kernel, shape, params, accesses, is_exact })
        }
    };
    let is_observed = observer::is_attached();
    // A kernel that is held back reports too late for its pinned memory to be guarded, or for a crash.
    if !is_observed || crate::options()?.provoke && !last.kernel.follows_loaded_pointers() {
        let mut packed = SmallVec::new();
        pack(entry, &last.kernel, params, extra, &mut packed)?;
        last.update([config.grid, config.block], &packed);
    }
    let origin = Origin { what: last.kernel.name, ..origin };
    let status = if is_observed {
        let (tag, foreseen) = (observer::new_tag(), last.is_exact.then(|| last.accesses.clone()));
        let action = Action::Observe(Observed { tag, kernel: last.kernel.clone(), foreseen });
        super::submit(origin, queue, action, || observer::tagged(tag, || entry.forward()))
    } else {
        super::submit(origin, queue, Action::Touch(last.accesses[..].into()), || entry.forward())
    };
    _ = RECENT.try_with(|recent| recent[slot].set(Some(last)));
    Some(status)
}

impl Remembered {
    fn update(&mut self, shape @ [grid, block]: [[u32; 3]; 2], params: &[u8]) {
        if !self.is_exact || self.shape != shape || self.params != params {
            self.accesses.clear();
            self.kernel.for_each_access(&Launch { grid, block, params }, |access| self.accesses.push(access));
            self.is_exact = self.kernel.has_ptx() && self.accesses.iter().all(|access| access.guess.is_none());
            self.shape = shape;
            params.clone_into(&mut self.params);
        }
    }
}

/// The arguments in one buffer. They come as a pointer to each, or packed already.
fn pack(entry: &Entry, kernel: &Kernel, params: Word, extra: Word, packed: &mut SmallVec<[u8; 256]>) -> Option<()> {
    let size = kernel.params().last().map_or(0, |last| last.end);
    packed.resize(size, 0);
    let bytes = |start: Word, len| {
        // SAFETY: the driver is about to read these bytes too.
        (start != Word::NULL).then(|| unsafe { std::slice::from_raw_parts(start.0 as *const u8, len) })
    };
    if params != Word::NULL {
        for (index, place) in kernel.params().iter().enumerate() {
            packed[place.clone()].copy_from_slice(bytes(entry.read_at(params, index)?, place.len())?);
        }
    } else if size > 0 {
        let pairs =
            || (0..).map_while(|index| entry.read_at::<Word>(extra, 2 * index).filter(|&key| key != Word::NULL));
        let value = |key| entry.read_at::<Word>(extra, 2 * pairs().position(|other| other == key)? + 1);
        let len = entry.read::<usize>(value(BUFFER_SIZE)?)?.min(size);
        packed[..len].copy_from_slice(bytes(value(BUFFER_POINTER)?, len)?);
    }
    Some(())
}
