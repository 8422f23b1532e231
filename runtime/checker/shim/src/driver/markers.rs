//! Event checks: a real event behind an operation, which says whether the operation is still running.
//!
//! An event behind every launch would cost a tenth of a small one. So a call site gets them for its first few
//! operations, and again once one without an event has raced.

use std::sync::{
    LazyLock, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use inflight_order::{Context, Site};
use inflight_protocol::{log::ChainId, observer::PEEK_EVENT};
use rustc_hash::FxHashMap;

use super::{SUCCESS, current_context};
use crate::{
    chain::MAX_CHAINS,
    lock,
    state::{self, Op, Queue},
    table::{Symbol, Word, symbol},
};

const FIRST_OPERATIONS: u32 = 8;
const AFTER_A_RACE: u32 = 64;
const MAX_EVENTS: usize = 2048;

const DISABLE_TIMING: Word = Word(2);
const NOT_READY: i32 = 600;

static MARKERS: LazyLock<Mutex<Markers>> = LazyLock::new(Mutex::default);

/// By chain: whether none of its operations is [`Due`].
static ARE_OVER: [AtomicBool; MAX_CHAINS] = [const { AtomicBool::new(false) }; _];

/// An event that is lent to one operation.
#[derive(Debug)]
pub struct Marker {
    event: Word,
    context: Context,
    pool: u64,
}

/// How many more operations of each site get an event.
#[derive(Default)]
pub struct Due(FxHashMap<Site, u32>);

impl Due {
    pub fn take(&mut self, site: Site) -> bool {
        let due = self.0.entry(site).or_insert(FIRST_OPERATIONS);
        let was_due = std::mem::replace(due, due.saturating_sub(1)) > 0;
        if was_due {
            ARE_OVER.get(site as usize).inspect(|is_over| is_over.store(*due == 0, Relaxed));
        }
        was_due
    }

    fn renew(&mut self, site: Site) {
        self.0.insert(site, AFTER_A_RACE);
        ARE_OVER.get(site as usize).inspect(|is_over| is_over.store(false, Relaxed));
    }

    pub fn is_over(&self, site: Site) -> bool {
        self.0.get(&site) == Some(&0)
    }

    /// The same without a lock, which is known only of the first [`MAX_CHAINS`].
    #[inline]
    pub fn is_known_to_be_over(chain: ChainId) -> bool {
        ARE_OVER.get(chain as usize).is_some_and(|is_over| is_over.load(Relaxed))
    }
}

#[derive(Default)]
struct Markers {
    pools: FxHashMap<Context, Pool>,
    pools_made: u64,
}

/// The events of one context. A later context may have the same handle, so pools are numbered.
struct Pool {
    number: u64,
    idle: Vec<Word>,
    made: usize,
}

impl Markers {
    fn pool_of(&mut self, marker: &Marker) -> Option<&mut Pool> {
        self.pools.get_mut(&marker.context).filter(|pool| pool.number == marker.pool)
    }

    /// The pool's number, and an idle event unless a new one is to be made.
    fn reserve(&mut self, context: Context) -> Option<(u64, Option<Word>)> {
        self.pools_made += 1;
        let pool = self.pools.entry(context).or_insert(Pool { number: self.pools_made, idle: Vec::new(), made: 0 });
        let idle = pool.idle.pop();
        pool.made += usize::from(idle.is_none());
        (idle.is_some() || pool.made <= MAX_EVENTS).then_some((pool.number, idle))
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        if let Some(pool) = lock(&MARKERS).pool_of(self) {
            pool.idle.push(self.event);
        }
    }
}

/// Records an event behind the operation that has just been queued.
pub fn place(op: &Op, queue: Queue) -> Option<()> {
    let (pool, idle) = lock(&MARKERS).reserve(queue.context)?;
    let marker = Marker { event: idle.or_else(|| create(queue.context))?, context: queue.context, pool };
    // SAFETY: the event is ours, and the program has just used the stream.
    let status = unsafe { symbol!("cuEventRecord").call(&[marker.event, queue.handle]) };
    (status == SUCCESS).then(|| op.data.marker.set(marker).ok())?
}

fn create(context: Context) -> Option<Word> {
    let mut event = Word::NULL;
    current_context().filter(|&current| current == context)?;
    // SAFETY: the function stores a handle.
    (unsafe { symbol!("cuEventCreate").call(&[Word::out(&mut event), DISABLE_TIMING]) } == SUCCESS).then_some(event)
}

/// `None` if the operation has no event behind it.
pub fn is_running(op: &Op) -> Option<bool> {
    static PEEK: Symbol = Symbol::named(PEEK_EVENT);
    let Some(marker) = op.data.marker.get() else {
        state::with(|state| state.due.renew(op.site));
        return None;
    };
    lock(&MARKERS).pool_of(marker)?;
    let query = if crate::is_simulated() { &PEEK } else { symbol!("cuEventQuery") };
    // SAFETY: the event is ours, and its context is alive.
    match unsafe { query.call(&[marker.event]) } {
        SUCCESS => Some(false),
        NOT_READY => Some(true),
        _ => None,
    }
}

pub fn forget_context(context: Context) {
    lock(&MARKERS).pools.remove(&context);
}
