//! Makes a program step by step, and puts a wait before each step that would race.
//!
//! Order is kept as plain sets of steps, which has nothing in common with the runtime's clocks.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::program::{BLOCKING, BUFFERS, Cells, EVENTS, LEGACY, Program, STREAMS, Statement, WORDS, overlap};

const ACCESSES: usize = 24;

/// Indices of steps.
type Set = BTreeSet<usize>;

#[derive(Default)]
struct Builder {
    steps: Vec<Statement>,
    /// The steps that the host has seen finished.
    host: Set,
    /// The steps that each stream's later work follows.
    streams: [Set; STREAMS],
    events: [Set; EVENTS],
    /// The step of each post.
    posts: Vec<usize>,
}

/// A program that is ordered, or if `racy`, one that lacks a wait as long as it needs any.
pub fn program(random: &mut Rng, racy: bool) -> Program {
    let (mut builder, mut is_racy, omit_from) = (Builder::default(), false, random.usize(..ACCESSES - 4));
    for index in 0..ACCESSES {
        if random.u8(..3) == 0 {
            builder.push(idle_wait(random));
        }
        let step = access(random);
        while let Some(earlier) = builder.unordered_with(&step) {
            if racy && !is_racy && index >= omit_from {
                is_racy = true;
                break;
            }
            builder.order(random, earlier, step.stream());
        }
        builder.push(step);
    }
    for post in 0..builder.posts.len() {
        builder.push(Statement::Finish { post, polls: false });
    }
    Program { steps: builder.steps, is_racy }
}

fn cells(random: &mut Rng, len: usize) -> Cells {
    let start = random.usize(..BUFFERS) * WORDS + random.usize(..=WORDS - len);
    start..start + len
}

fn access(random: &mut Rng) -> Statement {
    let (stream, len) = (random.usize(..STREAMS), random.usize(1..=WORDS / 2));
    let to = cells(random, len);
    let from = std::iter::repeat_with(|| cells(random, len)).find(|from| !overlap(from, &to)).expect("endless");
    match random.u8(..12) {
        0 => Statement::Set { stream, to, value: random.u32(..) },
        1 | 2 => Statement::Copy { stream, to, from },
        3 | 4 => Statement::Increment { at: (BUFFERS - 1) * WORDS + random.usize(..WORDS) },
        5 => Statement::Shift { to, from },
        6 => Statement::Post { to, from },
        _ => Statement::Mix { stream, to, from },
    }
}

/// A wait that was not chosen to order anything, though it may.
fn idle_wait(random: &mut Rng) -> Statement {
    let (stream, event) = (random.usize(..STREAMS), random.usize(..EVENTS));
    match random.u8(..6) {
        0 => Statement::EventWait { event, polls: random.bool() },
        1 => Statement::Synchronize { stream, polls: random.bool() },
        2 | 3 => Statement::StreamWait { stream, event },
        _ => Statement::Record { event, stream },
    }
}

impl Builder {
    /// What new work on a stream follows.
    fn behind(&self, stream: usize) -> Set {
        match stream {
            LEGACY | BLOCKING => &self.streams[LEGACY] | &self.streams[BLOCKING],
            _ => self.streams[stream].clone(),
        }
    }

    fn unordered_with(&self, step: &Statement) -> Option<usize> {
        let known = &self.host | &step.stream().map(|stream| self.behind(stream)).unwrap_or_default();
        (0..self.steps.len()).find(|index| !known.contains(index) && self.steps[*index].conflicts_with(step))
    }

    /// Puts the step `earlier` before new work on the stream `waiter`, or before the host.
    fn order(&mut self, random: &mut Rng, earlier: usize, waiter: Option<usize>) {
        let (event, polls) = (random.usize(..EVENTS), random.bool());
        let Some(producer) = self.steps[earlier].stream() else {
            let post = self.posts.iter().position(|&step| step == earlier).expect("only streams and posts run late");
            return self.push(Statement::Finish { post, polls });
        };
        match (random.u8(..10), waiter) {
            (0, _) => self.push(Statement::SynchronizeAll),
            (1 | 2, _) => self.push(Statement::Synchronize { stream: producer, polls }),
            (choice, waiter) => {
                self.push(Statement::Record { event, stream: producer });
                // A third stream relays the edge; the caller asks again until the waiter has it.
                let waiter = if choice == 3 { Some(random.usize(..STREAMS)) } else { waiter };
                self.push(
                    waiter.map_or(Statement::EventWait { event, polls }, |stream| Statement::StreamWait {
                        stream,
                        event,
                    }),
                );
            }
        }
    }

    fn push(&mut self, step: Statement) {
        let index = self.steps.len();
        match step {
            Statement::Set { stream, .. } | Statement::Copy { stream, .. } | Statement::Mix { stream, .. } => {
                self.streams[stream] = &self.behind(stream) | &Set::from([index]);
            }
            Statement::Increment { .. } | Statement::Shift { .. } => _ = self.host.insert(index),
            Statement::Post { .. } => self.posts.push(index),
            Statement::Finish { post, .. } => _ = self.host.insert(self.posts[post]),
            Statement::Record { event, stream } => self.events[event] = self.behind(stream),
            Statement::StreamWait { stream, event } => {
                self.streams[stream] = &self.behind(stream) | &self.events[event]
            }
            Statement::EventWait { event, .. } => self.host.extend(&self.events[event]),
            Statement::Synchronize { stream, .. } => self.host.extend(self.behind(stream)),
            Statement::SynchronizeAll => self.host.extend(self.streams.iter().flatten()),
        }
        // The host waits for a copy from host to host.
        if let Statement::Copy { stream, to, from } = &step
            && to.start.min(from.start) >= (BUFFERS - 1) * WORDS
        {
            self.host.extend(&self.streams[*stream]);
        }
        self.steps.push(step);
    }
}
