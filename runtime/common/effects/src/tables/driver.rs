//! The CUDA driver API. A function that works on a stream also has a variant for the per-thread default stream.

use super::work::{AWAITS, SHARED, SIGNALS, UNCHECKED};
use crate::{
    Action::*,
    Awaited, Blocking, CopyForm, Memory, On, Operand, Parameter,
    Role::Write,
    Row, Size,
    Space::{Any, Device, Host, Opaque},
    table::{Table, declare, expand},
};

fn add(table: &mut Table, names: &str, parameters: &[Parameter], describe: fn(&mut Row)) {
    for name in expand(names) {
        let mut row = table.blank(name, Some(parameters));
        describe(&mut row);
        match row.on {
            On::Host => {}
            On::Default => table.push(row.with_suffix("_ptds")),
            _ => table.push(row.with_suffix("_ptsz")),
        }
        table.push(row);
    }
}

pub fn fill(table: &mut Table) {
    contexts(table);
    streams(table);
    memory(table);
    copies(table);
    launches(table);
    graphs(table);
    sharing(table);
    table.section = "CUDA Driver API, Modules";
    table.state(
        Nothing,
        "cuArray* cuMipmappedArray* cuTexRef* cuTexObject* cuSurfRef* cuSurfObject* cuTensorMap* cuCoredump* cuLogs*
        cuProfiler* cuOccupancy* cuLink* cuUserObject* cuParamSet* cuFunc* cuKernel* cuDriverGetVersion cuGetError*
        cuGetExportTable cuDevResource* cuDevSmResource* cuDevice{Get,Set}* cuDevice{CanAccessPeer,ComputeCapability}
        cuDevice{GraphMemTrim,TotalMem_v2,PrimaryCtxGetState} cuDevice{Register,Unregister}AsyncNotification
        cuCtxGet* cuCtxSet{CacheConfig,Current,Limit,SharedMemConfig} cuCtx{Push,Pop}Current_v2 cuCtxAttach
        cuCtx{Enable,Disable}PeerAccess cuCtxResetPersistingL2Cache cuGreenCtxGet* cuStreamGet* cuStreamIsCapturing*
        cuStream{SetAttribute,CopyAttributes}* cuThreadExchangeStreamCaptureMode cuFlushGPUDirectRDMAWrites
        cuModule{Get,Enumerate}* cuLibrary{Get,Enumerate}* cuPointerGet* cuMemGet* cuMemRangeGet* cuMemHostGetFlags
        cuMemAdvise{,_v2} cuMemSet{Access,MemPool} cuMemPool{Get,Set,Export}* cuMemPoolImportFromShareableHandle
        cuMem{AddressReserve,AddressFree,Release,RetainAllocationHandle,ExportToShareableHandle} cuMulticast*
        cuLogicalEndpoint* cuIpc{Get*,CloseMemHandle} cuImportExternalSemaphore cuDestroyExternal* cuExternalMemoryGet*
        cuGraphics{Resource,SubResource,Unregister}*",
    );
}

fn contexts(table: &mut Table) {
    table.section = "CUDA Driver API, Context Management, Primary Context Management and Green Contexts";
    table.state(
        Setup,
        "cuInit cuGetProcAddress{,_v2} cuDevicePrimaryCtxRetain cuGreenCtx{Create,Destroy} cuCtxFromGreenCtx",
    );
    declare! { add, table, |r|
        "cuCtxCreate_v2" (out, flags, device) => r.does(CreateContext { flags });
        "cuCtxCreate_v3" (out, affinities, count, flags, device) => r.does(CreateContext { flags });
        "cuCtxCreate_v4" (out, settings, flags, device) => r.does(CreateContext { flags });
        "cuCtxSetFlags" (flags) => r.does(SetContextFlags { flags });
        "cuDevicePrimaryCtxSetFlags{,_v2}" (device, flags) => r.does(SetContextFlags { flags });
        "cuCtxDestroy_v2 cuCtxDetach" (context) => r.does(EndContext { if_unused: false });
        "cuDevicePrimaryCtxReset{,_v2}" (device) => r.does(EndContext { if_unused: false });
        "cuDevicePrimaryCtxRelease{,_v2}" (device) => r.does(EndContext { if_unused: true });
        "cuCtxSynchronize" () => r.does(Synchronize(Awaited::Context(None)));
        "cuCtxSynchronize_v2" (context) => r.does(Synchronize(Awaited::Context(Some(context))));
        "cu{,Green}CtxRecordEvent" (context, event) => r.does(RecordContext { context, event });
        "cu{,Green}CtxWaitEvent" (context, event) => r.does(ContextWaitEvent { context, event });
        "cuGreenCtxStreamCreate" (out, context, flags, priority) => r.does(CreateStream { out, flags: Some(flags) });
    }
}

