//! `check`: what it needs, where its output goes, and the files that it meets.

use serde_json::{Value, json};

use crate::harness::{Call, Folder, RACY, RULE, each, manifest};

#[test]
fn the_report_has_the_promised_fields_and_nothing_is_built() {
    let folder = Folder::racy("");
    let (call, report) = folder.report("");
    call.ends(1, &format!("error[{RULE}]"));
    assert_eq!(call.stdout, "");
    let finding = &report["findings"][0];
    assert_eq!((&report["version"], &report["unmodelled"]), (&json!(1), &json!([])));
    assert_eq!([&finding["rule"], &finding["level"], &finding["source"]], [RULE, "deny", "static"]);
    assert_eq!([&finding["locations"][0]["line"], &finding["locations"][1]["line"]], [12, 11]);
    assert!(!folder.path.join("target").exists() && !folder.path.join("Cargo.lock").exists());
}

#[test]
fn it_works_without_cargo() {
    let folder = Folder::racy("");
    for arguments in ["check", "check src", "src/main.rs"] {
        Call::of(folder.command(arguments).env("PATH", "").env_remove("CARGO")).ends(1, "src/main.rs:1");
    }
}

#[test]
fn machine_formats_have_stdout_to_themselves() {
    let folder = Folder::racy("");
    let parsed = |arguments| serde_json::from_str::<Value>(&folder.call(arguments).ends(1, "").stdout).unwrap();
    assert_eq!(parsed("--format json"), folder.report("").1);
    assert_eq!(parsed("--format sarif")["runs"][0]["results"][0]["ruleId"], RULE);
    folder.call("--format short").ends(1, "src/main.rs:12:");

    let message = parsed("--workspace --all-targets --keep-going --message-format=json");
    assert_eq!([&message["reason"], &message["target"]["name"]], ["compiler-message", "solver"]);
    assert_eq!(message["message"]["spans"][0]["line_start"], 12);
}

#[test]
fn the_number_of_threads_changes_nothing() {
    // Many callers of a few functions, too large in all to be followed, so that threads need the same summaries at once.
    let padding = "    let cells = 1usize;\n".repeat(400);
    let mut text = RACY.replace("pub fn main", "fn race");
    for at in 0..8 {
        let next = (at + 1) % 8;
        text +=
            &format!("fn step{at}(n: usize) {{\n{padding}    race().ok();\n    if n > 0 {{ step{next}(n - 1) }}\n}}\n");
    }
    text.extend((0..64).map(|at| format!("pub fn entry{at}(n: usize) {{ step{}(n) }}\n", at % 8)));
    let folder = Folder::with(&[("Cargo.toml", &manifest("a", "")), ("src/lib.rs", &text)]);
    let report = |threads| {
        Call::of(folder.command("--format json").env("RAYON_NUM_THREADS", threads)).ends(1, "").stdout.clone()
    };
    let alone = report("1");
    assert!(alone.contains(RULE));
    ["2", "8", "8"].into_iter().for_each(|threads| assert_eq!(report(threads), alone));
}

#[test]
fn paths_for_ci_start_at_the_repository() {
    let folder = Folder::with(&[(".git/HEAD", ""), ("gpu/Cargo.toml", &manifest("a", "")), ("gpu/src/main.rs", RACY)]);
    folder.call("--manifest-path gpu/Cargo.toml --format github").prints("::error file=gpu/src/main.rs,line=12,");
    folder.call("--manifest-path gpu/Cargo.toml --format sarif").prints("\"uri\": \"gpu/src/main.rs\"");
}

#[test]
fn the_flag_wins_over_the_environment_for_colour() {
    let folder = Folder::racy("");
    let is_colored = |arguments, variable| {
        Call::of(folder.command(arguments).env("CARGO_TERM_COLOR", variable)).stderr.contains('\x1b')
    };
    assert!(is_colored("", "always") && is_colored("--color always", "never"));
    assert!(!is_colored("", "auto") && !is_colored("--color never", "always"));
}

