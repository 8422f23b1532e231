//! What the calls of CUDA, its libraries and MPI do, as rows of effects.
//!
//! The rows of C functions, and of the methods that make such calls, are [lowered](lower) from `inflight_effects`. The
//! tables here add what exists only in Rust: owners, views, guards, builders and scopes.

mod c;
mod cudarc;
mod external;
mod lower;
mod mpi;
mod row;
mod version;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use self::{
    c::{Unfollowed, c_function, c_functions_like, is_c_name, unfollowed},
    cudarc::is_cudnn_operation,
    external::External,
    lower::Binding,
    row::{Argument, Effect, Memory, Owner, Returns, Row, Work},
    version::Release,
};

/// A crate that the tables describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Library {
    Cudarc,
    Mpi,
    Inflight,
}

impl Library {
    pub fn of_package(name: &str) -> Option<Self> {
        match name {
            "cudarc" => Some(Self::Cudarc),
            "mpi" | "mpi-sys" | "mpi_sys" => Some(Self::Mpi),
            "inflight" => Some(Self::Inflight),
            _ => None,
        }
    }
}

/// A group of types that share their methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Context,
    /// The `CudaDevice` of cudarc up to 0.13: a context and its work stream in one.
    Device,
    Stream,
    Event,
    /// A `CUstream`, `CUevent` or other handle that owns nothing.
    Raw,
    /// A `CUdeviceptr`.
    Address,
    Slice,
    View,
    Pinned,
    Unified,
    Guard,
    Ptx,
    Module,
    Function,
    Builder,
    Graph,
    /// A library's handle or plan, or an NCCL communicator: something that is bound to a stream.
    Handle,
    Group,
    /// A universe, communicator, process or message.
    Mpi,
    /// One of rsmpi's wrappers around a buffer.
    Wrapper,
    Request,
    WaitGuard,
    Requests,
    SafeBuffer,
}

impl Kind {
    pub fn is_memory(self) -> bool {
        matches!(self, Self::Slice | Self::View | Self::Pinned | Self::Unified)
    }
}

/// The kind of a type, or of the types with a trait.
pub fn kind_of(external: &External) -> Option<Kind> {
    let name = external.name();
    let described = external.libraries.iter().find_map(|library| match library {
        Library::Cudarc => cudarc::kind_named(name),
        Library::Mpi => mpi::kind_named(name),
        Library::Inflight => name.starts_with("DeviceBuffer").then_some(Kind::SafeBuffer),
    });
    described.or_else(|| c::kind_named(name))
}

static INDEX: LazyLock<FxHashMap<&str, Vec<&Row>>> = LazyLock::new(|| {
    let mut index: FxHashMap<_, Vec<_>> = FxHashMap::default();
    let lowered: &[Row] = inflight_effects::wrappers().iter().filter_map(lower::wrapper).collect::<Vec<_>>().leak();
    for row in [cudarc::SAFE, cudarc::OLD, cudarc::LIBRARIES, mpi::SAFE, lowered].into_iter().flatten() {
        row.names.split_whitespace().for_each(|name| index.entry(name).or_default().push(row));
    }
    index
});

fn rows(name: &str) -> impl Iterator<Item = &'static Row> {
    INDEX.get(name).into_iter().flatten().copied()
}

/// The row of a method or an associated function.
pub fn method(kind: Kind, name: &str) -> Option<&'static Row> {
    let of = |kind| rows(name).find(|row| row.owner == Owner::Type(kind));
    of(kind).or_else(|| match kind {
        Kind::Group => of(Kind::Handle),
        _ => kind.is_memory().then(|| of(Kind::View))?,
    })
}

/// The names of the methods that have one of these effects.
pub fn methods_with(effects: &[Effect]) -> impl Iterator<Item = &'static str> {
    let fits = |row: &&Row| matches!(row.owner, Owner::Type(_)) && row.effects.iter().any(|it| effects.contains(it));
    INDEX.iter().filter(move |(_, rows)| rows.iter().any(fits)).map(|(name, _)| *name)
}

/// The row of a function that is called by its path.
pub fn function(external: &External) -> Option<&'static Row> {
    let mut described = rows(external.name()).filter(|_| !external.libraries.is_empty());
    let in_module = described.find(|row| match row.owner {
        Owner::Module(library, module) => {
            external.libraries.contains(&library) && (module.is_empty() || module == external.owner())
        }
        _ => false,
    });
    in_module.or_else(|| c_function(external.name())).or_else(|| mpi::datatype_of(external))
}

