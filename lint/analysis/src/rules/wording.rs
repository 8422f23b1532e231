//! Makes a finding of a race: its places, its notes, and the facts that `inflight_report::wording` puts into words.

use inflight_report::{
    Finding, Level, Location, Role, Source,
    wording::{ALLOCATION, Actor, EARLIER_CALLER, LATER_CALLER, Party, RaceWords, StreamWork, buffer_phrase},
};

use super::{advice, callers};
use crate::{
    api::{Memory, Work},
    observed::{Assumption, PredictedRace, Side, mode},
    order::Tracking,
    source::Sources,
};

/// The methods of cudarc's NCCL communicator and group.
const NCCL_METHODS: [&str; 10] = [
    "send",
    "recv",
    "broadcast",
    "broadcast_in_place",
    "all_gather",
    "all_reduce",
    "all_reduce_in_place",
    "reduce",
    "reduce_in_place",
    "reduce_scatter",
];

pub fn finding(race: &PredictedRace, sources: &Sources) -> Finding {
    let words = RaceWords {
        rule: race.rule,
        buffer: buffer_phrase(
            race.declaration.as_ref().map(|it| it.name.as_str()).or(race.buffer.as_deref()),
            kind(race.memory),
        ),
        is_device_memory: race.memory == Memory::Device,
        later: race.later.party(Actor::MpiCall),
        earlier: race.earlier.party(Actor::Request),
    };
    let places = locations(race, &words, sources);
    let help = words.help(&places[0], &places[1], advice::wait_in_scope(race, sources).as_ref());
    let mut finding = Finding::new(race.rule, Source::Static, words.message(), help, places);
    finding.buffer.clone_from(&race.buffer);
    finding.notes.extend(tracking_note(race).filter(|_| race.uses_cudarc).map(str::to_owned));
    if race.is_capturing && race.earlier.is_queued {
        finding.notes.push("a graph is being captured here, which a wait would break: wait before it begins".into());
    }
    if let Some(assumption) = &race.assumption {
        finding.notes.push(assumption_note(assumption));
        let is_sure = matches!(assumption, Assumption::MethodsInTurn { has_waiting_method: false, .. });
        finding.level = if is_sure { finding.level } else { finding.level.min(Level::Warn) };
    }
    finding
}

fn assumption_note(assumption: &Assumption) -> String {
    match assumption {
        Assumption::LentBuffer(_) => {
            "this assumes that callers use the buffer before and after the call; they cannot wait for this stream"
                .into()
        }
        Assumption::MethodsInTurn { first, second, .. } if first == second => {
            format!("this happens when `{first}` is called again, and the type offers no way to wait in between")
        }
        Assumption::MethodsInTurn { first, second, has_waiting_method: false } => {
            format!(
                "this happens when `{second}` is called after `{first}`, and the type offers no way to wait between them"
            )
        }
        Assumption::MethodsInTurn { first, second, .. } => {
            format!("this assumes that `{second}` is called after `{first}`, with no other method between them")
        }
        Assumption::PageableDownload => {
            "drivers block in a download to pageable memory, but CUDA does not promise it".into()
        }
        Assumption::CreatedStream => {
            "this assumes a created stream, as the program sets up in one place at least".into()
        }
        Assumption::LegacyLauncher => {
            "this assumes that the C function works on the legacy stream: it takes none, and its source was not found"
                .into()
        }
    }
}

fn kind(memory: Memory) -> &'static str {
    match memory {
        Memory::Device => "device",
        Memory::Pinned | Memory::Registered => "pinned",
        Memory::Unified => "unified",
        Memory::Host => "",
    }
}

