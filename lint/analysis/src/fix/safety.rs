//! How to write a statement so that it compiles, as far as syntax shows. The compiler has the last word.

use std::ops::Range;

use syn::visit::{self, Visit};
use syn::{Expr, ReturnType, Visibility};

use super::file::{File, covers, range};
use super::site::{Body, Node, Site};

/// Handles a wait's error where nothing else fits.
pub(super) const EXPECT: &str = r#".expect("waiting for the GPU failed")"#;

/// What a piece of code binds and borrows.
#[derive(Default)]
pub(super) struct Facts<'f> {
    /// Each variable that a pattern binds, with where.
    pub bindings: Vec<(String, usize)>,
    pub locals: Vec<&'f syn::Local>,
    pub expressions: Vec<&'f Expr>,
    pub functions: Vec<(&'f syn::Signature, &'f syn::Block)>,
    /// Each named field, with the bytes of the file from which it can be seen.
    fields: Vec<(String, Range<usize>)>,
    module: Option<Range<usize>>,
}

impl<'f> Facts<'f> {
    pub fn of(node: Node<'f>) -> Self {
        let mut facts = Self::default();
        node.visit(&mut facts);
        facts
    }

    pub fn of_file(file: &'f File) -> Self {
        let mut facts = Self::default();
        file.tree().into_iter().for_each(|tree| facts.visit_file(tree));
        facts
    }
}

impl<'f> Visit<'f> for Facts<'f> {
    fn visit_pat_ident(&mut self, pattern: &'f syn::PatIdent) {
        self.bindings.push((pattern.ident.to_string(), range(pattern).start));
    }

    fn visit_local(&mut self, local: &'f syn::Local) {
        self.locals.push(local);
        visit::visit_local(self, local);
    }

    fn visit_expr(&mut self, expr: &'f Expr) {
        self.expressions.push(expr);
        visit::visit_expr(self, expr);
    }

    fn visit_item_fn(&mut self, item: &'f syn::ItemFn) {
        self.functions.push((&item.sig, &item.block));
        visit::visit_item_fn(self, item);
    }

    fn visit_impl_item_fn(&mut self, item: &'f syn::ImplItemFn) {
        self.functions.push((&item.sig, &item.block));
        visit::visit_impl_item_fn(self, item);
    }

    fn visit_item_mod(&mut self, module: &'f syn::ItemMod) {
        let outer = self.module.replace(range(module));
        visit::visit_item_mod(self, module);
        self.module = outer;
    }

    fn visit_field(&mut self, field: &'f syn::Field) {
        let seen_from =
            self.module.clone().filter(|_| matches!(field.vis, Visibility::Inherited)).unwrap_or(0..usize::MAX);
        self.fields.extend(field.ident.as_ref().map(|name| (name.to_string(), seen_from)));
    }
}

/// The name of the function or method that an expression calls; empty if it calls a value.
pub(super) fn callee(expr: &Expr) -> Option<String> {
    match expr {
        Expr::MethodCall(call) => Some(call.method.to_string()),
        Expr::Call(call) => Some(match &*call.func {
            Expr::Path(function) => function.path.segments.last()?.ident.to_string(),
            _ => String::new(),
        }),
        _ => None,
    }
}

/// Whether text holds a name or a field path as a whole word.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(name).any(|(at, _)| {
        (name.starts_with('.') || !text[..at].ends_with(is_word)) && !text[at + name.len()..].starts_with(is_word)
    })
}

