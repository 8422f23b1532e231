//! No input makes the crate panic, hang or overflow the stack.

use inflight_kernels::{Launch, Module};

use crate::{module, module_at, races_of};

fn ask_everything(module: &Module) {
    races_of(module, &|_| Vec::new());
    for kernel in module.kernels() {
        module.parameters(kernel);
        module.touches(kernel, 0, false, &Launch::default(), 0..4);
    }
}

fn kernel(body: &str) -> String {
    format!("__global__ void k(int *p, int n) {{ __shared__ int s[256]; s[threadIdx.x] = 1; {body} }}")
}

#[test]
fn text_over_a_limit_is_refused_by_name() {
    let doubling: String = (1..40).map(|level| format!("#define M{level} M{0} M{0}\n", level - 1)).collect();
    let cases = [
        (" ".repeat(17 << 20), "16 MiB"),
        (kernel(&format!("n = {}1{};", "(".repeat(300), ")".repeat(300))), "brackets"),
        (doubling + "M39", "macros"),
    ];
    for (text, cause) in cases {
        let module = module(&text);
        ask_everything(&module);
        assert!(module.refusal().unwrap().contains(cause));
    }
    let folder = tempfile::tempdir().unwrap();
    let (path, text) = (folder.path().join("self.cu"), "#include \"self.cu\"\n");
    std::fs::write(&path, text).unwrap();
    assert!(module_at(&path, text).refusal().unwrap().contains("headers"));
}

#[test]
fn deep_and_endless_code_is_cut_short() {
    let programs = [
        kernel(&format!("n = {}1;", "n + ".repeat(5000))),
        kernel(&format!("n = {}1;", "- ".repeat(5000))),
        kernel(&format!("{};", "if (n) ; else ".repeat(2000))),
        kernel(&format!("int {}q;", "*".repeat(5000))),
        kernel(&format!("n = {}0{};", "s[".repeat(190), "]".repeat(190))),
        kernel("for (;;) { s[threadIdx.x] += 1; __syncthreads(); }"),
        kernel("__shared__ char big[1LL << 60]; big[1LL << 59] = 1; s[n / 0] = n % 0 << 99;"),
        "__device__ int f(int n) { return f(n) + f(n); }".to_owned() + &kernel("f(n);"),
        "template <int N> struct A { A<N + 1> a, b; }; const int C = C;".to_owned() + &kernel("A<C> a;"),
    ];
    for text in programs {
        let module = module(&text);
        ask_everything(&module);
        assert_eq!((module.refusal(), module.kernels()), (None, vec!["k"]));
    }
}

/// `INFLIGHT_FUZZ_ROUNDS` asks for a longer run.
#[test]
fn mutated_kernels() {
    let seeds = [
        include_str!("../races/styles.cu"),
        include_str!("../races/reductions.cu"),
        include_str!("../races/silent.cu"),
    ];
    let rounds = std::env::var("INFLIGHT_FUZZ_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        let mut random = fastrand::Rng::with_seed(round);
        let items: Vec<_> = random.choice(seeds).unwrap().split("\n\n").collect();
        let first = random.usize(..items.len());
        let text = items[first..items.len().min(first + 2)].join("\n");
        let mut words: Vec<_> = text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_').collect();
        for _ in 0..random.usize(1..6) {
            let (at, other) = (random.usize(..words.len()), random.usize(..words.len()));
            let odd = ["", "", "(", "}", "\"", "/*", "\n#", "é", "\\", "-1", "0x7fffffffffffffff", "<", "::", "##"];
            words[at] = if random.bool() { words[other] } else { random.choice(odd).unwrap() };
        }
        let text = words.concat();
        assert!(std::panic::catch_unwind(|| ask_everything(&module(&text))).is_ok(), "round {round}:\n{text}");
    }
}