impl Side {
    /// `mpi` makes the actor if this is an MPI call.
    fn party(&self, mpi: fn(Option<String>) -> Actor) -> Party {
        let name = self.name.as_ref().map(ToString::to_string);
        let stream = match &self.stream {
            Some(name) => Some(format!("`{name}`")),
            None => self.is_default_stream.then(|| "the default stream".to_owned()),
        };
        let queued = |work| Actor::Stream(work, stream.filter(|_| self.is_queued));
        let actor = match self.work {
            Work::Host | Work::Free => Actor::Host,
            Work::Caller => Actor::Caller,
            Work::Mpi => mpi(name),
            Work::Kernel => queued(StreamWork::Kernel(name)),
            Work::Copy => queued(StreamWork::Copy),
            Work::Memset => queued(StreamWork::Memset),
            Work::Graph => queued(StreamWork::Graph),
            Work::Allocation => queued(StreamWork::Allocation),
            Work::Library => queued(match name {
                Some(name) if name.starts_with("nccl") || NCCL_METHODS.contains(&name.as_str()) => {
                    StreamWork::Nccl(name)
                }
                name => StreamWork::Call(name),
            }),
        };
        Party { actor, mode: mode(self.work, self.writes) }
    }
}

/// Why cudarc's own events do not order the two.
fn tracking_note(race: &PredictedRace) -> Option<&'static str> {
    let sides = [&race.earlier, &race.later].into_iter().filter(|side| side.is_queued && side.work != Work::Free);
    let has = |tracking| sides.clone().any(|side| side.tracking == tracking);
    Some(match race.earlier.work {
        Work::Mpi | Work::Free => return None,
        Work::Allocation => {
            "memory from `alloc` may only be used after that point of its stream, and no event records it"
        }
        _ if race.later.work == Work::Mpi => {
            "MPI knows nothing of streams, and cudarc's event tracking never makes the host wait"
        }
        _ if has(Tracking::Graph) => "a graph launch neither waits for cudarc's events nor records them",
        _ if has(Tracking::Off) => "cudarc's event tracking is off here: it is disabled, or no created stream is alive",
        _ if has(Tracking::AsRead) => {
            "the kernel writes an argument that is passed as `&`, which cudarc tracks as a read; pass `&mut`"
        }
        _ if has(Tracking::Untracked) && race.memory == Memory::Device => {
            "cudarc tracks a raw address only while the guard from `device_ptr` lives"
        }
        _ if has(Tracking::Untracked) => {
            "cudarc records no event for memory that is passed as a plain slice or pointer"
        }
        _ if !race.later.is_queued => {
            "cudarc only waits for a pinned or unified buffer when a slice or pointer is taken from it"
        }
        _ if !race.earlier.writes => {
            "cudarc keeps one event for all readers of a slice, so it only waits for the latest"
        }
        _ => return None,
    })
}

fn locations(race: &PredictedRace, words: &RaceWords, sources: &Sources) -> Vec<Location> {
    let (later, earlier) = (&race.later, &race.earlier);
    let mut places = vec![
        sources.locate(later.chain[0], Role::Primary, words.later.label()),
        sources.locate(earlier.chain[0], Role::Other, words.earlier.label()),
    ];
    places.extend(callers(&later.chain, Role::PrimaryCaller, LATER_CALLER, sources));
    places.extend(callers(&earlier.chain, Role::OtherCaller, EARLIER_CALLER, sources));
    let passed = |side: &Side| Some((side.argument?, format!("{} is passed here", words.buffer)));
    let passed = [earlier, later].into_iter().filter_map(passed);
    let allocated = race.allocation.first().map(|span| (*span, ALLOCATION.to_owned()));
    let nearest = race.nearest.map(|(span, miss)| (span, miss.label().to_owned()));
    for (span, label) in nearest.into_iter().chain(passed).chain(allocated) {
        let place = sources.locate(span, Role::Related, label);
        if race.nearest.is_some_and(|it| it.0 == span)
            || places.iter().all(|it| (&it.file, it.line) != (&place.file, place.line))
        {
            places.push(place);
        }
    }
    let declared = race.declaration.iter().filter_map(|variable| variable.place.clone());
    places.extend(declared.map(|place| Location {
        role: Role::Related,
        label: "all calls share this buffer".into(),
        ..place
    }));
    places
}
