//! One call of a function with `#[inflight::effects]`.

use std::ffi::c_void;

use inflight_protocol::{
    annotations::{Effects, Hooks, Touch},
    observer::Array,
};

use crate::{
    checks::{Checks, Site},
    probe::{Probe, Region},
};

/// The operands of one call. Each comes with its text, and is `None` if its type is not one that we know.
#[derive(Default)]
pub struct Operands {
    touches: Vec<Touch>,
    stream: Option<usize>,
    syncs: Vec<usize>,
    unknown: Vec<(&'static str, &'static str)>,
    /// Without its stream the work cannot be placed, and would pass for the host's.
    lacks_stream: bool,
}

const NO_BUFFER: &str = "`#[inflight::effects]` names it, but it is no cudarc slice or view, host slice or address";
const NO_EXTENT: &str = "`#[inflight::effects]` names it, but it is an address, so only its start is checked";
const NO_STREAM: &str = "`#[inflight::effects]` names it, but it is no `CudaStream` or stream handle";

impl Operands {
    pub fn reads(&mut self, text: &'static str, region: Option<Region>) {
        self.touch(text, region, false);
    }

    pub fn writes(&mut self, text: &'static str, region: Option<Region>) {
        self.touch(text, region, true);
    }

    pub fn on(&mut self, text: &'static str, stream: Option<usize>) {
        self.stream = self.known(text, stream, NO_STREAM);
        self.lacks_stream = stream.is_none();
    }

    pub fn syncs(&mut self, text: &'static str, stream: Option<usize>) {
        let stream = self.known(text, stream, NO_STREAM);
        self.syncs.extend(stream);
    }

    fn touch(&mut self, text: &'static str, region: Option<Region>, writes: bool) {
        self.unknown.extend(region.is_some_and(|region| region.is_open).then_some((text, NO_EXTENT)));
        let bytes = self.known(text, region, NO_BUFFER).and_then(Region::bytes);
        self.touches.extend(bytes.map(|bytes| Touch { bytes, writes }));
    }

    fn known<T>(&mut self, text: &'static str, value: Option<T>, reason: &'static str) -> Option<T> {
        self.unknown.extend(value.is_none().then_some((text, reason)));
        value
    }
}

/// The shim and its ticket for the call, which ends when this is dropped.
pub struct Declared(Option<(&'static Hooks, u64)>);

impl Checks {
    #[inline(always)]
    pub fn declare(self, site: &'static Site, name: &'static str, mut describe: impl FnMut(&mut Operands)) -> Declared {
        Declared(self.0.map(|hooks| (hooks, begin(hooks, site, name, &mut describe))))
    }
}

impl Drop for Declared {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((hooks, ticket)) = self.0 {
            (hooks.end_effects)(ticket);
        }
    }
}

#[cold]
#[allow(unsafe_code)]
fn begin(hooks: &Hooks, site: &'static Site, name: &'static str, describe: &mut dyn FnMut(&mut Operands)) -> u64 {
    let mut operands = Operands::default();
    // cudarc gives an address only with a wait on the buffer's event, which is not the program's.
    unobserved(hooks, || describe(&mut operands));
    for (text, reason) in operands.unknown {
        (hooks.unmodelled)(text.into(), reason.into());
    }
    let touches = if operands.lacks_stream { &[] } else { &operands.touches[..] };
    let effects = Effects {
        site: site.for_shim(),
        name: name.into(),
        touches: Array { start: touches.as_ptr(), len: touches.len() },
        stream: operands.stream.unwrap_or(0),
        on_stream: operands.stream.is_some(),
        syncs: Array { start: operands.syncs.as_ptr(), len: operands.syncs.len() },
    };
    // SAFETY: the arrays outlive the call.
    unsafe { (hooks.begin_effects)(&effects) }
}

/// A panic of an operand, such as a view out of range, is carried round the shim's frames.
#[allow(unsafe_code)]
fn unobserved(hooks: &Hooks, action: impl FnOnce()) {
    unsafe extern "C" fn call(data: *mut c_void) {
        // SAFETY: `data` is the reference below, which nothing else uses meanwhile.
        unsafe { (*data.cast::<&mut dyn FnMut()>())() }
    }
    let (mut action, mut panic) = (Some(action), None);
    let mut run: &mut dyn FnMut() = &mut || {
        panic = action.take().and_then(|action| std::panic::catch_unwind(std::panic::AssertUnwindSafe(action)).err())
    };
    // SAFETY: the shim calls `call` with this pointer, before it returns.
    unsafe { (hooks.unobserved)(call, (&raw mut run).cast()) };
    if let Some(panic) = panic {
        std::panic::resume_unwind(panic);
    }
}

/// An operand that is a `&mut` parameter.
pub struct Exclusive<'a, T: ?Sized>(pub &'a mut T);

/// An integer or a pointer, as CUDA's C interface has for addresses and streams.
pub trait Word: Copy {
    fn word(self) -> usize;
}

impl Word for u64 {
    fn word(self) -> usize {
        self as usize
    }
}

impl Word for usize {
    fn word(self) -> usize {
        self
    }
}

impl<T> Word for *mut T {
    fn word(self) -> usize {
        self.addr()
    }
}

impl<T> Word for *const T {
    fn word(self) -> usize {
        self.addr()
    }
}

/// The first byte at an address. Its extent is not known, and a guess could raise a false alarm.
pub trait RawBuffer {
    fn inflight_raw_buffer(self) -> Option<Region>;
}

impl<T: Word> RawBuffer for &&Probe<T> {
    fn inflight_raw_buffer(self) -> Option<Region> {
        let address = self.with(|address| address.word()) as u64;
        Some(Region::new::<u8>(address, usize::from(address != 0)).open())
    }
}

impl<T: ?Sized> RawBuffer for &Probe<T> {
    fn inflight_raw_buffer(self) -> Option<Region> {
        None
    }
}

pub trait RawStream {
    fn inflight_raw_stream(self) -> Option<usize>;
}

impl<T: Word> RawStream for &&Probe<T> {
    fn inflight_raw_stream(self) -> Option<usize> {
        Some(self.with(|handle| handle.word()))
    }
}

impl<T: ?Sized> RawStream for &Probe<T> {
    fn inflight_raw_stream(self) -> Option<usize> {
        None
    }
}
