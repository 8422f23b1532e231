//! The accesses of a launch before it runs: worked out from the PTX, or else guessed from the arguments.

use std::{
    ffi::CString,
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

use inflight_footprint::{Analysis, Extent, Launch};
use inflight_order::{Access, Mode, Span};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Kernel, Module, dependent, observer, opaque::Opaque};
use crate::{
    lock, log,
    state::{self, Reach},
    table::{Symbol, Word, symbol},
};

/// The values that can be addresses of CUDA memory.
pub(super) const POINTERS: Range<u64> = 1 << 16..1 << 57;

/// CUDA's limit for all arguments together.
const MAX_PARAM_BYTES: usize = 1 << 15;

pub struct Footprint {
    /// Where each argument lies in the packed arguments.
    params: SmallVec<[Range<usize>; 4]>,
    has_ptx: bool,
    opaque: OnceLock<Arc<Opaque>>,
    /// The analysis up to where the kernel waits for one that it depends on.
    early: OnceLock<Option<Box<Mutex<Analysis>>>>,
    follows_loaded_pointers: bool,
    /// The module's variables that launches have touched, where the driver knows them.
    variables: Mutex<FxHashMap<Arc<str>, Option<Span>>>,
}

impl Kernel {
    fn analysis(&self) -> Option<&Mutex<Analysis>> {
        let analyze = || self.ptx().and_then(|(module, kernel)| Analysis::of(module, &kernel.name)).map(Mutex::new);
        self.parsed()?.analysis.get_or_init(analyze).as_ref()
    }

    fn footprint(&self) -> &Footprint {
        self.footprint.get_or_init(|| {
            let params = self.ptx().map(|(_, kernel)| {
                let place =
                    |param: &inflight_ptx::Param| param.offset as usize..(param.offset + param.variable.size) as usize;
                kernel.params.iter().map(place).collect()
            });
            let follows_loaded_pointers = self.analysis().is_some_and(|it| lock(it).follows_loaded_pointers());
            if follows_loaded_pointers && !observer::is_attached() {
                log::unmodelled(self.name, "what this kernel reaches through pointers in memory is not checked");
            }
            let params = params.unwrap_or_else(|| self.ask_for_params().into());
            Footprint {
                params,
                has_ptx: self.analysis().is_some(),
                opaque: OnceLock::new(),
                early: OnceLock::new(),
                follows_loaded_pointers,
                variables: Mutex::default(),
            }
        })
    }

    fn ask_for_params(&self) -> Vec<Range<usize>> {
        let list = |question: &Symbol| -> Vec<_> {
            let place = |index: i32| {
                let (mut offset, mut size) = (0usize, 0usize);
                // SAFETY: the program is launching this handle, and the function stores two sizes.
                let status = unsafe {
                    question.call(&[self.handle, index.into(), Word::out(&mut offset), Word::out(&mut size)])
                };
                (status == 0 && offset + size <= MAX_PARAM_BYTES).then_some(offset..offset + size)
            };
            question.address().map(|_| (0..).map_while(place).collect()).unwrap_or_default()
        };
        if symbol!("cuFuncGetParamInfo").address().is_none() {
            log::unmodelled(
                self.name,
                "this kernel has no PTX, and a driver before CUDA 12.4 does not describe its arguments",
            );
        }
        Some(list(symbol!("cuFuncGetParamInfo")))
            .filter(|params| !params.is_empty())
            .unwrap_or_else(|| list(symbol!("cuKernelGetParamInfo")))
    }

    pub fn params(&self) -> &[Range<usize>] {
        &self.footprint().params
    }

    pub fn packed_size(&self) -> usize {
        self.params().last().map_or(0, |last| last.end)
    }

    pub fn has_ptx(&self) -> bool {
        self.footprint().has_ptx
    }

    pub fn follows_loaded_pointers(&self) -> bool {
        self.footprint().follows_loaded_pointers
    }

    /// `None` for a kernel with PTX.
    pub fn opaque(&self) -> Option<&Arc<Opaque>> {
        let Footprint { opaque, .. } = self.footprint();
        (!self.has_ptx()).then(|| opaque.get_or_init(|| Opaque::of(self).into()))
    }

    pub fn for_each_access(&self, launch: &Launch, each: impl FnMut(Access)) {
        if let Some(opaque) = self.opaque() {
            state::with(|state| opaque.for_each_access(|address| state.reach_of(address), launch.params, each));
        } else if let Some(analysis) = self.analysis() {
            self.analyze(analysis, launch, each);
        }
    }

    /// What a dependent launch touches before it waits. Without PTX it is taken to wait at once.
    pub fn for_each_early_access(&self, launch: &Launch, each: impl FnMut(Access)) {
        let early = self.footprint().early.get_or_init(|| {
            let (module, kernel) = self.ptx()?;
            Analysis::of(&dependent::before_the_wait(module, kernel), &kernel.name).map(|it| Mutex::new(it).into())
        });
        if let Some(analysis) = early {
            self.analyze(analysis, launch, each);
        }
    }

    pub(super) fn analyze(&self, analysis: &Mutex<Analysis>, launch: &Launch, mut each: impl FnMut(Access)) {
        // The driver is asked for these once the analysis is unlocked.
        let mut variables = Vec::new();
        lock(analysis).for_each_access(launch, |inflight_footprint::Touched { mode, extent, guess }| {
            let mode = mode_of(mode);
            let span = match extent {
                Extent::Bytes(span) => Some(span),
                Extent::Allocation(address) => reach_of(self.name, address),
                Extent::Variable(name) => return variables.push((name, mode, guess)),
            };
            span.into_iter().for_each(|span| each(Access { span, mode, guess }));
        });
        for (name, mode, guess) in variables {
            self.variable(name).into_iter().for_each(|span| each(Access { span, mode, guess }));
        }
    }

    fn variable(&self, name: Arc<str>) -> Option<Span> {
        let variables = &self.footprint().variables;
        let known = lock(variables).get(&name).copied();
        let span = known.unwrap_or_else(|| self.module.as_ref()?.variable(&name));
        lock(variables).insert(name, span);
        span
    }
}

pub fn mode_of(mode: inflight_footprint::Direction) -> Mode {
    match mode {
        inflight_footprint::Direction::Read => Mode::Read,
        inflight_footprint::Direction::Write => Mode::Write,
        inflight_footprint::Direction::Atomic => Mode::Atomic,
    }
}

fn reach_of(kernel: &'static str, address: u64) -> Option<Span> {
    const POOLED: &str =
        "its ranges depend on data, and in a caching allocator's memory only their first byte is checked";
    let reach = |state: &mut state::State| {
        let Reach { span, is_pool, .. } = state.reach_of(address)?;
        if is_pool && !observer::is_attached() {
            state.note(kernel, POOLED);
        }
        Some(span)
    };
    POINTERS.contains(&address).then(|| state::with(reach))??
}

impl Module {
    fn variable(&self, name: &str) -> Option<Span> {
        let question = if self.is_library { symbol!("cuLibraryGetGlobal") } else { symbol!("cuModuleGetGlobal_v2") };
        let (name, mut address, mut size) = (CString::new(name).ok()?, 0u64, 0u64);
        let arguments = [Word::out(&mut address), Word::out(&mut size), self.handle, Word(name.as_ptr() as u64)];
        // SAFETY: the module is loaded, as its kernel is being launched, and the function stores an address and a size.
        (unsafe { question.call(&arguments) } == 0).then(|| Span::new(address, size))
    }
}
