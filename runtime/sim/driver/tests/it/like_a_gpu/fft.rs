//! cuFFT, against the definition of the transform.

use std::{f64::consts::TAU, ptr::null_mut};

use cudarc::cufft::sys::{cufftType_t::*, *};

use super::numbers::{C, Numbers, assert_close};
use crate::harness::{assert_codes, correct};

fn point(lengths: &[i32], index: usize) -> Vec<usize> {
    let inner = |axis: usize| lengths[axis + 1..].iter().product::<i32>() as usize;
    (0..lengths.len()).map(|axis| index / inner(axis) % lengths[axis] as usize).collect()
}

fn definition(lengths: &[i32], signal: &[C], sign: i32) -> Vec<C> {
    let turns = |j, k| -> f64 {
        let axes = point(lengths, j).into_iter().zip(point(lengths, k)).zip(lengths);
        axes.map(|((j, k), &length)| (j * k) as f64 / f64::from(length)).sum()
    };
    let mode = |k| signal.iter().enumerate().map(|(j, x)| x * C::cis(f64::from(sign) * TAU * turns(j, k))).sum();
    (0..signal.len()).map(mode).collect()
}

/// Each side has stored lengths, a stride and a distance, unless it is packed.
fn plan(numbers: &Numbers, lengths: &[i32], sides: Option<[(&[i32], i32, i32); 2]>, kind: cufftType) -> cufftHandle {
    let (mut plan, rank, n) = (0, lengths.len() as i32, lengths.as_ptr().cast_mut());
    let sides =
        sides.map(|sides| sides.map(|(stored, stride, distance)| (stored.as_ptr().cast_mut(), stride, distance)));
    let [i, o] = sides.unwrap_or([(null_mut(), 1, 0); 2]);
    assert_codes! {
        cufftPlanMany(&mut plan, rank, n, i.0, i.1, i.2, o.0, o.1, o.2, kind, 2) => 0,
        cufftSetStream(plan, numbers.stream.cu_stream().cast()) => 0,
    }
    plan
}

const SHAPES: [&[i32]; 7] = [&[2], &[7], &[16], &[3, 6], &[4, 5], &[2, 3, 4], &[3, 2, 5]];

#[test]
fn complex_transforms_follow_strides_and_leave_the_gaps() {
    correct(|| {
        let mut numbers = Numbers::new();
        for (lengths, sign) in SHAPES.into_iter().zip([-1, 1].into_iter().cycle()) {
            let stored: Vec<i32> = lengths.iter().map(|length| length + 1).collect();
            let sides = [(lengths, 2, 1), (&stored[..], 3, 250)];
            let place = |side: usize, member: usize, index| {
                let (stored, stride, distance) = sides[side];
                let at = point(lengths, index).iter().zip(stored).fold(0, |at, (&i, &length)| at * length as usize + i);
                member * distance as usize + at * stride as usize
            };
            let (input, mut expected) = (numbers.draw(500), numbers.draw(500));
            let (plan, output) = (plan(&numbers, lengths, Some(sides), CUFFT_Z2Z), numbers.up(&expected));
            assert_codes!(cufftExecZ2Z(plan, numbers.up(&input), output, sign) => 0,);
            for member in 0..2 {
                let count = lengths.iter().product::<i32>() as usize;
                let signal: Vec<_> = (0..count).map(|index| input[place(0, member, index)]).collect();
                for (index, mode) in definition(lengths, &signal, sign).into_iter().enumerate() {
                    expected[place(1, member, index)] = mode;
                }
            }
            assert_close(&numbers.complex(output, 500), &expected);
        }
    });
}

#[test]
fn real_transforms_keep_half_of_the_spectrum_and_pad_their_rows_in_place() {
    correct(|| {
        let mut numbers = Numbers::new();
        for (lengths, is_in_place) in SHAPES.into_iter().flat_map(|lengths| [(lengths, false), (lengths, true)]) {
            let (count, len) = (lengths.iter().product::<i32>() as usize, lengths[lengths.len() - 1] as usize);
            let (half, signal) = (len / 2 + 1, numbers.draw(2 * count).iter().map(|x| x.re.into()).collect::<Vec<C>>());
            let room = if is_in_place { 2 * half } else { len };
            let rows = signal.chunks(len).flat_map(|row| (0..room).map(|index| row.get(index).map_or(0.0, |x| x.re)));
            let spectrum: Vec<_> = signal.chunks(count).flat_map(|signal| definition(lengths, signal, -1)).collect();
            let spectrum: Vec<_> = spectrum.chunks(len).flat_map(|row| row[..half].to_vec()).collect();

            let reals: *mut f64 = numbers.up(&rows.collect::<Vec<_>>());
            let modes = if is_in_place { reals.cast() } else { numbers.room::<C, _>(spectrum.len()) };
            assert_codes!(cufftExecD2Z(plan(&numbers, lengths, None, CUFFT_D2Z), reals, modes) => 0,);
            assert_close(&numbers.complex(modes, spectrum.len()), &spectrum);
            assert_codes!(cufftExecZ2D(plan(&numbers, lengths, None, CUFFT_Z2D), modes, reals) => 0,);
            let back = numbers.down::<f64>(reals, 2 * count / len * room);
            let back: Vec<C> =
                back.chunks(room).flat_map(|row| &row[..len]).map(|x| (x / count as f64).into()).collect();
            assert_close(&back, &signal);
        }
    });
}

#[test]
fn misuse_of_a_plan_is_an_error() {
    correct(|| {
        let (numbers, mut other) = (Numbers::new(), 0);
        let (plan, array) = (plan(&numbers, &[4], None, CUFFT_C2C), numbers.up(&[0.0_f32; 16]));
        assert_codes! {
            cufftPlan1d(&mut other, 0, CUFFT_C2C, 1) => 8,
            cufftExecC2C(plan, array, array, -1) => 0,
            cufftDestroy(plan) => 0,
            cufftExecC2C(plan, array, array, -1) => 1,
        }
    });
}
