//! Programs around the calls whose effect is not in operands: waits, edges, allocations, graphs, handles and requests.
//!
//! `W(stream)` writes the first byte of `device`, and `W(stream, address)` another byte. `{a|b}` makes two programs of
//! one text: that with every `a` has no race, and that with every `b` has one.

use inflight_effects::{
    Action, Api, Awaited, Blocking, CopyForm, Descriptor, Ending, Memory, On, Reported, Row, WindowCall,
};

use crate::case::{Case, Value, by_name, describing, handle_on, text};

const EVENT: &str = "cuEventCreate(&mut event, 0);";
const RECORD: &str = "cuEventRecord(event, own);";
const FOLLOW: &str = "cuStreamWaitEvent(other, event, 0);";
const GREEN: &str = "cuGreenCtxCreate(&mut first, 0, 0, 1);";
const RECEIVE: &str = "MPI_Irecv(device, 1, RSMPI_UINT8_T, 0, 0, comm, &mut request);";
const WAIT: &str = "MPI_Wait(&mut request, 0);";
const GET: &str = "MPI_Get(device, 1, RSMPI_UINT8_T, 0, 0, 1, 1, window);";
const SEND: &str = "ncclSend(device, 1, 0, 0, comm, own);";
/// The call orders nothing.
const BETWEEN: &str = "W(own) CALL; {cuStreamSynchronize(own);|} W(other)";
/// The call touches the byte on `own`.
const TOUCHES: &str = "CALL; {cuStreamSynchronize(own);|} W(other)";
/// A memset without a stream makes the host wait once `SYNC_MEMOPS` is set.
const SETS_MEMOPS: &str = "CALL; cuMemsetD8_v2(device, 0, 1); W(other) cuCtxSynchronize();";

/// Statements, and the arguments as `name = value; ..` or for a row without parameters as `value; ..`.
type Script = (String, String);

fn script(statements: impl Into<String>, arguments: impl Into<String>) -> Option<Script> {
    Some((statements.into(), arguments.into()))
}

/// The ordered and the racy program of a row without operands. `None` if it touches no buffer and orders nothing.
pub fn cases(row: &'static Row) -> Option<[Case; 2]> {
    let (statements, arguments) = script_of(row)?;
    Some([false, true].map(|is_racy| {
        let given = choose(&arguments, is_racy);
        let given = given.split("; ").filter(|it| !it.is_empty());
        let value = |it: &str| match it.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(words) => Value::Words(words.into()),
            None => it.parse().map_or_else(|_| text(it), Value::Number),
        };
        let named = |name| given.clone().find_map(|it| it.strip_prefix(name)?.strip_prefix(" = ")).map(value);
        let arguments = match &row.parameters {
            Some(parameters) => {
                parameters.iter().map(|it| named(it.name).unwrap_or_else(|| by_name(it.name))).collect()
            }
            None => given.clone().map(value).collect(),
        };
        Case { row, rank: 0, arguments, statements: writes(&choose(&statements, is_racy)), is_racy: Some(is_racy) }
    }))
}

fn choose(text: &str, is_racy: bool) -> String {
    let Some((head, (choices, tail))) =
        text.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?)))
    else {
        return text.into();
    };
    let chosen = choices.split_once('|').map_or(format!("{{{choices}}}"), |(a, b)| if is_racy { b } else { a }.into());
    format!("{head}{chosen}{}", choose(tail, is_racy))
}

fn writes(text: &str) -> String {
    let Some((head, rest)) = text.split_once("W(") else { return text.into() };
    let (inner, tail) = rest.split_once(')').unwrap();
    let (stream, address) = inner.split_once(", ").unwrap_or((inner, "device"));
    format!("{head}cuMemsetD8Async({address}, 0, 1, {stream});{}", writes(tail))
}

