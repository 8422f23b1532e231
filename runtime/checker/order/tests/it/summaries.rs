//! Work that is repeated as a whole.

use std::{ops::Range, sync::Arc};

use inflight_order::{Access, Actor, Memory, Mode::Write, Span, Stream, Summary};

use crate::rules::{BUFFER, FIRST, Process, SECOND};

fn summary(process: &mut Process, bytes: Range<u64>) -> Arc<Summary<()>> {
    let accesses = [Access::new(Write, Span::new(bytes.start, bytes.end - bytes.start))];
    let op = process.touch(1, FIRST, Write, bytes);
    process.wait(FIRST);
    Arc::new(process.0.summarize([(&op, &accesses[..])], |(), ()| (1, ())))
}

fn repeat(process: &mut Process, summary: &Arc<Summary<()>>) -> bool {
    let op = process.0.enqueue(Stream(0), 2, ());
    process.0.repeat(&op, summary)
}

#[test]
fn a_new_block_at_its_address_ends_a_summary() {
    let mut process = Process::new();
    let summary = summary(&mut process, BUFFER);
    assert!(repeat(&mut process, &summary));
    process.allocate(3, Actor::Host, BUFFER, Memory::Device);
    assert!(!repeat(&mut process, &summary));
}

#[test]
fn a_repetition_that_one_thread_has_waited_for_still_races_with_another() {
    let mut process = Process::new();
    let summaries = [1000..1050, 1050..1100].map(|bytes| summary(&mut process, bytes));
    let [one, other] = [(); 2].map(|()| process.0.take_seat(|_| 0).unwrap());
    for summary in &summaries {
        process.0.enter_seat(one, |_| 0);
        assert!(repeat(&mut process, summary));
        process.wait(FIRST);
        process.0.leave_seat(one);
    }
    process.0.enter_seat(other, |_| 0);
    process.touch(3, SECOND, Write, 1000..1001);
    assert_eq!(process.0.take_races().len(), 1);
}
