//! Files as people save them, workspaces as they lay them out, and input that is over the limits.

use std::{fs, path::Path};

use inflight_analysis::{ApiRow, Crate, Input, Output};
use inflight_report::Rule;

/// One race, whose later access is at line 6, column 30.
const RACY: &str = "\
use cudarc::driver::{CudaContext, DevicePtr};
use mpi::{topology::SimpleCommunicator, traits::*};
pub fn step(world: &SimpleCommunicator) {
    let stream = CudaContext::new(0).unwrap().default_stream(); let a = stream.alloc_zeros::<u8>(8).unwrap();
    let message = unsafe { std::slice::from_raw_parts(a.device_ptr(&stream).0 as *const u8, 8) };
    world.process_at_rank(1).send(message);
}
";

fn check_with(files: &[(&str, &[u8])], input: impl FnOnce(&Path) -> Input) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    inflight_analysis::check(&input(folder.path()))
}

fn whole(folder: &Path) -> Input {
    Input { paths: vec![folder.to_owned()], ..Input::default() }
}

fn check(files: &[(&str, &str)]) -> Output {
    check_with(&files.iter().map(|(name, text)| (*name, text.as_bytes())).collect::<Vec<_>>(), whole)
}

fn places(output: &Output) -> Vec<(u32, u32)> {
    output.findings.iter().map(|finding| (finding.locations[0].line, finding.locations[0].column)).collect()
}

fn reasons(output: &Output) -> String {
    output.unmodelled.iter().map(|(name, reason)| format!("{name} {reason}\n")).collect()
}

#[test]
fn runs_that_share_parsed_files_see_edits_and_only_their_own_files() {
    let folder = tempfile::tempdir().unwrap();
    let [path, other] = ["a.rs", "other.rs"].map(|name| folder.path().join(name));
    fs::write(&path, RACY).unwrap();
    fs::write(other, "fn broken(").unwrap();
    let input = Input { paths: vec![path.clone()], ..Input::default() };
    input.parsed.read_ahead(folder.path().to_owned());
    for (text, line) in [(RACY.to_owned(), 6), (format!("\n{RACY}"), 7), (RACY.to_owned(), 6)] {
        fs::write(&path, text).unwrap();
        let output = inflight_analysis::check(&input);
        assert_eq!((places(&output), reasons(&output), output.files.len()), (vec![(line, 30)], String::new(), 1));
    }
}

#[test]
fn the_workers_of_rayon_have_per_thread_streams_of_their_own() {
    let program = |iterator: &str| {
        format!(
            "use cudarc::driver::sys::*;
            pub unsafe fn clear(a: u64, b: u64) {{
                [a].{iterator}().for_each(|it| _ = cuMemsetD8Async(*it, 0, 64, CU_STREAM_PER_THREAD));
                cuMemcpyDtoDAsync_v2(b, a, 64, CU_STREAM_PER_THREAD);
            }}"
        )
    };
    assert_eq!(["iter", "par_iter"].map(|it| check(&[("a.rs", &program(it))]).findings.len()), [0, 1]);
}

#[test]
fn a_large_library_is_checked_where_only_the_caller_knows_that_tracking_is_off() {
    let padding =
        (0..80).map(|at| format!("pub fn f{at}(s: &CudaStream) {{ s.synchronize(); \"{}\"; }}", "x".repeat(900)));
    let library = "use cudarc::driver::*;
        pub struct Layer(Arc<CudaStream>);
        impl Layer { fn wipe(&self, a: &mut CudaSlice<u8>) { self.0.memset_zeros(a); } }
        pub struct Net { first: Layer, second: Layer }
        impl Net {
            pub fn new(ctx: &Arc<CudaContext>) -> Self {
                ctx.disable_event_tracking();
                Self { first: Layer(ctx.new_stream().unwrap()), second: Layer(ctx.default_stream()) }
            }
            pub fn run(&self, a: &mut CudaSlice<u8>) { self.first.wipe(a); self.second.wipe(a); }
        }";
    let text = library.to_owned() + &padding.collect::<String>();
    assert_eq!(check(&[("lib.rs", &text)]).findings.len(), 1);
}

