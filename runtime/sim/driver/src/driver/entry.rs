//! `cuGetProcAddress`, and the names of errors.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};

use crate::{
    error::{self, Error, Result},
    ffi::{Out, Text, api},
};

const PER_THREAD_STREAM: u64 = 2;

/// The CUDA release from which a base name stands for this revision. A revision that is not listed is older than
/// `cuGetProcAddress`, or takes the same arguments as its predecessor.
const REVISIONS: &[(&str, i32)] = &[
    ("cuCtxCreate_v3", 11_040),
    ("cuCtxCreate_v4", 12_050),
    ("cuCtxGetDevice_v2", 13_000),
    ("cuCtxSynchronize_v2", 13_000),
    ("cuGetProcAddress_v2", 12_000),
    ("cuGraphAddDependencies_v2", 12_030),
    ("cuGraphAddKernelNode_v2", 12_000),
    ("cuGraphExecKernelNodeSetParams_v2", 12_000),
    ("cuGraphExecUpdate_v2", 12_000),
    ("cuGraphGetEdges_v2", 12_030),
    ("cuGraphKernelNodeGetParams_v2", 12_000),
    ("cuGraphKernelNodeSetParams_v2", 12_000),
    ("cuGraphNodeGetDependencies_v2", 12_030),
    ("cuGraphNodeGetDependentNodes_v2", 12_030),
    ("cuGraphRemoveDependencies_v2", 12_030),
    ("cuMemAdvise_v2", 12_020),
    ("cuMemPrefetchAsync_v2", 12_020),
    ("cuMemcpyBatchAsync_v2", 13_000),
    ("cuStreamGetCaptureInfo_v2", 11_030),
    ("cuStreamGetCaptureInfo_v3", 12_030),
    ("cuStreamGetCtx_v2", 12_050),
    ("cuStreamUpdateCaptureDependencies_v2", 12_030),
];

/// The file of the loaded object that holds `address`.
fn file_at(address: *const c_void) -> Option<CString> {
    // SAFETY: the struct is plain data, in which `dladdr` puts a terminated name when it succeeds.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &raw mut info) != 0).then(|| CStr::from_ptr(info.dli_fname).to_owned())
    }
}

/// What this library exports under a name. The shim tells the revisions of a function apart by that address.
fn exact(name: &str) -> Option<*const c_void> {
    let (own, name) = (file_at(exact as *const c_void)?, CString::new(name).ok()?);
    // SAFETY: both names are terminated, and `RTLD_NOLOAD` runs no code.
    let found = unsafe {
        let library = libc::dlopen(own.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        (!library.is_null()).then(|| libc::dlsym(library, name.as_ptr()))?
    };
    (!found.is_null()).then_some(found.cast_const())
}

fn lookup(base: &str, version: i32, per_thread: bool) -> Option<*const c_void> {
    let exists =
        |name: &String| exact(name).is_some() && !REVISIONS.iter().any(|&(new, since)| new == name && version < since);
    let name = ["_v4", "_v3", "_v2", ""].map(|revision| format!("{base}{revision}")).into_iter().find(exists)?;
    let variants = ["_ptsz", "_ptds"].into_iter().filter(|_| per_thread);
    variants.chain([""]).find_map(|variant| exact(&format!("{name}{variant}")))
}

/// Whether one of the nearest callers is in a library with this in its name.
fn is_called_from(library: &str) -> bool {
    let mut frames = [std::ptr::null_mut(); 32];
    // SAFETY: `backtrace` fills no more than it is told.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let mut files = frames[..count as usize].iter().filter_map(|&frame| file_at(frame));
    files.any(|file| file.to_string_lossy().contains(library))
}

api!(
    fn cuGetProcAddress(name: Text, function: Out<*const c_void>, version: i32, flags: u64) -> Result {
        cuGetProcAddress_v2(name, function, version, flags, Out::NULL)
    }

    fn cuGetProcAddress_v2(
        name: Text,
        function: Out<*const c_void>,
        version: i32,
        flags: u64,
        status: Out<u32>,
    ) -> Result {
        let found = lookup(&name.get()?, version, flags & PER_THREAD_STREAM != 0);
        status.offer(found.is_none().into());
        function.set(found.unwrap_or(std::ptr::null()))
    }

    fn cuGetErrorName(code: u32, name: Out<*const c_char>) -> Result {
        name.set(std::ptr::null())?;
        name.set(error::describe(code).ok_or(Error::InvalidValue)?.0.as_ptr())
    }

    fn cuGetErrorString(code: u32, text: Out<*const c_char>) -> Result {
        text.set(std::ptr::null())?;
        text.set(error::describe(code).ok_or(Error::InvalidValue)?.1.as_ptr())
    }

    fn cuGetExportTable() -> Result {
        // NVRTC asks for the driver's cache of compiled code, and does without.
        if is_called_from("libnvrtc") {
            return Err(Error::NotSupported);
        }
        // The caller is a copy of NVIDIA's runtime that could not be replaced.
        let reason = "a static CUDA runtime in a stripped file, or in a library that is opened late or linked with `-rdc`, \
                      cannot run on the simulator: link with nvcc's `-cudart shared`. NVIDIA's libraries that hold one, \
                      such as cuDNN and cuTENSOR, need a GPU";
        Err(Error::not_run("the CUDA runtime", reason))
    }
);
