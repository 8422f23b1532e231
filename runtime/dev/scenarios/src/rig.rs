//! What all scenarios use: memory without owners, a few kernels, and messages around a ring.

use std::{ffi::c_void, ops::Range, sync::Arc};

use cudarc::driver::{
    CudaContext, CudaFunction, CudaModule, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg, result, sys,
};
use mpi::{
    datatype::{DynBuffer, DynBufferMut},
    point_to_point::send_receive_into,
    topology::{Process, SimpleCommunicator},
    traits::{Communicator, Equivalence},
};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The number of words in a buffer.
pub const LEN: usize = 64;

/// An array of 32-bit words that the device can reach. It is never freed, and cudarc does not track it.
#[derive(Clone, Copy)]
pub struct Words {
    pub address: u64,
    pub len: usize,
}

impl Words {
    pub fn part(self, range: Range<usize>) -> Self {
        Self { address: self.address + 4 * range.start as u64, len: range.len() }
    }

    pub fn bytes(self) -> usize {
        4 * self.len
    }

    pub fn pointer<T>(self) -> *mut T {
        self.address as *mut T
    }

    pub fn outgoing(self) -> DynBuffer<'static> {
        unsafe { DynBuffer::from_raw(self.pointer::<u32>(), self.len as i32, u32::equivalent_datatype()) }
    }

    pub fn incoming(self) -> DynBufferMut<'static> {
        unsafe { DynBufferMut::from_raw(self.pointer::<u32>(), self.len as i32, u32::equivalent_datatype()) }
    }

    /// A plain load by the host.
    pub fn load(self, index: usize) -> u32 {
        unsafe { self.pointer::<u32>().add(index).read_volatile() }
    }

    /// A plain store by the host.
    pub fn store(self, index: usize, value: u32) {
        unsafe { self.pointer::<u32>().add(index).write_volatile(value) }
    }
}

/// The argument of the kernel `copy_fields`.
#[repr(C)]
pub struct Fields {
    pub n: i32,
    pub from: u64,
    pub to: u64,
}

unsafe impl DeviceRepr for Fields {}

pub struct Rig {
    /// Whether the scenarios make the waits that cure their races.
    pub ordered: bool,
    pub context: Arc<CudaContext>,
    module: Arc<CudaModule>,
    fill: CudaFunction,
    mix: CudaFunction,
}

impl Rig {
    pub fn new(ordered: bool) -> Result<Self> {
        let context = CudaContext::new(0)?;
        unsafe { context.disable_event_tracking() };
        let module = context.load_module(cudarc::nvrtc::compile_ptx(include_str!("kernels.cu"))?)?;
        Ok(Self { ordered, context, fill: module.load_function("fill")?, mix: module.load_function("mix")?, module })
    }

    /// Runs `wait` in the ordered variant only.
    pub fn cure<E>(&self, wait: impl FnOnce() -> std::result::Result<(), E>) -> std::result::Result<(), E> {
        if self.ordered { wait() } else { Ok(()) }
    }

    pub fn kernel(&self, name: &str) -> Result<CudaFunction> {
        Ok(self.module.load_function(name)?)
    }

    /// Non-blocking streams.
    pub fn streams<const N: usize>(&self) -> [Arc<CudaStream>; N] {
        std::array::from_fn(|_| self.context.new_stream().expect("a stream"))
    }

    /// A stream that is ordered with the legacy stream.
    pub fn blocking_stream(&self) -> Result<Arc<CudaStream>> {
        let raw = result::stream::create(result::stream::StreamKind::Default)?;
        Ok(unsafe { self.context.wrap_borrowed_stream(raw) })
    }

    /// Zeroed device buffers with no work in flight.
    pub fn buffers<const N: usize>(&self) -> [Words; N] {
        std::array::from_fn(|_| self.device(LEN).expect("device memory"))
    }

    pub fn device(&self, len: usize) -> Result<Words> {
        self.zeroed(Words { address: unsafe { result::malloc_sync(4 * len) }?, len })
    }

    pub fn pinned(&self) -> Result<Words> {
        self.zeroed(Words { address: unsafe { result::malloc_host(4 * LEN, 0) }? as u64, len: LEN })
    }

    pub fn managed(&self) -> Result<Words> {
        let address = unsafe { result::malloc_managed(4 * LEN, sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL) }?;
        self.zeroed(Words { address, len: LEN })
    }

    fn zeroed(&self, words: Words) -> Result<Words> {
        let stream = self.context.default_stream();
        set(&stream, words, 0)?;
        stream.synchronize()?;
        Ok(words)
    }

    /// A kernel that writes `to`.
    pub fn fill(&self, stream: &CudaStream, to: Words) -> Result {
        unsafe { stream.launch_builder(&self.fill).arg(&to.address).arg(&(to.len as i32)).launch(threads(to.len)) }?;
        Ok(())
    }

    /// A kernel that reads `from` and changes `to`.
    pub fn mix(&self, stream: &CudaStream, to: Words, from: Words) -> Result {
        let len = to.len as i32;
        unsafe {
            stream.launch_builder(&self.mix).arg(&to.address).arg(&from.address).arg(&len).launch(threads(to.len))
        }?;
        Ok(())
    }
}

/// At least `count` threads.
pub fn threads(count: usize) -> LaunchConfig {
    LaunchConfig { grid_dim: ((count as u32).div_ceil(32), 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 }
}

pub fn set(stream: &CudaStream, to: Words, value: u32) -> Result {
    Ok(unsafe { sys::cuMemsetD32Async(to.address, value, to.len, stream.cu_stream()) }.result()?)
}

pub fn copy(stream: &CudaStream, to: Words, from: Words) -> Result {
    Ok(unsafe { sys::cuMemcpyAsync(to.address, from.address, from.bytes(), stream.cu_stream()) }.result()?)
}

/// A copy to pageable memory, which returns once the stream has caught up.
pub fn download(stream: &CudaStream, from: Words) -> Result<Vec<u32>> {
    let mut values = vec![0; from.len];
    unsafe { result::memcpy_dtoh_async(&mut values, from.address, stream.cu_stream()) }?;
    Ok(values)
}

/// Queues a host function.
pub fn call_back<F: FnOnce() + Send>(stream: &CudaStream, function: F) -> Result {
    unsafe extern "C" fn run<F: FnOnce()>(function: *mut c_void) {
        unsafe { Box::from_raw(function.cast::<F>())() };
    }
    let function = Box::into_raw(Box::new(function)).cast();
    Ok(unsafe { result::stream::launch_host_function(stream.cu_stream(), run::<F>, function) }?)
}

pub fn world() -> SimpleCommunicator {
    SimpleCommunicator::world()
}

/// The previous and the next rank on a ring.
pub fn neighbours(world: &SimpleCommunicator) -> [Process<'_>; 2] {
    [world.size() - 1, 1].map(|step| world.process_at_rank((world.rank() + step) % world.size()))
}

/// Every rank sends `from` to the next and receives `to` from the previous.
pub fn shift(to: Words, from: Words) {
    let world = world();
    let [previous, next] = neighbours(&world);
    send_receive_into(&from.outgoing(), &next, &mut to.incoming(), &previous);
}

/// MPI reads `from`.
pub fn send(from: Words) {
    let mut spare = vec![0u32; from.len];
    shift(Words { address: spare.as_mut_ptr() as u64, len: from.len }, from);
}

/// MPI writes `to`.
pub fn receive(to: Words) {
    let spare = vec![0u32; to.len];
    shift(to, Words { address: spare.as_ptr() as u64, len: to.len });
}
