//! Calls of the driver API.
//!
//! Every argument is an integer or a pointer, and takes one register or stack slot whatever its width. A function
//! ignores the slots that it has no parameter for. So all are called with the same number of words.

#![allow(unsafe_code)]

use std::{
    cell::Cell,
    ffi::{CStr, CString},
    sync::{LazyLock, OnceLock},
};

use inflight_protocol::observer::{NOT_RUN, REFUSED};

use crate::error::{self, Code, Result};

/// Enough for the six registers and the 64 bytes of an IPC handle, which is passed by value.
pub type Words = [u64; 14];

type Untyped = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> Code;

thread_local! {
    /// Whether the call at hand takes the null stream for the thread's own.
    pub static PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// A function of the driver, found at its first use.
pub struct Function {
    name: &'static str,
    /// The plain variant, and that for a per-thread default stream.
    variants: [OnceLock<Option<Untyped>>; 2],
}

impl Function {
    pub const fn new(name: &'static str) -> Self {
        Self { name, variants: [const { OnceLock::new() }; 2] }
    }

    /// The arguments are the program's, or made for this function by this crate.
    pub fn call(&self, given: &[u64]) -> Result {
        let suffixes = if PER_THREAD.get() { &["_ptsz", "_ptds", ""][..] } else { &[""] };
        let search = || suffixes.iter().find_map(|suffix| find(&CString::new([self.name, suffix].concat()).ok()?));
        let function = self.variants[usize::from(PER_THREAD.get())].get_or_init(search).ok_or(error::NO_DRIVER)?;
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = std::array::from_fn(|at| given.get(at).copied().unwrap_or(0));
        // SAFETY: see the module's header.
        match unsafe { function(a, b, c, d, e, f, g, h, i, j, k, l, m, n) } {
            0 => Ok(()),
            code => Err(code),
        }
    }
}

fn find(name: &CStr) -> Option<Untyped> {
    // SAFETY: the driver has no initializer with preconditions.
    static DRIVER: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW) } as usize);
    // SAFETY: the handle stays open, and a null answer is `None`.
    (*DRIVER != 0).then(|| unsafe {
        std::mem::transmute::<*mut libc::c_void, Option<Untyped>>(libc::dlsym(*DRIVER as _, name.as_ptr()))
    })?
}

/// Lists a call as not simulated, and gives its error.
pub fn refuse(name: &str, reason: &str) -> Code {
    tell(REFUSED, name, reason);
    error::NOT_SUPPORTED
}

/// Says that device work did not run, which leaves the check incomplete.
pub fn not_run(name: &str, reason: &str) {
    tell(NOT_RUN, name, reason);
}

fn tell(function: &'static CStr, name: &str, reason: &str) {
    let [name, reason] = [name, reason].map(|text| CString::new(text).unwrap_or_default());
    _ = Function::new(function.to_str().unwrap_or_default()).call(&[name.word(), reason.word()]);
}

/// An argument of a driver function.
pub trait Word {
    fn word(self) -> u64;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Word for $type {
            fn word(self) -> u64 {
                self as u64
            }
        }
    )*};
}
integers!(u64 u32 i32 usize);

impl<T> Word for &T
where
    T: Record,
{
    fn word(self) -> u64 {
        std::ptr::from_ref(self) as u64
    }
}

impl<T> Word for &mut T {
    fn word(self) -> u64 {
        std::ptr::from_mut(self) as u64
    }
}

impl Word for &CString {
    fn word(self) -> u64 {
        self.as_ptr() as u64
    }
}

/// A structure that the driver reads.
pub trait Record {}

impl<const N: usize> Record for [u64; N] {}

/// `cu!(cuFunction(arguments))` calls the driver.
macro_rules! cu {
    ($name:ident($($argument:expr),*)) => {
        $crate::driver::cu!($name).call(&[$($crate::driver::Word::word($argument)),*])
    };
    ($name:ident) => {{
        static FUNCTION: $crate::driver::Function = $crate::driver::Function::new(stringify!($name));
        &FUNCTION
    }};
}

/// `ask!(cuFunction(arguments))` gives what a function returns through a pointer before these arguments.
macro_rules! ask {
    ($name:ident($($argument:expr),*)) => {{
        let mut answer = Default::default();
        $crate::driver::cu!($name(&mut answer $(, $argument)*)).map(|()| answer)
    }};
}

pub(crate) use {ask, cu};
