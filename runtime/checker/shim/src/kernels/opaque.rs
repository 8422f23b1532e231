//! The accesses of a kernel without PTX. Its machine code tells the direction of each pointer, but not how far it reaches.

use std::ops::Range;

use inflight_footprint::{MachineCode, PointerUse};
use inflight_order::{Access, Memory, Mode};
use smallvec::SmallVec;

use super::{
    Kernel,
    footprint::{POINTERS, mode_of},
};
use crate::{
    log,
    state::Outline,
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
    params: SmallVec<[Range<u16>; 16]>,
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
        let params = kernel.params().iter().map(|place| place.start as u16..place.end as u16).collect();
        let code = cubin.and_then(|cubin| MachineCode::of(cubin, &symbol));
        Self { name: kernel.name, params, code, is_frameworks }
    }

    #[inline]
    pub fn params(&self) -> impl Iterator<Item = Range<usize>> {
        self.params.iter().map(|place| place.start.into()..place.end.into())
    }

    #[inline]
    pub fn packed_size(&self) -> usize {
        self.params.last().map_or(0, |last| last.end.into())
    }

    /// `block_at` finds the allocations of the launch's time.
    pub fn for_each_access(
        &self,
        block_at: impl Fn(u64) -> Option<Outline>,
        params: &[u8],
        mut each: impl FnMut(Access),
    ) {
        let block = |address| POINTERS.contains(&address).then(|| block_at(address)).flatten();
        let unknown = |&word| PointerUse { address: u64::from_ne_bytes(word), mode: None, is_sure: false };
        let uses = match &self.code {
            Some(code) => code.uses(params, |address| block(address).is_some()),
            None => params.as_chunks().0.iter().map(unknown).collect(),
        };
        for &PointerUse { address, mode, is_sure } in &uses {
            let Some(block) = block(address) else { continue };
            // The unused parts of a structure hold what lay on the stack, and a framework's tensors are on the device.
            if self.is_frameworks && !is_sure && matches!(block.memory, Memory::Pinned | Memory::Registered) {
                continue;
            }
            let is_exact = is_sure && self.is_frameworks && block.is_pool;
            // Like atomics, two uses of unknown direction race with all others but not with each other.
            let (mode, guess) = mode.map_or((Mode::Atomic, ANYTHING), |mode| (mode_of(mode), ANYWHERE));
            each(Access { span: block.reach(address), mode, guess: Some(guess).filter(|_| !is_exact) });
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
