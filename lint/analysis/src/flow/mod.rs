//! The flow analysis: an interpreter that follows all paths of a function at once.
//!
//! It never forks. The set of paths that reach the present expression is one [`Cond`], a branch narrows it, and every
//! write and every edge counts only on those paths. So a condition that guards both a launch and its wait needs no
//! special care. Inputs stay symbolic, loops are unrolled a few times, and a call is followed into with its arguments
//! or given the callee's summary.
//!
//! [`Machine`] holds the state and knows Rust. It hands calls of the standard library to `builtin::Builtins`, and those of
//! CUDA and MPI to `effects::Effects`, which also finds the races. [`Budget`] says how much work an analysis may take.

mod budget;
mod builtin;
mod call;
mod control;
mod dispatch;
mod drop;
mod effects;
mod expr;
mod failure;
mod heap;
mod inputs;
mod loops;
mod number;
mod paths;
mod pattern;
mod place;
mod region;
mod start;
mod summaries;
mod survey;
mod treatment;
mod unknown;
mod value;

use std::{cell::RefCell, rc::Rc};

use rustc_hash::FxHashMap;

use self::{
    budget::Budget,
    control::Exit,
    effects::{Devices, Unopened},
    failure::RuledOut,
    heap::{CellId, Heap},
    inputs::Inputs,
    loops::Loops,
    summaries::Search,
    value::Value,
};
pub use self::{
    start::{Analysis, Sharing, races_in_turn},
    summaries::Analyses,
};
use crate::{
    facts::Facts,
    input::Input,
    ir::{Bodies, Slot},
    kernels::Kernels,
    logic::{Cond, Symbol, Symbols},
    observed::{Loss, Observed},
    order::{Lane, ObjectId, Timeline, TracedSpan},
    program::{Bindings, ConstantId, FunctionId, Program, Reach},
    source::Span,
    stored::Names,
};

/// What all analyses share.
#[derive(Clone, Copy)]
pub struct World<'p> {
    pub input: &'p Input,
    pub program: &'p Program<'p>,
    pub bodies: &'p Bodies<'p>,
    pub reach: &'p Reach,
    pub kernels: &'p Kernels<'p>,
    pub facts: &'p Facts<'p>,
    pub analyses: &'p Analyses,
}

/// One call of a function or closure.
#[derive(Default)]
struct Frame {
    function: Option<FunctionId>,
    krate: usize,
    slots: Vec<Option<CellId>>,
    names: Names,
    /// `None` where there are none, as in most calls.
    bindings: Option<Rc<Bindings>>,
    /// Where its variables start in [`Machine::locals`].
    first_local: usize,
    /// The call that made it, as a place in the frame before.
    call: Span,
    /// The outermost macro invocation that is running in it.
    expansion: Option<Span>,
    /// Whether it has compared two values.
    has_compared: bool,
    /// Whether it has looked into a static that may hold a stream, as code does that makes one on its first use.
    has_read_cache: bool,
    /// Whether it is followed though that is costly.
    is_heavy: bool,
}

struct Machine<'p> {
    world: World<'p>,
    program: &'p Program<'p>,
    search: Rc<RefCell<Search>>,
    /// The function that is analysed.
    function: FunctionId,
    budget: Budget,
    /// The paths that reach the present expression.
    path: Cond,
    ruled_out: RuledOut,
    /// The paths that have failed and are not among those yet.
    failed: Cond,
    symbols: Symbols,
    heap: Heap,
    inputs: Inputs,
    frames: Vec<Frame>,
    /// The calls and macro invocations that lead here.
    chain: Option<Rc<TracedSpan>>,
    /// What is dropped at the end of a block, and at the end of a statement.
    locals: Vec<(Option<Slot>, CellId)>,
    temporaries: Vec<CellId>,
    /// Temporaries that the present `let` keeps alive.
    extended: Vec<CellId>,
    /// The value that is being dropped, and the parts of it that have been so far.
    dropping: Vec<CellId>,
    /// The functions, loops and labelled blocks that can be left from here.
    exits: Vec<Exit>,
    /// For each `Arc`, the paths on which it has more than 0, 1, 2 and so on holders.
    holders: FxHashMap<CellId, Vec<Cond>>,
    statics: FxHashMap<ConstantId, CellId>,
    /// The paths on which no static that may be empty was set before the function began.
    statics_unset: Cond,
    loops: Loops,
    threads: builtin::Threads,
    timeline: Timeline,
    devices: Devices,
    unopened: Unopened<'p>,
    observed: Observed,
    /// The crate of the function.
    krate: usize,
    /// Whether other code may have run before the function.
    has_callers: bool,
    /// Whether callers will be told what it does.
    needs_summary: bool,
    /// Whether the running function only computes, so that nothing it calls can reach the API.
    is_in_plain_code: bool,
    depth: usize,
}

impl Machine<'_> {
    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a run starts with a frame")
    }

    fn site(&self, span: Span) -> Rc<TracedSpan> {
        Rc::new(TracedSpan { span, summarized: None, caller: self.chain.clone() })
    }

    /// Whether a wait could end any work, here or in a caller.
    fn may_have_work_in_flight(&self) -> bool {
        self.needs_summary || !self.timeline.pending().is_empty()
    }

    /// Whether an object is an input, and the callers will be told what happens to it.
    fn is_callers(&self, object: ObjectId) -> bool {
        self.needs_summary && self.inputs.is_input(self.heap[object].path)
    }

    fn lose(&mut self, span: Span, loss: Loss) {
        let span = Some(span).filter(|span| *span != Span::default());
        self.observed.lose(span.unwrap_or(self.program[self.function].syntax.name_span), loss);
    }

    /// The lane of the per-thread stream of the thread that calls the function, if that was used.
    fn own_per_thread_lane(&self) -> Option<Lane> {
        self.symbols.find(("per-thread stream", None::<Symbol>)).map(Lane::Of)
    }

    /// Goes on along all of these paths, with the value that each brings.
    fn join(&mut self, ends: Vec<(Cond, Value)>) -> Value {
        self.join_on(None, ends)
    }

    /// The same, where it may be known what `all` of them come to.
    fn join_on(&mut self, all: Option<Cond>, mut ends: Vec<(Cond, Value)>) -> Value {
        ends.retain(|end| end.0.is_possible());
        self.path = all.unwrap_or_else(|| ends.iter().fold(Cond::NEVER, |any, end| any | end.0));
        if ends.len() > 2 {
            ["Ok", "Err", "Some"].into_iter().for_each(|name| self.merge_variants(&mut ends, name));
        }
        self.choice(ends)
    }

    /// Turns `Ok(a)` or `Ok(b)` into `Ok(a or b)`, so that many returns do not make as many alternatives.
    fn merge_variants(&mut self, ends: &mut Vec<(Cond, Value)>, name: &'static str) {
        let mut payloads = Vec::new();
        ends.retain(|(paths, value)| match value {
            Value::Record(record) if record.is(name) && record.fields.len() == 1 => {
                payloads.push((*paths, self.heap[record.fields[0].1].value.clone()));
                false
            }
            _ => true,
        });
        let paths = payloads.iter().fold(Cond::NEVER, |any, payload| any | payload.0);
        if paths.is_possible() {
            let payload = self.choice(payloads);
            ends.push((paths, self.variant(name, [payload])));
        }
    }
}
