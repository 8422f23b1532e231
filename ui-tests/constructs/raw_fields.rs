//! Memory, handles and functions that a type keeps by their bare addresses, and that are made far from their use.

use std::ffi::c_void;

use cudarc::{cublas::CudaBlas, driver::result};
use support::*;

pub struct Staging {
    stream: Arc<CudaStream>,
    host: *mut f32,
    device: u64,
}

impl Staging {
    pub fn new(gpu: &Gpu, device: u64) -> Result<Self> {
        let host = unsafe { result::malloc_host(256, 0)? }.cast();
        Ok(Self { stream: gpu.ctx.new_stream()?, host, device })
    }

    pub unsafe fn upload(&mut self, values: &[f32]) {
        std::ptr::copy_nonoverlapping(values.as_ptr(), self.host, 64); //~ async_input_reuse
        sys::cuMemcpyHtoDAsync_v2(self.device, self.host.cast(), 256, self.stream.cu_stream());
    }
}

pub struct GuardedStaging {
    stream: Arc<CudaStream>,
    host: *mut f32,
    uploaded: CudaEvent,
}

impl GuardedStaging {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let mut host = std::ptr::null_mut();
        unsafe { sys::cuMemHostAlloc(&mut host, 256, 0) };
        Ok(Self { stream: gpu.ctx.new_stream()?, host: host.cast(), uploaded: gpu.ctx.new_event(None)? })
    }

    pub unsafe fn upload(&mut self, device: u64, values: &[f32]) -> Result {
        self.uploaded.synchronize()?; //~ needed
        std::ptr::copy_nonoverlapping(values.as_ptr(), self.host, 64);
        sys::cuMemcpyHtoDAsync_v2(device, self.host.cast(), 256, self.stream.cu_stream());
        Ok(self.uploaded.record(&self.stream)?)
    }
}

pub struct Registered(Vec<u8>);

impl Registered {
    pub fn new() -> Self {
        let mut bytes = vec![0; 4096];
        unsafe { sys::cuMemHostRegister_v2(bytes.as_mut_ptr().cast(), 4096, 0) };
        Self(bytes)
    }

    pub unsafe fn first(&mut self, stream: &CudaStream, device: u64) -> u8 {
        sys::cuMemcpyDtoHAsync_v2(self.0.as_mut_ptr().cast(), device, 4096, stream.cu_stream());
        self.0[0] //~ unsynced_host_access
    }
}

pub unsafe fn addresses_as_plain_numbers(copy: &CudaStream, compute: &CudaStream, [a, b, c]: [u64; 3]) -> Result {
    result::memcpy_dtod_async(b, a, 256, copy.cu_stream())?;
    compute.join(copy)?; //~ needed
    Ok(result::memcpy_dtod_async(c, b, 256, compute.cu_stream())?)
}

pub unsafe fn a_pinned_slice_for_unseen_code(stream: &CudaStream, host: &mut PinnedHostSlice<u8>, device: u64) -> Result {
    result::memcpy_dtoh_async(host.as_mut_slice()?, device, stream.cu_stream())?;
    Ok(std::fs::write("dump", host.as_slice()?)?) //~ unsynced_host_access
}

pub struct Layer {
    pub compute: Arc<CudaStream>,
    pub blas: CudaBlas,
}

impl Layer {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { compute: gpu.ctx.new_stream()?, blas: CudaBlas::new(gpu.ctx.new_stream()?)? })
    }

    pub unsafe fn double(&self, values: u64) {
        sys::cuMemsetD8Async(values, 1, 256, self.compute.cu_stream());
        cudarc::cublas::sys::cublasSscal_v2(*self.blas.handle(), 64, &2.0, values as *mut f32, 1); //~ cross_stream_race
    }
}

pub struct Driver {
    cu_stream_create: unsafe extern "C" fn(*mut *mut c_void, u32) -> i32,
    memset_d8_async: unsafe extern "C" fn(u64, u8, usize, *mut c_void) -> i32,
    memcpy_htod: unsafe extern "C" fn(u64, *const u8, usize) -> i32,
}

pub unsafe fn a_driver_that_is_opened_late(driver: &Driver, device: u64, bytes: &[u8]) {
    let mut stream = std::ptr::null_mut();
    (driver.cu_stream_create)(&mut stream, 1);
    (driver.memset_d8_async)(device, 0, 4096, stream);
    (driver.memcpy_htod)(device, bytes.as_ptr(), bytes.len()); //~ cross_stream_race
    sys::cuCtxSynchronize();
}

#[repr(C)]
struct Attention {
    query: *const f32,
    output: *mut f32,
    stream: *mut c_void,
}

unsafe extern "C" {
    fn attend(arguments: *const Attention) -> i32;
}

unsafe fn a_stream_in_a_struct(stream: &Arc<CudaStream>, query: &Field, output: &Field) {
    let (from, to) = (Raw::of(query).0 as _, Raw::of(output).0 as _);
    attend(&Attention { query: from, output: to, stream: stream.cu_stream().cast() });
    send(query);
    send(output); //~ unsynced_mpi_buffer
}

fn a_slice_that_escapes_the_borrow_checker(cells: &mut Vec<f64>) -> f64 {
    let (world, ghost) = (world(), unsafe { std::slice::from_raw_parts_mut(cells.as_mut_ptr(), 1) });
    mpi::request::scope(|scope| {
        let request = world.process_at_rank(0).immediate_receive_into(scope, ghost);
        let inner = cells[1];
        let edge = cells[0]; //~ pending_request_buffer
        request.wait();
        inner + edge
    })
}

fn a_temporary_in_a_bare_group(comm: &cudarc::nccl::Comm, stream: &Arc<CudaStream>) {
    cudarc::nccl::group_start().unwrap();
    comm.send(&field(stream).unwrap(), 1).unwrap(); //~ freed_in_flight
    cudarc::nccl::group_end().unwrap();
}

#[derive(Clone)]
pub struct Client(Arc<CudaStream>);

static CLIENTS: std::sync::Mutex<std::collections::BTreeMap<usize, Client>> =
    std::sync::Mutex::new(std::collections::BTreeMap::new());

pub fn client_of(device: usize) -> Client {
    let mut clients = CLIENTS.lock().unwrap();
    if let Some(client) = clients.get(&device) {
        return client.clone();
    }
    let client = Client(CudaContext::new(device).unwrap().new_stream().unwrap());
    clients.insert(device, client.clone());
    client
}

pub unsafe fn a_stream_that_is_made_on_first_use(own: &Client, device: usize, values: u64) {
    sys::cuMemsetD8Async(values, 0, 256, client_of(device).0.cu_stream());
    sys::cuMemsetD8Async(values, 1, 256, own.0.cu_stream());
}
