//! Makes up a call of a row that has operands, with a probe before or after it.

use std::collections::BTreeMap;

use fastrand::Rng;
use inflight_effects::{
    Action, Api, Arg, Batch, Condition, Constant, Descriptor, Element, Ending, Extent, Layout, On, Operand, Peers,
    Role, Row, Size, Space,
};

use crate::case::{Case, ROOM, Value, by_name, describing, handle_on, text};

/// Whether the lint claims to know exactly the bytes of an operand whose arguments are constants.
fn is_exact(operand: &Operand) -> bool {
    let has_exact_extent = match operand.extent {
        Extent::Run { .. } | Extent::Strided { .. } => true,
        Extent::Blocks(blocks) => match blocks.layout {
            Layout::Equal { .. } => !matches!(blocks.peers, Peers::Sources | Peers::Destinations),
            layout => !matches!(layout, Layout::Typed { .. }),
        },
        Extent::Triangle { .. } | Extent::Described(..) => false,
    };
    has_exact_extent && matches!(operand.batch, Batch::Once | Batch::Strided { .. })
}

pub fn case(row: &'static Row, random: &mut Rng) -> Case {
    let has_device_scalars = matches!(row.on, On::Handle(_)) && random.bool();
    let mut chosen = Arguments { row, random, values: BTreeMap::new() };
    row.operands.iter().for_each(|operand| chosen.operand(operand, has_device_scalars));
    let parameters = row.parameters.iter().flatten().enumerate();
    let mut arguments: Vec<_> =
        parameters.map(|(at, it)| chosen.values.remove(&at).unwrap_or_else(|| by_name(it.name))).collect();

    let mut before = match row.api {
        // `CUFFT_C2R`
        Api::Fft if row.operands[0].role == Role::Write => {
            "cufftPlan1d(&mut handle, 2, 0x2c, 1); cufftSetStream(handle, own);".into()
        }
        _ if matches!(row.on, On::Handle(_)) => handle_on(row.api, "own", has_device_scalars),
        _ if row.parameter("message").is_some() => "MPI_Mprobe(0, 0, comm, &mut message, 0);".into(),
        _ => String::new(),
    };
    let stream = if row.on == On::Default { "0" } else { "own" };
    let (mut after, mut wait) = (String::new(), format!("cuStreamSynchronize({stream});"));
    if let Action::Transfer(transfer) = &row.action {
        let (start, end) = match transfer.ending {
            Ending::Persistent(_) => ("MPI_Start(&mut request);", "MPI_Wait(&mut request, 0);"),
            Ending::Request(_) => ("", "MPI_Wait(&mut request, 0);"),
            Ending::Epoch => ("", "MPI_Win_flush_all(window);"),
            Ending::Return => ("", ""),
        };
        (after, wait) = (start.into(), end.into());
    }

    // Each address with how far from it the probe may be. Of other extents than exact ones, the lint knows the start.
    let mut addresses = Vec::new();
    let mut descriptors = ["first", "second", "third"].into_iter();
    for operand in &row.operands {
        let Value::Text(address) = arguments[operand.address.0].clone() else { continue };
        if let (Api::Sparse, Extent::Described(kind, _)) = (row.api, &operand.extent) {
            let name = descriptors.next().unwrap();
            before += &describing(*kind, name, &address);
            arguments[operand.address.0] = text(name);
        }
        let is_exact = row.operands.iter().filter(|it| it.address == operand.address).all(is_exact);
        if address.contains('+') {
            addresses.push((address, if is_exact { [4, 16, 64][random.usize(..3)] } else { 1 }));
        }
    }
    let probe = random.choice(addresses).map(|(address, reach)| {
        let byte = format!("{address} + {}", random.usize(..reach));
        if random.u8(..4) == 0 {
            format!("cuMemcpyAsync(device, {byte}, 1, other);")
        } else {
            format!("cuMemsetD8Async({byte}, 0, 1, other);")
        }
    });
    match (probe, random.u8(..8)) {
        (Some(probe), 0..=2) => before += &probe,
        (Some(probe), 3) => after += &format!("{wait} {probe}"),
        (Some(probe), kind) if kind < 6 || row.api == Api::Mpi => after += &probe,
        // These race unless the call makes the host wait for its stream.
        _ => {
            before += &format!("cuMemsetD8Async(device, 0, 1, {stream});");
            after += "cuMemsetD8Async(device, 0, 1, other);";
        }
    }
    Case { row, rank: random.i64(0..2), arguments, statements: format!("{before} CALL; {after} {wait}"), is_racy: None }
}

