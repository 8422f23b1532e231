//! Evaluates a row's operands on symbolic arguments.
//!
//! Where the lint cannot say exactly which bytes are used, it keeps only those that are sure to be.

use std::rc::Rc;

use inflight_effects::{
    self as table, Api, Arg, Batch, Blocks, Condition, Constant, Element, ElementSize, Layout, Peers, Size,
};

use super::{
    Effects,
    datatype::{Datatype, Run},
};
use crate::{
    api::{Binding, Memory},
    flow::{
        paths::Paths,
        value::{Region, Value},
    },
    logic::{Cond, Operator, Poly},
    order::AccessLength,
    program::Ty,
};

/// The arguments of a call, as the parameters of the C function that it comes down to.
#[derive(Clone)]
pub(super) struct Supplied {
    binding: &'static Binding,
    arguments: Rc<[Value]>,
}

impl Supplied {
    pub fn new(binding: &'static Binding, arguments: &[Value]) -> Self {
        Self { binding, arguments: arguments.into() }
    }

    pub fn row(&self) -> &'static table::Row {
        self.binding.call
    }

    pub fn position(&self, parameter: Arg) -> Option<usize> {
        self.binding.suppliers[parameter.0]
    }

    /// `None` for a parameter that a Rust function fills in by itself.
    pub fn get(&self, parameter: Arg) -> Option<&Value> {
        self.arguments.get(self.position(parameter)?)
    }

    /// The arguments that are operands, with their positions.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Value)> {
        let is_buffer = |at| self.row().operands.iter().any(|operand| self.position(operand.address) == Some(at));
        self.arguments.iter().enumerate().filter(move |(at, _)| is_buffer(*at))
    }
}

/// What is known of the bytes of an operand.
enum Used {
    /// These, each on its paths.
    Runs(Vec<(Cond, Run)>),
    /// Only the first.
    Start,
    /// Those of the slice that the argument is, or points into.
    AsGiven,
}

impl Used {
    fn is_partial(&self) -> bool {
        match self {
            Self::Runs(runs) => runs.iter().any(|run| run.1.is_sample),
            known => matches!(known, Self::Start),
        }
    }

    fn always(runs: Vec<Run>) -> Self {
        Self::Runs(runs.into_iter().map(|run| (Cond::ALWAYS, run)).collect())
    }
}

impl Effects<'_, '_> {
    /// The parts of the `given` regions that an operand uses, each with its paths.
    pub(super) fn used_regions(
        &mut self,
        call: &Supplied,
        operand: &table::Operand,
        given: &[(Cond, Region)],
    ) -> Vec<(Cond, Region)> {
        let (when, mut used) = (self.holds(call, &operand.when), Vec::new());
        for (paths, region) in given {
            // A scalar in device memory shows the pointer mode.
            let is_on_host = self.machine.devices.memory(region.buffer) != Memory::Device;
            if operand.when == Condition::ScalarsOnDevice && is_on_host {
                continue;
            }
            let known = self.used(call, operand, region);
            self.machine.devices.has_left_bytes_out |= known.is_partial();
            match known {
                Used::Runs(runs) => used.extend(runs.iter().map(|(own, run)| (*paths & when & *own, run.of(region)))),
                Used::Start => used.push((*paths & when, Region { extent: AccessLength::Open, ..region.clone() })),
                Used::AsGiven => used.push((*paths & when, region.clone())),
            }
        }
        used.retain(|(paths, _)| paths.is_possible());
        used
    }

    fn used(&mut self, call: &Supplied, operand: &table::Operand, region: &Region) -> Used {
        let Some(datatype) = self.element_type(call, operand.element, region) else { return Used::AsGiven };
        let used = match (&operand.extent, &operand.batch) {
            (_, Batch::Listed { .. } | Batch::Grouped { .. }) => Some(Used::Start),
            _ if matches!(datatype, Datatype::Irregular) => Some(Used::Start),
            (table::Extent::Run { first, len }, _) => self.run_of(call, &datatype, first, len),
            (table::Extent::Strided { len, step, count }, batch) => {
                self.grid(call, &datatype, [len, step, count], batch)
            }
            (table::Extent::Blocks(blocks), _) => self.blocks(call, &datatype, blocks),
            (table::Extent::Triangle { .. } | table::Extent::Described(..), _) => None,
        };
        used.unwrap_or(Used::AsGiven)
    }

