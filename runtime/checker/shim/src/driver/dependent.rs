//! The launch attributes that order kernels: programmatic dependent launch, and events that a launch records.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use inflight_order::Access;

use super::Entry;
use crate::{
    kernels::Kernel,
    log,
    state::{self, Origin, Queue},
    table::Word,
};

/// `CUlaunchAttributeID`.
const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
const PROGRAMMATIC_EVENT: u32 = 7;
const LAUNCH_COMPLETION_EVENT: u32 = 12;

/// Whether any kernel has let another start early. Until then a plain launch has nothing to look up.
static MAY_OVERLAP: AtomicBool = AtomicBool::new(false);

/// `CUlaunchAttribute`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attribute {
    id: u32,
    value: [u64; 8],
}

#[derive(Default)]
pub struct Attributes {
    /// Whether the kernel may start before the stream's last kernel ends.
    asks_to_overlap: bool,
    /// An event that fires once all blocks have started.
    started: Option<Word>,
    /// An event that fires once all blocks have triggered it or ended, and whether they trigger it as they start.
    triggered: Option<(Word, bool)>,
}

impl Attributes {
    pub fn read(entry: &Entry, list: Word, count: u32) -> Self {
        let mut all = Self::default();
        for Attribute { id, value } in (0..count as usize).map_while(|index| entry.read_at(list, index)) {
            let event = Some(Word(value[0])).filter(|&event| event != Word::NULL);
            match id {
                PROGRAMMATIC_STREAM_SERIALIZATION => all.asks_to_overlap = value[0] as u32 != 0,
                PROGRAMMATIC_EVENT => all.triggered = event.map(|event| (event, value[1] >> 32 != 0)),
                LAUNCH_COMPLETION_EVENT => all.started = event,
                _ => {}
            }
        }
        all
    }

    /// Whether a launch with these waits for all of its stream's earlier work, and records no event.
    #[inline]
    pub fn order_nothing(&self) -> bool {
        !self.asks_to_overlap && self.started.is_none() && self.triggered.is_none()
    }

    /// Makes the edges around `launch`, which queues the kernel and gives whether that succeeded. `early` gives what the
    /// kernel touches before it waits for the kernel that it depends on.
    pub fn around(
        &self,
        (origin, queue): (Origin, Queue),
        kernel: &Kernel,
        early: impl Fn() -> Vec<Access>,
        launch: impl FnOnce() -> bool,
    ) -> Option<()> {
        let triggers = kernel.triggers_dependents();
        let is_plain = self.order_nothing() && !triggers;
        if is_plain && !MAY_OVERLAP.load(Relaxed) {
            return launch().then_some(());
        }
        let (is_captured, opening, before) = state::with(|state| {
            self.started.into_iter().for_each(|event| state.record_event(event, queue));
            let opening = state.take_opening(queue, self.asks_to_overlap);
            (state.graphs.frontier(queue).is_some(), opening, state.of_stream(queue).point)
        })?;
        if is_captured && self.asks_to_overlap && kernel.has_ptx() && !early().is_empty() {
            log::unmodelled(
                kernel.name,
                "in a graph, this dependent launch is taken to wait for the whole kernel before it",
            );
        } else if let Some(after) = opening {
            let accesses = early();
            state::with(|state| state.start_early(origin, queue, after, &accesses));
        }
        launch().then_some(())?;
        if is_plain {
            return Some(());
        }
        state::with(|state| {
            if let Some((event, at_start)) = self.triggered {
                state.record_event(event, queue);
                if !is_captured && (triggers || at_start) {
                    MAY_OVERLAP.store(true, Relaxed);
                    state.open_event(event, queue, before.clone());
                }
            }
            if !is_captured && triggers {
                MAY_OVERLAP.store(true, Relaxed);
                state.open_stream(queue, before);
            }
        })
    }
}
