//! Every file in `tests/races` is correct as it stands, and is checked with its launches known and unknown.
//!
//! - `//~ block X Y Z` on a kernel's first line gives its launch.
//! - `//~ needed` marks a barrier: without that line, the kernel must have exactly one finding.
//! - `//~ race` marks both accesses in a kernel that is racy as it stands.
//! - `//~ needs launch` on the first line excuses a kernel from being caught when its launch is not known.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use inflight_kernels::{KernelRace, Launch};

use crate::{module, module_at, races_of};

fn files() -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/races");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "cu"));
    sources.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn heading<'t>(text: &'t str, kernel: &str) -> &'t str {
    text.lines().find(|line| line.contains(&format!(" {kernel}(")) && line.contains("//~ block")).unwrap_or_default()
}

fn races(path: &Path, text: &str, with_launches: bool) -> Vec<KernelRace> {
    races_of(&module_at(path, text), &|kernel| {
        let Some((_, shape)) = heading(text, kernel).split_once("//~ block ").filter(|_| with_launches) else {
            return Vec::new();
        };
        let mut lengths = shape.split(' ').map_while(|length| length.parse().ok());
        vec![Launch { block: Some([(); 3].map(|()| lengths.next().unwrap_or(1))), ..Launch::default() }]
    })
    .into_iter()
    .filter(|race| race.finding.message.contains("shared variable"))
    .collect()
}

fn marked(text: &str, mark: &str) -> BTreeSet<u32> {
    text.lines().zip(1..).filter(|(line, _)| line.contains(mark)).map(|(_, number)| number).collect()
}

