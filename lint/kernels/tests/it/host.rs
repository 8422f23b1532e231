//! What C functions do on the GPU.

use std::path::Path;
use std::sync::Arc;

use inflight_kernels::{Action, Compiler, HostCode, Launcher, Module, Options, Origin, Source};

const KERNELS: &str = "
template <class T> __global__ void scale(T *to, const T *from, int n) { to[threadIdx.x] = from[threadIdx.x] * n; }
";

fn launcher_with(options: Options, files: &[&str]) -> Launcher {
    let compiler = Compiler::new(options);
    let module = |text: &&str| {
        let source = Source::default().file(Path::new("test.cu"), format!("{KERNELS}{text}").into());
        Arc::new(Module::new(source, compiler.clone()))
    };
    HostCode::new(files.iter().map(module).collect()).launcher("f").unwrap()
}

fn spell(origin: &Origin) -> String {
    match origin {
        Origin::Parameter(position) => position.to_string(),
        Origin::Inside(position, field) => format!("{position}.{}", field.as_deref().unwrap_or("*")),
        Origin::Static { name, place } => format!("{name}@{}", place.as_ref().unwrap().line),
        Origin::New { resource, .. } => format!("{resource:?}"),
        other => format!("{other:?}"),
    }
}

/// One line for each step; `?` marks those that are not certain.
fn steps(launcher: &Launcher) -> Vec<String> {
    let action = |action: &Action| match action {
        Action::Work { kind, on, uses } => {
            let uses: String = uses.iter().map(|(memory, access)| format!(" {access:?} {}", spell(memory))).collect();
            format!("{} on {}:{uses}", format!("{kind:?}").split(' ').next().unwrap(), spell(on))
        }
        Action::WaitForStream(stream) => format!("wait {}", spell(stream)),
        Action::Record { event, on } => format!("record {} on {}", spell(event), spell(on)),
        Action::StreamWaits { stream, event } => format!("{} waits for {}", spell(stream), spell(event)),
        Action::Unseen { name, given } => format!("{name}({})", given.iter().map(spell).collect::<Vec<_>>().join(", ")),
        other => format!("{other:?}"),
    };
    launcher.steps.iter().map(|step| action(&step.action) + if step.is_certain { "" } else { " ?" }).collect()
}

#[track_caller]
fn check(text: &str, expected: &[&str]) -> Launcher {
    let launcher = launcher_with(Options::default(), &[text]);
    assert_eq!(steps(&launcher), expected);
    launcher
}

#[test]
fn a_launch_gives_its_stream_and_what_it_touches() {
    let text = r#"extern "C" void f(void *a, const void *b, int n, void *s) {
        auto stream = static_cast<cudaStream_t>(s);
        scale<float><<<dim3(n), 32, 0, stream>>>((float *)a + n, reinterpret_cast<const float *>(b), n);
    }"#;
    assert_eq!(check(text, &["Kernel on 3: Write 0 Read 1"]).in_flight().count(), 1);
}

#[test]
fn captured_work_runs_where_its_graph_is_launched() {
    let text = |end| {
        format!(
            r#"extern "C" void f(float *a, float *b, cudaStream_t s, cudaStream_t t, cudaGraphExec_t ready) {{
                cudaGraph_t graph;
                cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
                scale<<<1, 1, 0, s>>>(a, b, 1);
                cudaStreamEndCapture(s, &graph);
                {end}
            }}"#
        )
    };
    check(&text(""), &[]);
    check(&text("cudaGraphLaunch(ready, t);"), &["Library on 3: Write 0 Read 1"]);
}

#[test]
fn no_stream_is_the_default_one_of_the_build() {
    let text = r#"extern "C" void f(float *a, float *b) { cudaStream_t s = 0; scale<<<1, 1, 0, s>>>(a, b, 1); }"#;
    check(text, &["Kernel on Legacy: Write 0 Read 1"]);
    let launcher = launcher_with(Options { per_thread_stream: true, ..Options::default() }, &[text]);
    assert_eq!(steps(&launcher), ["Kernel on PerThread: Write 0 Read 1"]);
}

#[test]
fn helpers_macros_and_other_files_are_followed() {
    let api = r#"
        struct Params { float *out, *in; };
        #define SWITCH(c, N, ...) [&] { if (c) { constexpr bool N = true; return __VA_ARGS__(); } \
            else { constexpr bool N = false; return __VA_ARGS__(); } }()
        extern "C" int f(float *a, float *b, bool big, cudaStream_t s) {
            Params p; p.out = a; p.in = b;
            SWITCH(big, Big, [&] { run<Big>(p, s); });
            return cudaGetLastError();
        }"#;
    let other = "struct Params { float *out, *in; };
        template <bool B> void run(Params &p, cudaStream_t s) { auto k = &scale<float>; k<<<1, 1, 0, s>>>(p.out, p.in, B); }";
    assert_eq!(steps(&launcher_with(Options::default(), &[api, other])), ["Kernel on 3: Write 0 Read 1"]);
}

