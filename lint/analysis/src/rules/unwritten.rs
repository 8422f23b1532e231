//! `uninitialized_read`: a kernel adds into a buffer that nothing has written.

use inflight_report::{Finding, Role, Rule, Source};
use rustc_hash::FxHashSet;

use super::callers;
use crate::{
    observed::{Observed, UnwrittenRead},
    source::Sources,
};

/// One finding for each allocation and launch, from wherever they are reached.
pub fn findings(observed: &[&Observed], sources: &Sources) -> Vec<Finding> {
    let mut known = FxHashSet::default();
    let reads = observed.iter().flat_map(|observed| &observed.unwritten);
    reads.filter(|read| known.insert((read.allocated[0], read.launch[0]))).map(|read| finding(read, sources)).collect()
}

fn finding(read: &UnwrittenRead, sources: &Sources) -> Finding {
    let buffer = read.buffer.as_ref().map_or("a device buffer".to_owned(), |name| format!("`{name}`"));
    let message = format!("the kernel `{}` computes with bytes of {buffer} that nothing has written", read.kernel);
    let help = "allocate the buffer with `alloc_zeros`, or write every element first";
    let mut places = vec![sources.locate(read.launch[0], Role::Primary, "the kernel updates it here")];
    places.extend(callers(&read.launch, Role::PrimaryCaller, "the launch is reached from here", sources));
    places.push(sources.locate(read.allocated[0], Role::Related, "allocated here, and not cleared"));
    let mut finding = Finding::new(Rule::UninitializedRead, Source::Static, message, help.to_owned(), places);
    finding.buffer.clone_from(&read.buffer);
    finding
}