#[test]
fn only_crates_of_one_program_tell_which_streams_buffers_come_from() {
    let library = "use cudarc::driver::*;
        pub struct Wiper(Arc<CudaStream>);
        impl Wiper {
            pub fn new(ctx: &Arc<CudaContext>) -> Self { ctx.disable_event_tracking(); Self(ctx.new_stream().unwrap()) }
            pub fn wipe(&self, a: &mut CudaSlice<u8>) { self.0.memset_zeros(a); }
        }\n";
    let allocation =
        "pub fn make(ctx: &Arc<cudarc::driver::CudaContext>) { ctx.new_stream().unwrap().alloc_zeros::<u8>(8); }";
    assert!(!check(&[("a.rs", &[library, allocation].concat())]).findings.is_empty());
    assert_eq!(places(&check(&[("a.rs", library)])), []);
    assert_eq!(places(&check(&[("a.rs", library), ("b.rs", allocation)])), []);
    let app = "[package]\nname = 'app'\n[dependencies]\na.path = '../a'\nb.path = '../b'";
    let workspace = [
        ("a/Cargo.toml", "[package]\nname = 'a'"),
        ("a/src/lib.rs", library),
        ("b/Cargo.toml", "[package]\nname = 'b'"),
        ("b/src/lib.rs", allocation),
        ("app/Cargo.toml", app),
        ("app/src/main.rs", "fn main() {}"),
    ];
    assert_eq!((check(&workspace).findings.len(), check(&workspace[..4]).findings.len()), (2, 0));
}

#[test]
fn places_are_right_however_the_file_is_saved() {
    let savings = [
        (RACY.to_owned(), (6, 30)),
        (format!("\u{feff}{}", RACY.replace('\n', "\r\n")), (6, 30)),
        (format!("#!/usr/bin/env cargo\n{}", RACY.replace("    ", "\t")), (7, 27)),
        (RACY.replace("    world.", "    /* größer 🦀 */ world.").replace("message", "données"), (6, 45)),
        (format!("{RACY}fn old(dyn: u8) {{ let async = try!(dyn); }}\n"), (6, 30)),
    ];
    for (text, place) in savings {
        let output = check(&[("a folder/my program.rs", &text)]);
        assert_eq!((places(&output), reasons(&output)), (vec![place], String::new()), "in {text}");
    }
}

#[test]
fn a_large_file_keeps_the_items_of_its_bodies_and_its_places() {
    let padding = format!("/* é */ fn padding() {{ \"{}\"; }}", "ü".repeat(4000));
    let text = format!(
        "{padding} pub unsafe fn step(p: u64, a: u64, b: u64) {{ /* ∑ */ use cudarc::driver::sys::{{cuMemsetD8Async as clear}};
const N: usize = {{ 60; 64 }}; {{ static M: &'static str = \"ß\"; }} clear(p, 0, N, a); /* ß */ clear(p + 63, 0, N, b);
cudarc::driver::sys::cuCtxSynchronize(); }}"
    );
    let column = text.lines().nth(1).unwrap().split("clear(p + 63").next().unwrap().chars().count() + 1;
    assert_eq!(places(&check(&[("large.rs", &text)])), [(2, column as u32)]);
    assert_eq!(places(&check(&[("large.rs", &text.replace("p + 63", "p + 64"))])), []);
}

#[test]
#[cfg(unix)]
fn a_file_under_two_names_is_checked_once() {
    let output = check_with(&[("real/a.rs", RACY.as_bytes())], |folder| {
        std::os::unix::fs::symlink(folder.join("real/a.rs"), folder.join("link.rs")).unwrap();
        std::os::unix::fs::symlink(folder, folder.join("real/loop")).unwrap();
        whole(folder)
    });
    assert_eq!(places(&output), [(6, 30)]);
}

