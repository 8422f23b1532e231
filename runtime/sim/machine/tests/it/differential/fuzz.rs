//! Garbles the instruction forms. The machine may refuse or compute anything then, but must not panic.
//!
//! `FUZZ_RUNS=100000 cargo test -p inflight-machine garbled` goes on for longer.

use fastrand::Rng;
use inflight_machine::Module;

use super::{THREADS, forms, values};
use crate::support::Device;

#[rustfmt::skip]
const ODD_PIECES: &[&str] = &[
    ".b128", ".pred", ".b8", ".f64", ".v8", ".param", ".const", "_", "-1", "0x7fffffffffffffff", "1.5", "cells", "input_param", "%tid.x",
    "%clock64", "{}", "{a, a, a, a, a}", "[0]", "[input_param+99]", "p|x", "global", "@p ", "call ", "ret", "bar.sync a, a;",
];

#[test]
fn garbled_instructions_never_panic() {
    let runs = std::env::var("FUZZ_RUNS").map_or(1000, |runs| runs.parse().expect("FUZZ_RUNS is a number"));
    let forms = forms::forms();
    let (mut finished, mut panicking) = (0, Vec::new());
    for form in (0..runs).map(|seed| garbled(&forms, &mut Rng::with_seed(seed))) {
        match std::panic::catch_unwind(|| finishes(&form)) {
            Ok(has_finished) => finished += u64::from(has_finished),
            Err(_) => panicking.push(form),
        }
    }
    assert!(panicking.is_empty(), "{panicking:#?}");
    assert!(finished > runs / 20, "only {finished} kernels ran to their end");
}

fn pieces(code: &str) -> Vec<&str> {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let pieces = code.as_bytes().chunk_by(|&a, &b| (is_word(a) || a == b'.') && is_word(b));
    pieces.map(|piece| str::from_utf8(piece).expect("the forms are ASCII")).collect()
}

fn garbled(forms: &[String], rng: &mut Rng) -> String {
    let mut pick = || forms[rng.usize(..forms.len())].rsplit_once(" : ").expect("a form has code");
    let ((types, code), (other_types, other)) = (pick(), pick());
    let (mut code, other) = (pieces(code), pieces(other));
    let kind = |piece: &str| (piece.starts_with('.'), piece.ends_with(char::is_alphanumeric));
    for _ in 0..rng.u8(1..3) {
        let at = rng.usize(..code.len());
        let pool = if rng.bool() { &other[..] } else { ODD_PIECES };
        let alike: Vec<_> = pool.iter().filter(|piece| kind(piece) == kind(code[at]) || rng.u8(..8) == 0).collect();
        code[at] = rng.choice(alike).unwrap_or(&"");
    }
    format!("{} : {}", if rng.u8(..4) == 0 { other_types } else { types }, code.concat())
}

fn finishes(form: &str) -> bool {
    let (device, batch) = (Device::default(), forms::batch(&[form.to_owned()]));
    let (Ok(module), [case]) = (Module::load(&batch.ptx, &device), &batch.cases[..]) else { return false };
    let input = values::rows(&case.args, THREADS).into_iter().skip(form.len() % 4 * THREADS * case.args.len());
    let args = [device.upload(&input.collect::<Vec<_>>()), device.upload(&[0u64; 4 * THREADS])];
    module.kernel(&case.kernel).is_some_and(|kernel| device.run(&kernel, 1, 40, &args).failure.is_none())
}
