//! The edge towards C: pointer arguments, and the macros that export entry points.
//!
//! [`Out`], [`In`] and [`Text`] are made only by C callers, who promise that a pointer is null or valid for the call.
//! That lets the entry points themselves be safe code.

#![allow(unsafe_code)]

use std::{
    any::Any,
    ffi::{CStr, c_char},
    panic::{AssertUnwindSafe, catch_unwind},
};

use crate::{
    error::{Error, Result},
    observer, status,
};

/// A pointer through which a call returns a value or an array.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn address(&self) -> u64 {
        self.0 as u64
    }

    pub fn set(&self, value: T) -> Result {
        self.set_all([value])
    }

    /// For a result that the caller may decline with a null pointer.
    pub fn offer(&self, value: T) {
        let _ = self.set(value);
    }

    pub fn set_all(&self, values: impl IntoIterator<Item = T>) -> Result {
        if self.is_null() {
            return Err(Error::InvalidValue);
        }
        for (index, value) in values.into_iter().enumerate() {
            // SAFETY: the caller gave room for what the API says that the call returns.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
        Ok(())
    }

    /// For an argument that goes both ways.
    pub fn get(&self) -> Result<T>
    where
        T: Copy,
    {
        In(self.0).get()
    }
}

impl Out<u8> {
    /// Writes a C string, cut to `capacity` bytes.
    pub fn set_text(&self, text: &str, capacity: usize) -> Result {
        let room = capacity.checked_sub(1).ok_or(Error::InvalidValue)?;
        self.set_all(text.bytes().take(room).chain([0]))
    }
}

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

/// A pointer to an argument or an array of them.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    /// A pointer to hand to the program, which the API tells how long it is valid.
    pub fn lend(items: &[T]) -> Self {
        Self(items.as_ptr())
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn address(&self) -> u64 {
        self.0 as u64
    }

    pub fn cast<U>(&self) -> In<U> {
        In(self.0.cast())
    }

    pub fn get(&self) -> Result<T> {
        self.at(0)
    }

    pub fn at(&self, index: usize) -> Result<T> {
        if self.is_null() {
            return Err(Error::InvalidValue);
        }
        // SAFETY: the caller gave as many items as the API says that the call reads.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    pub fn read_into(&self, items: &mut [T]) -> Result {
        items.iter_mut().enumerate().try_for_each(|(index, item)| self.at(index).map(|read| *item = read))
    }

    pub fn items(&self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|index| self.at(index)).collect()
    }
}

/// A C string argument.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.get_bytes()?).into_owned())
    }

    pub fn as_ptr(&self) -> *const c_char {
        self.0
    }

    pub fn get_bytes(&self) -> Result<Vec<u8>> {
        if self.0.is_null() {
            return Err(Error::InvalidValue);
        }
        // SAFETY: the caller gave a terminated string.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes().to_vec())
    }
}

/// Runs an entry point's body, and gives the status code of the entry point's library. No panic crosses into the
/// program.
pub fn guard(name: &str, body: &mut dyn FnMut() -> Result) -> u32 {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        report_panic(name, &*panic);
        Err(Error::Unknown)
    });
    result.map_or_else(|error| status::code(name, error), |()| 0)
}

#[inline(never)]
pub fn refuse(name: &str, reason: &str) -> u32 {
    guard(name, &mut || Err(Error::unsupported(name, reason)))
}

pub fn report_panic(name: &str, panic: &(dyn Any + Send)) {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    observer::not_run(name, &format!("the simulator failed: {}", text.unwrap_or("unknown cause")));
}

/// Exports the functions inside.
///
/// `#[alias(..)]` adds names with the same signature. `#[per_thread("_ptsz")]` adds the variant in which the null
/// stream means the calling thread's own.
macro_rules! api {
    ($(
        $(#[doc = $doc:literal])*
        $(#[alias($($alias:ident),+ $(,)?)])?
        $(#[per_thread($suffix:literal)])?
        fn $name:ident $parameters:tt -> $result:ty $body:block
    )*) => {
        $(
            $(#[doc = $doc])*
            #[allow(non_snake_case, private_interfaces, clippy::too_many_arguments)]
            pub(super) fn $name $parameters -> $result $body

            $crate::ffi::export!($name $parameters, stringify!($name), $crate::ffi::guard);
            $($($crate::ffi::export!($name $parameters, stringify!($alias), $crate::ffi::guard);)+)?
            $($crate::ffi::export!(
                $name $parameters, concat!(stringify!($name), $suffix), $crate::driver::guard_per_thread
            );)?
        )*
    };
}

macro_rules! export {
    ($function:ident($($argument:ident: $type:ty),* $(,)?), $name:expr, $guard:path) => {
        #[allow(unsafe_code)]
        const _: () = {
            #[unsafe(export_name = $name)]
            extern "C" fn exported($($argument: $type),*) -> u32 {
                $guard($name, &mut || $function($($argument),*))
            }
        };
    };
}

/// Exports functions that refuse. They ignore their arguments, which the C calling convention allows.
macro_rules! refused {
    ($($reason:literal => [$($name:ident)+])+) => {$($(
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u32 {
            $crate::ffi::refuse(stringify!($name), $reason)
        }
    )+)+};
}

/// Exports functions that return a value in place of a status, and so cannot fail.
macro_rules! values {
    ($(fn $name:ident $parameters:tt -> $result:ty $body:block)*) => {$(
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C" fn $name $parameters -> $result $body
    )*};
}

pub(crate) use {api, export, refused, values};
