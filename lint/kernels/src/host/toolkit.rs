//! What the CUDA runtime, the driver and the toolkit's libraries do when host code calls them.

use super::body::Body;
use super::call::Call;
use super::summary::{Effect, Event};
use super::value::{Part, Root, Value};
use super::{Action, Direction, Resource, WorkKind};
use crate::access::PointerUse;
use crate::name::Name;
use crate::syntax::{Expr, Path};

const LIBRARIES: &[&str] = &["cublas", "cusparse", "cusolver", "cudnn", "cufft", "curand", "cutensor"];
/// Parts of the names of a library's functions that queue nothing.
const BOOKKEEPING: &[&str] = &["Destroy", "Set", "Get", "Init", "Plan", "ufferSize", "Check"];

impl Call<'_> {
    fn value(&self, position: usize) -> Value {
        self.values.get(position).cloned().unwrap_or_default()
    }

    /// A stream that is left out is the default one.
    fn stream(&self, position: usize) -> Value {
        self.values.get(position).cloned().unwrap_or(Value::of(Root::Null))
    }

    fn mentions(&self, part: &str) -> bool {
        let has_part = |expr: &Expr| expr.name().is_some_and(|name| name.contains(part));
        self.arguments.iter().any(|argument| argument.any(&mut { has_part }))
    }
}

