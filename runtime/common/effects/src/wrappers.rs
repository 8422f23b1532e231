//! The functions and methods of cudarc and rsmpi, by the C calls that they make.

use std::sync::LazyLock;

use crate::{Arg, Row, find, table::expand};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crate {
    Cudarc,
    Rsmpi,
}

/// A Rust function or method that hands its arguments on to C functions.
///
/// A count or a datatype that it does not take comes from the buffer's Rust type, and a buffer that it does not take is
/// a new value.
#[derive(Clone, Debug)]
pub struct Wrapper {
    pub krate: Crate,
    /// Its type or trait, or else the module of a function, where the name alone is not enough.
    pub owner: &'static str,
    pub name: String,
    /// For each argument, from the receiver on, the C parameter that it supplies. `_` supplies none.
    pub arguments: Vec<&'static str>,
    pub calls: Vec<&'static Row>,
}

impl Wrapper {
    pub fn is_method(&self) -> bool {
        self.owner.starts_with(char::is_uppercase)
    }

    /// The position of the argument that supplies a parameter of one of its calls.
    pub fn supplier(&self, call: &Row, parameter: Arg) -> Option<usize> {
        let name = call.parameters.as_ref()?.get(parameter.0)?.name;
        self.arguments.iter().position(|argument| argument.split('+').any(|supplied| supplied == name))
    }
}

/// Owner, names, arguments and calls. An argument `a+b` supplies both parameters.
type Line = (&'static str, &'static str, &'static str, &'static str);

