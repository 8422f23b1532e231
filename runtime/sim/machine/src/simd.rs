//! Compiles hot code twice, for any processor and for one with AVX2, and picks at run time.
//!
//! Only what is inlined into these wrappers gets the wider instructions, so callers mark their closures
//! `#[inline(always)]`.

#![allow(unsafe_code)]

use crate::lanes::{self, LANES, Mask};
use crate::registers::{Registers, Work};

/// Runs `work` with the best instructions that the processor has.
#[inline(always)]
pub fn run<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::run(work) };
    }
    work()
}

/// Boxes `work` for the best instructions that the processor has.
pub fn boxed(work: impl Fn(&mut Registers, Mask) + Send + Sync + 'static) -> Work {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::boxed(work) };
    }
    Box::new(work)
}

/// Copies the lanes of `mask`, which have 64 bits if `wide` and else 32. The compiler would branch on each lane.
#[inline(always)]
pub fn blend(to: &mut [u64; LANES], from: &[u64; LANES], mask: Mask, wide: bool) {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::blend(to, from, mask, wide) };
    }
    let size = if wide { 8 } else { 4 };
    let (to, from): (&mut [u8], &[u8]) = (bytemuck::bytes_of_mut(to), bytemuck::bytes_of(from));
    lanes::each(mask).for_each(|lane| to[lane * size..][..size].copy_from_slice(&from[lane * size..][..size]));
}

/// The lanes of a row of predicates, each 0 or 1, that hold.
#[inline(always)]
pub fn holding(row: &[u32; LANES]) -> Mask {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2.
    unsafe {
        use std::arch::x86_64::{__m128i, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32, _mm_slli_epi16};
        let [low, high]: [[__m128i; 4]; 2] = bytemuck::cast(*row);
        let half = |[a, b, c, d]: [__m128i; 4]| {
            _mm_movemask_epi8(_mm_slli_epi16::<7>(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d))))
                as Mask
        };
        half(high) << 16 | half(low)
    }
    #[cfg(not(target_arch = "x86_64"))]
    lanes::select(|lane| row[lane] != 0)
}

/// Whether within each half of a warp the addresses go up by `step`.
#[inline(always)]
pub fn halves_are_runs(row: &[u64; LANES], step: u64) -> bool {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::halves_are_runs(row, step) };
    }
    row.chunks(LANES / 2).all(|half| half.is_sorted_by(|a, b| *b == a.wrapping_add(step)))
}

/// Starts to bring the cache line at `address` in.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch(address: u64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch may name any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address as *const i8, std::arch::x86_64::_MM_HINT_T0);
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{LANES, Mask, Registers, Work};

    #[inline]
    pub fn is_available() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("bmi2")
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn halves_are_runs(row: &[u64; LANES], step: u64) -> bool {
        let mut deviation = _mm256_setzero_si256();
        for half in row.as_chunks::<16>().0 {
            let first = _mm256_set1_epi64x(half[0] as i64);
            for (index, &found) in (0..).zip(half.as_chunks::<4>().0) {
                let offsets = bytemuck::cast([0, 1, 2, 3].map(|lane| (4 * index + lane) * step));
                let origins = _mm256_sub_epi64(bytemuck::cast(found), offsets);
                deviation = _mm256_or_si256(deviation, _mm256_xor_si256(origins, first));
            }
        }
        _mm256_testz_si256(deviation, deviation) == 1
    }

    #[target_feature(enable = "avx2")]
    pub fn blend(to: &mut [u64; LANES], from: &[u64; LANES], mask: Mask, wide: bool) {
        let mut blend = |lanes: usize, bits: [u32; 8]| {
            let bits: __m256i = bytemuck::cast(bits);
            let chunks = to.as_chunks_mut::<4>().0.iter_mut().zip(from.as_chunks::<4>().0);
            for (index, (to, from)) in chunks.take(LANES / lanes).enumerate() {
                let own = _mm256_and_si256(_mm256_set1_epi32((mask >> (index * lanes)) as i32), bits);
                *to = bytemuck::cast(_mm256_blendv_epi8(
                    bytemuck::cast(*to),
                    bytemuck::cast(*from),
                    _mm256_cmpeq_epi32(own, bits),
                ));
            }
        };
        if wide { blend(4, [1, 1, 2, 2, 4, 4, 8, 8]) } else { blend(8, [1, 2, 4, 8, 16, 32, 64, 128]) }
    }

    #[target_feature(enable = "avx2,fma,bmi2")]
    pub fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    /// A closure inherits the features of the function around it.
    #[target_feature(enable = "avx2,fma,bmi2")]
    pub fn boxed(work: impl Fn(&mut Registers, Mask) + Send + Sync + 'static) -> Work {
        Box::new(move |registers, mask| work(registers, mask))
    }
}
