//! Checks a library against callers that are out of sight, by what its public methods let them do.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    api::{Kind, Work},
    facts::Holder,
    flow::{self, Analyses, Sharing, World},
    observed::{Assumption, PredictedRace, StreamField},
    program::{AdtId, FunctionId, Ty},
    summary::{Party, Summary, Term, TermId},
    syntax::Name,
};

/// The streams that users are meant to order themselves: a public function that is in use orders one, and
/// queues nothing on it.
#[derive(Default)]
pub struct Protocols {
    /// Those that such a function makes wait, and those that it waits for.
    forked: FxHashSet<StreamField>,
    joined: FxHashSet<StreamField>,
}

impl Protocols {
    pub fn of(world: World, exposed: &[FunctionId]) -> Self {
        let mut protocols = Self::default();
        for &id in exposed {
            let summary = &Analyses::of(world, id).summary;
            if summary.waits.len() + summary.edges.len() == 0 || !world.reach.is_named_elsewhere(world.program, id) {
                continue;
            }
            let field =
                |party: Party| if let Party::Term(term) = party { field_of(world, id, summary, term) } else { None };
            let is_idle = |field: &StreamField| !Analyses::of(world, id).observed.busy_fields.contains(field);
            protocols.forked.extend(summary.edges.iter().filter_map(|edge| field(edge.waiter)).filter(is_idle));
            protocols.joined.extend(awaited(summary).filter_map(field).filter(is_idle));
        }
        protocols
    }

    /// Whether the callers can supply the edge that a race lacks.
    pub fn explain(&self, race: &PredictedRace) -> bool {
        let fields = if race.later.work == Work::Caller { &self.joined } else { &self.forked };
        matches!(&race.assumption, Some(Assumption::LentBuffer(Some(field))) if fields.contains(field))
    }
}

fn only_orders(summary: &Summary) -> bool {
    summary.exposed.is_empty() && summary.in_flight.is_empty() && summary.waits.len() + summary.edges.len() > 0
}

fn awaited(summary: &Summary) -> impl Iterator<Item = Party> {
    summary.waits.iter().map(|wait| wait.party).chain(summary.edges.iter().map(|edge| edge.awaited))
}

/// The field of the receiver that a term lies in.
fn field_of(world: World, id: FunctionId, summary: &Summary, term: TermId) -> Option<StreamField> {
    Some((receiver(world, id)?, summary.receiver_path(term)?.into_iter().next()?))
}

/// The type of a method that borrows its receiver.
fn receiver(world: World, id: FunctionId) -> Option<AdtId> {
    match world.program.signature(id).parameters.first().filter(|_| world.program[id].syntax.has_receiver)? {
        ty @ Ty::Reference(..) => {
            if let Ty::Adt(adt, _) = ty.peeled() {
                Some(*adt)
            } else {
                None
            }
        }
        _ => None,
    }
}

/// A public method, with its summary.
type Method<'p> = (FunctionId, &'p Summary);

/// The races that come of calling one public method of a type after another, where a caller has no way to wait.
pub fn races_between_methods(world: World, exposed: &[FunctionId]) -> Vec<PredictedRace> {
    let mut types: FxHashMap<AdtId, Vec<Method>> = FxHashMap::default();
    for &id in exposed {
        receiver(world, id)
            .into_iter()
            .for_each(|adt| types.entry(adt).or_default().push((id, &Analyses::of(world, id).summary)));
    }
    let mut pairs: Vec<_> =
        types.par_iter().flat_map_iter(|(adt, methods)| suspect_pairs(world, *adt, methods)).collect();
    pairs.sort_unstable();
    pairs.dedup_by_key(|pair| (pair.0, pair.1));
    pairs
        .par_iter()
        .with_max_len(1)
        .flat_map_iter(|&(first, second, waits)| in_turn(world, first, second, Sharing::Receiver, waits))
        .collect()
}

/// The races that come of handing a handle of work in flight to a function that ends it, where no method waits before.
pub fn races_with_results(world: World, exposed: &[FunctionId]) -> Vec<PredictedRace> {
    let (program, mut pairs) = (world.program, Vec::new());
    for &first in exposed {
        let summary = &Analyses::of(world, first).summary;
        let handle = match &program.signature(first).output {
            Ty::Result(inner) | Ty::Option(inner) => inner,
            output => output,
        };
        let Ty::Adt(adt, _) = handle else { continue };
        if summary.in_flight.is_empty() && !summary.is_unbalanced || !world.facts.may_hold_a_point_in_time(handle) {
            continue;
        }
        let owners = [Some(*adt), receiver(world, first).filter(|own| own != adt)].into_iter().flatten();
        let methods = owners.flat_map(|adt| world.facts.methods_of(program[adt].name)).copied();
        let methods: Vec<_> =
            methods.filter(|&id| program[id].syntax.is_public && program[id].name != "drop").collect();
        let waits = |&id: &FunctionId| {
            let borrows = |ty: &Ty| matches!(ty, Ty::Reference(..)) && ty.peeled().is_like(handle);
            program.signature(id).parameters.iter().any(borrows)
                && world.reach.distance(id).is_some()
                && awaited(&Analyses::of(world, id).summary).next().is_some()
        };
        if !methods.iter().any(waits) {
            let taken_at = |id| program.signature(id).parameters.iter().position(|ty| ty.is_like(handle));
            let seconds = methods.into_iter().filter(|&id| program[id].syntax.has_receiver);
            pairs.extend(seconds.filter_map(|second| Some((first, second, Sharing::Result(taken_at(second)?)))));
        }
    }
    pairs.par_iter().flat_map_iter(|&(first, second, sharing)| in_turn(world, first, second, sharing, false)).collect()
}

