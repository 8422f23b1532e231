//! cuFFT: plans, and the calls that run them.

mod layout;
mod transform;

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicI32, Ordering},
    },
};

use rustfft::FftDirection::{self, Forward, Inverse};

use self::layout::{Layout, Storage};
use crate::{
    blas::{self, Blas},
    driver::{self, StreamHandle},
    element::Element::{self, C32, C64, F32, F64},
    error::{Error, Result, require},
    ffi::{In, Out, api},
    lock,
};

/// The release of cuFFT that the simulator stands for: major, minor and patch.
const VERSION: [i32; 3] = [12, 0, 0];
/// No transform here needs a work area, but a program may not expect to allocate an empty one.
const WORK_BYTES: usize = 256;

#[derive(Clone)]
struct Plan {
    stream: StreamHandle,
    /// `None` until the plan is made.
    layout: Option<Layout>,
}

static PLANS: Mutex<BTreeMap<i32, Plan>> = Mutex::new(BTreeMap::new());

fn with<T>(handle: i32, action: impl FnOnce(&mut Plan) -> T) -> Result<T> {
    lock(&PLANS).get_mut(&handle).map(action).ok_or(Error::InvalidHandle)
}

fn create(handle: Out<i32>, layout: Option<Layout>) -> Result {
    static NEXT: AtomicI32 = AtomicI32::new(1);
    driver::ensure_context()?;
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    handle.set(number)?;
    lock(&PLANS).insert(number, Plan { stream: StreamHandle::NULL, layout });
    Ok(())
}

fn make(handle: i32, layout: Layout, work: Out<usize>) -> Result {
    work.offer(WORK_BYTES);
    with(handle, |plan| plan.layout = Some(layout))
}

/// The input's and the output's, from a `cufftType`.
fn elements(kind: u32) -> Result<[Element; 2]> {
    Ok(match kind {
        0x29 => [C32, C32],
        0x2a => [F32, C32],
        0x2c => [C32, F32],
        0x69 => [C64, C64],
        0x6a => [F64, C64],
        0x6c => [C64, F64],
        _ => return Err(Error::InvalidType),
    })
}

fn basic(lengths: &[i32], kind: u32, batch: i32) -> Result<Layout> {
    Layout::new(lengths.iter().map(|&length| length.into()).collect(), batch.into(), elements(kind)?, None)
}

/// Each side is given by its stored lengths, its stride and the distance between the members of the batch.
fn advanced<T: Copy + Into<i64>>(
    rank: i32,
    lengths: In<T>,
    sides: [(In<T>, T, T); 2],
    elements: [Element; 2],
    batch: T,
) -> Result<Layout> {
    if !(1..=3).contains(&rank) {
        return Err(Error::InvalidSize);
    }
    let axes = |array: In<T>| Ok(array.items(rank as usize)?.into_iter().map(T::into).collect());
    let [input, output] = sides.map(|(lengths, stride, distance)| {
        axes(lengths).ok().map(|lengths| Storage { lengths, stride: stride.into(), distance: distance.into() })
    });
    Layout::new(axes(lengths)?, batch.into(), elements, input.zip(output).map(Into::into))
}

/// Only a transform between complex numbers has a choice of direction.
fn execute(handle: i32, expected: Option<[Element; 2]>, arrays: [u64; 2], sign: i32) -> Result {
    let Plan { stream, layout } = with(handle, |plan| plan.clone())?;
    let layout = layout.filter(|layout| expected.is_none_or(|elements| elements == layout.elements));
    let layout = layout.ok_or(Error::InvalidHandle)?;
    require(!arrays.contains(&0))?;
    let direction: FftDirection = match (layout.elements.map(Element::is_complex), sign) {
        ([false, _], _) | ([_, true], -1) => Forward,
        ([_, false], _) | (_, 1) => Inverse,
        _ => return Err(Error::InvalidValue),
    };
    driver::ensure_context()?;
    let [input, output] = [0, 1].map(|side| layout.rows(arrays, side).next());
    Blas::on(stream, false)
        .submit(input.as_slice(), output.as_slice(), move || transform::run(&layout, arrays, direction))
}

/// The four calls that take one description of a plan: to create it, to make it, and to ask for its work area.
macro_rules! plans {
    ($($($create:ident $estimate:ident)? : $make:ident $size:ident $parameters:tt => $layout:expr;)*) => {
        $(plans!(@made $make $size $parameters $layout); $(plans!(@new $create $estimate $parameters $layout);)?)*
    };
    (@made $make:ident $size:ident ($($name:ident: $type:ty),*) $layout:expr) => {
        api!(
            fn $make(handle: i32, $($name: $type,)* work: Out<usize>) -> Result {
                make(handle, $layout?, work)
            }

            fn $size(handle: i32, $($name: $type,)* work: Out<usize>) -> Result {
                $layout.and_then(|_| cufftGetSize(handle, work))
            }
        );
    };
    (@new $create:ident $estimate:ident ($($name:ident: $type:ty),*) $layout:expr) => {
        api!(
            fn $create(handle: Out<i32>, $($name: $type),*) -> Result {
                create(handle, Some($layout?))
            }

            fn $estimate($($name: $type,)* work: Out<usize>) -> Result {
                $layout.and_then(|_| work.set(WORK_BYTES))
            }
        );
    };
}

