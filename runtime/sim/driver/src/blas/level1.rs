//! Routines on vectors.

use num_complex::Complex64;

use super::{
    Blas, BlasHandle, element,
    matrix::{Matrix, times},
};
use crate::{
    element::Element::{self, C32, C64, F32, F64, I32, I64},
    error::{Result, require},
    ffi::api,
    memory::{self, raw},
};

/// A scalar argument or result: its address and its type.
type Place = (u64, Element);

/// The routines on one vector take an increment that is not positive for no entries.
fn forward<Int: Into<i64> + Copy>(start: u64, element: Element, len: Int, increment: Int) -> Matrix {
    Matrix::vector(start, element, if increment.into() > 0 { len.into() } else { 0 }, increment)
}

fn axpy(handle: BlasHandle, alpha: Place, x: Matrix, y: Matrix) -> Result {
    let blas = Blas::find(handle)?;
    let alpha = blas.scalar(alpha.0, alpha.1)?;
    blas.submit(&[x], &[y], move || y.store(x.scaled(alpha.get()?)?.zip(y.entries()?).map(|(x, y)| x + y)))
}

fn scal(handle: BlasHandle, alpha: Place, x: Matrix) -> Result {
    let blas = Blas::find(handle)?;
    let alpha = blas.scalar(alpha.0, alpha.1)?;
    blas.submit(&[], &[x], move || {
        let alpha = alpha.get()?;
        x.store(x.entries()?.map(|x| times(alpha, x)))
    })
}

/// Moves bits, not numbers: programs copy other data with it too.
fn copy(handle: BlasHandle, x: Matrix, y: Matrix) -> Result {
    Blas::find(handle)?.submit(&[x], &[y], move || {
        x.addresses()?.zip(y.addresses()?).for_each(|(from, to)| raw::copy(to, from, x.element.size()));
        Ok(())
    })
}

fn swap(handle: BlasHandle, x: Matrix, y: Matrix) -> Result {
    Blas::find(handle)?.submit(&[], &[x, y], move || {
        let old: Vec<_> = x.entries()?.collect();
        x.store(y.entries()?)?;
        y.store(old)
    })
}

fn rot(handle: BlasHandle, x: Matrix, y: Matrix, cosine: u64, sine: u64) -> Result {
    let blas = Blas::find(handle)?;
    let (cosine, sine) = (blas.scalar(cosine, x.element.real())?, blas.scalar(sine, x.element)?);
    blas.submit(&[], &[x, y], move || {
        let (c, s) = (cosine.get()?, sine.get()?);
        let old: Vec<_> = x.entries()?.zip(y.entries()?).collect();
        x.store(old.iter().map(|&(x, y)| times(c, x) + times(s, y)))?;
        y.store(old.iter().map(|&(x, y)| times(c, y) - times(s.conj(), x)))
    })
}

/// Makes the rotation that zeroes `b`. The places are those of `a`, `b`, the cosine and the sine.
fn rotg(handle: BlasHandle, element: Element, places: [u64; 4]) -> Result {
    require(!places.contains(&0))?;
    let compute = move || {
        let (a, b) = (element.read(places[0]).re, element.read(places[1]).re);
        let radius = a.hypot(b).copysign(if a.abs() > b.abs() { a } else { b });
        let (cosine, sine) = if radius == 0.0 { (1.0, 0.0) } else { (a / radius, b / radius) };
        // One number from which the rotation can be rebuilt.
        let packed = match (a.abs() > b.abs() || radius == 0.0, cosine == 0.0) {
            (true, _) => sine,
            (false, true) => 1.0,
            (false, false) => cosine.recip(),
        };
        places.into_iter().zip([radius, packed, cosine, sine]).for_each(|(to, value)| element.write(to, value.into()));
        Ok(())
    };
    let blas = Blas::find(handle)?;
    if !blas.device_pointers {
        return compute();
    }
    blas.submit(&[], &[], move || {
        places.into_iter().try_for_each(|at| memory::check_range(at, element.size())).and_then(|()| compute())
    })
}

fn dot(handle: BlasHandle, x: Matrix, y: Matrix, result: Place) -> Result {
    Blas::find(handle)?
        .reduce(&[x, y], result.0, result.1, move || Ok(x.entries()?.zip(y.entries()?).map(|(x, y)| times(x, y)).sum()))
}

fn nrm2(handle: BlasHandle, x: Matrix, result: Place) -> Result {
    Blas::find(handle)?.reduce(&[x], result.0, result.1, move || {
        // Dividing by a power of two near the largest entry is exact, and keeps the squares in range.
        let largest = x.entries()?.map(|x| x.re.abs().max(x.im.abs())).fold(0.0, f64::max);
        let scale = if largest.is_normal() { largest.log2().floor().min(1023.0).exp2() } else { 1.0 };
        Ok((scale * x.entries()?.fold(0.0, |sum, x| sum + (x / scale).norm_sqr()).sqrt()).into())
    })
}

