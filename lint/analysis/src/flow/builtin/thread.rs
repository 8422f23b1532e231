//! Threads, executors and channels.
//!
//! Host threads share one timeline, as in the runtime. A thread runs to its end where it is spawned, or, if it needs
//! messages, once another thread waits for it. Where that order cannot be the true one, nothing is reported.

use super::Iter;
use crate::{
    flow::{Machine, ObjectId, dispatch::Call, effects::EVERYTHING, value::Value},
    logic::{Cond, Symbol},
    observed::Loss,
    program::Ty,
    source::Span,
};

#[derive(Default)]
pub(in crate::flow) struct Threads {
    /// `None` on the thread that calls the analysed function.
    pub current: Option<Symbol>,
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

impl Machine<'_> {
    fn named_object(&mut self, name: &'static str) -> ObjectId {
        self.new_object(Ty::Foreign(name.into()))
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
            .filter(|body| matches!(self.peeled(body), Value::Closure(_) | Value::Function(_)))
            .cloned();
        Some(match (name, body) {
            ("spawn" | "spawn_blocking" | "spawn_local", Some(body)) => self.spawn(body, span),
            ("scope", Some(body)) => {
                let scope = self.named_object("Scope").into();
                let result = self.call_value(body, vec![scope], span);
                self.run_waiting();
                result
            }
            ("block_on", Some(future)) => self.finish(future, span),
            ("catch_unwind", _) => {
                let before = self.path;
                let result = self.call_value(arguments.first()?.clone(), Vec::new(), span);
                self.path = before;
                self.ok(result)
            }
            ("join", Some(_)) if arguments.len() == 2 => {
                let [first, second] = [0, 1].map(|at| self.call_value(arguments[at].clone(), Vec::new(), span));
                self.pair(first, second)
            }
            ("new", _) if owner == "Builder" => self.named_object("Scope").into(),
            ("channel" | "sync_channel" | "bounded" | "unbounded" | "unbounded_channel", _) => {
                let queue = self.list(Vec::new()).into();
                let queue = self.leaked(queue);
                let [sender, receiver] = ["Sender", "Receiver"].map(|name| {
                    let end = self.named_object(name);
                    self.attach(end, "queue", queue.clone());
                    end.into()
                });
                self.pair(sender, receiver)
            }
            ("exit" | "abort", _) if matches!(owner, "process" | "") => self.diverge(),
            ("sleep" | "yield_now" | "spin_loop", _) => Value::Unit,
            _ => return None,
        })
    }

    pub(super) fn thread_method(&mut self, object: ObjectId, ty: &str, call: &Call) -> Option<Value> {
        let queue = self.attached(object, "queue").map(|queue| self.peeled(&queue));
        Some(match (ty, call.name, queue) {
            ("Scope", "name" | "stack_size", _) => object.into(),
            ("Scope", "spawn" | "spawn_scoped", _) => self.spawn(call.arguments.last()?.clone(), call.span),
            ("JoinHandle", "unwrap" | "expect", _) => object.into(),
            ("JoinHandle", "join", _) => self.join_thread(object, call.span),
            (_, "block_on", _) => self.finish(call.argument(0), call.span),
            ("Sender", "send" | "try_send" | "blocking_send", Some(Value::Object(queue))) => {
                self.push(queue, call.argument(0));
                self.note_activity();
                self.ok(Value::Unit)
            }
            ("Receiver", "iter" | "into_iter" | "try_iter", Some(_)) => Value::Iter(self.receive_all(object).into()),
            ("Receiver", name, Some(Value::Object(queue))) if name.contains("recv") => self.receive(queue, call.span),
            _ => return None,
        })
    }

    pub(in crate::flow) fn join_thread(&mut self, handle: ObjectId, span: Span) -> Value {
        self.run_waiting();
        let result = self.known_part(handle, &"result".into()).map(|cell| self.take(cell));
        let result = result.unwrap_or_else(|| {
            self.assume_wait(&EVERYTHING, span, Loss::Thread);
            self.lost()
        });
        self.ok(result)
    }

    fn spawn(&mut self, body: Value, span: Span) -> Value {
        let handle = self.named_object("JoinHandle");
        let is_receiver = |value: &Value| matches!(self.type_of(value), Ty::Foreign(name) if name == "Receiver");
        let thread = Waiting { handle, paths: self.path, span, body: body.clone() };
        if self.any_within(&body, &mut |value| is_receiver(value)) {
            self.threads.waiting.push(thread);
        } else {
            self.run_thread(thread);
        }
        self.note_activity();
        handle.into()
    }

    pub(in crate::flow) fn run_waiting(&mut self) {
        std::mem::take(&mut self.threads.waiting).into_iter().for_each(|thread| self.run_thread(thread));
    }

    fn run_thread(&mut self, Waiting { handle, body, paths, span }: Waiting) {
        let (before, blind_waits) = (self.path, self.devices.blind_waits);
        let outer = self.threads.current.replace(self.heap[handle].symbol);
        self.path &= paths;
        let result = self.call_value(body.clone(), Vec::new(), span);
        let result = if matches!(result, Value::Closure(_)) { self.finish(result, span) } else { result };
        self.attach(handle, "result", result);
        let returned = std::mem::replace(&mut self.path, before);
        self.only_on(paths & !returned, |this| this.timeline.settle(|_| before & paths & !returned));
        if self.devices.blind_waits != blind_waits {
            self.threads.is_out_of_order = true;
            self.assume_wait(&EVERYTHING, span, Loss::Thread);
        }
        self.only_on(returned, |this| this.discard(body, span));
        self.threads.current = outer;
    }

    fn receive(&mut self, queue: ObjectId, span: Span) -> Value {
        if self.heap[queue].entries.as_ref().is_none_or(Vec::is_empty) {
            self.run_waiting();
        }
        let message = self.pop(queue, false);
        let message = self.unwrapped(message);
        let starve = |this: &mut Self| {
            this.threads.is_out_of_order = true;
            this.assume_wait(&EVERYTHING, span, Loss::Thread);
            let symbol = this.symbols.fresh(true);
            this.unknown(&Ty::Result(Ty::Unknown.into()), symbol, None)
        };
        self.branch(message.has_item, |this| this.ok(this.narrowed(&message.item)), starve)
    }

    /// The messages that have been sent, for a loop over a receiver.
    pub(super) fn receive_all(&mut self, receiver: ObjectId) -> Iter {
        self.run_waiting();
        let mut messages = Vec::new();
        if let Some(Value::Object(queue)) = self.attached(receiver, "queue").map(|queue| self.peeled(&queue)) {
            messages = self.remove_entries(queue, |_| Cond::ALWAYS);
        }
        let messages = messages.into_iter().map(|(paths, cell)| (paths, self.get(cell))).collect();
        self.entries_iterator(messages)
    }
}
