//! A kernel that is not fully checked says so.

use crate::module;

fn gaps(text: &str) -> Vec<(u32, String)> {
    let gaps = inflight_kernels::check(&[&module(text)], &[]).gaps;
    gaps.into_iter().map(|(place, reason)| (place.line, reason)).collect()
}

#[test]
fn each_kind_of_gap_is_named_at_its_place() {
    let cases = [
        ("elsewhere(s);", "`elsewhere` is not followed, and counts as a barrier"),
        ("if (p[0]) goto end; end: ;", "`goto` is not followed"),
        ("p[0] = +* @ 1;", "this code is not understood"),
        ("p[0] = s[p[threadIdx.x] + threadIdx.x];", "the index of this access to `s` is not followed"),
        ("while (atomicCAS(s, 0, 1) != 0) {}", "a lock or a spin loop"),
        ("asm volatile(\"bar.sync 1, 64;\");", "`bar.sync` counts as a barrier of the whole block"),
        ("__shared__ int more[WIDTH * HEIGHT]; more[0] = 1;", "the size of `more` is not known"),
    ];
    for (code, cause) in cases {
        let found =
            gaps(&format!("__global__ void k(int *p) {{ __shared__ int s[256]; s[threadIdx.x] = 1;\n{code} }}"));
        assert!(matches!(&found[..], [(2, reason)] if reason.contains(cause) && reason.contains("`k`")), "{found:?}");
    }
}

#[test]
fn a_kernel_that_does_not_parse_is_a_gap() {
    for text in ["__global__ void k(int @p) { __shared__ int s[4]; }", "__global__ void k() { __shared__ int s[4];"] {
        assert!(matches!(&gaps(text)[..], [(1, reason)] if reason.contains("not understood")), "{text}");
    }
}

#[test]
fn macros_from_a_missing_header_hide_no_race() {
    let text = "#include \"generated.h\"
        KERNEL void k(const int * RESTRICT in, int *out) {
            __shared__ int s[64];
            s[threadIdx.x] = in[threadIdx.x];
            out[threadIdx.x] = s[63 - threadIdx.x];
        }";
    let verdict = inflight_kernels::check(&[&module(text)], &[]);
    assert_eq!((verdict.races.len(), verdict.gaps.len()), (1, 0));
}