/// The arguments that have been chosen so far, by position.
struct Arguments<'a> {
    row: &'static Row,
    random: &'a mut Rng,
    values: BTreeMap<usize, Value>,
}

impl Arguments<'_> {
    fn set(&mut self, argument: Arg, value: Value) {
        self.values.entry(argument.0).or_insert(value);
    }

    fn one_of(&mut self, argument: Arg, numbers: &[i64]) {
        let number = numbers[self.random.usize(..numbers.len())];
        self.set(argument, Value::Number(number));
    }

    /// A count or an operation, of which a grouped call has one for each group.
    fn amount(&mut self, argument: Arg, numbers: &[i64]) {
        if !self.row.operands.iter().any(|operand| matches!(operand.batch, Batch::Grouped { .. })) {
            return self.one_of(argument, numbers);
        }
        let numbers = [(); 2].map(|()| numbers[self.random.usize(..numbers.len())]);
        self.set(argument, Value::Array { numbers, is_wide: self.row.has_wide_counts });
    }

    fn array(&mut self, argument: Arg, below: i64, is_wide: bool) {
        let numbers = [(); 2].map(|()| self.random.i64(0..below));
        self.set(argument, Value::Array { numbers, is_wide: is_wide || self.row.has_wide_counts });
    }

    fn operand(&mut self, operand: &Operand, has_device_scalars: bool) {
        const COUNTS: &[i64] = &[1, 2, 3];
        // The driver wants a pitch that is aligned, and no less than the width.
        let steps: &[i64] = if matches!(self.row.api, Api::Driver | Api::Runtime) { &[12, 16, 20] } else { &[3, 4, 5] };
        self.condition(&operand.when);
        match &operand.batch {
            Batch::Strided { count, stride } => {
                self.size(count, COUNTS);
                self.size(stride, &[7, 16]);
            }
            Batch::Listed { count } => self.size(count, COUNTS),
            Batch::Grouped { groups, sizes } => {
                self.one_of(*groups, &[2]);
                self.amount(*sizes, COUNTS);
            }
            Batch::Once => {}
        }
        match &operand.extent {
            Extent::Run { first, len } => {
                self.size(first, COUNTS);
                self.size(len, COUNTS);
            }
            Extent::Strided { len, step, count } => [(len, COUNTS), (count, COUNTS), (step, steps)]
                .into_iter()
                .for_each(|(size, choices)| self.size(size, choices)),
            Extent::Triangle { order, step, .. } => {
                self.size(order, COUNTS);
                self.size(step, steps);
            }
            Extent::Blocks(blocks) => match (blocks.layout, operand.element) {
                (Layout::Shared { count } | Layout::Equal { count }, _) => self.one_of(count, COUNTS),
                (Layout::Typed { counts, displacements, are_addresses }, Element::Mpi(datatypes)) => {
                    // Of these blocks the lint knows the first byte.
                    self.set(counts, Value::Array { numbers: [1, 2], is_wide: self.row.has_wide_counts });
                    let is_wide = are_addresses || self.row.has_wide_counts;
                    self.set(displacements, Value::Array { numbers: [0, 8], is_wide });
                    self.set(datatypes, Value::Array { numbers: [4, 8], is_wide: true });
                }
                (Layout::Varying { counts, displacements } | Layout::Typed { counts, displacements, .. }, _) => {
                    self.array(counts, 4, false);
                    self.array(displacements, 5, false);
                }
            },
            Extent::Described(Descriptor::Tensor | Descriptor::Filter | Descriptor::MatrixLayout, descriptor) => {
                self.one_of(*descriptor, &[1])
            }
            Extent::Described(..) => {}
        }
        match operand.element {
            Element::Mpi(datatype) => {
                let name = ["RSMPI_UINT8_T", "RSMPI_INT32_T", "RSMPI_DOUBLE"][self.random.usize(..3)];
                self.set(datatype, text(name));
            }
            Element::Cuda(datatype) | Element::CudaReal(datatype) => self.one_of(datatype, &[0, 1, 2, 4]),
            Element::Compute(compute) => self.one_of(compute, &[68, 70]),
            Element::Nccl(datatype) => self.one_of(datatype, &[0, 7, 8]),
            Element::Fixed(_) | Element::Count => {}
        }
        let address = self.address(operand, has_device_scalars);
        self.set(operand.address, address);
    }

    fn address(&mut self, operand: &Operand, has_device_scalars: bool) -> Value {
        let within = |buffer| Value::Text(format!("{buffer} + {}", ROOM * (operand.address.0 + 1)));
        let space = match self.row.action {
            _ if operand.when == Condition::ScalarsOnDevice && !has_device_scalars => return text("&mut scalar"),
            Action::Copy { to, .. } if self.row.parameter("to") == Some(operand.address) => to,
            Action::Copy { from, .. } => from,
            Action::Memset if self.random.bool() => return within("pinned"),
            _ => Space::Device,
        };
        match (space, self.random.u8(..3)) {
            (Space::Device, _) | (Space::Any | Space::ByKind(_), 0) => within("device"),
            (_, 1) => text("PAGEABLE"),
            _ => within("pinned"),
        }
    }

    fn size(&mut self, size: &Size, choices: &[i64]) {
        match size {
            Size::Fixed(_) | Size::Ranks(_) | Size::PackedSize(_) => {}
            Size::Count(number) | Size::Long(number) => self.amount(*number, choices),
            Size::Pointee(position) => self.set(*position, text("&mut position")),
            Size::OwnCount { counts, .. } | Size::TotalCount { counts, .. } => self.array(*counts, 4, false),
            Size::Sum(parts) | Size::Product(parts) | Size::Least(parts) => {
                parts.iter().for_each(|it| self.size(it, choices))
            }
            Size::Magnitude(inner) | Size::Triangular(inner) => self.size(inner, choices),
            Size::Choice(condition, parts) => {
                self.condition(condition);
                parts.iter().for_each(|part| self.size(part, choices));
            }
        }
    }

    fn condition(&mut self, condition: &Condition) {
        let is_rare = self.random.u8(..8) == 0;
        match *condition {
            Condition::IsOwnRank { rank, .. } | Condition::Is(rank, Constant::InterRoot) => self.one_of(rank, &[0, 1]),
            Condition::Is(peer, Constant::ProcNull) if is_rare => self.set(peer, text("RSMPI_PROC_NULL")),
            Condition::Is(buffer, Constant::InPlace) if self.random.bool() => {
                _ = self.values.insert(buffer.0, text("MPI_IN_PLACE"))
            }
            Condition::Is(op, Constant::NoOp) if is_rare => self.set(op, text("MPI_NO_OP")),
            Condition::Is(flag, Constant::NotTransposed | Constant::LeftSide) => self.amount(flag, &[0, 1]),
            Condition::Is(job, Constant::Letter(_)) => self.one_of(job, &b"ASN".map(i64::from)),
            Condition::Not(ref inner) => self.condition(inner),
            Condition::Both(ref parts) | Condition::Either(ref parts) => parts.iter().for_each(|it| self.condition(it)),
            _ => {}
        }
    }
}
