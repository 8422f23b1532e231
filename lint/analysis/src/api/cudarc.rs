//! The rows of cudarc's Rust API that are more than a C call.

use super::{
    Argument::{self, *},
    Effect::{self, *},
    Kind as K, Library, Memory, Owner, Returns, Row,
    row::method,
};

pub(super) fn kind_named(name: &str) -> Option<K> {
    Some(match name {
        "CudaContext" => K::Context,
        "CudaDevice" => K::Device,
        "CudaStream" => K::Stream,
        "CudaEvent" => K::Event,
        "CudaSlice" => K::Slice,
        "CudaView" | "CudaViewMut" | "DevicePtr" | "DevicePtrMut" | "DeviceSlice" => K::View,
        "PinnedHostSlice" => K::Pinned,
        "UnifiedSlice" | "UnifiedView" | "UnifiedViewMut" => K::Unified,
        "SyncOnDrop" => K::Guard,
        "Ptx" => K::Ptx,
        "CudaModule" => K::Module,
        "CudaFunction" | "LaunchAsync" => K::Function,
        "LaunchArgs" | "PushKernelArg" => K::Builder,
        "CudaGraph" => K::Graph,
        "CudaBlas" | "CudaBlasLT" | "CudaRng" | "Comm" | "Gemm" | "Gemv" | "Asum" | "Matmul" => K::Handle,
        "CudaFft" | "DnHandle" | "SpHandle" | "Cudnn" | "Softmax" => K::Handle,
        // A descriptor of cuDNN stands for the handle that it holds.
        "TensorDescriptor" | "FilterDescriptor" | "ConvDescriptor" => K::Handle,
        "PoolingDescriptor" | "ActivationDescriptor" | "ReductionDescriptor" => K::Handle,
        "Group" => K::Group,
        _ => return None,
    })
}

const fn function(
    module: &'static str,
    names: &'static str,
    arguments: &'static [Argument],
    effects: &'static [Effect],
) -> Row {
    Row {
        owner: Owner::Module(Library::Cudarc, module),
        names,
        arguments,
        effects,
        returns: Returns::Ok,
        binding: None,
    }
}

pub(super) const SAFE: &[Row] = &[
    method(K::Context, "new new_non_primary new_cig from_raw_context", &[Detail], &[NewContext]),
    method(K::Context, "disable_event_tracking", &[Subject], &[SetTracking(false)]).plain(),
    method(K::Context, "enable_event_tracking", &[Subject], &[SetTracking(true)]).plain(),
    method(K::Context, "bind_to_thread", &[Subject], &[SetDevice]),
    method(K::Context, "default_stream", &[Subject], &[DefaultStream]).plain(),
    method(K::Context, "per_thread_stream", &[Subject], &[PerThreadStream]).plain(),
    method(K::Context, "wrap_borrowed_stream", &[Subject, On], &[StreamOf]).plain(),
    method(K::Context, "new_stream new_stream_with_priority", &[Subject], &[NewStream]),
    method(K::Context, "alloc_pinned alloc_pinned_with_flags", &[Subject, Detail], &[Allocate(Memory::Pinned)]),
    method(K::Context, "alloc_unified", &[Subject, Detail], &[Allocate(Memory::Unified)]),
    method(K::Context, "load_module", &[Skip, Subject], &[LoadModule]),
    method(K::Module, "load_function", &[Subject, Detail], &[LoadFunction]),
    method(K::Module, "get_global", &[Subject, Detail], &[Global]),
    method(K::Ptx, "from_src from_file from_binary", &[], &[Compile]).plain(),
    method(K::Function, "cu_function", &[Subject], &[RawHandle]).plain(),
    function("", "compile_ptx compile_ptx_with_opts", &[Subject, Detail], &[Compile]),
    function("stream", "null", &[], &[DefaultStream]).plain(),
    method(K::Stream, "fork", &[On], &[Fork]),
    method(K::Stream, "cu_stream", &[Subject], &[RawHandle]).plain(),
    method(K::Stream, "context", &[On], &[ContextOf]).plain(),
    method(K::Stream, "join", &[On, Subject], &[Wait]),
    method(K::Stream, "upgrade_device_ptr", &[On, Subject, Detail], &[Adopt]).plain(),
    method(K::Stream, "launch_builder", &[On, Subject], &[NewBuilder]).plain(),
    method(K::Stream, "end_capture", &[On], &[EndCapture]).returning(Returns::OkSome),
    method(K::Builder, "arg", &[Subject, Detail], &[PushArgument, Same]).plain(),
    method(K::Builder, "record_kernel_launch", &[Subject], &[Same]).plain(),
    method(K::Builder, "launch launch_cooperative", &[Subject, Detail], &[Launch]),
    method(K::Graph, "cu_graph cu_graph_exec", &[Subject], &[RawHandle]).plain(),
    method(K::Event, "elapsed_ms", &[Subject, Subject], &[Sync]),
    method(K::Event, "is_complete", &[Subject], &[Query]).plain(),
    method(K::Event, "try_is_complete", &[Subject], &[Query]),
    method(K::Event, "cu_event", &[Subject], &[RawHandle]).plain(),
    method(K::Guard, "sync_stream", &[On], &[SyncGuard]).plain(),
    method(K::Slice, "leak", &[Subject], &[Leak]).plain(),
    method(K::View, "stream device", &[On], &[StreamOf]).plain(),
    method(K::View, "context", &[On], &[ContextOf]).plain(),
    method(K::View, "len", &[Subject], &[Length]).plain(),
    method(K::View, "slice slice_mut as_view as_view_mut into_view", &[Subject, Detail], &[Slice]).plain(),
    method(K::View, "try_slice try_slice_mut", &[Subject, Detail], &[Slice]).returning(Returns::Some),
    method(K::View, "split_at split_at_mut", &[Subject, Detail], &[SplitAt]).plain(),
    method(K::View, "try_split_at try_split_at_mut", &[Subject, Detail], &[SplitAt]).returning(Returns::Some),
    method(K::View, "chunks_exact chunks_exact_mut", &[Subject, Detail], &[Chunks]).plain(),
    method(K::View, "transmute transmute_mut", &[Subject, Detail], &[Transmute]).returning(Returns::Some),
    method(K::View, "device_ptr view_ptr", &[Subject, On], &[DevicePointer { mutable: false }]).plain(),
    method(K::View, "device_ptr_mut view_ptr_mut", &[Subject, On], &[DevicePointer { mutable: true }]).plain(),
    method(K::View, "as_slice", &[Subject], &[HostView { mutable: false, is_pointer: false }]),
    method(K::View, "as_mut_slice", &[Subject], &[HostView { mutable: true, is_pointer: false }]),
    method(K::Pinned, "as_ptr", &[Subject], &[HostView { mutable: false, is_pointer: true }]),
    method(K::Pinned, "as_mut_ptr", &[Subject], &[HostView { mutable: true, is_pointer: true }]),
    // Attaching to a single stream makes the host accessors wait for that stream.
    method(K::Unified, "attach", &[Subject, On], &[Attach]),
    method(K::SafeBuffer, "new", &[Subject], &[SyncMemory, Wrap]),
    method(K::SafeBuffer, "after", &[Subject, On], &[SyncStream, Wrap]),
];