impl<'f> Site<'f> {
    /// Whether a name that is live at the access can be used at this site too.
    pub fn can_use(&self, name: &str) -> bool {
        let (text, root) = (&self.file.text, name.split('.').next().unwrap_or(name));
        let is_bound_in =
            |node, before| Facts::of(node).bindings.iter().any(|(bound, at)| bound == root && *at < before);
        if is_bound_in(self.node, self.frame.range.start) {
            return false;
        }
        // A closure that captures more than before may move or borrow what its function still needs.
        let captures_it = |body: &Body<'f>| {
            !body.captures || mentions(&text[body.range.clone()], name) || is_bound_in(body.code, self.range.start)
        };
        self.bodies.iter().all(captures_it)
            && (mentions(&text[self.range.clone()], name) || self.can_reach_fields(name))
    }

    fn can_reach_fields(&self, name: &str) -> bool {
        let facts = Facts::of_file(self.file);
        let is_visible = |field: &str| {
            let mut declared = facts.fields.iter().filter(|(name, _)| name == field).peekable();
            match declared.peek() {
                Some(_) => declared.all(|(_, seen_from)| covers(seen_from, &self.range)),
                None => mentions(&self.file.text, &format!(".{field}")),
            }
        };
        name.split('.').skip(1).all(is_visible) && !self.is_borrowed(name, &facts)
    }

    /// Whether an earlier `let` may hold a mutable borrow of what a field path goes through.
    fn is_borrowed(&self, name: &str, file: &Facts) -> bool {
        let text = &self.file.text;
        let is_owner = |expr: &Expr| {
            let place = text[range(expr)].trim_start_matches('*');
            name.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let lends = |method: &syn::Ident| {
            let mut signatures = file.functions.iter().filter(|(signature, _)| signature.ident == *method);
            method.to_string().contains("mut")
                || signatures.any(|(signature, _)| {
                    let returns_borrow =
                        matches!(&signature.output, ReturnType::Type(_, ty) if text[range(ty)].contains(['&', '<']));
                    returns_borrow && text[range(&signature.inputs)].starts_with("&mut")
                })
        };
        let borrows = |expr: &&Expr| match expr {
            Expr::Reference(borrow) => borrow.mutability.is_some() && is_owner(&borrow.expr),
            Expr::MethodCall(call) => is_owner(&call.receiver) && lends(&call.method),
            _ => false,
        };
        let later = &text[self.range.start..self.bodies[0].range.end];
        Facts::of(self.bodies[0].code).locals.iter().filter(|local| range(*local).end <= self.range.start).any(
            |local| {
                let mut facts = Facts::default();
                facts.visit_local(local);
                facts.expressions.iter().any(borrows) && facts.bindings.iter().any(|(bound, _)| mentions(later, bound))
            },
        )
    }

    /// How code here handles a `Result<_, DriverError>`.
    pub fn error_handling(&self) -> &'static str {
        let (text, body) = (&self.file.text, self.body());
        let written = |returns: &ReturnType| match returns {
            ReturnType::Type(_, ty) => Some(&text[range(ty)]),
            ReturnType::Default => None,
        };
        let returns = body.returns.and_then(written);
        let takes_any_error = returns.is_some_and(|ty| {
            let last = ty.rsplit(',').next().unwrap_or(ty);
            ty.starts_with("anyhow::")
                || (ty.contains("Result<")
                    && (last.contains("dyn ") && last.contains("Error") || last.contains("DriverError")))
        });
        let facts = Facts::of_file(self.file);
        let alike =
            facts.functions.iter().filter(|(signature, _)| returns.is_some() && written(&signature.output) == returns);
        if takes_any_error
            || propagates(body.code)
            || alike.into_iter().any(|(_, block)| propagates(Node::Block(block)))
        {
            "?"
        } else if text[body.range.clone()].contains(".unwrap()") {
            ".unwrap()"
        } else {
            EXPECT
        }
    }
}

/// Whether a body applies `?` to a call of the driver, outside its closures.
fn propagates(code: Node) -> bool {
    let expressions = Facts::of(code).expressions;
    let inner: Vec<_> =
        expressions.iter().filter(|expr| matches!(expr, Expr::Closure(_) | Expr::Async(_))).map(range).collect();
    expressions.iter().any(|expr| {
        let Expr::Try(tried) = expr else { return false };
        let operand = match &*tried.expr {
            Expr::Unsafe(syn::ExprUnsafe { block, .. }) => match block.stmts.last() {
                Some(syn::Stmt::Expr(value, None)) => value,
                _ => return false,
            },
            operand => operand,
        };
        callee(operand).is_some_and(|name| is_driver_call(&name))
            && !inner.iter().any(|closure| covers(closure, &range(expr)))
    })
}

/// Methods of cudarc's streams and contexts that return a `DriverError`.
pub(super) fn is_driver_call(name: &str) -> bool {
    matches!(name, "synchronize" | "launch" | "alloc_zeros" | "alloc_pinned" | "new_stream" | "record_event")
        || ["memcpy_", "memset_", "clone_htod", "clone_dto"].iter().any(|prefix| name.starts_with(prefix))
}