/// Lists every action, so that a new one cannot go without a program.
fn script_of(row: &Row) -> Option<Script> {
    use Action::*;
    let is_green = row.name.contains("GreenCtx") || row.name.contains("ExecutionCtx");
    // `third` is a stream of the context `first`.
    let in_context = match is_green {
        true => format!("{GREEN} cuGreenCtxStreamCreate(&mut third, first, 1, 0); {EVENT}"),
        false => format!("first = context; cuStreamCreate(&mut third, 1); {EVENT}"),
    };
    let (call, flag) = match row.action {
        Query(_) => ("while (CALL != CUDA_SUCCESS) {}", ""),
        Complete { reported: Reported::Flag(_), .. } => ("while (flag == 0) { CALL; }", "flag = 0;"),
        _ => ("CALL;", ""),
    };
    match row.action {
        // A run sees these through other calls, or lists them as not understood.
        Unmodelled | ThroughDriver => None,
        Nothing | Internal | Setup | LoadFunction { .. } | Rank { .. } | CountRanks { .. } | MakeDatatype { .. } => {
            None
        }

        CreateContext { .. } => {
            script(format!("{SETS_MEMOPS} cuCtxDestroy_v2(made); cuCtxSetCurrent(context);"), "flags = {0x80|0}")
        }
        SetContextFlags { .. } => script(format!("{SETS_MEMOPS} cuCtxSetFlags(0);"), "flags = {0x80|0}"),
        SetPointerAttribute { .. } => {
            script(format!("flag = {{1|0}}; {SETS_MEMOPS}"), "value = &mut flag; attribute = 6; address = device")
        }
        EndContext { if_unused } => {
            // A reset leaves the context with a user.
            let device = 1 + i32::from(if_unused);
            let enter = match (row.api, row.parameter("context")) {
                (Api::Runtime, _) => "cudaSetDevice(1);".into(),
                (_, Some(_)) => "cuCtxCreate_v2(&mut made, 0, 1);".into(),
                (_, None) => format!("cuDevicePrimaryCtxRetain(&mut made, {device}); cuCtxSetCurrent(made);"),
            };
            let leave = "cudaSetDevice(0); cuCtxSetCurrent(context);";
            let work = "cuStreamCreate(&mut third, 1); W({third|own})";
            script(format!("{enter} {work} CALL; {leave} W(other)"), format!("context = made; device = {device}"))
        }
        CreateStream { .. } if is_green => {
            script(format!("{GREEN} CALL; W(made) W({{made|0}})"), "context = first; flags = 1")
        }
        CreateStream { flags: Some(_), .. } => script("CALL; W(made) W(0)", "flags = {0|1}"),
        CreateStream { .. } => script("CALL; W(made) W({0|other})", ""),
        DestroyStream { .. } => script(
            "cuStreamCreate(&mut made, 1); W(made) {cuStreamSynchronize(made);|} CALL; W(other)",
            "stream = made",
        ),
        CreateEvent { .. } => script(format!("CALL; W(own) {RECORD} {{{FOLLOW}|}} W(other)"), "out = &mut event"),
        DestroyEvent { .. } => script(format!("{EVENT} W(own) {RECORD} {{{FOLLOW}|}} CALL; W(other)"), ""),
        Record { .. } => script(format!("{EVENT} {{W(own) CALL;|CALL; W(own)}} {FOLLOW} W(other)"), ""),
        WaitEvent { .. } => {
            script(format!("{EVENT} {{W(own) {RECORD}|{RECORD} W(own)}} CALL; W(other)"), "stream = other")
        }
        RecordContext { .. } => {
            script(format!("{in_context} {{W(third) CALL;|CALL; W(third)}} {FOLLOW} W(other)"), "context = first")
        }
        ContextWaitEvent { .. } => {
            script(format!("{in_context} {{W(own) {RECORD}|{RECORD} W(own)}} CALL; W(third)"), "context = first")
        }
        Synchronize(Awaited::Stream(_)) | Query(Awaited::Stream(_)) => {
            script(format!("W(own) {call} W(other)"), "stream = {own|other}")
        }
        Synchronize(Awaited::Context(_)) | Query(Awaited::Context(_)) => {
            script(format!("{in_context} {{W(third) CALL;|CALL; W(third)}} W(other)"), "context = first")
        }
        Synchronize(_) | Query(_) => script(
            format!("{EVENT} {{W(own) {RECORD}|{RECORD} W(own)}} {call} W(other)"),
            "time = &mut flag; start = event; end = event",
        ),
        AwaitSignal | Signal | SignalAndAwait => {
            let signal =
                if row.action == AwaitSignal { "cuStreamWriteValue32_v2(own, device + 8, 1, 0);" } else { "CALL;" };
            let wait = if row.action == Signal { "cuStreamWaitValue32_v2(other, device + 8, 1, 0);" } else { "CALL;" };
            let stream = if row.action == AwaitSignal { "other" } else { "own" };
            let wait = if row.action == SignalAndAwait { "cuStreamBatchMemOp_v2(other, 0, 0, 0);" } else { wait };
            script(
                format!("{{W(own)|}} {signal} {wait} {{|W(own)}} W(other)"),
                format!("stream = {stream}; address = device + 8; value = 1"),
            )
        }

        Allocate { .. } => script(
            match row.on {
                On::Host => "CALL; W(own, made) W({own|other}, made)",
                _ => "cuDeviceGetDefaultMemPool(&mut first, 0); CALL; W({own|other}, made)",
            },
            "bytes = 64; pitch = &mut second; width = 8; height = 2; element = 4; pool = first; flags = 1",
        ),
        Free { .. } if row.on != On::Host => script(
            "cuMemAllocAsync(&mut made, 64, other); W(other, made) CALL;",
            "address = made; stream = {other|own}",
        ),
        Free { memory, .. } => {
            let allocate = if memory == Memory::Pinned { "cuMemAllocHost_v2" } else { "cuMemAlloc_v2" };
            script(format!("{allocate}(&mut made, 64); {{W(own) CALL;|CALL; W(own)}} W(other)"), "address = made")
        }
        Alias { .. } => script("CALL; W(own, pinned) W(other, made + {1|0})", "address = pinned"),
        Register { .. } => script(
            "CALL; cuMemcpyDtoHAsync_v2(PAGEABLE, device, 1, own); W({own|other}) cuMemHostUnregister(PAGEABLE);",
            "address = PAGEABLE; bytes = 64",
        ),
        Unregister { .. } => {
            script("cuMemHostRegister_v2(PAGEABLE, 64, 0); {W(own) CALL;|CALL; W(own)} W(other)", "address = PAGEABLE")
        }
        Map { .. } => script(
            "cuMemAddressReserve(&mut made, 64, 0, 0, 0); CALL; W(own, made) W({own|other}, made)",
            "address = made; bytes = 64",
        ),
        Unmap { .. } => script(
            format!("cuMemAddressReserve(&mut made, 64, 0, 0, 0); cuMemMap(made, 64, 0, 0, 0); {BETWEEN}"),
            "address = made; bytes = 64",
        ),

        Copy { .. } | Memset | Compute | Mark => without_operands(row),
        DescribedCopy(form) => {
            let statements = match row.on {
                On::Default => "W({0|other}) CALL;",
                _ => TOUCHES,
            };
            let statements = match form {
                CopyForm::PeerVolume(_) if row.on == On::Default => "CALL; {|W(own)} W(other)",
                _ => statements,
            };
            script(statements, described_copy(row.api, form))
        }
        Launch { .. } => script(
            format!(
                "cuLibraryLoadData(&mut made, KERNEL, 0, 0, 0, 0, 0, 0); cuLibraryGetKernel(&mut first, made, NAME); {TOUCHES}"
            ),
            "function = first; arguments = [&mut device]; gx = 1; gy = 1; gz = 1; bx = 1; by = 1; bz = 1; \
             grid = UNIT; block = UNIT; config = [0x100000001, 0x100000001, 0x100000001, 0, own, 0, 0]",
        ),
        HostFunction { .. } => script(
            "W(own) CALL; cuStreamSynchronize({own|other}); W(other)",
            "function = NOTHING; stream = {own|other}",
        ),

        BeginCapture
        | EndCapture { .. }
        | CloneGraph { .. }
        | Instantiate { .. }
        | LaunchGraph { .. }
        | ChangeGraph => graph(row),

        CreateHandle { .. } | SetStream { .. } | MakePlan(_) => handle(row),
        DestroyHandle { .. } if row.blocking == Blocking::Device => script("{W(own) CALL;|CALL; W(own)} W(other)", ""),
        DestroyHandle { .. } => script(BETWEEN, ""),
        SetPointerMode { .. } => script(
            format!(
                "{} CALL; W(own) cublasSasum_v2(handle, 1, device + 8, 1, {{&mut flag|device + 16}}); W(other)",
                handle_on(row.api, "own", false)
            ),
            "mode = {0|1}",
        ),
        Describe { .. } | Redescribe { .. } => descriptor(row),
        GroupStart => {
            script(format!("{EVENT} CALL; {SEND} {{|{RECORD}}} ncclGroupEnd(); {{{RECORD}|}} {FOLLOW} W(other)"), "")
        }
        GroupEnd => {
            script(format!("{EVENT} ncclGroupStart(); {SEND} {{CALL; {RECORD}|{RECORD} CALL;}} {FOLLOW} W(other)"), "")
        }
        GroupDiscard => script(format!("ncclGroupStart(); {SEND} CALL; {{|{SEND}}} W(other)"), ""),

        Transfer(ref transfer) => {
            let start = if matches!(transfer.ending, Ending::Persistent(_)) { "MPI_Start(&mut request);" } else { "" };
            script(BETWEEN.replace("CALL;", &format!("CALL; {start} {WAIT}")), "")
        }
        Complete { is_by_value, .. } => script(
            format!("{flag} {RECEIVE} {{|W(other)}} {call} {{W(other)|}}"),
            format!(
                "count = 1; requests = &mut request; index = &mut first; done = &mut first; indices = &mut second; {}",
                if is_by_value { "request = request" } else { "" }
            ),
        ),
        FreeRequest { .. } => script(format!("{RECEIVE} {{CALL; W(other)|W(other) CALL;}}"), ""),
        Start { .. } => script(
            format!(
                "{} W(own) cuStreamSynchronize(own); CALL; {{{WAIT} W(other)|W(other) {WAIT}}}",
                RECEIVE.replace("Irecv", "Recv_init")
            ),
            "count = 1; requests = &mut request",
        ),
        Barrier { .. } => script(BETWEEN, ""),
        Probe => script(BETWEEN, "0; 0; comm; &mut flag; &mut message; 0"),
        Window(kind) => window(row, kind),
    }
}

