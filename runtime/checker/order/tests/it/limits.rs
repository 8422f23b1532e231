//! What the core remembers does not grow with the length of a run.

use inflight_order::{
    Actor, Context, Memory,
    Mode::{Read, Write},
    StreamKind,
};

use crate::rules::{BUFFER, FIRST, Process, SECOND};

const STEPS: u64 = 5_000;

fn assert_flat(step: impl FnMut(&mut Process, u64)) -> Process {
    assert_below(200, step)
}

fn assert_below(bound: usize, mut step: impl FnMut(&mut Process, u64)) -> Process {
    let mut process = Process::new();
    for index in 0..STEPS {
        step(&mut process, index);
        process.0.take_races();
        assert!(process.0.size() < bound, "{} things are remembered at step {index}", process.0.size());
    }
    process
}

#[test]
fn launches_with_no_wait() {
    assert_below(4200, |process, _| drop(process.touch(1, FIRST, Write, BUFFER)));
}

#[test]
fn new_addresses_streams_and_requests_in_every_step() {
    assert_flat(|process, index| {
        let (stream, bytes) =
            (process.0.create_stream(Context(0), StreamKind::Blocking), 2000 + index * 8..2008 + index * 8);
        let on_stream = Actor::Stream(stream);
        process.allocate(1, on_stream, bytes.clone(), Memory::Device);
        process.touch(2, on_stream, Write, bytes.clone());
        process.wait(on_stream);
        let request = process.touch(3, Actor::Request, Read, bytes.clone());
        process.0.complete(&request);
        process.free(4, on_stream, bytes.start, None);
        process.wait(on_stream);
        process.0.release(bytes);
        process.0.destroy_stream(stream);
    });
}

#[test]
fn a_race_in_every_step_is_one_finding_with_a_count() {
    let process = assert_flat(|process, _| {
        process.touch(1, FIRST, Write, BUFFER);
        process.touch(2, SECOND, Read, BUFFER);
        process.wait(FIRST);
        process.wait(SECOND);
    });
    assert_eq!(process.0.counts().collect::<Vec<_>>(), [(0, STEPS)]);
}

#[test]
fn what_is_forgotten_for_other_threads_is_counted() {
    let mut process = Process::new();
    let seat = process.0.take_seat(|_| 0).unwrap();
    for site in 0..STEPS {
        assert!(site > 1024 || process.0.forgotten() == 0);
        process.0.enter_seat(seat, |_| 0);
        process.touch(site, FIRST, Write, BUFFER);
        process.wait(FIRST);
        process.0.leave_seat(seat);
    }
    assert!(process.0.forgotten() > 0);
}

#[test]
fn an_access_long_before_many_others_still_races() {
    for others in [0, 100, STEPS] {
        let mut process = Process::new();
        process.touch(1, FIRST, Write, BUFFER);
        (0..others).for_each(|index| drop(process.touch(2, FIRST, Write, 1 << 20..(1 << 20) + index + 1)));
        process.touch(3, SECOND, Read, BUFFER);
        assert_eq!(process.0.take_races().len(), 1);
    }
}
