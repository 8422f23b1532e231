//! The calls that complete, restart, cancel and free requests.

use std::cell::Cell;

use inflight_effects::{Action, Arg, Reported};
use inflight_protocol::trace::{Event, OpId};
use smallvec::SmallVec;

use super::{
    Trace, Traced,
    operations::{Operations, Sources},
    with,
};
use crate::{
    fault::contain,
    mpi::{
        abi::{Abi, Handle},
        enter,
        requests::{completed, handles},
    },
    table::{Symbol, Word, export, symbol},
};

thread_local! {
    /// The request that this thread's last call made, if that is followed.
    pub static NEWEST: Cell<Option<Handle>> = const { Cell::new(None) };
}

pub struct Request {
    pub active: SmallVec<[Active; 1]>,
    /// What a persistent one starts.
    pub kept: Operations,
}

#[derive(Clone)]
pub struct Active {
    pub id: OpId,
    pub sources: Option<Sources>,
    pub is_cancelling: bool,
}

impl Active {
    pub fn needs_status(&self) -> bool {
        self.sources.is_some() || self.is_cancelling
    }
}

/// The statuses of a call: the program's, or ours if it gives none and one is needed.
pub struct Statuses {
    array: Word,
    /// Those, and the call's arguments with them.
    own: Option<(Vec<u64>, Vec<Word>)>,
}

impl Statuses {
    pub fn new(traced: &Traced, count: usize, are_needed: bool) -> Self {
        let place = || ["status", "statuses"].into_iter().find_map(|name| traced.row().parameter(name));
        Self::at(traced, are_needed.then(place).flatten().map(|place| place.0), count, are_needed)
    }

    pub fn at(traced: &Traced, place: Option<usize>, count: usize, are_needed: bool) -> Self {
        let array = place.map_or(Word::NULL, |place| traced.words[place]);
        let Some(place) = place.filter(|_| are_needed && array == traced.abi.ignored_status) else {
            return Self { array, own: None };
        };
        let (mut statuses, mut words) = (vec![0; (count * traced.abi.status_bytes).div_ceil(8)], traced.words.to_vec());
        words[place] = Word::out(&mut *statuses);
        Self { array: words[place], own: Some((statuses, words)) }
    }

    pub fn words<'a>(&'a self, traced: &Traced<'a>) -> &'a [Word] {
        self.own.as_ref().map_or(traced.words, |(_, words)| words)
    }

    fn status(&self, traced: &Traced, index: usize) -> Word {
        Word(self.array.0 + (index * traced.abi.status_bytes) as u64)
    }

    /// # Safety
    /// The call has filled this status in.
    pub unsafe fn source(&self, traced: &Traced, index: usize) -> i32 {
        // SAFETY: the caller's promise.
        unsafe { self.status(traced, index).element(traced.abi.source_index) }
    }

    /// Writes how an operation has ended.
    ///
    /// # Safety
    /// If the operation needs a status, the call has filled this one in.
    pub unsafe fn finish(&self, traced: &Traced, index: usize, active: &Active) {
        // SAFETY: the caller's promise.
        let (is_cancelled, source) = unsafe {
            let ask = || symbol!("PMPI_Test_cancelled").ask::<i32>(self.status(traced, index));
            let source = |sources: &Sources| *sources.get(self.source(traced, index) as usize)?;
            (active.is_cancelling && ask().is_some_and(|flag| flag != 0), active.sources.as_ref().and_then(source))
        };
        let id = active.id;
        with(|trace| {
            source.filter(|_| !is_cancelled).inspect(|&source| trace.ring.write(&Event::Source { id, source }));
            trace.ring.write(&Event::Done { id, is_cancelled });
        });
    }
}

impl Trace {
    fn request(&mut self, handle: Handle) -> Option<&mut Request> {
        self.requests.get_mut(&handle)?.last_mut()
    }

    fn abandon(&mut self, requests: impl IntoIterator<Item = Request>) {
        for active in requests.into_iter().flat_map(|request| request.active) {
            let id = active.id;
            self.ring.write(&if active.is_cancelling {
                Event::Done { id, is_cancelled: true }
            } else {
                Event::Abandon { id }
            });
        }
    }
}

/// The request that this thread has just made shared its handle, and now has this one.
pub fn rename_newest(new: Handle) {
    NEWEST.take().into_iter().for_each(|old| rename(old, new));
}

/// If the handle stays the same, the older requests with it have ended unseen.
fn rename(old: Handle, new: Handle) {
    with(|trace| {
        let mut others = trace.requests.remove(&old)?;
        let newest = others.pop()?;
        if old == new {
            trace.abandon(others);
        } else if !others.is_empty() {
            trace.requests.insert(old, others);
        }
        trace.requests.insert(new, vec![newest]).map(|stale| trace.abandon(stale))
    });
}

/// # Safety
/// `count` and `array` are the call's arguments for its requests.
unsafe fn given(traced: &Traced, count: Option<Arg>, array: Word) -> SmallVec<[Handle; 16]> {
    // SAFETY: the caller's promise.
    unsafe { handles(traced.abi, count.map_or(Word(1), |count| traced.words[count.0]), array) }
}

