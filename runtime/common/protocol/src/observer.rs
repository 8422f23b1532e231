//! An optional driver extension, through which a driver says what its kernels really did.
//!
//! The shim looks [`ATTACH`] up in whichever driver it wraps. The simulator exports it; NVIDIA's driver does not.
//! Both sides come from one build, but they are separate libraries, so only C types cross.

use std::ffi::{CStr, c_char};

/// The compute capability that the simulator claims. The next brings clusters and tensor maps, which it lacks.
pub const SIMULATED_ARCHITECTURE: i32 = 80;

/// The name of the driver's [`Attach`] function.
pub const ATTACH: &CStr = c"inflight_attach_observer";

/// The name of a function like `cuEventQuery` that never makes held-back work run. The driver need not have it.
pub const PEEK_EVENT: &CStr = c"inflight_peek_event";

/// The name of a function like `cuMemFreeAsync` that only overwrites the block, as a free does under `--provoke`. The
/// shim calls it for a block that it holds back from the driver. The driver need not have it.
pub const SPOIL: &CStr = c"inflight_spoil";

/// The names of two functions that take a name and a reason, as C strings. The runtime API on top of the driver reaches
/// [`Observer::unsupported`] and [`Observer::not_run`] through them.
pub const REFUSED: &CStr = c"inflight_refused";
pub const NOT_RUN: &CStr = c"inflight_not_run";

/// Registers the observer, which lives as long as the process.
pub type Attach = extern "C" fn(observer: &'static Observer);

/// The shim's callbacks. None of them calls the driver, and the shim holds no lock while it is in the driver.
#[repr(C)]
pub struct Observer {
    /// Called on the calling thread while a launch is enqueued or captured, or a graph is launched. The answer comes
    /// back in [`KernelRun`]; 0 means that the shim does not follow this call.
    pub tag: extern "C" fn() -> u64,
    /// Called once a kernel has run: within the launch call, or later if the stream was held back.
    pub kernel_ran: unsafe extern "C" fn(run: *const KernelRun),
    /// Called when a library's routine computes with memory that nothing has written.
    pub computes_with_unwritten: extern "C" fn(bytes: Bytes),
    /// Called for device work that the driver could not run, and that was therefore not checked.
    pub not_run: unsafe extern "C" fn(name: *const c_char, reason: *const c_char),
    /// Called for a call that the driver refused as unsupported, or a limit that it has met.
    pub unsupported: unsafe extern "C" fn(name: *const c_char, reason: *const c_char),
    /// Called with `true` before a thread touches memory as the device (a kernel, a copy, a library call), and with
    /// `false` afterwards. The calls do not nest, and no code of the program runs in between. Any thread may do such
    /// work, also within a driver call of the program, and several may at once.
    pub device_work: extern "C" fn(running: bool),
    /// The PTX in a fat binary, or behind a cubin that NVRTC made: a C string for the caller to `free`, or null. `len`
    /// is 0 for an image in the program's memory, whose length only its header tells.
    pub ptx_of: unsafe extern "C" fn(image: *const u8, len: usize) -> *mut c_char,
}

/// A borrowed array, valid during the callback.
#[repr(C)]
pub struct Array<T> {
    pub start: *const T,
    pub len: usize,
}

/// What one execution of a kernel did.
#[repr(C)]
pub struct KernelRun {
    /// The tag of the launch call, also where that call was captured into a graph.
    pub tag: u64,
    /// The tag of the graph launch that ran it, or 0.
    pub graph_tag: u64,
    /// Sorted, disjoint ranges of global memory.
    pub reads: Array<Bytes>,
    pub writes: Array<Bytes>,
    /// Ranges changed by atomics, which do not race with each other.
    pub atomics: Array<Bytes>,
    pub faults: Array<KernelFault>,
    /// Whether it has met a limit of the checks for races between its threads, and of that for unwritten memory.
    pub may_hide_race: bool,
    pub may_hide_unwritten: bool,
}

/// The addresses `start..end`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes {
    pub start: u64,
    pub end: u64,
}

/// A fault inside one kernel.
#[repr(C)]
pub struct KernelFault {
    pub kind: FaultKind,
    /// The variable or address space concerned.
    pub memory: *const c_char,
    /// An address for global memory, else an offset into the variable.
    pub bytes: Bytes,
    /// That of a shared variable, or 0.
    pub size: u64,
    pub access: KernelAccess,
    /// The earlier access of a race.
    pub other: KernelAccess,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    SharedRace,
    GlobalRace,
    OutOfBounds,
    Unwritten,
}

/// One thread's load or store.
#[repr(C)]
pub struct KernelAccess {
    pub write: bool,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    /// The CUDA source file as the PTX names it; null without line information.
    pub file: *const c_char,
    pub line: u32,
    pub column: u32,
    pub ptx_line: u32,
}
