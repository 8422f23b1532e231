//! An ordinary build with nvcc, which knows nothing of inflight.

fn main() {
    println!("cargo::rerun-if-changed=src/step.cu");
    if std::env::var_os("CARGO_FEATURE_CUDA").is_some() {
        cc::Build::new().cuda(true).debug(false).flag("-arch=sm_80").file("src/step.cu").compile("step");
        // `cc` does not know where NVIDIA's wheels keep the static runtime.
        let path = std::env::var_os("PATH").unwrap_or_default();
        for folder in std::env::split_paths(&path).filter(|folder| folder.join("nvcc").is_file()) {
            println!("cargo::rustc-link-search={}", folder.join("../lib64").display());
        }
    }
}
