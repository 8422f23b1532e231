//! What a function does, as its callers need to know it.
//!
//! A summary speaks of *terms*: access paths such as `self.halo.send` that start from a parameter, a static or the
//! result. It is plain data, which `flow::summaries` writes after a function's analysis and applies at its calls.

mod print;

use std::sync::Arc;

use inflight_kernels::Module;
use rustc_hash::FxHashMap;

use crate::{
    api::{Memory, Work},
    logic::Operator,
    observed::{CStatic, Loss, PredictedRace},
    order::Tracking,
    program::{ConstantId, Ty},
    source::Span,
    syntax::Name,
};

#[derive(Default)]
pub struct Summary {
    /// Each term only refers to those before it.
    pub terms: Vec<Term>,
    /// What [`Self::inputs_behind_stores`] gives.
    pub displaced: Box<[TermId]>,
    pub sums: Vec<Sum>,
    pub tests: Vec<Test>,
    pub launches: Vec<KernelCall>,
    /// The terms that it uses as streams and events. To a caller they may be mere numbers or pointers.
    pub handles: FxHashMap<TermId, Handle>,
    /// The accesses that work of the caller's may still race with.
    pub exposed: Box<[Use]>,
    /// What the host has waited for when the function returns.
    pub waits: Vec<HostWait>,
    /// In the order of their places among the accesses in flight.
    pub edges: Vec<Edge>,
    pub in_flight: Box<[Use]>,
    /// The places that it overwrites.
    pub stores: Vec<Store>,
    /// The inputs that it drops without having looked into them. Only a caller knows the buffers there.
    pub drops: Vec<Dropped>,
    /// The parts of its result and of its stores that are inputs under a new name.
    pub links: Vec<Link>,
    /// The device buffers that it allocates and hands out unwritten.
    pub unwritten: Vec<TermId>,
    /// Races that it has only for some arguments or states.
    pub latent: Vec<LatentRace>,
    /// Whether it leaves a request, a graph capture or an NCCL group open, or closes one, and is better followed.
    pub is_unbalanced: bool,
    /// Whether cudarc tracks nothing in the contexts that it is given.
    pub is_untracked: bool,
    /// Whether it turns tracking off, in all the contexts that it is given or makes.
    pub stops_tracking: bool,
    /// Whether it may give an error while work is in flight.
    pub fails_in_flight: bool,
    /// The loop that holds its last wait, if that may not run.
    pub waiting_loop: Option<Span>,
}

