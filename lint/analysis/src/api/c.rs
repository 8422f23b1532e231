//! The C interfaces, whose rows are those of `inflight_effects`.

use std::sync::{LazyLock, Mutex, PoisonError};

use inflight_effects::{Action, Api, find_declared};
use rustc_hash::FxHashMap;

use super::{Kind, Row, lower};

/// Whether a function is named like one of CUDA's, its libraries' or MPI's.
pub fn is_c_name(name: &str) -> bool {
    (name.starts_with(['M', 'c']) || name.starts_with("nccl")) && Api::of(name).is_some()
}

pub(super) fn kind_named(name: &str) -> Option<Kind> {
    match name {
        "CUstream" | "cudaStream_t" | "CUevent" | "cudaEvent_t" | "cublasHandle_t" | "MPI_Request" => Some(Kind::Raw),
        "CUdeviceptr" => Some(Kind::Address),
        _ => None,
    }
}

fn described(name: &str) -> Option<&'static inflight_effects::Row> {
    find_declared(name.trim_end_matches("_ptsz").trim_end_matches("_ptds"))
}

/// What the lint misses of a C function that has a row, but not one that it can follow.
pub struct Unfollowed {
    /// Edges to work that the arguments do not lead to.
    pub orders: bool,
    pub touches: bool,
}

/// For a function of which [`c_function`] gives no row.
pub fn unfollowed(name: &str) -> Option<Unfollowed> {
    use Action::*;
    let (orders, touches) = match described(name)?.action {
        EndContext { .. } | RecordContext { .. } | ContextWaitEvent { .. } => (true, false),
        AwaitSignal | SignalAndAwait | Signal => (true, false),
        DescribedCopy(_) | Launch { .. } | ChangeGraph | Unmap { .. } | Unmodelled => (false, true),
        Compute => (true, true),
        _ => return None,
    };
    Some(Unfollowed { orders, touches })
}

/// The rows of the functions that a pointer may be named after, such as `cu_mem_alloc` or `mem_alloc` for `cuMemAlloc_v2`.
pub fn c_functions_like(name: &str) -> Vec<&'static Row> {
    fn plain(name: &str) -> String {
        name.trim_end_matches("_v2").replace('_', "").to_ascii_lowercase()
    }
    static BY_PLAIN_NAME: LazyLock<FxHashMap<String, &str>> = LazyLock::new(|| {
        let rows = Api::ALL.into_iter().flat_map(inflight_effects::rows);
        rows.map(|row| (plain(&row.name), &*row.name)).collect()
    });
    let names =
        ["", "cu", "cuda"].into_iter().filter_map(|start| BY_PLAIN_NAME.get(&(start.to_owned() + &plain(name))));
    names.filter_map(|name| c_function(name)).collect()
}

/// The row of a C function, whoever declares it. `None` if the lint cannot follow what it does.
pub fn c_function(name: &str) -> Option<&'static Row> {
    static LOWERED: LazyLock<Mutex<FxHashMap<&str, Option<&Row>>>> = LazyLock::new(Mutex::default);
    let described = described(name)?;
    let mut lowered = LOWERED.lock().unwrap_or_else(PoisonError::into_inner);
    *lowered.entry(&described.name).or_insert_with(|| lower::c_function(described).map(|row| &*Box::leak(row.into())))
}
