//! What the source calls a buffer: `self.face` in `DeviceBuf::of(&self.face.slice(..n), stream)`.

use std::collections::HashMap;

use inflight_effects::Role;
use proc_macro2::LineColumn;
use syn::{Expr, Ident, Member, Pat, UnOp};

use super::{
    calls::{Call, listed},
    syntax::{Locals, bare, core, sole_binding, variable},
};
use crate::site::Names;

/// Methods that give the host's view of their receiver's memory.
const HOST_VIEWS: &str = "as_slice as_mut_slice from_raw_parts from_raw_parts_mut";

/// Methods that give a pointer into their receiver's memory.
const POINTERS: &str =
    "add sub offset byte_add cast cast_mut cast_const as_ptr as_mut_ptr get_unchecked get_unchecked_mut";

/// Further methods whose result is their receiver's memory.
const VIEWS: &str = "as_ref as_mut as_view as_view_mut device_ptr device_ptr_mut iter iter_mut leak slice slice_mut \
    split_at split_at_mut transmute transmute_mut try_slice try_slice_mut view_ptr view_ptr_mut";

/// Whether the expression is surely a slice, by the call that makes it.
pub fn makes_slice(expr: &Expr) -> bool {
    Call::of(core(expr)).is_some_and(|call| listed(HOST_VIEWS, &call.name))
}

/// Whether the expression is surely a pointer or a reference, and not a `Box` that `*` could move out of.
pub fn makes_pointer(expr: &Expr) -> bool {
    matches!(core(expr), Expr::Cast(_)) || Call::of(core(expr)).is_some_and(|call| listed(POINTERS, &call.name))
}

/// The expression whose memory `expr` is a view of, if it is one.
fn viewed(expr: &Expr) -> Option<&Expr> {
    match core(expr) {
        Expr::Reference(borrow) => Some(&borrow.expr),
        Expr::RawAddr(borrow) => Some(&borrow.expr),
        Expr::Cast(cast) => Some(&cast.expr),
        Expr::Index(index) => Some(&index.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => Some(&unary.expr),
        Expr::Field(field) if !is_path(&field.base) => Some(&field.base),
        other => {
            let call = Call::of(other)?;
            let is_view = [HOST_VIEWS, POINTERS, VIEWS].iter().any(|list| listed(list, &call.name));
            let is_wrapper = ["Buf", "View", "Partition"].iter().any(|word| call.owner.contains(word));
            let first = call
                .arguments
                .first()
                .filter(|first| is_view || call.name == "from_raw" || is_borrow(first) || call.name.starts_with("of"));
            call.receiver.or(first).filter(|_| is_view || is_wrapper)
        }
    }
}

fn is_borrow(expr: &Expr) -> bool {
    matches!(bare(expr), Expr::Reference(_))
}

/// Whether the expression is a variable or a field of one.
fn is_path(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Field(field) => is_path(&field.base),
        other => variable(other).is_some(),
    }
}