fn asum(handle: BlasHandle, x: Matrix, result: Place) -> Result {
    Blas::find(handle)?
        .reduce(&[x], result.0, result.1, move || Ok(x.entries()?.fold(0.0, |sum, x| sum + x.l1_norm()).into()))
}

/// The first entry that no other `beats` in size, counted from 1.
fn extreme(handle: BlasHandle, x: Matrix, result: Place, beats: fn(&f64, &f64) -> bool) -> Result {
    Blas::find(handle)?.reduce(&[x], result.0, result.1, move || {
        let sizes = x.entries()?.map(|x| x.l1_norm()).zip(1_u64..);
        let best = sizes.reduce(|best, next| if beats(&next.0, &best.0) { next } else { best });
        Ok(Complex64::from(best.map_or(0, |(_, index)| index) as f64))
    })
}

macro_rules! routines {
    (
        $(typed $element:ident $int:ty, $index:ident:
            $axpy:ident $scal:ident $copy:ident $swap:ident $rot:ident
            $dot:ident $nrm2:ident $asum:ident $amax:ident $amin:ident;
        )*
        $(complex $complex:ident $complex_int:ty: $dotc:ident $real_scal:ident;)*
        $(real $real:ident: $rotg:ident;)*
        $(mixed $ex_int:ty: $axpy_ex:ident $scal_ex:ident $dot_ex:ident $dotc_ex:ident $nrm2_ex:ident;)*
    ) => {
        api!($(
            fn $axpy(handle: BlasHandle, n: $int, alpha: u64, x: u64, inc_x: $int, y: u64, inc_y: $int) -> Result {
                let (x, y) = (Matrix::vector(x, $element, n, inc_x), Matrix::vector(y, $element, n, inc_y));
                axpy(handle, (alpha, $element), x, y)
            }

            fn $scal(handle: BlasHandle, n: $int, alpha: u64, x: u64, inc: $int) -> Result {
                scal(handle, (alpha, $element), forward(x, $element, n, inc))
            }

            fn $copy(handle: BlasHandle, n: $int, x: u64, inc_x: $int, y: u64, inc_y: $int) -> Result {
                copy(handle, Matrix::vector(x, $element, n, inc_x), Matrix::vector(y, $element, n, inc_y))
            }

            fn $swap(handle: BlasHandle, n: $int, x: u64, inc_x: $int, y: u64, inc_y: $int) -> Result {
                swap(handle, Matrix::vector(x, $element, n, inc_x), Matrix::vector(y, $element, n, inc_y))
            }

            fn $rot(handle: BlasHandle, n: $int, x: u64, inc_x: $int, y: u64, inc_y: $int, c: u64, s: u64) -> Result {
                rot(handle, Matrix::vector(x, $element, n, inc_x), Matrix::vector(y, $element, n, inc_y), c, s)
            }

            fn $dot(handle: BlasHandle, n: $int, x: u64, inc_x: $int, y: u64, inc_y: $int, result: u64) -> Result {
                let (x, y) = (Matrix::vector(x, $element, n, inc_x), Matrix::vector(y, $element, n, inc_y));
                dot(handle, x, y, (result, $element))
            }

            fn $nrm2(handle: BlasHandle, n: $int, x: u64, inc: $int, result: u64) -> Result {
                nrm2(handle, forward(x, $element, n, inc), (result, $element.real()))
            }

            fn $asum(handle: BlasHandle, n: $int, x: u64, inc: $int, result: u64) -> Result {
                asum(handle, forward(x, $element, n, inc), (result, $element.real()))
            }

            fn $amax(handle: BlasHandle, n: $int, x: u64, inc: $int, result: u64) -> Result {
                extreme(handle, forward(x, $element, n, inc), (result, $index), f64::gt)
            }

            fn $amin(handle: BlasHandle, n: $int, x: u64, inc: $int, result: u64) -> Result {
                extreme(handle, forward(x, $element, n, inc), (result, $index), f64::lt)
            }
        )* $(
            fn $dotc(
                handle: BlasHandle, n: $complex_int, x: u64, inc_x: $complex_int,
                y: u64, inc_y: $complex_int, result: u64,
            ) -> Result {
                let (x, y) = (Matrix::vector(x, $complex, n, inc_x), Matrix::vector(y, $complex, n, inc_y));
                dot(handle, x.conjugated(true), y, (result, $complex))
            }

            fn $real_scal(handle: BlasHandle, n: $complex_int, alpha: u64, x: u64, inc: $complex_int) -> Result {
                scal(handle, (alpha, $complex.real()), forward(x, $complex, n, inc))
            }
        )* $(
            fn $rotg(handle: BlasHandle, a: u64, b: u64, cosine: u64, sine: u64) -> Result {
                rotg(handle, $real, [a, b, cosine, sine])
            }
        )* $(
            fn $axpy_ex(
                handle: BlasHandle, n: $ex_int, alpha: u64, alpha_type: u32,
                x: u64, x_type: u32, inc_x: $ex_int, y: u64, y_type: u32, inc_y: $ex_int,
            ) -> Result {
                let x = Matrix::vector(x, element(x_type)?, n, inc_x);
                let y = Matrix::vector(y, element(y_type)?, n, inc_y);
                axpy(handle, (alpha, element(alpha_type)?), x, y)
            }

            fn $scal_ex(
                handle: BlasHandle, n: $ex_int, alpha: u64, alpha_type: u32, x: u64, x_type: u32, inc: $ex_int,
            ) -> Result {
                scal(handle, (alpha, element(alpha_type)?), forward(x, element(x_type)?, n, inc))
            }

            fn $dot_ex(
                handle: BlasHandle, n: $ex_int, x: u64, x_type: u32, inc_x: $ex_int,
                y: u64, y_type: u32, inc_y: $ex_int, result: u64, result_type: u32,
            ) -> Result {
                let x = Matrix::vector(x, element(x_type)?, n, inc_x);
                let y = Matrix::vector(y, element(y_type)?, n, inc_y);
                dot(handle, x, y, (result, element(result_type)?))
            }

            fn $dotc_ex(
                handle: BlasHandle, n: $ex_int, x: u64, x_type: u32, inc_x: $ex_int,
                y: u64, y_type: u32, inc_y: $ex_int, result: u64, result_type: u32,
            ) -> Result {
                let x = Matrix::vector(x, element(x_type)?, n, inc_x);
                let y = Matrix::vector(y, element(y_type)?, n, inc_y);
                dot(handle, x.conjugated(true), y, (result, element(result_type)?))
            }

            fn $nrm2_ex(
                handle: BlasHandle, n: $ex_int, x: u64, x_type: u32, inc: $ex_int, result: u64, result_type: u32,
            ) -> Result {
                nrm2(handle, forward(x, element(x_type)?, n, inc), (result, element(result_type)?))
            }
        )*);
    };
}