fn in_turn(
    world: World,
    first: FunctionId,
    second: FunctionId,
    sharing: Sharing,
    has_waiting_method: bool,
) -> impl Iterator<Item = PredictedRace> {
    let races = flow::races_in_turn(world, first, second, sharing).into_iter();
    let [first, second] = [first, second].map(|id| *world.program[id].name);
    let assumption = Assumption::MethodsInTurn { first, second, has_waiting_method };
    races.map(move |race| PredictedRace { assumption: Some(assumption.clone()), ..race })
}

/// The pairs whose summaries conflict, each with whether some third method waits for the first one's work.
fn suspect_pairs(world: World, adt: AdtId, methods: &[Method]) -> Vec<(FunctionId, FunctionId, bool)> {
    let (mut pairs, mut users) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
    for &(id, summary) in methods {
        for access in &summary.exposed {
            let lane = access.on.and_then(|on| lane_path(summary, on));
            users.entry(summary.receiver_path(access.buffer)).or_default().push((id, access.writes, lane));
        }
    }
    for &(first, summary) in methods {
        for left in &summary.in_flight {
            let Some((buffer, lane)) =
                summary.receiver_path(left.buffer).zip(left.on.and_then(|on| lane_path(summary, on)))
            else {
                continue;
            };
            let others = users.get(&Some(buffer)).into_iter().flatten();
            let conflicting = others.filter(|(_, writes, on)| (*writes || left.writes) && on.as_ref() != Some(&lane));
            let seconds: Vec<_> = conflicting.map(|other| other.0).collect();
            if seconds.is_empty() || left.work != Work::Mpi && is_within_reach(world, adt, &lane) {
                continue;
            }
            let waiters = waiters(world, adt, &lane, left.work == Work::Mpi);
            if !waiters.iter().any(|(id, other)| *id != first && (left.work == Work::Mpi || only_orders(other))) {
                let waits = |second| waiters.iter().any(|waiter| waiter.0 != first && waiter.0 != second);
                // Where another method waits, callers are not meant to repeat the first without it.
                let seconds = seconds.into_iter().filter(|&second| second != first || !waits(second));
                pairs.extend(seconds.map(|second| (first, second, waits(second))));
            }
        }
    }
    pairs
}

/// The fields that lead from the receiver to a stream. A request has none.
fn lane_path(summary: &Summary, party: Party) -> Option<Vec<Name>> {
    match party {
        Party::Term(term) => summary.receiver_path(term),
        Party::NewRequest { .. } => Some(Vec::new()),
        _ => None,
    }
}

/// The public methods of a type that wait for the lane at `path`, or for requests.
fn waiters<'p>(world: World<'p>, adt: AdtId, path: &[Name], is_request: bool) -> Vec<Method<'p>> {
    let is_public = |id: &FunctionId| {
        let is_method = matches!(world.program.signature(*id).parameters.first().map(Ty::peeled), Some(Ty::Adt(own, _)) if *own == adt);
        world.program[*id].syntax.is_public
            && world.reach.distance(*id).is_some()
            && is_method
            && world.program[*id].name != "drop"
    };
    let methods = world.facts.methods_of(world.program[adt].name).iter().copied().filter(is_public);
    let waits = |(_, summary): &Method| {
        awaited(summary).any(|party| match party {
            Party::AllStreams => !is_request,
            Party::AllRequests => is_request,
            // An event of the receiver's may stand for the stream.
            Party::Term(term) => {
                let is_event = matches!(&summary.terms[term], Term::Field(.., ty) if ty.innermost().is_event());
                is_request || is_event || summary.receiver_path(term).is_some_and(|own| path.starts_with(&own))
            }
            _ => false,
        })
    };
    methods.map(|id| (id, &Analyses::of(world, id).summary)).filter(waits).collect()
}

/// Whether a caller may have the stream at `path` itself: it has supplied it, or can ask for it.
fn is_within_reach(world: World, adt: AdtId, path: &[Name]) -> bool {
    let (program, Some((first, rest))) = (world.program, path.split_first()) else { return true };
    let held = world.facts.held((Holder::Field(adt, *first), rest.iter().filter(|it| *it != "[]").cloned().collect()));
    let field = program.keyed_field_type(adt, &[], first).unwrap_or_default();
    let hands_out = |id: &FunctionId| {
        let output = program.signature(*id).output.innermost();
        let is_handle =
            matches!(output, Ty::Api(Kind::Stream | Kind::Context | Kind::Device | Kind::Event | Kind::Raw, _));
        program[*id].syntax.is_public
            && program[*id].syntax.has_receiver
            && (is_handle || output.is_like(field.innermost()))
    };
    !held.is_known()
        || held.is_shared
        || program[adt].syntax.variants.iter().any(|variant| variant.public.contains(first))
        || world.facts.methods_of(program[adt].name).iter().any(hands_out)
}