fn member_text(member: &Member) -> String {
    match member {
        Member::Named(name) => name.to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

/// The name of the buffer that an expression is, or is a view of.
pub fn name_of(expr: &Expr) -> Option<String> {
    Namer::default().name(expr)
}

/// The variable that an expression starts at.
pub fn leftmost_name(expr: &Expr) -> Option<&Ident> {
    match bare(expr) {
        Expr::Field(field) => leftmost_name(&field.base),
        Expr::MethodCall(call) => leftmost_name(&call.receiver),
        Expr::Try(attempt) => leftmost_name(&attempt.expr),
        other => variable(other).or_else(|| leftmost_name(viewed(other)?)),
    }
}

/// What one function's `let`s say about its buffers.
#[derive(Default)]
pub struct Namer {
    /// For each variable that is a view, the buffer's name and whether the view is a host slice.
    views: HashMap<String, (String, bool)>,
    /// The names given to the results of allocating calls, by where the call is.
    bound: HashMap<LineColumn, String>,
    /// The arguments so far of each variable that is a launch builder.
    builders: HashMap<String, Names>,
}

impl Namer {
    pub fn name(&self, expr: &Expr) -> Option<String> {
        match core(expr) {
            Expr::Field(field) if is_path(&field.base) => {
                let base = variable(&field.base).map(ToString::to_string).or_else(|| self.name(&field.base))?;
                Some(format!("{base}.{}", member_text(&field.member)))
            }
            other => match variable(other).map(ToString::to_string) {
                Some(name) => Some(self.views.get(&name).map_or(name, |(buffer, _)| buffer.clone())),
                None => self.name(viewed(other)?),
            },
        }
    }

    /// Whether the expression is a variable that surely holds a slice.
    pub fn is_slice(&self, expr: &Expr) -> bool {
        variable(expr).and_then(|name| self.views.get(&name.to_string())).is_some_and(|&(_, is_slice)| is_slice)
    }

    /// Notes the name that a value is about to get, before that value is rewritten.
    pub fn give(&mut self, name: Option<String>, value: &Expr) {
        if let Some((name, call)) = name.zip(Call::of(core(value)).filter(Call::allocates)) {
            self.bound.insert(call.span.start(), name);
        }
    }

    pub fn give_field(&mut self, member: &Member, value: &Expr) {
        self.give(Some(member_text(member)), value);
    }

    /// Reads `let pattern = value`. The result takes effect with [`Self::bind`], once `value` has been rewritten.
    pub fn bindings(&mut self, pattern: &Pat, value: &Expr) -> Vec<Binding> {
        match (pattern, bare(value)) {
            (Pat::Type(typed), _) => self.bindings(&typed.pat, value),
            (Pat::Tuple(names), Expr::Tuple(values)) if names.elems.len() == values.elems.len() => {
                names.elems.iter().zip(&values.elems).flat_map(|(name, value)| self.bindings(name, value)).collect()
            }
            // An address with its guard, or the parts of a split.
            (Pat::Tuple(names), _) => names.elems.iter().filter_map(|name| self.binding(name, value)).collect(),
            _ => {
                self.give(sole_binding(pattern).map(ToString::to_string), value);
                Vec::from_iter(self.binding(pattern, value))
            }
        }
    }

    fn binding(&self, pattern: &Pat, value: &Expr) -> Option<Binding> {
        let view =
            viewed(value).filter(|_| !matches!(core(value), Expr::Index(_))).and_then(|buffer| self.name(buffer));
        let name = sole_binding(pattern)?.to_string();
        Some(Binding {
            name,
            view: view.map(|buffer| (buffer, makes_slice(value))),
            builder: self.launch_arguments(value),
        })
    }

    /// Forgets what was known of the variables that a pattern shadows.
    pub fn shadow(&mut self, pattern: &Pat) {
        let mut bound = Locals::default();
        bound.add(pattern);
        self.views.retain(|name, _| !bound.contains(name));
    }

    pub fn bind(&mut self, bindings: Vec<Binding>) {
        for Binding { name, view, builder } in bindings {
            self.views.extend(view.map(|view| (name.clone(), view)));
            self.builders.insert(name, builder);
        }
    }

    /// Notes a statement such as `builder.arg(&x).arg(&n);`.
    pub fn extend_builder(&mut self, statement: &Expr) {
        if let Some(builder) =
            leftmost_name(statement).filter(|_| Call::of(statement).is_some_and(|call| call.name == "arg"))
        {
            self.builders.insert(builder.to_string(), self.launch_arguments(statement));
        }
    }

    /// The buffers of a call.
    pub fn of_call(&self, call: &Call) -> Names {
        let mut names = match (call.name.as_str(), call.receiver) {
            ("launch" | "launch_cooperative", Some(builder)) => self.launch_arguments(builder),
            ("clone" | "try_clone", Some(source)) => {
                Names { reads: Vec::from_iter(self.name(source)), ..Names::default() }
            }
            // The user's own method, whatever it is called.
            (_, Some(receiver)) if variable(receiver).is_some_and(|name| name == "self") => Names::default(),
            _ => self.by_roles(call),
        };
        names.binds = self.bound.get(&call.span.start()).cloned();
        names
    }

    fn by_roles(&self, call: &Call) -> Names {
        let mut names = Names::default();
        let mut roles = call.roles();
        roles.sort_by_key(|(position, role)| (*position, *role == Role::Write));
        roles.dedup();
        for (role, argument) in roles.into_iter().filter_map(|(at, role)| Some((role, call.arguments.get(at)?))) {
            // A wrapper of any name, made just for this call, most likely takes its buffer first.
            let wrapped =
                || Call::of(core(viewed(argument).unwrap_or(argument))).filter(|call| call.receiver.is_none());
            let name = self.name(argument).or_else(|| self.name(wrapped()?.arguments.first()?));
            if role == Role::Read { &mut names.reads } else { &mut names.writes }.extend(name);
        }
        names
    }

    /// A kernel may read any argument. It is taken to write those that are not lent with a plain `&`.
    fn launch_arguments(&self, builder: &Expr) -> Names {
        let Some(Call { name, receiver: Some(receiver), arguments, .. }) = Call::of(bare(builder)) else {
            return variable(builder)
                .and_then(|name| self.builders.get(&name.to_string()))
                .cloned()
                .unwrap_or_default();
        };
        let Some(argument) = arguments.first().filter(|_| name == "arg") else { return Names::default() };
        let mut names = self.launch_arguments(receiver);
        let is_shared = matches!(bare(argument), Expr::Reference(borrow) if borrow.mutability.is_none());
        names.reads.extend(self.name(argument));
        names.writes.extend(self.name(argument).filter(|_| !is_shared));
        names
    }
}

/// What a `let` makes of one variable.
pub struct Binding {
    name: String,
    view: Option<(String, bool)>,
    builder: Names,
}
