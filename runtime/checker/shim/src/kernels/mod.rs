//! What is known of the program's kernels: their code, their source, and what a launch of one touches.

pub mod arguments;
mod cubin;
mod dependent;
mod faults;
mod flags;
mod footprint;
mod image;
mod nvrtc;
pub mod observer;
mod opaque;
mod words;

use std::{
    collections::BTreeSet,
    ffi::{CStr, CString, c_char},
    sync::{
        Arc, LazyLock, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use inflight_protocol::log::{ChainId, Record};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::{image::Code, opaque::Opaque};
use crate::{
    lock, log,
    table::{Symbol, Word, symbol},
};

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

#[unsafe(link_section = ".data.often")]
static CHANGES: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Registry {
    /// By the handles of modules and of libraries.
    modules: FxHashMap<Word, Arc<Module>>,
    /// By the handles of functions and of kernels.
    kernels: FxHashMap<Word, Arc<Kernel>>,
    /// The chains that have launched each kernel, by the address of its name.
    launches: FxHashSet<(ChainId, usize)>,
    names: BTreeSet<&'static str>,
}

struct Module {
    handle: Word,
    is_library: bool,
    code: Arc<Code>,
}

pub struct Kernel {
    /// Demangled, without its parameters.
    pub name: &'static str,
    symbol: CString,
    handle: Word,
    module: Option<Arc<Module>>,
    ptx: OnceLock<Option<image::Parsed>>,
    footprint: OnceLock<footprint::Footprint>,
    triggers_dependents: OnceLock<bool>,
    may_poll: OnceLock<bool>,
    flags: OnceLock<Option<Box<flags::Flags>>>,
}

impl Kernel {
    /// The text that NVRTC compiled it from.
    pub fn source(&self) -> Option<String> {
        self.module.as_ref()?.code.source().map(Into::into)
    }

    fn parsed(&self) -> Option<&image::Parsed> {
        self.ptx.get_or_init(|| self.module.as_ref()?.code.kernel(&self.symbol.to_string_lossy())).as_ref()
    }

    fn ptx(&self) -> Option<(&inflight_ptx::Module, &inflight_ptx::Function)> {
        let module = &self.parsed()?.module;
        Some((module, module.kernel(&self.symbol.to_string_lossy())?))
    }

    /// Whether it, or a function beside it, reads global memory in a way that sees another kernel's writes.
    pub fn may_poll(&self) -> bool {
        let polls = |it: &inflight_ptx::Instruction| {
            let is_fresh = ["volatile", "acquire", "relaxed", "cv", "sys"].iter().any(|modifier| it.has(modifier));
            ["ld", "atom"].contains(&it.opcode()) && is_fresh && !it.has("shared")
        };
        *self.may_poll.get_or_init(|| {
            self.ptx().is_none_or(|(module, kernel)| {
                let functions = module.functions.iter().filter(|function| !function.is_kernel).chain([kernel]);
                functions.flat_map(|function| &function.body).flat_map(|body| &body.instructions).any(polls)
            })
        })
    }

    /// Whether it lets a dependent kernel start before it has ended.
    pub fn triggers_dependents(&self) -> bool {
        const TRIGGER: &str = "launch_dependents";
        *self.triggers_dependents.get_or_init(|| {
            self.module.as_ref().is_some_and(|module| module.code.may_trigger_dependents())
                && self.ptx().is_some_and(|(module, kernel)| dependent::controls(module, kernel, TRIGGER))
        })
    }
}

/// How often a kernel's handle may have changed its meaning.
pub fn changes() -> u64 {
    CHANGES.load(Ordering::Acquire)
}

pub fn load(handle: Word, is_library: bool, code: Arc<Code>) {
    unload(handle);
    let module = Arc::new(Module { handle, is_library, code });
    lock(&REGISTRY).modules.insert(handle, module);
}

pub fn unload(handle: Word) {
    let mut registry = lock(&REGISTRY);
    CHANGES.fetch_add(1, Ordering::Release);
    if registry.modules.remove(&handle).is_some() {
        registry.modules.retain(|_, module| module.handle != handle);
        registry.kernels.retain(|_, kernel| kernel.module.as_ref().is_some_and(|module| module.handle != handle));
    }
}

pub fn alias_module(alias: Word, library: Word) {
    let modules = &mut lock(&REGISTRY).modules;
    modules.extend(modules.get(&library).cloned().map(|module| (alias, module)));
}

pub fn alias_kernel(alias: Word, kernel: Word) {
    let kernels = &mut lock(&REGISTRY).kernels;
    kernels.extend(kernels.get(&kernel).cloned().map(|kernel| (alias, kernel)));
}

pub fn name_kernel(handle: Word, module: Word, symbol: &CStr) -> Arc<Kernel> {
    let mut registry = lock(&REGISTRY);
    let module = registry.modules.get(&module).cloned();
    let is_same = |known: &&Arc<Kernel>| {
        *known.symbol == *symbol && known.module.as_ref().map(Arc::as_ptr) == module.as_ref().map(Arc::as_ptr)
    };
    if let Some(known) = registry.kernels.get(&handle).filter(is_same) {
        return known.clone();
    }
    let name = readable(&symbol.to_string_lossy());
    let name = registry.names.get(&*name).copied().unwrap_or_else(|| name.leak());
    registry.names.insert(name);
    let (ptx, footprint, triggers_dependents, may_poll, flags) = Default::default();
    let kernel = Arc::new(Kernel {
        name,
        symbol: symbol.into(),
        handle,
        module,
        ptx,
        footprint,
        triggers_dependents,
        may_poll,
        flags,
    });
    registry.kernels.insert(handle, kernel.clone());
    CHANGES.fetch_add(1, Ordering::Release);
    kernel
}

/// `scale` for `void ns::scale<float>(float*)`.
fn readable(symbol: &str) -> String {
    let full = addr2line::demangle_auto(symbol.into(), None).replace("(anonymous namespace)::", "");
    let path = full.split(['<', '(']).next().unwrap_or_default();
    path.rsplit([' ', ':']).next().unwrap_or_default().to_owned()
}

/// The kernel that `chain` is launching. `None` if the driver does not know the handle either.
pub fn launched(handle: Word, chain: ChainId) -> Option<Arc<Kernel>> {
    let mut registry = lock(&REGISTRY);
    let Some(kernel) = registry.kernels.get(&handle).cloned() else {
        drop(registry);
        return ask_driver(handle).and_then(|_| launched(handle, chain));
    };
    if registry.launches.insert((chain, kernel.name.as_ptr() as usize)) {
        log::defer(Record::Kernel { chain, name: kernel.name.into(), source: kernel.source() });
    }
    Some(kernel)
}

/// For a handle that no hooked call gave out.
fn ask_driver(handle: Word) -> Option<Arc<Kernel>> {
    let ask = |question: &Symbol| {
        let mut answer = Word::NULL;
        // SAFETY: the program is launching this handle, and each function stores a pointer.
        (unsafe { question.call(&[Word::out(&mut answer), handle]) } == 0 && answer != Word::NULL).then_some(answer)
    };
    let of_function = || Some((ask(symbol!("cuFuncGetName"))?, ask(symbol!("cuFuncGetModule"))));
    let of_kernel = || Some((ask(symbol!("cuKernelGetName"))?, ask(symbol!("cuKernelGetLibrary"))));
    let Some((name, module)) = of_function().or_else(of_kernel) else {
        log::unmodelled("cuLaunchKernel", "the driver does not say which kernel was launched, so it is not checked");
        return None;
    };
    // SAFETY: the driver's name is a C string.
    Some(name_kernel(handle, module.unwrap_or_default(), unsafe { CStr::from_ptr(name.0 as *const c_char) }))
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn a_kernel_is_named_as_in_its_source() {
        assert_eq!(readable("relax"), "relax");
        assert_eq!(readable("_Z5relaxPdi"), "relax");
        assert_eq!(readable("_ZN2ns5scaleIfEEvPT_"), "scale");
        assert_eq!(readable("_ZN12_GLOBAL__N_14packEPf"), "pack");
    }
}