fn streams(table: &mut Table) {
    table.section = "CUDA Driver API, Stream Management and Event Management";
    declare! { add, table, |r|
        "cuStreamCreate" (out, flags) => r.does(CreateStream { out, flags: Some(flags) });
        "cuStreamCreateWithPriority" (out, flags, priority) => r.does(CreateStream { out, flags: Some(flags) });
        "cuStreamDestroy_v2" (stream) => r.does(DestroyStream { stream });
        "cuStreamSynchronize" (stream) => r.on(stream).does(Synchronize(Awaited::Stream(stream)));
        "cuStreamQuery" (stream) => r.on(stream).does(Query(Awaited::Stream(stream)));
        "cuStreamWaitEvent" (stream, event, flags) => r.on(stream).does(WaitEvent { event });
        "cuStreamAddCallback" (stream, function, data, flags) =>
            r.on(stream).does(HostFunction { is_told_status: true });
        "cuStreamAttachMemAsync" (stream, address, bytes, flags) => r.on(stream).does(Mark);
        "cuEventCreate" (out, flags) => r.does(CreateEvent { out });
        "cuEventDestroy_v2" (event) => r.does(DestroyEvent { event });
        "cuEventRecord" (event, stream) => r.on(stream).does(Record { event });
        "cuEventRecordWithFlags" (event, stream, flags) => r.on(stream).does(Record { event });
        "cuEventSynchronize" (event) => r.does(Synchronize(Awaited::Event(event)));
        "cuEventQuery" (event) => r.does(Query(Awaited::Event(event)));
        "cuEventElapsedTime{,_v2}" (time, start, end) => r.does(Query(Awaited::Events([start, end])));
    }
    table.section = "CUDA Driver API, Stream Memory Operations";
    declare! { add, table, |r|
        "cuStreamWaitValue{32,64}{,_v2}" (stream, address, value, flags) =>
            r.on(stream).does(AwaitSignal).lacks(AWAITS);
        "cuStreamWriteValue{32,64}{,_v2}" (stream, address, value, flags) => r.on(stream).does(Signal).lacks(SIGNALS);
        "cuStreamBatchMemOp{,_v2}" (stream, count, operations, flags) =>
            r.on(stream).does(SignalAndAwait).lacks(AWAITS);
    }
}

