//! Comparisons and selections.

use std::cmp::Ordering;

use inflight_ptx::Type;

use super::float::is_pair;
use super::soft::{Format, Rounding};
use super::{Formula, number, ones, width};
use crate::modifiers::Modifiers;

pub fn formula(opcode: &str, modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    let first = modifiers.ty()?;
    if opcode == "selp" {
        return Some(Formula::new(first, &[first, first, Type::Pred], |[a, b, c, _]| if c == 0 { b } else { a }));
    }
    let ty = if opcode == "setp" { first } else { modifiers.ty()? };
    let flushes = modifiers.flag("ftz");
    if opcode == "slct" {
        let chooses_first = move |c| order(ty, flushes, c, 0).is_some_and(Ordering::is_ge);
        return Some(Formula::new(
            first,
            &[first, first, ty],
            move |[a, b, c, _]| if chooses_first(c) { a } else { b },
        ));
    }
    let relation = modifiers.take(relation)?;
    let combine = modifiers.take(connective);
    let args = &[ty, ty, Type::Pred][..2 + usize::from(combine.is_some())];
    // The second result is that of the high halves of pairs, and otherwise that of the opposite comparison.
    let test = move |[a, b, c, _]: [u64; 4]| {
        let holds = |shift: u32| relation(order(ty, flushes, a >> shift, b >> shift));
        let results = [holds(0), if is_pair(ty) { holds(16) } else { !holds(0) }];
        results.map(|result| combine.map_or(result, |combine| combine(result, c != 0)))
    };
    if opcode == "setp" {
        return Some(Formula::with_flag(Type::Pred, args, move |args| {
            let [p, q] = test(args);
            (p.into(), q)
        }));
    }
    let all_ones = ones(if is_pair(ty) { 16 } else { width(first) });
    let truth = Format::of(first).map_or(all_ones, |format| format.encode(1.0, Rounding::Zero));
    Some(Formula::new(first, args, move |args| {
        let [low, high] = test(args).map(|holds| u64::from(holds) * truth);
        if is_pair(ty) { high << 16 | low } else { low }
    }))
}

fn order(ty: Type, flushes: bool, a: u64, b: u64) -> Option<Ordering> {
    let Some(format) = Format::of(ty) else { return Some(number(ty, a).cmp(&number(ty, b))) };
    let [a, b] = [a, b].map(|bits| format.value(if flushes { format.flush(bits) } else { bits }));
    a.partial_cmp(&b)
}

fn relation(name: &str) -> Option<fn(Option<Ordering>) -> bool> {
    Some(match name {
        "eq" => |order| order.is_some_and(Ordering::is_eq),
        "ne" => |order| order.is_some_and(Ordering::is_ne),
        "lt" | "lo" => |order| order.is_some_and(Ordering::is_lt),
        "le" | "ls" => |order| order.is_some_and(Ordering::is_le),
        "gt" | "hi" => |order| order.is_some_and(Ordering::is_gt),
        "ge" | "hs" => |order| order.is_some_and(Ordering::is_ge),
        "equ" => |order| order.is_none_or(Ordering::is_eq),
        "neu" => |order| order.is_none_or(Ordering::is_ne),
        "ltu" => |order| order.is_none_or(Ordering::is_lt),
        "leu" => |order| order.is_none_or(Ordering::is_le),
        "gtu" => |order| order.is_none_or(Ordering::is_gt),
        "geu" => |order| order.is_none_or(Ordering::is_ge),
        "num" => |order| order.is_some(),
        "nan" => |order| order.is_none(),
        _ => return None,
    })
}

fn connective(name: &str) -> Option<fn(bool, bool) -> bool> {
    Some(match name {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        _ => return None,
    })
}