routines! {
    typed F32 i32, I32:
        cublasSaxpy_v2 cublasSscal_v2 cublasScopy_v2 cublasSswap_v2 cublasSrot_v2
        cublasSdot_v2 cublasSnrm2_v2 cublasSasum_v2 cublasIsamax_v2 cublasIsamin_v2;
    typed F64 i32, I32:
        cublasDaxpy_v2 cublasDscal_v2 cublasDcopy_v2 cublasDswap_v2 cublasDrot_v2
        cublasDdot_v2 cublasDnrm2_v2 cublasDasum_v2 cublasIdamax_v2 cublasIdamin_v2;
    typed C32 i32, I32:
        cublasCaxpy_v2 cublasCscal_v2 cublasCcopy_v2 cublasCswap_v2 cublasCrot_v2
        cublasCdotu_v2 cublasScnrm2_v2 cublasScasum_v2 cublasIcamax_v2 cublasIcamin_v2;
    typed C64 i32, I32:
        cublasZaxpy_v2 cublasZscal_v2 cublasZcopy_v2 cublasZswap_v2 cublasZrot_v2
        cublasZdotu_v2 cublasDznrm2_v2 cublasDzasum_v2 cublasIzamax_v2 cublasIzamin_v2;
    typed F32 i64, I64:
        cublasSaxpy_v2_64 cublasSscal_v2_64 cublasScopy_v2_64 cublasSswap_v2_64 cublasSrot_v2_64
        cublasSdot_v2_64 cublasSnrm2_v2_64 cublasSasum_v2_64 cublasIsamax_v2_64 cublasIsamin_v2_64;
    typed F64 i64, I64:
        cublasDaxpy_v2_64 cublasDscal_v2_64 cublasDcopy_v2_64 cublasDswap_v2_64 cublasDrot_v2_64
        cublasDdot_v2_64 cublasDnrm2_v2_64 cublasDasum_v2_64 cublasIdamax_v2_64 cublasIdamin_v2_64;
    typed C32 i64, I64:
        cublasCaxpy_v2_64 cublasCscal_v2_64 cublasCcopy_v2_64 cublasCswap_v2_64 cublasCrot_v2_64
        cublasCdotu_v2_64 cublasScnrm2_v2_64 cublasScasum_v2_64 cublasIcamax_v2_64 cublasIcamin_v2_64;
    typed C64 i64, I64:
        cublasZaxpy_v2_64 cublasZscal_v2_64 cublasZcopy_v2_64 cublasZswap_v2_64 cublasZrot_v2_64
        cublasZdotu_v2_64 cublasDznrm2_v2_64 cublasDzasum_v2_64 cublasIzamax_v2_64 cublasIzamin_v2_64;
    complex C32 i32: cublasCdotc_v2 cublasCsscal_v2;
    complex C64 i32: cublasZdotc_v2 cublasZdscal_v2;
    complex C32 i64: cublasCdotc_v2_64 cublasCsscal_v2_64;
    complex C64 i64: cublasZdotc_v2_64 cublasZdscal_v2_64;
    real F32: cublasSrotg_v2;
    real F64: cublasDrotg_v2;
    mixed i32: cublasAxpyEx cublasScalEx cublasDotEx cublasDotcEx cublasNrm2Ex;
    mixed i64: cublasAxpyEx_64 cublasScalEx_64 cublasDotEx_64 cublasDotcEx_64 cublasNrm2Ex_64;
}