fn memory(table: &mut Table) {
    table.section = "CUDA Driver API, Memory Management and Unified Addressing";
    table.state(Setup, "cuMemGetInfo_v2 cuMemCreate cuMemPool{Create,Destroy,TrimTo,GetAttribute}");
    declare! { add, table, |r|
        "cuMemAlloc_v2" (out, bytes) => r.allocates(out, bytes, Memory::Device);
        "cuMemAllocPitch_v2" (out, pitch, width, height, element) =>
            r.allocates(out, Size::Pointee(pitch) * height, Memory::Device);
        "cuMemAllocManaged" (out, bytes, flags) => r.allocates(out, bytes, Memory::Managed);
        "cuMemAllocHost_v2" (out, bytes) => r.allocates(out, bytes, Memory::Pinned);
        "cuMemHostAlloc" (out, bytes, flags) => r.allocates(out, bytes, Memory::Pinned);
        "cuMemFree_v2" (address) => r.frees(address, Memory::Device);
        "cuMemFreeHost" (address) => r.frees(address, Memory::Pinned);
        "cuMemHostRegister_v2" (address, bytes, flags) => r.does(Register { address, bytes });
        "cuMemHostUnregister" (address) => r.does(Unregister { address }).blocks(Blocking::DeviceInPractice);
        "cuMemHostGetDevicePointer_v2" (out, address, flags) => r.does(Alias { out, address });
        "cuPointerSetAttribute" (value, attribute, address) =>
            r.does(SetPointerAttribute { value, attribute, address });
        "cuMemPrefetchAsync" (address, bytes, device, stream) => r.on(stream).does(Mark);
        "cuMemPrefetchAsync_v2" (address, bytes, place, flags, stream) => r.on(stream).does(Mark);
        "cuMemPrefetchBatchAsync" (addresses, sizes, count, places, firsts, kinds, flags, stream) =>
            r.on(stream).does(Mark);
        "cuMemDiscardBatchAsync" (addresses, sizes, count, flags, stream) => r.on(stream).unmodelled(UNCHECKED);
        "cuMemDiscardAndPrefetchBatchAsync" (addresses, sizes, count, places, firsts, kinds, flags, stream) =>
            r.on(stream).unmodelled(UNCHECKED);
        "cuMemBatchDecompressAsync" (jobs, count, flags, failed, stream) => r.on(stream).unmodelled(UNCHECKED);
    }
    table.section = "CUDA Driver API, Stream Ordered Memory Allocator";
    declare! { add, table, |r|
        "cuMemAllocAsync" (out, bytes, stream) => r.on(stream).allocates(out, bytes, Memory::Device);
        "cuMemAllocFromPoolAsync" (out, bytes, pool, stream) => r.on(stream).allocates(out, bytes, Memory::Pool(pool));
        "cuMemFreeAsync" (address, stream) => r.on(stream).does(Free { address, memory: Memory::Device });
    }
    table.section = "CUDA Driver API, Virtual Memory Management";
    declare! { add, table, |r|
        "cuMemMap" (address, bytes, offset, handle, flags) => r.does(Map { address, bytes });
        "cuMemUnmap" (address, bytes) => r.does(Unmap { address, bytes });
        "cuMemMapArrayAsync" (mappings, count, stream) => r.on(stream).does(Mark);
    }
}

/// The size of the values of a memset, by its name.
fn value_bytes(memset: &Row) -> i64 {
    [("D16", 2), ("D32", 4)].into_iter().find(|(part, _)| memset.name.contains(part)).map_or(1, |(_, bytes)| bytes)
}

