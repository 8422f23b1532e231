//! What a stream or a graph node does.

use std::{
    any::Any,
    sync::{Arc, LazyLock},
};

use super::Footprint;
use crate::{OPTIONS, error::Result, observer};

/// Takes the observer's tag of the graph launch that runs it, or 0.
type Action = dyn Fn(u64) -> Result + Send + Sync;

type LazyFootprint = LazyLock<Footprint, Box<dyn FnOnce() -> Footprint + Send>>;

/// The values are those of `CUgraphNodeType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Kernel = 0,
    Copy = 1,
    Fill = 2,
    Host = 3,
    Graph = 4,
    Empty = 5,
    Wait = 6,
    Record = 7,
    Allocate = 10,
    Free = 11,
    Signal = 12,
}

/// A piece of device work. It can run many times, as a graph's nodes do.
#[derive(Clone)]
pub struct Work {
    pub kind: Kind,
    action: Option<Arc<Action>>,
    /// What a program can ask about a node.
    details: Option<Arc<dyn Any + Send + Sync>>,
    footprint: Option<Arc<LazyFootprint>>,
    /// It talks to the host or to another process while it runs. So it may block, and needs a thread of its own; and
    /// something may depend on it without a wait that the driver can see, so it cannot be held back for ever.
    pub interactive: bool,
    /// The memory that is tied up until it has run.
    pub held_bytes: u64,
}

impl Work {
    /// A point in a stream, for events and waits.
    pub const NOTHING: Self =
        Self { kind: Kind::Empty, action: None, details: None, footprint: None, interactive: false, held_bytes: 0 };

    /// A node that does nothing as it runs.
    pub fn marker(kind: Kind) -> Self {
        Self { kind, ..Self::NOTHING }
    }

    pub fn new(kind: Kind, action: impl Fn() -> Result + Send + Sync + 'static) -> Self {
        Self::tagged(kind, move |_| action())
    }

    /// Work that wants to know which graph launch runs it.
    pub fn tagged(kind: Kind, action: impl Fn(u64) -> Result + Send + Sync + 'static) -> Self {
        Self { kind, action: Some(Arc::new(action)), ..Self::NOTHING }
    }

    /// A graph, as one launch of it.
    pub fn launched_as(self, tag: u64) -> Self {
        let graph = self.clone();
        Self { action: Some(Arc::new(move |_| graph.run(tag))), ..self }
    }

    pub fn interactive(self, interactive: bool) -> Self {
        Self { interactive, ..self }
    }

    pub fn with_details(self, details: Arc<dyn Any + Send + Sync>) -> Self {
        Self { details: Some(details), ..self }
    }

    pub fn details<T: Any>(&self) -> Option<&T> {
        self.details.as_ref()?.downcast_ref()
    }

    /// Only `--provoke` asks for the footprint, and only if the work could run beside another stream's.
    pub fn touching(self, footprint: impl FnOnce() -> Footprint + Send + 'static) -> Self {
        Self { footprint: OPTIONS.provoke.then(|| Arc::new(LazyFootprint::new(Box::new(footprint)))), ..self }
    }

    pub fn footprint(&self) -> Option<&Footprint> {
        self.footprint.as_deref().map(LazyLock::force)
    }

    pub fn holding(self, held_bytes: u64) -> Self {
        Self { held_bytes, ..self }
    }

    pub fn is_nothing(&self) -> bool {
        self.action.is_none()
    }

    pub fn run(&self, graph_tag: u64) -> Result {
        match (&self.action, self.kind) {
            (None, _) => Ok(()),
            (Some(action), Kind::Host | Kind::Graph) => action(graph_tag),
            (Some(action), _) => observer::as_device(|| action(graph_tag)),
        }
    }
}
