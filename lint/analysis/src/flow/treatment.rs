//! Decides whether a call is followed into its body or given its summary.
//!
//! Following is exact, and costs the callee's weight at each call. A summary costs little, whatever lies below it.
//! The choice depends on the callee and its arguments, and never on how much work came before.

use super::{
    Analysis, Machine,
    budget::Precision,
    summaries::Analyses,
    value::{Form, Value},
};
use crate::{
    api::Kind,
    observed::Loss,
    program::{FunctionId, Ty},
};

/// The heaviest function that is followed where it has a summary, and the same for one that only computes.
const LIGHT: usize = 350;
const LIGHT_AND_PLAIN: usize = 250;
/// The same while a request is pending, as a summary seldom knows which requests its function completes.
const LIGHT_BESIDE_REQUESTS: usize = 700;
/// The same for one that its summary cannot stand for, within any number of others.
const LIGHT_AND_NEEDED: usize = 1400;
/// A body up to this many bytes is followed unweighed, and one up to the second even if it only computes.
const TINY_BODY: usize = 160;
const SMALL_BODY: usize = 400;
/// How often a function may be running at once.
const MAX_RECURSION: usize = 2;
/// How many heavy or mutually recursive functions are followed within each other.
const MAX_HEAVY_FRAMES: usize = 3;
/// How deep calls are followed before summaries take over.
const MAX_FRAMES: usize = 40;

pub(super) enum Treatment<'p> {
    Follow {
        is_heavy: bool,
        is_plain: bool,
    },
    Summarize(&'p Analysis),
    /// It only computes, and what it gives is a guess.
    Skip,
    Lose(Loss),
}

impl<'p> Machine<'p> {
    /// Whether the paths that fail are followed too, as they are in a small program's own code.
    pub(super) fn follows_failures(&self) -> bool {
        self.budget.precision == Precision::Exact && self.world.reach.is_in_small_program(self.krate, self.viewers()[0])
    }

    pub(super) fn treatment(&self, id: FunctionId, arguments: &[Value], output: &Ty) -> Treatment<'p> {
        let (function, reach) = (&self.program[id], self.world.reach);
        let Some(size) = function.syntax.body.map(|body| body.range().len()) else {
            return Treatment::Lose(Loss::Callback);
        };
        let is_plain = reach.distance(id).is_none()
            && !matches!(output.innermost(), Ty::Api(..) | Ty::Pointer(..))
            && !arguments.iter().any(|argument| self.holds_resources(argument));
        let (light, heavy) =
            (Treatment::Follow { is_heavy: false, is_plain }, Treatment::Follow { is_heavy: true, is_plain });
        let unfollowed = || if is_plain { Treatment::Skip } else { Treatment::Lose(Loss::Recursion(*function.name)) };
        let has_room = self.frames.len() < MAX_FRAMES;
        if self.frames.len() == 1 {
            return light;
        } else if is_plain && size > SMALL_BODY {
            return Treatment::Skip;
        } else if self.frames.iter().filter(|frame| frame.function == Some(id)).count() >= MAX_RECURSION {
            return unfollowed();
        }
        let is_near = || reach.is_in_small_program(self.krate, self.program.crate_of(function.scope));
        let avoids_following = self.world.input.prefers_summaries && reach.distance(id).is_some();
        // A callee that has outgrown the same budget by itself would only make this analysis start again.
        let would_outgrow = || {
            self.has_callers
                && !self.budget.is_small
                && reach.distance(id).is_some()
                && Analyses::of_callee(self.world, &self.search, id).is_some_and(|analysis| analysis.is_too_large)
        };
        if has_room
            && (size <= TINY_BODY && !avoids_following
                || self.budget.precision == Precision::Exact && !is_plain && is_near() && !would_outgrow())
        {
            return light;
        }
        let may_be_heavy = || {
            let heavy_frames = self.frames.iter().filter(|frame| frame.is_heavy).count();
            has_room && !is_plain && self.budget.precision != Precision::Coarse && heavy_frames < MAX_HEAVY_FRAMES
        };
        let limit = match self.budget.precision {
            _ if avoids_following || !has_room => 0,
            Precision::Coarse => LIGHT_AND_PLAIN / 2,
            _ if is_plain => LIGHT_AND_PLAIN,
            _ if self.has_requests() => LIGHT_BESIDE_REQUESTS,
            _ => LIGHT,
        };
        match Analyses::of_callee(self.world, &self.search, id) {
            None if size <= 2 * SMALL_BODY && may_be_heavy() => heavy,
            None => unfollowed(),
            Some(analysis) if analysis.weight <= limit => light,
            Some(_) if is_plain => Treatment::Skip,
            Some(analysis)
                if (analysis.summary.is_unbalanced || self.needs_its_arguments(id, arguments))
                    && (may_be_heavy() || has_room && !avoids_following && analysis.weight <= LIGHT_AND_NEEDED) =>
            {
                heavy
            }
            Some(analysis) => Treatment::Summarize(analysis),
        }
    }

    fn has_requests(&self) -> bool {
        self.timeline.pending().iter().any(|pending| pending.operation.is_request())
    }

    /// Whether a call is given something that its summary could not foresee.
    fn needs_its_arguments(&self, id: FunctionId, arguments: &[Value]) -> bool {
        let declared = &self.program.signature(id).parameters;
        let is_telling = |(argument, declared): (&Value, &Ty)| match self.peeled(argument) {
            // The values behind a raw launch's list of pointers have no access paths.
            Value::Memory(list) if is_list_of_pointers(declared) => self.holds_resources(&list.buffer.into()),
            _ if is_list_of_pointers(declared) => self.holds_resources(argument),
            Value::Closure(closure) => self.may_reach_api(&closure.code.calls),
            // The callee alone takes a plain slice or pointer for pageable memory.
            Value::Memory(region) => {
                matches!(region.form, Form::Slice | Form::Pointer) && self.devices.is_host_buffer(region.buffer)
            }
            Value::Iter(_) => self.holds_resources(argument),
            Value::Object(object)
                if matches!(self.heap[object].ty, Ty::Api(Kind::Builder | Kind::Guard | Kind::WaitGuard, _)) =>
            {
                true
            }
            value => {
                let is_generic = matches!(declared.peeled(), Ty::Parameter(_, bound) if **bound == Ty::Unknown)
                    || *declared.peeled() == Ty::Unknown;
                is_generic && matches!(value, Value::Record(_)) && self.holds_resources(&value)
            }
        };
        let mut is_request = |value: &Value| matches!(self.type_of(value), Ty::Api(Kind::Request, _));
        self.devices.is_in_group(self.path)
            || arguments.iter().zip(declared).any(is_telling)
            || self.has_requests() && arguments.iter().any(|argument| self.any_within(argument, &mut is_request))
    }
}

fn is_list_of_pointers(ty: &Ty) -> bool {
    matches!(ty.peeled(), Ty::Sequence(inner) | Ty::Pointer(_, inner) if matches!(**inner, Ty::Pointer(..)))
}
