//! Threads, executors and channels.
//!
//! Host threads share one timeline. A thread runs to its end where it is spawned, or, if it needs
//! messages, once another thread waits for it. Where that order cannot be the true one, nothing is reported.

use super::{Builtins, Iter};
use crate::{
    flow::{Machine, ObjectId, dispatch::Call, effects::EVERYTHING, paths::Paths, value::Value},
    logic::{Cond, Symbol},
    observed::Loss,
    program::Ty,
    source::Span,
};

#[derive(Default)]
pub(in crate::flow) struct Threads {
    /// `None` on the thread that calls the analysed function.
    pub current: Option<Symbol>,
    pub spawned_at: Span,
    waiting: Vec<Waiting>,
    /// Whether a thread has gone on where it would have waited for another.
    pub is_out_of_order: bool,
}

struct Waiting {
    handle: ObjectId,
    body: Value,
    paths: Cond,
    span: Span,
}

impl Builtins<'_, '_> {
    fn named_object(&mut self, name: &'static str) -> ObjectId {
        self.machine.new_object(Ty::Foreign(name.into()))
    }

    pub(super) fn thread_function(
        &mut self,
        owner: &str,
        name: &str,
        arguments: &[Value],
        span: Span,
    ) -> Option<Value> {
        let body = arguments
            .last()
            .filter(|body| matches!(self.machine.peeled(body), Value::Closure(_) | Value::Function(_)))
            .cloned();
        Some(match (name, body) {
            ("spawn" | "spawn_blocking" | "spawn_local", Some(body)) => self.spawn(body, span),
            ("scope", Some(body)) => {
                let scope = self.named_object("Scope").into();
                let result = self.machine.call_value(body, vec![scope], span);
                self.run_waiting();
                self.machine.devices.doubts.join(None);
                result
            }
            ("block_on", Some(future)) => self.machine.finish(future, span),
            ("catch_unwind", _) => {
                let before = self.machine.path;
                let result = self.machine.call_value(arguments.first()?.clone(), Vec::new(), span);
                self.machine.path = before;
                self.machine.ok(result)
            }
            ("join", Some(_)) if arguments.len() == 2 => {
                let first = self.machine.call_value(arguments[0].clone(), Vec::new(), span);
                let second =
                    self.on_a_worker(span, |machine| machine.call_value(arguments[1].clone(), Vec::new(), span));
                self.machine.pair(first, second)
            }
            ("new", _) if owner == "Builder" => self.named_object("Scope").into(),
            ("channel" | "sync_channel" | "bounded" | "unbounded" | "unbounded_channel", _) => {
                let queue = self.list(Vec::new()).into();
                let queue = self.machine.leaked(queue);
                let [sender, receiver] = ["Sender", "Receiver"].map(|name| {
                    let end = self.named_object(name);
                    self.machine.attach(end, "queue", queue.clone());
                    end.into()
                });
                self.machine.pair(sender, receiver)
            }
            ("exit" | "abort", _) if matches!(owner, "process" | "") => self.machine.diverge(),
            ("sleep" | "yield_now" | "spin_loop", _) => Value::Unit,
            _ => return None,
        })
    }

    pub(super) fn thread_method(&mut self, object: ObjectId, ty: &str, call: &Call) -> Option<Value> {
        let queue = self.machine.attached(object, "queue").map(|queue| self.machine.peeled(&queue));
        Some(match (ty, call.name, queue) {
            ("Scope", "name" | "stack_size", _) => object.into(),
            ("Scope", "spawn" | "spawn_scoped", _) => self.spawn(call.arguments.last()?.clone(), call.span),
            ("JoinHandle", "unwrap" | "expect", _) => object.into(),
            ("JoinHandle", "join", _) => self.join_thread(object, call.span),
            (_, "block_on", _) => self.machine.finish(call.argument(0), call.span),
            ("Sender", "send" | "try_send" | "blocking_send", Some(Value::Object(queue))) => {
                self.push(queue, call.argument(0));
                self.machine.effects().note_activity();
                self.machine.ok(Value::Unit)
            }
            ("Sender" | "SyncSender" | "UnboundedSender", "send" | "try_send" | "blocking_send", _) => {
                let lanes = self.machine.effects().reached_by(call.arguments);
                self.machine.effects().mislay(&lanes);
                self.machine.ok(Value::Unit)
            }
            ("Receiver", "iter" | "into_iter" | "try_iter", Some(_)) => Value::Iter(self.receive_all(object).into()),
            ("Receiver", name, Some(Value::Object(queue))) if name.contains("recv") => self.receive(queue, call.span),
            _ => return None,
        })
    }

