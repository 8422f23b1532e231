//! Carries out the rows of `inflight_effects` for the driver. The build script exports a hook for each.

use inflight_effects::{Action, Awaited, On, Row};

use super::{Entry, callbacks, contexts, copies, events, graphs, ipc, launches, memory, modules, signals, streams};
use crate::{
    log, state,
    table::{Symbol, Word, export},
};

include!(concat!(env!("OUT_DIR"), "/driver.rs"));

/// # Safety
/// `arguments` are the program's for `function`.
unsafe fn run(function: &'static Symbol, arguments: &[Word]) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { super::run(function, arguments, dispatch) }
}

/// Launches and memsets are by far the most frequent, and do not go through the large function for all others.
#[unsafe(link_section = ".text.often")]
fn dispatch(entry: &Entry) {
    match *entry.row() {
        Row { action: Action::Launch { function, arguments }, gap: None, .. } => {
            launches::launch(entry, entry[function], arguments);
        }
        Row { action: Action::Memset, gap: None, .. } => _ = copies::set(entry),
        _ => carry_out(entry),
    }
}

#[inline(never)]
fn carry_out(entry: &Entry) {
    if matches!(entry.row().action, Action::Unmodelled)
        && entry.name().starts_with("cuIpcOpen")
        && ipc::open(entry).is_some()
    {
        return;
    }
    act(entry);
    if let Some(gap) = entry.row().gap.filter(|_| entry.done().is_some()) {
        log::unmodelled(entry.name(), gap);
    }
}

#[inline(always)]
fn act(entry: &Entry) -> Option<()> {
    let is_on_stream = entry.row().on != On::Host;
    match entry.row().action {
        Action::CreateContext { flags } | Action::SetContextFlags { flags } => contexts::set_flags(entry, entry[flags]),
        Action::EndContext { if_unused } => contexts::end(entry, if_unused),
        Action::CreateStream { out, .. } => streams::created(entry, entry[out]),
        Action::DestroyStream { stream } => streams::destroy(entry[stream]),
        Action::DestroyEvent { event } => events::destroy(entry[event]),
        Action::Record { event } => events::record(entry, entry[event]),
        Action::WaitEvent { event } => events::stream_wait(entry, entry[event]),
        Action::RecordContext { context, event } => events::record_context(entry, entry[context], entry[event]),
        Action::ContextWaitEvent { context, event } => events::context_wait(entry, entry[context], entry[event]),
        Action::Synchronize(awaited) => wait(entry, awaited, true),
        Action::Query(awaited) => wait(entry, awaited, false),
        Action::AwaitSignal => signals::awaits(entry),
        Action::Signal => signals::signals(entry),
        Action::SignalAndAwait => signals::awaits(entry).and_then(|()| signals::signals(entry)),

        Action::Allocate { memory, .. } if is_on_stream => memory::pools::allocate(entry, memory),
        Action::Allocate { ref bytes, memory, .. } => memory::allocate(entry, bytes, memory),
        Action::Free { address, .. } if is_on_stream => memory::pools::free(entry, entry[address].0),
        Action::Free { address, memory } => memory::free(entry, entry[address].0, memory::freed_with(memory)),
        Action::Register { address, bytes } => memory::register(entry, entry[address].0, entry[bytes].0),
        Action::Unregister { address } => memory::free(entry, entry[address].0, &[inflight_order::Memory::Registered]),
        Action::Map { address, bytes } => memory::mapping::map(entry, entry[address].0, entry[bytes].0),
        Action::Unmap { address, bytes } => memory::mapping::unmap(entry, entry[address].0, entry[bytes].0),
        Action::SetPointerAttribute { value, attribute, address } => {
            memory::set_attribute(entry, entry[address].0, entry[attribute], entry[value])
        }

        Action::Copy { to, from, is_between_contexts } => copies::linear(entry, to, from, is_between_contexts),
        Action::DescribedCopy(form) => copies::described(entry, form),
        Action::Memset => copies::set(entry),
        Action::Mark => memory::mark(entry),
        Action::HostFunction { is_told_status } => callbacks::launch(entry, is_told_status).map(drop),
        Action::LoadFunction { out, module, name } => modules::look_up(entry, entry[out], entry[module], entry[name]),
        Action::Launch { function, arguments } => launches::launch(entry, entry[function], arguments),

        Action::BeginCapture => graphs::begin_capture(entry),
        Action::EndCapture { out } => graphs::end_capture(entry, entry[out]),
        Action::CloneGraph { out, graph } => graphs::clone(entry, entry[out], entry[graph]),
        Action::Instantiate { out, graph } => graphs::instantiate(entry, entry[out], entry[graph]),
        Action::LaunchGraph { graph } => graphs::launch(entry, entry[graph]).map(drop),
        _ => None,
    }
}

/// A wait `is_optional` if waiting is all that the call is for.
fn wait(entry: &Entry, awaited: Awaited, is_optional: bool) -> Option<()> {
    match awaited {
        Awaited::Stream(_) => {
            let (_, queue) = entry.queue()?;
            entry.wait(is_optional, |state| Some(state.of_stream(queue)))
        }
        Awaited::Event(event) => {
            entry.wait(is_optional, |state| state.queues.event(entry[event]));
            state::sharing::is_sharing().then(|| entry.then(|state| state.await_signal(entry[event])))
        }
        Awaited::Events([first, second]) => entry.wait(is_optional, |state| {
            let mut both = state.queues.event(entry[second])?;
            both.point.join(&state.queues.event(entry[first])?.point);
            Some(both)
        }),
        Awaited::Context(context) => {
            let context = contexts::or_current(context.map_or(Word::NULL, |context| entry[context]))?;
            entry.wait(is_optional, |state| Some(state.of_context(context)))
        }
    }
}