#[test]
fn waits_end_the_flight_only_if_they_are_certain() {
    let body = |wait| format!("void f(float *a, cudaStream_t s, bool w) {{ cudaMemsetAsync(a, 0, 4, s); {wait} }}");
    let flying = |wait, last| check(&body(wait), &["Memset on 1: Write 0", last]).in_flight().count();
    assert_eq!(flying("CHECK(cudaStreamSynchronize(s));", "wait 1"), 0);
    assert_eq!(flying("if (w) cudaStreamSynchronize(s);", "wait 1 ?"), 1);
    assert_eq!(flying("cudaStreamSynchronize(0);", "wait Legacy"), 1);
    assert_eq!(flying("if (cudaDeviceSynchronize() != cudaSuccess) return;", "WaitForDevice"), 0);
}

#[test]
fn static_scratch_is_named_with_its_declaration() {
    let text = "float *pool[8];
        void take(float **out) { if (!pool[0]) cudaMalloc(&pool[0], 64); *out = pool[0]; }
        void f(float *a, cudaStream_t s) { float *t = nullptr; take(&t); scale<<<1, 1, 0, s>>>(t, a, 1); }";
    check(text, &["Kernel on 1: Write pool@3 Read 0"]);
    let local = "void f(float *a) { static float *t; if (!t) cudaMalloc((void **)&t, 4); scale<<<1, 1>>>(t, a, 1); }";
    check(local, &["Kernel on Legacy: Write t@3 Read 0"]);
    let keyed = "std::map<cudaStream_t, float *> pool;
        void f(float *a, cudaStream_t s) { scale<<<1, 1, 0, s>>>(pool[s], a, 1); }";
    check(keyed, &["Kernel on 1: Read 0"]);
    let plan = "struct Plan { cublasLtMatmulDesc_t op; float *ones; void *room; }; static Plan plan;
        void f(cublasLtHandle_t h, cudaStream_t s) { cublasLtMatmul(h, plan.op, plan.ones, plan.room, s); }";
    check(plan, &["Library on 1: Read plan.ones@3 Unknown plan.room@3"]);
    let own = "thread_local void *room; void f(cublasLtHandle_t h, cudaStream_t s) { cublasLtMatmul(h, room, s); }";
    check(own, &["Library on 1: Read room@3"]);
}

#[test]
fn streams_are_found_in_structs_and_handles() {
    let wrapped = "struct Ffi { void **streams; };
        class Streams { cudaStream_t *all; public: Streams(Ffi &f) : all((cudaStream_t *)f.streams) {}
            cudaStream_t at(int i) const { return all[i]; } };
        void run(Streams s, float *a) { cudaMemsetAsync(a, 0, 4, s.at(0)); }
        void f(Ffi ffi, float *a) { run(Streams(ffi), a); }";
    check(wrapped, &["Memset on 0.streams: Write 1"]);
    let blas = "static cublasHandle_t handle;
        void f(const float *a, float *c, int n, cudaStream_t s) { cublasSetStream(handle, s); cublasSaxpy(handle, n, a, c); }";
    check(blas, &["Library on 3: Read 0 Unknown 1"]);
    let listed = "void f(float *a, float *b, cudaStream_t s) {
        int n = 1; void *args[] = {&a, &b, &n}; cudaLaunchCooperativeKernel((void *)scale<float>, 1, 1, args, 0, s); }";
    check(listed, &["Kernel on 2: Write 0 Read 1"]);
}

#[test]
fn a_layer_over_the_runtime_is_seen_through() {
    let made =
        check("void *f() { cudaStream_t s; cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking); return s; }", &[]);
    assert_eq!(made.returns.as_ref().map(spell).unwrap(), "Stream { is_non_blocking: true }");
    let stored = check("int f(void **out, size_t n) { return cudaMalloc(out, n); }", &[]);
    assert_eq!(stored.stores.iter().map(|(at, it)| (*at, spell(it))).collect::<Vec<_>>(), [(0, "DeviceMemory".into())]);
    let join = "void f(cudaStream_t a, cudaStream_t b) {
        cudaEvent_t e; cudaEventCreate(&e); cudaEventRecord(e, a); cudaStreamWaitEvent(b, e, 0); }";
    check(join, &["record Event on 0", "1 waits for Event"]);
}

#[test]
fn what_has_no_source_is_said() {
    check("void f(float *a, int n, cudaStream_t s) { lib::sort(a, n, s); }", &["Library on 2: Unknown 0"]);
    check("void f(float *a, int n) { printf(\"%p\", a); elsewhere(a, n); }", &["elsewhere(0)"]);
    check("void f(float *a) { f(a); }", &[]);
}