/// Such work only takes its place in its stream. On the legacy stream, that orders the blocking ones.
fn without_operands(row: &Row) -> Option<Script> {
    if row.is_per_thread() && row.on == On::Default {
        return script(BETWEEN, "bytes = 1");
    }
    let setup = match row.on {
        On::Handle(_) => handle_on(row.api, "0", false),
        _ if row.parameter("graph").is_some() => {
            "cuGraphCreate(&mut made, 0); cuGraphInstantiateWithFlags(&mut graph, made, 0);".into()
        }
        _ => "cuMemAllocManaged(&mut made, 64, 1);".into(),
    };
    // `CU_STREAM_LEGACY`, and for an attachment `CU_MEM_ATTACH_GLOBAL`
    let (stream, flags) = (i32::from(row.is_per_thread()), i32::from(row.parameter("place").is_none()));
    script(
        format!(
            "cuStreamCreate(&mut first, 0); cuStreamCreate(&mut second, {{0|1}}); {setup} W(first) CALL; W(second)"
        ),
        format!("stream = {stream}; address = made; bytes = 1; width = 1; height = 1; place = 1; flags = {flags}"),
    )
}

/// One byte goes to `device` from further on in it.
fn described_copy(api: Api, form: CopyForm) -> String {
    let words = match (api, form) {
        (_, CopyForm::Batch) => {
            return "to = [device]; from = [device + 8]; sizes = [1]; count = 1; attributes = [1, 0, 0]; firsts = [0]; kinds = 1".into();
        }
        (Api::Runtime, CopyForm::PeerVolume(_)) => {
            "0, 0, 0, 0, device + 8, 1, 1, 1, 0, 0, 0, 0, 0, device, 1, 1, 1, 0, 1, 1, 1".into()
        }
        (Api::Runtime, _) => "0, 0, 0, 0, device + 8, 1, 1, 1, 0, 0, 0, 0, device, 1, 1, 1, 1, 1, 1, 4".into(),
        (_, CopyForm::Plane(_)) => "0, 0, 2, 0, device + 8, 0, 1, 0, 0, 2, 0, device, 0, 1, 1, 1".to_owned(),
        (_, form) => {
            let context = if matches!(form, CopyForm::PeerVolume(_)) { "context" } else { "0" };
            let side = |address| format!("0, 0, 0, 0, 2, 0, {address}, 0, {context}, 1, 1");
            format!("{}, {}, 1, 1, 1", side("device + 8"), side("device"))
        }
    };
    format!("copy = [{words}]")
}