/// `CudaDevice`, up to 0.13.
pub(super) const OLD: &[Row] = &[
    method(K::Device, "new", &[Detail], &[NewDevice { has_own_stream: false }]),
    method(K::Device, "new_with_stream", &[Detail], &[NewDevice { has_own_stream: true }]),
    method(K::Device, "cu_stream", &[Subject], &[RawHandle]).plain(),
    method(K::Device, "fork_default_stream", &[On], &[Fork]),
    method(K::Device, "wait_for", &[On, Subject], &[Wait]),
    method(K::Stream, "wait_for_default", &[On], &[Wait]),
    method(K::Device, "alloc_pinned", &[Subject, Detail], &[Allocate(Memory::Pinned)]),
    method(K::Device, "upgrade_device_ptr", &[On, Subject, Detail], &[Adopt]).plain(),
    method(K::Device, "load_ptx", &[Skip, Subject, Detail], &[LoadModule]),
    method(K::Device, "get_func", &[On, Subject, Detail], &[LoadFunction]).returning(Returns::Some),
    method(K::Function, "launch launch_cooperative", &[Subject, Detail, Parameters], &[Launch]),
    method(K::Function, "launch_on_stream", &[Subject, On, Detail, Parameters], &[Launch]),
];

/// The handles of the libraries.
pub(super) const LIBRARIES: &[Row] = &[
    method(K::Handle, "new from_rank", &[Detail, Detail], &[NewHandle]),
    method(K::Handle, "plan_1d plan_2d plan_3d plan_many", &[Detail; 10], &[NewHandle]),
    method(K::Handle, "set_stream", &[Subject, Detail], &[SetStream]),
    method(K::Handle, "handle cu", &[Subject], &[RawHandle]).plain(),
    method(K::Handle, "stream device", &[On], &[StreamOf]).plain(),
    method(K::Handle, "group", &[On], &[GroupStart]).plain(),
    method(K::Handle, "create_4d_tensor create_4d_tensor_ex create_nd_tensor", &[Subject], &[Same]),
    method(K::Handle, "create_3d_filter create_4d_filter create_5d_filter create_nd_filter", &[Subject], &[Same]),
    method(K::Handle, "create_conv2d create_convnd create_poolingnd create_activation", &[Subject], &[Same]),
    method(K::Handle, "create_softmax create_reduction_flat_indices create_reduction_no_indices", &[Subject], &[Same]),
];

/// Whether a struct is one of the operations of cuDNN, whose fields are descriptors.
pub fn is_cudnn_operation(name: &str) -> bool {
    matches!(name, "ConvForward" | "ConvBackwardData" | "ConvBackwardFilter" | "ConvBiasActivationForward")
        || matches!(name, "ActivationForward" | "PoolingForward" | "SoftmaxForward" | "ReduceTensor")
}
