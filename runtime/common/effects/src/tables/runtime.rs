//! The CUDA runtime API.

use super::work::{AWAITS, SHARED, SIGNALS, UNCHECKED};
use crate::{
    Action::*,
    Awaited, Blocking, CopyForm, Memory, On, Operand,
    Role::{Read, Write},
    Row, Size,
    Space::{Any, ByKind, Device, Opaque},
    table::{Table, declare, expand},
};

pub fn fill(table: &mut Table) {
    order(table);
    memory(table);
    copies(table);
    launches(table);
    table.section = "CUDA Runtime API, Modules";
    for (gap, names) in [
        (
            UNCHECKED,
            "cudaMemset3D{,Async} cudaMemcpy3D{Batch,WithAttributes}Async cudaMemDiscard* cudaLaunch*MultiDevice",
        ),
        (SHARED, "cudaIpcOpen* cudaImportExternalMemory cudaMemPoolImportPointer cudaGraphics{Map,Unmap}Resources"),
    ] {
        for name in expand(names) {
            table.push(Row { action: Unmodelled, gap: Some(gap), ..table.blank(name, None) });
        }
    }
    table.state(ThroughDriver, "cudaMalloc3D");
    table.state(
        Nothing,
        "cudaGet* cudaPeekAtLastError cuda{Driver,Runtime}GetVersion cuda{Choose,Init,Set}Device cudaSetValidDevices
        cudaSetDoubleFor* cuda{Device,Thread}{Get,Set}* cudaDevice{CanAccess,EnablePeerAccess,DisablePeerAccess}*
        cudaDevice{FlushGPUDirectRDMAWrites,GraphMemTrim} cudaDevice{Register,Unregister}AsyncNotification
        cudaDev{,Sm}Resource* cudaGreenCtxCreate cudaExecutionCtx{Get*,Destroy} cudaCtxResetPersistingL2Cache
        cuda{,Mipmapped}ArrayGet* cuda{Malloc,Malloc3D,MallocMipmapped,Free,FreeMipmapped}Array
        cudaBind* cudaUnbindTexture
        cuda{Create,Destroy}{Surface,Texture}Object* cudaCreateChannelDesc cudaFunc* cudaKernelSet* cudaLibrary*
        cudaOccupancy* cudaLogs* cudaProfiler* cudaUserObject* cudaStreamGet* cudaStreamIsCapturing
        cudaStream{SetAttribute,CopyAttributes} cudaThreadExchangeStreamCaptureMode cudaPointerGetAttributes
        cudaHostGetFlags cudaMem{Get,RangeGet,Advise,Pool}* cudaMemSetMemPool cudaIpc{Get*,CloseMemHandle}
        cudaImportExternalSemaphore cudaDestroyExternal* cudaExternalMemoryGet*
        cudaGraphics{Resource,SubResource,Unregister}*",
    );
}

fn order(table: &mut Table) {
    table.section = "CUDA Runtime API, Device Management, Stream Management and Event Management";
    declare! { Table::add, table, |r|
        "cuda{Device,Thread}Synchronize" () => r.does(Synchronize(Awaited::Context(None)));
        "cudaDeviceReset cudaThreadExit" () => r.does(EndContext { if_unused: false });
        "cudaSetDeviceFlags" (flags) => r.does(SetContextFlags { flags });
        "cudaExecutionCtxSynchronize" (context) => r.does(Synchronize(Awaited::Context(Some(context))));
        "cudaExecutionCtxRecordEvent" (context, event) => r.does(RecordContext { context, event });
        "cudaExecutionCtxWaitEvent" (context, event) => r.does(ContextWaitEvent { context, event });
        "cudaExecutionCtxStreamCreate" (out, context, flags, priority) =>
            r.does(CreateStream { out, flags: Some(flags) });
        "cudaStreamCreate" (out) => r.does(CreateStream { out, flags: None });
        "cudaStreamCreateWithFlags" (out, flags) => r.does(CreateStream { out, flags: Some(flags) });
        "cudaStreamCreateWithPriority" (out, flags, priority) => r.does(CreateStream { out, flags: Some(flags) });
        "cudaStreamDestroy" (stream) => r.does(DestroyStream { stream });
        "cudaStreamSynchronize" (stream) => r.on(stream).does(Synchronize(Awaited::Stream(stream)));
        "cudaStreamQuery" (stream) => r.on(stream).does(Query(Awaited::Stream(stream)));
        "cudaStreamWaitEvent" (stream, event, flags) => r.on(stream).does(WaitEvent { event });
        "cudaStreamAddCallback" (stream, function, data, flags) =>
            r.on(stream).does(HostFunction { is_told_status: true });
        "cudaStreamAttachMemAsync" (stream, address, bytes, flags) => r.on(stream).does(Mark);
        "cudaEventCreate" (out) => r.does(CreateEvent { out });
        "cudaEventCreateWithFlags" (out, flags) => r.does(CreateEvent { out });
        "cudaEventDestroy" (event) => r.does(DestroyEvent { event });
        "cudaEventRecord" (event, stream) => r.on(stream).does(Record { event });
        "cudaEventRecordWithFlags" (event, stream, flags) => r.on(stream).does(Record { event });
        "cudaEventSynchronize" (event) => r.does(Synchronize(Awaited::Event(event)));
        "cudaEventQuery" (event) => r.does(Query(Awaited::Event(event)));
        "cudaEventElapsedTime{,_v2}" (time, start, end) => r.does(Query(Awaited::Events([start, end])));
        "cudaWaitExternalSemaphoresAsync{,_v2}" (semaphores, values, count, stream) =>
            r.on(stream).does(AwaitSignal).lacks(AWAITS);
        "cudaSignalExternalSemaphoresAsync{,_v2}" (semaphores, values, count, stream) =>
            r.on(stream).does(Signal).lacks(SIGNALS);
    }
}

