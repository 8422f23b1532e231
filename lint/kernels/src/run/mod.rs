//! Runs one block of a kernel on its syntax tree, to find a witness of a shared memory race.
//!
//! All threads step together under a mask. Indices are computed exactly; the kernel's input is not known, so a branch
//! on it runs both ways, and what happens inside is *unsure*. An access whose address or condition comes from anything
//! that was not followed is left out, and anything that might be a barrier counts as one.

mod call;
mod cell;
mod control;
mod expression;
mod intrinsic;
mod mask;
mod memory;
mod names;
mod number;
mod objects;
mod place;
mod shared;
mod types;
mod value;

use std::ops::Range;

use rustc_hash::FxHashMap;

use self::control::{Doubt, Exits};
use self::mask::Mask;
pub(crate) use self::mask::{MAX_THREADS, WARP};
use self::number::{Lanes, Number, Taint};
use self::shared::Shared;
use self::value::{Place, Pointer, Region, Ty, Value};
use crate::builtin_types::Scalar;
use crate::name::Name;
use crate::source::Span;
use crate::syntax::{Function, Type};
use crate::unit::Unit;

/// The launch that a run stands for.
#[derive(Clone, Copy)]
pub(crate) struct Scenario<'s> {
    pub block: [u32; 3],
    /// Whether the block's shape is a guess. Such a run ends when it leaves an array.
    pub block_is_guess: bool,
    pub block_index: [u32; 3],
    /// Without one, the block is guessed to be alone.
    pub grid: Option<[u32; 3]>,
    pub watch: Option<Watch>,
    pub generics: &'s [Generic],
    pub arguments: &'s [Option<i64>],
    /// The value of each integer argument that is not known.
    pub guess: i64,
    /// The most work to spend, in about one unit for an operation on scalars.
    pub fuel: usize,
}

/// A template argument of a kernel.
pub(crate) enum Generic {
    Integer(i64),
    /// A built-in type.
    Type(Name),
    Unknown,
}

/// The accesses to global memory that a run records.
#[derive(Clone, Copy)]
pub(crate) struct Watch {
    pub parameter: usize,
    pub writes_only: bool,
}

pub(crate) struct Footprint {
    /// Bytes from the watched pointer.
    pub ranges: Vec<Range<i64>>,
    /// Whether there can be no other.
    pub is_exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Read,
    Write,
    Atomic,
}

impl Kind {
    fn conflicts_with(self, other: Self) -> bool {
        self != other || self == Self::Write
    }
}

/// An access in the source, with the calls that lead to it, innermost first.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub span: Span,
    pub callers: Vec<Span>,
}

#[derive(Clone, Copy)]
pub(crate) struct Event {
    /// An index into [`Outcome::sites`], which are in the order in which they first ran.
    pub site: usize,
    pub thread: usize,
    pub kind: Kind,
}

pub(crate) struct Conflict {
    pub array: String,
    /// The earlier access in the program's order, then the later one.
    pub events: [Event; 2],
    /// Whether the addresses depend on a guessed value.
    pub guessed: bool,
}

impl Conflict {
    pub fn is_within_warp(&self) -> bool {
        self.events[0].thread / WARP == self.events[1].thread / WARP
    }
}

/// The signs that a kernel was written for a launch, weightiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fit {
    pub in_bounds: bool,
    pub touches_shared: bool,
    /// No statement makes two threads write one cell.
    pub apart: bool,
    /// Every cell that is read is also written.
    pub initialized: bool,
    /// Every cell is written.
    pub fills: bool,
}

pub(crate) struct Outcome {
    pub conflicts: Vec<Conflict>,
    pub sites: Vec<Site>,
    pub fit: Fit,
    pub footprint: Footprint,
    pub used_guess: bool,
    /// The lengths of the shared arrays, a hint at the block's shape.
    pub lengths: Vec<u32>,
    pub fuel_spent: usize,
}

pub(crate) fn run(unit: &Unit, kernel: &Function, scenario: Scenario) -> Outcome {
    let mut block = Block::new(unit, scenario);
    block.enter(kernel);
    block.statements(&kernel.body);
    block.footprint.is_exact &= !block.halted;
    let fit = block.shared.finish(!block.halted);
    Outcome {
        conflicts: if block.synchronizes_by_hand { Vec::new() } else { block.shared.conflicts },
        sites: block.shared.sites,
        fit,
        footprint: block.footprint,
        used_guess: block.used_guess,
        lengths: block.lengths,
        fuel_spent: scenario.fuel - block.fuel,
    }
}

/// Where the memory behind a parameter is taken to begin.
fn base_address(parameter: usize) -> i64 {
    (parameter as i64 + 1) << 44
}

struct Slot<'a> {
    name: Name,
    value: Value<'a>,
    /// The threads that have this variable, and the doubt under which they declared it.
    owners: Mask,
    doubt: u32,
}

/// What names mean in the function that is running.
#[derive(Clone, Default)]
struct Frame<'a> {
    first_slot: usize,
    captured: Range<usize>,
    this: Option<Place<'a>>,
    result: Option<Value<'a>>,
    returns_reference: bool,
}

