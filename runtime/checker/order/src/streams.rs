//! Streams, and the edges that CUDA's legacy default stream adds between them.

use rustc_hash::FxHashMap;

use crate::Point;

/// Streams are numbered from 0 in the order of their creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stream(pub u64);

/// Any number that tells the caller's contexts apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StreamKind {
    /// Follows all earlier work of its context's blocking streams, and precedes their later work.
    Legacy,
    /// A stream created without flags, or a per-thread default stream.
    Blocking,
    #[default]
    NonBlocking,
}

#[derive(Default)]
pub(crate) struct State {
    /// All that the stream's next operation follows, apart from the host and the legacy stream.
    pub point: Point,
    /// Where its last operation went.
    pub lane: Option<usize>,
    context: Context,
    kind: StreamKind,
}

#[derive(Default)]
struct Family {
    legacy: Option<Stream>,
    blocking: Vec<Stream>,
    /// The work of its destroyed streams.
    destroyed: Point,
    destroyed_blocking: Point,
    /// What even a new stream follows.
    floor: Point,
}

#[derive(Default)]
pub(crate) struct Streams {
    states: FxHashMap<Stream, State>,
    contexts: FxHashMap<Context, Family>,
    created: u64,
    /// Without a blocking stream, the legacy stream implies nothing.
    has_had_blocking: bool,
}

impl Streams {
    pub fn len(&self) -> usize {
        self.states.len()
    }

    pub fn create(&mut self, context: Context, kind: StreamKind) -> Stream {
        let stream = Stream(self.created);
        self.created += 1;
        self.has_had_blocking |= kind == StreamKind::Blocking;
        let family = self.contexts.entry(context).or_default();
        match kind {
            StreamKind::Legacy => family.legacy = Some(stream),
            StreamKind::Blocking => family.blocking.push(stream),
            StreamKind::NonBlocking => {}
        }
        self.states.insert(stream, State { point: family.floor.clone(), lane: None, context, kind });
        stream
    }

    pub fn destroy(&mut self, stream: Stream) {
        let Some(state) = self.states.remove(&stream) else { return };
        let family = self.contexts.entry(state.context).or_default();
        family.destroyed.join(&state.point);
        if state.kind == StreamKind::Blocking {
            family.blocking.retain(|&other| other != stream);
            family.destroyed_blocking.join(&state.point);
        }
    }

    /// The stream as an operation finds it.
    #[inline]
    pub fn advance(&mut self, stream: Stream) -> &mut State {
        let implied = self.has_had_blocking.then(|| self.implied(self.states.get(&stream)?)).flatten();
        let state = self.states.entry(stream).or_default();
        if let Some(point) = implied {
            state.point.join(&point);
        }
        state
    }

    pub fn point(&self, stream: Stream) -> Point {
        let Some(state) = self.states.get(&stream) else { return Point::default() };
        let mut point = self.implied(state).unwrap_or_default();
        point.join(&state.point);
        point
    }

    pub fn context_point(&self, context: Context) -> Point {
        let mut point = self.contexts.get(&context).map(|family| family.destroyed.clone()).unwrap_or_default();
        self.states.values().filter(|state| state.context == context).for_each(|state| point.join(&state.point));
        point
    }

    pub fn merge_context(&mut self, context: Context, into: Context) {
        let point = self.context_point(context);
        self.contexts.entry(into).or_default().destroyed.join(&point);
    }

    pub fn context_wait(&mut self, context: Context, point: &Point) {
        let family = self.contexts.entry(context).or_default();
        family.floor.join(point);
        family.destroyed.join(point);
        self.states.values_mut().filter(|state| state.context == context).for_each(|state| state.point.join(point));
    }

    /// What the stream follows by the rules of the legacy stream.
    fn implied(&self, state: &State) -> Option<Point> {
        let family = || self.contexts.get(&state.context);
        match state.kind {
            StreamKind::NonBlocking => None,
            StreamKind::Blocking => Some(self.states.get(&family()?.legacy?)?.point.clone()),
            StreamKind::Legacy => {
                let mut point = family()?.destroyed_blocking.clone();
                family()?.blocking.iter().for_each(|stream| point.join(&self.states[stream].point));
                Some(point)
            }
        }
    }
}
