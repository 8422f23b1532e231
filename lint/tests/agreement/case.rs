//! One call among some statements, as a line of Rust and as a line of C.

use inflight_effects::{Api, Descriptor, Row};

/// The distance between two operands in a buffer.
pub const ROOM: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    C,
}

#[derive(Clone)]
pub enum Value {
    Number(i64),
    /// An expression that is the same in both languages. `prelude.h` defines its names for C.
    Text(String),
    Array {
        numbers: [i64; 2],
        is_wide: bool,
    },
    /// The address of a structure or an array, given as a list of its words.
    Words(String),
}

pub fn text(text: &str) -> Value {
    Value::Text(text.to_owned())
}

pub struct Case {
    pub row: &'static Row,
    pub rank: i64,
    pub arguments: Vec<Value>,
    /// `CALL` stands for the call, and `PAGEABLE` for the address of ordinary memory.
    pub statements: String,
    /// Where the statements were written to have a race, or to have none.
    pub is_racy: Option<bool>,
}

impl Case {
    pub fn text(&self, language: Language) -> String {
        let argument = |value: &Value| match (value, language) {
            (Value::Text(text), _) => text.clone(),
            (Value::Number(number), _) => number.to_string(),
            (Value::Array { numbers, .. }, Language::Rust) => format!("{numbers:?}.as_ptr()"),
            (Value::Array { numbers: [first, second], is_wide }, Language::C) => {
                format!("({}[]){{{first}, {second}}}", if *is_wide { "long" } else { "int" })
            }
            (Value::Words(words), Language::Rust) => format!("[{words}].as_ptr()"),
            (Value::Words(words), Language::C) => format!("(long[]){{{words}}}"),
        };
        let Self { row, rank, .. } = self;
        let call = format!("{}({})", row.name, self.arguments.iter().map(argument).collect::<Vec<_>>().join(", "));
        let call = if language == Language::C { format!("CHECK({call})") } else { call };
        let statements = self.statements.replace("CALL", &call);
        let bytes = ROOM * (self.arguments.len() + 1);
        let pinned = if statements.contains("pinned") {
            format!("cuMemAllocHost_v2(&mut pinned, {bytes});")
        } else {
            String::new()
        };
        let body = format!("cuMemAlloc_v2(&mut device, {bytes}); {pinned} {statements} cuCtxSynchronize();");
        match language {
            Language::C => format!("begin({rank}); {}", with_long_literals(&body)),
            Language::Rust => format!(
                "let (mut device, mut pinned, mut own, mut other, mut handle) = (0, 0, 0, 0, 0); \
                 let (mut first, mut second, mut third, mut made, mut event, mut graph, mut flag) = (0, 0, 0, 0, 0, 0, 0); \
                 let (mut request, mut message, mut window, mut position, mut scalar) = (0, 0, 0, 3, 1.0); \
                 let (mut rank, mut size, comm, context, mut pageable) = (0, 0, 0, 0, vec![0u8; {ROOM}]); \
                 MPI_Comm_rank(comm, &mut rank); MPI_Comm_size(comm, &mut size); if rank != {rank} || size != 2 {{ return; }} \
                 cuStreamCreate(&mut own, 1); cuStreamCreate(&mut other, 1); {body}"
            )
            .replace("PAGEABLE", "pageable.as_mut_ptr()"),
        }
    }
}

/// The functions are not declared, so C would leave the upper half of a plain literal undefined.
fn with_long_literals(text: &str) -> String {
    let widen = |piece: &str| match piece.char_indices().last() {
        Some((at, end)) if piece[..at].parse::<u64>().is_ok() => format!("{}L{end}", &piece[..at]),
        _ => piece.to_owned(),
    };
    text.split_inclusive(|it: char| !it.is_alphanumeric() && it != '_').map(widen).collect()
}

/// An argument that neither an operand nor the statements depend on.
pub fn by_name(name: &str) -> Value {
    match name {
        "stream" => text("own"),
        "handle" | "comm" | "context" | "event" | "graph" | "window" => text(name),
        "request" | "message" | "flag" => Value::Text(format!("&mut {name}")),
        "out" => text("&mut made"),
        "alpha" | "beta" => text("&mut scalar"),
        "to_context" | "from_context" => text("context"),
        "tcount" | "ttype" | "descriptor" => Value::Number(1),
        // `cudaMemcpyDefault`
        "kind" => Value::Number(4),
        _ => Value::Number(0),
    }
}

/// The statements that make `handle` one of this library.
pub fn handle_on(api: Api, stream: &str, has_device_scalars: bool) -> String {
    let mode = i32::from(has_device_scalars);
    let (create, set_stream) = match api {
        Api::Blas => {
            (format!("cublasCreate_v2(&mut handle); cublasSetPointerMode_v2(handle, {mode})"), "cublasSetStream_v2")
        }
        Api::Sparse => {
            (format!("cusparseCreate(&mut handle); cusparseSetPointerMode(handle, {mode})"), "cusparseSetStream")
        }
        Api::Solver => ("cusolverDnCreate(&mut handle)".into(), "cusolverDnSetStream"),
        Api::Dnn => ("cudnnCreate(&mut handle)".into(), "cudnnSetStream"),
        // `CUFFT_C2C`
        Api::Fft => ("cufftPlan1d(&mut handle, 2, 0x29, 1)".into(), "cufftSetStream"),
        Api::Rand => ("curandCreateGenerator(&mut handle, 0)".into(), "curandSetStream"),
        _ => unreachable!("{api:?} has no handles"),
    };
    format!("{create}; {set_stream}(handle, {stream});")
}

/// The call that makes a descriptor of cuSPARSE, for one value at `address`.
pub fn describing(kind: Descriptor, name: &str, address: &str) -> String {
    match kind {
        Descriptor::DenseVector => format!("cusparseCreateDnVec(&mut {name}, 1, {address}, 0);"),
        Descriptor::DenseMatrix => format!("cusparseCreateDnMat(&mut {name}, 1, 1, 1, {address}, 0, 1);"),
        Descriptor::SparseVector => format!("cusparseCreateSpVec(&mut {name}, 1, 1, 0, {address}, 2, 0, 0);"),
        Descriptor::SparseMatrix => format!("cusparseCreateCoo(&mut {name}, 1, 1, 1, 0, 0, {address}, 2, 0, 0);"),
        _ => unreachable!("{kind:?} is not cuSPARSE's"),
    }
}