const CUDARC: &[Line] = &[
    ("CudaStream", "alloc null", "stream bytes", "cuMemAllocAsync"),
    ("CudaStream", "alloc_zeros", "stream bytes", "cuMemAllocAsync cuMemsetD8Async"),
    ("CudaStream", "memset_zeros", "stream to", "cuMemsetD8Async"),
    ("CudaStream", "clone_htod memcpy_stod", "stream from", "cuMemAllocAsync cuMemcpyHtoDAsync_v2"),
    ("CudaStream", "clone_dtod", "stream from", "cuMemAllocAsync cuMemcpyDtoDAsync_v2"),
    ("CudaStream", "clone_dtoh memcpy_dtov", "stream from", "cuMemcpyDtoHAsync_v2"),
    ("CudaStream", "memcpy_htod", "stream from to", "cuMemcpyHtoDAsync_v2"),
    ("CudaStream", "memcpy_dtod", "stream from to", "cuMemcpyDtoDAsync_v2"),
    ("CudaStream", "memcpy_dtoh", "stream from to", "cuMemcpyDtoHAsync_v2"),
    ("CudaStream", "synchronize", "stream", "cuStreamSynchronize"),
    ("CudaStream", "record_event", "stream", "cuEventCreate cuEventRecord"),
    ("CudaStream", "wait", "stream event", "cuStreamWaitEvent"),
    ("CudaStream", "begin_capture", "stream", "cuStreamBeginCapture_v2"),
    ("CudaContext", "synchronize", "context", "cuCtxSynchronize_v2"),
    ("CudaContext", "new_event", "_", "cuEventCreate"),
    ("CudaContext", "set_flags", "_ flags", "cuCtxSetFlags"),
    ("CudaEvent", "record", "event stream", "cuEventRecord"),
    ("CudaEvent", "synchronize", "event", "cuEventSynchronize"),
    ("CudaGraph", "launch", "graph", "cuGraphLaunch"),
    ("CudaSlice", "clone try_clone", "from", "cuMemAllocAsync cuMemcpyDtoDAsync_v2"),
    ("CudaSlice", "try_into", "from", "cuMemcpyDtoHAsync_v2"),
    // Up to 0.13.
    ("CudaDevice", "alloc null", "stream bytes", "cuMemAllocAsync"),
    ("CudaDevice", "alloc_zeros", "stream bytes", "cuMemAllocAsync cuMemsetD8Async"),
    ("CudaDevice", "memset_zeros", "stream to", "cuMemsetD8Async"),
    ("CudaDevice", "htod_copy", "stream from", "cuMemAllocAsync cuMemcpyHtoDAsync_v2"),
    ("CudaDevice", "htod_copy_into htod_copy_pinned", "stream from to", "cuMemcpyHtoDAsync_v2"),
    ("CudaDevice", "dtod_copy", "stream from to", "cuMemcpyDtoDAsync_v2"),
    ("CudaDevice", "htod_sync_copy", "stream from", "cuMemAllocAsync cuMemcpyHtoDAsync_v2 cuStreamSynchronize"),
    ("CudaDevice", "htod_sync_copy_into", "stream from to", "cuMemcpyHtoDAsync_v2 cuStreamSynchronize"),
    ("CudaDevice", "dtoh_sync_copy sync_reclaim", "stream from", "cuMemcpyDtoHAsync_v2 cuStreamSynchronize"),
    ("CudaDevice", "dtoh_sync_copy_into", "stream from to", "cuMemcpyDtoHAsync_v2 cuStreamSynchronize"),
    ("CudaDevice", "synchronize", "stream", "cuStreamSynchronize"),
    // The safe types of the libraries, which choose the routine by the type of the elements.
    ("CudaBlas", "gemm", "handle _ a b c", "cublasSgemm_v2"),
    ("CudaBlas", "gemm_strided_batched", "handle _ a b c", "cublasSgemmStridedBatched"),
    ("CudaBlas", "gemv", "handle _ a x y", "cublasSgemv_v2"),
    ("CudaBlas", "asum", "handle _ x", "cublasSasum_v2"),
    // The last is the bias, which a descriptor holds.
    ("CudaBlasLT", "matmul", "stream _ a b d c", "cublasLtMatmul"),
    ("CudaRng", "fill_with_{uniform,normal,log_normal}", "handle output", "curandGenerate"),
    ("CudaFft", "exec_r2c", "handle input output", "cufftExecR2C"),
    ("CudaFft", "exec_c2r", "handle input output", "cufftExecC2R"),
    ("CudaFft", "exec_c2c", "handle input output", "cufftExecC2C"),
    ("CudaFft", "exec_d2z", "handle input output", "cufftExecD2Z"),
    ("CudaFft", "exec_z2d", "handle input output", "cufftExecZ2D"),
    ("CudaFft", "exec_z2z", "handle input output", "cufftExecZ2Z"),
    ("Comm", "send", "comm+stream buffer", "ncclSend"),
    ("Comm", "recv", "comm+stream buffer", "ncclRecv"),
    ("Comm", "all_reduce", "comm+stream send recv", "ncclAllReduce"),
    ("Comm", "all_reduce_in_place", "comm+stream send+recv", "ncclAllReduce"),
    ("Comm", "all_gather", "comm+stream send recv", "ncclAllGather"),
    ("Comm", "reduce_scatter", "comm+stream send recv", "ncclReduceScatter"),
    ("Comm", "reduce", "comm+stream send recv _ rank", "ncclReduce"),
    ("Comm", "reduce_in_place", "comm+stream send+recv _ rank", "ncclReduce"),
    ("Comm", "broadcast", "comm+stream send recv rank", "ncclBroadcast"),
    ("Comm", "broadcast_in_place", "comm+stream buffer rank", "ncclBcast"),
    // The thin `result` modules.
    ("ctx", "synchronize", "", "cuCtxSynchronize"),
    ("device", "synchronize", "", "cudaDeviceSynchronize"),
    ("stream", "create create_with_priority", "flags", "cuStreamCreate"),
    ("stream", "synchronize", "stream", "cuStreamSynchronize"),
    ("event", "create", "", "cuEventCreate"),
    ("event", "record", "event stream", "cuEventRecord"),
    ("event", "query", "event", "cuEventQuery"),
    ("event", "synchronize", "event", "cuEventSynchronize"),
    ("graph", "instantiate", "graph", "cuGraphInstantiateWithFlags"),
    ("graph", "launch", "graph stream", "cuGraphLaunch"),
    ("module", "get_function", "module name", "cuModuleGetFunction"),
    ("", "wait_event", "stream event", "cuStreamWaitEvent"),
    ("", "launch_host_function", "stream", "cuLaunchHostFunc"),
    ("", "begin_capture", "stream", "cuStreamBeginCapture_v2"),
    ("", "end_capture", "stream", "cuStreamEndCapture"),
    ("", "malloc_async", "stream bytes", "cuMemAllocAsync"),
    ("", "alloc_async", "pool bytes stream", "cuMemAllocFromPoolAsync"),
    ("", "malloc_sync", "bytes", "cuMemAlloc_v2"),
    ("", "malloc_managed", "bytes", "cuMemAllocManaged"),
    ("", "malloc_host", "bytes", "cuMemHostAlloc"),
    ("", "free_async", "address stream", "cuMemFreeAsync"),
    ("", "free_sync memory_free", "address", "cuMemFree_v2"),
    ("", "free_host", "address", "cuMemFreeHost"),
    ("", "memset_d8_async", "to value count stream", "cuMemsetD8Async"),
    ("", "memset_d8_sync", "to value count", "cuMemsetD8_v2"),
    ("", "memcpy_htod_async", "to from stream", "cuMemcpyHtoDAsync_v2"),
    ("", "memcpy_htod_sync", "to from", "cuMemcpyHtoD_v2"),
    ("", "memcpy_dtoh_async", "to from stream", "cuMemcpyDtoHAsync_v2"),
    ("", "memcpy_dtoh_sync", "to from", "cuMemcpyDtoH_v2"),
    ("", "memcpy_dtod_async", "to from bytes stream", "cuMemcpyDtoDAsync_v2"),
    ("", "memcpy_dtod_sync", "to from bytes", "cuMemcpyDtoD_v2"),
    ("", "memcpy_peer_async", "to_context to from_context from bytes stream", "cuMemcpyPeerAsync"),
    ("", "launch_kernel launch_cooperative_kernel", "function _ _ _ stream arguments", "cuLaunchKernel"),
    ("", "create_handle create_generator create_generator_kind", "", "cublasCreate_v2"),
    ("", "plan_{1d,2d,3d,many}", "", "cufftCreate"),
    ("", "set_stream", "handle stream", "cublasSetStream_v2"),
    ("", "uniform_{f32,u32} {,log_}normal_f32 poisson_u32", "handle output count", "curandGenerate"),
    ("", "uniform_{f64,u64} {,log_}normal_f64", "handle output count", "curandGenerateLongLong"),
    ("", "group_start", "", "ncclGroupStart"),
    ("", "group_end", "", "ncclGroupEnd"),
];