    pub(in crate::flow) fn join_thread(&mut self, handle: ObjectId, span: Span) -> Value {
        self.run_waiting();
        let result = self.machine.known_part(handle, &"result".into()).map(|cell| self.machine.take(cell));
        self.machine.devices.doubts.join(result.as_ref().map(|_| self.machine.heap[handle].symbol));
        let result = result.unwrap_or_else(|| {
            self.machine.effects().assume_wait(&EVERYTHING, span, Loss::Thread);
            self.machine.lost()
        });
        self.machine.ok(result)
    }

    fn spawn(&mut self, body: Value, span: Span) -> Value {
        let handle = self.named_object("JoinHandle");
        let is_receiver =
            |value: &Value| matches!(self.machine.type_of(value), Ty::Foreign(name) if name == "Receiver");
        let thread = Waiting { handle, paths: self.machine.path, span, body: body.clone() };
        if self.machine.any_within(&body, &mut |value| is_receiver(value)) {
            self.machine.threads.waiting.push(thread);
        } else {
            self.run_thread(thread);
        }
        self.machine.effects().note_activity();
        handle.into()
    }

    /// Runs `action` as a thread of rayon's pool would, which has a per-thread stream of its own, and waits for it.
    pub(in crate::flow) fn on_a_worker(&mut self, span: Span, action: impl FnOnce(&mut Machine) -> Value) -> Value {
        let (worker, threads) = (self.machine.symbols.named("worker", false), &mut self.machine.threads);
        let outer = (threads.current.replace(worker), std::mem::replace(&mut threads.spawned_at, span));
        let result = action(self.machine);
        (self.machine.threads.current, self.machine.threads.spawned_at) = outer;
        self.machine.devices.doubts.join(Some(worker));
        result
    }

    pub(in crate::flow) fn run_waiting(&mut self) {
        std::mem::take(&mut self.machine.threads.waiting).into_iter().for_each(|thread| self.run_thread(thread));
    }

    fn run_thread(&mut self, Waiting { handle, body, paths, span }: Waiting) {
        let (before, blind_waits) = (self.machine.path, self.machine.devices.blind_waits);
        let outer = self.machine.threads.current.replace(self.machine.heap[handle].symbol);
        let outer_spawn = std::mem::replace(&mut self.machine.threads.spawned_at, span);
        let device = self.machine.devices.current.take();
        self.machine.path &= paths;
        let result = self.machine.call_value(body.clone(), Vec::new(), span);
        let result = if matches!(result, Value::Closure(_)) { self.machine.finish(result, span) } else { result };
        self.machine.attach(handle, "result", result);
        let returned = std::mem::replace(&mut self.machine.path, before);
        self.only_on(paths & !returned, |this| this.machine.timeline.settle(|_| before & paths & !returned));
        if self.machine.devices.blind_waits != blind_waits {
            self.machine.threads.is_out_of_order = true;
            self.machine.effects().assume_wait(&EVERYTHING, span, Loss::Thread);
        }
        self.only_on(returned, |this| this.machine.discard(body, span));
        (self.machine.threads.current, self.machine.devices.current) = (outer, device);
        self.machine.threads.spawned_at = outer_spawn;
    }

    fn receive(&mut self, queue: ObjectId, span: Span) -> Value {
        if self.machine.heap[queue].entries.as_ref().is_none_or(Vec::is_empty) {
            self.run_waiting();
        }
        self.machine.devices.doubts.join(None);
        let message = self.pop(queue, false);
        let message = self.unwrapped(message);
        let starve = |this: &mut Self| {
            this.machine.threads.is_out_of_order = true;
            this.machine.effects().assume_wait(&EVERYTHING, span, Loss::Thread);
            this.machine.fresh(&Ty::Result(Ty::Unknown.into()))
        };
        self.branch(message.has_item, |this| this.machine.ok(this.machine.narrowed(&message.item)), starve)
    }

    /// The messages that have been sent, for a loop over a receiver.
    pub(super) fn receive_all(&mut self, receiver: ObjectId) -> Iter {
        self.run_waiting();
        self.machine.devices.doubts.join(None);
        let mut messages = Vec::new();
        if let Some(Value::Object(queue)) =
            self.machine.attached(receiver, "queue").map(|queue| self.machine.peeled(&queue))
        {
            messages = self.remove_entries(queue, |_| Cond::ALWAYS);
        }
        let messages = messages.into_iter().map(|(paths, cell)| (paths, self.machine.get(cell))).collect();
        self.entries_iterator(messages)
    }
}