fn copies(table: &mut Table) {
    table.section = "CUDA Driver API, Memory Management and API synchronization behavior";
    declare! { add, table, |r|
        "cuMemcpy" (to, from, bytes) => r.copy((Any, to), (Any, from), bytes);
        "cuMemcpyAsync" (to, from, bytes, stream) => r.copy((Any, to), (Any, from), bytes);
        "cuMemcpyWithAttributesAsync" (to, from, bytes, attributes, stream) => r.copy((Any, to), (Any, from), bytes);
        "cuMemcpyHtoD_v2" (to, from, bytes) => r.copy((Device, to), (Host, from), bytes);
        "cuMemcpyHtoDAsync_v2" (to, from, bytes, stream) => r.copy((Device, to), (Host, from), bytes);
        "cuMemcpyDtoH_v2" (to, from, bytes) => r.copy((Host, to), (Device, from), bytes);
        "cuMemcpyDtoHAsync_v2" (to, from, bytes, stream) => r.copy((Host, to), (Device, from), bytes);
        "cuMemcpyDtoD_v2" (to, from, bytes) => r.copy((Device, to), (Device, from), bytes);
        "cuMemcpyDtoDAsync_v2" (to, from, bytes, stream) => r.copy((Device, to), (Device, from), bytes);
        "cuMemcpyPeer" (to, to_context, from, from_context, bytes) => r.copy((Device, to), (Device, from), bytes);
        "cuMemcpyPeerAsync" (to, to_context, from, from_context, bytes, stream) =>
            r.copy((Device, to), (Device, from), bytes);
        "cuMemcpyHtoA_v2" (to, offset, from, bytes) => r.copy((Opaque, to), (Host, from), bytes);
        "cuMemcpyHtoAAsync_v2" (to, offset, from, bytes, stream) => r.copy((Opaque, to), (Host, from), bytes);
        "cuMemcpyAtoH_v2" (to, from, offset, bytes) => r.copy((Host, to), (Opaque, from), bytes);
        "cuMemcpyAtoHAsync_v2" (to, from, offset, bytes, stream) => r.copy((Host, to), (Opaque, from), bytes);
        "cuMemcpyDtoA_v2" (to, offset, from, bytes) => r.copy((Opaque, to), (Device, from), bytes);
        "cuMemcpyAtoD_v2" (to, from, offset, bytes) => r.copy((Device, to), (Opaque, from), bytes);
        "cuMemcpyAtoA_v2" (to, to_offset, from, from_offset, bytes) => r.moves(Opaque, Opaque);
        "cuMemcpy2D{,Unaligned}_v2" (copy) => r.described_copy(CopyForm::Plane(copy));
        "cuMemcpy2DAsync_v2" (copy, stream) => r.described_copy(CopyForm::Plane(copy));
        "cuMemcpy3D_v2" (copy) => r.described_copy(CopyForm::Volume(copy));
        "cuMemcpy3DAsync_v2" (copy, stream) => r.described_copy(CopyForm::Volume(copy));
        "cuMemcpy3DPeer" (copy) => r.described_copy(CopyForm::PeerVolume(copy));
        "cuMemcpy3DPeerAsync" (copy, stream) => r.described_copy(CopyForm::PeerVolume(copy));
        "cuMemcpyBatchAsync" (to, from, sizes, count, attributes, firsts, kinds, failed, stream) =>
            r.described_copy(CopyForm::Batch);
        "cuMemcpyBatchAsync_v2" (to, from, sizes, count, attributes, firsts, kinds, stream) =>
            r.described_copy(CopyForm::Batch);
        "cuMemcpy3DBatchAsync" (count, copies, failed, flags, stream) => r.on(stream).unmodelled(UNCHECKED);
        "cuMemcpy3DBatchAsync_v2" (count, copies, flags, stream) => r.on(stream).unmodelled(UNCHECKED);
        "cuMemcpy3DWithAttributesAsync" (copy, flags, stream) => r.on(stream).unmodelled(UNCHECKED);

        "cuMemsetD{8,16,32}_v2" (to, value, count) => r.memset(Operand::bytes(Write, to, count * value_bytes(r)));
        "cuMemsetD{8,16,32}Async" (to, value, count, stream) =>
            r.memset(Operand::bytes(Write, to, count * value_bytes(r)));
        "cuMemsetD2D{8,16,32}_v2" (to, pitch, value, width, height) =>
            r.memset(Operand::pitched(Write, to, pitch, width * value_bytes(r), height));
        "cuMemsetD2D{8,16,32}Async" (to, pitch, value, width, height, stream) =>
            r.memset(Operand::pitched(Write, to, pitch, width * value_bytes(r), height));
    }
}

fn launches(table: &mut Table) {
    table.section = "CUDA Driver API, Module Management, Library Management and Execution Control";
    table.state(
        Setup,
        "cuModule{Load,LoadData,LoadDataEx,LoadFatBinary,Unload} cuLibrary{LoadData,LoadFromFile,Unload}",
    );
    declare! { add, table, |r|
        "cuModuleGetFunction cuLibraryGetKernel" (out, module, name) => r.does(LoadFunction { out, module, name });
        "cuLaunchKernel" (function, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra) =>
            r.on(stream).does(Launch { function, arguments });
        "cuLaunchCooperativeKernel" (function, gx, gy, gz, bx, by, bz, shared, stream, arguments) =>
            r.on(stream).does(Launch { function, arguments });
        "cuLaunchKernelEx" (config, function, arguments, extra) =>
            r.does(Launch { function, arguments }).on = On::LaunchConfig(config);
        "cuLaunchHostFunc" (stream, function, data) => r.on(stream).does(HostFunction { is_told_status: false });
        "cuLaunchHostFunc_v2" (stream, function, data, mode) =>
            r.on(stream).does(HostFunction { is_told_status: false });
        "cuLaunch" (function) => r.unmodelled(UNCHECKED);
        "cuLaunchGrid" (function, width, height) => r.unmodelled(UNCHECKED);
        "cuLaunchGridAsync" (function, width, height, stream) => r.unmodelled(UNCHECKED);
        "cuLaunchCooperativeKernelMultiDevice" (launches, count, flags) => r.unmodelled(UNCHECKED);
    }
}

