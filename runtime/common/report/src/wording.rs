//! Puts a race into words. The lint and a run give the facts that they know, and get the same sentences.

use inflight_protocol::log::AccessKind;

use crate::{Location, Rule};

pub const LATER_CALLER: &str = "the later access is reached from here";
pub const EARLIER_CALLER: &str = "the earlier access is reached from here";
pub const ALLOCATION: &str = "allocated here";

/// The one-sided calls that return no request. They complete with their window's epoch, or at a flush.
const WITHOUT_REQUEST: [&str; 6] =
    ["MPI_Put", "MPI_Get", "MPI_Accumulate", "MPI_Get_accumulate", "MPI_Fetch_and_op", "MPI_Compare_and_swap"];

/// Two accesses with no order between them.
#[derive(Clone, Debug)]
pub struct RaceWords {
    pub rule: Rule,
    /// From [`buffer_phrase`].
    pub buffer: String,
    pub is_device_memory: bool,
    pub later: Party,
    pub earlier: Party,
}

/// One of the two accesses.
#[derive(Clone, Debug)]
pub struct Party {
    pub actor: Actor,
    pub mode: AccessKind,
}

/// Who makes an access. An MPI call has its function's name, where that is known.
#[derive(Clone, Debug)]
pub enum Actor {
    Host,
    /// With the stream in words, where it has a name or a number.
    Stream(StreamWork, Option<String>),
    MpiCall(Option<String>),
    /// An MPI call that has returned, and whose transfer goes on.
    Request(Option<String>),
    /// A one-sided call of the rank with this number.
    Origin(String, u32),
    /// Whatever calls a library's function from out of sight.
    Caller,
}

#[derive(Clone, Debug)]
pub enum StreamWork {
    Kernel(Option<String>),
    /// A library's function, or work of which only the name is known.
    Call(Option<String>),
    /// A call of NCCL that may be part of a group.
    Nccl(String),
    Upload,
    Download,
    Copy,
    Memset,
    Graph,
    Allocation,
}

/// A wait whose names are in scope at a place.
#[derive(Clone, Debug)]
pub struct Wait {
    pub call: String,
    pub before: Location,
}

/// Why a wait does not order two accesses. The later a variant, the more it tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Miss {
    TooEarly,
    Barrier,
    OnlyStreams,
    OtherBranch,
    OtherWaiter,
    OtherRequest,
    OtherStream,
    StaleEvent,
    OtherThread,
}

impl Miss {
    pub const fn label(self) -> &'static str {
        match self {
            Self::TooEarly => "this wait comes too early",
            Self::Barrier => "a barrier orders ranks, not streams",
            Self::OnlyStreams => "this makes a stream wait, not the host",
            Self::OtherBranch => "this wait is only on one branch",
            Self::OtherWaiter => "this makes another stream wait",
            Self::OtherRequest => "this waits for another request",
            Self::OtherStream => "this waits for another stream",
            Self::OtherThread => "this wait is another thread's",
            Self::StaleEvent => "what this waits for does not follow the earlier work",
        }
    }
}

/// A buffer by its name in the source, or else by its kind of memory, such as `device`.
pub fn buffer_phrase(name: Option<&str>, kind: &str) -> String {
    match (name, kind) {
        (Some(name), _) => format!("`{name}`"),
        (None, "") => "a buffer".into(),
        (None, "shared") => "shared memory".into(),
        (None, kind) => format!("a {kind} buffer"),
    }
}

impl StreamWork {
    fn noun(&self) -> String {
        match self {
            Self::Kernel(Some(name)) => return format!("the kernel `{name}`"),
            Self::Call(Some(name)) | Self::Nccl(name) => return format!("`{name}`"),
            Self::Kernel(None) => "a kernel",
            Self::Call(None) => "a library call",
            Self::Upload => "an upload",
            Self::Download => "a download",
            Self::Copy => "a copy",
            Self::Memset => "a memset",
            Self::Graph => "a graph",
            Self::Allocation => "its allocation",
        }
        .into()
    }
}

impl Party {
    /// What is said at the place of the access.
    pub fn label(&self) -> String {
        match (&self.actor, self.mode) {
            (_, AccessKind::Free) => "freed here".into(),
            (Actor::Caller, _) => "the caller may have work of its own on it here".into(),
            (Actor::Stream(StreamWork::Allocation, _), _) => "the allocation is queued here".into(),
            _ => format!("{} {} it here", self.noun(), self.verb()),
        }
    }

    /// The actor, with its stream where that has a name.
    pub fn subject(&self) -> String {
        match &self.actor {
            Actor::Stream(_, Some(stream)) => format!("{} on {stream}", self.noun()),
            _ => self.noun(),
        }
    }

