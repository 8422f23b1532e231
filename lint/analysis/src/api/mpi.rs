//! The rows of rsmpi that are more than a C call.

use super::{
    Argument::{self, *},
    Effect::{self, *},
    External, Kind as K, Library, Owner, Returns, Row,
    row::method,
};

pub(super) fn kind_named(name: &str) -> Option<K> {
    Some(match name {
        "Universe"
        | "SimpleCommunicator"
        | "SystemCommunicator"
        | "UserCommunicator"
        | "CartesianCommunicator"
        | "InterCommunicator"
        | "Communicator"
        | "CommunicatorCollectives"
        | "Process"
        | "AnyProcess"
        | "Source"
        | "Destination"
        | "Root"
        | "UserDatatype"
        | "Message" => K::Mpi,
        "DynBuffer" | "DynBufferMut" | "View" | "MutView" | "Partition" | "PartitionMut" => K::Wrapper,
        "Request" => K::Request,
        "WaitGuard" | "CancelGuard" => K::WaitGuard,
        "RequestCollection" => K::Requests,
        _ => return None,
    })
}

const fn call(names: &'static str, arguments: &'static [Argument], effects: &'static [Effect]) -> Row {
    method(K::Mpi, names, arguments, effects).plain()
}

const fn function(names: &'static str, arguments: &'static [Argument], effects: &'static [Effect]) -> Row {
    Row { owner: Owner::Module(Library::Mpi, ""), names, arguments, effects, returns: Returns::Plain, binding: None }
}

/// The row of `f64::equivalent_datatype` and the like.
pub(super) fn datatype_of(external: &External) -> Option<&'static Row> {
    const BY_SIZE: &[Row] = &[
        function("u8 i8 bool", &[], &[PlainDatatype(1)]),
        function("u16 i16", &[], &[PlainDatatype(2)]),
        function("u32 i32 f32", &[], &[PlainDatatype(4)]),
        function("u64 i64 f64 usize isize", &[], &[PlainDatatype(8)]),
    ];
    let number = (external.name() == "equivalent_datatype").then(|| external.owner())?;
    BY_SIZE.iter().find(|row| row.names.split(' ').any(|name| name == number))
}

pub(super) const SAFE: &[Row] = &[
    function("initialize", &[], &[Make(K::Mpi)]).returning(Returns::Some),
    function("initialize_with_threading", &[], &[Make(K::Mpi)]).returning(Returns::SomePair),
    call("world duplicate any_process this_process self_comm split_shared into_topology", &[], &[Make(K::Mpi)]),
    call("split_by_color split_by_color_with_key split_by_subgroup", &[], &[Make(K::Mpi)]).returning(Returns::Some),
    call("split_by_subgroup_collective create_cartesian_communicator", &[], &[Make(K::Mpi)]).returning(Returns::Some),
    call("matched_probe", &[], &[Make(K::Mpi)]).returning(Returns::Pair),
    call("rank", &[Subject], &[Rank]),
    call("size", &[], &[Size]),
    call("process_at_rank", &[Skip, Detail], &[Process]),
    function("scope", &[Subject], &[Scope]),
    function("multiple_scope", &[Skip, Subject], &[Scope]),
    function("wait_any", &[Subject], &[CompleteSome, TakeOne]),
    method(K::Request, "wait wait_without_status wait_for_data get", &[Subject], &[Complete]).plain(),
    method(K::Request, "test test_with_data try", &[Subject], &[Test]).returning(Returns::OkIfTrue),
    method(K::Request, "cancel", &[], &[]).plain(),
    method(K::Request, "as_raw", &[Subject], &[RawHandle]).plain(),
    method(K::Request, "into", &[Subject], &[GuardRequest]).plain(),
    method(K::WaitGuard, "from", &[Subject], &[GuardRequest]).plain(),
    method(K::Requests, "add", &[Subject, Detail], &[Collect]).plain(),
    method(K::Requests, "wait_all", &[Subject], &[Complete]).plain(),
    method(K::Requests, "wait_any wait_some test_any test_some", &[Subject], &[CompleteSome]).plain(),
    method(K::Requests, "test_all", &[Subject], &[Test]).plain(),
    method(K::Wrapper, "new", &[Subject, Detail, Detail], &[WrapParts]).plain(),
    method(K::Wrapper, "from_raw", &[Subject, Detail, Detail], &[WrapTyped { is_plain: true }]).plain(),
    method(K::Wrapper, "with_count_and_datatype", &[Subject, Detail, Detail], &[WrapTyped { is_plain: false }]).plain(),
    method(K::Wrapper, "reborrow reborrow_mut downgrade", &[Subject], &[Wrap]).plain(),
];
