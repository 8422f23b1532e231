//! An ordinary build with nvcc, which knows nothing of inflight.

fn main() {
    println!("cargo::rerun-if-changed=src/step.cu");
    if std::env::var_os("CARGO_FEATURE_CUDA").is_some() {
        cc::Build::new().cuda(true).debug(false).flag("-arch=sm_80").file("src/step.cu").compile("step");
    }
}
