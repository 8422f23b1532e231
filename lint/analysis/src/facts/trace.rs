//! Follows values backwards, from where they are stored to where they are made.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{
    Facts, HOME, Held, Holder, Inflow, Place, Source,
    calls::{self, Product},
    outline::{Definition, Outline, Root},
    sites::{Code, FieldSite},
};
use crate::{
    api::Kind,
    ir::{Expr, ExprKind, RecordTag, Slot, Target},
    logic::fingerprint,
    program::{FunctionId, Ty},
    source::{Piece, scan::Mention},
    syntax::{Name, position},
};

/// How many calls deep a value is followed, and how many fields deep it may lie.
const MAX_CALLS: usize = 8;
const MAX_FIELDS: usize = 6;
/// How many expressions one stored value may lead through.
const MAX_VISITS: usize = 600;

/// The function that an expression stands in, if any, and the call by which that was entered.
#[derive(Clone, Copy)]
struct Context<'c, 'p> {
    function: Option<FunctionId>,
    call: Option<(&'c Context<'c, 'p>, &'p Expr)>,
}

impl<'c, 'p> Context<'c, 'p> {
    fn of(function: FunctionId) -> Self {
        Self { function: Some(function), call: None }
    }

    fn calls(self) -> impl Iterator<Item = &'p Expr> {
        std::iter::successors(self.call, |call| call.0.call).map(|call| call.1)
    }
}

pub(super) struct Tracer<'f, 'p> {
    facts: &'f Facts<'p>,
    /// The crate that is asked about.
    krate: usize,
    found: Inflow,
    /// The variables that were followed, by the address of the call that leads to them.
    seen: FxHashSet<u64>,
    visits: usize,
}

impl<'f, 'p> Tracer<'f, 'p> {
    pub fn new(facts: &'f Facts<'p>, krate: usize) -> Self {
        Self { facts, krate, found: Inflow::default(), seen: FxHashSet::default(), visits: 0 }
    }

    pub fn inflow(mut self, (holder, path): &Place) -> Inflow {
        match holder {
            Holder::Field(adt, key) | Holder::Assigned(adt, key) => {
                let (is_built, whole) = (matches!(holder, Holder::Field(..)), joined(&[*key], path));
                self.tests_last(&mut |this, code| {
                    for (function, site) in this.facts.field_sites(*adt, key, code).iter() {
                        match site {
                            FieldSite::Record(record) if is_built => this.start(Context::of(*function), record, &whole),
                            FieldSite::Record(_) => {}
                            FieldSite::Store(fields, value) => {
                                let rest = whole.strip_prefix(&fields[..]);
                                rest.into_iter().for_each(|rest| this.start(Context::of(*function), value, rest));
                            }
                        }
                    }
                });
            }
            Holder::Static(id) => {
                let first = self.facts.bodies.initializer(*id).map(|body| &body.value);
                first.into_iter().for_each(|value| self.start(Context { function: None, call: None }, value, path));
                self.in_each(self.facts.users_of_static(*id).collect(), &mut |this, function, outline| {
                    this.stores(Context::of(function), outline, &Root::Static(*id), path);
                });
            }
            Holder::Parameter(id, at) => self.arguments_of(*id, *at, path),
        }
        // Many stored values come from the same place.
        let mut seen = FxHashSet::default();
        self.found.places.retain(|place| seen.insert(*place));
        self.found.places.shrink_to_fit();
        self.found
    }

    /// The streams that the crate, or one that is linked with it, allocates memory on, unless there are none.
    pub fn allocation_streams(mut self) -> Option<Inflow> {
        let names = calls::ALLOCATIONS.iter().flat_map(|call| [Mention::plain(call.0), Mention::method(call.0)]);
        let users = names.chain([Mention::C_API]).flat_map(|name| self.facts.users_around(self.krate, name)).collect();
        let mut has_any = false;
        self.in_each(users, &mut |this, function, outline| {
            for call in &outline.calls {
                let allocates = this.facts.called_name(call).is_some_and(|name| calls::allocation(name).is_some());
                if allocates && let Some(Product::Bound(at)) = this.product(Context::of(function), call) {
                    has_any = true;
                    arguments(call).nth(at).into_iter().for_each(|on| this.start(Context::of(function), on, &[]));
                }
            }
        });
        has_any.then_some(self.found)
    }