/// A write is captured, and then runs on `own`. The row's call takes the place of one step.
fn graph(row: &Row) -> Option<Script> {
    let mut steps = [
        "cuGraphCreate(&mut graph, 0); cuStreamBeginCapture_v2(own, 2);",
        "W(own) cuStreamEndCapture(own, &mut graph);",
        "",
        "cuGraphInstantiateWithFlags(&mut made, graph, 0);",
        "{|cuGraphLaunch(made, own);}",
    ];
    let (at, step, arguments) = match row.action {
        Action::BeginCapture => (0, "cuGraphCreate(&mut graph, 0); CALL;", "mode = 2"),
        Action::EndCapture { .. } => (1, "W(own) CALL;", "out = &mut graph"),
        Action::CloneGraph { .. } => (2, "CALL; graph = first;", "out = &mut first"),
        Action::ChangeGraph => (2, "cuGraphAddEmptyNode(&mut first, graph, 0, 0); CALL;", "first; first"),
        Action::Instantiate { .. } if row.name.contains("Params") => (3, "CALL;", "settings = [0, 0, 0, 0]"),
        Action::Instantiate { .. } => (3, "CALL;", ""),
        _ => (4, "CALL; {cuStreamSynchronize(own);|}", "graph = made"),
    };
    steps[at] = step;
    script(format!("{} W(other)", steps.join(" ")), arguments)
}

