//! Launches far too large to run here, whose footprints are known by hand.

use inflight_footprint::{Analysis, Direction, Extent, Span, Touched};

use crate::{MODULE, accesses, params};

const OUT: u64 = 0x7000_0000_0000;
const IN: u64 = 0x7100_0000_0000;

fn launch(kernel: &str, grid: [u32; 3], block: [u32; 3], params: &[u8]) -> Vec<Touched> {
    accesses(&mut Analysis::of(&MODULE, kernel).unwrap(), grid, block, params)
}

fn floats(mode: Direction, base: u64, first: u64, len: u64, stride: u64, count: u64) -> Touched {
    let runs = Span::strided(base + 4 * first, 4 * len, 4 * stride, count);
    Touched { mode, extent: Extent::Bytes(runs), guess: None }
}

fn writes(all: Vec<Touched>) -> Vec<Touched> {
    all.into_iter().filter(|access| access.mode == Direction::Write).collect()
}

#[test]
fn an_interior_sweep_leaves_the_border_alone() {
    let (width, height) = (4099, 4001);
    let params = params([OUT, IN], [width as i32, height as i32, 0]);
    let interior = [floats(Direction::Write, OUT, width + 1, width - 2, width, height - 2)];
    assert_eq!(writes(launch("exact_interior", [129, 501, 1], [32, 8, 1], &params)), interior);
    assert_eq!(writes(launch("exact_flat_interior", [65000, 1, 1], [256, 1, 1], &params)), interior);
    assert_eq!(
        launch("exact_nested", [1; 3], [1; 3], &params).iter().filter(|access| access.guess.is_some()).count(),
        0
    );
}

#[test]
fn a_periodic_stencil_reads_one_row_more_on_each_side() {
    let found = launch("exact_periodic", [65536, 1, 1], [256, 1, 1], &params([OUT, IN], [4095, 4094, 0]));
    assert_eq!(
        found,
        [floats(Direction::Read, IN, 0, 4095 * 4096, 0, 1), floats(Direction::Write, OUT, 0, 4095 * 4094, 0, 1)]
    );
}

#[test]
fn a_grid_stride_loop_of_a_million_laps_ends_at_its_bound() {
    let params = params([OUT, IN], [10_007, 9_973, 5]);
    let cells = 10_007 * 9_973;
    assert_eq!(
        writes(launch("exact_grid_stride", [3, 1, 1], [32, 1, 1], &params)),
        [floats(Direction::Write, OUT, 5, cells - 5, 0, 1)]
    );
    assert_eq!(
        writes(launch("exact_wide_grid_stride", [132, 1, 1], [256, 1, 1], &params)),
        [floats(Direction::Write, OUT, 5, cells, 0, 1)]
    );
}

#[test]
fn pointers_are_followed_into_structs() {
    let words = [7, OUT, 100, 200, 0, IN, 0, 0, 1].map(u64::to_le_bytes).concat();
    let found = launch("fields", [1; 3], [32, 1, 1], &words[..68]);
    assert_eq!(found, [floats(Direction::Read, IN, 0, 7, 0, 1), floats(Direction::Write, OUT, 200, 7, 0, 1)]);
}

#[test]
fn no_run_reaches_from_one_buffer_into_its_neighbour() {
    let found = launch("either", [2, 1, 1], [128, 1, 1], &params([OUT, OUT + 512], [0; 3]));
    assert_eq!(found, [0, 128].map(|first| floats(Direction::Write, OUT, first, 128, 0, 1)));
}

#[test]
fn an_index_from_memory_is_a_guess_at_the_whole_allocation() {
    let found = launch("gather", [1; 3], [32, 1, 1], &params([OUT, IN], [9, 0, 0]));
    let guesses: Vec<_> =
        found.iter().filter(|access| access.guess.is_some()).map(|access| (access.mode, &access.extent)).collect();
    assert_eq!(guesses, [(Direction::Read, &Extent::Allocation(IN))]);
    assert_eq!(writes(found), [floats(Direction::Write, OUT, 0, 9, 0, 1)]);
}

#[test]
fn what_follows_a_sort_is_exact() {
    let found = launch("sort", [1; 3], [1024, 1, 1], &params([OUT, IN], [1024, 0, 0]));
    assert!(found.iter().any(|access| access.extent == Extent::Allocation(IN)), "{found:?}");
    assert_eq!(writes(found), [floats(Direction::Write, OUT, 0, 1024, 0, 1)]);
}

#[test]
fn module_variables_and_loaded_pointers_are_named() {
    let found = launch("variable", [1; 3], [32, 1, 1], &IN.to_le_bytes());
    assert!(
        found.contains(&Touched { mode: Direction::Atomic, extent: Extent::Variable("total".into()), guess: None }),
        "{found:?}"
    );
    let follows = |kernel| Analysis::of(&MODULE, kernel).unwrap().follows_loaded_pointers();
    assert_eq!(["indirect", "own_or_indirect", "indirect_at"].map(follows), [true; 3]);
    assert_eq!(["gather", "gather_bytes"].map(follows), [false; 2]);
}
