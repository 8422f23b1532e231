//! Moves the wait for an MPI request up, in front of the access that came too early.
//!
//! No wait for a request is ever added, and none is moved across anything that another rank or thread could be
//! waiting for. So the ranks block on each other in the same order as before.

use inflight_report::Fix;

use super::{
    Clue,
    file::{Files, covers, range},
    reorder::is_local,
    site::{Node, Site, sites},
    uses::{Call, Form, Uses},
};

pub(super) fn complete_first(files: &Files, clue: &Clue) -> Vec<Fix> {
    sites(files, &clue.later).iter().flatten().flat_map(|site| moves(files, site)).collect()
}

/// One candidate for each wait that follows in the block, and one for all of them.
fn moves(files: &Files, site: &Site) -> Vec<Fix> {
    let (file, mut crossed, mut fixes) = (site.file, vec![Uses::of(site.node)], Vec::new());
    let is_access = |call: &Call| covers(&site.frame.range, &call.arguments);
    for statement in site.rest {
        let (text, uses) = (&file.text[range(statement)], Uses::of(Node::Statement(statement)));
        let completes = |call: &Call| completes_a_request(files, site, call);
        let is_wait = uses.calls.iter().any(completes) && !uses.leaves && is_local(files, file, &uses, completes);
        if !is_wait {
            crossed.push(uses);
            continue;
        }
        let is_drop_of_buffer = |call: &Call| call.name == "drop" && is_access(call);
        let can_cross = |other: &Uses| {
            // Past a way out of the block, the request was not waited for, and may never complete.
            !other.leaves && are_independent(&uses, other) && is_local(files, file, other, is_drop_of_buffer)
        };
        if text.ends_with(';') && crossed.iter().all(can_cross) {
            let title = format!("move `{}` up", text.trim_end_matches(';'));
            fixes.push(Fix { title, edits: file.move_before(&range(statement), &site.range) });
        }
    }
    if fixes.len() > 1 {
        let edits = fixes.iter().flat_map(|fix| fix.edits.clone()).collect();
        fixes.push(Fix { title: "move the waits up".into(), edits });
    }
    fixes
}

/// The order of two such waits does not matter, since MPI makes progress on all requests in either. Other things have
/// a `wait` too: the program's own types, and the barriers and condition variables of threads.
fn completes_a_request(files: &Files, site: &Site, call: &Call) -> bool {
    let waits_for_threads = ["Barrier::", "Condvar", "sync::Barrier"].iter().any(|name| site.file.text.contains(name));
    let is_method = ["wait", "wait_without_status", "wait_all"].contains(&call.name.as_str());
    call.name.starts_with("MPI_Wait")
        || is_method && call.form == Form::Method && !waits_for_threads && files.callees(site.file, call).is_empty()
}

/// Whether neither names a variable that the other binds or changes.
fn are_independent(a: &Uses, b: &Uses) -> bool {
    let affects = |a: &Uses, b: &Uses| a.bound.iter().chain(&a.changed).any(|variable| b.mentions(variable));
    !affects(a, b) && !affects(b, a)
}
