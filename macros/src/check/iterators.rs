//! How much of a slice an iterator over it is sure to read.

use syn::{Expr, ExprForLoop, ExprMethodCall};

use super::{
    calls::{block_has_call, has_call, listed},
    syntax::mentions,
};

/// These go on until the iterator ends, or until the data stop them.
const CONSUMERS: &str =
    "all any collect find fold for_each max max_by min min_by position product reduce sum try_for_each";

/// These pass every item on, in order.
const ADAPTERS: &str = "cloned copied enumerate filter filter_map flat_map inspect map";

/// These may stop after any item.
const LIMITS: &str = "step_by take take_while zip";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consumed {
    Whole,
    First,
}

/// What a method takes from the iterator that is its receiver, if `taken` is what is taken from its own result.
///
/// A closure that calls something may wait for each element's producer before it reads the element.
pub fn of_receiver(call: &ExprMethodCall, taken: Option<Consumed>) -> Option<Consumed> {
    let name = call.method.to_string();
    if call.args.iter().any(|argument| matches!(argument, Expr::Closure(closure) if has_call(&closure.body))) {
        None
    } else if listed(CONSUMERS, &name) {
        Some(Consumed::Whole)
    } else if listed(ADAPTERS, &name) {
        taken
    } else if listed(LIMITS, &name) {
        taken.map(|_| Consumed::First)
    } else {
        taken.filter(|&taken| name == "rev" && taken == Consumed::Whole)
    }
}

/// What a loop takes from its iterator.
pub fn of_loop(each: &ExprForLoop) -> Option<Consumed> {
    let skips = mentions(&each.body, &["break", "continue", "return", "if", "match"]);
    let mut bound = super::Locals::default();
    bound.add(&each.pat);
    let reads = !bound.is_empty() && !block_has_call(&each.body);
    // A pattern such as `&x` reads each element whatever the body does.
    let copies = matches!(*each.pat, syn::Pat::Reference(_));
    match (copies, reads && !skips) {
        (_, true) => Some(Consumed::Whole),
        (true, false) => Some(Consumed::First),
        (false, false) => None,
    }
}

/// Whether the expression could be a slice, or is the call that starts to iterate over one.
pub fn is_source(expr: &Expr) -> bool {
    match expr {
        Expr::MethodCall(call) if call.method == "iter" || call.method == "iter_mut" => call.args.is_empty(),
        Expr::Path(_) | Expr::Reference(_) => true,
        other => super::names::makes_slice(other),
    }
}
