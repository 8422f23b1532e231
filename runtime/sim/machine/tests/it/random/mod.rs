//! Random kernels, of which exactly the racy ones must have findings, and only on lines that race.
//!
//! `SEEDS=0..20000 cargo test --release -p inflight-machine random -- --nocapture` tries more.

mod model;
mod ptx;

use fastrand::Rng;
use inflight_machine::FaultKind;

use crate::support::{Device, launch, params};
use model::{Kernel, MEMORY_BYTES, Memory};

#[derive(Debug, Default)]
struct Counts {
    ordered: usize,
    in_lockstep: usize,
    shared_races: usize,
    global_races: usize,
}

#[test]
fn exactly_the_racy_random_kernels_have_findings() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..200".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range");
    let (mut counts, mut wrong) = (Counts::default(), Vec::new());
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut random = Rng::with_seed(seed);
        let ordered = Kernel::ordered(&mut random);
        for kernel in [ordered.spoiled(&mut random), ordered] {
            wrong.extend(judge(&kernel, &mut counts).err().map(|error| format!("seed {seed}: {error}\n{kernel}")));
        }
    }
    println!("{counts:?}");
    assert!(wrong.is_empty(), "{} verdicts are wrong:\n{}", wrong.len(), wrong[..wrong.len().min(8)].join("\n"));
    let Counts { ordered, in_lockstep, shared_races, global_races } = counts;
    assert!([in_lockstep, shared_races, global_races].iter().all(|count| 10 * count > ordered), "the mix is poor");
}

fn judge(kernel: &Kernel, counts: &mut Counts) -> Result<(), String> {
    let device = Device::default();
    let decoded = device.load(&ptx::of(kernel)).kernel("random").unwrap();
    let args = [(); 4].map(|()| device.upload(&[0u8; MEMORY_BYTES]));
    let (params, block) = (params(&decoded, &args), [kernel.threads / kernel.rows, kernel.rows, 1]);
    let (outcome, in_lockstep) = device.run_both_ways(&decoded, &launch([kernel.blocks, 1, 1], block, &params));
    assert!(outcome.failure.is_none(), "{:?}\n{kernel}", outcome.failure);
    let races = kernel.races();
    for fault in &outcome.faults {
        let mut lines = [&fault.access, fault.other.as_ref().unwrap_or(&fault.access)].map(|it| it.place.line as usize);
        lines.sort_unstable();
        let kind = |memory| if memory == Memory::Shared { FaultKind::SharedRace } else { FaultKind::GlobalRace };
        if !races.iter().any(|&(pair, memory)| pair.map(|index| index + 1) == lines && kind(memory) == fault.kind) {
            return Err(format!("a false alarm: {fault:?}"));
        }
    }
    *match races.first() {
        None => &mut counts.ordered,
        Some(_) if outcome.faults.is_empty() => return Err(format!("these races were missed: {races:?}")),
        Some((_, Memory::Shared)) => &mut counts.shared_races,
        Some(_) => &mut counts.global_races,
    } += 1;
    counts.in_lockstep += usize::from(in_lockstep);
    Ok(())
}
