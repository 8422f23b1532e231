//! Moves the bytes of a shape between a memory and the values of a block's threads.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::shape::Shape;
use crate::UNWRITTEN;
use crate::memory::Region;
use crate::simd;

/// What one vector instruction moves.
type Chunk = [u32; 8];

const CHUNK: usize = size_of::<Chunk>();
pub const WORD_BYTES: usize = size_of::<u32>();

/// The bytes of a memory. Those of global memory are not borrowed, as other workers have their parts of it.
pub struct Window<'a> {
    start: *mut u8,
    len: usize,
    memory: PhantomData<&'a mut [u8]>,
}

/// The values of all threads, one after another.
pub enum Values<'a> {
    Load(&'a mut [u8]),
    Store(&'a [u8]),
}

impl Values<'_> {
    #[inline(always)]
    pub fn are_stored(&self) -> bool {
        matches!(self, Self::Store(_))
    }
}

impl<'a> Window<'a> {
    #[inline(always)]
    pub fn of(bytes: &'a mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), len: bytes.len(), memory: PhantomData }
    }

    #[inline(always)]
    pub fn of_region<T>(region: &'a Region<T>) -> Self {
        Self { start: region.start() as *mut u8, len: region.len(), memory: PhantomData }
    }

    /// The shape's hull starts at `offset`. Says whether a load may have met a word that is unwritten.
    #[inline(always)]
    pub fn transfer(&self, shape: &Shape, offset: usize, values: &mut Values<'_>) -> bool {
        let mut seen = Seen::default();
        for (offset, run) in shape.placed(offset) {
            let (memory, len) = (self.at(offset, run.len()), run.len());
            // The next block is likely to go on from here, in more places than the processor can follow.
            let next = memory as u64 + len as u64;
            // SAFETY: each pointer has `len` bytes. The values are borrowed, so the memory is not among them.
            unsafe {
                match values {
                    Values::Store(values) => {
                        copy(memory, values[run.values(shape.size)][..len].as_ptr(), len, next, &mut Seen::default());
                    }
                    Values::Load(values) => match &mut values[run.values(shape.size)] {
                        values if values.len() == len => copy(values.as_mut_ptr(), memory, len, next, &mut seen),
                        values => repeat(values, memory, len, &mut seen),
                    },
                }
            }
        }
        seen.alone || seen.in_chunks.iter().fold(0, |any, found| any | found) != 0
    }

    /// The same answer from the words around some bytes.
    #[inline(never)]
    pub fn has_unwritten_word(&self, offset: usize, len: usize) -> bool {
        let mut words = offset / WORD_BYTES..(offset + len).div_ceil(WORD_BYTES).min(self.len / WORD_BYTES);
        // SAFETY: the pointer has the bytes of a word.
        words.any(|word| unsafe { self.at(word * WORD_BYTES, WORD_BYTES).cast::<u32>().read_unaligned() } == UNWRITTEN)
    }

    #[inline(always)]
    fn at(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= self.len && len <= self.len - offset);
        self.start.wrapping_add(offset)
    }
}

/// Whether the pattern of unwritten memory has passed: at each place in a chunk, and as a word alone.
#[derive(Default)]
struct Seen {
    in_chunks: Chunk,
    alone: bool,
}

impl Seen {
    #[inline(always)]
    fn note(&mut self, words: &Chunk) {
        self.in_chunks
            .iter_mut()
            .zip(words)
            .for_each(|(seen, &word)| *seen |= u32::from(word == UNWRITTEN).wrapping_neg());
    }
}

/// Most runs are so short that a call of `memcpy` would double their cost. As many bytes from `next` are prefetched.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
unsafe fn copy(to: *mut u8, from: *const u8, len: usize, next: u64, seen: &mut Seen) {
    // SAFETY: the caller's promise, and each part ends within `len` bytes.
    unsafe {
        if len >= CHUNK {
            let mut at = 0;
            while at + 2 * CHUNK < len {
                copy_chunk(to, from, at, seen);
                copy_chunk(to, from, at + CHUNK, seen);
                simd::prefetch(next + at as u64);
                at += 2 * CHUNK;
            }
            simd::prefetch(next + at as u64);
            copy_chunk(to, from, len.saturating_sub(2 * CHUNK), seen);
            copy_chunk(to, from, len - CHUNK, seen);
        } else if len.is_multiple_of(WORD_BYTES) {
            for at in (0..len).step_by(WORD_BYTES) {
                let word = from.add(at).cast::<u32>().read_unaligned();
                to.add(at).cast::<u32>().write_unaligned(word);
                seen.alone |= word == UNWRITTEN;
            }
        } else {
            to.copy_from_nonoverlapping(from, len);
        }
    }
}

/// # Safety
/// Both pointers have a chunk's bytes from `at`.
#[inline(always)]
unsafe fn copy_chunk(to: *mut u8, from: *const u8, at: usize, seen: &mut Seen) {
    // SAFETY: the caller's promise.
    unsafe {
        let chunk = from.add(at).cast::<Chunk>().read_unaligned();
        to.add(at).cast::<Chunk>().write_unaligned(chunk);
        seen.note(&chunk);
    }
}

/// Fills `to` with one value.
///
/// # Safety
/// `from` has `size` bytes, which is a power of two up to [`CHUNK`].
#[inline(always)]
unsafe fn repeat(to: &mut [u8], from: *const u8, size: usize, seen: &mut Seen) {
    // SAFETY: no more than `size` bytes are read.
    let chunk: [u8; CHUNK] = unsafe {
        match size {
            4 => bytemuck::cast([from.cast::<u32>().read_unaligned(); 8]),
            8 => bytemuck::cast([from.cast::<u64>().read_unaligned(); 4]),
            16 => bytemuck::cast([from.cast::<u128>().read_unaligned(); 2]),
            _ => std::array::from_fn(|index| from.add(index & (size - 1)).read()),
        }
    };
    seen.note(&bytemuck::cast(chunk));
    let (chunks, rest) = to.as_chunks_mut();
    chunks.fill(chunk);
    if !rest.is_empty() {
        rest.copy_from_slice(&chunk[..rest.len()]);
    }
}
