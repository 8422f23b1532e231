//! What kernels do with their parameters.

use inflight_kernels::{Launch, PointerUse};

use crate::module;

/// One letter for each parameter of the kernel `k`; `B` is both, and `U` an update.
#[track_caller]
fn check(text: &str, expected: &str) {
    let letter = |access| match access {
        PointerUse::None => '-',
        PointerUse::Read => 'R',
        PointerUse::Write => 'W',
        PointerUse::ReadWrite => 'B',
        PointerUse::Update => 'U',
        PointerUse::Unknown => '?',
    };
    let parameters = module(text).parameters("k").unwrap();
    assert_eq!(parameters.iter().map(|parameter| letter(parameter.access)).collect::<String>(), expected);
}

#[test]
fn the_body_decides_and_not_const() {
    check("__global__ void k(float *a, float *b, float *c, float *d, int n) { b[n] = a[n]; c[n] += 1; }", "RWU--");
    check("__global__ void k(int *a, int *b) { a[0] = 0; a[0] += 1; atomicExch(b, 1); }", "BB");
    check("__global__ void k(const float *a) { *(float *)a = 0; }", "W");
    check("__global__ void k(int *a, int *index, int *b) { atomicAdd(&a[index[0]], __ldg(b + 1)); }", "URR");
}

#[test]
fn pointers_are_followed_through_variables() {
    check(
        "__global__ void k(float *a, float *b, int n) { float *p = a + n; auto q = (float4 *)b; q->x = *p++; }",
        "RW-",
    );
    check("__global__ void k(float *a, float *b, int n) { float *p = n ? a : b; p[0] = 1; }", "WW-");
    check("__global__ void k(float *a, float *b, int n) { float *two[2] = {a, b}; two[n][0] = 1; }", "WW-");
    check("__global__ void k(float *a, float *b) { float &x = a[0]; const float &y = b[0]; x = y; }", "WR");
    check("__global__ void k(float *a, float *b) { for (;;) { b[0] = 1; b = a; } }", "WW");
    check("__global__ void k(unsigned long long a, size_t n) { ((float *)a)[n] = 1; }", "W-");
}

#[test]
fn arrays_are_part_of_the_memory_and_pointers_are_not() {
    check("__global__ void k(float (*a)[4], float **b) { a[1][2] = 0; b[1][2] = 0; }", "WR");
    check("struct P { float v[3]; float *w; }; __global__ void k(P *a, P *b) { a[0].v[1] = 0; b->w[1] = 0; }", "WR");
    check("struct V { float *p; int n; }; __global__ void k(V a, V b) { a.p[a.n] = b.p[0]; }", "WR");
}

#[test]
fn calls_are_followed() {
    let helpers = "template <class T> __device__ void copy(T *to, T *from) { *to = *from; }
        __device__ void bump(float &x) { x++; }
        __device__ float &at(float *p, int i) { return p[i]; }";
    check(&format!("{helpers} __global__ void k(float *a, float *b, float *c) {{ copy(a, b); bump(c[1]); }}"), "WRU");
    check(&format!("{helpers} __global__ void k(float *a, float *b) {{ at(a, 1) = sqrtf(at(b, 1)); }}"), "WR");
    check("__global__ void k(float *a) { auto set = [&](int i) { a[i] = 0; }; set(1); }", "W");
}

#[test]
fn what_is_not_followed_is_unknown() {
    check("__global__ void k(float *a, const float *b, int n) { elsewhere(a, b, n); }", "?R-");
    check(r#"__global__ void k(float *a) { asm volatile("st.global.f32 [%0], 0;" :: "l"(a)); }"#, "?");
    check("__device__ void f(float *p) { f(p + 1); } __global__ void k(float *a) { f(a); }", "?");
}

#[test]
fn a_stencil_leaves_its_halo_alone() {
    let module = module(
        "__global__ void k(float *to, const float *from, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x + 1;
            if (i < n - 1) to[i] = from[i - 1] + from[i + 1];
        }
        __global__ void scatter(float *to, const int *index, int n) { to[index[threadIdx.x]] = 0; }",
    );
    for n in [10, 1000, 1 << 20] {
        let launch = Launch { arguments: vec![None, None, Some(n)], ..Launch::default() };
        let touches =
            |parameter, writes_only, at: i64| module.touches("k", parameter, writes_only, &launch, 4 * at..4 * at + 4);
        assert_eq!([0, 1, n - 2, n - 1].map(|at| touches(0, true, at)), [false, true, true, false].map(Some));
        assert_eq!([0, n - 1, n].map(|at| touches(1, false, at)), [true, true, false].map(Some));
        assert_eq!(module.touches("scatter", 0, true, &launch, 0..4), None);
    }
    assert_eq!(module.touches("k", 0, true, &Launch::default(), 4000..4004), None);
}

#[test]
fn a_rank_in_the_grid_reaches_past_the_first_block() {
    let module = module("__global__ void k(float *a) { a[cooperative_groups::this_grid().thread_rank()] = 0; }");
    let launch = Launch { block: Some([64, 1, 1]), grid: Some([4, 1, 1]), arguments: vec![None] };
    assert_ne!(module.touches("k", 0, true, &launch, 800..804), Some(false));
}
