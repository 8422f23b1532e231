//! Finds out which memory a value of unknown type stands for.
//!
//! Each trait here is implemented for [`Probe`] behind several numbers of references, with weaker bounds for fewer. A
//! method call on the most references takes the first implementation whose bounds hold, and the last holds for all
//! types.

#![allow(unsafe_code)]

use std::{
    ops::{Deref, Range, RangeFrom, RangeInclusive},
    ptr::NonNull,
    slice,
};

use inflight_protocol::observer::Bytes;

/// Some elements in memory.
#[derive(Clone, Copy)]
pub struct Region {
    start: u64,
    element_size: usize,
    len: usize,
    /// Whether more may follow, as behind an address.
    pub(crate) is_open: bool,
}

impl Region {
    pub const NONE: Self = Self { start: 0, element_size: 0, len: 0, is_open: false };

    #[inline(always)]
    pub fn new<T>(start: u64, len: usize) -> Self {
        Self { start, element_size: size_of::<T>(), len, is_open: false }
    }

    #[inline(always)]
    pub(crate) fn open(self) -> Self {
        Self { is_open: self.len > 0, ..self }
    }

    #[inline(always)]
    pub fn whole(self) -> Self {
        self
    }

    #[inline(always)]
    pub fn first(self) -> Self {
        self.with_len(self.len.min(1))
    }

    /// `None` for what a probe gives for a type that it does not know.
    pub fn known(self) -> Option<Self> {
        (self.element_size > 0).then_some(self)
    }

    pub(crate) fn with_len(self, len: usize) -> Self {
        Self { len, ..self }
    }

    /// `None` if there are none.
    pub(crate) fn bytes(self) -> Option<Bytes> {
        let size = self.element_size.saturating_mul(self.len) as u64;
        (size > 0).then(|| Bytes { start: self.start, end: self.start.saturating_add(size) })
    }
}

/// A place, which may be a field of a packed struct.
pub struct Probe<T: ?Sized>(*const T);

impl<T: ?Sized> Probe<T> {
    /// # Safety
    ///
    /// Unless only [`HasBytes`] is asked of a sized type, the place must hold a value for as long as the probe is used.
    #[inline(always)]
    pub unsafe fn new(place: *const T) -> Self {
        Self(place)
    }

    /// Shows the value to `look`, wherever it lies.
    pub fn with<R>(&self, look: impl FnOnce(&T) -> R) -> R
    where
        T: Sized,
    {
        if self.0.is_aligned() {
            // SAFETY: the place holds a value.
            return look(unsafe { &*self.0 });
        }
        // SAFETY: the place holds a value, and the copy is never dropped.
        look(&std::mem::ManuallyDrop::new(unsafe { self.0.read_unaligned() }))
    }
}

/// The bytes of the place itself.
pub trait HasBytes {
    fn inflight_bytes(self) -> Region;
}

impl<T> HasBytes for &&Probe<T> {
    #[inline(always)]
    fn inflight_bytes(self) -> Region {
        Region::new::<T>(self.0.addr() as u64, 1)
    }
}

impl<T: ?Sized> HasBytes for &Probe<T> {
    fn inflight_bytes(self) -> Region {
        // SAFETY: the place holds a value, and an unsized one is only ever reached through a reference.
        Region::new::<u8>(self.0.addr() as u64, size_of_val(unsafe { &*self.0 }))
    }
}

/// A type that stands for elements in memory.
pub trait Elements {
    fn region(&self) -> Region;
}

impl<T> Elements for [T] {
    fn region(&self) -> Region {
        Region::new::<T>(self.as_ptr().addr() as u64, self.len())
    }
}

macro_rules! elements {
    ($([$($generics:tt)*] $type:ty, |$value:ident| $region:expr;)*) => {$(
        impl<$($generics)*> Elements for $type {
            fn region(&self) -> Region {
                let $value = self;
                $region
            }
        }
    )*};
}

elements! {
    [T, const N: usize] [T; N], |array| array[..].region();
    [T] slice::Iter<'_, T>, |iterator| iterator.as_slice().region();
    [T] slice::IterMut<'_, T>, |iterator| iterator.as_slice().region();
    [T] *const T, |pointer| Region::new::<T>(pointer.addr() as u64, 1).open();
    [T] *mut T, |pointer| pointer.cast_const().region();
    [T] NonNull<T>, |pointer| pointer.as_ptr().region();
}

/// The [`Elements`] that the place holds, or that up to three dereferences of it lead to.
pub trait HasElements {
    fn inflight_elements(self) -> Region;
}

impl<T> HasElements for &&&&&&Probe<[T]> {
    fn inflight_elements(self) -> Region {
        Region::new::<T>(self.0.addr() as u64, self.0.len())
    }
}

impl<T: Elements> HasElements for &&&&&Probe<T> {
    fn inflight_elements(self) -> Region {
        self.with(T::region)
    }
}

impl<T: Deref<Target: Elements>> HasElements for &&&&Probe<T> {
    fn inflight_elements(self) -> Region {
        self.with(|value| (**value).region())
    }
}

impl<T: Deref<Target: Deref<Target: Elements>>> HasElements for &&&Probe<T> {
    fn inflight_elements(self) -> Region {
        self.with(|value| (***value).region())
    }
}

impl<T: Deref<Target: Deref<Target: Deref<Target: Elements>>>> HasElements for &&Probe<T> {
    fn inflight_elements(self) -> Region {
        self.with(|value| (****value).region())
    }
}

impl<T: ?Sized> HasElements for &Probe<T> {
    #[inline(always)]
    fn inflight_elements(self) -> Region {
        Region::NONE
    }
}

/// A second copy of an index, if making one can have no effect.
pub trait Again<T> {
    fn inflight_again(self) -> Option<T>;
}

impl<T: Copy> Again<T> for &&&Probe<T> {
    #[inline(always)]
    fn inflight_again(self) -> Option<T> {
        // SAFETY: the place is a variable, which holds a value and is aligned.
        Some(unsafe { *self.0 })
    }
}

macro_rules! ranges {
    ($($range:ident)*) => {$(
        impl<T: Copy> Again<$range<T>> for &&Probe<$range<T>> {
            #[inline(always)]
            fn inflight_again(self) -> Option<$range<T>> {
                Some(self.with(Clone::clone))
            }
        }
    )*};
}

ranges!(Range RangeFrom RangeInclusive);

impl<T> Again<T> for &Probe<T> {
    #[inline(always)]
    fn inflight_again(self) -> Option<T> {
        None
    }
}
