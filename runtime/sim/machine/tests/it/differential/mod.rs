//! Compares the machine with a real GPU, on each instruction form and on generated kernels.
//!
//! `digests.txt` holds what one computed, so the comparison needs no GPU. With one of compute capability 9.0,
//! `cargo test -p inflight-machine -- --ignored gpu` compares value by value, and with `BLESS=1` rewrites that file.

mod forms;
mod fuzz;
mod generated;
mod gpu;
mod values;

use std::collections::HashMap;

use crate::assert_clean;
use crate::support::Device;
use values::Domain;

const THREADS: usize = 128;

/// A kernel that takes two arrays of `u64`, for its arguments and its results, each with one row for each thread.
struct Case {
    name: String,
    kernel: String,
    args: Vec<Domain>,
    results: Vec<Domain>,
}

/// A module and its cases.
struct Batch {
    ptx: String,
    cases: Vec<Case>,
}

impl Case {
    fn input(&self) -> Vec<u64> {
        values::rows(&self.args, THREADS)
    }

    /// Leaves out of the results what PTX does not define.
    fn defined(&self, output: Vec<u64>) -> Vec<u64> {
        output.into_iter().zip(self.results.iter().cycle()).map(|(bits, domain)| domain.defined(bits)).collect()
    }
}

impl Batch {
    fn on_machine(&self) -> Vec<Vec<u64>> {
        let device = Device::default();
        let module = device.load(&self.ptx);
        let run = |case: &Case| {
            let input = case.input();
            let rows = input.len() / case.args.len();
            let args = [device.upload(&input), device.upload(&vec![0u64; rows * case.results.len()])];
            let kernel = module.kernel(&case.kernel).expect("the batch has the kernel");
            assert_clean(&device.run(&kernel, (rows / THREADS) as u32, THREADS as u32, &args));
            case.defined(device.download(args[1]))
        };
        self.cases.iter().map(run).collect()
    }
}

/// Unlike the standard library's hashes this one stays the same.
fn digest(words: &[u64]) -> String {
    let mix = |state: u64, word: &u64| (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(31) ^ state >> 7;
    format!("{:016x}", words.iter().fold(1, mix))
}

fn assert_matches_digests(batches: &[Batch]) {
    let lines = include_str!("digests.txt").lines().filter_map(|line| line.split_once(' '));
    let recorded: HashMap<_, _> = lines.map(|(digest, name)| (name, digest)).collect();
    let outputs = batches.iter().flat_map(|batch| batch.cases.iter().zip(batch.on_machine()));
    let differing = outputs.filter(|(case, output)| recorded.get(&*case.name) != Some(&&*digest(output)));
    let names: Vec<_> = differing.map(|(case, _)| &case.name).collect();
    assert!(names.is_empty(), "these differ from the GPU's results, or have none recorded: {names:#?}");
}

#[test]
fn instruction_forms_match_the_recorded_results() {
    assert_matches_digests(&forms::batches());
}

#[test]
fn generated_kernels_match_the_recorded_results() {
    assert_matches_digests(&generated::batches());
}
