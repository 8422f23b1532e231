//! Makes up a call from its row, with a probe before or after it.

use std::collections::BTreeMap;

use fastrand::Rng;
use inflight_effects::{
    Action, Api, Arg, Batch, Condition, Constant, Descriptor, Element, Ending, Extent, Layout, On, Operand, Peers,
    Role, Row, Size, Space,
};

/// The distance between two operands in a buffer.
const ROOM: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    C,
}

#[derive(Clone)]
enum Value {
    Number(i64),
    /// An expression that is the same in both languages. `prelude.h` defines its names for C.
    Text(String),
    Array {
        numbers: [i64; 2],
        is_wide: bool,
    },
    Pageable,
}

fn text(text: &str) -> Value {
    Value::Text(text.to_owned())
}

pub struct Case {
    pub row: &'static Row,
    rank: i64,
    arguments: Vec<Value>,
    /// Statements.
    before: String,
    after: String,
}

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

/// Whether the row moves data in a way that the simulator or the stand-in can be given.
fn can_be_called(row: &Row) -> bool {
    let moves = match row.action {
        Action::Copy { to, from, .. } => ![to, from].contains(&Space::Opaque) && !row.name.contains("WithAttributes"),
        Action::Memset | Action::Compute | Action::Transfer(_) => true,
        _ => false,
    };
    let has_layout = |operand: &Operand| matches!(operand.extent, Extent::Described(Descriptor::MatrixLayout, _));
    moves && !row.operands.is_empty() && !row.operands.iter().any(has_layout)
}

/// The call that makes a descriptor of cuSPARSE, for one value at `address`.
fn describing(kind: Descriptor, name: &str, address: &str) -> Option<String> {
    Some(match kind {
        Descriptor::DenseVector => format!("cusparseCreateDnVec(&mut {name}, 1, {address}, 0);"),
        Descriptor::DenseMatrix => format!("cusparseCreateDnMat(&mut {name}, 1, 1, 1, {address}, 0, 1);"),
        Descriptor::SparseVector => format!("cusparseCreateSpVec(&mut {name}, 1, 1, 0, {address}, 2, 0, 0);"),
        Descriptor::SparseMatrix => format!("cusparseCreateCoo(&mut {name}, 1, 1, 1, 0, 0, {address}, 2, 0, 0);"),
        _ => return None,
    })
}

impl Case {
    pub fn new(row: &'static Row, random: &mut Rng) -> Option<Self> {
        if !can_be_called(row) {
            return None;
        }
        let has_device_scalars = random.bool();
        let mut chosen = Arguments { row, random, values: BTreeMap::new() };
        row.operands.iter().for_each(|operand| chosen.operand(operand, has_device_scalars));
        let parameters = row.parameters.iter().flatten().enumerate();
        let mut arguments: Vec<_> =
            parameters.map(|(at, it)| chosen.values.remove(&at).unwrap_or_else(|| by_name(it.name))).collect();

        let mut before = match (row.api, row.on) {
            (Api::Blas, On::Handle(_)) => format!(
                "cublasCreate_v2(&mut handle); cublasSetStream_v2(handle, own); cublasSetPointerMode_v2(handle, {});",
                i32::from(has_device_scalars)
            ),
            (Api::Solver, _) => "cusolverDnCreate(&mut handle); cusolverDnSetStream(handle, own);".into(),
            (Api::Sparse, _) => format!(
                "cusparseCreate(&mut handle); cusparseSetStream(handle, own); cusparseSetPointerMode(handle, {});",
                i32::from(has_device_scalars)
            ),
            (Api::Dnn, _) => "cudnnCreate(&mut handle); cudnnSetStream(handle, own);".into(),
            (Api::Fft, _) => {
                // `CUFFT_C2R` or `CUFFT_C2C`
                let kind = if row.operands[0].role == Role::Write { 0x2c } else { 0x29 };
                format!("cufftPlan1d(&mut handle, 2, {kind}, 1); cufftSetStream(handle, own);")
            }
            (Api::Rand, _) => "curandCreateGenerator(&mut handle, 0); curandSetStream(handle, own);".into(),
            _ if row.parameter("message").is_some() => "MPI_Mprobe(0, 0, comm, &mut message, 0);".into(),
            _ => String::new(),
        };
        let stream = if row.on == On::Default { "NO_STREAM" } else { "own" };
        let (mut after, wait, is_one_sided) = match &row.action {
            Action::Transfer(transfer) => {
                let (start, wait) = match transfer.ending {
                    Ending::Persistent(_) => ("MPI_Start(&mut request);", "MPI_Wait(&mut request, 0);"),
                    Ending::Request(_) => ("", "MPI_Wait(&mut request, 0);"),
                    Ending::Return | Ending::Epoch => ("", ""),
                };
                (start.to_owned(), wait.to_owned(), transfer.remote.is_some())
            }
            _ => (String::new(), format!("cuStreamSynchronize({stream});"), false),
        };

        // Each address with how far from it the probe may be. Of a layout in a descriptor, the lint knows the start.
        let mut addresses = Vec::new();
        let mut descriptors = ["first", "second", "third"].into_iter();
        for operand in &row.operands {
            let Value::Text(address) = arguments[operand.address.0].clone() else { continue };
            if let Extent::Described(kind, _) = operand.extent {
                if row.api == Api::Sparse {
                    let name = descriptors.next()?;
                    before += &describing(kind, name, &address)?;
                    arguments[operand.address.0] = text(name);
                }
                addresses.push((address, 1));
            } else if address.contains('+')
                && row.operands.iter().filter(|it| it.address == operand.address).all(is_exact)
            {
                addresses.push((address, [4, 16, 64][random.usize(..3)]));
            }
        }
        let probe = random.choice(addresses).map(|(address, reach)| {
            let byte = format!("{address} + {}", random.usize(..reach));
            if random.u8(..4) == 0 {
                format!("cuMemcpyAsync(device, {byte}, ONE, other);")
            } else {
                format!("cuMemsetD8Async({byte}, 0, ONE, other);")
            }
        });
        // The stand-in has no windows, which would hold the buffers of a one-sided call.
        match (probe, if is_one_sided { 0 } else { random.u8(..8) }) {
            (Some(probe), 0..=2) => before += &probe,
            (Some(probe), 3) => after += &format!("{wait} {probe}"),
            (Some(probe), kind) if kind < 6 || row.api == Api::Mpi => after += &probe,
            _ if row.api == Api::Mpi => return None,
            // These race unless the call makes the host wait for its stream.
            _ => {
                before += &format!("cuMemsetD8Async(device, 0, ONE, {stream});");
                after += "cuMemsetD8Async(device, 0, ONE, other);";
            }
        }
        after += &format!("{wait} cuCtxSynchronize();");
        Some(Self { row, rank: random.i64(0..2), arguments, before, after })
    }