    /// Looks at the tests only if `action` has followed no value in the other code.
    fn tests_last(&mut self, action: &mut dyn FnMut(&mut Self, Code)) {
        self.visits = 0;
        action(self, Code::Product);
        if self.visits == 0 {
            action(self, Code::Tests);
        }
    }

    fn in_each(&mut self, users: Vec<FunctionId>, action: &mut dyn FnMut(&mut Self, FunctionId, &'f Outline<'p>)) {
        let facts = self.facts;
        self.tests_last(&mut |this, code| {
            let mut visits = 0;
            for id in facts.among(code, users.iter().copied()) {
                facts.outline(id).into_iter().for_each(|outline| action(this, id, outline));
                visits += std::mem::take(&mut this.visits);
            }
            this.visits = visits;
        });
    }

    fn arguments_of(&mut self, id: FunctionId, at: usize, path: &[Name]) {
        let mut is_called = false;
        self.tests_last(&mut |this, code| {
            let sites = this.facts.call_sites(id, code);
            this.found.held.is_open |= sites.is_none();
            is_called |= sites.as_ref().is_none_or(|sites| !sites.is_empty());
            for (caller, call) in sites.iter().flat_map(|sites| sites.iter()) {
                arguments(call).nth(at).into_iter().for_each(|it| this.start(Context::of(*caller), it, path));
            }
        });
        self.found.held.is_supplied |= !is_called;
    }

    fn stores(&mut self, context: Context<'_, 'p>, outline: &Outline<'p>, target: &Root, path: &[Name]) {
        for store in &outline.stores {
            if store.roots.contains(target) {
                after(path, &store.fields).into_iter().for_each(|rest| self.trace(context, store.value, rest));
            }
        }
    }

    /// Begins with one more stored value.
    fn start(&mut self, context: Context<'_, 'p>, expr: &'p Expr, path: &[Name]) {
        self.seen.clear();
        self.visits = 0;
        self.trace(context, expr, path);
    }

    /// Finds what the fields `path` of an expression's value can hold.
    fn trace(&mut self, context: Context<'_, 'p>, expr: &'p Expr, path: &[Name]) {
        self.visits += 1;
        if self.visits > MAX_VISITS || path.len() > MAX_FIELDS {
            self.found.held.is_open = true;
            return;
        }
        match &expr.kind {
            ExprKind::Local(slot) => self.variable(context, *slot, path),
            ExprKind::Field(base, name) => self.field(context, base, &joined(&[*name], path)),
            ExprKind::Deref(inner)
            | ExprKind::Borrow(inner, _)
            | ExprKind::Cast(inner, _)
            | ExprKind::Try(inner)
            | ExprKind::Await(inner)
            | ExprKind::Expansion(inner) => self.trace(context, inner, path),
            ExprKind::Index(operands) | ExprKind::Repeat(operands) => self.trace(context, &operands[0], path),
            ExprKind::Array(elements) => elements.iter().for_each(|element| self.trace(context, element, path)),
            ExprKind::Block(block) => block.tail.iter().for_each(|tail| self.trace(context, tail, path)),
            ExprKind::If(parts) => parts[1..].iter().for_each(|branch| self.trace(context, branch, path)),
            ExprKind::Match(_, arms) => arms.iter().for_each(|arm| self.trace(context, &arm.value, path)),
            ExprKind::Closure(closure) => self.trace(context, &closure.value, path),
            ExprKind::Int(0) => self.found.held.add(Source::Legacy),
            ExprKind::Int(2) => self.found.held.add(Source::PerThread),
            ExprKind::Text(text) => self.found.held.add(Source::Text(text.clone())),
            ExprKind::Record(literal) => {
                let fields = literal.fields.iter().map(|(name, value)| (*name, value));
                if !self.record(context, &literal.shape, fields, path) {
                    literal.rest.iter().for_each(|rest| self.trace(context, rest, path));
                }
            }
            ExprKind::Item(target) => self.item(context, target, path),
            ExprKind::Call(callee, values) => match callee.target() {
                Some(Target::Constructor(shape)) => {
                    self.record(context, shape, values.iter().enumerate().map(|(at, it)| (position(at), it)), path);
                }
                None if matches!(callee.kind, ExprKind::Local(_)) => self.trace(context, callee, path),
                _ => self.call(context, expr, path),
            },
            ExprKind::Method(_) => self.call(context, expr, path),
            ExprKind::Return(_) | ExprKind::Break(..) | ExprKind::Continue(_) | ExprKind::Panic => {}
            _ => self.found.held.is_open = true,
        }
    }