/// The functions of cudarc that take the parameters of their C function.
const CUDARC_ALIASES: &[(&str, &str)] = &[
    ("{s,d}gemv", "cublas{S,D}gemv_v2"),
    ("{s,d}gemm hgemm", "cublas{S,D}gemm_v2 cublasHgemm"),
    ("{h,s,d}gemm_strided_batched", "cublas{H,S,D}gemmStridedBatched"),
    ("gemm_ex gemm_strided_batched_ex matmul", "cublasGemmEx cublasGemmStridedBatchedEx cublasLtMatmul"),
    ("{s,d}asum", "cublas{S,D}asum_v2"),
    ("exec_{r2c,c2r,c2c,d2z,z2d,z2z}", "cufftExec{R2C,C2R,C2C,D2Z,Z2D,Z2Z}"),
    ("convolution_{forward,backward_data,backward_filter}", "cudnnConvolution{Forward,BackwardData,BackwardFilter}"),
    ("convolution_bias_activation_forward reduce_tensor", "cudnnConvolutionBiasActivationForward cudnnReduceTensor"),
    ("{pooling,activation,softmax}_forward", "cudnn{Pooling,Activation,Softmax}Forward"),
    ("send recv all_gather all_reduce", "nccl{Send,Recv,AllGather,AllReduce}"),
    ("broadcast reduce reduce_scatter", "nccl{Broadcast,Reduce,ReduceScatter}"),
];

/// The methods of rsmpi that also have a form that starts with `immediate_`, and takes a scope first.
const RSMPI_TWO_FORMS: &[Line] = &[
    ("Destination", "send{,_with_tag}", "to buffer", "Send"),
    ("Destination", "buffered_send{,_with_tag}", "to buffer", "Bsend"),
    ("Destination", "synchronous_send{,_with_tag}", "to buffer", "Ssend"),
    ("Destination", "ready_send{,_with_tag}", "to buffer", "Rsend"),
    ("Source", "receive_into{,_with_tag}", "from buffer", "Recv"),
    ("Message", "matched_receive_into", "message buffer", "Mrecv"),
    ("Communicator", "all_gather_into", "comm send recv", "Allgather"),
    ("Communicator", "all_gather_varcount_into", "comm send recv", "Allgatherv"),
    ("Communicator", "all_to_all_into", "comm send recv", "Alltoall"),
    ("Communicator", "all_to_all_varcount_into", "comm send recv", "Alltoallv"),
    ("Communicator", "all_reduce_into", "comm send recv", "Allreduce"),
    ("Communicator", "reduce_scatter_block_into", "comm send recv", "Reduce_scatter_block"),
    ("Communicator", "scan_into", "comm send recv", "Scan"),
    ("Communicator", "exclusive_scan_into", "comm send recv", "Exscan"),
    ("Communicator", "barrier", "comm", "Barrier"),
    ("Root", "broadcast_into", "root buffer", "Bcast"),
    // rsmpi asserts that the root, and only the root, calls the forms that end in `_root`.
    ("Root", "gather_into", "_ send", "Gather"),
    ("Root", "gather_into_root", "_ send recv", "Gather"),
    ("Root", "gather_varcount_into", "_ send", "Gatherv"),
    ("Root", "gather_varcount_into_root", "_ send recv", "Gatherv"),
    ("Root", "scatter_into", "_ recv", "Scatter"),
    ("Root", "scatter_into_root", "_ send recv", "Scatter"),
    ("Root", "scatter_varcount_into", "_ recv", "Scatterv"),
    ("Root", "scatter_varcount_into_root", "_ send recv", "Scatterv"),
    ("Root", "reduce_into", "_ send", "Reduce"),
    ("Root", "reduce_into_root", "_ send recv", "Reduce"),
];