#[test]
fn a_bad_file_is_named_and_the_rest_is_checked() {
    let files: [(_, &[u8]); 4] = [
        ("lib.rs", b"mod good; mod latin; mod broken; mod absent; #[path = \"lib.rs\"] mod again;"),
        ("good.rs", RACY.as_bytes()),
        ("latin.rs", b"// gr\xf6\xdfer"),
        ("broken.rs", b"fn f() {\n    let = 1;\n}"),
    ];
    let output = check_with(&files, whole);
    assert_eq!(places(&output), [(6, 30)]);
    for reason in
        ["latin.rs is not UTF-8", "broken.rs does not parse", "line 2", "absent.rs cannot be read", "of itself"]
    {
        assert!(reasons(&output).contains(reason), "{reason} in {}", reasons(&output));
    }
}

#[test]
fn the_parameters_in_a_large_file_are_read_when_they_are_needed() {
    let large = |parameters: &str| {
        let method =
            RACY.replace("pub fn step(world: &SimpleCommunicator)", &format!("impl A {{ pub fn step({parameters})"));
        check(&[("a.rs", &format!("{method} }} pub struct A;{}", " ".repeat(5000)))])
    };
    let output = large("&self, /* all ranks */ world: &SimpleCommunicator");
    assert_eq!((places(&output), reasons(&output)), (vec![(6, 30)], String::new()));
    assert!(reasons(&large("&self, world: &")).contains("a.rs does not parse: the parameters at line 3"));
}

/// The racy program with one more statement.
fn with_statement(statement: &str) -> String {
    format!("{}    {statement};\n}}\n", RACY.strip_suffix("}\n").unwrap())
}

fn nestings(brackets: usize, tokens: usize) -> [String; 9] {
    let nested = |open: &str, close: &str, count| format!("{}1{}", open.repeat(count), close.repeat(count));
    [
        nested("(", ")", brackets),
        nested("{", "}", brackets),
        nested("vec![", "]", brackets),
        nested("!", "", tokens),
        nested("", " + 1", tokens / 2),
        nested("", ".a", tokens / 2).replace('1', "a"),
        nested("|| ", "", tokens / 4),
        nested("if a {} else ", "", tokens / 5).replace('1', "{}"),
        format!("let _: {}", nested("Box<", ">", tokens / 4).replace('1', "u8")),
    ]
}

#[test]
fn nesting_within_the_limits_is_checked() {
    for statement in nestings(250, 8000) {
        let output = check(&[("deep.rs", &with_statement(&statement))]);
        assert_eq!(places(&output), [(6, 30)], "in {}", &statement[..20]);
        assert!(reasons(&output).lines().all(|reason| reason.contains("nested too deeply")), "in {}", &statement[..20]);
    }
}

#[test]
fn nesting_and_size_past_the_limits_are_refused() {
    for statement in nestings(50_000, 200_000).into_iter().chain([" ".repeat(17 << 20)]) {
        let output = check(&[("deep.rs", &with_statement(&statement)), ("good.rs", RACY)]);
        assert!(reasons(&output).contains("than the limit of") && places(&output) == [(6, 30)], "{}", &statement[..20]);
    }
}

#[test]
fn definitions_that_lead_in_circles_end() {
    let circles = "
        use x::y as x; use self::m::*; mod m { pub use super::*; } type A = Vec<(A, A)>; const C: u8 = C + 1;
        macro_rules! grow { ($($t:tt)*) => { grow!($($t)* $($t)*) } }
        struct D(A); impl std::ops::Deref for D { type Target = D; fn deref(&self) -> &D { self } }
        fn spin(a: &A) { spin(a); spin(a); loop {} }";
    for statement in ["x()", "C", "grow!(1)", "D(vec![]).field", "D(vec![]).method()", "spin(&vec![])"] {
        let output = check(&[("circles.rs", &(with_statement(statement) + circles))]);
        assert_eq!((places(&output), reasons(&output)), (vec![(6, 30)], String::new()), "in {statement}");
    }
}

