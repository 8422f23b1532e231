//! Races in global memory.

use inflight_kernels::Launch;

use crate::{module, races_of};

/// The labels of each finding in a kernel that is launched with so many blocks of 64 threads.
fn labels(body: &str, blocks: Option<u32>) -> Vec<String> {
    let text =
        format!("__global__ void k(int *a, int *b, int n) {{ int i = blockIdx.x * blockDim.x + threadIdx.x; {body} }}");
    let launch = Launch { block: Some([64, 1, 1]), grid: blocks.map(|x| [x, 1, 1]), arguments: Vec::new() };
    let races = races_of(&module(&text), &|_| vec![launch.clone()]);
    races.into_iter().flat_map(|race| race.finding.locations).map(|place| place.label).collect()
}

#[test]
fn blocks_race_only_if_there_are_several() {
    let body = "if (threadIdx.x == 0) *a += 1;";
    let race = ["thread 0 of another block reads `a` here", "thread 0 of one block writes the same element"];
    assert_eq!(labels(body, Some(4)), race);
    assert_eq!(labels(body, None), race);
    assert!(labels(body, Some(1)).is_empty());
}

#[test]
fn each_fault_is_one_finding() {
    for body in [
        "for (int h = blockDim.x / 2; h > 0; h /= 2) if (i < h) a[i] += a[i + h];",
        "if (i > 0 && i < n - 1) a[i] = a[i - 1] + a[i + 1];",
        "int x = a[i + 1]; __syncthreads(); a[i] = x;",
        "if (i == 0) *a = 0; atomicAdd(a, b[i]);",
        "a[i / 2] = b[i];",
    ] {
        assert_eq!(labels(body, Some(4)).len(), 2, "{body}");
    }
}

#[test]
fn correct_kernels_are_silent() {
    for body in [
        "if (i < n) a[i] += b[i + 1];",
        "for (int j = i; j < n; j += gridDim.x * blockDim.x) a[j] *= 2;",
        "atomicAdd(a, b[i]);",
        "if (b[i] > *a) atomicMax(a, b[i]);",
        "*a = 1;",
        "if (b[i] == 7) *a = i;",
        "a[b[i]] += 1;",
        "a[i] += a[i + n];",
        "int *row = a + blockIdx.x * 64; int x = row[63 - threadIdx.x]; __syncthreads(); row[threadIdx.x] = x;",
        "a[i] = i; __threadfence(); if (atomicAdd(b, 1) == n - 1) b[1] = a[0];",
        "a[i] = i; cooperative_groups::this_grid().sync(); b[i] = a[0];",
    ] {
        assert_eq!(labels(body, Some(4)), [""; 0], "{body}");
    }
}

#[test]
fn only_headers_of_the_toolkit_may_be_missing() {
    let races = |header: &str| {
        let text = format!("#include \"{header}\"\n__global__ void k(int *a) {{ if (threadIdx.x == 0) *a += 1; }}");
        let launch = Launch { block: Some([64, 1, 1]), grid: Some([4, 1, 1]), arguments: Vec::new() };
        races_of(&module(&text), &|_| vec![launch.clone()]).len()
    };
    assert_eq!(["cuda_fp16.h", "cub/cub.cuh", "cuda_helpers.cuh", "cube.h"].map(races), [1, 1, 0, 0]);
}

#[test]
fn known_misses_stay_silent() {
    for body in ["a[i % n] = b[i];", "__threadfence(); *a += 1;"] {
        assert_eq!(labels(body, Some(4)), [""; 0], "{body}");
    }
}
