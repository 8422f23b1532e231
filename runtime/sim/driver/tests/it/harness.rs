//! Runs a test's body in a process of its own, which finds the simulator under the names of CUDA's libraries.

use std::{
    env,
    ffi::c_void,
    fs::{self, File},
    os::unix::fs::symlink,
    process::Command,
    sync::{Arc, LazyLock},
    thread,
    time::{Duration, Instant},
};

use cudarc::driver::{
    CudaContext, CudaModule, CudaStream, LaunchConfig, PushKernelArg, result,
    sys::{self, CUresult},
};
use inflight_protocol::options::{self, Options};

/// Set in the child, to the PTX of `kernels.cu`.
const CHILD: &str = "INFLIGHT_TEST_PTX";
const RANK: &str = "INFLIGHT_TEST_RANK";
const FOLDER: &str = "INFLIGHT_TEST_FOLDER";
/// Leaves the machine's own driver in place, to check that the tests expect what a GPU does.
const ON_GPU: &str = "INFLIGHT_TEST_GPU";
const TIME_LIMIT: Duration = Duration::from_secs(90);

pub static PTX: LazyLock<String> = LazyLock::new(|| {
    env::var(CHILD).unwrap_or_else(|_| inflight_testkit::compile(include_str!("kernels.cu"), &["-lineinfo"]))
});

/// A correct program: it must pass with and without `--provoke`. Gives what the runs printed.
pub fn correct(body: impl FnOnce()) -> Vec<String> {
    correct_on(1, |_| body())
}

pub fn correct_on(ranks: usize, body: impl FnOnce(usize)) -> Vec<String> {
    let modes: &[bool] = if env::var_os(ON_GPU).is_some() { &[false] } else { &[false, true] };
    run(modes, ranks, body)
}

/// A racy program. The body says whether its result is right, which it must be exactly without `--provoke`.
pub fn racy(body: impl FnOnce() -> bool) {
    run(&[false, true], 1, |_| assert_eq!(body(), !is_provoked()));
}

pub fn provoked(body: impl FnOnce()) {
    run(&[true], 1, |_| body());
}

pub fn is_provoked() -> bool {
    Options::from_env().unwrap().unwrap().provoke
}

/// A folder that the ranks of one run share.
pub fn folder() -> std::path::PathBuf {
    env::var_os(FOLDER).unwrap().into()
}

fn run(modes: &[bool], ranks: usize, body: impl FnOnce(usize)) -> Vec<String> {
    if let Ok(rank) = env::var(RANK) {
        body(rank.parse().unwrap());
        return Vec::new();
    }
    modes.iter().flat_map(|&provoke| run_ranks(provoke, ranks)).collect()
}

fn run_ranks(provoke: bool, ranks: usize) -> Vec<String> {
    let (folder, tests) = (tempfile::tempdir().unwrap(), env::current_exe().unwrap());
    let mut command = Command::new(&tests);
    command
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(CHILD, &*PTX)
        .env(FOLDER, folder.path());
    command.env(options::VARIABLE, serde_json::to_string(&Options { provoke, ..Options::default() }).unwrap());
    if env::var_os(ON_GPU).is_none() {
        for name in ["cuda", "cublas", "cublasLt", "cufft", "curand", "cusolver", "cusparse", "nccl"] {
            symlink(tests.with_file_name("libinflight_sim.so"), folder.path().join(format!("lib{name}.so"))).unwrap();
        }
        command.env("LD_LIBRARY_PATH", folder.path());
    }
    let log = |rank| folder.path().join(format!("{rank}.out"));
    let start = |rank: usize| {
        let output = File::create(log(rank)).unwrap();
        command.env(RANK, rank.to_string()).stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap()
    };
    let (children, deadline) = ((0..ranks).map(start).collect::<Vec<_>>(), Instant::now() + TIME_LIMIT);
    let statuses = children.into_iter().map(|mut child| {
        while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(2));
        }
        child.kill().and_then(|()| child.wait()).unwrap()
    });
    let statuses: Vec<_> = statuses.collect();
    let outputs: Vec<String> = (0..ranks).map(|rank| fs::read_to_string(log(rank)).unwrap()).collect();
    let passed = statuses.iter().all(|status| status.success()) && outputs.iter().all(|text| text.contains("1 passed"));
    assert!(passed, "with provoke = {provoke}: {statuses:?}\n{}", outputs.join("\n"));
    outputs
}

