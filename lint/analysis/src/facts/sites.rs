//! The places in the program that build a type, assign to one of its fields, or call a function.

use std::sync::Arc;

use inflight_kernels::Memo;

use super::{Facts, outline::Store};
use crate::{
    ir::{Expr, ExprKind, Target},
    program::{AdtId, Function, FunctionId, Ty},
    source::scan::{Mention, is_type},
    syntax::Name,
};

/// A parameter of a function with more callers than this may hold anything.
const MAX_CALLERS: usize = 300;

/// Tests are looked at apart, and only for what nothing else stores, since they set things up as no user does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Code {
    Product,
    Tests,
}

/// Where a field gets a value.
pub enum FieldSite<'p> {
    Record(&'p Expr),
    /// The fields that lead from this one on to what is assigned, and the value.
    Store(Vec<Name>, &'p Expr),
}

/// Each with the function that it stands in.
type Found<T> = Arc<[(FunctionId, T)]>;

#[derive(Default)]
pub struct Sites<'p> {
    fields: Memo<(AdtId, Name, Code), Found<FieldSite<'p>>>,
    calls: Memo<(FunctionId, Code), Option<Found<&'p Expr>>>,
}

impl<'p> Facts<'p> {
    /// Those of `functions` that belong to `code`, each once and with its body ready.
    pub(super) fn among(&self, code: Code, functions: impl IntoIterator<Item = FunctionId>) -> Vec<FunctionId> {
        let belongs = |id: &FunctionId| self.program.is_test(*id) == (code == Code::Tests);
        let mut functions: Vec<_> = functions.into_iter().filter(belongs).collect();
        functions.sort_unstable();
        functions.dedup();
        self.bodies.prepare(&functions);
        functions
    }

    pub(super) fn field_sites(&self, adt: AdtId, key: &Name, code: Code) -> Found<FieldSite<'p>> {
        self.sites.fields.get((adt, *key, code), || {
            let mut sites = Vec::new();
            for function in self.users_of(adt, key, code) {
                let Some(outline) = self.outline(function) else { continue };
                let records = outline.records.iter().filter(|record| record.0 == adt);
                sites.extend(records.map(|record| (function, FieldSite::Record(record.1))));
                let stores = outline.stores.iter().flat_map(|store| self.stores_to(function, store, adt, key));
                sites.extend(stores.map(|store| (function, store)));
            }
            sites.into()
        })
    }

    /// The functions that may build a type or change this field of it.
    fn users_of(&self, adt: AdtId, key: &str, code: Code) -> Vec<FunctionId> {
        let (program, name, home) = (self.program, self.program[adt].name, self.program.crate_of_adt(adt));
        let (variant, field) = key.split_once('.').unwrap_or((name, key));
        let is_public = program[adt].syntax.variant(variant).is_some_and(|it| it.public.iter().any(|it| it == field));
        let has_access = |krate: usize| krate == home || is_public && program.crates[krate].visible.contains(&home);
        let has_sign = self.shows_literal_or_field(adt, variant, key);
        let named = [name.as_str(), variant].into_iter().flat_map(|it| self.reach.mentioning(Mention::plain(it)));
        let users = named.chain(self.methods_of(name).iter().copied()).filter(|&id| {
            let names_field = |body| field.starts_with(char::is_numeric) || program.sources.contains(body, field);
            has_access(program.crate_of(program[id].scope))
                && has_sign(&program[id])
                && program[id].syntax.body.is_some_and(names_field)
        });
        self.among(code, users)
    }

    /// Tests a function's mentions, which spares lowering the many that only pass the type on. The literal of a type in
    /// lower case looks like other code, and the mentions of a function that a macro makes lack its arguments: those pass.
    fn shows_literal_or_field(&self, adt: AdtId, variant: &str, key: &str) -> impl Fn(&Function) -> bool {
        let (program, names) = (self.program, [self.program[adt].name.as_str(), variant]);
        let is_lower_case = names.iter().any(|name| !is_type(name));
        let literals = names.into_iter().map(Mention::literal);
        let signs = self.reach.with_aliases(literals.chain([Mention::field(key), Mention::MACROS_DATA]).collect());
        let through_self = self.reach.with_aliases(vec![Mention::literal("Self")]);
        move |Function { syntax, scope, .. }| {
            let has_any = |signs: &[Mention]| signs.iter().any(|sign| syntax.mentions.binary_search(sign).is_ok());
            let is_own = |owner| matches!(program.self_type(owner).peeled(), Ty::Adt(own, _) if *own == adt);
            is_lower_case
                || syntax.macro_arguments.is_some()
                || has_any(&signs)
                || has_any(&through_self) && scope.owner.is_some_and(is_own)
        }
    }

    fn stores_to(&self, function: FunctionId, store: &Store<'p>, adt: AdtId, key: &Name) -> Vec<FieldSite<'p>> {
        let may_be_own = |base| match self.type_of(function, base) {
            Ty::Adt(own, _) => own == adt,
            ty => ty == Ty::Unknown,
        };
        let own = store.fields.iter().enumerate().filter(|(_, (base, name))| *name == key && may_be_own(base));
        own.map(|(at, _)| FieldSite::Store(store.fields[at..].iter().map(|it| *it.1).collect(), store.value)).collect()
    }

    /// `None` if there are too many.
    pub(super) fn call_sites(&self, id: FunctionId, code: Code) -> Option<Found<&'p Expr>> {
        self.sites.calls.get((id, code), || {
            let program = self.program;
            let siblings = program[id].scope.owner.map_or(&[][..], |owner| self.methods_of(&program[owner].name));
            let through_self = Mention::member("Self", program[id].name);
            let mut callers = self.reach.callers(program, id);
            callers.extend(siblings.iter().filter(|it| program[**it].syntax.mentions.contains(&through_self)));
            let calls_in = |caller| {
                let calls = self.outline(caller).into_iter().flat_map(|outline| &outline.calls);
                let named = calls.filter(move |call| self.called_name(call) == Some(program[id].name));
                named.filter(move |call| self.callees(caller, call).contains(&id)).map(move |call| (caller, *call))
            };
            (callers.len() <= MAX_CALLERS).then(|| self.among(code, callers).into_iter().flat_map(calls_in).collect())
        })
    }

    pub(super) fn called_name(&self, call: &'p Expr) -> Option<&'p Name> {
        match &call.kind {
            ExprKind::Method(call) => Some(&call.name),
            ExprKind::Call(callee, _) => match callee.target()? {
                Target::Function(id, _) => Some(self.program[*id].name),
                Target::Member(_, name, _) => Some(name),
                Target::External(external, _) => external.path.last(),
                _ => None,
            },
            _ => None,
        }
    }
}
