//! Each thread's stack of annotated sites, which stands in for a call chain where there are no line tables.

use std::{cell::RefCell, hash::BuildHasher};

use inflight_protocol::{
    annotations::{Site, Text},
    log::{Frame, Names},
};
use rustc_hash::FxBuildHasher;

/// Of a deep recursion, only this many sites are logged.
const MAX_FRAMES: usize = 64;

thread_local! {
    /// Each site with the hash of the stack up to it.
    static STACK: RefCell<Vec<(Site, u64)>> = const { RefCell::new(Vec::new()) };
}

/// `None` while the thread ends, and in a signal handler that has interrupted a change.
fn with<T>(work: impl FnOnce(&mut Vec<(Site, u64)>) -> T) -> Option<T> {
    STACK.try_with(|stack| Some(work(&mut *stack.try_borrow_mut().ok()?))).ok()?
}

pub extern "C" fn enter(site: &Site) -> usize {
    let push = |stack: &mut Vec<(Site, u64)>| {
        let below = stack.last().map_or(0, |(_, key)| *key);
        // Past the limit the sites between make no difference, so that a recursion does not make ever new chains.
        let below = stack.get(MAX_FRAMES).map_or(below, |(_, key)| *key);
        stack.push((*site, FxBuildHasher.hash_one((below, site.id))));
        stack.len() - 1
    };
    with(push).unwrap_or(usize::MAX)
}

pub extern "C" fn leave(depth: usize) {
    with(|stack| stack.truncate(depth));
}

pub extern "C" fn innermost(site: &mut Site) -> bool {
    with(|stack| stack.last().map(|(top, _)| *site = *top)).flatten().is_some()
}

/// Runs `work` with `site` on the stack.
pub fn at<T>(site: &Site, work: impl FnOnce() -> T) -> T {
    let depth = enter(site);
    let result = work();
    leave(depth);
    result
}

/// Tells this thread's stack from others. The optimizer merges calls, so return addresses alone do not.
pub fn key() -> u64 {
    with(|stack| stack.last().map(|(_, key)| *key)).flatten().unwrap_or(0)
}

/// One frame for each function and closure, innermost first. The sites below a function's top one are only the blocks
/// and calls around it.
pub fn frames() -> Vec<Frame> {
    let in_one_body =
        |(a, _): &(Site, u64), (b, _): &(Site, u64)| (a.body, a.file.as_str()) == (b.body, b.file.as_str());
    let collect = |stack: &mut Vec<(Site, u64)>| {
        stack
            .chunk_by(in_one_body)
            .rev()
            .filter_map(<[_]>::last)
            .take(MAX_FRAMES)
            .map(|(site, _)| frame(site))
            .collect()
    };
    with(collect).unwrap_or_default()
}

fn frame(site: &Site) -> Frame {
    let list =
        |names: Text| names.as_str().split(',').filter(|name| !name.is_empty()).map(Into::into).collect::<Vec<_>>();
    let names = Names { reads: list(site.reads), writes: list(site.writes), binds: list(site.binds).pop() };
    let Site { line, column, .. } = *site;
    Frame { file: site.file.as_str().into(), line, column, annotated: Some(Box::new(names)), ..Frame::default() }
}
