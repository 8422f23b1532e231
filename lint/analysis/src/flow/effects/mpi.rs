//! MPI calls and requests. MPI touches its buffers from the host, from the call until the request completes.

use super::{Effects, Invocation, operand::Operand, waits::WaitKind};
use crate::{
    api::{Effect, Kind, Memory, Work},
    flow::{
        ObjectId,
        paths::Paths,
        place::Purpose,
        value::{Form, Value},
    },
    logic::{Cond, Poly},
    observed::Loss,
    order::{Lane, Operation, SymbolicAccess},
    program::Ty,
    source::Span,
};

impl Effects<'_, '_> {
    /// All communicators are taken to number the ranks alike, which can only rule paths out.
    pub(super) fn rank(&mut self) -> Value {
        Value::Int(self.machine.symbols.named("rank", false).into())
    }

    pub(super) fn size(&mut self) -> Value {
        let [rank, size] = ["rank", "size"].map(|name| Poly::from(self.machine.symbols.named(name, false)));
        let is_alone = self.machine.symbols.at_most(&size, &1.into());
        let is_only =
            self.machine.symbols.equal(&rank, &0.into()) & self.machine.symbols.equal(&(&rank + &1.into()), &size);
        self.machine.devices.plausible = self.machine.symbols.less(&rank, &size)
            & self.machine.symbols.less(&0.into(), &size)
            & !is_alone.select(!is_only, is_only);
        size.into()
    }

    pub(super) fn is_this_rank(&mut self, process: &Value) -> Cond {
        let rank = self.rank();
        self.test(process, &mut |this, process| match (&process, this.machine.type_of(&process)) {
            (Value::Object(object), Ty::Api(..)) => this
                .machine
                .attached(*object, "rank")
                .map_or_else(|| Cond::fresh(true), |it| this.machine.equal(&it, &rank)),
            _ => this.machine.equal(&process, &rank),
        })
    }

    pub(super) fn mpi_effect(&mut self, effect: Effect, call: &Invocation) -> Option<Value> {
        let (subject, span) = (call.subject(), call.span);
        match effect {
            Effect::Rank => {
                let own = if let Value::Object(process) = self.machine.peeled(&subject) {
                    self.machine.attached(process, "rank")
                } else {
                    None
                };
                return Some(own.unwrap_or_else(|| self.rank()));
            }
            Effect::Size => return Some(self.size()),
            Effect::Process => return Some(self.holder(Kind::Mpi, "rank", call.detail())),
            Effect::GuardRequest => {
                return Some(self.holder(Kind::WaitGuard, "request", self.machine.peeled(&subject)));
            }
            Effect::Wrap => return Some(self.holder(Kind::Wrapper, "buffer", subject)),
            Effect::Communicate => {
                let operation = self.message(call, None);
                self.check(&operation);
            }
            Effect::PostToWindow => {
                let operation = self.message(call, Some(Lane::Windows));
                self.issue(operation);
            }
            Effect::Post | Effect::Prepare => return Some(self.post(effect, call)),
            Effect::Start => {
                self.each_request(&subject, call.details.first(), span, &mut |this, request| this.start(request, span))
            }
            Effect::CompleteWindows => drop(self.machine.timeline.sync(self.machine.path, Lane::Windows)),
            Effect::Complete => self.complete(&subject, call.details.first(), span),
            Effect::CompleteSome => self.complete_some(&subject, call.details.first(), span),
            Effect::TakeOne => return Some(self.machine.call_method(subject, "pop", &[], Vec::new(), span)),
            Effect::Test => {
                let is_done = Cond::fresh(false);
                self.only_on(is_done, |this| this.complete(&subject, call.details.first(), span));
                return Some(is_done.into());
            }
            Effect::Scope => return Some(self.request_scope(subject, span)),
            _ => drop(self.each_target(subject, &mut |this, _, requests| {
                if let Value::Object(requests) = requests {
                    this.machine.builtins().push(requests, call.detail());
                }
                Value::Unit
            })),
        }
        None
    }

    pub(super) fn holder(&mut self, kind: Kind, key: &'static str, value: Value) -> Value {
        let object = self.machine.new_object(Ty::api(kind));
        self.machine.attach(object, key, value);
        object.into()
    }

    fn message(&mut self, call: &Invocation, lane: Option<Lane>) -> Operation {
        if !call.operands.is_empty() {
            self.machine.observed.count(Work::Mpi, call.span, self.followed(&call.operands));
        }
        let (site, mut accesses) = (self.machine.site(call.span), Vec::new());
        for operand in &call.operands {
            let mut regions = operand.regions.clone();
            // The borrow checker guards ordinary memory that safe code hands to MPI.
            let devices = &self.machine.devices;
            regions.retain(|(_, it)| {
                it.form == Form::Pointer || devices.is_buffer(it.buffer) || devices.unguarded.contains(&it.buffer)
            });
            regions.iter().for_each(|(_, region)| _ = self.buffer(region.buffer, Memory::Host));
            accesses.extend(Operand { regions, ..operand.clone() }.accesses());
            if operand.is_mutable {
                self.machine.scramble(&operand.value, false);
            }
        }
        Operation { site, work: Work::Mpi, lane, accesses }
    }

