//! Whether two pieces of code may change places. Only calls that are known to be harmless let them.

use std::ops::Range;

use super::{
    file::{File, Files, covers},
    safety::is_driver_call,
    uses::{Call, Form, Uses},
};

/// Calls of cudarc, rsmpi and the standard library that change nothing and wait for nothing.
const PURE: &[&str] = &[
    "Err",
    "Ok",
    "Some",
    "any_process",
    "as_mut_ptr",
    "as_mut_slice",
    "as_ptr",
    "as_ref",
    "as_slice",
    "cast",
    "clone",
    "device_ptr",
    "device_ptr_mut",
    "enumerate",
    "equivalent_datatype",
    "expect",
    "for_num_elems",
    "from_raw",
    "from_raw_parts",
    "from_raw_parts_mut",
    "iter",
    "iter_mut",
    "len",
    "max",
    "min",
    "process_at_rank",
    "rank",
    "size",
    "slice",
    "slice_mut",
    "stream",
    "sum",
    "this_process",
    "to_vec",
    "try_into",
    "unwrap",
    "vec!",
    "zip",
];

/// Further calls that involve no other rank or thread.
const LOCAL: &[&str] = &[
    "arg",
    "assert!",
    "assert_eq!",
    "copy_from_slice",
    "eprintln!",
    "fill",
    "gemm",
    "gemv",
    "launch_builder",
    "println!",
    "swap",
];

/// These are as harmless as the closure that they are given.
const ADAPTERS: &[&str] = &["all", "any", "for_each", "map"];

/// Parts of the names of calls that may block on another rank or thread, or release one.
const COMMUNICATING: &[&str] = &["send", "receive", "recv", "barrier", "_into", "probe", "wait", "MPI_", "notify"];

/// Whether the calls of `code` that lie in `bytes` only compute values. `is_allowed` names further ones.
pub(super) fn is_pure(
    files: &Files,
    file: &File,
    code: &Uses,
    bytes: &Range<usize>,
    is_allowed: fn(&str) -> bool,
) -> bool {
    let is_known = |call: &Call| PURE.contains(&call.name.as_str()) || is_allowed(&call.name);
    let calls = code.calls.iter().filter(|call| covers(bytes, &call.arguments));
    all_known(files, file, code, calls.collect(), &is_known, &|body| {
        body.changed.iter().all(|it| body.bound.contains(it))
    })
}

/// Whether no other rank or thread can be waiting for `code`. The calls that `is_exempt` picks do not count.
pub(super) fn is_local(files: &Files, file: &File, code: &Uses, is_exempt: impl Fn(&Call) -> bool) -> bool {
    let is_known = |call: &Call| {
        let name = call.name.as_str();
        PURE.contains(&name) || LOCAL.contains(&name) || is_driver_call(name)
    };
    let calls = code.calls.iter().filter(|call| !is_exempt(call)).collect();
    let destructors = files.named("drop").filter(|(home, _)| file.shares_a_program_with(home));
    let has_quiet_drops = !destructors.flat_map(|(_, destructor)| &destructor.uses.calls).any(communicates);
    let drops_quietly = |body: &Uses| has_quiet_drops || !body.may_drop;
    drops_quietly(code) && all_known(files, file, code, calls, &is_known, &drops_quietly)
}

fn communicates(call: &Call) -> bool {
    call.form != Form::Mention && COMMUNICATING.iter().any(|part| call.name.contains(part))
}

/// Whether each call goes to a known function of a library, or to functions of the program that in turn only make such
/// calls and whose bodies pass `is_fine`.
fn all_known(
    files: &Files,
    file: &File,
    code: &Uses,
    calls: Vec<&Call>,
    is_known: &dyn Fn(&Call) -> bool,
    is_fine: &dyn Fn(&Uses) -> bool,
) -> bool {
    let passes = |file: &File, code: &Uses, call: &Call| match call.form {
        Form::Mention => true,
        Form::Word => false,
        // Closures are values, whatever they are called.
        Form::Function if code.bound.contains(&call.name) => false,
        _ if ADAPTERS.contains(&call.name.as_str()) && call.takes_only_closures => true,
        // A function of the program may share its name with one of MPI's.
        _ if !files.callees(file, call).is_empty() => !communicates(call),
        Form::Function if call.owner.is_none() && call.name.starts_with(char::is_lowercase) => {
            call.name.starts_with("from_raw") || call.name == "swap" || is_driver_call(&call.name)
        }
        _ => is_known(call),
    };
    let called = calls.iter().filter(|call| call.form != Form::Mention).flat_map(|call| files.callees(file, call));
    calls.iter().all(|call| passes(file, code, call))
        && files.reachable(called).into_iter().all(|(file, definition)| {
            let body = &definition.uses;
            !definition.takes_callback && is_fine(body) && body.calls.iter().all(|call| passes(file, body, call))
        })
}