#[test]
fn only_marked_lines_are_reported() {
    let mut wrong = Vec::new();
    for (path, text) in files() {
        for with_launches in [true, false] {
            let places = races(&path, &text, with_launches)
                .into_iter()
                .flat_map(|race| race.finding.locations.into_iter().take(2));
            let lines: BTreeSet<_> = places.map(|place| place.line).collect();
            let expected = marked(&text, "//~ race");
            wrong.extend(
                lines.symmetric_difference(&expected).map(|line| format!("{}:{line} {with_launches}", path.display())),
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_needed_barrier_is_missed_once() {
    let (mut wrong, mut tried) = (Vec::new(), 0);
    for (path, text) in files() {
        let lines: Vec<_> = text.lines().collect();
        for number in marked(&text, "//~ needed") {
            let (before, after) = (&lines[..number as usize - 1], &lines[number as usize..]);
            // Only the next kernel that ends is kept: the barrier is in it, or in a function that it calls.
            let launched = |line: &&str| line.contains("//~ block");
            let end = after.iter().position(|line| *line == "}").unwrap();
            let start = before.iter().rposition(|line| *line == "}").unwrap_or(0);
            let own = before[start..].iter().chain(&after[end..]).copied().find(launched).unwrap();
            let demote = |line: &&str| {
                if *line == own { own.to_owned() } else { line.replace("__global__ void", "__device__ void") }
            };
            let edited = before.iter().chain(after).map(demote).collect::<Vec<_>>().join("\n");
            for with_launches in [true, false] {
                let count = races(&path, &edited, with_launches).len();
                if count != usize::from(with_launches || !own.contains("needs launch")) {
                    wrong.push(format!("{}:{number}: {count} findings, launches: {with_launches}", path.display()));
                }
            }
            tried += 1;
        }
    }
    assert!(wrong.is_empty() && tried > 40, "{wrong:#?} of {tried}");
}

const TILES: &str = "
__global__ void sums(const float *in, float *out, int tiles) {
    __shared__ float tile[64];
    for (int k = 0; k < tiles; k++) {
        tile[threadIdx.x] = in[k * 64 + threadIdx.x];
        __syncthreads();
        out[threadIdx.x] += tile[63 - threadIdx.x];
    }
}";

#[test]
fn known_arguments_decide_and_the_launch_is_named() {
    let launch = |tiles| Launch { block: Some([64, 1, 1]), grid: None, arguments: vec![None, None, Some(tiles)] };
    assert!(races_of(&module(TILES), &|_| vec![launch(1)]).is_empty());
    let races = races_of(&module(TILES), &|_| vec![launch(1), launch(2)]);
    assert_eq!(races.iter().map(|race| race.launch).collect::<Vec<_>>(), [Some(1)]);
}

#[test]
fn a_finding_names_both_threads_and_the_cure() {
    let finding = races_of(&module(TILES), &|_| Vec::new()).remove(0).finding;
    let places: Vec<_> = finding.locations.iter().map(|place| (place.line, place.column, &*place.label)).collect();
    assert_eq!(finding.message, "threads of `sums` race on the shared variable `tile`");
    assert_eq!(
        places,
        [(5, 9, "thread 0 writes `tile` here"), (7, 29, "thread 63 reads the same element in the pass before")]
    );
    assert_eq!(finding.help, "put `__syncthreads()` at the end of the loop's body, where every thread reaches it");
}

#[test]
fn host_code_gives_the_launch_that_can_be_reached() {
    let text = "
        template <class T, int N> __global__ void turn(T *p, int n) {
            extern __shared__ T s[];
            s[threadIdx.x] = p[threadIdx.x];
            p[threadIdx.x] = s[N - 1 - threadIdx.x];
        }
        template <class T> void ask() { cudaFuncSetCacheConfig(turn<T, 8>, 0); }
        template <class T, int N> void go(T *p, int n) {
            if (sizeof(T) != 8) abort();
            turn<T, N><<<1, n>>>(p, n);
        }
        template <class T> void choose(T *p, int n) { switch (n) { case 96: go<T, 96>(p, n); } }
        void narrow(int *p, int n) { ask<int>(); choose<int>(p, n); }
        void wide(long *p, int n) { choose<long>(p, n); }";
    let notes: Vec<_> = races_of(&module(text), &|_| Vec::new()).into_iter().flat_map(|it| it.finding.notes).collect();
    assert_eq!(notes, ["in a block of 96 threads, no barrier separates the two"]);
}

#[test]
fn each_shape_of_a_dispatch_gets_its_turn() {
    let launches =
        |threads| String::from_iter((0..9).map(|n| format!("if (n == {n}) k<{threads}, {n}><<<1, {threads}>>>(p);")));
    let text = format!(
        "template <int THREADS, int N> __global__ void k(int *p) {{
            __shared__ int s[THREADS];
            s[threadIdx.x] = p[N];
            if (THREADS > 32) p[threadIdx.x] = s[THREADS - 1 - threadIdx.x];
        }}
        void go(int *p, int n, int m) {{ if (m < 32) {{ {} }} else {{ {} }} }}",
        launches(32),
        launches(64)
    );
    assert_eq!(races_of(&module(&text), &|_| Vec::new()).len(), 1);
}

#[test]
fn a_last_block_with_a_job_of_its_own_is_run() {
    let text = "__global__ void k(int *p) {
        __shared__ int s[64];
        if (blockIdx.x == 0) return;
        s[threadIdx.x] = p[threadIdx.x];
        p[threadIdx.x] = s[63 - threadIdx.x];
    }";
    assert_eq!(races_of(&module(text), &|_| Vec::new()).len(), 1);
}

/// Each has a race.
#[test]
fn known_misses_stay_silent() {
    for body in [
        "s[t] = 1; if (blockIdx.x == 3) p[t] = s[63 - t];",
        "if (p[t]) s[t] = t; if (p[t + 64]) p[t] = s[63 - t];",
        "s[t] = t; p[t] = s[(p[t] + t) % 64];",
        "s[t] = t; asm volatile(\"bar.sync 1, 32;\"); p[t] = s[63 - t];",
    ] {
        let text = format!("__global__ void k(int *p) {{ __shared__ int s[64]; int t = threadIdx.x; {body} }}");
        assert!(races_of(&module(&text), &|_| Vec::new()).is_empty(), "{body}");
    }
}

#[test]
fn one_of_the_kernels_that_differ_only_in_their_number_format_is_run() {
    let checked = |first: &str, second: &str| {
        let text = format!(
            r#"#define KERNEL(name, T, convert, format, between) __global__ void name(T *out) {{ \
                __shared__ float tile[64]; \
                tile[threadIdx.x] = threadIdx.x; \
                between(); \
                asm("// " format); \
                out[threadIdx.x] = convert(tile[63 - threadIdx.x]); \
            }}
            KERNEL(one, __half, {first})
            KERNEL(two, __nv_bfloat16, {second})"#
        );
        let verdict = inflight_kernels::check(&[&module(&text)], &[]);
        (verdict.kernels, verdict.races.len())
    };
    let first = r#"__float2half, "f16", __syncthreads"#;
    assert_eq!(checked(first, r#"__float2bfloat16, "bf16", __syncthreads"#), (1, 0));
    assert_eq!(checked(first, r#"from_the_prelude, "bf16", __syncthreads"#), (1, 0));
    assert_eq!(checked(first, r#"__float2half, "f16", __threadfence"#), (2, 1));
}