    /// `None` if a Rust type stands for it, which then also gives the count.
    fn element_type(&mut self, call: &Supplied, element: Element, region: &Region) -> Option<Datatype> {
        let (argument, of_code): (_, fn(i32) -> Option<ElementSize>) = match element {
            Element::Fixed(size) => return Some(Datatype::Plain(size.bytes(1).into())),
            Element::Count => return Some(Datatype::Plain(if call.row().has_wide_counts { 8 } else { 4 }.into())),
            Element::Mpi(datatype) => (datatype, |_| None),
            Element::Cuda(datatype) | Element::CudaReal(datatype) => (datatype, ElementSize::of_cuda_type),
            Element::Compute(compute) => (compute, |code| Some(ElementSize::of_compute_type(code))),
            Element::Nccl(datatype) => (datatype, ElementSize::of_nccl_type),
        };
        let value = call.get(argument)?;
        let size = match self.machine.peeled(value) {
            Value::Record(constant) => ElementSize::of_name(&constant.shape.name),
            code => code.as_constant().and_then(|code| of_code(code as i32)),
        };
        let size = size.map(|size| if let Element::CudaReal(_) = element { size.real_part() } else { size });
        let known = size.map(|size| Datatype::Plain(size.bytes(1).into())).or_else(|| self.datatype(value, region));
        Some(known.unwrap_or_else(|| Datatype::Plain(region.element.clone())))
    }

    /// The blocks of `count` elements of the first two ranks, this one and the last, where they are among the `peers`.
    fn equal_blocks(&mut self, datatype: &Datatype, peers: Peers, count: &Poly) -> Used {
        let [rank, size] = [self.rank(), self.size()].map(|number| self.machine.number(&number));
        let (has_two, last) = (self.machine.symbols.less(&1.into(), &size), &size - &1.into());
        let mut runs = Vec::new();
        for (exists, peer) in
            [(Cond::ALWAYS, 0.into()), (has_two, 1.into()), (Cond::ALWAYS, rank), (Cond::ALWAYS, last)]
        {
            let paths = exists & self.is_among(peers, &peer);
            runs.extend(datatype.array(&(&peer * count), count).into_iter().map(|run| (paths, run.sample())));
        }
        Used::Runs(runs)
    }

    fn run_of(&mut self, call: &Supplied, datatype: &Datatype, first: &Size, len: &Size) -> Option<Used> {
        let first = self.amount(call, first)?;
        if let Size::Product(parts) = len
            && let [count, Size::Ranks(_)] = &**parts
        {
            let count = self.amount(call, count)?;
            return Some(self.equal_blocks(datatype, Peers::All, &count));
        }
        if let Size::OwnCount { counts, .. } = len
            && let Some(counts) = call.get(*counts).and_then(|counts| self.known_numbers(counts))
        {
            let parts = counts.into_iter().map(|count| (first.clone(), count)).collect();
            return Some(self.of_peers(datatype, Peers::Own, parts));
        }
        match self.amount(call, len) {
            Some(len) => Some(Used::always(datatype.array(&first, &len))),
            // A Rust function takes the length from its slice.
            None => (call.row().api == Api::Mpi).then_some(Used::Start),
        }
    }

