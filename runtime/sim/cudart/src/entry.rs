//! What every exported function starts with, and the pointers that it is given.

#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char},
    panic::{AssertUnwindSafe, catch_unwind},
};

use crate::{
    device,
    driver::{self, PER_THREAD, Word},
    error::{self, Code, Result},
};

/// Only C callers make one, and they promise that it is null or valid for the call.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Pointer<T>(*mut T);

impl<T: Copy> Pointer<T> {
    pub fn get(self) -> Result<T> {
        // SAFETY: the caller's promise.
        self.checked().map(|pointer| unsafe { pointer.read_unaligned() })
    }

    pub fn set(self, value: T) -> Result {
        // SAFETY: the caller's promise.
        self.checked().map(|pointer| unsafe { pointer.write_unaligned(value) })
    }

    /// A field or an element, by its offset in bytes.
    pub fn at<U>(self, offset: usize) -> Pointer<U> {
        Pointer(self.checked().map_or(self.0, |pointer| pointer.wrapping_byte_add(offset)).cast())
    }

    fn checked(self) -> Result<*mut T> {
        if self.0.is_null() { Err(error::INVALID_VALUE) } else { Ok(self.0) }
    }
}

impl Pointer<c_char> {
    pub fn text(self) -> CString {
        // SAFETY: the caller gave a terminated string.
        self.checked().map(|text| unsafe { CStr::from_ptr(text) }.to_owned()).unwrap_or_default()
    }
}

impl<T> Word for Pointer<T> {
    fn word(self) -> u64 {
        self.0 as u64
    }
}

/// Gives the thread a context, runs a call, and keeps its error. No panic crosses into the program.
pub fn enter(name: &str, per_thread: bool, call: &mut dyn FnMut() -> Result) -> Code {
    let outer = PER_THREAD.replace(per_thread);
    let result = catch_unwind(AssertUnwindSafe(|| device::bind().and_then(|()| call()))).unwrap_or_else(|_| {
        driver::not_run(name, "the simulator failed");
        Err(error::UNKNOWN)
    });
    PER_THREAD.set(outer);
    result.map_or_else(error::keep, |()| 0)
}

/// Exports a function for each row. A suffix after the name adds the variant for a per-thread default stream.
macro_rules! calls {
    ($($name:ident $(+ $suffix:ident)? ($($parameter:ident: $type:ty),*) => $body:expr;)*) => {
        $($crate::entry::calls!(@variants $name [$($suffix)?] ($($parameter: $type),*) $body);)*
    };
    (@variants $name:ident [$($suffix:ident)?] $parameters:tt $body:expr) => {
        $crate::entry::calls!(@export stringify!($name), false, $parameters $body);
        $($crate::entry::calls!(@export concat!(stringify!($name), stringify!($suffix)), true, $parameters $body);)?
    };
    (@export $name:expr, $per_thread:literal, ($($parameter:ident: $type:ty),*) $body:expr) => {
        #[allow(unsafe_code)]
        const _: () = {
            #[unsafe(export_name = $name)]
            extern "C" fn exported($($parameter: $type),*) -> $crate::error::Code {
                $crate::entry::enter($name, $per_thread, &mut || $body)
            }
        };
    };
}

/// Exports functions that need no context and return no error.
macro_rules! plain {
    ($($(#[doc = $doc:literal])* fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {$(
        $(#[doc = $doc])*
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C" fn $name $parameters $(-> $result)? $body
    )*};
}

pub(crate) use {calls, plain};
