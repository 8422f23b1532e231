//! Runs host code up to the launches of a kernel, to learn their template arguments, shapes and arguments.

use super::call::Operand;
use super::number::{Number, Taint};
use super::value::{Pointer, Region, Ty, Value, all_same};
use super::{Aim, Block, Scenario};
use crate::builtin_types::Scalar;
use crate::item::{Item, ItemKind};
use crate::launch::Launch;
use crate::name::Name;
use crate::syntax::{Expr, ExprKind, Function, Operator};
use crate::unit::Unit;

const HOST_FUEL: usize = 30_000;
const MOST_INSTANCES: usize = 8;
/// A dispatch over two values makes many launches of one shape before it comes to the next shape.
const MOST_OF_ONE_SHAPE: usize = 3;
const MOST_LAUNCHES: usize = 24;
/// Other functions than those on the way to the launch are run only if they have no more tokens than this.
const LONGEST_HELPER: usize = 400;

/// What is known of one launch.
#[derive(Clone, Default)]
pub(crate) struct Instance<'a> {
    pub(super) generics: Vec<Value<'a>>,
    pub(super) arguments: Vec<Value<'a>>,
    pub block: [Option<u32>; 3],
    pub grid: [Option<u32>; 3],
}

impl<'a> Instance<'a> {
    pub fn of(launch: &Launch) -> Self {
        let axes = |lengths: Option<[u32; 3]>| lengths.map_or([None; 3], |lengths| lengths.map(Some));
        let argument =
            |known: &Option<i64>| known.map_or(Value::Unknown, |it| Value::Number(Number::constant(it, Scalar::LONG)));
        let arguments = launch.arguments.iter().map(argument).collect();
        Self { generics: Vec::new(), arguments, block: axes(launch.block), grid: axes(launch.grid) }
    }

    /// With the template arguments of another.
    pub fn specialized_like(self, other: &Self) -> Self {
        Self { generics: other.generics.clone(), ..self }
    }

    /// With a value that is still a guess, but a better one.
    pub fn with_argument(mut self, position: usize, value: i64) -> Self {
        self.arguments.resize(self.arguments.len().max(position + 1), Value::Unknown);
        self.arguments[position] = Value::Number(Number::constant(value, Scalar::LONG).tainted(Taint::GUESS));
        self
    }

    /// Whether the two differ in nothing that indices depend on, unless it is a type's size.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_alike = |(a, b): (&Value<'a>, &Value<'a>)| {
            matches!((a, b), (Value::Type(Ty::Scalar(_)), Value::Type(Ty::Scalar(_)))) || a.is_same(b)
        };
        self.block == other.block && self.generics.iter().zip(&other.generics).all(is_alike)
    }

    /// The most threads that the kernel's `__launch_bounds__` allow.
    pub fn most_threads(&self, unit: &'a Unit, kernel: &'a Function) -> Option<usize> {
        let (bound, mut block) = (kernel.most_threads.as_ref()?, Block::for_host(unit));
        block.enter(kernel, self, [0; 3]);
        usize::try_from(block.value(bound).known()?).ok()
    }
}

#[derive(Default)]
pub(super) struct Host<'a> {
    kernel: Name,
    /// The functions on the way to it.
    route: Vec<Name>,
    launched: Vec<Instance<'a>>,
    /// How many launches were met, alike or not.
    launches: usize,
    /// Its mentions, which give template arguments only.
    named: Vec<Instance<'a>>,
}

impl Host<'_> {
    pub fn follows(&self, item: &Item) -> bool {
        self.route.contains(&item.names[0]) || item.tokens.len() <= LONGEST_HELPER && !item.is_marked("void")
    }
}

