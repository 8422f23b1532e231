//! cuFFT.

use crate::{Action::ThroughDriver, table::Table};

pub fn fill(table: &mut Table) {
    table.section = "cuFFT, API Reference";
    table.state(ThroughDriver, "cufft*");
}
