//! Programs that nvcc builds, and that reach the simulator through the CUDA runtime API.

use std::{env, ffi::OsString, process::Command};

use crate::harness::{Call, Folder, each, text};

const TOUR: &str = include_str!("../nvcc/tour.cu");

const REVERSE: &str = r#"
__global__ void reverse(int *cells) {
    __shared__ int tile[64];
    tile[threadIdx.x] = threadIdx.x;
    cells[threadIdx.x] = tile[63 - threadIdx.x];
}

extern "C" int start() {
    int *cells;
    cudaMalloc(&cells, 256);
    reverse<<<1, 64>>>(cells);
    return cudaDeviceSynchronize();
}
"#;

fn path_with_nvcc() -> OsString {
    let others = env::var_os("PATH").unwrap();
    env::join_paths([inflight_testkit::toolkit().join("bin")].into_iter().chain(env::split_paths(&others))).unwrap()
}

fn shell(folder: &Folder, script: &str) {
    let mut command = Command::new("sh");
    command
        .args(["-ec", script])
        .current_dir(&folder.path)
        .env("PATH", path_with_nvcc())
        .env_remove("CARGO_TARGET_DIR");
    Call::of(command.env("CUDA_HOME", inflight_testkit::toolkit())).ends(0, "");
}

/// The rule of each finding, with the lines of its places in `.cu` files.
fn findings(folder: &Folder) -> Vec<(String, Vec<u64>)> {
    each(&serde_json::from_str(&folder.read("report.json")).unwrap(), |finding| {
        let places =
            finding["locations"].as_array().unwrap().iter().filter(|place| text(&place["file"]).ends_with(".cu"));
        (text(&finding["rule"]).to_owned(), places.map(|place| place["line"].as_u64().unwrap()).collect())
    })
}

#[test]
fn the_runtime_api_runs_and_is_checked_however_it_is_linked() {
    let folder = Folder::with(&[("tour.cu", TOUR)]);
    shell(
        &folder,
        "nvcc -g -c -arch=compute_75 -Xfatbin -compress-all -Xcompiler -fPIC tour.cu
         nvcc tour.o --no-device-link -o static
         nvcc tour.o --no-device-link -cudart shared -o shared
         nvcc tour.o --no-device-link -cudart shared -Xlinker -rpath=$CUDA_HOME/lib64,--disable-new-dtags -o with-rpath
         nvcc tour.o --no-device-link -shared -o libtour.so
         cc -L. -ltour -Wl,-rpath,'$ORIGIN' -o in-library
         strip static -o stripped",
    );
    for program in ["static", "shared", "with-rpath", "in-library"] {
        folder.call(&format!("exec --provoke -- ./{program}")).ends(0, "").prints("RIGHT");
    }
    folder.call("exec --report report.json -- ./static racy").ends(66, "");
    let marked = (1..).zip(TOUR.lines()).find(|(_, line)| line.ends_with("// RACE")).unwrap().0;
    let [(rule, lines)] = &findings(&folder)[..] else { panic!("{:?}", findings(&folder)) };
    assert!(rule == "cross_stream_race" && lines.contains(&marked), "{rule} at {lines:?}");
    assert!(folder.call("exec -- ./stripped").stderr.contains("`-cudart shared`"));
}

#[test]
fn a_build_script_that_asks_for_machine_code_alone_gets_ptx_and_lines() {
    let script = r#"
        fn main() {
            let (out, cuda) = (std::env::var("OUT_DIR").unwrap(), env!("CUDA_HOME"));
            let steps = "nvcc $0 -dc reverse.cu -o \"$OUT_DIR/a.o\"; cd \"$OUT_DIR\"; nvcc $0 -dlink a.o -o b.o; ar crs libk.a a.o b.o";
            let flags = "-gencode arch=compute_80,code=sm_80 -Xcompiler -fPIC";
            assert!(std::process::Command::new("sh").args(["-ec", steps, flags]).status().unwrap().success());
            println!("cargo:rerun-if-changed=reverse.cu\ncargo:rustc-link-search={out}\ncargo:rustc-link-search={cuda}/lib64");
            println!("cargo:rustc-link-lib=static=k\ncargo:rustc-link-lib=static=cudart_static\ncargo:rustc-link-lib=stdc++");
        }"#;
    let folder = Folder::with(&[
        ("Cargo.toml", "[package]\nname = \"solver\"\nedition = \"2021\"\n[workspace]"),
        ("build.rs", script),
        ("reverse.cu", REVERSE),
        ("src/main.rs", "extern \"C\" { fn start() -> i32; }\nfn main() { unsafe { start() }; }"),
    ]);
    shell(&folder, "cargo build -q");
    folder.call("exec -- target/debug/solver").ends(2, "give nvcc `-lineinfo`");

    let mut run = folder.command("run --report report.json");
    Call::of(run.env("PATH", path_with_nvcc()).env("CUDA_HOME", inflight_testkit::toolkit())).ends(66, "");
    let [(rule, lines)] = &findings(&folder)[..] else { panic!("{:?}", findings(&folder)) };
    assert!(rule == "shared_memory_race" && lines.contains(&4) && lines.contains(&5), "{rule} at {lines:?}");
    // The user's own build is still there.
    shell(&folder, "cargo build 2>log; ! grep Compiling log");
}

#[test]
fn a_fault_inside_a_kernel_is_one_finding_that_names_its_memory() {
    let folder = Folder::with(&[("faults.cu", include_str!("../nvcc/faults.cu"))]);
    shell(&folder, "nvcc -g -lineinfo -arch=compute_75 faults.cu -o faults");
    for (argument, code, rule, line, texts) in [
        ("unwritten", 0, "uninitialized_read", 4, &["kernel `add` computes with bytes of"][..]),
        ("overrun", 66, "out_of_bounds", 4, &["has 244 bytes", "has 248 bytes"]),
        ("shared", 66, "out_of_bounds", 8, &["outside `tile`", "the array has 240 bytes"]),
        ("race", 66, "global_memory_race", 13, &["blocks of kernel `count`", "thread 0 of block 1"]),
    ] {
        let call = folder.call(&format!("exec --report report.json -- ./faults {argument}"));
        texts.iter().for_each(|text| _ = call.ends(code, text));
        let found = findings(&folder);
        assert!(matches!(&found[..], [(name, lines)] if name == rule && lines[0] == line), "{found:?}");
    }
}

#[test]
fn a_race_names_the_streams_and_the_lines_of_the_launches() {
    let folder = Folder::with(&[("streams.cu", include_str!("../nvcc/streams.cu"))]);
    shell(&folder, "nvcc -g -lineinfo -arch=compute_75 streams.cu -o streams");
    let call = folder.call("exec --report report.json -- ./streams");
    call.ends(66, "`twice` on `comm`").ends(66, "`fill` on `compute`").ends(66, "fill<<<1, 32, 0, compute>>>");
    assert_eq!(findings(&folder), [("cross_stream_race".into(), vec![10, 9, 6])]);
}
