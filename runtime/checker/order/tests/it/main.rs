//! The core's tests: events in, races out.

mod graph;
mod limits;
mod reachability;
mod rules;
mod spans;
mod summaries;