    pub fn text(&self, language: Language) -> String {
        let argument = |value: &Value| match (value, language) {
            (Value::Text(text), _) => text.clone(),
            (Value::Number(number), Language::Rust) => number.to_string(),
            (Value::Number(number), Language::C) => format!("{number}L"),
            (Value::Array { numbers, .. }, Language::Rust) => format!("{numbers:?}.as_ptr()"),
            (Value::Array { numbers: [first, second], is_wide }, Language::C) => {
                format!("({}[]){{{first}, {second}}}", if *is_wide { "long" } else { "int" })
            }
            (Value::Pageable, Language::Rust) => "pageable.as_mut_ptr()".into(),
            (Value::Pageable, Language::C) => "pageable".into(),
        };
        let Self { row, rank, before, after, .. } = self;
        let call = format!("{}({})", row.name, self.arguments.iter().map(argument).collect::<Vec<_>>().join(", "));
        let bytes = ROOM * (self.arguments.len() + 1);
        let pinned =
            if call.contains("pinned") { format!("cuMemAllocHost_v2(&mut pinned, {bytes});") } else { String::new() };
        let body = format!("cuMemAlloc_v2(&mut device, {bytes}); {pinned} {before}");
        match language {
            Language::C => format!("begin({rank}); {body} CHECK({call}); {after}"),
            Language::Rust => format!(
                "let (mut device, mut pinned, mut own, mut other, mut handle) = (0, 0, 0, 0, 0); \
                 let (mut first, mut second, mut third) = (0, 0, 0); \
                 let (mut request, mut message, mut position, mut scalar) = (0, 0, 3, 1.0); \
                 let (mut rank, mut size, comm, context, mut pageable) = (0, 0, 0, 0, vec![0u8; {ROOM}]); \
                 MPI_Comm_rank(comm, &mut rank); MPI_Comm_size(comm, &mut size); if rank != {rank} || size != 2 {{ return; }} \
                 cuStreamCreate(&mut own, 1); cuStreamCreate(&mut other, 1); {body} {call}; {after}"
            )
            .replace("NO_STREAM", "0")
            .replace(" ONE,", " 1,"),
        }
    }
}

/// An argument that no operand depends on.
fn by_name(name: &str) -> Value {
    match name {
        "stream" => text("own"),
        "handle" | "comm" => text(name),
        "request" | "message" => Value::Text(format!("&mut {name}")),
        "to_context" | "from_context" => text("context"),
        "tcount" | "ttype" => Value::Number(1),
        // `cudaMemcpyDefault`
        "kind" => Value::Number(4),
        _ => Value::Number(0),
    }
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
            Batch::Grouped { .. } | Batch::Once => {}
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
                    self.array(counts, 3, false);
                    self.array(displacements, 9, are_addresses);
                    self.set(datatypes, Value::Array { numbers: [4, 8], is_wide: true });
                }
                (Layout::Varying { counts, displacements } | Layout::Typed { counts, displacements, .. }, _) => {
                    self.array(counts, 4, false);
                    self.array(displacements, 5, false);
                }
            },
            Extent::Described(Descriptor::Tensor | Descriptor::Filter, descriptor) => self.one_of(*descriptor, &[1]),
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
            (_, 1) => Value::Pageable,
            _ => within("pinned"),
        }
    }

    fn size(&mut self, size: &Size, choices: &[i64]) {
        match size {
            Size::Fixed(_) | Size::Ranks(_) | Size::PackedSize(_) => {}
            Size::Count(number) | Size::Long(number) => self.one_of(*number, choices),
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
            Condition::Is(flag, Constant::NotTransposed | Constant::LeftSide) => self.one_of(flag, &[0, 1]),
            Condition::Is(job, Constant::Letter(_)) => self.one_of(job, &b"ASN".map(i64::from)),
            Condition::Not(ref inner) => self.condition(inner),
            Condition::Both(ref parts) | Condition::Either(ref parts) => parts.iter().for_each(|it| self.condition(it)),
            _ => {}
        }
    }
}