/// A context without cudarc's own events, so that only the test orders its streams.
pub struct Gpu {
    pub context: Arc<CudaContext>,
    pub module: Arc<CudaModule>,
}

/// The length of a test's arrays.
pub const N: usize = 64;
pub const BYTES: usize = N * size_of::<i32>();

impl Gpu {
    pub fn new() -> Self {
        let context = CudaContext::new(0).unwrap();
        unsafe { context.disable_event_tracking() };
        Self { module: context.load_module(PTX.as_str().into()).unwrap(), context }
    }

    /// A non-blocking stream.
    pub fn stream(&self) -> Arc<CudaStream> {
        self.context.new_stream().unwrap()
    }

    /// An array of equal values, which all streams may use.
    pub fn array(&self, value: i32) -> u64 {
        let array = unsafe { result::malloc_sync(BYTES) }.unwrap();
        ok(unsafe { sys::cuMemsetD32_v2(array, value as u32, N) });
        self.context.synchronize().unwrap();
        array
    }

    pub fn pinned(&self, value: i32) -> &'static mut [i32] {
        let array = unsafe { std::slice::from_raw_parts_mut(result::malloc_host(BYTES, 0).unwrap().cast(), N) };
        array.fill(value);
        array
    }

    pub fn add(&self, stream: &CudaStream, array: u64, amount: i32) {
        let function = self.module.load_function("add").unwrap();
        unsafe { stream.launch_builder(&function).arg(&array).arg(&amount).arg(&(N as i32)).launch(threads(N)) }
            .unwrap();
    }

    pub fn copy(&self, stream: &CudaStream, to: u64, from: u64) {
        let function = self.module.load_function("copy").unwrap();
        unsafe { stream.launch_builder(&function).arg(&to).arg(&from).arg(&(N as i32)).launch(threads(N)) }.unwrap();
    }

    /// The one value in an array, after the stream's work.
    #[track_caller]
    pub fn value(&self, stream: &CudaStream, array: u64) -> i32 {
        let mut values = [0; N];
        unsafe { result::memcpy_dtoh_async(&mut values, array, stream.cu_stream()) }.unwrap();
        stream.synchronize().unwrap();
        assert_eq!(values, [values[0]; N]);
        values[0]
    }
}

pub fn threads(count: usize) -> LaunchConfig {
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (count as u32, 1, 1), shared_mem_bytes: 0 }
}

#[track_caller]
pub fn ok(status: CUresult) {
    assert_eq!(status, CUresult::CUDA_SUCCESS);
}

/// The result of a call that returns it through a pointer.
#[track_caller]
pub fn get<T>(call: impl FnOnce(*mut T) -> CUresult) -> T {
    let mut value = std::mem::MaybeUninit::zeroed();
    ok(call(value.as_mut_ptr()));
    unsafe { value.assume_init() }
}

pub fn untyped<T>(value: &mut T) -> *mut c_void {
    std::ptr::from_mut(value).cast()
}

/// Checks the codes of many calls, and reports all that differ.
macro_rules! assert_codes {
    ($($call:expr => $code:literal,)+) => {
        #[allow(unused_unsafe)]
        let results = [$((stringify!($call), unsafe { $call } as u32, $code)),+];
        let wrong: Vec<_> = results.iter().filter(|(_, given, expected)| given != expected).collect();
        assert!(wrong.is_empty(), "call, its code, expected code: {wrong:#?}");
    };
}

pub(crate) use assert_codes;
