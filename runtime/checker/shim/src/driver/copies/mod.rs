//! Copies and memsets: where their memory is, and so whether they make the host wait.

mod described;

use std::sync::atomic::Ordering::Relaxed;

use inflight_effects::{CopyCall, HostWait, On, Residence, Role, Space};
use inflight_order::{Access, Context, Memory, Mode, Span};
use smallvec::SmallVec;

pub use self::described::{described, node};
use super::{Entry, SUCCESS, is_strict, provoke};
use crate::{
    log,
    state::{self, Action, Kept, Queue, State},
    table::{Word, symbol},
};

/// `CU_MEMORYTYPE_DEVICE`.
const DEVICE: u32 = 2;

const ATTRIBUTE_MEMORY_TYPE: Word = Word(2);

/// A copy's source or destination.
struct End {
    /// Where the call says that it is.
    space: Space,
    spans: SmallVec<[Span; 1]>,
}

impl Entry<'_> {
    fn is_async(&self) -> bool {
        self.row().on != On::Default
    }
}

impl End {
    fn of(entry: &Entry, role: Role, space: Space) -> Self {
        if space == Space::Opaque {
            return Self::array();
        }
        let operands = entry.row().operands.iter().filter(|operand| operand.role == role);
        let accesses = operands.flat_map(|operand| entry.evaluate().accesses(operand));
        Self { space, spans: accesses.map(|access| access.span).collect() }
    }

    /// An array has no address.
    fn array() -> Self {
        log::unmodelled("CUDA arrays", "the accesses to an array, and to a texture or surface of it, are not checked");
        Self { space: Space::Opaque, spans: SmallVec::new() }
    }

    /// Where it is, and whether the program has set `SYNC_MEMOPS` on it.
    fn residence(&self) -> (Residence, bool) {
        let Some(address) = self.spans.first().map(|span| span.start()) else { return (Residence::Device, false) };
        let known = |state: &State| {
            state.order.block(address).map(|block| (block.memory, block.allocated.data.is_synchronous.load(Relaxed)))
        };
        let (memory, is_synchronous) = state::look(known).flatten().unzip();
        let residence = match memory {
            Some(Memory::Device) => Residence::Device,
            Some(Memory::Managed) => Residence::Managed,
            Some(Memory::Pinned | Memory::Registered) => Residence::Pinned,
            None if self.space == Space::Device || self.space == Space::Any && is_on_device(address) => {
                Residence::Device
            }
            None => Residence::Pageable,
        };
        (residence, is_synchronous == Some(true))
    }

    fn accesses(&self, mode: Mode) -> impl Iterator<Item = Access> {
        self.spans.iter().map(move |&span| Access::new(mode, span))
    }
}

/// For memory that the program did not get from a hooked call, such as a module's variable.
fn is_on_device(address: u64) -> bool {
    let mut kind = 0;
    // SAFETY: the attribute is an integer.
    unsafe { symbol!("cuPointerGetAttribute").call(&[Word::out(&mut kind), ATTRIBUTE_MEMORY_TYPE, Word(address)]) };
    kind == DEVICE
}

/// A copy whose operands its row gives.
pub fn linear(entry: &Entry, to: Space, from: Space, is_between_contexts: bool) -> Option<()> {
    entry.call()?;
    let ends = [End::of(entry, Role::Write, to), End::of(entry, Role::Read, from)];
    // On the null stream, a peer copy counts as one without a stream. cudarc's copies between devices rely on that.
    let is_implicit = entry.stream() == Word::NULL && entry.named("to_context").is_some();
    if is_between_contexts || is_implicit {
        return between(entry, [entry.named("to_context")?, entry.named("from_context")?], ends);
    }
    copy(entry, ends)
}

fn copy(entry: &Entry, [to, from]: [End; 2]) -> Option<()> {
    run(entry, &to, Some(&from))
}

