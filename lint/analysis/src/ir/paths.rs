//! Resolves the paths in expressions and patterns.

use super::{Expr, ExprKind, RecordTag, Target, lower::Lowering};
use crate::{
    api,
    program::{Def, Namespace, Ty},
    source::{Span, scan::Mention},
    syntax::{Name, Path, name},
};

impl Expr {
    /// What it names, if it is a path.
    pub fn target(&self) -> Option<&Target> {
        if let ExprKind::Item(target) = &self.kind { Some(target) } else { None }
    }

    /// The place by which a call is known.
    pub fn call_site(&self) -> Span {
        if let ExprKind::Method(call) = &self.kind { call.site } else { self.span }
    }

    /// Whether it is `Default::default()`.
    pub fn is_default_call(&self) -> bool {
        let ExprKind::Call(callee, _) = &self.kind else { return false };
        matches!(&callee.kind, ExprKind::Item(it) if matches!(&**it, Target::External(it, _) if it.owner() == "Default"))
    }

    pub(super) fn is_constructor(&self) -> bool {
        matches!(&self.kind, ExprKind::Item(target) if matches!(**target, Target::Constructor(_)))
    }
}

impl Lowering<'_, '_> {
    pub fn path_span(&self, path: &syn::Path) -> Span {
        let span =
            |segment: Option<&syn::PathSegment>| segment.map(|it| self.span(it.ident.span())).unwrap_or_default();
        let first = span(path.segments.first());
        if path.segments.len() == 1 { first } else { first.to(span(path.segments.last())) }
    }

    pub fn path(&mut self, qself: Option<&syn::QSelf>, path: &syn::Path) -> Expr {
        let span = self.path_span(path);
        if let Some(ident) = path.get_ident().filter(|_| qself.is_none())
            && let Some(slot) = self.local(ident)
        {
            return Expr { kind: ExprKind::Local(slot), span };
        }
        let target = self.target_of(qself, path);
        self.called.extend(self.mention(&target).map(Some));
        Expr { kind: ExprKind::Item(target.into()), span }
    }

    fn mention(&self, target: &Target) -> Option<Mention> {
        let program = self.program;
        Some(match target {
            Target::Function(id, _) if api::is_c_name(program[*id].name) => Mention::C_API,
            Target::Function(id, _) => Mention::plain(program[*id].name),
            Target::Member(Ty::Adt(adt, _), name, _) => Mention::member(program[*adt].name, name),
            Target::Member(_, name, _) => Mention::method(name),
            Target::External(external, _) if api::is_c_name(external.name()) => Mention::C_API,
            Target::External(external, _) => Mention::plain(external.name()),
            Target::Constructor(shape) => Mention::plain(program[shape.adt?].name),
            Target::Constant(_) | Target::Parameter(_) => return None,
        })
    }

    fn target_of(&self, qself: Option<&syn::QSelf>, source: &syn::Path) -> Target {
        let (program, path) = (self.program, Path::read(source));
        let types: Vec<_> = path.arguments.iter().map(|ty| program.ty(self.scope, ty)).collect();
        let last = path.segments.last().cloned().unwrap_or_default();
        let owner = match qself {
            Some(qself) => self.ty(&qself.ty),
            None if path.segments.len() == 1 => return self.single(&path, types),
            None => program.type_of_path(self.scope, &path.parent(source)),
        };
        match (owner, program.resolve(self.scope.module, &path.segments, Namespace::Values)) {
            (Ty::Adt(adt, arguments), _) if program[adt].syntax.variants.iter().any(|it| it.name == last) => {
                Target::Constructor(RecordTag { adt: Some(adt), arguments: Some(arguments), name: last })
            }
            (owner @ (Ty::Adt(..) | Ty::Parameter(..) | Ty::Bounded(_) | Ty::Api(..)), _) => {
                Target::Member(owner, last, types)
            }
            (owner, (Def::Alias(_), _)) => Target::Member(owner, last, types),
            (owner, _) if qself.is_some() || path.segments[0] == "Self" => Target::Member(owner, last, types),
            (_, (def, _)) => target_of_def(def, types),
        }
    }

    fn single(&self, path: &Path, types: Vec<Ty>) -> Target {
        let def = self.program.resolve(self.scope.module, &path.segments, Namespace::Values).0;
        if let Def::External(_) = def {
            match self.program.type_of_path(self.scope, path) {
                Ty::Adt(adt, arguments) if path.segments[0] == "Self" => {
                    return Target::Constructor(RecordTag {
                        adt: Some(adt),
                        arguments: Some(arguments),
                        name: Name::default(),
                    });
                }
                parameter @ Ty::Parameter(..) => return Target::Parameter(parameter),
                _ => {}
            }
        }
        target_of_def(def, types)
    }

    /// The struct or variant of a literal or a pattern.
    pub fn shape(&self, path: &syn::Path) -> RecordTag {
        if let Ty::Adt(adt, arguments) = self.program.type_of_path(self.scope, &Path::read(path)) {
            return RecordTag { adt: Some(adt), arguments: Some(arguments), name: Name::default() };
        }
        match self.target_of(None, path) {
            Target::Constructor(shape) => shape,
            _ => RecordTag {
                name: path.segments.last().map(|last| name(&last.ident)).unwrap_or_default(),
                ..RecordTag::default()
            },
        }
    }
}

fn target_of_def(def: Def, types: Vec<Ty>) -> Target {
    let constructor = |adt, name| Target::Constructor(RecordTag { adt, arguments: None, name });
    match def {
        Def::Function(id) => Target::Function(id, types),
        Def::Constant(id) => Target::Constant(id),
        Def::Adt(adt) => constructor(Some(adt), Name::default()),
        Def::Variant(adt, name) => constructor(Some(adt), name),
        Def::External(external) if is_constructor_name(external.name()) => constructor(None, external.name().into()),
        Def::External(external) => Target::External(external, types),
        Def::Module(_) | Def::Alias(_) | Def::Trait(_) => Target::External(Default::default(), types),
    }
}

/// `Some` and `Relaxed` are, and `MAX` and `MPI_Send` are not.
fn is_constructor_name(name: &str) -> bool {
    name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase) && !name.contains('_')
}