    pub fn verb(&self) -> &'static str {
        match self.mode {
            AccessKind::Read => "reads",
            AccessKind::Write => "writes",
            AccessKind::Allocate => "allocates",
            AccessKind::Free => "frees",
        }
    }

    fn noun(&self) -> String {
        match &self.actor {
            Actor::Host => "the host".into(),
            Actor::Stream(work, _) => work.noun(),
            Actor::MpiCall(Some(call)) | Actor::Request(Some(call)) if call.starts_with("MPI_") => format!("`{call}`"),
            Actor::MpiCall(_) | Actor::Request(_) => "MPI".into(),
            Actor::Origin(call, rank) => format!("`{call}` from rank {rank}"),
            Actor::Caller => "the caller's work".into(),
        }
    }

    /// What the earlier access is doing.
    fn activity(&self) -> String {
        let participle = if self.mode == AccessKind::Read { "reading" } else { "writing" };
        match &self.actor {
            Actor::Stream(StreamWork::Allocation, _) => format!("{} is still only queued", self.subject()),
            Actor::Request(Some(call)) if !self.ends_with_epoch() => {
                format!("the pending request of `{call}` may still be {participle} it")
            }
            Actor::Request(None) => format!("a pending request may still be {participle} it"),
            _ => format!("{} may still be {participle} it", self.subject()),
        }
    }

    fn ends_with_epoch(&self) -> bool {
        matches!(&self.actor, Actor::Request(Some(call)) if WITHOUT_REQUEST.contains(&call.trim_end_matches("_c")))
    }

    fn stream(&self, place: &str) -> String {
        match &self.actor {
            Actor::Stream(_, Some(stream)) if !stream.starts_with('`') => stream.clone(),
            // A name that fits the access need not be in scope where the wait belongs.
            _ => format!("the stream of {place}"),
        }
    }
}

impl RaceWords {
    pub fn message(&self) -> String {
        let Self { rule, buffer, later, earlier, .. } = self;
        let (subject, verb, activity) = (later.subject(), later.verb(), earlier.activity());
        match (rule, &later.actor) {
            _ if earlier.mode == AccessKind::Free => format!("{subject} {verb} {buffer} after it was freed"),
            (_, Actor::Caller) => format!("the caller gets {buffer} back while {activity}"),
            _ if later.mode == AccessKind::Free => format!("{buffer} is freed while {activity}"),
            (Rule::TemporaryDeviceBuffer, _) => {
                format!("{subject} reads {buffer}, which was just made for it, while {activity}")
            }
            (Rule::AsyncInputReuse, _) => format!("{subject} overwrites {buffer} while {activity}"),
            _ => format!("{subject} {verb} {buffer} while {activity}"),
        }
    }

    /// The narrowest cure, given the places of the two accesses. Further lines add to the first.
    pub fn help(&self, later: &Location, earlier: &Location, wait: Option<&Wait>) -> String {
        let (here, there) = (line_of(later, later), line_of(earlier, later));
        let is_free = self.later.mode == AccessKind::Free;
        match (&self.earlier.actor, &self.later.actor) {
            _ if self.earlier.mode == AccessKind::Free => {
                format!("keep the buffer in a variable that lives until the work of {here} is complete")
            }
            (Actor::Caller, _) => "first make this stream wait for the one that callers use the buffer on".into(),
            (Actor::Origin(..), _) => {
                format!("end the window's epoch before {here}, or use another part of the window")
            }
            _ if self.earlier.ends_with_epoch() => format!(
                "end the window's epoch or call `MPI_Win_flush_local` before {here}, since {} has no request to wait for",
                self.earlier.noun()
            ),
            (Actor::Request(_), Actor::Caller) => "wait for the request, or return it to the caller".into(),
            (Actor::Request(_), _) if is_free => {
                format!("keep the buffer alive until the request of {there} has completed, or wait for it first")
            }
            (Actor::Request(_), _) => format!("wait for the request of {there} before {here}, or use another buffer"),
            (_, Actor::Caller) => {
                "before returning, make the callers' stream wait for this one, or synchronize it".into()
            }
            (_, Actor::Origin(..)) => format!(
                "on the target, synchronize {} after {there} and before the call that opens the epoch",
                self.earlier.stream("that work")
            ),
            _ => {
                let spelt = wait.map(|wait| format!("call `{}` before {}", wait.call, line_of(&wait.before, later)));
                self.wait_for_stream(spelt, &here, &there)
            }
        }
    }

    /// The cure for earlier work on a stream. `spelt` is the wait in the program's own names.
    fn wait_for_stream(&self, spelt: Option<String>, here: &str, there: &str) -> String {
        let stream = self.earlier.stream(there);
        let wait = spelt.unwrap_or_else(|| match self.rule {
            Rule::CrossStreamRace => format!("make {} `join` {stream} first", self.later.stream(here)),
            _ => format!("synchronize {stream} before {here}"),
        });
        let mut help = match self.rule {
            Rule::FreedInFlight => format!("{wait}, or keep the buffer alive until the work is done"),
            Rule::TemporaryDeviceBuffer => {
                format!("bind the buffer to a variable and {wait}, or pass a view in place of a copy")
            }
            _ => format!("{wait}, or wait there for an event that is recorded after {there}"),
        };
        if matches!(self.earlier.actor, Actor::Stream(StreamWork::Nccl(_), _)) {
            help +=
                "\nNCCL queues the calls of a group at the group's end: an event or a wait inside it covers nothing";
        }
        if self.is_device_memory && matches!(self.later.actor, Actor::MpiCall(_) | Actor::Request(_)) {
            let suffix = if self.later.mode == AccessKind::Read { "" } else { "Mut" };
            help += &format!("\n`inflight::DeviceBuffer{suffix}::new` waits for a buffer's work by itself");
        }
        help
    }
}

/// `line 12`, with the file's name if it is not that of the later access.
fn line_of(place: &Location, later: &Location) -> String {
    match place.file.file_name().filter(|_| place.file != later.file) {
        // No call stands there: the program has no line tables.
        _ if (place.line, place.column) == (1, 1) => {
            if place == later { "the later access" } else { "the earlier access" }.into()
        }
        Some(name) => format!("line {} of `{}`", place.line, name.display()),
        None => format!("line {}", place.line),
    }
}