    fn post(&mut self, effect: Effect, call: &Invocation) -> Value {
        let request = self.machine.new_object(Ty::api(Kind::Request));
        let symbol = self.machine.heap[request].symbol;
        self.machine.devices.handles.insert(symbol);
        let operation = self.message(call, Some(Lane::Of(symbol)));
        if effect == Effect::Prepare {
            self.machine.devices.recipes.insert(symbol, operation.accesses);
        } else if !operation.accesses.is_empty() {
            self.issue(operation);
        }
        request.into()
    }

    fn start(&mut self, request: Option<ObjectId>, span: Span) {
        let Some(symbol) = request.map(|request| self.machine.heap[request].symbol) else { return };
        let accesses: Vec<SymbolicAccess> = self.machine.devices.recipes.get(&symbol).cloned().unwrap_or_default();
        self.issue(Operation {
            site: self.machine.site(span),
            work: Work::Mpi,
            lane: Some(Lane::Of(symbol)),
            accesses,
        });
    }

    /// Completes one request, `count` of them from a pointer on, or all of a collection.
    pub(super) fn complete(&mut self, requests: &Value, count: Option<&Value>, span: Span) {
        self.each_request(requests, count, span, &mut |this, request| match request {
            Some(request) => {
                _ = this.machine.timeline.sync(this.machine.path, Lane::Of(this.machine.heap[request].symbol))
            }
            None => _ = this.await_lanes(this.machine.path, &[Lane::Requests]),
        });
        self.note_wait(WaitKind::Request, span);
    }

    fn complete_some(&mut self, requests: &Value, count: Option<&Value>, span: Span) {
        let (paths, operations) = (self.machine.path, self.machine.timeline.pending().len());
        let mut ended = self.work_on(paths);
        self.complete(requests, count, span);
        if operations > self.machine.timeline.pending().len() + 1 {
            let left = self.work_on(paths);
            ended.retain(|touch| !left.contains(touch));
            self.doubt(span, Loss::SomeRequests, ended);
        }
    }

    /// Runs `action` on each request, or on `None` for one that the lint has lost track of.
    fn each_request(
        &mut self,
        requests: &Value,
        count: Option<&Value>,
        span: Span,
        action: &mut dyn FnMut(&mut Self, Option<ObjectId>),
    ) {
        self.each_target(requests.clone(), &mut |this, _, value| {
            match &value {
                Value::Object(request)
                    if this.machine.devices.handles.contains(&this.machine.heap[*request].symbol) =>
                {
                    action(this, Some(*request));
                    // `&mut requests[0]` may stand for the whole array.
                    if count.is_some_and(|count| count.as_constant() != Some(1)) {
                        action(this, None);
                    }
                }
                Value::Object(list) if this.machine.heap[*list].entries.is_some() => {
                    this.each_listed_request(*list, span, action)
                }
                Value::Memory(pointer) => match count.map_or(Some(1), Value::as_constant) {
                    Some(count @ 0..=64) => (0..count).for_each(|at| {
                        let place = this.machine.region_element(pointer, &Poly::from(at), Purpose::Read, span);
                        this.each_request(&place, None, span, action);
                    }),
                    _ => this.each_listed_request(pointer.buffer, span, action),
                },
                // A null request.
                Value::Record(constant) if constant.fields.is_empty() => {}
                _ => action(this, None),
            }
            Value::Unit
        });
    }

    fn each_listed_request(&mut self, list: ObjectId, span: Span, action: &mut dyn FnMut(&mut Self, Option<ObjectId>)) {
        if self.machine.heap[list].is_vague || self.machine.heap[list].entries.is_none() {
            action(self, None);
        }
        for (paths, entry) in self.machine.heap[list].entries.clone().unwrap_or_default() {
            self.only_on(paths, |this| this.each_request(&Value::Ref(entry, true), None, span, action));
        }
    }

    fn request_scope(&mut self, body: Value, span: Span) -> Value {
        let (scope, requests) = (self.machine.new_object(Ty::api(Kind::Mpi)), self.machine.builtins().list(Vec::new()));
        self.machine.heap[requests].ty = Ty::api(Kind::Requests);
        let (arguments, first) =
            (vec![scope.into(), self.machine.leaked(requests.into())], self.machine.timeline.now());
        let result = self.machine.call_value(body, arguments, span);
        // A request that is still pending here aborts the program.
        let paths = self.machine.path;
        self.machine
            .timeline
            .settle(|it| if it.operation.is_request() && it.number >= first { paths } else { Cond::NEVER });
        result
    }
}