/// A call on the handle writes `device`, on the stream that the handle has been given.
fn handle(row: &Row) -> Option<Script> {
    let usual = handle_on(row.api, "{other|own}", false);
    let (create, set_stream) = usual.trim_end_matches(';').rsplit_once(';').unwrap();
    let work = match row.api {
        Api::Blas => "cublasScopy_v2(handle, 1, device + 8, 1, device, 1);".into(),
        Api::Rand => "curandGenerate(handle, device, 1);".into(),
        Api::Fft => "cufftExecC2C(handle, device + 512, device, -1);".into(),
        Api::Solver => "cusolverDnSpotrf(handle, 0, 1, device, 1, device + 8, 1, device + 16);".into(),
        Api::Dnn => "cudnnSetTensor(handle, 1, device, &mut scalar);".into(),
        _ => sparse_work(Descriptor::DenseVector, &describing(Descriptor::DenseVector, "made", "device")),
    };
    let steps = match row.action {
        Action::SetStream { .. } => format!("{create}; CALL;"),
        Action::MakePlan(ref plan) if !plan.is_new => format!("cufftCreate(&mut handle); CALL; {set_stream};"),
        Action::CreateHandle { .. } if row.api == Api::Fft => {
            format!("CALL; cufftMakePlan1d(handle, 2, 0x29, 1, 0); {set_stream};")
        }
        _ => format!("CALL; {set_stream};"),
    };
    script(
        format!("{steps} {work} W(other)"),
        "out = &mut handle; stream = {other|own}; kind = 0x29; itype = 4; otype = 4; x = 2; y = 2; z = 2; rank = 1; \
         n = [2]; batch = 1",
    )
}

/// A call of cuSPARSE that uses the descriptor `made`, which `making` makes.
fn sparse_work(kind: Descriptor, making: &str) -> String {
    use Descriptor::{DenseMatrix, DenseVector, SparseMatrix, SparseVector};
    let (partner, call) = match kind {
        DenseVector => (SparseVector, "cusparseScatter(handle, first, made);"),
        SparseVector => (DenseVector, "cusparseScatter(handle, made, first);"),
        DenseMatrix => (SparseMatrix, "cusparseSparseToDense(handle, first, made, 0, 0);"),
        _ => (DenseMatrix, "cusparseSparseToDense(handle, made, first, 0, 0);"),
    };
    format!("{making} {} {call}", describing(partner, "first", "device + 512"))
}

fn descriptor(row: &Row) -> Option<Script> {
    let kinds =
        [("DnVec", Descriptor::DenseVector), ("DnMat", Descriptor::DenseMatrix), ("SpVec", Descriptor::SparseVector)];
    let kind = kinds.iter().find(|(part, _)| row.name.contains(part)).map_or(Descriptor::SparseMatrix, |it| it.1);
    let earlier = match row.action {
        Action::Redescribe { .. } => describing(kind, "made", "device + {0|256}"),
        _ => String::new(),
    };
    let work = sparse_work(kind, &format!("{earlier} CALL;"));
    script(
        format!("{} {work} W(other)", handle_on(row.api, "own", false)),
        "descriptor = made; values = device + {256|0}",
    )
}

fn window(row: &Row, kind: WindowCall) -> Option<Script> {
    let arguments = match row.name.trim_start_matches("MPI_Win_").trim_end_matches("_c") {
        "create" => "0; 0; 1; 0; comm; &mut made",
        "allocate" | "allocate_shared" => "0; 1; 0; comm; &mut first; &mut made",
        "create_dynamic" => "0; comm; &mut made",
        "free" => "&mut window",
        "fence" | "lock_all" | "unlock" | "flush" | "flush_local" => "0; window",
        "post" | "start" => "comm; 0; window",
        "lock" => "0; 0; 0; window",
        "attach" => "window; PAGEABLE; 1",
        "detach" => "window; PAGEABLE",
        "test" => "window; &mut flag",
        _ => "window",
    };
    let flush = "MPI_Win_flush_all(window);";
    match kind {
        WindowCall::Completes => script(format!("{GET} {{CALL; W(other)|W(other) CALL;}}"), arguments),
        WindowCall::Other => script(format!("{GET} CALL; {{{flush}|}} W(other) {flush}"), arguments),
    }
}
