//! What each field, static and parameter can hold, anywhere in the program.
//!
//! The answers ignore the order of statements and all conditions, so they hold at the start of every function. They are
//! worked out on demand: `outline` lists where a function's variables and stores get their values, and `trace` follows
//! those backwards, through the `sites` that store them, to the calls that make streams and kernels.

mod calls;
mod outline;
mod sites;
mod trace;
mod tracking;
mod types;

use std::sync::{Arc, OnceLock};

use inflight_kernels::Memo;
use rustc_hash::{FxHashMap, FxHashSet};

use self::{
    outline::{Outline, Root},
    trace::Tracer,
};
use crate::{
    api::{self, Memory},
    ir::Bodies,
    program::{AdtId, ConstantId, FunctionId, Program, Reach, Ty},
    source::{Piece, Span, scan::Mention},
    stored::Names,
    syntax::Name,
};

/// In a path, the stream that a slice was allocated on or that a handle is bound to.
pub const HOME: &str = "stream";

/// Somewhere that a value is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    /// A field of any value of the type. That of a variant is called `Variant.field`.
    Field(AdtId, Name),
    /// The same, but only what is put there after the value was built.
    Assigned(AdtId, Name),
    Static(ConstantId),
    Parameter(FunctionId, usize),
}

/// A holder, and the fields that lead on from it. Options, locks, pointers and collections stand for what they hold.
pub type Place = (Holder, Names);

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// The call that creates it, and then the calls that hand it out.
    Created {
        chain: Vec<Span>,
        is_blocking: bool,
    },
    Legacy,
    PerThread,
    /// The bare address of memory of this kind.
    Address(Memory),
    /// A kernel's name, and the text of its module.
    Kernel(Name, Option<Arc<[Piece]>>),
    Text(Arc<[Piece]>),
}

impl Source {
    fn may_be(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Created { chain: a, .. }, Self::Created { chain: b, .. }) => a.starts_with(b) || b.starts_with(a),
            _ => self == other,
        }
    }
}

/// All that a place can hold.
#[derive(Clone, Debug, Default)]
pub struct Held {
    pub sources: Vec<Source>,
    /// Whether a value could not be traced.
    pub is_open: bool,
    /// Whether code outside the program may supply the value.
    pub is_supplied: bool,
    /// Whether the value comes through a parameter or a static, so that other code may have it too.
    pub is_shared: bool,
}

impl Held {
    /// Whether `sources` is all there is.
    pub fn is_known(&self) -> bool {
        !self.is_open && !self.is_supplied && !self.sources.is_empty()
    }

    /// The kind of memory that the host can touch, if it is the address of nothing else. It may be null.
    pub fn host_memory(&self) -> Option<Memory> {
        let mut sources = self.sources.iter().filter(|source| **source != Source::Legacy);
        let (Source::Address(memory), None) = (sources.next()?, sources.next()) else { return None };
        Some(*memory).filter(|memory| *memory != Memory::Device && !self.is_open)
    }

    /// The order of the sources depends on what was asked first, and means nothing.
    pub fn has_the_sources_of(&self, other: &Self) -> bool {
        self.sources.len() == other.sources.len() && self.sources.iter().all(|source| other.sources.contains(source))
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let flags = |held: &Self| (held.is_open, held.is_supplied, held.is_shared);
        flags(self) == flags(other) && self.has_the_sources_of(other)
    }

    pub fn shares_a_source_with(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) && !self.sources.is_empty()
            || self.sources.iter().any(|own| other.sources.iter().any(|other| own.may_be(other)))
    }

    fn add(&mut self, source: Source) {
        if !self.sources.contains(&source) {
            self.sources.push(source);
        }
    }

    fn absorb(&mut self, other: &Self) {
        other.sources.iter().for_each(|source| self.add(source.clone()));
        self.is_open |= other.is_open;
        self.is_supplied |= other.is_supplied;
        self.is_shared |= other.is_shared;
    }
}

/// What is stored in one place directly, and the other places that it is copied from.
#[derive(Default)]
struct Inflow {
    held: Held,
    places: Vec<Place>,
}