/// # Safety
/// The call completes requests, and `real` makes it.
pub unsafe fn complete(traced: &Traced, real: impl FnOnce(&[Word]) -> i32) -> i32 {
    let Action::Complete { count, requests, is_by_value, reported } = traced.row().action else {
        return real(traced.words);
    };
    let mut word = traced.words[requests.0];
    let array = if is_by_value { Word::out(&mut word) } else { word };
    // SAFETY: the caller's promise.
    let before = unsafe { given(traced, count, array) };
    let look = |trace: &mut Trace| {
        let active: SmallVec<[SmallVec<[Active; 1]>; 4]> = before
            .iter()
            .map(|&handle| trace.request(handle).map(|it| it.active.clone()).unwrap_or_default())
            .collect();
        let is_for_any = !matches!(reported, Reported::All);
        // A request that is not followed may end such a wait.
        let is_known =
            |(handle, active): (&Handle, &SmallVec<_>)| *handle == traced.abi.null_request || active.len() == 1;
        let is_wait = traced.function.name().starts_with("MPI_Wait");
        let blocks = is_wait && (!is_for_any || before.iter().zip(&active).all(is_known));
        let ids: Vec<_> = active.iter().flatten().map(|active| active.id).collect();
        if blocks && !ids.is_empty() {
            trace.ring.write(&Event::Wait { chain: traced.chain, ids, is_for_any });
        } else if !is_wait && !ids.is_empty() {
            trace.poll(traced.chain);
        }
        active
    };
    let Some(Some(active)) = contain(|| with(look)) else { return real(traced.words) };
    let statuses = Statuses::new(traced, before.len(), active.iter().flatten().any(Active::needs_status));
    let status = real(statuses.words(traced));
    // SAFETY: the call has succeeded, so it has written its answers, with a status for each in their order.
    contain(|| unsafe {
        let done = if status == 0 { completed(traced.words, reported, before.len()) } else { SmallVec::new() };
        for (nth, index) in done.into_iter().enumerate().filter(|&(_, index)| !active[index].is_empty()) {
            active[index].iter().for_each(|active| statuses.finish(traced, nth, active));
            // Another thread may have got the handle by now, for a request that comes after this one.
            let is_this = |request: &Request| request.active.first().is_some_and(|it| it.id == active[index][0].id);
            with(|trace| {
                let all = trace.requests.get_mut(&before[index])?;
                all.iter_mut().filter(|request| is_this(request)).for_each(|request| request.active.clear());
                all.retain(|request| !request.active.is_empty() || !request.kept.is_empty());
                all.is_empty().then(|| trace.requests.remove(&before[index]))
            });
        }
    });
    status
}

/// # Safety
/// The call starts persistent requests, and `real` makes it.
pub unsafe fn restart(traced: &Traced, real: impl FnOnce(&[Word]) -> i32) -> i32 {
    let Action::Start { count, requests } = traced.row().action else { return real(traced.words) };
    // SAFETY: the caller's promise.
    let read = || unsafe { given(traced, count, traced.words[requests.0]) };
    let before = read();
    let begin = |trace: &mut Trace, handle| {
        let kept = trace.request(handle)?.kept.clone();
        let active = kept.into_iter().map(|operation| trace.begin(traced.chain, operation)).collect();
        trace.request(handle).map(|request| request.active = active)
    };
    contain(|| with(|trace| before.iter().for_each(|&handle| _ = begin(trace, handle))));
    let status = real(traced.words);
    // Open MPI swaps the handle of a buffered send whose last message has not left yet.
    contain(|| before.into_iter().zip(read()).filter(|(old, new)| old != new).for_each(|(old, new)| rename(old, new)));
    status
}

/// # Safety
/// The call frees a request, and `real` makes it.
pub unsafe fn free(traced: &Traced, real: impl FnOnce(&[Word]) -> i32) -> i32 {
    // SAFETY: the caller's promise.
    for handle in unsafe { given(traced, None, traced.words[0]) } {
        contain(|| with(|trace| trace.requests.remove(&handle).map(|requests| trace.abandon(requests))));
    }
    real(traced.words)
}

export!(["MPI_Cancel"] (request) => cancel);

unsafe fn cancel(function: &'static Symbol, words: &[Word]) -> i32 {
    let entered: Option<(_, &Abi)> = enter(function);
    let mark = |trace: &mut Trace, handle| {
        let active = &mut trace.request(handle)?.active;
        active.iter_mut().for_each(|active| active.is_cancelling = true);
        let ids: SmallVec<[OpId; 2]> = active.iter().map(|active| active.id).collect();
        ids.into_iter().for_each(|id| trace.ring.write(&Event::Cancel { id }));
        Some(())
    };
    // SAFETY: the argument points to a request.
    for handle in entered.iter().flat_map(|(_, abi)| unsafe { handles(abi, Word(1), words[0]) }) {
        contain(|| with(|trace| mark(trace, handle)));
    }
    // SAFETY: the hook passes the program's arguments.
    unsafe { function.call(words) }
}