/// The launches of `kernel` on the first route of each group that leads to any. Failing those, its mentions.
pub(crate) fn instances<'a>(unit: &'a Unit, kernel: Name, groups: &[Vec<Vec<&'a Item>>]) -> Vec<Instance<'a>> {
    let (mut launched, mut named) = (Vec::new(), Vec::new());
    for routes in groups {
        for host in routes.iter().map(|route| follow(unit, kernel, route)) {
            named.extend(host.named);
            if !host.launched.is_empty() {
                launched.extend(host.launched);
                break;
            }
        }
    }
    if launched.is_empty() { named } else { launched }
}

/// Runs the first item of a route, and through it the others. Its own arguments are not known.
fn follow<'a>(unit: &'a Unit, kernel: Name, route: &[&'a Item]) -> Host<'a> {
    let Some((root, function)) = route.first().and_then(|root| Some((root, unit.function(root)?))) else {
        return Host::default();
    };
    let mut block = Block::for_host(unit);
    block.host = Host { kernel, route: route.iter().map(|item| item.names[0]).collect(), ..Host::default() };
    block.frame.scope.namespace = function.scope;
    let mut function = function;
    if root.kind == ItemKind::Instantiation {
        let generics: Vec<_> = function.template.pattern.iter().map(|argument| block.argument(argument)).collect();
        let Some(template) = route.get(1).and_then(|item| unit.function(item)) else {
            return Host { named: vec![Instance { generics, ..Instance::default() }], ..Host::default() };
        };
        block.bind_generics(&template.template.generics, generics);
        function = template;
    }
    for parameter in &function.parameters {
        let value = match block.resolve(&parameter.ty) {
            Ty::Pointer(pointee) => Value::Pointer(Pointer::somewhere(Region::Global(None), Ty::clone(&pointee))),
            ty => Value::unknown(&ty, Taint::DATA),
        };
        block.bind(parameter.name, value);
    }
    block.statements(&function.body);
    block.host
}

fn add<'a>(known: &mut Vec<Instance<'a>>, instance: Instance<'a>) {
    let is_same = |other: &Instance<'a>| other.block == instance.block && all_same(&other.generics, &instance.generics);
    let of_shape = known.iter().filter(|other| other.block == instance.block && other.block[0].is_some()).count();
    let has_room = known.len() < MOST_INSTANCES && of_shape < MOST_OF_ONE_SHAPE;
    match known.iter_mut().find(|other| is_same(other)) {
        // Of two launches that differ in their arguments, only what they agree on is known.
        Some(other) => {
            let differing = other.arguments.iter_mut().zip(&instance.arguments).filter(|(a, b)| !a.is_same(b));
            differing.for_each(|(argument, _)| *argument = Value::Unknown);
        }
        None if has_room => known.push(instance),
        None => {}
    }
}

impl<'a> Block<'a> {
    fn for_host(unit: &'a Unit) -> Self {
        let (instance, aim) = (&Instance::default(), Aim::Launches);
        Self::new(
            unit,
            Scenario { instance, block: [1; 3], block_is_guess: false, blocks: &[], aim, guess: 1, fuel: HOST_FUEL },
        )
    }

    pub(super) fn note_mention(&mut self, value: &Value<'a>) {
        if let Value::Function(name, generics) = value
            && *name == self.host.kernel
        {
            add(&mut self.host.named, Instance { generics: generics.to_vec(), ..Instance::default() });
        }
    }

    /// `kernel<<<..>>>(..)`, whose arguments begin at `first`.
    pub(super) fn launch(&mut self, parts: &'a [Expr], first: usize) {
        let values: Vec<_> = parts.iter().map(|part| self.value(part)).collect();
        if let [kernel, grid, block, ..] = &values[..first] {
            self.note_launch(kernel, [grid, block], values[first..].to_vec());
        }
    }

    /// The runtime's functions that launch a kernel.
    pub(super) fn launch_function(&mut self, name: &str, operands: &[Operand<'a>]) -> Option<Value<'a>> {
        let ("cudaLaunchKernel" | "cudaLaunchCooperativeKernel", [kernel, grid, block, list, ..]) = (name, operands)
        else {
            return None;
        };
        let target = |address: &Value<'a>| match address {
            Value::Pointer(Pointer { region: Region::Local(slot), .. }) => {
                self.slots.get(*slot).map(|it| it.value.clone())
            }
            _ => None,
        };
        let list = Some(self.peek(&list.place)).and_then(|list| target(&list).or(Some(list)));
        let arguments = match list {
            Some(Value::Aggregate(_, list)) => list.iter().map(|it| target(it).unwrap_or(Value::Unknown)).collect(),
            _ => Vec::new(),
        };
        let [kernel, grid, block] = [kernel, grid, block].map(|operand| self.peek(&operand.place));
        self.note_launch(&kernel, [&grid, &block], arguments);
        Some(Value::Unknown)
    }

    fn note_launch(&mut self, kernel: &Value<'a>, shapes: [&Value<'a>; 2], arguments: Vec<Value<'a>>) {
        let Value::Function(name, generics) = kernel else { return };
        let Some(function) = self.unit.named(*name).find(|item| item.kind == ItemKind::Kernel) else { return };
        let Some(function) = self.unit.function(function).filter(|_| *name == self.host.kernel) else { return };
        let length = |value: &Value| u32::try_from(value.known()?).ok().filter(|&length| length > 0);
        let [grid, block] = shapes.map(|shape| match shape {
            Value::Number(_) => [length(shape), Some(1), Some(1)],
            _ => [0, 1, 2].map(|axis| length(&shape.part(axis))),
        });
        let generics = self.in_template(&function.template, Default::default(), |block| {
            let first = block.frame.first_slot;
            block.slots[first..].iter_mut().zip(generics.iter()).for_each(|(slot, given)| slot.value = given.clone());
            function.parameters.iter().zip(&arguments).for_each(|(it, argument)| block.deduce(&it.ty, argument.ty()));
            block.slots[first..].iter().map(|slot| slot.value.clone()).collect()
        });
        add(&mut self.host.launched, Instance { generics, arguments, block, grid });
        self.host.launches += 1;
        self.halted |= self.host.launched.len() == MOST_INSTANCES || self.host.launches == MOST_LAUNCHES;
    }

    /// Gives the variables that a condition pins down their values, and returns what they had before.
    pub(super) fn assume(&mut self, condition: &'a Expr, holds: bool) -> Vec<(usize, Value<'a>)> {
        match (&condition.kind, holds) {
            _ if self.aim != Aim::Launches => Vec::new(),
            (ExprKind::Not(inner), _) => self.assume(inner, !holds),
            (ExprKind::And(sides), true) | (ExprKind::Or(sides), false) => {
                sides.iter().flat_map(|side| self.assume(side, holds)).collect()
            }
            (ExprKind::Binary(Operator::Equal, sides), true) | (ExprKind::Binary(Operator::NotEqual, sides), false) => {
                self.assume_equal(&sides[0], &sides[1])
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn assume_equal(&mut self, variable: &'a Expr, constant: &'a Expr) -> Vec<(usize, Value<'a>)> {
        let slot = variable.name().and_then(|name| self.slot(name)).filter(|_| self.aim == Aim::Launches);
        let Some(slot) = slot.filter(|&it| matches!(&self.slots[it].value, Value::Number(it) if it.is_unknown()))
        else {
            return Vec::new();
        };
        let value = self.value(constant).convert(&self.slots[slot].value.ty());
        vec![(slot, std::mem::replace(&mut self.slots[slot].value, value))]
    }

    pub(super) fn restore(&mut self, assumed: Vec<(usize, Value<'a>)>) {
        for (slot, value) in assumed {
            self.slots.get_mut(slot).into_iter().for_each(|slot| slot.value = value.clone());
        }
    }
}