#[test]
fn files_as_people_save_them_give_the_same_place() {
    let place = |text: String| {
        let (_, report) = Folder::with(&[("a b/ü.rs", &text)]).report("check .");
        each(&report, |finding| ["file", "line", "column"].map(|key| finding["locations"][0][key].clone()))
    };
    let plain = place(RACY.into());
    assert_eq!(plain.len(), 1);
    for text in [
        RACY.replace('\n', "\r\n"),
        format!("\u{feff}{RACY}"),
        RACY.replace("    ", "\t\t\t\t"),
        RACY.replace("cells", "größe").replace("universe", "übersall"),
        format!("#!/usr/bin/env rust-script\n{}", RACY.replacen('\n', " ", 1)),
    ] {
        assert_eq!(place(text), plain);
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_the_rest_is_checked() {
    let folder = Folder::racy("");
    folder.write("src/bin/half.rs", "use cudarc::driver; fn main( {");
    folder.write("src/bin/latin.rs", b"use cudarc::driver; // gr\xf6\xdfe\nfn main() {}");
    let (call, report) = folder.report("");
    call.ends(1, "error: `src/bin/half.rs` is not checked");
    assert_eq!(report["unmodelled"], json!(["src/bin/half.rs", "src/bin/latin.rs"]));
    folder.call("--bin half").closes(2, "the check is incomplete: `src/bin/half.rs` is not checked");
    folder.call(&format!("-A {RULE} --exclude-path src/bin")).closes(0, "no findings; checked");
}

#[test]
fn a_failure_still_writes_the_report() {
    let (call, report) = Folder::with(&[("Cargo.toml", "[package")]).report("");
    call.ends(2, "Cargo.toml");
    assert_eq!((&report["findings"], report["failures"].as_array().unwrap().len()), (&json!([]), 1));
}

#[test]
fn stats_count_the_calls() {
    Folder::racy("").call("--stats").ends(1, "MPI calls              1         1         1 (100%)");
}

#[test]
fn a_pass_says_what_it_covered() {
    let folder = Folder::racy("");
    folder.call(&format!("-A {RULE}")).closes(0, "no findings; checked 1 function and ");
    let launch = "fn step(s: &cudarc::driver::CudaStream, f: &cudarc::driver::CudaFunction) { s.launch_builder(f).launch(ONE); }";
    folder.write("src/main.rs", launch);
    folder.write("tile.cu", "__global__ void k(int *a) { __shared__ int s[64]; s[threadIdx.x] = a[0]; }");
    folder.call("").closes(0, "(1 kernel by samples, 1 launch site without the kernel's source)");
    let folder = Folder::racy("");
    let column = "fn clear(grid: u64) { cudarc::driver::sys::cuMemsetD2D8_v2(grid, 256, 0, 4, 64); }";
    folder.write("src/main.rs", column);
    folder.call("").closes(0, "(1 call by part of the bytes)");
    let clear = |at: &str, on: &str| format!("cudarc::driver::sys::cuMemsetD8Async({at}, 0, 64, {on});");
    let bounded = [
        (
            format!("fn f(p: u64, s: u64, n: usize) {{ for _ in 0..n {{ {} }} }}", clear("p", "s")),
            "1 loop by some passes",
        ),
        (
            format!("fn f(p: u64, a: u64, b: u64, n: u64) {{ {} {} }}", clear("p", "a"), clear("p + n", "b")),
            "1 access with an uncertain overlap",
        ),
        (
            format!(
                "pub struct On(pub u64); fn f(p: u64, a: u64, b: &On) {{ {} {} }}",
                clear("p", "a"),
                clear("p", "b.0")
            ),
            "1 access with two streams taken for one",
        ),
    ];
    for (program, bound) in bounded {
        folder.write("src/main.rs", &program);
        folder.call("").closes(0, &format!("({bound})"));
    }
    folder.write("src/main.rs", "fn main() {}");
    folder.call("").closes(0, "checked 1 file, and met no CUDA or MPI call");
    Folder::with(&[("notes.txt", "")]).call("check .").closes(2, "holds no Rust or CUDA source");
}

#[test]
fn every_format_says_that_the_check_is_incomplete() {
    for folder in [
        Folder::with(&[("Cargo.toml", "[package")]),
        Folder::with(&[("Cargo.toml", &manifest("a", "")), ("src/lib.rs", "fn (")]),
    ] {
        for (format, text) in [
            ("--format sarif", "\"executionSuccessful\": false"),
            ("--format github", "::error title=inflight::the check is incomplete"),
            ("--format json", "\"failures\": [\n"),
            ("--message-format json", "\"level\":\"error\""),
            ("--format short", ""),
        ] {
            folder.call(format).closes(2, "the check is incomplete: ").prints(text);
        }
    }
}

#[test]
fn a_dependencys_file_that_does_not_parse_is_only_not_understood() {
    let folder = Folder::with(&[
        ("app/Cargo.toml", &manifest("app", "halo = { path = \"../halo\" }")),
        ("app/src/main.rs", "fn main() { halo::exchange(); }"),
        ("halo/Cargo.toml", &manifest("halo", "")),
        ("halo/src/lib.rs", "use cudarc::driver; pub fn exchange( {"),
    ]);
    let app = Folder::at(folder.path.join("app"));
    app.call("").closes(0, "not understood").ends(0, "lib.rs` is not checked");
    app.call("-D warnings --format github").closes(1, "not understood").prints("::error ");
}

#[cfg(unix)]
#[test]
fn a_paths_text_starts_no_line() {
    let folder = Folder::with(&[("a\n::error::x\n.rs", RACY), ("::error::y.rs", RACY), ("b\n::error::z\n.rs", "fn (")]);
    for arguments in ["", "--format short", "--format github", "--write-baseline b.json", "--fix"] {
        let call = folder.call(&format!("check . {arguments}"));
        let mut lines = call.stdout.lines().chain(call.stderr.lines());
        assert!(!lines.any(|line| line.trim_start().starts_with("::error::")), "{call:#?}");
    }
}
