//! Runs CUDA C++, compiled by NVRTC with and without optimization, on the machine.

mod control;
mod differential;
mod library;
mod lockstep;
mod memory;
mod races;
mod random;
#[path = "../support/mod.rs"]
mod support;
mod unwritten;

use std::sync::Arc;

use inflight_machine::{Kernel, Module, Outcome};
use support::Device;

/// The kernels of one source, compiled one way.
struct Build {
    ptx: String,
    option: &'static str,
}

/// Compiles a file of `tests/kernels` once for all tests, optimized and for debugging.
macro_rules! builds {
    ($file:literal) => {
        static BUILDS: std::sync::LazyLock<[crate::Build; 2]> =
            std::sync::LazyLock::new(|| crate::compile(include_str!(concat!("../kernels/", $file))));
    };
}
use builds;

fn compile(source: &str) -> [Build; 2] {
    ["-lineinfo", "-G"]
        .map(|option| Build { ptx: inflight_testkit::compile(source, &[option, "-arch=compute_90"]), option })
}

/// A kernel that is ready to run.
struct Loaded {
    device: Device,
    module: Module,
    kernel: Arc<Kernel>,
}

/// Calls `test` with the kernel called `name` from each build.
fn with_kernel(builds: &[Build], name: &str, test: impl Fn(Loaded)) {
    for build in builds {
        println!("{name}, built with {}", build.option);
        let device = Device::default();
        let module = device.load(&build.ptx);
        test(Loaded { kernel: module.kernel(name).expect("the kernel is in the source"), module, device });
    }
}

impl Loaded {
    /// Runs the kernel on an array of `len` zeros, and returns what that holds afterwards.
    fn run(&self, blocks: u32, threads: u32, len: usize) -> (Vec<i32>, Outcome) {
        let out = self.device.upload(&vec![0i32; len]);
        let outcome = self.device.run(&self.kernel, blocks, threads, &[out]);
        (self.device.download(out), outcome)
    }
}

#[track_caller]
fn assert_clean(outcome: &Outcome) {
    assert!(outcome.failure.is_none() && outcome.faults.is_empty(), "{:?} {:#?}", outcome.failure, outcome.faults);
}

/// Checks that a kernel with one `int *` argument leaves `expected` there, and that nothing is found wrong with it.
fn assert_computes(builds: &[Build], name: &str, [blocks, threads]: [u32; 2], expected: impl IntoIterator<Item = i32>) {
    let expected: Vec<_> = expected.into_iter().collect();
    with_kernel(builds, name, |loaded| {
        let (found, outcome) = loaded.run(blocks, threads, expected.len());
        assert_clean(&outcome);
        assert_eq!(found, expected);
    });
}
