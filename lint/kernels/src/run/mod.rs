//! Runs one block of a kernel on its syntax tree, to find a witness of a race.
//!
//! All threads step together under a mask. Indices are computed exactly; the kernel's input is not known, so a branch
//! on it runs both ways, and what happens inside is *unsure*. An access whose address or condition comes from anything
//! that was not followed is left out, and anything that might be a barrier counts as one. Each of those is a [`Loss`].
//!
//! The same machine, with one thread, runs the host code that launches a kernel.

mod array;
mod assembly;
mod call;
mod cell;
mod control;
mod copies;
mod expression;
mod groups;
mod intrinsic;
mod launches;
mod library;
mod loops;
mod mask;
mod memory;
mod names;
mod number;
mod objects;
mod outcome;
mod overload;
mod place;
mod shared;
mod skip;
mod strides;
mod types;
mod value;

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::control::{Doubt, Exits};
use self::copies::Copies;
use self::launches::Host;
pub(crate) use self::launches::{Instance, instances};
use self::mask::Mask;
pub(crate) use self::mask::{MAX_THREADS, WARP};
use self::number::{Lanes, Number, Taint};
pub(crate) use self::outcome::{Conflict, Event, Fit, Footprint, Loss, Operation, Outcome, Site};
use self::shared::Shared;
use self::value::{Layout, Place, Pointer, Region, Ty, Value};
use crate::builtin_types::Scalar;
use crate::name::Name;
use crate::source::Span;
use crate::syntax::{Function, Type};
use crate::unit::Unit;

/// The launch that a run stands for.
#[derive(Clone, Copy)]
pub(crate) struct Scenario<'a, 's> {
    /// The template arguments and the arguments that are known.
    pub instance: &'s Instance<'a>,
    pub block: [u32; 3],
    /// Whether the block's shape is a guess. Such a run ends when it leaves an array.
    pub block_is_guess: bool,
    /// The blocks to run, one after the other.
    pub blocks: &'s [[u32; 3]],
    pub aim: Aim,
    /// The value of each integer argument that is not known.
    pub guess: i64,
    /// The most work to spend, in about one unit for an operation on scalars.
    pub fuel: usize,
}

/// What a run is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aim {
    SharedRaces,
    /// Races in the memory behind the parameters.
    GlobalRaces,
    /// The bytes that are touched behind one parameter.
    Footprint {
        parameter: usize,
        writes_only: bool,
    },
    /// The launches that host code makes.
    Launches,
}

pub(crate) fn run<'a>(unit: &'a Unit, kernel: &'a Function, scenario: Scenario<'a, '_>) -> Outcome {
    let mut block = Block::new(unit, scenario);
    for &index in scenario.blocks {
        block.enter(kernel, scenario.instance, index);
        block.statements(&kernel.body);
        block.finish_copies(0);
    }
    block.footprint.is_exact &= !block.halted;
    let fit = block.shared.finish(!block.halted);
    let conflicts = if block.synchronizes_by_hand { Vec::new() } else { block.shared.conflicts(block.halted) };
    let Block { shared, footprint, used_guess, lengths, stride, steps_by_block, loss, hints, fuel, .. } = block;
    let fuel_spent = scenario.fuel - fuel;
    Outcome {
        conflicts,
        sites: shared.sites,
        fit,
        footprint,
        used_guess,
        lengths,
        stride,
        steps_by_block,
        loss,
        hints,
        fuel_spent,
    }
}

/// Where the memory behind a parameter is taken to begin.
fn base_address(parameter: usize) -> i64 {
    (parameter as i64 + 1) << 44
}

/// Template arguments, and what a name stands for with them.
type Specialization<'a> = (Vec<Value<'a>>, Value<'a>);

struct Slot<'a> {
    value: Value<'a>,
    /// The threads that have this variable, and the doubt under which they declared it.
    owners: Mask,
    doubt: u32,
}

/// What the code that is running can see, besides its own variables.
#[derive(Clone, Default)]
struct Scope<'a> {
    /// The variables around a lambda, innermost last.
    captured: Vec<Range<usize>>,
    this: Option<Place<'a>>,
    class: Option<Rc<Layout<'a>>>,
    namespace: Option<Name>,
}

/// The function that is running.
#[derive(Default)]
struct Frame<'a> {
    first_slot: usize,
    scope: Scope<'a>,
    result: Option<Value<'a>>,
    returns_reference: bool,
}