    fn item(&mut self, context: Context<'_, 'p>, target: &Target, path: &[Name]) {
        let program = self.facts.program;
        match target {
            Target::Constant(id) if program[*id].syntax.is_static => self.copy(Holder::Static(*id), path),
            Target::Constant(id) if self.facts.bodies.initializer(*id).is_some() => {
                let value = self.facts.bodies.initializer(*id).map(|body| &body.value);
                value.into_iter().for_each(|value| self.trace(Context { function: None, ..context }, value, path));
            }
            // `None` and other values without fields.
            Target::Constructor(shape) if shape.adt.is_none() || !shape.name.is_empty() => {}
            _ => self.found.held.is_open = true,
        }
    }

    fn copy(&mut self, holder: Holder, path: &[Name]) {
        self.found.places.push((holder, path.iter().copied().collect()));
    }

    /// Where this very value cannot be traced, its field holds what it does in any value of the type.
    fn field(&mut self, context: Context<'_, 'p>, base: &'p Expr, path: &[Name]) {
        let was_open = std::mem::take(&mut self.found.held.is_open);
        self.trace(context, base, path);
        if self.found.held.is_open
            && let Some(Ty::Adt(adt, _)) = context.function.map(|function| self.facts.type_of(function, base))
        {
            self.found.held.is_open = false;
            self.copy(Holder::Field(adt, path[0]), &path[1..]);
        }
        self.found.held.is_open |= was_open;
    }

    /// Returns whether the record has the field.
    fn record(
        &mut self,
        context: Context<'_, 'p>,
        shape: &RecordTag,
        mut fields: impl Iterator<Item = (Name, &'p Expr)>,
        path: &[Name],
    ) -> bool {
        let (found, rest) = match (shape.adt, shape.name.as_str(), path) {
            (None, "Some" | "Ok", _) => (fields.next(), path),
            (None, "Err", _) => return true,
            (_, _, [first, rest @ ..]) => (fields.find(|field| shape.is_field(&field.0, first)), rest),
            (adt, ..) => {
                self.found.held.is_open |= adt.is_some();
                return true;
            }
        };
        if let Some(adt) = shape.adt {
            self.copy(Holder::Assigned(adt, path[0]), rest);
        }
        found.inspect(|field| self.trace(context, field.1, rest)).is_some()
    }

    fn variable(&mut self, context: Context<'_, 'p>, slot: Slot, path: &[Name]) {
        let Some((function, outline)) = context.function.and_then(|id| Some((id, self.facts.outline(id)?))) else {
            self.found.held.is_open = true;
            return;
        };
        let route = context.calls().fold(0usize, |key, call| key.rotate_left(7) ^ std::ptr::from_ref(call).addr());
        if !self.seen.insert(fingerprint((route, slot, path))) {
            return;
        }
        let definitions = &outline.definitions[slot];
        let is_creation = |it: &&Definition<'p>| match it {
            Definition::Output(call) => {
                matches!(self.product(context, call), Some(Product::StreamByFlags | Product::Address(_)))
            }
            _ => false,
        };
        // The value before the call that fills a variable is only a placeholder.
        for definition in definitions.iter().find(is_creation).map_or(&definitions[..], std::slice::from_ref) {
            match definition {
                Definition::Value(value, taken) => self.trace(context, value, &joined(taken, path)),
                Definition::Parameter(at, taken) => self.parameter(context, function, *at, &joined(taken, path)),
                Definition::Field(adt, key, taken) => self.copy(Holder::Field(*adt, *key), &joined(taken, path)),
                // What the program's own functions do to a field counts as assigned to it.
                Definition::Output(call) if !path.is_empty() && !self.facts.callees(function, call).is_empty() => {}
                Definition::Output(call) => match self.product(context, call) {
                    Some(product) => self.produce(context, call, product, path),
                    None => self.found.held.is_open = true,
                },
                Definition::Unknown => self.found.held.is_open = true,
            }
        }
        self.stores(context, outline, &Root::Local(slot), path);
    }

