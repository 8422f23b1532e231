//! Puts the conflicts of a run into words.

use inflight_protocol::Rule;
use inflight_report::{Finding, Role, Source};

use crate::run::{Conflict, Event, Operation, Outcome, Site};
use crate::syntax::Function;
use crate::unit::Unit;

/// A run, and what it was looking for.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub rule: Rule,
    pub block: [u32; 3],
    pub outcome: &'a Outcome,
}

/// One missing barrier makes many pairs of accesses race, often on several arrays. A barrier before the later access
/// of the first pair orders every pair that spans that point, so those are left out.
pub(super) fn describe(unit: &Unit, kernel: &Function, evidence: Evidence) -> Vec<Finding> {
    let mut conflicts: Vec<_> = evidence.outcome.conflicts.iter().collect();
    conflicts.sort_by_key(|conflict| conflict.is_within_block());
    let mut reported: Vec<&Conflict> = Vec::new();
    for conflict in conflicts {
        if !reported.iter().any(|first| is_same_fault(&evidence.outcome.sites, first, conflict)) {
            reported.push(conflict);
        }
    }
    reported.into_iter().filter_map(|conflict| finding(unit, kernel, evidence, conflict)).collect()
}

/// The steps of an unrolled reduction each lack a barrier, but they too are one fault.
fn is_same_fault(sites: &[Site], first: &Conflict, next: &Conflict) -> bool {
    let (barrier, [from, to]) = (first.events[1].site, next.events.map(|event| event.site));
    let spans = if from < to { from < barrier && barrier <= to } else { from < barrier || barrier <= to };
    let places = |conflict: &Conflict| conflict.events.map(|event| sites[event.site].span);
    let shares_a_place = places(first).iter().any(|place| places(next).contains(place));
    spans || first.array == next.array && (first.interval == next.interval || shares_a_place)
}

fn finding(unit: &Unit, kernel: &Function, evidence: Evidence, conflict: &Conflict) -> Option<Finding> {
    let ([earlier, later], array) = (conflict.events, &conflict.array);
    let site = |event: Event| &evidence.outcome.sites[event.site];
    let who = |event: Event| {
        let block = match conflict.is_within_block() {
            true => "",
            false if event.block == 0 => " of one block",
            false => " of another block",
        };
        format!("thread {}{block} {}", thread_name(event.thread, evidence.block), verb(event.operation))
    };
    let is_carried = earlier.site > later.site && conflict.is_within_block();
    let when = if is_carried { " in the pass before" } else { "" };
    let mut locations = vec![
        unit.compiler.locate(site(later).span, Role::Primary, format!("{} `{array}` here", who(later)))?,
        unit.compiler.locate(site(earlier).span, Role::Other, format!("{} the same element{when}", who(earlier)))?,
    ];
    for (event, role) in [(later, Role::PrimaryCaller), (earlier, Role::OtherCaller)] {
        let callers = site(event).callers.iter();
        locations.extend(callers.filter_map(|&call| unit.compiler.locate(call, role, "called here".into())));
    }
    let memory = if evidence.rule == Rule::SharedMemoryRace { "shared variable" } else { "global memory behind" };
    let message = format!("threads of `{}` race on the {memory} `{array}`", kernel.name);
    let mut finding = Finding::new(evidence.rule, Source::Static, message, help(conflict, is_carried), locations);
    finding.buffer = Some(array.to_string());
    finding.notes.push(match conflict.is_within_block() {
        true => format!("in a block of {} threads, no barrier separates the two", shape_name(evidence.block)),
        false => "the blocks of a launch run in any order, and `__syncthreads()` does not order them".into(),
    });
    if conflict.events.iter().any(|event| site(*event).is_copy) {
        finding.notes.push("a thread must wait for its asynchronous copies before a barrier can order them".into());
    } else if conflict.is_within_warp() {
        finding.notes.push("the threads of a warp do not run in lockstep, and `volatile` does not order them".into());
    }
    Some(finding)
}

fn help(conflict: &Conflict, is_carried: bool) -> String {
    let [earlier, later] = conflict.events;
    let barrier = if conflict.is_within_warp() { "`__syncwarp()`" } else { "`__syncthreads()`" };
    if !conflict.is_within_block() {
        "use an atomic operation, give each block its own elements, or split the kernel into two launches".into()
    } else if earlier.site == later.site {
        "use an atomic operation, or give each thread its own element".into()
    } else if is_carried {
        format!("put {barrier} at the end of the loop's body, where every thread reaches it")
    } else {
        format!("put {barrier} between the two accesses, where every thread reaches it")
    }
}

fn verb(operation: Operation) -> &'static str {
    match operation {
        Operation::Read => "reads",
        Operation::Write => "writes",
        Operation::Atomic => "atomically updates",
    }
}

fn thread_name(thread: usize, block: [u32; 3]) -> String {
    match block.map(|length| length as usize) {
        [_, 1, 1] => thread.to_string(),
        [x, _, 1] => format!("({}, {})", thread % x, thread / x),
        [x, y, _] => format!("({}, {}, {})", thread % x, thread / x % y, thread / (x * y)),
    }
}

fn shape_name(block: [u32; 3]) -> String {
    match block {
        [x, 1, 1] => x.to_string(),
        [x, y, 1] => format!("{x} x {y}"),
        [x, y, z] => format!("{x} x {y} x {z}"),
    }
}
