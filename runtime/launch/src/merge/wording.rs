//! Gives a logged race to `inflight_report::wording`, and words the faults that only a run shows.

use inflight_protocol::{
    Rule,
    log::{AccessKind, Lane, LoggedAccess, LoggedRace, Record, Step, StepKind, UNSEEN_WRITE},
};
use inflight_report::{
    Location,
    timeline::StreamNames,
    wording::{Actor, Miss, Party, RaceWords, StreamWork, buffer_phrase},
};

use crate::{logs::Log, racecheck::ANY_THREAD};

/// The rules whose accesses are those of single threads.
pub(super) const IN_KERNELS: [Rule; 4] =
    [Rule::SharedMemoryRace, Rule::GlobalMemoryRace, Rule::OutOfBounds, Rule::UninitializedRead];

/// `buffer` is its name in the source, if that is known.
pub(super) fn message(race: &LoggedRace, buffer: Option<&str>, names: &StreamNames) -> String {
    let (buffer, access) = (buffer_phrase(buffer, &race.buffer.kind), party(&race.access, names));
    match race.rule {
        Rule::OutOfBounds => format!("{} {} outside {buffer}", access.subject(), access.verb()),
        Rule::PinnedBufferChurn => format!("{buffer}, which MPI has used, is freed and allocated again and again"),
        Rule::SharedMemoryRace => {
            format!("threads of kernel `{}` race on {buffer}, with no barrier between them", race.access.what)
        }
        Rule::GlobalMemoryRace => {
            let (who, what) =
                if is_between_blocks(race) { ("blocks", "atomic or fence") } else { ("threads", "barrier") };
            format!("{who} of kernel `{}` race on {buffer}, with no {what} between them", race.access.what)
        }
        Rule::UninitializedRead => {
            format!("{} computes with bytes of {buffer} that nothing has written", access.subject())
        }
        _ => words(race, buffer, names).message(),
    }
}

/// What is said at the place of an access.
pub(super) fn label(race: &LoggedRace, access: &LoggedAccess, is_earlier: bool) -> String {
    let party = party(access, &StreamNames::new());
    let verb = party.verb();
    match &access.kernel_place {
        Some(place) if place.thread == ANY_THREAD => {
            format!("{} thread {verb} here", if is_earlier { "another" } else { "a" })
        }
        Some(place) if IN_KERNELS.contains(&race.rule) => {
            let block = place.block.map(|block| format!(" of block {}", index(block))).unwrap_or_default();
            format!("thread {}{block} {verb} here", index(place.thread))
        }
        _ if race.rule == Rule::PinnedBufferChurn && access.mode == AccessKind::Allocate => {
            "allocated again here".into()
        }
        _ if access.what == UNSEEN_WRITE => "by this call it has changed; the write itself was not seen".into(),
        _ => party.label(),
    }
}

/// The narrowest fix. `later` and `earlier` are the places of the two accesses.
pub(super) fn help(log: &Log, race: &LoggedRace, later: &Location, earlier: &Location, names: &StreamNames) -> String {
    match race.rule {
        Rule::GlobalMemoryRace if is_between_blocks(race) => {
            "use atomics of the device's scope, write to a second buffer, or split the kernel in two; to hand data to \
             another block, call `__threadfence()` before the atomic that signals it"
                .into()
        }
        Rule::UninitializedRead => "allocate it with `alloc_zeros`, or write every element before this".into(),
        Rule::SharedMemoryRace | Rule::GlobalMemoryRace => {
            "put `__syncthreads()` between the two accesses, or `__syncwarp()` if both threads are of one warp; \
             a warp's threads do not run in lockstep"
                .into()
        }
        Rule::OutOfBounds => "check the count or index against the length of the allocation".into(),
        Rule::PinnedBufferChurn => {
            "keep the buffers from one pass to the next, or allocate ordinary memory and pin it with `cuMemHostRegister`"
                .into()
        }
        _ if race.other.as_ref().is_some_and(|other| matches!(other.lane, Lane::Peer(_))) => {
            let event = ", or wait here for an IPC event that it records behind its work";
            let event = if race.buffer.kind == "device" { event } else { "" };
            format!("have the other process wait for its stream before the call that lets this one go on{event}")
        }
        _ if race.other.as_ref().is_some_and(|other| matches!(other.lane, Lane::Origin(_))) && race.access.lane == Lane::Mpi => {
            "put the two transfers into different epochs or different parts of the window, or make both `MPI_Accumulate`; \
             under locks, flush between those of one origin, and have different origins lock exclusively"
                .into()
        }
        _ if race.between_threads => {
            "order the two threads with a channel, a lock or `join`: a wait, or the end of an access, counts only for the \
             threads that hear of it"
                .into()
        }
        _ => {
            let mut words = words(race, String::new(), names);
            let is_grouped = |it: &&LoggedAccess| log.records.contains(&Record::Grouped { chain: it.chain }.into());
            if let (Some(other), Actor::Stream(work, _)) = (race.other.as_ref().filter(is_grouped), &mut words.earlier.actor) {
                *work = StreamWork::Nccl(other.what.clone());
            }
            words.help(later, earlier, None)
        }
    }
}

