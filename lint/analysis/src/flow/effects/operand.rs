//! Finds the memory behind the arguments of a call.

use inflight_effects::{Api, Batch, Condition, Role};

use super::{Effects, extent::Supplied};
use crate::{
    api::{Kind, Memory, Row},
    flow::{
        paths::Paths,
        place::Purpose,
        value::{Region, Value},
    },
    logic::Cond,
    observed::Bound,
    order::{AccessLength, KernelUse, SymbolicAccess, Tracking},
    program::Ty,
    source::Span,
};

/// How many wrappers deep a buffer may lie.
const MAX_WRAPPERS: usize = 6;

/// An argument that is memory.
#[derive(Clone)]
pub(super) struct Operand {
    pub value: Value,
    /// What it is on which paths.
    pub regions: Vec<(Cond, Region)>,
    /// The paths on which it is written.
    pub writes: Cond,
    /// Whether cudarc takes it for written.
    pub is_mutable: bool,
    pub kernel: Option<KernelUse>,
    pub argument: Option<Span>,
}

impl Operand {
    pub fn of(region: Region, writes: bool) -> Self {
        Self::new(Value::Unit, vec![(Cond::ALWAYS, region)], writes)
    }

    pub fn new(value: Value, regions: Vec<(Cond, Region)>, writes: bool) -> Self {
        Self { value, regions, writes: writes.into(), is_mutable: writes, kernel: None, argument: None }
    }

    pub fn accesses(&self) -> impl Iterator<Item = SymbolicAccess> + use<> {
        let mut accesses = Vec::new();
        for ((paths, region), (mode, writes)) in
            self.regions.iter().flat_map(|it| [(it, (self.writes, true)), (it, (!self.writes, false))])
        {
            accesses.push(SymbolicAccess {
                buffer: region.buffer,
                start: region.start.clone(),
                extent: region.extent.clone(),
                is_open_ended: region.is_open_ended,
                writes,
                when: *paths & mode,
                kernel: self.kernel.clone(),
                argument: self.argument,
                tracking: Tracking::Untracked,
            });
        }
        accesses.into_iter().filter(|access| access.when.is_possible())
    }
}

impl Effects<'_, '_> {
    /// The operands of a call, in the order of its arguments.
    pub(super) fn operands(&mut self, call: &Supplied, outlasts_call: bool, span: Span) -> Vec<Operand> {
        let (described, mut operands) = (&call.row().operands, Vec::new());
        self.machine.devices.has_left_bytes_out = false;
        for (position, value) in call.buffers() {
            let uses = || described.iter().filter(|operand| call.position(operand.address) == Some(position));
            let scalar = outlasts_call.then(|| self.scalar_region(value)).flatten();
            let given = scalar.map_or_else(|| self.buffer_regions(value, span), |region| vec![(Cond::ALWAYS, region)]);
            let is_mutable = uses().any(|it| it.role == Role::Write);
            for operand in uses() {
                let regions = self.used_regions(call, operand, &given);
                // One that the lint has lost stays, to be counted.
                if !regions.is_empty() || given.is_empty() && operand.when != Condition::ScalarsOnDevice {
                    // Of a batch behind an array of addresses, this is the array.
                    let writes =
                        operand.role == Role::Write && matches!(operand.batch, Batch::Once | Batch::Strided { .. });
                    operands.push(Operand { is_mutable, ..Operand::new(value.clone(), regions, writes) });
                } else if is_mutable && operand.when == Condition::ScalarsOnDevice {
                    self.machine.scramble(value, false);
                }
            }
        }
        self.machine
            .observed
            .bounds
            .extend(self.machine.devices.has_left_bytes_out.then_some((Bound::PartialCall, span)));
        operands
    }

    /// A C function may have stored something through this argument.
    pub(super) fn store_answer(&mut self, place: &Value, row: &Row) {
        if let Value::Ref(_, true) = place {
            // A stream that it gives may be one that the lint knows under another name.
            self.machine.scramble(
                place,
                row.binding.is_some_and(|it| !matches!(it.call.api, Api::Driver | Api::Runtime | Api::Mpi)),
            );
        }
    }

    /// A pointer among a C function's arguments, if it is one into a known buffer.
    pub(super) fn pointer_operand(&mut self, value: &Value) -> Option<Operand> {
        let mut regions = self.regions(value);
        regions.retain(|(_, region)| {
            self.machine.devices.memory(region.buffer) != Memory::Host
                || self.machine.heap[region.buffer].ty.is_address()
        });
        let writes = regions.first()?.1.is_mutable;
        Some(Operand::new(value.clone(), regions, writes))
    }