fn memory(table: &mut Table) {
    table.section = "CUDA Runtime API, Memory Management and Stream Ordered Memory Allocator";
    declare! { Table::add, table, |r|
        "cudaMalloc" (out, bytes) => r.allocates(out, bytes, Memory::Device);
        "cudaMallocPitch" (out, pitch, width, height) =>
            r.allocates(out, Size::Pointee(pitch) * height, Memory::Device);
        "cudaMallocManaged" (out, bytes, flags) => r.allocates(out, bytes, Memory::Managed);
        "cudaMallocHost" (out, bytes) => r.allocates(out, bytes, Memory::Pinned);
        "cudaHostAlloc" (out, bytes, flags) => r.allocates(out, bytes, Memory::Pinned);
        "cudaMallocAsync" (out, bytes, stream) => r.on(stream).allocates(out, bytes, Memory::Device);
        "cudaMallocFromPoolAsync" (out, bytes, pool, stream) => r.on(stream).allocates(out, bytes, Memory::Pool(pool));
        "cudaFree" (address) => r.frees(address, Memory::Device);
        "cudaFreeHost" (address) => r.frees(address, Memory::Pinned);
        "cudaFreeAsync" (address, stream) => r.on(stream).does(Free { address, memory: Memory::Device });
        "cudaHostRegister" (address, bytes, flags) => r.does(Register { address, bytes });
        "cudaHostUnregister" (address) => r.does(Unregister { address }).blocks(Blocking::DeviceInPractice);
        "cudaHostGetDevicePointer" (out, address, flags) => r.does(Alias { out, address });
        "cudaMemPrefetchAsync_v2" (address, bytes, place, flags, stream) => r.on(stream).does(Mark);
        "cudaMemPrefetchBatchAsync" (addresses, sizes, count, places, firsts, kinds, flags, stream) =>
            r.on(stream).does(Mark);
    }
    // CUDA 13 gave these other parameters under the same names.
    table.state(ThroughDriver, "cudaMemPrefetchAsync cudaMemcpyBatchAsync");
}

