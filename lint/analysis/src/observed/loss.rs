//! The ways in which the lint loses track of something, at one place.

use std::fmt;

use crate::syntax::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    /// A call into code whose source is not at hand.
    UnseenCall(Name),
    /// A call of a closure, a function pointer or a generic value that callers supply.
    Callback,
    /// A wait for another thread whose work is not in sight.
    Thread,
    /// A method of a value that could not be traced.
    UnknownReceiver(Name),
    UnknownStream,
    UnknownWait,
    Recursion(Name),
    ManyImplementations(Name),
    /// A loop with passes that were left out and may wait.
    Loop,
    /// A volatile store, which is how the host talks to a running kernel.
    Signal,
    ManyInFlight,
    LongSummary,
    /// An expression inside thousands of others.
    Depth,
    /// A function too large to analyse even coarsely.
    Size,
    /// A body that does not parse.
    Syntax(Name),
    /// A fault of the lint's own.
    Bug,
}

impl Loss {
    /// Whether no lint could do better without more source.
    pub fn is_missing_source(&self) -> bool {
        matches!(self, Self::UnseenCall(_) | Self::Callback | Self::Thread)
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let waits = "so it counts as a wait for what it is given";
        match self {
            Self::UnseenCall(name) if name.is_empty() => write!(f, "this macro or call cannot be seen into, {waits}"),
            Self::UnseenCall(name) => write!(f, "the source of `{name}` is not at hand, {waits}"),
            Self::Callback => f.write_str("callers supply this code, so it counts as a wait for all that they have"),
            Self::Thread => {
                f.write_str("this waits for a thread that is not in sight, so it counts as a wait for all work")
            }
            Self::UnknownReceiver(name) => {
                write!(f, "the receiver of `{name}` could not be traced, so it counts as a wait")
            }
            Self::UnknownStream => {
                f.write_str("the stream could not be traced, so this work is only checked against the host and MPI")
            }
            Self::UnknownWait => {
                f.write_str("what this waits for could not be traced, so it counts as a wait for all such work")
            }
            Self::Recursion(name) => write!(f, "the recursive call of `{name}` is not followed further, {waits}"),
            Self::ManyImplementations(name) => write!(f, "`{name}` has too many implementations to follow, {waits}"),
            Self::Loop => {
                f.write_str("some passes of this loop were left out, so it counts as a wait for what they may use")
            }
            Self::Signal => f.write_str(
                "a volatile store may signal a running kernel, so work on this buffer is not checked further",
            ),
            Self::ManyInFlight => f.write_str("this work was forgotten, as more than 1,024 operations were in flight"),
            Self::LongSummary => {
                f.write_str("callers are not checked against this access, as its function has too many others")
            }
            Self::Depth => f.write_str("this expression is nested too deeply, so it counts as a wait for all work"),
            Self::Size => f.write_str("the rest of this function is too large to analyse"),
            Self::Syntax(name) => write!(f, "the body of `{name}` does not parse"),
            Self::Bug => f.write_str("this function was not checked, because of a bug in the lint"),
        }
    }
}
