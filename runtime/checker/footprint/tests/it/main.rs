use std::sync::LazyLock;

use inflight_footprint::{Analysis, Launch, Touched};

mod directions;
mod generate;
mod large;
mod oracle;

static MODULE: LazyLock<inflight_ptx::Module> =
    LazyLock::new(|| inflight_ptx::parse(&inflight_testkit::compile(include_str!("kernels.cu"), &[])).unwrap());

fn params(pointers: [u64; 2], scalars: [i32; 3]) -> Vec<u8> {
    pointers.into_iter().flat_map(u64::to_le_bytes).chain(scalars.into_iter().flat_map(i32::to_le_bytes)).collect()
}

fn accesses(analysis: &mut Analysis, grid: [u32; 3], block: [u32; 3], params: &[u8]) -> Vec<Touched> {
    let mut all = Vec::new();
    analysis.for_each_access(&Launch { grid, block, params }, |access| all.push(access));
    all
}
