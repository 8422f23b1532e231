//! How control and values flow through a function, for all that analyse or run PTX.

mod demand;
mod graph;

pub use demand::Demand;
pub use graph::{Graph, postorder};
