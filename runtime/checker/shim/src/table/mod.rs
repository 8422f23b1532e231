//! What hooks are made of. The build script writes one for each row of `inflight_effects` that needs no code of its own.
//!
//! Nearly every hooked function takes integers and pointers only. The C ABIs of 64-bit Linux give each such argument
//! one register or stack slot whatever its width, so a hook needs to know how many there are and nothing else. That is
//! how one hook serves MPIs whose handles differ in size.

mod arguments;
mod lookup;
mod rebind;
mod repeats;
mod shape;

pub use arguments::{Arguments, Library, mode_of};
pub use lookup::{Symbol, find, remember};
pub use rebind::{Object, for_each_object, loads_and_unloads, rebind_imports};
pub use repeats::{Accesses, Repeatable};
pub use shape::Shape;

/// One argument of a C function. The bits above the argument's own width are garbage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Word(pub u64);

impl Word {
    pub const NULL: Self = Self(0);

    /// The argument as an `int` or an enum.
    pub fn int(self) -> i32 {
        self.0 as i32
    }

    /// The argument as a 64-bit integer.
    pub fn long(self) -> i64 {
        self.0 as i64
    }

    /// The argument as a 64-bit integer if `wide`, else as an `int`.
    pub fn integer(self, wide: bool) -> i64 {
        if wide { self.long() } else { self.int().into() }
    }

    /// Element `index` of the host array that the argument points to.
    ///
    /// # Safety
    /// The array holds more than `index` values of `T`.
    pub unsafe fn element<T: Copy>(self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { (self.0 as *const T).add(index).read_unaligned() }
    }

    /// The bytes of host memory that the argument points to, unless it is null.
    ///
    /// # Safety
    /// The argument is null or points to so many bytes.
    #[inline]
    pub unsafe fn bytes<'a>(self, len: usize) -> Option<&'a [u8]> {
        // SAFETY: the caller's promise.
        (self != Self::NULL).then(|| unsafe { std::slice::from_raw_parts(self.0 as *const u8, len) })
    }

    /// Whether a scalar of this size in host memory has no bit set.
    ///
    /// # Safety
    /// The argument is null or points to so many bytes.
    pub unsafe fn points_to_zero(self, bytes: i64) -> bool {
        // SAFETY: the caller's promise.
        self == Self::NULL || (0..bytes as usize).all(|index| unsafe { self.element::<u8>(index) } == 0)
    }

    /// The address of an out-parameter.
    pub fn out<T: ?Sized>(place: &mut T) -> Self {
        Self(std::ptr::from_mut(place).cast::<u8>() as u64)
    }
}

impl From<i32> for Word {
    fn from(value: i32) -> Self {
        Self(value as u64)
    }
}

/// A C function of the checked program's libraries, as `&'static Symbol`.
macro_rules! symbol {
    ($($part:expr),+) => {{
        static SYMBOL: $crate::table::Symbol = $crate::table::Symbol::new(concat!($($part),+, "\0"));
        &SYMBOL
    }};
}

/// Defines a hook with these arguments and the given attributes, and evaluates to it.
///
/// The hook passes the real function and the arguments to `$handler`, an `unsafe fn(&'static Symbol, &[Word]) -> i32`.
macro_rules! hook {
    ($(#[$attribute:meta])* [$($part:expr),+] ($($argument:ident),*) => $handler:expr) => {{
        $(#[$attribute])*
        unsafe extern "C" fn hook($($argument: $crate::table::Word),*) -> i32 {
            let handler: unsafe fn(&'static $crate::table::Symbol, &[$crate::table::Word]) -> i32 = $handler;
            // SAFETY: these are the program's arguments for the function of this name.
            unsafe { handler($crate::table::symbol!($($part),+), &[$($argument),*]) }
        }
        hook as *const std::ffi::c_void
    }};
}

/// Exports a [`hook`] under the function's name, so that it takes the real function's place.
macro_rules! export {
    ([$($part:expr),+] $arguments:tt => $handler:expr) => {
        const _: *const std::ffi::c_void =
            $crate::table::hook!(#[unsafe(export_name = concat!($($part),+))] [$($part),+] $arguments => $handler);
    };
}

pub(crate) use {export, hook, symbol};

/// Fills `to` from an address at which there may be nothing.
pub fn copy_if_readable(from: Word, to: &mut [u8]) -> Option<()> {
    let iov_len = to.len();
    let [to, from] = [Word::out(to), from].map(|at| libc::iovec { iov_base: at.0 as _, iov_len });
    // SAFETY: the kernel checks the source, and the destination has this length.
    let copied = unsafe { libc::process_vm_readv(libc::getpid(), &raw const to, 1, &raw const from, 1, 0) };
    (copied == iov_len as isize).then_some(())
}
