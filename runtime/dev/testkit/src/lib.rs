//! Compiles CUDA C++ to PTX for the runtime's tests and benchmarks, with the real NVRTC.

#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char, c_int, c_void},
    process::Command,
    ptr,
    sync::LazyLock,
};

use libloading::{Library, Symbol};

type Program = *mut c_void;
type Strings = *const *const c_char;

const LIST_WHEELS: &str = r"
import glob, sys
for folder in sys.path:
    for file in sorted(glob.glob(folder + '/nvidia/*/lib/libnvrtc*.so*')):
        print(file)";

static NVRTC: LazyLock<Library> = LazyLock::new(|| {
    let wheels = Command::new("python3").args(["-c", LIST_WHEELS]).output().map(|output| output.stdout);
    let wheels = String::from_utf8_lossy(&wheels.unwrap_or_default()).into_owned();
    // SAFETY: NVRTC's initializers have no preconditions.
    let open = |path: &str| unsafe { Library::new(path) }.ok();
    // NVRTC asks for its builtins by name alone, which finds a wheel's copy only if that is loaded already.
    wheels.lines().filter(|path| path.contains("/libnvrtc-builtins.so")).filter_map(open).for_each(std::mem::forget);
    let in_wheels = wheels.lines().filter(|path| path.contains("/libnvrtc.so"));
    let library = in_wheels.chain(["libnvrtc.so", "/usr/local/cuda/lib64/libnvrtc.so"]).find_map(open);
    library.expect("NVRTC was not found; `scripts/setup` installs it")
});

/// The PTX of `source`.
///
/// # Panics
///
/// If NVRTC is missing or the source does not compile.
pub fn compile(source: &str, options: &[&str]) -> String {
    try_compile(source, options).unwrap_or_else(|log| panic!("NVRTC refused the source:\n{log}"))
}

/// The PTX of `source`, or the compiler's log. The source's file name is `kernel.cu`.
pub fn try_compile(source: &str, options: &[&str]) -> Result<String, String> {
    build(source, options, "nvrtcGetPTX").map(|ptx| text_of(&ptx))
}

/// The machine code of `source` for an architecture such as 90.
///
/// # Panics
///
/// As [`compile`].
pub fn cubin(source: &str, architecture: u32) -> Vec<u8> {
    let built = build(source, &[&format!("-arch=sm_{architecture}")], "nvrtcGetCUBIN");
    built.unwrap_or_else(|log| panic!("NVRTC refused the source:\n{log}"))
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}

fn build(source: &str, options: &[&str], getter: &str) -> Result<Vec<u8>, String> {
    let text = |text: &str| CString::new(text).map_err(|error| error.to_string());
    let (source, options) = (text(source)?, options.iter().copied().map(text).collect::<Result<Vec<_>, _>>()?);
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let mut program = ptr::null_mut();
    // SAFETY: these are NVRTC's signatures, and the strings outlive the program.
    unsafe {
        type Create =
            unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int;
        let (name, none) = (c"kernel.cu".as_ptr(), ptr::null());
        assert_eq!(function::<Create>("nvrtcCreateProgram")(&raw mut program, source.as_ptr(), name, 0, none, none), 0);
        let compile = function::<unsafe extern "C" fn(Program, c_int, Strings) -> c_int>("nvrtcCompileProgram");
        let result = match compile(program, options.len() as c_int, options.as_ptr()) {
            0 => Ok(output(program, getter)),
            _ => Err(text_of(&output(program, "nvrtcGetProgramLog"))),
        };
        function::<unsafe extern "C" fn(*mut Program) -> c_int>("nvrtcDestroyProgram")(&raw mut program);
        result
    }
}

/// # Safety
///
/// `F` is the type of the function.
unsafe fn function<F>(name: &str) -> Symbol<'static, F> {
    // SAFETY: the caller vouches for the type.
    unsafe { NVRTC.get(name) }.unwrap_or_else(|error| panic!("NVRTC has no {name}: {error}"))
}

/// # Safety
///
/// `program` is live, and `getter` is one of NVRTC's functions that have a twin for the size.
unsafe fn output(program: Program, getter: &str) -> Vec<u8> {
    let mut size = 0;
    // SAFETY: the buffer has the size that NVRTC asks for.
    unsafe {
        function::<unsafe extern "C" fn(Program, *mut usize) -> c_int>(&format!("{getter}Size"))(
            program,
            &raw mut size,
        );
        let mut bytes = vec![0; size.max(1)];
        function::<unsafe extern "C" fn(Program, *mut u8) -> c_int>(getter)(program, bytes.as_mut_ptr());
        bytes
    }
}

/// The tool, for a test outside its package. `cargo test --workspace` builds it beside the tests.
///
/// # Panics
///
/// If it has not been built.
pub fn tool() -> std::process::Command {
    let test = std::env::current_exe().expect("a test knows its own path");
    let path = test.ancestors().nth(2).expect("a test is in `deps`").join("cargo-inflight");
    assert!(path.is_file(), "{} is missing: run `cargo build` first, or test the whole workspace", path.display());
    std::process::Command::new(path)
}

/// The folder of a CUDA toolkit: that of the nvcc on `PATH`, or the one that `scripts/setup --tests` installs.
///
/// # Panics
///
/// If there is none.
pub fn toolkit() -> std::path::PathBuf {
    let installed = std::env::home_dir().unwrap_or_default().join(".local/share/inflight/toolkit/nvidia/cu13/bin");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let nvcc = std::env::split_paths(&path).chain([installed]).find_map(|dir| dir.join("nvcc").canonicalize().ok());
    let root = nvcc.and_then(|nvcc| Some(nvcc.ancestors().nth(2)?.to_owned()));
    root.expect("nvcc was not found; `scripts/setup --tests` installs it")
}
