//! Gives a temporary device buffer a name, so that it can be waited for and lives to the end of its block.

use std::ops::Range;

use inflight_report::{Edit, Fix};
use syn::Expr;

use super::{
    Candidate, Clue,
    file::{Files, covers, range},
    reorder::is_pure,
    safety::{Facts, callee, is_driver_call, mentions},
    site::{Node, Site, sites},
    uses::{Form, Uses},
    wait::Waits,
};

struct Binding {
    name: String,
    statement: String,
    /// Puts the name where the expression was.
    replacement: Edit,
}

/// Binds a buffer that is made in the very statement that passes it on, and waits for it.
pub(super) fn bind(files: &Files, waits: &Waits, clue: &Clue) -> Vec<Candidate> {
    let mut fixes = Vec::new();
    for site in sites(files, &clue.later).into_iter().flat_map(|sites| sites.into_iter().next()) {
        let made_here = clue.allocation.iter().filter(|frame| frame.file == site.frame.file);
        let Some(binding) = made_here.into_iter().find_map(|frame| hoist(files, &site, &frame.range)) else { continue };
        for wait in waits.at(&site) {
            let mut edits = site.before(&[binding.statement.clone(), wait.statement(&site)]);
            edits.push(binding.replacement.clone());
            let title = format!("bind the temporary to `{}`, then add `{}`", binding.name, wait.call);
            fixes.push(Candidate::new(Fix { title, edits }, Some(wait.call)));
        }
    }
    fixes
}

/// Binds a buffer whose address outlives its statement. It may need a wait too, once it is still there to be used.
pub(super) fn keep(files: &Files, waits: &Waits, clue: &Clue) -> Vec<Candidate> {
    let mut fixes = Vec::new();
    let uses: Vec<_> = sites(files, &clue.later).into_iter().flat_map(|sites| sites.into_iter().next()).collect();
    for site in sites(files, &clue.allocation).into_iter().flatten() {
        let Some(binding) = hoist(files, &site, &site.frame.range) else { continue };
        let title = format!("bind the temporary to `{}`", binding.name);
        let edits = [site.before(&[binding.statement]), vec![binding.replacement]].concat();
        fixes.push(Candidate::new(Fix { title: title.clone(), edits: edits.clone() }, None));
        for (site, wait) in uses.iter().flat_map(|site| waits.at(site).into_iter().map(move |wait| (site, wait))) {
            let edits = [edits.clone(), site.before(&[wait.statement(site)])].concat();
            fixes.push(Candidate::new(
                Fix { title: format!("{title}, then add `{}`", wait.call), edits },
                Some(wait.call),
            ));
        }
    }
    fixes
}

/// Takes the call at `made`, with its error handling, out of a site's statement. It must be borrowed there, and run
/// whenever the statement does.
fn hoist(files: &Files, site: &Site, made: &Range<usize>) -> Option<Binding> {
    let (text, facts) = (&site.file.text, Facts::of(site.node));
    let mut around: Vec<_> = facts.expressions.iter().copied().filter(|expr| covers(&range(expr), made)).collect();
    let mut value = around.pop()?;
    while let Some(outer) = around.pop_if(|outer| passes_on(outer, value)) {
        value = outer;
    }
    let (bytes, user) = (range(value), *around.last()?);
    let is_mutable = match user {
        Expr::Reference(borrow) => borrow.mutability.is_some(),
        Expr::MethodCall(call) if range(&call.receiver) == bytes => call.method.to_string().contains("mut"),
        _ => return None,
    };
    if !around.iter().all(|outer| always_evaluates_operands(outer)) || !can_go_first(files, site, &facts, value) {
        return None;
    }
    let function = &text[site.bodies[0].range.clone()];
    // Two temporaries of one statement differ in how many calls come before them.
    let rank = facts.expressions.iter().filter(|expr| callee(expr).is_some() && range(expr).end <= bytes.start).count();
    let stem = if rank == 0 { "temporary".to_owned() } else { format!("temporary_{rank}") };
    let mut names = (0..).map(|repeats| stem.clone() + &"_copy".repeat(repeats));
    let name = names.find(|name| !mentions(function, name))?;
    // A call that is not known to be safe stays in an `unsafe` block.
    let is_safe = facts
        .expressions
        .iter()
        .filter(|expr| covers(&bytes, &range(expr)))
        .filter_map(|expr| callee(expr))
        .any(|name| is_driver_call(&name) || name.ends_with("clone"));
    let code = match around.iter().any(|outer| matches!(outer, Expr::Unsafe(_))) && !is_safe {
        true => format!("unsafe {{ {} }}", &text[bytes.clone()]),
        false => text[bytes.clone()].to_owned(),
    };
    let statement = format!("let {}{name} = {code};", if is_mutable { "mut " } else { "" });
    Some(Binding { replacement: site.file.replace(bytes, name.clone()), name, statement })
}

/// Whether a part of a statement gives the same value, and leaves the same for the rest, if it is evaluated first.
fn can_go_first(files: &Files, site: &Site, facts: &Facts, value: &Expr) -> bool {
    let (statement, moved) = (Uses::of(site.node), Uses::of(Node::Bare(value)));
    let passed = site.range.start..range(value).start;
    let only_allocates = |name: &str| ["alloc", "alloc_zeros", "clone_dtod", "clone_htod", "try_clone"].contains(&name);
    let is_pure = |bytes: &Range<usize>| is_pure(files, site.file, &statement, bytes, only_allocates);

    let parts = facts.expressions.iter().filter(|part| covers(&passed, &range(part)));
    let mut changed_before = parts.flat_map(|part| Uses::of(Node::Bare(part)).changed);
    let mut read_before =
        statement.calls.iter().filter(|it| it.form == Form::Mention && covers(&passed, &it.arguments));
    is_pure(&passed)
        && !changed_before.any(|variable| moved.mentions(&variable))
        && (is_pure(&range(value)) && moved.changed.is_empty() || !read_before.any(|it| moved.mentions(&it.name)))
}

/// Whether `outer` only unwraps `inner`.
fn passes_on(outer: &Expr, inner: &Expr) -> bool {
    match outer {
        Expr::Try(_) | Expr::Paren(_) => true,
        Expr::Unsafe(block) => block.block.stmts.len() == 1,
        Expr::MethodCall(call) => {
            range(&call.receiver) == range(inner)
                && ["unwrap", "expect", "map_err", "context"].iter().any(|name| call.method == name)
        }
        _ => false,
    }
}

fn always_evaluates_operands(expr: &Expr) -> bool {
    match expr {
        Expr::Unsafe(block) => block.block.stmts.len() == 1,
        Expr::Binary(binary) => !matches!(binary.op, syn::BinOp::And(_) | syn::BinOp::Or(_)),
        Expr::Call(_) | Expr::MethodCall(_) | Expr::Reference(_) | Expr::Field(_) | Expr::Cast(_) | Expr::Try(_) => {
            true
        }
        Expr::Paren(_) | Expr::Tuple(_) | Expr::Struct(_) | Expr::Unary(_) | Expr::Assign(_) | Expr::Array(_) => true,
        _ => false,
    }
}
