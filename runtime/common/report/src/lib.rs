//! The rule catalogue, the finding type and its renderers. Lint and runtime both speak in these terms.

pub mod allow;
pub mod baseline;
pub mod catalogue;
mod checked;
mod finding;
pub mod html;
mod lexer;
pub mod outline;
pub mod render;
mod report;
pub mod source;
pub mod text;
pub mod timeline;
mod unmodelled;
pub mod wording;

pub use checked::{Calls, Checked, CheckedRuns, CheckedSource, SourceBounds};
pub use finding::{Edit, Finding, Fix, Level, Location, Observed, Role, RunVerdict, Source, Verdict, silence};
pub use inflight_protocol::{Rule, options::Device};
pub use report::Report;
pub use unmodelled::{Gap, Position, Unmodelled};
