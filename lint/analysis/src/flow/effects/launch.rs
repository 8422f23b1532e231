//! Modules, kernels and launches. Where a kernel's source is at hand, it says what is read and written.

use std::{rc::Rc, sync::Arc};

use inflight_kernels::{Passed, PointerUse};

use super::{Effects, Invocation, operand::Operand};
use crate::{
    api::{Effect, Kind, Memory, Work},
    flow::{
        ObjectId,
        paths::Paths,
        value::{Form, Region, Value},
    },
    kernels::{Arguments, LaunchSite},
    logic::{Cond, Poly},
    observed::Bound,
    order::{AccessLength, KernelUse, QueuedKernel},
    program::Ty,
    source::{Piece, Span},
    syntax::Name,
};

/// An argument, with the paths on which it is passed and where it was added.
type KernelArgument = (Cond, Value, Option<Span>);

impl Effects<'_, '_> {
    fn carrier(&mut self, kind: Kind, parts: impl IntoIterator<Item = (&'static str, Option<Value>)>) -> ObjectId {
        let object = self.machine.new_object(Ty::api(kind));
        parts
            .into_iter()
            .for_each(|(key, value)| value.into_iter().for_each(|value| self.machine.attach(object, key, value)));
        object
    }

    fn text_of(&self, value: &Value, key: &'static str) -> Option<Arc<[Piece]>> {
        match self.machine.peeled(value) {
            Value::Text(text) => Some(text),
            Value::Object(object) => self.text_of(&self.machine.attached(object, key)?, ""),
            _ => None,
        }
    }

    fn word(&self, value: &Value) -> Option<String> {
        Piece::join(&self.text_of(value, "name")?)
    }

    pub(super) fn launch_effect(&mut self, effect: Effect, call: &Invocation) -> Option<Value> {
        let (subject, text) = (call.subject(), self.text_of(&call.subject(), "text"));
        Some(match effect {
            Effect::Compile => {
                let text = text.map(|text| Value::Text([self.defines(&call.detail()), text.to_vec()].concat().into()));
                self.carrier(Kind::Ptx, [("text", text)]).into()
            }
            Effect::LoadModule => {
                let module = self.carrier(Kind::Module, [("text", text.map(Value::Text))]).into();
                self.word(&call.detail())
                    .into_iter()
                    .for_each(|name| drop(self.machine.devices.modules.insert(name, Value::clone(&module))));
                Value::Shared(self.machine.cell(module))
            }
            Effect::LoadFunction => {
                let by_name = self.word(&subject).and_then(|name| self.machine.devices.modules.get(&name));
                let text =
                    if call.on.is_some() { by_name.and_then(|module| self.text_of(module, "text")) } else { text };
                let name = self.text_of(&call.detail(), "").map(Value::Text);
                let function = self.carrier(Kind::Function, [("text", text.map(Value::Text)), ("name", name)]);
                call.on.iter().for_each(|device| self.bind_stream(function, device.clone()));
                function.into()
            }
            Effect::NewBuilder => {
                let builder = self.carrier(Kind::Builder, [("function", Some(subject))]);
                self.machine.heap[builder].entries = Some(Vec::new());
                self.machine.devices.builder_sites.insert(builder, call.span);
                self.bind_stream(builder, call.on.clone()?);
                builder.into()
            }
            Effect::PushArgument => self.each_target(subject, &mut |this, _, builder| {
                if let Value::Object(builder) = builder {
                    let cell = this.machine.builtins().push(builder, call.detail());
                    this.machine.devices.argument_sites.insert(cell, call.span);
                }
                Value::Unit
            }),
            _ => {
                self.each_target(subject, &mut |this, _, launcher| {
                    this.launch(&launcher, call);
                    Value::Unit
                });
                return None;
            }
        })
    }

    /// The `-D` options among a compiler's options, as lines of source.
    fn defines(&self, options: &Value) -> Vec<Piece> {
        let mut lines = Vec::new();
        self.machine.any_within(options, &mut |value| {
            if let Value::Text(text) = value
                && let Some(define) = Piece::join(text).as_deref().and_then(|option| option.strip_prefix("-D"))
            {
                let (name, value) = define.split_once('=').unwrap_or((define, "1"));
                lines.push(Piece::Plain(format!("#define {name} {value}\n").into()));
            }
            false
        });
        lines
    }

    fn launch(&mut self, launcher: &Value, call: &Invocation) {
        let (function, arguments) = match (&call.parameters, launcher) {
            (Some(parameters), _) => (launcher.clone(), self.listed_arguments(parameters)),
            (None, Value::Object(builder)) => {
                (self.machine.attached(*builder, "function").unwrap_or_default(), self.listed_arguments(launcher))
            }
            _ => return,
        };
        let passed = self.passed(call.parameters.as_ref().unwrap_or(launcher), &arguments);
        let is_closed = call.parameters.is_some() || self.is_built_in_one_go(launcher, &arguments, call.span);
        let paths = self.machine.path;
        self.each_target(function, &mut |this, _, function| {
            let launch = Rc::new(this.describe_launch(&function, &arguments, &call.detail()));
            let parameters = launch
                .module
                .as_ref()
                .zip(launch.name.as_ref())
                .and_then(|(module, name)| this.machine.world.kernels.parameters(module, name));
            let parameters = parameters.filter(|parameters| parameters.len() == arguments.len());
            this.machine.observed.bounds.extend(parameters.is_none().then_some((Bound::BlindLaunch, call.span)));
            let mut operands = Vec::new();
            for (at, argument) in arguments.iter().enumerate() {
                let kernel = KernelUse { launch: launch.clone(), parameter: parameters.as_ref().map(|_| at) };
                let access = parameters.as_ref().map_or(PointerUse::Unknown, |it| it[at]);
                // In a raw launch, a whole word that is not known may well be an address.
                let is_word = || this.machine.base_of(&this.machine.peeled(&argument.1)).is_some();
                let is_address = access == PointerUse::Unknown && call.supplied.is_some() && is_word();
                this.add_argument(argument, kernel, if is_address { PointerUse::Read } else { access }, &mut operands);
            }
            // A kernel that it only is by a guess may not be meant for these arguments.
            if this.machine.path.is_certain_within(paths) {
                this.note_launch(&launch, passed.clone().filter(|_| is_closed || parameters.is_some()), call.span);
            }
            this.machine.observed.count(Work::Kernel, call.span, this.followed(&operands));
            this.enqueue(Work::Kernel, call.stream, &operands, call.span);
            Value::Unit
        });
    }

    /// The entries of a builder or an array, or the fields of a tuple.
    fn listed_arguments(&mut self, list: &Value) -> Vec<KernelArgument> {
        let list = match self.machine.peeled(list) {
            Value::Record(tuple) => {
                return tuple.fields.iter().map(|field| (Cond::ALWAYS, self.machine.get(field.1), None)).collect();
            }
            Value::Object(list) => list,
            Value::Memory(pointer) => pointer.buffer,
            _ => return Vec::new(),
        };
        let entries = self.machine.heap[list].entries.iter().flatten().filter(|entry| entry.0.meets(self.machine.path));
        entries
            .map(|&(paths, cell)| {
                (paths, self.machine.get(cell), self.machine.devices.argument_sites.get(&cell).copied())
            })
            .collect()
    }

    fn describe_launch(&mut self, function: &Value, arguments: &[KernelArgument], config: &Value) -> QueuedKernel {
        let (name, text) = match self.word(function) {
            Some(name) => (Some(Name::from(name)), self.text_of(function, "text")),
            None => self.kernel_by_facts(function).map_or((None, None), |(name, text)| (Some(name), text)),
        };
        let krate = self.machine.viewers()[0];
        let module = name.as_ref().and_then(|name| self.machine.world.kernels.module_with(name, text.as_ref(), krate));
        let [grid, block] = ["grid_dim", "block_dim"].map(|name| {
            let Value::Record(config) = self.machine.peeled(config) else { return None };
            let Value::Record(sizes) = self.machine.get(config.field(name)?) else { return None };
            let sizes = sizes.fields.iter().map(|size| self.integer(&Value::Ref(size.1, false)));
            sizes.collect::<Option<Vec<_>>>()?.try_into().ok()
        });
        let arguments: Vec<_> = arguments.iter().map(|argument| self.integer(&argument.1)).collect();
        QueuedKernel { name, module, grid, block, numbers: arguments.iter().flatten().count(), arguments }
    }

    /// The one kernel that the field in which a function is kept can hold.
    fn kernel_by_facts(&self, function: &Value) -> Option<(Name, Option<Arc<[Piece]>>)> {
        let Value::Object(function) = function else { return None };
        let held = self.machine.inputs.held(
            self.machine.heap[*function].path?,
            self.machine.function,
            self.machine.world.facts,
        )?;
        match &held.sources[..] {
            [crate::facts::Source::Kernel(name, text)] if held.is_known() => Some((*name, text.clone())),
            _ => None,
        }
    }

    fn integer(&mut self, value: &Value) -> Option<Poly> {
        let is_number = match self.machine.peeled(value) {
            Value::Int(_) => true,
            Value::Choice(several) => several.iter().all(|(_, value)| {
                self.machine.type_of(value).size().is_some() || self.machine.type_of(value) == Ty::Unknown
            }),
            Value::Object(object) => matches!(self.machine.heap[object].ty, Ty::Number(_) | Ty::Unknown),
            _ => false,
        };
        is_number.then(|| self.machine.number(value)).filter(|number| !self.machine.symbols.has_guess(number))
    }

    fn add_argument(
        &mut self,
        (paths, value, site): &KernelArgument,
        kernel: KernelUse,
        access: PointerUse,
        operands: &mut Vec<Operand>,
    ) {
        let mut regions = self.regions(value);
        let is_pointer = !matches!(access, PointerUse::None | PointerUse::Unknown);
        regions.retain(|(_, it)| {
            it.form != Form::Slice
                || is_pointer && self.machine.heap[it.buffer].entries.is_none()
                || self.machine.devices.is_buffer(it.buffer)
        });
        regions.iter_mut().for_each(|region| region.0 &= *paths);
        let Some((_, first)) = regions.first() else {
            return operands.extend(self.nested_operands(*paths, value, &kernel, access));
        };
        let is_mutable = match first.form {
            Form::Owner | Form::View => self.is_mutable_reference(value),
            Form::Slice => false,
            Form::Pointer | Form::Address => first.is_mutable && first.owner.is_some(),
        };
        let writes = match access {
            PointerUse::Write | PointerUse::ReadWrite | PointerUse::Update => true,
            PointerUse::Read | PointerUse::None => false,
            PointerUse::Unknown => is_mutable,
        };
        operands.push(Operand {
            is_mutable,
            kernel: Some(kernel),
            argument: *site,
            ..Operand::new(value.clone(), regions, writes)
        });
    }

    pub(super) fn is_mutable_reference(&self, value: &Value) -> bool {
        let mut value = self.machine.narrowed(value);
        // `&mut &T` does not compile as an argument, so the innermost reference is the one that was passed on.
        while let Value::Ref(cell, _) = value
            && let inner @ Value::Ref(other, _) = self.machine.get(cell)
            && other < cell
        {
            value = inner;
        }
        value.alternatives().all(|(_, value)| matches!(value, Value::Ref(_, true)))
    }

    /// The addresses inside a struct that is passed by value. The kernel's source only speaks of all of them together.
    fn nested_operands(&self, paths: Cond, value: &Value, kernel: &KernelUse, access: PointerUse) -> Vec<Operand> {
        let (mut regions, mut numbers) = (Vec::new(), 0);
        self.machine.any_within(value, &mut |inner| {
            match inner {
                Value::Memory(region) if self.machine.devices.memory(region.buffer) == Memory::Host => {}
                Value::Memory(region) if matches!(region.form, Form::Pointer | Form::Address) => {
                    regions.push(Region::clone(region))
                }
                _ => numbers += usize::from(matches!(inner, Value::Int(_) | Value::Object(_))),
            }
            false
        });
        let is_alone = regions.len() == 1;
        let operands = regions.into_iter().map(|region| {
            let writes = match access {
                PointerUse::Read => false,
                PointerUse::Write | PointerUse::ReadWrite | PointerUse::Update if is_alone => true,
                _ => region.is_mutable && region.owner.is_some(),
            };
            // With more numbers than a length, one of them may be an offset.
            let extent = if numbers > 1 && region.extent == AccessLength::Whole {
                AccessLength::Open
            } else {
                region.extent.clone()
            };
            let operand = Operand::new(Value::Unit, vec![(paths, Region { extent, ..region })], writes);
            Operand { kernel: Some(KernelUse { parameter: None, ..kernel.clone() }), ..operand }
        });
        operands.collect()
    }

    /// What kind of value each argument is, if the list is known in full and is the same on all paths.
    fn passed(&self, list: &Value, arguments: &[KernelArgument]) -> Option<Arguments> {
        let is_whole = match self.machine.peeled(list) {
            Value::Record(_) => true,
            Value::Object(list) => self.machine.heap[list].entries.is_some() && !self.machine.heap[list].is_vague,
            Value::Memory(list) => {
                self.machine.heap[list.buffer].entries.is_some() && !self.machine.heap[list.buffer].is_vague
            }
            _ => false,
        };
        let is_fixed = arguments.iter().all(|argument| self.machine.path.implies(argument.0));
        let kind = |(_, value, site): &KernelArgument| match self.machine.peeled(value) {
            Value::Memory(region) if matches!(region.form, Form::Owner | Form::View) => (Passed::Address, *site),
            _ => (self.number_type(value, *site).unwrap_or(Passed::Unknown), *site),
        };
        (is_whole && is_fixed).then(|| arguments.iter().map(kind).collect())
    }

    /// Whether nothing is called between the making of a builder and its launch but to add these arguments. Other code
    /// may add more out of sight.
    fn is_built_in_one_go(&self, builder: &Value, arguments: &[KernelArgument], launch: Span) -> bool {
        let Value::Object(builder) = builder else { return false };
        let made = self.machine.devices.builder_sites.get(builder).copied();
        let sites = [made].into_iter().chain(arguments.iter().map(|argument| argument.2)).chain([Some(launch)]);
        let file = self.machine.program.sources.file(launch.file);
        let follows = |pair: &[Span]| {
            let between = file.text.get(pair[0].end as usize..pair[1].start as usize);
            pair[0].file == launch.file && between.is_some_and(|text| !text.contains(['(', '!']))
        };
        sites.collect::<Option<Vec<_>>>().is_some_and(|sites| sites.windows(2).all(follows))
    }

    /// The type of the variable that a value refers to, or of what is written in the call at `site`.
    fn number_type(&self, value: &Value, site: Option<Span>) -> Option<Passed> {
        self.machine.frames.iter().rev().find_map(|frame| {
            let body = self.machine.world.bodies.function(frame.function?)?;
            let holds = |slot: &Option<_>| matches!(value, Value::Ref(cell, _) if *slot == Some(*cell));
            let of_variable = frame.slots.iter().position(holds).and_then(|slot| body.numbers.of_variable(slot));
            of_variable.or_else(|| body.numbers.of_argument(site?))
        })
    }

    /// Keeps what the checks of kernels want to know of a launch.
    fn note_launch(&mut self, launch: &QueuedKernel, passed: Option<Arguments>, span: Span) {
        let (Some(name), Some(module)) = (&launch.name, &launch.module) else { return };
        let sizes = |sizes: &Option<[Poly; 3]>| {
            let [x, y, z] = sizes.as_ref()?.each_ref().map(|size| u32::try_from(size.as_constant()?).ok());
            Some([x?, y?, z?])
        };
        let arguments = launch.arguments.iter().map(|argument| argument.as_ref()?.as_constant()).collect();
        let facts = inflight_kernels::Launch { block: sizes(&launch.block), grid: sizes(&launch.grid), arguments };
        let site =
            LaunchSite { module: module.clone(), kernel: *name, facts, passed, chain: self.machine.site(span).chain() };
        self.machine.observed.note_launch(site);
    }
}
