//! cuFFT: the layout of a transform's arrays, as its plan was given it.

use std::{collections::BTreeMap, sync::Mutex};

use inflight_effects::{Arg, Descriptor, ElementSize, Extent, Lengths, Operand, PlanTypes};
use inflight_order::Mode;

use crate::{
    lock,
    table::{Arguments, Shape, Word},
};

static PLANS: Mutex<BTreeMap<i32, Plan>> = Mutex::new(BTreeMap::new());

struct Plan {
    lengths: Vec<i64>,
    batch: i64,
    /// Of the input and the output.
    elements: [ElementSize; 2],
    /// Of the input and the output. `None` if both are packed.
    storage: Option<[Storage; 2]>,
}

/// In elements.
struct Storage {
    lengths: Vec<i64>,
    stride: i64,
    distance: i64,
}

/// cuFFT has accepted these arguments, so there are at most three axes.
pub fn remember(handle: i32, described: &inflight_effects::Plan, arguments: &Arguments) {
    let Some(elements) = elements(described.types, arguments) else { return forget(handle) };
    let (lengths, storage) = match described.lengths {
        Lengths::Given(ref lengths) => (lengths.iter().map(|&length| arguments.count(length)).collect(), None),
        Lengths::Advanced { rank, lengths, input, output } => {
            let array =
                |array| (0..arguments[rank].int() as usize).map(|axis| arguments.count_at(array, axis)).collect();
            let storage = |[lengths, stride, distance]: [Arg; 3]| Storage {
                lengths: array(lengths),
                stride: arguments.count(stride),
                distance: arguments.count(distance),
            };
            let is_packed = [input, output].iter().any(|side| arguments[side[0]] == Word::NULL);
            (array(lengths), (!is_packed).then(|| [input, output].map(storage)))
        }
    };
    let batch = described.batch.map_or(1, |batch| arguments.count(batch));
    lock(&PLANS).insert(handle, Plan { lengths, batch, elements, storage });
}

pub fn forget(handle: i32) {
    lock(&PLANS).remove(&handle);
}

fn elements(types: PlanTypes, arguments: &Arguments) -> Option<[ElementSize; 2]> {
    let [real, double] = [32, 64].map(ElementSize::real);
    let [complex, double_complex] = [64, 128].map(ElementSize::complex);
    Some(match types {
        PlanTypes::Each(types) => {
            let [input, output] = types.map(|it| ElementSize::of_cuda_type(arguments[it].int()));
            [input?, output?]
        }
        PlanTypes::Transform(kind) => match arguments[kind].int() {
            0x29 => [complex; 2],
            0x2a => [real, complex],
            0x2c => [complex, real],
            0x69 => [double_complex; 2],
            0x6a => [double, double_complex],
            0x6c => [double_complex, double],
            _ => return None,
        },
    })
}

/// The use and the bytes of one side of a transform. `None` for a plan that is not known.
pub fn touched(handle: i32, arguments: &Arguments, operand: &Operand) -> Option<(Mode, Shape)> {
    let [input, output] = &arguments.row.operands[..] else { return None };
    let plans = lock(&PLANS);
    let plan = plans.get(&handle)?;
    let is_output = matches!(operand.extent, Extent::Described(Descriptor::PlanOutput, _));
    let size = plan.elements[usize::from(is_output)];
    let [is_from_real, is_to_real] = plan.elements.map(|size| size == size.real_part());
    let mut lengths = plan.lengths.clone();
    let mut packed = lengths.clone();
    // The spectrum of real data is symmetric, so only half of it is kept. In place, the real rows are padded to its size.
    if is_from_real || is_to_real {
        let half = lengths.last()? / 2 + 1;
        if size != size.real_part() {
            (*lengths.last_mut()?, *packed.last_mut()?) = (half, half);
        } else if arguments[input.address] == arguments[output.address] {
            *packed.last_mut()? = 2 * half;
        }
    }
    let packed = Storage { distance: packed.iter().product(), lengths: packed, stride: 1 };
    let storage = plan.storage.as_ref().map_or(&packed, |sides| &sides[usize::from(is_output)]);
    let (mut shape, mut step) = (Shape::block(size.bytes(1)), size.bytes(storage.stride));
    for (&length, &stored) in lengths.iter().zip(&storage.lengths).rev() {
        (shape, step) = (shape.repeat(length, step), step.saturating_mul(stored));
    }
    // The name of `cufftXtExec` does not tell that it overwrites its input, so the plan must.
    let mode = if is_output || is_to_real { Mode::Write } else { Mode::Read };
    Some((mode, shape.repeat(plan.batch, size.bytes(storage.distance))))
}