fn copies(table: &mut Table) {
    table.section = "CUDA Runtime API, Memory Management and API synchronization behavior";
    // Each of these also has a form that ends in `Async` and takes a stream.
    let both = |table: &mut Table, names: &str, parameters: &[crate::Parameter], describe: fn(&mut Row)| {
        for name in expand(names) {
            let mut queued = table.blank(format!("{name}Async"), Some(parameters));
            queued.takes("stream");
            describe(&mut queued);
            table.push(queued);
        }
        table.add(names, parameters, describe);
    };
    declare! { both, table, |r|
        "cudaMemcpy" (to, from, bytes, kind) => r.copy((ByKind(kind), to), (ByKind(kind), from), bytes);
        "cudaMemcpyPeer" (to, to_device, from, from_device, bytes) => r.copy((Device, to), (Device, from), bytes);
        "cudaMemcpyToSymbol" (to, from, bytes, offset, kind) => r.copy((Opaque, to), (ByKind(kind), from), bytes);
        "cudaMemcpyFromSymbol" (to, from, bytes, offset, kind) => r.copy((ByKind(kind), to), (Opaque, from), bytes);
        "cudaMemcpyToArray" (to, x, y, from, bytes, kind) => r.copy((Opaque, to), (ByKind(kind), from), bytes);
        "cudaMemcpyFromArray" (to, from, x, y, bytes, kind) => r.copy((ByKind(kind), to), (Opaque, from), bytes);
        "cudaMemcpy2D" (to, to_pitch, from, from_pitch, width, height, kind) =>
            r.moves(ByKind(kind), ByKind(kind))
                .uses(Operand::pitched(Write, to, to_pitch, width, height))
                .uses(Operand::pitched(Read, from, from_pitch, width, height));
        "cudaMemcpy2DToArray" (to, x, y, from, pitch, width, height, kind) =>
            r.moves(Opaque, ByKind(kind)).uses(Operand::pitched(Read, from, pitch, width, height));
        "cudaMemcpy2DFromArray" (to, pitch, from, x, y, width, height, kind) =>
            r.moves(ByKind(kind), Opaque).uses(Operand::pitched(Write, to, pitch, width, height));
        "cudaMemcpy3D" (copy) => r.described_copy(CopyForm::Volume(copy));
        "cudaMemcpy3DPeer" (copy) => r.described_copy(CopyForm::PeerVolume(copy));
        "cudaMemset" (to, value, bytes) => r.memset(Operand::bytes(Write, to, bytes));
        "cudaMemset2D" (to, pitch, value, width, height) => r.memset(Operand::pitched(Write, to, pitch, width, height));
    }
    declare! { Table::add, table, |r|
        "cudaMemcpyWithAttributesAsync" (to, from, bytes, attributes, stream) => r.copy((Any, to), (Any, from), bytes);
        "cudaMemcpyArrayToArray" (to, to_x, to_y, from, x, y, bytes, kind) => r.moves(Opaque, Opaque);
        "cudaMemcpy2DArrayToArray" (to, to_x, to_y, from, x, y, width, height, kind) => r.moves(Opaque, Opaque);
    }
}

fn launches(table: &mut Table) {
    table.section = "CUDA Runtime API, Execution Control and Graph Management";
    declare! { Table::add, table, |r|
        "cudaLaunch{,Cooperative}Kernel" (function, grid, block, arguments, shared, stream) =>
            r.on(stream).does(Launch { function, arguments });
        "cudaLaunchKernelExC" (config, function, arguments) =>
            r.does(Launch { function, arguments }).on = On::LaunchConfig(config);
        "cudaLaunchHostFunc" (stream, function, data) => r.on(stream).does(HostFunction { is_told_status: false });
        "cudaLaunchHostFunc_v2" (stream, function, data, mode) =>
            r.on(stream).does(HostFunction { is_told_status: false });
        "cudaStreamBeginCapture" (stream, mode) => r.on(stream).does(BeginCapture);
        "cudaStreamBeginCaptureToGraph" (stream, graph, after, edges, count, mode) => r.on(stream).does(BeginCapture);
        "cudaStreamBeginRecaptureToGraph" (stream, mode, graph, callback) => r.on(stream).does(BeginCapture);
        "cudaStreamEndCapture" (stream, out) => r.on(stream).does(EndCapture { out });
        "cudaGraphClone" (out, graph) => r.does(CloneGraph { out, graph });
        "cudaGraphInstantiate{,WithFlags,WithParams}" (out, graph, settings) => r.does(Instantiate { out, graph });
        "cudaGraphLaunch" (graph, stream) => r.on(stream).does(LaunchGraph { graph });
        "cudaGraphUpload" (graph, stream) => r.on(stream).does(Mark);
    }
    table.state(Setup, "cudaGraph{Create,Destroy,ExecDestroy}");
    table.state(
        Nothing,
        "cudaGraph*Get* cudaGraph{DebugDotPrint,NodeFindInClone,ConditionalHandleCreate*} cudaGraph*UserObject",
    );
    table.state(
        ChangeGraph,
        "cudaGraph{Add,Remove,ExecUpdate}* cudaGraph*NodeSet* cudaGraphDestroyNode cudaGraphKernelNodeCopyAttributes
        cudaStreamUpdateCaptureDependencies*",
    );
}