struct Block<'a> {
    unit: &'a Unit,
    aim: Aim,
    shape: [u32; 3],
    shape_is_guess: bool,
    index: [u32; 3],
    /// An axis that is not known is guessed to be as short as can be.
    grid: [Number; 3],
    guess: i64,
    threads: usize,
    thread_index: [Lanes; 3],
    /// The variables and their names.
    slots: Vec<Slot<'a>>,
    names: Vec<Name>,
    /// The first slot that a `for` statement declares, while its loop begins.
    first_counter: usize,
    /// The kernel's.
    parameters: Vec<Name>,
    frame: Frame<'a>,
    /// The top-level names that have been worked out, each with its scope, for some template arguments.
    globals: FxHashMap<(Name, Option<Name>), Vec<Specialization<'a>>>,
    callers: Vec<Span>,
    site_indices: FxHashMap<(Span, u64), u32>,
    active: Mask,
    /// The threads that have not left the kernel.
    alive: Mask,
    exits: Exits,
    doubt: Doubt,
    doubts: u32,
    shared: Shared,
    copies: Copies<'a>,
    host: Host<'a>,
    footprint: Footprint,
    /// Counts the accesses that the run is for, and barriers.
    events: usize,
    lengths: Vec<u32>,
    stride: Option<u32>,
    steps_by_block: bool,
    /// How many loops are running.
    loops: usize,
    /// The one constant without a definition that is taken for the block's width.
    width_constant: Option<Name>,
    in_shared_type: bool,
    used_guess: bool,
    /// The kernel's parameters that are guessed, by slot and position.
    guessed: Vec<(usize, usize)>,
    hints: Vec<(usize, i64)>,
    /// Set on meeting a lock or a spin loop, whose order a run in lockstep cannot judge.
    synchronizes_by_hand: bool,
    loss: Option<Loss>,
    /// The latest statement that has a place.
    position: Span,
    fuel: usize,
    depth: usize,
    halted: bool,
}

impl<'a> Block<'a> {
    fn new(unit: &'a Unit, scenario: Scenario<'a, '_>) -> Self {
        let [x, y, z] = scenario.block.map(i64::from);
        let threads = (x * y * z) as usize;
        let index = |stride: i64, length: i64| match length {
            1 => Lanes::Same(0),
            _ => Lanes::of((0..(x * y * z) as u32).map(|thread| (thread / stride as u32 % length as u32).into())),
        };
        let grid = [0, 1, 2].map(|axis| match scenario.instance.grid[axis] {
            Some(length) => Number::constant(length.into(), Scalar::UNSIGNED),
            None => {
                let last = scenario.blocks.iter().map(|index| index[axis]).max().unwrap_or(0);
                Number::constant(i64::from(last) + 1, Scalar::UNSIGNED).tainted(Taint::GUESS)
            }
        });
        let all = Mask::first(threads);
        Self {
            unit,
            aim: scenario.aim,
            shape: scenario.block,
            shape_is_guess: scenario.block_is_guess,
            index: [0; 3],
            grid,
            guess: scenario.guess,
            threads,
            thread_index: [index(1, x), index(x, y), index(x * y, z)],
            slots: Vec::new(),
            names: Vec::new(),
            first_counter: usize::MAX,
            parameters: Vec::new(),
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
            copies: Copies::default(),
            host: Host::default(),
            footprint: Footprint { ranges: Vec::new(), is_exact: true },
            events: 0,
            lengths: Vec::new(),
            stride: None,
            steps_by_block: false,
            loops: 0,
            width_constant: None,
            in_shared_type: false,
            used_guess: false,
            guessed: Vec::new(),
            hints: Vec::new(),
            synchronizes_by_hand: false,
            loss: None,
            position: Span::default(),
            fuel: scenario.fuel,
            depth: 0,
            halted: false,
        }
    }

