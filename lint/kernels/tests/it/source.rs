//! Findings point at the right place, however the text reached the compiler.

use std::path::Path;

use inflight_kernels::{Compiler, Module, Options, Source};

use crate::{module, module_at, races_of};

const BODY: &str = "__shared__ int s[64]; s[threadIdx.x] = 1; out[threadIdx.x] = s[63 - threadIdx.x];";

/// The text at the primary place of the only finding.
#[track_caller]
fn blamed(module: &Module, file: &str) -> String {
    let races = races_of(module, &|_| Vec::new());
    assert_eq!(races.len(), 1);
    let place = &races[0].finding.locations[0];
    let line = file.trim_start_matches('\u{feff}').lines().nth(place.line as usize - 1).unwrap();
    line.chars().take(place.end.unwrap().1 as usize - 1).skip(place.column as usize - 1).collect()
}

#[test]
fn files_as_people_save_them() {
    let text = format!("\u{feff}// größe\r\n__global__ void k(int *out) {{\r\n\t/* ü */ {BODY}\r\n}}\r\n");
    assert_eq!(blamed(&module(&text), &text), "s[63 - threadIdx.x]");
}

#[test]
fn rust_literals() {
    let escaped = format!("\"extern \\\"C\\\" __global__ void k(int *out) {{\\n\\\n    {BODY} }}\"");
    let raw = format!("r#\"extern \"C\" __global__ void k(int *out) {{\n{BODY} }}\"#");
    for literal in [escaped, raw] {
        let rust = format!("const É: &str = {literal};");
        let token = rust.len() - 1 - literal.len()..rust.len() - 1;
        let source = Source::default().literal(Path::new("main.rs"), rust.as_str().into(), token);
        assert_eq!(blamed(&Module::new(source, Default::default()), &rust), "s[63 - threadIdx.x]");
    }
}

#[test]
fn format_templates() {
    let rust = format!("\"__global__ void k({{}} *out) {{{{ {} }}}}\"", BODY.replace("64", "{width}"));
    let value = |name: &str| Some(if name == "width" { "64" } else { "int" }.to_owned());
    let source = Source::default().format(Path::new("main.rs"), rust.as_str().into(), 0..rust.len(), &value);
    assert_eq!(blamed(&Module::new(source, Default::default()), &rust), "s[63 - threadIdx.x]");
}

#[test]
fn a_macro_is_blamed_where_it_is_used() {
    let text = "#define MIRROR(a) a[63 - threadIdx.x]
        __global__ void k(int *out) { __shared__ int s[64]; s[threadIdx.x] = 1; out[0] = MIRROR(s); }";
    assert_eq!(blamed(&module(text), text), "MIRROR(s)");
}

#[test]
fn headers_and_defines() {
    let folder = tempfile::tempdir().unwrap();
    let header =
        "#pragma once\n#if defined(SAFE) && SAFE > 1\n#define WAIT __syncthreads();\n#else\n#define WAIT\n#endif";
    std::fs::write(folder.path().join("wait.cuh"), header).unwrap();
    let text = format!("#include \"wait.cuh\"\n__global__ void k(int *out) {{ {} }}", BODY.replace("1; ", "1; WAIT "));
    assert_eq!(blamed(&module_at(&folder.path().join("k.cu"), &text), &text), "s[63 - threadIdx.x]");

    let options =
        Options { defines: vec!["SAFE=2".into()], include_dirs: vec![folder.path().into()], ..Options::default() };
    let safe = Module::new(Source::default().file(Path::new("k.cu"), text.into()), Compiler::new(options));
    assert!(races_of(&safe, &|_| Vec::new()).is_empty());
}

#[test]
fn a_header_is_found_by_its_name_and_means_what_each_file_makes_it() {
    let folder = tempfile::tempdir().unwrap();
    let header = folder.path().join("include/util/wait.cuh");
    std::fs::create_dir_all(header.parent().unwrap()).unwrap();
    std::fs::write(&header, "__device__ void pause() { WAIT; }").unwrap();
    let compiler = Compiler::new(Options { headers: vec![header], ..Options::default() });
    let races = |wait: &str| {
        let body = BODY.replace("1; ", "1; pause(); ");
        let text = format!("#define WAIT {wait}\n#include <util/wait.cuh>\n__global__ void k(int *out) {{ {body} }}");
        let source = Source::default().file(&folder.path().join("src/k.cu"), text.into());
        races_of(&Module::new(source, compiler.clone()), &|_| Vec::new()).len()
    };
    assert_eq!(["__syncthreads()", "__threadfence()", "__syncthreads()"].map(races), [0, 1, 0]);
}

#[test]
fn a_syntax_error_spoils_one_item_only() {
    let text = format!("__device__ int broken(int x) {{ return x +* ; @ }}\n__global__ void k(int *out) {{ {BODY} }}");
    assert_eq!(blamed(&module(&text), &text), "s[63 - threadIdx.x]");
}
