//! Which contexts belong together, and the flags that change what their calls wait for.

use inflight_order::{Context, Point};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Awaited, Snapshot, State};
use crate::table::Word;

/// A context, or the primary context of a device whether or not it exists yet.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Flagged {
    Context(Context),
    Primary(i32),
}

#[derive(Default)]
pub struct Contexts {
    primary: FxHashMap<i32, Context>,
    /// By the handle of each green context: the handle that it converts to, and its device.
    green: FxHashMap<Word, (Context, i32)>,
    /// Those with `CU_CTX_SYNC_MEMOPS`.
    synchronous: FxHashSet<Flagged>,
}

impl Contexts {
    pub fn primary(&self, device: i32) -> Option<Context> {
        self.primary.get(&device).copied()
    }

    pub fn add_primary(&mut self, device: i32, context: Context) {
        self.primary.insert(device, context);
    }

    pub fn green(&self, handle: Word) -> Option<Context> {
        self.green.get(&handle).map(|&(context, _)| context)
    }

    pub fn add_green(&mut self, handle: Word, context: Context, device: i32) {
        self.green.insert(handle, (context, device));
    }

    /// Its handle may come back.
    pub fn forget(&mut self, context: Context) {
        self.green.retain(|_, (green, _)| *green != context);
        self.synchronous.remove(&Flagged::Context(context));
    }

    /// The context that owns the memory and the flags of `context`: for a green one, its device's primary context.
    pub fn owner(&self, context: Context) -> Context {
        let green = self.green.values().find(|(green, _)| *green == context);
        green.and_then(|&(_, device)| self.primary(device)).unwrap_or(context)
    }

    /// The context, and for a primary one its green contexts, whose work counts as its own.
    fn with_green(&self, context: Context) -> impl Iterator<Item = Context> {
        let green = self.green.values().filter(move |&&(_, device)| self.primary(device) == Some(context));
        green.map(|&(green, _)| green).chain([context])
    }

    fn flagged(&self, context: Context) -> Flagged {
        let owner = self.owner(context);
        let device = self.primary.iter().find(|&(_, &primary)| primary == owner);
        device.map_or(Flagged::Context(owner), |(&device, _)| Flagged::Primary(device))
    }

    /// Whether every copy and memset without a stream makes the host wait.
    pub fn is_synchronous(&self, context: Context) -> bool {
        !self.synchronous.is_empty() && self.synchronous.contains(&self.flagged(context))
    }

    pub fn set_synchronous(&mut self, context: Context, is_on: bool) {
        self.set(self.flagged(context), is_on);
    }

    pub fn set_primary_synchronous(&mut self, device: i32, is_on: bool) {
        self.set(Flagged::Primary(device), is_on);
    }

    fn set(&mut self, flagged: Flagged, is_on: bool) {
        _ = if is_on { self.synchronous.insert(flagged) } else { self.synchronous.remove(&flagged) };
    }
}

impl State {
    /// What a wait for the context would cover.
    pub fn of_context(&self, context: Context) -> Snapshot {
        let mut point = Point::default();
        self.contexts.with_green(context).for_each(|context| point.join(&self.order.context_point(context)));
        Snapshot { point, of: Awaited::Everything }
    }

    /// Puts the context's later work after `point`.
    pub fn context_wait(&mut self, context: Context, point: &Point) {
        self.contexts.with_green(context).for_each(|context| self.order.context_wait(context, point));
    }
}
