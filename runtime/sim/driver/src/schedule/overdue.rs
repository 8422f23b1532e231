//! Lets work run that `--provoke` has held back for too long.
//!
//! A correct program may depend on work without a wait that the driver sees. It may block on a channel that a host
//! function signals, or in MPI while a peer needs its NCCL call, or poll a flag that a kernel sets in pinned memory.
//! Each time that a delay here runs out it is halved, so a program that does so in every step loses it about twice in
//! all.

use std::{
    sync::{LazyLock, Once, mpsc},
    thread,
    time::{Duration, Instant},
};

use super::{STATE, Ticket};
use crate::lock;

/// For interactive work, from its call.
const INTERACTIVE_DELAY: Duration = Duration::from_secs(1);
/// For all other work, from when the program last enqueued or ran any. A rank may well wait seconds for another.
const IDLE_DELAY: Duration = Duration::from_secs(5);
const LEAST_DELAY: Duration = Duration::from_millis(1);

pub fn watch_interactive(ticket: Ticket) {
    static WATCHED: LazyLock<mpsc::Sender<(Instant, Ticket)>> = LazyLock::new(|| {
        let (sender, receiver) = mpsc::channel();
        super::spawn(|| release_overdue(receiver));
        sender
    });
    let _ = WATCHED.send((Instant::now(), ticket));
}

pub fn watch_idleness() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| super::spawn(release_when_idle));
}

fn release_overdue(watched: mpsc::Receiver<(Instant, Ticket)>) {
    let mut delay = INTERACTIVE_DELAY;
    for (enqueued, ticket) in watched {
        if !ticket.is_done() {
            thread::sleep(delay.saturating_sub(enqueued.elapsed()));
        }
        if super::release(&[ticket]) {
            delay = (delay / 2).max(LEAST_DELAY);
        }
    }
}

fn release_when_idle() {
    let (mut delay, mut before) = (IDLE_DELAY, None);
    loop {
        thread::sleep(delay);
        let now = lock(&STATE).queue.resting_at();
        if now.is_some() && now == before && super::release_all() {
            delay = (delay / 2).max(LEAST_DELAY);
        }
        before = now;
    }
}