#[test]
fn names_are_followed_through_a_workspace() {
    let manifest =
        |name: &str, more: &str| format!("[package]\nname = '{name}'\nedition = '2021'\n[dependencies]\n{more}");
    let library =
        "#[path = \"elsewhere/work.rs\"] mod inner; pub mod prelude { pub use crate::inner::{zeros as make, *}; }";
    let work = "use gpu::driver as cu; pub type Queue = std::sync::Arc<cu::CudaStream>;
        pub fn open() -> Queue { cu::CudaContext::new(0).unwrap().default_stream() }
        pub fn zeros(queue: &Queue) -> u64 { queue.alloc_zeros::<u8>(8).unwrap().leak() }";
    let program = "use base::prelude::*; fn main() { let address = make(&open());
        unsafe { mpi::ffi::MPI_Send(address as _, 8, RSMPI_UINT8_T, 1, 0, RSMPI_COMM_WORLD) }; }";
    let output = check(&[
        ("core/Cargo.toml", &manifest("core-lib", "gpu = { package = 'cudarc', version = '0.19' }")),
        ("core/src/lib.rs", library),
        ("core/src/elsewhere/work.rs", work),
        ("app/Cargo.toml", &manifest("app", "base = { package = 'core-lib', path = '../core' }")),
        ("app/src/main.rs", program),
    ]);
    assert_eq!(places(&output), [(2, 18)]);
    assert!(output.findings[0].other_chain()[0].file.ends_with("work.rs"));
    assert_eq!((output.stats.mpi_calls.buffers_followed, output.stats.transfers.calls), (1, 1));
}

fn one_crate(folder: &Path) -> Crate {
    let (root, package_dir) = (folder.join("lib.rs"), folder.to_owned());
    Crate { name: "one".into(), root, package_dir, edition: 2021, selected: true, ..Crate::default() }
}

#[test]
fn a_whole_workspace_has_the_kernels_of_packages_that_it_does_not_list() {
    let kernel = "#include \"tile.cuh\"
        __global__ void k(int *p) { __shared__ int s[N]; s[threadIdx.x] = 1; p[0] = s[N - 1 - threadIdx.x]; }";
    let files = [
        ("Cargo.toml", "[workspace]"),
        ("one/Cargo.toml", "[package]"),
        ("one/lib.rs", ""),
        ("one/include/tile.cuh", "#define N 64"),
        ("gpu/Cargo.toml", "[package]\nversion.workspace = true"),
        ("gpu/k.cu", kernel),
        ("vendored/Cargo.toml", "[package]"),
        ("vendored/k.cu", kernel),
    ];
    for is_whole_workspace in [false, true] {
        let input = |folder: &Path| Input {
            crates: vec![one_crate(&folder.join("one"))],
            is_whole_workspace,
            ..Input::default()
        };
        let output = check_with(&files.map(|(name, text)| (name, text.as_bytes())), input);
        assert_eq!(output.findings.len(), usize::from(is_whole_workspace));
    }
}

#[test]
fn features_choose_the_code() {
    let text = RACY.replace("    world.", "    #[cfg(feature = \"safe\")] stream.synchronize().unwrap(); world.");
    for (features, count) in [(vec![], 1), (vec!["safe".to_owned()], 0)] {
        let input = |folder: &Path| Input {
            crates: vec![Crate { features: Some(features), ..one_crate(folder) }],
            ..Input::default()
        };
        assert_eq!(check_with(&[("lib.rs", text.as_bytes())], input).findings.len(), count);
    }
}