pub struct Facts<'p> {
    program: &'p Program<'p>,
    bodies: &'p Bodies<'p>,
    reach: &'p Reach,
    outlines: Vec<OnceLock<Option<Box<Outline<'p>>>>>,
    inflows: Memo<Place, Arc<Inflow>>,
    answers: Memo<Place, Arc<Held>>,
    traced: Memo<Place, Option<Arc<Held>>>,
    changing: Memo<ConstantId, bool>,
    sites: sites::Sites<'p>,
    types: types::TypeFacts,
    tracking: OnceLock<tracking::Setup>,
    /// The functions of each `impl` block, by the name of its type.
    methods: OnceLock<FxHashMap<Name, Vec<FunctionId>>>,
    raw_allocations: Memo<usize, Vec<Memory>>,
    /// These three are for each crate.
    homes: Vec<OnceLock<Option<Held>>>,
    raw_host_memory: Vec<OnceLock<Vec<Memory>>>,
    rebinds_handles: Vec<OnceLock<bool>>,
}

impl<'p> Facts<'p> {
    pub fn new(program: &'p Program<'p>, bodies: &'p Bodies<'p>, reach: &'p Reach) -> Self {
        Self {
            program,
            bodies,
            reach,
            outlines: program.functions().map(|_| OnceLock::new()).collect(),
            inflows: Memo::default(),
            answers: Memo::default(),
            traced: Memo::default(),
            changing: Memo::default(),
            sites: Default::default(),
            types: Default::default(),
            tracking: OnceLock::new(),
            methods: OnceLock::new(),
            homes: program.crates.iter().map(|_| OnceLock::new()).collect(),
            raw_host_memory: program.crates.iter().map(|_| OnceLock::new()).collect(),
            raw_allocations: Memo::default(),
            rebinds_handles: program.crates.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn held(&self, place: Place) -> Arc<Held> {
        self.answers.get(place, || self.close(Inflow { held: Held::default(), places: vec![place] }, &|_| false).into())
    }

    /// The same, unless a value cannot be traced. That is soon clear for a plain number, which may come from all over.
    pub fn held_if_traced(&self, place: Place) -> Option<Arc<Held>> {
        self.traced.get(place, || {
            let held = self.close(Inflow { held: Held::default(), places: vec![place] }, &|held| held.is_open);
            (!held.is_open).then(|| held.into())
        })
    }

    /// Follows the copies to their ends, or until enough is known.
    fn close(&self, Inflow { mut held, mut places }: Inflow, is_enough: &dyn Fn(&Held) -> bool) -> Held {
        let mut seen: FxHashSet<_> = places.iter().cloned().collect();
        while let Some(place) = places.pop().filter(|_| !is_enough(&held)) {
            if let Some(known) = self.answers.known(&place) {
                held.absorb(&known);
                continue;
            }
            let inflow = self.inflows.get(place, || Tracer::new(self, self.crate_of(place.0)).inflow(&place).into());
            held.absorb(&inflow.held);
            held.is_shared |= matches!(place.0, Holder::Parameter(..) | Holder::Static(_));
            places.extend(inflow.places.iter().filter(|&next| seen.insert(*next)).cloned());
        }
        held
    }

    /// Whether a static may hold anything but its first value.
    pub fn changes(&self, id: ConstantId) -> bool {
        self.changing.get(id, || {
            let ty = self.program.constant_type(id);
            let is_collection = [&ty, &ty.inner()].iter().any(|ty| matches!(ty, Ty::Map(_) | Ty::Sequence(_)));
            let lends = |user| matches!(self.program.signature(user).output, Ty::Reference(..));
            if !self.may_hold_handles(&ty) {
                let mut stores =
                    self.users_of_static(id).filter_map(|user| self.outline(user)).flat_map(|it| &it.stores);
                return stores.any(|store| store.roots.contains(&Root::Static(id)));
            } else if is_collection && self.users_of_static(id).any(lends) {
                return true;
            }
            // A setter that nothing calls stores nothing.
            let held = self.held((Holder::Static(id), Names::default()));
            held.is_open || held.sources.iter().any(|source| *source != Source::Legacy)
        })
    }

    fn users_of_static(&self, id: ConstantId) -> impl Iterator<Item = FunctionId> {
        self.users_around(self.crate_of(Holder::Static(id)), Mention::plain(self.program[id].name))
    }

    fn crate_of(&self, holder: Holder) -> usize {
        match holder {
            Holder::Field(adt, _) | Holder::Assigned(adt, _) => self.program.crate_of_adt(adt),
            Holder::Static(id) => self.program.crate_of(self.program[id].scope),
            Holder::Parameter(id, _) => self.program.crate_of(self.program[id].scope),
        }
    }

    /// Whether the code around a crate allocates in the order of streams, but never on this one. Buffers then come from
    /// elsewhere.
    pub fn is_side_stream(&self, stream: &Held, krate: usize) -> bool {
        let find = || Some(self.close(Tracer::new(self, krate).allocation_streams()?, &|_| false));
        let homes = || without_waiting(&self.homes[krate], find);
        stream.is_known()
            && stream.sources.iter().all(|source| matches!(source, Source::Created { is_blocking: false, .. }))
            && homes().as_ref().is_some_and(|homes| !homes.shares_a_source_with(stream))
    }

    /// The kinds of memory for the host that a crate, or one that is linked with it, allocates or registers by their
    /// bare addresses.
    pub fn raw_host_memory(&self, krate: usize) -> &[Memory] {
        without_waiting::<Vec<_>>(&self.raw_host_memory[krate], || {
            let kinds: Vec<_> =
                self.program.crates[krate].linked.iter().flat_map(|&other| self.raw_allocations(other)).collect();
            [Memory::Pinned, Memory::Unified, Memory::Registered].into_iter().filter(|it| kinds.contains(it)).collect()
        })
    }

    fn raw_allocations(&self, krate: usize) -> Vec<Memory> {
        self.raw_allocations.get(krate, || {
            let sources = self.reach.sources_in(krate);
            self.bodies.prepare(sources);
            let calls = sources.iter().filter_map(|&id| self.outline(id)).flat_map(|outline| &outline.calls);
            calls.filter_map(|call| api::raw_allocation(self.called_name(call)?)).collect()
        })
    }

    /// The functions that mention a name, among the crates that are linked with `krate`.
    fn users_around(&self, krate: usize, name: Mention) -> impl Iterator<Item = FunctionId> {
        let program = self.program;
        self.reach.mentioning(name).filter(move |&id| program.are_linked(krate, program.crate_of(program[id].scope)))
    }

    /// Whether a library's handle may get another stream than it was made with.
    fn rebinds_handles(&self, krate: usize) -> bool {
        let setters = [Mention::method("set_stream"), Mention::plain("set_stream"), Mention::C_API];
        let mut users = setters.into_iter().flat_map(|name| self.users_around(krate, name));
        let names_setter = |body| ["set_stream", "SetStream"].iter().any(|it| self.program.sources.contains(body, it));
        *self.rebinds_handles[krate]
            .get_or_init(|| users.any(|id| self.program[id].syntax.body.is_some_and(names_setter)))
    }

    /// The functions in the `impl` blocks of the types called `name`.
    pub fn methods_of(&self, name: &str) -> &[FunctionId] {
        let methods = self.methods.get_or_init(|| {
            let mut methods: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for id in self.program.functions() {
                if let Some(owner) = self.program[id].scope.owner {
                    methods.entry(self.program[owner].name).or_default().push(id);
                }
            }
            methods
        });
        methods.get(name).map_or(&[], Vec::as_slice)
    }

    fn outline(&self, id: FunctionId) -> Option<&Outline<'p>> {
        self.outlines[usize::from(id)].get_or_init(|| Some(Outline::of(self.bodies.function(id)?).into())).as_deref()
    }
}

/// A thread that finds another at work on the value works on it too, as the two then share the lowering.
fn without_waiting<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = make();
        cell.get_or_init(|| value)
    })
}
