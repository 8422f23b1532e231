//! Seeded launches, whose computed footprints are compared with what the machine saw them touch.

#![allow(unsafe_code)]

use std::{collections::BTreeSet, ops::Range, sync::atomic::AtomicU32};

use fastrand::Rng;
use inflight_footprint::{Analysis, Direction, Extent, Touched};
use inflight_machine::{Host, Launch, Module, Purpose};

use crate::{accesses, generate, params};

const FLOATS: usize = 1 << 15;

/// `out`, `in`, and room for the module's variables.
struct Memory([Vec<AtomicU32>; 3]);

impl Memory {
    fn new(rng: &mut Rng) -> Self {
        Self([(); 3].map(|()| (0..FLOATS).map(|_| AtomicU32::new(f32::from(rng.u8(..6)).to_bits())).collect()))
    }

    fn range(&self, index: usize) -> Range<u64> {
        let range = self.0[index].as_ptr_range();
        range.start as u64..range.end as u64
    }

    /// An aligned address with room on both sides.
    fn inside(&self, index: usize, rng: &mut Rng) -> u64 {
        self.range(index).start.next_multiple_of(256) + 256 * rng.u64(8..16)
    }
}

// SAFETY: the ranges are atomics, which live as long as `self`.
unsafe impl Host for Memory {
    fn allocation(&self, address: u64) -> Option<Range<u64>> {
        (0..3).map(|index| self.range(index)).find(|range| range.contains(&address))
    }

    fn allocate(&self, _len: u64, _purpose: Purpose) -> Option<u64> {
        Some(self.range(2).start.next_multiple_of(256))
    }

    fn free(&self, _address: u64) {}

    fn keep_waiting(&self) -> bool {
        false
    }
}

/// The bytes in `out` and `in` that these accesses name exactly, and the ranges that they give as a whole.
fn claimed<'a>(accesses: impl Iterator<Item = &'a Touched>, memory: &Memory) -> (BTreeSet<u64>, Vec<Range<u64>>) {
    let (mut bytes, mut wholes) = (BTreeSet::new(), Vec::new());
    for access in accesses {
        match access.extent {
            Extent::Bytes(span)
                if access.guess.is_some() && span.layout().0.saturating_mul(span.layout().2) > 1 << 16 =>
            {
                wholes.push(span.start()..span.end());
            }
            Extent::Bytes(span) => bytes.extend(span.rows().flatten()),
            Extent::Allocation(address) => wholes.extend(memory.allocation(address)),
            Extent::Variable(_) => {}
        }
    }
    (bytes, wholes)
}

/// Checks `launches` launches of each kernel. Returns those that got a guess.
fn compare(source: &str, options: &[&str], launches: usize) -> BTreeSet<String> {
    let ptx = &inflight_testkit::compile(source, options);
    let rng = &mut Rng::with_seed(7);
    let memory = Memory::new(rng);
    let (parsed, module) = (inflight_ptx::parse(ptx).unwrap(), Module::load(ptx, &memory).unwrap());
    let kernels = source.split("\nKERNEL(").skip(1).map(|rest| rest.split_once(')').unwrap());
    let mut guessed = BTreeSet::new();
    for (name, body) in kernels {
        let (kernel, mut analysis) = (module.kernel(name).unwrap(), Analysis::of(&parsed, name).unwrap());
        for _ in 0..launches {
            let grid = [rng.u32(1..5), rng.u32(1..3), rng.u32(1..3)];
            let block = [rng.choice([1, 7, 16, 32, 64]).unwrap(), rng.u32(1..4), rng.u32(1..3)];
            let scalars = [rng.i32(1..40), rng.i32(1..12), rng.i32(1..5)];
            // The second launch differs only in where its buffers are, so it is answered from the cache.
            for _ in 0..2 {
                let params = params([memory.inside(0, rng), memory.inside(1, rng)], scalars);
                let computed = accesses(&mut analysis, grid, block, &params);
                let launch = Launch { grid, block, dynamic_shared_bytes: 0, params: &params, cooperative: false };
                let seen = kernel.run(&launch, &memory);
                let what = format!("{name}{body} on {grid:?} x {block:?} with {scalars:?}");
                assert!(seen.failure.is_none(), "{what}: {:?}", seen.failure);

                for (mode, ranges) in
                    [(Direction::Read, seen.reads), (Direction::Write, seen.writes), (Direction::Atomic, seen.atomics)]
                {
                    let truth: BTreeSet<_> =
                        ranges.into_iter().flatten().filter(|byte| !memory.range(2).contains(byte)).collect();
                    let of_mode = || computed.iter().filter(|access| access.mode == mode);
                    let (bytes, wholes) = claimed(of_mode(), &memory);
                    let is_missed = |byte: &&u64| !wholes.iter().any(|whole| whole.contains(byte));
                    let missed = truth.difference(&bytes).find(is_missed);
                    assert_eq!(missed, None, "{what}: a {mode:?} is missing from {computed:?}");
                    let (certain, _) = claimed(of_mode().filter(|access| access.guess.is_none()), &memory);
                    let invented = certain.difference(&truth).next();
                    assert_eq!(invented, None, "{what}: a {mode:?} in {computed:?} did not happen");
                }
                if computed.iter().any(|access| access.guess.is_some()) {
                    guessed.insert(name.to_owned());
                }
            }
        }
    }
    guessed
}

#[test]
fn footprints_contain_what_ran_and_are_exact_unless_they_say_otherwise() {
    let mut guessed = compare(include_str!("kernels.cu"), &[], 4);
    assert!(guessed.contains("gather"));
    guessed.retain(|name| name.starts_with("exact_"));
    assert_eq!(guessed, BTreeSet::new());
}

#[test]
fn the_same_holds_without_optimization() {
    let guessed = compare(include_str!("kernels.cu"), &["-G"], 1);
    assert!(!guessed.contains("exact_interior"), "{guessed:?}");
}

#[test]
fn the_same_holds_for_random_kernels() {
    let seeds = std::env::var("SEEDS").map_or(1, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let guessed = compare(&generate::kernels(seed, 40), &[], 2);
        assert!(guessed.len() < 20, "{guessed:?}");
    }
}
