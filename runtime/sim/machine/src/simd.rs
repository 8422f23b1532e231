//! Compiles hot code twice, for any processor and for one with AVX2, and picks at run time.
//!
//! Only what is inlined into these wrappers gets the wider instructions, so callers mark their closures
//! `#[inline(always)]`.

#![allow(unsafe_code)]

use crate::lanes::{self, LANES, Mask};
use crate::registers::{Lane, Registers, Work};

/// Room for a warp's lanes of 64 bits, at the start of a cache line.
#[derive(Clone, Copy, Hash)]
#[repr(C, align(64))]
pub struct Line([u64; LANES]);

// SAFETY: it is an array of numbers, whose size is a multiple of its alignment.
unsafe impl bytemuck::Zeroable for Line {}
// SAFETY: the same.
unsafe impl bytemuck::Pod for Line {}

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

/// Boxes `work` for vector instructions. An x86-64 processor without AVX2 is too rare to compile all of it again for.
pub fn boxed(work: impl Fn(&mut Registers, Mask) + Send + Sync + 'static) -> Option<Box<dyn Work>> {
    #[cfg(target_arch = "x86_64")]
    return avx2::is_available().then(|| Box::new(avx2::Wide(work)) as _);
    #[cfg(not(target_arch = "x86_64"))]
    Some(Box::new(work))
}

/// Copies the lanes of `mask`. The compiler would branch on each lane.
#[inline(always)]
pub fn blend<T: Lane>(to: &mut [T; LANES], from: &[T; LANES], mask: Mask) {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::blend(bytemuck::cast_slice_mut(to), bytemuck::cast_slice(from), mask) };
    }
    lanes::each(mask).for_each(|lane| to[lane] = from[lane]);
}

/// The lanes whose values are `step` past that of the lane before, and those whose values are the same as that.
#[inline(always)]
pub fn steps(row: &[u64; LANES], step: u64) -> [Mask; 2] {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::steps(row, step) };
    }
    [step, 0].map(|step| lanes::select(|lane| lane > 0 && row[lane] == row[lane - 1].wrapping_add(step)))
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

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn steps(row: &[u64; LANES], step: u64) -> [Mask; 2] {
        let (mut masks, mut before) = ([0; 2], _mm256_setzero_si256());
        for (index, &values) in row.as_chunks::<4>().0.iter().enumerate() {
            let rotated = _mm256_permute4x64_epi64::<0b10_01_00_11>(bytemuck::cast(values));
            let steps = _mm256_sub_epi64(bytemuck::cast(values), _mm256_blend_epi32::<0b11>(rotated, before));
            for (mask, step) in masks.iter_mut().zip([step, 0]) {
                let equal = _mm256_cmpeq_epi64(steps, _mm256_set1_epi64x(step as i64));
                *mask |= (_mm256_movemask_pd(_mm256_castsi256_pd(equal)) as Mask) << (4 * index);
            }
            before = rotated;
        }
        [masks[0] & !1, masks[1] & !1]
    }

    /// For a warp's lanes of 32 or of 64 bits.
    #[target_feature(enable = "avx2")]
    pub fn blend(to: &mut [[u32; 8]], from: &[[u32; 8]], mask: Mask) {
        let (lanes, bits) =
            if to.len() == 8 { (4, [1, 1, 2, 2, 4, 4, 8, 8]) } else { (8, [1, 2, 4, 8, 16, 32, 64, 128]) };
        let bits = bytemuck::cast::<[u32; 8], __m256i>(bits);
        for (index, (to, from)) in to.iter_mut().zip(from).enumerate() {
            let own = _mm256_and_si256(_mm256_set1_epi32((mask >> (index * lanes)) as i32), bits);
            *to = bytemuck::cast(_mm256_blendv_epi8(
                bytemuck::cast(*to),
                bytemuck::cast(*from),
                _mm256_cmpeq_epi32(own, bits),
            ));
        }
    }

    #[target_feature(enable = "avx2,fma,bmi2")]
    pub fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    /// Only made if the processor has the features.
    pub struct Wide<F>(pub F);

    impl<F: Fn(&mut Registers, Mask) + Send + Sync> Work for Wide<F> {
        fn run(&self, registers: &mut Registers, mask: Mask) {
            // SAFETY: it exists.
            unsafe { call(&self.0, registers, mask) }
        }
    }

    #[target_feature(enable = "avx2,fma,bmi2")]
    fn call(work: &impl Fn(&mut Registers, Mask), registers: &mut Registers, mask: Mask) {
        work(registers, mask);
    }
}
