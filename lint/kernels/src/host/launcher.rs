//! What a C function does on the GPU, as its caller sees it.

use inflight_report::Location;

use crate::access::PointerUse;

/// The effects of one call. Work of one kind on one stream, with no other step in between, is one step.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launcher {
    /// How many parameters the function has.
    pub parameters: usize,
    /// In the order of the source.
    pub steps: Vec<Step>,
    /// The stream, event or memory that it returns.
    pub returns: Option<Origin>,
    /// What it stores through its pointer parameters, by position.
    pub stores: Vec<(usize, Origin)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub action: Action,
    /// False under a condition or in a loop. An early `return` is taken to be a failure, and makes nothing uncertain.
    pub is_certain: bool,
    pub place: Option<Location>,
}

/// `O` stands for a stream, an event, a device or memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action<O = Origin> {
    Work {
        kind: WorkKind,
        on: O,
        uses: Vec<(O, PointerUse)>,
    },
    Free {
        memory: O,
        on: Option<O>,
    },
    WaitForStream(O),
    WaitForEvent(O),
    WaitForDevice,
    Record {
        event: O,
        on: O,
    },
    StreamWaits {
        stream: O,
        event: O,
    },
    SetDevice(O),
    /// A call of a function whose source was not found, which got no stream.
    Unseen {
        name: String,
        given: Vec<O>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkKind {
    Kernel,
    /// A function without a source that got a stream or a library's handle. The work is on that handle if its stream is
    /// not known.
    Library,
    Memset,
    /// A blocking one is `cudaMemcpy` and its like, which run on the default stream.
    Copy {
        direction: Option<Direction>,
        is_blocking: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    ToHost,
    OnDevice,
}

/// Where a stream, an event or memory comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The parameter at this position, or an address computed from it.
    Parameter(usize),
    /// Something that a parameter holds or points to, with the name of the innermost field.
    Inside(usize, Option<String>),
    /// A global or `static` variable, with its declaration. All calls share it, whatever their streams.
    Static {
        name: String,
        place: Option<Location>,
    },
    /// Made by this call. The numbers tell such things apart within one [`Launcher`].
    New {
        id: usize,
        resource: Resource,
    },
    /// The legacy default stream.
    Legacy,
    /// The calling thread's default stream.
    PerThread,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Stream { is_non_blocking: bool },
    Event,
    DeviceMemory,
    PinnedMemory,
    ManagedMemory,
}

impl Launcher {
    /// The work that may still be running when the function returns.
    pub fn in_flight(&self) -> impl Iterator<Item = &Step> {
        let pending = |&(at, step): &(usize, &Step)| {
            let Action::Work { on, .. } = &step.action else { return false };
            let waits = |later: &Step| later.is_certain && later.action.waits_for(on);
            !step.action.waits_for(on) && !self.steps[at..].iter().any(waits)
        };
        self.steps.iter().enumerate().filter(pending).map(|(_, step)| step)
    }
}

impl Action {
    fn waits_for(&self, stream: &Origin) -> bool {
        match self {
            Self::WaitForDevice => true,
            Self::WaitForStream(on) => on == stream,
            Self::Work { kind: WorkKind::Copy { direction, is_blocking: true }, on, .. } => {
                on == stream && *direction != Some(Direction::OnDevice)
            }
            _ => false,
        }
    }
}

impl<O> Action<O> {
    /// The same action on other terms. `one` converts what must be one thing, and `many` what may be several.
    pub(super) fn map<P>(&self, mut one: impl FnMut(&O) -> P, mut many: impl FnMut(&O) -> Vec<P>) -> Action<P> {
        match self {
            Self::Work { kind, on, uses } => {
                let uses = uses.iter().flat_map(|(memory, access)| many(memory).into_iter().map(|it| (it, *access)));
                Action::Work { kind: *kind, uses: uses.collect(), on: one(on) }
            }
            Self::Free { memory, on } => Action::Free { memory: one(memory), on: on.as_ref().map(one) },
            Self::WaitForStream(stream) => Action::WaitForStream(one(stream)),
            Self::WaitForEvent(event) => Action::WaitForEvent(one(event)),
            Self::WaitForDevice => Action::WaitForDevice,
            Self::Record { event, on } => Action::Record { event: one(event), on: one(on) },
            Self::StreamWaits { stream, event } => Action::StreamWaits { stream: one(stream), event: one(event) },
            Self::SetDevice(device) => Action::SetDevice(one(device)),
            Self::Unseen { name, given } => {
                Action::Unseen { name: name.clone(), given: given.iter().flat_map(many).collect() }
            }
        }
    }
}
