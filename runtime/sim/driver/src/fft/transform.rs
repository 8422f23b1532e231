//! Runs a transform of up to three axes in double precision, one axis at a time.

use std::sync::Arc;

use num_complex::Complex64;
use rustfft::{
    Fft, FftDirection,
    algorithm::{BluesteinsAlgorithm, Radix4},
};

use super::layout::Layout;
use crate::error::Result;

/// All of the input is read before any output is written, as the two may overlap.
pub fn run(layout: &Layout, arrays: [u64; 2], direction: FftDirection) -> Result {
    let (len, mut values) = (layout.row_length() as usize, Vec::new());
    for row in layout.rows(arrays, 0) {
        values.extend(row.entries()?);
    }
    if layout.elements[1].is_complex() {
        along_axis(&mut values, len, 1, direction);
        along_outer_axes(&mut values, layout, len, direction);
    } else {
        let half = len / 2 + 1;
        along_outer_axes(&mut values, layout, half, direction);
        let mirrored =
            |row: &[Complex64], index: usize| if index < half { row[index] } else { row[len - index].conj() };
        values = values.chunks(half).flat_map(|row| (0..len).map(move |index| mirrored(row, index))).collect();
        along_axis(&mut values, len, 1, direction);
    }
    layout.rows(arrays, 1).zip(values.chunks(len)).try_for_each(|(row, values)| row.store(values.iter().copied()))
}

fn along_outer_axes(values: &mut [Complex64], layout: &Layout, row_length: usize, direction: FftDirection) {
    let mut stride = row_length;
    for &len in layout.lengths.iter().rev().skip(1) {
        along_axis(values, len as usize, stride, direction);
        stride *= len as usize;
    }
}

fn along_axis(values: &mut [Complex64], len: usize, stride: usize, direction: FftDirection) {
    let fft = algorithm(len, direction);
    if stride == 1 {
        return fft.process(values);
    }
    for slab in values.chunks_mut(len * stride) {
        let mut lines: Vec<_> = (0..slab.len()).map(|index| slab[index % len * stride + index / len]).collect();
        fft.process(&mut lines);
        lines.into_iter().enumerate().for_each(|(index, value)| slab[index % len * stride + index / len] = value);
    }
}

/// These two cover every length. The crate's planner would have all its others compiled in each user's first build.
fn algorithm(len: usize, direction: FftDirection) -> Arc<dyn Fft<f64>> {
    if len.is_power_of_two() {
        Arc::new(Radix4::new(len, direction))
    } else {
        Arc::new(BluesteinsAlgorithm::new(len, algorithm((2 * len - 1).next_power_of_two(), direction)))
    }
}