    fn parameter(&mut self, context: Context<'_, 'p>, function: FunctionId, at: usize, path: &[Name]) {
        let declared = self.facts.program.signature(function).parameters.get(at).map(Ty::innermost);
        let (was_open, by_type) = match (declared, path) {
            (Some(Ty::Adt(adt, _)), [first, ..]) => {
                (std::mem::take(&mut self.found.held.is_open), Some(Holder::Field(*adt, *first)))
            }
            _ => (false, None),
        };
        match context.call {
            Some((caller, call)) => arguments(call).nth(at).into_iter().for_each(|it| self.trace(*caller, it, path)),
            None if by_type.is_none() => self.copy(Holder::Parameter(function, at), path),
            None => {}
        }
        if let Some(field) = by_type {
            if context.call.is_none() || self.found.held.is_open {
                self.copy(field, &path[1..]);
            }
            self.found.held.is_open = was_open;
        }
    }

    fn call(&mut self, context: Context<'_, 'p>, call: &'p Expr, path: &[Name]) {
        if let Some(product) = self.product(context, call) {
            return self.produce(context, call, product, path);
        }
        let callees = context.function.map(|function| self.facts.callees(function, call)).unwrap_or_default();
        self.found.held.is_open |= callees.is_empty() || context.calls().count() >= MAX_CALLS;
        for &callee in callees.iter().filter(|_| context.calls().count() < MAX_CALLS) {
            let inner = Context { function: Some(callee), call: Some((&context, call)) };
            match self.facts.outline(callee) {
                Some(outline) => outline.returns.iter().for_each(|value| self.trace(inner, value, path)),
                None => self.found.held.is_open = true,
            }
        }
    }

    /// What a call gives, if it is a library's and known.
    fn product(&self, context: Context<'_, 'p>, call: &'p Expr) -> Option<Product> {
        let program = self.facts.program;
        match &call.kind {
            ExprKind::Method(method) => {
                let is_own = context.function.is_some_and(|function| !self.facts.callees(function, call).is_empty());
                (!is_own).then(|| calls::of_method(&method.name))
            }
            ExprKind::Call(callee, values) => match callee.target()? {
                Target::Member(Ty::Api(Kind::Handle, _), name, _) if !self.facts.rebinds_handles(self.krate) => {
                    calls::of_handle(name, values.len())
                }
                Target::External(external, _) => calls::of_function(external.owner(), external.name()),
                Target::Function(id, _) if program[*id].is_foreign() => calls::of_function("", program[*id].name),
                Target::Member(Ty::Api(..), name, _) if name == "from_src" => Some(Product::Any),
                Target::Member(Ty::Adt(..), name, _) if name == "default" => context
                    .function
                    .is_none_or(|it| self.facts.callees(it, call).is_empty())
                    .then_some(Product::Nothing),
                _ => None,
            },
            _ => None,
        }
    }

