//! The flow analysis: an interpreter that follows all paths of a function at once.
//!
//! It never forks. The set of paths that reach the present expression is one [`Cond`], a branch narrows it, and every
//! write and every edge counts only on those paths. So a condition that guards both a launch and its wait needs no
//! special care. Inputs stay symbolic, loops are unrolled a few times, and a call is followed into with its arguments
//! or given the callee's summary.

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
mod pattern;
mod place;
mod precision;
mod start;
mod summaries;
mod survey;
mod unknown;
mod value;

use std::{cell::RefCell, rc::Rc, sync::Arc};

use rustc_hash::FxHashMap;

use self::{
    control::Exit,
    effects::Devices,
    heap::{CellId, Heap},
    inputs::Inputs,
    loops::Loops,
    precision::Precision,
    summaries::Search,
    value::Value,
};
pub use self::{
    start::{Analysis, races_in_turn},
    summaries::Analyses,
};
use crate::{
    Input,
    facts::Facts,
    ir::Slot,
    kernels::Kernels,
    logic::{Cond, Symbols},
    observed::Observed,
    order::{ObjectId, Site, Timeline},
    program::{Bindings, ConstantId, FunctionId, Program, Reach},
    source::Span,
    syntax::Name,
};

/// What all analyses share.
#[derive(Clone, Copy)]
pub struct World<'p> {
    pub input: &'p Input,
    pub program: &'p Program<'p>,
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
    names: Arc<[Name]>,
    bindings: Rc<Bindings>,
    /// Where its variables start in [`Machine::locals`].
    first_local: usize,
    /// The call that made it, as a place in the frame before.
    call: Span,
    /// The outermost macro invocation that is running in it.
    expansion: Option<Span>,
    /// Whether it has compared two values.
    has_compared: bool,
    /// Whether it is followed though that is costly.
    is_heavy: bool,
}

struct Machine<'p> {
    world: World<'p>,
    program: &'p Program<'p>,
    search: Rc<RefCell<Search>>,
    /// The function that is analysed.
    function: FunctionId,
    precision: Precision,
    /// The paths that reach the present expression.
    path: Cond,
    /// Each check that is assumed not to fail: the paths that reach it, and where it would.
    ruled_out: Vec<(Cond, Cond)>,
    /// The paths that have failed and are not among those yet.
    failed: Cond,
    symbols: Symbols,
    heap: Heap,
    inputs: Inputs,
    frames: Vec<Frame>,
    /// The calls and macro invocations that lead here.
    chain: Option<Rc<Site>>,
    /// What is dropped at the end of a block, and at the end of a statement.
    locals: Vec<(Option<Slot>, CellId)>,
    temporaries: Vec<CellId>,
    /// Temporaries that the present `let` keeps alive.
    extended: Vec<CellId>,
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
    observed: Observed,
    /// The crate of the function.
    krate: usize,
    /// Whether other code may have run before the function.
    has_callers: bool,
    /// Whether the running function only computes, so that nothing it calls can reach the API.
    is_in_plain_code: bool,
    steps: usize,
    /// Whether the analysis has outgrown its precision, and ends.
    is_too_large: bool,
    depth: usize,
}

impl Machine<'_> {
    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a run starts with a frame")
    }

    fn site(&self, span: Span) -> Rc<Site> {
        Rc::new(Site { span, caller: self.chain.clone() })
    }

    /// Runs `action` on those of the present paths where `condition` holds. Paths that do not come back are gone.
    fn only_on<R: Default>(&mut self, condition: Cond, action: impl FnOnce(&mut Self) -> R) -> R {
        let (before, inside) = (self.path, self.path & condition);
        if !inside.is_possible() {
            return R::default();
        }
        self.path = inside;
        let result = action(self);
        self.path = if self.path == inside { before } else { self.path | before & !condition };
        result
    }

    /// Runs one action where `condition` holds and the other elsewhere.
    fn branch(
        &mut self,
        condition: Cond,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (before, mut ends) = (self.path, Vec::new());
        if !(before & condition).is_possible() {
            return otherwise(self);
        } else if before.implies(condition) {
            return then(self);
        }
        self.path = before & condition;
        let value = then(self);
        ends.push((self.path, value));
        self.path = before & !condition;
        let value = otherwise(self);
        ends.push((self.path, value));
        self.join(ends)
    }

    /// Runs `action` for each alternative of `value`, on its paths.
    fn split(&mut self, value: Value, action: &mut dyn FnMut(&mut Self, Value) -> Value) -> Value {
        let Value::Choice(alternatives) = value else { return action(self, value) };
        let (mut rest, mut ends) = (self.path, Vec::new());
        for (at, (paths, value)) in alternatives.iter().enumerate() {
            // Paths that are ruled out may have no alternative of their own.
            self.path = if at + 1 == alternatives.len() && !self.ruled_out.is_empty() { rest } else { rest & *paths };
            rest &= !*paths;
            if self.path.is_possible() {
                self.steps += 1;
                let value = action(self, value.clone());
                ends.push((self.path, value));
            }
        }
        self.join(ends)
    }

    /// Goes on along all of these paths, with the value that each brings.
    fn join(&mut self, mut ends: Vec<(Cond, Value)>) -> Value {
        ends.retain(|end| end.0.is_possible());
        self.path = ends.iter().fold(Cond::NEVER, |any, end| any | end.0);
        if ends.len() > 2 {
            ["Ok", "Err", "Some"].into_iter().for_each(|name| self.merge_variants(&mut ends, name));
        }
        self.choice(ends)
    }

    /// Turns `Ok(a)` or `Ok(b)` into `Ok(a or b)`, so that many returns do not make as many alternatives.
    fn merge_variants(&mut self, ends: &mut Vec<(Cond, Value)>, name: &str) {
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