    /// The regions that a value is or refers to.
    pub(in crate::flow) fn regions(&mut self, value: &Value) -> Vec<(Cond, Region)> {
        let mut regions = Vec::new();
        self.collect_regions(value, None, 0, &mut regions);
        regions
    }

    /// The same, also through the program's own implementations of the buffer traits.
    fn buffer_regions(&mut self, value: &Value, span: Span) -> Vec<(Cond, Region)> {
        let mut regions = Vec::new();
        self.collect_regions(value, Some(span), 0, &mut regions);
        regions
    }

    fn collect_regions(&mut self, value: &Value, span: Option<Span>, depth: usize, found: &mut Vec<(Cond, Region)>) {
        let before = self.machine.path;
        self.each_target(value.clone(), &mut |this, cell, value| {
            let paths = if this.machine.path == before { Cond::ALWAYS } else { this.machine.path };
            if let Value::Memory(region) = &value {
                return push(found, paths, Region::clone(region));
            }
            let inner = match (&value, this.machine.type_of(&value)) {
                (_, Ty::Api(kind, _)) if kind.is_memory() => {
                    return this.device_region(&value).map_or(Value::Unit, |it| push(found, paths, it));
                }
                (Value::Object(object), Ty::Sequence(_) | Ty::Unknown | Ty::Number(_)) => {
                    return push(found, paths, this.machine.whole(*object));
                }
                (Value::Int(address), _) => {
                    let Some(base) = this.machine.base_of(&value) else { return Value::Unit };
                    let start = address - &this.machine.heap[base].symbol.into();
                    return push(found, paths, Region { start, ..this.machine.whole(base) });
                }
                (Value::Object(object), Ty::Api(Kind::Wrapper | Kind::SafeBuffer, _)) => {
                    if let Some(buffer) = this.machine.attached(*object, "buffer").filter(|_| depth < MAX_WRAPPERS) {
                        let mut whole = Vec::new();
                        this.collect_regions(&buffer, span, depth + 1, &mut whole);
                        for (inner, region) in whole {
                            found.extend(
                                this.wrapped_parts(*object, region).into_iter().map(|part| (paths & inner, part)),
                            );
                        }
                    }
                    None
                }
                (Value::Record(option), _) if option.is("Some") => {
                    option.field("0").map(|inner| Value::Ref(inner, false))
                }
                (_, Ty::Adt(..)) => span.and_then(|span| this.own_buffer(cell, &value, span)),
                _ => None,
            };
            if let Some(inner) = inner.filter(|_| depth < MAX_WRAPPERS) {
                let first = found.len();
                this.collect_regions(&inner, span, depth + 1, found);
                found[first..].iter_mut().for_each(|region| region.0 &= paths);
            }
            Value::Unit
        });
    }

    /// Asks a type of the program for its memory, as rsmpi or cudarc would.
    fn own_buffer(&mut self, cell: crate::flow::CellId, value: &Value, span: Span) -> Option<Value> {
        let mut ask = |name| self.machine.call_own_method(cell, value, name, Vec::new(), span);
        let Some(pointer) = ask("pointer").or_else(|| ask("pointer_mut")) else {
            return self.machine.user_deref(cell, value, span);
        };
        let count = ask("count");
        Some(self.split(pointer, &mut |this, pointer| match (pointer, &count) {
            (Value::Memory(region), Some(count))
                if region.extent == AccessLength::Open || this.is_plain_number(count) =>
            {
                let (count, bytes) = (this.machine.number(count), this.machine.region_bytes(&region));
                let extent = AccessLength::Bytes(&count * &region.element);
                // It may count bytes.
                let is_same = count == bytes || extent == AccessLength::Bytes(bytes);
                if is_same {
                    Value::Memory(region)
                } else {
                    Region { extent, is_open_ended: false, ..Region::clone(&region) }.into()
                }
            }
            (pointer, _) => pointer,
        }))
    }

    fn is_plain_number(&mut self, value: &Value) -> bool {
        let number = self.machine.number(value);
        !self.machine.symbols.has_guess(&number)
    }

    /// Stores a C function's result.
    pub(super) fn write_through(&mut self, pointer: Value, value: &Value, span: Span) {
        self.split(pointer, &mut |this, pointer| {
            let place = match pointer {
                Value::Memory(region) => this.machine.region_element(&region, &0.into(), Purpose::Read, span),
                other => other,
            };
            this.machine.write(place, value.clone());
            Value::Unit
        });
    }
}

fn push(found: &mut Vec<(Cond, Region)>, paths: Cond, region: Region) -> Value {
    found.push((paths, region));
    Value::Unit
}