    fn produce(&mut self, context: Context<'_, 'p>, call: &'p Expr, product: Product, path: &[Name]) {
        let created = |is_blocking| {
            let chain = [call].into_iter().chain(context.calls()).map(Expr::call_site).collect();
            Source::Created { chain, is_blocking }
        };
        match (product, arguments(call).next()) {
            (Product::Stream, _) => self.found.held.add(created(false)),
            (Product::StreamByFlags, _) => match self.has_non_blocking_flag(call) {
                Some(is_non_blocking) => self.found.held.add(created(!is_non_blocking)),
                None => [true, false].into_iter().for_each(|is_blocking| self.found.held.add(created(is_blocking))),
            },
            (Product::Legacy, _) => self.found.held.add(Source::Legacy),
            (Product::PerThread, _) => self.found.held.add(Source::PerThread),
            (Product::Address(memory), _) => self.found.held.add(Source::Address(memory)),
            (Product::Nothing, _) => {}
            (Product::Any, _) => arguments(call).for_each(|argument| self.trace(context, argument, path)),
            (Product::Home, Some(receiver)) => self.trace(context, receiver, &[HOME.into()]),
            (Product::Kernel, Some(module)) => self.kernel(context, module, arguments(call).last().unwrap_or(module)),
            (Product::Bound(at), _) if path == [HOME] => {
                arguments(call).nth(at).into_iter().for_each(|stream| self.trace(context, stream, &[]));
            }
            // A function such as `Cell::get` in place of a closure gives what the receiver holds.
            (Product::Argument(at), Some(first)) => {
                let passes_on = |it: &Expr| match it.target() {
                    Some(Target::Constructor(shape)) => shape.adt.is_none(),
                    target => matches!(target, Some(Target::External(..))),
                };
                let argument = arguments(call).nth(at).filter(|it| !passes_on(it));
                self.trace(context, argument.unwrap_or(first), path);
            }
            _ => self.found.held.is_open = true,
        }
    }

    /// `None` if the flags are computed.
    fn has_non_blocking_flag(&self, call: &'p Expr) -> Option<bool> {
        let (mut is_named, mut is_computed) = (false, false);
        let is_flag = |name: &str| name.to_ascii_lowercase().replace('_', "").contains("nonblocking");
        let has_output = self.facts.called_name(call).is_some_and(|name| name.starts_with("cu"));
        let green_context = usize::from(self.facts.called_name(call).is_some_and(|name| name.contains("Green")));
        let Some(flags) = arguments(call).nth(usize::from(has_output) + green_context) else { return Some(false) };
        flags.walk(&mut |expr| match (&expr.kind, expr.target()) {
            (ExprKind::Int(1), _) => is_named = true,
            (_, Some(Target::External(it, _))) => is_named |= is_flag(it.name()),
            (_, Some(Target::Constructor(RecordTag { name, .. }) | Target::Member(_, name, _))) => {
                is_named |= is_flag(name)
            }
            (_, Some(Target::Constant(id))) => is_named |= is_flag(self.facts.program[*id].name),
            (ExprKind::Local(_), _) => is_computed = true,
            _ => {}
        });
        (is_named || !is_computed).then_some(is_named)
    }

    fn kernel(&mut self, context: Context<'_, 'p>, module: &'p Expr, name: &'p Expr) {
        let [text, name] = [module, name].map(|expr| {
            let mut tracer = Tracer::new(self.facts, self.krate);
            tracer.trace(context, expr, &[]);
            match &tracer.found {
                Inflow { held: held @ Held { sources, .. }, places } if held.is_known() && places.is_empty() => {
                    if let [Source::Text(text)] = &sources[..] {
                        Some(text.clone())
                    } else {
                        None
                    }
                }
                _ => None,
            }
        });
        match name.as_deref().and_then(Piece::join) {
            Some(name) => self.found.held.add(Source::Kernel(name.into(), text)),
            None => self.found.held.is_open = true,
        }
    }
}

/// The arguments of a call, from a method's receiver on.
fn arguments(call: &Expr) -> impl Iterator<Item = &Expr> {
    let (receiver, rest) = match &call.kind {
        ExprKind::Method(call) => (Some(&call.receiver), &call.arguments[..]),
        ExprKind::Call(_, arguments) => (None, &arguments[..]),
        _ => (None, &[][..]),
    };
    receiver.into_iter().chain(rest)
}

fn joined(first: &[Name], rest: &[Name]) -> SmallVec<[Name; MAX_FIELDS]> {
    first.iter().chain(rest).copied().collect()
}

/// What is left of `path` behind `fields`, if it starts with them.
fn after<'n>(path: &'n [Name], fields: &[(&Expr, &Name)]) -> Option<&'n [Name]> {
    path.get(fields.len()..).filter(|_| fields.iter().zip(path).all(|(field, name)| field.1 == name))
}