plans! {
    cufftPlan1d cufftEstimate1d: cufftMakePlan1d cufftGetSize1d (x: i32, kind: u32, batch: i32) =>
        basic(&[x], kind, batch);
    cufftPlan2d cufftEstimate2d: cufftMakePlan2d cufftGetSize2d (x: i32, y: i32, kind: u32) => basic(&[x, y], kind, 1);
    cufftPlan3d cufftEstimate3d: cufftMakePlan3d cufftGetSize3d (x: i32, y: i32, z: i32, kind: u32) =>
        basic(&[x, y, z], kind, 1);
    cufftPlanMany cufftEstimateMany: cufftMakePlanMany cufftGetSizeMany (
        rank: i32, n: In<i32>, iembed: In<i32>, istride: i32, idist: i32,
        oembed: In<i32>, ostride: i32, odist: i32, kind: u32, batch: i32
    ) => advanced(rank, n, [(iembed, istride, idist), (oembed, ostride, odist)], elements(kind)?, batch);
    : cufftMakePlanMany64 cufftGetSizeMany64 (
        rank: i32, n: In<i64>, iembed: In<i64>, istride: i64, idist: i64,
        oembed: In<i64>, ostride: i64, odist: i64, kind: u32, batch: i64
    ) => advanced(rank, n, [(iembed, istride, idist), (oembed, ostride, odist)], elements(kind)?, batch);
    : cufftXtMakePlanMany cufftXtGetSizeMany (
        rank: i32, n: In<i64>, iembed: In<i64>, istride: i64, idist: i64, itype: u32,
        oembed: In<i64>, ostride: i64, odist: i64, otype: u32, batch: i64
    ) => {
        let elements = [blas::element(itype)?, blas::element(otype)?];
        advanced(rank, n, [(iembed, istride, idist), (oembed, ostride, odist)], elements, batch)
    };
}

api!(
    fn cufftCreate(handle: Out<i32>) -> Result {
        create(handle, None)
    }

    fn cufftDestroy(handle: i32) -> Result {
        lock(&PLANS).remove(&handle).map(drop).ok_or(Error::InvalidHandle)
    }

    fn cufftSetStream(handle: i32, stream: StreamHandle) -> Result {
        with(handle, |plan| plan.stream = stream)
    }

    fn cufftGetSize(handle: i32, work: Out<usize>) -> Result {
        with(handle, |_| work.set(WORK_BYTES))?
    }

    #[alias(cufftSetAutoAllocation)]
    fn cufftSetWorkArea(handle: i32) -> Result {
        with(handle, |_| ())
    }

    fn cufftExecC2C(handle: i32, input: u64, output: u64, sign: i32) -> Result {
        execute(handle, Some([C32, C32]), [input, output], sign)
    }

    fn cufftExecZ2Z(handle: i32, input: u64, output: u64, sign: i32) -> Result {
        execute(handle, Some([C64, C64]), [input, output], sign)
    }

    fn cufftExecR2C(handle: i32, input: u64, output: u64) -> Result {
        execute(handle, Some([F32, C32]), [input, output], 0)
    }

    fn cufftExecD2Z(handle: i32, input: u64, output: u64) -> Result {
        execute(handle, Some([F64, C64]), [input, output], 0)
    }

    fn cufftExecC2R(handle: i32, input: u64, output: u64) -> Result {
        execute(handle, Some([C32, F32]), [input, output], 0)
    }

    fn cufftExecZ2D(handle: i32, input: u64, output: u64) -> Result {
        execute(handle, Some([C64, F64]), [input, output], 0)
    }

    fn cufftXtExec(handle: i32, input: u64, output: u64, sign: i32) -> Result {
        execute(handle, None, [input, output], sign)
    }

    fn cufftGetVersion(version: Out<i32>) -> Result {
        version.set(1000 * VERSION[0] + 100 * VERSION[1] + VERSION[2])
    }

    fn cufftGetProperty(property: u32, value: Out<i32>) -> Result {
        value.set(*VERSION.get(property as usize).ok_or(Error::InvalidValue)?)
    }
);

mod unsupported {
    crate::ffi::refused! {
        "a plan's properties are not simulated" => [
            cufftGetPlanPropertyInt64 cufftResetPlanProperty cufftSetPlanPropertyInt64 cufftXtSetWorkAreaPolicy
        ]
        "callbacks are not simulated" => [
            cufftXtClearCallback cufftXtSetCallback cufftXtSetCallbackSharedSize cufftXtSetJITCallback
        ]
        "transforms on several devices are not simulated" => [
            cufftXtExecDescriptor cufftXtExecDescriptorC2C cufftXtExecDescriptorC2R cufftXtExecDescriptorD2Z
            cufftXtExecDescriptorR2C cufftXtExecDescriptorZ2D cufftXtExecDescriptorZ2Z cufftXtFree cufftXtMalloc
            cufftXtMemcpy cufftXtQueryPlan cufftXtSetGPUs cufftXtSetWorkArea
        ]
    }
}
