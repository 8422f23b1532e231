//! What the values of a type can hold, and the type of an expression as far as declarations tell.

use inflight_kernels::Memo;
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::{
    Facts,
    calls::{self, Product},
    outline::Definition,
};
use crate::{
    api::Kind,
    ir::{Expr, ExprKind, Target},
    program::{AdtId, FunctionId, Ty},
};

/// How many variables and calls one expression's type may lead through.
const MAX_DEPTH: usize = 12;
/// A method on a value of unknown type is taken to be any of at most this many of its name.
const MAX_NAMESAKES: usize = 4;

pub type Callees = SmallVec<[FunctionId; 2]>;

#[derive(Default)]
pub struct TypeFacts {
    handles: Memo<AdtId, bool>,
    destructors: Memo<AdtId, bool>,
}

impl Facts<'_> {
    /// Whether a value of the type may lead to a stream, an event, a request or device memory.
    pub fn may_hold_handles(&self, ty: &Ty) -> bool {
        let is_handle = |ty: &Ty| match ty {
            Ty::Api(kind, _) => !matches!(kind, Kind::Mpi | Kind::Ptx | Kind::Module | Kind::Wrapper),
            _ => matches!(ty, Ty::Pointer(..) | Ty::Bounded(_)),
        };
        match ty.innermost() {
            Ty::Adt(adt, arguments) => {
                self.types.handles.get(*adt, || self.any_part(&Ty::Adt(*adt, Default::default()), true, &is_handle))
                    || arguments.iter().any(|argument| self.may_hold_handles(argument))
            }
            ty => self.any_part(ty, true, &is_handle),
        }
    }

    /// Whether a value of the type may own an event or a request, with which to wait for its work.
    pub fn may_hold_a_point_in_time(&self, ty: &Ty) -> bool {
        let is_point =
            |ty: &Ty| matches!(ty, Ty::Api(Kind::Event | Kind::Request | Kind::Raw, _)) && !ty.is_raw_stream();
        self.any_part(ty, false, &is_point)
    }

    /// Whether dropping a value of the type may wait for something.
    pub fn may_wait_when_dropped(&self, ty: &Ty) -> bool {
        let waits = |ty: &Ty| match ty {
            Ty::Adt(adt, _) => {
                let destructors = self.program.methods_of(ty, "drop", &[self.program.crate_of_adt(*adt)]);
                destructors.iter().any(|(_, id)| self.reach.distance(*id).is_some())
            }
            _ => matches!(ty, Ty::Api(Kind::WaitGuard, _)),
        };
        match ty {
            Ty::Adt(adt, _) => self.types.destructors.get(*adt, || self.any_part(ty, false, &waits)),
            _ => self.any_part(ty, false, &waits),
        }
    }

    /// Whether the type is made of parts, and dropping those may free memory that a stream works on.
    pub fn has_parts_that_free(&self, ty: &Ty) -> bool {
        matches!(ty, Ty::Adt(..) | Ty::Option(_) | Ty::Sequence(_) | Ty::Map(_)) && self.may_free(ty)
    }

    /// Whether dropping a value of the type may free such memory.
    pub fn may_free(&self, ty: &Ty) -> bool {
        let frees = |ty: &Ty| matches!(ty, Ty::Api(Kind::Slice | Kind::Pinned | Kind::Unified, _));
        self.any_part(ty, false, &frees) || self.may_wait_when_dropped(ty)
    }

    /// Whether `test` holds for a type or for one that it owns, or also borrows.
    pub(super) fn any_part(&self, ty: &Ty, follows_borrows: bool, test: &dyn Fn(&Ty) -> bool) -> bool {
        let (mut open, mut seen) = (vec![ty], FxHashSet::default());
        while let Some(ty) = open.pop() {
            match ty {
                _ if test(ty) => return true,
                Ty::Adt(adt, arguments) => {
                    open.extend(arguments.iter());
                    if seen.insert(*adt) {
                        open.extend(self.program.field_types(*adt).iter().flatten());
                    }
                }
                Ty::Tuple(parts) => open.extend(parts.iter()),
                Ty::Sequence(inner) | Ty::Map(inner) | Ty::Option(inner) | Ty::Result(inner) => open.push(inner),
                Ty::Reference(_, inner) | Ty::Shared(inner) | Ty::Parameter(_, inner) if follows_borrows => {
                    open.push(inner)
                }
                _ => {}
            }
        }
        false
    }

    /// The type of an expression in a function, without the options, pointers and collections around it.
    pub(super) fn type_of(&self, function: FunctionId, expr: &Expr) -> Ty {
        *self.typed(function, expr, MAX_DEPTH).innermost()
    }

    fn typed(&self, function: FunctionId, expr: &Expr, depth: usize) -> Ty {
        let (program, Some(depth)) = (self.program, depth.checked_sub(1)) else { return Ty::Unknown };
        let field = |ty: Ty, name: &str| match ty.innermost() {
            Ty::Adt(adt, arguments) => program.keyed_field_type(*adt, arguments, name).unwrap_or_default(),
            Ty::Tuple(parts) => name.parse().ok().and_then(|at: usize| parts.get(at)).cloned().unwrap_or_default(),
            _ => Ty::Unknown,
        };
        match &expr.kind {
            ExprKind::Local(slot) => {
                let Some(outline) = self.outline(function) else { return Ty::Unknown };
                let (whole, path) = match (outline.declared[*slot], outline.definitions[*slot].first()) {
                    (Some(declared), _) => return *declared,
                    (_, Some(Definition::Value(value, path))) => (self.typed(function, value, depth), path),
                    (_, Some(Definition::Parameter(at, path))) => {
                        (program.signature(function).parameters.get(*at).cloned().unwrap_or_default(), path)
                    }
                    (_, Some(Definition::Field(adt, key, path))) => {
                        (field(Ty::Adt(*adt, Default::default()), key), path)
                    }
                    _ => return Ty::Unknown,
                };
                path.iter().fold(whole, |ty, name| field(ty, name))
            }
            ExprKind::Field(base, name) => field(self.typed(function, base, depth), name),
            ExprKind::Deref(inner) | ExprKind::Borrow(inner, _) | ExprKind::Try(inner) | ExprKind::Await(inner) => {
                self.typed(function, inner, depth)
            }
            ExprKind::Index(operands) => self.typed(function, &operands[0], depth),
            ExprKind::Block(block) => block.tail.as_ref().map(|it| self.typed(function, it, depth)).unwrap_or_default(),
            ExprKind::Cast(_, ty) => *ty,
            ExprKind::Record(literal) => {
                literal.shape.adt.map(|adt| Ty::Adt(adt, Default::default())).unwrap_or_default()
            }
            ExprKind::Item(target) => match **target {
                Target::Constant(id) => program.constant_type(id),
                _ => Ty::Unknown,
            },
            ExprKind::Method(call) => {
                let receiver = self.typed(function, &call.receiver, depth);
                match (&self.methods_on(function, &receiver, &call.name)[..], calls::of_method(&call.name)) {
                    ([only], _) => program.signature(*only).output,
                    ([], Product::Stream | Product::Legacy | Product::Home) => Ty::api(Kind::Stream),
                    ([], Product::Argument(0) | Product::Any) => receiver,
                    _ => Ty::Unknown,
                }
            }
            ExprKind::Call(..) => match self.callees(function, expr)[..] {
                [only] => program.signature(only).output,
                _ => Ty::Unknown,
            },
            _ => Ty::Unknown,
        }
    }

    /// The functions of the program that a call may run.
    pub(super) fn callees(&self, function: FunctionId, call: &Expr) -> Callees {
        let viewers = [self.program.crate_of(self.program[function].scope)];
        match &call.kind {
            ExprKind::Method(method) if self.program.has_member(&method.name) => {
                let find = || self.methods_on(function, &self.type_of(function, &method.receiver), &method.name).into();
                let known = self.outline(function).map(|it| it.methods.get(std::ptr::from_ref(call).addr(), find));
                known.unwrap_or_default()
            }
            ExprKind::Call(callee, _) => match callee.target() {
                Some(Target::Function(id, _)) if !self.program[*id].is_foreign() => smallvec![*id],
                Some(Target::Member(ty, name, _)) => {
                    self.program.methods_of(ty, name, &viewers).iter().map(|method| method.1).collect()
                }
                _ => Callees::new(),
            },
            _ => Callees::new(),
        }
    }

    fn methods_on(&self, function: FunctionId, receiver: &Ty, name: &str) -> Vec<FunctionId> {
        let (program, receiver) = (self.program, receiver.innermost());
        let viewer = program.crate_of(program[function].scope);
        let mut methods: Vec<_> = match receiver {
            Ty::Adt(..) | Ty::Bounded(_) => {
                program.methods_of(receiver, name, &[viewer]).iter().map(|method| method.1).collect()
            }
            Ty::Unknown if calls::of_method(name) == Product::Argument(0) && !calls::is_standard(name) => {
                Some(program.functions_named(name, viewer)).filter(|it| it.len() <= MAX_NAMESAKES).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        methods.retain(|id| program[*id].syntax.has_receiver && program[*id].syntax.body.is_some());
        methods
    }
}