struct Block<'a> {
    unit: &'a Unit,
    scenario: Scenario<'a>,
    threads: usize,
    thread_index: [Lanes; 3],
    slots: Vec<Slot<'a>>,
    frame: Frame<'a>,
    globals: FxHashMap<Name, Value<'a>>,
    callers: Vec<Span>,
    site_indices: FxHashMap<(Span, u64), u32>,
    active: Mask,
    /// The threads that have not left the kernel.
    alive: Mask,
    exits: Exits,
    doubt: Doubt,
    doubts: u32,
    shared: Shared,
    footprint: Footprint,
    /// Counts accesses to shared memory and barriers.
    events: usize,
    lengths: Vec<u32>,
    /// The one constant without a definition that is taken for the block's width.
    width_constant: Option<Name>,
    in_shared_type: bool,
    used_guess: bool,
    /// Set on meeting a lock or a spin loop, whose order a run in lockstep cannot judge.
    synchronizes_by_hand: bool,
    fuel: usize,
    depth: usize,
    halted: bool,
}

impl<'a> Block<'a> {
    fn new(unit: &'a Unit, scenario: Scenario<'a>) -> Self {
        let [x, y, z] = scenario.block.map(i64::from);
        let threads = (x * y * z) as usize;
        let index = |stride: i64, length: i64| Lanes::of((0..x * y * z).map(|thread| thread / stride % length));
        let all = Mask::of(threads, |_| true);
        Self {
            unit,
            scenario,
            threads,
            thread_index: [index(1, x), index(x, y), index(x * y, z)],
            slots: Vec::new(),
            frame: Frame::default(),
            globals: FxHashMap::default(),
            callers: Vec::new(),
            site_indices: FxHashMap::default(),
            active: all,
            alive: all,
            exits: Exits::default(),
            doubt: Doubt::default(),
            doubts: 0,
            shared: Shared::new(threads),
            footprint: Footprint { ranges: Vec::new(), is_exact: true },
            events: 0,
            lengths: Vec::new(),
            width_constant: None,
            in_shared_type: false,
            used_guess: false,
            synchronizes_by_hand: false,
            fuel: scenario.fuel,
            depth: 0,
            halted: false,
        }
    }

    /// Binds a kernel's parameters. A type parameter that is not known is taken to be `float`.
    fn enter(&mut self, kernel: &'a Function) {
        for (index, generic) in kernel.template.generics.iter().enumerate() {
            let value = match (self.scenario.generics.get(index), &generic.default, &generic.ty) {
                (Some(&Generic::Integer(value)), ..) => Value::Number(Number::constant(value, Scalar::INT)),
                (Some(Generic::Type(name)), ..) => Ty::built_in(name).map_or(Value::Unknown, Value::Type),
                (_, Some(default), _) => self.argument(default).tainted(Taint::GUESS),
                (_, None, None) => Value::Type(Ty::Scalar(Scalar::FLOAT)),
                (_, None, Some(_)) => continue,
            };
            self.bind(generic.name, value);
        }
        for (index, parameter) in kernel.parameters.iter().enumerate() {
            let ty = self.resolve(&parameter.ty);
            let value = match (self.scenario.arguments.get(index), &ty) {
                (Some(&Some(known)), &Ty::Scalar(scalar)) if !scalar.is_float() => {
                    Value::Number(Number::constant(scalar.wrap(known), scalar))
                }
                _ if matches!(parameter.ty, Type::Reference(_)) => Value::Unknown,
                _ => self.input(&ty, index, base_address(index)),
            };
            self.bind(parameter.name, value);
        }
    }

    /// A value from the host, the same for all threads. `address` tells its pointers from all others.
    fn input(&mut self, ty: &Ty<'a>, parameter: usize, address: i64) -> Value<'a> {
        match ty {
            Ty::Scalar(scalar) if scalar.is_float() => Value::unknown(ty, Taint::DATA),
            Ty::Scalar(scalar) => Value::Number(self.guess(self.scenario.guess, *scalar)),
            Ty::Pointer(pointee) => {
                Value::Pointer(Pointer::new(Region::Global(Some(parameter)), address, Ty::clone(pointee)))
            }
            Ty::Record(layout) if self.spend(layout.fields.len()) => {
                let fields =
                    layout.fields.iter().map(|field| self.input(&field.ty, parameter, address + (field.offset << 32)));
                Value::Aggregate(ty.clone(), fields.collect::<Vec<_>>().into())
            }
            _ => Value::unknown(ty, Taint::OPAQUE),
        }
    }

    fn guess(&mut self, value: i64, ty: Scalar) -> Number {
        self.used_guess = true;
        Number::constant(ty.wrap(value), ty).tainted(Taint::GUESS)
    }

    /// Returns whether the run goes on.
    fn spend(&mut self, fuel: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(fuel);
        self.halted |= self.fuel == 0;
        !self.halted
    }

    /// Charges for an operation on each thread's own value.
    fn spend_on_lanes(&mut self) {
        self.spend(self.threads / 16);
    }

    /// Runs `step` one level further down. A run that is too deep or out of fuel halts.
    fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> Option<T> {
        const MAX_DEPTH: usize = 150;
        self.halted |= self.depth == MAX_DEPTH;
        if !self.spend(1) {
            return None;
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        Some(result)
    }
}
