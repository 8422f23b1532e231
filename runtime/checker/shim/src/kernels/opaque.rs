//! The accesses of a kernel without PTX. Its machine code tells the direction of each pointer, but not how far it reaches.

use inflight_footprint::{MachineCode, PointerUse};
use inflight_order::{Access, Memory, Mode};

use super::{
    Kernel,
    footprint::{POINTERS, mode_of},
    words::Words,
};
use crate::{
    log,
    state::Reach,
    table::{Word, symbol},
};

const ANYTHING: &str = "the kernel has no PTX, so it is taken to write through every pointer that it is given";
const ANYWHERE: &str = "the kernel has no PTX, so it is not known which bytes it touches through this pointer";

/// How the symbols of PyTorch's and CuPy's own kernels start. Their pointers lead to an element that they work on.
const FRAMEWORKS: [&str; 2] = ["_ZN2at", "cupy_"];

/// `CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR` and `_MINOR`.
const CAPABILITY: [Word; 2] = [Word(75), Word(76)];

/// What each launch needs comes first.
#[repr(C)]
pub struct Opaque {
    /// As in its [`Kernel`], which is seldom cached.
    pub name: &'static str,
    /// Those of the arguments that its accesses depend on.
    pub words: Words,
    code: Option<MachineCode>,
    is_frameworks: bool,
}

impl Opaque {
    pub fn of(kernel: &Kernel) -> Self {
        let reason = "their extents are guesses, and two uses whose direction the machine code hides make no finding";
        log::unmodelled("kernels without PTX", reason);
        let (symbol, cubin) =
            (kernel.symbol.to_string_lossy(), kernel.module.as_ref().and_then(|it| it.code.cubin(architecture)));
        let is_frameworks = FRAMEWORKS.iter().any(|prefix| symbol.starts_with(prefix));
        let code = cubin.and_then(|cubin| MachineCode::of(cubin, &symbol));
        let words = Words::of(kernel.params(), |offset| code.as_ref().is_none_or(|code| code.may_use(offset)));
        Self { name: kernel.name, words, code, is_frameworks }
    }

    /// `reach_of` knows the allocations of the launch's time.
    pub fn for_each_access(
        &self,
        reach_of: impl Fn(u64) -> Option<Reach>,
        params: &[u8],
        mut each: impl FnMut(Access),
    ) {
        let reach = |address| POINTERS.contains(&address).then(|| reach_of(address)).flatten();
        let unknown = |&word| PointerUse { address: u64::from_ne_bytes(word), mode: None, is_sure: false };
        let uses = match &self.code {
            Some(code) => code.uses(params, |address| reach(address).is_some()),
            None => params.as_chunks().0.iter().map(unknown).collect(),
        };
        for &PointerUse { address, mode, is_sure } in &uses {
            let Some(Reach { span, memory, is_pool }) = reach(address) else { continue };
            // The unused parts of a structure hold what lay on the stack, and a framework's tensors are on the device.
            if self.is_frameworks && !is_sure && matches!(memory, Memory::Pinned | Memory::Registered) {
                continue;
            }
            let is_exact = is_sure && self.is_frameworks && is_pool;
            // Like atomics, two uses of unknown direction race with all others but not with each other.
            let (mode, guess) = mode.map_or((Mode::Atomic, ANYTHING), |mode| (mode_of(mode), ANYWHERE));
            each(Access { span, mode, guess: Some(guess).filter(|_| !is_exact) });
        }
    }
}

/// That of the current device, such as 90.
fn architecture() -> u64 {
    let mut device = 0;
    // SAFETY: the function stores an integer.
    unsafe { symbol!("cuCtxGetDevice").call(&[Word::out(&mut device)]) };
    let [major, minor] = CAPABILITY.map(|attribute| {
        let mut value = 0u32;
        // SAFETY: the function stores an integer.
        unsafe { symbol!("cuDeviceGetAttribute").call(&[Word::out(&mut value), attribute, device.into()]) };
        u64::from(value)
    });
    10 * major + minor
}