/// A place in [`Summary::terms`].
pub type TermId = usize;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Term {
    Parameter(usize),
    Static(ConstantId),
    CStatic(CStatic),
    Result,
    /// What the function leaves in a place.
    Stored(TermId),
    Field(TermId, Name, Ty),
    Element(TermId, Number, Ty),
    Length(TermId),
    Computed(Operator, Number, Number),
    /// A number that is the same everywhere in a process, such as its rank.
    Global(&'static str),
    /// The size of an element of the buffer at hand.
    ElementSize,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handle {
    Stream,
    Event,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Number {
    pub constant: i64,
    /// What is added to that, as a place in [`Summary::sums`].
    pub sum: Option<usize>,
}

/// Products of terms, each with its coefficient.
pub type Sum = Vec<(Vec<TermId>, i64)>;

/// A condition on the inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    Never,
    Always,
    /// A place in [`Summary::tests`].
    Test(usize),
}

pub struct Test {
    pub query: Query,
    pub then: Guard,
    pub otherwise: Guard,
}

#[derive(Clone)]
pub enum Query {
    AtMost(Number, i64),
    /// Whether the term is the case of this name, out of so many.
    Case(TermId, Name, usize),
}

/// Something that work is queued on, or that is waited for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Party {
    /// A stream or an event. As something that is waited for, it is all that the term leads to.
    Term(TermId),
    Legacy(u32),
    PerThread,
    Windows,
    /// A stream that the caller cannot name.
    SomeStream,
    /// A request that the function makes, and whether nothing can complete it any more.
    NewRequest {
        number: u32,
        is_abandoned: bool,
    },
    AllStreams,
    AllRequests,
}

/// One access to a buffer.
#[derive(Clone)]
pub struct Use {
    pub guard: Guard,
    pub work: Work,
    /// `None` for what the host does at once.
    pub on: Option<Party>,
    /// What it is ordered after. Accesses in a row that follow the same share the list.
    pub after: Arc<[Party]>,
    pub span: Span,
    /// The calls inside the function that lead to it, innermost first.
    pub callers: Arc<[Span]>,
    pub buffer: TermId,
    pub memory: Memory,
    /// In bytes from the start of the term's memory.
    pub start: Number,
    pub size: Size,
    pub is_open_ended: bool,
    pub writes: bool,
    /// Whether it goes through a cudarc slice, whose events it then waits for and records.
    pub is_through_slice: bool,
    pub tracking: Tracking,
    /// A place in [`Summary::launches`], and the parameter that the buffer is.
    pub kernel: Option<(usize, Option<usize>)>,
    pub argument: Option<Span>,
}

#[derive(Clone)]
pub enum Size {
    /// All that the term covers.
    Whole,
    Bytes(Number),
    Unknown,
}

#[derive(Clone)]
pub struct KernelCall {
    pub name: Option<Name>,
    pub module: Option<Arc<Module>>,
    pub grid: Option<[Number; 3]>,
    pub block: Option<[Number; 3]>,
    pub arguments: Vec<Option<Number>>,
    pub numbers: usize,
}

pub struct HostWait {
    pub guard: Guard,
    pub party: Party,
    /// Where the lint only assumes it, and why. Those come after the others.
    pub assumed: Option<(Span, Loss)>,
}

/// A stream or an event, and one that it follows when the function returns.
pub struct Edge {
    pub guard: Guard,
    pub waiter: Party,
    pub awaited: Party,
    /// How many of [`Summary::in_flight`] come before the point that it waits for.
    pub place: usize,
}

pub struct Dropped {
    pub guard: Guard,
    pub term: TermId,
    pub span: Span,
}

/// One that lies in an element may also have been made in any other of that list.
pub struct Store {
    pub place: TermId,
    pub kind: StoreKind,
    /// The type of the place, unless only a caller knows it.
    pub ty: Option<Ty>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoreKind {
    /// The field or static itself gets a new value.
    Replaced,
    /// What it points to does.
    Target,
    /// It becomes `None`.
    Cleared,
    /// Elements come, go or change.
    Elements,
}

pub struct Link {
    pub guard: Guard,
    pub place: TermId,
    pub input: TermId,
    pub kind: LinkKind,
}

impl Link {
    pub fn offset(&self) -> Option<Number> {
        if let LinkKind::Address { offset, .. } = self.kind { Some(offset) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LinkKind {
    Moved,
    /// Borrowed, or held by another `Arc`.
    Shared,
    /// The place has an address in the input's memory, as a pointer or as an integer.
    Address {
        /// In bytes.
        offset: Number,
        is_pointer: bool,
        is_mutable: bool,
    },
}

pub struct LatentRace {
    pub guard: Guard,
    /// The two streams of a race between streams. It needs them to differ. One that the function makes is `None`.
    pub streams: Option<[Option<Party>; 2]>,
    /// Whether the function orders the two elsewhere, so that they differ unless a caller is seen to pass one.
    pub expects_two_streams: bool,
    pub race: PredictedRace,
}

impl Summary {
    /// For a function that could not be analysed.
    pub fn waiting_for_all() -> Self {
        let wait = |party| HostWait { guard: Guard::Always, party, assumed: None };
        Self { waits: vec![wait(Party::AllStreams), wait(Party::AllRequests)], ..Self::default() }
    }

    /// The parameter, static, result or store that an access path starts from.
    pub fn root(&self, mut term: TermId) -> &Term {
        while let Term::Field(base, ..) | Term::Element(base, ..) | Term::Length(base) = self.terms[term] {
            term = base;
        }
        &self.terms[term]
    }

    pub fn has_store(&self, place: TermId, kind: StoreKind) -> bool {
        self.stores.iter().any(|store| (store.place, store.kind) == (place, kind))
    }

    /// The outermost list on an access path, and the steps that lead on from it.
    pub fn steps_from_list(&self, term: TermId) -> Option<(TermId, Vec<&Term>)> {
        let (Term::Field(base, ..) | Term::Element(base, ..)) = self.terms[term] else { return None };
        let is_element = matches!(self.terms[term], Term::Element(..));
        let (list, mut steps) = self.steps_from_list(base).or(is_element.then_some((base, Vec::new())))?;
        steps.push(&self.terms[term]);
        Some((list, steps))
    }

    /// Whether a term is a value that the function makes.
    pub fn is_output(&self, term: TermId) -> bool {
        matches!(self.root(term), Term::Result | Term::Stored(_))
    }

    /// The fields that lead from the first parameter to a term, if it lies there. Any element counts as `[]`.
    pub fn receiver_path(&self, term: TermId) -> Option<Vec<Name>> {
        let (base, step) = match &self.terms[term] {
            Term::Parameter(0) => return Some(Vec::new()),
            Term::Field(base, name, _) => (base, *name),
            Term::Element(base, ..) => (base, Name::new_static("[]")),
            _ => return None,
        };
        let mut path = self.receiver_path(*base)?;
        path.push(step);
        Some(path)
    }

    /// The inputs that lie behind a place which it stores to. A field may be that place under another path.
    pub fn inputs_behind_stores(&self) -> Box<[TermId]> {
        let is_stored = |term: TermId| {
            self.stores.iter().any(|store| match (&self.terms[store.place], &self.terms[term]) {
                (Term::Field(_, stored, _), Term::Field(_, name, _)) => stored == name,
                (Term::Element(..), Term::Element(..)) => true,
                _ => store.place == term,
            })
        };
        let mut is_behind = vec![false; self.terms.len()];
        for (term, step) in self.terms.iter().enumerate() {
            if let Term::Field(base, ..) | Term::Element(base, ..) | Term::Length(base) = *step {
                is_behind[term] = is_behind[base] || is_stored(base);
            }
        }
        (0..self.terms.len()).filter(|&term| is_behind[term] && !self.is_output(term)).collect()
    }
}