#[inline(never)]
#[unsafe(link_section = ".text.often")]
pub fn set(entry: &Entry) -> Option<()> {
    // With a stream it never makes the host wait, wherever its memory is.
    let (true, [operand]) = (entry.is_async(), &entry.row().operands[..]) else { return set_in_full(entry) };
    let (origin, queue) = entry.queue()?;
    let repeatable = entry.repeatable();
    let accesses =
        repeatable.recall().unwrap_or_else(|| repeatable.evaluate(|it| it.accesses(operand), |all| Some(all)));
    super::submit_or_batch(origin, queue, &accesses, || entry.forward());
    Some(())
}

#[inline(never)]
fn set_in_full(entry: &Entry) -> Option<()> {
    run(entry, &End::of(entry, Role::Write, Space::Device), None)
}

fn run(entry: &Entry, to: &End, from: Option<&End>) -> Option<()> {
    let (_, queue) = entry.queue()?;
    let ((target, syncs_target), (source, syncs_source)) = (to.residence(), from.map(End::residence).unzip());
    let (is_captured, syncs_context) =
        state::look(|state| (state.graphs.frontier(queue).is_some(), state.contexts.is_synchronous(queue.context)))?;
    let syncs_memops = syncs_context || syncs_target || syncs_source == Some(true);
    let call = CopyCall { is_async: entry.is_async(), to: target, from: source, syncs_memops };
    let waits = if is_captured { HostWait::Nothing } else { call.wait(is_strict()) };
    let stays_in_flight = !is_captured && waits != HostWait::All;

    let mut accesses: Vec<_> = to.accesses(Mode::Write).collect();
    let reads: SmallVec<[_; 1]> = from.iter().flat_map(|from| from.accesses(Mode::Read)).collect();
    // The driver stages a pageable source during the call.
    if source == Some(Residence::Pageable) && stays_in_flight {
        entry.call()?.host(&reads);
    } else {
        accesses.extend(reads);
    }
    let is_pageable = |access: &&Access| {
        (if access.mode == Mode::Read { source } else { Some(target) }) == Some(Residence::Pageable)
            && !access.span.is_empty()
    };
    let action = match accesses.iter().find(is_pageable).copied() {
        Some(access) if is_captured => Action::TouchKept(accesses, Kept::new(access)),
        _ if target == Residence::Pageable && stays_in_flight => Action::TouchPageable(accesses),
        _ if waits == HostWait::Nothing => {
            super::submit_or_batch(entry.call()?.origin(), queue, &accesses, || entry.forward());
            return Some(());
        }
        _ => Action::Touch(accesses.into()),
    };
    submit(entry, queue, action, waits)
}

fn submit(entry: &Entry, queue: Queue, action: Action, waits: HostWait) -> Option<()> {
    let origin = entry.call()?.origin();
    let present = || state::with(|state| state.of_stream(queue));
    let mut covered = (waits == HostWait::Earlier).then(present).flatten();
    let status = super::submit(origin, queue, action, || {
        if waits == HostWait::All {
            covered = present();
        }
        covered.iter().for_each(|covered| provoke::release(&covered.point));
        entry.blocking(|| Some(covered.as_ref()?.point.clone()), || entry.forward())
    });
    let covered = covered.filter(|_| status == SUCCESS)?;
    state::with(|state| state.host_wait(origin, &covered, None))
}

/// A peer copy without a stream follows all work of the contexts concerned, and precedes all their later work.
fn between(entry: &Entry, contexts: [Word; 2], ends: [End; 2]) -> Option<()> {
    let (_, queue) = entry.on(Word::NULL)?;
    let contexts = [Context(contexts[0].0), Context(contexts[1].0), queue.context];
    let follow = |state: &mut State, context| state.order.stream_wait(queue.stream, &state.of_context(context).point);
    state::with(|state| contexts.map(|context| follow(state, context)));
    copy(entry, ends);
    state::with(|state| {
        let copied = state.of_stream(queue).point;
        contexts.into_iter().for_each(|context| state.context_wait(context, &copied));
    })
}