    fn grid(&mut self, call: &Supplied, element: &Datatype, sizes: [&Size; 3], batch: &Batch) -> Option<Used> {
        let [len, step, count] = sizes.map(|size| self.amount(call, size));
        let (unit, len, step, count) = (element.extent(), len?, step?, count?);
        let mut runs = Run::new(0.into(), &len * &unit).repeat(&count, &(&step * &unit));
        let mut is_vague = len != step && count.as_constant().is_none();
        if let Batch::Strided { count, stride } = batch {
            let (count, stride) = (self.amount(call, count)?, &self.amount(call, stride)? * &unit);
            is_vague |= count.as_constant().is_none() && runs.iter().any(|run| run.len != stride);
            runs = runs.iter().flat_map(|run| run.repeat(&count, &stride)).collect();
        }
        // A library most likely uses the slice that was cut for it, which tells more than two columns do.
        let is_guess = runs
            .iter()
            .any(|run| self.machine.symbols.has_guess(&run.start) || self.machine.symbols.has_guess(&run.len));
        (!matches!(call.row().api, Api::Blas | Api::Solver) || !is_vague && !is_guess).then(|| Used::always(runs))
    }

    fn blocks(&mut self, call: &Supplied, datatype: &Datatype, blocks: &Blocks) -> Option<Used> {
        let first_block = |count| datatype.array(&0.into(), count);
        Some(match (blocks.layout, blocks.peers) {
            (Layout::Shared { count }, _) => Used::always(first_block(&self.machine.number(call.get(count)?))),
            (Layout::Equal { count }, Peers::Sources | Peers::Destinations) => {
                Used::always(first_block(&self.machine.number(call.get(count)?)).into_iter().map(Run::sample).collect())
            }
            (Layout::Equal { count }, peers) => {
                let count = self.machine.number(call.get(count)?);
                self.equal_blocks(datatype, peers, &count)
            }
            (Layout::Varying { counts, displacements }, peers) => {
                let parts = self.known_parts(call.get(counts)?, call.get(displacements)?);
                parts.map_or(Used::Start, |parts| self.of_peers(datatype, peers, parts))
            }
            (Layout::Typed { .. }, _) => Used::Start,
        })
    }

    /// `parts` are the first element and the count of each rank's block.
    fn of_peers(&mut self, datatype: &Datatype, peers: Peers, parts: Vec<(Poly, Poly)>) -> Used {
        let mut runs = Vec::new();
        for (peer, (first, count)) in (0..).zip(parts) {
            let paths = self.is_among(peers, &Poly::from(peer));
            runs.extend(datatype.array(&first, &count).into_iter().map(|run| (paths, run)));
        }
        Used::Runs(runs)
    }

    fn is_among(&mut self, peers: Peers, peer: &Poly) -> Cond {
        match peers {
            Peers::Own => self.is_this_rank(&peer.clone().into()),
            Peers::Others => !self.is_this_rank(&peer.clone().into()),
            _ => Cond::ALWAYS,
        }
    }

    /// `None` if it depends on what the lint does not know.
    pub(super) fn amount(&mut self, call: &Supplied, size: &Size) -> Option<Poly> {
        Some(match size {
            Size::Fixed(number) => (*number).into(),
            Size::Count(number) | Size::Long(number) | Size::Pointee(number) => self.machine.number(call.get(*number)?),
            Size::Ranks(_) | Size::OwnCount { .. } => return None,
            Size::TotalCount { counts, .. } => {
                self.known_numbers(call.get(*counts)?)?.iter().fold(0.into(), |total, count| &total + count)
            }
            Size::PackedSize(datatype) => match self.machine.peeled(call.get(*datatype)?) {
                Value::Record(constant) => ElementSize::of_name(&constant.shape.name)?.bytes(1).into(),
                _ => return None,
            },
            Size::Sum(parts) => &self.amount(call, &parts[0])? + &self.amount(call, &parts[1])?,
            Size::Product(parts) => &self.amount(call, &parts[0])? * &self.amount(call, &parts[1])?,
            Size::Least(parts) => {
                let (first, second) = (self.amount(call, &parts[0])?, self.amount(call, &parts[1])?);
                self.machine.symbols.apply(Operator::Min, &first, &second)
            }
            Size::Magnitude(number) => {
                let number = self.amount(call, number)?;
                number.as_constant().map_or(number, |number| number.saturating_abs().into())
            }
            Size::Triangular(order) => {
                let order = self.amount(call, order)?;
                self.machine.symbols.apply(Operator::Div, &(&order * &(&order + &1.into())), &2.into())
            }
            Size::Choice(condition, choices) => match self.holds(call, condition) {
                Cond::ALWAYS => self.amount(call, &choices[0])?,
                Cond::NEVER => self.amount(call, &choices[1])?,
                _ => return None,
            },
        })
    }