fn is_between_blocks(race: &LoggedRace) -> bool {
    race.access.kernel_place.as_ref().is_some_and(|place| place.block.is_some())
}

/// That of a thread or a block.
fn index(index: [u32; 3]) -> String {
    match index {
        [x, 0, 0] => x.to_string(),
        [x, y, z] => format!("({x}, {y}, {z})"),
    }
}

/// Why the nearest wait does not order the two accesses.
pub(super) fn near_miss(race: &LoggedRace, wait: &Step) -> String {
    let (StepKind::Wait(awaited), Some(other)) = (&wait.kind, &race.other) else {
        return "this wait does not order the two".into();
    };
    let is_stream = |lane| matches!(lane, Lane::Stream(_) | Lane::DefaultStream);
    let miss = match race.access.lane {
        _ if !awaited.is_empty() && !awaited.contains(&other.lane) => Miss::OtherStream,
        _ if race.between_threads && wait.lane == Lane::Host => Miss::OtherThread,
        later if !is_stream(wait.lane) || wait.lane == later => Miss::TooEarly,
        later if is_stream(later) => Miss::OtherWaiter,
        _ => Miss::OnlyStreams,
    };
    miss.label().into()
}

pub(super) fn lane(lane: Lane, names: &StreamNames) -> String {
    match lane {
        _ if names.contains_key(&lane) => format!("`{}`", names[&lane]),
        Lane::Host => "the host".into(),
        Lane::Mpi => "MPI".into(),
        Lane::DefaultStream => "the default stream".into(),
        Lane::Stream(number) => format!("stream {number}"),
        Lane::Request(number) => format!("request {number}"),
        Lane::Origin(rank) | Lane::Peer(Some(rank)) => format!("rank {rank}"),
        Lane::Process(_) | Lane::Peer(None) => "another process".into(),
    }
}

fn words(race: &LoggedRace, buffer: String, names: &StreamNames) -> RaceWords {
    let unknown = Party { actor: Actor::Stream(StreamWork::Call(None), None), mode: AccessKind::Write };
    RaceWords {
        rule: race.rule,
        buffer,
        is_device_memory: race.buffer.kind == "device",
        later: party(&race.access, names),
        earlier: race.other.as_ref().map_or(unknown, |other| party(other, names)),
    }
}

fn party(access: &LoggedAccess, names: &StreamNames) -> Party {
    let call = access.what.clone();
    let actor = match access.lane {
        Lane::Host => Actor::Host,
        Lane::Mpi => Actor::MpiCall(Some(call)),
        Lane::Request(_) => Actor::Request(Some(call)),
        Lane::Origin(rank) => Actor::Origin(call, rank),
        _ if access.kernel_place.is_some() => Actor::Stream(StreamWork::Kernel(Some(call)), None),
        stream if access.mode == AccessKind::Allocate => {
            Actor::Stream(StreamWork::Allocation, Some(lane(stream, names)))
        }
        stream => Actor::Stream(work(call), Some(lane(stream, names))),
    };
    Party { actor, mode: access.mode }
}

/// A Rust programmer has called `memcpy_htod` or `alloc_zeros`, and may never have seen the driver's names.
fn work(call: String) -> StreamWork {
    match call {
        _ if call.starts_with("cuMemcpyHtoD") => StreamWork::Upload,
        _ if call.starts_with("cuMemcpyDtoH") => StreamWork::Download,
        _ if call.starts_with("cuMemcpy") => StreamWork::Copy,
        _ if call.starts_with("cuMemset") => StreamWork::Memset,
        _ => StreamWork::Call(Some(call.trim_end_matches("_v2").into())),
    }
}
