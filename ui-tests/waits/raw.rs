//! A port from C: driver handles, raw requests, macros that check codes, owners with `Drop`.

use std::{ffi::c_void, mem::MaybeUninit, ptr};

use cudarc::driver::sys::{self as cu, CUdeviceptr, CUfunction, CUstream};
use mpi::ffi::{self, MPI_Request};

macro_rules! check {
    ($call:expr) => {
        assert_eq!(unsafe { $call }, cu::CUresult::CUDA_SUCCESS)
    };
}

struct Device(CUdeviceptr);

impl Device {
    fn new(bytes: usize) -> Self {
        let mut address = 0;
        check!(cu::cuMemAlloc_v2(&mut address, bytes));
        Self(address)
    }

    fn as_void(&self) -> *mut c_void {
        self.0 as _
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        check!(cu::cuMemFree_v2(self.0));
    }
}

struct Mapped {
    host: *mut f32,
    device: CUdeviceptr,
}

impl Mapped {
    fn new(len: usize) -> Self {
        let (mut host, mut device) = (ptr::null_mut(), 0);
        check!(cu::cuMemHostAlloc(&mut host, 4 * len, cu::CU_MEMHOSTALLOC_DEVICEMAP));
        check!(cu::cuMemHostGetDevicePointer_v2(&mut device, host, 0));
        Self { host: host.cast(), device }
    }

    fn get(&self, index: usize) -> f32 {
        unsafe { ptr::read_volatile(self.host.add(index)) }
    }
}

fn stream() -> CUstream {
    let mut stream = MaybeUninit::uninit();
    check!(cu::cuStreamCreate(stream.as_mut_ptr(), cu::CUstream_flags::CU_STREAM_NON_BLOCKING as u32));
    unsafe { stream.assume_init() }
}

pub fn exchange(peer: i32, steps: usize) {
    let (stream, field, outgoing, incoming) = (stream(), Device::new(4096), Device::new(256), Device::new(256));
    for _ in 0..steps {
        check!(cu::cuMemcpyDtoDAsync_v2(outgoing.0, field.0 + 256, 256, stream));
        check!(cu::cuStreamSynchronize(stream)); //~ needed
        let mut requests: [MPI_Request; 2] = unsafe { [ffi::RSMPI_REQUEST_NULL; 2] };
        unsafe {
            ffi::MPI_Irecv(incoming.as_void(), 64, ffi::RSMPI_FLOAT, peer, 0, ffi::RSMPI_COMM_WORLD, &mut requests[0]);
            ffi::MPI_Isend(outgoing.as_void(), 64, ffi::RSMPI_FLOAT, peer, 0, ffi::RSMPI_COMM_WORLD, &mut requests[1]);
            ffi::MPI_Waitall(2, requests.as_mut_ptr(), ffi::RSMPI_STATUSES_IGNORE); //~ needed
        }
        check!(cu::cuMemcpyDtoDAsync_v2(field.0, incoming.0, 256, stream));
    }
    check!(cu::cuCtxSynchronize());
}

pub fn staged() {
    let (down, up, from, to) = (stream(), stream(), Device::new(256), Device::new(256));
    let mut host = ptr::null_mut();
    check!(cu::cuMemAllocHost_v2(&mut host, 256));
    for _ in 0..8 {
        check!(cu::cuMemcpyDtoHAsync_v2(host, from.0, 256, down));
        check!(cu::cuStreamSynchronize(down)); //~ needed
        check!(cu::cuMemcpyHtoDAsync_v2(to.0, host, 256, up));
        check!(cu::cuStreamSynchronize(up)); //~ needed
    }
    check!(cu::cuMemFreeHost(host));
}

pub fn mapped_result() -> f32 {
    let (stream, result) = (stream(), Mapped::new(1));
    check!(cu::cuMemsetD32Async(result.device, 0, 1, stream));
    check!(cu::cuStreamSynchronize(stream)); //~ needed
    result.get(0)
}

pub fn launch_and_free(kernel: CUfunction) {
    let (stream, mut address) = (stream(), 0);
    check!(cu::cuMemAllocAsync(&mut address, 256, stream));
    let mut arguments = [&raw mut address as *mut c_void];
    check!(cu::cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream, arguments.as_mut_ptr(), ptr::null_mut()));
    check!(cu::cuStreamSynchronize(stream)); //~ needed
    check!(cu::cuMemFree_v2(address));
}

pub fn signal_a_running_kernel(kernel: CUfunction) -> f32 {
    let (stream, mut mailbox) = (stream(), Mapped::new(2));
    let mut arguments = [&raw mut mailbox.device as *mut c_void];
    check!(cu::cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream, arguments.as_mut_ptr(), ptr::null_mut()));
    unsafe { ptr::write_volatile(mailbox.host, 1.0) };
    mailbox.get(1)
}