    /// Begins a block, and binds the kernel's parameters. A type parameter that is not known is taken to be `float`.
    fn enter(&mut self, kernel: &'a Function, instance: &Instance<'a>, index: [u32; 3]) {
        (self.index, self.active, self.alive) = (index, Mask::first(self.threads), Mask::first(self.threads));
        (self.exits, self.doubt, self.frame.scope.namespace) = (Exits::default(), Doubt::default(), kernel.scope);
        self.shared.begin_block();
        self.drop_slots(0);
        self.parameters = kernel.parameters.iter().map(|parameter| parameter.name).collect();
        for (index, generic) in kernel.template.generics.iter().enumerate() {
            let value =
                match (instance.generics.get(index).filter(|it| it.is_definite()), &generic.default, &generic.ty) {
                    (Some(known), ..) => known.clone(),
                    (_, Some(default), _) => self.argument(default).tainted(Taint::GUESS),
                    (_, None, None) => Value::Type(Ty::Scalar(Scalar::FLOAT)),
                    (_, None, Some(ty)) if ty.core().is_some_and(|name| name == "bool") => {
                        Value::Number(Number::uniform(Scalar::Bool))
                    }
                    (_, None, Some(_)) => continue,
                };
            self.bind(generic.name, value);
        }
        for (index, parameter) in kernel.parameters.iter().enumerate() {
            let (ty, given) = (self.resolve(&parameter.ty), instance.arguments.get(index).unwrap_or(&Value::Unknown));
            let value = match parameter.ty {
                Type::Reference(_) => Value::Unknown,
                _ => self.input(&ty, given, parameter.name, index, base_address(index)),
            };
            if matches!(&value, Value::Number(number) if number.taint == Taint::GUESS) {
                self.guessed.push((self.slots.len(), index));
            }
            self.bind(parameter.name, value);
        }
    }

    /// A value from the host, the same for all threads. `address` tells its pointers from all others.
    fn input(&mut self, ty: &Ty<'a>, given: &Value<'a>, name: Name, parameter: usize, address: i64) -> Value<'a> {
        match (ty, given) {
            (Ty::Scalar(scalar), _) if scalar.is_float() => Value::Number(Number::uniform(*scalar)),
            (Ty::Scalar(scalar), Value::Number(number)) if number.known().is_some() => {
                Value::Number(number.clone().convert(*scalar))
            }
            (Ty::Scalar(Scalar::Bool), _) if self.aim == Aim::SharedRaces => {
                Value::Number(self.guessed(1, Scalar::Bool))
            }
            (Ty::Scalar(scalar), _) => Value::Number(self.guessed(self.guess_for(&name), *scalar)),
            (Ty::Pointer(pointee), _) => {
                Value::Pointer(Pointer::new(Region::Global(Some(parameter)), address, Ty::clone(pointee)))
            }
            (Ty::Record(layout), _) if self.spend(layout.fields.len()) => {
                let fields = layout.fields.iter().enumerate().map(|(index, field)| {
                    self.input(&field.ty, &given.part(index), field.name, parameter, address + ((index as i64) << 34))
                });
                Value::Aggregate(ty.clone(), fields.collect::<Vec<_>>().into())
            }
            _ => Value::unknown(ty, Taint::OPAQUE),
        }
    }

    /// A range that begins where it ends is empty, and a logarithm as large as a length overflows.
    fn guess_for(&self, name: &str) -> i64 {
        let has_word = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
        match self.aim {
            Aim::SharedRaces if has_word(&["start", "begin", "first"]) => 0,
            Aim::SharedRaces if has_word(&["log", "log2", "lg", "bits", "shift"]) => self.guess.max(1).ilog2().into(),
            _ => self.guess,
        }
    }

    fn guessed(&mut self, value: i64, ty: Scalar) -> Number {
        self.used_guess = true;
        Number::constant(ty.wrap(value), ty).tainted(Taint::GUESS)
    }

    /// Notes why a race may go unseen. The first reason is kept.
    fn lose(&mut self, span: Span, reason: impl FnOnce() -> String) {
        self.loss.get_or_insert_with(|| Loss { span, reason: reason() });
    }

    /// Ends the run, so that the rest of the kernel is not checked.
    fn halt(&mut self, cause: &str) {
        if !std::mem::replace(&mut self.halted, true) {
            self.loss = Some(Loss { span: self.position, reason: format!("the rest is not run, since {cause}") });
        }
    }

    /// Returns whether the run goes on.
    fn spend(&mut self, fuel: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(fuel);
        if self.fuel == 0 {
            self.halt("it takes too long");
        }
        !self.halted
    }

    /// Charges for an operation on each thread's own value.
    fn spend_on_lanes(&mut self) {
        self.spend(self.threads / 32);
    }

    /// Runs `step` one level further down. A run that is too deep or out of fuel halts.
    #[inline]
    fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> Option<T> {
        const MAX_DEPTH: usize = 150;
        if self.depth == MAX_DEPTH {
            self.halt("calls and expressions are nested too deeply");
        }
        if !self.spend(1) {
            return None;
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        Some(result)
    }
}
