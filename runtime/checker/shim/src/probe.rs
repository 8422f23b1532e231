//! Tells a rank's start script whether its node has a GPU. The shim is the one part of the tool that runs there.

use std::{
    env,
    ffi::{c_int, c_void},
    io::{self, Write},
    mem,
};

use inflight_protocol::options::{NO_GPU, PROBE_VARIABLE};

use crate::loader::real_dlsym;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = answer_if_asked;

extern "C" fn answer_if_asked() {
    if env::var_os(PROBE_VARIABLE).is_some() {
        let found = find_gpu().inspect_err(|why| _ = writeln!(io::stdout(), "{why}"));
        // SAFETY: the process was started for this answer alone.
        unsafe { libc::_exit(if found.is_ok() { 0 } else { NO_GPU.into() }) }
    }
}

fn find_gpu() -> Result<(), String> {
    // SAFETY: the library is CUDA's driver, whose functions have these signatures.
    unsafe {
        let driver = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY);
        let function = |name: &std::ffi::CStr| {
            let found = (!driver.is_null()).then(|| real_dlsym(driver, name.as_ptr()));
            found.filter(|found| !found.is_null()).ok_or("NVIDIA's driver, `libcuda.so.1`, was not found")
        };
        let init = mem::transmute::<*mut c_void, unsafe extern "C" fn(u32) -> c_int>(function(c"cuInit")?);
        let count =
            mem::transmute::<*mut c_void, unsafe extern "C" fn(*mut c_int) -> c_int>(function(c"cuDeviceGetCount")?);
        let (code, mut devices) = (init(0), 0);
        if code != 0 || count(&raw mut devices) != 0 || devices == 0 {
            return Err(format!("NVIDIA's driver finds no device (`cuInit` gave {code})"));
        }
    }
    Ok(())
}