const RSMPI: &[Line] = &[
    ("", "send_receive{,_with_tags}", "send to", "MPI_Sendrecv"),
    ("", "send_receive_into", "send to recv from", "MPI_Sendrecv"),
    ("", "send_receive_into_with_tags", "send to stag recv from", "MPI_Sendrecv"),
    ("", "send_receive_replace_into", "buffer to from", "MPI_Sendrecv_replace"),
    ("", "send_receive_replace_into_with_tags", "buffer to stag from", "MPI_Sendrecv_replace"),
    ("", "reduce_local_into", "send recv", "MPI_Reduce_local"),
    ("Source", "immediate_receive{,_with_tag}", "from", "MPI_Irecv"),
    ("Communicator", "pack", "comm buffer", "MPI_Pack"),
    ("Communicator", "pack_into", "comm buffer packed", "MPI_Pack"),
    ("Communicator", "unpack_into", "comm packed buffer", "MPI_Unpack"),
    ("UserDatatype", "contiguous", "len old", "MPI_Type_contiguous"),
    ("UserDatatype", "vector", "count len stride old", "MPI_Type_vector"),
    ("UserDatatype", "heterogeneous_vector {,heterogeneous_}indexed{,_block}", "", "MPI_Type_indexed"),
];

/// All functions and methods that are described here.
pub fn wrappers() -> &'static [Wrapper] {
    static ALL: LazyLock<Vec<Wrapper>> = LazyLock::new(build);
    &ALL
}

fn row(name: &str) -> &'static Row {
    find(name).unwrap_or_else(|| panic!("`{name}` has no row"))
}

fn build() -> Vec<Wrapper> {
    let mut all = Vec::new();
    let mut add = |krate, owner, names: &str, arguments: Vec<&'static str>, calls: &str| {
        let calls: Vec<_> = calls.split_whitespace().map(row).collect();
        let wrapper = |name| Wrapper { krate, owner, name, arguments: arguments.clone(), calls: calls.clone() };
        all.extend(expand(names).into_iter().map(wrapper));
    };
    for (krate, lines) in [(Crate::Cudarc, CUDARC), (Crate::Rsmpi, RSMPI)] {
        for (owner, names, arguments, calls) in lines {
            add(krate, *owner, names, arguments.split_whitespace().collect(), calls);
        }
    }
    for (name, call) in CUDARC_ALIASES.iter().flat_map(|(names, calls)| expand(names).into_iter().zip(expand(calls))) {
        let arguments = row(&call).parameters.iter().flatten().map(|parameter| parameter.name);
        add(Crate::Cudarc, "", &name, arguments.collect(), &call);
    }
    for (owner, names, arguments, call) in RSMPI_TWO_FORMS {
        let mut arguments: Vec<_> = arguments.split_whitespace().collect();
        add(Crate::Rsmpi, owner, names, arguments.clone(), &format!("MPI_{call}"));
        arguments.insert(1, "_");
        add(Crate::Rsmpi, owner, &format!("immediate_{names}"), arguments, &format!("MPI_I{}", call.to_lowercase()));
    }
    all
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_argument_of_a_wrapper_is_a_parameter_of_one_of_its_calls() {
        for wrapper in super::wrappers() {
            for name in wrapper.arguments.iter().flat_map(|it| it.split('+')).filter(|name| *name != "_") {
                let is_known = wrapper.calls.iter().any(|call| call.parameter(name).is_some());
                assert!(is_known, "`{}` supplies `{name}`, which none of its calls takes", wrapper.name);
            }
        }
    }
}