/// The memory that a C function, or one of cudarc's thin wrappers, allocates or registers by its bare address.
pub fn raw_allocation(name: &str) -> Option<Memory> {
    let wrapper = || rows(name).find(|row| matches!(row.owner, Owner::Module(Library::Cudarc, _)));
    let row = if is_c_name(name) { c_function(name) } else { wrapper() }?;
    row.effects.iter().find_map(|effect| match effect {
        Effect::AllocateRaw(memory) => Some(*memory),
        Effect::Register => Some(Memory::Registered),
        _ => None,
    })
}

/// Whether a function without a row is one of cudarc's thin wrappers that set something up, and so waits for nothing.
pub fn is_inert(external: &External) -> bool {
    let modules = ["ctx", "primary_ctx", "device", "event", "stream", "module", "function", "occupancy"];
    external.libraries.contains(&Library::Cudarc)
        && external.path.iter().any(|segment| segment == "result")
        && (modules.contains(&external.owner()) || external.name().starts_with("comm_"))
}

/// What a type is the C interfaces' name for, if that is a stream or an event.
pub fn raw_kind(name: &str) -> Option<Kind> {
    match name {
        "CUstream" | "cudaStream_t" => Some(Kind::Stream),
        "CUevent" | "cudaEvent_t" => Some(Kind::Event),
        _ => None,
    }
}

/// Whether a method of cudarc's that has no row is known to leave streams and memory alone.
pub fn is_getter(name: &str) -> bool {
    let starts =
        ["is_", "has_", "num_", "occupancy_", "set_", "cu_", "get_", "check_", "mem_", "total_", "max_", "attribute"];
    let names = ["ordinal", "name", "uuid", "bind_to_thread", "compute_capability", "context", "prefetch", "upload"];
    starts.iter().any(|start| name.starts_with(start))
        || names.contains(&name)
        || matches!(name, "rank" | "world_size" | "capture_status" | "incomplete" | "record_err" | "comm")
}

/// Whether any of the API's types has a method of this name that waits.
pub fn has_waiting_method(name: &str) -> bool {
    let waits = |effect: &Effect| {
        matches!(
            effect,
            Effect::Sync
                | Effect::SyncStream
                | Effect::Transfer { to: inflight_effects::Space::Host, .. }
                | Effect::Complete
                | Effect::CompleteSome
        )
    };
    rows(name).any(|row| matches!(row.owner, Owner::Type(_)) && row.effects.iter().any(waits)) && name != "try_into"
}

/// Whether all calls of this name do nothing but make the host wait.
pub fn only_waits(name: &str) -> bool {
    let waits =
        |effect: &Effect| matches!(effect, Effect::Sync | Effect::SyncStream | Effect::SyncAll | Effect::Barrier);
    rows(name).all(|row| row.effects.iter().all(waits))
}

/// The type that a method's name gives away, where nothing else tells the receiver's.
pub fn kind_with_method(name: &str) -> Option<Kind> {
    match name {
        "launch_builder" | "cu_stream" | "record_event" | "begin_capture" => Some(Kind::Stream),
        "device_ptr" | "device_ptr_mut" => Some(Kind::View),
        "process_at_rank" | "all_reduce_into" | "any_process" => Some(Kind::Mpi),
        _ => None,
    }
}

/// The names whose call makes a function worth following, apart from those of C functions.
pub fn telling_names() -> Vec<&'static str> {
    let is_telling = |rows: &[&Row]| rows.iter().any(|row| row.effects.iter().any(Effect::is_telling));
    let names = INDEX.iter().filter(move |(name, rows)| is_telling(rows) && !COMMON_NAMES.contains(name));
    names.map(|(name, _)| *name).collect()
}

/// Too common in other code to mean anything.
const COMMON_NAMES: [&str; 16] = [
    "new",
    "clone",
    "from",
    "into",
    "from_file",
    "try_from",
    "try_into",
    "join",
    "add",
    "get",
    "test",
    "create",
    "reduce",
    "matmul",
    "null",
    "scope",
];

#[cfg(test)]
mod tests {
    #[test]
    fn every_wrapper_has_a_row() {
        for wrapper in inflight_effects::wrappers() {
            assert!(super::lower::wrapper(wrapper).is_some(), "the lint cannot follow `{}`", wrapper.name);
        }
    }

    #[test]
    fn no_function_has_two_rows() {
        for (name, rows) in &*super::INDEX {
            for (at, row) in rows.iter().enumerate() {
                assert!(rows[..at].iter().all(|other| other.owner != row.owner), "`{name}` is described twice");
            }
        }
    }
}