fn graphs(table: &mut Table) {
    table.section = "CUDA Driver API, Stream Management and Graph Management";
    declare! { add, table, |r|
        "cuStreamBeginCapture" (stream) => r.on(stream).does(BeginCapture);
        "cuStreamBeginCapture_v2" (stream, mode) => r.on(stream).does(BeginCapture);
        "cuStreamBeginCaptureToGraph" (stream, graph, after, edges, count, mode) => r.on(stream).does(BeginCapture);
        "cuStreamBeginRecaptureToGraph" (stream, mode, graph, function, data) => r.on(stream).does(BeginCapture);
        "cuStreamEndCapture" (stream, out) => r.on(stream).does(EndCapture { out });
        "cuStreamBeginCaptureToCig" (stream, settings) => r.on(stream).unmodelled(SHARED);
        "cuStreamEndCaptureToCig" (stream) => r.on(stream).unmodelled(SHARED);
        "cuGraphClone" (out, graph) => r.does(CloneGraph { out, graph });
        "cuGraphInstantiate{,_v2}" (out, graph, node, log, bytes) => r.does(Instantiate { out, graph });
        "cuGraphInstantiateWithFlags" (out, graph, flags) => r.does(Instantiate { out, graph });
        "cuGraphInstantiateWithParams{,_ptsz}" (out, graph, settings) => r.does(Instantiate { out, graph });
        "cuGraphLaunch" (graph, stream) => r.on(stream).does(LaunchGraph { graph });
        "cuGraphUpload" (graph, stream) => r.on(stream).does(Mark);
    }
    table.state(Setup, "cuGraph{Create,Destroy,ExecDestroy}");
    table.state(
        Nothing,
        "cuGraph*Get* cuGraph{DebugDotPrint,NodeFindInClone,ConditionalHandleCreate} cuGraph*UserObject
        cuGraphKernelNode{SetAttribute,CopyAttributes}",
    );
    // A launch reports the nodes of these kinds, whatever their parameters are.
    table.state(Setup, "cuGraph{,Exec}{BatchMemOp,ExternalSemaphoresSignal,ExternalSemaphoresWait}NodeSetParams");
    table.state(
        ChangeGraph,
        "cuGraph{Add,Remove,ExecUpdate}* cuGraph*NodeSet* cuGraphDestroyNode cuStreamUpdateCaptureDependencies*",
    );
}

fn sharing(table: &mut Table) {
    table.section = "CUDA Driver API, Memory Management, External Resource and Graphics Interoperability";
    declare! { add, table, |r|
        // These take 64 bytes by value: in eight words after the six of the registers, or through a pointer.
        "cuIpcOpenMemHandle{,_v2} cuIpcOpenEventHandle" (out, a, b, c, d, e, f, g, h, i, j, k, l, m) =>
            r.unmodelled(SHARED);
        "cuImportExternalMemory" (out, description) => r.unmodelled(SHARED);
        "cuMemImportFromShareableHandle" (out, handle, kind) => r.unmodelled(SHARED);
        "cuMemPoolImportPointer" (out, pool, data) => r.unmodelled(SHARED);
        "cuGraphics{Map,Unmap}Resources" (count, resources, stream) => r.on(stream).unmodelled(SHARED);
        "cuWaitExternalSemaphoresAsync" (semaphores, values, count, stream) =>
            r.on(stream).does(AwaitSignal).lacks(AWAITS);
        "cuSignalExternalSemaphoresAsync" (semaphores, values, count, stream) =>
            r.on(stream).does(Signal).lacks(SIGNALS);
    }
}