impl<'a> Body<'a, '_> {
    /// `None` if the function is not the toolkit's.
    pub fn call_toolkit(&mut self, path: &Path, call: &Call<'a>) -> Option<Value> {
        let name = path.name.trim_end_matches("_v2");
        if path.is_in("thrust") || path.is_in("cub") {
            return Some(self.algorithm(path, call));
        }
        if self.code.defines(self.unit, path.name) {
            return None;
        }
        let is_function = |rest: &&str| rest.starts_with(char::is_uppercase);
        match LIBRARIES.iter().find_map(|library| name.strip_prefix(library).filter(is_function)) {
            Some(function) => self.library(function, call),
            None => {
                let function = name.strip_prefix("cuda").or(name.strip_prefix("cu")).filter(is_function)?;
                self.runtime(function, !name.starts_with("cuda"), call);
            }
        }
        Some(Value::default())
    }

    /// `function` is the name without `cuda` or `cu`.
    fn runtime(&mut self, function: &str, is_driver: bool, call: &Call<'a>) {
        let action = match function {
            "DeviceSynchronize" | "CtxSynchronize" | "ThreadSynchronize" | "DeviceReset" => Action::WaitForDevice,
            "StreamSynchronize" | "StreamQuery" => Action::WaitForStream(call.stream(0)),
            "EventSynchronize" | "EventQuery" => Action::WaitForEvent(call.value(0)),
            "EventRecord" | "EventRecordWithFlags" => Action::Record { event: call.value(0), on: call.stream(1) },
            "StreamWaitEvent" => Action::StreamWaits { stream: call.stream(0), event: call.value(1) },
            "SetDevice" => Action::SetDevice(call.value(0)),
            "Free" | "FreeHost" | "MemFree" | "MemFreeHost" => Action::Free { memory: call.value(0), on: None },
            "FreeAsync" | "MemFreeAsync" => Action::Free { memory: call.value(0), on: Some(call.stream(1)) },
            "StreamEndCapture" => return self.end_capture(),
            _ if function.starts_with("StreamBeginCapture") => {
                return self.capture.start = Some(self.summary.events.len());
            }
            _ if function.starts_with("Memcpy") => return self.copy(function, is_driver, call),
            _ if function.starts_with("Memset") => {
                let stream = queue(function, is_driver, if function.contains("2D") { 5 } else { 3 }, call);
                return self.work(WorkKind::Memset, stream, vec![(call.value(0), PointerUse::Write)], call.span);
            }
            _ if function.contains("Launch") => return self.launch_by_call(function, is_driver, call),
            _ => return resource(function, call).into_iter().for_each(|made| self.create(Some(made), call)),
        };
        // A query waits only if it succeeds.
        let is_query = usize::from(function.ends_with("Query"));
        self.conditions += is_query;
        self.act(action, call.span);
        self.conditions -= is_query;
    }

    fn end_capture(&mut self) {
        let start = self.capture.start.take().unwrap_or(usize::MAX).min(self.summary.events.len());
        for event in self.summary.events.split_off(start) {
            match event.effect {
                Effect::Act(Action::Work { uses, .. }) => self.capture.uses.extend(uses),
                Effect::Act(Action::Free { on: Some(_), .. } | Action::Record { .. } | Action::StreamWaits { .. }) => {}
                _ => self.summary.events.push(event),
            }
        }
    }

    fn create(&mut self, resource: Option<Resource>, call: &Call<'a>) {
        if let Some(target) = call.arguments.first() {
            self.update(target, Value::of(Root::New(call.span, resource)).placed(Part::Element(None)));
        }
    }

    fn copy(&mut self, function: &str, is_driver: bool, call: &Call) {
        let (source, stream) = match function {
            _ if function.contains("2D") => (2, 7),
            _ if function.contains("Peer") => (2, 5),
            _ if function.contains("Symbol") => (1, 5),
            _ => (1, 4),
        };
        let directions = [
            (Direction::ToDevice, ["HtoD", "HostToDevice", "ToSymbol"]),
            (Direction::ToHost, ["DtoH", "DeviceToHost", "FromSymbol"]),
            (Direction::OnDevice, ["DtoD", "DeviceToDevice", "Peer"]),
        ];
        let is_meant = |[short, kind, other]: &[&str; 3]| {
            function.contains(short) || call.mentions(kind) || function.contains(other)
        };
        let direction = directions.iter().rfind(|(_, signs)| is_meant(signs)).map(|(direction, _)| *direction);
        let kind = WorkKind::Copy { direction, is_blocking: !function.contains("Async") };
        let uses = vec![(call.value(0), PointerUse::Write), (call.value(source), PointerUse::Read)];
        self.work(kind, queue(function, is_driver, stream, call), uses, call.span);
    }

    fn launch_by_call(&mut self, function: &str, is_driver: bool, call: &Call) {
        let listed = |list: Value| {
            let length = list.0.iter().map(|trace| if let Part::Element(Some(at)) = trace.part { at + 1 } else { 1 });
            (0..length.max().unwrap_or(0).min(256)).map(|at| list.take(Part::Element(Some(at)))).collect()
        };
        let configured = |field| call.value(0).take(Part::Field(Name::new(field)));
        let (kernel, stream, arguments): (_, _, Vec<_>) = match (function, is_driver) {
            ("LaunchKernel" | "LaunchCooperativeKernel", false) => (0, call.stream(5), listed(call.value(3))),
            ("LaunchKernel" | "LaunchCooperativeKernel", true) => (0, call.stream(8), listed(call.value(9))),
            ("LaunchKernelEx", false) => (1, configured("stream"), call.values.iter().skip(2).cloned().collect()),
            ("LaunchKernelExC", _) => (1, configured("stream"), listed(call.value(2))),
            ("LaunchKernelEx", true) => (1, configured("hStream"), listed(call.value(2))),
            ("GraphLaunch", _) => {
                return self.work(WorkKind::Library, call.stream(1), self.capture.uses.clone(), call.span);
            }
            _ => return,
        };
        self.launch(&call.value(kernel), stream, &arguments, call.span);
    }

    fn library(&mut self, function: &str, call: &Call<'a>) {
        if function.ends_with("SetStream") {
            let effect = Effect::Bind { handle: call.value(0), stream: call.value(1) };
            self.summary.events.push(Event { effect, conditions: self.conditions, span: call.span });
        } else if function.contains("Create") {
            self.create(None, call);
        } else if !BOOKKEEPING.iter().any(|part| function.contains(part)) {
            let on = self.stream_argument(call).unwrap_or(0);
            let others = call.values.iter().enumerate().skip(1).filter(|(at, _)| *at != on);
            let memory = others.map(|(_, value)| value.clone()).collect();
            self.work(WorkKind::Library, call.value(on), vec![(memory, PointerUse::Unknown)], call.span);
        }
    }

    /// Thrust's algorithms wait for their stream, and CUB's do not.
    fn algorithm(&mut self, path: &Path, call: &Call) -> Value {
        let (all, is_thrust): (Value, _) = (call.values.iter().cloned().collect(), path.is_in("thrust"));
        let is_adapter = ["pointer", "make_", "iterator", "ptr", "vector"].iter().any(|part| path.name.contains(part));
        if is_adapter || call.values.len() < 2 || !is_thrust && path.scope.as_ref().is_some_and(|it| it.name == "cub") {
            return all;
        }
        let has_policy = is_thrust && call.arguments[0].any(&mut |expr| self.is_policy(expr));
        let on = if has_policy { Some(0) } else { self.stream_argument(call) };
        let stream = on.map(|at| call.value(at)).filter(|stream| !stream.is_empty()).unwrap_or(Value::of(Root::Null));
        let others = call.values.iter().enumerate().filter(|(at, _)| Some(*at) != on);
        let uses = vec![(others.map(|(_, value)| value.clone()).collect(), PointerUse::Unknown)];
        self.work(WorkKind::Library, stream.clone(), uses, call.span);
        if is_thrust && !call.mentions("par_nosync") {
            self.act(Action::WaitForStream(stream), call.span);
        }
        Value::default()
    }

    fn is_policy(&self, expr: &Expr) -> bool {
        expr.name().is_some_and(|name| name.starts_with("par") || name.contains("policy") || name.contains("exec"))
    }
}

/// The stream of a copy or a memset. The driver's functions take it last.
fn queue(function: &str, is_driver: bool, position: usize, call: &Call) -> Value {
    match (function.contains("Async"), is_driver) {
        (false, _) => Value::of(Root::Null),
        (true, true) => call.stream(call.values.len().saturating_sub(1)),
        (true, false) => call.stream(if function.contains("3D") { 1 } else { position }),
    }
}

/// What a function makes, and stores through its first argument.
fn resource(function: &str, call: &Call) -> Option<Resource> {
    Some(match function {
        _ if function.starts_with("StreamCreate") => {
            Resource::Stream { is_non_blocking: call.mentions("NonBlocking") || call.mentions("NON_BLOCKING") }
        }
        _ if function.starts_with("EventCreate") => Resource::Event,
        "MallocHost" | "HostAlloc" | "MemAllocHost" | "MemHostAlloc" => Resource::PinnedMemory,
        "MallocManaged" | "MemAllocManaged" => Resource::ManagedMemory,
        _ if function.starts_with("Malloc") || function.starts_with("MemAlloc") => Resource::DeviceMemory,
        _ => return None,
    })
}