#[test]
fn the_release_of_cudarc_decides_what_is_protected() {
    let text =
        "pub fn read() { let ctx = cudarc::driver::CudaContext::new(0).unwrap(); let stream = ctx.default_stream();
        let (a, mut pinned) = (stream.alloc_zeros::<u8>(8).unwrap(), unsafe { ctx.alloc_pinned::<u8>(8) }.unwrap());
        stream.memcpy_dtoh(&a, &mut pinned).unwrap(); println!(\"{}\", pinned.as_slice().unwrap()[0]); }";
    for (version, count) in [((0, 19, 8), 0), ((0, 19, 9), 1)] {
        let input = |folder: &Path| Input {
            crates: vec![Crate { cudarc: Some(version), ..one_crate(folder) }],
            ..Input::default()
        };
        assert_eq!(check_with(&[("lib.rs", text.as_bytes())], input).findings.len(), count);
    }
}

#[test]
fn a_row_describes_another_crates_function() {
    let text = RACY.replace("    world.", "    stream.synchronize().unwrap(); fft::run(&stream, &mut a); world.");
    let row = ApiRow { function: "fft::run".into(), writes: vec![1], on: Some(0), ..ApiRow::default() };
    for (api, rules) in [(vec![], vec![]), (vec![row], vec![Rule::UnsyncedMpiBuffer])] {
        let output = check_with(&[("lib.rs", text.as_bytes())], |folder| Input { api, ..whole(folder) });
        assert_eq!(output.findings.iter().map(|finding| finding.rule).collect::<Vec<_>>(), rules);
    }
}

#[test]
fn an_allow_attribute_covers_its_item() {
    let text = RACY.replace("pub fn", "#[inflight::allow(temporary_device_buffer, reason = \"a, b\")] pub fn");
    let allows = check(&[("lib.rs", &text)]).allows;
    assert_eq!((&allows[0].lines, &allows[0].rules[..]), (&(3..=7), &["temporary_device_buffer".to_owned()][..]));
}

#[test]
fn a_wrapper_crate_is_read_from_cargos_copy_and_named_if_there_is_none() {
    let manifest = |name: &str, uses: &str| format!("[package]\nname = \"{name}\"\n[dependencies]\n{uses} = \"1\"\n");
    let (own, wrappers) = (manifest("app", "wrapper"), manifest("wrapper", "cudarc") + "mpi = \"0.8\"\n");
    let lock = |source: &str| {
        format!(
            r#"package = [
                {{ name = "app", version = "1.0.0", dependencies = ["wrapper"] }},
                {{ name = "cudarc", version = "0.19.10", source = "registry+r" }},
                {{ name = "wrapper", version = "1.0.0", source = "{source}", dependencies = ["cudarc"] }}]"#
        )
    };
    let main = "fn main() { wrapper::step(&mpi::initialize().unwrap().world()) }";
    let places = [("registry+r", "registry/src/r/wrapper-1.0.0"), ("git+g#abcdef12", "git/checkouts/g/abcdef1/inner")];
    for (source, copy) in places {
        let (lock, copied) = (lock(source), ["Cargo.toml", "src/lib.rs"].map(|file| format!("home/{copy}/{file}")));
        let files = [
            ("app/Cargo.toml", own.as_bytes()),
            ("app/Cargo.lock", lock.as_bytes()),
            ("app/src/main.rs", main.as_bytes()),
            (&copied[0], wrappers.as_bytes()),
            (&copied[1], RACY.as_bytes()),
        ];
        let input = |folder: &Path| Input { cargo_home: Some(folder.join("home")), ..whole(&folder.join("app")) };
        let (fetched, unfetched) = (check_with(&files, input), check_with(&files[..3], input));
        assert_eq!((fetched.findings.len(), reasons(&fetched)), (1, String::new()), "from {source}");
        assert!(unfetched.findings.is_empty() && reasons(&unfetched).starts_with("wrapper this dependency leads"));
    }
}

#[test]
fn a_crate_may_know_itself_by_name() {
    let root = "extern crate self as solver; pub use cudarc::driver as gpu; pub mod step;";
    let output = check(&[("lib.rs", root), ("step.rs", &RACY.replace("cudarc::driver", "solver::gpu"))]);
    assert_eq!(places(&output), [(6, 30)]);
}
