//! What is known of one function.

use crate::{Action, Arg, Blocking, Operand};

/// A family of functions with one document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Driver,
    /// The runtime API. The shim has no hooks for it, and sees the driver calls that it makes.
    Runtime,
    /// cuBLAS and cuBLASLt.
    Blas,
    Rand,
    Fft,
    Solver,
    Sparse,
    Dnn,
    Nccl,
    /// cuTENSOR, cuFile, NVRTC and the profiling interfaces.
    OtherLibrary,
    Mpi,
}

impl Api {
    pub const ALL: [Self; 11] = [
        Self::Driver,
        Self::Runtime,
        Self::Blas,
        Self::Rand,
        Self::Fft,
        Self::Solver,
        Self::Sparse,
        Self::Dnn,
        Self::Nccl,
        Self::OtherLibrary,
        Self::Mpi,
    ];

    /// The family that a function is named after.
    pub fn of(name: &str) -> Option<Self> {
        let rest = name.trim_start_matches(|letter: char| letter.is_ascii_lowercase());
        Some(match &name[..name.len() - rest.len()] {
            "" if ["MPI_", "MPIX_", "MPIR_"].iter().any(|prefix| name.starts_with(prefix)) => Self::Mpi,
            _ if !rest.starts_with(char::is_uppercase) => return None,
            "cu" if rest.starts_with("File") => Self::OtherLibrary,
            "cu" => Self::Driver,
            "cuda" => Self::Runtime,
            "cublas" => Self::Blas,
            "curand" => Self::Rand,
            "cufft" => Self::Fft,
            "nccl" => Self::Nccl,
            "cusolver" => Self::Solver,
            "cusparse" => Self::Sparse,
            "cudnn" => Self::Dnn,
            "cutensor" | "cupti" | "nvrtc" | "nvtx" => Self::OtherLibrary,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: &'static str,
    /// Its Rust type if it is a floating-point number. All others are integers and pointers.
    pub float: Option<&'static str>,
}

/// The stream that a call works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum On {
    /// None: the host does all there is to do.
    Host,
    /// The default stream. These are the copies and memsets without `Async` in their names.
    Default,
    Stream(Arg),
    /// The one that this handle, generator or plan is set to.
    Handle(Arg),
    /// The one in this `CUlaunchConfig`.
    LaunchConfig(Arg),
}

/// Whether a function, or one that a pattern stands for, is the variant for the per-thread default stream.
#[inline]
pub fn is_per_thread(name: &str) -> bool {
    name.ends_with("_ptsz") || name.ends_with("_ptds")
}

/// One C function.
#[derive(Clone, Debug)]
pub struct Row {
    /// With a `*` in it, the row stands for all functions of that pattern that have no row of their own.
    pub name: String,
    pub api: Api,
    /// The part of the vendor's document that the row rests on.
    pub section: &'static str,
    /// `None` if the row refers to none, and no hook is made from it.
    pub parameters: Option<Vec<Parameter>>,
    pub action: Action,
    pub on: On,
    pub operands: Vec<Operand>,
    pub blocking: Blocking,
    /// Whether its counts have 64 bits.
    pub has_wide_counts: bool,
    /// Whether only some MPIs have it.
    pub is_optional: bool,
    /// What the row leaves out. A run that calls the function reports this.
    pub gap: Option<&'static str>,
}

impl Row {
    pub fn parameter(&self, name: &str) -> Option<Arg> {
        self.parameters.iter().flatten().position(|parameter| parameter.name == name).map(Arg)
    }

    /// A workspace of which the call may use any part or none, and its size in bytes if that is passed.
    pub fn scratch(&self) -> Option<(Arg, Option<Arg>)> {
        Some((self.parameter("scratch")?, self.parameter("bytes")))
    }

    /// Whether the null stream is the calling thread's own, and not the legacy stream.
    pub fn is_per_thread(&self) -> bool {
        is_per_thread(&self.name)
    }

    pub(crate) fn does(&mut self, action: Action) -> &mut Self {
        self.action = action;
        self
    }

    pub(crate) fn on(&mut self, stream: Arg) -> &mut Self {
        self.on = On::Stream(stream);
        self
    }

    pub(crate) fn uses(&mut self, operand: Operand) -> &mut Self {
        self.operands.push(operand);
        self
    }

    pub(crate) fn blocks(&mut self, blocking: Blocking) -> &mut Self {
        self.blocking = blocking;
        self
    }

    pub(crate) fn lacks(&mut self, gap: &'static str) -> &mut Self {
        self.gap = Some(gap);
        self
    }

    pub(crate) fn unmodelled(&mut self, gap: &'static str) -> &mut Self {
        self.does(Action::Unmodelled).lacks(gap)
    }

    /// Adds a parameter at the end.
    pub(crate) fn takes(&mut self, name: &'static str) -> Arg {
        let parameters = self.parameters.get_or_insert_default();
        parameters.push(Parameter { name, float: None });
        Arg(parameters.len() - 1)
    }

    /// The same function under a longer name.
    pub(crate) fn with_suffix(&self, suffix: &str) -> Self {
        Self { name: format!("{}{suffix}", self.name), ..self.clone() }
    }
}
