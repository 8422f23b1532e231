//! The functions whose arguments are the driver's.

use crate::{
    driver::{Words, cu},
    entry::calls,
    linked,
};

/// A row with `since` names a second function, whose arguments the runtime's takes from that major release on.
macro_rules! forwarded {
    ($($name:ident $(+ $suffix:ident)? => $function:ident $(, since $release:literal $revised:ident)?;)*) => {
        calls! {$(
            $name $(+ $suffix)? (
                a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, i: u64, j: u64, k: u64, l: u64, m: u64, n: u64
            ) => {
                let words: Words = [a, b, c, d, e, f, g, h, i, j, k, l, m, n];
                $(if linked::release() >= $release {
                    return cu!($revised).call(&words);
                })?
                cu!($function).call(&words)
            };
        )*}
    };
}

forwarded! {
    cudaCtxResetPersistingL2Cache => cuCtxResetPersistingL2Cache;
    cudaDeviceCanAccessPeer => cuDeviceCanAccessPeer;
    cudaDeviceFlushGPUDirectRDMAWrites => cuFlushGPUDirectRDMAWrites;
    cudaDeviceGetAttribute => cuDeviceGetAttribute;
    cudaDeviceGetByPCIBusId => cuDeviceGetByPCIBusId;
    cudaDeviceGetCacheConfig => cuCtxGetCacheConfig;
    cudaDeviceGetDefaultMemPool => cuDeviceGetDefaultMemPool;
    cudaDeviceGetLimit => cuCtxGetLimit;
    cudaDeviceGetMemPool => cuDeviceGetMemPool;
    cudaDeviceGetP2PAttribute => cuDeviceGetP2PAttribute;
    cudaDeviceGetPCIBusId => cuDeviceGetPCIBusId;
    cudaDeviceGetSharedMemConfig => cuCtxGetSharedMemConfig;
    cudaDeviceGetStreamPriorityRange => cuCtxGetStreamPriorityRange;
    cudaDeviceGraphMemTrim => cuDeviceGraphMemTrim;
    cudaDeviceSetCacheConfig => cuCtxSetCacheConfig;
    cudaDeviceSetLimit => cuCtxSetLimit;
    cudaDeviceSetMemPool => cuDeviceSetMemPool;
    cudaDeviceSetSharedMemConfig => cuCtxSetSharedMemConfig;
    cudaDeviceSynchronize => cuCtxSynchronize;
    cudaDriverGetVersion => cuDriverGetVersion;
    cudaEventCreateWithFlags => cuEventCreate;
    cudaEventDestroy => cuEventDestroy_v2;
    cudaEventElapsedTime => cuEventElapsedTime_v2;
    cudaEventElapsedTime_v2 => cuEventElapsedTime_v2;
    cudaEventQuery => cuEventQuery;
    cudaEventRecord + _ptsz => cuEventRecord;
    cudaEventRecordWithFlags + _ptsz => cuEventRecordWithFlags;
    cudaEventSynchronize => cuEventSynchronize;
    cudaFreeAsync + _ptsz => cuMemFreeAsync;
    cudaGetDevice => cuCtxGetDevice;
    cudaGetDeviceCount => cuDeviceGetCount;
    cudaGetDeviceFlags => cuCtxGetFlags;
    cudaGraphAddChildGraphNode => cuGraphAddChildGraphNode;
    cudaGraphAddDependencies_v2 => cuGraphAddDependencies_v2;
    cudaGraphAddEmptyNode => cuGraphAddEmptyNode;
    cudaGraphAddEventRecordNode => cuGraphAddEventRecordNode;
    cudaGraphAddEventWaitNode => cuGraphAddEventWaitNode;
    cudaGraphAddHostNode => cuGraphAddHostNode;
    cudaGraphChildGraphNodeGetGraph => cuGraphChildGraphNodeGetGraph;
    cudaGraphClone => cuGraphClone;
    cudaGraphCreate => cuGraphCreate;
    cudaGraphDebugDotPrint => cuGraphDebugDotPrint;
    cudaGraphDestroy => cuGraphDestroy;
    cudaGraphDestroyNode => cuGraphDestroyNode;
    cudaGraphEventRecordNodeGetEvent => cuGraphEventRecordNodeGetEvent;
    cudaGraphEventRecordNodeSetEvent => cuGraphEventRecordNodeSetEvent;
    cudaGraphEventWaitNodeGetEvent => cuGraphEventWaitNodeGetEvent;
    cudaGraphEventWaitNodeSetEvent => cuGraphEventWaitNodeSetEvent;
    cudaGraphExecChildGraphNodeSetParams => cuGraphExecChildGraphNodeSetParams;
    cudaGraphExecDestroy => cuGraphExecDestroy;
    cudaGraphExecEventRecordNodeSetEvent => cuGraphExecEventRecordNodeSetEvent;
    cudaGraphExecEventWaitNodeSetEvent => cuGraphExecEventWaitNodeSetEvent;
    cudaGraphExecGetFlags => cuGraphExecGetFlags;
    cudaGraphExecHostNodeSetParams => cuGraphExecHostNodeSetParams;
    cudaGraphGetEdges_v2 => cuGraphGetEdges_v2;
    cudaGraphGetNodes => cuGraphGetNodes;
    cudaGraphGetRootNodes => cuGraphGetRootNodes;
    cudaGraphHostNodeGetParams => cuGraphHostNodeGetParams;
    cudaGraphHostNodeSetParams => cuGraphHostNodeSetParams;
    cudaGraphInstantiateWithFlags => cuGraphInstantiateWithFlags;
    cudaGraphInstantiateWithParams + _ptsz => cuGraphInstantiateWithParams;
    cudaGraphLaunch + _ptsz => cuGraphLaunch;
    cudaGraphMemsetNodeGetParams => cuGraphMemsetNodeGetParams;
    cudaGraphMemsetNodeSetParams => cuGraphMemsetNodeSetParams;
    cudaGraphNodeFindInClone => cuGraphNodeFindInClone;
    cudaGraphNodeGetDependencies_v2 => cuGraphNodeGetDependencies_v2;
    cudaGraphNodeGetDependentNodes_v2 => cuGraphNodeGetDependentNodes_v2;
    cudaGraphNodeGetEnabled => cuGraphNodeGetEnabled;
    cudaGraphNodeGetType => cuGraphNodeGetType;
    cudaGraphNodeSetEnabled => cuGraphNodeSetEnabled;
    cudaGraphRemoveDependencies_v2 => cuGraphRemoveDependencies_v2;
    cudaGraphUpload + _ptsz => cuGraphUpload;
    cudaHostAlloc => cuMemHostAlloc;
    cudaHostGetDevicePointer => cuMemHostGetDevicePointer_v2;
    cudaHostGetFlags => cuMemHostGetFlags;
    cudaHostRegister => cuMemHostRegister_v2;
    cudaHostUnregister => cuMemHostUnregister;
    cudaIpcCloseMemHandle => cuIpcCloseMemHandle;
    cudaIpcGetEventHandle => cuIpcGetEventHandle;
    cudaIpcGetMemHandle => cuIpcGetMemHandle;
    cudaIpcOpenEventHandle => cuIpcOpenEventHandle;
    cudaIpcOpenMemHandle => cuIpcOpenMemHandle_v2;
    cudaLaunchHostFunc + _ptsz => cuLaunchHostFunc;
    cudaLibraryEnumerateKernels => cuLibraryEnumerateKernels;
    cudaLibraryGetGlobal => cuLibraryGetGlobal;
    cudaLibraryGetKernel => cuLibraryGetKernel;
    cudaLibraryGetKernelCount => cuLibraryGetKernelCount;
    cudaLibraryGetManaged => cuLibraryGetManaged;
    cudaLibraryLoadData => cuLibraryLoadData;
    cudaLibraryLoadFromFile => cuLibraryLoadFromFile;
    cudaLibraryUnload => cuLibraryUnload;
    cudaMallocAsync + _ptsz => cuMemAllocAsync;
    cudaMallocFromPoolAsync + _ptsz => cuMemAllocFromPoolAsync;
    cudaMallocHost => cuMemAllocHost_v2;
    cudaMemAdvise_v2 => cuMemAdvise_v2;
    cudaMemGetInfo => cuMemGetInfo_v2;
    cudaMemPoolCreate => cuMemPoolCreate;
    cudaMemPoolDestroy => cuMemPoolDestroy;
    cudaMemPoolGetAccess => cuMemPoolGetAccess;
    cudaMemPoolGetAttribute => cuMemPoolGetAttribute;
    cudaMemPoolSetAccess => cuMemPoolSetAccess;
    cudaMemPoolSetAttribute => cuMemPoolSetAttribute;
    cudaMemPoolTrimTo => cuMemPoolTrimTo;
    cudaMemPrefetchAsync_v2 + _ptsz => cuMemPrefetchAsync_v2;
    cudaProfilerStart => cuProfilerStart;
    cudaProfilerStop => cuProfilerStop;
    cudaStreamAddCallback + _ptsz => cuStreamAddCallback;
    cudaStreamAttachMemAsync + _ptsz => cuStreamAttachMemAsync;
    cudaStreamBeginCapture + _ptsz => cuStreamBeginCapture_v2;
    cudaStreamBeginCaptureToGraph + _ptsz => cuStreamBeginCaptureToGraph;
    cudaStreamCopyAttributes + _ptsz => cuStreamCopyAttributes;
    cudaStreamCreateWithFlags => cuStreamCreate;
    cudaStreamCreateWithPriority => cuStreamCreateWithPriority;
    cudaStreamDestroy => cuStreamDestroy_v2;
    cudaStreamEndCapture + _ptsz => cuStreamEndCapture;
    cudaStreamGetAttribute + _ptsz => cuStreamGetAttribute;
    cudaStreamGetCaptureInfo_v2 + _ptsz => cuStreamGetCaptureInfo_v2;
    cudaStreamGetCaptureInfo_v3 + _ptsz => cuStreamGetCaptureInfo_v3;
    cudaStreamGetDevice + _ptsz => cuStreamGetDevice;
    cudaStreamGetFlags + _ptsz => cuStreamGetFlags;
    cudaStreamGetId + _ptsz => cuStreamGetId;
    cudaStreamGetPriority + _ptsz => cuStreamGetPriority;
    cudaStreamIsCapturing + _ptsz => cuStreamIsCapturing;
    cudaStreamQuery + _ptsz => cuStreamQuery;
    cudaStreamSetAttribute + _ptsz => cuStreamSetAttribute;
    cudaStreamSynchronize + _ptsz => cuStreamSynchronize;
    cudaStreamUpdateCaptureDependencies_v2 + _ptsz => cuStreamUpdateCaptureDependencies_v2;
    cudaStreamWaitEvent + _ptsz => cuStreamWaitEvent;
    cudaThreadExchangeStreamCaptureMode => cuThreadExchangeStreamCaptureMode;
    cudaThreadGetCacheConfig => cuCtxGetCacheConfig;
    cudaThreadGetLimit => cuCtxGetLimit;
    cudaThreadSetCacheConfig => cuCtxSetCacheConfig;
    cudaThreadSetLimit => cuCtxSetLimit;
    cudaThreadSynchronize => cuCtxSynchronize;

    cudaGraphAddDependencies => cuGraphAddDependencies, since 13 cuGraphAddDependencies_v2;
    cudaGraphExecUpdate => cuGraphExecUpdate, since 12 cuGraphExecUpdate_v2;
    cudaGraphGetEdges => cuGraphGetEdges, since 13 cuGraphGetEdges_v2;
    cudaGraphNodeGetDependencies => cuGraphNodeGetDependencies, since 13 cuGraphNodeGetDependencies_v2;
    cudaGraphNodeGetDependentNodes => cuGraphNodeGetDependentNodes, since 13 cuGraphNodeGetDependentNodes_v2;
    cudaGraphRemoveDependencies => cuGraphRemoveDependencies, since 13 cuGraphRemoveDependencies_v2;
    cudaMemAdvise => cuMemAdvise, since 13 cuMemAdvise_v2;
    cudaMemPrefetchAsync + _ptsz => cuMemPrefetchAsync, since 13 cuMemPrefetchAsync_v2;
    cudaMemcpyBatchAsync + _ptsz => cuMemcpyBatchAsync, since 13 cuMemcpyBatchAsync_v2;
    cudaStreamGetCaptureInfo + _ptsz => cuStreamGetCaptureInfo, since 13 cuStreamGetCaptureInfo_v3;
    cudaStreamUpdateCaptureDependencies + _ptsz => cuStreamUpdateCaptureDependencies, since 13 cuStreamUpdateCaptureDependencies_v2;
}
