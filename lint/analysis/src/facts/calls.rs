//! Where the results of library calls come from.

use crate::api::{self, Memory};

/// What a call gives. Arguments count from a method's receiver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    /// A new stream that is not ordered with the legacy one.
    Stream,
    /// A new stream, blocking or not by its flags.
    StreamByFlags,
    Legacy,
    PerThread,
    /// A slice or a handle that belongs to the stream in this argument.
    Bound(usize),
    /// The address of new memory.
    Address(Memory),
    /// The stream that the receiver belongs to.
    Home,
    /// A kernel, with its name in the last argument and its module in the receiver.
    Kernel,
    /// What this argument holds.
    Argument(usize),
    /// What the receiver or any argument holds, or a closure among them gives.
    Any,
    Nothing,
}

/// The calls that allocate in the order of a stream, and which argument that is.
pub const ALLOCATIONS: [(&str, usize); 13] = [
    ("alloc", 0),
    ("alloc_zeros", 0),
    ("clone_htod", 0),
    ("clone_dtod", 0),
    ("memcpy_stod", 0),
    ("htod_copy", 0),
    ("htod_sync_copy", 0),
    ("upgrade_device_ptr", 0),
    ("malloc_async", 0),
    ("cuMemAllocAsync", 2),
    ("cudaMallocAsync", 2),
    ("cuMemAllocFromPoolAsync", 3),
    ("cudaMallocFromPoolAsync", 3),
];

pub fn allocation(name: &str) -> Option<Product> {
    ALLOCATIONS.iter().find(|call| call.0 == name).map(|call| Product::Bound(call.1))
}

/// A method that the program does not define. Most of them only unwrap, borrow or convert their receiver.
pub fn of_method(name: &str) -> Product {
    match name {
        "new_stream" | "new_stream_with_priority" | "fork" | "fork_default_stream" => Product::Stream,
        "default_stream" => Product::Legacy,
        "per_thread_stream" => Product::PerThread,
        "stream" => Product::Home,
        "load_function" | "get_func" => Product::Kernel,
        "map"
        | "and_then"
        | "filter_map"
        | "flat_map"
        | "with"
        | "with_borrow"
        | "with_borrow_mut"
        | "then"
        | "then_some"
        | "load_module"
        | "wrap_borrowed_stream" => Product::Argument(1),
        "unwrap_or" | "unwrap_or_else" | "or" | "or_else" | "chain" | "get_or_init" | "get_or_try_init"
        | "get_or_insert" | "get_or_insert_with" | "or_insert" | "or_insert_with" | "map_or" | "map_or_else" => {
            Product::Any
        }
        _ => allocation(name).unwrap_or(Product::Argument(0)),
    }
}

/// A function that the program does not define, by the last two words of its path.
pub fn of_function(owner: &str, name: &str) -> Option<Product> {
    Some(match (owner, name) {
        ("stream", "create" | "create_with_priority") => Product::StreamByFlags,
        _ if name.starts_with("cu") && name.contains("StreamCreate") => Product::StreamByFlags,
        (_, "null" | "null_mut") => Product::Legacy,
        (_, "zeroed" | "uninit" | "default" | "with_capacity") => Product::Nothing,
        ("Arc" | "Rc" | "Box" | "Mutex" | "RwLock" | "RefCell" | "Cell" | "UnsafeCell" | "ManuallyDrop", _)
        | (
            "OnceLock" | "OnceCell" | "LazyLock" | "Lazy" | "NonNull" | "Vec" | "VecDeque" | "HashMap" | "BTreeMap",
            _,
        )
        | ("mem" | "array" | "Ptx" | "Clone" | "CString", _) => Product::Any,
        (_, "compile_ptx" | "compile_ptx_with_opts") => Product::Argument(0),
        ("module", "get_function") => Product::Kernel,
        ("slice", "from_raw_parts" | "from_raw_parts_mut") => Product::Argument(0),
        _ => return allocation(name).or_else(|| api::raw_allocation(name).map(Product::Address)),
    })
}

/// A function of one of the libraries' handles, given how many arguments it has. Most take their stream last.
pub fn of_handle(name: &str, arguments: usize) -> Option<Product> {
    match name {
        "from_rank" => Some(Product::Bound(0)),
        _ if name == "new" || name.starts_with("plan_") => arguments.checked_sub(1).map(Product::Bound),
        _ => None,
    }
}

pub fn stores_its_argument(method: &str) -> bool {
    matches!(method, "set" | "replace" | "store" | "swap" | "insert" | "push" | "push_back" | "push_front" | "extend")
        || ["get_or_", "or_insert", "fetch_", "compare_exchange"].iter().any(|start| method.starts_with(start))
}

/// Whether a method on a value of unknown type is far more likely the standard library's than the program's.
pub fn is_standard(method: &str) -> bool {
    crate::program::is_ubiquitous(method)
        || matches!(method, "unwrap" | "expect" | "ok" | "ok_or" | "map_err" | "as_mut" | "lock" | "borrow" | "cast")
}
