//! Random programs of three threads and three streams, each ordered by construction or short of one edge.
//!
//! Order is kept as plain sets of steps, which has nothing in common with the runtime's clocks.

use std::{
    collections::BTreeSet,
    hint::black_box,
    ops::Range,
    sync::{
        Mutex, OnceLock, RwLock,
        atomic::{AtomicBool, Ordering::*},
    },
    thread,
};

use crate::driver::{Pinned, Stream, Turns};

const THREADS: usize = 3;
const STREAMS: usize = 3;
const WORDS: usize = 24;
const ACCESSES: usize = 16;
const INDEX_BITS: u32 = 6;

#[derive(Clone)]
enum Action {
    Fill(usize, Range<usize>),
    Read(Range<usize>),
    Write(Range<usize>),
    Synchronize(usize),
    /// The two ends of a hand-over, which has the number of the first step.
    Give,
    Take(usize),
}

#[derive(Default)]
struct Builder {
    state: u64,
    steps: Vec<(usize, Action)>,
    /// The steps that each thread, and each stream's later work, follows.
    threads: [BTreeSet<usize>; THREADS],
    streams: [BTreeSet<usize>; STREAMS],
}

impl Builder {
    fn below(&mut self, end: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % end
    }

    fn push(&mut self, thread: usize, action: Action) {
        let index = self.steps.len();
        match action {
            Action::Fill(stream, _) => self.streams[stream].extend(self.threads[thread].iter().chain([&index])),
            Action::Read(_) | Action::Write(_) => _ = self.threads[thread].insert(index),
            Action::Synchronize(stream) => self.threads[thread].extend(&self.streams[stream]),
            Action::Give => {}
            Action::Take(given) => self.threads[thread].extend(self.threads[self.steps[given].0].clone()),
        }
        self.steps.push((thread, action));
    }

    fn hand_over(&mut self, from: usize, to: usize) {
        self.push(from, Action::Give);
        self.push(to, Action::Take(self.steps.len() - 1));
    }

    /// The earlier steps that conflict with this one and do not precede it.
    fn unordered(&self, thread: usize, action: &Action) -> Vec<usize> {
        let words = |action: &Action| match action {
            Action::Fill(_, words) | Action::Read(words) | Action::Write(words) => words.clone(),
            _ => 0..0,
        };
        let is_known = |index| {
            self.threads[thread].contains(index)
                || matches!(action, Action::Fill(on, _) if self.streams[*on].contains(index))
        };
        let conflicts = |other: &Action| {
            words(other).any(|word| words(action).contains(&word))
                && !matches!((action, other), (Action::Read(_), Action::Read(_)))
        };
        let all: Vec<usize> = (0..self.steps.len()).collect();
        all.iter().filter(|&index| conflicts(&self.steps[*index].1) && !is_known(index)).copied().collect()
    }

    /// Returns whether an edge was left out.
    fn build(&mut self, may_race: bool) -> bool {
        let (mut is_racy, omit_from) = (false, self.below(ACCESSES - 4));
        for count in 0..ACCESSES {
            let (thread, other, stream, len) =
                (self.below(THREADS), self.below(THREADS), self.below(STREAMS), 1 + self.below(8));
            let start = self.below(WORDS - len);
            let action = match self.below(4) {
                0 => Action::Read(start..start + len),
                1 => Action::Write(start..start + len),
                _ => Action::Fill(stream, start..start + len),
            };
            while let Some(&earlier) = self.unordered(thread, &action).first() {
                let (mut knower, earlier) = self.steps[earlier].clone();
                if let Action::Fill(stream, _) = earlier {
                    self.push(other, Action::Synchronize(stream));
                    knower = other;
                }
                // Two plain accesses that race are not the runtime's concern.
                let has_stream = [&action, &earlier].iter().any(|it| matches!(it, Action::Fill(..)));
                if may_race && !is_racy && count >= omit_from && has_stream && knower != thread {
                    is_racy = true;
                    break;
                }
                self.hand_over(knower, thread);
            }
            self.push(thread, action);
        }
        is_racy
    }
}

#[derive(Default)]
struct Means(AtomicBool, Mutex<()>, RwLock<()>, OnceLock<()>);

pub fn run(seed: u64) {
    let streams = [(); STREAMS].map(|()| Stream::new());
    for index in 0..1 << INDEX_BITS {
        let mut builder = Builder { state: seed << INDEX_BITS | u64::from(index), ..Builder::default() };
        let is_racy = builder.build(index % 2 == 1);
        let (steps, buffer, turns) = (&builder.steps, Pinned::new(), Turns::new());
        let means: Vec<Means> = steps.iter().map(|_| Means::default()).collect();
        let step = |turn: usize| match steps[turn].1.clone() {
            Action::Fill(stream, words) => streams[stream].fill(buffer, words),
            Action::Read(words) => _ = black_box(buffer.words(words).iter().sum::<u32>()),
            Action::Write(words) => buffer.words(words).fill(1),
            Action::Synchronize(stream) => streams[stream].synchronize(),
            Action::Give => match turn % 4 {
                0 => means[turn].0.store(true, Release),
                1 => drop(means[turn].1.lock()),
                2 => drop(means[turn].2.write()),
                _ => means[turn].3.set(()).unwrap(),
            },
            Action::Take(given) => match given % 4 {
                0 => assert!(means[given].0.load(Acquire)),
                1 => drop(means[given].1.lock()),
                2 => drop(means[given].2.read()),
                _ => assert!(means[given].3.get().is_some()),
            },
        };
        let carry_out = |thread| {
            let own = (0..steps.len()).filter(|&turn| steps[turn].0 == thread);
            own.for_each(|turn| turns.take(turn, || step(turn)));
            // The end of a thread makes edges of its own.
            turns.take(steps.len() + thread, || {});
        };
        thread::scope(|scope| {
            (0..THREADS).for_each(|it| _ = scope.spawn(move || spell(index, INDEX_BITS, &|| carry_out(it))))
        });
        streams.iter().for_each(|stream| stream.synchronize());
        println!("program {index} {}", if is_racy { "racy" } else { "ordered" });
    }
}

/// Spells `index` in the call chain, lowest bit innermost, so that each program's findings are its own.
fn spell(index: u32, bits: u32, run: &dyn Fn()) {
    let Some(rest) = bits.checked_sub(1) else { return run() };
    let next = || spell(index, rest, run);
    match index >> rest & 1 {
        0 => next(), // bit 0
        _ => next(), // bit 1
    }
}
