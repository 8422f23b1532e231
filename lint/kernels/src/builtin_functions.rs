//! The functions that every CUDA program has, by what they do to memory and to the order of threads.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::name::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    Barrier,
    WarpBarrier,
    /// Votes and reductions too. Their threads meet, but they order no memory.
    Shuffle,
    CommitCopies,
    WaitForCopies,
    /// Yields its first argument.
    Identity,
    /// Ends the program.
    Exit,
    /// Updates what its first argument points to.
    Atomic,
    /// Reads what its first argument points to.
    Load,
    /// `memcpy` and `memset`: writes as many bytes as the third argument says to the first, from the second.
    Copy,
    /// Orders no threads. It may write through a pointer that it is given.
    Pure,
}

/// The C math library, whose names may also end in `f` or begin with `h` or `h2`.
const MATH: &[&str] = &[
    "abs",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "assert",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "ceil",
    "clock",
    "clock64",
    "copysign",
    "cos",
    "cosh",
    "cospi",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp10",
    "exp2",
    "expm1",
    "fabs",
    "fdim",
    "fdivide",
    "floor",
    "fma",
    "fmax",
    "fmin",
    "fmod",
    "frexp",
    "hypot",
    "isfinite",
    "isinf",
    "isnan",
    "labs",
    "ldexp",
    "lgamma",
    "llabs",
    "llrint",
    "llround",
    "log",
    "log10",
    "log1p",
    "log2",
    "lrint",
    "lround",
    "max",
    "min",
    "modf",
    "nan",
    "nearbyint",
    "norm3d",
    "normcdf",
    "pow",
    "printf",
    "rcp",
    "remainder",
    "rint",
    "rnorm3d",
    "round",
    "rsqrt",
    "scalbn",
    "signbit",
    "sin",
    "sincos",
    "sincospi",
    "sinh",
    "sinpi",
    "sqrt",
    "tan",
    "tanh",
    "tgamma",
    "trunc",
    "umax",
    "umin",
];

const WARP_PREFIXES: &[&str] = &["__shfl", "__ballot", "__any", "__all", "__match_", "__reduce_"];

pub(crate) fn builtin(name: Name) -> Option<Builtin> {
    thread_local!(static KNOWN: RefCell<FxHashMap<Name, Option<Builtin>>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| *known.entry(name).or_insert_with(|| classify(&name)))
}

fn classify(name: &str) -> Option<Builtin> {
    let is_math = |name: &str| MATH.binary_search(&name).is_ok();
    let stems = [Some(name), name.strip_suffix('f'), name.strip_prefix('h'), name.strip_prefix("h2")];
    Some(match name {
        "__ldg" | "__ldca" | "__ldcg" | "__ldcs" | "__ldcv" | "__ldlu" => Builtin::Load,
        "memcpy" | "memset" | "__pipeline_memcpy_async" => Builtin::Copy,
        "__pipeline_commit" => Builtin::CommitCopies,
        "__pipeline_wait_prior" => Builtin::WaitForCopies,
        "__syncwarp" => Builtin::WarpBarrier,
        "__cvta_generic_to_shared" | "__cvta_shared_to_generic" | "__builtin_expect" | "__builtin_assume_aligned" => {
            Builtin::Identity
        }
        "cudaGridDependencySynchronize" | "cudaTriggerProgrammaticLaunchCompletion" => Builtin::Pure,
        "abort" | "exit" => Builtin::Exit,
        _ if name.starts_with("__syncthreads") => Builtin::Barrier,
        _ if WARP_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => Builtin::Shuffle,
        _ if is_atomic(name) => Builtin::Atomic,
        _ if ["sync", "barrier", "pipeline", "wait"].iter().any(|part| name.contains(part)) => return None,
        _ if crate::builtin_types::is_known(name) => return None,
        _ if name.starts_with("__") || stems.into_iter().flatten().any(is_math) => Builtin::Pure,
        _ => name.strip_prefix("make_").and_then(crate::builtin_types::vector).map(|_| Builtin::Pure)?,
    })
}

fn is_atomic(name: &str) -> bool {
    let operation = name.strip_prefix("atomic").map(|rest| rest.trim_end_matches("_block").trim_end_matches("_system"));
    matches!(operation, Some("Add" | "Sub" | "Exch" | "Min" | "Max" | "Inc" | "Dec" | "CAS" | "And" | "Or" | "Xor"))
}