    fn holds(&mut self, call: &Supplied, condition: &Condition) -> Cond {
        match condition {
            Condition::Always | Condition::ScalarsOnDevice => Cond::ALWAYS,
            Condition::IsZero(..) => Cond::NEVER,
            &Condition::Is(argument, constant) => call
                .get(argument)
                .map_or(Cond::NEVER, |value| self.test(value, &mut |this, value| this.is_constant(&value, constant))),
            Condition::Same(first, second) => {
                let mut address = |argument| Some(self.machine.number(call.get(argument)?));
                (address(*first) == address(*second)).into()
            }
            Condition::Positive(size) => {
                self.amount(call, size).and_then(|it| it.as_constant()).is_none_or(|it| it > 0).into()
            }
            // A Rust function without a root is for one role alone.
            Condition::IsOwnRank { rank, .. } => call.get(*rank).map_or(Cond::ALWAYS, |rank| {
                let is_constant =
                    matches!(self.machine.peeled(rank), Value::Record(it) if it.shape.name.contains("MPI_"));
                if is_constant { Cond::NEVER } else { self.is_this_rank(rank) }
            }),
            Condition::IsFirstRank { .. } => self.is_this_rank(&Value::int(0)),
            Condition::Not(condition) => !self.holds(call, condition),
            Condition::Both(parts) => self.holds(call, &parts[0]) & self.holds(call, &parts[1]),
            Condition::Either(parts) => self.holds(call, &parts[0]) | self.holds(call, &parts[1]),
        }
    }

    fn is_constant(&mut self, value: &Value, constant: Constant) -> Cond {
        let name = match constant {
            Constant::ProcNull => "PROC_NULL",
            Constant::InPlace => "IN_PLACE",
            Constant::InterRoot => "MPI_ROOT",
            Constant::NoOp => "NO_OP",
            Constant::NotTransposed => "OP_N",
            Constant::LeftSide => "SIDE_LEFT",
            Constant::Letter(letter) => {
                return value.as_constant().map_or_else(|| Cond::fresh(true), |it| (it == i64::from(letter)).into());
            }
        };
        match (value, value.as_constant(), constant) {
            (Value::Record(named), ..) => named.shape.name.ends_with(name).into(),
            (_, Some(code), Constant::NotTransposed | Constant::LeftSide) => (code == 0).into(),
            (_, None, Constant::NotTransposed | Constant::LeftSide) => Cond::fresh(true),
            // Open MPI's and MPICH's.
            (_, Some(address), Constant::InPlace) => (address.abs() == 1).into(),
            // As the program's own test for the edge of a grid has it. A peer that the lint has lost is a process.
            (Value::Int(_) | Value::Object(_), None, Constant::ProcNull) if !self.is_process(value) => {
                let null = self.machine.variant("RSMPI_PROC_NULL", []);
                let is_null = self.machine.equal(value, &null);
                if (!is_null).is_certain_within(self.machine.path) { is_null } else { Cond::NEVER }
            }
            _ => Cond::NEVER,
        }
    }

    /// Whether a peer is one of rsmpi's processes, or a number such as a loop's counter.
    fn is_process(&mut self, peer: &Value) -> bool {
        match peer {
            Value::Int(number) => !self.machine.symbols.is_plain(number),
            _ => !matches!(self.machine.type_of(peer), Ty::Unknown | Ty::Number(_)),
        }
    }
}
