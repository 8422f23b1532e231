//! What the machine code of several architectures says about each pointer.

use inflight_footprint::{Direction, MachineCode};

const SOURCE: &str = include_str!("directions.cu");

/// The arguments of a kernel, in which each pointer is its own place, and for each the uses that its name promises.
fn launch(signature: &str) -> (Vec<u8>, Vec<(u64, Option<Direction>)>) {
    let (mut params, mut expected) = (Vec::new(), Vec::new());
    for parameter in signature.split(", ") {
        let size = if parameter.starts_with("int ") && !parameter.contains('*') { 4 } else { 8 };
        params.resize(params.len().next_multiple_of(size), 0);
        let value = if parameter.contains('*') { (params.len() as u64 + 1) << 32 } else { 5 };
        params.extend(&value.to_le_bytes()[..size]);
        let modes: &[Direction] = match parameter.rsplit('*').next().unwrap().split('_').next().unwrap() {
            "in" => &[Direction::Read],
            "out" => &[Direction::Write],
            "both" => &[Direction::Read, Direction::Write],
            "atomic" => &[Direction::Atomic],
            _ => &[],
        };
        expected.extend(modes.iter().map(|&mode| (value, Some(mode))));
    }
    (params, expected)
}

fn is_pointer(word: u64) -> bool {
    word as u32 == 0 && word > 0
}

#[test]
fn each_pointer_has_the_direction_of_its_name() {
    for architecture in [75, 86, 90, 120] {
        let cubin = inflight_testkit::cubin(SOURCE, architecture);
        for (name, rest) in SOURCE.split("\nKERNEL ").skip(1).filter_map(|kernel| kernel.split_once('(')) {
            let (params, expected) = launch(rest.split_once(')').unwrap().0);
            let code = MachineCode::of(&cubin, name).unwrap();
            let uses = code.uses(&params, is_pointer);
            let used: Vec<_> =
                (0..params.len()).map(|at| if code.may_use(at / 8 * 8) { params[at] } else { 0 }).collect();
            assert_eq!(code.uses(&used, is_pointer), uses, "`{name}` for sm_{architecture}");
            let found: Vec<_> = uses.iter().map(|it| (it.address, it.mode)).collect();
            assert_eq!(found, expected, "`{name}` for sm_{architecture}");
            let are_sure = uses.iter().all(|it| it.is_sure);
            assert_eq!(are_sure, architecture <= 90 && name != "either", "`{name}` for sm_{architecture}");
        }
    }
}

#[test]
fn a_damaged_cubin_gives_no_panic() {
    let (cubin, mut random) = (inflight_testkit::cubin(SOURCE, 90), fastrand::Rng::with_seed(1));
    let understood = (0..100).filter(|_| {
        let mut damaged = cubin.clone();
        (0..200).for_each(|_| damaged[random.usize(..cubin.len())] = random.u8(..));
        MachineCode::of(&damaged, "strided").map(|code| code.uses(&[1; 40], |_| true)).is_some()
    });
    assert!(understood.count() > 0);
}
